"""The distance between two cities, in kernels."""

import math

import numpy as np

from paratope.geometry.affinity import squared_distance
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel

MATRIX, EUCLIDEAN, GREAT_CIRCLE, ROUNDED, CEILING, ATT, GEO = range(7)


_EARTH_KM, _TSPLIB_EARTH_KM = 6371.0088, 6378.388


@helper
def distance(rows: Array, metric: int, a: int, b: int) -> float:
    if metric == MATRIX:
        return rows[min(a, b), max(a, b)]  # one half, in case the other was rounded otherwise
    if rows.shape[1] == 2:  # the usual case, spared a loop
        square = (rows[a, 0] - rows[b, 0]) ** 2 + (rows[a, 1] - rows[b, 1]) ** 2
    else:
        square = squared_distance(rows[a], rows[b])
    if metric == EUCLIDEAN:
        return math.sqrt(square)
    if metric == ROUNDED:
        return np.floor(math.sqrt(square) + 0.5)
    if metric in (CEILING, ATT):
        return np.ceil(math.sqrt(square / 10 if metric == ATT else square))
    angle = 2 * math.asin(min(math.sqrt(square) / 2, 1.0))
    return np.floor(_TSPLIB_EARTH_KM * angle + 1) if metric == GEO else _EARTH_KM * angle


@kernel
def measure(rows: Array, metric: int, starts: Array, ends: Array, lengths: Array) -> None:
    for edge in range(len(starts)):
        lengths[edge] = distance(rows, metric, starts[edge], ends[edge])
