"""How often each template comes, and the lines at which one bursts or is overdue.

Time is counted in lines, so a log needs no clock.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import choose_engine, kernel
from paratope.runtime.state import State, array_in, require

#: A burst is counted among this many of the latest lines.
_WINDOW = 500
#: A burst has so many times a template's mean count in a window, and so many times its highest.
_TIMES_MEAN, _TIMES_PEAK = 10, 3
#: A template is overdue after so many times its longest pause.
_TIMES_PAUSE = 5
#: Fewer lines than this make no burst, no habit and no silence.
_FEW = 20
#: For a line that is of no template, one that does not count, and the finding on a line.
UNKNOWN, SKIPPED, NOTHING, BURST = -1, -2, -1, -2


@dataclass(frozen=True, eq=False)
class Rhythm:
    window: int
    #: For each template: its highest count in a window, the count that makes a burst, and its
    #: longest pause, or 0 if it came too seldom.
    peaks: Array
    limits: Array
    pauses: Array

    @classmethod
    def of(cls, templates: Array, count: int) -> "Rhythm":
        """From the template of each line."""
        templates = templates[templates >= 0]
        size, counts = len(templates), np.bincount(templates, minlength=count)
        window = min(size, _WINDOW)
        times = np.argsort(templates, kind="stable")
        owners, peaks, pauses = templates[times], np.zeros(count, int), np.zeros(count, int)
        keys = 2 * size * owners + times
        np.maximum.at(peaks, owners, np.searchsorted(keys, keys + window) - np.arange(size))
        is_first = np.diff(owners, prepend=-1) != 0
        np.maximum.at(pauses, owners, np.where(is_first, times + 1, np.diff(times, prepend=0)))
        lasts = offsets_of(counts)[1:][counts > 0] - 1
        pauses[counts > 0] = np.maximum(pauses[counts > 0], size - times[lasts])
        limits = np.maximum(_TIMES_MEAN * counts * window // max(size, 1), _TIMES_PEAK * peaks)
        return cls(window, peaks, np.maximum(limits, _FEW), np.where(counts >= _FEW, pauses, 0))

    def state(self) -> State:
        return {
            "window": self.window,
            "peaks": self.peaks,
            "limits": self.limits,
            "pauses": self.pauses,
        }

    @classmethod
    def restored(cls, state: State, count: int) -> "Rhythm":
        require(0 <= state["window"] <= _WINDOW, "the window")
        names = ("peaks", "limits", "pauses")
        return cls(int(state["window"]), *(array_in(state, n, np.int64, (count,)) for n in names))


class _Following(NamedTuple):
    #: The templates of the latest lines, and how many of these each has.
    recent: Array
    counts: Array
    #: The templates that come regularly; and for each template, when it is overdue.
    regular: Array
    deadlines: Array
    #: Lines so far; those of them that were in their normal rhythm; the next time to look.
    clocks: Array


class RhythmFollower:
    """Follows one input."""

    def __init__(self, rhythm: Rhythm) -> None:
        self._limits = rhythm.limits
        self._patience = np.maximum(_TIMES_PAUSE * rhythm.pauses, _FEW)
        recent, counts = np.full(rhythm.window, UNKNOWN), np.zeros(len(rhythm.limits), np.int64)
        regular = np.flatnonzero(rhythm.pauses)
        self._state = _Following(
            recent, counts, regular, self._patience.copy(), np.zeros(3, np.int64)
        )

    def follow(self, templates: Array) -> Array:
        """For each of the next lines: NOTHING, BURST, or a template that is now overdue."""
        found = np.full(len(templates), NOTHING)
        if len(self._state.recent):
            choose_engine(5 * len(templates))
            _follow(templates, self._limits, self._patience, self._state, found)
        return found


@kernel
def _follow(
    templates: Array, limits: Array, patience: Array, state: _Following, found: Array
) -> None:
    recent, counts, regular, deadlines, clocks = state
    lines, now, soonest = clocks[0], clocks[1], clocks[2]
    never = 1 << 62
    for line in range(len(templates)):
        template = templates[line]
        if template == SKIPPED:
            continue
        slot, lines = lines % len(recent), lines + 1
        if recent[slot] >= 0:
            counts[recent[slot]] -= 1
        recent[slot] = template
        if template == UNKNOWN:
            continue
        counts[template] += 1
        is_burst = counts[template] >= limits[template]
        now += not is_burst  # a flood of other lines is no sign that one has stopped
        deadlines[template] = now + patience[template]
        soonest = min(soonest, deadlines[template])
        if is_burst:
            found[line] = BURST
        elif now > soonest:
            soonest = never
            for other in regular:
                if deadlines[other] < now and found[line] == NOTHING:
                    found[line], deadlines[other] = other, never
                soonest = min(soonest, deadlines[other])
    clocks[0], clocks[1], clocks[2] = lines, now, soonest
