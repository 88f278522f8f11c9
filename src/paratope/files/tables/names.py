"""The columns of an open table, by the names that the user and the normal table give them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import polars as pl

from paratope.data.encoding import find_column, name_key
from paratope.files.tables.dialect import records_in
from paratope.files.tables.formats import RowReader
from paratope.files.tables.layout import TELLING_RECORDS
from paratope.files.tables.options import TableOptions, TableRecipe
from paratope.files.tables.rows import Rows, cell_texts, empty_column
from paratope.files.text import Source
from paratope.runtime.errors import InputError, counted, remarks


class NamedColumns:
    """`recipe`, `extras` and `whole` are as for `RowReader`. The columns `shown` are repeated in
    results, so their cells must stay as the file has them."""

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
        return empty_column(len(rows.places))

    def repeats(self, name: str) -> bool:
        """Whether a cell of this column recurs among the first rows."""
        if self.reader.format or not (layout := self.reader.layout):
            return bool(self.reader.first.frame[name].is_duplicated().any())
        records, index = records_in(self.source.sample, layout.separator), self.names.index(name)
        cells = [cell for record in records for cell in record.cells[index : index + 1] if cell]
        return len(set(cells)) < len(cells)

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
