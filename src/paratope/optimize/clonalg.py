"""CLONALG for functions (de Castro and Von Zuben 2002): with adaptive steps, and as printed."""

import numpy as np

from paratope.optimize.lineages import BEST, VALUE, WIDTH, AdaptiveStrategy
from paratope.optimize.strategy import (
    WORST,
    Setting,
    Strategy,
    best_of_own,
    fitness_of,
    reflected,
)
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, require

#: The indices of the lineages, of which there is one.
_ONLY = np.zeros(1, np.int64)
#: A lineage has matured when its steps are smaller.
_PRECISION = 1e-14
_MOST_NUMBERS = 1 << 22  # in one batch of clones
#: Point mutations of each variable without a gain, before the first gain and after it.
_PATIENCE = (40, 250)
#: One lineage may end in a local minimum, so the search has converged only when this many agree.
_AGREEING_LINEAGES = 4


class AdaptiveClonalg(AdaptiveStrategy):
    """One lineage matures at a time, and the best point so far is the memory cell.

    A new memory cell gets point mutations, which cross the ridges between optima where variables
    act on their own. Then a random antibody starts anew: a wide lineage with twice the clones of
    the last, which smooths over ripples, or a narrow one, which finds small basins.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        size = setting.box.dimensions
        self._founders = setting.population_size or min(10 + 5 * size, 100)
        self.memory, self.memory_value = self._random(1, with_start=True)[0], WORST
        #: The memory cell's value before this lineage, and how many lineages have reached it.
        self.rival, self.agreeing = WORST, 0
        self.turn, self.clones, self.doublings = "wide", self._usual_clones, 0
        self.spent_wide = self.spent_narrow = 0
        #: For point mutations: their parent, the variable of each, and a count since the last gain.
        self.parent, self.mutated = self.memory, np.empty(0, np.int64)
        self.fruitless, self.has_gained = 0, False
        centre = self.memory if self._start is not None else 0.25 + self.memory / 2
        self._begin("wide", centre, 0.1 if self._start is not None else 0.25, self._usual_clones)

    def ask(self) -> Array:
        if self.turn == "points":
            return self._point_mutants()
        if self.turn == "founders":
            return self._random(self._founders)
        return self._lineages.clones(_ONLY, self.clones, self._generator)

    def tell(self, points: Array, values: Array) -> None:
        if values[best := values.argmin()] < self.memory_value:
            self.memory, self.memory_value = points[best].copy(), float(values[best])
        if self.turn == "points":
            self._combine(points, values)
        elif self.turn == "founders":
            step = 10 ** self._generator.uniform(-2.5, -1)
            self._begin("narrow", points[best], step, self._usual_clones)
        else:
            self._lineages.select(points, values, 0.5, self.rival)
            if self.turn == "wide":
                self.spent_wide += len(values)
            elif self.turn == "narrow":
                self.spent_narrow += len(values)
            if self._lineages.numbers[0, WIDTH] < _PRECISION:
                self._mature(float(self._lineages.numbers[0, VALUE]))

    @property
    def convergence(self) -> float:
        return 1.0 if self.has_converged else min(self.agreeing / _AGREEING_LINEAGES, 0.9)

    def restore(self, state: State) -> None:
        super().restore(state)
        require(len(self._lineages.numbers) == 1 and self.clones >= 4, "the lineage")

    def _begin(self, turn: str, centre: Array, step: float, clones: int) -> None:
        self.turn, self.clones = turn, clones
        self._lineages.keep(_ONLY[:0])
        self._lineages.add(centre[None], step)

    def _mature(self, value: float) -> None:
        # Values near zero have no scale of their own, so being at the same place counts too.
        distance = np.abs(self._lineages.vectors[0, BEST] - self.parent).max()
        agrees = abs(value - self.rival) <= 1e-9 * abs(value) or distance < 1e-6
        is_new, self.rival = value < self.rival and not agrees, self.memory_value
        self.agreeing = 1 if is_new else self.agreeing + bool(agrees and value < WORST)
        self.has_converged = self.agreeing >= _AGREEING_LINEAGES and self.doublings >= 2
        self.parent = self.memory
        if is_new:
            self.turn, self.fruitless, self.has_gained = "points", 0, False
        else:
            self._start_anew()

    def _start_anew(self) -> None:
        if self.doublings and 2 * self.spent_narrow < self.spent_wide:
            self.turn = "founders"
            return
        self.doublings += 1
        clones = self._usual_clones << self.doublings % 10
        clones = min(clones, max(_MOST_NUMBERS // self._box.dimensions, self._usual_clones))
        self._begin("wide", self._random(1)[0], 0.25, clones)

    def _point_mutants(self) -> Array:
        """The parent, then clones of it with one variable changed in each."""
        size, draw = self._box.dimensions, self._generator
        count = min(max(4 * size, 16), 1024, _MOST_NUMBERS // size)
        self.mutated = np.resize(draw.permutation(size), count)
        leaps = np.maximum(0.5 * 10 ** draw.uniform(-2.5, 0, count), self._box.grain[self.mutated])
        near = reflected(self.parent[self.mutated] + leaps * draw.choice([-1, 1], count))
        points = np.tile(self.parent, (count + 1, 1))
        changed = np.where(draw.random(count) < 0.5, near, draw.random(count))
        points[np.arange(1, count + 1), self.mutated] = changed
        return points

    def _combine(self, points: Array, values: Array) -> None:
        """The next parent has every change that helped, unless the last such mix did not."""
        helped = np.flatnonzero(values[1:] < values[0])
        helped = helped[np.argsort(-values[1:][helped], kind="stable")]  # the best is written last
        axes, mix = self.mutated[helped], self.parent.copy()
        for axis, clone in zip(axes.tolist(), helped.tolist(), strict=True):
            mix[axis] = points[clone + 1, axis]
        is_sound = values[0] <= self.rival
        if is_sound and np.abs(mix - self.parent).max() > 0.01:
            self.fruitless, self.has_gained = 0, True
        self.fruitless += len(self.mutated)
        self.parent, self.rival = mix if is_sound else self.memory, self.memory_value
        if self.fruitless >= _PATIENCE[self.has_gained] * self._box.dimensions:
            self.parent = self.memory
            if self.has_gained:
                self._begin("polish", self.memory, 0.002, self._usual_clones)
            else:
                self._start_anew()


class TextbookClonalg(Strategy):
    """Each antibody yields to the best of its own clones, and the worst tenth are redrawn."""

    _DECAY = 5.0  # rho

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._clones = setting.n_clones or 10
        self.antibodies = self._random(setting.population_size or 20, with_start=True)
        self.values = np.empty(0)
        self._redrawn = len(self.antibodies) // 10

    def ask(self) -> Array:
        if not len(self.values):
            return self.antibodies.copy()
        steps = np.exp(-self._DECAY * fitness_of(self.values))
        clones = mutated_clones(self.antibodies, steps, self._clones, self._generator)
        return np.concatenate([clones, self._random(self._redrawn)])

    def tell(self, points: Array, values: Array) -> None:
        if not len(self.values):
            self.values = values
            return
        cloned = len(points) - self._redrawn
        take_best_clones(self.antibodies, self.values, points[:cloned], values[:cloned])
        worst = np.argsort(-self.values, kind="stable")[: self._redrawn]
        self.antibodies[worst], self.values[worst] = points[cloned:], values[cloned:]


def mutated_clones(
    cells: Array, steps: Array, count: int, generator: "np.random.Generator"
) -> Array:
    noise = generator.standard_normal((len(cells), count, cells.shape[1]))
    return reflected(cells[:, None] + steps[:, None, None] * noise).reshape(-1, cells.shape[1])


def take_best_clones(cells: Array, values: Array, clones: Array, clone_values: Array) -> None:
    best = best_of_own(clone_values, len(cells))
    is_better = clone_values[best] < values
    cells[is_better], values[is_better] = clones[best[is_better]], clone_values[best[is_better]]
