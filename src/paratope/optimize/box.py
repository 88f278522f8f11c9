"""The bounds of a search. Strategies see only a unit cube of the variables that are free."""

from typing import Any

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.kernels import kernel
from paratope.runtime.parameters import number_array

MAX_DIMENSIONS = 100_000

#: The cube resolves about 1e-16 of a range, which is too little for a value this much smaller.
_WIDE = 1e5
#: As shares of a range: steps that are near that limit, and how far a closer search reaches.
_FINE_STEP, _CLOSER_REACH = 1e-11, 1e-8


class Box:
    def __init__(self, bounds: Any, integrality: Any, x0: Any = None) -> None:
        self.limits = _limits(bounds, 1 if x0 is None else number_array("x0", x0).size)
        self.is_whole = _flags(integrality, len(self.limits))
        low, high = self.limits.T
        self._low = low = np.where(self.is_whole, np.ceil(low), low)
        self._high = high = np.where(self.is_whole, np.floor(high), high)
        if (low > high).any():
            raise InputError(f"bounds[{(low > high).argmax()}] hold no whole number")
        self._free = np.flatnonzero(low < high) if (low < high).any() else np.zeros(1, np.int64)
        self.dimensions = len(self._free)
        # Each whole number takes an equal share of its axis, the first and the last too.
        self._origin = (low - self.is_whole / 2)[self._free]
        self._span = np.maximum((high - low + self.is_whole)[self._free], np.finfo(float).tiny)
        #: On each axis of the cube, how far apart whole numbers are; 0 for other variables.
        self.grain = self.is_whole[self._free] / self._span
        #: The rows that `_place` reads.
        self._axes = np.array([self._origin, self._span, high[self._free], self.grain])

    def points(self, unit: Array) -> Array:
        result = np.empty((len(unit), len(self._low)))
        _place(unit, self._free, self._axes, self._low, result)
        return result

    def unit(self, points: Array) -> Array:
        return np.ascontiguousarray((points[..., self._free] - self._origin) / self._span)

    def closer_bounds(self, point: Array, neighbour: Array) -> Array | None:
        """Bounds around `point`, if the step to `neighbour` is nearly too fine for these."""
        low, high = self.limits.T
        spans, steps = high - low, np.abs(point - neighbour)
        is_coarse = spans / _WIDE > np.maximum(np.abs(point), 1)
        is_coarse &= (steps > 0) & (steps < _FINE_STEP * spans)
        if not is_coarse.any():
            return None
        reach = np.where(is_coarse, _CLOSER_REACH * spans, np.inf)
        return np.column_stack([np.maximum(point - reach, low), np.minimum(point + reach, high)])

    def checked(self, x0: Any) -> Array:
        start = number_array("x0", x0).ravel()
        if len(start) != len(self.limits):
            raise InputError(f"x0 has {len(start)} values, but there are {len(self.limits)} bounds")
        if not (is_inside := (self.limits[:, 0] <= start) & (start <= self.limits[:, 1])).all():
            raise InputError(f"x0[{is_inside.argmin()}] is outside its bounds")
        return np.clip(np.where(self.is_whole, np.rint(start), start), self._low, self._high)


def _limits(bounds: Any, variables: int) -> Array:
    if hasattr(bounds, "lb"):  # scipy.optimize.Bounds, in which one pair holds for all variables
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
        bounds = bounds.repeat(variables if len(bounds) == 1 else 1, axis=0)
    limits = number_array("bounds", bounds).copy()
    if limits.ndim != 2 or limits.shape[1] != 2 or not len(limits):
        raise InputError("bounds must be a list of (low, high), with one pair for each variable")
    if len(limits) > MAX_DIMENSIONS:
        raise InputError(f"there are more variables than the limit of {MAX_DIMENSIONS:,}")
    with np.errstate(all="ignore"):
        spans = limits[:, 1] - limits[:, 0]
    if not np.isfinite(spans).all():
        raise InputError(f"bounds[{np.isfinite(spans).argmin()}] must be finite")
    if (spans < 0).any():
        low, high = limits[place := (spans < 0).argmax()]
        raise InputError(f"bounds[{place}] are reversed: low is {low:g} and high is {high:g}")
    return limits


def _flags(integrality: Any, count: int) -> Array:
    flags = number_array("integrality", False if integrality is None else integrality).ravel()
    if len(flags) not in (1, count) or not np.isin(flags, (0, 1)).all():
        raise InputError(f"integrality must be True or False, for all or for each of {count}")
    return np.broadcast_to(flags, count).astype(bool)


@kernel
def _place(unit: Array, free: Array, axes: Array, low: Array, points: Array) -> None:
    origin, span, high, grain = axes[0], axes[1], axes[2], axes[3]
    for row in range(len(unit)):
        for variable in range(len(low)):
            points[row, variable] = low[variable]
        for axis in range(len(free)):
            value = origin[axis] + span[axis] * unit[row, axis]
            if grain[axis]:
                value = np.floor(value + 0.5)
            points[row, free[axis]] = min(max(value, low[free[axis]]), high[axis])
