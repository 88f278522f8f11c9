"""The kernel that measures and scores rows. One call does it all, so one row is quick too."""

import numpy as np

from paratope.detect.evidence import combined
from paratope.detect.tables.census import FIRST_CATEGORY, UNHEARD_OF, Census
from paratope.detect.tables.contexts import surprise_in
from paratope.detect.tables.profile import DENSITY, TAIL, TableProfile, number_bins
from paratope.detect.tables.prototypes import NEIGHBOURS, Prototypes
from paratope.detect.tables.recurring import Recurring, count_block, tolerated
from paratope.detect.tables.scales import BLOCK, place_block, take_logarithms
from paratope.detect.tables.whitening import map_block
from paratope.geometry.affinity import MAX_CELLS, squared_distances
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import first_least, helper, kernel, lanes, routine, uncounted_routine

#: The first three are measured in the plain space, the next three in the whitened one, and those
#: seven that are distances as logarithms.
VIEWS = (
    *("distance", "isolation", "remoteness") * 2,
    *("regression", "tails", "density", "context", "novelty"),
)
_REGRESSION, _TAILS, _DENSITY, _CONTEXT, _NOVELTY = range(6, 11)
GAP_VIEWS = ("distance", "isolation")
MINORITY_VIEWS = ("remoteness", "tails", "density")
LEAST_SPREADS = np.array([0.02] * 7 + [1.0] * 4)
#: Remoteness is the distance to the nearest of this many prototypes, as a mean over such groups
#: (Sugiyama and Borgwardt 2013). A few odd prototypes cannot make it small.
_GROUP = 16
_FEW = 32
_FAR = 0x7FFFFFFF
_NUMBERS = np.arange(MAX_CELLS, dtype=np.int32)


@helper
def _rank_cell(cell: int, bits: Array, width: int, least: Array, keys: Array) -> None:
    """As `keep_least`, but in one pass, since there are always four neighbours."""
    first, second, third, fourth = keys[0], keys[1], keys[2], keys[3]
    for lane in lanes(width):
        key = np.int32(bits[lane] & -MAX_CELLS | cell)
        least[lane] = np.minimum(least[lane], key)
        fourth[lane] = np.minimum(fourth[lane], np.maximum(third[lane], key))
        third[lane] = np.minimum(third[lane], np.maximum(second[lane], key))
        second[lane] = np.minimum(second[lane], np.maximum(first[lane], key))
        first[lane] = np.minimum(first[lane], key)


@uncounted_routine
def _search(points: Array, prototypes: Array, keys: Array, remoteness: Array, work: Array) -> None:
    """`keys` get the nearest prototypes as in `nearest_keys`, and `remoteness` its sum."""
    count, width = prototypes.shape[1], points.shape[1]
    groups = (count + _GROUP - 1) // _GROUP
    squares, least = work[0], work[1].view(np.int32)
    bits, least_squares = squares.view(np.int32), least.view(np.float32)
    if width < _FEW:  # the points cannot fill the lanes, so the prototypes do
        for item in range(width):
            squared_distances(prototypes, count, points[:, item], squares)
            for lane in lanes(count):
                bits[lane] = bits[lane] & -MAX_CELLS | _NUMBERS[lane]
            for lane in lanes(groups):
                least[lane] = bits[lane]
            for low in range(groups, count, groups):
                rest = bits[low:]
                for lane in lanes(min(groups, count - low)):
                    least[lane] = np.minimum(least[lane], rest[lane])
            for group in range(groups):
                remoteness[item] += np.sqrt(least_squares[group])
            for rank in range(min(len(keys), count)):
                nearest = first_least(bits[:count])
                keys[rank, item], bits[nearest] = bits[nearest], _FAR
        return
    keys[:] = _FAR
    for group in range(groups):
        least[:] = _FAR
        for cell in range(group, count, groups):
            squared_distances(points, width, prototypes[:, cell], squares)
            _rank_cell(cell, bits, width, least, keys)
        for lane in lanes(width):
            remoteness[lane] += np.sqrt(least_squares[lane])


