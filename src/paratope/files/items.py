"""The items of a file, whatever its kind: to learn from, or to score with a model."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from paratope.data.encoding import Schema
from paratope.data.sequences import Sequences
from paratope.files import sequences
from paratope.files.kinds import event_columns, kind_of, sequence_column, table_format
from paratope.files.models import is_model
from paratope.files.sequences import Batch, Spelling
from paratope.files.tables.layout import TableOptions, find_start, split_sample
from paratope.files.text import PathLike, Source, naming
from paratope.runtime.errors import InputError, counted, remarks

if TYPE_CHECKING:
    from paratope.files.tables.reading import TableFile


@dataclass(frozen=True)
class Reading:
    """What the user states about the files."""

    #: A value of the option --as.
    kind: str | None = None
    encoding: str | None = None
    table: TableOptions = field(default_factory=TableOptions)
    #: Names of columns.
    id: str | None = None
    event: str | None = None
    sequence: str | None = None
    labels: str | None = None
    ignore: Collection[str] = ()
    #: Whether `sequence` is meant for a stream, so that this file may have plain lines.
    is_for_stream: bool = False


class ItemFile:
    def __init__(self, path: PathLike, reading: Reading) -> None:
        self.source, self._reading = Source(path, reading.encoding), reading
        self.name = self.source.name
        self._known: Collection[str] = ()
        self._is_whole = True

    @property
    def is_model(self) -> bool:
        is_named = self.source.suffix in (".npz", ".paratope", ".model")
        return not self.source.path.is_dir() and (is_model(self.source) or is_named)

    @property
    def is_open_as_table(self) -> bool:
        return "table" in vars(self)

    def check_exists(self) -> None:
        """So that a mistyped name does not wait for learning."""
        if not self.source.is_standard_input:
            with naming(self.name):
                self.source.path.stat()

    @cached_property
    def kind(self) -> str:
        reading = self._reading
        stated = "events" if reading.event else "column" if reading.sequence else reading.kind
        is_folder = self.source.path.is_dir() and not self.source.is_standard_input
        if stated == "column" and reading.is_for_stream:
            is_table = not is_folder and kind_of(self.source, TableOptions()) in ("table", "column")
            stated = stated if is_table else reading.kind
        if is_folder:
            if stated in ("table", "events", "column"):
                raise InputError(f"{self.name}: is a folder, not a table")
            return "folder"
        if self.is_model:
            raise InputError(f"{self.name}: is a model file, where data is needed")
        if stated not in (None, "sequences"):
            return "lines" if stated in ("letters", "tokens") else str(stated)
        kind = kind_of(self.source, self._reading.table)
        if kind == "table":
            names, repeats = self._glance()
            if sequence_column(names):
                return "column"
            # NEW may have just one event of each trace so far; normal data would be a table then.
            if (pair := event_columns(names)) and (not self._is_whole or repeats(pair[0])):
                return "events"
        return "lines" if kind == "table" and stated else kind

    @cached_property
    def table(self) -> "TableFile":
        from paratope.files.tables.reading import TableFile  # loads polars

        return TableFile(self.source, self._reading.table, whole=self._is_whole, known=self._known)

    @property
    def extras(self) -> list[str]:
        """The columns of this table that are never features."""
        reading = self._reading
        return self.table.present([*filter(None, (reading.id, reading.labels)), *reading.ignore])

    def normal_items(self) -> Any:
        """All items: a frame for a table, else `Sequences`."""
        items: Any
        if self.kind == "table":
            items = self.table.read(untyped=self.extras)
            found = f"{counted(items.height, 'row')} of {counted(items.width, 'column')}"
        else:
            batch = next(self._sequence_batches(self.kind, None), None)
            items = batch.items if batch else Sequences.of([])
            unit = "letters" if items.tokens is None else "tokens"
            found = f"{counted(len(items), 'sequence')} of {unit}"
        if not len(items) or (self.kind != "table" and not len(items.values)):
            raise InputError(f"{self.name}: has no items, so there is nothing to learn from")
        remarks.info("%s: read %s (--as overrides)", self.name, found)
        return items

    def rows_for(self, schema: Schema) -> Iterator[Batch]:
        self._known, self._is_whole = schema.names or (), False
        if self.source.path.is_dir():
            raise InputError(f"{self.name}: is a folder, but the normal data is a table")
        if self.is_model:
            raise InputError(f"{self.name}: is a model file, where data is needed")
        name_column = self._reading.id and self.table.find(self._reading.id)
        label_column = self.table.present(list(filter(None, [self._reading.labels])))
        for features, cells in self.table.batches(schema, self.extras):
            names = cell_texts(cells[name_column]) if name_column else None
            labels = cell_texts(cells[label_column[0]]) if label_column else None
            if features.height:
                yield Batch(features, names, labels)

    def sequences_for(self, alphabet: Collection[Any], letters: bool) -> Iterator[Batch]:
        self._is_whole = False
        kind = self.kind
        if kind == "table" and table_format(self.source):
            raise InputError(f"{self.name}: is a table, but the normal data is sequences")
        numbers = {str(symbol): symbol for symbol in alphabet if not isinstance(symbol, str)}
        for batch in self._sequence_batches(kind, Spelling.of_alphabet(alphabet, letters)):
            if numbers and batch.items.tokens:  # a model from the library may have numbers
                tokens = [numbers.get(token, token) for token in batch.items.tokens]
                batch = batch._replace(items=replace(batch.items, tokens=tokens))
            if len(batch.items):
                yield batch

    def _sequence_batches(self, kind: str, learnt: Spelling | None) -> Iterator[Batch]:
        source, reading, whole = self.source, self._reading, learnt is None
        if kind == "folder":
            yield sequences.folder_batch(source, learnt or reading.kind, reading.encoding)
        elif kind == "strace":
            yield sequences.strace_batch(source)
        elif kind == "fasta":
            yield from sequences.fasta_batches(source, learnt or Spelling(None), whole)
        elif kind in ("events", "column"):
            label = next(iter(self.table.present(list(filter(None, [reading.labels])))), None)
            if kind == "column":
                yield self._column_batch(learnt, label)
                return
            trace, event = self._event_columns()
            remarks.info("%s: took the events in %r, grouped by %r", self.name, event, trace)
            yield sequences.event_batch(self.table.untyped(), trace, event, label)
        else:
            spelling = learnt or Spelling.of_lines(source.sample, reading.kind)
            yield from sequences.line_batches(source, spelling, whole)

    def _glance(self) -> tuple[list[str], Callable[[str], bool]]:
        """The likely names of the columns, and a test of whether one has repeats."""
        if table_format(self.source):
            return self.table.names, lambda name: self.table.head[name].is_duplicated().any()
        split = split_sample(self.source.sample, self._reading.table)
        names = split.records[find_start(split, self._reading.table.header)[0]].cells

        def repeats(name: str) -> bool:
            rows = (line.split(split.separator) for line in self.source.sample)
            cells = [row[names.index(name)] for row in rows if len(row) == len(names)]
            return len(set(cells)) < len(cells)

        return names, repeats

    def _column_batch(self, learnt: Spelling | None, label: str | None) -> Batch:
        reading, table = self._reading, self.table
        column = table.find(reading.sequence or sequence_column(table.names) or table.names[0])
        frame = table.untyped().frame
        lines = cell_texts(frame[column])
        others = [name for name in table.names if name not in (column, label)]
        named = table.find(reading.id) if reading.id else others[0] if len(others) == 1 else None
        remarks.info("%s: took the sequences from column %r", self.name, column)
        items = (learnt or Spelling.of_lines(lines[:2000], reading.kind)).pack(lines)
        return Batch(items, *(cell_texts(frame[name]) if name else None for name in (named, label)))

    def _event_columns(self) -> tuple[str, str]:
        reading, table = self._reading, self.table
        unused = table.present([*filter(None, [reading.labels]), *reading.ignore])
        names = [name for name in table.names if name not in unused]
        likely = event_columns(names) or (names if len(names) == 2 else (None, None))
        trace, event = reading.id or likely[0], reading.event or likely[1]
        if not (trace and event):
            raise InputError(
                f"{self.name}: name the columns with --id and --event; it has {', '.join(names)}"
            )
        return table.find(trace), table.find(event)


def cell_texts(column: Any) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in column.to_list()]
