"""What the methods of `minimize` have in common."""

from typing import NamedTuple

import numpy as np

from paratope.optimize.box import Box
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, require

#: Stands for NaN and infinity, and bounds all other values, so that differences stay finite.
WORST = 1e300


class Setting(NamedTuple):
    box: Box
    generator: "np.random.Generator"
    #: In the unit cube.
    start: Array | None
    #: None leaves each to the method.
    population_size: int | None
    n_clones: int | None
    suppression_threshold: float | None


class Strategy:
    """`ask` gives points of the unit cube, and `tell` takes their values, in turn.

    Attributes without a leading underscore are the state that is saved: arrays and JSON values.
    """

    def __init__(self, setting: Setting) -> None:
        self._box, self._generator, self._start = setting.box, setting.generator, setting.start
        self.has_converged = False

    def ask(self) -> Array:
        raise NotImplementedError

    def tell(self, points: Array, values: Array) -> None:
        raise NotImplementedError

    @property
    def convergence(self) -> float:
        """How near the method is to its own rule for stopping, which holds at 1."""
        return float(self.has_converged)

    def other_optima(self, best: Array) -> tuple[Array, Array] | None:
        """The points and values of the optima apart from `best`, in order, if it keeps them."""
        return None

    def state(self) -> State:
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    def restore(self, state: State) -> None:
        for name, fresh in Strategy.state(self).items():
            saved = state[name]
            require(type(saved) is type(fresh), f"the type of {name}")
            if isinstance(fresh, np.ndarray):
                require((saved.dtype, saved.ndim) == (fresh.dtype, fresh.ndim), name)
            setattr(self, name, saved)

    def _random(self, count: int, *, with_start: bool = False) -> Array:
        points = self._generator.random((count, self._box.dimensions))
        if with_start and self._start is not None:
            points[0] = self._start
        return points


def reflected(points: Array) -> Array:
    """Points outside the unit cube, mirrored back into it."""
    return np.abs(points - 2 * np.rint(points / 2))


def fitness_of(values: Array) -> Array:
    """The textbooks' normalised fitness: 1 for the lowest value, and 0 for the highest or none."""
    is_known = values < WORST
    highest = values[is_known].max(initial=-WORST)
    return np.where(is_known, highest - values, 0) / max(highest - values.min(), 1e-300)


def best_of_own(values: Array, parents: int) -> Array:
    """The index of each parent's best clone; a parent's clones are adjacent."""
    families = values.reshape(parents, -1)
    return families.argmin(axis=1) + np.arange(parents) * families.shape[1]
