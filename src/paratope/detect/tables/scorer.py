"""Scores batches of rows, and explains chosen ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from paratope.data.frames import Frame
from paratope.detect.findings import Finding, Likeness
from paratope.detect.scorer import ScoredBatch, Scorer
from paratope.detect.tables.blame import Blamer
from paratope.detect.tables.excerpts import cells_of, likeness_of
from paratope.detect.tables.explain import RowExplanation, findings
from paratope.detect.tables.recurring import ORDINARY
from paratope.detect.tables.summary import Summary, steps_to_score
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks, parallel_map

#: A word among numbers puts its row this far above the threshold, like a value that is never seen.
_STRAY_EXCESS = 10.0


class ScoredRows(ScoredBatch[RowExplanation]):
    def __init__(self, scorer: "TableScorer", frame: Frame, scores: Array) -> None:
        self.scores, self.threshold = scores, scorer.threshold
        self._scorer, self._frame = scorer, frame

    def explanations(self, indices: Array) -> list[RowExplanation]:
        scores = self.scores[indices]
        stands_out = scores > min(self.threshold, ORDINARY)
        if not stands_out.any():  # which spares making the blamer, a matter of seconds if wide
            return [RowExplanation(score, False, "", ()) for score in scores.tolist()]
        scorer, rows = self._scorer, self._frame[indices[stands_out]]
        found = findings(scorer.summary, scorer.blamer, rows, scores[stands_out])
        return [
            RowExplanation(score, score > self.threshold, *(next(found) if is_odd else ("", ())))
            for score, is_odd in zip(scores.tolist(), stands_out.tolist(), strict=True)
        ]

    def likenesses(self, indices: Array) -> list[Likeness]:
        return list(map(likeness_of, self.explanations(indices)))

    def _illustrated(
        self, findings: list[Finding], whys: Sequence[RowExplanation], indices: Array, context: int
    ) -> list[Finding]:
        rows = self._scorer.summary.schema.records(self._frame[indices])
        return [
            found._replace(cells=cells_of(row, why))
            for found, row, why in zip(findings, rows, whys, strict=True)
        ]


@dataclass(eq=False)
class TableScorer(Scorer[RowExplanation]):
    summary: Summary
    threshold: float
    #: Checks what the caller gives, in the words of the model's interface.
    as_frame: Callable[[object], Frame]
    n_jobs: int | None

    @cached_property
    def blamer(self) -> Blamer:
        return Blamer(self.summary, self.threshold)

    def score(self, items: object) -> ScoredRows:
        frame, axes = self.as_frame(items), self.summary.axes
        choose_engine(steps_to_score(frame.rows, axes))
        spans = chunks(frame.rows, min(max((1 << 18) // axes, 2048), 16_384))
        parts = [(frame[span] if len(spans) > 1 else frame, span.start) for span in spans]
        scores = parallel_map(partial(_scores, self.summary, self.threshold), parts, self.n_jobs)
        return ScoredRows(self, frame, np.concatenate(scores))


def with_strays(scores: Array, is_stray: Array, threshold: float) -> Array:
    """The scores, raised for each row that has a stray word in its column of `is_stray`."""
    return np.where(is_stray.any(axis=0), np.maximum(scores, threshold) + _STRAY_EXCESS, scores)


def _scores(summary: Summary, threshold: float, part: tuple[Frame, int]) -> Array:
    matrix, is_stray = summary.schema.encode_leniently(*part)
    return with_strays(summary.scores(matrix), is_stray, threshold)
