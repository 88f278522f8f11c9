"""Anomalous events, grouped by their templates."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from paratope.data.templates.hashing import distinct
from paratope.data.templates.mining import mined
from paratope.detect.findings import (
    MOST_NAMED,
    PAGE_CONTEXT,
    TERMINAL_CONTEXT,
    Figure,
    Group,
    Line,
    Names,
)
from paratope.detect.grouping import Grouper
from paratope.detect.logs import events
from paratope.detect.logs.explain import ScoredLines, quoted
from paratope.runtime.arrays import Array, offsets_of, scrambled
from paratope.runtime.errors import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Of each batch; and how many groups the picture shows, with how many marks for each.
_MOST_GROUPS, _DRAWN_GROUPS, _DRAWN_MARKS = 1000, 15, 400
_LONGEST_TITLE, _LONGEST_LABEL = 200, 48


class Key(NamedTuple):
    cause: int
    template: str
    #: Of the last alarming line after the first, such as the exception that ends a traceback.
    ending: str


class _Open(NamedTuple):
    """The latest event, which the next batch may continue."""

    group: Group
    lines: int
    ending: str


class EventGrouper(Grouper[ScoredLines]):
    def __init__(
        self, *, is_for_page: bool, least_cause: int = events.NEW_LINE, most: int = _MOST_GROUPS
    ) -> None:
        self._context = PAGE_CONTEXT if is_for_page else TERMINAL_CONTEXT
        self._least_cause, self._most, self._count = least_cause, most, 0
        self._open: _Open | None = None
        #: For a page: the rank of each of the highest groups, and the lines where it has events.
        self._places: dict[Key, tuple[float, Array]] | None = {} if is_for_page else None

    def add(self, batch: ScoredLines, names: Names) -> list[Group]:
        before, self._count = self._count, self._count + len(batch)
        members = np.flatnonzero(batch.causes >= self._least_cause)
        if not len(members):
            return []
        starts = np.flatnonzero(batch.is_lead[members] | (np.arange(len(members)) == 0))
        leads, sizes = members[starts], np.diff(starts, append=len(members))
        scores = np.maximum.reduceat(batch.scores[members], starts)
        is_ending = (batch.causes[members] == events.NEW_ALARM) & ~batch.is_lead[members]
        endings = np.maximum.reduceat(np.where(is_ending, members, -1), starts)
        codes, texts = _templates(batch, leads, endings)
        if not batch.is_lead[leads[0]]:
            self._continue(
                int(sizes[0]), float(scores[0]), _message(batch, endings[0]), texts[codes[2, 0]]
            )
            leads, sizes, scores, endings, codes = (
                each[..., 1:] for each in (leads, sizes, scores, endings, codes)
            )
        if not len(leads):
            return []
        hashes = scrambled(((codes[2] * len(texts) + codes[1]) * 8 + codes[0]).astype(np.uint64))
        hashes[-1] = 1  # it stays open, and so apart
        owners = distinct(hashes)[1]
        order, bounds = np.argsort(owners, kind="stable"), offsets_of(np.bincount(owners))
        ranks = np.maximum.reduceat(scores[order], bounds[:-1])
        kept = np.union1d(np.argsort(-ranks, kind="stable")[: self._most], [len(ranks) - 1])
        firsts = leads[order[bounds[kept]]]
        examples = batch.findings(firsts, [names[i] for i in firsts.tolist()], self._context)
        found = []
        for owner, example in zip(kept.tolist(), examples, strict=True):
            own = order[bounds[owner] : bounds[owner + 1]]
            cause, template, ending = codes[:, own[0]].tolist()
            key, rank = Key(cause, texts[template], texts[ending]), float(ranks[owner])
            named = [str(names[index]) for index in leads[own[:MOST_NAMED]].tolist()]
            title = f"lines like {quoted(key.template, _LONGEST_TITLE)}"
            group = Group(key, title, len(own), example._replace(score=rank), (rank,), named)
            found.append(_Open(group, int(sizes[own[0]]), _message(batch, endings[own[0]])))
            self._place(key._replace(ending=""), rank, leads[own] + before + 1)
        ready = self.finish() + list(map(_closed, found[:-1]))
        self._open = found[-1]
        return ready

    def _continue(self, lines: int, score: float, ending: str, template: str) -> None:
        if self._open:
            group, rank = self._open.group, max(self._open.group.rank[0], score)
            group = group._replace(rank=(rank,), example=group.example._replace(score=rank))
            if ending and isinstance(group.key, Key):
                group = group._replace(key=group.key._replace(ending=template))
            self._open = _Open(group, self._open.lines + lines, ending or self._open.ending)

    def finish(self) -> list[Group]:
        rest, self._open = self._open, None
        return [_closed(rest)] if rest else []

    def _place(self, key: Key, score: float, lines: Array) -> None:
        if self._places is None:
            return
        rank, earlier = self._places.get(key, (score, lines[:0]))
        lines = np.append(earlier, lines)
        lines = lines[np.unique(lines * _DRAWN_MARKS // self._count, return_index=True)[1]]
        self._places[key] = max(rank, score), lines
        if len(self._places) > 4 * _DRAWN_GROUPS:
            self._places = dict(self._highest(2 * _DRAWN_GROUPS))

    def _highest(self, count: int) -> list[tuple[Key, tuple[float, Array]]]:
        places = (self._places or {}).items()
        return sorted(places, key=lambda pair: pair[1][0], reverse=True)[:count]

    def figures(self) -> list[Figure]:
        rows = [
            (shortened(key.template, _LONGEST_LABEL), rank > events.ALARM, lines)
            for key, (rank, lines) in self._highest(_DRAWN_GROUPS)
        ]
        note = "Each mark is an event of one of the first findings. Alarming ones are red."
        size = (9, 0.9 + 0.28 * len(rows))
        figure = Figure("Where in the log", partial(_draw, rows, self._count), size, note)
        return [figure] if rows else []


def _templates(batch: ScoredLines, leads: Array, endings: Array) -> tuple[Array, list[str]]:
    """Rows with the parts of each event's `Key`, where a template is its place among the texts."""
    matched, known, causes = batch.matched, batch.profile.known, batch.causes[leads].astype(int)
    is_new = (causes == events.NEW_LINE) | (causes >= events.RAISED)
    lines = np.concatenate([leads[is_new], endings[endings >= 0]])
    _, ids, texts = mined(matched.lines[lines], known.layout, matched.records[lines], 1)
    codes = np.zeros((3, len(leads)), np.int64)
    codes[0] = causes
    codes[1] = 1 + np.where(
        causes == events.OVERDUE, batch.irregularities[leads], matched.templates[leads]
    )
    codes[1, is_new], codes[2, endings >= 0] = np.split(ids + 1 + len(known), [is_new.sum()])
    return codes, ["", *known.texts, *texts]


