"""A file of items, whatever their kind, with what the user has stated about it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

import numpy as np

from paratope.files.models import is_model
from paratope.files.tables.options import TableOptions, TableRecipe
from paratope.files.text import PathLike, Source, naming
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from paratope.files.tables.reading import TableFile
    from paratope.files.tables.rows import Rows


@dataclass(frozen=True)
class Reading:
    """What the user states about the files."""

    #: A value of the option --as.
    form: str | None = None
    encoding: str | None = None
    table: TableOptions = field(default_factory=TableOptions)
    #: Names of columns.
    id: str | None = None
    time: str | None = None
    event: str | None = None
    sequence: str | None = None
    labels: str | None = None
    ignore: Collection[str] = ()
    #: Those whose cells the results repeat. The name "all" stands for every one.
    shown: Collection[str] = ()
    #: For a log: the values of --ignore as they were given, and the id of its sessions.
    patterns: Sequence[str] = ()
    session: str | None = None
    #: Those that this file must have, so that a misspelt name does not leave a column in use.
    required: Collection[str] = ()
    #: Whether `sequence` is meant for a stream, so that this file may have plain lines.
    is_for_stream: bool = False
    #: Whether a column in use that a table lacks counts as empty, and is no error.
    may_lack_columns: bool = False

    @property
    def extras(self) -> list[str]:
        """The columns that are never features."""
        return [*filter(None, (self.labels, self.id)), *self.ignore]


class Items(Protocol):
    """Packed sequences, or the rows of a frame."""

    def __len__(self) -> int: ...

    def __getitem__(self, indices: Array, /) -> Self: ...


Held = TypeVar("Held", bound=Items, covariant=True)


@dataclass(frozen=True)
class Batch(Generic[Held]):
    items: Held
    #: For each item: its line in the file, or its row; its name; and its label.
    lines: Array
    names: list[str] | None = None
    labels: list[str] | None = None
    #: Whether an item with no name goes by its line's number, and not by its count from 1.
    is_numbered_by_line: bool = False
    #: For each item, the cells of its row that are to be shown.
    cells: "pl.DataFrame | None" = None

    def __len__(self) -> int:
        return len(self.lines)

    def from_line(self, line: int) -> "Batch[Held]":
        return self if (self.lines >= line).all() else self.take(np.flatnonzero(self.lines >= line))

    def take(self, kept: Array) -> "Batch[Held]":
        names, labels = (each and [each[i] for i in kept] for each in (self.names, self.labels))
        cells = None if self.cells is None else self.cells[kept]
        return Batch(
            self.items[kept], self.lines[kept], names, labels, self.is_numbered_by_line, cells
        )

    def titles(self, before: int) -> Sequence[str | int]:
        """What results call the items, if so many came `before` them."""
        if self.names:
            return self.names
        if self.is_numbered_by_line:
            return list[int](self.lines.tolist())
        return range(before + 1, before + len(self) + 1)


class ItemFile:
    def __init__(self, source: PathLike | Source, reading: Reading) -> None:
        self.source = source if isinstance(source, Source) else Source(source, reading.encoding)
        self.name, self.reading = self.source.name, reading
        self.opened: TableFile | None = None
        #: Whether its items are to be judged by each other.
        self.is_ranked = False
        #: All its rows, once they have been read: a pipe cannot be read again.
        self.rows: Batch[pl.DataFrame] | None = None

    @property
    def is_model(self) -> bool:
        is_named = self.source.suffix in (".npz", ".paratope", ".model")
        return not self.source.is_folder and (is_model(self.source) or is_named)

    def check_exists(self) -> None:
        """So that a mistyped name does not wait for learning."""
        if not self.source.is_standard_input:
            with naming(self.name):
                self.source.path.stat()

    def check_is_data(self) -> None:
        if self.is_model:
            raise InputError(f"{self.name}: is a model file, where data is needed")

    def table(self, recipe: TableRecipe | None = None, *, whole: bool = True) -> "TableFile":
        """The file as a table. The first call opens it, and the arguments are for that."""
        from paratope.files.tables.reading import TableFile  # loads polars

        if self.source.is_folder:
            raise InputError(f"{self.name}: is a folder, not a table")
        reading = self.reading
        if not self.opened:
            self.opened = TableFile(
                self.source, reading.table, recipe, reading.extras, whole=whole, shown=reading.shown
            )
        return self.opened

    @property
    def extras(self) -> list[str]:
        """The columns of this table that are never features."""
        return self.table().present(self.reading.extras)

    def shown(self, rows: "Rows") -> "pl.DataFrame | None":
        """The cells of these rows that the results repeat, if there are any."""
        from paratope.files.tables.shown import plain_cells

        table = self.table()
        columns = {name: table.column(rows, name) for name in table.shown}
        return plain_cells(columns) if columns else None

    def without_empty(self, rows: "Rows", name: str, problem: str) -> "Rows":
        """Rows with nothing in this column are rejected."""
        from paratope.files.tables.rows import as_text

        cells = as_text(self.table().column(rows, name))
        is_filled = (cells.str.strip_chars() != "").fill_null(False).to_numpy()
        for place in rows.places[~is_filled]:
            self.source.reject(place, problem, rows.unit)
        return rows._replace(frame=rows.frame.filter(is_filled), places=rows.places[is_filled])

    def lacking(self, names: Collection[str]) -> list[str]:
        return [name for name in names if not (self.opened and self.opened.present([name]))]

    def require(self, names: Collection[str]) -> None:
        for name in self.lacking(names):
            if not self.opened:
                raise InputError(f"there is no column {name!r}: the data is not read as a table")
            # An object of a stream may leave out any field, the first one too.
            if not (self.source.skips_bad_lines and self.opened.reader.format == "json"):
                self.opened.find(name)
