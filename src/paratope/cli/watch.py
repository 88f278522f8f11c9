"""`paratope watch`: a monitor on a stream, with its alarms as they come and its state kept safe."""

import io
import shutil
import textwrap
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from paratope.cli.guard import is_file
from paratope.cli.learn import model_of, refuse_learning
from paratope.cli.options import WatchOptions, listed
from paratope.cli.output import format_of, write_records
from paratope.cli.process import stopping_gently
from paratope.cli.reading import reading_of
from paratope.data.encoding import name_key
from paratope.files.atomic import RecordLog, appending
from paratope.files.follow import Follower
from paratope.files.items import ItemFile, Reading
from paratope.files.models import read_model, save
from paratope.files.scoring import batches_for
from paratope.files.stream import Arrivals, ItemStream
from paratope.files.text import Source
from paratope.online.monitor import ImmuneMonitor
from paratope.runtime.errors import InputError, counted, printable, remarks
from paratope.runtime.parallel import check_jobs
from paratope.runtime.progress import report

_COLUMNS = ("item", "name", "line", "score", "response", "late", "cause", "reason")
_WHY_COLUMN = 32
_CHECKPOINT_SECONDS = 5
_SETTINGS = ("window", "danger_level", "max_memory")


def run(options: WatchOptions) -> None:
    check_jobs(options.jobs)
    if not options.state:
        options.refuse(("checkpoint",), "needs --state")
    format = format_of(options, "jsonl")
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
    seconds = _CHECKPOINT_SECONDS if options.checkpoint is None else options.checkpoint
    with appending(options.output) as log:
        _watch(monitor, follower, stream, _Alarms(log, format, monitor), checkpoint, seconds)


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
    if options.state and is_file(options.state):
        monitor = _saved(options.state)
        remarks.info("%s: resumed after %s", options.state, counted(monitor.n_items_, "item"))
    else:
        normal = ItemFile(options.normal, reading)
        if normal.is_model:
            refuse_learning(normal, options)
            if not (options.confirm or options.dismiss):
                options.refuse(("sheet",), "applies to a workbook, and none is read")
        found = read_model(normal.source) if normal.is_model else model_of(normal, options)
        monitor = found if isinstance(found, ImmuneMonitor) else ImmuneMonitor(found, **stated)
        monitor.start()
        monitor.bookmark = None
    _check_unchanged(monitor, options)
    monitor.detector_.n_jobs = options.jobs
    return monitor


def _check_unchanged(monitor: ImmuneMonitor, options: WatchOptions) -> None:
    """A restart may repeat the options that the monitor was made with, but cannot change them."""
    detector = monitor.detector_
    settled = {name: getattr(monitor, name) for name in _SETTINGS}
    settled |= {"false_alarm_rate": detector.false_alarm_rate, "seed": detector.random_state}
    for name, saved in settled.items():
        if getattr(options, name) != saved:
            options.refuse((name,), f"is {saved} in the saved monitor, and cannot be changed")
    if not (schema := getattr(detector, "schema_", None)):
        return
    in_use = {name_key(column.name) for column in schema.columns}
    for name in filter(None, (options.danger, options.id, options.labels, *listed(options.ignore))):
        if name_key(name) in in_use:
            raise InputError(f"the saved model uses the column {name!r}; learn again without it")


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
    def __init__(self, log: RecordLog, format: str, monitor: ImmuneMonitor) -> None:
        self._log, self._format, self.count = log, format, 0
        self._seen = monitor.n_items_
        #: The lines and names of the latest items, for late alarms.
        self._recent = deque([(None, None)] * monitor.window, monitor.window)
        if format == "table":
            log.append(f"{'item':>10} {'score':>7}  {'response':<11} why\n".encode())
        elif format == "csv" and log.was_empty:
            log.append(f"{','.join(_COLUMNS)}\n".encode())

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
        records = io.BytesIO()
        if self._format == "table":
            records.write("".join(map(self._row, rows)).encode())
        else:
            write_records(records, self._format, _COLUMNS, rows, with_header=False)
        self._log.append(records.getvalue())
        self._recent.extend(known[len(self._recent) :])
        self._seen, self.count = self._seen + len(arrivals.lines), self.count + len(rows)

    def _row(self, row: tuple[Any, ...]) -> str:
        item, name, _, score, response, late, cause, reason = row
        kind = f"{response + ', late' * late:<11}"
        if self._log.is_terminal:
            kind = f"\x1b[1;{31 if response == 'secondary' else 33}m{kind}\x1b[0m"
        why = printable(f"{cause}: {reason}")
        if self._log.is_terminal:
            width = max(shutil.get_terminal_size().columns - _WHY_COLUMN, 30)
            why = f"\n{' ' * _WHY_COLUMN}".join(textwrap.wrap(why, width))
        return f"{printable(name or str(item)):>10} {score:7.2f}  {kind} {why}\n"
