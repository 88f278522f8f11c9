"""Scored lines, and why each scored as it did."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from paratope.data.templates.hashing import distinct
from paratope.data.templates.words import SEVERE
from paratope.detect.base import Explanation
from paratope.detect.findings import PAGE_CONTEXT, Excerpt, Finding, Line
from paratope.detect.grouping import Grouper
from paratope.detect.logs import events
from paratope.detect.logs.known import NEW
from paratope.detect.logs.profile import LogProfile, Matched
from paratope.detect.scorer import ScoredBatch
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted, shortened

#: In bytes, on a terminal and on a page.
_SHORT_LINE, _LONG_LINE = 200, 500
_QUOTED_WORDS, _QUOTED_LETTERS, _LINES_AROUND = 10, 120, 3
#: A template that is further from a line than this is no help in reading it.
_FARTHEST_SHOWN = 0.5
#: Finds the words to quote for a line whose status or exit code has made it alarming.
_FAILING_CODE = re.compile(
    r"""(?i)(?:status|response)_?(?:code)?["=: ]{1,4}5\d\d\b|exit\D{1,40}[1-9]\d*"""
)


@dataclass(frozen=True)
class LineExplanation(Explanation):
    """Why one line scored as it did."""

    #: Whether it is new and alarming, or continues such a line.
    alarming: bool
    #: The nearest normal template, if any is near; and the words of the line that it lacks.
    nearest: str | None
    new_words: list[str]


class OddNumbers(NamedTuple):
    """The first of each line that has one."""

    lines: Array
    numbers: Array
    #: The end of the normal range that each has passed.
    ends: Array

    @property
    def ratios(self) -> Array:
        ratios = np.maximum(self.numbers["value"] / self.ends, 1e-3 / self.ends.clip(1))
        return np.maximum(ratios, 1 / ratios)


def quoted(text: str, most: int = _QUOTED_LETTERS) -> str:
    return f"'{shortened(text, most)}'"


