"""`paratope evaluate`: the scores of labelled items, as measures of quality."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from paratope.cli.guard import is_file
from paratope.cli.learn import ranked, reference_of
from paratope.cli.options import EvaluateOptions
from paratope.cli.output import destination, format_of, write_records
from paratope.cli.reading import after, is_one_file, reading_of
from paratope.data.quality import ranking_quality
from paratope.detect.findings import PAGE_CONTEXT, Finding, Group
from paratope.detect.sweep import sweep
from paratope.files.items import Batch, Held, ItemFile, Reading
from paratope.files.kinds import kind_in, kind_of
from paratope.files.kinds.base import Kind
from paratope.files.kinds.sequences import SequenceKind, all_sequences, sequence_batches
from paratope.files.labels import anomalies_in, read_labels
from paratope.files.scoring import Judged, batches_for, highest, named, scored
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, remarks
from paratope.runtime.parallel import check_jobs

_SHOWN_ITEMS = 20
_SWEPT_LENGTHS = (4, 6, 8, 10)


def run(options: EvaluateOptions) -> None:
    if bool(options.labels) == bool(options.anomalies):
        raise InputError("say what is known about NEW with either --labels or --anomalies")
    in_file = not options.labels or options.labels == "-" or is_file(options.labels)
    label_column = None if in_file else options.labels
    reading = reading_of(options, label_column)
    normal = ItemFile(options.normal, reading)
    ItemFile(options.new, reading).check_exists()
    if options.sweep:
        _sweep(normal, options)
        return
    judged: Iterable[Judged]
    if is_one_file(options.normal, [options.new]):
        (model, whole), suspects = ranked(normal, options), list[str]()
        name, judged = normal.name, [whole]
    else:
        model, suspects = reference_of(normal, options)
        new = _new_file(normal, options)
        name, judged = new.name, scored(model, batches_for(model, new))
    scores, findings = list[Array](), list[tuple[int, Finding]]()

    def note(judged: Iterable[Judged]) -> None:
        count = sum(map(len, scores))
        for names, verdicts in named(judged, count):
            shown = highest(verdicts.scores, _SHOWN_ITEMS * bool(options.report))
            found = verdicts.findings(shown, [str(names[i]) for i in shown.tolist()], PAGE_CONTEXT)
            findings.extend(zip((shown + count).tolist(), found, strict=True))
            scores.append(verdicts.scores)
            count += len(verdicts)

    truth = _Truth(options, reading, kind_of(model))
    note((truth.noting(batch), verdicts) for batch, verdicts in judged)
    is_anomaly, added = truth.settled(partial(batches_for, model))
    note(scored(model, added))
    score = np.concatenate(scores)
    alarms = score > model.threshold_
    measures: dict[str, Any] = ranking_quality(score, is_anomaly)._asdict() | {
        "items": len(score),
        "anomalies": int(is_anomaly.sum()),
        "threshold": model.threshold_,
        "anomalies_found": int(alarms[is_anomaly].sum()),
        "false_alarms": int(alarms[~is_anomaly].sum()),
        "detection_rate": float(alarms[is_anomaly].mean()),
        "false_alarm_rate": float(alarms[~is_anomaly].mean()),
        "expected_false_alarm_rate": model.false_alarm_rate_,
    }
    with destination(options) as file:
        if format_of(options) == "table":
            _show_measures(file, measures)
        else:
            write_records(file, format_of(options), list(measures), [list(measures.values())])
    if options.report:
        from paratope.report.pages import add_unlearnt, evaluation_page

        marked = [
            found._replace(name=f"{found.name} ({'an anomaly' if is_anomaly[index] else 'normal'})")
            for index, found in sorted(findings, key=lambda pair: -pair[1].score)[:_SHOWN_ITEMS]
        ]
        facts = {name.strip(): value for name, value in _spelled(measures)}
        titles = (None if name == normal.name else Path(normal.name).name, Path(name).name)
        groups = list(map(Group.of_one, marked))
        page = evaluation_page(*titles, model, score, is_anomaly, facts, groups)
        add_unlearnt(page, kind_of(model).left_out(model), suspects)
        page.write(options.report)


def _new_file(normal: ItemFile, options: EvaluateOptions) -> ItemFile:
    """A name that is no column of labels may be a mistyped file of them, which `_Truth` says."""
    reading = after(normal)
    required = [name for name in reading.required if name != reading.labels]
    return ItemFile(options.new, replace(reading, required=required))


class _Truth:
    """What is known about the items of NEW."""

    def __init__(self, options: EvaluateOptions, reading: Reading, kind: Kind) -> None:
        self._options, self._reading, self._kind, self._count = options, reading, kind, 0
        self._names, self._labels, self._keys = list[str](), list[str](), list[Hashable]()

    def noting(self, batch: Batch[Held]) -> Batch[Held]:
        if (column := self._reading.labels) and len(batch) and not batch.labels:
            raise InputError(f"there is no file {column!r}, and NEW has no such column")
        self._names += batch.names or []
        self._labels += batch.labels or []
        self._keys += self._kind.keys(batch.items) if self._options.anomalies else []
        self._count += len(batch)
        return batch

    def settled(
        self, batches_of: Callable[[ItemFile], Iterable[Batch[Held]]]
    ) -> tuple[Array, list[Batch[Held]]]:
        """For each item whether it is a known anomaly; and the known ones that were not noted,
        which come after those."""
        options, count, keys, labels = self._options, self._count, self._keys, self._labels
        if not count:
            raise InputError("NEW has no items")
        if options.anomalies:
            known = list(batches_of(ItemFile(options.anomalies, self._reading)))
            distinct = {key for batch in known for key in self._kind.keys(batch.items)}
            if distinct <= set(keys):
                remarks.info("all known anomalies are in NEW, so they mark its items")
                return np.array([key in distinct for key in keys]), []
            return np.arange(count + sum(map(len, known))) >= count, known
        if options.labels and not self._reading.labels:
            labels = list(read_labels(options.labels, count, self._names or None, options.encoding))
        return anomalies_in(labels, options.normal_label or ()), []


def _show_measures(file: BinaryIO, measures: dict[str, float]) -> None:
    from paratope.cli.terminal import console_on, plain_table

    with console_on(file) as console:
        console.print(plain_table(("measure", "value"), _spelled(measures)))


def _spelled(measures: dict[str, float]) -> list[tuple[str, str]]:
    m, normals = measures, measures["items"] - measures["anomalies"]
    rate = m["expected_false_alarm_rate"]
    return [
        ("ROC AUC", f"{m['roc_auc']:.4f}"),
        ("average precision", f"{m['average_precision']:.4f}"),
        ("best F1", f"{m['best_f1']:.4f}"),
        ("the model's threshold", f"{m['threshold']:.2f}"),
        (
            "  anomalies found",
            f"{m['anomalies_found']:,} of {m['anomalies']:,} ({m['detection_rate']:.1%})",
        ),
        ("  false alarms", f"{m['false_alarms']:,} of {normals:,} ({m['false_alarm_rate']:.1%})"),
        *([("  false alarms to expect", f"up to {100 * rate:.3g}%")] if rate else []),
    ]


def _sweep(normal: ItemFile, options: EvaluateOptions) -> None:
    if normal.is_model or not isinstance(kind := kind_in(normal), SequenceKind):
        raise InputError(f"--sweep needs normal sequences, which {normal.name} does not hold")
    check_jobs(options.jobs)
    whole, recipe = all_sequences(normal)
    own, new = whole.items, _new_file(normal, options)
    read = partial(
        sequence_batches, symbols=own.symbols(), letters=own.tokens is None, recipe=recipe
    )
    truth = _Truth(options, normal.reading, kind)
    batches = list(map(truth.noting, read(new)))
    is_anomaly, added = truth.settled(read)
    settings = _settings(own.lengths, options.n, options.r)
    rows = sweep(
        own,
        [batch.items for batch in (*batches, *added)],
        is_anomaly,
        settings,
        options.rule,
        options.jobs,
    )
    results = list(rows)
    with destination(options) as file:
        if format_of(options) == "table":
            _show_sweep(file, results)
        else:
            write_records(file, format_of(options), ("rule", "n", "r", "roc_auc"), results)
    if options.report:
        from paratope.report.pages import sweep_page

        sweep_page(Path(normal.name).name, Path(new.name).name, results).write(options.report)


def _settings(lengths: Array, n: int | None, r: int | None) -> list[tuple[int, int]]:
    if n is not None:
        widths = [n]
    elif lengths.min() == lengths.max() <= 2 * _SWEPT_LENGTHS[-1]:
        widths = [int(lengths[0])]
    else:
        widths = sorted({max(min(width, int(lengths.max())), r or 1) for width in _SWEPT_LENGTHS})
    return [(n, k) for n in widths for k in ([r] if r is not None else range(1, max(n, 1) + 1))]


def _show_sweep(file: BinaryIO, results: list[tuple[str, int, int, float]]) -> None:
    from rich.text import Text

    from paratope.cli.terminal import console_on, plain_table

    best = max(results, key=lambda result: result[3])
    cells: dict[tuple[str, int], dict[int, Text]] = defaultdict(dict)
    for rule, n, r, auc in results:
        cells[rule, n][r] = Text(f"{auc:.3f}", "bold green" * (auc == best[3]))
    heads = sorted(cells, key=lambda head: (head[0] == "chunk", head[1]))
    table = plain_table(
        ["r", *(f"{rule[:6]}{'.' * (len(rule) > 6)}\nn={n}" for rule, n in heads)],
        (
            [str(r), *(cells[head].get(r, "") for head in heads)]
            for r in sorted({x[2] for x in results})
        ),
    )
    with console_on(file) as console:
        console.print(table)
        console.print("\nBest ROC AUC: {3:.4f}, with --rule {0} -n {1} -r {2}".format(*best))
