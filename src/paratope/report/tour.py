"""A picture of a tour."""

from typing import Any

import numpy as np

from paratope.optimize.tours.cities import Cities, from_matrix, from_points
from paratope.optimize.tours.distances import GEO, GREAT_CIRCLE
from paratope.report.figures import axes_or_new
from paratope.runtime.arrays import Array
from paratope.runtime.parameters import number_array

_MOST_NAMED, _MOST_MARKED, _MOST_LANDMARKS = 60, 5000, 300


def plot_tour(cities: Any, tour: Any, ax: Any = None) -> Any:
    """Draw `tour` through `cities`: coordinates, distances, or what `read_cities` gave.

    `tour` is an order of the cities, or a result of `solve_tsp`. Cities that have only distances
    are placed by classical scaling. Returns the Matplotlib axes.
    """
    cities = cities if isinstance(cities, Cities) else _cities_of(number_array("cities", cities))
    result, tour = tour, np.asarray(getattr(tour, "x", tour))
    # Bare coordinates do not say how they were measured, but a result has the true length.
    length, ax = getattr(result, "fun", cities.length(tour)), axes_or_new(ax, (8, 7))
    points = _places_from(cities.rows) if cities.map is None else cities.map
    ax.plot(*points[np.append(tour, tour[0])].T, linewidth=min(1.4, 50 / np.sqrt(len(tour))))
    if len(tour) <= _MOST_MARKED:
        ax.plot(*points.T, "k.", markersize=min(6, 80 / np.sqrt(len(tour))))
    ax.plot(*points[tour[0]], "o", color="tab:red")
    if cities.names and len(tour) <= _MOST_NAMED:
        style = {"textcoords": "offset points", "size": 8, "parse_math": False}
        for name, point in zip(cities.names, points, strict=True):
            ax.annotate(name[:30], point, (3, 3), **style)
    aspect = 1.0
    if cities.metric in (GEO, GREAT_CIRCLE):
        ax.set(xlabel="longitude", ylabel="latitude")
        aspect = 1 / max(np.cos(np.radians(points[:, 1].mean())), 0.2)
    ax.set_aspect(aspect, "datalim")
    summary = f"{len(tour):,} cities, length {length_in_words(cities, length)}"
    ax.set_title(": ".join(filter(None, [cities.title[:60], summary])), parse_math=False)
    return ax


def length_in_words(cities: Cities, length: float) -> str:
    return f"{length:,.3f} km" if cities.metric == GREAT_CIRCLE else f"{length:,.10g}"


def _cities_of(values: Array) -> Cities:
    """Distances, if `values` are symmetric, and else coordinates."""
    is_square = values.ndim == 2 and values.shape[0] == values.shape[1]
    if is_square and np.allclose(values, values.T, equal_nan=True):
        return from_matrix(values)
    return from_points(values, "euclidean")


def _places_from(distances: Array) -> Array:
    """Two coordinates from the distances to some landmarks (de Silva and Tenenbaum 2004)."""
    marks = np.arange(0, len(distances), 1 + len(distances) // _MOST_LANDMARKS)
    squares = distances[:, marks] ** 2
    squares[marks, np.arange(len(marks))] = 0
    squares -= squares[marks].mean(axis=0)
    values, vectors = np.linalg.eigh(squares[marks].mean(axis=1, keepdims=True) - squares[marks])
    largest = np.maximum(values[:-3:-1], 1e-9 * values[-1] + 1e-300)
    points = squares @ vectors[:, :-3:-1] / np.sqrt(2 * largest)
    return np.pad(points, ((0, 0), (0, 1)))[:, :2]
