"""Bytes into text, from a file or as they arrive on standard input."""

import codecs
import gzip
import os
import select
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from charset_normalizer import from_bytes

from paratope.runtime.errors import InputError
from paratope.runtime.progress import report

if TYPE_CHECKING:
    from zipfile import ZipFile

#: For what is held in memory whole, after unpacking: normal data, and a single line.
MAX_BYTES = 2 << 30
MAX_LINE_LENGTH = 1 << 28

_FILE_BLOCK = 1 << 24
_STREAM_BLOCK = 1 << 22
_SAMPLE_LETTERS = 1 << 18
_NOT_ASCII = bytes(range(128, 256))

PathLike = str | os.PathLike[str]


@contextmanager
def naming(name: PathLike) -> Iterator[None]:
    """Report a failure to read or write as bad input that names the file."""
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name}: the gzip data is damaged or cut short ({error})") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None


def check_unpacked_size(archive: "ZipFile", name: str) -> None:
    """`zipfile` reads no member past the size that the archive states for it."""
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise InputError(f"{name} unpacks past the limit of {MAX_BYTES >> 30} GiB")


def files_below(folder: Path) -> list[Path]:
    """In order of their paths, and without hidden ones."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [p for p in paths if not any(part[0] == "." for part in p.relative_to(folder).parts)]


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, this leaves form feeds and the like in their lines."""
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


class Source:
    """A file, or ``-`` for standard input, gzipped or not.

    It may be a pipe, so it is read once: look at `head` and `sample`, then call one other method.
    """

    def __init__(self, path: PathLike, encoding: str | None = None) -> None:
        self.is_standard_input = path == "-"
        self.path = Path(path)
        self.name = "standard input" if self.is_standard_input else str(path)
        self.suffix = Path(self.name.lower().removesuffix(".gz")).suffix
        self._encoding = encoding
        self._blocks = self._read_blocks()

    @property
    def is_live(self) -> bool:
        """Whether someone may be waiting for an answer to what they sent so far."""
        return self.is_standard_input and not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)

    @cached_property
    def head(self) -> bytes:
        return next(self._blocks, b"")

    @cached_property
    def sample(self) -> list[str]:
        """The first lines, from the first that is not empty. A very long one is cut."""
        text, ahead = "", self._texts_ahead
        while not text.strip() and (more := next(self._texts, "")):
            ahead.append(text := more)
        text = text[: text.find("\n", _SAMPLE_LETTERS) + 1 or None].lstrip("\n")
        return lines_of(text[: 4 * _SAMPLE_LETTERS])

    def content(self) -> bytes:
        self.check_size()
        return b"".join(self._limited(chain([self.head], self._blocks)))

    def text(self) -> str:
        return "".join(self.texts(whole=True))

    def texts(self, *, whole: bool = False) -> Iterator[str]:
        """Runs of whole lines, each ending in a line feed, yielded when no more input is waiting.

        Say `whole` if all will be kept, so that the limit of size applies.
        """
        if whole:
            self.check_size()
        ahead = (self._texts_ahead.pop(0) for _ in range(len(self._texts_ahead)))
        texts = chain(ahead, self._texts)
        return self._limited(texts) if whole else texts

    def reject(self, line: int, problem: str) -> None:
        raise InputError(f"{self.name}, line {line}: {problem}")

    def check_size(self) -> None:
        if not self.is_standard_input and self.path.is_file():
            self._within_limit(self.path.stat().st_size)

    def _within_limit(self, size: int) -> None:
        if size > MAX_BYTES:
            raise InputError(f"{self.name}: larger than the limit of {MAX_BYTES / 2**30:g} GiB")

    def _limited(self, pieces: Iterator[Any]) -> Iterator[Any]:
        size = 0
        for piece in pieces:
            self._within_limit(size := size + len(piece))
            yield piece

    @cached_property
    def _texts_ahead(self) -> list[str]:
        return []

    @cached_property
    def _texts(self) -> Iterator[str]:
        head = self.head
        if self.is_standard_input or len(head) == _FILE_BLOCK:  # it may end inside a letter
            is_wide = head.startswith((codecs.BOM_LE, codecs.BOM_BE))
            head = head[:2] if is_wide else head.rstrip(_NOT_ASCII)
        decoder = _Decoder(self.name, self._encoding or _encoding_of(head))
        unfinished: list[str] = []
        for block in chain([self.head], self._blocks):
            lines, end, rest = decoder.decode(block).rpartition("\n")
            if end:
                yield "".join([*unfinished, lines, end])
                unfinished = []
            unfinished.append(rest)
            if sum(map(len, unfinished)) > MAX_LINE_LENGTH:
                raise decoder.error(f"longer than the limit of {MAX_LINE_LENGTH:,} letters")
        if last := "".join(unfinished) + decoder.decode(b"", final=True):
            yield last + "\n"

    def _read_blocks(self) -> Iterator[bytes]:
        with naming(self.name), ExitStack() as stack:
            if self.is_standard_input and sys.stdin is None:
                raise InputError("standard input is closed")
            file: Any = (
                sys.stdin.buffer
                if self.is_standard_input
                else stack.enter_context(self.path.open("rb"))
            )
            if (start := file.peek(2)).startswith(b"\x1f\x8b"):
                file = gzip.GzipFile(fileobj=file)
            elif self.is_standard_input:
                for block in _arriving(file) if start else ():
                    yield block
                    self._report(file)
                return
            while block := file.read(_FILE_BLOCK):
                yield block
                self._report(file)

    def _report(self, file: Any) -> None:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size > _STREAM_BLOCK:
            report(self.name, os.lseek(file.fileno(), 0, os.SEEK_CUR) / status.st_size)


def _arriving(stream: Any) -> Iterator[bytes]:
    while block := stream.read1(_STREAM_BLOCK):
        pieces, size = [block], len(block)
        while block and size < _STREAM_BLOCK and _is_waiting(stream):
            pieces.append(block := stream.read1(_STREAM_BLOCK - size))
            size += len(block)
        yield b"".join(pieces)
        if not block:  # a terminal reports its end just once
            return


def _is_waiting(stream: Any) -> bool:
    return os.name != "nt" and bool(select.select([stream], [], [], 0)[0])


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
