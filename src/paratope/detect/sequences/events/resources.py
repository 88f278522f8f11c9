"""Who does which activity."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from paratope.data.cases import Cases
from paratope.data.sequences import Alphabet
from paratope.detect.sequences.events.oddities import (
    LEAST_EVENTS,
    ODD_SHARE,
    CaseEvents,
    Oddities,
    Oddity,
    places_in,
    worst_of_each,
)
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted
from paratope.runtime.state import State, array_in, require

_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Resources:
    """For each pair of an activity and a resource, the number of normal cases that have it."""

    names: Alphabet
    #: Ascending; the activity is the upper half of each.
    pairs: Array
    counts: Array

    @classmethod
    def learn(cls, events: CaseEvents, is_learnt: Array) -> tuple[Self, Oddities] | None:
        """With the oddities of all cases, each by the counts of the others."""
        names = Alphabet(sorted(events.cases.resource_names))
        index, pairs = _pairs_of(events, names)
        owners = events.owners[index]
        distinct, numbers = np.unique(pairs, return_inverse=True)
        once = np.unique(owners * len(distinct) + numbers, return_index=True)[1]
        counts = np.bincount(numbers[once], is_learnt[owners[once]]).astype(np.int64)
        learnt = cls(names, distinct[counts > 0], counts[counts > 0])
        if not learnt._regulars[1].any():
            return None
        return learnt, learnt._oddities(events, index, pairs, is_learnt[owners])

    def applies_to(self, cases: Cases) -> bool:
        return cases.resources is not None

    def oddities(self, events: CaseEvents) -> Oddities:
        index, pairs = _pairs_of(events, self.names)
        return self._oddities(events, index, pairs, np.zeros(len(index), bool))

    @cached_property
    def _regulars(self) -> tuple[Array, Array]:
        """Each activity, and the count of the least busy of those who do nearly all of it.

        That is low where many do it now and then, so that one more of them means little.
        """
        activities, bounds = np.unique(self.pairs >> 32, return_index=True)
        least = np.zeros(len(activities))
        for place, counts in enumerate(np.split(self.counts, bounds)[1:]):
            running = np.cumsum(counts := np.sort(counts))
            if running[-1] >= LEAST_EVENTS:
                least[place] = counts[running.searchsorted(2 * ODD_SHARE * running[-1], "right")]
        return activities, least

    def _oddities(self, events: CaseEvents, index: Array, pairs: Array, is_own: Array) -> Oddities:
        """The logarithm of how much less often a resource does an activity than its regulars."""
        activities, least = self._regulars
        counts = np.append(self.counts, 0)[places_in(self.pairs, pairs)] - is_own
        regular = np.append(least, 0)[places_in(activities, pairs >> 32)]
        rarity = np.log((regular + 1) / (counts + 1))
        sizes, worst = worst_of_each(rarity, events.owners[index], len(events.cases))

        def of_case(case: int) -> Oddity:
            event, count, cases = int(index[worst[case]]), counts[worst[case]], events.cases
            assert cases.resources is not None
            activity, name = events.activity(event), cases.resource_names[cases.resources[event]]
            if count:
                habit = f"does it in only {counted(count, 'normal case')}"
            else:
                is_known = self._cases_with[self.names.code_of(name)] > is_own[worst[case]]
                habit = "never does it" if is_known else "is new"
            usual = self._usual(int(events.codes[event]))
            title = f"{activity} was done by someone unusual"
            reason = f"{activity} was done by '{name}', who {habit}{usual}"
            return Oddity(event, reason, title, name)

        return Oddities(sizes, of_case)

    @cached_property
    def _cases_with(self) -> Array:
        return np.bincount(self.pairs & 0xFFFFFFFF, self.counts, len(self.names) + 1)

    def _usual(self, activity: int) -> str:
        """Those who do nine tenths of it, if they are few."""
        own = slice(*self.pairs.searchsorted([activity << 32, activity + 1 << 32]))
        order = np.argsort(-self.counts[own], kind="stable")
        running = np.cumsum(self.counts[own][order])
        most = order[: 1 + running.searchsorted(0.9 * running[-1])]
        if len(most) > _MOST_NAMED:
            return ""
        *others, last = (f"'{self.names.symbols[p & 0xFFFFFFFF]}'" for p in self.pairs[own][most])
        return f" (normally {', '.join(others)}{' or ' if others else ''}{last})"

    def state(self) -> State:
        return {"names": self.names.state(), "pairs": self.pairs, "counts": self.counts}

    @classmethod
    def restored(cls, state: State, symbols: int) -> Self:
        names = Alphabet.restored(state["names"])
        pairs = array_in(state, "pairs", np.int64, below=symbols << 32)
        counts = array_in(state, "counts", np.int64, (len(pairs),), below=2**40)
        is_known = (pairs & 0xFFFFFFFF < len(names)).all()
        require(is_known and counts.all() and (np.diff(pairs) > 0).all(), "the resources")
        return cls(names, pairs, counts)


def _pairs_of(events: CaseEvents, names: Alphabet) -> tuple[Array, Array]:
    """The events that have a resource, and their pairs."""
    resources = events.cases.resources
    assert resources is not None
    index = np.flatnonzero(resources >= 0)
    codes = np.fromiter(map(names.code_of, events.cases.resource_names), np.int64)
    return index, events.codes[index].astype(np.int64) << 32 | codes[resources[index]]
