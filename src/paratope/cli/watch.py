"""`paratope watch`: a monitor on a stream, with its alarms as they come and its state kept safe."""

import time
from contextlib import closing, suppress
from dataclasses import replace

from paratope.cli.alarms import Alarms
from paratope.cli.guard import is_file
from paratope.cli.learn import LIVE_DELAY, detector_of, refuse_learning
from paratope.cli.options import WatchOptions
from paratope.cli.output import format_of
from paratope.cli.process import stopping_gently
from paratope.cli.reading import reading_of
from paratope.data.model import parameters_of
from paratope.files.atomic import appending
from paratope.files.follow import Follower
from paratope.files.items import ItemFile, Reading
from paratope.files.kinds import kind_of
from paratope.files.models import read_model, save
from paratope.files.scoring import batches_for
from paratope.files.signals import Signals
from paratope.files.text import Source
from paratope.online.monitor import ImmuneMonitor, wait_of
from paratope.runtime.errors import InputError, counted, remarks
from paratope.runtime.parallel import check_jobs
from paratope.runtime.progress import report

_CHECKPOINT_SECONDS = 5
_SETTINGS = ("window", "danger_level", "max_memory")


class _Stopped(Exception):
    pass


def run(options: WatchOptions) -> None:
    check_jobs(options.jobs)
    if not options.state:
        options.refuse(("checkpoint",), "needs --state")
    format = format_of(options, "jsonl")
    ItemFile(options.new, Reading()).check_exists()
    reading = reading_of(options, options.labels)
    reading = replace(
        reading, ignore=[*reading.extras, *filter(None, [options.danger])], is_for_stream=True
    )
    monitor = _monitor(options, reading)
    kind_of(monitor.detector_).check_unused(monitor.detector_, reading.extras)
    _instruct(monitor, options, reading)
    watch = _Watch(monitor, options, reading)
    watch.checkpoint()
    report(None)
    with appending(options.output) as log:
        alarms = Alarms(log, options.output, format, monitor, has_danger=watch.has_danger)
        remarks.addFilter(alarms.end_line)
        try:
            watch.run(alarms)
        finally:
            remarks.removeFilter(alarms.end_line)


class _Watch:
    def __init__(self, monitor: ImmuneMonitor, options: WatchOptions, reading: Reading) -> None:
        self._monitor, self._state, self._has_read = monitor, options.state, False
        self._seconds = _CHECKPOINT_SECONDS if options.checkpoint is None else options.checkpoint
        self._follower = Follower(options.new, options.encoding, options.follow, self._pause)
        self._follower.mends_text = kind_of(monitor.detector_).mends_text
        bookmark = monitor.bookmark if isinstance(monitor.bookmark, dict) else {}
        if options.new != "-" and bookmark.get("place"):
            self._follower.place, self._follower.header = bookmark["place"], bookmark.get("header")
        self._signals = Signals(danger := options.danger or bookmark.get("danger"))
        self.has_danger = bool(danger)
        if rate := monitor.detector_.false_alarm_rate_:
            remarks.info(
                "expect up to %.3g%% of normal items to look unusual by chance", 100 * rate
            )
        if not danger:
            remarks.info(
                "every unusual item raises an alarm; to let harmless changes become normal, "
                "name a column that shows harm with --danger"
            )
        if wait := wait_of(monitor):
            advice = f"; for earlier alarms, learn again with --delay {LIVE_DELAY}"
            is_long = monitor.delay_ > LIVE_DELAY
            remarks.info("each row is judged only after %s%s", wait, advice * is_long)
        # The signal of a stream is read as the label of a file is.
        needed = list(filter(None, [danger, reading.id]))
        others = [name for name in reading.ignore if name not in needed]
        self._reading = replace(reading, labels=danger, ignore=others, required=needed)

    def run(self, alarms: Alarms) -> None:
        monitor, follower, first = self._monitor, self._follower, self._monitor.n_items_
        with stopping_gently() as self._is_stopped:
            with suppress(_Stopped), closing(iter(follower)) as sources:
                for source in sources:
                    self._observe(source, alarms)
            if not self._state:  # else they wait in it for the rest of the stream
                alarms.write(None, monitor.finish().alarms())
            self.checkpoint()
        counts = [counted(monitor.n_items_ - first, "item"), counted(alarms.count, "alarm")]
        counts.append(counted(follower.bad_lines, "malformed line"))
        if self._signals.bad:
            counts.append(counted(self._signals.bad, "invalid danger value"))
        if monitor.n_waiting_:
            counts.append(f"{monitor.n_waiting_:,} saved to be judged on the next run")
        remarks.info("%s", ", ".join(counts))
        if follower.bad_lines and not self._has_read:
            raise InputError("no line of the stream could be read")

    def _observe(self, source: Source, alarms: Alarms) -> None:
        monitor, start = self._monitor, self._follower.first_new_line(source)
        file = ItemFile(source, self._reading)
        for read in batches_for(monitor.detector_, file, may_be_empty=True):
            self._has_read = True
            if batch := read.from_line(start):
                observation = monitor.observe(batch.items, self._signals.of(batch, source))
                # Alarms go out before the state, so a crash may repeat some but loses none.
                alarms.write(batch, observation.alarms())
                self._follower.passed(source, int(batch.lines.max()))
            self._pause()

    def _pause(self) -> None:
        is_due = time.monotonic() >= self._saved_at + self._seconds
        if is_due and self._saved_items < self._items_read:
            self.checkpoint()
        if self._is_stopped():
            raise _Stopped

    def checkpoint(self) -> None:
        if self._state:
            self._monitor.bookmark = {
                "place": self._follower.place,
                "header": self._follower.header,
                "danger": self._signals.column,
            }
            save(self._monitor, self._state)
        self._saved_at, self._saved_items = time.monotonic(), self._items_read

    @property
    def _items_read(self) -> int:
        return self._monitor.n_items_ + self._monitor.n_waiting_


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
        found = read_model(normal.source) if normal.is_model else detector_of(normal, options)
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
    settled |= {"delay": parameters_of(detector).get("max_delay")}
    for name, saved in settled.items():
        if getattr(options, name) != saved:
            remedy = "leave the option out, or start from normal data with a new --state file"
            problem = f"is {saved} in the saved monitor, and cannot be changed; {remedy}"
            options.refuse((name,), problem)


def _saved(path: str) -> ImmuneMonitor:
    if not isinstance(monitor := read_model(Source(path)), ImmuneMonitor):
        raise InputError(f"{path}: is a model, but not a --state file of paratope watch")
    return monitor


def _instruct(monitor: ImmuneMonitor, options: WatchOptions, reading: Reading) -> None:
    for path in options.import_memory or ():
        monitor.import_memory(_saved(path))
    for name, teach in ((options.dismiss, monitor.dismiss), (options.confirm, monitor.confirm)):
        for batch in batches_for(monitor.detector_, ItemFile(name, reading)) if name else ():
            teach(batch.items)
