"""`ImmuneSystem`: the basic algorithm, with every step the user's to choose."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from paratope.data.classes import Classes
from paratope.data.model import Model
from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.online.encounter import Affinity, Encounter
from paratope.online.steps import AFFINITIES, STEPS, affinity_named
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, warn
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks
from paratope.runtime.parameters import (
    Seed,
    choice,
    distance,
    generator,
    number_array,
    whole_number,
)
from paratope.runtime.progress import report
from paratope.runtime.state import State, array_in

Step = str | Callable[..., Any]
MAX_CELLS, _MAX_COUNT = 20_000, 1_000_000


class ImmuneSystem(Model):
    """The basic artificial immune system (Engelbrecht 2007, Algorithm 19.1), to assemble and study.

    Until it stops, each antigen meets some cells; the best are selected, adapt, and are stimulated.
    Each of the eight steps is a name, or a function of an `Encounter` that returns what is said
    here. Antigens are rows of numbers, or strings or lists of tokens of one length.

    Given classes, it is supervised. Each cell then has a class, and the named choices of step 3
    expose an antigen to the cells of its own class, or in negative selection to all the others.

    Parameters
    ----------
    initialise
        Step 1, the first cells: ``"random"``, or a ``"sample"`` of the antigens, which then leave
        the training set.
    stop
        Step 2, whether to stop before a pass: when it has ``"converged"``, with no cell added or
        removed and no change in affinity, or only after all ``"passes"``.
    expose
        Step 3, the indices of the cells S: ``"all"``, or `n_exposed` that are ``"random"`` or drawn
        by how ``"stimulated"`` they are.
    affinity
        Step 4, from 0 to 1: ``"euclidean"`` (1 less the distance, in diagonals of the antigens'
        box), ``"hamming"`` (the share of equal places), ``"contiguous"`` (the share in the longest
        equal run) or ``"cosine"`` ((1 + cosine) / 2). A function takes ``(patterns, cells)`` and
        gives a row for each pattern. By default, euclidean for numbers and hamming for strings.
    select
        Step 5, the indices of the cells H: the `n_selected` ``"best"``, those that reach the
        ``"threshold"``, or ``"all"``. By default the best for clonal adaptation, and else
        threshold.
    network_affinity
        Step 6, as `affinity`, between selected cells. By default there is no network, unless
        `adapt` or `stimulate` is ``"network"``.
    adapt
        Step 7, which returns nothing: ``"clonal"`` selection; ``"negative"`` selection, which
        replaces the selected cells; ``"positive"`` selection, which replaces those never selected;
        or a ``"network"``, whose cells are founded, drawn along and suppressed.
    stimulate
        Step 8, what each selected cell gains: its ``"affinity"``, a ``"count"`` of 1, or with
        ``"network"`` its affinity and its mean link. Stimulation halves before each further pass.
    n_cells, n_exposed, n_selected, n_clones
        The first cells; the size of S, by default half of all; the size of H; the best cell's
        clones.
    threshold
        The affinity of a match. By default, that within which 19 in 20 antigens have another.
    network_threshold
        The affinity of a link. By default, twice as far from 1 as `threshold`.
    max_passes
        The most passes over the antigens.
    random_state
        For all random choices.

    Attributes
    ----------
    cells_, stimulation_
        The cells, spelled as the antigens were, and their stimulation levels.
    links_, cell_labels_
        The pairs of linked cells, and the number of each cell's network, or its class.
    classes_
        The distinct classes, or None if none were given.
    history_
        For each pass, the mean of the highest affinity that an antigen met.
    threshold_, network_threshold_
        As in use.
    """

    def __init__(
        self,
        *,
        initialise: Step = "random",
        stop: Step = "converged",
        expose: Step = "all",
        affinity: Step | None = None,
        select: Step | None = None,
        network_affinity: Step | None = None,
        adapt: Step = "clonal",
        stimulate: Step = "affinity",
        n_cells: int = 50,
        n_exposed: int | None = None,
        n_selected: int = 1,
        n_clones: int = 10,
        threshold: float | None = None,
        network_threshold: float | None = None,
        max_passes: int = 100,
        random_state: Seed = 0,
    ) -> None:
        self.initialise = initialise
        self.stop = stop
        self.expose = expose
        self.affinity = affinity
        self.select = select
        self.network_affinity = network_affinity
        self.adapt = adapt
        self.stimulate = stimulate
        self.n_cells = n_cells
        self.n_exposed = n_exposed
        self.n_selected = n_selected
        self.n_clones = n_clones
        self.threshold = threshold
        self.network_threshold = network_threshold
        self.max_passes = max_passes
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Run the algorithm on the antigens `X`; supervised, if `y` gives their classes."""
        steps, antigens = self._steps(), self._antigens(X)
        classes, labels = Classes.of(np.zeros(len(antigens)) if y is None else y, len(antigens))
        self.classes_, count = None if y is None else classes.values, len(classes.values)
        if y is not None and not 1 < count <= self.n_cells:
            raise InputError(f"y must have from 2 to n_cells={self.n_cells} classes, not {count:,}")
        symbols = len(self._alphabet or ())
        e = Encounter(self, generator(self.random_state), antigens, symbols, labels)
        choose_engine(100 * len(antigens) * self.n_cells)
        self._choose_affinities(float(np.linalg.norm(e.high - e.low)) or 1.0)
        self._choose_thresholds(antigens, e.generator)
        e.add(_returned("initialise", steps["initialise"](e)))
        e.cells, e.stimulation = antigens[:0], np.empty(0)
        e.settle()
        e.cell_classes = np.arange(len(e.cells)) % count
        while not (is_over := steps["stop"](e)) and e.passes < self.max_passes:
            e.stimulation, e.turnover = e.stimulation / 2, 0
            order = e.generator.permutation(len(e.antigens))
            highest = [self._meet(e, steps, index, index == order[-1]) for index in order.tolist()]
            e.history.append(float(np.mean(highest)))
            e.passes += 1
            report("adapting", e.passes / self.max_passes)
        if not is_over and self.adapt == "negative" and e.turnover:
            warn(f"after {self.max_passes:,} passes, some cells still match self; raise threshold")
        if y is not None and self.adapt != "negative":
            # A cell that no antigen stimulated lies anywhere, and must not answer for its class.
            is_idle = e.stimulation == 0
            e.remove(is_idle & np.isin(e.cell_classes, e.cell_classes[~is_idle]))
            e.settle()
        self._cell_classes = e.cell_classes
        self._cells, self.stimulation_, self.history_ = e.cells, e.stimulation, np.array(e.history)
        self._link()
        return self

    def affinities(self, X: Any) -> Array:
        """A row for each pattern, and a column for each cell."""
        self._check_fitted()
        return self._table(self._affinity, self._patterns(X), self._cells)

    def matches(self, X: Any) -> Array:
        """Whether any cell matches each pattern."""
        return np.asarray((self.affinities(X) >= self.threshold_).any(axis=1))

    def predict(self, X: Any) -> Array:
        """The label of each pattern's best cell: its class, or else its network or its index."""
        return self.cell_labels_[self.affinities(X).argmax(axis=1)]

    @property
    def cells_(self) -> Any:
        if self._alphabet is None:
            return self._cells
        spell, as_letters = self._alphabet.spell, self._alphabet.is_letters
        return [spell(cell, as_letters=as_letters) for cell in self._cells.astype(int).tolist()]

    def _meet(self, e: Encounter, steps: dict[str, Any], index: int, is_last: bool) -> float:
        """Steps 3 to 8. Returns the highest affinity."""
        e.index, e.antigen, e.ends_pass = index, e.antigens[index], is_last
        e.label, everyone = int(e.labels[index]), np.arange(len(e.cells))
        e.exposed = _indices("expose", steps["expose"](e), everyone)
        e.affinities = self._table(self._affinity, e.antigen[None], e.cells[e.exposed])[0]
        by_cell = np.zeros(len(e.cells))
        by_cell[e.exposed] = e.affinities
        e.selected = _indices("select", steps["select"](e), everyone)
        e.affinities, e.links = by_cell[e.selected], self._links(e.cells[e.selected])
        steps["adapt"](e)
        e.stimulation[e.selected] += _returned("stimulate", steps["stimulate"](e))
        e.settle()
        if len(e.cells) > MAX_CELLS:
            raise InputError(f"the cells have grown past the limit of {MAX_CELLS:,}")
        return float(by_cell.max(initial=0))

    def _steps(self) -> dict[str, Any]:
        whole_number("n_cells", self.n_cells, 1, MAX_CELLS)
        for name in ("n_selected", "n_clones", "max_passes"):
            whole_number(name, getattr(self, name), 1, _MAX_COUNT)
        if self.n_exposed is not None:
            whole_number("n_exposed", self.n_exposed, 1, _MAX_COUNT)
        chosen = {name: getattr(self, name) for name in STEPS}
        if self.select is None:
            chosen["select"] = "best" if self.adapt == "clonal" else "threshold"
        return {
            name: step if callable(step) else STEPS[name][choice(name, step, STEPS[name])]
            for name, step in chosen.items()
        }

    def _antigens(self, X: Any) -> Array:
        """Also settles whether they are strings, and their length."""
        sample = np.asarray(X[:1])
        is_discrete = sample.dtype.kind not in "iuf" or self.affinity in ("hamming", "contiguous")
        self._alphabet: Alphabet | None = None
        if is_discrete:
            self._alphabet = Alphabet(sorted(Sequences.of(X).symbols(), key=repr))
        if is_discrete and self.affinity in ("euclidean", "cosine"):
            raise InputError(f"the {self.affinity} affinity needs numbers")
        self._length = int(Sequences.of(X[:1]).lengths.sum()) if is_discrete else sample.size
        if not self._length:
            raise InputError("there are no antigens")
        return self._patterns(X)

    def _patterns(self, X: Any) -> Array:
        if self._alphabet is not None:
            (strings := Sequences.of(X)).check_length(self._length)
            codes = encode(self._alphabet.code_table(strings), strings.values)
            return codes.reshape(-1, self._length).astype(float)
        patterns = number_array("X", X)
        if patterns.shape[1:] != (self._length,) or not np.isfinite(patterns).all():
            raise InputError(f"X must be rows of {self._length} finite numbers, with none missing")
        return patterns

    def _choose_affinities(self, diameter: float) -> None:
        def chosen(name: str, step: Any) -> Affinity:
            if callable(step):
                return step
            return affinity_named(choice(name, step, AFFINITIES), diameter)

        usual = "euclidean" if self._alphabet is None else "hamming"
        self._diameter, self._affinity = diameter, chosen("affinity", self.affinity or usual)
        has_network = "network" in (self.adapt, self.stimulate)
        self._network_affinity = self._affinity if has_network else None
        if self.network_affinity is not None:
            self._network_affinity = chosen("network_affinity", self.network_affinity)

    def _choose_thresholds(self, antigens: Array, draws: "np.random.Generator") -> None:
        if self.threshold is None:
            some = antigens[draws.permutation(len(antigens))[:1000]]
            others = np.where(np.eye(len(some)), -np.inf, self._table(self._affinity, some, some))
            self.threshold_ = float(np.quantile(others.max(axis=1).clip(0), 0.05, method="lower"))
        else:
            self.threshold_ = distance("threshold", self.threshold)
        self.network_threshold_ = 2 * self.threshold_ - 1
        if self.network_threshold is not None:
            self.network_threshold_ = distance("network_threshold", self.network_threshold)

    def _table(self, affinity: Affinity, patterns: Array, cells: Array) -> Array:
        table = np.empty((len(patterns), len(cells)))
        for part in chunks(len(patterns), (1 << 22) // (cells.size + 1)) if table.size else ():
            table[part] = affinity(patterns[part], cells)
        return table

    def _links(self, cells: Array) -> Array:
        if self._network_affinity is None or len(cells) < 2:
            return np.zeros((len(cells), len(cells)))
        links = self._table(self._network_affinity, cells, cells)
        np.fill_diagonal(links, 0)
        return np.where(links >= self.network_threshold_, links, 0)

    def _link(self) -> None:
        self.links_, self.cell_labels_ = np.empty((0, 2), np.int64), np.arange(len(self._cells))
        if self._network_affinity is not None:
            from scipy.sparse.csgraph import connected_components

            is_linked = self._links(self._cells) > 0
            self.links_ = np.argwhere(np.triu(is_linked))
            self.cell_labels_ = connected_components(is_linked, directed=False)[1]
        if self.classes_ is not None:
            self.cell_labels_ = self.classes_[self._cell_classes]

    def _check_fitted(self) -> None:
        if not hasattr(self, "cell_labels_"):
            raise InputError("the system has met no antigens; call fit first")

    def __getstate__(self) -> dict[str, Any]:
        """Without the affinities, which are closures."""
        return {n: v for n, v in vars(self).items() if n not in ("_affinity", "_network_affinity")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_diameter" in state:
            self._choose_affinities(self._diameter)

    def _state(self) -> State:
        self._check_fitted()
        supervised: State = {}
        if self.classes_ is not None:
            supervised = Classes(self.classes_).state() | {"cell_classes": self._cell_classes}
        return supervised | {
            "alphabet": None if self._alphabet is None else self._alphabet.state(),
            "scales": [self._diameter, self.threshold_, self.network_threshold_],
            "cells": self._cells,
            "stimulation": self.stimulation_,
            "history": self.history_,
        }

    def _restore(self, state: State) -> None:
        self._alphabet = None if state["alphabet"] is None else Alphabet.restored(state["alphabet"])
        diameter, self.threshold_, self.network_threshold_ = map(float, state["scales"])
        below = None if self._alphabet is None else len(self._alphabet)
        self._cells = array_in(state, "cells", np.float64, (None, None), below=below)
        self.stimulation_ = array_in(state, "stimulation", np.float64, (len(self._cells),))
        self.history_, self._length = array_in(state, "history", np.float64), self._cells.shape[1]
        self.classes_ = Classes.restored(state).values if "classes" in state else None
        if self.classes_ is not None:
            shape, count = (len(self._cells),), len(self.classes_)
            self._cell_classes = array_in(state, "cell_classes", np.int64, shape, below=count)
        self._choose_affinities(diameter)
        self._link()


def _returned(step: str, result: Any) -> Any:
    if result is None:
        raise InputError(f"the function given as {step} returned nothing")
    return result


def _indices(step: str, result: Any, everyone: Array) -> Array:
    try:
        return np.ravel(everyone[_returned(step, result)])
    except IndexError as error:
        raise InputError(
            f"the function given as {step} must return indices of cells ({error})"
        ) from None
