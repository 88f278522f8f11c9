"""What is normal for one series, and the judgement of its steps."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.calibration import threshold_for
from paratope.detect.series.channel import (
    CALENDAR,
    FORECAST,
    LEVEL,
    PARTNERS,
    QUIET,
    VIEWS,
    WINDOWS,
    Channel,
    ChannelEvidence,
    ChannelStretch,
    Lesson,
)
from paratope.detect.series.clock import LEAST_GAP, Clock, Placed
from paratope.detect.series.layout import Readings
from paratope.detect.series.predictors import MOST_LAGS
from paratope.detect.series.windows import ALIGNMENT, run_lengths
from paratope.runtime.arrays import Array, joined_records
from paratope.runtime.kernels import kernel
from paratope.runtime.parallel import chunks, parallel_map
from paratope.runtime.state import (
    State,
    array_in,
    fields_of,
    fill_fields,
    part_of,
    prefixed,
    require,
)

#: A step's score depends on the steps this far beyond its longest window.
EXTRA_REACH = 2 * MOST_LAGS
#: A score above this is an alarm.
THRESHOLD = 1.0

#: What is wrong with a channel at a step: one of `VIEWS`, or one of these.
STUCK, MISSING = len(VIEWS), len(VIEWS) + 1
CAUSE = np.dtype([("channel", "i2"), ("sign", "i1"), ("strength", "f4"), ("expected", "f8")])
MOST_CAUSES = 3
STEP = np.dtype(
    [
        ("number", "i8"),
        ("series", "i4"),
        ("step", "i8"),
        ("time", "f8"),
        ("score", "f8"),
        ("severity", "f4"),  # above 1 where the evidence is stronger than any in normal data
        ("gap", "f8"),  # the time since the last row, if that is a finding
    ]
)
#: Of a channel, in the user's units; for a counter, in those of its increase in a step.
SUMMARY = np.dtype(
    [
        ("is_counter", "?"),
        ("mean", "f8"),
        ("spread", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("roughness", "f8"),
        ("longest_still", "i8"),
        ("longest_missing", "i8"),
    ]
)

_CHUNK, _KEPT_STEPS = 1 << 15, 10_000
_FARTHEST = 1e6  # standard deviations; squares must stay finite in single precision
#: The alarm level is this many times what the held-out steps ask for, and at least the second.
_MARGIN, _LEAST_LEVEL = 2.0, 0.5
#: An alarm ranks by all its broad evidence from this many times the level on, and at least by this
#: share of it.
_FULL_CREDIT, _LEAST_CREDIT = 3, 0.1
#: Lost rows or cells score so much for each doubling of their length beside the longest that is
#: allowed, which puts an outage above a noisy reading.
_LOSS_SCORE = 10
#: The level can rise by its own height in about so many steps.
_DRIFT_STEPS = 120
#: After evidence of this many times the level, it stands still for so many steps.
_CLEAR, _STILL_STEPS = 2.0, 16
#: A value is not learnt if it is this many widths of the usual range outside it. In a series that
#: is ranked, nor is a step whose held-out evidence is so many times the 90th percentile.
_WILD, _SUSPECT = 20, 6
_MOST_SUSPECT, _MOST_ROUNDS = 0.25, 2


class SeriesSteps(NamedTuple):
    """Judged rows."""

    records: Array
    #: A column for each channel, with the increase of a counter.
    values: Array
    #: For each row, its `MOST_CAUSES` strongest causes. Those of no strength are unused.
    causes: Array
    notes: Array

    @classmethod
    def of(cls, rows: Readings) -> Self:
        """With no judgement but that of their notes."""
        records = np.zeros(len(rows.numbers), STEP)
        records["number"], records["series"], records["time"] = rows[:3]
        records["score"][rows.notes.astype(bool)] = 2 * THRESHOLD
        return cls(records, rows.values, np.zeros((len(records), MOST_CAUSES), CAUSE), rows.notes)

    @classmethod
    def joined(cls, parts: Sequence["SeriesSteps"]) -> "SeriesSteps":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(joined_records, zip(*parts, strict=True)))

    def take(self, indices: Array | slice) -> "SeriesSteps":
        if isinstance(indices, slice) or indices.dtype == bool:
            return SeriesSteps(*(each[indices] for each in self))
        # For records, `take` is several times as fast as an index.
        records, causes = (each.take(indices, axis=0) for each in (self.records, self.causes))
        return SeriesSteps(records, self.values[indices], causes, self.notes[indices])


class Alarming(NamedTuple):
    """What held-out normal steps say about evidence."""

    #: The sharp evidence: its median, the level of an alarm, and its highest value.
    usual: float
    level: float
    highest: float
    #: The broad evidence that gives a score of half the threshold.
    scale: float


class LearntSeries(NamedTuple):
    profile: "SeriesProfile"
    held_out: SeriesSteps
    is_suspect: Array


class _Grid(NamedTuple):
    """Rows in the order of time, with their steps."""

    rows: Readings
    steps: Array
    intervals: Array
    #: With the increases of counters.
    values: Array


@dataclass
class SeriesProfile:
    clock: Clock
    summary: Array
    longest_window: int
    channels: list[Channel]
    alarming: Alarming
    #: The latest normal steps, to show beside an event; a row for each channel.
    sample: Array

    @property
    def reach(self) -> int:
        """How many steps before and after a step can change its score."""
        return self.longest_window + EXTRA_REACH

    @classmethod
    def learn(
        cls,
        rows: Readings,
        is_dated: bool,
        rate: float,
        longest: int,
        *,
        is_ranked: bool,
        seed: int,
        n_jobs: int | None,
    ) -> LearntSeries:
        clock = Clock.learn(rows.times, is_dated, is_ranked=is_ranked)
        placed = clock.place(rows.times, rows.values)
        summary = np.zeros(rows.values.shape[1], SUMMARY)
        summary["is_counter"] = [_is_counter(each) for each in rows.values[placed.order].T]
        longest = max(w for w in WINDOWS if w <= min(longest, len(np.unique(placed.steps)) / 2.2))
        self = cls(clock, summary, longest, [], Alarming(0, 0, 0, 0), np.empty(0))
        grid = self.grid(rows, placed)
        is_suspect = np.any([_is_wild(values) for values in grid.values.T], axis=0)
        learn = partial(self._learn, grid, Lesson(clock.interval, longest, seed), rate, n_jobs)
        held_out, origin = learn(is_suspect, is_ranked)
        broad, sharp = (each[grid.steps - origin] for each in _totals(held_out))
        # A fault widens the spreads, and so hides lesser ones until it is left out. The first
        # ranking stays, since later rounds would put what is only rare above all else.
        for _ in range(_MOST_ROUNDS if is_ranked else 0):
            if not (more := _suspects(sharp, is_suspect)).any():
                break
            held_out, origin = learn(is_suspect := is_suspect | more, is_ranked)
            sharp = _totals(held_out)[1][grid.steps - origin]
        steps = self._judged(grid, slice(0, len(is_suspect)), held_out, origin)[0]
        return LearntSeries(self, self._scored(steps, broad, sharp, np.zeros(2)), is_suspect)

    def _learn(
        self,
        grid: _Grid,
        lesson: Lesson,
        rate: float,
        n_jobs: int | None,
        is_suspect: Array,
        is_ranked: bool,
    ) -> tuple[list[ChannelEvidence], int]:
        """Returns the held-out evidence, and the step that it starts at."""
        clean = grid._replace(values=np.where(is_suspect[:, None], np.nan, grid.values))
        for index, summary in enumerate(self.summary):
            _summarise(summary, clean.values[:, index], grid.rows.values[:, index], is_ranked)
        everything = slice(0, len(is_suspect))
        normal, origin = self._stretch(clean, everything)
        judged = self._stretch(grid, everything)[0] if is_suspect.any() else normal
        is_empty = np.isnan(normal.channels).mean(axis=1) > 1 - 20 / normal.channels.shape[1]
        for stretch in (normal, judged):  # a channel that this series lacks is never foreign in it
            stretch.channels[np.ix_(is_empty, grid.steps - origin)] = 0
        self.summary["spread"][is_empty] = np.inf
        known = np.nan_to_num(normal.channels[:, :: len(is_suspect) // _KEPT_STEPS | 1])
        likeness = known @ known.T

        def learnt(index: int) -> tuple[Channel, ChannelEvidence]:
            return Channel.learn(normal, judged, index, likeness[index], lesson)

        results = parallel_map(learnt, range(len(self.summary)), n_jobs)
        self.channels, held_out = [each for each, _ in results], [each for _, each in results]
        broad, sharp = (each[grid.steps[~is_suspect] - origin] for each in _totals(held_out))
        level = _MARGIN * max(threshold_for(sharp, rate)[0], _LEAST_LEVEL)
        scale = max(float(np.quantile(broad, 0.99)), 1.0)
        self.alarming = Alarming(
            float(np.median(sharp)), level, max(float(sharp.max()), level), scale
        )
        inner = normal.channels[:, -origin : grid.steps[-1] + 1 - origin]
        self.sample = inner[:, -_KEPT_STEPS:].copy()
        return held_out, origin

    def grid(self, rows: Readings, placed: Placed) -> _Grid:
        if (placed.order[1:] < placed.order[:-1]).any():
            rows = rows.take(placed.order)
        values, counters = rows.values, np.flatnonzero(self.summary["is_counter"])
        if len(counters):
            values, totals = values.copy(), values[:, counters]
            increases = np.diff(totals, axis=0, prepend=np.nan)
            increases[_is_reset(totals, increases)] = np.nan
            if not self.clock.is_coarse:
                elapsed = np.where(placed.intervals > 0, placed.intervals, np.nan)
                increases *= (self.clock.interval / elapsed)[:, None]
            values[:, counters] = increases
        return _Grid(rows, placed.steps, placed.intervals, values)

    def judge(self, grid: _Grid, span: slice, drift: Array, n_jobs: int | None) -> SeriesSteps:
        """Score a span of rows. `drift` is carried from span to span; see `_alarms`."""

        def judged(part: slice) -> tuple[SeriesSteps, Array, Array]:
            stretch, origin = self._stretch(grid, part)
            evidence = [channel.evidence(stretch) for channel in self.channels]
            return self._judged(grid, part, evidence, origin)

        size = max(_CHUNK // (1 + len(self.channels) // 8), 4096)
        blocks = grid.steps[span] // size
        edges = [span.start, *(span.start + 1 + np.flatnonzero(np.diff(blocks))), span.stop]
        parts = [slice(start, stop) for start, stop in pairwise(edges)]
        return SeriesSteps.joined(
            [
                self._scored(*each, drift)
                for group in chunks(len(parts), 16)
                for each in parallel_map(judged, parts[group], n_jobs)
            ]
        )

    def _stretch(self, grid: _Grid, span: slice) -> tuple[ChannelStretch, int]:
        """All that can change the scores of these rows, and the step that it starts at."""
        origin = int(grid.steps[span.start] - self.reach) // ALIGNMENT * ALIGNMENT
        size = -(int(origin - grid.steps[span.stop - 1] - self.reach - 1) // ALIGNMENT) * ALIGNMENT
        near = slice(*grid.steps.searchsorted([origin, origin + size]))
        # Written backward, so that of a row and its copy the first one stays.
        at, values = (grid.steps[near] - origin)[::-1], grid.values[near][::-1]
        scaled = (values - self.summary["mean"]) / self.summary["spread"]
        channels, times = np.full((len(self.summary), size), np.nan, np.float32), None
        channels[:, at] = np.clip(scaled, -_FARTHEST, _FARTHEST).T
        if self.clock.is_dated and not self.clock.is_coarse:
            times = np.full(size, np.nan)
            times[at] = grid.rows.times[near][::-1]
        return ChannelStretch(channels, times), origin

    def _judged(
        self, grid: _Grid, span: slice, evidence: list[ChannelEvidence], origin: int
    ) -> tuple[SeriesSteps, Array, Array]:
        """The rows with their causes, and their broad and sharp evidence."""
        steps = SeriesSteps.of(grid.rows.take(span)._replace(values=grid.values[span]))
        at, records = grid.steps[span] - origin, steps.records
        records["step"], intervals = grid.steps[span], grid.intervals[span]
        records["gap"] = np.where(intervals > self.clock.longest_gap, intervals, 0)
        broad, sharp = (each[at] for each in _totals(evidence))
        near = slice(max(span.start - self.reach, 0), span.stop + self.reach)
        own = slice(span.start - near.start, span.stop - near.start)
        missing = np.array([run_lengths(np.isnan(each))[own] for each in grid.rows.values[near].T])
        limits = self.summary["longest_missing"][:, None]
        is_lacking = (missing > limits) & (limits < self.longest_window)
        is_shifted = np.array([each.is_shifted[at] for each in evidence])
        is_sure = (is_lacking | is_shifted).any(axis=0) | (records["gap"] > 0)
        records["score"][is_sure] = 2 * THRESHOLD
        if len(lost := np.flatnonzero(is_lacking.any(axis=0) | (records["gap"] > 0))):
            runs = np.minimum(missing[:, lost], self.longest_window) * is_lacking[:, lost]
            lengths = np.maximum(
                (runs / limits).max(axis=0), records["gap"][lost] / self.clock.longest_gap
            )
            records["score"][lost] = THRESHOLD + _LOSS_SCORE * np.log2(1 + lengths)
        if len(rows := np.flatnonzero((sharp > self.alarming.level) | is_sure)):
            causes = np.zeros((len(rows), len(evidence)), CAUSE)
            for index, each in enumerate(evidence):
                still = _still_runs(grid.values[near, index])[own][rows]
                found = causes[:, index]
                self._blame(index, each, at[rows], steps.take(rows), still, found)
                found["strength"][sharp[rows] <= self.alarming.level] = 0
                found["strength"][is_shifted[index, rows]] += self.alarming.level
                found["sign"][is_shifted[index, rows] & (found["sign"] != STUCK)] = LEVEL
                found[is_lacking[index, rows]] = index, MISSING, 10 * self.alarming.level, np.nan
            strongest = np.argsort(-causes["strength"], axis=1, kind="stable")[:, :MOST_CAUSES]
            steps.causes[rows, : strongest.shape[1]] = np.take_along_axis(causes, strongest, 1)
        return steps, broad, sharp

    def _blame(
        self,
        index: int,
        evidence: ChannelEvidence,
        at: Array,
        steps: SeriesSteps,
        still: Array,
        causes: Array,
    ) -> None:
        """Fill in the `causes` of one channel: the plainest true thing to say of each step."""
        summary, views, values = self.summary[index], evidence.sharp[:, at], steps.values[:, index]
        signs, most = views.argmax(axis=0), views.max(axis=0)
        signs[views[CALENDAR] > most / 2] = CALENDAR
        signs[(values < summary["low"]) | (values > summary["high"])] = LEVEL
        signs[views[QUIET] > most / 2] = QUIET
        limit = max(summary["longest_still"], LEAST_GAP)
        signs[(still > limit) & (limit < self.longest_window)] = STUCK
        causes["channel"], causes["sign"], causes["expected"] = index, signs, np.nan
        causes["strength"] = views.sum(axis=0)
        for view in (FORECAST, PARTNERS):
            if view in evidence.errors and len(own := np.flatnonzero(signs == view)):
                errors = evidence.errors[view][at[own]] * summary["spread"]
                causes["expected"][own] = values[own] - errors
        if (season := self.channels[index].season) and (is_own := signs == CALENDAR).any():
            usual = season.expected(steps.records["time"][is_own])
            causes["expected"][is_own] = usual * summary["spread"] + summary["mean"]

    def _scored(self, steps: SeriesSteps, broad: Array, sharp: Array, drift: Array) -> SeriesSteps:
        """Sharp evidence decides the side of the threshold, and broad evidence the rank there."""
        usual, level, highest, scale = self.alarming
        is_sure = steps.records["score"] > THRESHOLD
        is_alarm = _alarms(sharp, usual, level, drift) | is_sure
        ratio = broad.astype(float) / scale
        # A step that only just raises an alarm must not rank by the evidence of a fault nearby.
        credit = np.clip((sharp / level - 1) / (_FULL_CREDIT - 1), _LEAST_CREDIT, 1)
        above = THRESHOLD + np.maximum(
            ratio * credit, np.maximum(steps.records["score"] - THRESHOLD, 1e-3)
        )
        steps.records["score"] = np.where(is_alarm, above, THRESHOLD * ratio / (1 + ratio))
        steps.records["severity"] = sharp / highest
        return steps

    def state(self) -> State:
        state = {
            "clock": asdict(self.clock),
            "longest_window": self.longest_window,
            "alarming": list(self.alarming),
            "sample": self.sample,
        }
        for channel in self.channels:
            state |= prefixed(str(channel.index), channel.state())
        return state | prefixed("summary", fields_of(self.summary))

    @classmethod
    def restored(cls, state: State, count: int) -> Self:
        clock, longest = Clock(**state["clock"]), state["longest_window"]
        require(0 < clock.interval <= clock.longest_step <= clock.longest_gap, "the clock")
        summary, saved = np.zeros(count, SUMMARY), part_of(state, "summary")
        spread = array_in(saved, "spread", np.float64, (count,), finite=False)
        fill_fields(summary, saved | {"spread": np.ones(count)})
        summary["spread"], alarming = spread, Alarming(*map(float, state["alarming"]))
        require((spread > 0).all() and min(alarming[1:]) > 0 and longest in WINDOWS, "the scales")
        require((summary["low"] <= summary["high"]).all(), "the ranges")
        channels = [Channel.restored(part_of(state, str(i)), i, count) for i in range(count)]
        sample = array_in(state, "sample", np.float32, (count, None), finite=False)
        return cls(clock, summary, int(longest), channels, alarming, sample)


def _totals(evidence: list[ChannelEvidence]) -> tuple[Array, Array]:
    broad, sharp = np.zeros((2, len(evidence[0].broad)), np.float32)
    for each in evidence:
        broad += each.broad
        sharp += each.sharp.sum(axis=0)
    return broad, sharp


def _is_wild(values: Array) -> Array:
    """Such as the -9999 of a sensor that has failed, beside which all else would look flat."""
    known = values[~np.isnan(values)]
    low, high = np.quantile(known, [0.02, 0.98]) if len(known) else (0, 0)
    inside = known[(known > low) & (known < high)]
    reach = _WILD * (high - low) if len(inside) > len(known) / 2 else np.inf
    outside = np.maximum(low - values, values - high)
    is_burst = len(np.unique(values[outside > reach / 4])) > 3  # real extremes come in all sizes
    return np.asarray(outside > reach * (_WILD if is_burst else 1))


def _suspects(sharp: Array, is_known: Array) -> Array:
    """The steps that are plainly foreign to the rest, with the slopes of their evidence."""
    fence = _SUSPECT * max(np.quantile(sharp[~is_known], 0.9), 1)
    is_raised = sharp > fence / 2
    run = np.cumsum(~is_raised)
    found = is_raised & np.isin(run, run[sharp > fence]) & ~is_known
    return np.asarray(found & (np.mean(found | is_known) <= _MOST_SUSPECT))


@kernel
def _alarms(sharp: Array, usual: float, level: float, drift: Array) -> Array:
    """The level follows a running median of the evidence upward, but not during a clear alarm.

    So slow drift raises no alarm, and a fault that came suddenly stays one for as long as it lasts.
    `drift` holds how far the level has risen, and for how many more steps it stands still.
    """
    is_alarm, risen, still = np.empty(len(sharp), np.bool_), drift[0], drift[1]
    for step in range(len(sharp)):
        is_alarm[step] = sharp[step] > level + risen
        still = _STILL_STEPS if sharp[step] > _CLEAR * (level + risen) else max(still - 1, 0)
        if not still:
            change = (level + risen) / _DRIFT_STEPS
            risen = max(risen + (change if sharp[step] > usual + risen else -change), 0.0)
    drift[0], drift[1] = risen, still
    return is_alarm


def _is_reset(totals: Array, increases: Array) -> Array:
    return np.asarray((increases < 0) & (totals < (totals - increases) / 2))


def _is_counter(values: Array) -> bool:
    """Whether a channel only rises, but for a rare return towards zero."""
    totals = values[~np.isnan(values)]
    increases = np.diff(totals, prepend=np.nan)
    resets, falls, rises = _is_reset(totals, increases).sum(), (increases < 0).sum(), increases > 0
    if (totals < 0).any():
        return False
    return bool(rises.sum() > max(20 * falls, 20) and falls - resets <= rises.sum() / 500)


def _still_runs(values: Array) -> Array:
    """For each step, for how many steps around it the value stays the same."""
    changes = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    lengths = np.diff(changes, append=len(values))
    return np.repeat(lengths, lengths)


def _summarise(summary: np.void, values: Array, raw: Array, is_ranked: bool) -> None:
    def longest(runs: Array) -> int:
        """A series that is to be ranked has its longest runs as findings."""
        lengths, steps = np.unique(runs[runs > 0], return_counts=True)
        each = np.repeat(lengths, np.minimum(steps // lengths, 3))
        return int(np.append([0, 0, 0], each)[-3 if is_ranked else -1])

    lacking = longest(run_lengths(np.isnan(raw)))
    summary["longest_missing"] = max(int(1.5 * lacking), LEAST_GAP - 1)
    summary["longest_still"] = int(1.5 * longest(_still_runs(values)))
    known = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
    summary["mean"] = known.mean()
    summary["low"], summary["high"] = np.quantile(known, [0.002, 0.998])
    is_constant = not np.ptp(known)
    summary["spread"] = (abs(known[0]) or 1) / 10 if is_constant else known.std()
    summary["roughness"] = np.abs(np.diff(known, 2)).mean() if len(known) > 2 else 0
