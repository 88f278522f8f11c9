"""What a view of events finds: the oddest step of each case."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from paratope.data.cases import Cases
from paratope.runtime.arrays import Array

#: The share of a step's normal events that may be odd without making what they show usual.
ODD_SHARE = 0.025
#: A step that normal data has fewer times is not judged.
LEAST_EVENTS = 20


class CaseEvents(NamedTuple):
    """For each event of the `cases`: its activity in a model's codes, and its case."""

    cases: Cases
    codes: Array
    owners: Array

    def activity(self, event: int) -> str:
        return f"'{(self.cases.tokens or [])[self.cases.values[event]]}'"


class Oddity(NamedTuple):
    #: Among the events of all cases.
    event: int
    reason: str
    #: The cause in words that hold for all cases with it, and what may differ among those.
    title: str
    value: str = ""


class Oddities(NamedTuple):
    #: For each case, on the view's own scale; 0 where there is nothing to judge.
    sizes: Array
    #: Only for a case whose size is above 0.
    of_case: Callable[[int], Oddity]


def worst_of_each(sizes: Array, owners: Array, cases: int) -> tuple[Array, Array]:
    """For each case: the highest of the `sizes` that it owns, and the first index of that."""
    highest, index = np.zeros(cases), np.zeros(cases, np.int64)
    np.maximum.at(highest, owners, sizes)
    worst = np.flatnonzero(sizes == highest[owners])
    found, first = np.unique(owners[worst], return_index=True)
    index[found] = worst[first]
    return highest, index


def places_in(ascending: Array, keys: Array) -> Array:
    """-1 for a key that is not there."""
    if not len(ascending):
        return np.full(len(keys), -1)
    places = np.minimum(ascending.searchsorted(keys), len(ascending) - 1)
    return np.where(ascending[places] == keys, places, -1)
