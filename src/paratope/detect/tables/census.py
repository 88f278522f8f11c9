"""What is counted over all normal rows: each category, the gaps, and columns with one value."""

from typing import NamedTuple

import numpy as np

from paratope.data.encoding import MIXED, Column, Schema
from paratope.data.frames import TEXT
from paratope.runtime.arrays import Array, joined_ranges, offsets_of
from paratope.runtime.state import State, array_in, require

#: Each column has a bin for missing cells. Text then has one for unseen categories and one for each
#: category; numbers have `NUMBER_BINS`, at even steps on their compressed axis.
MISSING, FIRST_CATEGORY = 0, 2
NUMBER_BINS, BINS_PER_UNIT = 256, 16
#: The surprise of a value in a column that has never brought a new one.
UNHEARD_OF = 100.0


class Counts(NamedTuple):
    #: See `count_bins`.
    bins: Array
    rows: int


class Census(NamedTuple):
    rows: int
    #: Where the bins of each column start, and where the last end.
    starts: Array
    #: For each bin: its rows, if it is not one of numbers, and its surprise as a novelty.
    counts: Array
    novelty: Array
    #: For each column: whether it had one number or none, that number or NaN, and whether all its
    #: numbers are whole.
    is_constant: Array
    constant: Array
    is_whole: Array

    @classmethod
    def of(cls, schema: Schema, counted: Counts, matrix: Array, is_learnt: Array) -> "Census":
        """Categories count in all rows, so that "never seen" is true. No suspect spoils a
        constant column."""
        (counts, rows), starts = counted, bin_starts(schema)
        novelty = np.zeros(len(counts))
        is_text = np.array([column.kind == TEXT for column in schema.columns])
        for index, own in enumerate(map(slice, starts[:-1], starts[1:])):
            novelty[own] = _novelty(counts[own], counts[own], rows, schema.columns[index])
        low, high = (
            end.reduce(matrix, 1, initial=np.nan, where=is_learnt) for end in (np.fmin, np.fmax)
        )
        is_repeated = rows - counts[starts[:-1]] > 1
        is_constant = np.isnan(low) | (is_repeated & (high - low <= 1e-12 * abs(low)))
        is_constant &= ~is_text
        some = matrix[:, :: 1 + matrix.shape[1] // 4096]
        is_whole = np.asarray(~(np.floor(some) < some).any(axis=1))
        constant = np.where(is_constant, low, np.nan)
        return cls(rows, starts, counts, novelty, is_constant, constant, is_whole)

    def without(self, schema: Schema, matrix: Array) -> "Census":
        """For judging these rows, which are among those counted, as if they were new."""
        counts = np.maximum(self.counts - count_bins(schema, matrix), 0)
        novelty = [
            _novelty(counts[own], self.counts[own], self.rows, column)
            for column, own in zip(
                schema.columns, map(slice, self.starts[:-1], self.starts[1:]), strict=True
            )
        ]
        # These rows show that the column does bring new values.
        return self._replace(
            counts=counts, novelty=np.minimum(np.hstack(novelty), np.log(self.rows))
        )

    @classmethod
    def restored(cls, state: State, schema: Schema) -> "Census":
        starts, width = bin_starts(schema), (len(schema.columns),)
        require(np.array_equal(state["starts"], starts), "the bins")
        require(0 < state["rows"] < 2**53, "the number of rows")
        is_constant = array_in(state, "is_constant", np.bool_, width)
        require(all(schema.columns[i].kind != TEXT for i in is_constant.nonzero()[0]), "constants")
        return cls(
            int(state["rows"]),
            starts,
            array_in(state, "counts", np.int64, (starts[-1],), below=2**53),
            array_in(state, "novelty", np.float64, (starts[-1],)),
            is_constant,
            array_in(state, "constant", np.float64, width, finite=False),
            array_in(state, "is_whole", np.bool_, width),
        )


def bin_starts(schema: Schema) -> Array:
    sizes = [
        FIRST_CATEGORY + len(column.categories) if column.kind == TEXT else 1 + NUMBER_BINS
        for column in schema.columns
    ]
    return offsets_of(np.array(sizes))


def count_bins(schema: Schema, matrix: Array) -> Array:
    """The rows in each bin, leaving those of numbers at 0."""
    starts = bin_starts(schema)
    counts = np.zeros(starts[-1], np.int64)
    for column, cells, start in zip(schema.columns, matrix, starts, strict=False):
        is_missing = np.isnan(cells)
        counts[start + MISSING] = np.count_nonzero(is_missing)
        if column.kind == TEXT:
            found = np.bincount(cells[~is_missing].astype(np.int64))
            counts[start + FIRST_CATEGORY :][: len(found)] = found
    return counts


def rebinned(counts: Array, old: Schema, new: Schema) -> Array:
    """The same counts, for a schema that has gained categories."""
    starts, result = bin_starts(old), np.zeros(bin_starts(new)[-1], np.int64)
    result[joined_ranges(bin_starts(new)[:-1], np.diff(starts))] = counts
    return result


def _novelty(counts: Array, all_counts: Array, rows: int, column: Column) -> Array:
    """The surprise of each of a column's bins that has no row or just one, which proves little.

    A new category is about as likely as all that occurred once together (Good 1953).
    """
    novelty = np.zeros(len(counts))
    if column.kind == TEXT:
        once, twice = ((all_counts[FIRST_CATEGORY:] == times).sum() for times in (1, 2))
        novelty[counts == 0] = np.log(rows / once) if once else UNHEARD_OF
        novelty[counts == 1] = np.log(rows / max(once + 2 * twice, 1))
    # Amounts have gaps where their twin column has words, and that one answers for both.
    is_judged = counts[MISSING] < 2 and (column.form != MIXED or column.kind == TEXT)
    novelty[MISSING] = np.log(rows / (counts[MISSING] + 1)) if is_judged else 0
    return np.maximum(novelty, 0)
