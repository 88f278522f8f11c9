"""The relations between columns: axes on which a broken one stands out, and regressions."""

from typing import NamedTuple

import numpy as np

from paratope.detect.tables.prototypes import nearest_rows
from paratope.geometry.affinity import project_into
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import lanes, routine
from paratope.runtime.state import State, array_in, require

_WHITENING_ROWS = 1024
#: The full covariance takes time with the cube of the axes. So past this many, only the strongest
#: directions are measured, and the rest share one variance (Tipping and Bishop 1999).
_MOST_FULL_AXES, _STRONGEST = 1024, 384


class LinearMap(NamedTuple):
    """``matrix @ points``, or for a wide table ``matrix @ (basis @ points)`` plus a multiple of one
    coordinate of the points for each result."""

    matrix: Array
    #: These three have no rows unless the table is wide.
    basis: Array
    own_axis: Array
    own_factor: Array

    @classmethod
    def plain(cls, matrix: Array) -> "LinearMap":
        none = np.empty((0, matrix.shape[1]), np.float32)
        return cls(_single(matrix), none, np.empty(0, np.int64), np.empty(0, np.float32))

    def of(self, points: Array) -> Array:
        if not len(self.basis):
            return self.matrix @ points
        return (
            self.matrix @ (self.basis @ points) + self.own_factor[:, None] * points[self.own_axis]
        )

    def as_matrix(self) -> Array:
        if not len(self.basis):
            return self.matrix.astype(float)
        matrix = (self.matrix @ self.basis).astype(float)
        matrix[np.arange(len(matrix)), self.own_axis] += self.own_factor
        return matrix

    @classmethod
    def restored(cls, state: State, results: int, axes: int) -> "LinearMap":
        basis = array_in(state, "basis", np.float32, (None, axes))
        require(len(basis) <= axes, "the whitening")
        own = (results if len(basis) else 0,)
        return cls(
            array_in(state, "matrix", np.float32, (results, len(basis) or axes)),
            basis,
            array_in(state, "own_axis", np.int64, own, below=axes),
            array_in(state, "own_factor", np.float32, own),
        )


@routine
def map_block(linear: LinearMap, points: Array, results: Array) -> None:
    """`LinearMap.of`, in the first rows of `results`, and the same in every batch."""
    if not len(linear.basis):
        project_into(points, linear.matrix, results)
        return
    reduced = np.empty((len(linear.basis), points.shape[1]), np.float32)
    project_into(points, linear.basis, reduced)
    project_into(reduced, linear.matrix, results)
    for result in range(len(linear.own_axis)):
        factor, own = linear.own_factor[result], points[linear.own_axis[result]]
        for lane in lanes(len(own)):
            results[result, lane] += factor * own[lane]


def learn_whitening(points: Array, count: int) -> LinearMap:
    """Axes along which neighbouring points differ equally, so that a broken relation stands out.

    Whitening all of the points instead would squeeze their clusters together. Neighbours depend on
    the axes, so the two are found in turn. See `_Spectrum.of` for `count`.
    """
    rows = seen = np.ascontiguousarray(points[:, :_WHITENING_ROWS].T)
    if len(rows) < 2:
        return LinearMap.plain(np.eye(len(points)))
    for _ in range(2):
        steps = rows[nearest_rows(seen, seen, 4)[:, 1:]] - rows[:, None]
        spectrum = _Spectrum.of(steps.reshape(-1, len(points)), min(count, _WHITENING_ROWS))
        whitening = spectrum.whitening()
        seen = whitening.of(rows.T).T
    return whitening


def learn_regressions(points: Array, targets: Array, count: int) -> tuple[LinearMap, Array]:
    """Weights and offsets that give a point's error on each of the `targets` axes, in deviations,
    when a ridge regression predicts that axis from the others."""
    centre = points.mean(axis=1, dtype=float)
    weights = _Spectrum.of(points.T - centre, count).regressions(targets)
    return weights, _single(weights.of(centre[:, None])[:, 0])


class _Spectrum(NamedTuple):
    """The principal directions of some offsets, as columns, and the variance along each."""

    directions: Array
    variances: Array
    #: The variance along every other direction; None if there is no other.
    rest: float | None

    @classmethod
    def of(cls, offsets: Array, count: int) -> "_Spectrum":
        """`count` is the number of rows. Few for their axes leave the small variances unknown."""
        axes = offsets.shape[1]
        total = np.einsum("ij,ij->", offsets, offsets, dtype=float) / len(offsets)
        floor = max(0.01, axes / count / 4) * total / axes + 1e-12
        if axes <= _MOST_FULL_AXES:
            variances, directions = _eigen(offsets)
            return cls(directions, variances + floor, None)
        offsets = _single(offsets)
        basis = _strongest_span(offsets)
        variances, directions = _eigen(offsets @ basis)
        rest = max(total - variances.sum(), 0) / (axes - len(variances))
        return cls(basis @ directions, variances + floor, rest + floor)

    def whitening(self) -> LinearMap:
        if self.rest is None:
            return LinearMap.plain((self.directions / np.sqrt(self.variances)).T)
        axes, gain = np.arange(len(self.directions)), self.rest**-0.5
        matrix = self.directions * (self.variances**-0.5 - gain)
        return self._with_basis(matrix, axes, np.full(len(axes), gain))

    def regressions(self, targets: Array) -> LinearMap:
        """Rows of the inverse covariance, each divided by the root of its own entry."""
        beyond = 0.0 if self.rest is None else 1 / self.rest
        matrix = self.directions[targets] * (1 / self.variances - beyond)
        deviations = np.sqrt((matrix * self.directions[targets]).sum(axis=1) + beyond)
        matrix /= deviations[:, None]
        if self.rest is None:
            return LinearMap.plain(matrix @ self.directions.T)
        return self._with_basis(matrix, targets, beyond / deviations)

    def _with_basis(self, matrix: Array, own_axis: Array, own_factor: Array) -> LinearMap:
        return LinearMap(_single(matrix), _single(self.directions.T), own_axis, _single(own_factor))


def _eigen(offsets: Array) -> tuple[Array, Array]:
    offsets = offsets.astype(float)
    variances, directions = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    return np.maximum(variances, 0), directions


def _strongest_span(offsets: Array) -> Array:
    """Orthonormal columns, by a step of subspace iteration from some of the offsets themselves."""
    start = offsets[:: max(len(offsets) // _STRONGEST, 1)][:_STRONGEST]
    return np.linalg.qr(offsets.T @ (offsets @ start.T))[0]


def _single(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float32)
