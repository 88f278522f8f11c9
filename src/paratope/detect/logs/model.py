"""The log detector's parameters, fitting and scoring."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from paratope.data.templates.layout import LineLayout
from paratope.data.templates.lines import LogLines, patterns_of
from paratope.data.templates.mining import mined
from paratope.detect.base import Explanation
from paratope.detect.logs.check import LogChecker
from paratope.detect.logs.events import ALARM
from paratope.detect.logs.explain import LineExplanation, ScoredLines
from paratope.detect.logs.known import NEW
from paratope.detect.logs.profile import LogProfile
from paratope.detect.logs.scorer import LogScorer
from paratope.detect.logs.stream import LogStreamScorer
from paratope.detect.scorer import ExplainingDetector, StreamScorer
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import check_jobs
from paratope.runtime.state import State

#: In a log that is judged by itself, a template is normal if it has a quarter of the square root
#: of the lines, and at least so many. An alarming one needs this share of the lines.
_FEWEST_LINES, _ALARMING_SHARE = 3, 0.1


class LogModel(ExplainingDetector[LineExplanation]):
    """Learns the templates of a normal log, and scores each line of another.

    A score up to 1 is the share of a line's words that must change to make it a normal template,
    and above 0.15 the line is new. Numbers far outside their range, bursts, and regular lines that
    have stopped score from 0.5 to 1. Lines that are new and alarming score above 1, as do the stack
    traces below them. `anomaly_score` is higher for more foreign lines; `score_samples` is its
    negative, and `predict` gives -1 for an anomaly.

    It takes no `false_alarm_rate`. Most lines of a build occur once, so no share of them is a
    measure of what is new in the next.

    Parameters
    ----------
    ignore
        Regular expressions. A line in which one is found scores 0, as do those that continue it.
    n_jobs
        Threads to work with; -1 for all cores. Scores do not depend on it.

    Attributes
    ----------
    threshold_
        A line is an anomaly when its `anomaly_score` is above this. `offset_` is its negative.
    templates_
        The texts of the normal templates.

    Examples
    --------
    >>> from paratope import LogDetector
    >>> normal = [f"10:00:{second} INFO served /page/{second} in 12 ms" for second in range(10, 60)]
    >>> detector = LogDetector().fit(normal)
    >>> new = ["11:00:00 INFO served /home in 9 ms", "11:00:01 ERROR connection refused"]
    >>> detector.reasons(new)
    ['', "new and alarming: 'connection refused'"]
    >>> detector.check(new).passed
    False
    """

    item_kind = "log"
    #: A monitor reckons with this rate. Nothing is drawn at random.
    false_alarm_rate, random_state = 0.01, None

    def __init__(self, *, ignore: Sequence[str] = (), n_jobs: int | None = -1) -> None:
        self.ignore = ignore
        self.n_jobs = n_jobs

    def fit(self, X: object, y: object = None) -> Self:
        """Learn self from the normal lines `X`: strings, or an open text file. `y` is ignored."""
        lines = self._checked(X)
        self._adopt(LogProfile.learn(lines, LineLayout.of(lines), self.n_jobs))
        return self

    def fit_scored(self, X: object) -> ScoredLines:
        lines = self._checked(X)
        layout = LineLayout.of(lines)
        records = layout.read(lines, n_jobs=self.n_jobs).lines
        kinds = 4 * mined(lines, layout, records, self.n_jobs).ids + records["alarm"]
        counts = np.bincount(kinds)[kinds]
        needed = np.where(records["alarm"], _ALARMING_SHARE * len(lines), len(lines) ** 0.5 / 4)
        common = np.flatnonzero(counts >= np.maximum(needed, _FEWEST_LINES))
        self._adopt(LogProfile.learn(lines[common], layout, self.n_jobs, is_whole=False))
        batch = self.scorer().score(lines)
        # Within each tier, the rarer event comes first.
        leads = np.maximum.accumulate(np.where(batch.is_lead, np.arange(len(lines)), 0))
        is_rare = batch.is_anomalous & (counts[leads] < needed[leads])
        floors = np.where(batch.scores > ALARM, ALARM, NEW)
        lowered = floors + (batch.scores - floors) / (1 + np.log10(counts[leads]))
        batch.scores[is_rare] = lowered[is_rare]
        return batch

    def scorer(self) -> LogScorer:
        self._check_fitted()
        return LogScorer(self._profile, patterns_of("ignore", self.ignore), self.n_jobs)

    def stream_scorer(self) -> StreamScorer[Explanation]:  # type: ignore[override]
        return LogStreamScorer(self.scorer())

    def checker(self) -> LogChecker:
        self._check_fitted()
        return LogChecker(self)

    @property
    def templates_(self) -> list[str]:
        return list(self._profile.known.texts)

    def _checked(self, X: object) -> LogLines:
        check_jobs(self.n_jobs)
        patterns_of("ignore", self.ignore)
        if not (lines := LogLines.of(X)).data or lines.data.isspace():
            raise InputError("there are no normal lines to learn from")
        return lines

    def _adopt(self, profile: LogProfile) -> None:
        self._profile, self.threshold_, self.false_alarm_rate_ = profile, NEW, None
        self.suspects_ = np.arange(0)

    def _state(self) -> State:
        self._check_fitted()
        return self._profile.state()

    def _restore(self, state: State) -> None:
        patterns_of("ignore", self.ignore)
        self._adopt(LogProfile.restored(state))
