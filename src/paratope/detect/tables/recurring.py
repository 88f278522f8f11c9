"""What keeps recurring is self, wherever it lies: a repeated row, or a small, tight cluster."""

import math
from typing import Any, NamedTuple

import numpy as np

from paratope.data.encoding import Schema
from paratope.data.frames import TEXT
from paratope.geometry.affinity import squared_table
from paratope.runtime.arrays import Array, first_at_least, scrambled
from paratope.runtime.kernels import helper, kernel, lanes, routine
from paratope.runtime.parallel import chunks
from paratope.runtime.state import State, array_in, require

#: A row that occurs this often is no accident, so it is normal wherever it lies.
LEAST_COPIES = 5
#: A row that is average in every view scores a little less than this.
ORDINARY = 2.7

#: A tight cluster of this many rows is a kind of normal row. A smaller one may be errors.
LEAST_MEMBERS, _MOST_CLUSTERS = 30, 32
#: A cluster's radius is at most this share of that of self, and this share of the gap around it.
_TIGHT, _APART = 0.35, 0.5
_SEEDS, _SEARCHED_ROWS, _LEAST_FOUND = 256, 2048, 8


class Recurring(NamedTuple):
    #: Of the rows that recur: their sorted hashes, and how often each occurred.
    hashes: Array
    copies: Array
    #: Of each cluster: the least and the greatest value of each column, and its rows. NaN is both
    #: of these where cells are missing.
    boxes: Array
    members: Array

    def counts(self, matrix: Array) -> Array:
        """For each row, its copies or the members of its cluster; 0 if it does not recur."""
        counts = np.zeros(matrix.shape[1])
        _count_rows(self, np.ascontiguousarray(matrix), counts)
        return counts

    def joined(self, earlier: "Recurring") -> "Recurring":
        """With what recurred `earlier`, which a sample of those rows may not show."""
        hashes, first = np.unique(np.append(self.hashes, earlier.hashes), return_index=True)
        is_lost = self.counts(earlier.boxes.mean(axis=1).T) == 0
        return Recurring(
            hashes,
            np.append(self.copies, earlier.copies)[first],
            np.concatenate([self.boxes, earlier.boxes[is_lost]])[:_MOST_CLUSTERS],
            np.append(self.members, earlier.members[is_lost])[:_MOST_CLUSTERS],
        )

    @classmethod
    def restored(cls, state: State, width: int) -> "Recurring":
        hashes = array_in(state, "hashes", np.uint64)
        boxes = array_in(state, "boxes", np.float64, (None, 2, width), finite=False)
        copies = array_in(state, "copies", np.int64, hashes.shape)
        members = array_in(state, "members", np.int64, boxes.shape[:1])
        require((copies > 0).all() and (members > 0).all(), "the recurring rows")
        return cls(hashes, copies, boxes, members)


def nothing_recurs(width: int) -> Recurring:
    none = np.empty(0, np.int64)
    return Recurring(none.view(np.uint64), none, np.empty((0, 2, width)), none)


def row_hashes(matrix: Array) -> Array:
    hashes = np.empty(matrix.shape[1], np.uint64)
    _hash_rows(np.ascontiguousarray(matrix), hashes)
    return hashes


@helper
def tolerated(scores: Any, counts: Any) -> Any:
    """The scores of rows that recur this often."""
    return np.minimum(scores, ORDINARY) - np.sqrt(np.sqrt(counts))


