"""Antibodies that are weights and a threshold, and their evolution by RECSA."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.classify.base import Samples
from paratope.immune import recsa
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine, kernel, lanes

#: Every clone is judged on all these rows, so a larger table is sampled to save time.
_EVOLVED_ROWS = 3000
_SHRINKAGE = 0.5
#: From a fitted start, evolution ends when so many generations have gained less than this.
_PATIENCE, _LEAST_GAIN = 15, 0.002


def with_threshold_input(points: Array) -> Array:
    """The threshold is the weight of a last input that is always -1."""
    return np.column_stack([points, np.full(len(points), -1, np.float32)])


def targets_of(samples: Samples) -> Array:
    """1 or -1 for each row and paratope. Two classes share one paratope; more have one each."""
    answered = [1] if samples.classes == 2 else np.arange(samples.classes)
    return np.where(samples.labels[:, None] == answered, np.float32(1), np.float32(-1))


def responses(sums: Array, is_slab: bool) -> Array:
    """Positive where the paratope responds. Equation 5 has a slab, here of half-width E_sim = 1."""
    return abs(sums) - 1 if is_slab else sums


@dataclass(frozen=True)
class Paratopes:
    """One class against the rest, as a problem for RECSA."""

    inputs: Array
    targets: Array
    weights: Array
    is_slab: bool
    #: Whether affinity is the share of right answers, and not its smooth stand-in.
    counts: bool
    step: float
    generator: "np.random.Generator"
    #: Antibodies that stand in for the first random ones.
    founders: list[Array] = field(default_factory=list)
    maximises = True

    def random(self, count: int) -> Array:
        size = self.inputs.shape[1]
        antibodies = self.generator.uniform(-1, 1, (count, size)) * self.step / size**0.5
        if self.founders:
            antibodies[0] = self.founders.pop()
        return antibodies.astype(np.float32)

    def affinity(self, antibodies: Array) -> Array:
        """The share of samples answered rightly (equation 7), or a smooth stand-in from 0 to 1."""
        affinities, sums = np.empty(len(antibodies)), self.inputs @ antibodies.T
        _affinities(
            antibodies, sums, self.targets, self.weights, self.is_slab, self.counts, affinities
        )
        return affinities

    def varied(self, clones: Array, by_hypermutation: Array) -> Array:
        choices, draws = (self.generator.random(s) for s in ((4, len(clones)), (2, *clones.shape)))
        _vary(clones, by_hypermutation, choices, draws, self.step)
        return clones


@kernel
def _affinities(
    antibodies: Array,
    sums: Array,
    targets: Array,
    weights: Array,
    is_slab: bool,
    counts: bool,
    affinities: Array,
) -> None:
    width, one, zero = len(antibodies), np.float32(1), np.float32(0)
    totals = np.zeros(width, np.float32)
    for row in range(len(sums)):
        target, weight = targets[row], weights[row]
        for lane in lanes(width):
            margin = target * (np.abs(sums[row, lane]) - one if is_slab else sums[row, lane])
            shortfall = np.minimum(margin - one, zero)
            totals[lane] += weight * (np.float32(margin > 0) if counts else shortfall * shortfall)
    for clone in range(width):
        total = np.float64(totals[clone])
        for axis in range(0 if counts else antibodies.shape[1] - 1):
            total += _SHRINKAGE * np.float64(antibodies[clone, axis] * antibodies[clone, axis])
        affinities[clone] = total / len(sums) if counts else 1 / (1 + total / len(sums))


@kernel
def _vary(
    clones: Array, by_hypermutation: Array, choices: Array, draws: Array, step: float
) -> None:
    """`choices` has four uniform numbers for each clone, and `draws` two for each weight."""
    size = clones.shape[1]
    for clone in range(len(clones)):
        chance, scale = choices[0, clone], choices[1, clone]
        where, run = choices[2, clone], choices[3, clone]
        if by_hypermutation[clone]:
            # It moves the threshold and some weights. Its steps are of every size up to `step`,
            # since no one size both explores and converges.
            share, reach = math.pow(size, chance) / size, step * math.pow(0.01, scale)
            for axis in range(size):
                moves = draws[1, clone, axis] < share or axis == size - 1
                clones[clone, axis] += moves * reach * (2 * draws[0, clone, axis] - 1)
            continue
        # Receptor editing exchanges two equal runs of weights.
        length = min(1 + int(run * run * run * (size - 1) / 2), (size - 1) // 2)
        first = int(where * (size - 2 * length))
        gap = length + int(chance * (size - 2 * length - first))
        for axis in range(first, first + length):
            clones[clone, axis], clones[clone, axis + gap] = (
                clones[clone, axis + gap],
                clones[clone, axis],
            )


def evolve_antibody(
    samples: Samples,
    rules: recsa.PoolRules,
    generations: int,
    step: float,
    is_slab: bool,
    counts: bool,
    is_fitted: bool,
    generator: "np.random.Generator",
) -> tuple[Array, Array]:
    """A row for each paratope: its weights, and then its threshold. Also the best affinity after
    each generation, with a column for each paratope; one that ends early keeps its last."""
    samples = _enough_of_each(samples)
    choose_engine(30 * generations * len(samples.labels))
    # Centred inputs let a weight change without the threshold having to follow.
    centre = np.append(samples.points.mean(axis=0), np.float32(0))
    inputs, all_targets = with_threshold_input(samples.points) - centre, targets_of(samples)
    starts = _least_squares(inputs, all_targets, samples.weights) if is_fitted else None
    antibody, histories = [], []
    for index, targets in enumerate(np.ascontiguousarray(all_targets.T)):
        founders = [] if starts is None else [starts[index]]
        problem = Paratopes(
            inputs, targets, samples.weights, is_slab, counts, step, generator, founders
        )
        evolution, history = recsa.generations(problem, rules, generator), list[float]()
        while len(history) < generations and not (is_fitted and _has_stalled(history)):
            best, affinity = next(evolution)
            history.append(affinity)
        best[-1] += best @ centre
        antibody.append(best)
        histories.append(history)
    longest = max(map(len, histories))
    return np.array(antibody), np.array([h + h[-1:] * (longest - len(h)) for h in histories]).T


def _has_stalled(history: list[float]) -> bool:
    return len(history) > _PATIENCE and history[-1] - history[-1 - _PATIENCE] < _LEAST_GAIN


def _least_squares(inputs: Array, targets: Array, weights: Array) -> Array:
    """Ridge regression on the targets, with the shrinkage that affinity has."""
    roots = np.sqrt(weights, dtype=np.float64)[:, None]
    scaled, wanted = roots * inputs, roots * targets
    # The second term keeps equal columns of huge numbers from making the system singular.
    shrinkage = _SHRINKAGE + 1e-10 * np.einsum("ij,ij->j", scaled, scaled)
    scaled /= np.sqrt(shrinkage)
    return ridge_solution(scaled, wanted, 1.0).T / np.sqrt(shrinkage)


def ridge_solution(inputs: Array, targets: Array, decay: Array | float) -> Array:
    """The x of least ``|inputs @ x - targets|^2 + decay |x|^2``, for one problem or for a stack.

    It comes from the smaller of two equivalent systems, so that time is linear in the other side.
    """
    turned, (rows, columns) = inputs.mT, inputs.shape[-2:]
    if rows < columns:
        dual = np.linalg.solve(inputs @ turned + decay * np.eye(rows), targets)
        return turned @ dual.astype(inputs.dtype)
    return np.linalg.solve(turned @ inputs + decay * np.eye(columns), turned @ targets)


def _enough_of_each(samples: Samples) -> Samples:
    """Of a large table, a sample in which rare classes keep their rows, reweighted to match."""
    if len(samples.labels) <= _EVOLVED_ROWS:
        return samples
    sizes = np.bincount(samples.labels, minlength=samples.classes)
    wanted = np.maximum(
        sizes * _EVOLVED_ROWS // sizes.sum(),
        np.minimum(sizes, _EVOLVED_ROWS // 2 // len(sizes) + 1),
    )
    rows = [np.flatnonzero(samples.labels == label)[:count] for label, count in enumerate(wanted)]
    sample = samples.take(np.concatenate(rows))
    weights = sample.weights * (sizes / np.maximum(wanted, 1))[sample.labels]
    return sample._replace(weights=(weights / weights.mean()).astype(np.float32))
