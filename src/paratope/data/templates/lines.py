"""Lines of a log, packed into one array of bytes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

#: Bytes past this many in a line are neither judged nor shown.
LONGEST_LINE = 1 << 16
#: Colours and movements of the cursor; titles and links; choices of character set.
_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z0-9])")


@dataclass(frozen=True, eq=False)
class LogLines:
    """Line `i` is ``data[starts[i]:ends[i]]``: UTF-8 without colours. A line feed follows it."""

    data: bytes
    starts: Array
    ends: Array
    #: Which lines the user has silenced.
    is_ignored: Array

    @classmethod
    def of(cls, lines: object) -> "LogLines":
        if isinstance(lines, LogLines):
            return lines
        packed = cls.of_bytes(_encoded(texts := texts_in(lines)))
        if len(packed) == len(texts):
            return packed
        return cls.of_bytes(_encoded([text.rstrip("\r\n").replace("\n", " ") for text in texts]))

    @classmethod
    def of_bytes(cls, data: bytes) -> "LogLines":
        """Each line of `data` ends in a line feed."""
        data = _ESCAPE.sub(b"", data) if b"\x1b" in data else data
        values, step = np.frombuffer(data, np.uint8), 1 << 18  # which stays in the cache
        found = [
            np.flatnonzero(values[at : at + step] == 10) + at for at in range(0, len(data), step)
        ]
        feeds = np.concatenate([[-1], *found])
        starts = feeds[:-1] + 1
        ends = np.minimum(feeds[1:], starts + LONGEST_LINE)
        return cls(data, starts, ends, np.zeros(len(starts), bool))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, indices: Array | slice) -> "LogLines":
        return LogLines(
            self.data, self.starts[indices], self.ends[indices], self.is_ignored[indices]
        )

    @property
    def values(self) -> Array:
        return np.frombuffer(self.data, np.uint8)

    def text(self, start: int, end: int) -> str:
        return self.data[start:end].decode(errors="replace")

    def texts(self) -> list[str]:
        return list(map(self.text, self.starts.tolist(), self.ends.tolist()))

    def ignoring(self, patterns: Sequence[re.Pattern[str]]) -> "LogLines":
        is_ignored, texts = self.is_ignored, self.texts() if patterns else []
        for pattern in patterns:
            is_ignored = is_ignored | np.fromiter(map(bool, map(pattern.search, texts)), bool)
        return replace(self, is_ignored=is_ignored)


def pattern_of(name: str, text: object) -> re.Pattern[str]:
    if not isinstance(text, str) or not text:
        raise InputError(f"{name} must be a regular expression, not {text!r}")
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{name}: {text!r} is not a regular expression: {error}") from None


def patterns_of(name: str, texts: object) -> list[re.Pattern[str]]:
    return [
        pattern_of(name, text) for text in (texts if isinstance(texts, list | tuple) else [texts])
    ]


def texts_in(lines: object) -> list[str]:
    if isinstance(lines, str | bytes | PathLike) or not isinstance(lines, Iterable):
        raise InputError(
            f"expected the lines of a log, not one {type(lines).__name__}; give a list of "
            "strings, or an open file"
        )
    return lines if isinstance(lines, list) else list(lines)


def _encoded(texts: list[str]) -> bytes:
    try:
        return "\n".join([*texts, ""]).encode(errors="replace")
    except TypeError:
        odd = next(text for text in texts if not isinstance(text, str))
        raise InputError(f"each line must be a string, not {odd!r:.60}") from None
