"""Antibodies that are weights and a threshold, and their evolution by RECSA."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from paratope.classify.base import Samples
from paratope.immune import recsa
from paratope.runtime.arrays import Array

_EVOLVED_ROWS = 3000
_SHRINKAGE = 0.5


def with_threshold_input(points: Array) -> Array:
    """The threshold is the weight of a last input that is always -1."""
    return np.column_stack([points, np.full(len(points), -1, np.float32)])


def targets_of(samples: Samples) -> Array:
    """1 or -1 for each row and paratope. Two classes share one paratope; more have one each."""
    answered = np.arange(samples.classes)[samples.classes == 2 :]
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
    counts: bool
    step: float
    generator: "np.random.Generator"
    maximises = True

    def random(self, count: int) -> Array:
        size = self.inputs.shape[1]
        return (self.generator.uniform(-1, 1, (count, size)) * self.step / size**0.5).astype(
            np.float32
        )

    def affinity(self, antibodies: Array) -> Array:
        """The share of samples answered rightly (equation 7), or a smooth stand-in from 0 to 1."""
        margins = responses(antibodies @ self.inputs.T, self.is_slab)
        margins *= self.targets
        if self.counts:
            return (margins > 0) @ self.weights / len(self.targets)
        margins -= 1
        shortfalls = np.square(np.minimum(margins, 0, out=margins), out=margins) @ self.weights
        penalties = _SHRINKAGE * np.square(antibodies[:, :-1]).sum(axis=1)
        return 1 / (1 + (shortfalls + penalties).astype(np.float64) / len(self.targets))

    def varied(self, clones: Array, by_hypermutation: Array) -> Array:
        count, size = clones.shape
        rows, (chance, scale, where, run) = (
            np.arange(count)[:, None],
            self.generator.random((4, count, 1)),
        )
        # Hypermutation moves the threshold and some weights. Its steps are of every size up to
        # `step`, since no one size both explores and converges.
        steps = self.generator.uniform(-1, 1, clones.shape) * self.step * 0.01**scale
        moves = self.generator.random(clones.shape) < (size**chance) / size
        moves[:, -1] = True
        # Receptor editing exchanges two equal runs of weights.
        places = np.tile(np.arange(size), (count, 1))
        length = np.minimum(1 + (run**3 * (size - 1) / 2).astype(int), (size - 1) // 2)
        first = (where * (size - 2 * length)).astype(int)
        gap = length + (chance * (size - 2 * length - first)).astype(int)
        in_first, in_second = (
            (places >= low) & (places < low + length) for low in (first, first + gap)
        )
        edited = clones[rows, places + gap * in_first - gap * in_second]
        return np.where(by_hypermutation[:, None], clones + steps * moves, edited).astype(
            np.float32
        )


def evolve_antibody(
    samples: Samples,
    rules: recsa.Rules,
    generations: int,
    step: float,
    is_slab: bool,
    counts: bool,
    generator: "np.random.Generator",
) -> Array:
    """A row for each paratope: its weights, and then its threshold."""
    samples = _enough_of_each(samples)
    inputs, antibody = with_threshold_input(samples.points), []
    # Centred inputs let a weight change without the threshold having to follow.
    centre = np.append(samples.points.mean(axis=0), np.float32(0))
    for targets in np.ascontiguousarray(targets_of(samples).T):
        problem = Paratopes(
            inputs - centre, targets, samples.weights, is_slab, counts, step, generator
        )
        best, _ = next(islice(recsa.generations(problem, rules, generator), generations - 1, None))
        best[-1] += best @ centre
        antibody.append(best)
    return np.array(antibody)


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
