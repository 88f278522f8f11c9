"""What the normal rows that are most like a row lead one to expect of its cells."""

from typing import NamedTuple

import numpy as np

from paratope.detect.tables.expectations import EXPECTATION, SIMILAR_ROWS, of_numbers
from paratope.detect.tables.scales import MARK
from paratope.detect.tables.summary import Summary
from paratope.geometry.affinity import squared_table
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import first_least, helper, kernel, lanes

#: The weights reach past so many prototypes, so that no few rows decide.
_SIMILAR_PROTOTYPES = 8
#: Eight in ten values of a normal distribution lie within so many deviations.
_USUAL_DEVIATIONS = 1.28


class _Prototypes(NamedTuple):
    #: Where each lies along each direction; see `SimilarRows`.
    along: Array
    sizes: Array
    #: For each column and for the end, the first of its directions.
    first: Array


class SimilarRows:
    """Compares rows with the whitened prototypes, while one column at a time is free to change.

    Changing a column moves a whitened point along as many directions as the column has axes. So the
    distance that such a change cannot mend is the whole, less its parts along those directions.
    """

    def __init__(self, summary: Summary) -> None:
        self._summary, profile = summary, summary.profile
        first, directions = profile.scales.first_axis, profile.whitening.as_matrix()
        #: For each axis, how far a step along it moves a whitened point.
        self._gains = np.maximum(np.linalg.norm(directions, axis=0), 1e-300)
        directions /= self._gains
        for column in np.flatnonzero(np.diff(first) > 1):
            axes = slice(first[column], first[column + 1])
            directions[:, axes] = np.linalg.qr(directions[:, axes])[0]
        self._directions, self._points = directions, profile.whitened.points.astype(float)
        self._prototypes = _Prototypes(directions.T @ self._points, profile.whitened.sizes, first)
        #: Along each direction, the variance of rows around their prototypes.
        self._scatter = np.einsum("a,ad,ad->d", profile.whitened.scatter**2, directions, directions)
        self._is_text = profile.scales.category[first[:-1]] >= 0
        if self._is_text.any():
            self._marks = summary.unwhitened(self._points) / MARK

    def expect(self, matrix: Array, compressed: Array, count: int) -> tuple[Array, Array]:
        """For each row, the `count` columns whose change would bring it nearest to a prototype, and
        their `EXPECTATION`. For text, `low` is the share that has the row's own category."""
        points = self._summary.profile.whitening.of(compressed.astype(float)).T
        squares, along = squared_table(points, self._points.T), points @ self._directions
        columns = np.empty((min(count, len(matrix)), len(points)), np.int64)
        weights = np.empty((*columns.shape, squares.shape[1]))
        _free_columns(self._prototypes, squares, along, columns, weights)
        weights /= weights.sum(axis=2, keepdims=True)

        found, is_text = np.zeros(columns.shape, EXPECTATION), self._is_text[columns]
        for column in np.unique(columns[is_text]):
            cells = np.nonzero(columns == column)
            found[cells] = self._of_text(column, matrix[column, cells[1]], weights[cells])
        axes, rows = self._prototypes.first[columns], np.arange(len(points))
        mean, variance = self._moments(axes, weights)
        usual = compressed[axes, rows] + (mean - along[rows, axes]) / self._gains[axes]
        reach = _USUAL_DEVIATIONS * np.sqrt(variance + self._scatter[axes]) / self._gains[axes]
        places = np.clip([usual, usual - reach, usual + reach], *self._summary.ends[:, columns])
        found[~is_text] = of_numbers(self._summary, columns[~is_text], places[:, ~is_text])
        found["by"] = SIMILAR_ROWS
        return columns, found

    def _moments(self, axes: Array, weights: Array) -> tuple[Array, Array]:
        """For each of these axes, the weighted mean and variance of the prototypes along it."""
        theirs = self._prototypes.along[axes]
        mean = np.einsum("...p,...p->...", weights, theirs)
        square = np.einsum("...p,...p,...p->...", weights, theirs, theirs)
        return mean, np.maximum(square - mean**2, 0)

    def _of_text(self, column: int, cells: Array, weights: Array) -> Array:
        axes = slice(*self._prototypes.first[column : column + 2])
        shares = weights @ self._marks[axes].T
        categories = self._summary.profile.scales.category[axes]
        is_own = categories == cells[:, None]
        found = np.zeros(len(cells), EXPECTATION)
        found["usual"], found["share"] = categories[shares.argmax(axis=1)], shares.max(axis=1)
        found["low"] = np.where(
            is_own.any(axis=1), (shares * is_own).sum(axis=1), 1 - shares.sum(axis=1)
        )
        return found


@helper
def _unmended(
    prototypes: _Prototypes, column: int, squares: Array, along: Array, rest: Array
) -> None:
    """The squared distances from one row that a change of this column cannot mend. None is
    negative, so they sort as their bits do."""
    source = squares
    for axis in range(prototypes.first[column], prototypes.first[column + 1]):
        own, theirs = along[axis], prototypes.along[axis]
        for lane in lanes(len(rest)):
            left = source[lane] - (own - theirs[lane]) * (own - theirs[lane])
            rest[lane] = np.abs(left)  # only rounding makes it negative
        source = rest


@kernel
def _free_columns(
    prototypes: _Prototypes, squares: Array, along: Array, columns: Array, weights: Array
) -> None:
    """Fills, for each rank and row, the column that is best to change and the weight of each
    prototype once it is free."""
    count = squares.shape[1]
    rest, nearest = np.empty(count), np.empty(len(prototypes.first) - 1)
    bits, near = rest.view(np.int64), np.empty(count, np.int64)
    for row in range(len(squares)):
        for column in range(len(nearest)):
            _unmended(prototypes, column, squares[row], along[row], rest)
            nearest[column] = np.rint(rest[first_least(bits)] * 1e6)  # so that ties stay ties
        for rank in range(len(columns)):
            columns[rank, row] = column = first_least(nearest.view(np.int64))
            nearest[column], own = np.inf, weights[rank, row]
            _unmended(prototypes, column, squares[row], along[row], rest)
            for lane in lanes(count):
                near[lane] = bits[lane]
            for _ in range(min(_SIMILAR_PROTOTYPES, count // 4)):
                near[first_least(near)] = 0x7FFFFFFFFFFFFFFF
            least = rest[first_least(bits)]
            width = 1.5 * (rest[first_least(near)] - least + 1e-6)
            for lane in lanes(count):
                own[lane] = np.maximum(1 - (rest[lane] - least) / width, 0) * prototypes.sizes[lane]
