"""Affinities between many items and many cells, in compiled loops.

Items are the *columns* of a matrix, so that the innermost loops run over items. Each item's result
comes from the same operations in the same order whatever its batch, which BLAS does not promise.
"""

from typing import Any

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel, lanes

#: `nearest` keeps a cell's number in the low bits of its distance.
MAX_CELLS = 1 << 10

_BLOCK = 256  # items whose coordinates stay in the first-level cache together
_MOST_NEAREST = 6


def nearest(items: Array, cells: Array, k: int) -> tuple[Array, Array]:
    """Euclidean distances (to four digits) and numbers of the `k` nearest cells, nearest first."""
    keys = np.empty((min(k, len(cells), _MOST_NEAREST), items.shape[1]), np.int32)
    nearest_keys(_single(items), _single(cells), keys)
    return np.sqrt((keys & -MAX_CELLS).view(np.float32)), keys & (MAX_CELLS - 1)


def squared_table(rows: Array, others: Array) -> Array:
    """Squared distances between the rows of two matrices, by BLAS: quick without compiling, but
    only as exact as the rows' own squares, and not the same in every batch."""
    table = rows @ (-2 * others.T)
    table += np.einsum("ij,ij->i", others, others)
    table += np.einsum("ij,ij->i", rows, rows)[:, None]
    return table


def clearance(items: Array, centres: Array, radii: Array) -> Array:
    """How far each item is from the nearest surface of these balls; negative inside one."""
    result = np.empty(items.shape[1], np.float32)
    _clearance(_single(items), _single(centres), _single(radii), result)
    return result


def string_matches(items: Array, cells: Array, r: int, *, adjacent: bool) -> Array:
    """For each item, how many cells have `r` of its symbols in place: `adjacent` ones, or any."""
    counts = np.zeros(items.shape[1], np.int32)
    items, cells = (np.ascontiguousarray(codes, np.int16) for codes in (items, cells))
    _string_matches(items, cells, r, adjacent, counts)
    return counts


def _single(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float32)


@helper
def _load_block(items: Array, low: int, block: Array) -> int:
    width = min(_BLOCK, items.shape[1] - low)
    for axis in range(len(items)):
        row = items[axis, low:]
        for lane in lanes(width):
            block[axis, lane] = row[lane]
    return width


@helper
def squared_distance(left: Array, right: Array) -> float:
    """Between two points, summed in double precision."""
    total = 0.0
    for axis in range(len(left)):
        total += np.float64(left[axis] - right[axis]) ** 2
    return total


@helper
def add_squared_gaps(coordinates: Array, width: int, value: Any, squares: Array) -> None:
    """One axis's part of the squared distances from one point to `width` others."""
    for lane in lanes(width):
        squares[lane] += (coordinates[lane] - value) * (coordinates[lane] - value)


@helper
def squared_distances(block: Array, width: int, cell: Array, squares: Array) -> None:
    """From `cell` to each of the first `width` columns of `block`."""
    for lane in lanes(width):
        squares[lane] = 0
    whole = len(cell) - len(cell) % 4
    for axis in range(0, whole, 4):  # four axes a pass, since storing the sum is the slow part
        a, b, c, d = cell[axis], cell[axis + 1], cell[axis + 2], cell[axis + 3]
        for lane in lanes(width):
            p, q = block[axis, lane] - a, block[axis + 1, lane] - b
            s, t = block[axis + 2, lane] - c, block[axis + 3, lane] - d
            squares[lane] += (p * p + q * q) + (s * s + t * t)
    for axis in range(whole, len(cell)):
        add_squared_gaps(block[axis], width, cell[axis], squares)


@helper
def keep_least(best: Array, width: int, keys: Array) -> None:
    """Inserts each lane's key into that lane's column of `best`, which ascends. Changes `keys`."""
    for rank in range(len(best)):
        for lane in lanes(width):
            loser = np.maximum(best[rank, lane], keys[lane])
            best[rank, lane] = np.minimum(best[rank, lane], keys[lane])
            keys[lane] = loser


@kernel
def nearest_keys(items: Array, cells: Array, keys: Array) -> None:
    block = np.empty((len(items), _BLOCK), np.float32)
    squares = np.empty(_BLOCK, np.float32)
    bits = squares.view(np.int32)  # positive floats sort as their bits do
    best = np.empty((len(keys), _BLOCK), np.int32)
    for low in range(0, items.shape[1], _BLOCK):
        width = _load_block(items, low, block)
        for rank in range(len(keys)):
            for lane in lanes(width):
                best[rank, lane] = 0x7FFFFFFF
        for cell in range(len(cells)):
            squared_distances(block, width, cells[cell], squares)
            for lane in lanes(width):
                bits[lane] = bits[lane] & -MAX_CELLS | cell
            keep_least(best, width, bits)
        for rank in range(len(keys)):
            row = keys[rank, low:]
            for lane in lanes(width):
                row[lane] = best[rank, lane]


@kernel
def _clearance(items: Array, centres: Array, radii: Array, result: Array) -> None:
    block = np.empty((len(items), _BLOCK), np.float32)
    squares = np.empty(_BLOCK, np.float32)
    for low in range(0, items.shape[1], _BLOCK):
        width, least = _load_block(items, low, block), result[low:]
        for lane in lanes(width):
            least[lane] = np.inf
        for ball in range(len(centres)):
            squared_distances(block, width, centres[ball], squares)
            radius = radii[ball]
            for lane in lanes(width):
                least[lane] = np.minimum(least[lane], np.sqrt(squares[lane]) - radius)


@kernel
def project_into(items: Array, axes: Array, result: Array) -> None:
    """``axes @ items``, in the first rows of `result`."""
    for low in range(0, items.shape[1], _BLOCK):
        width = min(_BLOCK, items.shape[1] - low)
        for new in range(len(axes)):
            if width == 1:  # the same sum, without the cost of starting a loop for each term
                total = np.float32(0)
                for old in range(len(items)):
                    total += axes[new, old] * items[old, low]
                result[new, low] = total
                continue
            row = result[new, low:]
            for lane in lanes(width):
                row[lane] = 0
            for old in range(len(items)):
                factor, source = axes[new, old], items[old, low:]
                for lane in lanes(width):
                    row[lane] += factor * source[lane]


@kernel
def _string_matches(items: Array, cells: Array, r: int, adjacent: bool, counts: Array) -> None:
    block = np.empty((len(items), _BLOCK), np.int16)
    tally = np.empty(_BLOCK, np.int16)
    needed = np.int16(r)
    for low in range(0, items.shape[1], _BLOCK):
        width, matches = _load_block(items, low, block), counts[low:]
        for cell in range(len(cells)):
            for lane in lanes(width):
                tally[lane] = 0
            for place in range(len(items)):
                symbol = cells[cell, place]
                if symbol < 0 and not adjacent:  # a wildcard
                    continue
                if adjacent:  # a mismatch ends the run, unless it is already long enough
                    for lane in lanes(width):
                        goes_on = (block[place, lane] == symbol) | (tally[lane] >= needed)
                        tally[lane] = (tally[lane] + 1) * goes_on
                else:
                    for lane in lanes(width):
                        tally[lane] += block[place, lane] == symbol
            for lane in lanes(width):
                matches[lane] += tally[lane] >= needed
