"""The alarms of a watch: as records, or as a table in which runs of like ones are folded."""

import io
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from paratope.cli.output import write_records
from paratope.detect.grouping import gist
from paratope.files.atomic import RecordLog
from paratope.files.items import Batch, Items
from paratope.online.monitor import ImmuneMonitor
from paratope.online.observation import WITHOUT_SIGNAL, Alarm
from paratope.runtime.errors import printable

#: However like the last one it is, an alarm gets its own line after a longer pause, or if its score
#: is more than this many times that of the one which is shown.
_LONGEST_PAUSE, _MUCH_WORSE = timedelta(minutes=1), 1.5
_ERASE_LINE = "\r\x1b[K"
_UNUSUAL = "unusual"
#: How the table shows each response: its word, and its colour on a terminal.
_KINDS = {"first": ("new", "\x1b[1;33m"), "secondary": ("known", "\x1b[1;31m")}
_PLAIN_COLOUR = "\x1b[0m"


class _Row(NamedTuple):
    item: int
    name: str | None
    line: int | None
    score: float
    response: str
    late: bool
    cause: str
    reason: str
    time: datetime


class Alarms:
    """Writes alarms to the `log`, with the line and the name that each item had in the stream."""

    def __init__(
        self, log: RecordLog, path: str, format: str, monitor: ImmuneMonitor, *, has_danger: bool
    ) -> None:
        self._log, self._format, self._has_danger, self.count = log, format, has_danger, 0
        self._monitor = monitor
        self._seen, self._fields = monitor.n_items_ + monitor.n_waiting_, list(_Row._fields)
        #: The lines and names of the latest items, for late alarms and those that still wait.
        self._recent: list[tuple[int | None, str | None]] = [(None, None)] * self._depth
        self._table = _Table(log, has_danger=has_danger) if format == "table" else None
        if format == "csv" and log.was_empty:
            log.append(f"{','.join(self._fields)}\n".encode())
        elif format == "csv":
            self._fields = _fields_in(path) or self._fields

    @property
    def _depth(self) -> int:
        return self._monitor.window + self._monitor.n_waiting_

    def write(self, batch: Batch[Items] | None, alarms: list[Alarm]) -> None:
        """The `batch` is what has just been read, if anything has."""
        known = self._recent
        if batch:
            names: Iterable[str | None] = batch.names or repeat(None)
            known += zip(batch.lines.tolist(), names, strict=False)
            self._seen += len(batch)
        if alarms:
            self._write(alarms, known, self._seen - len(known) + 1)
        del known[: len(known) - self._depth]
        self.count += len(alarms)

    def _write(
        self, alarms: list[Alarm], known: list[tuple[int | None, str | None]], first: int
    ) -> None:
        rows, now = [], datetime.now().astimezone().replace(microsecond=0)
        for alarm in alarms:
            line, name = known[alarm.item - first]
            cause = alarm.cause
            if cause == WITHOUT_SIGNAL and not self._has_danger:  # where no item has a signal
                cause = _UNUSUAL
            verdict = alarm.score, alarm.response, alarm.late, cause, alarm.reason
            rows.append(_Row(alarm.item, name or alarm.name, line, *verdict, now))
        if self._table:
            self._table.write(rows)
            return
        records, time = io.BytesIO(), now.isoformat()
        cells = ([time if f == "time" else getattr(row, f) for f in self._fields] for row in rows)
        write_records(records, self._format, self._fields, cells, with_header=False)
        self._log.append(records.getvalue())

    def end_line(self, _: object = None) -> bool:
        """Before anything else is printed. It serves as a filter that lets every remark pass."""
        if self._table:
            self._table.end_run()
        return True


def _fields_in(path: str) -> list[str] | None:
    """Records that are added to a CSV file keep to the columns that it has."""
    if not Path(path).is_file() or path == "-":
        return None
    with Path(path).open("rb") as file:
        fields = file.readline(1000).decode(errors="replace").strip().split(",")
    return fields if set(fields) <= set(_Row._fields) else None


@dataclass
class _Run:
    likeness: tuple[str, ...]
    first: _Row
    last: _Row
    #: How many have followed the first.
    folded: int = 0

    def takes(self, likeness: tuple[str, ...], row: _Row) -> bool:
        is_soon = row.time - self.last.time <= _LONGEST_PAUSE
        return likeness == self.likeness and is_soon and row.score <= _MUCH_WORSE * self.first.score


class _Table:
    """On a terminal, the last line counts the alarms like the one above it, and is redrawn."""

    def __init__(self, log: RecordLog, *, has_danger: bool) -> None:
        self._log, self._has_danger = log, has_danger
        self._run: _Run | None = None
        self._day: date | None = None
        start = f"{'time':<8} {'item':>8} {'score':>7}"
        head = f"{start}  " + (f"{'kind':<11} " if has_danger else "")
        self._usual_start, self._indent = len(start), len(head)
        log.append(f"{head}why\n".encode())

    def write(self, rows: Sequence[_Row]) -> None:
        text, run = "", self._run
        for row in rows:
            likeness = (row.response, gist(row.cause), gist(row.reason))
            if run and run.takes(likeness, row):
                run.last, run.folded = row, run.folded + 1
                continue
            text += f"{self._count(run)}\n" if run and run.folded else ""
            text += self._lines(row)
            run = _Run(likeness, row, row) if self._log.is_terminal else None
        self._run = run
        self._log.append((text + (self._count(run) if run and run.folded else "")).encode())

    def end_run(self) -> None:
        run, self._run = self._run, None
        if run and run.folded:
            self._log.append(b"\n")

    def _count(self, run: _Run) -> str:
        line = f"{_start(run.last)}  and {run.folded:,} more like it, up to this item"
        # A line that wraps could not be redrawn.
        return _ERASE_LINE + line[: shutil.get_terminal_size().columns - 1]

    def _lines(self, row: _Row) -> str:
        day = "" if row.time.date() == self._day else f"{row.time:%F}\n"
        self._day = row.time.date()
        word, colour = _KINDS[row.response]
        kind = f"{word + ', late' if row.late else word:<11} " if self._has_danger else ""
        why = printable(row.reason if row.cause == _UNUSUAL else f"{row.cause}: {row.reason}")
        if self._log.is_terminal:
            kind = f"{colour}{kind}{_PLAIN_COLOUR}"
            width = max(shutil.get_terminal_size().columns - self._indent, 30)
            overhang = " " * (len(_start(row)) - self._usual_start)  # of a long name
            lines = textwrap.wrap(why, width, initial_indent=overhang[: width // 2])
            why = f"\n{' ' * self._indent}".join(lines).lstrip()
        return f"{day}{_start(row)}  {kind}{why}\n"


def _start(row: _Row) -> str:
    return f"{row.time:%H:%M:%S} {printable(row.name or str(row.item)):>8} {row.score:7.2f}"