class ScoredLines(ScoredBatch[LineExplanation]):
    def __init__(
        self,
        profile: LogProfile,
        matched: Matched,
        scores: Array,
        causes: Array,
        is_lead: Array,
        odd: OddNumbers,
        irregularities: Array,
    ) -> None:
        super().__init__(scores, NEW)
        self.profile, self.matched, self.causes, self.is_lead = profile, matched, causes, is_lead
        self.odd, self.irregularities = odd, irregularities

    def explanations(self, indices: Array) -> list[LineExplanation]:
        parts = zip(
            indices.tolist(), self.scores[indices].tolist(), self.reasons(indices), strict=True
        )
        return [
            LineExplanation(
                score,
                score > NEW,
                reason,
                score > events.ALARM,
                self._nearest(i),
                self._new_words(i),
            )
            for i, score, reason in parts
        ]

    def reasons(self, indices: Array) -> list[str]:
        """Most are the same for all lines of one form, and are made once."""
        causes = self.causes[indices].astype(np.int64)
        is_own = np.isin(causes, (events.ODD_NUMBER, events.OVERDUE, events.RAISED))
        keys = np.where(is_own, indices, self.matched.form_ids[indices])
        firsts, places = distinct(keys * 8 + causes)
        reasons = np.array(list(map(self._reason, indices[firsts].tolist())), object)
        return reasons[places].tolist()

    def _reason(self, index: int) -> str:
        cause, rhythm = self.causes[index], self.profile.rhythm
        if cause == events.NORMAL:
            return ""
        if cause == events.IN_ALARM:
            return "part of the alarming event above it"
        if cause == events.RAISED:
            return f"new and alarming: a normal line, but now with {self._sign_of_failure(index)}"
        if cause == events.ODD_NUMBER:
            return self._number_reason(index)
        if cause == events.IN_BURST:
            template = self.matched.templates[index]
            return (
                f"a burst: {rhythm.limits[template]:,} or more such lines among {rhythm.window:,}, "
                f"where the normal log has at most {rhythm.peaks[template]:,}"
            )
        if cause == events.OVERDUE:
            template = self.irregularities[index]
            return (
                f"{quoted(self.profile.known.texts[template])} has stopped; in the normal log it "
                f"comes at least every {counted(rhythm.pauses[template], 'line')} (the flagged "
                "line only marks where it became overdue)"
            )
        tier = "new and alarming" if cause == events.NEW_ALARM else "new"
        if not (words := self._new_words(index)):
            return f"{tier}: no normal line has just these words, in this order"
        # Dots stand for known words, lest the new ones around them read as one phrase.
        skips = np.diff(np.flatnonzero(self._is_new(index))) > 1
        pieces = [
            words[0],
            *("... " * skip + w for skip, w in zip(skips.tolist(), words[1:], strict=True)),
        ]
        more = " ..." if len(words) > _QUOTED_WORDS else ""
        return f"{tier}: {quoted(' '.join(pieces[:_QUOTED_WORDS]) + more)}"

    def _sign_of_failure(self, index: int) -> str:
        if self.matched.records["alarm"][index] == SEVERE:
            return "the level ERROR or worse"
        lines = self.matched.lines
        code = _FAILING_CODE.search(lines.text(lines.starts[index], lines.ends[index]))
        return quoted(code[0].replace('"', "")) if code else "a word that tells of a failure"

    def _number_reason(self, index: int) -> str:
        place = np.searchsorted(self.odd.lines, index)
        number, end = self.odd.numbers[place], self.odd.ends[place]
        text = self.matched.lines.text(number["start"], number["start"] + number["length"])
        text = text.rstrip(".")
        digits = text[: len(text) - len(text.lstrip("0123456789."))]
        # The normal end is given in the unit of this number.
        factor = number["value"] / float(digits) if float(digits) else 1.0
        limit = f"{float(f'{end / factor:.2g}'):,.15g}{text[len(digits) :]}"
        side = "above the normal numbers there, which are at most"
        if number["value"] < end:
            side = "below the normal numbers there, which are at least"
        return f"{text} is far {side} {limit}"

    def _nearest(self, index: int) -> str | None:
        nearest, form = self.matched.nearest, self.matched.form_ids[index]
        is_near = nearest.templates[form] >= 0 and nearest.distances[form] <= _FARTHEST_SHOWN
        return self.profile.known.texts[nearest.templates[form]] if is_near else None

    def _new_words(self, index: int) -> list[str]:
        words = self.matched.forms.words[self._words_of(index)][self._is_new(index)]
        text = self.matched.lines.text
        return [text(start, start + length) for _, start, length, _ in words.tolist()]

    def _words_of(self, index: int) -> slice:
        form, offsets = self.matched.form_ids[index], self.matched.forms.offsets
        return slice(offsets[form], offsets[form + 1] - 1)

    def _is_new(self, index: int) -> Array:
        """Where no template is near, what a far one happens to share is as new as the rest."""
        return self.matched.nearest.is_new[self._words_of(index)] | (self._nearest(index) is None)

    def _illustrated(
        self, findings: list[Finding], whys: Sequence[LineExplanation], indices: Array, context: int
    ) -> list[Finding]:
        most = _LONG_LINE if context >= PAGE_CONTEXT else _SHORT_LINE
        read = self.profile.known.layout.read(self.matched.lines[indices], words=True)
        own_words = np.split(read.words, np.cumsum(read.lines["words"])[:-1])
        shown = []
        for found, why, index, words in zip(
            findings, whys, indices.tolist(), own_words, strict=True
        ):
            is_new = self.causes[index] in (events.NEW_LINE, events.NEW_ALARM)
            nearest = [(shortened(why.nearest or "", most), False)]
            shown.append(
                found._replace(
                    excerpt=self._excerpt(index, words[:-1], most),
                    notes=[Line("nearest normal", nearest)] if is_new and why.nearest else [],
                    surroundings=self._around(index, found.name) if most == _LONG_LINE else [],
                )
            )
        return shown

    def _excerpt(self, index: int, words: Array, most: int) -> Excerpt:
        """The message of the line, with what is foreign marked."""
        lines, cause = self.matched.lines, self.causes[index]
        at, end = int(self.matched.records["message"][index]), int(lines.ends[index])
        marks = words[:0]
        if cause == events.OVERDUE:  # the line itself is as it should be
            return []
        if cause == events.ODD_NUMBER:
            marks = self.odd.numbers[self.odd.lines == index]
        elif cause == events.RAISED:
            at = int(lines.starts[index])
        elif cause in (events.NEW_LINE, events.NEW_ALARM) and self._nearest(index):
            marks = words[self._is_new(index)]
        pieces, stop = list[tuple[str, bool]](), min(end, at + most)
        for start, length in zip(marks["start"].tolist(), marks["length"].tolist(), strict=True):
            if start + length > stop:
                break
            between, word = lines.text(at, start), lines.text(start, at := start + length)
            if pieces and between == " ":
                pieces[-1] = (f"{pieces[-1][0]} {word}", True)
            else:
                pieces += [(between, False), (word, True)]
        pieces.append((lines.text(at, stop).rstrip() + "..." * (stop < end), False))
        pieces[0] = (pieces[0][0].lstrip("| \t"), False)
        return [(text.replace("\t", " "), is_marked) for text, is_marked in pieces if text]

    def _around(self, index: int, name: str) -> list[Line]:
        if not name.isdigit():
            return []
        first = max(index - _LINES_AROUND, 0)
        texts = self.matched.lines[first : index + _LINES_AROUND + 1].texts()
        return [
            Line(
                str(int(name) + place - index),
                [(shortened(text.expandtabs(4), _SHORT_LINE), place == index)] if text else [],
            )
            for place, text in enumerate(texts, first)
        ]

    def grouper(self, *, is_for_page: bool) -> Grouper[Self]:
        from paratope.detect.logs.grouping import EventGrouper

        return EventGrouper(is_for_page=is_for_page)
