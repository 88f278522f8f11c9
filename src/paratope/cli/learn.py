"""`paratope learn`, and how the other commands come by their detector."""

from typing import Any

from paratope.cli.options import Detection, LearnOptions, listed
from paratope.cli.reading import check_columns, reading_of
from paratope.files.atomic import output_name
from paratope.files.items import ItemFile
from paratope.files.models import read_model, save
from paratope.runtime.errors import InputError, remarks
from paratope.runtime.parallel import check_jobs

_LEARNING = ("false_alarm_rate", "n", "r", "rule", "seed", "keep", "text")


def run(options: LearnOptions) -> None:
    if options.target:
        from paratope.cli.classify import learnt_classifier

        model = learnt_classifier(options)
    else:
        options.refuse(("method", "cells", "balanced"), "needs --target")
        normal = ItemFile(options.normal, reading_of(options, options.labels))
        model = _learnt(normal, options)
        check_columns(options, options.labels, normal)
    save(model, options.output)
    remarks.info("saved the model to %s", output_name(options.output))


def refuse_learning(normal: ItemFile, options: Detection) -> None:
    options.refuse(_LEARNING, f"applies to learning, but {normal.name} is a saved model")


def model_of(normal: ItemFile, options: Detection) -> Any:
    if not normal.is_model:
        return _learnt(normal, options)
    refuse_learning(normal, options)
    model = read_model(normal.source)
    if not hasattr(model, "reasons"):
        raise InputError(f"{normal.name}: this command takes a SequenceDetector or a TableDetector")
    check_jobs(options.jobs)
    model.n_jobs = options.jobs
    return model


def _learnt(normal: ItemFile, options: Detection) -> Any:
    stated: dict[str, object] = {
        "false_alarm_rate": options.false_alarm_rate,
        "random_state": options.seed,
    }
    paper = {"n": options.n, "r": options.r, "rule": options.rule}
    if normal.kind == "table":
        from paratope.detect.tables.model import TableModel

        if any(value is not None for value in paper.values()):
            raise InputError(f"-n, -r and --rule apply to sequences, but {normal.name} is a table")
        cls: Any = TableModel
        stated |= {
            "ignore": normal.extras,
            "keep": list(map(normal.table.find, listed(options.keep))),
        }
    else:
        from paratope.detect.sequences.model import SequenceModel

        cls, stated = SequenceModel, stated | paper
    parameters = {name: value for name, value in stated.items() if value is not None}
    return cls(n_jobs=options.jobs, **parameters).fit(normal.normal_items())
