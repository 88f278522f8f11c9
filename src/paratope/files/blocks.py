"""Blocks of bytes from a file or a pipe, as they arrive."""

import gzip
import io
import os
import select
import time
import zlib
from collections.abc import Iterator

from paratope.runtime.errors import InputError

_PIPE_CAPACITY = 1 << 16
#: A writer that has filled the pipe is ahead of us, and gets this long to send a whole block. Each
#: batch has fixed costs, which small ones would multiply. Windows cannot wait for a limited time.
_REFILL_SECONDS = 0.0 if os.name == "nt" else 0.05


def next_block(file: io.FileIO, size: int, *, waits: bool) -> tuple[bytes, bool]:
    """Up to `size` bytes, and whether the input has ended; a terminal says that just once. Unless
    it `waits` for all, it gives what has come."""
    pieces, most = list[bytes](), size if file.seekable() else _PIPE_CAPACITY
    deadline = 0.0
    while size and (waits or not pieces or is_ready(file, max(deadline - time.monotonic(), 0))):
        if not (piece := file.read(min(size, most))):
            return b"".join(pieces), True
        if not pieces and len(piece) == _PIPE_CAPACITY:
            deadline = time.monotonic() + _REFILL_SECONDS
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces), False


def size_to_line_end(file: io.FileIO, size: int) -> int:
    """`size`, or a little more if a line of this regular file ends there. A block of whole lines
    is passed on without a copy."""
    start = file.tell()
    file.seek(start + size - 1)
    ahead = file.read(size // 256)
    file.seek(start)
    return size + max(ahead.find(b"\n"), 0)


def gunzipped(blocks: Iterator[bytes], size: int, name: str) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=_BlockReader(blocks)) as file:
            yield from iter(lambda: file.read(size), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name}: the gzip data is damaged or cut short ({error})") from None


class _BlockReader(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._block = blocks, io.BytesIO()

    def read(self, size: int = -1) -> bytes:
        data = self._block.read(size)
        while len(data) < size and (block := next(self._blocks, b"")):
            self._block = io.BytesIO(block)
            data += self._block.read(size - len(data))
        return data


def is_ready(file: io.FileIO, seconds: float) -> bool:
    if os.name == "nt":  # which cannot ask a pipe, so it waits in the read
        return seconds > 0
    return bool(select.select([file], [], [], seconds)[0])
