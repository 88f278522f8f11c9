"""Isis as its author printed it: antibodies are bitmaps that evolve from random ones.

The equations for clones and mutations are lost from our copy, and are reconstructed from its prose.
"""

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
    points: Array
    lives: Array
    #: To each waiting antigen; infinite for an antibody that matches self.
    distances: Array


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
    metric, length = encoder.metric, int(np.prod(encoder.shape))
    choose_engine(np.inf)

    # Where a distance is a count of differing pixels, points are machine words.
    is_packed = encoder.space.kind == "identity" and metric.name in ("manhattan", "hamming")
    table_of = differing if is_packed else metric.table

    def points_of(bits: Array) -> Array:
        return packed(bits) if is_packed else encoder.space(bits.reshape(-1, *encoder.shape))

    def to_targets(points: Array, targets: Array) -> Array:
        if is_packed:
            return np.bitwise_count(points ^ antigens[targets]).sum(axis=1)
        return metric.between(points, np.arange(len(points)), antigens, targets)

    def born(bits: Array, points: Array) -> _Population:
        distances = table_of(points, antigens)
        if selves is not None:
            distances[table_of(points, selves).min(axis=1) <= threshold] = np.inf
        return _Population(bits, points, np.full(len(bits), rules.lifetime), distances)

    bits = cloning.random_bits(rules.n_random, length, generator) if initial is None else initial
    largest = farthest(encoder, antigens, encoder.space(bits.reshape(-1, *encoder.shape)))
    if is_packed:
        antigens = packed(antigens >= 0.5)
        selves = None if selves is None else packed(selves >= 0.5)
    cells, total = born(bits, points_of(bits)), len(antigens)
    memory: dict[bytes, Array] = {}
    for generation in range(rules.max_generations):
        report(
            "evolving antibodies",
            max(1 - len(antigens) / total, generation / rules.max_generations),
        )
        # Antigenic presentation: selection, expansion and maturation.
        chosen = smallest(cells.distances.T, rules.n_selected)
        targets, parents = np.repeat(np.arange(len(antigens)), chosen.shape[1]), chosen.ravel()
        gaps = cells.distances[parents, targets]
        targets, parents, gaps = (column[gaps < np.inf] for column in (targets, parents, gaps))
        cells.lives[parents] = rules.lifetime
        shares = np.minimum(gaps.astype(np.float64) / largest, 1)
        counts = cloning.clones_by_distance(shares, rules.max_clones, rules.steepness)
        mutations = cloning.mutations_by_distance(shares, rules.min_mutations, rules.steepness)
        targets, parents, gaps, mutations = (
            x.repeat(counts) for x in (targets, parents, gaps, mutations)
        )
        bits = cloning.toggled(cells.bits, parents, mutations, generator)
        points = points_of(bits)
        reached = to_targets(points, targets)
        if rules.kept_clones == "best":
            # Targets are sorted, so each antigen's clones keep their run of places.
            ranks = np.arange(len(targets)) - np.searchsorted(targets, targets)
            joins = np.zeros(len(targets), bool)
            joins[np.lexsort((reached, targets))] = ranks < rules.n_selected
        else:
            joins = reached < gaps

        # Aging, then suppression: equal antibodies become one, and very similar ones melt.
        cells = _Population(*(column[cells.lives > 0] for column in cells))
        settled, clones = len(cells.bits), points[joins]
        bits = np.vstack([cells.bits, bits[joins]])
        lives = np.append(cells.lives, np.full(len(clones), rules.lifetime)) - 1
        before = bits.copy()
        gone, into = melted(bits, settled, rules.melt_distance, generator)
        lives[into] = rules.lifetime - 1
        is_new, is_kept = np.arange(len(bits)) >= settled, np.ones(len(bits), bool)
        is_changed = np.zeros(len(bits), bool)
        is_changed[into] = (bits[into] != before[into]).any(axis=1)
        is_kept[gone] = False
        old, fresh = is_kept & ~is_new & ~is_changed, is_kept & is_new & ~is_changed

        # Diversity.
        others = np.vstack(
            [bits[is_changed], cloning.random_bits(rules.n_random, length, generator)]
        )
        young = born(
            np.vstack([bits[fresh], others]),
            np.vstack([clones[fresh[settled:]], points_of(others)]),
        )
        young.lives[: -rules.n_random] -= 1
        cells = cells._replace(lives=lives[:settled])
        cells = _Population(
            *(np.concatenate([a[old[:settled]], b]) for a, b in zip(cells, young, strict=True))
        )

        # The immune reaction.
        best = cells.distances.argmin(axis=0)
        is_matched = cells.distances[best, np.arange(len(antigens))] <= threshold
        if is_matched.any():
            memory |= {row.tobytes(): row for row in cells.bits[best[is_matched]]}
            antigens = antigens[~is_matched]
            cells = cells._replace(distances=cells.distances[:, ~is_matched])
        if not len(antigens):
            break
    patterns = np.array(list(memory.values()), np.uint8).reshape(-1, *encoder.shape)
    return Antibodies(encoder.space(patterns), np.full(len(patterns), threshold), patterns)
