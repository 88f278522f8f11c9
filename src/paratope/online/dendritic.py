"""The deterministic dendritic cell algorithm (Greensmith and Aickelin 2008)."""

from typing import Any, Self

import numpy as np

from paratope.data.model import Model
from paratope.data.sequences import Alphabet, Sequences
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted
from paratope.runtime.kernels import choose_engine, kernel
from paratope.runtime.parameters import distance, number_array, share, whole_number
from paratope.runtime.state import State, array_in

MAX_CELLS = 100_000
_USUAL_LIFE = 10  # items


class DendriticCells(Model):
    """Finds the types of antigen that come with danger, by the deterministic dendritic cell
    algorithm (Greensmith and Aickelin 2008). It needs no normal data, and depends on the order.

    Antigens are dealt to the cells in turn. With each, every cell adds danger - 2 safe to its k,
    and loses danger + safe of its lifespan. A cell whose lifespan is spent reports its antigens
    with its k, and starts again; all report at the end. k > 0 means anomalous.

    Parameters
    ----------
    n_cells
        N. Their lifespans are spread evenly up to the longest.
    max_lifespan
        In the units of the signals; by default, what ten average items take.
    threshold
        A type is anomalous if its MCAV is above this.

    Attributes
    ----------
    types_
        The distinct antigens, in the order in which they first came.
    mcav_, k_alpha_
        For each type: the share of its reports with k > 0, and their mean k.
    k_
        For each antigen, the k that it was reported with.

    Examples
    --------
    >>> danger = np.repeat([0.0, 1.0, 0.0], 50)
    >>> processes = ["editor"] * 50 + ["scanner"] * 50 + ["editor"] * 50
    >>> cells = DendriticCells().fit(processes, danger, 1 - danger)
    >>> cells.predict(["editor", "scanner"]).tolist()
    [1, -1]
    """

    def __init__(
        self, *, n_cells: int = 100, max_lifespan: float | None = None, threshold: float = 0.5
    ) -> None:
        self.n_cells = n_cells
        self.max_lifespan = max_lifespan
        self.threshold = threshold

    def fit(self, antigens: Any, danger: Any, safe: Any) -> Self:
        """`antigens` names a type, such as a process, at each step. `danger` and `safe` are signals
        of at least 0 at each step; several columns are summed."""
        count = whole_number("n_cells", self.n_cells, 1, MAX_CELLS)
        share("threshold", self.threshold)
        types = _types(antigens)
        if not len(types.values):
            raise InputError("there are no antigens")
        steps = len(types.values)
        danger, safe = _signal("danger", danger, steps), _signal("safe", safe, steps)
        if self.max_lifespan is None:
            longest = _USUAL_LIFE * (danger + safe).mean()
        else:
            longest = distance("max_lifespan", self.max_lifespan)
        lifespans, self.k_ = longest * np.arange(1, count + 1) / count, np.empty(steps)
        choose_engine(count * len(danger))
        _present(danger + safe, danger - 2 * safe, lifespans, self.k_)
        sizes, self.types_ = np.bincount(types.values), list(types.tokens or ())
        self.mcav_ = np.bincount(types.values, self.k_ > 0) / sizes
        self.k_alpha_ = np.bincount(types.values, self.k_) / sizes
        return self

    def anomaly_score(self, antigens: Any) -> Array:
        """The MCAV of each antigen's type, and NaN for a type that never came."""
        self._check_fitted()
        types = _types(antigens)
        return np.append(self.mcav_, np.nan)[Alphabet(self.types_).code_table(types)[types.values]]

    def predict(self, antigens: Any) -> Array:
        """-1 for an antigen of an anomalous type, and 1 for any other."""
        return np.where(self.anomaly_score(antigens) > self.threshold, -1, 1)

    def _check_fitted(self) -> None:
        if not hasattr(self, "mcav_"):
            raise InputError("the cells have met no antigens; call fit first")

    def _state(self) -> State:
        self._check_fitted()
        types = Alphabet(self.types_).state()
        return {"types": types, "mcav": self.mcav_, "k_alpha": self.k_alpha_, "k": self.k_}

    def _restore(self, state: State) -> None:
        share("threshold", self.threshold)
        self.types_ = Alphabet.restored(state["types"]).symbols
        self.k_ = array_in(state, "k", np.float64)
        self.mcav_ = array_in(state, "mcav", np.float64, (len(self.types_),))
        self.k_alpha_ = array_in(state, "k_alpha", np.float64, (len(self.types_),))


def _types(antigens: Any) -> Sequences:
    if isinstance(antigens, str) or not hasattr(antigens, "__len__"):
        raise InputError("antigens must be a list, with a type for each step")
    return Sequences.of_tokens([antigens.tolist() if hasattr(antigens, "tolist") else antigens])


def _signal(name: str, values: Any, count: int) -> Array:
    signal = number_array(name, values)
    if signal.ndim not in (1, 2) or len(signal) != count:
        raise InputError(f"{name} has the shape {signal.shape}, for {counted(count, 'antigen')}")
    signal = signal.reshape(count, -1)
    if not (is_sound := ((signal >= 0) & (signal < 1e150)).all(axis=1)).all():
        raise InputError(f"{name}[{is_sound.argmin()}] is not a finite number of at least 0")
    return signal.sum(axis=1)


@kernel
def _present(costs: Array, contexts: Array, lifespans: Array, reports: Array) -> None:
    """Cells do not meet, so each runs through the stream alone."""
    for cell in range(min(len(lifespans), len(costs))):
        left, k, held = lifespans[cell], 0.0, cell
        for step in range(len(costs)):
            left, k = left - costs[step], k + contexts[step]
            if left <= 0 or step == len(costs) - 1:
                while held <= step:
                    reports[held] = k
                    held += len(lifespans)
                left, k = lifespans[cell], 0.0
