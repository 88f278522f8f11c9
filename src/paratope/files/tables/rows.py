"""Rows as a reader finds them, before their columns have types."""

from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

MAX_COLUMNS, MAX_NESTING = 20_000, 16

#: The types of cell that can share a column.
_FAMILIES: list[set[type]] = [{int, float}, {date, datetime}, {time, timedelta}, {bool}, {list}]


class Rows(NamedTuple):
    frame: pl.DataFrame
    #: The file's name, and where each row is in it.
    source: str
    places: Array
    unit: str = "line"
    #: Without a header, columns are named by position.
    has_header: bool = True
    separator: str | None = None

    def take(self, kept: Array) -> "Rows":
        """By their indices."""
        return self._replace(frame=self.frame[kept], places=self.places[kept])

    def without(self, dropped: Collection[int]) -> "Rows":
        return self.take(np.delete(np.arange(len(self.places)), list(dropped))) if dropped else self

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.unit} {self.places[row]}: {problem}")


def check_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{source}: {width:,} columns, past the limit of {MAX_COLUMNS:,}")


def typed_column(name: str, cells: Sequence[Any]) -> pl.Series:
    """Cells that have types of their own, as in JSON and workbooks. None is a missing cell.

    Where text stands beside typed cells, the column is a struct of `value` and `text`, of which
    each row has one at most.
    """
    types = set(map(type, cells)) - {type(None)}
    if types <= {str}:
        return pl.Series(name, cells, pl.String if types else pl.Null)
    family = next((family for family in _FAMILIES if types <= family), None)
    if family is None:
        family = max(_FAMILIES, key=lambda each: sum(type(cell) in each for cell in cells))
        values = [cell if type(cell) in family else None for cell in cells]
        texts = [None if cell is None or type(cell) in family else _text(cell) for cell in cells]
        parts = [typed_column("value", values), pl.Series("text", texts, pl.String)]
        return pl.DataFrame(parts).to_struct(name)
    if list in types:
        lists = [None if cell is None else list(map(_text, cell)) for cell in cells]
        return pl.Series(name, lists, pl.List(pl.String))
    if types == {int} and max(map(abs, filter(None, cells)), default=0) >= 1 << 63:  # codes
        return pl.Series(name, [None if c is None else str(c) for c in cells], pl.Categorical)
    if len(types) == 1:
        return pl.Series(name, cells)
    convert: Any = float if float in types else _moment if date in types else _duration
    return pl.Series(name, [None if cell is None else convert(cell) for cell in cells])


def empty_column(length: int) -> pl.Series:
    return pl.Series([None]).new_from_index(0, length)


def parts_of(cells: pl.Series) -> tuple[pl.Series | None, pl.Series | None]:
    """The cells that are typed, and those that are text."""
    if cells.dtype == pl.Struct:
        return cells.struct.field("value"), cells.struct.field("text")
    return (None, cells.cast(pl.String)) if cells.dtype in (pl.String, pl.Null) else (cells, None)


def as_text(cells: pl.Series) -> pl.Series:
    values, text = parts_of(cells.alias("cells"))
    if values is None:
        return cells.alias("cells").cast(pl.String)
    values = as_seconds(values)
    written = values.list.join(" ") if values.dtype == pl.List else values.cast(pl.String)
    written = written.str.strip_suffix(".0") if values.dtype.is_float() else written
    return written if text is None else text.zip_with(text.is_not_null(), written)


def as_seconds(values: pl.Series) -> pl.Series:
    """Times of day and durations as numbers, which is how their text is read."""
    if isinstance(values.dtype, pl.Time | pl.Duration):
        return values.cast(pl.Duration("us")).cast(pl.Int64) / 1e6
    return values


def cell_texts(cells: pl.Series) -> list[str]:
    """Names or labels, as the file spells them."""
    if cells.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        return ["" if cell is None else str(cell) for cell in cells.to_list()]
    return as_text(cells).str.strip_chars().fill_null("").to_list()


def _text(cell: Any) -> str:
    return str(int(cell) if type(cell) is float and cell.is_integer() else cell)


def _moment(day: date) -> datetime:
    return day if isinstance(day, datetime) else datetime.combine(day, time())


def _duration(clock: time | timedelta) -> timedelta:
    return datetime.combine(date.min, clock) - datetime.min if isinstance(clock, time) else clock
