"""The verdict on a whole input, and the object that gathers it from batch after batch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from paratope.detect.check.shares import DOUBT, LARGE, Share, effect, is_sure
from paratope.runtime.errors import counted

if TYPE_CHECKING:
    from paratope.detect.base import Detector, Explanation
    from paratope.detect.scorer import ScoredBatch

#: Anomalies are a change if they are many times those expected, and surely more than is tolerated:
#: the slow drift of real data often doubles a false alarm rate.
_MANY_TIMES, _TOLERATED_TIMES = 3, 2


@dataclass(frozen=True)
class Change:
    """One way in which an input differs from the normal data."""

    #: A fixed word for programs, such as "missing" or "units".
    kind: str
    #: The column or the symbol that changed; empty if the change is of whole items.
    subject: str
    #: The figure that `description` quotes for each side: a share from 0 to 1, or a value.
    normal: float | None
    new: float | None
    #: A sentence without its full stop, which names the subject and both figures.
    description: str


def share_change(kind: str, subject: str, normal: Share, new: Share, words: str) -> Change:
    return Change(
        kind, subject, float(normal.value), float(new.value), f"{words}, against {normal}"
    )


@dataclass(frozen=True)
class Verdict:
    """Whether an input as a whole is like the normal data."""

    items: int
    #: How many items are anomalous, and about how many would be in unchanged data.
    flagged: int
    expected: float | None
    #: Causes come before their effects.
    changes: tuple[Change, ...]

    @property
    def passed(self) -> bool:
        return not self.changes

    @property
    def expected_in_words(self) -> str:
        if self.expected is None:
            return "any number"
        return f"about {self.expected:,.0f}" if self.expected > 0.5 else "less than 1"

    @property
    def _against(self) -> str:
        return "" if self.expected is None else f", {self.expected_in_words} expected"

    @property
    def tally(self) -> str:
        items = counted(self.items, "item")
        return f"{self.flagged:,} of {items} flagged{self._against}"

    @property
    def brief(self) -> str:
        """For after a list of the flagged items."""
        outcome = "is like the normal data" if self.passed else "has changed"
        text = f"As a whole, the input {outcome}: {self.flagged:,} flagged{self._against}"
        causes = [change.description for change in self.changes if change.kind != "flagged"]
        more = f" ({len(causes) - 1:,} more in paratope check)" if causes[1:] else ""
        return f"{'; '.join([text, *causes[:1]])}{more}."

    @property
    def headline(self) -> str:
        if self.passed:
            return f"Passed: {self.tally}"
        return f"Failed with {counted(len(self.changes), 'change')}: {self.tally}"

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"- {change.description}" for change in self.changes)])


class Checker:
    """Takes batch after batch in constant memory, and gives the verdict on all of them.

    This class counts anomalies, and each kind of item adds what else can change. Workers send
    checkers to each other, so one holds a summary of the normal data, but not the detector.
    """

    def __init__(self, detector: "Detector", normal_items: int) -> None:
        self.items = self.flagged = 0
        rate, suspects = detector.false_alarm_rate_ or 0.0, len(detector.suspects_)
        # Unchanged data is as dirty as the normal data was, whose suspects had half of the rate.
        self._normal = Share(
            max(rate * normal_items, rate * normal_items / 2 + suspects), normal_items
        )
        self._noted: dict[Change, None] = {}

    def add(self, items: object, scored: "ScoredBatch[Explanation]") -> None:
        """Take the next `items`, with what a scorer gave for them.

        Where a scorer holds items back, the last scores come with no items.
        """
        self.items += len(scored)
        self.flagged += int(scored.is_anomalous.sum())

    def merge(self, other: Self) -> None:
        """Take all that another checker of the same detector has taken from another file."""
        self.items += other.items
        self.flagged += other.flagged
        self.note(other._noted)

    def note(self, changes: Iterable[Change]) -> None:
        """Take changes that the items do not show, such as a column that their file lacks."""
        self._noted |= dict.fromkeys(changes)

    def verdict(self) -> Verdict:
        found = (
            self._changes() if self.items else [Change("empty", "", None, 0, "there are no items")]
        )
        expected = float(self._normal.value) * self.items
        return Verdict(self.items, self.flagged, expected, (*self._noted, *found))

    def _changes(self) -> list[Change]:
        """All that fails an input with at least one item."""
        normal, new = self._normal, Share(self.flagged, self.items)
        is_large = new.value >= _MANY_TIMES * normal.value or effect(normal, new) >= LARGE
        tolerated = min(_TOLERATED_TIMES * normal.value, (normal.value + new.value) / 2)
        is_beyond = is_sure(Share(tolerated * normal.whole, normal.whole), new, DOUBT)
        if not (new.value > normal.value and is_large and is_beyond):
            return []
        text = f"{new} of the items are flagged, against about {normal} of normal ones"
        return [Change("flagged", "", float(normal.value), float(new.value), text)]
