"""The kernels that place and score rows. One call does it all, so one row is quick too."""

import math
from typing import NamedTuple

import numpy as np

from paratope.data.axes import CATEGORY_HEIGHT, COMPRESSED_HEIGHT, FARTHEST, Axes
from paratope.data.encoding import UNSEEN, Schema
from paratope.data.frames import DATE
from paratope.detect.evidence import combined
from paratope.geometry.affinity import (
    MAX_CELLS,
    add_squared_gaps,
    nearest_keys,
    project_into,
    squared_distances,
)
from paratope.runtime.arrays import Array, first_at_least, scrambled
from paratope.runtime.kernels import helper, kernel, lanes, routine

NEIGHBOURS = 5
#: Of a row: its score, the five views and its novelty.
RESULTS = 7
_IN_RANGE = 512
#: Of a cell's rarity. Bin 0 is below the range, or unseen; the last two are above it, and missing.
BINS = _IN_RANGE + 3

_BLOCK, _FEW = 256, 32
_COLUMN, _CATEGORY, _CENTRE, _PLAIN_UNIT, _TAIL_UNIT, _LOW, _BINS_PER_UNIT, _LATEST = range(8)


class Space(NamedTuple):
    rows: Array
    columns: Array
    #: Of each, and then a floor for distances.
    reach: Array


class Views(NamedTuple):
    """A profile as the kernels read it."""

    scales: Array
    rarity: Array
    plain: Space
    whitening: Array
    whitened: Space


class Verdict(NamedTuple):
    """What turns the views into one score."""

    #: For each column: the weight of an unseen category, whether it is constant, and that value.
    closed: Array
    evidence: Array
    #: The sorted hashes of the normal rows that recur, and how often each does.
    hashes: Array
    repeats: Array
    threshold: float


def scales_of(axes: Axes, schema: Schema) -> Array:
    """A row for each axis."""
    low, high = (axes.compressed(end[:, None])[:, 0] for end in (axes.low, axes.high))
    is_date = np.array([column.kind == DATE for column in schema.columns])
    per_unit = (_IN_RANGE - 1) / np.maximum(high - low, 1e-3)
    latest = np.where(is_date, axes.high, np.inf)[axes.column]
    units = (axes.centre, axes.plain_unit, axes.tail_unit)
    return np.column_stack([axes.column, axes.category, *units, low, per_unit, latest])


@helper
def _compressed(offset: float) -> float:
    """arcsinh, which the library's own takes twice as long for."""
    offset = min(max(offset, -FARTHEST), FARTHEST)
    return math.copysign(math.log(abs(offset) + math.sqrt(offset * offset + 1)), offset)


@routine
def _place_row(
    scales: Array, prototypes: Array, row: Array, points: Array, bins: Array, squares: Array
) -> None:
    """The row's plain and compressed coordinates, and the bin of each cell. Missing cells take the
    values of the prototype that is nearest in the others, if there are prototypes."""
    has_gaps = False
    for axis in range(len(scales)):
        column = int(scales[axis, _COLUMN])
        value = row[column]
        if math.isnan(value):
            points[0, axis] = points[1, axis] = np.nan
            bins[column], has_gaps = BINS - 1, True
        elif scales[axis, _CATEGORY] >= 0:
            is_own = value == scales[axis, _CATEGORY]
            points[0, axis], points[1, axis] = CATEGORY_HEIGHT * is_own, COMPRESSED_HEIGHT * is_own
            bins[column] = 0 if value == UNSEEN else int(value) % _IN_RANGE + 1
        else:
            # Time passes, so a date after all normal ones says nothing; it takes the usual value.
            offset = 0.0 if value > scales[axis, _LATEST] else value - scales[axis, _CENTRE]
            points[0, axis] = min(max(offset / scales[axis, _PLAIN_UNIT], -FARTHEST), FARTHEST)
            points[1, axis] = value = _compressed(offset / scales[axis, _TAIL_UNIT])
            place = (value - scales[axis, _LOW]) * scales[axis, _BINS_PER_UNIT] + 1.5
            bins[column] = int(min(max(place, 0.0), _IN_RANGE + 1.0))
    width = prototypes.shape[1]
    if not (has_gaps and width):
        return
    for lane in lanes(width):
        squares[lane] = 0
    for axis in range(len(scales)):
        if not math.isnan(points[0, axis]):
            add_squared_gaps(prototypes[axis], width, points[0, axis], squares)
    donor = 0
    for cell in range(width):
        donor = cell if squares[cell] < squares[donor] else donor
    for axis in range(len(scales)):
        if math.isnan(points[0, axis]):
            value = np.float64(prototypes[axis, donor])
            points[0, axis] = value
            if scales[axis, _CATEGORY] >= 0:
                points[1, axis] = value * COMPRESSED_HEIGHT / CATEGORY_HEIGHT
            else:
                points[1, axis] = _compressed(
                    value * scales[axis, _PLAIN_UNIT] / scales[axis, _TAIL_UNIT]
                )


@kernel
def place_rows(scales: Array, prototypes: Array, rows: Array, points: Array, bins: Array) -> None:
    squares = np.empty(prototypes.shape[1], np.float32)
    for row in range(len(rows)):
        _place_row(scales, prototypes, rows[row], points[row], bins[row], squares)


