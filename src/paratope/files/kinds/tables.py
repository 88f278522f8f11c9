"""Rows of tables as items."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, cast

from paratope.data.encoding import BOOLEAN, DECLARED, HasSchema, Schema, name_key, positional_name
from paratope.data.frames import DATE, MISSING_MARKS, NUMBER, TEXT
from paratope.detect.check.verdict import Change
from paratope.files.items import Batch, ItemFile, Items
from paratope.files.kinds.base import Detector, Kind, Learning, Normal, files_of
from paratope.files.tables.options import TableRecipe
from paratope.runtime.errors import InputError, counted, remarks

if TYPE_CHECKING:
    import polars as pl

    from paratope.detect.tables.model import TableModel
    from paratope.files.tables.rows import Rows


class TableKind(Kind):
    advice = "; for a column of names see --ignore, and for events --id and --event"

    def recognises(self, file: ItemFile) -> bool:
        return True

    def normal(self, file: ItemFile, learning: Learning) -> Normal:
        from paratope.detect.tables.model import TableModel

        if learning.repertoire:
            raise InputError(f"-n, -r and --rule apply to sequences, but {file.name} is a table")
        keep = list(map(file.table().find, learning.keep))
        batch = all_rows(file, keeps_words=learning.is_ranked)
        size = f"{counted(len(batch), 'row')} of {counted(batch.items.width, 'column')}"
        remarks.info("%s: read %s (--as changes that)", file.name, size)
        detector = TableModel(ignore=file.extras, keep=keep, **learning.common)  # type: ignore[arg-type]
        return Normal(batch, detector, lambda: recipe_for(detector, file))

    def batches(self, detector: Detector, file: ItemFile) -> Iterator[Batch[Items]]:
        return row_batches(cast(HasSchema, detector), file, keeps_words=True)

    def layout_changes(self, detector: Detector, file: ItemFile) -> list[Change]:
        from paratope.detect.check.tables import layout_changes

        model, names = cast("TableModel", detector), file.table().named_columns()
        return layout_changes(model.schema_, model.left_out_, names, file.extras)

    def check_unused(self, detector: Detector, columns: Collection[str]) -> None:
        _check_unused(cast(HasSchema, detector), columns)

    def left_out(self, detector: Detector) -> dict[str, str]:
        model = cast("TableModel", detector)
        roles = {name: f"it looks like {role}" for name, role in model.left_out_.items()}
        used = {column.name for column in model.schema_.columns}
        unused = (name for name in model.schema_.names or () if name not in used)
        return {name: roles.get(name, "an option names it") for name in unused}

    def keys(self, items: Items) -> list[Hashable]:
        from paratope.files.tables.rows import as_text

        # One odd cell turns a batch's numbers into text, so all are compared as text.
        columns = [as_text(cells).to_list() for cells in cast("pl.DataFrame", items)]
        return list(zip(*columns, strict=True))

    def parts(self, path: str) -> list[str]:
        """A folder is a partitioned data set, in which _SUCCESS and _temporary are no data."""
        return files_of(path, hidden="._")


def all_rows(file: ItemFile, *, keeps_words: bool = False) -> "Batch[pl.DataFrame]":
    """The first call reads them, and `keeps_words` is for that."""
    if file.rows is not None:
        return file.rows
    rows, cells = file.table().read_with_cells(file.extras, keeps_words=keeps_words)
    if not rows.frame.height:
        raise InputError(f"{file.name}: has no items, so there is nothing to learn from")
    file.rows = _batch(file, rows, cells)
    return file.rows


def recipe_for(model: HasSchema, file: ItemFile) -> dict[str, object]:
    """That of a model that has learnt `all_rows` of the file."""
    used = [column.name for column in model.schema_.columns]
    return asdict(file.table().recipe(list(model.schema_.names or ()), used))


def row_batches(
    model: HasSchema, file: ItemFile, *, keeps_words: bool = False
) -> "Iterator[Batch[pl.DataFrame]]":
    """For any model of tables. Unless it `keeps_words`, a word among numbers is refused."""
    file.check_is_data()
    recipe = _recipe_of(model.schema_, getattr(model, "recipe_", None), file.name)
    table = file.table(recipe, whole=False)
    file.require(file.reading.required)
    _check_unused(model, file.extras if recipe.has_header else [])
    # The word of a mixed column is a cell like any other.
    mixed = {column.name for column in model.schema_.columns if column.kind == TEXT}
    worded = recipe.kinds if keeps_words else mixed
    for features, cells in table.batches(worded, may_lack=file.reading.may_lack_columns):
        yield _batch(file, features, cells)


def _check_unused(model: HasSchema, columns: Collection[str]) -> None:
    in_use = {name_key(column.name) for column in model.schema_.columns}
    for name in (name for name in columns if name_key(name) in in_use):
        raise InputError(f"the saved model uses the column {name!r}; learn again without it")


def _batch(file: ItemFile, features: "Rows", cells: "Rows") -> "Batch[pl.DataFrame]":
    names, labels = (
        file.table().texts(cells, name) for name in (file.reading.id, file.reading.labels)
    )
    return Batch(features.frame, features.places, names, labels, cells=file.shown(cells))


def _recipe_of(schema: Schema, saved: dict[str, object] | None, file: str) -> TableRecipe:
    """A model from the library has none, but its columns tell the most of it."""
    names = list(schema.names or map(positional_name, range(schema.width)))
    columns = schema.columns[::-1]  # a mixed column is there twice, and first with its numbers
    kinds = {column.name: TEXT if column.form == BOOLEAN else column.kind for column in columns}
    verbatim = [
        column.name
        for column in columns
        if column.form == DECLARED and any(c.lower() in MISSING_MARKS for c in column.categories)
    ]
    derived = TableRecipe(
        names, names[0] != positional_name(0), dict(reversed(kinds.items())), verbatim
    )
    try:
        recipe = TableRecipe.restored(saved) if saved else derived
    except (TypeError, ValueError, AttributeError):
        raise InputError(f"the model's recipe for reading {file} is damaged") from None
    is_current = recipe.names == names and recipe.kinds.keys() == kinds.keys()
    if not (is_current and set(recipe.kinds.values()) <= {NUMBER, DATE, TEXT}):
        return derived  # the model has since been fitted on another table
    return replace(recipe, verbatim=[*recipe.verbatim, *verbatim])
