"""Columns that number, date or name the rows. Every new row would be foreign in them."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import numpy as np

from paratope.data.encoding import Column, Schema, name_words, positions_of
from paratope.data.frames import DATE, TEXT, Frame
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, remarks

_ID_WORDS = {"id", "uid", "uuid", "guid", "key"}
_COUNTER_NAMES = {"#", "index", "idx", "row", "no", "nr", "seq", "serial", "record", "line", "step"}
_CLOCK_WORDS = {"timestamp", "datetime", "date", "ts", "epoch", "unix", "unixtime"}
_CLOCK_NAMES = {"time", "t", "elapsed", "tick", "frame"}
_ENOUGH = 10
_DAY = 86_400


def learn_features(
    frame: Frame, ignore: Collection[str | int], keep: Collection[str]
) -> tuple[Schema, Array, dict[str, str]]:
    """The schema and matrix of the columns worth learning from, and what the others were taken for.

    An array has no names, and is taken as it is.
    """
    if not frame.rows:
        raise InputError("there are no rows to learn from")
    schema, matrix = Schema.learn(frame, ignore)
    trusted = positions_of(keep, frame.names) if frame.names else range(frame.width)
    left_out = {}
    for column, cells in zip(schema.columns, matrix, strict=True):
        if column.position not in trusted and (role := _role(column, cells)):
            left_out[column.name] = role
            remarks.info(
                "left out column %r: it looks like %s (--keep overrides)", column.name, role
            )
    is_kept = [column.name not in left_out for column in schema.columns]
    if not any(is_kept):
        raise InputError("no column is left to learn from")
    schema = replace(schema, columns=tuple(compress(schema.columns, is_kept)))
    return schema, matrix[is_kept] if left_out else matrix, left_out


def _role(column: Column, values: Array) -> str | None:
    """What the column is, if it says which row this is rather than what was measured."""
    values = values[~np.isnan(values)]
    if len(values) < 3 or (values == values[0]).all():
        return "a timestamp" if column.kind == DATE and len(values) else None
    words = name_words(column.name) or ["#"]
    if column.kind == TEXT:
        mostly_single = (np.bincount(values.astype(int)) == 1).sum() > len(values) / 2
        is_named = words[-1] in _ID_WORDS
        return "a name" if mostly_single and (is_named or len(values) >= _ENOUGH) else None
    steps = np.diff(values)
    in_order = max((steps >= 0).mean(), (steps <= 0).mean()) > 0.95
    if column.kind == DATE:
        is_clock = in_order or (values % _DAY).any() or words[-1] == "timestamp"
        return "a timestamp" if is_clock else None
    if _is_clock(words, values, in_order):
        return "a timestamp"
    return "a row number" if _is_counter(words, values, steps) else None


def _is_clock(words: list[str], values: Array, in_order: bool) -> bool:
    low, high = values.min(), values.max()
    # Seconds, or thousandths of them and so on, since 1970; a measurement would spread more widely.
    is_epoch = any(low / unit > 9e8 and high / unit < 4e9 for unit in (1, 1e3, 1e6, 1e9))
    if _CLOCK_WORDS.intersection(words):
        return in_order or is_epoch
    if is_epoch:
        return bool((in_order and high < 1.2 * low) or "time" in words or words[-1] == "at")
    return in_order and words[0] in _CLOCK_NAMES and not _is_bunched(values)


def _is_bunched(values: Array) -> bool:
    """Ticks of a clock spread evenly over their range; sorted measurements do not."""
    shares = (np.sort(values) - values.min()) / np.ptp(values)
    return bool(abs(shares - np.linspace(0, 1, len(values))).max() > 0.15)


def _is_counter(words: list[str], values: Array, steps: Array) -> bool:
    count = len(values)
    if count >= _ENOUGH and steps[0] and np.allclose(steps, steps[0], rtol=1e-4, atol=0):
        return True
    if (values % 1).any():
        return False
    if words[-1] in _ID_WORDS and ((steps >= 0).all() or (steps <= 0).all()):
        return True
    if np.ptp(values) < count - 1 or not np.diff(np.sort(values)).all():
        return False
    # Whole measurements this close together would have produced ties by chance.
    expected_ties = count * (count - 1) / (2 * (np.ptp(values) + 1))
    is_named = words[-1] in _ID_WORDS or words[0] in _COUNTER_NAMES | {"unnamed"}
    return bool(is_named or expected_ties > 8)
