"""Tables with typed columns: whole, or in batches that are read as the normal table was."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from paratope.data.frames import NUMBER, TEXT
from paratope.files.tables.columns import VERBATIM, ColumnTyper
from paratope.files.tables.names import NamedColumns
from paratope.files.tables.options import TableOptions, TableRecipe
from paratope.files.tables.rows import Rows, as_seconds, empty_column
from paratope.files.tables.spellings import Spellings, Unsettled
from paratope.files.tables.totals import Totals
from paratope.files.text import PathLike, Source
from paratope.runtime.errors import InputError, remarks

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


class TableFile(NamedColumns):
    """A table that is read once."""

    _has_told_of_totals = False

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
        subtotals, ends_in_total = self._totals_in(typed, rows, Totals())
        if ends_in_total:
            self._remark_on_last_total(rows)
        if totals := subtotals + [len(rows.places) - 1] * ends_in_total:
            self._start_typing(worded)  # their labels may have passed for cells
            typed = self._typed(rows := rows.without(totals), kinds)
        bad = self._rejected(typed, typed.problems)
        columns = [typed.columns.get(c.name, c).alias(c.name) for c in rows.frame]
        # A separator at the end of each line makes a column with neither a name nor cells.
        while len(columns) > 1 and self._is_unnamed(columns[-1].name) and not columns[-1].count():
            columns.pop()
        return rows._replace(frame=pl.DataFrame(columns)).without(bad), rows.without(bad)

    def recipe(self, names: list[str], used: Collection[str]) -> TableRecipe:
        """How the table was read, which gave the columns `names`. Of these, only the `used` ones
        leave more than their name in it."""
        options, layout, typer = self._options, self.reader.layout, self._typer
        omitted = layout.omitted - (len(layout.names) - len(names)) if layout else 0
        return TableRecipe(
            names=names,
            has_header=self.has_header,
            kinds={name: typer.kinds.get(name, TEXT) for name in used},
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
        batches = self._rows(numeric)
        if self.reader.format == "json" and not may_lack:
            batches = self._checking_fields(batches, [*own_names.values(), *self._extras[:1]])
        # A last row that looks like a total is held back, and is an item if more rows follow.
        totals, held = Totals(), None
        for own, typed in self._settled(batches, own_names, kinds):
            yield from held or ()
            subtotals, ends_in_total = self._totals_in(typed, own, totals)
            last = len(own.places) - 1
            yield from self._batch(typed, own, {*subtotals, *[last] * ends_in_total})
            held = self._batch(typed, own, range(last)) if ends_in_total else None
        if held:
            self._remark_on_last_total(own)

    def _batch(
        self, typed: _Typed, own: Rows, skipped: Collection[int]
    ) -> Iterator[tuple[Rows, Rows]]:
        """One batch, unless no row is left."""
        bad = self._rejected(typed, [row for row in typed.problems if row not in skipped])
        if len(dropped := [*skipped, *bad]) < len(own.places):
            empty = empty_column(len(own.places))
            columns = [typed.columns.get(name, empty).alias(name) for name in self._recipe.names]
            yield own._replace(frame=pl.DataFrame(columns)).without(dropped), own.without(dropped)

    def _rejected(self, typed: _Typed, bad: Iterable[int]) -> list[int]:
        """The first of these rows raises, unless the source skips bad lines."""
        for row in (rows := sorted(bad)):
            self.source.reject(typed.rows.places[row], typed.problems[row](row), typed.rows.unit)
        return rows

    def _settled(
        self, batches: Iterable[Rows], own_names: dict[str, str], kinds: Mapping[str, str]
    ) -> Iterator[tuple[Rows, _Typed]]:
        """Rows with a cell such as 01/02/2024 wait for one that shows how to read it."""

        def typed(rows: Rows) -> _Typed:
            empty = empty_column(len(rows.places))
            columns = [
                rows.frame.get_column(o, default=empty).alias(n) for n, o in own_names.items()
            ]
            return self._typed(rows._replace(frame=pl.DataFrame(columns)), kinds)

        waiting, doubt, cells = deque[Rows](), None, 0
        for rows in (rows for rows in batches if len(rows.places)):
            waiting.append(rows)
            if doubt:
                with suppress(Unsettled):
                    typed(rows)  # it may settle the spelling for those that wait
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
        return self.reader.rows(
            numeric, Spellings(self._options, self._recipe).expects_points(self._separator)
        )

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

    def _totals_in(self, typed: _Typed, own: Rows, totals: Totals) -> tuple[list[int], bool]:
        """See `Totals.find`. Only sheets, and the text that they are saved as, have totals."""
        if not (self.reader.layout and len(own.places)):
            return [], False
        columns = {
            name: as_seconds(cells) if cells.dtype != pl.String else cells.cast(float, strict=False)
            for name, cells in typed.columns.items()
            if self._typer.kinds[name] == NUMBER
        }
        found, ends_in_total = totals.find(columns, own.frame)
        if found and not self._has_told_of_totals:
            self._has_told_of_totals = True
            remark = "skipped this row, which sums up rows above it, and any more that do"
            remarks.info("%s", own.error(found[0], remark))
        return found, ends_in_total

    def _remark_on_last_total(self, rows: Rows) -> None:
        remarks.info("%s", rows.error(-1, "skipped this last row, which adds up the others"))
