"""Which rows of a table are equal, and an order for them that does not depend on the file's."""

from typing import NamedTuple

import numpy as np

from paratope.detect.calibration import genuine_copies
from paratope.detect.tables.recurring import row_hashes
from paratope.runtime.arrays import Array, scrambled


class Repeats(NamedTuple):
    #: The places of the rows that count, which are all unless the table was appended to itself.
    genuine: Array
    #: For each row of the table, its place among those, or that of an equal row.
    sources: Array
    #: For each genuine row, its place among the distinct ones.
    kinds: Array
    #: For each distinct row.
    hashes: Array
    copies: Array
    #: The genuine rows, shuffled by their content.
    order: Array

    @classmethod
    def of(cls, matrix: Array, generator: "np.random.Generator") -> "Repeats":
        hashes, kinds, occurrences = np.unique(
            row_hashes(matrix), return_inverse=True, return_counts=True
        )
        copies = genuine_copies(occurrences)
        genuine = sources = np.arange(len(kinds))
        ranks = np.zeros(len(kinds), np.int64)  # of each row among its copies
        if len(hashes) < len(kinds):
            by_kind, starts = np.argsort(kinds, kind="stable"), np.cumsum(occurrences) - occurrences
            ranks[by_kind] = genuine - starts[kinds[by_kind]]
            if copies.sum() < len(kinds):
                genuine = np.flatnonzero(ranks < copies[kinds])
                sources = genuine.searchsorted(by_kind[starts[kinds] + ranks % copies[kinds]])
                kinds, ranks = kinds[genuine], ranks[genuine]
        seed = generator.integers(2**63, dtype=np.uint64)
        order = np.argsort(scrambled((hashes[kinds] ^ seed) + ranks.view(np.uint64)))
        return cls(genuine, sources, kinds, hashes, copies, order)

    def first_among(self, rows: Array) -> Array:
        """The places among `rows` at which each distinct one first comes."""
        return np.sort(np.unique(self.kinds[rows], return_index=True)[1])

    def copies_outside(self, fold: Array, least: float) -> Array:
        """For each row, its copies in other folds, or 0 if those are under `least`."""
        counts, copies = np.zeros(len(fold), np.int64), self.copies[self.kinds]
        rows = np.flatnonzero(copies > least)
        keys = self.kinds[rows] * (fold.max() + 1) + fold[rows]
        _, places, inside = np.unique(keys, return_inverse=True, return_counts=True)
        counts[rows] = copies[rows] - inside[places]
        return np.where(counts >= least, counts, 0)
