"""`paratope learn`, and how the other commands come by their detector."""

from typing import NamedTuple

from paratope.cli.options import Detection, LearnOptions, WatchOptions, listed
from paratope.cli.reading import reading_of
from paratope.data.model import parameters_of
from paratope.files.atomic import output_name
from paratope.files.items import ItemFile
from paratope.files.kinds import as_detector, kind_in
from paratope.files.kinds.base import Detector, Learning, Normal
from paratope.files.models import read_model, save
from paratope.files.scoring import Judged
from paratope.runtime.errors import InputError, counted, remarks, some_items
from paratope.runtime.parallel import check_jobs

_LEARNING = ("false_alarm_rate", "n", "r", "rule", "seed", "keep", "text", "session", "delay")
_NAMED_SUSPECTS = 30
#: The shortest that there is. Longer windows rank faults better, but catch hardly any more.
LIVE_DELAY = 48


class Reference(NamedTuple):
    detector: Detector
    #: The items of normal data that it did not learn. A saved model knows only their numbers.
    suspects: list[str]


def run(options: LearnOptions) -> None:
    if options.target:
        from paratope.cli.classify import learnt_classifier

        save(learnt_classifier(options), options.output)
    else:
        options.refuse(("method", "cells", "balanced"), "needs --target")
        normal = ItemFile(options.normal, reading_of(options, options.labels))
        detector = _learnt(normal, options).detector
        normal.require(normal.reading.extras)
        save(detector, options.output)
    remarks.info("saved the model to %s", output_name(options.output))


def refuse_learning(normal: ItemFile, options: Detection) -> None:
    remedy = "give the option to paratope learn, and use the model that it saves"
    options.refuse(_LEARNING, f"applies to learning, but {normal.name} is a saved model; {remedy}")


def detector_of(normal: ItemFile, options: Detection) -> Detector:
    return reference_of(normal, options).detector


def reference_of(normal: ItemFile, options: Detection) -> Reference:
    if not normal.is_model:
        return _learnt(normal, options)
    refuse_learning(normal, options)
    detector = as_detector(read_model(normal.source), f"{normal.name}: the model")
    check_jobs(options.jobs)
    detector.n_jobs = options.jobs
    if (rate := detector.false_alarm_rate_ or 0) > detector.false_alarm_rate * (1 + 1e-9):
        remarks.warning(
            "%s: learnt too few items for a false alarm rate of %g%%; expect up to %.2g%%",
            *(normal.name, 100 * detector.false_alarm_rate, 100 * rate),
        )
    return Reference(detector, [str(index + 1) for index in detector.suspects_.tolist()])


def ranked(file: ItemFile, options: Detection) -> tuple[Detector, Judged]:
    """Learn a file that may hold anomalies, and judge each of its items by the others."""
    if file.is_model:
        raise InputError(f"{file.name}: is a model; name the items to judge after it")
    batch, detector, _ = _normal(file, options, is_ranked=True)
    file.require([*file.reading.extras, *file.reading.required])
    remarks.info("%s: with no normal data, each item is judged by the others", file.name)
    return detector, (batch, detector.fit_scored(batch.items))


def _learnt(file: ItemFile, options: Detection) -> Reference:
    batch, detector, recipe = _normal(file, options, is_ranked=False)
    detector.fit(batch.items)
    detector.recipe_ = recipe()
    titles = batch.titles(0)
    if suspects := [str(titles[index]) for index in detector.suspects_.tolist()]:
        remarks.info(
            "%s: did not learn %s (%.2g%%), plainly foreign to the rest: %s. Others like them "
            "will be flagged too. For the reasons, run paratope detect on this file alone",
            *(file.name, counted(len(suspects), "item"), 100 * len(suspects) / len(batch)),
            some_items(suspects, _NAMED_SUSPECTS),
        )
    return Reference(detector, suspects)


def _normal(file: ItemFile, options: Detection, *, is_ranked: bool) -> Normal:
    common = {"false_alarm_rate": options.false_alarm_rate, "random_state": options.seed}
    repertoire = {"n": options.n, "r": options.r, "rule": options.rule}
    is_live = options.delay is None and isinstance(options, WatchOptions)
    delay = LIVE_DELAY if is_live else options.delay
    learning = Learning(
        {name: value for name, value in common.items() if value is not None}
        | {"n_jobs": options.jobs},
        {name: value for name, value in repertoire.items() if value is not None},
        listed(options.keep),
        is_ranked,
        {} if delay is None else {"max_delay": delay},
    )
    file.is_ranked = is_ranked
    normal = kind_in(file).normal(file, learning)
    if not learning.series.keys() <= parameters_of(normal.detector).keys():
        options.refuse(("delay",), f"applies to a time series, but {file.name} is not read as one")
    return normal
