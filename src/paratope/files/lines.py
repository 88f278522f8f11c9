"""Blocks of bytes, cut anywhere and in any encoding, as runs of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from paratope.runtime.errors import InputError

#: A piece of this size, and the masks that are made of it, fit the processor's cache.
CACHED_BYTES = 1 << 18
_NOT_TEXT = "it is a binary file, or needs --encoding"


class Lines(NamedTuple):
    #: Each line ends in a line feed.
    data: bytes
    #: The number of the first line in its file, and how many there are.
    first: int
    size: int


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, this leaves form feeds and the like in their lines."""
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def count_of(byte: bytes, data: bytes) -> int:
    """Several times as fast as `bytes.count`, and it leaves Python's lock to other threads."""
    codes = np.frombuffer(data, np.uint8)
    pieces = (codes[low : low + CACHED_BYTES] for low in range(0, len(codes), CACHED_BYTES))
    return sum(int(np.count_nonzero(piece == byte[0])) for piece in pieces)


class LineSplitter:
    """A line that is not text, or is past `limit` bytes, goes to `reject` and is left blank."""

    def __init__(
        self, encoding: str | None, limit: int, reject: Callable[[int, str], None]
    ) -> None:
        self.encoding, self._limit, self._reject = encoding, limit, reject
        #: The number of the next line, and how many of its bytes have come.
        self.line, self.waiting = 1, 0
        self._pieces: list[bytes] = []
        self._wide: codecs.IncrementalDecoder | None = None
        self._is_at_start, self._is_after_return = True, False
        #: Whether to drop NUL bytes, and read what is not UTF-8 as Windows-1252, as for a log.
        self.mends = False
        #: Whether the first line that is not ASCII settles the encoding. If not, only one in UTF-8
        #: does, since a damaged line passes for Windows-1252.
        self.keeps_guess = True

    def split(self, block: bytes, *, is_last: bool = False) -> Lines:
        """The first block must hold the file's byte-order mark, if it has one."""
        block = self._with_line_feeds(block, is_last)
        end = len(block) if is_last else block.rfind(b"\n") + 1
        if not (end or (is_last and self.waiting)):
            self.waiting += len(block)
            self._pieces = [*self._pieces, block] if self._fits(self.waiting, len(block)) else []
            return Lines(b"", self.line, 0)
        first_end = max(block.find(b"\n"), 0)
        start = 0 if self._fits(self.waiting + first_end, first_end) else first_end
        ending = b"\n" if is_last and not block.endswith(b"\n") else b""
        lines = block if end - start == len(block) else memoryview(block)[start:end]
        # Joining a single `bytes` makes no copy.
        parts = filter(None, [*(() if start else self._pieces), lines, ending])
        data = self._as_utf8(b"".join(parts))
        self._pieces, self.waiting = [block[end:]], len(block) - end
        first, self.line = self.line, self.line + count_of(b"\n", data)
        return Lines(data, first, self.line - first)

    def _fits(self, size: int, latest: int) -> bool:
        if size - latest <= self._limit < size:
            self._reject(self.line, f"is longer than the limit of {self._limit >> 20} MiB")
        return size <= self._limit

    def _with_line_feeds(self, block: bytes, is_last: bool) -> bytes:
        if self._is_at_start:
            self._wide = self._wide_decoder(block)
        if self._wide:
            try:
                block = self._wide.decode(block, is_last).encode()
            except UnicodeError:  # UTF-16 without its mark
                block = b"\0\n"
        if self._is_at_start:
            block = block.removeprefix(codecs.BOM_UTF8)
        self._is_at_start = False
        if block:
            skipped = b"\n" if self._is_after_return else b""
            block, self._is_after_return = block.removeprefix(skipped), block.endswith(b"\r")
        if b"\r" not in block:
            return block
        codes = np.frombuffer(block, np.uint8)
        if ((codes[:-1] == 13) > (codes[1:] == 10)).any():  # a return that ends a line by itself
            return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return block.replace(b"\r", b"") + (b"\n" if self._is_after_return else b"")

    def _wide_decoder(self, start: bytes) -> codecs.IncrementalDecoder | None:
        """An encoding such as UTF-16 must be decoded before its line ends can be found."""
        if not self.encoding and start.startswith((codecs.BOM_LE, codecs.BOM_BE)):
            self.encoding = "utf-16"
        try:
            if "\n".encode(encoding := self.encoding or "ascii") == b"\n":
                return None
        except (LookupError, UnicodeError):
            raise InputError(f"unknown text encoding {self.encoding!r}") from None
        self.encoding = "utf_8"
        return codecs.getincrementaldecoder(encoding)(_AS_NUL)

    def _as_utf8(self, data: bytes) -> bytes:
        if _is_plain_ascii(data) and self.encoding in (None, "utf_8"):
            return data
        if self.mends:
            if self.encoding or not data.isascii():
                data = data.decode(self.encoding or "utf_8", _AS_WINDOWS).encode()
            return data.replace(b"\0", b"") if b"\0" in data else data
        encoding = self.encoding or ("utf_8" if data.isascii() else _encoding_of(data))
        if self.encoding or not data.isascii():
            data = data.decode(encoding, _AS_NUL).encode()
            if encoding == "utf_8" or self.keeps_guess:
                self.encoding = encoding
        if b"\0" not in data:
            return data
        lines = data.split(b"\n")
        name = encoding.replace("_", "-").upper()
        for index in (index for index, line in enumerate(lines) if b"\0" in line):
            self._reject(self.line + index, f"holds a NUL byte or is not {name} text; {_NOT_TEXT}")
            lines[index] = b""
        return b"\n".join(lines)


def _is_plain_ascii(data: bytes) -> bool:
    """Whether no byte is NUL or past 127, which is negative with a sign."""
    return bool(np.frombuffer(data, np.int8).min(initial=1) > 0)


# What cannot be decoded becomes a NUL, which no text has, so that one check finds both.
codecs.register_error(_AS_NUL := "paratope.nul", lambda error: ("\0", error.end))


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS := "paratope.windows", _as_windows)


def _encoding_of(data: bytes) -> str:
    """By the first line that is not ASCII, so that it does not matter how much has arrived."""
    from charset_normalizer import from_bytes

    line = re.search(rb"[\x80-\xff].*", data)
    # Traces do not look like prose, and judging them as prose turns valid UTF-8 into Windows-1252.
    # With a one-byte sample and no threshold, the first encoding that decodes everything wins.
    match = from_bytes(
        line[0] if line else b"",
        cp_isolation=["utf_8", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    return match.encoding if match else "utf_8"
