"""The RECSA classifier's parameters and answers."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from paratope.classify.base import Classifier, Samples
from paratope.classify.memory import Memory, class_scores
from paratope.classify.paratopes import evolve_antibody
from paratope.immune.recsa import PoolRules
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parameters import Seed, choice, distance, whole_number
from paratope.runtime.state import State, array_in, require

MAX_CLONE_FACTOR = 100_000

_SHARPNESSES = 2.0 ** np.arange(-4, 5, 0.25)
_CALIBRATED_ROWS = 5000


class Paratope(NamedTuple):
    """It responds when the sum of each column times its weight passes the threshold."""

    weights: dict[str, float]
    threshold: float


class RECSAModel(Classifier):
    """One antibody of weights and a threshold, evolved by RECSA (Ichimura and Kamada 2012).

    It takes arrays and frames as `TableDetector` does. More than two classes get a paratope each.
    The paper gives no values for its parameters, so the defaults are ours.

    Parameters
    ----------
    response
        ``"threshold"``: it responds when the weighted sum passes the threshold, as the paper's
        introduction says. ``"slab"``: when the two differ by 1 or more, as in its equation 5.
    affinity
        ``"count"`` is the paper's: the share of rows answered rightly. That is flat almost
        everywhere and rewards luck, so ``"margin"`` asks for right answers with room to spare.
    start
        ``"fitted"``: one of the first antibodies comes from ridge regression, and evolution ends
        when 15 generations gain under 0.002 of affinity. ``"random"``: as in the paper, all are
        random and all generations run. A slab always starts at random.
    max_generations, population_size, n_pools, clone_factor
        G_max, m, n and Q. Pool i gets round((n - i) / n * Q) clones.
    hypermutation_balance
        a: a clone is hypermutated with the chance a / D, and otherwise has its receptor edited.
        The affinity D is from 0 to 1, so that this does not depend on the number of rows.
    step
        gamma: the largest change of a weight, on scaled columns.
    tolerance
        alpha: a clone that is worse by d replaces its parent with the chance exp(-d / alpha).
    replaced_share, replacement_period
        beta and t: the share of pools that are drawn again, and how many generations apart.
    class_weight
        None, ``"balanced"``, or a weight for each class.
    ignore, keep
        As for `TableDetector`.
    random_state, n_jobs
        The seed, and the threads to predict with.

    Attributes
    ----------
    antibody_
        For each class with a paratope (of two, the second): its weights by column, in the table's
        units, and its threshold. A category is named as in ``colour=red``.
    history_
        The best affinity after each generation, with a column for each paratope.
    """

    def __init__(
        self,
        *,
        response: str = "threshold",
        affinity: str = "margin",
        start: str = "fitted",
        max_generations: int = 400,
        population_size: int = 30,
        n_pools: int = 4,
        clone_factor: float = 24,
        hypermutation_balance: float = 0.9,
        step: float = 2.0,
        tolerance: float = 0.001,
        replaced_share: float = 0.25,
        replacement_period: int = 25,
        class_weight: Mapping[Any, float] | str | None = None,
        ignore: Collection[str | int] = (),
        keep: Collection[str] = (),
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.response = response
        self.affinity = affinity
        self.start = start
        self.max_generations = max_generations
        self.population_size = population_size
        self.n_pools = n_pools
        self.clone_factor = clone_factor
        self.hypermutation_balance = hypermutation_balance
        self.step = step
        self.tolerance = tolerance
        self.replaced_share = replaced_share
        self.replacement_period = replacement_period
        self.class_weight = class_weight
        self.ignore = ignore
        self.keep = keep
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def antibody_(self) -> dict[Any, Paratope]:
        return self._readable(self._memory.paratopes[-1])

    def _readable(self, paratopes: Array) -> dict[Any, Paratope]:
        """By the class that each responds to, in the units of the table."""
        axes = self._vectors.axes
        weights = paratopes[:, :-1] * axes.plain_factors
        thresholds = paratopes[:, -1] + weights @ axes.centre
        return {
            label: Paratope(
                dict(zip(self.axis_names_, row.tolist(), strict=True)), float(threshold)
            )
            for label, row, threshold in zip(
                self.classes_.tolist()[-len(weights) :], weights, thresholds, strict=True
            )
        }

    def _learn(self, samples: Samples, generator: "np.random.Generator") -> None:
        self._memory, self.history_ = self._evolve(samples, generator)
        sample = samples.take(slice(_CALIBRATED_ROWS))
        self._sharpness = best_sharpness(self._memory.margins(sample.points), sample)[0]

    def _evolve(self, samples: Samples, generator: "np.random.Generator") -> tuple[Memory, Array]:
        """The best antibody, with no cells; and the history of its affinity."""
        is_slab = choice("response", self.response, ("threshold", "slab")) == "slab"
        counts = choice("affinity", self.affinity, ("margin", "count")) == "count"
        is_fitted = choice("start", self.start, ("fitted", "random")) == "fitted" and not is_slab
        pools = whole_number("n_pools", self.n_pools, 2)
        factor, balance, step, tolerance, share = (
            distance(name, getattr(self, name))
            for name in (
                "clone_factor",
                "hypermutation_balance",
                "step",
                "tolerance",
                "replaced_share",
            )
        )
        if not 1 <= factor <= MAX_CLONE_FACTOR:
            raise InputError(f"clone_factor must be from 1 to {MAX_CLONE_FACTOR:,}, not {factor:g}")
        if share > 1:
            raise InputError(f"replaced_share must be at most 1, not {share:g}")
        population = whole_number("population_size", self.population_size, pools)
        period = whole_number("replacement_period", self.replacement_period, 1)
        rules = PoolRules(population, pools, factor, balance, tolerance, share, period)
        generations = whole_number("max_generations", self.max_generations, 1)
        antibody, history = evolve_antibody(
            samples, rules, generations, step, is_slab, counts, is_fitted, generator
        )
        radii, bends = np.empty(0, np.float32), np.empty((0, len(antibody)), np.float32)
        return Memory(antibody[None], samples.points[:0], radii, bends, is_slab, None), history

    def _probabilities(self, points: Array) -> Array:
        return _softmax(self._sharpness * class_scores(self._memory.margins(points)))

    def _state(self) -> State:
        state, memory = super()._state(), self._memory
        return state | memory._asdict() | {"sharpness": self._sharpness, "history": self.history_}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        axes, classes = len(self._vectors.axes), len(self.classes_)
        keys = array_in(state, "keys", np.float32, (None, axes))
        shape = (len(keys) + 1, 1 if classes == 2 else classes, axes + 1)
        self._memory = Memory(
            array_in(state, "paratopes", np.float32, shape),
            keys,
            array_in(state, "radii", np.float32, (len(keys),)),
            array_in(state, "bends", np.float32, (len(keys), shape[1])),
            bool(state["is_slab"]),
            None if state["origin"] is None else array_in(state, "origin", np.float32, (axes,)),
        )
        self.history_ = array_in(state, "history", np.float64, (None, shape[1]))
        self._sharpness = float(state["sharpness"])
        require(self._sharpness > 0, "the sharpness")


def best_sharpness(margins: Array, samples: Samples) -> tuple[float, Array]:
    """The factor that makes margins the best probabilities, and each sample's Brier loss then."""
    scores, truth = class_scores(margins), np.eye(samples.classes)[samples.labels]
    # Targets short of certainty keep a perfect fit of few rows from claiming it (Platt 1999).
    truth = (len(truth) * truth + 1) / (len(truth) + samples.classes)
    losses = [
        ((_softmax(k * scores) - truth) ** 2).sum(axis=1) * samples.weights for k in _SHARPNESSES
    ]
    best = int(np.argmin(np.sum(losses, axis=1)))
    return float(_SHARPNESSES[best]), losses[best]


def _softmax(scores: Array) -> Array:
    columns = scores.T.astype(np.float64, order="C")
    powers = np.exp(columns - columns.max(axis=0))
    return (powers / sum(powers)).T
