"""All that a table detector has learnt. It holds no row, and is what a model file keeps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from paratope.data.encoding import LEAST_IN_CLEAR, Schema
from paratope.detect.evidence import Evidence
from paratope.detect.tables.census import BINS_PER_UNIT, FIRST_CATEGORY, NUMBER_BINS, Census
from paratope.detect.tables.contexts import JUDGED, Contexts
from paratope.detect.tables.profile import TAIL, TableProfile
from paratope.detect.tables.recurring import Recurring, nothing_recurs
from paratope.detect.tables.scoring import VIEWS, score_rows
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in, part_of, prefixed, require, tuple_state

_NO_OFFSETS = np.empty((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Summary:
    schema: Schema
    census: Census
    profile: TableProfile
    #: What each column is like over all rows, for reasons.
    columns: Contexts
    recurring: Recurring
    evidence: Evidence

    @property
    def axes(self) -> int:
        return len(self.profile.scales.column)

    @property
    def model(self) -> tuple[TableProfile, Census, Recurring, Array]:
        """The first arguments of `score_rows`."""
        return self.profile, self.census, self.recurring, self.evidence.scales

    def scores(self, matrix: Array) -> Array:
        results = np.empty((matrix.shape[1], 1))
        score_rows(*self.model, np.ascontiguousarray(matrix), results, _NO_OFFSETS)
        return results[:, 0]

    def category_counts(self, index: int) -> Array:
        starts = self.census.starts
        return self.census.counts[starts[index] + FIRST_CATEGORY : starts[index + 1]]

    @cached_property
    def ends(self) -> Array:
        """For each column of numbers, the lowest and the highest bin that they fill, as places on
        its compressed axis."""
        scales = self.profile.scales
        ends, numbers = np.zeros((2, len(self.schema.columns))), scales.column[scales.category < 0]
        bins = self.census.starts[numbers, None] + 1 + np.arange(NUMBER_BINS)
        tails = self.profile.rarity[bins, TAIL].T
        is_filled = (tails < tails.max(axis=0)) | (tails == tails.min(axis=0))
        ends[:, numbers] = (
            is_filled.argmax(axis=0),
            NUMBER_BINS - 1 - is_filled[::-1].argmax(axis=0),
        )
        return (ends - NUMBER_BINS / 2) / BINS_PER_UNIT

    def unwhitened(self, points: Array) -> Array:
        """The points of the compressed space that have these places in the whitened one."""
        return self._unwhitening @ points

    @cached_property
    def _unwhitening(self) -> Array:
        whitening = self.profile.whitening.as_matrix()
        try:
            return np.linalg.inv(whitening)
        except np.linalg.LinAlgError:  # no learnt one is singular, but one from a file may be
            return np.zeros_like(whitening)

    def state(self) -> State:
        columns = (
            column.concealed(self.category_counts(index) < LEAST_IN_CLEAR)
            if column.categories
            else column
            for index, column in enumerate(self.schema.columns)
        )
        parts = ("census", "profile", "columns", "recurring")
        state = {"schema": replace(self.schema, columns=tuple(columns)).state()}
        for part in parts:
            state |= prefixed(part, tuple_state(getattr(self, part)))
        return state | prefixed("evidence", self.evidence.state()) | {"knees": self.evidence.knee}

    @classmethod
    def restored(cls, state: State) -> Self:
        schema = Schema.restored(state["schema"])
        profile = TableProfile.restored(part_of(state, "profile"), schema)
        columns = Contexts.restored(part_of(state, "columns"), profile.scales)
        require(columns.pairs[:, JUDGED].tolist() == [*range(len(schema.columns))], "the columns")
        knees = array_in(state, "knees", np.float64, (len(VIEWS),))
        require((knees > 0).all(), "the scales of the evidence")
        return cls(
            schema,
            Census.restored(part_of(state, "census"), schema),
            profile,
            columns,
            Recurring.restored(part_of(state, "recurring"), len(schema.columns)),
            replace(Evidence.restored(part_of(state, "evidence"), len(VIEWS)), knee=knees),
        )


def measure(profile: TableProfile, census: Census, matrix: Array) -> Array:
    """A row for each of `VIEWS`."""
    results, none = np.empty((matrix.shape[1], 1 + len(VIEWS))), nothing_recurs(len(matrix))
    matrix = np.ascontiguousarray(matrix)
    score_rows(profile, census, none, np.empty((0, 4)), matrix, results, _NO_OFFSETS)
    return results[:, 1:].T


def steps_to_score(rows: int, axes: int) -> int:
    """See `choose_engine`."""
    return rows * (60 + 4 * axes) + 300 * axes
