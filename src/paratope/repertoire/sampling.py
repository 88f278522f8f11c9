"""Uniform samples of detectors: draw a rank, then find the detector that has it."""

import random

import numpy as np

from paratope.repertoire.contiguous import ContiguousCounter
from paratope.repertoire.trie import successors
from paratope.runtime.arrays import Array

_MET_SELF = -1


def draw_ranks(size: int, count: int, generator: "np.random.Generator") -> Array:
    source = random.Random(generator.bytes(16))  # NumPy draws no integer past 64 bits
    return np.array([source.randrange(size) for _ in range(count)], object)


def split_ranks(ranks: Array, weights: Array) -> tuple[Array, Array]:
    """The group that each rank falls in, given the groups' sizes, and its rank in that group."""
    ends = np.cumsum(weights)
    groups = np.searchsorted(ends, ranks, side="right")
    return groups, ranks - (ends - weights)[groups]


def detectors_at(counter: ContiguousCounter, ranks: Array, *, positive: bool) -> Array:
    """The codes of the detectors with these ranks in alphabetical order, one detector a row."""
    trie, n, alphabet_size = counter.trie, counter.n, counter.alphabet_size
    number = np.int64 if alphabet_size**n < 2**63 else object
    ranks = ranks.astype(number)
    codes = np.empty((len(ranks), n), np.int32)
    states = np.zeros(len(ranks), np.int64)
    for position in range(n if len(ranks) else 0):
        order = np.argsort(states)
        for rows in np.split(order, np.flatnonzero(np.diff(states[order])) + 1):
            following = np.full(alphabet_size, _MET_SELF)
            if states[rows[0]] != _MET_SELF:
                nodes = successors(trie, int(states[rows[0]]), alphabet_size)
                following = np.where(trie.depth[nodes] == counter.r, _MET_SELF, nodes)
            weights = np.where(following == _MET_SELF, 0, counter.completions(following))
            weights = weights.astype(number)
            if positive:
                weights = alphabet_size ** (n - position - 1) - weights
            symbols, ranks[rows] = split_ranks(ranks[rows], weights)
            codes[rows, position], states[rows] = symbols, following[symbols]
    return codes
