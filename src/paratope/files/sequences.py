"""Turns lines of text into sequences of letters or of tokens, without their timestamps."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain
from operator import methodcaller

import numpy as np

from paratope.data.sequences import Item, Sequences
from paratope.files.lines import lines_of
from paratope.files.tokens import token_lines
from paratope.runtime.arrays import offsets_of

#: As programs, syslog and web servers write it into a line of a log.
TIMESTAMP = re.compile(
    r"(?m)^\[?(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2} +\d{1,2} )?\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"(?:Z|[-+]\d\d:?\d\d)?\]? +|\[\d\d/[A-Z][a-z]{2}/\d{4}(?::\d\d){3} [-+]\d{4}\] ?"
)
_CLOCK = re.compile(r":\d\d:\d\d")
_LARGE_TEXT = 1 << 21  # which repays compiling
_LETTERS_PER_PIECE = 1 << 14
_PIECE = re.compile(rf"(?s).{{1,{_LETTERS_PER_PIECE}}}\S*")


@dataclass(frozen=True)
class Tokenizer:
    #: The characters between tokens, besides blanks. None if each letter is a symbol.
    separators: str | None
    #: In FASTA, lower case marks repeats or low confidence, not other residues.
    is_upper_case: bool = False
    keeps_timestamps: bool = False

    @classmethod
    def of_lines(cls, lines: list[str], stated: str | None) -> "Tokenizer":
        lines = list(map(cls(None).cleaned, lines))
        separators = None if stated == "letters" else _token_separators(lines)
        return cls("" if separators is None and stated == "tokens" else separators)

    @classmethod
    def of_alphabet(cls, symbols: Collection[object], letters: bool) -> "Tokenizer":
        """The one that would give a model's symbols, so that every batch is read alike."""
        joined = " ".join(map(str, symbols))
        separators = None if letters else "".join(mark for mark in ",;|" if mark not in joined)
        return cls(separators, keeps_timestamps=bool(_CLOCK.search(joined)))

    def cleaned(self, text: str) -> str:
        if not self.keeps_timestamps and _CLOCK.search(text):
            text = TIMESTAMP.sub("", text)
        return text.upper() if self.is_upper_case else text

    def split(self, line: str) -> Item:
        if self.separators is None:
            return line.strip()
        return line.translate(dict.fromkeys(map(ord, self.separators), " ")).split()

    def filled_lines(self, text: str) -> list[str]:
        """Each line without its edges, which leaves a blank one empty."""
        edges = None if self.separators is None else " \t" + self.separators
        return [line.strip(edges) for line in lines_of(text)]

    def pack_text(self, text: str) -> Sequences:
        """The lines that are not blank."""
        if self.separators is not None and len(text) > _LARGE_TEXT and text.isascii():
            return token_lines(text, self.separators)
        return self.pack(list(filter(None, self.filled_lines(text))))

    def pack(self, lines: list[str]) -> Sequences:
        if self.separators is None:
            return Sequences.of(lines)
        for mark in self.separators:
            lines = list(map(methodcaller("replace", mark, " "), lines))
        if max(map(len, lines), default=0) <= _LETTERS_PER_PIECE:
            return Sequences.of_tokens(map(str.split, lines))
        # Tokens are far larger as Python strings than as codes, so a long line goes in pieces.
        pieces = [_PIECE.findall(line) for line in lines]
        packed = Sequences.of_tokens(map(str.split, chain.from_iterable(pieces)))
        firsts = offsets_of(np.array(list(map(len, pieces))))
        return replace(packed, offsets=packed.offsets[firsts])


def _token_separators(lines: list[str]) -> str | None:
    """The characters between tokens besides blanks, or None if the lines are letters.

    Tokens recur, which words of prose and pieces of a trace of letters do not.
    """
    lines = [line[:20_000] for line in lines if line.strip()]
    marks = "".join(mark for mark in ",;|" if 2 * sum(mark in line for line in lines) > len(lines))
    split = list(map(Tokenizer(marks).split, lines))
    if 4 * sum(len(tokens) > 1 for tokens in split) < len(lines) or not lines:
        return None
    if len(lines) >= 10 and len(set(map(len, lines))) == 1 and len(set(map(len, split))) > 1:
        return None
    counts = Counter(token for tokens in split for token in tokens)
    singles = sum(len(token) for token, count in counts.items() if count == 1)
    letters = sum(len(token) * count for token, count in counts.items())
    return None if letters > (100 if marks else 2000) and 3 * singles > letters else marks
