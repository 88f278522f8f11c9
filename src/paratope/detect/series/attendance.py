"""Notices a series that has stopped while others go on. It has no row that could be flagged."""

from collections.abc import Collection, Mapping
from typing import Self

import numpy as np

from paratope.detect.check.verdict import Change
from paratope.detect.series.layout import Readings
from paratope.detect.series.profile import SeriesSteps
from paratope.detect.series.reasons import Normals, moment_of, span_in_words
from paratope.runtime.arrays import Array
from paratope.runtime.errors import warn


def active_series(normals: Normals, rows: Mapping[int, Readings]) -> list[int]:
    """The codes of those that go on to the end of the normal rows, and so are expected later."""
    if not normals.layout.time_units or len(rows) < 2:
        return []
    ends = {code: own.times.max() for code, own in rows.items()}
    end = max(ends.values())
    return [code for code in ends if end - ends[code] <= normals.profiles[code].clock.longest_gap]


class Attendance:
    """The first and the last time of each series in an input."""

    def __init__(self, normals: Normals, active: Collection[int]) -> None:
        names = normals.layout.series_names
        self._expected = {code: (names[code], normals.profiles[code].clock) for code in active}
        self._firsts, self._lasts = np.full(len(names), np.inf), np.full(len(names), -np.inf)

    def add(self, steps: SeriesSteps) -> None:
        if self._expected:
            is_known = steps.records["series"] >= 0
            series, times = steps.records["series"][is_known], steps.records["time"][is_known]
            np.minimum.at(self._firsts, series, times)
            np.maximum.at(self._lasts, series, times)

    def merge(self, other: Self) -> None:
        self._firsts = np.minimum(self._firsts, other._firsts)
        self._lasts = np.maximum(self._lasts, other._lasts)

    def changes(self) -> list[Change]:
        start, end, changes = float(self._firsts.min()), float(self._lasts.max()), []
        for code, (name, clock) in self._expected.items():
            first, last = float(self._firsts[code]), float(self._lasts[code])
            silences = [(start, end)] if first > last else [(last, end), (start, first)]
            for since, until in silences:
                if until - since > clock.longest_gap:
                    span = span_in_words(*(moment_of(t, clock.is_dated) for t in (since, until)))
                    text = (
                        f"{span}: {name}: there was no reading for "
                        f"{clock.in_words(until - since)}, while other series had theirs"
                    )
                    changes.append(Change("vanished", name, None, None, text))
        return changes


class SilenceWatch:
    """Warns of a series that falls silent in a stream; and again only after it has been back."""

    def __init__(self, normals: Normals, active: Collection[int]) -> None:
        self._normals, self._active = normals, active
        self._start, self._silent = np.inf, set[int]()

    def update(self, times: Mapping[int, Array]) -> None:
        """`times` are the latest of each series that has had a row."""
        if not (self._active and times):
            return
        # It takes two readings to move the clock on, since one may have a wild time.
        now = max(min(own[-2:].tolist()) for own in times.values())
        if self._start == np.inf:
            self._start = min(own[0] for own in times.values())
        for code in self._active:
            clock = self._normals.profiles[code].clock
            last = float(times[code].max() if code in times else self._start)
            if now - last <= clock.longest_gap:
                self._silent.discard(code)
            elif code not in self._silent:
                self._silent.add(code)
                since = moment_of(last, clock.is_dated)
                warn(
                    f"{self._normals.layout.series_names[code]} has fallen silent: it has had no "
                    f"reading since {span_in_words(since, since)}, while other series have gone on "
                    f"for {clock.in_words(now - last)}"
                )
