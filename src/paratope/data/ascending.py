"""Columns of numbers in ascending order, from which statistics of all of them are taken at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.parallel import chunks

#: So many cells stay in the processor's cache together.
_CELLS_AT_ONCE = 1 << 17


class Ascending(NamedTuple):
    #: A row for each column, which ends with its missing cells. An empty column has one 0.
    values: Array
    #: For each column: how many numbers it has, counting that 0.
    counts: Array
    is_empty: Array

    @classmethod
    def in_parts(cls, matrix: Array, columns: Array) -> Iterator[tuple[slice, "Ascending"]]:
        """A few of these `columns` at a time, with their places among them."""
        for part in chunks(len(columns), _CELLS_AT_ONCE // max(matrix.shape[1], 1)):
            values = np.ascontiguousarray(matrix[columns[part]])
            values.sort(axis=1)
            counts = values.shape[1] - np.count_nonzero(np.isnan(values), axis=1)
            values[counts == 0, 0] = 0
            yield part, cls(values, np.maximum(counts, 1), counts == 0)

    def at(self, ranks: Array | int) -> Array:
        """For each column, its number of this rank, or else the nearest."""
        return self.values[np.arange(len(self.values)), np.clip(ranks, 0, self.counts - 1)]

    def quantile(self, share: float) -> Array:
        ranks, beyond = np.divmod(share * (self.counts - 1), 1)
        low = self.at(ranks.astype(int))
        return low + beyond * (self.at(ranks.astype(int) + 1) - low)

    def mean_of(self, terms: Array) -> Array:
        """`terms` are made from `values`, so that they are missing where those are."""
        is_whole = (self.counts == terms.shape[1]).all()
        return (terms.sum(axis=1) if is_whole else np.nansum(terms, axis=1)) / self.counts
