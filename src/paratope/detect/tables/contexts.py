"""What a cell is like among the rows that share a category: an amount for its kind of purchase."""

import math
from typing import NamedTuple

import numpy as np

from paratope.data.encoding import BOOLEAN, Schema
from paratope.data.frames import TEXT
from paratope.detect.tables.scales import Scales
from paratope.runtime.arrays import Array, first_at_least, offsets_of
from paratope.runtime.kernels import helper, kernel
from paratope.runtime.state import State, array_in, require

#: Of a pair: the column that groups the rows, or -1 for all rows as one group; the column that is
#: judged; that column's axis, or -1 for text; and its groups.
BY, JUDGED, AXIS, FIRST_GROUP, GROUPS = range(5)
#: Of a group: its rows, or 0 if they are too few to judge by, and their median or commonest cell.
ROWS, USUAL = range(2)
#: For numbers, on the compressed axis: the 10th and 90th percentile, and the spread on each side.
LOW, HIGH, SPREAD_BELOW, SPREAD_ABOVE = range(2, 6)
#: And the surprise of being `_FAR_OUT` spreads away, with the exponent of the tail beyond.
_FAR_SURPRISE, _TAIL_EXPONENT, _FACTS = range(6, 9)
_FAR_OUT = 3.0
#: For text: the share of the commonest category, and the surprise of one that is foreign there.
SHARE, _SURPRISE = range(2, 4)

_LEAST_ROWS = 5
#: Each column is judged within the groups of the two text columns that say most about it. Only the
#: first text columns are tried, which bounds the time to learn.
_MOST_GROUPINGS, _PAIRS_FOR_A_COLUMN = 32, 2
#: In nats a row.
_LEAST_GAIN = 0.05
#: A group is taken to have this many more rows, which are like those of all groups.
_PRIOR_ROWS = 8


class Contexts(NamedTuple):
    pairs: Array
    groups: Array
    #: Sorted: ``group << 32 | category`` for what occurs at least twice, and then a sentinel.
    combinations: Array

    @classmethod
    def learn(
        cls, pairs: Array, matrix: Array, compressed: Array, is_learnt: Array, scales: Scales
    ) -> "Contexts":
        """`pairs` is what `choose_pairs` or `whole_columns` gave. Text counts in suspects too,
        since without its rare combinations a column would seem never to bring new ones."""
        pairs, first_axis = pairs.copy(), scales.first_axis
        pairs[:, FIRST_GROUP] = offsets_of(pairs[:, GROUPS])[:-1]
        axes = first_axis[pairs[:, JUDGED]]
        pairs[:, AXIS] = np.where(scales.category[axes] < 0, axes, -1)
        groups, combinations = np.zeros((pairs[:, GROUPS].sum(), _FACTS)), []
        for pair in pairs:
            group, cells = groups_of(pair, matrix), matrix[pair[JUDGED]]
            is_known = (group >= 0) & ~np.isnan(cells)
            own = groups[pair[FIRST_GROUP] :][: pair[GROUPS]]
            if pair[AXIS] >= 0:
                is_known &= is_learnt
                _describe_numbers(group[is_known], compressed[pair[AXIS], is_known], own)
            else:
                keys = _describe_text(group[is_known], cells[is_known].astype(np.int64), own)
                combinations.append(keys + (pair[FIRST_GROUP] << 32))
        return cls(pairs, groups, np.concatenate([*combinations, [np.iinfo(np.int64).max]]))

    def surprises(self, matrix: Array, compressed: Array) -> Array:
        """In nats, for each pair and row."""
        surprises = np.empty((len(self.pairs), matrix.shape[1]))
        matrix, compressed = np.ascontiguousarray(matrix), np.ascontiguousarray(compressed)
        _find_surprises(self, matrix, compressed, surprises)
        return surprises

    @classmethod
    def restored(cls, state: State, scales: Scales) -> "Contexts":
        pairs = array_in(state, "pairs", np.int64, (None, 5))
        groups = array_in(state, "groups", np.float64, (None, _FACTS))
        combinations = array_in(state, "combinations", np.int64)
        by, judged, axis, first, count = pairs.T
        width = scales.column[-1] + 1
        require(((by >= -1) & (by < width) & (judged >= 0) & (judged < width)).all(), "the pairs")
        own = scales.first_axis[judged]
        require((axis == np.where(scales.category[own] < 0, own, -1)).all(), "the pairs")
        require(((count > 0) & (count <= len(groups))).all() and len(combinations), "the pairs")
        require(np.array_equal(offsets_of(count), [*first, len(groups)]), "the pairs")
        is_judged = np.repeat(axis >= 0, count) & (groups[:, ROWS] != 0)
        require((groups[is_judged, SPREAD_BELOW:] > 0).all(), "the spreads")
        is_text = np.repeat(axis < 0, count)
        require((groups[is_text, USUAL] >= 0).all(), "the usual categories")
        return cls(pairs, groups, combinations)


