"""Prototypes of the normal rows in one space. They are the centres of k-means."""

from typing import NamedTuple

import numpy as np

from paratope.geometry.affinity import MAX_CELLS
from paratope.geometry.centres import group_means
from paratope.runtime.arrays import Array
from paratope.runtime.parallel import chunks
from paratope.runtime.state import State, array_in, require

NEIGHBOURS = 4
#: A prototype is the mean of at least this many distinct rows, so that it gives none away.
_LEAST_ROWS = 3
_REFINEMENTS = 2
_ROWS_AT_ONCE = 256


class Prototypes(NamedTuple):
    #: One prototype a column.
    points: Array
    #: How far each is from its neighbours, and how many rows it is the mean of.
    reach: Array
    sizes: Array
    #: On each axis, the deviation of rows from their prototypes.
    scatter: Array
    #: Added to distances, so that exact repeats of self do not spread their logarithms.
    floor: float

    @classmethod
    def learn(cls, points: Array, most: int) -> "Prototypes":
        """Move prototypes to the means of their points (Lloyd 1982). `points` are shuffled."""
        rows = np.ascontiguousarray(points.T)
        means = rows[: min(max(len(rows) // _LEAST_ROWS, 1), most)]
        for _ in range(_REFINEMENTS):
            means, sizes = group_means(rows, nearest_rows(rows, means)[:, 0], len(means))
            means = means[sizes > 0]
        groups = nearest_rows(rows, means)[:, 0]
        for least in range(2, _LEAST_ROWS + 1):
            is_kept = np.bincount(groups, minlength=len(means)) >= min(least, len(rows))
            if is_kept.any():
                is_moved = ~is_kept[groups]
                nearest = nearest_rows(rows[is_moved], means[is_kept])[:, 0]
                groups[is_moved] = np.flatnonzero(is_kept)[nearest]
        used, groups = np.unique(groups, return_inverse=True)
        means, sizes = group_means(rows, groups, len(used))
        steps = means[nearest_rows(means, means, NEIGHBOURS + 1)] - means[:, None]
        reach = np.linalg.norm(steps, axis=2).sum(axis=1, dtype=float) / max(steps.shape[1] - 1, 1)
        deviations = (rows - means[groups]).astype(float)
        # A few far prototypes must not set the scale of the rest.
        usual = max(np.minimum(reach, np.quantile(reach, 0.9)).mean(), 1e-5)
        scatter = np.sqrt((deviations**2).sum(axis=0) / max(len(rows) - len(means), 1))
        return cls(
            np.ascontiguousarray(means.T), reach + usual / 10, sizes, scatter, float(usual / 50)
        )

    @classmethod
    def restored(cls, state: State, axes: int) -> "Prototypes":
        points = array_in(state, "points", np.float32, (axes, None))
        reach = array_in(state, "reach", np.float64, points.shape[1:])
        sizes = array_in(state, "sizes", np.int64, reach.shape)
        scatter, floor = array_in(state, "scatter", np.float64, (axes,)), float(state["floor"])
        require(0 < len(reach) <= MAX_CELLS and 1e-8 < floor < 1e18, "the prototypes")
        require((reach > 0).all() and (sizes > 0).all(), "the prototypes")
        return cls(points, reach, sizes, scatter, floor)


def nearest_rows(rows: Array, others: Array, count: int = 1) -> Array:
    """For each row, the places of the nearest `others`, nearest first."""
    found = np.empty((len(rows), min(count, len(others))), np.int64)
    # One product gives the squared distances, less each row's own square, which changes no order.
    rows = np.column_stack([rows, np.ones(len(rows), rows.dtype)])
    others = np.vstack([-2 * others.T, np.einsum("ij,ij->i", others, others)])
    for part in chunks(len(rows), _ROWS_AT_ONCE):
        squares = rows[part] @ others
        for places in found[part].T:
            places[:] = squares.argmin(axis=1)
            squares[np.arange(len(squares)), places] = np.inf
    return found
