"""From anomalous steps to events, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from paratope.detect.series.profile import SeriesSteps
from paratope.detect.series.reasons import Normals, event_faults
from paratope.runtime.arrays import Array

#: Anomalous steps up to this far apart are one event.
_LONGEST_LULL = 24
#: An event is kept with so many rows before and after it.
_CONTEXT = 48
#: A longer event is described by so many of its first steps, and as many of its last.
_TELLING_STEPS = 2048


@dataclass(frozen=True)
class Event:
    """A stretch of anomalous steps."""

    #: The positions in the input, from 0, of its earliest and its latest row.
    start: int
    end: int
    #: Their times; None if the rows have none. A time that had a zone is in UTC. An event that
    #: opens with a gap starts at the last reading before that.
    start_time: datetime | float | None
    end_time: datetime | float | None
    #: Its name, if the table holds many series.
    series: str | None
    #: Those at fault, the most foreign first. A gap has none.
    channels: tuple[str, ...]
    #: One of spike, level, shape, stuck, quiet, noise, season, disagreement, missing, gap and
    #: unexpected.
    kind: str
    #: That of its most foreign step.
    score: float
    reason: str


class Found(NamedTuple):
    event: Event
    #: Its anomalous steps, and those with the steps among and around them.
    steps: SeriesSteps
    surroundings: SeriesSteps


class EventFinder:
    """Takes the steps of one input in their order. It passes over events whose anomalous steps are
    not wanted, since putting one in words takes far longer than finding it."""

    def __init__(
        self,
        normals: Normals,
        threshold: float,
        is_wanted: Callable[[SeriesSteps], bool] = lambda steps: True,
    ) -> None:
        self._normals, self._threshold, self._is_wanted = normals, threshold, is_wanted
        #: For each series, its latest steps, and the last step of the last event that was given.
        self._kept: dict[int, SeriesSteps] = {}
        self._given: dict[int, int] = {}

    def add(self, steps: SeriesSteps) -> list[Found]:
        found = []
        for series, own in by_series(steps):
            own = SeriesSteps.joined([self._kept[series], own]) if series in self._kept else own
            found += self._ended(series, own, is_over=False)
        return found

    def finish(self) -> list[Found]:
        kept = list(self._kept.items())
        return [each for series, own in kept for each in self._ended(series, own, is_over=True)]

    def _ended(self, series: int, steps: SeriesSteps, *, is_over: bool) -> list[Found]:
        places, count = steps.records["step"], len(steps.records)
        is_new = places > self._given.get(series, -1)
        alarms = np.flatnonzero((steps.records["score"] > self._threshold) & is_new)
        # By rows, since a long event that is still open has lost its middle.
        is_apart = np.diff(alarms) > _LONGEST_LULL
        is_apart |= (steps.records["gap"][alarms[1:]] > 0) & (np.diff(alarms) > 1)
        runs = np.split(alarms, 1 + np.flatnonzero(is_apart))
        found, kept = [], np.arange(max(count - _CONTEXT, 0), count)
        for run in runs if len(alarms) else ():
            around = np.arange(max(run[0] - _CONTEXT, 0), min(run[-1] + _CONTEXT + 1, count))
            if len(run) > 2 * _TELLING_STEPS:
                first, last = run[_TELLING_STEPS - 1], run[-_TELLING_STEPS]
                around = around[(around <= first) | (around >= last)]
                run = np.append(run[:_TELLING_STEPS], run[-_TELLING_STEPS:])
            if not is_over and run[-1] + _CONTEXT >= count:
                kept = around
                break
            own = steps.take(run)
            if self._is_wanted(own):
                found.append(Found(self._event(series, own), own, steps.take(around)))
            self._given[series] = int(places[run[-1]])
        self._kept[series] = steps.take(kept)
        return found

    def _event(self, series: int, steps: SeriesSteps) -> Event:
        normals, records = self._normals, steps.records
        faults, reason = event_faults(normals, steps)
        return Event(
            int(records["number"][0]),
            int(records["number"][-1]),
            normals.moment((records["time"][0] - records["gap"][0]).item()),
            normals.moment(records["time"][-1].item()),
            normals.layout.series_names[series] or None if series >= 0 else None,
            tuple(fault.channel for fault in faults if fault.channel),
            faults[0].kind if faults else "shape",
            float(records["score"].max()),
            reason,
        )


def by_series(steps: SeriesSteps) -> Iterator[tuple[int, SeriesSteps]]:
    """The steps of each series, in the order of time."""
    series, places = steps.records["series"], steps.records["step"]
    if len(series) and (series == series[0]).all() and (places[1:] >= places[:-1]).all():
        yield int(series[0]), steps
    elif len(series):
        order: Array = np.lexsort((places, series))
        for own in np.split(order, 1 + np.flatnonzero(np.diff(series[order]))):
            yield int(series[own[0]]), steps.take(own)
