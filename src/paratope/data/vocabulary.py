"""Batches that number their own tokens or words."""

import zlib
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import chain
from typing import TypeVar

import numpy as np

from paratope.runtime.arrays import Array, offsets_of

Symbol = TypeVar("Symbol", bound=Hashable)


def renumbered(
    numbers: Array, counts: Sequence[int], vocabularies: Sequence[Sequence[Symbol]]
) -> tuple[Array, list[Symbol]]:
    """The `numbers` in one vocabulary, which has each symbol that occurs once, and no other.

    They come in runs of these `counts`, and each run indexes a vocabulary of its own.
    """
    starts = offsets_of(np.array(list(map(len, vocabularies)), np.int64))
    numbers = numbers + np.repeat(starts[:-1], counts)
    used, symbols = np.flatnonzero(np.bincount(numbers)), list(chain.from_iterable(vocabularies))
    if len(used) < len(symbols):
        symbols = list(map(symbols.__getitem__, used.tolist()))
    places = {symbol: place for place, symbol in enumerate(dict.fromkeys(symbols))}
    table = np.zeros(starts[-1], np.int32)
    table[used] = np.fromiter(map(places.__getitem__, symbols), np.int32, len(symbols))
    return table.take(numbers), list(places)


def hashes_of(symbols: Sequence[Hashable]) -> Array:
    """32 bits for each symbol, in a uint64. They are the same in every process."""
    return np.fromiter(map(hash_of, symbols), np.uint64, len(symbols))


@lru_cache(1 << 12)
def hash_of(symbol: Hashable) -> int:
    return zlib.crc32(str(symbol).encode(errors="replace"))
