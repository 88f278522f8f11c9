"""`paratope classify`: predict the classes of new rows, or measure how well that would go."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from paratope.classify.airs import AIRSModel
from paratope.classify.base import Classifier
from paratope.classify.csaim import CSAIMModel
from paratope.classify.recsa import RECSAModel
from paratope.classify.validation import Validation, cross_validate
from paratope.cli.learn import (
    check_columns,
    listed,
    protect_inputs,
    reading_of,
    refuse,
)
from paratope.cli.output import destination, format_of, write_records
from paratope.data.bookkeeping import learn_features
from paratope.data.frames import Frame, category_name
from paratope.files.items import ItemFile, cell_texts
from paratope.files.models import read_model, save
from paratope.files.scoring import batches_for
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, printable, remarks
from paratope.runtime.parallel import check_jobs
from paratope.runtime.parameters import generator

_SHOWN_ROWS = 50


def run(arguments: Namespace) -> None:
    a = arguments
    protect_inputs(a)
    check_jobs(a.jobs)
    format, reading = format_of(a), reading_of(a, a.target)
    train, new = ItemFile(a.train, reading), a.new and ItemFile(a.new, reading)
    if new:
        new.check_exists()
    if train.is_model:
        model = _saved(train, a)
    else:
        frame, labels = _training_rows(train, a)
        if not new:
            result = _validated(frame, labels, train.extras, a)
        if new or a.save:
            model = _model(a, train.extras, listed(a.keep)).fit(frame, labels)
    batches = batches_for(model, new) if new else iter(())
    check_columns(a, None, train, *filter(None, [new]))
    if a.save:
        save(model, a.save)
        remarks.info("saved the model as %s", a.save)
    predictions: Any = _predictions(model, batches) if new else ()
    predictions = list(predictions) if a.report else predictions
    with destination(a) as output:
        if not new:
            _write_validation(output, format, result)
        elif format == "table":
            _show_predictions(output, iter(predictions))
        else:
            write_records(output, format, ("item", "class", "probability"), predictions)
    if a.report:
        from paratope.report.pages import prediction_page, validation_page

        name = Path(train.name).name
        if new:
            prediction_page(name, Path(new.name).name, predictions).write(a.report)
        else:
            validation_page(name, a.target, result, _spelled(result)).write(a.report)


def learn_classifier(a: Namespace) -> None:
    """`paratope learn --target`."""
    for_detectors = ("false_alarm_rate", "n", "r", "rule", "event", "sequence", "labels")
    refuse(a, for_detectors, "does not go with --target")
    protect_inputs(a)
    train = ItemFile(a.normal, reading_of(a, a.target))
    frame, labels = _training_rows(train, a)
    save(_model(a, train.extras, listed(a.keep)).fit(frame, labels), a.output)
    remarks.info("saved the model as %s", a.output)


def _saved(file: ItemFile, a: Namespace) -> Any:
    refuse(
        a,
        ("method", "cells", "balanced", "folds", "seed", "save", "keep", "text"),
        "does not go with a saved model",
    )
    model = read_model(file.source)
    if not isinstance(model, Classifier):
        raise InputError(f"{file.name}: the model is not a classifier")
    if not a.new:
        raise InputError(f"{file.name}: is a model; name the rows to classify after it")
    model.n_jobs = a.jobs
    return model


def _training_rows(file: ItemFile, a: Namespace) -> tuple[Any, Array]:
    if not a.target:
        raise InputError(
            f"give --target, the column of classes; {file.name} has {', '.join(file.table.names)}"
        )
    target = file.table.find(a.target)
    frame = file.table.read(untyped=file.extras)
    if not vars(a).get("new"):  # else a named column may be in NEW alone
        check_columns(a, None, file)
    # As with categories, letter case and spacing do not make another class.
    cells, first_spelling = cell_texts(frame[target]), dict[str, str]()
    spelled = {cell: category_name(_as_number(cell)) for cell in dict.fromkeys(cells)}
    classes = {c: first_spelling.setdefault(s.casefold(), s) for c, s in spelled.items() if s}
    is_labelled = np.array([cell in classes for cell in cells], bool)
    if not is_labelled.any():
        raise InputError(f"{file.name}: no row has a label in column {target!r}")
    if unlabelled := len(cells) - int(is_labelled.sum()):
        remarks.warning("%s: left out %s with no label", file.name, counted(unlabelled, "row"))
    labels = [classes[cell] for cell in cells if cell in classes]
    values = list(map(_as_number, first_spelling.values()))
    if (
        len(values) > 10
        and all(isinstance(value, float) for value in values)
        and any(value % 1 for value in values)
    ):
        raise InputError(
            f"{file.name}: column {target!r} is continuous, with {len(values):,} values"
        )
    remarks.info("%s: read %s in %d classes", file.name, counted(len(labels), "row"), len(values))
    return frame.filter(is_labelled), np.array(labels)


def _as_number(cell: str) -> Any:
    """So that 1 and 1.0 are one class."""
    return float(cell) if "." in cell and cell.lstrip("-").replace(".", "", 1).isdecimal() else cell


def _model(a: Namespace, ignore: Any, keep: Any) -> Classifier:
    weights = "balanced" if a.balanced else None
    common = {
        "class_weight": weights,
        "ignore": ignore,
        "keep": keep,
        "random_state": a.seed or 0,
        "n_jobs": a.jobs,
    }
    if a.method in (None, "csaim"):
        return CSAIMModel(n_cells=a.cells, **common)
    refuse(a, ("cells",), "needs --method csaim")
    return (AIRSModel if a.method == "airs" else RECSAModel)(**common)


def _validated(frame: Any, labels: Array, extras: list[str], a: Namespace) -> Validation:
    """The columns are settled once, so that every fold uses those that the whole table would."""
    columns = [c.name for c in learn_features(Frame(frame), extras, listed(a.keep))[0].columns]
    folds, draws = a.folds or 5, generator(a.seed or 0)
    return cross_validate(
        lambda: _model(a, (), columns), frame.select(columns), labels, folds, draws
    )


def _predictions(model: Any, batches: Any) -> Iterator[tuple[Any, Any, float]]:
    count = 0
    for items, names, _ in batches:
        probabilities = model.predict_proba(items)
        numbers = range(count + 1, (count := count + len(items)) + 1)
        classes, sureness = model.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)
        yield from zip(names or numbers, classes.tolist(), sureness.round(4).tolist(), strict=True)


def _show_predictions(file: BinaryIO, rows: Iterator[tuple[Any, Any, float]]) -> None:
    from paratope.cli.terminal import console_on, plain_table

    shown = [
        (printable(str(n)), printable(str(c)), f"{p:.2f}") for n, c, p in islice(rows, _SHOWN_ROWS)
    ]
    more = sum(1 for _ in rows)
    with console_on(file) as console:
        console.print(plain_table(("item", "class", "probability"), shown, left=2))
        if more:
            console.print(f"\nAnd {counted(more, 'row')} more; -o lists all.")


def _write_validation(file: BinaryIO, format: str, result: Validation) -> None:
    measures = list(zip(result._fields[:4], result[:4], strict=True))
    counts = dict(zip(result.classes, result.confusion.tolist(), strict=True))
    if format != "table":
        rows: list[tuple[Any, ...]] = [(name, "", "", value) for name, value in measures]
        for actual, row in counts.items():
            rows += [("rows", actual, *pair) for pair in zip(counts, row, strict=True)]
        write_records(file, format, ("measure", "actual", "predicted", "value"), rows)
        return
    from paratope.cli.terminal import console_on, plain_table

    names = list(map(printable, counts))
    matrix = (
        [name, *(f"{n:,}" for n in row)] for name, row in zip(names, counts.values(), strict=True)
    )
    with console_on(file) as console:
        console.print(plain_table(("held out", "value"), _spelled(result).items()), "")
        console.print(plain_table(("actual \\ predicted", *names), matrix))


def _spelled(result: Validation) -> dict[str, str]:
    titles = ("accuracy", "balanced accuracy", "ROC AUC", "always the majority class")
    return {title: f"{value:.4f}" for title, value in zip(titles, result[:4], strict=True)}