@routine
def _find_nearest(points: Array, prototypes: Space, squares: Array, keys: Array) -> None:
    """As `nearest_keys`. A few points cannot fill its lanes, so the prototypes do."""
    if points.shape[1] >= _FEW:
        nearest_keys(points, prototypes.rows, keys)
        return
    width, bits = len(prototypes.rows), squares.view(np.int32)
    for item in range(points.shape[1]):
        squared_distances(prototypes.columns, width, points[:, item], squares)
        for cell in range(width):
            bits[cell] = bits[cell] & -MAX_CELLS | cell
        for rank in range(len(keys)):
            least = np.int32(0x7FFFFFFF)
            for cell in range(width):
                least = min(least, bits[cell])
            keys[rank, item], bits[least & MAX_CELLS - 1] = least, 0x7FFFFFFF


@routine
def _measure(keys: Array, reach: Array, squares: Array, results: Array, view: int) -> None:
    """Two logarithms: the distance to self, as it is and in units of self's reach."""
    bits = squares.view(np.int32)
    for item in range(keys.shape[1]):
        total = total_reach = closest = 0.0
        for rank in range(len(keys)):
            bits[0] = keys[rank, item] & -MAX_CELLS
            total += math.sqrt(np.float64(squares[0]))
            total_reach += reach[keys[rank, item] & MAX_CELLS - 1]
            closest = total / (rank + 1) if rank < 2 else closest
        results[item, view] = math.log(closest + reach[-1])
        results[item, view + 1] = math.log((total + reach[-1]) / total_reach)


@helper
def novelty_of(cell: float, closed: Array, column: int) -> float:
    """Above 0 for an unseen category, or a new value in a constant column."""
    weight, is_constant, usual = closed[column, 0], closed[column, 1], closed[column, 2]
    if is_constant:
        return 0.0 if math.isnan(cell) or abs(cell - usual) <= 1e-6 * abs(usual) else 1.0
    return weight if cell == UNSEEN else 0.0


@kernel
def find_novelty(closed: Array, rows: Array, is_new: Array) -> None:
    for row in range(len(rows)):
        for column in range(len(closed)):
            is_new[row, column] = novelty_of(rows[row, column], closed, column) > 0


@helper
def _repeats(hashes: Array, repeats: Array, row: Array) -> float:
    """How many times as often as the rarest normal row this one occurred. Changes `row`."""
    word, bits = np.uint64(0), row.view(np.uint64)
    for column in range(len(row)):
        row[column] = np.inf if math.isnan(row[column]) else row[column] + 0.0
        word = scrambled(word ^ bits[column])
    low = first_at_least(hashes, word)
    return repeats[low] if hashes[low] == word else 1.0


@kernel
def score_rows(
    views: Views, verdict: Verdict, rows: Array, recoding: Array, results: Array, gaps: Array
) -> None:
    """For each row, `results` gets its score and its six measurements.

    If there is a `recoding`, it turns the numbers of text cells into the schema's. If there is room
    in `gaps`, they get the way from the nearest whitened prototype to each row.
    """
    scales, size = views.scales, len(views.scales)
    row, bins = np.empty(rows.shape[1]), np.empty(rows.shape[1], np.int64)
    point, squares = np.empty((2, size), np.float32), np.empty(MAX_CELLS, np.float32)
    for low in range(0, len(rows), _BLOCK):
        width, own = min(_BLOCK, len(rows) - low), results[low:]
        points = np.empty((3, size, width), np.float32)  # plain, compressed and whitened
        for item in range(width):
            for column in range(len(row)):
                row[column] = rows[low + item, column]
            for axis in range(size if len(recoding) else 0):
                column = int(scales[axis, _COLUMN])
                if scales[axis, _CATEGORY] >= 0 and not math.isnan(row[column]):
                    row[column] = recoding[int(rows[low + item, column])]
            _place_row(scales, views.plain.columns, row, point, bins, squares)
            for axis in range(size):
                points[0, axis, item], points[1, axis, item] = point[0, axis], point[1, axis]
            tails = novelty = 0.0
            for column in range(len(row)):
                tails += np.float64(views.rarity[column, bins[column]])
                novelty = max(novelty, novelty_of(row[column], verdict.closed, column))
            own[item, 5], own[item, 6] = tails, novelty
            own[item, 0] = (
                _repeats(verdict.hashes, verdict.repeats, row) if len(verdict.hashes) else 1
            )
        project_into(points[1], views.whitening, points[2])
        for space in (0, 2):
            prototypes = views.whitened if space else views.plain
            keys = np.empty((min(NEIGHBOURS, len(prototypes.rows)), width), np.int32)
            _find_nearest(points[space], prototypes, squares, keys)
            _measure(keys, prototypes.reach, squares, own, 1 + space)
            for item in range(width if len(gaps) and space else 0):
                for axis in range(size):
                    nearest = prototypes.rows[keys[0, item] & MAX_CELLS - 1, axis]
                    gaps[low + item, axis] = points[2, axis, item] - nearest
        for item in range(width):
            repeats, score = own[item, 0], combined(own[item, 1:], verdict.evidence)
            # The profile counts each row once. One that keeps recurring is self, wherever it lies.
            own[item, 0] = (
                min(score, verdict.threshold) - math.log(repeats) if repeats > 1 else score
            )
