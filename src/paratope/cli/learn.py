"""`paratope learn`, and how the other commands come by their model and their items."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from paratope.files.items import ItemFile, Reading
from paratope.files.models import read_model, save
from paratope.files.tables.layout import TableOptions
from paratope.runtime.errors import InputError, remarks
from paratope.runtime.parallel import check_jobs

_LEARNING = ("false_alarm_rate", "n", "r", "rule", "seed", "keep", "text")


def run(arguments: Namespace) -> None:
    refuse(arguments, ("method", "cells", "balanced"), "needs --target")
    protect_inputs(arguments)
    normal = ItemFile(arguments.normal, reading_of(arguments, arguments.labels))
    model = _learnt(normal, arguments)
    check_columns(arguments, arguments.labels, normal)
    save(model, arguments.output)
    remarks.info("saved the model as %s", arguments.output)


def protect_inputs(arguments: Namespace) -> None:
    stated = vars(arguments)
    inputs = [
        *map(
            stated.get,
            ("normal", "train", "new", "labels", "anomalies", "file", "confirm", "dismiss"),
        ),
        *(stated.get("inputs") or ()),
        *(stated.get("import_memory") or ()),
    ]
    if inputs.count("-") > 1:
        raise InputError("standard input can stand for one file only")
    outputs = list(
        filter(None, map(stated.get, ("output", "save", "graph", "plot", "state", "report")))
    )
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise InputError("two results cannot go to one file")
    for output in outputs:  # so that a mistyped folder does not wait for the whole job
        if not os.path.isdir(os.path.dirname(output) or "."):  # noqa: PTH112, PTH120
            raise InputError(f"{output}: No such file or directory")
    for output in filter(is_file, outputs):
        sources = [os.fstat(sys.stdin.fileno())] if "-" in inputs else []
        sources += [Path(name).stat() for name in inputs if name and is_file(name)]
        if Path(output).is_file() and any(
            os.path.samestat(Path(output).stat(), s) for s in sources
        ):
            raise InputError(f"{output}: is an input, so it cannot take the output")
    # Taken for a flag, --report would swallow the name of a data file, and replace that.
    if (
        (page := stated.get("report"))
        and is_file(page)
        and not page.lower().endswith((".html", ".htm"))
    ):
        raise InputError(f"{page}: --report takes the name of a page, such as report.html")


def is_file(name: str) -> bool:
    """Pipes count. Unlike pathlib, this takes any name, however long or odd."""
    return os.path.exists(name) and not os.path.isdir(name)  # noqa: PTH110, PTH112


def reading_of(arguments: Namespace, label_column: str | None) -> Reading:
    a = arguments
    kind, event, sequence, dates, text, ignore = map(
        vars(a).get, ("kind", "event", "sequence", "dates", "text", "ignore")
    )
    table = TableOptions(a.separator, a.header, a.decimal, dates, a.sheet, listed(text))
    return Reading(kind, a.encoding, table, a.id, event, sequence, label_column, listed(ignore))


def listed(values: list[str] | None) -> tuple[str, ...]:
    return tuple(
        name.strip() for value in values or () for name in value.split(",") if name.strip()
    )


def refuse(arguments: Namespace, options: tuple[str, ...], problem: str) -> None:
    for name in options:
        if (value := getattr(arguments, name)) is not False and value not in (None, (), []):
            raise InputError(f"{'-' * min(len(name), 2)}{name.replace('_', '-')} {problem}")


def model_of(normal: ItemFile, arguments: Namespace) -> Any:
    if not normal.is_model:
        return _learnt(normal, arguments)
    refuse(arguments, _LEARNING, f"applies to learning, but {normal.name} is a saved model")
    model = read_model(normal.source)
    if not hasattr(model, "reasons"):
        raise InputError(f"{normal.name}: this command takes a SequenceDetector or a TableDetector")
    check_jobs(arguments.jobs)
    model.n_jobs = arguments.jobs
    return model


def _learnt(normal: ItemFile, arguments: Namespace) -> Any:
    stated = {"false_alarm_rate": arguments.false_alarm_rate, "random_state": arguments.seed}
    paper = {name: vars(arguments).get(name) for name in ("n", "r", "rule")}
    if normal.kind == "table":
        from paratope.detect.tables.model import TableModel

        if any(value is not None for value in paper.values()):
            raise InputError(f"-n, -r and --rule apply to sequences, but {normal.name} is a table")
        cls: Any = TableModel
        stated |= {
            "ignore": normal.extras,
            "keep": list(map(normal.table.find, listed(arguments.keep))),
        }
    else:
        from paratope.detect.sequences.model import SequenceModel

        cls, stated = SequenceModel, stated | paper
    parameters = {name: value for name, value in stated.items() if value is not None}
    return cls(n_jobs=arguments.jobs, **parameters).fit(normal.normal_items())


def check_columns(arguments: Namespace, label_column: str | None, *files: ItemFile) -> None:
    """A misspelt name must not leave a column in use."""
    tables = [file.table for file in files if file.is_open_as_table]
    for name in filter(None, (arguments.id, label_column, *listed(arguments.ignore))):
        if not tables:
            raise InputError(f"there is no column {name!r}: the data is not read as a table")
        if not any(table.present([name]) for table in tables):
            tables[-1].find(name)
