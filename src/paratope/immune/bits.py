"""Antibodies that are rows of bits, compared a machine word at a time."""

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel, lanes

_ONES, _TWOS, _FOURS, _BYTES = (np.uint64(int(byte * 8, 16)) for byte in ("55", "33", "0f", "01"))
_1, _2, _4, _56 = map(np.uint64, (1, 2, 4, 56))


def packed(bits: Array) -> Array:
    if spare := -bits.shape[1] % 64:
        bits = np.pad(bits, ((0, 0), (0, spare)))
    return np.packbits(bits, axis=1).view(np.uint64)


def differing(items: Array, cells: Array) -> Array:
    """The Hamming distance of each `packed` item, as a row, to each such cell."""
    table = np.zeros((len(items), len(cells)), np.float32)
    _differing(items, np.ascontiguousarray(cells.T), table)
    return table


def melted(
    bits: Array, settled: int, reach: int, generator: "np.random.Generator"
) -> tuple[Array, Array, Array]:
    """Melt each row from `settled` on into the first earlier one that is within `reach` bits.

    Where the two differ, the earlier takes either's bit at random, and that happens to it once at
    most. Returns the rows that went, those that they went into, and those of the latter that
    this has changed in `bits`.
    """
    words = packed(bits)
    partners = np.full(len(bits), -1)
    _find_partners(np.ascontiguousarray(words.T), settled, reach, partners)
    gone = np.flatnonzero(partners >= 0)
    into = partners[gone]
    pairs, places = np.divmod(np.flatnonzero(bits[gone] != bits[into]), bits.shape[1])
    rows, drawn = into[pairs], generator.integers(0, 2, len(places))
    changed = np.flatnonzero(np.bincount(rows[bits[rows, places] != drawn]))
    bits[rows, places] = drawn
    return gone, into, changed


@helper
def _set_bits(word: Array) -> Array:
    """Compiles to the processor's own instruction."""
    word = word - ((word >> _1) & _ONES)
    word = (word & _TWOS) + ((word >> _2) & _TWOS)
    return (((word + (word >> _4)) & _FOURS) * _BYTES) >> _56


@kernel
def _find_partners(words: Array, settled: int, reach: int, partners: Array) -> None:
    differences = np.empty(words.shape[1], np.uint64)
    has_melted = np.zeros(words.shape[1], np.bool_)
    for row in range(settled, words.shape[1]):
        for lane in lanes(row):
            differences[lane] = 0
        for index in range(len(words)):
            word = words[index, row]
            for lane in lanes(row):
                differences[lane] += _set_bits(words[index, lane] ^ word)
        for other in np.flatnonzero(differences[:row] <= np.uint64(reach)):
            if partners[other] < 0 and not (has_melted[other] and differences[other]):
                partners[row] = other
                has_melted[other] |= differences[other] > 0
                break


@kernel
def _differing(items: Array, columns: Array, table: Array) -> None:
    for item in range(len(items)):
        for index in range(len(columns)):
            word = items[item, index]
            for lane in lanes(columns.shape[1]):
                table[item, lane] += np.float32(_set_bits(columns[index, lane] ^ word))
