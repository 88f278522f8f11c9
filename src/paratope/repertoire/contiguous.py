"""Drives the counting kernels for one self set and one size of alphabet."""

from functools import partial

import numpy as np

from paratope.repertoire import counting
from paratope.repertoire.layers import (
    Layers,
    backward_layers,
    forward_layers,
    node_starts,
    plan_bridges,
)
from paratope.repertoire.once import BuiltOnce
from paratope.repertoire.residues import WORD, combine, moduli_above
from paratope.repertoire.trie import Trie, Walk
from paratope.runtime.arrays import Array, distinct_rows
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import chunks

#: Trie nodes times moduli. Each takes 16 bytes.
MAX_WEIGHTS = 250_000_000

_MAX_BRIDGE_ENTRIES = 1 << 25  # 256 MB
_SWEEP_BYTES = 1 << 19  # both buffers of a sweep should stay in the second-level cache
_NO_TABLE = np.empty(0, np.int64)


def strings_sharing(n: int, k: int, alphabet_size: int) -> int:
    """How many strings of `n` symbols share `k` adjacent ones, in place, with a given one."""
    if k == 0:
        return alphabet_size**n
    misses = [alphabet_size**length for length in range(k)] + [alphabet_size**k - 1]
    for _ in range(k, n):
        misses.append(alphabet_size * misses[-1] - (alphabet_size - 1) * misses[-k - 1])
    return alphabet_size**n - misses[n]


