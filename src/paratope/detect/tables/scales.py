"""Places the rows of a table in two spaces: plainly scaled, and with long tails compressed.

The kernels here and in `scoring` work on a block of rows at a time, with a lane for each row. So
they are vectorised when compiled, and still quick when interpreted.
"""

from typing import NamedTuple

import numpy as np

from paratope.data.ascending import Ascending
from paratope.data.axes import CATEGORY_HEIGHT, FARTHEST, Axes
from paratope.data.encoding import Schema
from paratope.data.frames import DATE, TEXT
from paratope.geometry.affinity import MAX_CELLS, add_squared_gaps
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import first_least, helper, kernel, lanes, routine, uncounted_routine
from paratope.runtime.state import State, array_in, require

BLOCK = 512
#: A category's coordinate in the compressed space.
MARK = 2.0

#: A number's plain coordinate is ``(value - CENTRE) * FACTOR``, and its compressed one is
#: ``(arcsinh(plain * SLOPE + INTERCEPT) - SHIFT) * GAIN``. A date after LATEST counts as CENTRE.
_CENTRE, _FACTOR, _LATEST, _SLOPE, _INTERCEPT, _SHIFT, _GAIN = range(7)
_NEVER = 1e300
_OF_NO_NUMBERS = (0.0, 1, _NEVER, 1, 0, 0, 1)
#: A category has only a FACTOR, which is `_MUTED` if it is too small to be a kind of its own.
_MUTED, _LEAST_SHARE = 1e-6, 0.02
_HEIGHT = float(CATEGORY_HEIGHT)
#: The mean size of a compressed coordinate.
_USUAL_SIZE = 0.75


class Scales(NamedTuple):
    """For each axis: its column, its category or -1 for a number, and its constants."""

    column: Array
    category: Array
    constants: Array

    @classmethod
    def learn(cls, schema: Schema, matrix: Array) -> "Scales":
        axes = Axes.learn(schema, matrix)
        constants = np.tile(_OF_NO_NUMBERS, (len(axes), 1))
        is_date = np.array([column.kind == DATE for column in schema.columns])[axes.column]
        numbers = np.flatnonzero(axes.category < 0)
        for part, ascending in Ascending.in_parts(matrix, axes.column[numbers]):
            own = numbers[part]
            centre, unit = _centres(ascending), axes.plain_unit[own]
            origin, knee, shift, gain = _compression(ascending, centre, axes.tail_unit[own])
            latest = np.where(is_date[own], ascending.quantile(1), _NEVER)
            slope, intercept = unit / knee, (centre - origin) / knee
            constants[own] = np.transpose([centre, 1 / unit, latest, slope, intercept, shift, gain])
            constants[own[ascending.is_empty]] = _OF_NO_NUMBERS
        for column in np.unique(axes.column[axes.category >= 0]):
            own = np.flatnonzero(axes.column == column)
            constants[own[_are_ordinary(matrix[column], axes.category[own])], _FACTOR] = _MUTED
        return cls(axes.column, axes.category, constants)

    @property
    def first_axis(self) -> Array:
        """For each column, and for the end."""
        return np.searchsorted(self.column, np.arange(self.column[-1] + 2))

    def place(self, matrix: Array, donors: Array | None = None) -> tuple[Array, Array]:
        """The plain and the compressed points, as columns. A missing cell is NaN, unless there are
        `donors`: plain points, of which the nearest fills it."""
        points = np.empty((2, len(self.column), matrix.shape[1]), np.float32)
        donors = np.empty((len(self.column), 0), np.float32) if donors is None else donors
        _place_rows(self, donors, np.ascontiguousarray(matrix), points)
        return points[0], points[1]

    def numbers_at(self, axis: int | Array, compressed: Array) -> Array:
        """The numbers that have these coordinates on a compressed axis, or each on its own."""
        centre, factor, _, slope, intercept, shift, gain = self.constants[axis].T
        angles = np.clip(compressed.astype(float) / gain + shift, -40, 40)
        return centre + (np.sinh(angles) - intercept) / slope / factor

    @classmethod
    def restored(cls, state: State, schema: Schema) -> "Scales":
        column = array_in(state, "column", np.int64, below=len(schema.columns))
        require((np.diff(column) >= 0).all(), "the axes")
        require(len(set(column)) == len(schema.columns), "the axes")
        category = array_in(state, "category", np.int64, column.shape)
        sizes = np.array([max(len(c.categories), 1) * (c.kind == TEXT) for c in schema.columns])
        require(((category < 0) == (sizes[column] == 0)).all(), "the categories")
        require((category < sizes[column]).all(), "the categories")
        constants = array_in(state, "constants", np.float64, (len(column), 7))
        require((constants[:, [_FACTOR, _SLOPE, _GAIN]] > 0).all(), "the units")
        return cls(column, category, constants)


