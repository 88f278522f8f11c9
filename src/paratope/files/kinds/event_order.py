"""The order of the events of a log: by case, by time, and where times are equal, as makes sense."""

import numpy as np

from paratope.runtime.arrays import Array

#: A file runs one way in time if its steps that way outnumber the others by this share of all.
_ONE_WAY = 0.6


def in_order(cases: Array, activities: Array, keys: list[Array], usual: Array | None) -> Array:
    """The indices of the rows, by their case and then by the `keys`, in which NaN is missing.

    `usual` has the usual place of each activity in a normal case, if that is known.
    """
    rows = np.argsort(cases, kind="stable")
    if not keys:
        return rows
    cases, activities, keys = cases[rows], activities[rows], [key[rows] for key in keys]
    steps = np.sign(np.nan_to_num(np.diff(keys[0])))[cases[1:] == cases[:-1]]
    direction = steps.sum() / max(np.abs(steps).sum(), 1)
    keys = [_filled(key, cases, is_backwards=direction < 0) for key in keys]
    order = np.lexsort((*keys[::-1], cases))
    is_same_case = np.diff(cases) == 0
    is_tied = is_same_case & np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
    if direction >= _ONE_WAY or not is_tied.any():
        return np.asarray(rows[order])

    ordered, moments = activities[order], np.append(0, np.cumsum(~is_tied))
    votes = _votes(ordered, is_tied, is_same_case & ~is_tied, usual)
    agreement = votes.sum() / max(np.abs(votes).sum(), 1)
    # Newest first, a file that was reversed has its ties reversed, but one that was sorted has not.
    if agreement >= _ONE_WAY or not (votes.any() or steps.any()):
        ties = order
    elif agreement <= -_ONE_WAY or (direction <= -_ONE_WAY and not votes.any()):
        ties = -order
    else:
        ties = (usual_places(cases, ordered, moments) if usual is None else usual)[ordered]
    return np.asarray(rows[order[np.lexsort((ordered, ties, moments))]])


def usual_places(cases: Array, activities: Array, moments: Array) -> Array:
    """How far through its case each activity comes on average, given the events in their order."""
    index, sizes = np.arange(len(cases)), np.bincount(cases)
    middles = (np.bincount(moments, index) / np.bincount(moments))[moments]
    shares = (middles - (np.cumsum(sizes) - sizes)[cases] + 0.5) / sizes[cases]
    return np.asarray(np.bincount(activities, shares) / np.maximum(np.bincount(activities), 1))


def _filled(key: Array, cases: Array, *, is_backwards: bool) -> Array:
    """An event with no time stays just after the one before it."""
    if is_backwards:
        return _filled(key[::-1], cases[::-1], is_backwards=False)[::-1]
    is_known = ~np.isnan(key) | np.append(True, cases[1:] != cases[:-1])
    known = np.maximum.accumulate(np.where(is_known, np.arange(len(key)), 0))
    return np.asarray(np.nan_to_num(key[known], nan=-1e300))


def _votes(activities: Array, is_tied: Array, is_timed: Array, usual: Array | None) -> Array:
    """For each tied pair of neighbours: 1 if that is their usual order, -1 if the reverse is."""
    first, second = activities[:-1].astype(np.int64), activities[1:].astype(np.int64)
    if usual is not None:
        return np.asarray(np.sign(np.nan_to_num(usual[second] - usual[first]))[is_tied])
    timed = np.sort((first << 32 | second)[is_timed])
    forwards, backwards = (
        timed.searchsorted(pairs[is_tied], "right") - timed.searchsorted(pairs[is_tied])
        for pairs in (first << 32 | second, second << 32 | first)
    )
    return np.asarray(np.sign(forwards - backwards))