@uncounted_routine
def _measure_space(
    points: Array, space: Prototypes, views: Array, near: Array, work: Array
) -> None:
    """Adds up three views, and leaves in `points` their way from self.

    Self is the mean of the nearest prototypes, weighted by the inverse squares of their distances.
    """
    count, width, floor = space.points.shape[1], points.shape[1], np.float32(space.floor)
    keys, cells = near[0, : min(NEIGHBOURS, count)], near[1].view(np.uint32)
    _search(points, space.points, near[0], views[2], work)
    weights, total, reach = keys.view(np.float32), work[0], work[1]
    for lane in lanes(width):
        total[lane] = reach[lane] = 0
    for rank in range(len(keys)):
        for lane in lanes(width):
            cells[rank, lane] = keys[rank, lane] & MAX_CELLS - 1
            keys[rank, lane] &= -MAX_CELLS
        for lane in lanes(width):
            views[1, lane] += np.sqrt(weights[rank, lane])
            reach[lane] += np.float32(space.reach[cells[rank, lane]])
            weights[rank, lane] = np.float32(1) / (weights[rank, lane] + floor * floor)
            total[lane] += weights[rank, lane]
    for rank in range(len(keys)):
        for lane in lanes(width):
            weights[rank, lane] /= total[lane]
    for axis in range(len(points)):
        own, theirs = points[axis], space.points[axis]
        for rank in range(len(keys)):
            for lane in lanes(width):
                own[lane] -= weights[rank, lane] * theirs[cells[rank, lane]]
        for lane in lanes(width):
            views[0, lane] += own[lane] * own[lane]
    groups = np.float32((count + _GROUP - 1) // _GROUP)
    for lane in lanes(width):
        views[0, lane] = np.sqrt(views[0, lane]) + floor
        views[1, lane] = (views[1, lane] + floor) / reach[lane]
        views[2, lane] = views[2, lane] / groups + floor


@helper
def find_bins(is_text: bool, cells: Array, compressed: Array, width: int, bins: Array) -> None:
    """Those of one column, counted from its first."""
    if is_text:
        for lane in lanes(width):
            bins[lane] = np.fmax(cells[lane] + FIRST_CATEGORY, 0.0)
    else:
        for lane in lanes(width):
            bins[lane] = number_bins(compressed[lane]) * (cells[lane] == cells[lane])


@helper
def breaks_constant(cells: Array, constant: Array) -> Array:
    return (cells == cells) & ~(np.abs(cells - constant) <= 1e-6 * abs(constant))


@uncounted_routine
def _measure_cells(
    profile: TableProfile,
    census: Census,
    matrix: Array,
    low: int,
    compressed: Array,
    views: Array,
    bins: Array,
) -> None:
    scales, width = profile.scales, views.shape[1]
    for axis in range(len(compressed)):
        column = scales.column[axis]
        if axis and column == scales.column[axis - 1]:
            continue
        cells, start = matrix[column, low:], census.starts[column]
        find_bins(scales.category[axis] >= 0, cells, compressed[axis], width, bins)
        rarity, novelty = profile.rarity[start:], census.novelty[start:]
        for lane in lanes(width):
            views[_TAILS, lane] += np.float32(rarity[bins[lane], TAIL])
            views[_DENSITY, lane] += np.float32(rarity[bins[lane], DENSITY])
            views[_NOVELTY, lane] = np.maximum(views[_NOVELTY, lane], novelty[bins[lane]])
        if census.is_constant[column]:
            for lane in lanes(width):
                is_new = breaks_constant(cells[lane], census.constant[column])
                views[_NOVELTY, lane] = np.maximum(views[_NOVELTY, lane], is_new * UNHEARD_OF)
    for item in range(width if len(profile.contexts.pairs) else 0):
        row, point, highest = matrix[:, low + item], compressed[:, item], 0.0
        for pair in range(len(profile.contexts.pairs)):
            highest = max(highest, surprise_in(profile.contexts, pair, row, point))
        views[_CONTEXT, item] = highest


@routine
def _measure_block(
    profile: TableProfile, census: Census, matrix: Array, low: int, views: Array
) -> Array:
    """Adds up the `views` of the rows from `low` on. Returns their way from self, whitened."""
    width = views.shape[1]
    points = np.empty((3, len(profile.scales.column), width), np.float32)
    plain, compressed, whitened = points[0], points[1], points[2]
    place_block(profile.scales, profile.plain.points, matrix, low, width, points)
    near = np.empty((2, NEIGHBOURS, width), np.int32)
    work = np.empty((2, max(width, MAX_CELLS)), np.float32)
    _measure_cells(profile, census, matrix, low, compressed, views, work[0].view(np.uint32))
    map_block(profile.weights, compressed, whitened)
    for target in range(len(profile.offsets)):
        for lane in lanes(width):
            error = np.abs(whitened[target, lane] - profile.offsets[target])
            views[_REGRESSION, lane] = np.maximum(views[_REGRESSION, lane], error)
    for lane in lanes(width):
        views[_REGRESSION, lane] += np.float32(0.1)
    map_block(profile.whitening, compressed, whitened)
    _measure_space(plain, profile.plain, views, near, work)
    _measure_space(whitened, profile.whitened, views[3:], near, work)
    for view in range(_REGRESSION + 1):
        take_logarithms(views[view], width, near[0, 0])
    return whitened


@kernel
def score_rows(
    profile: TableProfile,
    census: Census,
    recurring: Recurring,
    evidence: Array,
    matrix: Array,
    results: Array,
    offsets: Array,
) -> None:
    """Each row of `results` gets a row's score and then, if it has room, that row's views.

    If there is room in `offsets`, they get the way from self to each row in the whitened space.
    """
    measured = np.empty(_NOVELTY + 1)
    for low in range(0, len(results), BLOCK):
        width = min(BLOCK, len(results) - low)
        views, counts = np.zeros((len(measured), width), np.float32), np.zeros(width)
        whitened = _measure_block(profile, census, matrix, low, views)
        count_block(recurring, matrix, low, width, counts)
        for item in range(width):
            for lane in lanes(len(measured)):
                measured[lane] = views[lane, item]
            score = combined(measured, evidence) if len(evidence) else 0.0
            results[low + item, 0] = tolerated(score, counts[item]) if counts[item] else score
            for view in range(results.shape[1] - 1):
                results[low + item, 1 + view] = measured[view]
            if len(offsets):
                for lane in lanes(len(whitened)):
                    offsets[low + item, lane] = whitened[lane, item]
