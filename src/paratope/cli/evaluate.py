"""`paratope evaluate`: the scores of labelled items, as measures of quality."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from paratope.cli.guard import is_file
from paratope.cli.learn import ranked, reference_of
from paratope.cli.options import EvaluateOptions
from paratope.cli.output import destination, format_of, write_records
from paratope.cli.reading import is_one_file, reading_of
from paratope.cli.sweep import run_sweep
from paratope.cli.truth import Truth, new_file
from paratope.data.quality import ranking_quality
from paratope.detect.findings import PAGE_CONTEXT, Finding, Group
from paratope.files.items import ItemFile
from paratope.files.kinds import kind_of
from paratope.files.scoring import Judged, batches_for, highest, named, scored
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

_SHOWN_ITEMS = 20


def run(options: EvaluateOptions) -> None:
    if bool(options.labels) == bool(options.anomalies):
        raise InputError("say what is known about NEW with either --labels or --anomalies")
    in_file = not options.labels or options.labels == "-" or is_file(options.labels)
    label_column = None if in_file else options.labels
    reading = reading_of(options, label_column)
    normal = ItemFile(options.normal, reading)
    ItemFile(options.new, reading).check_exists()
    if options.sweep:
        run_sweep(normal, options)
        return
    judged: Iterable[Judged]
    if is_one_file(options.normal, [options.new]):
        (model, whole), suspects = ranked(normal, options), list[str]()
        name, judged = normal.name, [whole]
    else:
        model, suspects = reference_of(normal, options)
        new = new_file(normal, options)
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

    truth = Truth(options, reading, kind_of(model))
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
        from paratope.report.pages import add_ignored, add_unlearnt, evaluation_page

        marked = [
            found._replace(name=f"{found.name} ({'an anomaly' if is_anomaly[index] else 'normal'})")
            for index, found in sorted(findings, key=lambda pair: -pair[1].score)[:_SHOWN_ITEMS]
        ]
        facts = {name.strip(): value for name, value in _in_words(measures)}
        titles = (None if name == normal.name else Path(normal.name).name, Path(name).name)
        groups = list(map(Group.of_one, marked))
        page = evaluation_page(*titles, model, score, is_anomaly, facts, groups)
        add_ignored(page, model, options.ignore)
        add_unlearnt(page, kind_of(model).left_out(model), suspects)
        page.write(options.report)


def _show_measures(file: BinaryIO, measures: dict[str, float]) -> None:
    from paratope.cli.terminal import console_on, plain_table

    with console_on(file) as console:
        console.print(plain_table(("measure", "value"), _in_words(measures)))


def _in_words(measures: dict[str, float]) -> list[tuple[str, str]]:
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
