"""Shapespaces: from patterns to the points between which affinity is measured."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from paratope.cluster.preprocessing import moment_normalised
from paratope.cluster.spectra import MOST_TABULATED_PIXELS, spectra, spectra_of_clones
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.kernels import choose_engine, kernel, lanes
from paratope.runtime.parallel import chunks, parallel_map
from paratope.runtime.parameters import choice, number_array

SHAPESPACES = ("identity", "convolution", "fourier", "strokes")

_SIDE, _GRID, _BLUR = 32, 8, 1.7
_PIXELS_PER_PART = 1 << 16


@dataclass(frozen=True, eq=False)
class Shapespace:
    #: One of `SHAPESPACES`, or a function from an array of patterns to an array of points.
    kind: str | Callable[[Array], Array]
    weights: Array
    n_jobs: int | None = 1

    @classmethod
    def of(cls, kind: Any, weights: Any, dimensions: int, n_jobs: int | None) -> "Shapespace":
        """For patterns that are bitmaps (2 dimensions) or vectors (1)."""
        if not callable(kind):
            choice("shapespace", kind, ("auto", *SHAPESPACES))
            if kind == "auto":
                kind = "identity" if dimensions == 1 else "strokes"
            if dimensions == 1 and kind != "identity":
                raise InputError(f"the {kind} shapespace needs bitmaps, not vectors")
        weights = np.ones((3, 3)) if weights is None else number_array("kernel", weights)
        if not (abs(weights) < 1e15).all():
            raise InputError("kernel has NaN, infinity or a number past 1e15")
        if weights.ndim != 2 or not all(side % 2 for side in weights.shape):
            raise InputError(
                f"kernel must be a matrix with odd sides, not of shape {weights.shape}"
            )
        return cls(kind, weights.astype(np.float32), n_jobs)

    def equals(self, other: "Shapespace") -> bool:
        return self.kind == other.kind and np.array_equal(self.weights, other.weights)

    def __call__(self, patterns: Array) -> Array:
        """One point a row."""
        if self.kind == "identity":
            return patterns.reshape(-1, math.prod(patterns.shape[1:])).astype(np.float32)
        if not callable(self.kind):
            choose_engine(len(patterns) * {"strokes": 3000, "convolution": 600}.get(self.kind, 0))
            parts = chunks(len(patterns), _PIXELS_PER_PART // math.prod(patterns.shape[1:]))
            if len(parts) == 1:
                return self._built_in(patterns)
            n_jobs = self.n_jobs if len(parts) > (8 if self.kind == "strokes" else 64) else 1
            return np.concatenate(
                parallel_map(lambda part: self._built_in(patterns[part]), parts, n_jobs)
            )
        points = np.asarray(self.kind(patterns), np.float32)
        if points.shape[:1] != patterns.shape[:1] or not np.isfinite(points).all():
            raise InputError(
                "a shapespace function must give finite numbers for each of its patterns"
            )
        return points.reshape(len(patterns), np.prod(points.shape[1:], dtype=int))

    def of_clones(self, clones: Array, antibodies: Array, parents: Array) -> Array:
        """The points of patterns of bits that are each much like ``antibodies[parent]``."""
        if self.kind == "fourier" and math.prod(clones.shape[1:]) <= MOST_TABULATED_PIXELS:
            return spectra_of_clones(clones, antibodies, parents)
        if self.kind == "convolution":  # in one call, and with no copy as floats
            return _convolved(clones, self.weights).reshape(-1, math.prod(clones.shape[1:]))
        return self(clones)

    def _built_in(self, bitmaps: Array) -> Array:
        if self.kind == "convolution":
            points = _convolved(np.ascontiguousarray(bitmaps, np.float32), self.weights)
        elif self.kind == "fourier":
            points = spectra(bitmaps)
        else:
            points = _stroke_directions(moment_normalised(bitmaps, _SIDE))
        return points.reshape(-1, math.prod(points.shape[1:])).astype(np.float32, copy=False)


def _convolved(bitmaps: Array, weights: Array) -> Array:
    result = np.empty(bitmaps.shape, np.float32)
    _convolve(bitmaps, weights[::-1, ::-1].copy(), result)
    return result


def _stroke_directions(bitmaps: Array) -> Array:
    """The Sobel gradient in 8 directions, blurred and sampled on a grid; roots, of length 1."""
    planes = np.empty((len(bitmaps), 8, _SIDE, _SIDE), np.float32)
    padded = np.pad(bitmaps, ((0, 0), (1, 1), (1, 1)))
    _split_gradient(padded, planes)
    offsets = np.arange(_SIDE)[:, None] + 0.5 - (np.arange(_GRID) + 0.5) * _SIDE / _GRID
    blur = np.exp(-(offsets**2) / (2 * _BLUR**2)).astype(np.float32)
    blur[blur < 1e-6] = 0  # products of tiny floats are slow
    roots = np.sqrt(blur.T @ (planes @ blur)).reshape(len(bitmaps), 8 * _GRID**2)
    return roots / np.maximum(np.linalg.norm(roots, axis=1, keepdims=True), 1e-30)


@kernel
def _convolve(bitmaps: Array, weights: Array, result: Array) -> None:
    """On a flat, padded copy each weight is one long shifted sum, quicker than many rows."""
    _, height, width = bitmaps.shape
    stride = width + weights.shape[1] - 1
    padded = np.zeros((height + len(weights)) * stride, np.float32)
    sums = np.empty(height * stride, np.float32)
    corner = len(weights) // 2 * stride + weights.shape[1] // 2
    for item in range(len(bitmaps)):
        for y in range(height):
            row = padded[corner + y * stride :]
            for x in lanes(width):
                row[x] = bitmaps[item, y, x]
        for lane in lanes(len(sums)):
            sums[lane] = 0
        for y in range(len(weights)):
            for x in range(weights.shape[1]):
                weight, shifted = weights[y, x], padded[y * stride + x :]
                for lane in lanes(len(sums)):
                    sums[lane] += weight * shifted[lane]
        for y in range(height):
            row = sums[y * stride :]
            for x in lanes(width):
                result[item, y, x] = row[x]


@kernel
def _split_gradient(padded: Array, planes: Array) -> None:
    """Each gradient is a sum of steps along the nearest axis and the nearest diagonal."""
    zero, root_two = np.float32(0), np.float32(2**0.5)
    sums, steps = np.empty(_SIDE + 2, np.float32), np.empty(_SIDE + 2, np.float32)
    middle_steps, right_sums, right_steps = steps[1:], sums[2:], steps[2:]
    for item in range(len(planes)):
        image, out = padded[item], planes[item]
        for y in range(_SIDE):
            for x in lanes(_SIDE + 2):
                sums[x] = image[y, x] + image[y + 1, x] + image[y + 1, x] + image[y + 2, x]
                steps[x] = image[y + 2, x] - image[y, x]
            for x in lanes(_SIDE):
                across = right_sums[x] - sums[x]
                down = steps[x] + middle_steps[x] + middle_steps[x] + right_steps[x]
                out[0, y, x] = np.maximum(across - np.abs(down), zero)
                out[2, y, x] = np.maximum(down - np.abs(across), zero)
                out[4, y, x] = np.maximum(-across - np.abs(down), zero)
                out[6, y, x] = np.maximum(-down - np.abs(across), zero)
                out[1, y, x] = root_two * np.maximum(np.minimum(across, down), zero)
                out[3, y, x] = root_two * np.maximum(np.minimum(-across, down), zero)
                out[5, y, x] = root_two * np.maximum(np.minimum(-across, -down), zero)
                out[7, y, x] = root_two * np.maximum(np.minimum(across, -down), zero)
