"""A source of bytes or lines: a file or a pipe, gzipped or not, which is read once."""

import io
import os
import re
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from paratope.files.blocks import gunzipped, is_ready, next_block, size_to_line_end
from paratope.files.lines import Lines, LineSplitter, lines_of
from paratope.runtime.errors import InputError, counted, remarks
from paratope.runtime.progress import report

if TYPE_CHECKING:
    from zipfile import ZipFile

#: For what is held in memory whole, after unpacking: normal data, and a single line.
MAX_BYTES = 2 << 30
MAX_LINE_LENGTH, MAX_STREAM_LINE = 1 << 28, 1 << 24
#: Past the size of the longest line, a gzip file that is read whole may unpack to this many times
#: its size. Real data seldom packs to under a fiftieth.
MAX_UNPACKING = 100
SAMPLE_LINES = 2000
PAUSE_SECONDS = 0.05

_BLOCK = 1 << 22
_SAMPLE_BYTES, _OPENING_BYTES = 1 << 18, 1 << 16
_REPORTED_LINES = 10
#: The start of a binary file, whose first line feed ends no line.
_BINARY = re.compile(rb"PK\x03\x04|PAR1[\0-\x08\x0e-\x1f]|\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"

PathLike = str | os.PathLike[str]
Part = TypeVar("Part")


@contextmanager
def naming(name: PathLike) -> Iterator[None]:
    """Report a failure to read or write as bad input that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None


def check_unpacked_size(archive: "ZipFile", name: str) -> None:
    """`zipfile` reads no member past the size that the archive states for it."""
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise InputError(f"{name} unpacks past the limit of {MAX_BYTES >> 30} GiB")


def files_below(folder: Path, hidden: str = ".") -> list[Path]:
    """In order of their paths, and without what starts with a letter of `hidden`."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [p for p in paths if not any(part[0] in hidden for part in p.relative_to(folder).parts)]


class Source:
    """A file, or ``-`` for standard input.

    It may be a pipe, so it is read once: look at `head`, `sample` and `peek`, then call one of
    `content`, `text`, `texts` and `lines`. A bad line raises, unless the source `skips_bad_lines`.
    """

    def __init__(
        self, path: PathLike, encoding: str | None = None, *, skips_bad_lines: bool = False
    ) -> None:
        self.is_standard_input = path == "-"
        self.path = Path(path)
        self.name = "standard input" if self.is_standard_input else str(path)
        self.suffix = Path(self.name.lower().removesuffix(".gz")).suffix
        self.skips_bad_lines, self.bad_lines = skips_bad_lines, 0
        #: Called again and again while no input is there.
        self.on_idle: Callable[[], None] | None = None
        #: The number of the last line if it had no end, so that it may have been cut short.
        self.cut_line = 0
        #: The line that names the columns of a table, which a later part of a stream may lack.
        self.header: str | None = None
        limit = MAX_STREAM_LINE if skips_bad_lines else MAX_LINE_LENGTH
        self._stated_encoding = encoding
        self._splitter = LineSplitter(encoding, limit, self._reject_text)
        self._splitter.keeps_guess = not skips_bad_lines
        self._is_whole = self._is_packed = False
        self._skipped, self._blanked = range(0), 0
        self._start_reading()

    def _start_reading(self) -> None:
        self._blocks = self._unpacked(self._read_blocks())
        self._ahead: list[Lines] = []
        self._lines = self._split()

    @property
    def is_folder(self) -> bool:
        return not self.is_standard_input and self.path.is_dir()

    @property
    def _is_file(self) -> bool:
        return not self.is_standard_input and self.path.is_file()

    @property
    def can_be_read_again(self) -> bool:
        """Cheaply, and with the same result. /dev/fd/3 may share its position."""
        is_plain = self.head and not (self._is_packed or self.skips_bad_lines)
        return bool(is_plain) and self._is_file and not self.name.startswith("/dev/")

    @property
    def is_large(self) -> bool:
        return self._is_file and self.path.stat().st_size > _BLOCK

    @property
    def is_live(self) -> bool:
        """Whether someone may be waiting for an answer to what they sent so far."""
        return self.is_standard_input and not stat.S_ISREG(os.fstat(self._stdin()).st_mode)

    @property
    def is_binary(self) -> bool:
        return bool(_BINARY.match(self.head))

    @cached_property
    def head(self) -> bytes:
        """The first bytes: at least a line, or the signature of a binary format."""
        head = b""
        while len(head) < 64 and (_BINARY.match(head) or not re.search(b"[\r\n]", head)):
            if not (block := next(self._blocks, b"")):
                break
            head += block
        self._blocks = chain([head], self._blocks)
        return head

    @property
    def sample(self) -> list[str]:
        """The first lines, from the first that is not empty. A very long one is cut."""
        return self.peek(lambda _: False)

    @property
    def sample_start(self) -> int:
        """The number of the first line of the sample."""
        return self._ahead[0].first if self._ahead else 1

    def peek(self, is_enough: Callable[[list[str]], object]) -> list[str]:
        """Like `sample`, but it waits for more input only until the lines are enough."""
        while True:
            data = b"".join(lines.data[: 4 * _SAMPLE_BYTES] for lines in self._ahead)
            data = data[: data.find(b"\n", _SAMPLE_BYTES) + 1 or 4 * _SAMPLE_BYTES]
            found = lines_of(data.decode(errors="ignore"))[:SAMPLE_LINES]
            is_full = len(data) >= _SAMPLE_BYTES or len(found) == SAMPLE_LINES
            if is_full or (data.strip() and is_enough(found)):
                return found
            if (more := next(self._lines, None)) is None:
                return found
            self._ahead += [more] if self._ahead else self._from_first_filled(more)

    def opening(self) -> str:
        """The first whole lines, mended as by `mend_text`. It leaves open how the text is read."""
        blocks = [self.head[:0]]
        while sum(map(len, blocks)) < _OPENING_BYTES and (block := next(self._blocks, b"")):
            blocks.append(block)
        self._blocks = chain(blocks[1:], self._blocks)
        splitter = LineSplitter(self._stated_encoding, MAX_LINE_LENGTH, self._reject_text)
        splitter.mends = True
        text = splitter.split(b"".join(blocks)[:_OPENING_BYTES], is_last=True).data.decode()
        is_cut = sum(map(len, blocks)) >= _OPENING_BYTES
        return text[: text.rfind("\n", 0, -1) + 1 or None] if is_cut else text

    def mend_text(self) -> None:
        """Refuse no line for its NUL bytes or its encoding. Call it before any line is read."""
        self._splitter.mends = True

    def content(self) -> bytes:
        self.head  # noqa: B018
        blocks: Iterator[bytes] = self._gathered(self._blocks, len)
        return b"".join(blocks)

    def text(self) -> str:
        return "".join(self.texts(whole=True))

    def texts(self, *, whole: bool = False) -> Iterator[str]:
        """`lines` as text, from line 1 on."""
        line = 1
        for lines in self.lines(whole=whole):
            yield "\n" * (lines.first - line) + lines.data.decode()
            line = lines.first + lines.size

    def lines(self, *, whole: bool = False) -> Iterator[Lines]:
        """Runs of lines, each yielded when no more input is waiting. They start where `sample`
        does, if that was asked for. Say `whole` if all will be kept, so that limits apply."""
        runs = chain((self._ahead.pop(0) for _ in range(len(self._ahead))), self._lines)
        return self._gathered(runs, lambda lines: len(lines.data)) if whole else runs

    def all_lines(self) -> Lines:
        runs = list(self.lines(whole=True)) or [Lines(b"", 1, 0)]
        return Lines(b"".join(run.data for run in runs), runs[0].first, sum(r.size for r in runs))

    @property
    def last_line(self) -> int:
        """The number of the last whole line that has come."""
        return self._splitter.line - 1

    def lines_twice(self) -> tuple[Iterator[Lines], Iterator[Lines]]:
        """All lines after a look at the `sample`, and the same again for a reader that may need a
        second pass. Only what cannot be read again is kept in memory for that."""
        if not self.can_be_read_again:
            runs = list(self.lines(whole=True))
            return iter(runs), iter(runs)

        def again() -> Iterator[Lines]:
            source = Source(self.path, self._stated_encoding)
            source.skip(self._skipped)
            source.peek(bool)
            yield from source.lines()

        return self.lines(whole=True), again()

    def skip(self, numbers: range) -> None:
        """Read the lines of these numbers as blank."""

        def blanked(lines: Lines) -> Lines:
            low = max(numbers.start - lines.first, 0)
            if (count := min(numbers.stop - lines.first, lines.size) - low) <= 0:
                return lines
            self._blanked += count
            parts = lines.data.split(b"\n", low + count) if count < lines.size else [b""]
            parts[low : low + count] = [b""] * (count + (count == lines.size))
            return lines._replace(data=b"\n".join(parts))

        self._skipped = numbers
        self._lines, self._ahead = map(blanked, chain(self._ahead, self._lines)), []

    def reject(self, line: int, problem: str, unit: str = "line") -> None:
        """Refuse the file for this line or, if bad lines are skipped, count it."""
        message = f"{self.name}, {unit} {line}: {problem}"
        if not self.skips_bad_lines:
            raise InputError(message)
        self.bad_lines += 1
        if self.bad_lines <= _REPORTED_LINES:
            remarks.warning("%s; skipped", message)
        elif self.bad_lines.bit_count() == 1:  # ever more seldom
            remarks.warning("%s; skipped, as were %s before", message, f"{self.bad_lines - 1:,}")

    def remark_on_blank(self, count: int, noun: str) -> None:
        """`count` is how many a reader has met, with those that only `skip` or `reject` emptied."""
        if count > self._blanked:
            remarks.info("%s: skipped %s", self.name, counted(count - self._blanked, noun))

    def _reject_text(self, line: int, problem: str) -> None:
        self.reject(line, problem)
        self._blanked += 1

    def _from_first_filled(self, lines: Lines) -> list[Lines]:
        data = lines.data.lstrip(b"\n")
        self._blanked -= (empty := len(lines.data) - len(data))
        return [Lines(data, lines.first + empty, lines.size - empty)] if data else []

    def _gathered(self, parts: Iterable[Part], size: Callable[[Part], int]) -> Iterator[Part]:
        """Too much is refused before any work is done, so what has no known size is read first."""
        self._is_whole, gathered, total = True, deque[Part](), 0
        packed = self.path.stat().st_size if self._is_file else 0
        if self.can_be_read_again and packed <= MAX_BYTES:
            yield from parts
        for part in parts:
            gathered.append(part)
            if max(packed, total := total + size(part)) > MAX_BYTES:
                raise InputError(f"{self.name}: larger than the limit of {MAX_BYTES / 2**30:g} GiB")
            if packed and total > max(MAX_LINE_LENGTH, MAX_UNPACKING * packed):
                raise InputError(
                    f"{self.name}: unpacks past the limit of {MAX_UNPACKING} times its size"
                )
        while gathered:
            yield gathered.popleft()

    def _split(self) -> Iterator[Lines]:
        self.head  # noqa: B018
        yield from (lines for lines in map(self._splitter.split, self._blocks) if lines.size)
        if self._has_ended() and (last := self._splitter.split(b"", is_last=True)).size:
            self.cut_line = last.first
            yield last

    def _has_ended(self) -> bool:
        """Whether a last line without its end is all that will come. See `follow.py`."""
        return True

    def _unpacked(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        first = next(blocks, b"")
        first += next(blocks, b"") if first == _GZIP[:1] else b""
        if not first.startswith(_GZIP):
            yield from chain([first], blocks)
            return
        self._is_whole = self._is_packed = True
        yield from gunzipped(chain([first], blocks), _BLOCK, self.name)

    def _stdin(self) -> int:
        if sys.stdin is None:
            raise InputError("standard input is closed")
        return sys.stdin.fileno()

    def _read_blocks(self) -> Iterator[bytes]:
        with ExitStack() as stack:
            with naming(self.name):
                opened = self._stdin() if self.is_standard_input else self.path
                file = stack.enter_context(io.FileIO(opened, closefd=not self.is_standard_input))
            status = os.fstat(file.fileno())
            is_large = stat.S_ISREG(status.st_mode) and status.st_size > _BLOCK
            # A small first block shows how to read the large ones.
            size, has_ended = min(_BLOCK, 2 * _SAMPLE_BYTES), False
            while not has_ended:
                while self.on_idle and not is_ready(file, PAUSE_SECONDS):
                    self.on_idle()
                with naming(self.name):
                    size = size_to_line_end(file, size) if is_large else size
                    block, has_ended = next_block(file, size, waits=self._is_whole)
                yield from [block] if block else []
                if is_large:
                    report(self.name, file.tell() / status.st_size)
                size = _BLOCK
