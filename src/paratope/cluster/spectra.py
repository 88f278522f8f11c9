"""The Fourier shapespace: the rounded magnitudes of a bitmap's discrete Fourier transform."""

from functools import lru_cache

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import kernel, lanes

#: The table of every pixel's transform grows with the square of this, to 9 MB.
MOST_TABULATED_PIXELS = 1024


def spectra(bitmaps: Array) -> Array:
    """One a row."""
    halves = np.rint(abs(_transforms(bitmaps).view(np.complex128))).astype(np.float32)
    return halves.take(_unfolding(*bitmaps.shape[1:]), axis=1)


def spectra_of_clones(clones: Array, antibodies: Array, parents: Array) -> Array:
    """`spectra` of bitmaps of bits that each differ from ``antibodies[parent]`` in few pixels.

    The transform is linear, so each such pixel only adds or takes away a transform of its own.
    """
    _, height, width = clones.shape
    is_parent = np.zeros(len(antibodies), bool)
    is_parent[parents] = True
    owners = is_parent.cumsum()[parents] - 1
    changes = np.flatnonzero(clones != antibodies[parents])
    result = np.empty((len(clones), height * width), np.float32)
    _changed_spectra(
        _transforms(antibodies[is_parent]), owners, changes, clones.ravel(),
        _pixel_transforms(height, width), _unfolding(height, width), result,
    )  # fmt: skip
    return result


def _transforms(bitmaps: Array) -> Array:
    """Half of each transform as a row, with real and imaginary parts in turn."""
    halves = np.fft.rfft(np.ascontiguousarray(bitmaps, np.float64))
    np.fft.fft(halves, axis=1, out=halves)  # as `rfft2` does, without its slow checks and copy
    return halves.reshape(-1, halves.shape[1] * halves.shape[2]).view(np.float64)


@lru_cache(1)
def _pixel_transforms(height: int, width: int) -> Array:
    return _transforms(np.eye(height * width).reshape(-1, height, width))


@lru_cache(1)
def _unfolding(height: int, width: int) -> Array:
    """Half of a spectrum mirrors the other half. For each entry, its place in the first."""
    half = np.arange(height * (width // 2 + 1), dtype=np.uint32).reshape(height, -1)
    return np.hstack([half, half[-np.arange(height), (width - 1) // 2 : 0 : -1]]).ravel()


@kernel
def _changed_spectra(
    originals: Array,
    owners: Array,
    changes: Array,
    bits: Array,
    pixels: Array,
    unfolding: Array,
    result: Array,
) -> None:
    """`changes` are ascending places in `bits`, which holds the clones one after the other."""
    size, done = pixels.shape[1], 0
    transform, half = np.empty(size), np.empty(size // 2, np.float32)
    for clone in range(len(result)):
        original, start = originals[owners[clone]], clone * len(pixels)
        for lane in lanes(size):
            transform[lane] = original[lane]
        while done < len(changes) and changes[done] < start + len(pixels):
            sign, pixel = 2.0 * bits[changes[done]] - 1, pixels[changes[done] - start]
            for lane in lanes(size):
                transform[lane] += sign * pixel[lane]
            done += 1
        for entry in range(len(half)):
            half[entry] = np.rint(
                np.sqrt(transform[2 * entry] ** 2 + transform[2 * entry + 1] ** 2)
            )
        for lane in lanes(len(unfolding)):
            result[clone, lane] = half[unfolding[lane]]
