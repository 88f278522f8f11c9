"""From an encoded table to points in two shapespaces, and to the rarity of each cell."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from paratope.immune.encoding import UNSEEN, Schema
from paratope.immune.frames import DATE, TEXT
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.state import State, array_in, require

MAX_AXES = 4096
_AXES_PER_CATEGORY_COLUMN = 24
#: Two categories are as far apart as numbers that differ by about two and a half deviations.
_CATEGORY_HEIGHT = np.float32(0.7)
_BINS = 512
_FARTHEST = 1e12


@dataclass(frozen=True, eq=False)
class Scales:
    """Numbers have one axis each, and text has one for each of its commonest categories.

    The first five arrays have an entry for each axis.
    """

    #: The axis's column, in rising order.
    column: Array
    #: The category that the axis stands for; -1 for a number.
    category: Array
    centre: Array
    #: The unit of the plain space, and that of the compressed space.
    plain_unit: Array
    tail_unit: Array
    #: For each column, the range of normal values, and the surprise of each bin of that range.
    low: Array
    high: Array
    rarity: Array

    @classmethod
    def learn(cls, schema: Schema, matrix: Array) -> Self:
        axes: list[tuple[float, ...]] = []
        low, high = np.zeros((2, len(matrix)))
        for index, (column, cells) in enumerate(zip(schema.columns, matrix, strict=True)):
            values = cells[~np.isnan(cells)]
            if column.kind == TEXT:
                counts = np.bincount(values.astype(int), minlength=1)
                common = np.argsort(-counts, kind="stable")[:_AXES_PER_CATEGORY_COLUMN]
                axes += [(index, category, 0, 1, 1) for category in common]
                continue
            values = values if len(values) else np.zeros(1)
            low[index], high[index], centre = values.min(), values.max(), np.median(values)
            # Between deviation and range: a column that is nearly always 0 must not dominate.
            plain = np.sqrt(values.std() * np.ptp(values))
            fallback = max(abs(centre), 1.0)
            axes.append(
                (index, -1, centre, plain or fallback, abs(values - centre).mean() or fallback)
            )
        if len(axes) > MAX_AXES:
            raise InputError(f"the columns make {len(axes):,} axes, past the limit of {MAX_AXES:,}")
        column_of, category, *numbers = np.array(axes, np.float64).T.copy()
        rarity = np.empty((len(matrix), _BINS + 3), np.float32)
        scales = cls(column_of.astype(int), category.astype(int), *numbers, low, high, rarity)  # type: ignore[call-arg]
        bins = scales._bins(matrix, scales.points(matrix)[1])
        for surprise, row, column in zip(rarity, bins, schema.columns, strict=True):
            counts = np.bincount(row, minlength=len(surprise))
            if column.kind != TEXT:  # a number is as rare as the tail that it lies in
                below, above = np.cumsum(counts[:-1]), np.cumsum(counts[-2::-1])[::-1]
                counts[:-1] = np.minimum(below, above)
            surprise[:] = -np.log((counts + 1) / (len(row) + 1))
        return scales

    def points(self, matrix: Array) -> tuple[Array, Array]:
        """Items as columns, plain and with long tails compressed; NaN where missing."""
        offsets = matrix[self.column] - self.centre[:, None]
        plain, compressed = (
            np.clip(offsets / unit[:, None], -_FARTHEST, _FARTHEST).astype(np.float32)
            for unit in (self.plain_unit, self.tail_unit)
        )
        np.arcsinh(compressed, out=compressed)
        if (is_text := self.category >= 0).any():
            cells = offsets[is_text]
            marks = np.where(np.isnan(cells), np.nan, cells == self.category[is_text, None])
            plain[is_text], compressed[is_text] = _CATEGORY_HEIGHT * marks, 2 * marks
        return plain, compressed

    def compress(self, plain: Array) -> Array:
        """The compressed form of points in the plain space."""
        stretched = np.arcsinh(plain * (self.plain_unit / self.tail_unit)[:, None])
        return np.where(self.category[:, None] < 0, stretched, plain * (2 / _CATEGORY_HEIGHT))

    def values_at(self, column: int, compressed: Array) -> Array:
        """The cells that lie at these coordinates on the column's compressed axes."""
        axis = self.first_axis[column]
        if self.category[axis] >= 0:
            return self.category[axis + compressed.argmax(axis=0)]
        offsets = np.sinh(np.clip(compressed[0], -40, 40), dtype=np.float64)
        values = self.centre[axis] + self.tail_unit[axis] * offsets
        return np.clip(values, self.low[column], self.high[column])

    @property
    def usual_values(self) -> Array:
        """Each column's median, or its commonest category."""
        first = self.first_axis[:-1]
        return np.where(self.category[first] < 0, self.centre[first], self.category[first])

    def surprises(self, matrix: Array, compressed: Array) -> Array:
        """How rare each cell is in its column."""
        bins = self._bins(matrix, compressed)
        return np.array([row.take(index) for row, index in zip(self.rarity, bins, strict=True)])

    @cached_property
    def first_axis(self) -> Array:
        """For each column, and for the end."""
        return np.searchsorted(self.column, np.arange(len(self.low) + 1))

    def _bins(self, matrix: Array, compressed: Array) -> Array:
        """Bin 0 is below the range, or unseen; the last two are above it, and missing."""
        first = self.first_axis[:-1]
        low, high = (
            np.arcsinh((end - self.centre[first]) / self.tail_unit[first])[:, None]
            for end in (self.low, self.high)
        )
        per_unit = ((_BINS - 1) / np.maximum(high - low, 1e-3)).astype(np.float32)
        bins = np.clip((compressed[first] - low.astype(np.float32)) * per_unit + 1.5, 0, _BINS + 1)
        is_text = self.category[first] >= 0
        bins[is_text] = np.where(matrix[is_text] == UNSEEN, 0, matrix[is_text] % _BINS + 1)
        return np.fmin(bins, _BINS + 2).astype(np.int16)

    def state(self) -> State:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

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
        rarity = array_in(state, "rarity", np.float32, (width, _BINS + 3))
        return cls(column, category, centre, plain, tail, low, high, rarity)


def without_future(schema: Schema, scales: Scales, matrix: Array) -> Array:
    """Time passes, so a date after all normal ones says nothing; it takes the usual value."""
    dates = [index for index, column in enumerate(schema.columns) if column.kind == DATE]
    if dates:
        matrix = matrix.copy()
        usual = scales.usual_values[dates, None]
        matrix[dates] = np.where(matrix[dates] > scales.high[dates, None], usual, matrix[dates])
    return matrix
