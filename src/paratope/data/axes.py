"""From the matrix of a table to points, with the columns on comparable scales."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from paratope.data.ascending import Ascending
from paratope.data.encoding import Schema
from paratope.data.frames import TEXT
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.state import State, array_in, require

MAX_AXES = 4096
_AXES_PER_CATEGORY_COLUMN = 24
#: Two categories are as far apart as numbers that differ by about two and a half deviations.
CATEGORY_HEIGHT = np.float32(0.7)
FARTHEST = 1e12


@dataclass(frozen=True, eq=False)
class Axes:
    """Numbers have one axis each, and text has one for each of its commonest categories.

    Points are the columns of a matrix, with NaN where a cell is missing.
    """

    #: For each axis: its column, in rising order, and its category, or -1 for a number.
    column: Array
    category: Array
    centre: Array
    plain_unit: Array
    tail_unit: Array
    #: For each column: the range of its numbers.
    low: Array
    high: Array

    @classmethod
    def learn(cls, schema: Schema, matrix: Array) -> Self:
        categories = [
            _commonest(cells) if column.kind == TEXT else [-1]
            for column, cells in zip(schema.columns, matrix, strict=True)
        ]
        column = np.repeat(np.arange(len(matrix)), list(map(len, categories)))
        if len(column) > MAX_AXES:
            raise InputError(
                f"the columns make {len(column):,} axes, past the limit of {MAX_AXES:,}"
            )
        category = np.concatenate(categories)
        centre, (plain, tail) = np.zeros(len(column)), np.ones((2, len(column)))
        (low, high), numbers = np.zeros((2, len(matrix))), np.flatnonzero(category < 0)
        for part, ascending in Ascending.in_parts(matrix, column[numbers]):
            axes = numbers[part]
            low[column[axes]], high[column[axes]] = ascending.quantile(0), ascending.quantile(1)
            centre[axes] = ascending.quantile(0.5)
            plain[axes], tail[axes] = _units(ascending, centre[axes])
        return cls(column, category, centre, plain, tail, low, high)

    def __len__(self) -> int:
        return len(self.column)

    def plain(self, matrix: Array) -> Array:
        offsets = matrix[self.column]
        offsets -= self.centre[:, None]
        offsets /= self.plain_unit[:, None]
        points = np.clip(offsets, -FARTHEST, FARTHEST, out=offsets).astype(np.float32)
        if (is_text := self.category >= 0).any():
            cells = matrix[self.column[is_text]]
            marks = CATEGORY_HEIGHT * (cells == self.category[is_text, None])
            points[is_text] = np.where(np.isnan(cells), np.nan, marks)
        return points

    @property
    def plain_factors(self) -> Array:
        """What a plain coordinate gains for each unit of its number, or for having its category."""
        return np.where(self.category < 0, 1 / self.plain_unit, CATEGORY_HEIGHT)

    def state(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restored(cls, state: State, schema: Schema) -> Self:
        width = len(schema.columns)
        column = array_in(state, "column", np.int64, below=width)
        require((np.diff(column) >= 0).all() and len(set(column)) == width, "the axes")
        category = array_in(state, "category", np.int64, column.shape)
        sizes = np.array([len(c.categories) if c.kind == TEXT else -1 for c in schema.columns])
        require(((category < 0) == (sizes[column] < 0)).all(), "the categories")
        require((category < np.maximum(sizes[column], 1)).all(), "the categories")
        centre, plain, tail = (
            array_in(state, name, np.float64, column.shape)
            for name in ("centre", "plain_unit", "tail_unit")
        )
        require((plain > 0).all() and (tail > 0).all(), "the units")
        low, high = (array_in(state, name, np.float64, (width,)) for name in ("low", "high"))
        return cls(column, category, centre, plain, tail, low, high)


def _commonest(codes: Array) -> list[int]:
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=1)
    return list(np.argsort(-counts, kind="stable")[:_AXES_PER_CATEGORY_COLUMN])


def _units(ascending: Ascending, centres: Array) -> Array:
    """For each column, its plain unit and its tail unit."""
    # One stray value, such as a total or a sensor's error code, must not flatten its column.
    low, high = ascending.quantile(0.02), ascending.quantile(0.98)
    reach = np.where(high > low, 5 * (high - low), np.inf)
    low = np.maximum(ascending.quantile(0), low - reach)
    high = np.minimum(ascending.quantile(1), high + reach)
    offsets = np.clip(ascending.values, low[:, None], high[:, None]) - centres[:, None]
    tail = ascending.mean_of(abs(offsets))
    offsets -= ascending.mean_of(offsets)[:, None]
    # Between deviation and range: a column that is nearly always 0 must not dominate.
    plain = np.sqrt(np.sqrt(ascending.mean_of(offsets**2)) * (high - low))
    units = np.array([plain, tail])
    return np.where(units > 0, units, np.maximum(abs(centres), 1.0))
