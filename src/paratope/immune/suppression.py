"""Network suppression: of cells that are too alike, one stays."""

import numpy as np

from paratope.geometry.affinity import squared_distances
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import kernel


def thinned(cells: Array, radii: Array) -> Array:
    """The cells that stay when each, in turn, yields to an earlier one within its own radius."""
    kept = np.empty(len(cells), np.int64)
    cells, radii = np.ascontiguousarray(cells, np.float32), radii.astype(np.float32)
    return kept[: _thin(cells, radii, kept)]


def not_covered(owners: Array, antigens: Array, needs: Array, *, exclusive: bool) -> Array:
    """Which cells stay when each, in turn, takes the antigens that it matches.

    The arrays have an entry for each match: its cell, in ascending order, its antigen, and whether
    the cell needs that one. A cell stays if any antigen that it needs is not yet taken or, if
    `exclusive`, when none is taken.
    """
    offsets = offsets_of(np.bincount(owners))
    stays, is_taken = np.zeros(len(offsets) - 1, bool), np.zeros(antigens.max() + 1, bool)
    _cover(offsets, antigens, needs, exclusive, is_taken, stays)
    return stays


@kernel
def _thin(cells: Array, radii: Array, kept: Array) -> int:
    columns = np.empty((cells.shape[1], len(cells)), np.float32)
    squares = np.empty(len(cells), np.float32)
    size = 0
    for cell in range(len(cells)):
        squared_distances(columns, size, cells[cell], squares)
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
