"""The verdict on a whole log, which fails only on what is new and alarming."""

from dataclasses import replace
from typing import Self, cast

from paratope.detect.base import Detector, Explanation
from paratope.detect.check.verdict import Change, Checker, Verdict
from paratope.detect.findings import Group, Groups
from paratope.detect.logs import events
from paratope.detect.logs.explain import ScoredLines, quoted
from paratope.detect.logs.grouping import EventGrouper, Key
from paratope.detect.scorer import ScoredBatch

_MOST_CHANGES = 20


class LogChecker(Checker):
    def __init__(self, detector: Detector) -> None:
        super().__init__(detector, 1)
        self._grouper = EventGrouper(
            is_for_page=False, least_cause=events.RAISED, most=_MOST_CHANGES
        )
        self._groups, self._is_of_many = Groups(_MOST_CHANGES), False

    def add(self, items: object, scored: ScoredBatch[Explanation]) -> None:
        names = range(self.items + 1, self.items + len(scored) + 1)
        super().add(items, scored)
        self._groups.add(self._grouper.add(cast(ScoredLines, scored), names))

    def merge(self, other: Self) -> None:
        self._is_of_many |= other._is_of_many or bool(self.items and other.items)
        super().merge(other)
        self._groups.add(other._found())

    def verdict(self) -> Verdict:
        return replace(super().verdict(), expected=None)

    def _found(self) -> list[Group]:
        self._groups.add(self._grouper.finish())
        return self._groups.ordered()[:_MOST_CHANGES]

    def _changes(self) -> list[Change]:
        return list(map(self._change, self._found()))

    def _change(self, group: Group) -> Change:
        found = group.example
        texts = [found.excerpt, *(note.excerpt for note in found.notes if note.label == "with")]
        text = " with ".join(quoted("".join(piece for piece, _ in each)) for each in texts)
        is_single = group.size == 1
        times = "once" if is_single else f"{group.size:,} times"
        if not self._is_of_many:
            times += f", {'at' if is_single else 'first at'} line {min(map(int, group.names))}"
        description = f"new and alarming, {times}: {text}"
        return Change("alarming", cast(Key, group.key).template, 0, group.size, description)
