"""Columns that measure nothing: they number, date or name the rows, or hold codes."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import numpy as np

from paratope.data.encoding import CODE, PLAIN, Column, Schema, name_words, positions_of
from paratope.data.frames import DATE, NUMBER, TEXT, Frame
from paratope.data.times import DAY, ticks_in_a_second
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, remarks

_ID_WORDS = {"id", "uid", "uuid", "guid", "key"}
_COUNTER_NAMES = {"#", "index", "idx", "row", "no", "nr", "seq", "serial", "record", "line", "step"}
_CLOCK_WORDS = {"timestamp", "datetime", "date", "ts", "epoch", "unix", "unixtime"}
_CLOCK_NAMES = {"time", "t", "elapsed", "tick", "frame"}
_DURATION_WORDS = {
    *("duration", "latency", "delay", "elapsed", "response", "wait", "waiting", "cpu", "total"),
    *("run", "running", "processing", "execution", "exec", "service", "taken", "spent", "trip"),
}
_UNITS_IN_A_SECOND = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e3),
    **dict.fromkeys(("us", "usec", "micros", "microseconds"), 1e6),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1e9),
}
#: How many values a calendar column has when it has come full circle. Years never do.
_CYCLES = {"month": 12, "quarter": 4, "week": 52, "day": 31, "year": 0, "period": 0}
_CALENDAR_FILLERS = {"of", "the", "no", "nr", "num", "number", "name", "id", "key", "code"}
_YEARS = {"yr", "fy", "yyyymm", "yearmonth", "yyyymmdd"}
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = re.compile(rf"({_MONTHS})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?", re.I)
_PERIOD = re.compile(
    rf"(19|20)\d\d[-/ ]?(0[1-9]|1[0-2]|q[1-4]|w\d\d)|(q[1-4]|({_MONTHS})[a-z]*)[-/ ](19|20)\d\d",
    re.I,
)
_CODE_WORDS = _ID_WORDS | {
    *("port", "sport", "dport", "code", "zip", "zipcode", "postcode", "account", "acct", "sku"),
    *("status", "type", "category", "protocol", "proto", "mcc", "vlan", "asn", "gid", "no", "nr"),
}
_FEW_CODES = 24
_ENOUGH = 10


def learn_features(
    frame: Frame, ignore: Collection[str | int], keep: Collection[str], *, as_self: bool = False
) -> tuple[Schema, Array, dict[str, str]]:
    """The schema and matrix of the columns worth learning from, and what the others were taken for.

    An array has no names, and loses no column. Rows learnt `as_self` are compared with later ones,
    so calendar columns are left out too, and codes become categories.
    """
    if not frame.rows:
        raise InputError("there are no rows to learn from")
    schema, matrix = Schema.learn(frame, ignore)
    trusted = positions_of(keep, frame.names) if frame.names else set()
    columns, left_out = list(schema.columns), {}
    for index, (column, cells) in enumerate(zip(schema.columns, matrix, strict=True)):
        if column.position in trusted:
            continue
        is_missing = np.isnan(cells)
        values = cells[~is_missing] if is_missing.any() else cells
        role = role_of(column, values) if frame.names else None
        if as_self and frame.names and _is_calendar(column, values):
            role = "a calendar period"
        if as_self and role in (None, "a row number") and _holds_codes(column, values, frame):
            source = frame.cells(column.position)
            columns[index] = replace(column, kind=TEXT, form=CODE).with_categories_of(source)
            cells[:] = columns[index].encode(source).values
        elif role:
            left_out[column.name] = role
            remarks.info("left out column %r: it looks like %s (--keep uses it)", column.name, role)
    is_kept = [column.name not in left_out for column in schema.columns]
    if not any(is_kept):
        raise InputError("no column is left to learn from")
    schema = replace(schema, columns=tuple(compress(columns, is_kept)))
    return schema, matrix[is_kept] if left_out else matrix, left_out


def role_of(column: Column, values: Array) -> str | None:
    """What the column is, if it says which row this is rather than what was measured."""
    if len(values) < 3 or (values == values[0]).all():
        return "a timestamp" if column.kind == DATE and len(values) else None
    words = name_words(column.name) or ["#"]
    if column.kind == TEXT:
        mostly_single = (np.bincount(values.astype(int)) == 1).sum() > len(values) / 2
        is_named = words[-1] in _ID_WORDS
        return "a name" if mostly_single and (is_named or len(values) >= _ENOUGH) else None
    steps = np.diff(values)
    in_order = _is_in_order(steps)
    if column.kind == DATE:
        is_clock = in_order or (values % DAY).any() or words[-1] == "timestamp"
        return "a timestamp" if is_clock else None
    if _is_clock(words, values, in_order):
        return "a timestamp"
    return "a row number" if _is_counter(words, values, steps) else None


def _is_clock(words: list[str], values: Array, in_order: bool) -> bool:
    low, high = values.min(), values.max()
    # Seconds, or thousandths of them and so on, since 1970; a measurement would spread more widely.
    ticks = ticks_in_a_second(low, high)
    is_epoch = ticks is not None and ticks == _UNITS_IN_A_SECOND.get(words[-1], ticks)
    if _CLOCK_WORDS.intersection(words):
        return in_order or is_epoch
    if is_epoch:
        is_named = ("time" in words and _DURATION_WORDS.isdisjoint(words)) or words[-1] == "at"
        return bool((in_order and high < 1.2 * low) or is_named)
    return in_order and words[0] in _CLOCK_NAMES and not _is_bunched(values)


def _is_calendar(column: Column, values: Array) -> bool:
    """Whether the next period will bring a value that no row has. Hours and weekdays stay in, since
    activity at a new one is worth knowing of."""
    if column.categories and all(map(_PERIOD.fullmatch, column.categories)):
        return True
    if column.categories and all(map(_MONTH.fullmatch, column.categories)):
        return len(column.categories) < _CYCLES["month"]
    words = ["year" if word in _YEARS else word for word in name_words(column.name)]
    words = [word for word in words if word not in _CALENDAR_FILLERS]
    if not words or words[-1] not in _CYCLES or {"per", "weekday"}.intersection(words):
        return False
    periods = [word for word in words if word in _CYCLES]
    if (
        column.kind == DATE
        or not len(values)
        or not _are_whole(values)
        or periods == ["day", "week"]
    ):
        return False
    distinct, cycle = np.unique(values), 366 if periods == ["day", "year"] else _CYCLES[periods[0]]
    if column.kind == TEXT:
        if not all(re.search(r"\d", category) for category in column.categories):
            return False
    elif distinct[0] >= 1900:
        cycle = 0
    elif not 0 <= distinct[0] <= distinct[-1] <= cycle + 1 or periods == ["day"] != words:
        return False
    if cycle:
        return len(distinct) < cycle and not (periods == ["day"] and distinct[-1] <= 7)
    # Many years in no order are a property, such as the year that a car was built.
    return len(distinct) <= 5 or len(words) == len(periods) == 2 or _is_in_order(np.diff(values))


def _are_whole(values: Array) -> bool:
    return bool((np.rint(values) == values).all())


def _is_in_order(steps: Array) -> bool:
    return bool(max((steps >= 0).mean(), (steps <= 0).mean()) > 0.95)


def _holds_codes(column: Column, values: Array, frame: Frame) -> bool:
    """Codes are whole numbers that recur, under a name such as `port`, or else too long for a
    float, or few and scattered, or all of one length."""
    if (column.kind, column.form) != (NUMBER, PLAIN) or len(values) < _ENOUGH:
        return False
    if not _are_whole(values):
        return False
    is_long = abs(values).min() >= 2**53
    exact = frame.cells(column.position).exact if is_long else None
    distinct, counts = np.unique(values if exact is None else exact, return_counts=True)
    if 2 * counts[counts >= 5].sum() < len(values):
        return False
    if is_long or _CODE_WORDS.intersection(name_words(column.name)[-1:]):
        return True
    steps = np.diff(distinct)
    if len(distinct) < 2 or distinct[0] <= 0 or 100 * (counts == 1).sum() > len(values):
        return False
    if np.median(steps) < 4 or (len(steps) > 2 and not (steps % steps.min()).any()):
        return False  # a count, or a measurement in fixed steps
    digits = np.floor(np.log10(distinct[[0, -1]]))
    is_scattered = np.median(steps) >= 20 and digits[0] == digits[1] >= 5
    return bool(len(distinct) <= _FEW_CODES or (is_scattered and (distinct % 10).any()))


def _is_bunched(values: Array) -> bool:
    """Ticks of a clock spread evenly over their range; sorted measurements do not."""
    shares = (np.sort(values) - values.min()) / np.ptp(values)
    return bool(abs(shares - np.linspace(0, 1, len(values))).max() > 0.15)


def _is_counter(words: list[str], values: Array, steps: Array) -> bool:
    count = len(values)
    if count >= _ENOUGH and steps[0] and np.ptp(steps) <= 2e-4 * abs(steps[0]):
        return True
    if not _are_whole(values):
        return False
    if words[-1] in _ID_WORDS and ((steps >= 0).all() or (steps <= 0).all()):
        return True
    if np.ptp(values) < count - 1 or not np.diff(np.sort(values)).all():
        return False
    # Whole measurements this close together would have produced ties by chance.
    expected_ties = count * (count - 1) / (2 * (np.ptp(values) + 1))
    is_named = words[-1] in _ID_WORDS or words[0] in _COUNTER_NAMES | {"unnamed"}
    return bool(is_named or expected_ties > 8)
