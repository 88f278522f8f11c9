"""A picture of a tour."""

from typing import Any

import numpy as np

from paratope.optimize.tours.cities import Cities, from_points
from paratope.optimize.tours.distances import (
    GEO,
    GREAT_CIRCLE,
)
from paratope.report.figures import axes_or_new
from paratope.runtime.arrays import Array

_MOST_NAMED, _MOST_MARKED = 60, 5000


def plot_tour(cities: Any, tour: Any, ax: Any = None) -> Any:
    """Draw `tour` through `cities`, which are coordinates or what `read_cities` gave.

    Cities that have only distances are placed by classical scaling. Returns the Matplotlib axes.
    """
    cities = cities if isinstance(cities, Cities) else from_points(cities, "euclidean")
    tour = getattr(tour, "x", tour)  # a whole result of `solve_tsp`
    length, ax = cities.length(tour), axes_or_new(ax, (8, 7))
    points = _scaled(cities.rows) if cities.map is None else cities.map
    ax.plot(*points[np.append(tour, tour[0])].T, linewidth=min(1.4, 50 / np.sqrt(len(tour))))
    if len(tour) <= _MOST_MARKED:
        ax.plot(*points.T, "k.", markersize=min(6, 80 / np.sqrt(len(tour))))
    ax.plot(*points[tour[0]], "o", color="tab:red")
    for name, point in zip(
        cities.names or (), points[: _MOST_NAMED * (len(tour) <= _MOST_NAMED)], strict=False
    ):
        ax.annotate(name[:30], point, (3, 3), textcoords="offset points", size=8, parse_math=False)
    aspect = 1.0
    if cities.metric in (GEO, GREAT_CIRCLE):
        ax.set(xlabel="longitude", ylabel="latitude")
        aspect = 1 / max(np.cos(np.radians(points[:, 1].mean())), 0.2)
    ax.set_aspect(aspect, "datalim")
    summary = f"{len(tour):,} cities, length {length:,.10g}"
    ax.set_title(": ".join(filter(None, [cities.title[:60], summary])), parse_math=False)
    return ax


def _scaled(distances: Array) -> Array:
    """Places from the distances to a few hundred landmarks (de Silva and Tenenbaum 2004)."""
    marks = np.arange(0, len(distances), 1 + len(distances) // 300)
    squares = distances[:, marks] ** 2
    squares[marks, np.arange(len(marks))] = 0
    squares -= squares[marks].mean(axis=0)
    values, vectors = np.linalg.eigh(squares[marks].mean(axis=1, keepdims=True) - squares[marks])
    points = (
        squares
        @ vectors[:, :-3:-1]
        / np.sqrt(2 * np.maximum(values[:-3:-1], 1e-9 * values[-1] + 1e-300))
    )
    return np.pad(points, ((0, 0), (0, 1)))[:, :2]
