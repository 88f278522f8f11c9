"""The lines of a log that share an id, as a sequence of templates."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, NoReturn, Self

import numpy as np

from paratope.data.model import restored_like, state_of
from paratope.data.sequences import Sequences
from paratope.data.templates.layout import LineLayout
from paratope.data.templates.lines import LogLines, pattern_of, patterns_of
from paratope.data.templates.mining import mined, texts_of
from paratope.detect.check.verdict import Checker, Verdict
from paratope.detect.logs.known import KnownTemplates
from paratope.detect.logs.profile import Matched
from paratope.detect.logs.session_ids import ids_in, likeliest_id
from paratope.detect.logs.session_lines import MOST_KEPT_BYTES, SessionLines, WrittenSessions
from paratope.detect.logs.session_reasons import RareAlarms, ScoredSessions
from paratope.detect.scorer import ExplainingDetector, Scorer
from paratope.detect.sequences.explain import SequenceExplanation
from paratope.detect.sequences.model import SequenceModel
from paratope.detect.sequences.scorer import SequenceScorer
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.errors import InputError
from paratope.runtime.parameters import Seed
from paratope.runtime.state import State, part_of, prefixed

#: The id is chosen on so many of the first lines.
_TELLING_LINES = 20_000


class Sessions(NamedTuple):
    """In the order of their first lines."""

    ids: list[str]
    sequences: Sequences
    #: For each session, the index of its last line; and how many lines had no id.
    last_lines: Array
    strays: int


@dataclass(frozen=True, eq=False)
class SessionReader:
    known: KnownTemplates
    pattern: re.Pattern[str]
    ignored: list[re.Pattern[str]]
    n_jobs: int | None

    def read(self, batches: Iterable[LogLines]) -> Sessions:
        """A line with several ids belongs to each of their sessions."""
        sessions, tokens = (defaultdict[str, int](count().__next__) for _ in range(2))
        owners, places, codes, before = array("q"), array("q"), [np.arange(0)], 0
        ignored, kept, kept_bytes = 0, [], 0
        for batch in batches:
            lines, first = batch.ignoring(self.ignored), len(places)
            pairs = zip(lines.texts(), lines.is_ignored.tolist(), strict=True)
            for place, (text, is_ignored) in enumerate(pairs, before):
                for found in () if is_ignored else ids_in(self.pattern, text):
                    owners.append(sessions[found])
                    places.append(place)
            own, texts = self._templates(lines[np.array(places[first:], int) - before])
            codes.append(np.array([tokens[text] for text in texts], int)[own])
            before += len(lines)
            ignored += int(lines.is_ignored.sum())
            if kept_bytes <= MOST_KEPT_BYTES:
                kept.append(lines)
                kept_bytes += len(lines.data)
        order = np.argsort(owners, kind="stable")
        offsets = offsets_of(np.bincount(np.array(owners, int)))
        values, ordered = (
            np.concatenate(codes)[order].astype(np.int32),
            np.array(places, int)[order],
        )
        written = SessionLines(kept, ordered, self.known.layout, self.pattern)
        sequences = WrittenSessions(values, offsets, list(tokens), written)
        last_lines = ordered[offsets[1:] - 1]
        strays = before - ignored - len(np.unique(places))
        return Sessions(list(sessions), sequences, last_lines, strays)

    def _templates(self, lines: LogLines) -> tuple[Array, list[str]]:
        """A new line stands for itself, with its variables left out."""
        read = self.known.layout.read(lines, n_jobs=self.n_jobs)
        matched = Matched.of(self.known, lines, read, self.n_jobs)
        firsts = np.unique(matched.form_ids, return_index=True)[1]
        own = texts_of(lines, matched.forms, read.lines["message"][firsts])
        pairs = zip(matched.templates[firsts].tolist(), own, strict=True)
        return matched.form_ids, [self.known.texts[t] if t >= 0 else text for t, text in pairs]


@dataclass(eq=False)
class _SessionScorer(Scorer[SequenceExplanation]):
    scorer: SequenceScorer
    reader: SessionReader
    rare: RareAlarms

    def score(self, items: object) -> ScoredSessions:
        sequences = self.checked(items)
        scored = self.scorer.score(sequences)
        return ScoredSessions(scored, sequences, self.rare, self.reader.known.texts)

    def checked(self, items: object) -> Sequences:
        if isinstance(items, Sequences):
            return items
        return self.reader.read([LogLines.of(items)]).sequences


class SessionModel(ExplainingDetector[SequenceExplanation]):
    """Learns the sessions of a normal log, and scores those of another.

    A session is the lines that share an id, such as that of a request. It is judged as a sequence
    of templates, as `SequenceDetector` judges tokens. Every method takes the raw lines of a whole
    log, and answers for each session in the order of `sessions`.

    Parameters
    ----------
    session
        A regular expression for the id, which is its first group if it has one. With ``"auto"``,
        it is the shape of token whose values tie the most templates together.
    ignore
        Regular expressions. A line in which one is found belongs to no session.
    false_alarm_rate
        The share of new normal sessions that may be called anomalies. A session with an alarming
        line that under 1% of the normal ones have is an anomaly besides.
    random_state, n_jobs
        As for `SequenceDetector`.

    Attributes
    ----------
    pattern_
        The regular expression for the id.

    Examples
    --------
    >>> from paratope import SessionDetector
    >>> steps = ("opened the order", "charged the card for", "shipped")
    >>> normal = [f"{step} order-{number}" for number in range(1000, 2000) for step in steps]
    >>> detector = SessionDetector().fit(normal)
    >>> new = [*normal[:3], "opened the order order-900", "shipped order-900"]
    >>> dict(zip(detector.sessions(new), detector.predict(new).tolist()))
    {'order-1000': 1, 'order-900': -1}
    """

    item_kind = "sessions"

    def __init__(
        self,
        *,
        session: str = "auto",
        ignore: Sequence[str] = (),
        false_alarm_rate: float = 0.002,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.session = session
        self.ignore = ignore
        self.false_alarm_rate = false_alarm_rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: object, y: object = None) -> Self:
        """Learn self from the sessions in the normal lines `X`. `y` is ignored."""
        self.fit_scored(X)
        return self

    def fit_scored(self, X: object) -> ScoredSessions:
        is_read = isinstance(X, Sequences) and hasattr(self, "_known")
        sequences = Sequences.of(X) if is_read else learn_to_read(self, LogLines.of(X)).sequences
        detector = self._unfitted()
        # Without the lines themselves, which a model must not hold.
        scored = detector.fit_scored(
            Sequences(sequences.values, sequences.offsets, sequences.tokens)
        )
        self._adopt(detector, RareAlarms.among(sequences, self._alarming))
        return ScoredSessions(scored, sequences, self._rare, self._known.texts)

    def sessions(self, X: object) -> dict[str, list[str]]:
        """For each id in the lines `X`, the templates of its lines."""
        self._check_fitted()
        ids, sequences, *_ = reader_of(self).read([LogLines.of(X)])
        return {name: list(sequences.item(index)) for index, name in enumerate(ids)}

    def scorer(self) -> _SessionScorer:
        self._check_fitted()
        self._detector.n_jobs = self.n_jobs
        return _SessionScorer(self._detector.scorer(), reader_of(self), self._rare)

    def stream_scorer(self) -> NoReturn:
        raise InputError("a stream does not say when a session has ended, so a monitor takes none")

    def checker(self) -> Checker:
        self._check_fitted()
        return self._detector.checker()

    def check(self, X: object) -> Verdict:
        """Whether the sessions of `X` as a whole are like the normal ones."""
        return super().check(self.scorer().checked(X))

    def _unfitted(self) -> SequenceModel:
        return SequenceModel(
            false_alarm_rate=self.false_alarm_rate,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )

    def _adopt(self, detector: SequenceModel, rare: RareAlarms) -> None:
        self._detector, self._rare, self.threshold_ = detector, rare, detector.threshold_
        self.false_alarm_rate_, self.suspects_ = detector.false_alarm_rate_, detector.suspects_
        self.normal_scores_ = detector.normal_scores_

    def _state(self) -> State:
        self._check_fitted()
        parts = prefixed("sequences", state_of(self._detector))
        parts |= prefixed("log", self._known.state())
        return parts | {
            "pattern": self.pattern_,
            "rare": self._rare.counts,
            "sessions": self._rare.sessions,
        }

    def _restore(self, state: State) -> None:
        self._known = KnownTemplates.restored(part_of(state, "log"))
        self.pattern_ = pattern_of("session", state["pattern"]).pattern
        counts = {token: int(count) for token, count in state["rare"].items()}
        self._alarming = set(counts)
        detector = restored_like(self._unfitted(), part_of(state, "sequences"))
        self._adopt(detector, RareAlarms(counts, int(state["sessions"])))


def reader_of(model: SessionModel) -> SessionReader:
    ignored = patterns_of("ignore", model.ignore)
    return SessionReader(model._known, re.compile(model.pattern_), ignored, model.n_jobs)


def learn_to_read(model: SessionModel, lines: LogLines) -> Sessions:
    """Give `model` the templates and the id of a normal log. Returns the sessions for its `fit`."""
    stated = None if model.session == "auto" else pattern_of("session", model.session)
    layout = LineLayout.of(lines)
    records = layout.read(lines, n_jobs=model.n_jobs).lines
    found = mined(lines, layout, records, model.n_jobs)
    pattern = stated or likeliest_id(
        lines[:_TELLING_LINES].texts(), found.ids[:_TELLING_LINES].tolist()
    )
    model._known, model.pattern_ = KnownTemplates(layout, found.texts, found.forms), pattern.pattern
    model._alarming = {found.texts[each] for each in np.unique(found.ids[records["alarm"] > 0])}
    sessions = reader_of(model).read([lines])
    if not sessions.ids:
        raise InputError(f"no line has an id that matches {pattern.pattern!r}")
    return sessions
