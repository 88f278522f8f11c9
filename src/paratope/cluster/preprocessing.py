"""Steps that bring bitmaps of one thing closer together. Each takes (items, height, width)."""

import numpy as np

from paratope.runtime.arrays import Array

_DEVIATIONS_ACROSS = 4.0


def to_upper_left(bitmaps: Array) -> Array:
    count, height, width = bitmaps.shape
    top, left = ((bitmaps != 0).any(axis=axis).argmax(axis=1) for axis in (2, 1))
    rows = (np.arange(height) + top[:, None]) % height
    columns = (np.arange(width) + left[:, None]) % width
    return bitmaps[np.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]]


def dilated(bitmaps: Array) -> Array:
    """Each pixel takes the most ink of the 3x3 around it."""
    padded = np.pad(bitmaps, ((0, 0), (1, 1), (1, 1)), "edge")
    rows = np.maximum(np.maximum(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
    return np.maximum(np.maximum(rows[:, :, :-2], rows[:, :, 1:-1]), rows[:, :, 2:])


def moment_normalised(bitmaps: Array, side: int | None = None) -> Array:
    """Centre the ink, and stretch each axis so that four standard deviations fill the bitmap."""
    bitmaps = bitmaps.astype(np.float32)
    profiles = abs(bitmaps).sum(axis=2), abs(bitmaps).sum(axis=1)
    (row, height), (column, width) = map(_moments, profiles)
    # A thin pattern stays thinnish; else a dash, a bar and a dot would all become one block.
    height, width = np.maximum(height, width / 2.5), np.maximum(width, height / 2.5)
    down = _resampling(row, height, bitmaps.shape[1], side or bitmaps.shape[1])
    across = _resampling(column, width, bitmaps.shape[2], side or bitmaps.shape[2])
    return down @ bitmaps @ across.transpose(0, 2, 1)


def _moments(profiles: Array) -> tuple[Array, Array]:
    places = np.arange(profiles.shape[1])
    shares = profiles / np.maximum(profiles.sum(axis=1, keepdims=True), 1e-30)
    centres = (shares * places).sum(axis=1, keepdims=True)
    variances = (shares * (places - centres) ** 2).sum(axis=1, keepdims=True)
    return centres, np.sqrt(variances + 1 / 12)  # a pixel has a width of its own


def _resampling(centres: Array, deviations: Array, old: int, new: int) -> Array:
    """For each item, the weights of old pixels in new ones; wider when shrinking, to skip none."""
    steps = _DEVIATIONS_ACROSS * deviations / new
    places = (centres + steps * (np.arange(new) - (new - 1) / 2)).astype(np.float32)
    reach = np.maximum(steps, 1).astype(np.float32)[:, :, None]
    return (
        np.maximum(reach - abs(places[:, :, None] - np.arange(old, dtype=np.float32)), 0) / reach**2
    )


STEPS = {"upper_left": to_upper_left, "dilate": dilated, "moments": moment_normalised}
