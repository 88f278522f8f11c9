"""Tables of 64-bit hashes, for kernels and for arrays."""

from typing import NamedTuple

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine, helper, kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class HashTable(NamedTuple):
    """A slot holds the place of a key among `keys`, or -1."""

    keys: Array
    slots: Array


def table_of(hashes: Array) -> tuple[HashTable, Array, Array]:
    """Of the distinct hashes in order, with what `distinct` returns."""
    values = np.ascontiguousarray(hashes).view(np.int64)
    slots = np.full(1 << (2 * len(values)).bit_length(), -1, np.int32)
    keys, firsts, places = (np.empty(len(values), np.int64) for _ in range(3))
    choose_engine(4 * len(values))
    count = _enter(values, HashTable(keys, slots), firsts, places)
    return HashTable(keys[:count], slots), firsts[:count], places


def distinct(hashes: Array) -> tuple[Array, Array]:
    """The index of the first of each value, in order; and for each value, its place among those."""
    return table_of(hashes)[1:]


def places_in(table: HashTable, hashes: Array) -> Array:
    """-1 for a hash that the table lacks."""
    places = np.empty(len(hashes), np.int64)
    choose_engine(3 * len(hashes))
    _look_up(table, np.ascontiguousarray(hashes).view(np.int64), places)
    return places


@helper
def mixed(value: np.uint64, word: int) -> np.uint64:
    """The hash of a run of words, given that of the run without its last `word`."""
    return (value ^ value >> np.uint64(29) ^ np.uint64(word)) * _MULTIPLIER


@helper
def place_in(table: HashTable, key: int) -> int:
    return int(table.slots[_slot(table, key)])


@helper
def _slot(table: HashTable, key: int) -> int:
    keys, slots = table
    slot = (key ^ key >> 13 ^ key >> 32) & (len(slots) - 1)
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _enter(hashes: Array, table: HashTable, firsts: Array, places: Array) -> int:
    count = 0
    for index in range(len(hashes)):
        slot = _slot(table, int(hashes[index]))
        if table.slots[slot] < 0:
            table.slots[slot], table.keys[count], firsts[count] = count, hashes[index], index
            count += 1
        places[index] = table.slots[slot]
    return count


@kernel
def _look_up(table: HashTable, hashes: Array, places: Array) -> None:
    for index in range(len(hashes)):
        places[index] = place_in(table, int(hashes[index]))