class ContiguousCounter:
    """Counts the strings that have no self window. Its tables are built when first needed."""

    def __init__(self, trie: Trie, n: int, alphabet_size: int) -> None:
        self.trie, self.n, self.r, self.alphabet_size = trie, n, trie.max_depth, alphabet_size
        starts = node_starts(trie)
        self._forward = forward_layers(trie, starts)
        self._backward = backward_layers(trie, starts)
        self._bridges = plan_bridges(trie, starts, self._forward)
        self._nodes = len(starts)
        widest = int(self._forward.states.max())
        self._lanes = min(max(_SWEEP_BYTES // (16 * widest) // 16 * 16, 32), 128)
        self._strings_seen = 0
        self._built = BuiltOnce()

    def size(self) -> int:
        moduli = self._moduli(0)
        return int(combine([self._total(modulus) for modulus in moduli], moduli)[0])

    def completions(self, states: Array) -> Array:
        """For each state, the number of valid ways to end the string after it."""
        moduli = self._moduli(0)
        return combine([self._weights(modulus, True)[states] for modulus in moduli], moduli)

    def prepare(self, strings: int, k: int) -> int:
        """Get ready to count for this many strings; returns how many to pass in each call."""
        moduli = self._moduli(k)
        self._strings_seen += strings
        fits = self._bridges.entries * len(moduli) <= _MAX_BRIDGE_ENTRIES
        if k >= self.r and fits and self._table_repays(k):
            for modulus in moduli:
                self._built.get_or_build(("table", modulus), partial(self._table, modulus))
        if self._needs_no_sweep(k):
            return (1 << 18) // self.n
        # Only some strings need a sweep, so it takes many to fill the lanes with like spans.
        sweeps = 32 if k >= self.r else (1 << 26) // (self._nodes * len(moduli) * self._lanes)
        return min(max(sweeps, 1) * self._lanes, (1 << 18) // self.n)

    def count(self, walk: Walk, k: int) -> Array:
        """How many detectors share at least `k` >= 1 adjacent symbols with each string."""
        moduli = self._moduli(k)
        if self._needs_no_sweep(k):
            return combine([self._by_first_match(walk, k, modulus) for modulus in moduli], moduli)
        swept = _has_gap(walk.foreign, self.r) if k >= self.r else np.ones(len(walk.head), bool)
        direct_walk, swept_walk = _rows(walk, ~swept), _rows(walk, swept)
        distinct, inverse = distinct_rows(np.hstack([swept_walk.tail, swept_walk.foreign]))
        swept_walk = _rows(swept_walk, distinct)
        residues = np.empty((len(moduli), len(swept)), np.int64)
        if not swept.all():
            residues[:, ~swept] = [self._by_first_match(direct_walk, k, each) for each in moduli]
        if swept.any():
            residues[:, swept] = self._by_sweep(swept_walk, k, moduli)[:, inverse]
        return combine(list(residues), moduli)

    def longest_from_contexts(self, walk: Walk) -> Array:
        """The longest match, 0 if no detector exists, or -1 if it is below r - 1."""
        before, after = (self._weights(WORD, backward, True) for backward in (False, True))
        longest = np.zeros(len(walk.head), np.int64)
        if before[self.n]:
            counting.longest_from_contexts(walk, before, after, longest)
        return longest

    def _table_repays(self, k: int) -> bool:
        # Filling a column costs about a third of a sweep. Then each string reads an entry for each
        # pair of its windows, which must be less work than a sweep, too.
        pairs = max(self.n - 2 * k, 0) ** 2 // 2
        return 3 * self._strings_seen > self._bridges.columns and 2 * pairs < self._nodes

    def _needs_no_sweep(self, k: int) -> bool:
        has_table = ("table", self._moduli(k)[-1]) in self._built
        return k >= self.r and (has_table or self.n <= 2 * k)

    def _by_first_match(self, walk: Walk, k: int, modulus: int) -> Array:
        before, after = self._weights(modulus, False), self._weights(modulus, True)
        table = self._built.get(("table", modulus), _NO_TABLE)
        counts = np.empty(len(walk.head), np.int64)
        counting.count_by_first_match(
            walk, k, before, after, self._bridges, table, modulus % WORD, counts
        )
        return counts

    def _by_sweep(self, walk: Walk, k: int, moduli: list[int]) -> Array:
        """The residues of the counts, a row for each modulus."""
        first, last = self._layers_needed(walk, k)
        # Strings are swept together if their spans differ from the usual one in the same direction.
        order = np.argsort(np.arctan2(first - first.mean(), last - last.mean()))
        counts = np.empty((len(moduli), len(order)), np.int64)
        buffers = _buffers(self._forward, min(len(order), self._lanes))
        for part in chunks(len(order), self._lanes):
            rows = order[part]
            strings, span = _rows(walk, rows), (first[rows].min(), last[rows].max())
            for residues, modulus in zip(counts, moduli, strict=True):
                before, after = self._weights(modulus, False), self._weights(modulus, True)
                counting.count_by_sweep(
                    self._forward, self.trie.depth, strings, k, *span, before, after,
                    self.alphabet_size, modulus % WORD, *buffers, residues[part],
                )  # fmt: skip
        return counts[:, np.argsort(order)]

    def _layers_needed(self, walk: Walk, k: int) -> tuple[Array, Array]:
        """A match of r symbols lies in foreign windows, and needs the weight of each as it leaves
        the trie. Those of the first and the last bound the sweep."""
        rows = np.arange(len(walk.head))
        if k < self.r:
            return np.zeros_like(rows), np.full_like(rows, self.n)
        first, last = (at + self.trie.depth[walk.head[rows, at]] for at in _span(walk.foreign))
        return np.maximum(first - 1, 0), last

    def _table(self, modulus: int) -> Array:
        layers = self._forward
        table = np.empty(self._bridges.entries, np.int64)
        for origin in range(self.r, self.n - self.r):
            for part in chunks(int(layers.states[origin]), self._lanes):
                buffers = _buffers(layers, part.stop - part.start)
                counting.fill_bridges(
                    layers, self._bridges, self.r, origin, part.start, part.stop,
                    self.alphabet_size, modulus % WORD, *buffers, table,
                )  # fmt: skip
        return table

    def _total(self, modulus: int) -> Array:
        return self._weights(modulus, False)[self.n : self.n + 1]

    def _weights(self, modulus: int, backward: bool, only_reach: bool = False) -> Array:
        def weigh() -> Array:
            layers = self._backward if backward else self._forward
            weights = np.zeros(self._nodes, np.int64)
            counting.weigh(
                layers, self.alphabet_size, modulus % WORD, only_reach, *_buffers(layers, 1),
                weights,
            )  # fmt: skip
            return weights

        return self._built.get_or_build(("weights", modulus, backward, only_reach), weigh)

    def _moduli(self, k: int) -> list[int]:
        def choose() -> list[int]:
            bound = strings_sharing(self.n, k, self.alphabet_size)
            # A count adds up n products. A step adds up a weight for each symbol and for each self
            # window of a layer, but a weight is only half as large as a product can be.
            layers = (self._forward, self._backward)
            windows = max(int((np.diff(side.first) - side.states).max()) for side in layers)
            moduli = moduli_above(bound, max(self.n, (windows + self.alphabet_size + 1) // 2))
            if len(moduli) * self._nodes > MAX_WEIGHTS:
                raise InputError(
                    f"counting needs {len(moduli):,} words for each of {self._nodes:,} stretches "
                    f"of self, past the limit of {MAX_WEIGHTS:,} in all; use a smaller n or r"
                )
            return moduli

        return self._built.get_or_build(("moduli", k), choose)


def _buffers(layers: Layers, width: int) -> tuple[Array, Array]:
    # A vector that straddles two cache lines takes twice as long.
    words = np.zeros(2 * layers.rows * width + 8, np.int64)
    start = -words.ctypes.data % 64 // 8
    old, new = words[start : start - 8].reshape(2, layers.rows, width)
    return old, new


def _rows(walk: Walk, selection: slice | Array) -> Walk:
    return Walk(*(column[selection] for column in walk))


def _has_gap(foreign: Array, r: int) -> Array:
    """Whether free symbols lie between a string's first foreign window and its last."""
    first, last = _span(foreign)
    return foreign.any(axis=1) & (last - first > r)


def _span(foreign: Array) -> tuple[Array, Array]:
    """The first and the last foreign window of each string."""
    return foreign.argmax(axis=1), foreign.shape[1] - 1 - foreign[:, ::-1].argmax(axis=1)
