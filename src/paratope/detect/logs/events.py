"""Joins a line with those that continue it, such as a stack trace, into one event."""

from typing import Any

import numpy as np

from paratope.data.templates.words import BLANK, CAUSED, CHAINED, LOOSE, SEVERE, THROWN
from paratope.runtime.arrays import Array, record_type
from paratope.runtime.kernels import choose_engine, helper, kernel

#: Why a line is anomalous. From RAISED on it is alarming, and scores above ALARM.
NORMAL, NEW_LINE, ODD_NUMBER, IN_BURST, OVERDUE, RAISED, NEW_ALARM, IN_ALARM = range(8)
ALARM = 1.0
#: An event of so many words has half of what length can add to its score.
_HALF_WORDS = 20

_EVENT = record_type(
    is_open=np.bool_,
    is_ignored=np.bool_,
    has_thrown=np.bool_,
    has_frames=np.bool_,
    depth=np.int64,
    alarm=np.int64,
    words=np.int64,
)


class Events:
    """Follows one input. A line is judged by those before it alone, so none has to wait."""

    def __init__(self) -> None:
        self._event = np.zeros(1, _EVENT)

    def follow(self, records: Array, is_ignored: Array, causes: Array, scores: Array) -> Array:
        """Settle the `causes` and `scores` of the next lines. Returns which of them start an event
        that is anomalous; any other anomalous line belongs to the latest such event."""
        is_lead = np.zeros(len(records), bool)
        choose_engine(8 * len(records))
        _follow(records, np.ascontiguousarray(is_ignored), self._event, causes, scores, is_lead)
        return is_lead


@kernel
def _follow(
    records: Array, is_ignored: Array, state: Array, causes: Array, scores: Array, is_lead: Array
) -> None:
    event = state[0]
    for index in range(len(records)):
        line, cause = records[index], causes[index]
        if line.joint == BLANK and cause < RAISED:
            causes[index], scores[index] = NORMAL, 0
            continue
        follows = event.is_open and _continues(event, line)
        if follows and event.is_ignored:
            causes[index], scores[index] = NORMAL, 0
        elif is_ignored[index]:
            causes[index], scores[index] = NORMAL, 0
            if not follows:
                _start(event, line, True, True)
        elif follows and event.alarm:
            causes[index] = cause if cause >= RAISED else IN_ALARM
        elif not (follows and cause == NEW_LINE):
            is_lead[index] = cause != NORMAL
            _start(event, line, cause == NEW_LINE or cause >= RAISED, False)
        event.has_thrown = line.joint == THROWN or (event.has_thrown and line.joint != CHAINED)
        event.has_frames |= line.depth > event.depth
        if causes[index] >= RAISED:
            event.alarm = max(event.alarm, line.alarm if cause >= RAISED else 0)
            event.words += line.words
            scores[index] = ALARM + event.alarm / SEVERE + event.words / (event.words + _HALF_WORDS)


@helper
def _continues(event: Any, line: Any) -> bool:
    """A trace is whole once it has both its exception and its frames, in either order."""
    if line.depth > event.depth or line.joint in (CAUSED, CHAINED):
        return True
    if line.joint == THROWN:
        return not event.has_thrown and (event.alarm > 0 or event.is_ignored)
    return line.joint == LOOSE and not (event.has_thrown and event.has_frames)


@helper
def _start(event: Any, line: Any, is_open: bool, is_ignored: bool) -> None:
    event.is_open, event.is_ignored, event.depth = is_open, is_ignored, line.depth
    event.has_thrown, event.has_frames, event.alarm, event.words = False, False, 0, 0
