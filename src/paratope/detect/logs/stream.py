"""The log detector as a monitor uses it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from paratope.data.templates.lines import LogLines
from paratope.data.templates.words import END
from paratope.detect.base import Explanation
from paratope.detect.logs import events
from paratope.detect.logs.known import NEW
from paratope.detect.logs.profile import LogProfile
from paratope.detect.logs.scorer import LogScorer, judged_alone
from paratope.detect.scorer import Packed, StreamBatch, StreamScorer
from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.state import State, array_in, require

_EPITOPE_SIZE = 256


@dataclass(frozen=True, eq=False)
class JudgedLines:
    """Lines with their verdicts. These depend on the lines before, so they are made on arrival."""

    texts: list[str]
    scores: Array
    reasons: list[str]

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, indices: Array) -> "JudgedLines":
        texts, reasons = (
            [each[i] for i in indices.tolist()] for each in (self.texts, self.reasons)
        )
        return JudgedLines(texts, self.scores[indices], reasons)

    def followed_by(self, others: Sequence["JudgedLines"]) -> "JudgedLines":
        parts = [self, *others]
        return JudgedLines(
            list(chain.from_iterable(part.texts for part in parts)),
            np.concatenate([part.scores for part in parts]),
            list(chain.from_iterable(part.reasons for part in parts)),
        )

    def state(self) -> State:
        return {"texts": self.texts, "scores": self.scores, "reasons": self.reasons}

    def restored(self, state: State) -> "JudgedLines":
        texts, reasons = (list(map(str, state[name])) for name in ("texts", "reasons"))
        require(len(texts) == len(reasons), "the kept lines")
        return JudgedLines(texts, array_in(state, "scores", np.float64, (len(texts),)), reasons)


class StreamedLines(StreamBatch[Explanation]):
    def __init__(self, profile: LogProfile, lines: JudgedLines, scores: Array) -> None:
        super().__init__(scores, NEW)
        self._layout, self._lines = profile.known.layout, lines

    def explanations(self, indices: Array) -> list[Explanation]:
        pairs = zip(indices.tolist(), self.scores[indices].tolist(), strict=True)
        return [Explanation(score, score > NEW, self._lines.reasons[i]) for i, score in pairs]

    def epitopes(self, indices: Array) -> Array:
        """The words of each line, hashed to a unit vector."""
        epitopes = np.zeros((len(indices), _EPITOPE_SIZE), np.float32)
        if len(indices):
            read = self._layout.read(LogLines.of(self._lines.take(indices).texts), words=True)
            owners = np.repeat(np.arange(len(indices)), read.lines["words"])
            hashes = scrambled(read.words["hash"].astype(np.uint64))
            weights = np.where(hashes >> np.uint64(63), 1, -1) * np.where(
                read.words["hash"] == END, 0.1, 1
            )
            np.add.at(epitopes, (owners, hashes % np.uint64(_EPITOPE_SIZE)), weights)
        return epitopes / np.linalg.norm(epitopes, axis=1, keepdims=True)


class LogStreamScorer(StreamScorer[Explanation]):
    """It follows one stream: `pack` takes its lines in order."""

    threshold, epitope_size = NEW, _EPITOPE_SIZE

    def __init__(self, scorer: LogScorer) -> None:
        self._scorer, self._lock = scorer, threading.Lock()

    def pack(self, items: object) -> JudgedLines:
        if isinstance(items, JudgedLines):
            return items
        lines = LogLines.of(items)
        with self._lock:
            batch = self._scorer.score(lines)
        reasons, foreign = np.full(len(lines), "", object), np.flatnonzero(batch.is_anomalous)
        reasons[foreign] = batch.reasons(foreign)
        return JudgedLines(lines.texts(), batch.scores, reasons.tolist())

    def score(self, items: object) -> StreamedLines:
        lines = self.pack(items)
        return StreamedLines(self._scorer.profile, lines, lines.scores)

    def relearnt(self, items: Packed) -> "LogStreamScorer":
        lines, layout = LogLines.of(self.pack(items).texts), self._scorer.profile.known.layout
        return _AcquiredScorer(LogScorer(LogProfile.learn(lines, layout, 1, is_whole=False), (), 1))


class _AcquiredScorer(LogStreamScorer):
    """It sees only some lines of the stream, so it judges each alone."""

    def score(self, items: object) -> StreamedLines:
        lines, profile = self.pack(items), self._scorer.profile
        causes, scores, _ = judged_alone(profile, profile.match(LogLines.of(lines.texts), 1))
        return StreamedLines(profile, lines, scores + events.ALARM * (causes >= events.RAISED))
