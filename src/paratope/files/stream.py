"""The records of a stream as the items of a detector, each with its danger signal."""

import math
from typing import Any, NamedTuple

import numpy as np

from paratope.data.encoding import Column, positional_name
from paratope.data.frames import NUMBER, as_float, category_name
from paratope.files.follow import Lines
from paratope.files.items import Reading
from paratope.files.kinds import TIMESTAMP
from paratope.files.records import Record, RecordReader
from paratope.files.sequences import Spelling
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, remarks

_USUAL_SEQUENCE_FIELD = "sequence"


class Arrivals(NamedTuple):
    items: Any
    danger: Array
    lines: list[int]
    #: None without a column of names.
    names: list[Any]


class ItemStream:
    def __init__(self, name: str, detector: Any, reading: Reading, danger: str | None) -> None:
        self._detector, self._danger, self._id = detector, danger, reading.id
        self._schema = schema = getattr(detector, "schema_", None)
        #: How many signals were there but could not be used.
        self.bad_signals = 0
        optional, positions = list(filter(None, [danger, reading.id])), list[str]()
        if schema:
            from paratope.files.tables.columns import ColumnTyper  # loads polars

            self._columns = {column.name: column for column in schema.columns}  # names may repeat
            needed = list(self._columns)
            positions = list(schema.names or map(positional_name, range(schema.width)))
            optional = [positional_name(int(n) - 1) if n.isdecimal() else n for n in optional]
            self._typer = ColumnTyper(reading.table)
        else:
            needed = [reading.sequence or _USUAL_SEQUENCE_FIELD] * bool(
                optional or reading.sequence
            )
            self._spelling = Spelling.of_alphabet(detector.alphabet_, detector.letters_)
            self._numbers = {str(s): s for s in detector.alphabet_ if not isinstance(s, str)}
        self.reader = RecordReader(
            name, needed, optional, positions, reading.table.separator, reading.encoding
        )

    def arrivals(self, lines: Lines) -> Arrivals | None:
        records = self.reader.records(lines)
        records, items = (self._rows if self._schema else self._sequences)(records)
        if not records:
            return None
        danger = np.full(len(records), np.nan)
        if self._danger and not lines.is_cut:  # 0.9, cut short, would be 0
            danger[:] = [self._signal(r.values[-1 - bool(self._id)], r.line) for r in records]
        names = [record.values[-1] if self._id else None for record in records]
        return Arrivals(items, danger, [record.line for record in records], names)

    def _signal(self, value: Any, line: int) -> float:
        try:
            signal = (
                value if type(value) is float else as_float(str(value).replace(",", "."), NUMBER)
            )
            if 0 <= signal <= 1 or math.isnan(signal):
                return signal
        except ValueError:
            pass
        self.bad_signals += 1
        if self.bad_signals & self.bad_signals - 1 == 0:  # the 1st, 2nd, 4th, 8th and so on
            remarks.warning(
                "%s, line %d: the danger %.40r is not from 0 to 1, so it counts as no signal",
                *(self.reader.name, line, value),
            )
        return math.nan

    def _sequences(self, records: list[Record]) -> tuple[list[Record], Any]:
        kept, items = [], list[Any]()
        for record in records:
            value = record.values[0]
            if isinstance(value, list) and all(isinstance(t, str | int) for t in value):
                item: Any = list(map(str, value))
                item = "".join(item) if self._detector.letters_ else item
            elif isinstance(value, str):
                item = self._spelling.split(TIMESTAMP.sub("", value) if ":" in value else value)
            else:
                item = None
            if not item:
                self.reader.reject(record.line, "has no sequence")
                continue
            kept.append(record)
            items.append(
                [self._numbers.get(token, token) for token in item] if self._numbers else item
            )
        return kept, items

    def _rows(self, records: list[Record]) -> tuple[list[Record], Any]:
        """Typed together, or where that fails in halves, down to the rows that are at fault."""
        import polars as pl

        from paratope.files.tables.rows import Rows

        if not records or not self._schema:
            return [], None
        columns, places = self._columns.values(), np.array([record.line for record in records])
        cells = zip(*(record.values for record in records), strict=True)
        try:
            frame = pl.DataFrame(
                [_cells(column, values) for column, values in zip(columns, cells, strict=False)]
            )
            rows = Rows(frame, "", places, separator=self.reader.separator)
            frame = self._typer.typed(rows, {column.name: column.kind for column in columns})
            if self._schema.names is None:  # then columns are known by position
                names = map(positional_name, range(self._schema.width))
                frame = frame.select(
                    pl.col(n) if n in frame else pl.lit(None).alias(n) for n in names
                )
            self._schema.encode(self._detector._frame(frame))
            return records, frame
        except InputError as error:
            if len(records) == 1:
                self.reader.reject(
                    places[0],
                    str(error).removeprefix(f", line {places[0]}: ").replace(" in row 1;", ";"),
                )
                return [], None
        halves = [
            self._rows(half)
            for half in (records[: len(records) // 2], records[len(records) // 2 :])
        ]
        frames = [frame for kept, frame in halves if kept]
        whole = pl.concat(frames, how="vertical_relaxed") if frames else None
        return [record for kept, _ in halves for record in kept], whole


def _cells(column: Column, values: tuple[Any, ...]) -> Any:
    import polars as pl

    name, kinds = column.name, set(map(type, values)) - {type(None)}
    if kinds & {list, dict}:
        raise InputError(f"the field {name!r} holds more than one value")
    if kinds <= {float} and column.kind == NUMBER:
        return pl.Series(name, values, pl.Float64)
    return pl.Series(
        name,
        values if kinds == {str} else [category_name(value) for value in values],
        pl.String,
    )
