"""What is kept of the scored batches that have passed: counts, and the findings to show."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from paratope.detect.check.verdict import Checker, Verdict
from paratope.detect.findings import Figure, Finding, Group, Groups
from paratope.files.scoring import STAND_INS, Scored, Wanted
from paratope.runtime.arrays import Array

_MOST_FIGURES = 12


class RunningResults:
    def __init__(self, wanted: Wanted) -> None:
        self.count = self.anomalies = 0
        self.top, self.figures = wanted.top, list[Figure]()
        self._most = wanted.most_groups
        self.groups = Groups(self._most)
        self._runners_up: list[Finding] = []
        self._checker: Checker | None = None
        self._keeps_scores, self._scores = wanted.is_for_page, [np.empty(0)]

    def passing(self, batches: Iterable[Scored]) -> Iterator[Scored]:
        """Those of the batches that have items."""
        for batch in batches:
            self.count += len(batch.scores)
            self.anomalies += int(batch.is_anomalous.sum())
            self.groups.add(batch.groups)
            ranked = sorted([*self._runners_up, *batch.runners_up], key=lambda found: -found.score)
            self._runners_up = ranked[: self.top or STAND_INS]
            self.figures = [*self.figures, *batch.figures][:_MOST_FIGURES]
            if self._keeps_scores:
                self._scores.append(batch.scores)
            if self._checker and batch.checker:
                self._checker.merge(batch.checker)
            self._checker = self._checker or batch.checker
            if len(batch.scores):
                yield batch

    @cached_property
    def verdict(self) -> Verdict | None:
        """Once all batches have passed; None if none was wanted, or there were no items."""
        return self._checker.verdict() if self._checker and self.count else None

    @property
    def scores(self) -> Array:
        return np.concatenate(self._scores)

    def listed(self, most: int) -> list[Group]:
        """Normal items are listed only to fill a stated `top`, or if nothing else is."""
        groups = self.groups.ordered()
        if self.top or not groups:
            groups += map(Group.of_one, self._runners_up)
        return groups[: self.top or most]

    def caption(self, shown: int) -> str:
        """What a list of so many findings holds, and what it lacks."""
        found = len(self.groups.ordered())
        if not found:
            return "Nothing is anomalous; these are the most unusual items." if shown else ""
        if shown >= found:
            return "Items without ! are not anomalous." if shown > found else ""
        total = f"{found:,}" if found < self._most else f"at least {found:,}"
        return f"These are the first {shown:,} of {total} findings; --top shows more."
