"""Antibodies whose hypermutation adapts its size and its correlations.

A lineage draws clones around its centre, and moves the centre to a weighted mean of the better
half. The steps adapt as in CMA-ES (Hansen 2016), with the learning rates of Akimoto and Hansen
(2020), and with a Cholesky factor in place of an eigendecomposition (Krause et al. 2016).
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from paratope.optimize.strategy import WORST, Setting, Strategy
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel
from paratope.runtime.state import State, array_in, part_of, prefixed

#: Variables are correlated within blocks of so many, which keeps the cost linear past that.
BLOCK = 100

# The rows of a lineage's vectors, and the places of its numbers. BEST and VALUE are of its latest
# clones, and RECORD of all. CALM and STALE count generations with no change, and with no record.
CENTRE, SIZE_PATH, SHAPE_PATH, BEST = range(4)
SIZE, RECORD, VALUE, WIDTH, AGE, CALM, STALE = range(7)
#: Only opt-aiNet uses this one.
IS_PROBED = 7

#: How far from each bound `_folded` bends the line.
_MARGIN = 0.02
_CALM_GENERATIONS = 10

#: Of one lineage: its clones' draws and steps, their order, best first, and each rank's weight.
_Clones = tuple[Array, Array, Array, Array]


class _Rates(NamedTuple):
    """Hansen's mu_eff, c_sigma, d_sigma, c_c, c_1 and c_mu."""

    mass: float
    size: float
    damping: float
    shape: float
    rank_one: float
    rank_mu: float


class Lineages:
    """`numbers[:, WIDTH]` is each one's largest step, and 0 once it has nothing left to learn."""

    def __init__(self, grain: Array) -> None:
        size = len(grain)
        # Steps on a whole number stay wide enough to reach the next one.
        self._floors = grain / 5
        self.vectors, self.numbers = np.empty((0, 4, size)), np.empty((0, 8))
        #: The upper triangles of the covariance and of its factor, a block of columns in each row.
        self.shapes = np.empty((0, 2, size, min(size, BLOCK)))
        #: Of the clones that are out: whose they are, their normal draws, and their steps.
        self.active = np.empty(0, np.int64)
        self.draws = self.steps = np.empty((0, 4, size))

    def add(self, centres: Array, step: float) -> None:
        count, size = centres.shape
        vectors, numbers = np.zeros((count, 4, size)), np.zeros((count, 8))
        vectors[:, BEST] = centres
        vectors[:, CENTRE] = _unfolded(centres)
        numbers[:, [SIZE, WIDTH]], numbers[:, [RECORD, VALUE]] = step, WORST
        shapes, axes = np.zeros((count, *self.shapes.shape[1:])), np.arange(size)
        widths = np.maximum(2 * self._floors / step, 1)
        shapes[:, :, axes, axes % BLOCK] = widths**2, widths
        self.vectors = np.concatenate([self.vectors, vectors])
        self.numbers = np.concatenate([self.numbers, numbers])
        self.shapes = np.concatenate([self.shapes, shapes])

    def keep(self, indices: Array) -> None:
        self.vectors, self.numbers = self.vectors[indices], self.numbers[indices]
        self.shapes, self.active = self.shapes[indices], self.active[:0]
        self.draws = self.steps = self.draws[:0]

    def clones(self, active: Array, count: int, generator: "np.random.Generator") -> Array:
        """`count` clones of each of the `active` lineages."""
        size = len(self._floors)
        self.active, self.draws = active, generator.standard_normal((len(active), count, size))
        self.steps, points = np.zeros(self.draws.shape), np.empty((len(active) * count, size))
        _clone(self.vectors, self.numbers, self.shapes, active, self.draws, self.steps, points)
        return points

    def select(self, points: Array, values: Array, largest_step: float, rival: float) -> None:
        """Learn from the values of the last clones. Far above `rival`, a lineage ends sooner."""
        _, count, size = self.draws.shape
        weights, rates = learning_rates(size, count)
        clones = (self.active, self.draws, self.steps, points, values)
        settings = (weights, rates, self._floors, largest_step, rival)
        _select(self.vectors, self.numbers, self.shapes, *clones, *settings)

    def state(self) -> State:
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    def restore(self, state: State) -> None:
        self.vectors = array_in(state, "vectors", np.float64, (None, *self.vectors.shape[1:]))
        count, _, size = self.vectors.shape
        self.numbers = array_in(state, "numbers", np.float64, (count, 8))
        self.shapes = array_in(state, "shapes", np.float64, (count, *self.shapes.shape[1:]))
        self.active = array_in(state, "active", np.int64, below=count)
        self.draws = array_in(state, "draws", np.float64, (len(self.active), None, size))
        self.steps = array_in(state, "steps", np.float64, self.draws.shape)


