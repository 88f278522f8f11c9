"""Cells in the middle of the items that they are nearest."""

import numpy as np

from paratope.geometry.affinity import nearest
from paratope.runtime.arrays import Array


def group_means(points: Array, groups: Array, count: int) -> tuple[Array, Array]:
    """The mean of the rows of each group, 0 for an empty one, and the sizes of the groups."""
    sizes = np.bincount(groups, minlength=count)
    sums = np.zeros((count, *points.shape[1:]))
    if points[:1].size < 64:
        for index, axis in zip(
            np.ndindex(points.shape[1:]), points.reshape(len(points), -1).T, strict=True
        ):
            sums[:, *index] = np.bincount(groups, axis, count)
    else:  # whole rows at a time are quicker for long ones
        order, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
        for group in np.flatnonzero(sizes):
            sums[group] = points[order[starts[group] : starts[group] + sizes[group]]].sum(axis=0)
    return (sums.T / np.maximum(sizes, 1)).T.astype(np.float32), sizes


def recentred(items: Array, cells: Array) -> tuple[Array, Array]:
    """One step of Lloyd (1982), on items that are columns: the cells that have any, and which."""
    means, sizes = group_means(items.T, nearest(items, cells, 1)[1][0], len(cells))
    return means[sizes > 0], sizes > 0
