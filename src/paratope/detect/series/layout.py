"""Which columns of a table are its time, the names of its series, and its channels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from paratope.data.bookkeeping import role_of
from paratope.data.encoding import (
    UNSEEN,
    Column,
    Schema,
    indexed,
    name_words,
    positional_name,
    positions_of,
)
from paratope.data.frames import DATE, NUMBER, TEXT, Frame
from paratope.data.times import DAY, HOUR, ticks_in_a_second
from paratope.detect.findings import LONGEST_PIECE
from paratope.detect.series.ids import id_positions
from paratope.runtime.arrays import Array, distinct_rows
from paratope.runtime.errors import InputError
from paratope.runtime.state import State, require

LEAST_STEPS, MAX_SERIES, MAX_CHANNELS = 50, 2000, 1000
#: A column of text with more values than this is free text, and not the state of something.
_MOST_STATES, _FREE_TEXT = 50, "it holds free text or names"
_CALENDAR_NAMES = {"year", "quarter", "month", "week", "day", "weekday", "hour", "minute"}
#: A column follows on from row to row if the ranks of neighbours correlate at least this much.
#: Independent records that merely have timestamps do not, and so stay a table.
_TELLING_ROWS, _LEAST_PERSISTENCE = 50_000, 0.3


class Readings(NamedTuple):
    """Rows, by their `numbers` in the input. `values` has a column for each channel."""

    numbers: Array
    #: The code of the row's series; negative if that is unknown.
    series: Array
    times: Array
    values: Array
    #: For each row, an empty string or what is wrong with one of its words.
    notes: Array

    def take(self, indices: Array | slice) -> "Readings":
        return Readings(*(each[indices] for each in self))

    def followed_by(self, later: "Readings") -> "Readings":
        if not len(self.numbers):
            return later
        return Readings(*map(np.concatenate, zip(self, later, strict=True)))

    def of_each_series(self) -> dict[int, "Readings"]:
        if len(self.series) and (self.series == self.series[0]).all():
            return {int(self.series[0]): self}
        order = np.argsort(self.series, kind="stable")
        codes, starts = np.unique(self.series[order], return_index=True)
        return dict(zip(codes.tolist(), map(self.take, np.split(order, starts[1:])), strict=False))


@dataclass(frozen=True)
class ColumnRoles:
    """The schema has the columns of the time, then any ids, then the channels, then the states."""

    schema: Schema
    #: What each column of the time is multiplied by. A date and a time of day are two.
    time_units: tuple[float, ...]
    is_dated: bool
    has_id: bool
    #: For each column that is not used, the reason.
    left_out: dict[str, str]
    #: If several columns name a series together: for each series, its category in each of them.
    #: The code after a column's last category stands for an empty cell.
    combinations: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def learn(
        cls,
        frame: Frame,
        time: str | int | None,
        id: str | int | None,
        ignore: Collection[str | int],
        keep: Collection[str],
    ) -> Self:
        if not frame.rows:
            raise InputError("there are no rows to learn from")
        names = frame.names or list(map(positional_name, range(frame.width)))
        schema, matrix = Schema.learn(frame, ignore)
        cells = dict(zip(schema.columns, matrix, strict=True))
        kept = positions_of(keep, names) if frame.names else range(frame.width)
        stated_time, stated_id = (
            None if each is None else min(positions_of([each], names)) for each in (time, id)
        )
        names_of_rows = {
            column.position: row
            for column, row in cells.items()
            if column.position == stated_id or _may_name_series(column)
        }
        cells = {column: row for column, row in cells.items() if column.position != stated_id}
        roles = {
            c: role_of(c, row[~np.isnan(row)]) for c, row in cells.items() if c.position not in kept
        }
        clock, is_dated = _time_among(cells, roles, stated_time)
        times = sum((unit * cells.pop(c) for c, unit in clock.items()), np.zeros(frame.rows))
        positions = [] if stated_id is None else [stated_id]
        if clock and names_of_rows and (stated_id is None or stated_id in names_of_rows):
            positions = id_positions(names_of_rows, times, is_dated, stated_id)
        ids = [Column(names[at], at, TEXT).with_categories_of(frame.cells(at)) for at in positions]
        cells = {column: row for column, row in cells.items() if column.position not in positions}
        left_out = {c.name: why for c in cells if (why := _unfit(c, cells[c], roles.get(c)))}
        channels, states = (
            [column for column in cells if column.kind == kind and column.name not in left_out]
            for kind in (NUMBER, TEXT)
        )
        schema = replace(schema, columns=(*clock, *ids, *channels, *states))
        combinations: list[list[int]] = []
        if len(ids) > 1:
            codes = _id_codes(ids, [c.encode(frame.cells(c.position)).values for c in ids])
            combinations = sorted(codes[distinct_rows(codes)[0]].tolist())
        units = tuple(clock.values())
        return cls(schema, units, is_dated, bool(ids), left_out, tuple(map(tuple, combinations)))

    @property
    def time_columns(self) -> Sequence[Column]:
        return self.schema.columns[: len(self.time_units)]

    @property
    def id_columns(self) -> Sequence[Column]:
        count = len(self.combinations[0]) if self.combinations else self.has_id
        return self.schema.columns[len(self.time_units) :][:count]

    @cached_property
    def series_names(self) -> Sequence[str]:
        if self.combinations:
            return list(map(self._name_of, self.combinations))
        return self.id_columns[0].categories if self.has_id else ("",)

    def _name_of(self, combination: Sequence[int]) -> str:
        pairs = zip(self.id_columns, combination, strict=True)
        return " ".join(c.categories[code] for c, code in pairs if code < len(c.categories))

    @property
    def channels(self) -> list[str]:
        columns = self.schema.columns[len(self.time_units) :]
        return [column.name for column in columns if column.kind == NUMBER]

    def read(self, frame: Frame, first_row: int = 0) -> Readings:
        """Without a column for it, a row's time is NaN."""
        matrix, is_stray = self.schema.encode_leniently(frame, first_row)
        notes = np.full(frame.rows, "", object)
        for index, position in enumerate(self.schema.locate(frame)):
            column = self.schema.columns[index]
            is_odd = matrix[index] == UNSEEN if column.kind == TEXT else is_stray[index]
            if len(rows := np.flatnonzero(is_odd)):
                fault = "normal data never has" if column.kind == TEXT else f"is no {column.kind}"
                notes[rows] = [
                    f"{column.name} is {str(word)[:LONGEST_PIECE]!r}, which {fault}"
                    for word in frame[rows].column(position)
                ]
        first_id = len(self.time_units)
        first_channel = first_id + len(self.id_columns)
        needed = self.schema.columns[: first_id if self.combinations else first_channel]
        for index, column in enumerate(needed):
            notes[np.isnan(matrix[index]) & ~is_stray[index]] = f"{column.name} is missing"
        series = self._series_of(matrix[first_id:first_channel], notes)
        times = np.full(frame.rows, np.nan)
        if self.time_units:
            times = sum(map(np.multiply, self.time_units, matrix), np.zeros(frame.rows))
            series[np.isnan(times)] = -1
        values = matrix[first_channel:][: len(self.channels)].T
        return Readings(np.arange(first_row, first_row + frame.rows), series, times, values, notes)

    def _series_of(self, ids: Array, notes: Array) -> Array:
        """From the encoded id columns. A new combination of known names is added to `notes`."""
        if not self.has_id:
            return np.zeros(len(notes), np.int32)
        if not self.combinations:
            return np.asarray(np.nan_to_num(ids[0], nan=-1), np.int32)
        codes = _id_codes(self.id_columns, list(ids))
        firsts, places = distinct_rows(codes)
        known = {combination: code for code, combination in enumerate(self.combinations)}
        found = list(map(tuple, codes[firsts].tolist()))
        for place, combination in enumerate(found):
            if combination not in known and UNSEEN not in combination:
                name = self._name_of(combination)
                notes[places == place] = f"normal data has no series {name!r}"
        return np.array([known.get(combination, -1) for combination in found], np.int32)[places]

    def times_in(self, frame: Frame) -> Array:
        clock = replace(self.schema, columns=tuple(self.time_columns))
        return np.asarray(np.array(self.time_units) @ clock.encode_leniently(frame).values)

    def check_limits(self) -> None:
        if not self.channels:
            raise InputError("a series needs a column of numbers, and no such column is left")
        for count, most, what in (
            (len(self.channels), MAX_CHANNELS, "channels"),
            (len(self.series_names), MAX_SERIES, "series"),
        ):
            if count > most:
                raise InputError(f"there are {count:,} {what}, past the limit of {most:,}")

    def state(self) -> State:
        return vars(self) | {"schema": self.schema.state()}

    @classmethod
    def restored(cls, state: State) -> Self:
        schema, units = Schema.restored(state["schema"]), tuple(map(float, state["time_units"]))
        flags = bool(state["is_dated"]), bool(state["has_id"])
        combinations = tuple(tuple(map(int, each)) for each in state.get("combinations", ()))
        self = cls(schema, units, *flags, dict(state["left_out"]), combinations)
        is_sound = (len(each) == len(self.id_columns) and min(each) >= 0 for each in combinations)
        require(all(is_sound) and all(c.kind == TEXT for c in self.id_columns), "the series")
        require(self.channels, "the channels")
        return self


