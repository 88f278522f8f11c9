"""`paratope watch`: a monitor on a stream, with its alarms as they come and its state kept safe."""

import shutil
import sys
import textwrap
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from paratope.cli.guard import is_file
from paratope.cli.learn import model_of
from paratope.cli.options import WatchOptions
from paratope.cli.output import format_of, write_records
from paratope.cli.process import stopping_gently
from paratope.cli.reading import reading_of
from paratope.files.atomic import remove_drafts
from paratope.files.follow import Follower
from paratope.files.items import ItemFile, Reading
from paratope.files.models import read_model, save
from paratope.files.scoring import batches_for
from paratope.files.stream import Arrivals, ItemStream
from paratope.files.text import Source, naming
from paratope.online.monitor import ImmuneMonitor
from paratope.runtime.errors import InputError, counted, printable, remarks
from paratope.runtime.progress import report

_COLUMNS = ("item", "name", "line", "score", "response", "late", "cause", "reason")
_WHY_COLUMN = 32
_CHECKPOINT_SECONDS = 5
_SETTINGS = ("window", "danger_level", "max_memory")


def run(options: WatchOptions) -> None:
    ItemFile(options.new, Reading()).check_exists()
    reading = reading_of(options, options.labels)
    reading = replace(
        reading, ignore=(*reading.ignore, *filter(None, [options.danger])), is_for_stream=True
    )
    monitor = _monitor(options, reading)
    _instruct(monitor, options, reading)
    bookmark = monitor.bookmark if isinstance(monitor.bookmark, dict) else {}
    options = replace(options, danger=options.danger or bookmark.get("danger"))
    follower = Follower(
        options.new, options.follow, bookmark.get("place") if options.new != "-" else None
    )
    stream = ItemStream(follower.name, monitor.detector_, reading, options.danger)
    if follower.place and bookmark.get("header"):
        stream.reader.read_header(bookmark["header"])
    if not options.danger:
        remarks.info("without --danger, all that is foreign alarms, and nothing is learnt")

    def checkpoint() -> None:
        if options.state:
            monitor.bookmark = {
                "place": follower.place,
                "header": stream.reader.header,
                "danger": options.danger,
            }
            save(monitor, options.state)

    checkpoint()
    report(None)
    format = format_of(options, "jsonl")
    seconds = _CHECKPOINT_SECONDS if options.checkpoint is None else options.checkpoint
    with naming(options.output or "standard output"):
        file: Any = Path(options.output).open("ab") if options.output else sys.stdout.buffer  # noqa: SIM115
        try:
            _watch(monitor, follower, stream, _Alarms(file, format, monitor), checkpoint, seconds)
        finally:
            if options.output:
                file.close()


def _watch(
    monitor: ImmuneMonitor,
    follower: Follower,
    stream: ItemStream,
    alarms: "_Alarms",
    checkpoint: Callable[[], None],
    seconds: float,
) -> None:
    first, saved_at, is_saved = monitor.n_items_, time.monotonic(), True
    with stopping_gently() as is_stopped:
        for lines in follower:
            if arrivals := stream.arrivals(lines):
                alarms.write(arrivals, monitor.observe(arrivals.items, arrivals.danger).alarms())
            # Alarms go out first, so a crash may repeat some but loses none.
            is_saved = is_saved and not lines.lines
            if not is_saved and time.monotonic() >= saved_at + seconds:
                checkpoint()
                saved_at, is_saved = time.monotonic(), True
            if is_stopped():
                break
        checkpoint()
    counts = [counted(monitor.n_items_ - first, "item"), counted(alarms.count, "alarm")]
    counts += [counted(stream.reader.malformed, "malformed line")]
    counts += [counted(stream.bad_signals, "bad signal")] * bool(stream.bad_signals)
    remarks.info("%s", ", ".join(counts))


