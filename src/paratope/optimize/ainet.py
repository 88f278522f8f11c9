"""opt-aiNet (de Castro and Timmis 2002), which keeps a cell on every optimum that it finds."""

import numpy as np

from paratope.immune.suppression import thinned
from paratope.optimize.clonalg import mutated_clones, take_best_clones
from paratope.optimize.lineages import AGE, BEST, CALM, IS_PROBED, VALUE, WIDTH, AdaptiveStrategy
from paratope.optimize.strategy import WORST, Setting, Strategy, best_of_own, fitness_of
from paratope.runtime.arrays import Array

#: The steps below which a cell counts as an optimum, and below which it is left alone.
_SETTLED, _PRECISE, _BEST_PRECISE = 1e-4, 1e-8, 1e-13
_MOST_PROBED = 500
_MOST_NUMBERS = 1 << 24  # in the covariances of one wave of new cells


class _Network(Strategy):
    def __init__(self, setting: Setting, usual_radius: float) -> None:
        super().__init__(setting)
        self._population = setting.population_size or 20
        self._radius = setting.suppression_threshold or usual_radius
        #: The number of cells after the last suppression that ended a wave.
        self.count = 0

    def other_optima(self, best: Array) -> tuple[Array, Array]:
        cells, values = self._optima()
        kept = self._survivors(np.vstack([best, cells]), np.append(-np.inf, values))[1:] - 1
        kept = kept[values[kept] < WORST]
        return cells[kept], values[kept]

    def _optima(self) -> tuple[Array, Array]:
        raise NotImplementedError

    def _survivors(self, cells: Array, values: Array) -> Array:
        """Of cells within the radius of each other only the fittest, best first."""
        order = np.argsort(values, kind="stable")
        rounded = self._box.unit(self._box.points(cells[order]))
        return order[thinned(rounded, np.full(len(cells), self._radius))]


