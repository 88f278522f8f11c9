"""The items that a monitor may need again, by their numbers."""

from typing import Any

import numpy as np

from paratope.online.senses import Sense
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in, require


class Archive:
    def __init__(self, sense: Sense) -> None:
        self._sense = sense
        self._numbers: list[Array] = []
        self._batches: list[Any] = []
        #: Items added since `keep_only`.
        self.added = 0

    def add(self, numbers: Array, batch: Any) -> None:
        self._numbers.append(numbers)
        self._batches.append(batch)
        self.added += len(numbers)

    def get(self, numbers: Array) -> Any:
        # Most calls want items that have just come, so older batches are joined only if need be.
        first, missing = len(self._numbers), numbers
        while first and len(missing):
            first = max(2 * first - len(self._numbers) - 1, 0)
            known = np.concatenate(self._numbers[first:])
            missing = missing[~np.isin(missing, known)]
        require(not len(missing), "the kept items")
        known = np.concatenate([numbers[:0], *self._numbers[first:]])
        order = np.argsort(known, kind="stable")
        places = order[np.searchsorted(known, numbers, sorter=order)]
        return self._sense.taken(self._sense.joined(self._batches[first:]), places)

    def keep_only(self, numbers: Array) -> None:
        self._batches, self._numbers, self.added = [self.get(numbers)], [numbers], 0

    def state(self, numbers: Array) -> State:
        return self._sense.state_of(self.get(numbers)) | {"numbers": numbers}

    def restore(self, state: State) -> None:
        batch = self._sense.restored(state)
        self._numbers, self._batches = (
            [array_in(state, "numbers", np.int64, (len(batch),))],
            [batch],
        )
