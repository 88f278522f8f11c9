"""The cases of a table of events, each with its activities in the order of time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from paratope.data.cases import Cases
from paratope.data.frames import DATE
from paratope.data.sequences import Sequences
from paratope.data.times import ticks_in_a_second
from paratope.detect.check.categories import listed
from paratope.files.items import Batch, ItemFile
from paratope.files.kinds.event_columns import EventColumns
from paratope.files.kinds.event_order import in_order, usual_places
from paratope.files.tables.options import TableRecipe
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.errors import InputError, remarks

if TYPE_CHECKING:
    import polars as pl

    from paratope.files.tables.rows import Rows


@dataclass(frozen=True)
class EventRecipe:
    """How the normal log was read, and so how the next is. A model file holds it."""

    columns: EventColumns = field(default_factory=EventColumns)
    #: The order of day and month in each column, which holds for files of this separator.
    spellings: Mapping[str, str] = field(default_factory=dict)
    separator: str | None = None
    #: In the order in which they usually come.
    activities: Sequence[str] = ()

    @classmethod
    def restored(cls, saved: object) -> Self | None:
        match saved:
            case {
                "columns": [*columns],
                "spellings": {**spellings},
                "separator": str() | None as separator,
                "activities": [*activities],
            } if len(columns) == len(EventColumns._fields):
                return cls(
                    EventColumns(*(str(name) if name else None for name in columns)),
                    {str(name): str(order) for name, order in spellings.items()},
                    separator,
                    list(map(str, activities)),
                )
        return None


def read_cases(
    file: ItemFile, case: str, activity: str, learnt: EventRecipe | None
) -> tuple[Batch[Sequences], EventRecipe]:
    """All cases, in the order in which the file first has them."""

    table = file.table()
    case, activity = table.find(case), table.find(activity)
    label = next(iter(table.present([file.reading.labels])), None)
    others = [name for name in table.names if name not in (case, activity, *file.extras)]
    columns = _columns(file, others, learnt)
    rows = _rows(file, case, activity, list(filter(None, [label, *columns])))
    timing = _Timing(file, rows, columns, learnt or EventRecipe())
    rows = timing.rows
    if not len(rows.places):
        return Batch(Sequences.of_tokens([]), rows.places), EventRecipe()

    owners, names = _numbered(_texts(rows, case))
    codes, tokens = _numbered(_activities(rows, activity, columns.lifecycle), is_sorted=True)
    places = {name: place for place, name in enumerate(learnt.activities if learnt else ())}
    usual = np.array([places.get(token, np.nan) for token in tokens]) if places else None
    order = in_order(owners, codes, timing.keys, usual)
    resources, resource_names = None, list[str]()
    if columns.resource and (cells := _texts(rows, columns.resource)).count():
        resources, resource_names = _numbered(cells)
    times, starts, resources = (
        None if each is None else each[order] for each in (timing.times, timing.starts, resources)
    )
    offsets = offsets_of(np.bincount(owners))
    cases = Cases(codes[order], offsets, tokens, times, starts, resources, tuple(resource_names))

    labels = None
    if label:
        labels = _labels(file, _texts(rows, label).fill_null("")[order], offsets, names)
    used = [*timing.used, columns.resource, columns.lifecycle]
    _remark(file, case, activity, timing.used, columns.resource if resource_names else None)
    if not learnt and (unused := [name for name in others if name not in used]):
        remarks.info("%s: did not use %s", file.name, listed(unused))
    ranks = usual_places(owners[order], cases.values, np.arange(len(order)))
    ranked = [tokens[code] for code in np.argsort(ranks, kind="stable")]
    recipe = EventRecipe(columns, timing.spellings, rows.separator, ranked)
    lines = np.maximum.reduceat(rows.places[order], offsets[:-1])
    return Batch(cases, lines, names, labels), recipe


def _labels(file: ItemFile, cells: "pl.Series", offsets: Array, names: list[str]) -> list[str]:
    """One for each case, from those of its events, which start at the `offsets`."""
    firsts, owners = cells[offsets[:-1]], np.repeat(np.arange(len(names)), np.diff(offsets))
    if (is_mixed := cells != firsts[owners]).any():
        mixed = names[owners[is_mixed.arg_true()[0]]]
        raise InputError(f"{file.name}: the rows of {mixed!r} have different labels")
    return firsts.cast(str).to_list()


def _columns(file: ItemFile, others: list[str], learnt: EventRecipe | None) -> EventColumns:
    """Those of the normal log, or else what this one has in their roles."""
    own = EventColumns.among(others)
    if not learnt:
        return own
    found = (
        next((name for name in file.table().present([known]) if name in others), guessed)
        for known, guessed in zip(learnt.columns, own, strict=True)
    )
    columns = EventColumns(*found)
    has_start = learnt.columns.start and columns.start != columns.time
    return columns if has_start or not learnt.columns.time else columns._replace(start=None)


def _rows(file: ItemFile, case: str, activity: str, others: list[str]) -> "Rows":
    """Just these columns, so that a wide log takes little memory."""
    import polars as pl

    from paratope.files.tables.rows import Rows

    table, parts = file.table(), []
    for rows in table.reader.rows():
        for name in (case, activity):
            rows = file.without_empty(rows, name, f"column {name!r} is empty")
        frame = pl.DataFrame({n: _plain(table.column(rows, n)) for n in (case, activity, *others)})
        parts.append(rows._replace(frame=frame))
    if not parts:
        empty = pl.DataFrame(schema=dict.fromkeys([case, activity, *others], str))
        return Rows(empty, file.name, np.arange(0))
    frame = pl.concat([rows.frame for rows in parts], how="vertical_relaxed")
    return parts[0]._replace(frame=frame, places=np.concatenate([rows.places for rows in parts]))


def _plain(cells: "pl.Series") -> "pl.Series":
    """Dates or text, so that the batches of a file agree in their types."""
    import polars as pl

    from paratope.files.tables.rows import as_text

    if cells.dtype in (pl.Date, pl.Datetime, pl.Null):
        return cells
    return cells.cast(str) if cells.dtype == pl.Time else as_text(cells)


def _texts(rows: "Rows", name: str) -> "pl.Series":
    return rows.frame[name].cast(str).str.strip_chars().replace("", None)


def _numbered(cells: "pl.Series", *, is_sorted: bool = False) -> tuple[Array, list[str]]:
    """-1 stands for an empty cell."""
    import polars as pl

    distinct = cells.drop_nulls().unique(maintain_order=True)
    distinct = distinct.sort() if is_sorted else distinct
    codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
    return codes.to_numpy(), distinct.to_list()


def _activities(rows: "Rows", activity: str, lifecycle: str | None) -> "pl.Series":
    """An event that does not complete its activity is a step of its own, as "Approve (start)"."""
    names = _texts(rows, activity)
    if not lifecycle:
        return names
    stages = _texts(rows, lifecycle).str.to_lowercase().replace(["complete", "completed"], None)
    return names + (" (" + stages + ")").fill_null("")


class _Timing:
    """The `keys` put events in order. Those that are dates also give `times` and `starts`.

    `rows` lacks those whose time cannot be read, where bad lines are skipped.
    """

    def __init__(
        self, file: ItemFile, rows: "Rows", columns: EventColumns, learnt: EventRecipe
    ) -> None:
        from paratope.files.tables.columns import ColumnTyper
        from paratope.files.tables.spellings import Spellings

        ordering = columns.time, columns.start, columns.date, columns.position
        names = [name for name in ordering if name and rows.frame[name].count()]
        known = TableRecipe(spellings=learnt.spellings, separator=learnt.separator)
        spellings = Spellings(file.reading.table, known)
        typer = ColumnTyper(spellings, {}, [name for name in names if name == columns.position])
        self._cells, faults = typer.typed(rows, dict.fromkeys(names))
        if problems := {row: each.problem(row) for each in faults for row in each.is_at.arg_true()}:
            for row in sorted(problems):
                problem = problems[row].partition("; mend")[0]  # without the advice for tables
                file.source.reject(rows.places[row], problem, rows.unit)
            kept = np.setdiff1d(np.arange(len(rows.places)), list(problems))
            rows = rows._replace(frame=rows.frame[kept], places=rows.places[kept])
            self._cells = typer.typed(rows, dict.fromkeys(names))[0]
        self.rows, self._kinds, self.spellings = rows, typer.kinds, spellings.settled
        self._find_keys(columns)

    def _find_keys(self, columns: EventColumns) -> None:
        self.times, self.starts = self._moments(columns.time), self._moments(columns.start)
        keys = {columns.start: self.starts, columns.time: self.times}
        if self.times is None:
            numbers, days = self._numbers(columns.time), self._moments(columns.date)
            if self._is_clock(columns.time):  # which alone says nothing of the order
                self.times = None if days is None or numbers is None else days + numbers
                keys = {columns.time: self.times, columns.date: days}
            else:
                keys = {columns.date: days, columns.time: numbers}
            self.starts = None
        elif self.starts is not None:
            keys[columns.start] = np.where(np.isnan(self.starts), self.times, self.starts)
        keys[columns.position] = self._numbers(columns.position)
        self.used = [name for name, key in keys.items() if name and key is not None]
        self.keys = [key for key in keys.values() if key is not None]

    def _moments(self, name: str | None) -> Array | None:
        """In seconds since 1970."""
        import polars as pl

        if name and self._kinds.get(name) == DATE and self._cells[name].dtype.is_temporal():
            return self._cells[name].dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
        if (numbers := self._numbers(name)) is None:
            return None
        middle = float(np.nanmedian(numbers))
        ticks = ticks_in_a_second(middle, middle)
        return numbers / ticks if ticks else None

    def _numbers(self, name: str | None) -> Array | None:
        cells = self._cells.get(name or "")
        is_numeric = cells is not None and cells.dtype.is_numeric() and cells.count()
        return cells.cast(float).to_numpy() if cells is not None and is_numeric else None

    def _is_clock(self, name: str | None) -> bool:
        return bool(name in self._cells and _texts(self.rows, name).str.contains(":").any())


def _remark(
    file: ItemFile, case: str, activity: str, order: list[str], resource: str | None
) -> None:
    text = f"took the events in {activity!r}, grouped by {case!r}"
    text += f", in the order of {' and '.join(map(repr, order)) or 'the file'}"
    remarks.info("%s: %s%s", file.name, text, f", done by {resource!r}" if resource else "")
