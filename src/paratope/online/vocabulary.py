"""Numbers for the tokens or categories of a stream, which brings new ones at any time."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from paratope.runtime.arrays import Array, scrambled


class Vocabulary(dict[Any, int]):
    """Looking a symbol up adds it. A number keeps its meaning for as long as the vocabulary
    lives."""

    def __init__(self) -> None:
        self.symbols: list[Any] = []

    def __missing__(self, symbol: Any) -> int:
        self[symbol] = len(self.symbols)
        self.symbols.append(symbol.item() if isinstance(symbol, np.generic) else symbol)
        return self[symbol]


class Lookup:
    """An array with ``value_of(symbol)`` at each number, which grows with its vocabulary."""

    def __init__(self, vocabulary: Vocabulary, value_of: Callable[[Any], Any], dtype: type) -> None:
        self._symbols, self._value_of = vocabulary.symbols, value_of
        self._values: Array = np.zeros(1, dtype)
        self._filled = 0

    def array(self) -> Array:
        if self._filled < (count := len(self._symbols)):
            if count > len(self._values):
                self._values = np.resize(self._values, 2 * count)
            self._values[self._filled : count] = [
                *map(self._value_of, self._symbols[self._filled :])
            ]
            self._filled = count
        return self._values


def mark_of(symbol: Any) -> np.uint64:
    """Random bits that are the same in every process, so that monitors can share their cells."""
    with np.errstate(over="ignore"):
        return scrambled(np.uint64(1 + zlib.crc32(str(symbol).encode(errors="replace"))))
