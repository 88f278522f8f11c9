"""What the steps of the basic algorithm see and change."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from paratope.runtime.arrays import Array

if TYPE_CHECKING:
    from paratope.online.system import ImmuneSystem

Affinity = Callable[[Array, Array], Array]


def _nothing() -> Array:
    return np.empty(0, np.int64)


@dataclass(eq=False)
class Encounter:
    """The state of an `ImmuneSystem` while its cells meet one antigen. Every step gets it.

    A step may change `cells` and `stimulation` in place. What it passes to `add` and `remove` takes
    effect after step 8, so indices hold throughout an encounter.

    Attributes
    ----------
    system
        The `ImmuneSystem`, for its parameters and for `threshold_` and `network_threshold_`.
    generator
        For all random choices.
    antigens, antigen, index
        The training set D, and the pattern z in hand with its place in D. Strings are rows of
        codes.
    cells, stimulation
        The population C, a cell in each row, and their stimulation levels.
    labels, label, cell_classes
        The class of each antigen, of the one in hand and of each cell, as places in the system's
        `classes_`. Without classes, all are 0.
    exposed, selected
        S and H, as indices into `cells`.
    affinities
        Of the exposed cells in step 5, and of the selected ones after it.
    links
        Between the selected cells: the network affinity of each linked pair, and else 0.
    passes, ends_pass, history
        The passes that are done, whether this antigen ends one, and for each the mean of the
        highest affinity.
    turnover
        The cells added and removed in this pass, or in step 2, in the last one.
    """

    system: "ImmuneSystem"
    generator: "np.random.Generator"
    antigens: Array
    #: The size of the alphabet, or 0 for real vectors.
    symbols: int
    labels: Array
    label: int = 0
    cell_classes: Array = field(default_factory=_nothing)
    cells: Array = field(default_factory=_nothing)
    stimulation: Array = field(default_factory=_nothing)
    antigen: Array = field(default_factory=_nothing)
    exposed: Array = field(default_factory=_nothing)
    selected: Array = field(default_factory=_nothing)
    affinities: Array = field(default_factory=_nothing)
    links: Array = field(default_factory=_nothing)
    index: int = 0
    passes: int = 0
    ends_pass: bool = False
    turnover: int = 0
    history: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._added: list[Array] = []
        self._added_classes: list[Array] = []
        self._removed: list[Array] = []
        self.low, self.high = self.antigens.min(axis=0), self.antigens.max(axis=0)

    def add(self, cells: Any, classes: Any = None) -> None:
        """By default, the cells are of the class of the antigen in hand."""
        self._added.append(cells := np.reshape(cells, (-1, self.antigens.shape[1])))
        self._added_classes.append(np.full(len(cells), self.label if classes is None else classes))

    def remove(self, indices: Any) -> None:
        self._removed.append(np.arange(len(self.cells))[indices].ravel())

    def random_cells(self, count: int) -> Array:
        """Strings of the alphabet, or points around the antigens, with a margin of a tenth."""
        shape, margin = (count, self.antigens.shape[1]), (self.high - self.low) / 10
        if self.symbols:
            return self.generator.integers(self.symbols, size=shape).astype(float)
        return self.generator.uniform(self.low - margin, self.high + margin, shape)

    def settle(self) -> None:
        """Carry out what was passed to `add` and `remove`."""
        if self._added or self._removed:
            removed = np.unique(np.concatenate([_nothing(), *self._removed]))
            staying = np.delete(self.stimulation, removed)
            self.cells = np.concatenate([np.delete(self.cells, removed, axis=0), *self._added])
            classes = np.delete(self.cell_classes, removed)
            self.cell_classes = np.concatenate([classes, *self._added_classes])
            self.stimulation = np.pad(staying, (0, len(self.cells) - len(staying)))
            self.turnover += len(removed) + len(self.cells) - len(staying)
            self._added, self._added_classes, self._removed = [], [], []
