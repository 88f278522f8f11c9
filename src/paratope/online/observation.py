"""What a monitor says about the items that it was shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.detect.base import Explanation
from paratope.detect.scorer import Packed, StreamScorer
from paratope.online.cells import CONFIRMED, IMPORTED
from paratope.online.response import DISTRUSTED, ENDANGERED, SECONDARY, SELF, UNSIGNALLED
from paratope.runtime.arrays import Array

WITHOUT_SIGNAL = "foreign, and no signal says safe"
_ORIGINS = {CONFIRMED: "like a confirmed alarm", IMPORTED: "like an imported memory"}


@dataclass(frozen=True)
class Alarm:
    """One alarm. `item` counts the items of the whole stream, from 1.

    `response` is ``"first"`` or ``"secondary"``, `cause` says why it is an alarm, and `reason` why
    the item is foreign. A `late` alarm is for an item that danger followed.
    """

    item: int
    score: float
    response: str
    late: bool
    cause: str
    reason: str


class LateAlarms(NamedTuple):
    #: For each: the item's number, the number of the item that brought danger, and the score.
    rows: Array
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
        """Whether each item is unlike self, alarm or not."""
        return self._answers[:, 0] != SELF

    @property
    def secondary(self) -> Array:
        """Whether a memory cell answered each item."""
        return self._answers[:, 0] == SECONDARY

    def alarms(self) -> list[Alarm]:
        """Every alarm of this call with its reasons, late ones included, in the order raised."""
        indices = np.flatnonzero(self.alarm)
        numbers, scores = (self._first + indices).tolist(), self.score[indices].tolist()
        raised = list(zip(numbers, self._answers[indices].tolist(), scores, strict=True))
        for rows, _ in self._late:
            raised += [(int(item), (ENDANGERED, int(at)), x) for item, at, x in rows.tolist()]
        if not raised:
            return []
        items = self._items().take(indices).followed_by([late.items for late in self._late])
        reasons, alarms = self._scorer.score(items).reasons(np.arange(len(items))), {}
        for (item, (answer, cause), score), reason in zip(raised, reasons, strict=True):
            is_late = answer == ENDANGERED and cause > item
            response = "secondary" if answer == SECONDARY else "first"
            alarms[cause if is_late else item, item] = Alarm(
                item + 1, score, response, is_late, _cause(item, answer, cause), reason
            )
        return [alarms[when] for when in sorted(alarms)]


def _cause(item: int, answer: int, cause: int) -> str:
    if answer == UNSIGNALLED:
        return WITHOUT_SIGNAL
    if answer == DISTRUSTED:
        return "learnt from the stream as self, but now with lasting danger"
    if answer == SECONDARY:
        return _ORIGINS.get(cause) or f"like item {cause + 1}, which came with danger"
    return "foreign, with danger" if cause == item else f"foreign, with danger at item {cause + 1}"