def _time_among(
    cells: dict[Column, Array], roles: dict[Column, str | None], stated: int | None
) -> tuple[dict[Column, float], bool]:
    """The columns of the time, each with its unit, and whether they give seconds since 1970."""
    if stated is None:
        found = [c for c in roles if c.kind == DATE or roles[c] == "a timestamp"]
    else:
        found = [column for column in cells if column.position == stated and column.kind != TEXT]
        if not found:
            raise InputError("the column of the time must hold dates or numbers")
    found = [column for column in found if not np.isnan(cells[column]).all()]
    if not found:
        return {}, False
    # Of a date and a full timestamp, the finer is the time.
    column = max(found, key=lambda c: (c.kind == DATE, len(np.unique(cells[c][:5000]))))
    if column.kind != DATE:
        ticks = ticks_in_a_second(np.nanmin(cells[column]), np.nanmax(cells[column]))
        return {column: 1 / (ticks or 1)}, ticks is not None
    if not np.nan_to_num(cells[column] % DAY).any():
        for other, row in cells.items():
            unit = {"time": 1, "hour": HOUR, "hr": HOUR}.get(" ".join(name_words(other.name)))
            if unit and other.kind == NUMBER and not ((row < 0) | (row * unit > DAY)).any():
                return {column: 1.0, other: float(unit)}, True
    return {column: 1.0}, True


