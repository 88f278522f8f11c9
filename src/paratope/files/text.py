"""Bytes into text and lines, from a file or as they arrive on a stream."""

import codecs
import gzip
import os
import select
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import from_bytes

from paratope.runtime.errors import InputError

MAX_FILE_BYTES = 2 << 30
MAX_LINE_LENGTH = 1 << 28

_BLOCK_BYTES = 1 << 22
_GZIP_MAGIC = b"\x1f\x8b"

Source = str | os.PathLike[str]


@contextmanager
def naming(path: Source) -> Iterator[None]:
    """Report a failure to read or write as bad input that names the file."""
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short ({error})") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def read_bytes(path: Source) -> bytes:
    """The content of a file, unpacked if it is gzipped."""
    too_large = InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
    with naming(path), Path(path).open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise too_large
        source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        blocks = []
        while block := source.read(_BLOCK_BYTES):
            blocks.append(block)
            if len(blocks) * _BLOCK_BYTES > MAX_FILE_BYTES:
                raise too_large
    return b"".join(blocks)


def read_text(path: Source, encoding: str | None = None) -> str:
    return decode(read_bytes(path), str(path), encoding)


def decode(content: bytes, name: str, encoding: str | None = None) -> str:
    """Text without a byte-order mark, in which every line end is a line feed."""
    return _Decoder(name, encoding or _encoding_of(content)).decode(content, final=True)


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, this leaves form feeds and the like in their lines."""
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def stream_lines(stream: BinaryIO, name: str, encoding: str | None = None) -> Iterator[list[str]]:
    """Batches of whole lines, each yielded as soon as no more input is waiting."""
    decoder = None
    unfinished: list[str] = []
    for block in _blocks(stream):
        # A block may end inside a letter, so only whole lines tell the encoding.
        sample = block if block.startswith((codecs.BOM_LE, codecs.BOM_BE)) else _whole_lines(block)
        decoder = decoder or _Decoder(name, encoding or _encoding_of(sample))
        *lines, rest = decoder.decode(block).split("\n")
        if lines:
            lines[0], unfinished = "".join([*unfinished, lines[0]]), []
            yield lines
        unfinished.append(rest)
        if sum(map(len, unfinished)) > MAX_LINE_LENGTH:
            raise decoder.error(f"longer than the limit of {MAX_LINE_LENGTH:,} letters")
    if decoder and (last := "".join(unfinished) + decoder.decode(b"", final=True)):
        yield [last]


def _whole_lines(block: bytes) -> bytes:
    return block[: block.rfind(b"\n") + 1]


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    descriptor = stream.fileno()
    while block := os.read(descriptor, _BLOCK_BYTES):
        pieces, size = [block], len(block)
        while block and size < _BLOCK_BYTES and _is_waiting(descriptor):
            block = os.read(descriptor, _BLOCK_BYTES - size)
            pieces.append(block)
            size += len(block)
        yield b"".join(pieces)
        if not block:
            return


def _is_waiting(descriptor: int) -> bool:
    return os.name != "nt" and bool(select.select([descriptor], [], [], 0)[0])


def _encoding_of(content: bytes) -> str:
    # Traces do not look like prose, and judging them as prose turns valid UTF-8 into Windows-1252.
    # With a one-byte sample and no threshold, the first encoding that decodes everything wins.
    match = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    return match.encoding if match else "utf_8"  # whose decoder then names the line


class _Decoder:
    def __init__(self, name: str, encoding: str) -> None:
        try:
            "".encode(encoding).decode(encoding)
            self._decoder = codecs.getincrementaldecoder(encoding)()
        except LookupError:
            raise InputError(f"unknown text encoding {encoding!r}") from None
        self._name, self._encoding, self._line = name, encoding, 1
        self._skip = "\ufeff"  # what the next text may start with, and then loses

    def decode(self, block: bytes, *, final: bool = False) -> str:
        try:
            text = self._decoder.decode(block, final)
        except UnicodeError as error:
            self._line += block.count(b"\n", 0, getattr(error, "start", 0))
            raise self.error(
                f"not {self._encoding.replace('_', '-').upper()} text; "
                "it is a binary file, or needs --encoding"
            ) from None
        if text:
            text, self._skip = text.removeprefix(self._skip), "\n" * text.endswith("\r")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text:
            self._line += text.count("\n", 0, text.index("\0"))
            raise self.error("holds a NUL byte; it is a binary file, or needs --encoding")
        self._line += text.count("\n")
        return text

    def error(self, problem: str) -> InputError:
        return InputError(f"{self._name}, line {self._line}: {problem}")
