"""What normal rows lead one to expect of a cell: by its group, or by the rows most like its own."""

from typing import NamedTuple

import numpy as np

from paratope.data.frames import TEXT
from paratope.detect.tables import contexts as table
from paratope.detect.tables.scales import MARK
from paratope.detect.tables.summary import Summary
from paratope.geometry.affinity import squared_table
from paratope.runtime.arrays import Array

#: In place of the column that groups the rows which an expectation comes from.
ALL_ROWS, SIMILAR_ROWS = -1, -2
#: In nats. A cell with this surprise is about as far out as one in a hundred.
SURPRISING = 3.7

_MANY_ROWS = 10
_SIMILAR_PROTOTYPES = 8

#: `usual` is a median or a commonest category, and NaN if there is none. Eight in ten numbers lie
#: from `low` to `high`; `share` of the rows have the usual category. `by` says which rows.
EXPECTATION = np.dtype(
    [(name, float) for name in ("surprise", "usual", "low", "high", "share", "by")]
)


def by_groups(summary: Summary, matrix: Array, compressed: Array) -> Array:
    """For each cell, the `EXPECTATION` of the group in which it is most surprising. A group of many
    rows that finds it surprising goes before all rows, since it says more."""
    found, ranks = np.zeros(matrix.shape, EXPECTATION), np.full(matrix.shape, -1.0)
    found["usual"], found["by"] = np.nan, ALL_ROWS
    for contexts in (summary.columns, summary.profile.contexts):
        for pair, surprise in zip(
            contexts.pairs, contexts.surprises(matrix, compressed), strict=True
        ):
            index, group = pair[table.JUDGED], table.groups_of(pair, matrix)
            groups = contexts.groups[pair[table.FIRST_GROUP] + np.maximum(group, 0)]
            own = np.zeros(len(group), EXPECTATION)
            if pair[table.AXIS] >= 0:
                own = _of_numbers(summary, index, *groups.T[[table.USUAL, table.LOW, table.HIGH]])
            else:
                own["share"] = groups[:, table.SHARE]
                own["usual"] = np.where(own["share"] > 0, groups[:, table.USUAL], np.nan)
                if pair[table.BY] < 0:
                    surprise = _rarity_of_categories(summary, index, matrix[index])
            own["surprise"], own["by"] = surprise, pair[table.BY]
            is_telling = (surprise > SURPRISING) & (groups[:, table.ROWS] >= _MANY_ROWS)
            rank = surprise + own["share"] + np.where(is_telling & (pair[table.BY] >= 0), 1000, 0)
            if pair[table.AXIS] >= 0 and pair[table.BY] >= 0:
                rank[groups[:, table.ROWS] < _MANY_ROWS] /= 2
            is_better = (rank > ranks[index]) & (group >= 0) & (groups[:, table.ROWS] > 0)
            found[index, is_better], ranks[index, is_better] = own[is_better], rank[is_better]
    return found


def _rarity_of_categories(summary: Summary, index: int, codes: Array) -> Array:
    """How much rarer than the commonest each is, in nats; 0 if it is missing or unseen."""
    counts = np.append(summary.category_counts(index), 0) + 1
    return np.where(codes >= 0, np.log(counts.max() / counts[np.fmax(codes, 0).astype(int)]), 0)


def _of_numbers(summary: Summary, index: int, usual: Array, low: Array, high: Array) -> Array:
    """From coordinates on the column's compressed axis, with no more digits than the range has."""
    scales = summary.profile.scales
    places = np.array([usual, low, high, usual - 0.005, usual + 0.005])
    numbers = scales.numbers_at(scales.first_axis[index], places)
    width = np.maximum(numbers[2] - numbers[1], numbers[4] - numbers[3])
    step = 10 ** np.floor(np.log10(np.maximum(width, 1e-290) / 8))
    step = np.maximum(step, 1) if summary.census.is_whole[index] else step
    found = np.zeros(len(usual), EXPECTATION)
    found["usual"], found["low"], found["high"] = np.rint(numbers[:3] / step) * step + 0.0
    return found