def _may_name_series(column: Column) -> bool:
    return column.kind == TEXT or name_words(column.name)[-1:] == ["id"]


def _id_codes(columns: Sequence[Column], encoded: Sequence[Array]) -> Array:
    """For each row of the table, its entry in `ColumnRoles.combinations`."""
    pairs = zip(columns, encoded, strict=True)
    codes = [np.nan_to_num(row, nan=len(column.categories)) for column, row in pairs]
    return np.column_stack(codes).astype(np.int32)


def _unfit(column: Column, cells: Array, role: str | None) -> str | None:
    known = cells[~np.isnan(cells)]
    if not len(known):
        return "it is empty"
    words = name_words(column.name)
    if words and set(words) - {"of"} <= _CALENDAR_NAMES:
        return "it looks like a part of the date"
    if column.kind == TEXT:
        return _FREE_TEXT if len(column.categories) > _MOST_STATES else None
    if column.kind == DATE or role == "a timestamp":
        return "it looks like a timestamp"
    # A counter of bytes rises as a row number does, but by uneven amounts.
    is_even = np.mean(np.abs(np.diff(known)) == 1) > 0.9 if len(known) > 1 else False
    is_number = role == "a row number" and (is_even or words[-1:] == ["id"])
    is_whole = not (known % 1).any()
    return "it looks like a row number" if is_number and is_whole else None


def is_series(frame: Frame, id: str | None, ignore: Collection[str]) -> bool:
    """Whether a table has a time, and at least half of its columns follow from the row before."""
    if frame.rows < LEAST_STEPS or frame.width > MAX_CHANNELS:
        return False
    frame = frame[:_TELLING_ROWS]
    try:
        unused = [*ignore, *filter(None, [id])]
        if not ColumnRoles.learn(frame[:200], None, None, unused, ()).time_units:
            return False
        layout = ColumnRoles.learn(frame, None, id, ignore, ())
        rows = layout.read(frame)
    except InputError:  # the detector of tables will say what is wrong
        return False
    order = np.lexsort((rows.times, rows.series))
    order = order[rows.series[order] >= 0]
    rows = rows.take(order)
    if not layout.time_units or np.bincount(rows.series, minlength=1).max() < LEAST_STEPS:
        return False
    least = max(_LEAST_PERSISTENCE, 4 / np.sqrt(len(order)))
    found = (_persistence(values, rows.series) for values in rows.values.T)
    follows = [each > least for each in found if each is not None]
    # Text that changes from row to row, such as a merchant, is the mark of separate records.
    used = {column.name for column in layout.schema.columns if column.kind == TEXT}
    named = used | {name for name, why in layout.left_out.items() if why == _FREE_TEXT}
    codes = (indexed(frame.cells(i)).values for i, n in enumerate(frame.names or ()) if n in named)
    follows += [False for each in codes if np.mean(np.diff(each[order]) != 0) > 0.2]
    return any(follows) and 2 * sum(follows) >= len(follows)


def _persistence(values: Array, series: Array) -> float | None:
    """The correlation of ranks between neighbouring rows of a series; None if nothing varies."""
    is_known = ~np.isnan(values)
    values, series = values[is_known], series[is_known]
    ordered = np.sort(values)
    ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")).astype(float)
    ranks -= (np.bincount(series, ranks) / np.bincount(series).clip(1))[series]
    earlier, later = np.array([ranks[:-1], ranks[1:]])[:, np.diff(series) == 0]
    power = (earlier @ earlier + later @ later) / 2
    return float(earlier @ later / power) if power > 1e-6 else None
