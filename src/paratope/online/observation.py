"""What a monitor says about the items that it was shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.detect.base import Explanation
from paratope.detect.scorer import Packed, StreamScorer
from paratope.online.cells import CONFIRMED, IMPORTED
from paratope.online.response import ANSWER, DISTRUSTED, ENDANGERED, SECONDARY, SELF, UNSIGNALLED
from paratope.runtime.arrays import Array

WITHOUT_SIGNAL = "unusual, and without a danger signal"
_ORIGINS = {
    CONFIRMED: "like a confirmed alarm",
    IMPORTED: "like an attack that another monitor saw",
}


@dataclass(frozen=True)
class Alarm:
    """One alarm. `item` counts the items of the whole stream, from 1.

    `response` is ``"secondary"`` if the item is like an attack that the monitor remembers, and
    otherwise ``"first"``. `cause` says why it is an alarm, and `reason` why the item is unusual.
    A `late` alarm is for an earlier item, which danger has followed only now. For a time series,
    `name` is that of the series and then the time of the reading, in UTC if that had a zone.
    """

    item: int
    score: float
    response: str
    late: bool
    cause: str
    reason: str
    name: str | None = None


class LateAlarms(NamedTuple):
    #: Of the type `LATE_ALARM`.
    records: Array
    items: Packed


class Observation:
    """The answers to one call of `observe`, as arrays with an entry for each item.

    Attributes
    ----------
    score
        Higher is more foreign, on the scale of the detector's `anomaly_score`.
    alarm
        Whether the item raised an alarm when it came.
    """

    __slots__ = ("_answers", "_first", "_items", "_late", "_scorer", "alarm", "score")

    def __init__(
        self,
        score: Array,
        alarm: Array,
        answers: Array,
        first: int,
        items: Callable[[], Packed],
        scorer: StreamScorer[Explanation],
        late: Sequence[LateAlarms] = (),
    ) -> None:
        """`items` gives the items, which are packed only if their alarms are asked for."""
        self.score, self.alarm, self._answers = score, alarm, answers
        self._first, self._items, self._scorer, self._late = first, items, scorer, late

    def __len__(self) -> int:
        return len(self.score)

    def __repr__(self) -> str:
        return f"Observation(score={self.score!r}, alarm={self.alarm!r})"

    @property
    def foreign(self) -> Array:
        """Whether each item is unlike all that counts as normal, alarm or not."""
        return self._answers[:, ANSWER] != SELF

    @property
    def secondary(self) -> Array:
        """Whether each item is like an attack that the monitor remembers."""
        return self._answers[:, ANSWER] == SECONDARY

    def alarms(self) -> list[Alarm]:
        """Every alarm of this call with its reasons, late ones included, in the order raised."""
        indices = np.flatnonzero(self.alarm)
        numbers, scores = (self._first + indices).tolist(), self.score[indices].tolist()
        raised = list(zip(numbers, self._answers[indices].tolist(), scores, strict=True))
        for records, _ in self._late:
            raised += [(item, (ENDANGERED, at), score) for item, at, score in records.tolist()]
        if not raised:
            return []
        items = self._items().take(indices).followed_by([late.items for late in self._late])
        scored, alarms = self._scorer.score(items), {}
        described = zip(raised, scored.reasons(np.arange(len(items))), scored.names(), strict=True)
        for (item, (answer, cause), score), reason, name in described:
            is_late = answer == ENDANGERED and cause > item
            response = "secondary" if answer == SECONDARY else "first"
            alarms[cause if is_late else item, item] = Alarm(
                item + 1, score, response, is_late, _cause(item, answer, cause), reason, name
            )
        return [alarms[when] for when in sorted(alarms)]


def _cause(item: int, answer: int, cause: int) -> str:
    if answer == UNSIGNALLED:
        return WITHOUT_SIGNAL
    if answer == DISTRUSTED:
        return "accepted as normal earlier, but now with lasting danger"
    if answer == SECONDARY:
        return _ORIGINS.get(cause) or f"like item {cause + 1}, which came with danger"
    return "unusual, with danger" if cause == item else f"unusual, with danger at item {cause + 1}"
