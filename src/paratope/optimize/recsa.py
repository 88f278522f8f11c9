"""RECSA on a function. An antibody is a point of the unit cube, followed by the size of its steps.

The paper has no operators for real variables, so these are ours.
"""

import numpy as np

from paratope.immune.recsa import PoolRules, Pools
from paratope.optimize.strategy import WORST, Setting, Strategy, reflected
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in

_FIRST_STEP = 0.1


class TextbookRECSA(Strategy):
    """Hypermutation moves one variable by up to a fixed step; editing exchanges two equal runs."""

    maximises = False

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        pools = max(setting.population_size or 20, 2)
        rules = PoolRules(
            population=2 * pools,
            pools=pools,
            clone_factor=setting.n_clones or 5,
            balance=0,  # `_scale_rules` sets these two
            tolerance=0,
            replaced_share=0.1,
            replacement_period=20,
        )
        self._pools = Pools(self, rules, setting.generator)
        self.asked = np.empty((0, 0))

    def ask(self) -> Array:
        self.asked = self._pools.ask()
        return self.asked[:, :-1].copy()

    def tell(self, points: Array, values: Array) -> None:
        self._pools.tell(self.asked, values)
        self._scale_rules()

    def _scale_rules(self) -> None:
        """Values have no natural zero or unit, so the elites' spread gives D both."""
        pools = self._pools
        values = np.sort(pools.affinities[pools.affinities < WORST])
        best, middle = values[[0, len(values) // 2]] if len(values) else (0.0, 0.0)
        spread = max(middle - best, 1e-15 * abs(best), 1e-300)
        pools.rules = pools.rules._replace(
            balance=spread / 2, tolerance=spread / 100, origin=best - spread
        )

    def state(self) -> State:
        pools = self._pools
        names = ("elites", "affinities", "generation", "turn")
        return super().state() | {name: getattr(pools, name) for name in names}

    def restore(self, state: State) -> None:
        super().restore(state)
        pools = self._pools
        pools.elites = array_in(state, "elites", np.float64, (None, None))
        pools.affinities = array_in(state, "affinities", np.float64, (len(pools.elites),))
        pools.generation, pools.turn = int(state["generation"]), str(state["turn"])
        self._scale_rules()

    def random(self, count: int) -> Array:
        points = self._random(count, with_start=self._pools.turn == "founders")
        return np.column_stack([points, np.full(count, _FIRST_STEP)])

    def varied(self, clones: Array, by_hypermutation: Array) -> Array:
        size, draw, points = self._box.dimensions, self._generator, clones[:, :-1]
        mutants = np.flatnonzero(by_hypermutation | (size == 1))
        axes = draw.integers(size, size=len(mutants))
        reach = np.maximum(_FIRST_STEP, self._box.grain[axes])
        points[mutants, axes] = reflected(points[mutants, axes] + draw.uniform(-reach, reach))
        if len(edited := np.flatnonzero(~by_hypermutation & (size > 1))):
            length = draw.integers(1, size // 2 + 1, (len(edited), 1))
            first = draw.integers(0, size - 2 * length + 1)
            second, axes = draw.integers(first + length, size - length + 1), np.arange(size)
            shift = _in_run(axes, first, length).astype(int) - _in_run(axes, second, length)
            points[edited] = np.take_along_axis(points[edited], axes + shift * (second - first), 1)
        return clones


class AdaptiveRECSA(TextbookRECSA):
    """A clone inherits the step that made it. Editing adds the difference of two elites to a run
    of variables or to all, which follows the correlations among the elites."""

    def varied(self, clones: Array, by_hypermutation: Array) -> Array:
        (count, _), size, draw = clones.shape, self._box.dimensions, self._generator
        points, elites = clones[:, :-1], self._pools.elites[:, :-1]
        moves_all = draw.random((count, 1)) < 0.6
        length = np.where(moves_all, size, draw.geometric(0.7, (count, 1)).clip(max=size))
        in_run = _in_run(np.arange(size), draw.integers(0, size - length + 1), length)
        steps = np.clip(clones[:, -1:] * np.exp(draw.standard_normal((count, 1))), 1e-16, 0.5)
        reach = np.where(
            moves_all, steps, np.maximum(10 ** draw.uniform(-2, -0.5, (count, 1)), self._box.grain)
        )
        donors = draw.integers(len(elites), size=(3, count))
        better = elites[donors[2] // 5]  # from the best fifth
        edits = draw.uniform(0.4, 1, (count, 1)) * (
            better - points + elites[donors[0]] - elites[donors[1]]
        )
        mutations = reach * draw.standard_normal((count, size))
        points[:] = reflected(
            points + in_run * np.where(by_hypermutation[:, None], mutations, edits)
        )
        clones[:, -1:] = np.where(by_hypermutation[:, None] & moves_all, steps, clones[:, -1:])
        return clones


def _in_run(axes: Array, first: Array, length: Array) -> Array:
    return (first <= axes) & (axes < first + length)
