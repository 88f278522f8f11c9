"""Whole tables, and large ones in batches that fit what a model has learnt."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from paratope.data.encoding import Schema, find_column, name_key, positional_name
from paratope.data.frames import TEXT
from paratope.files.kinds import table_format
from paratope.files.records import remark_on_absent
from paratope.files.tables import formats
from paratope.files.tables.columns import ColumnTyper
from paratope.files.tables.delimited import delimited_rows
from paratope.files.tables.layout import TableOptions, split_sample
from paratope.files.tables.rows import Rows
from paratope.files.text import PathLike, Source
from paratope.runtime.errors import InputError, counted, remarks

MAX_CELLS = 500_000_000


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
        Of a workbook; by default, the first that is not empty.
    text
        Columns to read as categories, even if they hold digits.
    """
    options = TableOptions(
        separator, header, decimal, dates, sheet, [text] if isinstance(text, str) else text
    )
    return TableFile(Source(path, encoding), options, whole=True).read()


class TableFile:
    """`known` are names that the header is likely to have. The file is read once."""

    def __init__(
        self, source: Source, options: TableOptions, *, whole: bool, known: Collection[str] = ()
    ) -> None:
        self.source, self._options = source, options
        self._format = table_format(source)
        self._rows = self._open(whole, known)
        self._typer = ColumnTyper(options)

    @property
    def names(self) -> list[str]:
        return self._first.frame.columns

    @property
    def head(self) -> pl.DataFrame:
        """The first rows, untyped."""
        return self._first.frame

    def find(self, name: str) -> str:
        """The column's name as this file spells it. A number is a position, counting from 1."""
        if name.isdecimal() and name not in self.names and 0 < int(name) <= len(self.names):
            return self.names[int(name) - 1]
        try:
            return self.names[find_column(name, self.names)]
        except InputError as error:
            raise InputError(f"{self.source.name}: {error}") from None

    def present(self, names: Collection[str]) -> list[str]:
        """Those of these columns that the file has."""
        found = []
        for name in names:
            with suppress(InputError):
                found.append(self.find(name))
        return found

    def untyped(self) -> Rows:
        batches, cells = [], 0
        for rows in chain([self._first], self._rows):
            batches.append(rows)
            if (cells := cells + rows.frame.height * rows.frame.width) > MAX_CELLS:
                raise InputError(f"{self.source.name}: over the limit of {MAX_CELLS:,} cells")
        frame = pl.concat([rows.frame for rows in batches], how="diagonal_relaxed")
        return self._first._replace(frame=frame, places=np.concatenate([r.places for r in batches]))

    def read(self, untyped: Collection[str] = ()) -> pl.DataFrame:
        return self.typed(self.untyped(), untyped)

    def typed(self, rows: Rows, untyped: Collection[str] = ()) -> pl.DataFrame:
        text = set(map(self.find, self._options.text))
        kinds = {name: TEXT if name in text else None for name in rows.frame.columns}
        frame = self._typer.typed(
            rows, {name: kinds[name] for name in kinds if name not in untyped}
        )
        # A separator at the end of each line makes a column with neither a name nor cells.
        while frame.width > 1 and self._is_unnamed(last := frame.columns[-1]):
            if frame[last].null_count() < frame.height:
                break
            frame = frame.drop(last)
        return frame

    def batches(
        self, schema: Schema, extras: Collection[str]
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Each batch as `schema` wants it, and as it is in the file. `extras` are no features."""
        wanted = self._match(schema, extras)
        kinds = {wanted[column.position]: column.kind for column in schema.columns}
        learnt_names = schema.names or tuple(map(positional_name, range(schema.width)))
        for rows in chain([self._first], self._rows):
            absent = [
                pl.lit(None, pl.String).alias(name)
                for name in (*kinds, *extras)
                if name not in rows.frame
            ]
            rows = rows._replace(frame=rows.frame.with_columns(absent))
            typed = self._typer.typed(rows, kinds)
            blank = (
                pl.Series([None] * typed.height, dtype=pl.Null)
                if len(wanted) < schema.width
                else None
            )
            columns = {
                name: typed[wanted[i]] if i in wanted else blank
                for i, name in enumerate(learnt_names)
            }
            yield pl.DataFrame(columns), rows.frame

    def _match(self, schema: Schema, extras: Collection[str]) -> dict[int, str]:
        """By position in the schema, the names in this file of the columns in use."""
        name = self.source.name
        has_names = schema.names is not None and schema.names[0] != positional_name(0)
        if has_names and self._first.has_header:
            if self._format == "json":  # objects may leave out what they have no value for
                present = self.present([column.name for column in schema.columns])
                if 2 * len(present) >= len(schema.columns):
                    absent = [c.name for c in schema.columns if not self.present([c.name])]
                    remark_on_absent(name, absent, self._first.frame.height)
                    return {
                        c.position: (self.present([c.name]) or [c.name])[0] for c in schema.columns
                    }
            wanted = {column.position: self.find(column.name) for column in schema.columns}
            known = set(map(name_key, (*(schema.names or ()), *extras)))
            if unused := [
                n for n in self.names if name_key(n) not in known and not self._is_unnamed(n)
            ]:
                remarks.info(
                    "%s: normal data lacks %s, so not used", name, ", ".join(map(repr, unused))
                )
            return wanted
        for names in (self.names, [column for column in self.names if column not in extras]):
            if len(names) == schema.width:
                if has_names or self._first.has_header:
                    remarks.info("%s: matched the columns by position, for want of names", name)
                return {column.position: names[column.position] for column in schema.columns}
        raise InputError(
            f"{name}: has {counted(len(self.names), 'column')} and the normal table "
            f"{schema.width:,}, and one of them has no header to match them by"
        )

    def _is_unnamed(self, name: str) -> bool:
        return name.startswith("unnamed ") or not self._first.has_header

    @cached_property
    def _first(self) -> Rows:
        first = next(self._rows, None)
        if first is None or not first.frame.width:
            raise InputError(f"{self.source.name}: the file has no rows")
        return first

    def _open(self, whole: bool, known: Collection[str]) -> Iterator[Rows]:
        source, options = self.source, self._options
        if self._format == "workbook":
            return formats.workbook_rows(source, options, known)
        if self._format == "parquet":
            return formats.parquet_rows(source)
        if self._format == "json":
            return formats.json_rows(source, whole)
        if self._format == "arff":
            return formats.arff_rows(source)
        split = split_sample(source.sample, options)
        return delimited_rows(source.name, source.texts(whole=whole), split, options, known)
