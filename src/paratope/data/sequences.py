"""Sequences of letters or tokens, packed into flat arrays, and the alphabet that codes them."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count, islice, pairwise, repeat
from typing import Any, Self

import numpy as np

from paratope.data.frames import in_memory
from paratope.data.vocabulary import renumbered
from paratope.runtime.arrays import Array, joined_ranges, offsets_of
from paratope.runtime.errors import InputError, counted
from paratope.runtime.state import State, array_in, require

#: A string of letters or a list of tokens.
Item = str | list[Any]


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence `i` is ``values[offsets[i]:offsets[i + 1]]``.

    A value is an index into `tokens` or, where that is None, the code point of a letter.
    """

    values: Array
    offsets: Array
    tokens: list[Any] | None = None

    @classmethod
    def of(cls, items: Any) -> "Sequences":
        """Pack strings, lists of tokens, or the rows of a matrix."""
        if isinstance(items, Sequences):
            return items
        if isinstance(items, np.ndarray) and items.ndim == 2 and items.dtype.kind in "biu":
            return cls._of_whole_numbers(items)
        items = _as_list(items)
        try:
            text = "".join(items)
        except TypeError:
            if not all(issubclass(kind, Sized) for kind in set(map(type, items))):
                index = next(i for i, item in enumerate(items) if not isinstance(item, Sized))
                raise InputError(
                    f"item {index} is {items[index]!r}, not a string or a flat list of tokens"
                ) from None
            return cls.of_tokens(items)
        if text.isascii():
            values = np.frombuffer(text.encode(), np.uint8)
        else:
            values = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        return cls(values, offsets_of(np.fromiter(map(len, items), np.int64, len(items))))

    @classmethod
    def _of_whole_numbers(cls, matrix: Array) -> "Sequences":
        offsets = np.arange(len(matrix) + 1) * matrix.shape[1]
        if matrix.size and matrix.min() >= 0 and matrix.max() < 1 << 16:
            return cls(
                matrix.ravel().astype(np.uint16), offsets, list(range(int(matrix.max()) + 1))
            )
        tokens, values = np.unique(matrix.ravel(), return_inverse=True)
        return cls(values, offsets, tokens.tolist())

    @classmethod
    def of_tokens(cls, items: Iterable[Any]) -> "Sequences":
        """Pack lists of tokens, which need not all be in memory at once."""
        numbers: dict[Hashable, int] = defaultdict(count().__next__)
        remaining, lengths, values = iter(items), [], [np.empty(0, np.int32)]
        try:
            while group := list(islice(remaining, 256)):
                lengths += (sizes := list(map(len, group)))
                values.append(_numbered(group, sum(sizes), numbers))
        except TypeError as error:
            raise InputError(
                f"each sequence must be a string or a flat list of tokens ({error})"
            ) from None
        tokens = [token.item() if isinstance(token, np.generic) else token for token in numbers]
        if any((token != token) is not False for token in tokens):  # pandas' NA gives NA
            raise InputError(
                "a token is missing (NaN); give each sequence as a list without padding"
            )
        return cls(np.concatenate(values), offsets_of(np.array(lengths, np.int64)), tokens)

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def check_length(self, n: int) -> None:
        lengths = self.lengths
        if (lengths != n).any():
            index = int((lengths != n).argmax())
            raise InputError(
                f"strings[{index}] has {counted(lengths[index], 'symbol')}, not {n:,}; "
                "SequenceDetector takes sequences of any length"
            )

    def item(self, index: int, start: int = 0, stop: int | None = None) -> Item:
        """One sequence, or a stretch of it, as the caller spelled it."""
        values = self.values[self.offsets[index] : self.offsets[index + 1]][start:stop].tolist()
        if self.tokens is None:
            return "".join(map(chr, values))
        return [self.tokens[value] for value in values]

    def items(self) -> list[Item]:
        """Every sequence, as the caller spelled it."""
        whole = Sequences(self.values, np.array([0, len(self.values)]), self.tokens).item(0)
        return [whole[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def spellings(self) -> Iterator[bytes]:
        """The bytes of each sequence's values, by which equal ones can be found."""
        joined, ends = self.values.tobytes(), (self.offsets * self.values.itemsize).tolist()
        return map(joined.__getitem__, map(slice, ends, ends[1:]))

    def take(self, indices: Array) -> "Sequences":
        starts = self.offsets[indices]
        lengths = self.offsets[indices + 1] - starts
        values = self.values[joined_ranges(starts, lengths)]
        return Sequences(values, offsets_of(lengths), self.tokens)

    def copied(self, *, as_letters: bool) -> "Sequences":
        """The same items, all as strings or all as lists, in memory of their own."""
        if as_letters == (self.tokens is None):
            return self.followed_by([])
        items = map(self.item, range(len(self)))
        if as_letters:
            return Sequences.of(["".join(map(str, item)) for item in items])
        return Sequences.of_tokens(items)

    def followed_by(self, others: Sequence["Sequences"]) -> "Sequences":
        """One batch, with just the tokens that occur. All must be letters, or all tokens."""
        batches = [self, *others]
        values = np.concatenate([batch.values for batch in batches])
        ends = np.cumsum([len(batch.offsets) for batch in batches])[:-1]
        lengths = np.delete(np.diff(np.concatenate([b.offsets for b in batches])), ends - 1)
        if self.tokens is None:
            return Sequences(values, offsets_of(lengths))
        values, tokens = renumbered(
            values, [len(b.values) for b in batches], [b.tokens or () for b in batches]
        )
        return Sequences(values, offsets_of(lengths), tokens)

    def state(self) -> State:
        own = self.followed_by([])
        tokens = None if own.tokens is None else Alphabet(own.tokens).state()
        return {"values": own.values.astype(np.int32), "lengths": own.lengths, "tokens": tokens}

    def restored(self, state: State) -> "Sequences":
        """The saved sequences, which must be letters or tokens as these are."""
        tokens = None if self.tokens is None else Alphabet.restored(state["tokens"]).symbols
        symbols = sys.maxunicode + 1 if tokens is None else len(tokens)
        values = array_in(state, "values", np.int32, below=symbols)
        offsets = offsets_of(array_in(state, "lengths", np.int64, below=len(values) + 1))
        require(offsets[-1] == len(values), "the kept sequences")
        return Sequences(values, offsets, tokens)

    __getitem__ = take

    def symbols(self) -> list[Any]:
        """The distinct symbols that occur."""
        occurs = np.zeros(int(self.values.max(initial=0)) + 1, bool)
        occurs[self.values] = True
        spell = chr if self.tokens is None else self.tokens.__getitem__
        return [spell(value) for value in np.flatnonzero(occurs).tolist()]


def is_letter(symbol: object) -> bool:
    return isinstance(symbol, str) and len(symbol) == 1


def _numbered(items: list[Any], count: int, numbers: dict[Hashable, int]) -> Array:
    """The numbers of the `count` tokens of these items."""
    with suppress(ValueError):  # bytes are quicker to collect, until a number does not fit
        numbered = map(numbers.__getitem__, chain.from_iterable(items))
        return np.frombuffer(bytearray(numbered), np.uint8)
    return np.fromiter(map(numbers.__getitem__, chain.from_iterable(items)), np.int32, count)


def _as_list(items: Any) -> list[Any]:
    items = in_memory(items)
    if hasattr(items, "to_series") and hasattr(items, "width") and items.width == 1:
        items = items.to_series()
    if hasattr(items, "to_list"):  # a series
        return list(items.to_list())
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"expected a list of sequences, not one {type(items).__name__}")
    if hasattr(items, "columns"):  # a data frame iterates over columns, not rows
        items = np.asarray(items)
    if isinstance(items, np.ndarray):
        return (items[:, 0] if _is_column_of_sequences(items) else items).tolist()
    return items if isinstance(items, list) else list(items)


def _is_column_of_sequences(items: Array) -> bool:
    return items.ndim == 2 and items.shape[1] == 1 and items.dtype.kind in "OUT"


@dataclass(frozen=True, eq=False)
class Windows:
    """Stretches of one length: window `i` starts at ``sequences.values[starts[i]]``."""

    sequences: Sequences
    starts: Array
    length: int

    @classmethod
    def sliding(cls, sequences: Sequences, length: int) -> tuple[Self, Array]:
        """Every window of every sequence, and how many each sequence has."""
        counts = np.maximum(sequences.lengths - (length - 1), 0)
        starts = sequences.offsets[:-1]
        if not (counts == 1).all():
            starts = joined_ranges(starts, counts)
        return cls(sequences, starts, length), counts

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, selection: slice | Array) -> "Windows":
        return Windows(self.sequences, self.starts[selection], self.length)

    def matrix(self) -> Array:
        """The values, one window a row."""
        values, starts, length = self.sequences.values, self.starts, self.length
        if not len(starts):
            return np.empty((0, length), values.dtype)
        if (np.diff(starts) == length).all():
            return values[starts[0] : starts[-1] + length].reshape(-1, length)
        return np.lib.stride_tricks.sliding_window_view(values, length)[starts]


