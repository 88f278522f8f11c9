"""How long steps take: the wait from one activity to the next, and an activity's own time."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from paratope.data.cases import Cases
from paratope.detect.sequences.events import clock
from paratope.detect.sequences.events.oddities import (
    LEAST_EVENTS,
    ODD_SHARE,
    CaseEvents,
    Oddities,
    Oddity,
    places_in,
    worst_of_each,
)
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.state import State, array_in, require

#: The share of normal durations in the range that reasons quote.
USUAL_SHARE = 0.9
_FOLDS = 5
#: With fewer events, a step has the working hours of the whole log.
_LEAST_FOR_CALENDAR = 100
#: Durations are compared as ratios after adding this share of the median, so that 0 is not far off.
_SLACK = 0.01
#: In logarithms. However regular a step is, half as long again is two standard deviations at most.
_LEAST_SPREAD = 0.2
#: The columns of a norm. It is slow by working time, and quick by the clock.
_SLOW, _QUICK, _LOW, _HIGH, _WORKING_HIGH, _COUNT, _WIDTH = slice(0, 3), slice(3, 6), *range(6, 11)


class _Spans(NamedTuple):
    """The key of a wait is the pair of activities, and that of an activity's own time negative."""

    events: Array
    keys: Array
    begins: Array
    ends: Array
    #: Of the times of its case.
    precision: Array

    @classmethod
    def of(cls, events: CaseEvents) -> "_Spans":
        cases, codes, owners = events.cases, events.codes.astype(np.int64), events.owners
        ends = cases.times
        assert ends is not None
        later = 1 + np.flatnonzero(owners[1:] == owners[:-1])
        starts = ends if cases.starts is None else cases.starts
        # A step that overlaps the one before has not waited.
        arrivals = np.maximum(starts[later], ends[later - 1])
        parts = [(later, codes[later - 1] << 32 | codes[later], ends[later - 1], arrivals)]
        if cases.starts is not None:
            parts.append((np.arange(len(codes)), -1 - codes, starts, ends))
        index, keys, begins, stops = map(np.concatenate, zip(*parts, strict=True))
        precision = clock.precision_by_case(ends, owners, len(cases))[owners[index]]
        return cls(index, keys, begins, stops, precision).take(~np.isnan(stops - begins))

    def take(self, chosen: Array) -> "_Spans":
        return _Spans(*(each[chosen] for each in self))