def groups_of(pair: Array, matrix: Array) -> Array:
    """The group of each row within a pair, or -1."""
    if pair[BY] < 0:
        return np.zeros(matrix.shape[1], np.int64)
    places = matrix[pair[BY]]
    return np.where((places >= 0) & (places < pair[GROUPS]), places, -1).astype(np.int64)


def whole_columns(width: int) -> Array:
    """Pairs that describe each column over all rows."""
    return np.array([(-1, index, 0, 0, 1) for index in range(width)], np.int64).reshape(-1, 5)


def choose_pairs(schema: Schema, matrix: Array, compressed: Array, scales: Scales) -> Array:
    """For each column, the columns of text or of true and false that say most about it."""
    sizes = [2 if column.form == BOOLEAN else len(column.categories) for column in schema.columns]
    groupings = [(index, 0, 0, 0, size) for index, size in enumerate(sizes) if size > 1]
    if not groupings:
        return whole_columns(0)
    pairs = np.array(groupings[:_MOST_GROUPINGS])
    is_text = np.array([column.kind == TEXT for column in schema.columns])
    numbers = np.nan_to_num(compressed[scales.category < 0].astype(float))
    gains = np.zeros((len(pairs), len(matrix)))
    for pair, gain in zip(pairs, gains, strict=True):
        group = groups_of(pair, matrix)
        gain[~is_text] = _gains_for_numbers(group, numbers)
        for index in np.flatnonzero(is_text):
            is_known = (group >= 0) & ~np.isnan(matrix[index])
            gain[index] = _gain_for_text(group[is_known], matrix[index, is_known].astype(np.int64))
        gain[pair[BY]] = 0
    best = np.argsort(-gains.T, axis=1, kind="stable")[:, :_PAIRS_FOR_A_COLUMN]
    judged, rank = np.nonzero(np.take_along_axis(gains.T, best, axis=1) > _LEAST_GAIN)
    pairs = pairs[best[judged, rank]]
    pairs[:, JUDGED] = judged
    return pairs


def _gains_for_numbers(group: Array, numbers: Array) -> Array:
    """For each row of `numbers`, how much likelier a normal distribution for each group is."""
    sizes = np.bincount(group + 1)
    rows = np.flatnonzero((group >= 0) & (sizes[group + 1] >= _LEAST_ROWS))
    if not len(rows):
        return np.zeros(len(numbers))
    sizes = sizes[1:][sizes[1:] >= _LEAST_ROWS]
    values, starts = numbers[:, rows[np.argsort(group[rows], kind="stable")]], offsets_of(sizes)
    sums, squares = (np.add.reduceat(part, starts[:-1], axis=1) for part in (values, values**2))
    overall = values.var(axis=1, keepdims=True) + 1e-4
    within = np.maximum(squares - sums**2 / sizes, 0) / (sizes - 1)
    gains = np.log(overall / (0.9 * within + 0.1 * overall)) @ sizes / 2
    return (gains - 2 * len(sizes)) / len(group)


def _gain_for_text(group: Array, codes: Array) -> float:
    """The surprise, on average, of another row's category in place of a row's own."""
    if not len(group):
        return 0.0
    described = np.zeros((group.max() + 1, _FACTS))
    keys = _describe_text(group, codes, described)
    shares = np.bincount(codes) / len(codes)
    is_at_home = np.bincount(keys >> 32, shares[keys & 0xFFFFFFFF], len(described))
    surprises = np.maximum(described[:, _SURPRISE] - 3, 0)  # less would raise no alarm
    return float((described[:, ROWS] * (1 - is_at_home)) @ surprises / len(codes))


