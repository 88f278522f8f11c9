"""CLONALG for pattern recognition."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from paratope.cluster.patterns import Encoder, PatternModel, as_bits, farthest
from paratope.data.classes import Classes
from paratope.geometry.metrics import smallest
from paratope.immune import cloning
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parameters import Seed, distance, generator, whole_number
from paratope.runtime.progress import report
from paratope.runtime.state import State, array_in, require

MAX_ANTIGENS = 5000


class ClonalgModel(PatternModel):
    """Clonal selection that evolves a memory cell for each pattern (de Castro and Von Zuben 2002).

    Patterns are bitmaps or vectors of bits. `predict` gives the nearest memory cell.

    Parameters
    ----------
    shapespace, distance, preprocess, kernel, cutoff
        As for `Isis`; the distance is Manhattan by default.
    n_selected, max_clones
        Each antigen selects so many antibodies (n), and rank i gets `max_clones` / i clones.
    steepness
        Each bit of a clone flips with the chance exp(-rho * affinity), where rho is this. By
        default, it is such that a nearly perfect clone has one flip; a clone always has one.
    n_random
        Antibodies besides the memory cells. The worse half is drawn again in each generation.
    max_generations
        It stops sooner if every memory cell is perfect.
    random_state, n_jobs
        The seed, and the threads to work with.

    Attributes
    ----------
    memory_, distances_
        The memory cells as patterns, and how far each is from its antigen.
    history_
        The mean of those distances after each generation.
    classes_
        The distinct names of the patterns.
    """

    def __init__(
        self,
        *,
        shapespace: Any = "identity",
        distance: str = "auto",
        preprocess: Sequence[str] | str = (),
        kernel: Any = None,
        cutoff: float | None = None,
        n_selected: int = 3,
        max_clones: int = 24,
        steepness: float | None = None,
        n_random: int = 10,
        max_generations: int = 250,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.shapespace = shapespace
        self.distance = distance
        self.preprocess = preprocess
        self.kernel = kernel
        self.cutoff = cutoff
        self.n_selected = n_selected
        self.max_clones = max_clones
        self.steepness = steepness
        self.n_random = n_random
        self.max_generations = max_generations
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Evolve a memory cell for each pattern. `y` names the patterns; by default, by number."""
        ranks, most, spare, generations = (
            whole_number(name, getattr(self, name), 1)
            for name in ("n_selected", "max_clones", "n_random", "max_generations")
        )
        encoder, patterns = self._learn_encoder(X, "manhattan")
        count, length = as_bits(patterns, "CLONALG").shape
        whole_number("the number of patterns", count, 1, MAX_ANTIGENS)
        classes, labels = Classes.of(np.arange(count) if y is None else y, count)
        steepness = (
            math.log(length + 1)
            if self.steepness is None
            else distance("steepness", self.steepness)
        )
        draws, metric = generator(self.random_state), encoder.metric
        choose_engine(count * length * 1000)

        def points_of(bits: Array) -> Array:
            return encoder.space(bits.reshape(-1, *encoder.shape))

        # The first `count` antibodies are the memory cells, and the others are spare.
        antigens = points_of(as_bits(patterns, "CLONALG"))
        antibodies = cloning.random_bits(count + spare, length, draws)
        table = metric.table(antigens, points := points_of(antibodies))
        largest, history = farthest(encoder, antigens, points[:spare]), []
        for generation in range(generations):
            report("evolving memory cells", generation / generations)
            if not len(waiting := np.flatnonzero(table.diagonal() > 0)):
                break
            chosen = smallest(table[waiting], ranks)
            parents = chosen.repeat(cloning.clones_by_rank(chosen.shape[1], most), axis=1)
            affinity = 1 - np.minimum(table[waiting[:, None], parents] / largest, 1)
            mutations = np.maximum(draws.binomial(length, np.exp(-steepness * affinity)), 1)
            clones = cloning.toggled(antibodies, parents.ravel(), mutations.ravel(), draws)
            points, numbers = points_of(clones), np.arange(parents.size).reshape(parents.shape)
            gaps = metric.between(points, numbers, antigens, waiting[:, None])
            best = numbers[np.arange(len(waiting)), gaps.argmin(axis=1)]
            is_better = gaps.ravel()[best] < table.diagonal()[waiting]
            # The spare antibodies that suit no antigen well are drawn again.
            worst = (
                count + np.argsort(-table[:, count:].min(axis=0), kind="stable")[: (spare + 1) // 2]
            )
            fresh = cloning.random_bits(len(worst), length, draws)
            changed = np.concatenate([waiting[is_better], worst])
            antibodies[changed] = np.vstack([clones[best[is_better]], fresh])
            table[:, changed] = metric.table(
                antigens, np.vstack([points[best[is_better]], points_of(fresh)])
            )
            history.append(table.diagonal().mean())
        self._encoder, self._classes, self._labels = encoder, classes, labels
        self.memory_ = antibodies[:count].reshape(patterns.shape)
        self.distances_, self.history_ = table.diagonal().copy(), np.array(history, np.float32)
        return self

    def predict(self, X: Any) -> Array:
        """The name of the memory cell that is nearest each pattern."""
        self._check_fitted()
        space, metric = self._encoder.space, self._encoder.metric
        cells = metric.nearest(space(self._patterns(X)), space(self.memory_), 1)[1][:, 0]
        return self._classes.values[self._labels[cells]]

    @property
    def classes_(self) -> Array:
        return self._classes.values

    def _state(self) -> State:
        self._check_fitted()
        fitted = {name: getattr(self, f"{name}_") for name in ("memory", "distances", "history")}
        return self._encoder.state() | self._classes.state() | fitted | {"labels": self._labels}

    def _restore(self, state: State) -> None:
        self._encoder, self._classes = Encoder.restored(state, self.n_jobs), Classes.restored(state)
        self._labels = array_in(state, "labels", np.int64, below=len(self.classes_))
        size = len(self._labels)
        require(size, "the memory")
        self.memory_ = array_in(state, "memory", np.uint8, (size, *self._encoder.shape), below=2)
        self.distances_ = array_in(state, "distances", np.float32, (size,))
        self.history_ = array_in(state, "history", np.float32)
