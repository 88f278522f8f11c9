"""Labels of any type, as numbers from 0."""

from typing import Any, NamedTuple

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted
from paratope.runtime.state import State, require


class Classes(NamedTuple):
    #: Sorted, and of the labels' own type.
    values: Array

    @classmethod
    def of(cls, labels: Any, count: int) -> tuple["Classes", Array]:
        """The classes, and the number of each label."""
        labels = np.asarray(labels)
        if labels.shape != (count,):
            raise InputError(f"expected {counted(count, 'label')}, not an array of {labels.shape}")
        if labels.dtype.kind in "Of":
            for row, label in enumerate(labels.tolist()):
                if label is None or str(label) in ("nan", "<NA>", "NaT"):
                    raise InputError(f"the label of row {row + 1:,} is missing (NaN)")
        try:
            values, numbers = np.unique(labels, return_inverse=True)
        except TypeError:
            raise InputError("the labels mix text and numbers") from None
        return cls(values), numbers

    def state(self) -> State:
        if self.values.dtype != object:
            return {"classes": self.values}
        values = [v.item() if isinstance(v, np.generic) else v for v in self.values.tolist()]
        if not all(isinstance(value, str | int | float) for value in values):
            raise InputError("a model can be saved only if its labels are strings or numbers")
        return {"classes": values}

    @classmethod
    def restored(cls, state: State) -> "Classes":
        saved = state["classes"]
        values = saved if isinstance(saved, np.ndarray) else np.array(saved, object)
        require(values.ndim == 1 and len(values), "the classes")
        return cls(values)
