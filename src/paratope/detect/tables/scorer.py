"""Scores batches of rows, and explains chosen ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from paratope.data.frames import Frame
from paratope.detect.findings import Finding, Likeness
from paratope.detect.scorer import ScoredBatch, Scorer
from paratope.detect.tables.excerpts import cells_of, likeness_of
from paratope.detect.tables.explain import RowExplanation, findings
from paratope.detect.tables.normal import NormalRows
from paratope.detect.tables.profile import Profile
from paratope.detect.tables.scoring import Verdict
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks, parallel_map

#: A row that is average in every view scores 1.8. Up to this, nothing stands out to explain.
_ORDINARY = 2.3
#: A word among numbers puts its row this far above the threshold, like a value that is never seen.
_STRAY_EXCESS = 10.0


class ScoredRows(ScoredBatch[RowExplanation]):
    def __init__(self, scorer: "TableScorer", frame: Frame, scores: Array) -> None:
        self.scores, self.threshold = scores, scorer.verdict.threshold
        self._scorer, self._frame = scorer, frame

    def explanations(self, indices: Array) -> list[RowExplanation]:
        if not len(indices):
            return []
        found = findings(self._scorer.profile, self._scorer.normal, self._frame[indices])
        return [
            RowExplanation(score, score > self.threshold, *finding)
            if score > min(self.threshold, _ORDINARY)
            else RowExplanation(score, False, "", ())
            for score, finding in zip(self.scores[indices].tolist(), found, strict=True)
        ]

    def likenesses(self, indices: Array) -> list[Likeness]:
        return list(map(likeness_of, self.explanations(indices)))

    def _illustrated(
        self, findings: list[Finding], whys: Sequence[RowExplanation], indices: Array, context: int
    ) -> list[Finding]:
        rows = self._scorer.profile.schema.records(self._frame[indices])
        return [
            found._replace(cells=cells_of(row, why))
            for found, row, why in zip(findings, rows, whys, strict=True)
        ]


@dataclass(eq=False)
class TableScorer(Scorer[RowExplanation]):
    profile: Profile
    normal: NormalRows
    verdict: Verdict
    #: Checks what the caller gives, in the words of the model's interface.
    as_frame: Callable[[object], Frame]
    n_jobs: int | None

    def score(self, items: object) -> ScoredRows:
        frame, axes = self.as_frame(items), len(self.profile.axes)
        choose_engine(frame.rows * (1500 + 30 * axes))
        spans = chunks(frame.rows, min(max((1 << 18) // axes, 2048), 16_384))
        parts = [(frame[span] if len(spans) > 1 else frame, span.start) for span in spans]
        scores = parallel_map(partial(_scores, self.profile, self.verdict), parts, self.n_jobs)
        return ScoredRows(self, frame, np.concatenate(scores))


def with_strays(scores: Array, is_stray: Array, threshold: float) -> Array:
    """The scores, raised for each row that has a stray word in its column of `is_stray`."""
    return np.where(is_stray.any(axis=0), np.maximum(scores, threshold) + _STRAY_EXCESS, scores)


def _scores(profile: Profile, verdict: Verdict, part: tuple[Frame, int]) -> Array:
    matrix, is_stray = profile.schema.encode_leniently(*part)
    scores = profile.judge(verdict, np.ascontiguousarray(matrix.T))[:, 0]
    return with_strays(scores, is_stray, verdict.threshold)
