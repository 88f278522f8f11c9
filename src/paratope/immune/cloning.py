"""Clonal expansion and hypermutation."""

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import kernel


def clones_by_distance(distance: Array, most: int, steepness: float) -> Array:
    """Fewer clones for a larger distance, which is from 0 to 1."""
    return np.maximum(np.rint(most * np.exp(-steepness * distance)), 1).astype(np.int64)


def clones_by_rank(ranks: int, most: float) -> Array:
    """The number of clones of the best antibody, of the second best, and so on."""
    return np.maximum(np.rint(most / np.arange(1, ranks + 1)), 1).astype(np.int64)


def mutations_by_distance(distance: Array, least: int, steepness: float) -> Array:
    """More mutations for a larger distance, which is from 0 to 1."""
    return np.rint(least * np.exp(steepness * distance)).astype(np.int64)


def random_bits(count: int, length: int, generator: "np.random.Generator") -> Array:
    return generator.integers(0, 2, (count, length), np.uint8)


def toggled(
    antibodies: Array, parents: Array, mutations: Array, generator: "np.random.Generator"
) -> Array:
    """A clone of each of `parents`, with so many bits toggled at random places."""
    clones = antibodies[parents]
    places = generator.integers(0, clones.shape[1], mutations.sum())
    _toggle(clones, mutations, places)
    return clones


def moved_toward(cells: Array, targets: Array, shares: Array) -> Array:
    return cells + shares[..., None].astype(np.float32) * (targets - cells)


@kernel
def _toggle(clones: Array, mutations: Array, places: Array) -> None:
    used = 0
    for clone in range(len(clones)):
        for place in places[used : used + mutations[clone]]:
            clones[clone, place] ^= 1
        used += mutations[clone]
