"""Scored sessions, and their reasons in the words of the log."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paratope.data.sequences import Sequences
from paratope.detect.findings import PAGE_CONTEXT, Finding, Likeness, Line
from paratope.detect.logs.explain import quoted
from paratope.detect.logs.session_lines import WrittenSessions
from paratope.detect.scorer import ScoredBatch
from paratope.detect.sequences.explain import SequenceExplanation
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted, shortened

#: An alarming line is not tolerated unless this share of the normal sessions has it.
_COMMON = 0.01
_LONGEST_QUOTE, _LONGEST_LINE = 80, 200
#: What the reasons for sequences say, and what that is called in a log.
_OWN_WORDS = {
    "normal items": "normal sessions",
    " tokens long": " lines long",
    "mix of symbols": "mix of lines",
}


class RareAlarms(NamedTuple):
    #: For each template, how many normal sessions have it; and how many there are in all.
    counts: dict[str, int]
    sessions: int

    @classmethod
    def among(cls, normal: Sequences, alarming: Collection[str]) -> "RareAlarms":
        tokens, owners = normal.tokens or [], np.repeat(np.arange(len(normal)), normal.lengths)
        holders = np.bincount(np.unique(owners * len(tokens) + normal.values) % len(tokens))
        pairs = zip(tokens, holders.tolist(), strict=False)
        rare = {t: count for t, count in pairs if t in alarming and count < _COMMON * len(normal)}
        return cls(rare, len(normal))


class ScoredSessions(ScoredBatch[SequenceExplanation]):
    def __init__(
        self,
        scored: ScoredBatch[SequenceExplanation],
        sessions: Sequences,
        rare: RareAlarms,
        normal_templates: Collection[str],
    ) -> None:
        is_rare = np.array([token in rare.counts for token in sessions.tokens or ()], bool)
        owners = np.repeat(np.arange(len(sessions)), sessions.lengths)[is_rare[sessions.values]]
        scores = scored.scores.copy()
        scores[owners] = scored.threshold + np.maximum(scores[owners], 1)
        super().__init__(scores, scored.threshold)
        self._scored, self._sessions, self._rare = scored, sessions, rare
        self._normal_templates = normal_templates

    def explanations(self, indices: Array) -> list[SequenceExplanation]:
        whys = zip(indices.tolist(), self._scored.explanations(indices), strict=True)
        return [
            replace(
                why,
                score=float(self.scores[index]),
                anomalous=bool(self.scores[index] > self.threshold),
                reason=self._reason(list(self._sessions.item(index)), why.reason),
            )
            for index, why in whys
        ]

    def _reason(self, templates: list[str], reason: str) -> str:
        """The first cause alone, since each quotes whole lines."""
        if reason.startswith("unknown symbol"):
            new = next(t for t in templates if reason.startswith(f"unknown symbol '{t}'"))
            if new not in self._normal_templates:
                return f"has a line that no normal session has: {quoted(new)}"
            if new not in self._rare.counts:  # its sessions were too odd to be learnt
                return f"has a line that no ordinary session of the normal log has: {quoted(new)}"
        if rare := next((each for each in templates if each in self._rare.counts), None):
            share = f"{self._rare.counts[rare]:,} of {self._rare.sessions:,}"
            return f"has an alarming line that only {share} normal sessions have: {quoted(rare)}"
        for general, own in _OWN_WORDS.items():
            reason = reason.replace(general, own)
        for template in sorted(set(templates), key=len, reverse=True):
            reason = reason.replace(template, shortened(template, _LONGEST_QUOTE))
        return _first_clause(reason)

    def likenesses(self, indices: Array) -> list[Likeness]:
        """Sessions with one new or alarming line have one cause, whatever else they hold."""
        pairs = zip(self.reasons(indices), super().likenesses(indices), strict=True)
        return [
            Likeness(reason) if reason.startswith("has a") else alike for reason, alike in pairs
        ]

    def _illustrated(
        self,
        findings: list[Finding],
        whys: Sequence[SequenceExplanation],
        indices: Array,
        context: int,
    ) -> list[Finding]:
        shown = []
        for found, why, index in zip(findings, whys, indices.tolist(), strict=True):
            templates = self._sessions.item(index)
            marked = (
                range(why.stretches[0].start, why.stretches[0].stop) if why.stretches else range(0)
            )
            around = [
                Line(label, [(shortened(text.expandtabs(4), _LONGEST_LINE), place in marked)])
                for place in range(max(marked.start - 4, 0), min(marked.start + 6, len(templates)))
                if context >= PAGE_CONTEXT
                for label, text in self._written(index, place) or [("", templates[place])]
            ]
            if not found.reason:
                text = f"{counted(len(templates), 'line')}, ending in {quoted(templates[-1])}"
                found = found._replace(excerpt=[(text, False)])
            shown.append(found._replace(surroundings=around))
        return shown

    def _written(self, index: int, place: int) -> list[tuple[str, str]]:
        sessions = self._sessions
        if not (isinstance(sessions, WrittenSessions) and sessions.lines):
            return []
        lines = sessions.lines.of_token(int(sessions.offsets[index]) + place)
        return [(str(number), text) for number, text in lines]


def _first_clause(reason: str) -> str:
    """A semicolon inside quotes is one of the log's own."""
    clauses = reason.split("; ")
    whole = ("; ".join(clauses[: count + 1]) for count in range(len(clauses)))
    return next((text for text in whole if text.count("'") % 2 == 0), reason)
