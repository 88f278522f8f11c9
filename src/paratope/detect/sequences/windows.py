"""The paper's scores for given n and r, averaged over the sliding windows of each sequence."""

from dataclasses import dataclass, field

import numpy as np

from paratope.data.sequences import Sequences, Windows
from paratope.detect.sequences.folds import Folds
from paratope.repertoire.repertoire import Repertoire
from paratope.repertoire.rules import RULES as ALL_RULES
from paratope.repertoire.rules.base import Rule
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.parameters import choice

#: The rules that have a published score for a window.
RULES = ("contiguous", "chunk")


def check_matching(n: int, r: int, rule: str) -> tuple[int, int, str]:
    checked = Rule(n, r)
    return checked.n, checked.r, choice("rule", rule, RULES)


@dataclass(frozen=True, eq=False)
class WindowScorer:
    """A window scores log2(1 + matching r-contiguous detectors), or its matching r-chunk detectors.

    A sequence shorter than n is one window, scored against the windows of its own length in self,
    with its count scaled to what it would be at length n.
    """

    normal: Sequences
    n: int
    r: int
    rule: str
    _repertoires: dict[int, Repertoire] = field(default_factory=dict)

    def score(self, sequences: Sequences, n_jobs: int | None) -> Array:
        scores = np.empty(len(sequences))
        widths = np.minimum(sequences.lengths, self.n)
        for width in set(widths.tolist()):
            items = np.flatnonzero(widths == width)
            group = sequences if len(items) == len(sequences) else sequences.take(items)
            values, counts = self.window_values(group, width, n_jobs)
            scores[items] = np.add.reduceat(values, offsets_of(counts)[:-1]) / counts
        return scores

    def held_out_scores(self, folds: Folds, copies: Array, n_jobs: int | None) -> Array:
        scores = np.empty(len(self.normal))
        for fold in folds.numbers:
            held, kept = folds.held(fold), np.flatnonzero(folds.copies_without(fold, copies))
            scorer = WindowScorer(self.normal.take(kept), self.n, self.r, self.rule)
            scores[held] = scorer.score(self.normal.take(held), n_jobs)
        return scores

    def window_values(
        self, sequences: Sequences, width: int, n_jobs: int | None
    ) -> tuple[Array, Array]:
        """The score of every window of `width` symbols, and how many each sequence has."""
        windows, counts = Windows.sliding(sequences, width)
        if width:
            repertoire = self._repertoire(width)
            repertoire.n_jobs = n_jobs
            matches = repertoire.count_array(windows)
        else:  # the empty detector survives unless self has an empty sequence
            matches = np.full(len(windows), self.normal.lengths.all(), np.uint64)
        rule = ALL_RULES[self.rule](self.n, self.r)
        return rule.window_scores(matches, width, len(self._alphabet)), counts

    @property
    def _alphabet(self) -> list[object]:
        return self.normal.tokens or [None]

    def _repertoire(self, width: int) -> Repertoire:
        if width not in self._repertoires:
            long_enough = self.normal.take(np.flatnonzero(self.normal.lengths >= width))
            self._repertoires[width] = Repertoire(
                long_enough, n=width, r=min(self.r, width), rule=self.rule, alphabet=self._alphabet
            )
        return self._repertoires[width]
