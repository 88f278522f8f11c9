"""Working hours, the precision of times, and spans of time in words."""

import numpy as np

from paratope.data.times import DAY, HOUR
from paratope.runtime.arrays import Array

WEEK_HOURS = 168
_PRECISIONS = (0.001, 1, 60, HOUR, DAY)
#: An hour of the day, or a day of the week, is off if it has less than this of an even share.
_IDLE = 0.1
#: Each with the number of it from which the next unit is used.
_UNITS = (
    ("millisecond", 0.001, 1000),
    ("second", 1, 120),
    ("minute", 60, 60),
    ("hour", HOUR, 48),
    ("day", DAY, np.inf),
)


def working_hours(times: Array) -> Array:
    """For each hour of the week, whether events such as these happen in it."""
    hours, span = (times // HOUR % WEEK_HOURS).astype(np.int64), np.ptp(times)
    counts = np.bincount(hours, minlength=WEEK_HOURS).reshape(7, 24)
    # It takes a few days or weeks to show a habit, and dates alone show no hours.
    is_any_day, is_any_hour = span < 21 * DAY, span < 3 * DAY or np.mean(times % DAY == 0) > 0.5
    days = (counts.sum(axis=1) >= _IDLE * len(times) / 7) | is_any_day
    return np.outer(days, (counts.sum(axis=0) >= _IDLE * len(times) / 24) | is_any_hour).ravel()


def working_time(calendars: Array, chosen: Array, begins: Array, ends: Array) -> Array:
    """The seconds from each begin to its end, in the working hours of its `chosen` calendar."""
    through = np.cumsum(calendars, axis=1)

    def since_1970(times: Array) -> Array:
        hours = np.floor(times / HOUR).astype(np.int64)
        weeks, hour = np.divmod(hours, WEEK_HOURS)
        to_come = np.where(calendars[chosen, hour], (hours + 1) * HOUR - times, 0)
        return np.asarray((weeks * through[chosen, -1] + through[chosen, hour]) * HOUR - to_come)

    return np.asarray(np.maximum(since_1970(ends) - since_1970(begins), 0))


def precision_by_case(times: Array, owners: Array, cases: int) -> Array:
    """The largest unit of which all times of a case are whole numbers. NaN is of any."""
    precision = np.full(cases, _PRECISIONS[0])
    for unit in _PRECISIONS[1:]:
        is_finer = times / unit > np.floor(times / unit)
        precision[np.bincount(owners[is_finer], minlength=cases) == 0] = unit
    return precision


def in_words(seconds: float, *, is_working: bool = False) -> str:
    if not seconds:
        return "no time"
    name, count = next((n, seconds / size) for n, size, most in _UNITS if seconds < size * most)
    if is_working:  # a working day has no fixed length
        name, count = ("working hour", count * 24) if name == "day" else (f"working {name}", count)
    number = f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
    return f"{number} {name}{'' if number == '1' else 's'}"


def range_in_words(low: float, high: float) -> str:
    first, last = in_words(low), in_words(high)
    if first == last or not low:
        return last if first == last else f"up to {last}"
    number, unit = first.split()
    return f"{number if last.rstrip('s').endswith(unit.rstrip('s')) else first} to {last}"
