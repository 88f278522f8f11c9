"""`paratope learn`, and how the other commands come by their detector."""

from paratope.cli.options import Detection, LearnOptions, listed
from paratope.cli.reading import reading_of
from paratope.files.atomic import output_name
from paratope.files.items import Batch, ItemFile, Items
from paratope.files.kinds import as_detector, kind_in
from paratope.files.kinds.base import Detector, Learning, Normal
from paratope.files.models import read_model, save
from paratope.files.scoring import Judged
from paratope.runtime.errors import InputError, counted, remarks
from paratope.runtime.parallel import check_jobs

_LEARNING = ("false_alarm_rate", "n", "r", "rule", "seed", "keep", "text")
_NAMED_SUSPECTS = 30


def run(options: LearnOptions) -> None:
    if options.target:
        from paratope.cli.classify import learnt_classifier

        save(learnt_classifier(options), options.output)
    else:
        options.refuse(("method", "cells", "balanced"), "needs --target")
        normal = ItemFile(options.normal, reading_of(options, options.labels))
        detector = _learnt(normal, options)
        normal.require(normal.reading.extras)
        save(detector, options.output)
    remarks.info("saved the model to %s", output_name(options.output))


def refuse_learning(normal: ItemFile, options: Detection) -> None:
    options.refuse(_LEARNING, f"applies to learning, but {normal.name} is a saved model")


def detector_of(normal: ItemFile, options: Detection) -> Detector:
    if not normal.is_model:
        return _learnt(normal, options)
    refuse_learning(normal, options)
    detector = as_detector(read_model(normal.source), f"{normal.name}: the model")
    check_jobs(options.jobs)
    detector.n_jobs = options.jobs
    return detector


def ranked(file: ItemFile, options: Detection) -> tuple[Detector, Judged]:
    """Learn a file that may hold anomalies, and judge each of its items by the others."""
    if file.is_model:
        raise InputError(f"{file.name}: is a model; name the items to judge after it")
    batch, detector, _ = _normal(file, options, is_ranked=True)
    file.require(file.reading.extras)
    remarks.info("%s: with no normal data, each item is judged by the others", file.name)
    return detector, (batch, detector.fit_scored(batch.items))


def _learnt(file: ItemFile, options: Detection) -> Detector:
    batch, detector, recipe = _normal(file, options, is_ranked=False)
    detector.fit(batch.items)
    detector.recipe_ = recipe()
    if suspects := detector.suspects_.tolist():
        remarks.info(
            "%s: did not learn %s, plainly foreign to the rest: %s; for the reasons, run "
            "paratope detect on this file alone",
            *(file.name, counted(len(suspects), "item"), _named(batch, suspects)),
        )
    return detector


def _normal(file: ItemFile, options: Detection, *, is_ranked: bool) -> Normal:
    common = {"false_alarm_rate": options.false_alarm_rate, "random_state": options.seed}
    repertoire = {"n": options.n, "r": options.r, "rule": options.rule}
    learning = Learning(
        {name: value for name, value in common.items() if value is not None}
        | {"n_jobs": options.jobs},
        {name: value for name, value in repertoire.items() if value is not None},
        listed(options.keep),
        is_ranked,
    )
    return kind_in(file).normal(file, learning)


def _named(batch: Batch[Items], indices: list[int]) -> str:
    """As the results of `detect` name them."""
    names = [batch.names[i] if batch.names else str(i + 1) for i in indices[:_NAMED_SUSPECTS]]
    more = f" and {len(indices) - len(names):,} more" if len(indices) > len(names) else ""
    return f"{'item' if len(indices) == 1 else 'items'} {', '.join(names)}{more}"
