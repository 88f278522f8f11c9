"""What a monitor says about the items that it was shown."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from paratope.online.cells import CONFIRMED, IMPORTED
from paratope.online.senses import Sense
from paratope.online.stream import ENDANGERED, SECONDARY, SELF, UNSIGNALLED
from paratope.runtime.arrays import Array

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


class Observation:
    """The answers to one call of `observe`, as arrays with an entry for each item.

    Attributes
    ----------
    score
        Higher is more foreign, on the scale of the detector's `anomaly_score`.
    alarm
        Whether the item raised an alarm when it came.
    """

    __slots__ = ("_answers", "_batch", "_first", "_late", "_sense", "alarm", "score")

    def __init__(
        self, score: Array, alarm: Array, answers: Array, first: int, batch: Any, sense: Sense
    ) -> None:
        self.score, self.alarm, self._answers = score, alarm, answers
        self._first, self._batch, self._sense = first, batch, sense
        self._late: tuple[tuple[Array, Any], ...] = ()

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
        sense, indices = self._sense, np.flatnonzero(self.alarm)
        causes = [
            (self._first + index, answer, cause, score, False)
            for index, (answer, cause), score in zip(
                indices.tolist(),
                self._answers[indices].tolist(),
                self.score[indices].tolist(),
                strict=True,
            )
        ]
        for rows, _ in self._late:
            causes += [
                (int(item), ENDANGERED, int(at), score, True) for item, at, score in rows.tolist()
            ]
        if not causes:
            return []
        batch = sense.joined([sense.taken(self._batch, indices), *(b for _, b in self._late)])
        alarms = {
            (cause if late else item, item): Alarm(
                *(item + 1, score, "secondary" if answer == SECONDARY else "first", late),
                *(_cause(item, answer, cause), reason),
            )
            for (item, answer, cause, score, late), reason in zip(
                causes, sense.innate.reasons(sense.unpacked(batch)), strict=True
            )
        }
        return [alarms[key] for key in sorted(alarms)]


def _cause(item: int, answer: int, cause: int) -> str:
    if answer == UNSIGNALLED:
        return "foreign, and no signal says safe"
    if answer == SECONDARY:
        return _ORIGINS.get(cause) or f"like item {cause + 1}, which came with danger"
    return "foreign, with danger" + f" at item {cause + 1}" * (cause != item)
