"""Tables with typed columns: whole, or in batches that are read as the normal table was."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from paratope.data.encoding import find_column, name_key
from paratope.data.frames import NUMBER
from paratope.files.tables.columns import VERBATIM, ColumnTyper
from paratope.files.tables.formats import RowReader
from paratope.files.tables.layout import TELLING_RECORDS, records_in
from paratope.files.tables.options import TableOptions, TableRecipe
from paratope.files.tables.rows import Rows, as_seconds, cell_texts
from paratope.files.tables.spellings import Spellings, Unsettled
from paratope.files.tables.totals import Totals
from paratope.files.text import PathLike, Source
from paratope.runtime.errors import InputError, counted, remarks

MAX_CELLS = 500_000_000
#: How many cells may wait for a row that shows how the file spells numbers or dates.
_MOST_WAITING_CELLS = 20_000_000


def read_table(
    path: PathLike,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
    text: Collection[str] = (),
    skip_rows: int | str | None = None,
) -> pl.DataFrame:
    """Read CSV, TSV, Excel, ARFF, Parquet or JSON Lines, gzipped or not, with typed columns.

    Everything is found from the file. Where it is malformed or ambiguous, `InputError` names the
    line and the cause, and these parameters settle it.

    Parameters
    ----------
    encoding
        If it is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
    separator
        One character; a space stands for any run of blanks.
    header
        Whether the first row names the columns. If not, they are "column 1" and so on.
    decimal
        ``"point"`` or ``"comma"``.
    dates
        ``"dmy"`` or ``"mdy"``, for a date such as 01/02/2024.
    sheet
        The sheet of a workbook; by default, the first visible one that is not a cover.
    text
        Columns to read as categories, even if they hold digits or words such as NA.
    skip_rows
        How many lines to skip at the top, or a range of lines such as ``"2-3"``.
    """
    text = [text] if isinstance(text, str) else text
    options = TableOptions(separator, header, decimal, dates, sheet, text, skip_rows)
    return TableFile(Source(path, encoding), options).read().frame


class _Typed(NamedTuple):
    rows: Rows
    columns: dict[str, pl.Series]
    #: By row, what says why it cannot be used.
    problems: dict[int, Callable[[int], str]]


class TableFile:
    """A table that is read once. The arguments are those of `RowReader`, and the columns that are
    `shown` in results, whose cells must stay as the file spells them."""

    def __init__(
        self,
        source: Source,
        options: TableOptions,
        recipe: TableRecipe | None = None,
        extras: Sequence[str] = (),
        *,
        whole: bool = True,
        shown: Collection[str] = (),
    ) -> None:
        self.source, self._options, self._recipe = source, options, recipe or TableRecipe()
        self.reader = RowReader(source, options, recipe, extras, whole, shown)
        self.names, layout = self.reader.names, self.reader.layout
        self.has_header = not layout or bool(layout.header)
        self._separator = layout.separator if layout and not self.reader.format else None
        # Without a header, columns are in the order of the normal table, and what that lacks last.
        known = set(map(name_key, self._recipe.names))
        added = [name for name in extras if name_key(name) not in known and not name.isdecimal()]
        self._likely = [] if self.has_header else [*self._recipe.names, *added][: len(self.names)]
        self._extras = extras
        self.shown = list(dict.fromkeys(chain.from_iterable(map(self._shown_as, shown))))
        self._start_typing(())

    def _shown_as(self, name: str) -> list[str]:
        """A column that this file lacks is shown as empty, as an object may lack any field."""
        if name == "all" and name not in self.names:
            return (
                [*self._recipe.names, *self.names] if self.reader.format == "json" else self.names
            )
        return self.present([name]) or [name]

    def find(self, name: str) -> str:
        """The column's name as this file spells it. A number is a position, counting from 1."""
        if name.isdecimal() and name not in self.names and 0 < int(name) <= len(self.names):
            return self.names[int(name) - 1]
        with suppress(InputError):
            return self.names[find_column(name, self._likely)]
        try:
            return self.names[find_column(name, self.names)]
        except InputError as error:
            hint = " (--sheet picks another sheet)" if self.reader.format == "workbook" else ""
            raise InputError(f"{self.source.name}: {error}{hint}") from None

    def present(self, names: Iterable[str | None]) -> list[str]:
        """Those of these columns that the file has."""
        found = []
        for name in filter(None, names):
            with suppress(InputError):
                found.append(self.find(name))
        return found

    def named_columns(self) -> list[str]:
        """Empty unless a header has them all; of objects, only known fields are read."""
        is_listed = self.has_header and self._recipe.has_header and self.reader.format != "json"
        return [name for name in self.names if is_listed and not self._is_unnamed(name)]

    def texts(self, rows: Rows, name: str | None) -> list[str] | None:
        """The cells of a column of names or labels, if the file has it."""
        is_there = name and (self.reader.format == "json" or self.present([name]))
        return cell_texts(self.column(rows, name)) if name and is_there else None

    def column(self, rows: Rows, name: str) -> pl.Series:
        """Objects may leave out what they have no value for, so a batch may lack the column."""
        with suppress(InputError):
            own = next(iter(self.present([name])), name)
            return rows.frame.to_series(find_column(own, rows.frame.columns))
        return pl.Series([None]).new_from_index(0, len(rows.places))

    def repeats(self, name: str) -> bool:
        """Whether a cell of this column recurs among the first rows."""
        if self.reader.format or not (layout := self.reader.layout):
            return bool(self.reader.first.frame[name].is_duplicated().any())
        records, index = records_in(self.source.sample, layout.separator), self.names.index(name)
        cells = [cell for record in records for cell in record.cells[index : index + 1] if cell]
        return len(set(cells)) < len(cells)

    def read(self, untyped: Collection[str] = (), *, keeps_words: bool = False) -> Rows:
        """All rows. Unless it `keeps_words`, a stray word among numbers or dates is refused."""
        return self.read_with_cells(untyped, keeps_words=keeps_words)[0]

    def read_with_cells(self, untyped: Collection[str], *, keeps_words: bool) -> tuple[Rows, Rows]:
        """All rows with their types, and as they are in the file."""
        text = set(map(self.find, self._options.text))
        kinds = {n: VERBATIM if n in text else None for n in self.names if n not in untyped}
        worded = self.names if keeps_words else ()
        rows = self.joined([name for name in kinds if name not in text])
        self._start_typing(worded)
        typed = self._typed(rows, kinds)
        if self._ends_in_total(typed, Totals()):
            self._remark_on_total(rows)
            self._start_typing(worded)  # the total's label may have passed for a cell
            typed = self._typed(
                rows._replace(frame=rows.frame[:-1], places=rows.places[:-1]), kinds
            )
        rows = self._sound(typed, 0, len(typed.rows.places))[0]
        columns = [typed.columns.get(c.name, c).alias(c.name) for c in rows.frame]
        # A separator at the end of each line makes a column with neither a name nor cells.
        while len(columns) > 1 and self._is_unnamed(columns[-1].name) and not columns[-1].count():
            columns.pop()
        return rows._replace(frame=pl.DataFrame(columns)), rows

    def recipe(self, names: list[str], used: Collection[str]) -> TableRecipe:
        """How the table was read, which gave the columns `names`. Of these, only the `used` ones
        leave more than their name in it."""
        options, layout, typer = self._options, self.reader.layout, self._typer
        omitted = layout.omitted - (len(layout.names) - len(names)) if layout else 0
        return TableRecipe(
            names=names,
            has_header=self.has_header,
            kinds={name: typer.kinds[name] for name in used},
            verbatim=[name for name in self.present(options.text) if name in used],
            units={name: typer.units[name] for name in used if typer.units.get(name)},
            spellings={n: each for n, each in self._spellings.settled.items() if n in used},
            separator=self._separator,
            sheet=options.sheet,
            skip_rows=options.skip_rows,
            subheaders=max(len(layout.header) - 1, 0) if layout else 0,
            omitted=max(omitted, 0),
        )

    def batches(
        self, worded: Collection[str], *, may_lack: bool = False
    ) -> Iterator[tuple[Rows, Rows]]:
        """Each batch with the columns of the recipe, and as it is in the file. The columns `worded`
        may have words among their numbers or dates. Those that it `may_lack` are then empty."""
        extras = self.present(self._extras)
        recipe, own_names = self._recipe, self._matched(extras, may_lack)
        kinds = {
            name: VERBATIM if name in recipe.verbatim else recipe.kinds[name] for name in own_names
        }
        numeric = {own_names[name] for name in kinds if kinds[name] == NUMBER} - set(extras)
        self._start_typing(worded)
        totals, held = Totals(), None
        batches = self._rows(numeric)
        if self.reader.format == "json" and not may_lack:
            batches = self._checking_fields(batches, [*own_names.values(), *self._extras[:1]])
        for own, typed in self._settled(batches, own_names, kinds):
            if held:
                yield from held
            size = len(own.places) - self._ends_in_total(typed, totals, own)
            yield from self._batch(typed, own, 0, size)
            held = self._batch(typed, own, size, size + 1) if size < len(own.places) else None
        if held:
            self._remark_on_total(own)

    def _batch(
        self, typed: _Typed, own: Rows, start: int, stop: int
    ) -> Iterator[tuple[Rows, Rows]]:
        empty = pl.Series([None]).new_from_index(0, len(own.places))
        columns = [typed.columns.get(name, empty).alias(name) for name in self._recipe.names]
        features = own._replace(frame=pl.DataFrame(columns))
        first, second = self._sound(typed, start, stop, features, own)
        if len(first.places):
            yield first, second

    def _sound(self, typed: _Typed, start: int, stop: int, *views: Rows) -> list[Rows]:
        """The views of the rows, from `start` to `stop` and without those that are rejected."""
        rows = typed.rows
        bad = sorted(row for row in typed.problems if start <= row < stop)
        for row in bad:
            self.source.reject(rows.places[row], typed.problems[row](row), rows.unit)
        if not bad and stop - start == len(rows.places):
            return list(views or [rows])
        kept = np.setdiff1d(np.arange(start, stop), bad)
        return [view._replace(frame=view.frame[kept], places=view.places[kept]) for view in views]

    def _settled(
        self, batches: Iterable[Rows], own_names: dict[str, str], kinds: Mapping[str, str]
    ) -> Iterator[tuple[Rows, _Typed]]:
        """Rows with a cell such as 01/02/2024 wait for one that shows how to read it."""

        def typed(rows: Rows) -> _Typed:
            empty = pl.Series([None]).new_from_index(0, len(rows.places))
            columns = [
                rows.frame.get_column(o, default=empty).alias(n) for n, o in own_names.items()
            ]
            return self._typed(rows._replace(frame=pl.DataFrame(columns)), kinds)

        waiting, doubt, cells = deque[Rows](), None, 0
        for rows in batches:
            waiting.append(rows)
            if doubt:
                with suppress(Unsettled):
                    typed(rows)  # for what it shows
            try:
                while waiting:
                    ready = typed(waiting[0])
                    yield waiting.popleft(), ready
                doubt, cells = None, 0
            except Unsettled as error:
                if (cells := cells + rows.frame.height * rows.frame.width) > _MOST_WAITING_CELLS:
                    raise
                if self.source.is_live and not doubt:
                    remarks.warning("%s. Waiting for a row that settles it", error)
                doubt = error
        if doubt:
            raise doubt

    def _start_typing(self, worded: Collection[str]) -> None:
        self._spellings = Spellings(self._options, self._recipe)
        self._typer = ColumnTyper(self._spellings, self._recipe.units, worded)

    def _typed(self, rows: Rows, kinds: Mapping[str, str | None]) -> _Typed:
        columns, faults = self._typer.typed(rows, kinds)
        problems = {row: each.problem for each in faults[::-1] for row in each.is_at.arg_true()}
        return _Typed(rows, columns, problems)

    def _rows(self, numeric: Collection[str]) -> Iterator[Rows]:
        numeric = set(numeric) - set(self.shown)
        return self.reader.rows(numeric, self._spellings.expects_points(self._separator))

    def joined(self, numeric: Collection[str] = ()) -> Rows:
        """All rows as they are in the file. See `RowReader.rows`."""
        gathered, cells = [], 0
        for rows in self._rows(numeric):
            gathered.append(rows)
            if (cells := cells + rows.frame.height * rows.frame.width) > MAX_CELLS:
                raise InputError(f"{self.source.name}: over the limit of {MAX_CELLS:,} cells")
        if not gathered:
            frame = pl.DataFrame(schema=dict.fromkeys(self.names, pl.String))
            return Rows(frame, self.source.name, np.arange(0))
        frame = pl.concat([rows.frame for rows in gathered], how="vertical_relaxed")
        return gathered[0]._replace(
            frame=frame, places=np.concatenate([r.places for r in gathered])
        )

    def _ends_in_total(self, typed: _Typed, totals: Totals, own: Rows | None = None) -> bool:
        """Only sheets and the text that they are saved as have totals."""
        if not (self.reader.layout and len(typed.rows.places)):
            return False
        columns = {
            name: as_seconds(cells) if cells.dtype != pl.String else cells.cast(float, strict=False)
            for name, cells in typed.columns.items()
            if self._typer.kinds[name] == NUMBER
        }
        totals.add({name: cells[:-1] for name, cells in columns.items()})
        last = {name: cells[-1] for name, cells in columns.items()}
        return totals.is_total(last, (own or typed.rows).frame.row(-1))

    def _remark_on_total(self, rows: Rows) -> None:
        remarks.info("%s", rows.error(-1, "skipped this last row, which adds up the others"))

    def _matched(self, extras: Collection[str], may_lack: bool) -> dict[str, str]:
        """For each column in use, its name in this file."""
        name, recipe, names = self.source.name, self._recipe, self.names
        if recipe.has_header and self.reader.format == "json":
            return {column: column for column in recipe.kinds}
        if recipe.has_header and self.has_header:
            found = [column for column in recipe.kinds if may_lack and self.present([column])]
            matched = {column: self.find(column) for column in found or recipe.kinds}
            known = set(map(name_key, (*recipe.names, *extras)))
            if unused := [n for n in names if name_key(n) not in known and not self._is_unnamed(n)]:
                listed = ", ".join(map(repr, unused))
                remarks.info("%s: normal data lacks %s, so not used", name, listed)
            return matched
        named = [column for column in names if not column.startswith("unnamed ")]
        for columns in (names, named, [column for column in named if column not in extras]):
            if len(columns) == len(recipe.names):
                if recipe.has_header or self.has_header:
                    remarks.info("%s: matched the columns by position, for want of names", name)
                return {
                    n: c for n, c in zip(recipe.names, columns, strict=True) if n in recipe.kinds
                }
        raise InputError(
            f"{name}: has {counted(len(names), 'column')} and the normal table "
            f"{len(recipe.names):,}, and one of them has no header to match them by"
        )

    def _checking_fields(self, batches: Iterable[Rows], fields: list[str]) -> Iterator[Rows]:
        """An object may leave out what it has no value for, but if many do, a name is wrong."""
        seen, count = set[str](), 0
        for rows in chain(batches, [None]):
            if count < TELLING_RECORDS and rows:
                seen.update(rows.frame.columns)
            was_judged, count = count >= TELLING_RECORDS, count + len(rows.places if rows else ())
            absent = [field for field in fields if field not in seen]
            if absent and not was_judged and (count >= TELLING_RECORDS or not rows):
                lacking = [field for field in self._recipe.kinds if field in absent]
                problem = f"none of the first {counted(min(count, TELLING_RECORDS), 'object')} has"
                problem = f"{self.source.name}: {problem} {', '.join(map(repr, absent))}"
                if 2 * len(lacking) > len(self._recipe.kinds):
                    raise InputError(problem)
                remarks.warning("%s, which counts as missing; is it named otherwise?", problem)
            yield from [rows] if rows else []

    def _is_unnamed(self, name: str) -> bool:
        return name.startswith("unnamed ") or not self.has_header