def _message(batch: ScoredLines, index: int) -> str:
    if index < 0:
        return ""
    lines = batch.matched.lines
    text = lines.text(batch.matched.records["message"][index], lines.ends[index])
    return shortened(" ".join(text.split()), _LONGEST_TITLE)


def _closed(event: _Open) -> Group:
    found, notes = event.group.example, list(event.group.example.notes)
    if event.lines > 1:
        found = found._replace(reason=f"{found.reason}; an event of {event.lines:,} lines")
    if event.ending:
        notes.insert(0, Line("with", [(event.ending, False)]))
    return event.group._replace(example=found._replace(notes=notes, place=None))


def _draw(rows: list[tuple[str, bool, Array]], count: int, ax: "Axes") -> None:
    for row, (_, is_alarming, lines) in enumerate(rows):
        colour = "tab:red" if is_alarming else "tab:blue"
        ax.plot(
            lines, np.full(len(lines), row), "|", color=colour, markersize=11, markeredgewidth=2
        )
    # The fonts of plots have few scripts, and Matplotlib reads text between dollars as a formula.
    labels = [label.encode("ascii", "replace").decode() for label, _, _ in rows]
    ax.set_yticks(
        range(len(rows)),
        [label if label.isprintable() else ascii(label) for label in labels],
        fontsize=8,
        parse_math=False,
    )
    ax.set(xlabel="line", xlim=(-0.01 * count, 1.01 * count + 1), ylim=(len(rows) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:,.0f}")
