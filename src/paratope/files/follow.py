"""Lines as they arrive: on standard input, or in a file that grows and may be rotated."""

import os
import select
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from paratope.files.text import naming
from paratope.runtime.errors import InputError, remarks

MAX_STREAM_LINE = 1 << 24

_BLOCK, _OPENING = 1 << 20, 1024
_PAUSE_SECONDS = 0.05


class Lines(NamedTuple):
    """No lines mean that nothing has come for a moment."""

    #: The number of the first, in its file.
    first: int
    #: Without their ends; None for one that is past the limit.
    lines: list[bytes | None]
    #: Whether the line's writer may have died in the middle of it.
    is_cut: bool = False


class _Splitter:
    def __init__(self, line: int = 1) -> None:
        self.line, self.pending = line, 0
        self._start: bytes | None = b""

    def split(self, block: bytes) -> Lines:
        lines: list[Any] = block.split(b"\n")
        is_long = self._start is None or self.pending + len(lines[0]) > MAX_STREAM_LINE
        self.pending = len(lines[-1]) + self.pending * (len(lines) == 1)
        lines[0] = None if is_long else self._start + lines[0]
        self._start, self.line = lines.pop(), self.line + len(lines)
        return Lines(self.line - len(lines), lines)

    def rest(self) -> Lines:
        return Lines(self.line, [self._start] * bool(self.pending), is_cut=True)


class Follower:
    """Reads `path`, or standard input for ``-``. If it `follows`, a file has no end.

    `place` says how far the lines that were given reach. Given again, it resumes the same file.
    """

    def __init__(self, path: str, follows: bool, place: Any = None) -> None:
        self.name = "standard input" if path == "-" else path
        self.place, self._path, self._follows = place, path, follows

    def __iter__(self) -> Iterator[Lines]:
        with naming(self.name):
            if self._path == "-":
                if sys.stdin is None:
                    raise InputError("standard input is closed")
                yield from self._piped(sys.stdin.fileno())
            elif not Path(self._path).is_file():
                with Path(self._path).open("rb") as pipe:
                    yield from self._piped(pipe.fileno())
            else:
                while True:
                    with Path(self._path).open("rb", buffering=0) as file:
                        yield from self._growing(file)
                    if not self._follows:
                        return
                    remarks.info("%s: was rotated; reading the new file", self.name)
                    self.place = None

    def _piped(self, descriptor: int) -> Iterator[Lines]:
        splitter, block = _Splitter(), b"\n"
        while block:
            pieces, size = list[bytes](), 0
            while block and size < _BLOCK and _is_ready(descriptor, is_first=not pieces):
                pieces.append(block := os.read(descriptor, _BLOCK))
                size += len(block)
            yield splitter.split(b"".join(pieces))
        yield splitter.rest()

    def _growing(self, file: BinaryIO) -> Iterator[Lines]:
        """Ends when the file is replaced or emptied, or at its end if it is not followed."""
        offset, line, checksum = self.place or (0, 1, 0)
        if not _is_same(file, offset, checksum):
            remarks.warning(
                "%s: is not the file that was read before, whose rest after line %d is not seen",
                *(self.name, line - 1),
            )
            offset, line, checksum = 0, 1, 0
        splitter, is_replaced = _Splitter(line), False
        while _is_same(file, offset, checksum):
            file.seek(offset + splitter.pending)
            if block := file.read(_BLOCK):
                lines, end = splitter.split(block), file.tell()
                offset = end - splitter.pending
                self.place = (offset, splitter.line, checksum := _checksum(file, offset))
                yield lines
            elif not self._follows:
                if splitter.pending:
                    remarks.warning(
                        "%s, line %d: has no end yet, so is left", self.name, splitter.line
                    )
                return
            elif is_replaced:
                break
            elif not (is_replaced := self._is_replaced(file)):  # then one more look at the old one
                time.sleep(_PAUSE_SECONDS)
                yield Lines(splitter.line, [])
        yield splitter.rest()

    def _is_replaced(self, file: BinaryIO) -> bool:
        """While the new file is empty, the writer may still have the old one open."""
        try:
            named = Path(self._path).stat()
        except FileNotFoundError:
            return False
        return named.st_size > 0 and not os.path.samestat(named, os.fstat(file.fileno()))


def _is_ready(descriptor: int, *, is_first: bool) -> bool:
    if os.name == "nt":  # which cannot ask a pipe, so it waits in the read
        return is_first
    return bool(select.select([descriptor], [], [], _PAUSE_SECONDS * is_first)[0])


def _checksum(file: BinaryIO, offset: int) -> int:
    """Of the bytes just before `offset`, by which a file is known even after a copy."""
    file.seek(max(offset - _OPENING, 0))
    return zlib.crc32(file.read(min(offset, _OPENING)))


def _is_same(file: BinaryIO, offset: int, checksum: int) -> bool:
    return _checksum(file, offset) == checksum
