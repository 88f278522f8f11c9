"""Scores batches of sequences, and explains chosen ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paratope.data.sequences import Sequences
from paratope.detect.findings import Finding
from paratope.detect.scorer import ScoredBatch, Scorer
from paratope.detect.sequences.excerpts import excerpt_of
from paratope.detect.sequences.explain import MAX_STRETCHES, Blame, Explainer, SequenceExplanation
from paratope.detect.sequences.learning import Learner
from paratope.detect.sequences.profile import Profile
from paratope.detect.sequences.windows import WindowScorer
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError


class ScoredSequences(ScoredBatch[SequenceExplanation]):
    def __init__(self, scorer: "SequenceScorer", sequences: Sequences, scores: Array) -> None:
        self.scores, self.threshold = scores, scorer.threshold
        self._profile, self._sequences = scorer.profile, sequences

    def explanations(self, indices: Array) -> list[SequenceExplanation]:
        found = self._found(indices, MAX_STRETCHES)
        return [
            SequenceExplanation(score, score > self.threshold, *finding)
            for score, finding in zip(self.scores[indices].tolist(), found, strict=True)
        ]

    def reasons(self, indices: Array) -> list[str]:
        return [reason for reason, _ in self._found(indices, 1)]

    def _found(self, indices: Array, most: int) -> list[Blame]:
        return self._found_by(self._profile, indices, most)

    def _found_by(self, profile: Profile, indices: Array, most: int) -> list[Blame]:
        chosen, is_anomalous = self._sequences.take(indices), self.scores[indices] > self.threshold
        return list(Explainer(profile).findings(chosen, is_anomalous, most))

    def _illustrated(
        self,
        findings: list[Finding],
        whys: Sequence[SequenceExplanation],
        indices: Array,
        context: int,
    ) -> list[Finding]:
        return [
            found._replace(excerpt=excerpt_of(self._sequences.item(index), why.stretches, context))
            for found, index, why in zip(findings, indices.tolist(), whys, strict=True)
        ]


class HeldOutSequences(ScoredSequences):
    """The normal items themselves. Each is explained by the profile that lacked it."""

    def __init__(
        self, scorer: "SequenceScorer", sequences: Sequences, scores: Array, learner: Learner
    ) -> None:
        super().__init__(scorer, sequences, scores)
        self._learner = learner

    def _found(self, indices: Array, most: int) -> list[Blame]:
        learner, found = self._learner, dict[int, Blame]()
        fold_of = learner.folds.of_variant[learner.normal.variant_of[indices]]
        for fold in np.unique(fold_of).tolist():
            held = indices[fold_of == fold]
            findings = self._found_by(learner.profile_without(fold), held, most)
            found.update(zip(held.tolist(), findings, strict=True))
        return [found[index] for index in indices.tolist()]


@dataclass(eq=False)
class SequenceScorer(Scorer[SequenceExplanation]):
    profile: Profile
    #: If there is one, it gives the scores, and the profile only the reasons.
    windows: WindowScorer | None
    threshold: float
    #: Whether the normal items were strings.
    letters: bool
    n_jobs: int | None

    def score(self, items: object) -> ScoredSequences:
        sequences = self.checked(items)
        scores = (self.windows or self.profile).score(sequences, self.n_jobs)
        return ScoredSequences(self, sequences, scores)

    def checked(self, items: object) -> Sequences:
        """Refuses strings where tokens were learnt, and the reverse."""
        sequences, is_letters = Sequences.of(items), self.profile.alphabet.is_letters
        if sequences.tokens is None and len(sequences.values) and not is_letters:
            raise InputError("tokens were learnt, so give each sequence as a list, not as a string")
        tokens = sequences.tokens
        if self.letters and tokens and not any(len(str(token)) == 1 for token in tokens):
            raise InputError(
                "letters were learnt, so give each sequence as a string, not as tokens"
            )
        return sequences
