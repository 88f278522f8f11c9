"""Opens a table of any format as rows, with one reader for each."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np

from paratope.data.encoding import name_key
from paratope.files.tables.dialect import split_sample
from paratope.files.tables.layout import (
    MOST_NOTES,
    TELLING_RECORDS,
    Layout,
    expected_layout,
    guessed_layout,
)
from paratope.files.tables.options import TableOptions, TableRecipe, line_range
from paratope.files.text import SAMPLE_LINES, Source
from paratope.runtime.errors import InputError, counted, remarks

if TYPE_CHECKING:
    from paratope.files.tables.rows import Rows


def declared_format(source: Source) -> str | None:
    """The format, if it is a table of another kind than delimited text."""
    if source.is_binary:
        return "parquet" if source.head.startswith(b"PAR1") else "workbook"
    lines = source.peek(
        lambda lines: any(line.strip(" [")[:1] not in "%{" or '"' in line for line in lines)
    )
    first = next((line for line in map(str.strip, lines) if line[:1] not in "%"), "")
    if first.lower().startswith("@relation") or source.suffix == ".arff":
        return "arff"
    is_json = source.suffix in (".json", ".jsonl", ".ndjson") or (
        re.match(r'\s*(\[?\s*\{\s*"|\["[^"]*"[],])', "".join(lines[:3]))
        or 2 * sum(line.startswith('{"') for line in lines[:20]) > len(lines[:20])
    )
    return "json" if is_json else None


class RowReader:
    """Finds the format and the columns of a table, and then gives its rows.

    If this is a later table, `recipe` is that of the normal one, and `extras` are columns that it
    may have besides. Say `whole` if all rows will be kept. Of JSON, only the fields of the recipe,
    the `extras` and those `shown` in results are read.
    """

    def __init__(
        self,
        source: Source,
        options: TableOptions,
        recipe: TableRecipe | None,
        extras: Collection[str],
        whole: bool,
        shown: Collection[str] = (),
    ) -> None:
        self._source, self._options, self._recipe = source, options, recipe
        self._extras, self._whole, self._shown = extras, whole, shown
        self.format = declared_format(source)
        #: Of delimited text and of a sheet.
        self.layout: Layout | None = None
        if self.format:
            self._rows = self._typed_rows()
            if not self.first.frame.width:
                raise self._no_rows()
        else:
            self.layout = self._text_layout()
        self.names = self.layout.names if self.layout else self.first.frame.columns
        self._partition = self._partition_cells()
        self.names = [*self.names, *self._partition]

    def _partition_cells(self) -> dict[str, str | None]:
        """A partitioned data set keeps some of its columns in names of folders, as kind=food."""
        lacking = set(map(name_key, self._recipe.names if self._recipe else ()))
        lacking -= set(map(name_key, self.names))
        pairs = (unquote(folder).partition("=") for folder in self._source.path.parent.parts)
        return {
            name: None if cell == "__HIVE_DEFAULT_PARTITION__" else cell
            for name, sign, cell in pairs
            if sign and name_key(name) in lacking
        }

    @cached_property
    def first(self) -> "Rows":
        """The first rows of a format other than delimited text."""
        if (first := next(self._rows, None)) is None:
            raise self._no_rows()
        return first

    def rows(self, numeric: Collection[str] = (), expects_points: bool = True) -> Iterator["Rows"]:
        """Cells of delimited text stay text, but for plain numbers in the columns `numeric`."""
        import polars as pl

        from paratope.files.tables.delimited import DelimitedReader

        batches: Iterator[Rows]
        if self.format or not self.layout:
            batches = chain([self.first], self._rows)
        else:
            reader = DelimitedReader(self._source, self.layout, numeric, expects_points)
            batches = reader.rows(self._whole)
        cells = [pl.lit(cell, pl.String).alias(name) for name, cell in self._partition.items()]
        return (r._replace(frame=r.frame.with_columns(cells)) if cells else r for r in batches)

    def _typed_rows(self) -> Iterator["Rows"]:
        from paratope.files.tables import arff, objects

        if self.format == "parquet":
            from paratope.files.tables.parquet import parquet_rows  # loads pyarrow

            return parquet_rows(self._source)
        if self.format == "json":
            is_named = self._recipe and self._recipe.has_header
            wanted = [*self._recipe.names, *self._extras] if self._recipe and is_named else []
            wanted += [name for name in self._shown if wanted and name != "all"]
            return objects.object_rows(self._source, self._whole, wanted)
        return arff.arff_rows(self._source, self._whole) if self.format == "arff" else self._sheet()

    def _text_layout(self) -> Layout:
        source = self._source

        def sample() -> list[str]:
            return source.peek(self._is_enough) if self._recipe else source.sample

        if skipped := self._skipped(sample(), source.sample_start, self._options):
            source.skip(skipped)
        lines = sample()
        own = self._recipe and expected_layout(lines, self._options, self._recipe, self._extras)
        if source.header and not (own and own.header):  # it stood in an earlier part of the stream
            layout = self._layout([source.header, *lines], self._options)
            return layout._replace(start=layout.start - 1)
        layout = self._remarked(own or self._layout(lines, self._options))
        for names in layout.header[:1]:
            source.header = " ".join(lines[names.line : names.stop])
        return layout

    def _is_enough(self, lines: list[str]) -> bool:
        """Whether the lines reach the first row, or show that this is not the expected table."""
        assert self._recipe
        lines = [self._source.header, *lines] if self._source.header else lines
        if layout := expected_layout(lines, self._options, self._recipe, self._extras):
            return any(map(str.strip, lines[layout.start :]))
        split = split_sample(lines, self._options)
        rows = sum(len(record.cells) == split.width for record in split.records)
        return rows >= TELLING_RECORDS and split.width >= len(self._recipe.kinds)

    def _skipped(self, lines: list[str], first: int, options: TableOptions) -> range:
        """A later table may lack the lines that the normal one had above its header."""
        recipe = self._recipe
        skipped = line_range(options.skip_rows or (recipe.skip_rows if recipe else None))
        if skipped and recipe and recipe.has_header:
            layout = expected_layout(lines, options, recipe, self._extras)
            header = first + layout.header[0].line if layout and layout.header else None
            if skipped.start <= header if header else not options.skip_rows:
                return range(0)
        return skipped

    def _layout(self, lines: list[str], options: TableOptions) -> Layout:
        if self._recipe and (found := expected_layout(lines, options, self._recipe, self._extras)):
            return found
        if not (split := split_sample(lines, options)).records:
            raise self._no_rows()
        return guessed_layout(split, options.header)

    def _remarked(self, layout: Layout) -> Layout:
        from paratope.files.tables.rows import check_width

        check_width(name := self._source.name, len(layout.names))
        if layout.titles:
            remarks.info("%s: skipped %s above the table", name, counted(layout.titles, "line"))
        if more := layout.header[1:]:
            shown = ", ".join(filter(None, more[0].cells))
            remarks.info(
                "%s: took %s for the header: %.60r", name, counted(len(more), "more row"), shown
            )
        if not (layout.header or self._recipe) and self._options.header is None:
            remarks.info(
                "%s: found no header, so the first row is data (--header changes that)", name
            )
        return layout

    def _sheet(self) -> Iterator["Rows"]:
        """A sheet has titles and notes as a CSV file does. Its text serves only to find those."""
        import polars as pl

        from paratope.files.tables.rows import Rows, typed_column
        from paratope.files.tables.workbook import sheet_cells

        name, options = self._source.name, replace(self._options, separator="\t")
        cells = sheet_cells(
            self._source, options.sheet, self._recipe.sheet if self._recipe else None
        )
        lines = ["\t".join(_texts(row)) for row in cells[:SAMPLE_LINES]]
        skipped = self._skipped(lines, 1, options)
        lines = ["" if number in skipped else line for number, line in enumerate(lines, 1)]
        self.layout = layout = self._remarked(self._layout(lines, options))
        stop = len(cells) - layout.notes_among(
            list(map(_texts, cells[layout.start :][-MOST_NOTES:]))
        )
        if notes := sum(any(_texts(row)) for row in cells[stop:]):
            remarks.info("%s: skipped %s below the table", name, counted(notes, "row"))
        header = [cells[record.line] for record in layout.header]
        places = [
            number
            for number, row in enumerate(cells[layout.start : stop], layout.start + 1)
            if any(cell is not None and str(cell).strip() for cell in row)
            and number not in skipped
            and row not in header
        ]
        columns = [
            typed_column(name, [cells[number - 1][index] for number in places])
            for index, name in enumerate(layout.names)
        ]
        yield Rows(pl.DataFrame(columns), name, np.array(places, int), "row", bool(header))

    def _no_rows(self) -> InputError:
        return InputError(f"{self._source.name}: the file has no rows")


def _texts(row: list[object]) -> list[str]:
    cells = ("" if c is None else c.total_seconds() if isinstance(c, timedelta) else c for c in row)
    return [" ".join(str(cell).split()).lstrip('"') for cell in cells]
