"""The sequence detector's parameters, fitting and scoring."""

from collections.abc import Hashable
from itertools import compress
from typing import Self

import numpy as np

from paratope.data.cases import Cases
from paratope.data.sequences import Sequences
from paratope.detect.check.sequences import SequenceChecker
from paratope.detect.scorer import ExplainingDetector
from paratope.detect.sequences.events.check import DurationChecker
from paratope.detect.sequences.events.durations import Durations
from paratope.detect.sequences.events.habits import Habits, Judgement
from paratope.detect.sequences.explain import SequenceExplanation
from paratope.detect.sequences.folds import NO_NEIGHBOURS, Folds, neighbours_of
from paratope.detect.sequences.learning import Learner
from paratope.detect.sequences.normal import SURELY_SELF, NormalSequences
from paratope.detect.sequences.profile import Profile
from paratope.detect.sequences.scorer import HeldOutSequences, SequenceScorer
from paratope.detect.sequences.scoring import VIEWS
from paratope.detect.sequences.stream import SequenceStreamScorer
from paratope.detect.sequences.windows import WindowScorer, check_matching
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import check_jobs
from paratope.runtime.parameters import Seed, generator, share
from paratope.runtime.state import State, part_of, prefixed

_WINDOW_FOLDS = 5


class SequenceModel(ExplainingDetector[SequenceExplanation]):
    """Learns normal sequences, and scores others by how foreign they are.

    A sequence is a string of letters or a list of tokens, of any length. It is judged on its order,
    its worst stretch, its composition, its length, its unknown symbols and the steps that it skips.
    What is rare in the normal data counts too, though less than what is absent. The scales and
    weights of these views come from the normal data alone. `anomaly_score` is higher for more
    foreign items; `score_samples` is its negative, and `predict` gives -1 for an anomaly.

    Give normal items with their repeats, in their own order. Those that are plainly foreign to the
    rest are not learnt. With no normal data apart, `fit_score` ranks the items of one set.

    Parameters
    ----------
    false_alarm_rate
        The share of new items, like the normal ones that were learnt, that may be called anomalies.
    n, r, rule
        Give `n` and `r` for the exact scores of Elberfeld and Textor (2011) instead: the mean, over
        sliding windows of `n` symbols, of log2(1 + matching detectors) for the rule
        ``"contiguous"``, or of the matching detectors for ``"chunk"``. Every item is then learnt.
    random_state
        Decides which normal items are held out together, and which serve as prototypes.
    n_jobs
        Threads to work with; -1 for all cores. Scores do not depend on it.

    Attributes
    ----------
    threshold_
        An item is an anomaly when its `anomaly_score` is above this. `offset_` is its negative.
    false_alarm_rate_
        The rate that the threshold keeps: the one asked for, or more if there were too few items.
    suspects_
        The indices of the normal items that were not learnt. After `partial_fit`, they count on
        through all the items given.
    alphabet_
        The symbols of the items that were learnt.
    letters_
        Whether the normal items were strings rather than lists of tokens.
    depth_
        The longest stretch that is compared with self.
    weights_
        The weight of each view, by name.

    Examples
    --------
    >>> from paratope import SequenceDetector
    >>> normal = [["open", *["read"] * count, "close"] for count in range(1, 120)]
    >>> detector = SequenceDetector().fit(normal)
    >>> new = [["open", "read", "close"], ["open", "read", "exec", "close"]]
    >>> detector.predict(new).tolist()
    [1, -1]
    >>> detector.explain(new)[1].stretches[0].start
    2
    """

    item_kind = "sequences"

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        n: int | None = None,
        r: int | None = None,
        rule: str = "contiguous",
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.n = n
        self.r = r
        self.rule = rule
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: object, y: object = None) -> Self:
        """Learn self from the normal sequences `X`. `y` is ignored."""
        self.fit_scored(X)
        return self

    def fit_scored(self, X: object) -> HeldOutSequences:
        """As `fit_score`, but the result also says which items are anomalous, and why."""
        batch = Sequences.of(X)
        normal, cases = NormalSequences.of(batch), batch if isinstance(batch, Cases) else None
        scores, learner, judgement = self._learn(normal, letters=batch.tokens is None, cases=cases)
        return HeldOutSequences(self.scorer(), batch, scores, judgement, learner)

    def partial_fit(self, X: object, y: object = None) -> Self:
        """Add `X` to self. The result, and the time it takes, are those of `fit` on all of self."""
        if not hasattr(self, "threshold_"):
            return self.fit(X)
        batch = self.scorer().checked(X)
        habits = self._habits and self._habits.followed_by(batch)
        self._learn(self._profile.normal.followed_by(batch), letters=self.letters_, habits=habits)
        return self

    def scorer(self) -> SequenceScorer:
        self._check_fitted()
        return SequenceScorer(
            self._profile, self._windows, self.threshold_, self.letters_, self.n_jobs, self._habits
        )

    def checker(self) -> SequenceChecker:
        self._check_fitted()
        baseline, habits = self._profile.normal.baseline, self._habits
        if habits and isinstance(durations := habits.views.get("times"), Durations):
            return DurationChecker(self, baseline, durations, habits.activities)
        return SequenceChecker(self, baseline)

    def stream_scorer(self) -> SequenceStreamScorer:
        return SequenceStreamScorer(self.scorer(), self._scorer_learnt_from)

    def _scorer_learnt_from(self, sequences: Sequences) -> SequenceScorer:
        other = SequenceModel(false_alarm_rate=self.false_alarm_rate, n_jobs=1)
        return learnt_on_trust(other, sequences, letters=self.letters_).scorer()

    @property
    def alphabet_(self) -> list[Hashable]:
        return list(compress(self._profile.alphabet.symbols, ~self._profile.order.is_unknown))

    @property
    def depth_(self) -> int:
        return self._profile.order.trie.max_depth

    @property
    def weights_(self) -> dict[str, float]:
        return dict(zip(VIEWS, self._profile.evidence.weight.tolist(), strict=True))

    def _learn(
        self,
        normal: NormalSequences,
        *,
        letters: bool,
        trusting: bool = False,
        cases: Cases | None = None,
        habits: Habits | None = None,
    ) -> tuple[Array, Learner, Judgement | None]:
        """Returns the held-out score of each item's order, and what it takes to explain the items.

        If the items are `cases`, their habits are learnt too; or these `habits` are kept.
        """
        rate = share("false_alarm_rate", self.false_alarm_rate)
        check_jobs(self.n_jobs)
        draws = generator(self.random_state)
        if not len(normal.variants):
            raise InputError("there are no normal sequences to learn from")
        windows = self._window_scorer(normal.variants)
        neighbours = NO_NEIGHBOURS if trusting else neighbours_of(normal)
        learner = Learner(normal, neighbours, draws, self.n_jobs, trusting=trusting)
        profile, by_variant = learner.learn(censor=not (trusting or windows))
        if windows:
            folds = Folds(len(normal.variants), neighbours, _WINDOW_FOLDS, draws)
            by_variant = windows.held_out_scores(folds, normal.copies, self.n_jobs)
        scores, is_suspect = by_variant[normal.variant_of], learner.copies[normal.variant_of] == 0
        whole, judgement = scores, None
        if cases and not windows:
            learnt = Habits.learn(cases, normal.alphabet, scores, ~is_suspect, normal.recurring)
            habits, judgement = learnt or (None, None)
        elif habits:
            habits = None if windows else habits.beside(scores[~is_suspect])
        if habits:
            whole = np.maximum(scores, habits.held_out_scores)
            is_suspect = is_suspect | habits.is_suspect
        self._calibrate(whole, rate, is_suspect, normal.is_genuine, neighbours.reach)
        surely_self = by_variant[learner.copies >= SURELY_SELF]
        self.threshold_ = float(surely_self.max(initial=self.threshold_))
        self._profile, self._windows, self.letters_ = profile, windows, letters
        self._habits = habits
        return scores, learner, judgement

    def _window_scorer(self, normal: Sequences) -> WindowScorer | None:
        if self.n is None and self.r is None and self.rule == "contiguous":
            return None
        if self.n is None or self.r is None:
            raise InputError("the paper's scores need both n and r; the default needs neither")
        return WindowScorer(normal, *check_matching(self.n, self.r, self.rule))

    def _state(self) -> State:
        self._check_fitted()
        windows = self._windows
        matching = [windows.n, windows.r, windows.rule] if windows else None
        own = {"letters": self.letters_, "windows": matching}
        own |= prefixed("habits", self._habits.state()) if self._habits else {}
        return self._profile.state() | self._calibration() | own

    def _restore(self, state: State) -> None:
        self._profile, matching = Profile.restored(state), state["windows"]
        variants = self._profile.normal.variants
        self._windows = WindowScorer(variants, *check_matching(*matching)) if matching else None
        self.letters_ = bool(state["letters"])
        habits, items = part_of(state, "habits"), len(self._profile.normal.variant_of)
        self._habits = Habits.restored(habits, items) if habits else None
        self._restore_calibration(state)


def learnt_on_trust(model: SequenceModel, sequences: Sequences, *, letters: bool) -> SequenceModel:
    """Fit `model` so that each of the `sequences` is self, however rare. Order is ignored."""
    model._learn(NormalSequences.of(sequences), letters=letters, trusting=True)
    return model