class AdaptiveNetwork(_Network, AdaptiveStrategy):
    """Each cell is a lineage with small steps, so that it climbs its own hill to the top.

    Cells join in waves. They rest once they have settled, and are polished when no wave finds more.
    """

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting, 0.01)
        size = setting.box.dimensions
        whole = np.flatnonzero(setting.box.grain)[:_MOST_PROBED]
        steps = (np.arange(size) == whole[:, None]) * setting.box.grain
        self._probes = np.vstack([steps, -steps])
        self._most_joining = max(_MOST_NUMBERS // int(np.prod(self._lineages.shapes.shape[1:])), 1)
        # Roberts's low-discrepancy sequence misses fewer basins than random points do.
        root = 2.0
        for _ in range(60):
            root = (1 + root) ** (1 / (size + 1))
        self._stride = root ** -np.arange(1.0, size + 1)
        self.last_joined = (self._random(1, with_start=True)[0] - self._stride) % 1
        self.idle_waves = self.generation = 0
        # In many dimensions one cell is dear, so the first wave is small.
        self._join(setting.population_size or max(40 // size, 2))

    def ask(self) -> Array:
        if len(probed := self._unprobed()):
            cells = self._box.unit(self._box.points(self._lineages.vectors[probed, BEST]))
            return np.clip(cells[:, None] + self._probes, 0, 1).reshape(-1, cells.shape[1])
        return self._lineages.clones(self._unsettled(), self._usual_clones, self._generator)

    def tell(self, points: Array, values: Array) -> None:
        if len(probed := self._unprobed()):
            self._move_on(probed, points, values)
        else:
            self._lineages.select(points, values, 2 * self._radius, WORST)
        self.generation += 1
        if self.generation % 2 == 0 or not len(self._unsettled()):
            self._suppress()
        while not (len(self._unsettled()) or len(self._unprobed())):
            count = len(self._lineages.numbers)
            self.has_converged = self.idle_waves >= 3 and count == self.count
            self.idle_waves = self.idle_waves + 1 if count == self.count else 0
            self.count = count
            if self.idle_waves != 3:  # that wave is for polishing
                self._join(max(self._population, count))

    def _optima(self) -> tuple[Array, Array]:
        numbers = self._lineages.numbers
        is_settled = (numbers[:, WIDTH] < _SETTLED) & ~self._awaits_probes()
        return self._lineages.vectors[is_settled, BEST], numbers[is_settled, VALUE]

    def _awaits_probes(self) -> Array:
        """A cell can settle without having tried the next whole numbers, so those are probed."""
        return (self._lineages.numbers[:, IS_PROBED] == 0) & bool(len(self._probes))

    def _unsettled(self) -> Array:
        numbers = self._lineages.numbers
        enough = np.full(len(numbers), _PRECISE if self.idle_waves >= 3 else _SETTLED)
        enough[numbers[:, VALUE].argmin()] = _BEST_PRECISE
        return np.flatnonzero(numbers[:, WIDTH] >= enough)

    def _unprobed(self) -> Array:
        is_due = (self._lineages.numbers[:, WIDTH] < _SETTLED) & self._awaits_probes()
        return np.flatnonzero(is_due)[: 1 + _MOST_NUMBERS // (1 + self._probes.size)]

    def _move_on(self, probed: Array, points: Array, values: Array) -> None:
        """A cell with a better neighbour starts again from there, and one on a plateau dies."""
        lineages, best = self._lineages, best_of_own(values, len(probed))
        own = lineages.numbers[probed, VALUE]
        is_beaten = values[best] < own
        is_level = (values.reshape(len(probed), -1) == own[:, None]).all(axis=1)
        lineages.numbers[probed, IS_PROBED] = 1
        is_lost = is_beaten | (is_level & (probed != lineages.numbers[:, VALUE].argmin()))
        lineages.keep(np.delete(np.arange(len(lineages.numbers)), probed[is_lost]))
        lineages.add(points[best[is_beaten]], self._radius)

    def _suppress(self) -> None:
        lineages = self._lineages
        values, is_over = lineages.numbers[:, VALUE], lineages.numbers[:, WIDTH] == 0
        kept = self._survivors(lineages.vectors[:, BEST], values)
        # A cell whose values never changed has seen only a plateau.
        is_lost = is_over & (lineages.numbers[:, CALM] >= lineages.numbers[:, AGE] - 1)
        is_lost &= not len(self._probes)  # probes will tell
        is_lost[kept[0]] = False
        lineages.keep(kept[~is_lost[kept]])

    def _join(self, count: int) -> None:
        turns = np.arange(1, min(count, self._most_joining) + 1)
        centres = (self.last_joined + turns[:, None] * self._stride) % 1
        self.last_joined = centres[-1]
        self._lineages.add(centres, self._radius)


class TextbookNetwork(_Network):
    """Steps of exp(-fitness) / beta. When the mean value stalls: suppression, and 40% new cells."""

    _BETA, _STALL = 100.0, 1e-4

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting, 0.05)
        self._clones = setting.n_clones or 10
        self.cells, self.values = self._random(self._population, with_start=True), np.empty(0)
        #: The cells that the last suppression left.
        self.memory, self.memory_values = self.cells[:0], self.values

    def ask(self) -> Array:
        if len(self.values) < len(self.cells):
            return self.cells[len(self.values) :].copy()
        steps = np.exp(-fitness_of(self.values)) / self._BETA
        return mutated_clones(self.cells, steps, self._clones, self._generator)

    def tell(self, points: Array, values: Array) -> None:
        if len(self.values) < len(self.cells):
            self.values = np.concatenate([self.values, values])
            return
        before = self.values.copy()
        take_best_clones(self.cells, self.values, points, values)
        fitness = fitness_of(np.concatenate([self.values, before])).reshape(2, -1)  # on one scale
        if fitness[0].mean() - fitness[1].mean() > self._STALL:
            return
        kept = self._survivors(self.cells, self.values)
        kept = kept[self.values[kept] < WORST]
        self.memory, self.memory_values = self.cells[kept], self.values[kept]
        self.has_converged, self.count = len(kept) == self.count > 0, len(kept)
        joining = max(round(0.4 * len(kept)), self._population - len(kept), 1)
        self.cells = np.concatenate([self.memory, self._random(joining)])
        self.values = self.memory_values.copy()

    def _optima(self) -> tuple[Array, Array]:
        return self.memory, self.memory_values
