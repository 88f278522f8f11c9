"""The items that a monitor may need again, by their numbers."""

from bisect import bisect_right

import numpy as np

from paratope.detect.scorer import Packed, SingleScorer
from paratope.runtime.arrays import Array, joined_ranges
from paratope.runtime.state import require

#: A batch takes the room of a few items, beside that of its own.
_BATCH_ROOM = 3


class Archive:
    """Takes every item of the stream, until `keep_only` says which are still needed."""

    def __init__(self, numbers: Array, items: Packed, single: SingleScorer | None) -> None:
        self._kept_numbers, self._kept, self._single = numbers, items, single
        #: The batches of the stream since `keep_only`, and the number of each one's first item.
        self._batches: list[Packed] = []
        self._firsts: list[int] = []
        #: The items that came alone, by number. Few are needed again, so they are not yet packed.
        self._singles: dict[int, object] = {}
        #: How much has come since `keep_only`, in items.
        self.growth = 0

    def add_single(self, number: int, item: object) -> None:
        self._singles[number] = item
        self.growth += 1

    def add(self, first: int, batch: Packed) -> None:
        """The next items of the stream."""
        self._firsts.append(first)
        self._batches.append(batch)
        self.growth += len(batch) + _BATCH_ROOM

    def keep(self, numbers: Array, items: Packed) -> None:
        """Items that are not of the stream."""
        self._kept_numbers = np.append(self._kept_numbers, numbers)
        self._kept = self._kept.followed_by([items])
        self.growth += len(items)

    def get(self, numbers: Array) -> Packed:
        wanted = set(numbers.tolist())
        singles = sorted(wanted & self._singles.keys())
        owners = {bisect_right(self._firsts, number) - 1 for number in wanted.difference(singles)}
        held = sorted(owners - {-1})
        batches = [self._batches[owner] for owner in held]
        firsts = np.array([self._firsts[owner] for owner in held], int)
        known = joined_ranges(firsts, np.array(list(map(len, batches)), int))
        if -1 in owners or not wanted:
            batches, known = [self._kept, *batches], np.append(self._kept_numbers, known)
        if singles and self._single:
            batches.append(self._single.packed([self._singles[number] for number in singles]))
            known = np.append(known, singles)
        require(np.isin(numbers, known).all(), "the kept items")
        order = np.argsort(known, kind="stable")
        places = order[np.searchsorted(known, numbers, sorter=order)]
        return batches[0].followed_by(batches[1:]).take(places)

    def keep_only(self, numbers: Array) -> None:
        self._kept_numbers, self._kept = numbers, self.get(numbers).followed_by([])
        self._batches, self._firsts, self._singles, self.growth = [], [], {}, 0
