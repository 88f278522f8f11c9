"""Checks a whole event log: beside its sequences, whether a step has become slower or quicker."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from paratope.data.cases import Cases
from paratope.data.sequences import Alphabet
from paratope.detect.base import Detector, Explanation
from paratope.detect.check.sequences import SequenceBaseline, SequenceChecker
from paratope.detect.check.shares import DOUBT, Share, differs, effect
from paratope.detect.check.verdict import Change
from paratope.detect.scorer import ScoredBatch
from paratope.detect.sequences.events.clock import in_words
from paratope.detect.sequences.events.durations import USUAL_SHARE, Durations
from paratope.detect.sequences.events.habits import events_of

_OUTSIDE = (1 - USUAL_SHARE) / 2
_MOST_NAMED = 5


class DurationChecker(SequenceChecker):
    def __init__(
        self, detector: Detector, baseline: SequenceBaseline, durations: Durations, codes: Alphabet
    ) -> None:
        super().__init__(detector, baseline)
        self._durations, self._activities = durations, codes
        self._tally = np.zeros((3, len(durations.keys)), np.int64)

    def add(self, items: object, scored: ScoredBatch[Explanation]) -> None:
        super().add(items, scored)
        if isinstance(items, Cases) and self._durations.applies_to(items):
            self._tally += self._durations.tally(events_of(items, self._activities))

    def merge(self, other: Self) -> None:
        super().merge(other)
        self._tally += other._tally

    def _changes(self) -> list[Change]:
        found = sorted(self._shifts(), key=lambda pair: -pair[0])
        return [change for _, change in found[:_MOST_NAMED]] + super()._changes()

    def _shifts(self) -> Iterator[tuple[float, Change]]:
        durations, (counts, *outside) = self._durations, self._tally
        steps = np.flatnonzero(counts).tolist()
        for step in steps:
            old = Share(_OUTSIDE * durations.counts[step], durations.counts[step])
            for word, limit, beyond in zip(
                ("under", "over"), durations.usual(step), outside, strict=True
            ):
                new = Share(beyond[step], counts[step])
                if new.value > old.value and differs(old, new, DOUBT / len(steps)):
                    *before, name = (self._activities.symbols[c] for c in durations.codes(step))
                    time = f"{word} {in_words(limit)}"
                    fact = f"comes {time} after '{before[0]}'" if before else f"takes {time}"
                    text = f"'{name}' {fact} {new} of the time, against at most {old}"
                    change = Change("duration", str(name), _OUTSIDE, float(new.value), text)
                    yield float(effect(old, new)), change
