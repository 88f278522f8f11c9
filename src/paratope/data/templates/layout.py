"""How the lines of one log are laid out, and reading them by that."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from paratope.data.templates.header import MOST_FIELDS, SHAPES, header_of
from paratope.data.templates.lexicon import MESSAGE_KEYS, lexicon_with
from paratope.data.templates.lines import LogLines
from paratope.data.templates.words import LINE, MOST_NUMBERS, MOST_WORDS, NUMBER, WORD, read_lines
from paratope.runtime.arrays import Array, joined_records
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks, thread_pool
from paratope.runtime.state import State, array_in, require

_SAMPLE_LINES = 1000
#: Threads take lines in equal chunks of at most this size, of which a batch of a file has a few.
_CHUNK_LINES, _CHUNK_BYTES = 1 << 15, 1 << 20
_GOLDEN_RATIO = (5**0.5 - 1) / 2
#: The key and the quoted value of a field, in JSON or logfmt.
_FIELD = re.compile(r'(?<![\w.@-])([A-Za-z_@][\w.@-]{0,40})(?:": ?|=)"((?:[^"\\]|\\.){0,400})')


class LineReading(NamedTuple):
    """Records of the types in `words`."""

    lines: Array
    words: Array
    numbers: Array


@dataclass(frozen=True, eq=False)
class LineLayout:
    #: The shapes of the header's fields.
    header: Array
    #: In JSON or logfmt, the field that holds the message, if its name is not a usual one.
    message_key: str

    @classmethod
    def of(cls, lines: LogLines) -> "LineLayout":
        choose_engine(3 * len(lines.data))
        sample = lines[sample_of(len(lines))]
        return cls(header_of(sample, lexicon_with("")), _wordiest_key(sample.texts()))

    def read(
        self, lines: LogLines, *, words: bool = False, numbers: bool = False, n_jobs: int | None = 1
    ) -> LineReading:
        size = int((lines.ends - lines.starts).sum())
        choose_engine(2 * size)
        count = math.ceil(max(size / _CHUNK_BYTES, len(lines) / _CHUNK_LINES))
        work = partial(self._read_chunk, lines, words, numbers)
        if count < 2:
            return work(slice(0, len(lines)))
        with thread_pool(n_jobs) as each:
            parts = list(each(work, chunks(len(lines), math.ceil(len(lines) / count))))
        return LineReading(*map(joined_records, zip(*parts, strict=True)))

    def _read_chunk(
        self, all_lines: LogLines, words: bool, numbers: bool, span: slice
    ) -> LineReading:
        lines = all_lines[span]
        room = np.minimum(lines.ends - lines.starts, MOST_WORDS).sum() + len(lines) if words else 0
        found = LineReading(
            np.empty(len(lines), LINE),
            np.empty(room + MOST_WORDS + 1, WORD),
            np.empty(len(lines) * MOST_NUMBERS if numbers else 0, NUMBER),
        )
        text = lines.values, np.ascontiguousarray(lines.starts), np.ascontiguousarray(lines.ends)
        lexicon = lexicon_with(self.message_key)
        word_count, number_count = read_lines(*text, self.header, lexicon, *found, words)
        found.numbers["line"][:number_count] += span.start
        return LineReading(
            found.lines,
            found.words[: word_count * words].copy(),
            found.numbers[:number_count].copy(),
        )

    def state(self) -> State:
        return {"header": self.header, "message_key": self.message_key}

    @classmethod
    def restored(cls, state: State) -> "LineLayout":
        header = array_in(state, "header", np.int64, below=SHAPES)
        require(len(header) <= MOST_FIELDS, "the header")
        return cls(header, str(state["message_key"]))


def sample_of(count: int) -> Array:
    """Indices from all over a log, which keep no step with lines that take turns."""
    if count <= _SAMPLE_LINES:
        return np.arange(count)
    return np.unique((np.arange(_SAMPLE_LINES) * _GOLDEN_RATIO % 1 * count).astype(int))


def _wordiest_key(texts: list[str]) -> str:
    words, lines = Counter[str](), Counter[str]()
    for text in texts[:: 1 + len(texts) // 200]:
        for key, value in _FIELD.findall(text[:4000]):
            words[key] += sum(word.isalpha() and word.islower() for word in value.split()[1:])
            lines[key] += 1 + len(texts) // 200
    common = [key for key in lines if 2 * lines[key] > len(texts)]
    if any(key.lower() in MESSAGE_KEYS.split() for key in common):
        return ""
    return max(filter(words.__getitem__, common), key=words.__getitem__, default="")
