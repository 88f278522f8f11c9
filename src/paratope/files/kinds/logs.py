"""Raw logs, whose items are lines or sessions."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from paratope.files.items import Batch, ItemFile, Items
from paratope.files.kinds.base import Detector, Kind, Learning, Normal, files_of
from paratope.files.kinds.log_signs import is_log
from paratope.files.kinds.sequences import SequenceKind
from paratope.files.lines import lines_of
from paratope.files.tables.options import TableOptions
from paratope.files.text import MAX_BYTES, Source, files_below
from paratope.runtime.errors import InputError, counted, remarks

if TYPE_CHECKING:
    from paratope.data.templates.lines import LogLines
    from paratope.detect.logs.sessions import SessionModel, Sessions

#: A folder is one of logs if most of so many files in it are.
_TELLING_FILES = 5


class LogKind(Kind):
    advice = "; a log of another program, or of another job, is new throughout"
    mends_text = True

    def recognises(self, file: ItemFile) -> bool:
        reading, source = file.reading, file.source
        if reading.form:
            return reading.form == "log"
        if reading.table != TableOptions() or reading.id or reading.event or reading.labels:
            return False
        if reading.sequence or reading.time:
            return False
        if not source.is_folder:
            return _looks_like_log(source)
        paths = files_below(source.path)[:_TELLING_FILES]
        logs = sum(_looks_like_log(Source(path, reading.encoding)) for path in paths)
        return 2 * logs > len(paths)

    def normal(self, file: ItemFile, learning: Learning) -> Normal:
        from paratope.detect.logs.model import LogModel

        if "false_alarm_rate" in learning.common:
            raise InputError(
                f"{file.name}: is a log, whose lines are new or not; --false-alarm-rate applies "
                "only with --session"
            )
        _refuse_other_options(file, learning)
        batch = all_lines(file)
        remark_on(file, batch)
        jobs = cast(int, learning.common["n_jobs"])
        return Normal(batch, LogModel(ignore=file.reading.patterns, n_jobs=jobs), dict)

    def batches(self, detector: Detector, file: ItemFile) -> Iterator[Batch[Items]]:
        return _line_batches(file, cast("SessionModel", detector))

    def keys(self, items: Items) -> list[Hashable]:
        return list(cast("LogLines", items).texts())

    def parts(self, path: str) -> list[str]:
        return files_of(path)


class SessionKind(LogKind):
    advice = ""
    keys = SequenceKind.keys

    def recognises(self, file: ItemFile) -> bool:
        if file.reading.session is not None and file.reading.form not in (None, "log"):
            raise InputError(
                f"--session needs a log, so it does not go with --as {file.reading.form}"
            )
        return file.reading.session is not None

    def normal(self, file: ItemFile, learning: Learning) -> Normal:
        from paratope.data.templates.lines import pattern_of
        from paratope.detect.logs.sessions import SessionModel, learn_to_read

        _refuse_other_options(file, learning)
        _refuse_stream(file.reading.is_for_stream)
        stated = pattern_of("--session", file.reading.session).pattern
        model = SessionModel(session=stated, ignore=file.reading.patterns, **learning.common)  # type: ignore[arg-type]
        lines = all_lines(file).items
        try:
            sessions = learn_to_read(model, lines)
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from None
        return Normal(_session_batch(file, model, sessions), model, dict)

    def batches(self, detector: Detector, file: ItemFile) -> Iterator[Batch[Items]]:
        from paratope.detect.logs.sessions import reader_of

        _refuse_stream(file.source.skips_bad_lines)
        model = cast("SessionModel", detector)
        sessions = reader_of(model).read(batch.items for batch in _line_batches(file, model))
        if sessions.ids:
            yield _session_batch(file, model, sessions)
        else:
            remarks.warning("%s: no line has an id that matches %s", file.name, model.pattern_)


def all_lines(file: ItemFile) -> "Batch[LogLines]":
    """Of a log, or of each log in a folder."""
    from paratope.data.templates.lines import LogLines, patterns_of

    patterns_of("--ignore", file.reading.patterns)
    _require_no_columns(file)
    if not file.source.is_folder:
        batch = _batch(file, LogLines.of_bytes(_mended(file.source).all_lines().data), 1)
    else:
        parts, names = list[bytes](), list[str]()
        for path in files_below(file.source.path):
            lines = _mended(Source(path, file.reading.encoding)).all_lines()
            parts.append(lines.data)
            name = path.relative_to(file.source.path).as_posix()
            names += (f"{name}:{number}" for number in range(1, lines.size + 1))
            if sum(map(len, parts)) > MAX_BYTES:
                raise InputError(f"{file.name}: larger than the limit of {MAX_BYTES >> 30} GiB")
        batch = replace(_batch(file, LogLines.of_bytes(b"".join(parts)), 1), names=names)
    if not batch.items.data or batch.items.data.isspace():
        raise InputError(f"{file.name}: has no items, so there is nothing to learn from")
    return batch


def remark_on(file: ItemFile, batch: "Batch[LogLines]") -> None:
    remarks.info("%s: read %s of a log (--as changes that)", file.name, counted(len(batch), "line"))


def _line_batches(file: ItemFile, model: "SessionModel") -> "Iterator[Batch[LogLines]]":
    from paratope.data.templates.lines import LogLines, patterns_of

    file.check_is_data()
    _require_no_columns(file)
    patterns = patterns_of("--ignore", [p for p in file.reading.patterns if p not in model.ignore])
    line = 1
    for data, first, size in _mended(file.source).lines():
        blank = b"\n" * (first - line)  # a stream that was looked at has dropped those at its start
        yield _batch(file, LogLines.of_bytes(blank + data).ignoring(patterns), line)
        line = first + size


def _batch(file: ItemFile, lines: "LogLines", first: int) -> "Batch[LogLines]":
    """Blank lines are items too, so the count of an item is the number of its line."""
    batch = Batch(lines, np.arange(first, first + len(lines)))
    if file.reading.is_for_stream and (field := file.reading.labels):  # a signal of danger
        pattern = re.compile(rf'(?<![\w.]){re.escape(field)}(?:=|": ?)"?([^\s",;}}]*)')
        labels = [found[1] if found else "0" for found in map(pattern.search, lines.texts())]
        batch = replace(batch, labels=labels)
    if not file.reading.shown or file.reading.session:
        return batch
    import polars as pl

    return replace(batch, cells=pl.DataFrame({"line": lines.texts()}))


def _session_batch(file: ItemFile, model: "SessionModel", sessions: "Sessions") -> Batch[Items]:
    strays = f"; {counted(sessions.strays, 'line')} had no id" if sessions.strays else ""
    found = counted(len(sessions.ids), "session")
    remarks.info("%s: read %s by the id %s%s", file.name, found, model.pattern_, strays)
    return Batch(sessions.sequences, sessions.last_lines + 1, sessions.ids)


def _looks_like_log(source: Source) -> bool:
    return not source.is_binary and is_log(source.path.name, lines_of(source.opening()))


def _mended(source: Source) -> Source:
    if source.is_folder or source.is_binary:
        raise InputError(
            f"{source.name}: is {'a folder' if source.is_folder else 'a binary file'}, not a log"
        )
    source.mend_text()
    return source


def _require_no_columns(file: ItemFile) -> None:
    """What --ignore names are patterns here, and --show can name only the line itself."""
    reading = file.reading
    allowed = {*reading.ignore, reading.labels, "line"}
    file.require([name for name in (*reading.required, reading.id) if name and name not in allowed])
    file.reading = replace(reading, ignore=(), required=())


def _refuse_other_options(file: ItemFile, learning: Learning) -> None:
    if learning.repertoire or learning.keep:
        raise InputError(
            f"{file.name}: is read as a log, to which -n, -r, --rule and --keep do not apply; "
            "--as tokens and --as table read it otherwise"
        )


def _refuse_stream(is_stream: bool) -> None:
    if is_stream:
        raise InputError("a stream does not say when a session has ended; use paratope detect")