def _are_ordinary(codes: Array, categories: Array) -> Array:
    """Which of the `categories` with an axis are like the many that have none, as the commonest few
    of thousands of customers are. Their axes would set their rows apart from all others."""
    known = codes[~np.isnan(codes)].astype(np.int64)
    counts = np.bincount(known, minlength=categories.max() + 1)[categories]
    return np.asarray(counts < min(_LEAST_SHARE * len(known), len(known) - counts.sum()))


def _centres(ascending: Ascending) -> Array:
    """The mean of the five middle numbers, and not the median itself, which is some row's cell."""
    middle = np.array([ascending.at(ascending.counts // 2 + step) for step in range(-2, 3)])
    return middle[0] + (middle - middle[0]).mean(axis=0)


def _compression(ascending: Ascending, centres: Array, units: Array) -> Array:
    """For each column: where its scale is finest, how far from there it turns logarithmic, its
    shift and its gain.

    Amounts that are skewed get a logarithmic scale, on which a product is a sum and a hundredth is
    as far out as a hundredfold.
    """
    least, low, middle, high = (ascending.at(n * ascending.counts // 50) for n in (1, 5, 25, 45))
    is_skewed = (least >= 0) & (low > 0) & (low < middle) & (2 * (middle - low) < high - middle)
    constants = np.array([centres, units, np.zeros(len(units)), np.ones(len(units))])
    skewed, knees = Ascending(*(field[is_skewed] for field in ascending)), low[is_skewed] / 4
    shifts = np.arcsinh(centres[is_skewed] / knees)
    sizes = skewed.mean_of(abs(np.arcsinh(skewed.values / knees[:, None]) - shifts[:, None]))
    constants[:, is_skewed] = np.zeros(len(knees)), knees, shifts, _USUAL_SIZE / sizes
    return constants


@uncounted_routine
def take_logarithms(values: Array, width: int, exponents: Array) -> None:
    """Of positive float32, in place and to six digits. The library's own cannot be vectorised, and
    its last digit differs between the engines."""
    bits = values.view(np.int32)
    for lane in lanes(width):
        exponents[lane] = (bits[lane] - 0x3F3504F3) >> 23  # leaves a factor within sqrt(2) of 1
        bits[lane] = bits[lane] - (exponents[lane] << 23)
    one, two, log_two = np.float32(1), np.float32(2), np.float32(0.6931472)
    third, fifth, seventh = np.float32(1 / 3), np.float32(1 / 5), np.float32(1 / 7)
    for lane in lanes(width):
        ratio = (values[lane] - one) / (values[lane] + one)
        square = ratio * ratio
        series = one + square * (third + square * (fifth + square * seventh))
        values[lane] = two * ratio * series + np.float32(exponents[lane]) * log_two


@uncounted_routine
def _fill_gaps(plain: Array, donors: Array, squares: Array) -> None:
    """Gives the missing coordinates of one point those of the donor nearest in the others."""
    count = donors.shape[1]
    for lane in lanes(count):
        squares[lane] = 0
    for axis in range(len(plain)):
        if plain[axis] == plain[axis]:
            add_squared_gaps(donors[axis], count, np.float32(plain[axis]), squares)
    donor = first_least(squares[:count].view(np.int32))
    for axis in range(len(plain)):
        if plain[axis] != plain[axis]:
            plain[axis] = donors[axis, donor]


@helper
def _scale(scales: Scales, axis: int, cells: Array, width: int, plain: Array) -> None:
    """Adding ``0 * cell`` keeps a missing cell missing."""
    if scales.category[axis] >= 0:
        category, height = scales.category[axis], _HEIGHT * scales.constants[axis, _FACTOR]
        for lane in lanes(width):
            plain[lane] = (cells[lane] == category) * height + 0 * cells[lane]
        return
    own = scales.constants[axis]
    centre, factor, latest = own[_CENTRE], own[_FACTOR], own[_LATEST]
    for lane in lanes(width):
        offset = (cells[lane] - centre) * (cells[lane] <= latest) * factor
        plain[lane] = np.minimum(np.maximum(offset, -FARTHEST), FARTHEST)


@helper
def _compress(own: Array, plain: Array, width: int, compressed: Array, exponents: Array) -> None:
    slope, intercept, shift, gain = own[_SLOPE], own[_INTERCEPT], own[_SHIFT], own[_GAIN]
    for lane in lanes(width):
        size = np.float32(np.minimum(np.abs(plain[lane] * slope + intercept), FARTHEST))
        compressed[lane] = size + np.sqrt(size * size + np.float32(1))
    take_logarithms(compressed, width, exponents)
    for lane in lanes(width):
        angle = np.copysign(np.float64(compressed[lane]), plain[lane] * slope + intercept)
        compressed[lane] = (angle - shift) * gain + 0 * plain[lane]


@routine
def place_block(
    scales: Scales, donors: Array, matrix: Array, low: int, width: int, points: Array
) -> None:
    """Fills the first two spaces of `points` from the `width` rows that start at `low`."""
    plain, work = np.zeros((len(scales.column) + 1, width)), np.empty(MAX_CELLS, np.float32)
    _place(scales, donors, matrix, low, points, plain, work)


@uncounted_routine
def _place(
    scales: Scales, donors: Array, matrix: Array, low: int, points: Array, plain: Array, work: Array
) -> None:
    """`plain` is for the coordinates in double precision, and their sums, which show the gaps."""
    size, width = len(scales.column), plain.shape[1]
    sums, exponents = plain[size], work.view(np.int32)
    for axis in range(size):
        _scale(scales, axis, matrix[scales.column[axis], low:], width, plain[axis])
        for lane in lanes(width):
            sums[lane] += plain[axis, lane]
    for item in range(width if donors.shape[1] else 0):
        if sums[item] != sums[item]:
            _fill_gaps(plain[:size, item], donors, work)
    for axis in range(size):
        for lane in lanes(width):
            points[0, axis, lane] = plain[axis, lane]
        if scales.category[axis] < 0:
            _compress(scales.constants[axis], plain[axis], width, points[1, axis], exponents)
        else:
            for lane in lanes(width):
                points[1, axis, lane] = plain[axis, lane] * (MARK / _HEIGHT)


@kernel
def _place_rows(scales: Scales, donors: Array, matrix: Array, points: Array) -> None:
    block = np.empty((2, len(scales.column), BLOCK), np.float32)
    for low in range(0, matrix.shape[1], BLOCK):
        width = min(BLOCK, matrix.shape[1] - low)
        place_block(scales, donors, matrix, low, width, block)
        for space in range(2):
            for axis in range(len(scales.column)):
                placed = points[space, axis, low:]
                for lane in lanes(width):
                    placed[lane] = block[space, axis, lane]
