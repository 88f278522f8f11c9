"""Times as people have them, and the even steps that they are placed on."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from paratope.data.times import DAY, HOUR
from paratope.detect.series.predictors import weekday_of
from paratope.detect.series.windows import ALIGNMENT, LONGEST_WINDOW
from paratope.runtime.arrays import Array

_CLOCK_CHANGE_MONTHS = (3, 4, 9, 10, 11)
#: Fewer steps than this may be lost in a row without a finding.
LEAST_GAP = 3
#: No window spans a gap this long, so longer ones are shortened to it.
_LONGEST_GAP = LONGEST_WINDOW + ALIGNMENT
_UNITS = ((DAY, "day"), (HOUR, "hour"), (60, "minute"), (1, "second"), (1e-3, "millisecond"))


class Placed(NamedTuple):
    #: The rows in the order of time; and in that order, their steps and the time since the last.
    order: Array
    steps: Array
    intervals: Array


@dataclass(frozen=True)
class Clock:
    #: Whether times are seconds since 1970, and not numbers of an unknown unit.
    is_dated: bool
    #: The usual time from a row to the next.
    interval: float
    #: Rows up to this far apart are neighbours; between others, steps are left empty.
    longest_step: float
    #: Rows further apart than this have a gap between them that normal data does not have.
    longest_gap: float
    #: Whether the rows of normal data often share a time, so that equal rows are not copies.
    is_coarse: bool = False

    @classmethod
    def learn(cls, times: Array, is_dated: bool, *, is_ranked: bool) -> Self:
        """If the rows are to be ranked, their longest gaps are findings and not examples."""
        intervals = np.diff(np.unique(times))
        usual = float(np.median(intervals)) if len(intervals) else 1.0
        plain = cls(is_dated, usual, np.inf, np.inf)
        intervals = np.sort(np.diff(np.sort(plain._steady(times))))
        longest = intervals[-1 - is_ranked * (2 + len(intervals) // 2000)]
        # If the steps would be full of holes, as readings at random times are, rows are the steps.
        skipped = np.clip(np.rint(intervals / usual) - 1, 0, None)
        is_uneven = np.mean(skipped > 0) > 0.25 or np.minimum(skipped, 50).mean() > 2
        longest_gap = max(1.5 * float(longest), (LEAST_GAP + 0.5) * usual)
        is_coarse = bool(np.mean(intervals == 0) > 0.25)
        return cls(
            is_dated, usual, longest_gap if is_uneven else 1.5 * usual, longest_gap, is_coarse
        )

    def place(self, times: Array, values: Array) -> Placed:
        """Steps count from 0. A copy of the row before it shares that row's step."""
        steady = self._steady(times)
        is_sorted = (steady[1:] >= steady[:-1]).all()
        order = np.arange(len(times)) if is_sorted else np.argsort(steady, kind="stable")
        intervals = np.diff(steady[order], prepend=np.nan)
        advances = np.ones(len(times), np.int64)
        far = np.flatnonzero(intervals > self.longest_step)
        advances[far] = np.minimum(np.rint(intervals[far] / self.interval), _LONGEST_GAP)
        if not self.is_coarse:
            tied = np.flatnonzero(intervals == 0)
            own, last = values[order[tied]], values[order[tied - 1]]
            advances[tied] = ((own != last) & ~(np.isnan(own) & np.isnan(last))).any(axis=1)
        return Placed(order, np.cumsum(advances) - 1, intervals)

    def _steady(self, times: Array) -> Array:
        """Without the hour that a local clock skips or repeats for daylight saving."""
        if not self.is_dated or self.interval > HOUR or len(times) < 2:
            return times
        intervals = np.diff(times)
        if (backward := np.mean(intervals < 0)) > 0.9:
            return self._steady(times[::-1])[::-1]
        slip = intervals - self.interval
        at = np.flatnonzero(np.abs(np.abs(slip) - HOUR) < self.interval / 2)
        if backward > 0.1 or not len(at):
            return times
        months = times[at].astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1
        is_sunday_night = (weekday_of(times[at]) == 6) & (times[at] % DAY < 4 * HOUR)
        at = at[is_sunday_night & np.isin(months, _CLOCK_CHANGE_MONTHS)]
        shifts = np.zeros(len(times))
        shifts[at + 1] = HOUR * np.sign(slip[at])
        return np.asarray(times - np.cumsum(shifts))

    def other_rate(self, times: Array) -> float | None:
        """The usual interval of `times`, if it is plainly not this clock's."""
        intervals = np.diff(np.unique(times))
        if len(intervals) < 10:
            return None
        usual, tolerance = np.median(intervals), max(self.longest_step / self.interval, 1.5)
        is_same = 1 / min(tolerance, 3) < usual / self.interval < min(tolerance, 3)
        return None if is_same else float(usual)

    def in_words(self, duration: float) -> str:
        if not self.is_dated:
            return f"{duration:,.6g} {'unit' if duration == 1 else 'units'} of time"
        size, unit = next(
            (pair for pair in _UNITS if duration >= 2 * pair[0] or duration == pair[0]), _UNITS[-1]
        )
        count = f"{duration / size:,.1f}".removesuffix(".0")
        return f"{count} {unit}{'' if count == '1' else 's'}"
