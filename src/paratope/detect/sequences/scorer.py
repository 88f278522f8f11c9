"""Scores batches of sequences, and explains chosen ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paratope.data.sequences import Sequences, is_letter
from paratope.detect.findings import Finding, Likeness
from paratope.detect.scorer import ScoredBatch, Scorer
from paratope.detect.sequences.events.habits import Habits, Judgement
from paratope.detect.sequences.events.oddities import Oddity
from paratope.detect.sequences.excerpts import excerpt_of
from paratope.detect.sequences.explain import (
    MAX_STRETCHES,
    Blame,
    Explainer,
    SequenceExplanation,
    Stretch,
)
from paratope.detect.sequences.learning import Learner
from paratope.detect.sequences.profile import Profile
from paratope.detect.sequences.windows import WindowScorer
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError


class ScoredSequences(ScoredBatch[SequenceExplanation]):
    def __init__(
        self,
        scorer: "SequenceScorer",
        sequences: Sequences,
        scores: Array,
        judgement: Judgement | None = None,
    ) -> None:
        """`scores` are those of the symbols, and the `judgement` is of times and resources."""
        self._own_scores, self._judgement, self.threshold = scores, judgement, scorer.threshold
        self.scores = scores if judgement is None else np.maximum(scores, judgement.scores)
        self._profile, self._sequences = scorer.profile, sequences

    def explanations(self, indices: Array) -> list[SequenceExplanation]:
        found = self._found(indices, MAX_STRETCHES)
        return [
            SequenceExplanation(score, score > self.threshold, *finding)
            for score, finding in zip(self.scores[indices].tolist(), found, strict=True)
        ]

    def reasons(self, indices: Array) -> list[str]:
        return [reason for reason, _ in self._found(indices, 1)]

    def likenesses(self, indices: Array) -> list[Likeness]:
        found = super().likenesses(indices)
        for place, index in enumerate(indices.tolist() if self._judgement else ()):
            if self._is_led_by_oddity(index) and (oddities := self._oddities(index)):
                found[place] = Likeness(oddities[0].title, oddities[0].title, oddities[0].value)
        return found

    def _found(self, indices: Array, most: int) -> list[Blame]:
        found = self._found_in_order(indices, most)
        if self._judgement is None:
            return found
        return list(map(self._with_oddities, indices.tolist(), found))

    def _oddities(self, index: int) -> list[Oddity]:
        return self._judgement.of_case(index, self.threshold) if self._judgement else []

    def _is_led_by_oddity(self, index: int) -> bool:
        return bool(self.scores[index] > self._own_scores[index])

    def _with_oddities(self, index: int, blame: Blame) -> Blame:
        if not (oddities := self._oddities(index)):
            return blame
        item, (reason, stretches) = self._sequences.item(index), blame
        reasons = [oddity.reason for oddity in oddities]
        events = dict.fromkeys(
            each.event - int(self._sequences.offsets[index]) for each in oddities
        )
        steps = [Stretch(at, at + 1, item[at : at + 1], item[at : at + 1], 0.0) for at in events]
        if not self._is_led_by_oddity(index):
            reasons, steps = [reason, *reasons], [*stretches, *steps]
        elif self._own_scores[index] > self.threshold:
            reasons, steps = [*reasons, reason], [*steps, *stretches]
        return "; ".join(filter(None, reasons)), tuple(steps[:MAX_STRETCHES])

    def _found_in_order(self, indices: Array, most: int) -> list[Blame]:
        return self._found_by(self._profile, indices, most)

    def _found_by(self, profile: Profile, indices: Array, most: int) -> list[Blame]:
        chosen = self._sequences.take(indices)
        is_anomalous = self._own_scores[indices] > self.threshold
        # Anomalies often repeat, and wording a reason takes far longer than scoring.
        keys = list(zip(chosen.spellings(), is_anomalous.tolist(), strict=True))
        places = dict(zip(keys, range(len(keys)), strict=True))
        distinct = np.array(list(places.values()), int)
        findings = Explainer(profile).findings(chosen.take(distinct), is_anomalous[distinct], most)
        return list(map(dict(zip(places, findings, strict=True)).__getitem__, keys))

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
        self,
        scorer: "SequenceScorer",
        sequences: Sequences,
        scores: Array,
        judgement: Judgement | None,
        learner: Learner,
    ) -> None:
        super().__init__(scorer, sequences, scores, judgement)
        self._learner = learner

    def _found_in_order(self, indices: Array, most: int) -> list[Blame]:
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
    #: Of the normal cases, if they came with times or resources.
    habits: Habits | None = None

    def score(self, items: object) -> ScoredSequences:
        sequences = self.checked(items)
        scores = (self.windows or self.profile).score(sequences, self.n_jobs)
        judgement = self.habits.judge(sequences) if self.habits else None
        return ScoredSequences(self, sequences, scores, judgement)

    def checked(self, items: object) -> Sequences:
        """Refuses items of another form than was learnt, which would all seem unknown."""
        sequences, alphabet = Sequences.of(items), self.profile.alphabet
        tokens = sequences.tokens
        if tokens is None and len(sequences.values) and not alphabet.is_letters:
            raise InputError("tokens were learnt, so give each sequence as a list, not as a string")
        if self.letters and tokens and not any(map(is_letter, tokens)):
            raise InputError(
                "letters were learnt, so give each sequence as a string, not as tokens"
            )
        if tokens and all(alphabet.code_of(token) == len(alphabet) for token in tokens):
            for token in tokens:
                if (learnt := self._by_text.get(str(token))) is not None:
                    raise InputError(
                        f"the token {token!r} was learnt as {learnt!r}; give tokens of that type"
                    )
        return sequences

    @cached_property
    def _by_text(self) -> dict[str, object]:
        return {str(symbol): symbol for symbol in self.profile.alphabet.symbols}
