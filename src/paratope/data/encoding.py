"""Tables as matrices of floats, by a schema that is learnt from one table and applied to others.

A matrix has a row for each column of the schema. It holds numbers as they are, dates as seconds
since 1970, and text as the index of its category. Missing cells are NaN.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np

from paratope.data.frames import DATE, NUMBER, TEXT, Cells, Frame, as_float, category_name
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted
from paratope.runtime.parameters import whole_number
from paratope.runtime.state import require

#: The code of a category that the schema does not have.
UNSEEN = -1.0
LARGEST = 1e150  # squares must stay finite


def name_key(name: str) -> str:
    """Names match whatever their letter case and spacing."""
    return unicodedata.normalize("NFC", " ".join(name.casefold().split()))


def name_words(name: str) -> list[str]:
    """The words of a name in lower case: "BlockId" and "block_id" both give two."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_column(name: str, names: list[str]) -> int:
    if names.count(name) == 1:
        return names.index(name)
    matches = [index for index, other in enumerate(names) if name_key(other) == name_key(name)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {name!r}")
    if not matches:
        shown = ", ".join(names[:30]) + ", ..." * (len(names) > 30)
        raise InputError(f"there is no column {name!r}; the columns are {shown}")
    return matches[0]


def positions_of(columns: Iterable[str | int], names: list[str]) -> set[int]:
    return {
        find_column(column, names)
        if isinstance(column, str)
        else whole_number("the position of a column", column, 0, len(names) - 1)
        for column in ([columns] if isinstance(columns, str) else columns)
    }


def positional_name(position: int) -> str:
    return f"column {position + 1}"


@dataclass(frozen=True)
class Column:
    name: str
    position: int
    kind: str
    categories: tuple[str, ...] = ()

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {category.casefold(): code for code, category in enumerate(self.categories)}

    def with_categories_of(self, cells: Cells) -> "Column":
        if self.kind != TEXT:
            return self
        names = sorted(
            filter(None, map(category_name, indexed(cells).distinct or ())), reverse=True
        )
        spelled = {name.casefold(): name for name in names}
        added = (spelled[key] for key in sorted(spelled.keys() - self._codes.keys()))
        return replace(self, categories=(*self.categories, *added))

    def encode(self, cells: Cells) -> Array:
        if self.kind == TEXT:
            cells = indexed(cells)
        if cells.distinct is not None:
            return np.array([*map(self.encode_one, cells.distinct), np.nan])[cells.values]
        if cells.kind != self.kind and not np.isnan(cells.values).all():
            raise InputError(
                f"column {self.name!r} holds {cells.kind}s, but {self.kind}s were learnt"
            )
        return cells.values

    def encode_one(self, value: Any) -> float:
        if self.kind == TEXT:
            name = category_name(value)
            return np.nan if name is None else self._codes.get(name.casefold(), UNSEEN)
        if self.kind == NUMBER and type(value) in (float, int):
            return value
        try:
            return as_float(value, self.kind)
        except (ValueError, TypeError):
            raise InputError(f"column {self.name!r} holds {self.kind}s, not {value!r}") from None

    def decode(self, value: float) -> Any:
        if np.isnan(value):
            return None
        if self.kind == DATE:
            return datetime(1970, 1, 1) + timedelta(seconds=round(value))
        return self.categories[int(value)] if self.kind == TEXT else float(value)


def indexed(cells: Cells) -> Cells:
    if cells.distinct is not None:
        return cells
    distinct, codes = np.unique(cells.values, return_inverse=True)
    return Cells(cells.kind, codes, distinct.tolist())


def _kind_of(cells: Cells) -> str:
    if cells.kind:
        return cells.kind
    for kind in (NUMBER, DATE) if any(map(category_name, cells.distinct or ())) else ():
        with suppress(ValueError, TypeError):
            for value in cells.distinct or ():
                as_float(value, kind)
            return kind
    return TEXT


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    #: Of the table that was learnt, which may have had more columns than are in use.
    names: tuple[str, ...] | None
    width: int

    @classmethod
    def learn(cls, frame: Frame, ignore: Iterable[str | int] = ()) -> tuple[Self, Array]:
        """The schema of a table without the columns of these names or positions, and its matrix."""
        names = frame.names or list(map(positional_name, range(frame.width)))
        positions = sorted(set(range(frame.width)) - positions_of(ignore, names))
        columns, matrix = [], np.empty((len(positions), frame.rows))
        for row, position in zip(matrix, positions, strict=True):
            cells = frame.cells(position)
            columns.append(
                Column(names[position], position, _kind_of(cells)).with_categories_of(cells)
            )
            row[:] = columns[-1].encode(cells)
        schema = cls(tuple(columns), tuple(names) if frame.names else None, frame.width)
        schema.locate(frame)
        return schema, schema.finite(matrix, 0)

    def with_categories_of(self, frame: Frame) -> "Schema":
        pairs = zip(self.columns, self.locate(frame), strict=True)
        return replace(self, columns=tuple(c.with_categories_of(frame.cells(i)) for c, i in pairs))

    def locate(self, frame: Frame) -> list[int]:
        """Where `frame` has each column: by name if both sides have names, else by position."""
        if self.names and frame.names:
            if tuple(frame.names) == self.names and len(set(self.names)) == self.width:
                return [column.position for column in self.columns]
            return [find_column(column.name, frame.names) for column in self.columns]
        if frame.width != self.width:
            raise InputError(
                f"the table has {counted(frame.width, 'column')}, but {self.width:,} were learnt"
            )
        return [column.position for column in self.columns]

    def encode(self, frame: Frame, first_row: int = 0) -> Array:
        """`first_row` is for messages, if `frame` is a part of a table."""
        matrix = np.empty((len(self.columns), frame.rows))
        for row, column, position in zip(matrix, self.columns, self.locate(frame), strict=True):
            row[:] = column.encode(frame.cells(position))
        return self.finite(matrix, first_row)

    def finite(self, matrix: Array, first_row: int) -> Array:
        if (too_large := abs(matrix) > LARGEST).any():
            column, row = np.argwhere(too_large)[0]
            raise InputError(
                f"column {self.columns[column].name!r} has {matrix[column, row]} in row "
                f"{first_row + row + 1:,}; infinity and numbers past {LARGEST} cannot be compared"
            )
        return matrix

    def state(self) -> dict[str, Any]:
        columns = [[c.name, c.position, c.kind, c.categories] for c in self.columns]
        return {"columns": columns, "names": self.names, "width": self.width}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        width, names = int(state["width"]), state["names"] and tuple(map(str, state["names"]))
        columns = tuple(
            Column(str(name), int(position), kind, tuple(map(str, categories)))
            for name, position, kind, categories in state["columns"]
        )
        is_sound = (c.kind in (NUMBER, DATE, TEXT) and 0 <= c.position < width for c in columns)
        require(columns and all(is_sound), "the columns")
        return cls(columns, names, width)


class HasSchema:
    """The attributes by which scikit-learn knows the columns of a fitted model."""

    @property
    def schema_(self) -> Schema:
        raise NotImplementedError

    @property
    def n_features_in_(self) -> int:
        return self.schema_.width

    @property
    def feature_names_in_(self) -> Array:
        if self.schema_.names is None:
            raise AttributeError("the columns that were learnt had no names")
        return np.array(self.schema_.names, object)
