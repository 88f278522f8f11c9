"""Isis as its author printed it: antibodies are bitmaps that evolve from random ones.

The equations for clones and mutations are lost from our copy, and are reconstructed from its prose.
"""

import math
from typing import NamedTuple

import numpy as np

from paratope.cluster.patterns import Encoder, farthest
from paratope.cluster.seeded import Antibodies
from paratope.geometry.metrics import smallest
from paratope.immune import cloning
from paratope.immune.bits import differing, melted, packed
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.progress import report


class Evolution(NamedTuple):
    """`Isis` documents these."""

    n_selected: int
    max_clones: int
    min_mutations: int
    steepness: float
    kept_clones: str
    lifetime: int
    melt_distance: int
    n_random: int
    max_generations: int


class _Population(NamedTuple):
    """Each array has a row for each antibody."""

    bits: Array
    lives: Array
    #: To each waiting antigen; infinite for an antibody that matches self.
    distances: Array


class _Waiting:
    """The antigens that no antibody matches yet, and how far antibodies of bits are from them."""

    def __init__(
        self, antigens: Array, selves: Array | None, encoder: Encoder, threshold: float
    ) -> None:
        self._space, self._metric, self._shape = encoder.space, encoder.metric, encoder.shape
        # Where a distance is a count of differing pixels, points are machine words.
        self._is_packed = self._space.kind == "identity" and self._metric.counts_differing_bits
        if self._is_packed:
            antigens = packed(antigens >= 0.5)
            selves = None if selves is None else packed(selves >= 0.5)
        self.antigens, self._selves, self._threshold = antigens, selves, threshold

    def distances(self, bits: Array) -> Array:
        """As `_Population.distances`."""
        points = packed(bits) if self._is_packed else self._space(bits.reshape(-1, *self._shape))
        table_of = differing if self._is_packed else self._metric.table
        distances = table_of(points, self.antigens)
        if self._selves is not None:
            distances[table_of(points, self._selves).min(axis=1) <= self._threshold] = np.inf
        return distances

    def to_targets(self, clones: Array, antibodies: Array, parents: Array, targets: Array) -> Array:
        """From each clone of ``antibodies[parent]`` to the antigen that it was made for."""
        if self._is_packed:
            return np.bitwise_count(packed(clones) ^ self.antigens[targets]).sum(axis=1)
        clones, antibodies = (bits.reshape(-1, *self._shape) for bits in (clones, antibodies))
        points = self._space.of_clones(clones, antibodies, parents)
        return self._metric.between(points, np.arange(len(points)), self.antigens, targets)


def evolve(
    antigens: Array,
    encoder: Encoder,
    threshold: float,
    initial: Array | None,
    selves: Array | None,
    rules: Evolution,
    generator: "np.random.Generator",
) -> Antibodies:
    """All antigens of a generation are presented to the antibodies as they were at its start."""
    choose_engine(np.inf)
    length, waiting = math.prod(encoder.shape), _Waiting(antigens, selves, encoder, threshold)
    bits = cloning.random_bits(rules.n_random, length, generator) if initial is None else initial
    largest = farthest(encoder, antigens, encoder.space(bits.reshape(-1, *encoder.shape)))
    cells = _Population(bits, np.full(len(bits), rules.lifetime), waiting.distances(bits))
    memory: dict[bytes, Array] = {}
    for generation in range(rules.max_generations):
        matched_share = 1 - len(waiting.antigens) / len(antigens)
        report("evolving antibodies", max(matched_share, generation / rules.max_generations))
        clones = _matured_clones(cells, waiting, largest, rules, generator)
        cells = _next_population(cells, clones, waiting, rules, generator)
        # The immune reaction.
        is_matched = cells.distances.min(axis=0) <= threshold
        if is_matched.any():
            best = cells.distances[:, is_matched].argmin(axis=0)
            memory |= {row.tobytes(): row for row in cells.bits[best]}
            waiting.antigens = waiting.antigens[~is_matched]
            cells = cells._replace(distances=cells.distances[:, ~is_matched])
        if not len(waiting.antigens):
            break
    patterns = np.array(list(memory.values()), np.uint8).reshape(-1, *encoder.shape)
    return Antibodies(encoder.space(patterns), np.full(len(patterns), threshold), patterns)


def _matured_clones(
    cells: _Population,
    waiting: _Waiting,
    largest: float,
    rules: Evolution,
    generator: "np.random.Generator",
) -> Array:
    """Antigenic presentation: the clones that join the antibodies. Renews the parents' lives."""
    chosen = smallest(cells.distances.T, rules.n_selected)
    targets, parents = np.arange(len(chosen)).repeat(chosen.shape[1]), chosen.ravel()
    gaps = cells.distances[parents, targets]
    spares_self = gaps < np.inf
    cells.lives[parents[spares_self]] = rules.lifetime
    shares = np.minimum(gaps.astype(np.float64) / largest, 1)
    counts = cloning.clones_by_distance(shares, rules.max_clones, rules.steepness)
    counts[~spares_self] = 0
    mutations = cloning.mutations_by_distance(shares, rules.min_mutations, rules.steepness)
    targets, parents, gaps, mutations = (
        column.repeat(counts) for column in (targets, parents, gaps, mutations)
    )
    clones = cloning.toggled(cells.bits, parents, mutations, generator)
    reached = waiting.to_targets(clones, cells.bits, parents, targets)
    if rules.kept_clones == "improved":
        return clones[reached < gaps]
    # Targets are sorted, so each antigen's clones keep their run of places.
    ranks = np.arange(len(targets)) - np.searchsorted(targets, targets)
    return clones[np.sort(np.lexsort((reached, targets))[ranks < rules.n_selected])]


def _next_population(
    cells: _Population,
    clones: Array,
    waiting: _Waiting,
    rules: Evolution,
    generator: "np.random.Generator",
) -> _Population:
    """Aging; suppression, where equal antibodies become one and similar ones melt; diversity."""
    alive = np.flatnonzero(cells.lives > 0)
    bits = np.concatenate([cells.bits[alive], clones])
    lives = np.concatenate([cells.lives[alive], np.full(len(clones), rules.lifetime)]) - 1
    gone, into, changed = melted(bits, len(alive), rules.melt_distance, generator)
    lives[into] = rules.lifetime - 1
    is_unchanged = np.ones(len(bits), bool)
    is_unchanged[gone] = is_unchanged[changed] = False
    order = np.concatenate([np.flatnonzero(is_unchanged), changed])
    newcomers = cloning.random_bits(rules.n_random, bits.shape[1], generator)
    bits = np.concatenate([bits[order], newcomers])
    known = cells.distances[alive[is_unchanged[: len(alive)]]]
    return _Population(
        bits,
        np.concatenate([lives[order], np.full(len(newcomers), rules.lifetime)]),
        np.concatenate([known, waiting.distances(bits[len(known) :])]),
    )