class _Freed(NamedTuple):
    """A column's axes, and how changing it moves a whitened point."""

    axes: slice
    directions: Array
    #: From a way along the directions to one along the axes.
    steps: Array


class SimilarRows:
    """Compares rows with the whitened prototypes, while one column at a time is free to change."""

    def __init__(self, summary: Summary) -> None:
        self._summary, profile = summary, summary.profile
        self._whitening = profile.whitening.astype(float)
        self._prototypes = profile.whitened.points.T.astype(float)
        first = profile.scales.first_axis
        self._freed = []
        for axes in map(slice, first[:-1], first[1:]):
            directions, triangle = np.linalg.qr(self._whitening[:, axes])
            self._freed.append(_Freed(axes, directions, np.linalg.pinv(triangle)))

    def expect(self, matrix: Array, compressed: Array, count: int) -> tuple[Array, Array]:
        """For each row, the `count` columns whose change would bring it nearest to a prototype, and
        their `EXPECTATION`. For text, `low` is the share that has the row's own category."""
        points = (self._whitening @ compressed).T
        squares = squared_table(points, self._prototypes)
        nearest = [self._rest(freed, points, squares).min(axis=1) for freed in self._freed]
        columns = np.argsort(np.round(nearest, 6), axis=0, kind="stable")[:count]
        found = np.zeros(columns.shape, EXPECTATION)
        for index in np.unique(columns):
            ranks, rows = np.nonzero(columns == index)
            weights = self._weights(self._rest(self._freed[index], points[rows], squares[rows]))
            found[ranks, rows] = self._expect(
                index, matrix[index, rows], compressed[:, rows], points[rows], weights
            )
        found["by"] = SIMILAR_ROWS
        return columns, found

    def _rest(self, freed: _Freed, points: Array, squares: Array) -> Array:
        """The squared distances that a change of the column cannot mend."""
        own, theirs = points @ freed.directions, self._prototypes @ freed.directions
        gaps = np.square(own - theirs.T) if own.shape[1] == 1 else squared_table(own, theirs)
        return np.subtract(squares, gaps, out=gaps)

    def _weights(self, squares: Array) -> Array:
        """Wide enough to take in several prototypes, so that no few rows decide."""
        rank = min(_SIMILAR_PROTOTYPES, squares.shape[1] // 4)
        excess = squares - squares.min(axis=1, keepdims=True)
        width = np.partition(excess, rank, axis=1)[:, rank, None] + 1e-6
        weights = np.maximum(1 - excess / (1.5 * width), 0) * self._summary.profile.whitened.sizes
        return weights / weights.sum(axis=1, keepdims=True)

    def _expect(
        self, index: int, cells: Array, compressed: Array, points: Array, weights: Array
    ) -> Array:
        profile, (axes, directions, steps) = self._summary.profile, self._freed[index]
        if self._summary.schema.columns[index].kind == TEXT:
            marks = np.linalg.solve(self._whitening, self._prototypes.T)[axes] / MARK
            shares, categories = weights @ marks.T, profile.scales.category[axes]
            is_own = categories == cells[:, None]
            found = np.zeros(len(cells), EXPECTATION)
            found["usual"], found["share"] = categories[shares.argmax(axis=1)], shares.max(axis=1)
            found["low"] = np.where(
                is_own.any(axis=1), (shares * is_own).sum(axis=1), 1 - shares.sum(axis=1)
            )
            return found
        theirs = self._prototypes @ directions[:, 0]
        mean = weights @ theirs
        within = directions[:, 0] ** 2 @ profile.whitened.scatter**2
        deviation = np.sqrt(np.maximum(weights @ theirs**2 - mean**2, 0) + within) * abs(
            steps[0, 0]
        )
        usual = compressed[axes.start] + (mean - points @ directions[:, 0]) * steps[0, 0]
        places = usual + np.outer([0, -1.28, 1.28], deviation)
        return _of_numbers(self._summary, index, *np.clip(places, *self._summary.ends(index)))