class AdaptiveStrategy(Strategy):
    """One whose antibodies are lineages."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._lineages = Lineages(setting.box.grain)
        self._usual_clones = setting.n_clones or 4 + int(3 * math.log(setting.box.dimensions))

    def state(self) -> State:
        return super().state() | prefixed("lineages", self._lineages.state())

    def restore(self, state: State) -> None:
        super().restore(state)
        self._lineages.restore(part_of(state, "lineages"))


@cache
def learning_rates(size: int, clones: int) -> tuple[Array, _Rates]:
    """A weight for each rank, negative for the worse half; and the rates."""
    weights, block = np.log((clones + 1) / 2 / np.arange(1, clones + 1)), min(size, BLOCK)
    better, worse = weights[weights > 0], weights[weights < 0]
    mass, worse_mass = (part.sum() ** 2 / (part**2).sum() for part in (better, worse))
    rank_one = 1 / ((block + 3) * (size + 1) ** 0.75 + mass / 2)
    rank_mu = min((mass + 1 / mass - 2 + clones / (2 * clones + 10)) * rank_one, 0.9 - rank_one)
    keeps_definite = (1 - rank_one - rank_mu) / (block * rank_mu)
    penalty = min(1 + rank_one / rank_mu, 1 + 2 * worse_mass / (mass + 2), keeps_definite)
    weights = np.where(weights > 0, weights / better.sum(), weights / -worse.sum() * penalty)
    size_rate = (mass + 2) / (size + mass + 5)
    damping = 1 + size_rate + 2 * max(0, math.sqrt((mass - 1) / (size + 1)) - 1)
    shape_rate = math.sqrt(mass * rank_one) / 2
    return weights, _Rates(mass, size_rate, damping, shape_rate, rank_one, rank_mu)


def _unfolded(points: Array) -> Array:
    """The inverse of `_folded`."""
    inside = np.clip(np.minimum(points, 1 - points), 0, None)
    inside = np.where(inside < _MARGIN, np.sqrt(4 * _MARGIN * inside) - _MARGIN, inside)
    return np.where(points < 0.5, inside, 1 - inside)


@helper
def _folded(value: float) -> float:
    """Mirrors a line into [0, 1], and rounds the folds: an optimum on a bound is then smooth."""
    if _MARGIN <= value <= 1 - _MARGIN:
        return value
    period = 2 + 4 * _MARGIN
    value = abs((value + _MARGIN + period / 2) % period - period / 2) - _MARGIN
    if value < _MARGIN:
        return (value + _MARGIN) * (value + _MARGIN) / (4 * _MARGIN)
    if value > 1 - _MARGIN:
        return 1 - (1 + _MARGIN - value) * (1 + _MARGIN - value) / (4 * _MARGIN)
    return value


@helper
def _add_multiple(target: Array, source: Array, factor: float) -> None:
    for place in range(min(len(target), len(source))):
        target[place] += factor * source[place]


@kernel
def _clone(
    vectors: Array,
    numbers: Array,
    shapes: Array,
    active: Array,
    draws: Array,
    steps: Array,
    points: Array,
) -> None:
    _, count, size = draws.shape
    for turn in range(len(active)):
        lineage = active[turn]
        for clone in range(count):
            step = steps[turn, clone]
            for axis in range(size):
                row = shapes[lineage, 1, axis, axis % BLOCK :]
                _add_multiple(step[axis:], row, draws[turn, clone, axis])
                value = vectors[lineage, CENTRE, axis] + numbers[lineage, SIZE] * step[axis]
                points[turn * count + clone, axis] = _folded(value)


@helper
def _rank(values: Array, order: Array) -> None:
    """Shell sort, since Numba takes seconds to compile `argsort`."""
    for place in range(len(order)):
        order[place] = place
    gap = len(order)
    while gap > 1:
        gap = max(gap // 3, 1)
        for last in range(gap, len(order)):
            clone, place = order[last], last
            while place >= gap and values[order[place - gap]] > values[clone]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = clone


@helper
def _squared_length(vector: Array) -> float:
    total = 0.0
    for axis in range(len(vector)):
        total += vector[axis] * vector[axis]
    return total


@helper
def _add_square(covariance: Array, step: Array, weight: float) -> None:
    for axis in range(len(step)):
        _add_multiple(covariance[axis, axis % BLOCK :], step[axis:], weight * step[axis])


@helper
def _scale(values: Array, factor: float) -> None:
    for place in range(len(values)):
        values[place] *= factor


@helper
def _factor(covariance: Array, factor: Array) -> bool:
    """Cholesky's, block by block; False if rounding has left the matrix singular."""
    for axis in range(len(covariance)):
        column = axis % BLOCK
        row = factor[axis, column:]
        for place in range(len(row)):
            row[place] = covariance[axis, column + place]
        for earlier in range(axis - column, axis):
            _add_multiple(row, factor[earlier, column:], -factor[earlier, column])
        if not row[0] > 0:
            return False
        _scale(row, 1 / math.sqrt(row[0]))
    return True


