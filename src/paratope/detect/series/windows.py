"""Windows of one channel: their distance to self, and what they say of the steps that they cover.

Windows start at multiples of their stride, and no sum runs along the series. So a step gets the
same result from any stretch that holds its windows and starts at a multiple of `ALIGNMENT`.
"""

import math

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel

LONGEST_WINDOW = 512
#: So many windows of each length cover a step.
_OVERLAP = 8
ALIGNMENT = LONGEST_WINDOW // _OVERLAP


def stride_of(window: int) -> int:
    return max(window // _OVERLAP, 1)


class Pyramid:
    """The means of a channel over segments of 1, 2, 4 and more steps. NaN is an unknown value."""

    def __init__(self, values: Array) -> None:
        self._means, self._counts = {1: values}, {1: (~np.isnan(values)).astype(np.float32)}

    def segments(self, length: int) -> tuple[Array, Array]:
        """Their means, and how many of their steps are known."""
        if length not in self._means:
            means, counts = self.segments(length // 2)
            self._means[length], self._counts[length] = _halved(means, counts)
        return self._means[length], self._counts[length]

    def means(self, window: int) -> Array:
        """Of each window, or NaN unless most of it is known."""
        stride = stride_of(window)
        return _window_means(*self.segments(stride), window // stride, window)

    def distances(self, window: int, prototypes: Array, noise: float | None) -> Array:
        """From each window to the nearest of the `prototypes`, which has a column for each.

        Given the `noise`, windows are compared by their shape alone; see `normalise`.
        """
        length = window // len(prototypes)
        means, counts = self.segments(length)
        means = np.where(counts >= 0.75 * length, means, np.float32(np.nan))
        hop = stride_of(window) // length
        return _nearest(means, hop, prototypes, -1.0 if noise is None else noise)


@kernel
def _halved(means: Array, counts: Array) -> tuple[Array, Array]:
    size = len(means) // 2
    merged, known = np.empty(size, np.float32), np.empty(size, np.float32)
    for i in range(size):
        first, second = counts[2 * i], counts[2 * i + 1]
        known[i] = first + second
        left = first * means[2 * i] if first else np.float32(0)
        right = second * means[2 * i + 1] if second else np.float32(0)
        merged[i] = (left + right) / known[i]
    return merged, known


@kernel
def _window_means(means: Array, counts: Array, span: int, window: int) -> Array:
    size = max(len(means) - span + 1, 0)
    totals, known = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for offset in range(span):
        part, weights = means[offset:], counts[offset:]
        for i in range(size):
            totals[i] += weights[i] * part[i] if weights[i] else np.float32(0)
            known[i] += weights[i]
    for i in range(size):
        totals[i] = totals[i] / known[i] if 2 * known[i] > window else np.nan
    return totals


def normalise(windows: Array, noise: float) -> Array:
    """Each column less its mean, and divided by its spread. `noise` keeps a flat one flat."""
    centred = windows - windows.mean(axis=0)
    return np.asarray(centred / np.sqrt((centred**2).mean(axis=0) + noise**2))


@kernel
def _nearest(means: Array, hop: int, prototypes: Array, noise: float) -> Array:
    """Root mean square distances, over the known segments. A negative `noise` means raw windows."""
    size, count = prototypes.shape
    norms = np.zeros(count, np.float32)
    for k in range(size):
        for p in range(count):
            norms[p] += prototypes[k, p] * prototypes[k, p]
    result = np.empty(max((len(means) - size) // hop + 1, 0), np.float32)
    x, squares = np.empty(size, np.float32), np.empty(count, np.float32)
    sums, lacking = np.empty(count, np.float32), np.empty(count, np.float32)
    # Floats that are not negative are ordered as their bits are, and integers compare in parallel.
    bits, least = squares.view(np.int32), np.empty(1, np.float32)
    least_bits = least.view(np.int32)
    for index in range(len(result)):
        start = index * hop
        known, own = _load(means, start, noise, x)
        if 2 * known <= size:
            result[index] = np.nan
            continue
        for p in range(count):
            squares[p] = norms[p] + own
        for k in range(0, size, 4):
            a, b, c, d = x[k], x[k + 1], x[k + 2], x[k + 3]
            for p in range(count):
                first = a * prototypes[k, p] + b * prototypes[k + 1, p]
                squares[p] += first + (c * prototypes[k + 2, p] + d * prototypes[k + 3, p])
        if known < size:
            sums[:], lacking[:] = 0, 0
            for k in range(size):
                if math.isnan(means[start + k]):
                    for p in range(count):
                        sums[p] += prototypes[k, p]
                        lacking[p] += prototypes[k, p] * prototypes[k, p]
            for p in range(count):
                if noise < 0:
                    squares[p] -= lacking[p]
                else:  # the prototype is normalised anew, over the known segments
                    variance = (norms[p] - lacking[p]) / known - (sums[p] / known) ** 2
                    scale = max(variance + 1 - norms[p] / size, 1e-6)
                    products = squares[p] - norms[p] - own
                    squares[p] = own + known * variance / scale + products / math.sqrt(scale)
        best = bits[0]
        for p in range(count):
            best = min(best, bits[p])
        least_bits[0] = max(best, 0)
        result[index] = math.sqrt(least[0] / known)
    return result


@helper
def _load(means: Array, start: int, noise: float, x: Array) -> tuple[int, np.float32]:
    """Fill `x` with -2 times a window, and 0 where that is unknown.

    Returns how many segments are known, and the sum of their squares.
    """
    known, total, own = 0, 0.0, 0.0
    for k in range(len(x)):
        if not math.isnan(means[start + k]):
            known, total = known + 1, total + means[start + k]
    centre = 0.0 if noise < 0 or not known else total / known
    for k in range(len(x)):
        x[k] = 0.0 if math.isnan(means[start + k]) else means[start + k] - centre
        own += x[k] * x[k]
    scale = 1.0 if noise < 0 or not known else 1 / math.sqrt(own / known + noise * noise)
    for k in range(len(x)):
        x[k] *= -2 * scale
    return known, np.float32(own * scale * scale)


def prototypes_of(windows: Array, most: int) -> Array:
    """The means of groups of columns, around centres that are each the farthest from those before.

    So a rare shape of self gets a prototype, which k-means would spend on a common one.
    """
    windows = np.ascontiguousarray(windows, np.float32)
    owners = _farthest_first(windows, most)
    sums = np.array([np.bincount(owners, row) for row in windows])
    return (sums / np.bincount(owners)).astype(np.float32)


@kernel
def _farthest_first(windows: Array, most: int) -> Array:
    """For each column, the number of its nearest centre (Gonzalez 1985)."""
    size, count = windows.shape
    nearest, squares = np.full(count, np.inf, np.float32), np.empty(count, np.float32)
    owners, bits, centre = np.zeros(count, np.int32), nearest.view(np.int32), 0
    for number in range(most):
        squares[:] = 0
        for k in range(size):
            value = windows[k, centre]
            for i in range(count):
                squares[i] += (windows[k, i] - value) * (windows[k, i] - value)
        farthest = np.int32(0)
        for i in range(count):
            owners[i] = number if squares[i] < nearest[i] else owners[i]
            nearest[i] = min(nearest[i], squares[i])
        for i in range(count):
            farthest = max(farthest, bits[i])
        if not farthest:
            break
        centre = 0
        while bits[centre] != farthest:
            centre += 1
    return owners


def add_evidence(
    departures: Array,
    window: int,
    weights: tuple[float, float],
    broad: Array,
    sharp: Array,
    unknown: float = np.inf,
) -> None:
    """Add what the windows say of each step, given their standard scores.

    `broad` gets the mean over the windows that cover the step, and `sharp` the least. The least is
    high only inside a fault, since a step beside one also has a window that lacks it. There, a
    window that is mostly missing counts as `unknown`.
    """
    evidence = np.square(np.log1p(np.maximum(departures, np.float32(0))))
    stride = stride_of(window)
    _add_evidence(evidence, window // stride, stride, np.float32(unknown), *weights, broad, sharp)


@kernel
def _add_evidence(
    evidence: Array,
    span: int,
    stride: int,
    unknown: np.float32,
    broad_weight: float,
    sharp_weight: float,
    broad: Array,
    sharp: Array,
) -> None:
    cells = len(evidence) + span - 1
    totals, known = np.zeros(cells, np.float32), np.zeros(cells, np.float32)
    least = np.full(cells + 2, np.inf, np.float32)
    for offset in range(span):
        sums, counts, lows = totals[offset:], known[offset:], least[offset + 1 :]
        for i in range(len(evidence)):
            is_known = evidence[i] >= 0
            sums[i] += evidence[i] if is_known else np.float32(0)
            counts[i] += np.float32(is_known)
            lows[i] = min(lows[i], evidence[i] if is_known else unknown)
    for cell in range(cells):
        if not totals[cell]:
            continue
        mean, low = broad_weight * totals[cell] / known[cell], least[cell + 1]
        if stride > 1:  # a fault may fill only a part of this cell, unless it is in the next too
            low = min(low, least[cell], least[cell + 2])
        for step in range(cell * stride, (cell + 1) * stride):
            broad[step] += mean
            sharp[step] += sharp_weight * low


def run_lengths(is_in_run: Array) -> Array:
    """For each step, the length of the run of true values that it is in, or 0."""
    edges = np.flatnonzero(np.diff(is_in_run, prepend=False, append=False))
    lengths, result = edges[1::2] - edges[::2], np.zeros(len(is_in_run), np.int64)
    result[is_in_run] = np.repeat(lengths, lengths)
    return result