def _monitor(options: WatchOptions, reading: Reading) -> ImmuneMonitor:
    stated = {name: value for name in _SETTINGS if (value := getattr(options, name)) is not None}
    if options.state:
        remove_drafts(options.state)
    if options.state and is_file(options.state):
        monitor = _saved(options.state)
        remarks.info("%s: resumed after %s", options.state, counted(monitor.n_items_, "item"))
        stated |= {"false_alarm_rate": options.false_alarm_rate} if options.false_alarm_rate else {}
    else:
        normal = ItemFile(options.normal, reading)
        found = read_model(normal.source) if normal.is_model else model_of(normal, options)
        monitor = found if isinstance(found, ImmuneMonitor) else ImmuneMonitor(found, **stated)
        monitor._check_fitted()
        monitor.bookmark = None
    for name, value in stated.items():
        if (saved := getattr(monitor.detector_ if name[0] == "f" else monitor, name)) != value:
            raise InputError(
                f"--{name.replace('_', '-')} is {saved} in the saved monitor, for good"
            )
    schema = getattr(monitor.detector_, "schema_", None)
    if (
        schema
        and options.danger
        and options.danger.casefold() in (c.name.casefold() for c in schema.columns)
    ):
        raise InputError(
            f"the saved model uses the column {options.danger!r}; learn again without it"
        )
    monitor.detector_.n_jobs = options.jobs
    return monitor


def _saved(path: str) -> ImmuneMonitor:
    if not isinstance(monitor := read_model(Source(path)), ImmuneMonitor):
        raise InputError(f"{path}: is a model, but not the state of a monitor")
    return monitor


def _instruct(monitor: ImmuneMonitor, options: WatchOptions, reading: Reading) -> None:
    for path in options.import_memory or ():
        monitor.import_memory(_saved(path))
    for name, teach in ((options.dismiss, monitor.dismiss), (options.confirm, monitor.confirm)):
        for batch in batches_for(monitor.detector_, ItemFile(name, reading)) if name else ():
            teach(batch.items)


class _Alarms:
    def __init__(self, file: BinaryIO, format: str, monitor: ImmuneMonitor) -> None:
        self._file, self._format, self.count = file, format, 0
        self._seen = monitor.n_items_
        #: The lines and names of the latest items, for late alarms.
        self._recent = deque([(None, None)] * monitor.window, monitor.window)
        if format == "table":
            file.write(f"{'item':>10} {'score':>7}  {'response':<11} why\n".encode())
        elif format == "csv" and not (file.seekable() and file.tell()):
            write_records(file, format, _COLUMNS, [])
        file.flush()

    def write(self, arrivals: Arrivals, alarms: list[Any]) -> None:
        known: list[Any] = [*self._recent, *zip(arrivals.lines, arrivals.names, strict=True)]
        first, rows = self._seen - len(self._recent) + 1, []
        for alarm in alarms:
            line, name = known[alarm.item - first]
            name = None if name is None else str(name).strip()
            rows.append(
                (
                    alarm.item,
                    name,
                    line,
                    alarm.score,
                    alarm.response,
                    alarm.late,
                    alarm.cause,
                    alarm.reason,
                )
            )
        if self._format == "table":
            self._file.write("".join(map(self._row, rows)).encode())
        else:
            write_records(self._file, self._format, _COLUMNS, rows, with_header=False)
        self._file.flush()
        self._recent.extend(known[len(self._recent) :])
        self._seen, self.count = self._seen + len(arrivals.lines), self.count + len(rows)

    def _row(self, row: tuple[Any, ...]) -> str:
        item, name, _, score, response, late, cause, reason = row
        kind = f"{response + ', late' * late:<11}"
        if self._file.isatty():
            kind = f"\x1b[1;{31 if response == 'secondary' else 33}m{kind}\x1b[0m"
        why = printable(f"{cause}: {reason}")
        if self._file.isatty():
            width = max(shutil.get_terminal_size().columns - _WHY_COLUMN, 30)
            why = f"\n{' ' * _WHY_COLUMN}".join(textwrap.wrap(why, width))
        return f"{printable(name or str(item)):>10} {score:7.2f}  {kind} {why}\n"