class Alphabet:
    """Numbers symbols from 0. Every other symbol gets the code ``len(alphabet)``."""

    def __init__(self, symbols: Iterable[Hashable]) -> None:
        self.symbols: list[Any] = list(dict.fromkeys(symbols))
        self._codes = {symbol: code for code, symbol in enumerate(self.symbols)}
        letters = {
            ord(symbol): code for code, symbol in enumerate(self.symbols) if is_letter(symbol)
        }
        self.is_letters = len(letters) == len(self.symbols)
        self.by_code_point = np.full(max(letters, default=0) + 2, len(self), np.int32)
        self.by_code_point[list(letters)] = list(letters.values())

    def __len__(self) -> int:
        return len(self.symbols)

    def code_table(self, sequences: Sequences) -> Array:
        """The table with which `encode` turns the values of `sequences` into codes."""
        if sequences.tokens is None:
            return self.by_code_point
        codes = map(self._codes.get, sequences.tokens, repeat(len(self.symbols)))
        return np.fromiter(codes, np.int32, len(sequences.tokens))

    def code_of(self, symbol: Hashable) -> int:
        return self._codes.get(symbol, len(self.symbols))

    def state(self) -> list[Any]:
        if not all(isinstance(symbol, str | int | float | None) for symbol in self.symbols):
            raise InputError("a model can be saved only if its tokens are strings or numbers")
        return self.symbols

    @classmethod
    def restored(cls, symbols: list[Any]) -> Self:
        require(len(set(symbols)) == len(symbols), "the alphabet")
        return cls(symbols)

    def spell(self, codes: Sequence[int], *, as_letters: bool) -> Item:
        symbols = [self.symbols[code] for code in codes]
        return "".join(symbols) if as_letters else symbols


def encode(code_table: Array, values: Array) -> Array:
    # Clipping sends code points past the table to its last entry, which is the unknown code.
    return code_table.take(values, mode="clip")
