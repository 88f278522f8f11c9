"""Network suppression: of cells that are too alike, one stays."""

import numpy as np

from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import helper, kernel, lanes

_ONES, _TWOS, _FOURS, _BYTES = (np.uint64(int(byte * 8, 16)) for byte in ("55", "33", "0f", "01"))
_1, _2, _4, _56 = map(np.uint64, (1, 2, 4, 56))


def thinned(cells: Array, radii: Array) -> Array:
    """The cells that stay when each, in turn, yields to an earlier one within its own radius."""
    kept = np.empty(len(cells), np.int64)
    cells, radii = np.ascontiguousarray(cells, np.float32), radii.astype(np.float32)
    return kept[: _thin.for_steps(4 * cells.size + 8 * len(cells))(cells, radii, kept)]


def not_covered(owners: Array, antigens: Array, needs: Array, *, exclusive: bool) -> Array:
    """Which cells stay when each, in turn, takes its antigens. `owners` is sorted.

    If `exclusive`, a cell stays when all of its antigens are free; otherwise, when any that it
    `needs` is.
    """
    offsets = offsets_of(np.bincount(owners))
    stays, is_taken = np.zeros(len(offsets) - 1, bool), np.zeros(antigens.max() + 1, bool)
    _cover.for_steps(2 * len(antigens))(offsets, antigens, needs, exclusive, is_taken, stays)
    return stays


def melted(
    bits: Array, settled: int, reach: int, generator: "np.random.Generator"
) -> tuple[Array, Array]:
    """Melt each row from `settled` on into the first earlier one that is within `reach` bits.

    Where the two differ, the earlier takes either's bit at random, and that happens to it once at
    most. Returns the rows that went, and those that they went into; `bits` is changed in place.
    """
    words = np.packbits(np.pad(bits, ((0, 0), (0, -bits.shape[1] % 64))), axis=1).view(np.uint64)
    partners = np.full(len(bits), -1)
    steps = (len(bits) - settled) * (20 * words.shape[1] + len(bits) / 50)
    _find_partners.for_steps(steps)(np.ascontiguousarray(words.T), settled, reach, partners)
    gone = np.flatnonzero(partners >= 0)
    pairs, places = np.nonzero(bits[gone] != bits[partners[gone]])
    bits[partners[gone[pairs]], places] = generator.integers(0, 2, len(places))
    return gone, partners[gone]


@kernel
def _thin(cells: Array, radii: Array, kept: Array) -> int:
    columns = np.empty((cells.shape[1], len(cells)), np.float32)
    squares = np.empty(len(cells), np.float32)
    size = 0
    for cell in range(len(cells)):
        for lane in lanes(size):
            squares[lane] = 0
        for axis in range(len(columns)):
            value = cells[cell, axis]
            for lane in lanes(size):
                squares[lane] += (columns[axis, lane] - value) * (columns[axis, lane] - value)
        if not (squares[:size] <= radii[cell] * radii[cell]).any():
            for axis in range(len(columns)):
                columns[axis, size] = cells[cell, axis]
            kept[size] = cell
            size += 1
    return size


@kernel
def _cover(
    offsets: Array, antigens: Array, needs: Array, exclusive: bool, is_taken: Array, stays: Array
) -> None:
    for cell in range(len(stays)):
        free = needed = 0
        for entry in range(offsets[cell], offsets[cell + 1]):
            needed += int(needs[entry])
            free += int(needs[entry] and not is_taken[antigens[entry]])
        stays[cell] = free > 0 and (free == needed or not exclusive)
        for entry in range(offsets[cell], offsets[cell + 1] if stays[cell] else 0):
            is_taken[antigens[entry]] = True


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
