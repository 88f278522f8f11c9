"""Rows as aiNet's antigens. Repeated rows and unrelated columns would mislead the network."""

import numpy as np

from paratope.data.axes import Axes
from paratope.geometry.metrics import Metric
from paratope.runtime.arrays import Array, distinct_rows

_FEW_VALUES = 8
_TESTED_ROWS, _MOST_TESTED_COLUMNS, _NEIGHBOURS = 400, 64, 8
#: Agreement past chance, as Cohen's kappa, that counts however few the rows are.
_CLEAR_AGREEMENT = 0.2
_LEAST_PILE, _LEAST_GRID = 3, 4


def unrelated_columns(points: Array, axes: Axes, generator: "np.random.Generator") -> list[int]:
    """The columns on which rows that are otherwise alike agree only by chance.

    One of few values would split every cluster, as a coin does, and any other would blur them.
    Coordinates in a common unit are not among them, nor numbers that fall into groups of their own.
    If all columns are such, they are all the structure that there is, and none is returned.
    """
    sample, columns = points[:_TESTED_ROWS], axes.column
    are_coordinates = (axes.plain_unit == 1).all()
    varying = np.unique(columns[np.ptp(sample, axis=0) > 0]).tolist()
    if not 1 < len(varying) <= _MOST_TESTED_COLUMNS or len(sample) <= 3 * _NEIGHBOURS:
        return []
    metric, unrelated = Metric("euclidean"), []
    squares = metric.table(sample, sample) ** 2
    squares += 1e-4 * np.median(squares) * generator.random(squares.shape, np.float32)  # for ties
    np.fill_diagonal(squares, np.inf)
    # Three standard errors; neighbours are mostly mutual, so half of the pairs are independent.
    least = min(3 * np.sqrt(2 / (len(sample) * _NEIGHBOURS)), _CLEAR_AGREEMENT)
    for column in varying:
        own = np.ascontiguousarray(sample[:, columns == column])
        first, codes = distinct_rows(own)
        if own.shape[1] == 1 and len(first) > _FEW_VALUES:
            # Of two columns, each bears on the other or neither does.
            if (
                are_coordinates
                or len(varying) < 3
                or _has_valley(points[:, columns == column].ravel())
            ):
                continue
            codes = np.searchsorted(np.quantile(own, [0.25, 0.5, 0.75]), own.ravel())
        near = np.argpartition(squares - metric.table(own, own) ** 2, _NEIGHBOURS)[:, :_NEIGHBOURS]
        chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
        if (codes[near] == codes[:, None]).mean() - chance < least * (1 - chance):
            unrelated.append(column)
    return unrelated if len(unrelated) < len(varying) else []


def _has_valley(values: Array) -> bool:
    """Whether a bin lies clearly below one on each side, in the bulk of the values or in all."""
    for tail, bins in ((0.02, 8), (0.0, 24)):
        low, high = np.quantile(values.astype(np.float64), [tail, 1 - tail])
        counts = np.histogram(values.astype(np.float64), bins, (low, high))[0]
        rims = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        if (rims - counts > 3 * np.sqrt(rims + counts)).any():
            return True
    return False


def spread_piles(points: Array, generator: "np.random.Generator") -> Array:
    """Distinct points, in which a pile of equal rows is a small cloud and so keeps its weight.

    Where an axis was rounded to a grid, the clouds fill its steps, and join up again.
    """
    first, inverse = distinct_rows(points)
    is_piled = (np.bincount(inverse) >= _LEAST_PILE)[inverse]
    if len(first) == 1 or not is_piled.any():
        return points[np.sort(first)]
    widths = np.array([_cloud_width(np.unique(axis)) for axis in points[first].T], np.float32)
    points = points.copy()
    points[is_piled] += widths * (generator.random(points[is_piled].shape, np.float32) - 0.5)
    return points[np.sort(distinct_rows(points)[0])]


def _cloud_width(values: Array) -> float:
    if not len(gaps := np.diff(values)):
        return 0.0
    is_grid = len(values) >= _LEAST_GRID and np.median(gaps) < 1.01 * gaps.min()
    return float(gaps.min() if is_grid else max(gaps.min() / 8, gaps.sum() / 1000))
