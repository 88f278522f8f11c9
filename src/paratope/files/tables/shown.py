"""The cells of a table that results repeat, as the file has them."""

from collections.abc import Sequence

import polars as pl

from paratope.data.encoding import name_key
from paratope.detect.findings import LONGEST_PIECE, Finding, ShownCell
from paratope.files.tables.rows import as_text

#: If more columns than this are shown, a screen prefers those that made the row anomalous.
_FEW = 3


def plain_cells(columns: dict[str, pl.Series]) -> pl.DataFrame:
    """Cells of a type that JSON lacks become text."""

    def plain(cells: pl.Series) -> pl.Series:
        kind = cells.dtype
        if kind.is_integer() or kind.is_float() or kind in (pl.Boolean, pl.List(pl.String)):
            return cells
        if kind in (pl.Datetime, pl.Time, pl.Duration):
            return cells.dt.to_string("iso").str.replace(r"\.0+($|[+-])", "$1")
        return as_text(cells)

    return pl.DataFrame([plain(cells).alias(name) for name, cells in columns.items()])


def under(names: Sequence[str], cells: pl.DataFrame) -> list[pl.Series]:
    """A column for each name, which is empty where `cells` has none like it."""
    alike = {name_key(column.name): column for column in cells}
    empty = pl.Series([None], dtype=pl.String).new_from_index(0, cells.height)
    return [cells.get_column(name, default=alike.get(name_key(name), empty)) for name in names]


def with_cells(found: Finding, cells: pl.DataFrame) -> Finding:
    """The finding, with the shown cells of its row before the others."""
    if found.place is None:
        return found
    own, shown = {name_key(cell.column): cell for cell in found.cells}, []
    for column in cells[found.place]:
        twin = own.pop(name_key(column.name), None)
        text = as_text(column).fill_null("")[0][:LONGEST_PIECE]
        shown.append(
            ShownCell(column.name, text, bool(twin and twin.is_foreign), cells.width <= _FEW)
        )
    return found._replace(cells=[*shown, *own.values()])