@dataclass(frozen=True, eq=False)
class Durations:
    """For each step that is common enough: its key, its working hours, and its norm."""

    keys: Array
    calendars: Array
    norms: Array
    has_starts: bool

    @classmethod
    def learn(cls, events: CaseEvents, is_learnt: Array) -> tuple[Self, Oddities] | None:
        """With the oddities of all cases, each by norms that lack the cases of its period."""
        spans = _Spans.of(events)
        own = spans.take(is_learnt[events.owners[spans.events]])
        keys, counts = np.unique(own.keys, return_counts=True)
        if not len(keys := keys[counts >= LEAST_EVENTS]):
            return None
        spans = spans.take(places_in(keys, spans.keys) >= 0)
        spans = spans.take(np.argsort(spans.keys, kind="stable"))
        steps, owners = keys.searchsorted(spans.keys), events.owners[spans.events]
        folds, bounds = _periods(spans, owners)[owners], offsets_of(np.bincount(steps))
        calendars = np.tile(clock.working_hours(own.ends), (len(keys), 1))
        members = [
            bounds[step] + np.flatnonzero(is_learnt[owners[bounds[step] : bounds[step + 1]]])
            for step in range(len(keys))
        ]
        for step, among in enumerate(members):
            if len(among) >= _LEAST_FOR_CALENDAR:
                calendars[step] = clock.working_hours(spans.ends[among])
        working = clock.working_time(calendars, steps, spans.begins, spans.ends)
        elapsed = np.maximum(spans.ends - spans.begins, 0)
        norms = np.empty((_FOLDS + 1, len(keys), _WIDTH))
        for step, among in enumerate(members):
            precision = float(np.median(spans.precision[among]))
            for fold in range(_FOLDS + 1):  # the last lacks nothing
                kept = among[folds[among] != fold]
                kept = kept if 2 * len(kept) >= LEAST_EVENTS else among
                norms[fold, step] = _norm(working[kept], elapsed[kept], precision)
        learnt = cls(keys, calendars, norms[-1], events.cases.starts is not None)
        held_out = norms.reshape(-1, _WIDTH), folds * len(keys) + steps
        return learnt, learnt._oddities(events, spans, steps, *held_out)

    def applies_to(self, cases: Cases) -> bool:
        """A wait means something else where the starts are not known."""
        return cases.times is not None and self.has_starts == (cases.starts is not None)

    def oddities(self, events: CaseEvents) -> Oddities:
        spans, steps = self._known(events)
        return self._oddities(events, spans, steps, self.norms, steps)

    def _known(self, events: CaseEvents) -> tuple[_Spans, Array]:
        steps = places_in(self.keys, (spans := _Spans.of(events)).keys)
        return spans.take(steps >= 0), steps[steps >= 0]

    def _oddities(
        self, events: CaseEvents, spans: _Spans, steps: Array, norms: Array, rows: Array
    ) -> Oddities:
        """In standard deviations. A duration counts as the least odd that its rounding allows."""
        elapsed = spans.ends - spans.begins
        working = clock.working_time(
            self.calendars, steps, spans.begins + spans.precision, spans.ends
        )
        slow = _deviations(working, norms[rows, _SLOW])
        quick = -_deviations(np.maximum(elapsed + spans.precision, 0), norms[rows, _QUICK])
        owners = events.owners[spans.events]
        sizes, worst = worst_of_each(np.maximum(slow, quick), owners, len(events.cases))

        def of_case(case: int) -> Oddity:
            span = worst[case]
            event, is_slow = int(spans.events[span]), bool(slow[span] > quick[span])
            norm, taken, name = norms[rows[span]], float(elapsed[span]), events.activity(event)
            time, usual = clock.in_words(abs(taken)), clock.range_in_words(norm[_LOW], norm[_HIGH])
            # By the clock, a step may be no slower than one that has a night or a weekend in it.
            if is_slow and taken < 2 * norm[_HIGH] and 2 * norm[_WORKING_HIGH] < norm[_HIGH]:
                one = spans.take(np.array([span]))
                worked = clock.working_time(self.calendars, steps[[span]], one.begins, one.ends)
                time = clock.in_words(worked[0], is_working=True)
                usual = f"up to {clock.in_words(norm[_WORKING_HIGH], is_working=True)}"
            if spans.keys[span] < 0:
                fact = f"took {time}" if taken >= 0 else f"ended {time} before it began"
                title = f"{name} took {'long' if is_slow else 'little time'}"
            else:
                before = events.activity(event - 1)
                fact = f"came {time if taken else 'right'} after {before}"
                title = f"{name} came {'long' if is_slow else 'soon'} after {before}"
            reason = f"{name} {fact}, where it normally takes {usual}"
            return Oddity(event, reason, title)

        return Oddities(sizes, of_case)

    def tally(self, events: CaseEvents) -> Array:
        """For each step: how often it occurs, and how often below and above its usual range."""
        spans, steps = self._known(events)
        elapsed, norms = spans.ends - spans.begins, self.norms
        is_slow = elapsed - spans.precision > norms[steps, _HIGH]
        is_quick = elapsed + spans.precision < norms[steps, _LOW]
        parts = (steps, steps[is_quick], steps[is_slow])
        return np.array([np.bincount(each, minlength=len(norms)) for each in parts])

    def codes(self, step: int) -> tuple[int, ...]:
        """Those of its activity, or of the two activities of a wait."""
        key = int(self.keys[step])
        return (-1 - key,) if key < 0 else divmod(key, 1 << 32)

    def usual(self, step: int) -> tuple[float, float]:
        """The range of the middle `USUAL_SHARE` of a step's normal durations."""
        return self.norms[step, _LOW], self.norms[step, _HIGH]

    @property
    def counts(self) -> Array:
        return self.norms[:, _COUNT]

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restored(cls, state: State, symbols: int) -> Self:
        keys = array_in(state, "keys", np.int64)
        codes = np.where(keys < 0, -1 - keys, np.maximum(*np.divmod(keys, 1 << 32)))
        require(len(keys) and (np.diff(keys) > 0).all() and codes.max() < symbols, "the steps")
        norms = array_in(state, "norms", np.float64, (len(keys), _WIDTH), below=np.inf)
        require((norms[:, _SLOW] > 0).all() and (norms[:, _QUICK] > 0).all(), "the durations")
        calendars = array_in(state, "calendars", np.bool_, (len(keys), clock.WEEK_HOURS))
        return cls(keys, calendars, norms, bool(state["has_starts"]))


def _periods(spans: _Spans, owners: Array) -> Array:
    """The fold of each case. Cases of one period share its backlogs, so they share a fold."""
    first = np.full(owners.max() + 1, np.inf)
    np.minimum.at(first, owners, spans.begins)
    edges = np.quantile(first[first < np.inf], np.arange(1, _FOLDS) / _FOLDS)
    return np.asarray(edges.searchsorted(first))


def _norm(working: Array, elapsed: Array, precision: float) -> list[float]:
    working, elapsed = np.sort(working), np.sort(elapsed)
    count = len(elapsed)
    outer = int(count * (1 - USUAL_SHARE) / 2)
    sides = *_side(working[::-1], precision), *_side(elapsed, precision)
    return [*sides, elapsed[outer], elapsed[-1 - outer], working[-1 - outer], count]


def _side(inwards: Array, precision: float) -> tuple[float, float, float]:
    """The slack, the median with it, and the spread of logarithms that reaches the outer durations.

    Each side has a spread of its own, since durations are skewed even as logarithms.
    """
    count = len(inwards)
    rank, median = max(int(ODD_SHARE * count), 1), inwards[count // 2]
    slack = max(_SLACK * median, precision)
    reach = abs(np.log((inwards[rank] + slack) / (median + slack)))
    spread = reach / -NormalDist().inv_cdf((rank + 1) / (count + 1))
    # Few events may understate it.
    return slack, median + slack, max(spread, _LEAST_SPREAD) * (1 + 2 / count**0.5)


def _deviations(durations: Array, sides: Array) -> Array:
    slack, median, spread = sides.T
    return np.asarray(np.log((durations + slack) / median) / spread)
