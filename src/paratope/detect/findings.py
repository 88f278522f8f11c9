"""What a person reads: single findings, and groups of those that have one cause."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: How many letters of a name, a cell or a token an excerpt shows.
LONGEST_PIECE = 60
#: Tokens on each side of a foreign stretch.
TERMINAL_CONTEXT, PAGE_CONTEXT = 3, 12
#: How many of its items, and of their distinct values, a group names.
MOST_NAMED = 6

#: Pieces of text, each with whether it is foreign.
Excerpt = Sequence[tuple[str, bool]]
#: What the results call each item of a batch.
Names = Sequence[str | int]


class ShownCell(NamedTuple):
    column: str
    text: str
    is_foreign: bool = False
    #: Whether the user has asked to see it.
    is_requested: bool = False


class Line(NamedTuple):
    label: str
    excerpt: Excerpt


class Figure(NamedTuple):
    """A picture for a report. Workers send it, so `draw` must be something that pickles."""

    heading: str
    draw: Callable[["Axes"], object]
    #: In inches.
    size: tuple[float, float]
    note: str = ""


class Finding(NamedTuple):
    """An item, or an event of several items or of none. Outputs show the parts that it has."""

    name: str
    score: float
    anomalous: bool
    reason: str
    excerpt: Excerpt = ()
    #: Findings with cells are shown as the rows of a table.
    cells: Sequence[ShownCell] = ()
    #: Shown below the reason, as the nearest normal line of a log is.
    notes: Sequence[Line] = ()
    #: Only a report shows these two.
    surroundings: Sequence[Line] = ()
    figure: Figure | None = None
    #: Its index in the batch that has just been scored, if it is one item of that.
    place: int | None = None


class Likeness(NamedTuple):
    """What anomalies with one cause have in common."""

    key: Hashable
    title: str = ""
    #: What may differ among them and is worth listing, such as the foreign category.
    value: str = ""


class Group(NamedTuple):
    """Findings with one cause. Groups with equal keys are parts of one; None equals no other."""

    key: Hashable
    #: The cause in a few words, which hold for every member. It may be empty.
    title: str
    size: int
    example: Finding
    #: Higher comes first. Of two parts, the higher gives the example, or else the earlier.
    rank: tuple[float, ...]
    #: Those of the first members.
    names: Sequence[str] = ()
    values: Sequence[str] = ()
    #: Whether `size` was counted, and not estimated.
    is_exact: bool = True
    #: If there are any, these are the scores of the named members, which are then the highest.
    scores: Sequence[float] = ()
    lowest_score: float = math.inf

    @classmethod
    def of_one(cls, found: Finding) -> "Group":
        return cls(None, "", 1, found, (found.score,))

    def followed_by(self, later: "Group") -> "Group":
        names, scores = [*self.names, *later.names], [*self.scores, *later.scores]
        if scores:
            order = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
            names, scores = [names[i] for i in order], [scores[i] for i in order]
        return (later if later.rank > self.rank else self)._replace(
            size=self.size + later.size,
            names=names[:MOST_NAMED],
            scores=scores[:MOST_NAMED],
            lowest_score=min(self.lowest_score, later.lowest_score),
            values=list(dict.fromkeys([*self.values, *later.values]))[: MOST_NAMED + 1],
            is_exact=self.is_exact and later.is_exact,
        )

    @property
    def size_in_words(self) -> str:
        return f"{self.size:,}" if self.is_exact else f"~{float(f'{self.size:.2g}'):,.0f}"

    @property
    def members(self) -> str:
        """A line on what the members share and which they are, unless the example says it all."""
        if self.size == 1:
            return ""
        title, names = self.title, ", ".join(self.names)
        if self.values:
            others = " and others" if len(self.values) > MOST_NAMED else ""
            title += f" ({', '.join(self.values[:MOST_NAMED])}{others})"
        if names and (more := self.size - len(self.names)) > 0:
            names += f" and {more:,} more" if self.is_exact else " and more"
        if round(self.lowest_score, 2) < round(self.example.score, 2) and self.scores:
            names += f", with scores down to {self.lowest_score:.2f}"
        return ": ".join(filter(None, [title, names and f"items {names}"]))


class Groups:
    """Joins the parts of groups. It keeps those of the highest rank, so its size is bounded."""

    def __init__(self, most: int) -> None:
        self._most, self._by_key = most, dict[Hashable, Group]()
        self._is_whole = True

    def add(self, parts: Iterable[Group]) -> None:
        for part in parts:
            key = object() if part.key is None else part.key
            if key in self._by_key:
                part = self._by_key[key].followed_by(part)
            elif not self._is_whole and part.key is not None:  # earlier members may be gone
                part = part._replace(is_exact=False)
            self._by_key[key] = part
            if len(self._by_key) > 2 * self._most:
                kept = sorted(self._by_key.items(), key=lambda pair: pair[1].rank, reverse=True)
                self._by_key, self._is_whole = dict(kept[: self._most]), False

    def ordered(self) -> list[Group]:
        return sorted(self._by_key.values(), key=lambda group: group.rank, reverse=True)
