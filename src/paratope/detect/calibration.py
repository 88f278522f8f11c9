"""How normal data sets the threshold: what is held out together, what is not learnt, and the rate.

Every normal item is scored by a model that lacks it. Those scores stand for the scores of new
normal items only if an item is as new to the rest as a later one will be, which is what the folds
are for.
"""

import math
from collections.abc import Callable

import numpy as np

from paratope.detect.evidence import separation
from paratope.runtime.arrays import Array

#: How unlike the items at two arrays of places are, pair by pair. NaN leaves a pair out.
Distance = Callable[[Array, Array], Array]

_PAIRS = 1000
#: Pairs at one lag are alike when their `separation` from far pairs is above this.
_ALIKE = 0.25
#: Only the ends of a block have like items in other folds, so a block is many times their reach.
_BLOCK_IN_REACHES = 10
#: The share of steps that go one way in a sorted column. A few rows may have been added later.
SORTED_SHARE = 0.95


def threshold_for(
    held_out: Array, rate: float, suspects: int = 0, reach: int = 0
) -> tuple[float, float]:
    """The threshold from held-out scores, one for each item learnt, and the rate that it keeps.

    A new normal item passes the k-th highest of n such scores with probability k / (n + 1). The
    `suspects` may have been normal after all, so they use up to half of the false alarms. Items
    that are alike within `reach` score high together, so that many count as one.
    """
    run = max(reach, 1)
    places = (len(held_out) + suspects) // run + 1
    allowed = 1 + run * (max(math.floor(rate * places + 1e-9), 1) - 1)
    rank = min(allowed - min(suspects, allowed // 2), len(held_out))
    return float(np.partition(held_out, -rank)[-rank]), max(rate, 1 / places)


def plainly_foreign(held_out: Array, least_spread: float = 1.0, doubt: float = 0.2) -> Array:
    """Which scores lie further out, or in greater numbers, than the tail of the rest explains.

    The tail is taken to fall off exponentially, as it does from the median to the 90th percentile,
    which are at least `least_spread` apart. Items are picked as by Benjamini and Hochberg (1995),
    so that a share `doubt` of them may belong to that tail. Never more than a tenth are picked.
    """
    count = len(held_out)
    median, high = np.quantile(held_out, [0.5, 0.9], method="higher")
    outer = np.sort(held_out[held_out > high])[::-1]
    decay = (outer - high) / max(high - median, least_spread) * math.log(0.5 / 0.1)
    between = 0.4 * count  # the fewer items measured the decay, the heavier the tail may be
    expected = 0.1 * count * (1 + decay / between) ** -between
    picked = outer[expected <= doubt * np.arange(1, len(outer) + 1)]
    return np.asarray(held_out >= picked.min(initial=np.inf))


def genuine_copies(copies: Array) -> Array:
    """How often each distinct item counts, given how often it occurs.

    Repeats count, since new items will repeat them too. But an export that was appended twice
    says nothing of the kind. It shows as a spike: many items occur just k times, and few k - 1 or
    k + 1 times, which independent draws never give.
    """
    items_with = np.bincount(copies, minlength=3)
    below, at, above = items_with[1:], items_with[2:], np.append(items_with[3:], 0)
    is_spike = (at >= 10) & (at > 4 * np.sqrt((below[:-1] + 1.0) * (above + 1.0)))
    times = 2 + int((at * is_spike).argmax()) if is_spike.any() else 1
    return -(-copies // times)


def likeness_reach(count: int, distance: Distance) -> int:
    """How many places apart items are still more alike than others; 0 if even neighbours are not.

    At first, the others are only a fiftieth of the data away. In a file that is sorted by
    something, those are as alike as neighbours, so it is not taken for a recording.
    """

    def at(lag: int) -> Array:
        places = np.linspace(0, count - lag - 1, min(count - lag, _PAIRS)).astype(np.int64)
        return distance(places, places + lag)

    far = max(count // 50, min(count // 10, 32))
    while np.isnan(apart := at(far)).mean() > 0.75 and far > 1:
        far //= 2  # most pairs were left out
    reach = 0
    while (lag := max(2 * reach, 1)) < far and _is_nearer(at(lag), apart):
        reach = lag
        if 4 * lag > far and lag > 4:  # alike so far, so the others must come from further away
            apart = at(far := min(4 * lag, count // 2))
    return reach


def _is_nearer(near: Array, apart: Array) -> bool:
    near, apart = near[~np.isnan(near)], apart[~np.isnan(apart)]
    if not len(near) or not len(apart):
        return False
    by_chance = 3 * math.sqrt((1 / len(near) + 1 / len(apart)) / 3)
    return separation(near, apart) > max(_ALIKE, by_chance)


def row_distance(columns: Array, is_category: Array) -> Distance:
    """The `Distance` of a table's rows, apart from the columns that it is sorted by.

    `columns` has a row for each column: numbers, the codes of categories, and NaN for missing.
    Where a sorted column has few values, rows are compared only within a short part of one group.
    """
    is_key, group = _sort_keys(columns, is_category)
    others, farthest = np.flatnonzero(~is_key), np.maximum(np.bincount(group) // 10, 8)
    if (np.diff(columns[is_key]) != 0).any(axis=0).sum() > (1 - SORTED_SHARE) * len(group):
        # What follows a key of many values changes with it, but hardly within a few rows.
        farthest = np.minimum(farthest, np.maximum(np.bincount(group) // 200, 4))
    sample = np.sort(columns[others, :: max(columns.shape[1] // _PAIRS, 1)], axis=1)

    def distance(first: Array, second: Array) -> Array:
        total = np.zeros(len(first))
        for index, known in zip(others, sample, strict=True):
            pair = columns[index, [first, second]]
            # By rank, so that no unit and no wild cell decides. NaN ranks last.
            ranks = (known.searchsorted(pair, "left") + known.searchsorted(pair, "right")) / 2
            if is_category[index]:
                total += (np.fmin(pair[0], np.inf) != np.fmin(pair[1], np.inf)) / 3
            else:
                total += np.abs(ranks[0] - ranks[1]) / len(known)
        is_near = second - first <= farthest[group[first]]
        return np.where((group[first] == group[second]) & is_near, total, np.nan)

    return distance


def _sort_keys(columns: Array, is_category: Array) -> tuple[Array, Array]:
    """Which columns the rows are sorted by, one within another, and the group of each row."""
    is_key = np.zeros(len(columns), bool)
    is_tied = np.ones(columns.shape[1] - 1, bool)  # for each step, in all keys so far
    group = np.zeros(columns.shape[1], np.int64)
    while is_tied.sum() > len(is_tied) / 10:  # in a few ties, any column may be in order by chance
        run = np.append(0, np.cumsum(~is_tied))
        found = [
            index
            for index in range(len(columns))
            if _is_sorted(np.fmin(columns[index], np.inf), is_category[index], is_tied, run)
        ]
        if not found:
            break
        cells = np.fmin(columns[found], np.inf)
        ties = is_tied & (cells[:, 1:] == cells[:, :-1])
        is_key[found], is_tied = True, ties[ties.sum(axis=1).argmax()]  # the coarsest first
        if is_tied.mean() > SORTED_SHARE:
            group = np.append(0, np.cumsum(~is_tied))
    return is_key, group


def _is_sorted(cells: Array, is_category: bool, is_tied: Array, run: Array) -> bool:
    """Whether the cells are in order within each `run` of rows."""
    rises = np.count_nonzero((cells[1:] > cells[:-1]) & is_tied)
    falls = np.count_nonzero((cells[1:] < cells[:-1]) & is_tied)
    if max(rises, falls) >= SORTED_SHARE * (rises + falls):
        return bool(rises + falls)
    if not is_category or rises + falls > is_tied.sum() / 2:
        return False
    # Codes need not be in the order of their names: it is enough that none comes back.
    starts = np.flatnonzero(np.append(True, (cells[1:] != cells[:-1]) | ~is_tied))
    distinct = len(np.unique(run[starts] + 1j * np.minimum(cells[starts], 1e18)))
    return distinct >= SORTED_SHARE * len(starts)


def assign_folds(count: int, folds: int, generator: "np.random.Generator", reach: int = 0) -> Array:
    """The fold of each item: at random, or in blocks where items are alike within `reach`."""
    if not reach:
        return generator.permutation(count) % folds
    rounds = max(count // (_BLOCK_IN_REACHES * reach * folds), 1)
    return np.arange(count) * (rounds * folds) // count % folds
