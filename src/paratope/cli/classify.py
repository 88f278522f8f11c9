"""`paratope classify`: predict the classes of new rows, or measure how well that would go."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from paratope.classify.airs import AIRSModel
from paratope.classify.base import Classifier
from paratope.classify.csaim import CSAIMModel
from paratope.classify.recsa import RECSAModel
from paratope.classify.validation import Validation, cross_validate
from paratope.cli.options import Classification, ClassifyOptions, LearnOptions, listed
from paratope.cli.output import destination, format_of, write_records
from paratope.cli.reading import after, reading_of
from paratope.data.bookkeeping import learn_features
from paratope.data.frames import Frame, category_name
from paratope.files.atomic import output_name
from paratope.files.items import Batch, ItemFile
from paratope.files.kinds.tables import recipe_for, row_batches
from paratope.files.models import read_model, save
from paratope.files.tables.rows import cell_texts
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, printable, remarks
from paratope.runtime.parallel import check_jobs, chunks
from paratope.runtime.parameters import generator

if TYPE_CHECKING:
    import polars as pl

_SHOWN_ROWS, _SHOWN_CLASSES = 50, 4
#: More different fractions than this are measurements.
_MOST_NUMBERED_CLASSES = 10
#: A class is neglected if it should have this many rows, and is predicted for under this share.
_TELLING_ROWS, _NEGLECTED = 5, 0.2

#: An item, its class, the probability of that, and the probability of each class.
Prediction = tuple[object, ...]


def run(options: ClassifyOptions) -> None:
    check_jobs(options.jobs)
    format, reading = format_of(options), reading_of(options, options.target)
    train = ItemFile(options.train, reading)
    if options.new:
        ItemFile(options.new, reading).check_exists()
    if train.is_model:
        model = _saved(train, options)
    else:
        frame, labels = _training_rows(train, options)
        if not options.new:
            result = _validated(frame, labels, train.extras, options)
        if options.new or options.save:
            model = _fitted(train, frame, labels, options)
    required = [name for name in after(train).required if name != options.target]
    new = ItemFile(options.new, replace(reading, required=required)) if options.new else None
    batches = row_batches(model, new) if new else iter(())
    first = next(batches, None)
    if new and not (first or new.source.is_live):
        raise InputError(f"{new.name}: has no items")
    batches = chain([first] if first else [], batches)
    if options.save:
        save(model, options.save)
        remarks.info("saved the model to %s", output_name(options.save))
    predictions: Iterable[Prediction] = _predictions(model, batches) if new else ()
    if options.report:
        predictions = kept = list(predictions)
    classes = model.classes_.tolist() if new else []
    columns = ["item", "class", "probability", *(f"probability_{name}" for name in classes)]
    with destination(options) as output:
        if not new:
            _write_validation(output, format, result)
        elif format == "table":
            _show_predictions(output, classes, iter(predictions))
        else:
            # CSV spells a flag as true, but a class keeps the spelling that it was learnt with.
            rows = ((n, str(c) if format == "csv" else c, *ps) for n, c, *ps in predictions)
            write_records(output, format, columns, rows)
    if options.report:
        from paratope.report.pages import prediction_page, validation_page

        name = Path(train.name).name
        if new:
            prediction_page(name, Path(new.name).name, columns, kept).write(options.report)
        else:
            validation_page(name, str(options.target), result, _in_words(result)).write(
                options.report
            )


def learnt_classifier(options: LearnOptions) -> Classifier:
    """`paratope learn --target`."""
    for_detectors = ("false_alarm_rate", "n", "r", "rule", "event", "sequence", "session", "labels")
    options.refuse(for_detectors, "does not go with --target")
    train = ItemFile(options.normal, reading_of(options, options.target))
    return _fitted(train, *_training_rows(train, options), options)


def _fitted(
    train: ItemFile, frame: "pl.DataFrame", labels: Array, options: Classification
) -> Classifier:
    model = _model(options, train.extras, listed(options.keep)).fit(frame, labels)
    model.recipe_ = recipe_for(model, train)
    return model


def _saved(file: ItemFile, options: ClassifyOptions) -> Classifier:
    options.refuse(
        ("method", "cells", "balanced", "folds", "seed", "save", "keep", "text"),
        "does not go with a saved model",
    )
    model = read_model(file.source)
    if not isinstance(model, Classifier):
        raise InputError(f"{file.name}: the model is not a classifier")
    if not options.new:
        raise InputError(f"{file.name}: is a model; name the rows to classify after it")
    model.n_jobs = options.jobs
    return model


def _training_rows(file: ItemFile, options: Classification) -> tuple["pl.DataFrame", Array]:
    if not options.target:
        raise InputError(
            f"give --target, the column of classes; {file.name} has {', '.join(file.table().names)}"
        )
    target = file.table().find(options.target)
    frame = file.table().read(file.extras).frame
    # With NEW, a named column may be in that alone.
    if not (isinstance(options, ClassifyOptions) and options.new):
        file.require(file.reading.extras)
    # As with categories, letter case and spacing do not make another class.
    cells, first_names = cell_texts(frame[target]), dict[str, str]()
    names = {cell: category_name(_as_number(cell)) for cell in dict.fromkeys(cells)}
    classes = {c: first_names.setdefault(s.casefold(), s) for c, s in names.items() if s}
    is_labelled = np.array([cell in classes for cell in cells], bool)
    if not is_labelled.any():
        raise InputError(f"{file.name}: no row has a label in column {target!r}")
    if unlabelled := len(cells) - int(is_labelled.sum()):
        remarks.warning("%s: left out %s with no label", file.name, counted(unlabelled, "row"))
    labels = [classes[cell] for cell in cells if cell in classes]
    values = list(map(_as_number, first_names.values()))
    numbers = [value for value in values if isinstance(value, float)]
    if len(numbers) == len(values) > _MOST_NUMBERED_CLASSES and any(n % 1 for n in numbers):
        raise InputError(
            f"{file.name}: column {target!r} is continuous, with {len(values):,} values"
        )
    remarks.info("%s: read %s in %d classes", file.name, counted(len(labels), "row"), len(values))
    return frame.filter(is_labelled), np.array(labels)


def _as_number(cell: str) -> str | float:
    """So that 1 and 1.0 are one class."""
    return float(cell) if "." in cell and cell.lstrip("-").replace(".", "", 1).isdecimal() else cell


def _model(options: Classification, ignore: Collection[str], keep: Collection[str]) -> Classifier:
    weights = "balanced" if options.balanced else None
    common: dict[str, Any] = {
        "class_weight": weights,
        "ignore": ignore,
        "keep": keep,
        "random_state": options.seed or 0,
        "n_jobs": options.jobs,
    }
    if options.method in (None, "csaim"):
        return CSAIMModel(n_cells=options.cells, **common)
    options.refuse(("cells",), "needs --method csaim")
    return (AIRSModel if options.method == "airs" else RECSAModel)(**common)


def _validated(
    frame: "pl.DataFrame", labels: Array, extras: list[str], options: ClassifyOptions
) -> Validation:
    """The columns are settled once, so that every fold uses those that the whole table would."""
    columns = [
        c.name for c in learn_features(Frame(frame), extras, listed(options.keep))[0].columns
    ]
    folds, draws = options.folds or 5, generator(options.seed or 0)
    result = cross_validate(
        lambda: _model(options, (), columns), frame.select(columns), labels, folds, draws
    )
    predicted, actual = result.confusion.sum(axis=0), result.confusion.sum(axis=1)
    _remark_on_neglect(result.classes, predicted, actual, "has", options.balanced)
    return result


def _remark_on_neglect(
    classes: list[object], predicted: Array, sizes: Array, verb: str, is_balanced: bool
) -> None:
    """A rare class may be the likeliest one for no row, though it is likelier for some."""
    neglected = np.flatnonzero((sizes >= _TELLING_ROWS) & (predicted < _NEGLECTED * sizes))
    if not len(neglected):
        return
    worst = neglected[sizes[neglected].argmax()]
    others = f" (and so for {len(neglected) - 1:,} more)" * (len(neglected) > 1)
    remarks.warning(
        "class %r %s %s, but is predicted for %s%s; to find its likeliest rows, sort predictions "
        "by probability_%s%s",
        *(classes[worst], verb, counted(round(sizes[worst]), "row")),
        *(f"only {predicted[worst]:,}" if predicted[worst] else "none", others, classes[worst]),
        "" if is_balanced else ", or learn with --balanced",
    )


def _predictions(
    model: Classifier, batches: Iterable[Batch["pl.DataFrame"]]
) -> Iterator[Prediction]:
    count, size = 0, len(model.classes_)
    predicted, expected = np.zeros(size, int), np.zeros(size)
    for batch in batches:
        probabilities, names = model.predict_proba(batch.items), batch.titles(count)
        count, best = count + len(batch), probabilities.argmax(axis=1)
        predicted += np.bincount(best, minlength=size)
        expected += probabilities.sum(axis=0)
        figures = np.vstack([probabilities.max(axis=1), probabilities.T]).round(4)
        for part in chunks(len(batch), 1 + 100_000 // size):
            classes = model.classes_[best[part]].tolist()
            yield from zip(names[part], classes, *figures[:, part].tolist(), strict=True)
    is_balanced = model.class_weight == "balanced"
    _remark_on_neglect(
        model.classes_.tolist(), predicted, expected, "should have about", is_balanced
    )


def _show_predictions(file: BinaryIO, classes: list[object], rows: Iterator[Prediction]) -> None:
    """Of many classes, only the predicted one has its probability shown."""
    from paratope.cli.terminal import console_on, plain_table

    is_few = len(classes) <= _SHOWN_CLASSES
    titles = [printable(f"P({name})") for name in classes] if is_few else ["probability"]
    shown = [
        [
            printable(str(name)),
            printable(str(best)),
            *(f"{p:.2f}" for p in (each if is_few else [top])),
        ]
        for name, best, top, *each in islice(rows, _SHOWN_ROWS)
    ]
    more = sum(1 for _ in rows)
    with console_on(file) as console:
        console.print(plain_table(("item", "class", *titles), shown, left=2))
        if more:
            console.print(f"\nAnd {counted(more, 'row')} more; -o lists all.")


def _write_validation(file: BinaryIO, format: str, result: Validation) -> None:
    measures = list(zip(result._fields[:4], result[:4], strict=True))
    counts = dict(zip(result.classes, result.confusion.tolist(), strict=True))
    if format != "table":
        rows: list[tuple[object, ...]] = [(name, "", "", value) for name, value in measures]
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
        console.print(plain_table(("held out", "value"), _in_words(result).items()), "")
        console.print(plain_table(("actual \\ predicted", *names), matrix))


def _in_words(result: Validation) -> dict[str, str]:
    titles = ("accuracy", "balanced accuracy", "ROC AUC", "always the majority class")
    return {title: f"{value:.4f}" for title, value in zip(titles, result[:4], strict=True)}
