"""CSAIM: RECSA with memory cells."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from paratope.classify.base import Samples
from paratope.classify.memory import Memory, completed, growing
from paratope.classify.recsa import Paratope, RECSAModel, best_sharpness
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks
from paratope.runtime.parameters import Seed, choice, whole_number
from paratope.runtime.progress import report

#: The name of a cell's one input that is not a column.
DISTANCE_TO_KEY = "(distance to key)"

#: The number of cells doubles up to this, and held-out rows choose among those numbers.
_MOST_TRAINED_CELLS = 512
_FOLDS, _HELD_OUT_ROWS = 5, 1500
#: The search ends when so many doublings of the cells have brought no gain.
_PATIENCE = 3


class MemoryCell(NamedTuple):
    """It answers for rows within `radius` of its key, in scaled units, unless another is nearer."""

    key: dict[str, float]
    radius: float
    paratopes: dict[Any, Paratope]


class _Trial(NamedTuple):
    """A number of cells, tried on held-out rows. `losses` has one for each of those."""

    cells: int
    sharpness: float
    losses: Array


class CSAIMModel(RECSAModel):
    """RECSA with memory cells, which answer where the antibody errs (Ichimura and Kamada 2012).

    Each cell has a key, and weights of its own. The nearest key within its response threshold
    answers for a row; otherwise the antibody does.

    Parameters
    ----------
    n_cells
        The most cells. By default, the number that does best on training rows held out for it,
        which may be none. ``math.inf`` adds cells until the training rows are all right, as in the
        paper; that does worse on new rows.
    retrieval
        ``"centre"`` is the plain distance to a key. ``"rescaled"`` is that of the paper's section
        IV-A, which ignores how large a row's values are.
    others
        As for `RECSAClassifier`.

    Attributes
    ----------
    antibody_, cells_, n_cells_
        The antibody; each cell's key, radius and paratopes, by column name; and their number.
    history_
        As for `RECSAClassifier`.

    Examples
    --------
    >>> from paratope import CSAIMClassifier
    >>> from sklearn.datasets import make_moons
    >>> rows, labels = make_moons(600, noise=0.1, random_state=0)
    >>> CSAIMClassifier().fit(rows[:400], labels[:400]).score(rows[400:], labels[400:]) > 0.98
    True
    """

    def __init__(
        self,
        *,
        n_cells: float | None = None,
        retrieval: str = "centre",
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
        # scikit-learn reads the parameters from this signature, so it repeats the inherited ones.
        inherited = dict(locals())
        self.n_cells, self.retrieval = inherited.pop("n_cells"), inherited.pop("retrieval")
        super().__init__(**{k: v for k, v in inherited.items() if k not in ("self", "__class__")})

    def answered_by(self, X: Any) -> Array:
        """For each row, the index in `cells_` of the cell that answers, or -1 for the antibody."""
        return self._map(lambda points: self._memory.retrieved(points)[0], X)

    @property
    def n_cells_(self) -> int:
        return len(self._memory.keys)

    @property
    def cells_(self) -> list[MemoryCell]:
        memory, names = self._memory, self.axis_names_
        keys = self._vectors.in_table_units(memory.keys).tolist()
        cells = []
        for index, key in enumerate(keys):
            paratopes = self._readable(memory.paratopes[index])
            for paratope, bend in zip(paratopes.values(), memory.bends[index], strict=True):
                paratope.weights[DISTANCE_TO_KEY] = float(bend)
            cells.append(
                MemoryCell(
                    dict(zip(names, key, strict=True)), float(memory.radii[index]), paratopes
                )
            )
        return cells

    def _learn(self, samples: Samples, generator: "np.random.Generator") -> None:
        wanted, rows = self.n_cells, len(samples.points)
        if wanted not in (None, math.inf):
            whole_number("n_cells", wanted, 0)
        is_rescaled = choice("retrieval", self.retrieval, ("centre", "rescaled")) == "rescaled"
        origin = samples.points.min(axis=0) if is_rescaled else None
        choose_engine(samples.points.size * 300)
        alone, self.history_ = self._evolve(samples, generator)
        alone = alone._replace(origin=origin)
        most = int(min(_MOST_TRAINED_CELLS, rows // 2, math.inf if wanted is None else wanted))
        count, self._sharpness = self._tried_on_held_out(samples, alone, most, generator)
        *_, self._memory = growing(alone, samples, count if wanted is None else most)
        if wanted is not None and wanted > most:
            self._memory = completed(self._memory, samples, wanted)

    def _tried_on_held_out(
        self, samples: Samples, alone: Memory, most: int, generator: "np.random.Generator"
    ) -> tuple[int, float]:
        """The number of cells that does best on rows that they never saw, and its sharpness."""
        rows = len(samples.points)
        size = min(math.ceil(rows / _FOLDS), 4 * _HELD_OUT_ROWS)
        folds = chunks(rows, size)[: math.ceil(_HELD_OUT_ROWS / size)]
        held, growths = samples.take(slice(folds[-1].stop)), []
        for number, fold in enumerate(folds):
            report("choosing the number of cells", number / len(folds))
            kept = samples.take(np.delete(np.arange(rows), fold))
            # An antibody cannot fit single rows when they are many for each of its weights.
            is_shared = rows > 200 * alone.paratopes.shape[2]
            start = (
                alone
                if is_shared
                else self._evolve(kept, generator)[0]._replace(origin=alone.origin)
            )
            growths.append(growing(start, kept, most))
        trials: list[_Trial] = []
        for memories in zip(*growths, strict=False):
            margins = [
                m.margins(held.points[fold]) for m, fold in zip(memories, folds, strict=True)
            ]
            sharpness, losses = best_sharpness(np.concatenate(margins), held)
            trials.append(_Trial(len(memories[0].keys), sharpness, losses))
            best = int(np.argmin([trial.losses.mean() for trial in trials]))
            if self.n_cells is None and len(trials) > max(best, 3) + _PATIENCE:
                break
        # Cells must earn their place: beat the antibody by half a standard error.
        gains = trials[0].losses - trials[best].losses
        if gains.mean() <= gains.std() / math.sqrt(len(gains)) / 2:
            best = 0
        chosen = trials[best if self.n_cells is None else -1]
        return chosen.cells, chosen.sharpness
