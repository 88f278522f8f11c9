"""The ask-and-tell core of `minimize`."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paratope.data.model import Model
from paratope.optimize.ainet import AdaptiveNetwork, TextbookNetwork
from paratope.optimize.box import Box
from paratope.optimize.clonalg import AdaptiveClonalg, TextbookClonalg
from paratope.optimize.objective import checked_values, evaluating, stopper
from paratope.optimize.recsa import AdaptiveRECSA, TextbookRECSA
from paratope.optimize.strategy import WORST, Setting, Strategy
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parameters import Seed, choice, generator, share, whole_number
from paratope.runtime.progress import report
from paratope.runtime.state import State, array_in, part_of, prefixed, require

_STRATEGIES: dict[str, dict[str, type[Strategy]]] = {
    "clonalg": {"adaptive": AdaptiveClonalg, "textbook": TextbookClonalg},
    "opt-ainet": {"adaptive": AdaptiveNetwork, "textbook": TextbookNetwork},
    "recsa": {"adaptive": AdaptiveRECSA, "textbook": TextbookRECSA},
}
_USUAL_BUDGET = {"clonalg": 10_000, "opt-ainet": 50_000, "recsa": 10_000}  # for each variable
_MOST_NUMBERS = 1 << 27


class Optimizer(Model):
    """An immune optimiser that its user drives: `ask` for candidates, then `tell` their values.

    It can stop at any point and go on as if it had not, also through `save` and `load`. The
    parameters are those of `minimize`.

    Attributes
    ----------
    evaluations
        How many values it was told.
    has_converged
        Whether the method's own rule would stop here. It can go on all the same.

    Examples
    --------
    >>> optimizer = Optimizer([(-5, 5), (-5, 5)], random_state=0)
    >>> while optimizer.evaluations < 600:
    ...     candidates = optimizer.ask()
    ...     optimizer.tell(((candidates - 1) ** 2).sum(axis=1))
    >>> optimizer.result().x.round(3)
    array([1., 1.])
    """

    def __init__(
        self,
        bounds: Any,
        *,
        method: str = "clonalg",
        steps: str = "adaptive",
        x0: Any = None,
        integrality: Any = None,
        population_size: int | None = None,
        n_clones: int | None = None,
        suppression_threshold: float | None = None,
        random_state: Seed = None,
    ) -> None:
        forms = _STRATEGIES[choice("method", method, _STRATEGIES)]
        form = forms[choice("steps", steps, forms)]
        self._box = box = Box(bounds, integrality, x0)
        self.bounds, self.integrality = box.limits, box.is_whole
        self.method, self.steps, self.random_state = method, steps, random_state
        self.x0 = None if x0 is None else box.checked(x0)
        self.population_size, self.n_clones = population_size, n_clones
        self.suppression_threshold = suppression_threshold
        self._check_sizes(4 if form in (AdaptiveClonalg, AdaptiveNetwork) else 1)
        # A stream of our own, of the one kind that a model file holds.
        self._generator = np.random.default_rng(generator(random_state).integers(2**63))
        start = None if self.x0 is None else box.unit(self.x0)
        setting = Setting(
            box, self._generator, start, population_size, n_clones, suppression_threshold
        )
        self._strategy = form(setting)
        self.evaluations = self._generation = 0
        self._best, self._best_value = np.full(len(box.limits), np.nan), np.nan
        self._wants_x0, self._asked = x0 is not None, 0
        #: A search within narrower bounds, which runs for one lineage while this one waits.
        self._closer: Optimizer | None = None
        self._next_batch()

    @property
    def has_converged(self) -> bool:
        return bool(self._strategy.has_converged) and not self._closer

    def ask(self, limit: int | None = None) -> Array:
        """Candidates to evaluate, one in each row: the rest of this generation, or up to `limit`.

        Asking again without telling gives the same ones.
        """
        return self._candidates(None if limit is None else whole_number("limit", limit, 1))

    def tell(self, values: Any) -> None:
        """The value of each candidate that `ask` last gave. NaN counts as the worst."""
        if not (asked := self._innermost()._asked):
            raise InputError("tell needs the candidates of an ask before it")
        self._take(checked_values(values, asked, "tell must get"))

    def run(
        self,
        fun: Callable[..., Any],
        *,
        args: Sequence[Any] = (),
        max_evaluations: int | None = None,
        vectorized: bool = False,
        callback: Callable[..., Any] | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """Ask, evaluate and tell, as `minimize` does. Earlier evaluations count too."""
        if max_evaluations is None:
            budget = _USUAL_BUDGET[self.method] * self._box.dimensions
        else:
            budget = whole_number("max_evaluations", max_evaluations, 1)
        wants_to_stop = stopper(callback)
        choose_engine((budget - self.evaluations) * (self._box.dimensions + 5) ** 2)
        with evaluating(fun, args, vectorized, n_jobs) as evaluate:
            while self.evaluations < budget:
                if max_evaluations is None and self.has_converged:
                    break
                generation = self._generation
                self._take(evaluate(self._candidates(budget - self.evaluations)))
                report("minimising", self.evaluations / budget)
                if wants_to_stop and generation < self._generation and wants_to_stop(self.result):
                    return self._result("the search was stopped", success=False)
        if self.has_converged:
            return self._result("the search converged", success=True)
        return self._result("all evaluations were spent before the search converged", success=False)

    def result(self) -> Any:
        """The best point so far, as `minimize` would return it."""
        return self._result("the search can go on", success=self.has_converged)

    def _innermost(self) -> "Optimizer":
        return self._closer._innermost() if self._closer else self

    def _candidates(self, limit: int | None) -> Array:
        if self._closer:
            return self._closer._candidates(limit)
        rest = np.array([self.x0]) if self._wants_x0 else self._points[self._told :]
        self._asked = len(candidates := rest[:limit].copy())
        return candidates

    def _take(self, values: Array) -> None:
        if self._closer:
            self._take_closer(self._closer, values)
            return
        is_first, self._asked = not self.evaluations, 0
        self.evaluations += len(values)
        best = values.argsort()[0]  # which puts NaN last, as argmin does not
        value = float(values[best])
        replaces_nan = math.isnan(self._best_value) and not math.isnan(value)
        if is_first or replaces_nan or value < self._best_value:
            self._best = np.array(self.x0 if self._wants_x0 else self._points[self._told + best])
            self._best_value = value
        if self._wants_x0:
            self._wants_x0 = False
            return
        finite = np.fmax(np.fmin(values, WORST), -WORST)  # NaN becomes WORST
        self._values[self._told : self._told + len(values)] = finite
        self._told += len(values)
        if self._told == len(self._values):
            self._strategy.tell(self._unit, self._values)
            self._generation += 1
            self._look_closer()
            self._next_batch()

    def _look_closer(self) -> None:
        """Within very wide bounds, a new best point may need finer steps than they allow."""
        values, best = self._values, self._values.argmin()
        if values[best] != self._best_value:
            return
        second = np.where(values > values[best], values, np.inf).argmin()
        bounds = self._box.closer_bounds(self._points[best], self._points[second])
        if bounds is not None and np.array_equal(self._points[best], self._best):
            self._closer = self._within(bounds, self._best)

    def _within(self, bounds: Array, start: Array) -> "Optimizer":
        seed = int(self._generator.integers(2**63))
        return Optimizer(bounds, x0=start, integrality=self.integrality, random_state=seed)

    def _take_closer(self, closer: "Optimizer", values: Array) -> None:
        generation = closer._generation
        closer._take(values)
        self.evaluations += len(values)
        self._generation += closer._generation - generation
        if closer._best_value < self._best_value:
            self._best, self._best_value = closer._best, closer._best_value
        if closer._strategy.convergence > 0 and not closer._closer:  # its lineage has matured
            self._closer = None

    def _next_batch(self) -> None:
        self._unit = self._strategy.ask()
        self._points = self._box.points(self._unit)
        self._values, self._told = np.zeros(len(self._unit)), 0

    def _result(self, message: str, *, success: bool) -> Any:
        from scipy.optimize import OptimizeResult

        if not self._best_value < np.inf:
            message, success = "no candidate had a finite value", False
        x, fun = self._best.copy(), self._best_value
        result = OptimizeResult(x=x, fun=fun, nfev=self.evaluations, nit=self._generation)
        result.update(success=success, status=int(not success), message=message)
        result.convergence = self._strategy.convergence
        if optima := self._strategy.other_optima(np.nan_to_num(self._box.unit(x))):
            count = int(fun < np.inf)
            result.xl = np.concatenate([x[None][:count], self._box.points(optima[0])])
            result.funl = np.concatenate([[fun][:count], optima[1]])
        return result

    def _check_sizes(self, least_clones: int) -> None:
        if self.population_size is not None:
            whole_number("population_size", self.population_size, 1)
        if self.n_clones is not None:
            whole_number("n_clones", self.n_clones, least_clones)
        if (self.population_size or 20) * (self.n_clones or 10) * len(self.bounds) > _MOST_NUMBERS:
            raise InputError(f"population_size x n_clones x variables is past {_MOST_NUMBERS:,}")
        if self.suppression_threshold is not None:
            share("suppression_threshold", self.suppression_threshold)
            if self.method != "opt-ainet":
                raise InputError("suppression_threshold applies to the method opt-ainet")

    def _state(self) -> State:
        state = prefixed("search", self._strategy.state())
        if closer := self._closer:
            state |= prefixed(
                "closer", closer._state() | {"bounds": closer.bounds, "x0": closer.x0}
            )
        return state | {
            "generator": self._generator.bit_generator.state,
            "counts": [self.evaluations, self._generation, self._told, self._asked],
            "wants_x0": self._wants_x0,
            "best": np.append(self._best, self._best_value),
            "candidates": self._unit,
            "values": self._values,
        }

    def _restore(self, state: State) -> None:
        self._strategy.restore(part_of(state, "search"))
        if closer := part_of(state, "closer"):
            bounds = array_in(closer, "bounds", np.float64, self.bounds.shape)
            self._closer = self._within(bounds, closer["x0"])
            self._closer._restore(closer)
        self._generator.bit_generator.state = state["generator"]
        self.evaluations, self._generation, self._told, self._asked = map(int, state["counts"])
        self._wants_x0 = bool(state["wants_x0"]) and self.x0 is not None
        best = array_in(state, "best", np.float64, (len(self.bounds) + 1,), finite=False)
        self._best, self._best_value = best[:-1], float(best[-1])
        self._unit = array_in(state, "candidates", np.float64, (None, self._box.dimensions))
        self._values = array_in(state, "values", np.float64, (len(self._unit),))
        self._points = self._box.points(self._unit)
        require(0 <= self._told <= len(self._unit) - max(self._asked, 1), "the counts")
        # Parts that do not fit together fail now, and not in the middle of a search.
        trial = copy.deepcopy(self)
        for _ in range(2):
            trial.tell(np.zeros(len(trial.ask())))
        trial.result()
