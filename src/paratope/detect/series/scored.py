"""Scored rows of series, and the findings, figures and verdict that are made of them."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self, cast

import numpy as np

from paratope.detect.base import Detector, Explanation
from paratope.detect.check.verdict import Change, Checker, Verdict
from paratope.detect.findings import Figure, Finding, Group, Names
from paratope.detect.grouping import Grouper
from paratope.detect.scorer import ScoredBatch
from paratope.detect.series.attendance import Attendance
from paratope.detect.series.events import Event, EventFinder, Found
from paratope.detect.series.figures import Overview, event_figure
from paratope.detect.series.profile import MISSING, STUCK, SeriesSteps
from paratope.detect.series.reasons import Normals, span_in_words, step_reasons, step_summaries
from paratope.runtime.arrays import Array

#: An event fails a check if its evidence is this many times the strongest in normal data, or it
#: is of a kind that normal data cannot have by chance.
_SEVERE, _SURE_KINDS = 2.0, ("gap", "missing", "unexpected", "stuck")
#: The more steps an input has, the further its strongest goes by chance. So that factor grows as
#: this power of how many times as long the input is as a normal series.
_GROWTH = 0.1
#: An event also fails if it has this many anomalous steps, and a peak above any normal one.
_LASTING = 32
_MOST_CHANGES = 20


class ScoredSteps(ScoredBatch[Explanation]):
    def __init__(self, steps: SeriesSteps, threshold: float, normals: Normals) -> None:
        super().__init__(np.ascontiguousarray(steps.records["score"]), threshold)
        self.steps, self.normals = steps, normals

    def reasons(self, indices: Array) -> list[str]:
        is_wanted, reasons = self.is_anomalous[indices], np.full(len(indices), "", object)
        reasons[is_wanted] = step_reasons(self.normals, self.steps.take(indices[is_wanted]))
        return list(reasons)

    def explanations(self, indices: Array) -> list[Explanation]:
        pairs = zip(self.scores[indices].tolist(), self.reasons(indices), strict=True)
        return [Explanation(score, score > self.threshold, reason) for score, reason in pairs]

    def _illustrated(
        self, findings: list[Finding], whys: Sequence[Explanation], indices: Array, context: int
    ) -> list[Finding]:
        """A step that is no anomaly has no reason, so it is shown as it is."""
        summaries = step_summaries(self.normals, self.steps.take(indices))
        return [
            found if found.reason else found._replace(excerpt=[(summary, False)])
            for found, summary in zip(findings, summaries, strict=True)
        ]

    def grouper(self, *, is_for_page: bool) -> Grouper["ScoredSteps"]:
        return _EventGrouper(self.normals, self.threshold, is_for_page)


class _EventGrouper(Grouper[ScoredSteps]):
    def __init__(self, normals: Normals, threshold: float, is_for_page: bool) -> None:
        self._normals, self._finder = normals, EventFinder(normals, threshold)
        self._overview = Overview(normals, threshold) if is_for_page else None

    def add(self, batch: ScoredSteps, names: Names) -> list[Group]:
        if self._overview:
            self._overview.add(batch.steps)
        return list(map(self._group, self._finder.add(batch.steps)))

    def finish(self) -> list[Group]:
        return list(map(self._group, self._finder.finish()))

    def figures(self) -> list[Figure]:
        return self._overview.figures() if self._overview else []

    def _group(self, found: Found) -> Group:
        event = found.event
        rows = sorted({event.start + 1, event.end + 1})
        figure = event_figure(self._normals, found) if self._overview else None
        reason, steps = _dated(event), found.steps.records["step"]
        if event.series and rows[-1] - rows[0] > steps[-1] - steps[0]:
            reason += f" ({steps[-1] - steps[0] + 1:,} steps, among the rows of other series)"
        finding = Finding("-".join(map(str, rows)), event.score, True, reason, figure=figure)
        return Group.of_one(finding)


def _dated(event: Event) -> str:
    """The reason, after the times of the event."""
    span = span_in_words(event.start_time, event.end_time)
    return f"{span}: {event.reason}" if span else event.reason


def _may_be_serious(steps: SeriesSteps) -> bool:
    """Whether the event of these steps is strong or long, or could be of a sure kind."""
    records, signs = steps.records, steps.causes["sign"]
    return bool(
        records["severity"].max() > _SEVERE
        or len(records) >= _LASTING
        or records["gap"].any()
        or any(steps.notes)
        or ((signs == STUCK) | (signs == MISSING)).any()
        or np.isnan(steps.values).any()
    )


class _Serious(NamedTuple):
    """The events of one kind in one channel."""

    strongest: Event
    events: int
    #: The highest of theirs, or infinity if one of them cannot have come by chance.
    severity: float


class SeriesChecker(Checker):
    """Fails on any event that is plainly beyond what normal data has."""

    def __init__(
        self, detector: Detector, normal_items: int, series: int, attendance: Attendance
    ) -> None:
        super().__init__(detector, normal_items)
        self._normal_length, self._attendance = normal_items / series, attendance
        self._finder: EventFinder | None = None
        #: By series, channel and kind.
        self._serious: dict[tuple[str | None, str, str], _Serious] = {}

    def add(self, items: object, scored: ScoredBatch[Explanation]) -> None:
        super().add(items, scored)
        batch = cast(ScoredSteps, scored)
        self._finder = self._finder or EventFinder(batch.normals, batch.threshold, _may_be_serious)
        self._take(self._finder.add(batch.steps))
        self._attendance.add(batch.steps)

    def merge(self, other: Self) -> None:
        super().merge(other)
        self._attendance.merge(other._attendance)
        for serious in other._finished()._serious.values():
            self._count(serious)

    def verdict(self) -> Verdict:
        self._finished()
        return super().verdict()

    def __getstate__(self) -> dict[str, object]:
        """A checker is sent when its file has ended, and must not take the model along."""
        return vars(self._finished())

    def _finished(self) -> Self:
        if self._finder:
            self._take(self._finder.finish())
        self._finder = None
        return self

    def _take(self, found: Iterable[Found]) -> None:
        for event, steps, _ in found:
            severity = float(steps.records["severity"].max())
            is_lasting = len(steps.records) >= _LASTING and severity > 1
            if is_lasting or event.kind in _SURE_KINDS:
                severity = math.inf
            if severity > _SEVERE:
                self._count(_Serious(event, 1, severity))

    def _count(self, new: _Serious) -> None:
        event = new.strongest
        key = event.series, next(iter(event.channels), ""), event.kind
        old = self._serious.get(key, new._replace(events=0))
        strongest = max(old.strongest, event, key=lambda each: each.score)
        self._serious[key] = _Serious(
            strongest, old.events + new.events, max(old.severity, new.severity)
        )

    def _changes(self) -> list[Change]:
        least = _SEVERE * max(self.items / self._normal_length, 1) ** _GROWTH
        serious = [pair for pair in self._serious.items() if pair[1].severity > least]
        serious.sort(key=lambda pair: -pair[1].strongest.score)
        changes = self._attendance.changes()[:_MOST_CHANGES]
        for (_, channel, kind), (event, count, _) in serious[:_MOST_CHANGES]:
            place = f"row {event.start + 1:,}: " if event.start_time is None else ""
            more = f" (and {count - 1:,} more of this kind)" if count > 1 else ""
            changes.append(Change(kind, channel, None, None, f"{place}{_dated(event)}{more}"))
        return changes + super()._changes()