def tight_clusters(odd: Array, usual: Array) -> list[Array]:
    """The places of the points of each tight cluster among the `odd` ones, which are shuffled.

    A cluster is the nearest points of a seed, up to a gap that no `usual` point lies in either.
    """
    odd, usual = odd.T.astype(float), usual.T[:_SEARCHED_ROWS].astype(float)
    widest = _TIGHT**2 * usual.var(axis=0).sum()
    others = np.vstack([odd[:_SEARCHED_ROWS], usual])
    squares = np.sort(np.maximum(squared_table(odd[:_SEEDS], others), 0), axis=1)
    least = max(_LEAST_FOUND, LEAST_MEMBERS * min(_SEARCHED_ROWS, len(odd)) // len(odd))
    inner, outer = squares[:, least - 1 : -1], squares[:, least:]
    is_edge = (inner < _APART**2 * outer) & (inner < 16 * widest)
    clusters, is_taken = [], np.zeros(len(odd), bool)
    for seed in np.flatnonzero(is_edge.any(axis=1)):
        if is_taken[seed]:
            continue
        reach = outer[seed, is_edge[seed].argmax()] * _APART
        members = np.flatnonzero(squared_table(odd[seed, None], odd)[0] <= reach)
        is_taken[members] = True
        if len(members) >= LEAST_MEMBERS and odd[members].var(axis=0).sum() <= widest:
            clusters.append(members)
    return sorted(clusters, key=len, reverse=True)[:_MOST_CLUSTERS]


def in_large_cluster(odd: Array, points: Array, members: int) -> Array:
    """For each `odd` point, whether so many of those are much nearer to it than most `points`."""
    odd, points = odd.T.astype(float), points.T[:_SEEDS].astype(float)
    step = 1 + len(odd) // _SEEDS
    rank, found = (members - 1) // step, []
    for part in chunks(len(odd), 1024):
        near = np.partition(squared_table(odd[part], odd[::step]), rank)[:, rank]
        found.append(near < _APART**2 * np.median(squared_table(odd[part], points), axis=1))
    return np.concatenate(found)


def box_around(schema: Schema, matrix: Array) -> Array:
    """Five deviations on each side of these rows, and their commonest categories."""
    box = np.full((2, len(matrix)), np.nan)
    for index, (column, cells) in enumerate(zip(schema.columns, matrix, strict=True)):
        known = cells[~np.isnan(cells)]
        if 2 * len(known) > len(cells) and column.kind == TEXT:
            box[:, index] = np.bincount(known.astype(np.int64)).argmax()
        elif 2 * len(known) > len(cells):
            offsets = known - known[0]  # exact where the cells are equal
            box[:, index] = known[0] + offsets.mean() + np.array([-5, 5]) * offsets.std()
    return box


@routine
def _hash_block(matrix: Array, low: int, width: int, hashes: Array) -> None:
    cells = np.empty(width)
    bits = cells.view(np.uint64)
    for lane in lanes(width):
        hashes[lane] = 0
    for column in range(len(matrix)):
        own = matrix[column, low:]
        for lane in lanes(width):  # adding 0.0 turns -0.0 into 0.0, and fmin spells all NaNs alike
            cells[lane] = np.fmin(own[lane] + 0.0, np.inf)
        for lane in lanes(width):
            hashes[lane] = scrambled(hashes[lane] ^ bits[lane])


@kernel
def _hash_rows(matrix: Array, hashes: Array) -> None:
    for low in range(0, len(hashes), 1024):
        _hash_block(matrix, low, min(1024, len(hashes) - low), hashes[low:])


@helper
def _is_inside(box: Array, row: Array) -> bool:
    for column in range(len(row)):
        is_gap = math.isnan(row[column]) and math.isnan(box[0, column])
        if not (box[0, column] <= row[column] <= box[1, column] or is_gap):
            return False
    return True


@routine
def count_block(recurring: Recurring, matrix: Array, low: int, width: int, counts: Array) -> None:
    """See `Recurring.counts`. The counts must be 0 at first."""
    for cluster in range(len(recurring.boxes)):
        for item in range(width):
            if _is_inside(recurring.boxes[cluster], matrix[:, low + item]):
                counts[item] = recurring.members[cluster]
    if len(recurring.hashes):
        hashes = np.empty(width, np.uint64)
        _hash_block(matrix, low, width, hashes)
        for item in range(width):
            place = first_at_least(recurring.hashes, hashes[item])
            if recurring.hashes[place] == hashes[item]:
                counts[item] = recurring.copies[place]


@kernel
def _count_rows(recurring: Recurring, matrix: Array, counts: Array) -> None:
    count_block(recurring, matrix, 0, len(counts), counts)
