"""Finds the columns that say which series a row of a long table belongs to."""

from collections.abc import Mapping
from functools import cache
from itertools import combinations

import numpy as np

from paratope.data.times import DAY
from paratope.runtime.arrays import Array

#: A series may be named by up to so many columns, which are sought among the first few.
_MOST_COLUMNS, _COMBINED_COLUMNS = 3, 6
#: Series take turns if the name changes on this share of the rows, in the order of time.
_TURNS = 0.4
#: They have a steady rate if this share of their intervals is within a factor of the next one.
_STEADY, _JITTER = 0.75, 1.5
#: Weekdays, months and shifts take turns too. So where a round of turns takes about a day or more,
#: its readings must come in a bunch, which lasts no more than this share of it.
_CALENDAR_ROUND, _BUNCH = 0.9 * DAY, 0.1


def id_positions(
    candidates: Mapping[int, Array], times: Array, is_dated: bool, stated: int | None
) -> list[int]:
    """The positions of those columns, any `stated` one first. `candidates` has the codes of each
    column of names, by its position.

    Each series has readings at a steady rate, and they take turns. Their times need not be equal,
    since hosts and sensors seldom report in the same instant.
    """
    given = () if stated is None else (stated,)
    by_time = np.argsort(times, kind="stable")
    times = times[by_time]
    codes = {position: _dense(row[by_time]) for position, row in candidates.items()}
    varied = [p for p, own in codes.items() if p != stated and 0 < own.max() < len(times) / 2]

    @cache
    def grouped(columns: tuple[int, ...]) -> tuple[Array, Array]:
        """The rows by series and time; and for each but the last, whether its series goes on."""
        keys = [codes[position] for position in (*given, *columns)]
        order = np.lexsort(keys) if keys else np.arange(len(times))
        goes_on = np.ones(len(times) - 1, bool)
        for key in keys:
            goes_on &= np.diff(key[order]) == 0
        return order, goes_on

    def intervals(columns: tuple[int, ...]) -> Array:
        order, goes_on = grouped(columns)
        return np.asarray(np.diff(times[order])[goes_on])

    def series_count(columns: tuple[int, ...]) -> int:
        return len(times) - int(grouped(columns)[1].sum())

    def takes_turns(position: int, columns: tuple[int, ...]) -> bool:
        """Whether this column changes from row to row among those that agree in the others."""
        others = tuple(other for other in columns if other != position)
        order, goes_on = grouped(others)
        changes = np.diff(codes[position][order])[goes_on] != 0
        return bool(changes.sum() > _TURNS * len(changes))

    def is_calendar(position: int, columns: tuple[int, ...]) -> bool:
        others = tuple(other for other in columns if other != position)
        one_round = np.nanmedian(intervals(columns))
        if is_dated and one_round < _CALENDAR_ROUND:
            return False
        # Of two series, just under half of the intervals may be the short ones.
        step = np.nanquantile(intervals(others), 0.4)
        return bool(step * series_count(columns) / series_count(others) > _BUNCH * one_round)

    singles: list[tuple[int, ...]] = [(position,) for position in varied]
    sizes = range(2, _MOST_COLUMNS + 1)
    sets = singles + [c for size in sizes for c in combinations(varied[:_COMBINED_COLUMNS], size)]
    steady = [
        columns
        for columns in sets
        if all(takes_turns(position, columns) for position in columns)
        and _is_steady(intervals(columns))
        and not any(is_calendar(position, columns) for position in columns)
    ]
    if steady:
        return [*given, *max(steady, key=series_count)]
    # Series with no steady rate still show where they share their times.
    moments = 1 + np.count_nonzero(np.diff(times))
    for columns in singles if not given and moments <= 0.75 * len(times) else ():
        repeats = np.count_nonzero(intervals(columns) == 0)
        if repeats < 0.05 * len(times) and series_count(columns) <= moments:
            return list(columns)
    return list(given)


def _dense(values: Array) -> Array:
    """Codes from 0, in a small type, which sorts far more quickly."""
    distinct, codes = np.unique(values, return_inverse=True)
    return np.asarray(codes, np.min_scalar_type(len(distinct)))


def _is_steady(intervals: Array) -> bool:
    earlier, later = intervals[:-1], intervals[1:]
    is_alike = _JITTER * np.minimum(earlier, later) > np.maximum(earlier, later)
    return bool(is_alike.sum() > _STEADY * max(len(is_alike), 10))
