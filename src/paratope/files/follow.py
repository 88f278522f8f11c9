"""A file that grows and may be rotated, as the sources that it is read from in turn."""

import os
import re
import threading
import time
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from paratope.files.tables.formats import declared_format
from paratope.files.text import PAUSE_SECONDS, Source, naming
from paratope.runtime.errors import counted, remarks

_BLOCK, _TELLING_BYTES = 1 << 20, 1024
#: So many renamed files stay open for late writes. After this silence, a half line is all there is.
_MOST_OPEN_FILES, _QUIET_SECONDS = 16, 5

#: How many bytes of a file were read, the first line that is not done, and a checksum.
Place = tuple[int, int, int]


class _Part(Source):
    """One file of the stream, kept open. Its lines pause when another file has more."""

    def __init__(self, follower: "Follower", path: Path) -> None:
        super().__init__(follower.path, follower.encoding, skips_bad_lines=True)
        if follower.mends_text:
            self.mend_text()
        self._follower, self.file, self.name = follower, FileIO(path), str(path)
        self.offset = self.checksum = self.largest = 0
        self.next_line, self.is_cut_off = 1, False

    @property
    def is_live(self) -> bool:
        return self._follower.follows

    @property
    def status(self) -> os.stat_result:
        return os.fstat(self.file.fileno())

    @property
    def has_news(self) -> bool:
        is_unread = not self.is_cut_off and self.status.st_size > self.offset
        return is_unread or bool(self._splitter.waiting and self._has_ended())

    def is_in(self, file: FileIO) -> bool:
        """The bytes just before the offset tell a file even after it was copied."""
        return _checksum(file, self.offset) == self.checksum

    def restarted(self) -> "_Part":
        vars(self).pop("head", None)
        self._start_reading()
        return self

    def _has_ended(self) -> bool:
        if self._is_whole or self.is_cut_off or not self._follower.follows:
            return True
        is_renamed = self is not self._follower.parts[-1]
        return is_renamed and time.time() > self.status.st_mtime + _QUIET_SECONDS

    def _read_blocks(self) -> Iterator[bytes]:
        follower = self._follower
        while True:
            with follower.lock, naming(self.name):
                follower.look()
                self.file.seek(self.offset)
                block = b"" if self.is_cut_off else self.file.read(_BLOCK)
                if block and self.is_in(self.file):  # or it was emptied just now
                    self.offset += len(block)
                    self.checksum = _checksum(self.file, self.offset)
                elif block:
                    follower.cut_off(self)
                    continue
            if block:
                yield block
            elif self._has_ended() or any(p.has_news for p in follower.parts if p is not self):
                return
            else:
                follower.wait()