def _describe_text(group: Array, codes: Array, described: Array) -> Array:
    """Fills a row for each group, and returns the combinations that occur at least twice.

    Those that occur once say how likely a new one is (Good 1953).
    """
    keys, counts = np.unique(group << 32 | codes, return_counts=True)
    owners, sizes = keys >> 32, np.bincount(group, minlength=len(described))
    singles = np.bincount(owners, counts == 1, len(described))
    is_judged = sizes >= 3
    overall = (singles[is_judged].sum() + 0.5) / (sizes[is_judged].sum() + 1)
    chance = (singles + _PRIOR_ROWS * overall) / (sizes + _PRIOR_ROWS)
    described[:, ROWS], described[:, _SURPRISE] = sizes * is_judged, -np.log(chance) * is_judged
    order = np.lexsort((-counts, owners))
    commonest = order[np.unique(owners[order], return_index=True)[1]]
    commonest = commonest[counts[commonest] > 1]
    described[owners[commonest], USUAL] = keys[commonest] & 0xFFFFFFFF
    described[owners[commonest], SHARE] = counts[commonest] / sizes[owners[commonest]]
    return keys[(counts > 1) & is_judged[owners]]


def _describe_numbers(group: Array, values: Array, described: Array) -> None:
    """Fills a row for each group, from percentiles, which a few wild cells do not move."""
    sizes = np.bincount(group, minlength=len(described))
    judged = np.flatnonzero(sizes >= _LEAST_ROWS)
    if not len(judged):
        return
    order = np.argsort(values)
    ascending = values[order[np.argsort(group[order], kind="stable")]].astype(float)
    starts, rows = offsets_of(sizes)[judged], sizes[judged]
    ranks = np.clip(np.rint(np.outer([0.1, 0.5, 0.9], rows - 1)).astype(int), 1, rows - 2)
    # Each is the mean of three cells, so that it is none of them.
    low, usual, high = ascending[(starts + ranks)[..., None] + [-1, 0, 1]].mean(axis=2)
    spreads = np.array([usual - low, high - usual]) / 1.28 * (1 + 4 / rows)
    overall = spreads @ rows / rows.sum()
    spreads = (rows * spreads + _PRIOR_ROWS * overall[:, None]) / (rows + _PRIOR_ROWS)
    spreads = np.maximum(spreads, max(overall.mean() / 10, 0.002))
    described[judged, :_FAR_SURPRISE] = np.column_stack([rows, usual, low, high, *spreads])
    # Where tails are heavier than the percentiles show, they must not drown all other evidence.
    own = described[group[sizes[group] >= _LEAST_ROWS]]
    errors = values[sizes[group] >= _LEAST_ROWS] - own[:, USUAL]
    errors = np.maximum(-errors / own[:, SPREAD_BELOW], errors / own[:, SPREAD_ABOVE])
    far = np.log(errors[errors > _FAR_OUT] / _FAR_OUT)
    described[:, _FAR_SURPRISE] = np.log(len(errors) / (len(far) + 0.5))
    described[:, _TAIL_EXPONENT] = (len(far) + 1) / (far.sum() + 0.1)  # Hill (1975)


@helper
def surprise_in(contexts: Contexts, index: int, row: Array, compressed: Array) -> float:
    """Of one row's cell, in the pair of this `index`."""
    pairs, groups = contexts.pairs, contexts.groups
    place = row[pairs[index, BY]] if pairs[index, BY] >= 0 else 0.0
    cell = row[pairs[index, JUDGED]]
    if not 0 <= place < pairs[index, GROUPS] or math.isnan(cell):
        return 0.0
    group = pairs[index, FIRST_GROUP] + int(place)
    if not groups[group, ROWS]:
        return 0.0
    if pairs[index, AXIS] < 0:
        key, known = group << 32 | int(max(cell, 0)), contexts.combinations
        is_foreign = cell >= 0 and known[first_at_least(known, key)] != key
        return groups[group, _SURPRISE] if is_foreign else 0.0
    error = np.float64(compressed[pairs[index, AXIS]]) - groups[group, USUAL]
    error = abs(error) / groups[group, SPREAD_ABOVE if error > 0 else SPREAD_BELOW]
    surprise = 5 * math.log1p(error * error / 6)  # about that of Student's t
    if error <= _FAR_OUT:
        return surprise
    beyond = groups[group, _TAIL_EXPONENT] * math.log(error / _FAR_OUT)
    return min(surprise, groups[group, _FAR_SURPRISE] + beyond)


@kernel
def _find_surprises(contexts: Contexts, matrix: Array, compressed: Array, found: Array) -> None:
    for item in range(matrix.shape[1]):
        for index in range(len(contexts.pairs)):
            found[index, item] = surprise_in(contexts, index, matrix[:, item], compressed[:, item])
