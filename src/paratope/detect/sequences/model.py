"""The sequence detector's parameters, fitting and scoring."""

from typing import Any, Self

import numpy as np

from paratope.data.sequences import Alphabet, Sequences
from paratope.detect.scorer import ExplainingDetector
from paratope.detect.sequences.coded import distinct_sequences
from paratope.detect.sequences.explain import SequenceExplanation
from paratope.detect.sequences.profile import VIEWS, Profile
from paratope.detect.sequences.scorer import SequenceScorer
from paratope.detect.sequences.stream import SequenceStreamScorer
from paratope.detect.sequences.windows import WindowScorer
from paratope.repertoire.repertoire import check_matching
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import check_jobs
from paratope.runtime.parameters import Seed, generator, share
from paratope.runtime.state import State, array_in, require


class SequenceModel(ExplainingDetector[SequenceExplanation]):
    """Learns normal sequences, and scores others by how foreign they are.

    A sequence is a string of letters or a list of tokens, of any length. It is judged on its order,
    its worst stretch, its composition, its length and its unknown symbols. The scales and weights
    of these views come from the normal data alone. `anomaly_score` is higher for more foreign
    items; `score_samples` is its negative, and `predict` gives -1 for an anomaly.

    Parameters
    ----------
    false_alarm_rate
        The share of new normal items that may be called anomalies. Each distinct normal item counts
        once, so where normal items repeat exactly, the real rate is lower.
    n, r, rule
        Give `n` and `r` for the exact scores of Elberfeld and Textor (2011) instead: the mean, over
        sliding windows of `n` symbols, of log2(1 + matching detectors) for the rule
        ``"contiguous"``, or of the matching detectors for ``"chunk"``.
    random_state
        Decides which normal items are held out together, and which serve as prototypes.
    n_jobs
        Threads to work with; -1 for all cores. Scores do not depend on it.

    Attributes
    ----------
    threshold_
        An item is an anomaly when its `anomaly_score` is above this. `offset_` is its negative.
    alphabet_
        The symbols of the normal data.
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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn self from the normal sequences `X`. `y` is ignored."""
        batch = Sequences.of(X)
        return self._learn([batch], letters=batch.tokens is None)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add `X` to self. The result, and the time it takes, are those of `fit` on all of self."""
        if not hasattr(self, "threshold_"):
            return self.fit(X)
        return self._learn([self._profile.normal, self.scorer().checked(X)], letters=self.letters_)

    def scorer(self) -> SequenceScorer:
        self._check_fitted()
        return SequenceScorer(
            self._profile, self._windows, self.threshold_, self.letters_, self.n_jobs
        )

    def stream_scorer(self) -> SequenceStreamScorer:
        return SequenceStreamScorer(self.scorer(), self._scorer_learnt_from)

    def _scorer_learnt_from(self, sequences: Sequences) -> SequenceScorer:
        other = SequenceModel(false_alarm_rate=self.false_alarm_rate, n_jobs=1)
        return other.fit(sequences).scorer()

    @property
    def alphabet_(self) -> list[Any]:
        return list(self._profile.alphabet.symbols)

    @property
    def depth_(self) -> int:
        return self._profile.order.trie.max_depth

    @property
    def weights_(self) -> dict[str, float]:
        return dict(zip(VIEWS, self._profile.evidence.weight.tolist(), strict=True))

    def _learn(self, batches: list[Sequences], *, letters: bool) -> Self:
        rate = share("false_alarm_rate", self.false_alarm_rate)
        check_jobs(self.n_jobs)
        draws = generator(self.random_state)
        normal = distinct_sequences(*batches)
        if not len(normal):
            raise InputError("there are no normal sequences to learn from")
        windows = self._window_scorer(normal)
        profile, held_out = Profile.learn(normal, draws, self.n_jobs)
        self._calibrate(windows.held_out_scores(draws, self.n_jobs) if windows else held_out, rate)
        self._profile, self._windows, self.letters_ = profile, windows, letters
        return self

    def _window_scorer(self, normal: Sequences) -> WindowScorer | None:
        if self.n is None and self.r is None and self.rule == "contiguous":
            return None
        if self.n is None or self.r is None:
            raise InputError("the paper's scores need both n and r; the default needs neither")
        return WindowScorer(normal, *check_matching(self.n, self.r, self.rule))

    def _state(self) -> State:
        self._check_fitted()
        normal, windows = self._profile.normal, self._windows
        return (
            self._profile.state()
            | self._calibration()
            | {
                "letters": self.letters_,
                "alphabet": self._profile.alphabet.state(),
                "normal.codes": normal.values,
                "normal.offsets": normal.offsets,
                "windows": [windows.n, windows.r, windows.rule] if windows else None,
            }
        )

    def _restore(self, state: State) -> None:
        alphabet = Alphabet.restored(state["alphabet"]).symbols
        codes = array_in(state, "normal.codes", np.int32, below=len(alphabet))
        offsets = array_in(state, "normal.offsets", np.int64, below=len(codes) + 1)
        require(len(offsets) > 1 and (np.diff(offsets) >= 0).all(), "the normal sequences")
        require(offsets[0] == 0 and offsets[-1] == len(codes), "the normal sequences")
        normal, windows = Sequences(codes, offsets, alphabet), state["windows"]
        self._profile = Profile.restored(state, normal)
        self._windows = WindowScorer(normal, *check_matching(*windows)) if windows else None
        self.letters_ = bool(state["letters"])
        self._restore_calibration(state)
