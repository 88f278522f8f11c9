"""CSV and its relatives, a run of lines at a time.

polars parses, numbers included. It is lenient where we must not be and strict about quotes, so a
run with anything odd in it first passes through Python's reader, which accounts for every line.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import reduce
from itertools import chain

import numpy as np
import polars as pl

from paratope.files.lines import CACHED_BYTES, Lines, count_of, lines_of
from paratope.files.tables import numbers
from paratope.files.tables.dialect import is_value, records_in
from paratope.files.tables.layout import MOST_NOTES, Layout
from paratope.files.tables.rows import Rows
from paratope.files.text import MAX_LINE_LENGTH, Source
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted, remarks
from paratope.runtime.parallel import read_ahead

_QUOTE, _LINE_FEED, _ZERO = b'"\n0'
#: Where bad lines are skipped, a quote that is open for longer is taken for a mistake.
_MOST_LINES_IN_A_CELL = 100


class DelimitedReader:
    """Of the columns `numeric`, those with plain numbers come typed. `expects_points` says that
    1.234 is a fraction unless the file shows otherwise."""

    def __init__(
        self, source: Source, layout: Layout, numeric: Collection[str], expects_points: bool
    ) -> None:
        self._source, self._layout, self._expects_points = source, layout, expects_points
        self._separator = layout.separator.encode()
        # polars takes some names for patterns, so it knows the columns by number.
        self._numbers = list(map(str, range(len(layout.names))))
        self._candidates = [str(i) for i, name in enumerate(layout.names) if name in numeric]
        self._types: dict[str, pl.DataType] = {}
        self._blank, self._notes, self._has_retracted = 0, list[str](), False

    def rows(self, whole: bool) -> Iterator[Rows]:
        if whole:
            lines, again = self._source.lines_twice()
            batches = list(self._batches(read_ahead(lines) if self._source.is_large else lines))
            # A column may turn out not to be of plain numbers after its first rows were read so.
            if self._has_retracted:
                self._blank, batches = 0, []
                batches += self._batches(again)
            yield from batches
        else:
            yield from self._batches(self._source.lines())
        if self._notes:
            remarks.info(
                "%s: skipped %s below the table, from %.60r on",
                *(self._source.name, counted(len(self._notes), "line"), self._notes[0]),
            )
        self._source.remark_on_blank(self._blank, "blank row")

    def _batches(self, runs: Iterator[Lines]) -> Iterator[Rows]:
        rest, line, above, separator = b"", 0, self._layout.start, self._layout.separator
        for lines in chain(runs, [None]):
            if lines:
                skipped = min(above, lines.size)
                line, above = line if rest else lines.first + skipped, above - skipped
                rest += self._spaced(lines.data.split(b"\n", skipped)[-1])
            end, size = self._end_of_rows(rest), 1
            while end and size:
                size, part = self._part(rest[:end], line, is_last=not lines)
                yield from [self._filled(*part)] if part else []
                line += rest.count(b"\n", 0, size) if size < len(rest) else 0
                rest, end = rest[size:], end - size
        self._notes = [note for note in lines_of(rest.decode()) if note.strip(f' "\t{separator}')]
        self._blank += rest.count(b"\n") - len(self._notes)

    def _spaced(self, data: bytes) -> bytes:
        if self._separator != b" ":
            return data
        return re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", data))

    def _end_of_rows(self, data: bytes) -> int:
        """Lines that would be notes if they were the last of the file wait for what follows."""
        ends, rows = [len(data)], list[list[str]]()
        while ends[-1] and len(rows) <= MOST_NOTES:
            start = data.rfind(b"\n", 0, ends[-1] - 1) + 1
            line = data[start : ends[-1] - 1].decode()
            is_whole = line.count('"') % 2 == 0
            rows.insert(
                0, next(records_in([line], self._layout.separator)).cells if is_whole else ["0"]
            )
            if not self._layout.may_be_note(rows[0]):
                break
            ends.append(start)
        return ends[min(self._layout.notes_among(rows), MOST_NOTES)]

    def _part(
        self, data: bytes, line: int, is_last: bool
    ) -> tuple[int, tuple[bytes, pl.DataFrame, Array] | None]:
        """How many bytes are whole rows; and these rows as bytes, as cells and by their lines."""
        if size := _plainly_quoted(data, self._separator[0]):
            with suppress(pl.exceptions.ComputeError):
                frame = self._typed(part := data[:size])
                if self._has_all_cells(part, frame):
                    return size, (part, frame, line + _lines_before(part, frame))
        size, tidy, places = self._tidied(data, line, is_last)
        return size, (tidy, self._typed(tidy), np.array(places)) if places else None

    def _has_all_cells(self, data: bytes, frame: pl.DataFrame) -> bool:
        """polars fills up a short row in silence."""
        if not frame.to_series(max(frame.width - self._layout.omitted - 1, 0)).has_nulls():
            return True
        empty = len(re.findall(b"(?m)^\n", data)) if frame.to_series().has_nulls() else 0
        quoted = _count_in_cells(frame, self._layout.separator).sum() if b'"' in data else 0
        expected = (frame.height - empty) * (frame.width - 1)
        return count_of(self._separator, data) - quoted == expected

    def _tidied(self, data: bytes, first: int, is_last: bool) -> tuple[int, bytes, list[int]]:
        """The size of the whole records, those that are sound as standard CSV, and their lines."""
        lines, layout, source = lines_of(data.decode()), self._layout, self._source
        width, least = len(layout.names), len(layout.names) - layout.omitted
        places, done = list[int](), 0
        writer = csv.writer(text := io.StringIO(), delimiter=layout.separator, lineterminator="\n")
        while (start := done) < len(lines):
            # The line after the last shows whether a quote is still open.
            for line, stop, cells in records_in([*lines[start:], ""], layout.separator):
                if start + line == len(lines):
                    break
                is_ragged = any(cells[width:]) or (any(cells) and len(cells) < least)
                if start + stop > len(lines):
                    is_long = source.skips_bad_lines and stop - line > _MOST_LINES_IN_A_CELL
                    size = len("".join(f"{each}\n" for each in lines[:done]).encode())
                    if not (is_last or is_long or len(data) - size > MAX_LINE_LENGTH):
                        return size, text.getvalue().encode(), places
                    problem = "a quote opens here and never closes"
                elif is_ragged:
                    problem = f"{counted(len(cells), 'cell')}, but the table has {width:,} columns"
                else:
                    writer.writerow(cells[:width] or [""])
                    places.append(first + done)
                    done = start + stop
                    continue
                source.reject(first + done, problem)
                done = start + line + 1
                if stop > line + 1:  # a stray quote must not cost the lines that follow it
                    break
        return len(data), text.getvalue().encode(), places

    def _typed(self, data: bytes) -> pl.DataFrame:
        """A column is parsed as numbers from the batch after the one that showed it to be so."""
        types = self._types
        if pl.Int64 in types.values() and _has_leading_zeros(data, self._separator[0]):
            types = {name: dtype for name, dtype in types.items() if dtype != pl.Int64}
        try:
            frame = self._parsed(data, types)
        except pl.exceptions.ComputeError:
            frame = self._parsed(data, {})
        schema = frame.schema
        for name in [name for name in self._candidates if schema[name] == pl.String]:
            plain = numbers.plain_numbers(frame[name])
            if (
                plain is None
                or plain.count() < frame[name].count()
                or (plain.dtype == pl.Float64 and not self._has_points(frame, name))
            ):
                self._candidates.remove(name)
                self._has_retracted |= self._types.pop(name, None) is not None
            elif plain.count():
                self._types[name] = plain.dtype
                frame = frame.with_columns(plain)
            else:  # no cell has shown its type yet
                frame = frame.with_columns(pl.lit(None).alias(name))
        return frame

    def _has_points(self, frame: pl.DataFrame, name: str) -> bool:
        """Whether the points of this column are decimal ones, and do not group digits."""
        if numbers.proves_point(frame[name].head(1000)):
            return True
        texts = (cells for cells in frame if cells.dtype == pl.String)
        return self._expects_points and not any(c.str.contains(r"\d,\d").any() for c in texts)

    def _parsed(self, data: bytes, types: dict[str, pl.DataType]) -> pl.DataFrame:
        # polars takes the width from the first line, drops a byte-order mark, and unpacks data that
        # starts as zlib's does, with an x. A header of our own prevents that, but costs a copy.
        first = data[: data.find(b"\n")]
        is_full = first.count(self._separator) == len(self._numbers) - 1 and b'"' not in first
        needs_header = not (is_full and first and first.isascii() and first[:1] != b"x")
        header = self._layout.separator.join(f'"{number}"' for number in self._numbers)
        return pl.read_csv(
            f"{header}\n".encode() + data if needs_header else data,
            has_header=needs_header,
            separator=self._layout.separator,
            schema={number: types.get(number, pl.String()) for number in self._numbers},
        )

    def _filled(self, data: bytes, frame: pl.DataFrame, places: Array) -> Rows:
        """Without blank rows, and without the header where files were joined."""
        # Most tables have a column of numbers without a gap, or a first cell in every row.
        is_kept = _is_filled(min(frame, key=lambda c: (c.null_count(), c.dtype == pl.String)))
        if not is_kept.all():
            is_kept = pl.select(pl.any_horizontal(map(_is_filled, frame))).to_series()
            self._blank += frame.height - int(is_kept.sum())
        header = self._source.header
        names = zip(frame.dtypes, self._layout.names, strict=True)
        if any(dtype.is_numeric() and not is_value(name) for dtype, name in names):
            header = None  # its name would have kept that column from being numbers
        for record in (
            self._layout.header if header and self._spaced(header.encode()) in data else ()
        ):
            same = (
                cells.cast(pl.String).str.strip_chars(' \t\ufeff"').fill_null("") == name
                for cells, name in zip(frame, record.cells, strict=False)
            )
            is_kept &= ~pl.select(pl.all_horizontal(same)).to_series()
        if not is_kept.all():
            frame, places = frame.filter(is_kept), places[is_kept.to_numpy()]
        frame.columns = self._layout.names
        has_header, separator = bool(self._layout.header), self._layout.separator
        return Rows(frame, self._source.name, places, "line", has_header, separator)


def _is_filled(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_not_null()
    return (cells.str.strip_chars_start() != "").fill_null(False)


def _plainly_quoted(data: bytes, separator: int) -> int:
    """The size of the whole records if each quote stands where the standard has it, else 0."""
    if b'"' not in data:
        return len(data)
    codes = np.frombuffer(data, np.uint8)
    quotes, size = np.flatnonzero(codes == _QUOTE), len(data)
    edges = np.append(codes[quotes[::2] - 1], codes[quotes[1::2] + 1])
    if not ((edges == separator) | (edges == _LINE_FEED) | (edges == _QUOTE)).all():
        return 0
    while (count := np.searchsorted(quotes, size)) % 2:
        size = data.rfind(b"\n", 0, quotes[count - 1]) + 1
    return size


def _count_in_cells(frame: pl.DataFrame, mark: str) -> pl.Series:
    counts = pl.col(pl.String).str.count_matches(mark, literal=True)
    return frame.select(pl.sum_horizontal(counts, pl.repeat(0, frame.height))).to_series()


def _lines_before(data: bytes, frame: pl.DataFrame) -> Array:
    """For each row. A quoted cell may have line ends."""
    rows = np.arange(frame.height)
    if b'"' not in data or count_of(b"\n", data) == frame.height:
        return rows
    inner = _count_in_cells(frame, "\n").cast(pl.Int64).to_numpy()
    return rows + inner.cumsum() - inner


def _has_leading_zeros(data: bytes, separator: int) -> bool:
    """Whether a cell starts as 007 does."""
    edges = [separator, _LINE_FEED, *([_QUOTE] if b'"' in data else [])]
    codes = np.frombuffer(data, np.uint8)
    for low in range(0, len(codes), CACHED_BYTES):
        piece = codes[low : low + CACHED_BYTES + 2]
        is_padded = (piece[1:-1] == _ZERO) & (piece[2:] - np.uint8(_ZERO) < 10)
        if (is_padded & reduce(np.logical_or, (piece[:-2] == edge for edge in edges))).any():
            return True
    return bool(re.match(b"0[0-9]", data))
