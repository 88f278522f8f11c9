"""What normal rows lead one to expect of a cell, by its column and by its row's categories."""

import numpy as np

from paratope.detect.tables import contexts as table
from paratope.detect.tables.summary import Summary
from paratope.runtime.arrays import Array

#: In place of the column that groups the rows which an expectation comes from.
ALL_ROWS, SIMILAR_ROWS = -1, -2
#: In nats. A cell with this surprise is about as far out as one in a hundred.
SURPRISING = 3.7

_MANY_ROWS = 10

#: `usual` is a median or a commonest category, and NaN if there is none. Eight in ten numbers lie
#: from `low` to `high`; `share` of the rows have the usual category. `by` says which rows.
EXPECTATION = np.dtype(
    [(name, float) for name in ("surprise", "usual", "low", "high", "share", "by")]
)


class GroupedRows:
    """Compares a cell with all normal rows, and with those that share a category with its row."""

    def __init__(self, summary: Summary) -> None:
        self._summary, every = summary, (summary.columns, summary.profile.contexts)
        self._groups = [(contexts, _of_groups(summary, contexts)) for contexts in every]

    def expect(self, matrix: Array, compressed: Array) -> Array:
        """For each cell, the `EXPECTATION` of the group in which it is most surprising. A group of
        many rows that finds it surprising goes before all rows, since it says more."""
        found, ranks = np.zeros(matrix.shape, EXPECTATION), np.full(matrix.shape, -1.0)
        found["usual"], found["by"] = np.nan, ALL_ROWS
        is_at_home = np.zeros(matrix.shape, bool)
        for contexts, usual in self._groups:
            expected, rank = self._in_pairs(contexts, usual, matrix, compressed)
            judged, is_grouped = contexts.pairs[:, table.JUDGED], contexts.pairs[:, table.BY] >= 0
            is_usual = (expected["usual"] == matrix[judged]) & (expected["share"] > 0.5)
            pairs, rows = np.nonzero(is_usual & (rank >= 0) & is_grouped[:, None])
            is_at_home[judged[pairs], rows] = True
            for pair, column in enumerate(judged.tolist()):
                is_better = rank[pair] > ranks[column]
                np.copyto(found[column], expected[pair], where=is_better)
                np.copyto(ranks[column], rank[pair], where=is_better)
        # Francs may be a minority in all rows, but that is no fault where the country is Swiss.
        is_minority = (found["by"] == ALL_ROWS) & (found["surprise"] < SURPRISING)
        found["surprise"][is_at_home & is_minority] = 0
        return found

    def _in_pairs(
        self, contexts: table.Contexts, usual: Array, matrix: Array, compressed: Array
    ) -> tuple[Array, Array]:
        """For each pair and row: the `EXPECTATION` of its group, and how much that says, or -1."""
        pairs, facts = contexts.pairs, contexts.groups.T
        is_number, is_grouped = pairs[:, table.AXIS] >= 0, pairs[:, table.BY, None] >= 0
        group = np.array([table.groups_of(pair, matrix) for pair in pairs], int)
        group = group.reshape(len(pairs), matrix.shape[1])
        places = pairs[:, table.FIRST_GROUP, None] + np.maximum(group, 0)
        found = usual[places]
        surprise = contexts.surprises(matrix, compressed)
        for pair in np.flatnonzero(~is_number & ~is_grouped[:, 0]):
            column = pairs[pair, table.JUDGED]
            surprise[pair] = _rarity_of_categories(self._summary, column, matrix[column])
        found["surprise"], found["by"] = surprise, pairs[:, table.BY, None]

        rows = facts[table.ROWS, places]
        is_telling = is_grouped & (surprise > SURPRISING) & (rows >= _MANY_ROWS)
        rank = surprise + found["share"] + np.where(is_telling, 1000, 0)
        rank[is_number[:, None] & is_grouped & (rows < _MANY_ROWS)] /= 2
        return found, np.where((group >= 0) & (rows > 0), rank, -1)


def _of_groups(summary: Summary, contexts: table.Contexts) -> Array:
    """The part of each group's `EXPECTATION` that is the same for all its rows."""
    pairs, facts = contexts.pairs.repeat(contexts.pairs[:, table.GROUPS], axis=0), contexts.groups.T
    found, is_number = np.zeros(len(pairs), EXPECTATION), pairs[:, table.AXIS] >= 0
    found["share"] = facts[table.SHARE]
    found["usual"] = np.where(found["share"] > 0, facts[table.USUAL], np.nan)
    places = facts[[table.USUAL, table.LOW, table.HIGH]][:, is_number]
    found[is_number] = of_numbers(summary, pairs[is_number, table.JUDGED], places)
    return found


def _rarity_of_categories(summary: Summary, index: int, codes: Array) -> Array:
    """How much rarer than the commonest each is, in nats; 0 if it is missing or unseen."""
    counts = np.append(summary.category_counts(index), 0) + 1
    return np.where(codes >= 0, np.log(counts.max() / counts[np.fmax(codes, 0).astype(int)]), 0)


def of_numbers(summary: Summary, columns: Array, places: Array) -> Array:
    """An `EXPECTATION` for each of these columns, with no more digits than its range has. `places`
    has a row each for the usual number, the low and the high one, on the compressed axes."""
    scales = summary.profile.scales
    places = np.array([*places, places[0] - 0.005, places[0] + 0.005])
    numbers = scales.numbers_at(scales.first_axis[columns], places)
    width = np.maximum(numbers[2] - numbers[1], numbers[4] - numbers[3])
    step = 10 ** np.floor(np.log10(np.maximum(width, 1e-290) / 8))
    step = np.where(summary.census.is_whole[columns], np.maximum(step, 1), step)
    found = np.zeros(len(columns), EXPECTATION)
    found["usual"], found["low"], found["high"] = np.rint(numbers[:3] / step) * step + 0.0
    return found