class Follower:
    """Reads `path`, or standard input for ``-``. If it `follows`, a file has no end.

    With the `place` and the `header` of an earlier run, it goes on from there.
    """

    def __init__(
        self, path: str, encoding: str | None, follows: bool, on_idle: Callable[[], None]
    ) -> None:
        self.path, self.encoding, self.follows, self._on_idle = path, encoding, follows, on_idle
        self.place: Place | None = None
        self.header: str | None = None
        #: As for `Source.mend_text`.
        self.mends_text = False
        self.parts, self.lock = list[_Part](), threading.Lock()
        self._seen: set[tuple[int, int, int]] = set()
        self._pipes: list[Source] = []
        self._bad_lines_of_closed = 0

    @property
    def bad_lines(self) -> int:
        return self._bad_lines_of_closed + sum(s.bad_lines for s in (*self._pipes, *self.parts))

    def first_new_line(self, source: Source) -> int:
        return source.next_line if isinstance(source, _Part) else 1

    def passed(self, source: Source, line: int) -> None:
        """Note that the item on this line, and all before it, have been dealt with."""
        if isinstance(source, _Part):
            source.next_line = line + 1
            if not any(part.next_line > 1 for part in self.parts[self.parts.index(source) + 1 :]):
                self.place = source.offset, source.next_line, source.checksum
                self.header = source.header

    def __iter__(self) -> Generator[Source, None, None]:
        """Each source has something in it, and is to be read to its end."""
        is_file = self.path != "-" and Path(self.path).is_file()
        for source in self._parts() if is_file else [self._pipe()]:
            if source.is_binary or any(map(str.strip, source.peek(bool))):
                yield source

    def _pipe(self) -> Source:
        pipe = Source(self.path, self.encoding, skips_bad_lines=True)
        self.place, self._pipes, pipe.on_idle = None, [pipe], self._on_idle
        if self.mends_text:
            pipe.mend_text()
        return pipe

    def _parts(self) -> Iterator[Source]:
        is_done = threading.Event()
        try:
            with naming(self.path):
                self._resume()
            if self.follows:  # so that no file comes and goes while the reader is behind
                threading.Thread(target=self._keep_looking, args=[is_done], daemon=True).start()
            while (part := next((p for p in self.parts if p.has_news), None)) or self.follows:
                if not part:
                    self.wait()
                    continue
                part.header = part.header or self.header
                yield part.restarted() if part.offset else self._skipping(part.restarted())
                self.header = part.header
                with self.lock:
                    while len(self.parts) > _MOST_OPEN_FILES and not self.parts[0].has_news:
                        oldest = self.parts.pop(0)
                        oldest.file.close()
                        self._bad_lines_of_closed += oldest.bad_lines
        finally:
            is_done.set()
            with self.lock:
                for part in self.parts:
                    part.file.close()

    def _skipping(self, part: _Part) -> _Part:
        """The last item that was dealt with is read again, since it may span several lines."""
        if part.next_line > 2 and not part.is_binary:
            format = declared_format(part)
            if not format or (format == "json" and part.peek(bool)[0].lstrip()[:1] != "["):
                part.skip(range(1, part.next_line - 1))
        return part

    def wait(self) -> None:
        time.sleep(PAUSE_SECONDS)
        self._on_idle()

    def look(self) -> None:
        """Open the files that a rotation has made. The caller holds the lock."""
        part = self.parts[-1]
        with suppress(FileNotFoundError):
            status = Path(self.path).stat()
            if os.path.samestat(status, part.status) and not part.is_cut_off:
                if status.st_size >= part.largest and part.is_in(part.file):
                    part.largest = status.st_size
                    return
                self.cut_off(part)
            if self.follows:
                self._open([path for path in self._rotated() if _identity(path) not in self._seen])
                remarks.info("%s: was rotated; the new file is read next", self.path)

    def cut_off(self, part: _Part) -> None:
        """The file was emptied. Its rest may be in a copy."""
        copies = [path for path in self._rotated() if _identity(path) not in self._seen]
        size = 0
        if copy := next((path for path in copies if self._holds(path, part)), None):
            part.file.close()
            part.file, size = FileIO(copy), copy.stat().st_size
        part.is_cut_off = not copy
        if (lost := part.largest - max(part.offset, size)) > 0:
            remarks.warning(
                "%s: was emptied before it was read to its end, and at least %s were lost",
                *(part.name, counted(lost, "byte")),
            )

    def _keep_looking(self, is_done: threading.Event) -> None:
        while not is_done.wait(PAUSE_SECONDS / 2):
            with self.lock, suppress(OSError):  # which the reader meets too, and reports
                if not is_done.is_set():
                    self.look()

    def _resume(self) -> None:
        paths, line = [*self._rotated(), Path(self.path)], 1
        last = _Part(self, paths[-1])
        last.file.close()
        last.offset, line, last.checksum = self.place or (0, 1, 0)
        holders = [index for index, path in enumerate(paths) if self._holds(path, last)]
        if not holders:
            remarks.warning(
                "%s: is not the file that was read before, whose rest after line %d is not seen",
                *(self.path, line - 1),
            )
        self._open(paths[holders[-1] : -1] if holders else [])
        self.parts[0].next_line = line if holders else 1

    def _open(self, rotated: list[Path]) -> None:
        for path in [*rotated, Path(self.path)]:
            open_parts = (part for part in self.parts if not part.is_cut_off)
            if not any(os.path.samestat(path.stat(), part.status) for part in open_parts):
                self.parts.append(_Part(self, path))
        self._seen = set(map(_identity, self._rotated()))

    def _rotated(self) -> list[Path]:
        """The files named as log.1, log-20240131 or log.1.csv are, oldest first."""
        path = Path(self.path)
        stem, suffix, mark = re.escape(path.stem), re.escape(path.suffix), r"[-_.]\d[-_.:T\d]*"
        name = re.compile(rf"{stem}({suffix}({mark}|\.old)|{mark}{suffix})")
        with suppress(OSError):
            found = [each for each in path.parent.iterdir() if name.fullmatch(each.name)]
            found.sort(reverse=True)  # of two that are equally old, the higher number came first
            return sorted(filter(Path.is_file, found), key=lambda each: each.stat().st_mtime_ns)
        return []

    @staticmethod
    def _holds(path: Path, part: _Part) -> bool:
        with FileIO(path) as file:
            return part.is_in(file)


def _identity(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _checksum(file: FileIO, offset: int) -> int:
    file.seek(max(offset - _TELLING_BYTES, 0))
    return zlib.crc32(file.read(min(offset, _TELLING_BYTES)))
