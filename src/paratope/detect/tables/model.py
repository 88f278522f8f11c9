"""The table detector's parameters, fitting and scoring."""

import math
from collections.abc import Collection
from typing import Any, Self

import numpy as np

from paratope.data.bookkeeping import learn_features
from paratope.data.encoding import HasSchema, Schema
from paratope.data.rows import Rows
from paratope.detect.evidence import Evidence
from paratope.detect.scorer import ExplainingDetector
from paratope.detect.tables.explain import RowExplanation
from paratope.detect.tables.normal import NormalRows
from paratope.detect.tables.profile import VIEWS, Profile
from paratope.detect.tables.scorer import TableScorer
from paratope.detect.tables.stream import TableStreamScorer
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import check_jobs, chunks, parallel_map
from paratope.runtime.parameters import Seed, generator, share
from paratope.runtime.state import State, part_of, prefixed

#: For each of `VIEWS`, and then for novelty.
_LEAST_SPREAD = np.array([0.02, 0.02, 0.02, 0.02, 0.5, 0.001])
_HELD_OUT_ROWS = 3000


class TableModel(ExplainingDetector[RowExplanation], HasSchema):
    """Learns the normal rows of a table, and scores others by how foreign they are.

    Takes arrays and pandas or polars frames, raw and unscaled, with text, dates and missing values.
    A row is judged by positive selection in two shapespaces (its distance to prototypes of self,
    plain and whitened), by the rarity of its cells, and by values that self never has: an unseen
    category, or a new value in a constant column. `anomaly_score` is higher for more foreign rows;
    `score_samples` is its negative, and `predict` gives -1 for an anomaly.

    Named columns match in any order and letter case. Those that number, date or name the rows are
    left out; an array is taken as it is.

    Parameters
    ----------
    false_alarm_rate
        The share of new normal rows that may be called anomalies. Each distinct normal row counts
        once, so where normal rows repeat exactly, the real rate is lower.
    ignore
        Names or positions of columns not to use.
    keep
        Names of columns to use even if they look like row numbers, timestamps or names.
    random_state
        Decides which normal rows are held out together, and where prototypes start.
    n_jobs
        Threads to work with; -1 for all cores. Scores do not depend on it.

    Attributes
    ----------
    threshold_
        A row is an anomaly when its `anomaly_score` is above this. `offset_` is its negative.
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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn self from the normal rows `X`. `y` is ignored."""
        schema, matrix, left_out = learn_features(
            self._frame(X, fitting=True), self.ignore, self.keep
        )
        self._learn(NormalRows.of(schema, matrix, np.ones(matrix.shape[1])))
        self.left_out_ = left_out
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add the rows `X` to self, and learn again. The first call settles the columns in use."""
        if not hasattr(self, "threshold_"):
            return self.fit(X)
        frame, old = self._frame(X), self._normal
        schema = old.schema.with_categories_of(frame)
        matrix = np.hstack([old.matrix, schema.encode(frame)])
        self._learn(NormalRows.of(schema, matrix, np.append(old.copies, np.ones(frame.rows))))
        return self

    def scorer(self) -> TableScorer:
        self._check_fitted()
        return TableScorer(self._profile, self._normal, self._verdict, self._frame, self.n_jobs)

    def stream_scorer(self) -> TableStreamScorer:
        return TableStreamScorer(self.scorer(), self._scorer_learnt_from)

    def _scorer_learnt_from(self, rows: Rows) -> TableScorer:
        schema = self.schema_.relearnt(rows)
        other = TableModel(false_alarm_rate=self.false_alarm_rate, n_jobs=1)
        other._learn(NormalRows.of(schema, schema.encode(rows), np.ones(len(rows))), most_folds=3)
        return other.scorer()

    @property
    def threshold_(self) -> float:
        return self._verdict.threshold

    @threshold_.setter
    def threshold_(self, value: float) -> None:
        self._verdict = self._normal.verdict(self._evidence, float(value))

    @property
    def schema_(self) -> Schema:
        return self._normal.schema

    def _learn(self, normal: NormalRows, most_folds: int = 10) -> None:
        rate = share("false_alarm_rate", self.false_alarm_rate)
        check_jobs(self.n_jobs)
        count = normal.sample.shape[1]
        rows = normal.sample[:, generator(self.random_state).permutation(count)]
        choose_engine(rows.size * 300)
        # Rows are shuffled, so a fold can be a slice. Large tables need only a few of their folds.
        size = math.ceil(count / min(10 if count < _HELD_OUT_ROWS else 5, most_folds))
        folds = chunks(count, size)[: math.ceil(max(_HELD_OUT_ROWS, 30 / rate) / size)]

        def learn_without(fold: slice) -> tuple[Profile, Array]:
            kept = np.delete(rows, fold, axis=1) if count > 1 else rows
            profile = Profile.learn(normal.schema, kept)
            return profile, profile.measure(rows[:, fold])

        (profile, _), *others = parallel_map(learn_without, [slice(0, 0), *folds], self.n_jobs)
        novelty = normal.held_out_novelty(rows[:, : folds[-1].stop])
        held_out = np.vstack([np.hstack([measured for _, measured in others]), novelty])
        evidence = Evidence.of(held_out, _LEAST_SPREAD, np.ones(len(held_out)))
        self._normal, self._profile, self._evidence = normal, profile, evidence
        self._calibrate(evidence.score(held_out), rate)

    def _state(self) -> State:
        self._check_fitted()
        return (
            self._profile.state()
            | prefixed("normal", self._normal.state())
            | prefixed("evidence", self._evidence.state())
            | {"schema": self.schema_.state(), "left_out": self.left_out_}
            | self._calibration()
        )

    def _restore(self, state: State) -> None:
        schema = Schema.restored(state["schema"])
        self._normal = NormalRows.restored(part_of(state, "normal"), schema)
        self._profile = Profile.restored(state, schema)
        self._evidence = Evidence.restored(part_of(state, "evidence"), len(VIEWS) + 1)
        self.left_out_ = dict(state["left_out"])
        self._restore_calibration(state)
