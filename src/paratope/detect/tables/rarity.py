"""How rare a cell is in its column: a category by its share, a number by that of its tail."""

import numpy as np

from paratope.immune.axes import Axes
from paratope.immune.encoding import UNSEEN
from paratope.runtime.arrays import Array

_IN_RANGE = 512
#: Bin 0 is below the range, or unseen; the last two are above it, and missing.
BINS = _IN_RANGE + 3


def learn_rarity(axes: Axes, matrix: Array) -> Array:
    """For each column, the surprise of each of its bins."""
    rarity = np.empty((len(matrix), BINS), np.float32)
    for index, bins in enumerate(_bins(axes, matrix, axes.compressed(matrix))):
        counts = np.bincount(bins, minlength=BINS)
        if axes.category[axes.first_axis[index]] < 0:
            below, above = np.cumsum(counts[:-1]), np.cumsum(counts[-2::-1])[::-1]
            counts[:-1] = np.minimum(below, above)
        rarity[index] = -np.log((counts + 1) / (len(bins) + 1))
    return rarity


def surprises_of(rarity: Array, axes: Axes, matrix: Array, compressed: Array) -> Array:
    bins = _bins(axes, matrix, compressed)
    return np.array([row.take(index) for row, index in zip(rarity, bins, strict=True)])


def _bins(axes: Axes, matrix: Array, compressed: Array) -> Array:
    first = axes.first_axis[:-1]
    low, high = (axes.compressed(end[:, None])[first] for end in (axes.low, axes.high))
    per_unit = (_IN_RANGE - 1) / np.maximum(high - low, 1e-3)
    bins = np.clip((compressed[first] - low) * per_unit + 1.5, 0, _IN_RANGE + 1)
    is_text = axes.category[first] >= 0
    bins[is_text] = np.where(matrix[is_text] == UNSEEN, 0, matrix[is_text] % _IN_RANGE + 1)
    return np.fmin(bins, BINS - 1).astype(np.int16)
