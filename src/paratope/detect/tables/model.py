"""The table detector's parameters, fitting and scoring."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Self

import numpy as np

from paratope.data.bookkeeping import learn_features
from paratope.data.encoding import HasSchema, Schema
from paratope.data.frames import TEXT, Frame
from paratope.data.rows import PackedRows
from paratope.detect.calibration import threshold_for
from paratope.detect.check.baseline import TableBaseline
from paratope.detect.check.tables import TableChecker, table_verdict
from paratope.detect.check.verdict import Verdict
from paratope.detect.scorer import ExplainingDetector
from paratope.detect.tables.census import Counts, count_bins, rebinned
from paratope.detect.tables.explain import RowExplanation
from paratope.detect.tables.learning import POOL, Learnt, TableLearner
from paratope.detect.tables.recurring import Recurring
from paratope.detect.tables.scorer import ScoredRows, TableScorer
from paratope.detect.tables.stand_ins import draw_stand_ins
from paratope.detect.tables.stream import TableStreamScorer
from paratope.detect.tables.summary import Summary
from paratope.detect.tables.trust import NORMAL, PROVEN, UNKNOWN, Trust
from paratope.runtime.arrays import Array
from paratope.runtime.parallel import check_jobs, serial_blas
from paratope.runtime.parameters import Seed, generator, share
from paratope.runtime.state import State, part_of, prefixed

#: So many rows stay in memory for `partial_fit`. They are never saved.
_KEPT_ROWS = 2 * POOL


def _allowing_for_suspects(learnt: Learnt, rate: float) -> float:
    """A least threshold for rates below 1%, since suspects may be the far end of a normal tail.

    It is the one that all rows would set, but no further past that for 1% than a long tail goes.
    """
    scores, is_suspect = learnt.scores[learnt.is_genuine], learnt.is_suspect[learnt.is_genuine]
    usual = threshold_for(scores[~is_suspect], 0.01, int(is_suspect.sum()), learnt.reach)[0]
    farthest = usual + 2 * math.log(0.01 / rate)
    return min(farthest, threshold_for(scores, rate, reach=learnt.reach)[0])


class TableModel(ExplainingDetector[RowExplanation], HasSchema):
    """Learns the normal rows of a table, and scores others by how foreign they are.

    Takes arrays and pandas or polars frames, raw and unscaled, with text, dates and missing values.
    A row is judged by its distance to prototypes of self, by how well each cell fits the others and
    its category, by the rarity of its cells, and by values that self never has. `anomaly_score` is
    higher for more foreign rows; `score_samples` is its negative, and `predict` gives -1 for an
    anomaly.

    The normal rows may be dirty: those that are plainly foreign to the rest are not learnt. With no
    normal rows at all, `fit_score` ranks the rows of one table. A saved model holds no row.

    Named columns match in any order and letter case. Those that number, date or name the rows are
    left out; an array loses no column. Whole numbers that are codes, such as ports, are categories.

    Parameters
    ----------
    false_alarm_rate
        The share of new normal rows that may be called anomalies.
    ignore
        Names or positions of columns not to use.
    keep
        Names of columns to use as they are, even if they look like row numbers, timestamps,
        calendar periods, names or codes.
    random_state
        Decides which normal rows are held out together, and where prototypes start.
    n_jobs
        Threads to work with; -1 for all cores. Scores do not depend on it.

    Attributes
    ----------
    threshold_
        A row is an anomaly when its `anomaly_score` is above this. `offset_` is its negative.
    false_alarm_rate_
        The rate that the threshold keeps, which is higher than the one asked for if the normal rows
        are too few for that.
    suspects_
        The places of the normal rows that were plainly foreign to the rest, and so not learnt.
    left_out_
        The columns that were left out, each with what it was taken for.
    schema_
        The columns in use, with their kinds and categories.

    Examples
    --------
    >>> from paratope import TableDetector
    >>> import numpy as np
    >>> load = np.random.default_rng(0).uniform(0, 10, 500)
    >>> detector = TableDetector().fit(np.column_stack([load, 20 + 3 * load]))
    >>> detector.predict([[5, 35], [5, 45]]).tolist()
    [1, -1]
    """

    item_kind = "table"

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        ignore: Collection[str | int] = (),
        keep: Collection[str] = (),
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.ignore = ignore
        self.keep = keep
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: object, y: object = None) -> Self:
        """Learn self from the normal rows `X`. `y` is ignored."""
        self._fit(self._frame(X, fitting=True), NORMAL)
        return self

    def fit_scored(self, X: object) -> ScoredRows:
        frame = self._frame(X, fitting=True)
        scores = self._fit(frame, UNKNOWN)
        return ScoredRows(self.scorer(), frame, scores)

    def partial_fit(self, X: object, y: object = None) -> Self:
        """Add the rows `X` to self, and learn again. The first call settles the columns in use.

        `suspects_` then has places in this `X`. A loaded model holds no rows, so it first draws
        rows like those that it learnt.
        """
        if not hasattr(self, "threshold_"):
            return self.fit(X)
        frame, old, kept = self._frame(X), self._summary, self._kept
        if kept is None:
            count = min(old.census.rows, POOL)
            kept = draw_stand_ins(old, self.normal_scores_, count, generator(self.random_state))
        schema = old.schema.with_categories_of(frame)
        bins = rebinned(old.census.counts - count_bins(old.schema, kept), old.schema, schema)
        unlisted = Counts(bins, old.census.rows - kept.shape[1])
        added = schema.encode(frame)
        self._learn(schema, np.hstack([kept, added]), NORMAL, unlisted, old.recurring)
        self._baseline: TableBaseline = self._baseline.extended(schema, added)
        self.suspects_ = self.suspects_[self.suspects_ >= kept.shape[1]] - kept.shape[1]
        return self

    def scorer(self) -> TableScorer:
        self._check_fitted()
        return TableScorer(self._summary, self.threshold_, self._frame, self.n_jobs)

    def checker(self) -> TableChecker:
        self._check_fitted()
        return TableChecker(self, self.schema_, self._baseline)

    def check(self, X: object) -> Verdict:
        """Whether `X` as a whole is like the normal data: a record with `passed` and `changes`."""
        return table_verdict(self.checker(), self.scorer(), self._frame(X), self.left_out_)

    def stream_scorer(self) -> TableStreamScorer:
        return TableStreamScorer(self.scorer(), self._scorer_learnt_from)

    def _scorer_learnt_from(self, rows: PackedRows) -> TableScorer:
        schema = self.schema_.relearnt(rows)
        other = TableModel(false_alarm_rate=self.false_alarm_rate, n_jobs=1)
        other._learn(schema, schema.encode(rows), PROVEN)
        return other.scorer()

    @property
    def schema_(self) -> Schema:
        return self._summary.schema

    def _fit(self, frame: Frame, trust: Trust) -> Array:
        schema, matrix, left_out = learn_features(frame, self.ignore, self.keep, as_self=True)
        return self.learn_encoded(schema, matrix, left_out, trust)

    def learn_encoded(
        self, schema: Schema, matrix: Array, left_out: dict[str, str], trust: Trust = NORMAL
    ) -> Array:
        """As `fit`, from rows that `schema` has encoded. Changes `matrix`; returns their scores."""
        columns = list(schema.columns)
        for index, cells in enumerate(matrix):
            if columns[index].kind == TEXT:
                columns[index], codes = columns[index].salted()
                cells[:] = np.append(codes, np.nan)[np.nan_to_num(cells, nan=-1).astype(int)]
        scores = self._learn(replace(schema, columns=tuple(columns)), matrix, trust)
        self.left_out_, self._baseline = left_out, TableBaseline.of(self.schema_, matrix)
        return scores

    def _learn(
        self,
        schema: Schema,
        matrix: Array,
        trust: Trust,
        unlisted: Counts | None = None,
        recurring: Recurring | None = None,
    ) -> Array:
        rate = share("false_alarm_rate", self.false_alarm_rate)
        check_jobs(self.n_jobs)
        draws = generator(self.random_state)
        with serial_blas():
            learnt = TableLearner(schema, matrix, trust, draws, self.n_jobs, unlisted).learn()
        summary, scores = learnt.summary, learnt.scores
        if recurring:
            summary = replace(summary, recurring=summary.recurring.joined(recurring))
        self._calibrate(scores, rate, learnt.is_suspect, learnt.is_genuine, learnt.reach)
        self._summary = summary
        if rate < 0.01 and learnt.is_suspect.any():
            self.threshold_ = max(self.threshold_, _allowing_for_suspects(learnt, rate))
        self._kept: Array | None = matrix
        if len(scores) > _KEPT_ROWS:
            self._kept = matrix[:, np.sort(draws.choice(len(scores), _KEPT_ROWS, replace=False))]
        return scores

    def _state(self) -> State:
        self._check_fitted()
        own = {"left_out": self.left_out_} | prefixed("baseline", self._baseline.state())
        return self._summary.state() | own | self._calibration()

    def _restore(self, state: State) -> None:
        self._summary, self._kept = Summary.restored(state), None
        self._baseline = TableBaseline.restored(part_of(state, "baseline"), self.schema_)
        self.left_out_ = dict(state["left_out"])
        self._restore_calibration(state)