@helper
def _is_spent(own: Array, value: float, rival: float, patience: float) -> bool:
    """Whether values have stopped changing, or stopped improving, given this generation's best."""
    slack = max(1e-14 * abs(value), 1e-5 * (value - rival))
    own[CALM] = own[CALM] + 1 if abs(value - own[VALUE]) <= slack else 0
    own[STALE] = 0 if value < own[RECORD] else own[STALE] + 1
    own[VALUE], own[RECORD] = value, min(value, own[RECORD])
    return own[CALM] >= _CALM_GENERATIONS or own[STALE] >= patience


@helper
def _adapt_centre_and_size(own: Array, vector: Array, clones: _Clones, rates: _Rates) -> bool:
    """Steps grow while the centre keeps its direction. Returns False while they grow fast."""
    draws, steps, order, weights = clones
    size, rate = draws.shape[1], rates.size
    _scale(vector[SIZE_PATH], 1 - rate)
    pull = math.sqrt(rate * (2 - rate) * rates.mass)
    for rank in range(len(order) // 2):
        _add_multiple(vector[CENTRE], steps[order[rank]], own[SIZE] * weights[rank])
        _add_multiple(vector[SIZE_PATH], draws[order[rank]], pull * weights[rank])
    length = math.sqrt(_squared_length(vector[SIZE_PATH]))
    usual_length = math.sqrt(size) * (1 - 1 / (4 * size) + 1 / (21 * size * size))
    own[SIZE] *= math.exp(min(rate / rates.damping * (length / usual_length - 1), 1.0))
    young_share = math.sqrt(1 - math.exp(2 * own[AGE] * math.log(1 - rate)))  # a path starts at 0
    return bool(length < (1.4 + 2 / (size + 1)) * usual_length * young_share)


@helper
def _adapt_covariance(
    covariance: Array, path: Array, clones: _Clones, rates: _Rates, is_steady: bool
) -> None:
    """Stretch it along the centre's path and the better steps, and shrink it along the worse."""
    draws, steps, order, weights = clones
    # While the size grows fast, the shape would grow along with it and overshoot.
    renewed = rates.shape * (2 - rates.shape)
    pull = math.sqrt(renewed * rates.mass) if is_steady else 0.0
    _scale(path, 1 - rates.shape)
    kept = 1 - rates.rank_one * (1 if is_steady else 1 - renewed)
    for rank in range(len(order)):
        kept -= rates.rank_mu * weights[rank]
        if rank < len(order) // 2:
            _add_multiple(path, steps[order[rank]], pull * weights[rank])
    for axis in range(len(path)):
        _scale(covariance[axis], kept)
    _add_square(covariance, path, rates.rank_one)
    for rank in range(len(order)):
        weight = rates.rank_mu * weights[rank]
        if weight < 0:
            weight *= len(path) / _squared_length(draws[order[rank]])
        _add_square(covariance, steps[order[rank]], weight)


@helper
def _bound_steps(own: Array, covariance: Array, floors: Array, largest_step: float) -> float:
    """Keep steps between `floors` and `largest_step`. Returns the largest standard deviation in
    `covariance` of a variable that is not whole."""
    widest = 0.0
    for axis in range(len(floors)):
        least = floors[axis] / own[SIZE]
        variance = max(covariance[axis, axis % BLOCK], least * least)
        covariance[axis, axis % BLOCK] = variance
        widest = max(widest, 0.0 if floors[axis] else math.sqrt(variance))
    if widest:
        own[SIZE] = min(own[SIZE], largest_step / widest)
    return widest


@kernel
def _select(
    vectors: Array,
    numbers: Array,
    shapes: Array,
    active: Array,
    draws: Array,
    steps: Array,
    points: Array,
    values: Array,
    weights: Array,
    rates: _Rates,
    floors: Array,
    largest_step: float,
    rival: float,
) -> None:
    _, count, size = draws.shape
    order = np.empty(count, np.int64)
    for turn in range(len(active)):
        own, vector, shape = numbers[active[turn]], vectors[active[turn]], shapes[active[turn]]
        own_values = values[turn * count :]
        _rank(own_values, order)
        for axis in range(size):
            vector[BEST, axis] = points[turn * count + order[0], axis]
        is_spent = _is_spent(own, own_values[order[0]], rival, 120 + 30 * size / count)
        own[AGE] += 1
        clones = (draws[turn], steps[turn], order, weights)
        is_steady = _adapt_centre_and_size(own, vector, clones, rates)
        _adapt_covariance(shape[0], vector[SHAPE_PATH], clones, rates, is_steady)
        widest = _bound_steps(own, shape[0], floors, largest_step)
        is_sound = _factor(shape[0], shape[1]) and 1e-100 < own[SIZE] < 1e100
        # With whole numbers alone, only the values can tell when it is over.
        width = own[SIZE] * widest if widest else largest_step
        own[WIDTH] = width if is_sound and not is_spent else 0.0
