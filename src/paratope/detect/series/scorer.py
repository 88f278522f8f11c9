"""Scores rows as they come, and holds each back until all that can change its score is there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from paratope.data.frames import Frame
from paratope.detect.base import Explanation
from paratope.detect.scorer import Scorer
from paratope.detect.series.layout import ColumnRoles, Readings
from paratope.detect.series.profile import SeriesSteps
from paratope.detect.series.reasons import Normals
from paratope.detect.series.scored import ScoredSteps
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, warn
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import thread_pool

#: Past so many rows that wait for a series which has gone silent, it is taken to have ended.
_MOST_WAITING = 1 << 18
#: So many rows show the rate of a series, and whether it runs forward.
_TELLING_ROWS = 32
#: With fewer new rows, a series takes more time in Python than in kernels, and threads are no help.
_THREADED_ROWS = 2000


@dataclass
class Track:
    """The latest rows of one series. The first `done` have had their scores."""

    rows: Readings
    done: int = 0
    first_step: int = 0
    drift: Array = field(default_factory=lambda: np.zeros(2))


class SeriesScorer(Scorer[Explanation]):
    def __init__(
        self,
        normals: Normals,
        threshold: float,
        as_frame: Callable[[object], Frame],
        n_jobs: int | None,
        *,
        is_endless: bool = False,
    ) -> None:
        self.normals, self.threshold, self.as_frame = normals, threshold, as_frame
        self._n_jobs, self._is_endless = n_jobs, is_endless
        self.tracks: dict[int, Track] = {}
        #: Rows that have a score, and wait for those before them.
        self.ready = SeriesSteps.of(no_readings(normals.layout))
        self.taken = self.given = 0
        self._warned: set[str] = set()

    def score(self, items: object) -> ScoredSteps:
        layout, profiles = self.normals.layout, self.normals.profiles
        rows = layout.read(self.as_frame(items), self.taken)
        choose_engine(np.inf)
        arrived = rows.of_each_series()
        parts = [unjudged(arrived.pop(code)) for code in arrived.keys() - profiles.keys()]
        tracks = {code: self._extended(code, own) for code, own in arrived.items()}
        self.tracks |= tracks
        self.taken += len(rows.numbers)
        now = rows.times[-1] if len(rows.times) else np.nan
        is_crowded = len(self.ready.records) > _MOST_WAITING
        has_begun = any(track.done for track in self.tracks.values())
        due = {}
        for code, track in self.tracks.items():
            if track.done < len(track.rows.numbers):
                clock, reach = profiles[code].clock, profiles[code].reach
                silence = max(reach * clock.interval, clock.longest_step)
                is_silent = now - track.rows.times.max() > silence and has_begun
                is_over = is_silent or (is_crowded and code not in tracks)
                if is_over or code in tracks:
                    due[code] = is_over and len(self.tracks) > 1
        return self._released(parts + self._all_advanced(due))

    def finish(self) -> ScoredSteps:
        return self._released(self._all_advanced(dict.fromkeys(self.tracks, True)))

    def _all_advanced(self, is_over: dict[int, bool]) -> list[SeriesSteps]:
        """Advance these series. The threads share the series if those are many and not short, and
        otherwise the steps of each."""
        sizes = [len(self.tracks[code].rows.times) - self.tracks[code].done for code in is_over]
        is_by_series = sum(size > _THREADED_ROWS for size in sizes) > 2
        advanced = partial(self._advanced, n_jobs=1 if is_by_series else self._n_jobs)
        if not is_by_series:
            return list(chain.from_iterable(map(advanced, is_over, is_over.values())))
        with thread_pool(self._n_jobs) as each:
            return list(chain.from_iterable(each(advanced, is_over, is_over.values())))

    def _extended(self, code: int, rows: Readings) -> Track:
        """A new track, so that rows which are refused leave the scorer as it was."""
        old = self.tracks.get(code) or Track(rows.take(slice(0)))
        if not self.normals.layout.time_units:
            start = old.rows.times[-1] + 1 if len(old.rows.times) else 0
            rows = rows._replace(times=start + np.arange(len(rows.times), dtype=float))
        track = Track(old.rows.followed_by(rows), old.done, old.first_step, old.drift)
        if not track.done and len(track.rows.times) >= _TELLING_ROWS:
            if not _is_disordered(track.rows.times):
                self._check_rate(code, track.rows.times)
            elif self._is_endless:
                raise InputError(
                    "a stream must run forward in time, but its rows are in another order; "
                    "paratope detect takes such a file"
                )
        return track

    def _check_rate(self, code: int, times: Array) -> None:
        clock = self.normals.profiles[code].clock
        if interval := clock.other_rate(times):
            name = self.normals.layout.series_names[code]
            raise InputError(
                f"the new rows{f' of {name!r}' if name else ''} are {clock.in_words(interval)} "
                f"apart, but the normal ones {clock.in_words(clock.interval)}; resample one of "
                "them to the other's rate, or judge the rows one by one as a table"
            )

    def _advanced(self, code: int, is_over: bool, n_jobs: int | None) -> list[SeriesSteps]:
        """Judge the rows of a series that no later row can change."""
        profile, track, parts = self.normals.profiles[code], self.tracks[code], []
        if track.done == len(track.rows.times):
            return []
        if not track.done:
            is_unsure = len(track.rows.times) < _TELLING_ROWS or _is_disordered(track.rows.times)
            if is_unsure and not is_over:
                return []  # newest first, or shuffled: the earliest row may come last
            if is_over:
                self._check_rate(code, track.rows.times)
        placed = profile.clock.place(track.rows.times, track.rows.values)
        last_done = np.flatnonzero(placed.order < track.done).max(initial=-1)
        if len(late := placed.order[: last_done + 1][placed.order[: last_done + 1] >= track.done]):
            self._warn_once(f"rows that came over {profile.reach} steps late were not judged")
            parts.append(SeriesSteps.of(track.rows.take(late)))
            parts[0].records["series"] = -1
            track.rows = track.rows.take(np.setdiff1d(np.arange(len(placed.order)), late))
            placed = profile.clock.place(track.rows.times, track.rows.values)
        steps = placed.steps + track.first_step
        stop = (
            len(steps) if is_over else int(steps.searchsorted(steps[-1] - profile.reach, "right"))
        )
        if stop > track.done:
            grid = profile.grid(track.rows, placed._replace(steps=steps))
            parts.append(profile.judge(grid, slice(track.done, stop), track.drift, n_jobs))
            # One more row than is in reach gives the first its gap, and a counter its increase.
            first = max(int(steps.searchsorted(steps[stop - 1] - profile.reach)) - 1, 0)
            track.rows = grid.rows.take(np.arange(first, len(steps)))
            track.done, track.first_step = stop - first, int(steps[first])
            parts += _far_ahead(track, profile.reach)
        return parts

    def _released(self, parts: list[SeriesSteps]) -> ScoredSteps:
        """The rows whose turn it is, in the order of the input."""
        ready = SeriesSteps.joined(
            [p for p in (self.ready, *parts) if len(p.records)] or [self.ready]
        )
        numbers = ready.records["number"]
        if (numbers[1:] < numbers[:-1]).any():
            ready = ready.take(np.argsort(numbers))
        is_next = ready.records["number"] == self.given + np.arange(len(numbers))
        count = int(is_next.sum())
        self.ready, self.given = ready.take(np.arange(count, len(numbers))), self.given + count
        return ScoredSteps(ready.take(slice(count)), self.threshold, self.normals)

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)


def no_readings(layout: ColumnRoles) -> Readings:
    values, none = np.empty((0, len(layout.channels))), np.empty(0)
    return Readings(none.astype(np.int64), none.astype(np.int32), none, values, none.astype(object))


def unjudged(rows: Readings) -> SeriesSteps:
    """Rows without a time or a known series are anomalies. Those of a short series are not."""
    steps = SeriesSteps.of(rows)
    steps.records["series"], steps.records["step"] = -1, rows.numbers
    return steps


def _far_ahead(track: Track, reach: int) -> list[SeriesSteps]:
    """Take out the waiting rows that all in reach have overtaken, lest they wait for ever."""
    numbers = track.rows.numbers
    is_ahead = (np.arange(len(numbers)) >= track.done) & (numbers < numbers[: track.done].min())
    if track.done < reach or not is_ahead.any():
        return []
    ahead, track.rows = track.rows.take(is_ahead), track.rows.take(~is_ahead)
    ahead.notes[:] = "its time is far ahead of the rows that follow it"
    return [unjudged(ahead)]


def _is_disordered(times: Array) -> bool:
    return bool(np.count_nonzero(times[1:] < times[:-1]) > max(len(times) / 4, 1))
