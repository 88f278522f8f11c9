"""`paratope evaluate`: the scores of labelled items, as measures of quality."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from paratope.cli.detect import PAGE_CONTEXT, checked_batches
from paratope.cli.guard import is_file
from paratope.cli.learn import model_of
from paratope.cli.options import EvaluateOptions
from paratope.cli.output import destination, format_of, write_records
from paratope.cli.reading import reading_of
from paratope.data.quality import ranking_quality
from paratope.data.sequences import Sequences
from paratope.detect.findings import Finding
from paratope.detect.sweep import sweep
from paratope.files.items import ItemFile, Reading
from paratope.files.labels import anomalies_in, read_labels
from paratope.files.scoring import batches_for, highest, sequence_batches
from paratope.files.sequences import Batch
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
    normal, new = ItemFile(options.normal, reading), ItemFile(options.new, reading)
    if label_column and new.kind not in ("table", "events", "column"):
        raise InputError(f"{options.labels}: No such file")
    if options.sweep:
        _sweep(normal, new, options, reading)
        return
    new.check_exists()
    model, findings, count = model_of(normal, options), list[tuple[int, Finding]](), 0
    batches = checked_batches(model, normal, new, options, label_column)
    scorer = model.scorer()

    def scores_of(batch: Batch) -> Array:
        nonlocal count
        scored = scorer.score(batch.items)
        scores = scored.scores
        shown = highest(scores, _SHOWN_ITEMS * bool(options.report))
        names = [batch.names[i] if batch.names else count + i + 1 for i in shown.tolist()]
        found = scored.findings(shown, names, PAGE_CONTEXT)
        findings.extend(zip((shown + count).tolist(), found, strict=True))
        count += len(scores)
        return scores

    scores, is_anomaly = _labelled(
        batches, partial(batches_for, model), scores_of, options, reading
    )
    score = np.concatenate(scores)
    alarms = score > model.threshold_
    measures = ranking_quality(score, is_anomaly)._asdict() | {
        "items": len(score),
        "anomalies": int(is_anomaly.sum()),
        "threshold": model.threshold_,
        "anomalies_found": int(alarms[is_anomaly].sum()),
        "false_alarms": int(alarms[~is_anomaly].sum()),
        "detection_rate": float(alarms[is_anomaly].mean()),
        "false_alarm_rate": float(alarms[~is_anomaly].mean()),
    }
    with destination(options) as file:
        if format_of(options) == "table":
            _show_measures(file, measures)
        else:
            write_records(file, format_of(options), list(measures), [list(measures.values())])
    if options.report:
        from paratope.report.pages import evaluation_page

        marked = [
            found._replace(name=f"{found.name} ({'an anomaly' if is_anomaly[index] else 'normal'})")
            for index, found in sorted(findings, key=lambda pair: -pair[1].score)[:_SHOWN_ITEMS]
        ]
        facts = {name.strip(): value for name, value in _spelled(measures)}
        titles = (Path(normal.name).name, Path(new.name).name)
        evaluation_page(*titles, model, score, is_anomaly, facts, marked).write(options.report)


def _labelled(
    batches: Iterable[Batch],
    batches_of: Callable[[ItemFile], Iterable[Batch]],
    digest: Callable[[Any], Any],
    options: EvaluateOptions,
    reading: Reading,
) -> tuple[list[Any], Array]:
    """What `digest` makes of each batch, and for each item whether it is a known anomaly."""
    digests, names, labels, keys, count = [], [], [], [], 0
    for batch in batches:
        digests.append(digest(batch))
        names += batch.names or []
        labels += batch.labels or []
        keys += _keys(batch.items) if options.anomalies else []
        count += len(batch.items)
    if not count:
        raise InputError("NEW has no items")
    if options.anomalies:
        known = list(batches_of(ItemFile(options.anomalies, reading)))
        known_keys = [key for batch in known for key in _keys(batch.items)]
        if (distinct := set(known_keys)) <= set(keys):
            remarks.info("all known anomalies are in NEW, so they mark its items")
            return digests, np.array([key in distinct for key in keys])
        digests += [digest(batch) for batch in known]
        return digests, np.arange(count + len(known_keys)) >= count
    if options.labels and not reading.labels:
        labels = list(read_labels(options.labels, count, names or None, options.encoding))
    elif not labels:
        raise InputError(f"{options.new}: there is no column {reading.labels!r}")
    return digests, anomalies_in(labels, options.normal_label or ())


def _keys(items: Any) -> list[Hashable]:
    if isinstance(items, Sequences):
        return [hash(tuple(items.item(index))) for index in range(len(items))]
    return list(map(hash, items.iter_rows()))


def _show_measures(file: BinaryIO, measures: dict[str, Any]) -> None:
    from paratope.cli.terminal import console_on, plain_table

    with console_on(file) as console:
        console.print(plain_table(("measure", "value"), _spelled(measures)))


def _spelled(measures: dict[str, Any]) -> list[tuple[str, str]]:
    m, normals = measures, measures["items"] - measures["anomalies"]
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
    ]


def _sweep(normal: ItemFile, new: ItemFile, options: EvaluateOptions, reading: Reading) -> None:
    if normal.is_model or normal.kind == "table":
        raise InputError(f"--sweep needs normal sequences, which {normal.name} does not hold")
    check_jobs(options.jobs)
    own = normal.normal_items()

    def batches_of(file: ItemFile) -> Iterable[Batch]:
        return sequence_batches(file, own.symbols(), own.tokens is None)

    batches, is_anomaly = _labelled(
        batches_of(new), batches_of, lambda b: b.items, options, reading
    )
    settings = _settings(own.lengths, options.n, options.r)
    rows = sweep(own, batches, is_anomaly, settings, options.rule, options.jobs)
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
