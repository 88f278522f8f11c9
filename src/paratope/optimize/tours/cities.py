"""Cities, as a matrix of distances or as points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paratope.optimize.tours.distances import (
    ATT,
    CEILING,
    EUCLIDEAN,
    GEO,
    GREAT_CIRCLE,
    MATRIX,
    ROUNDED,
    measure,
)
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import chunks
from paratope.runtime.parameters import choice, number_array

MAX_CITIES = 1_000_000
MAX_MATRIX_CITIES = 20_000
METRICS = {
    "euclidean": EUCLIDEAN,
    "great-circle": GREAT_CIRCLE,
    "EUC_2D": ROUNDED,
    "CEIL_2D": CEILING,
    "ATT": ATT,
    "GEO": GEO,
}

_LARGEST = 1e150


@dataclass(frozen=True, repr=False)
class Cities:
    """What `read_cities` gives, and `solve_tsp` and `plot_tour` take.

    Attributes
    ----------
    names
        Of the cities, as the file has them.
    title
        The name of the problem.
    map
        Where to draw each city, or None.
    """

    #: A row for each city: its distances, or its place in a space where `metric` is monotonic.
    rows: Array
    metric: int
    map: Array | None = None
    names: Sequence[str] | None = None
    title: str = ""

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<{len(self):,} cities>"

    @property
    def space(self) -> tuple[Array, int]:
        """The first arguments of every kernel that measures."""
        return self.rows, self.metric

    def between(self, starts: Array, ends: Array) -> Array:
        lengths = np.empty(len(starts))
        measure(*self.space, starts, ends, lengths)
        return lengths

    def legs(self, tour: Any) -> Array:
        """The distance from each city of `tour` to the next, and from the last to the first."""
        tour = np.array(tour)
        if tour.dtype.kind not in "iu" or not np.array_equal(np.sort(tour), np.arange(len(self))):
            raise InputError(f"a tour must hold each of 0 to {len(self) - 1:,} once")
        tour = tour.astype(np.int64)
        return self.between(tour, np.roll(tour, -1)) if len(tour) > 1 else np.zeros(1)

    def length(self, tour: Any) -> float:
        """Of a tour, given as the cities' positions, counting from 0."""
        return float(self.legs(tour).sum())


def from_matrix(distances: Any) -> Cities:
    matrix = number_array("distances", distances)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        hint = "; for points, say coordinates=" if matrix.shape[1:] in ((2,), (3,)) else ""
        raise InputError(f"distances must be a square matrix, not of shape {matrix.shape}{hint}")
    check_count(len(matrix), MAX_MATRIX_CITIES)
    for part in chunks(len(matrix), 256):
        rows, mirror = matrix[part].copy(), matrix[:, part].T.copy()
        for block in (rows, mirror):
            np.fill_diagonal(block[:, part], 0)  # never used, and some fill it with infinity
        if not (is_sound := (rows >= 0) & (rows < _LARGEST)).all():
            a, b = np.argwhere(~is_sound)[0] + (part.start, 0)
            found = f"{matrix[a, b]:g} is in {_place(a, b)}"
            raise InputError(f"a distance must be finite and at least 0, but {found}")
        if (differs := np.abs(rows - mirror) > 1e-6 * rows).any():
            a, b = np.argwhere(differs)[0] + (part.start, 0)
            raise InputError(
                f"distances must be symmetric, but {matrix[a, b]:.9g} is in {_place(a, b)} and "
                f"{matrix[b, a]:.9g} in {_place(b, a)}"
            )
    return Cities(matrix, MATRIX)


def from_points(coordinates: Any, metric: str) -> Cities:
    code = METRICS[choice("metric", metric, METRICS)]
    points = number_array("coordinates", coordinates)
    if points.ndim != 2 or not points.size:
        raise InputError(f"coordinates need a row for each city, not the shape {points.shape}")
    check_count(len(points), MAX_CITIES)
    if not (is_sound := (np.abs(points) < _LARGEST).all(axis=1)).all():
        raise InputError(f"the coordinates of city {is_sound.argmin() + 1:,} are not finite")
    if code not in (GEO, GREAT_CIRCLE):
        return Cities(points, code, np.pad(points, ((0, 0), (0, 1)))[:, :2])
    if points.shape[1] != 2:
        raise InputError(f"the metric {metric} needs a latitude and a longitude for each city")
    if code == GEO:  # degrees and minutes as DDD.MM, and TSPLIB's own pi
        degrees = np.trunc(points)
        latitude, longitude = (3.141592 * (degrees + 5 * (points - degrees) / 3) / 180).T
    elif (is_beyond := np.abs(points[:, 0]) > 90).any():
        city = is_beyond.argmax()
        raise InputError(
            f"city {city + 1:,} has the latitude {points[city, 0]:g}, which is past 90"
        )
    else:
        latitude, longitude = np.radians(points).T
    ring = np.cos(latitude)
    axes = (ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude))
    return Cities(np.column_stack(axes), code, np.degrees(np.column_stack([longitude, latitude])))


def check_count(count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"{count:,} cities are past the limit of {limit:,}")


def _place(row: int, column: int) -> str:
    return f"row {row + 1:,}, column {column + 1:,}"
