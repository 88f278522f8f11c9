"""What a table model keeps of its normal rows, so that a whole table can be checked against it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from paratope.data.encoding import Column, Schema
from paratope.data.frames import NUMBER, TEXT
from paratope.detect.check.numbers import Distribution
from paratope.detect.check.sample import RepeatCounts
from paratope.detect.tables.recurring import row_hashes
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.state import State, array_in, require

#: The places in a column's counts. What is unknown is a new category, or a word among numbers.
MISSING, UNKNOWN, FIRST_CATEGORY = 0, 1, 2
#: So many rows stay in memory, so that `partial_fit` in small steps is exact. They are never saved.
_KEPT_ROWS = 2000
_PAIRS = 2000


def counts_of(column: Column, cells: Array) -> Array:
    """An unknown category is negative in `cells`, and a word among numbers is infinite."""
    if column.kind != TEXT:
        return np.array([np.count_nonzero(np.isnan(cells)), np.count_nonzero(cells == np.inf)])
    places = np.fmax(np.maximum(cells, -1) + FIRST_CATEGORY, MISSING).astype(np.intp)
    return np.bincount(places, minlength=FIRST_CATEGORY + len(column.categories))


class ColumnBaseline(NamedTuple):
    counts: Array
    numbers: Distribution
    #: How many consecutive rows tell as much as one independent row, as in a sensor's readings.
    inertia: float
    #: The mean length of a run of one value, if values come back, as a weekday does; or else 0.
    run: float

    @classmethod
    def of(cls, column: Column, cells: Array) -> Self:
        values = _numbers_in(column, cells)
        return cls(counts_of(column, cells), Distribution.of(values), _inertia(values), _run(cells))

    def extended(self, column: Column, cells: Array) -> "ColumnBaseline":
        counts = counts_of(column, cells)
        counts[: len(self.counts)] += self.counts
        values = _numbers_in(column, cells)
        extended = self._replace(counts=counts, numbers=self.numbers.extended(values))
        if len(values) <= self.numbers.counts.sum():
            return extended
        return extended._replace(inertia=_inertia(values), run=_run(cells))


def _numbers_in(column: Column, cells: Array) -> Array:
    """Dates are left out, since they move on with time."""
    return cells[~np.isnan(cells)] if column.kind == NUMBER else cells[:0]


def _inertia(values: Array) -> float:
    """From how much more alike neighbours are than rows a little way apart. In a file that is
    sorted by another column, both are equally alike."""
    far = max(len(values) // 20, 10)
    if len(values) < 5 * far:
        return 1.0
    places = np.linspace(0, len(values) - far - 1, min(len(values) - far, _PAIRS)).astype(int)
    known = np.sort(values[places])
    here, near, apart = (known.searchsorted(values[places + lag]) for lag in (0, 1, far))
    steps = np.sign(near - here)
    if abs(steps.sum()) >= 0.6 * abs(steps).sum():  # the file is sorted by this column
        return 1.0
    return max(2 * float(np.square(apart - here).sum() / np.square(near - here).sum()) - 1, 1.0)


def _run(cells: Array) -> float:
    is_start = np.append(True, cells[1:] != cells[:-1])
    runs = np.count_nonzero(is_start)
    comes_back = runs <= len(cells) / 10 and runs > len(np.unique(cells[is_start]))
    # A rare value breaks up the usual one, which is no sign of runs.
    is_even = comes_back and np.median(np.diff(np.flatnonzero(is_start))) >= len(cells) / runs / 2
    return len(cells) / runs if is_even else 0.0


@dataclass(frozen=True, eq=False)
class TableBaseline:
    """It holds counts and round quantiles of each column alone: no row, and no text."""

    rows: int
    columns: list[ColumnBaseline]
    repeats: RepeatCounts
    _kept: Array | None = field(default=None, repr=False)

    @classmethod
    def of(cls, schema: Schema, matrix: Array) -> Self:
        columns = list(map(ColumnBaseline.of, schema.columns, matrix))
        kept = matrix.copy() if matrix.shape[1] <= _KEPT_ROWS else None
        return cls(matrix.shape[1], columns, _repeats(matrix), kept)

    def extended(self, schema: Schema, matrix: Array) -> "TableBaseline":
        """With more rows, of a schema that may have gained categories."""
        if self._kept is not None:
            return self.of(schema, np.hstack([self._kept, matrix]))
        columns = list(map(ColumnBaseline.extended, self.columns, schema.columns, matrix))
        repeats = self.repeats.joined(_repeats(matrix))
        return TableBaseline(self.rows + matrix.shape[1], columns, repeats)

    def without_rows(self) -> "TableBaseline":
        return replace(self, _kept=None)

    def state(self) -> State:
        counts, numbers, inertia, run = zip(*self.columns, strict=True)
        return {
            "rows": self.rows,
            "repeats": self.repeats.packed(),
            "counts": np.hstack(counts).astype(np.int64),
            "sizes": np.array([len(each.points) for each in numbers], np.int64),
            "points": np.hstack([each.points for each in numbers]),
            "bins": np.hstack([each.counts for each in numbers]),
            "order": np.array([inertia, run]),
        }

    @classmethod
    def restored(cls, state: State, schema: Schema) -> Self:
        def parts(name: str, dtype: type, sizes: Array, below: float | None) -> list[Array]:
            whole = array_in(state, name, dtype, (int(sizes.sum()),), below=below)
            return np.split(whole, offsets_of(sizes)[1:-1])

        width, rows = len(schema.columns), int(state["rows"])
        sizes = array_in(state, "sizes", np.int64, (width,), below=100)
        categories = np.array([len(column.categories) for column in schema.columns])
        counts = parts("counts", np.int64, categories + FIRST_CATEGORY, rows + 1)
        points = parts("points", np.float64, sizes, None)
        require(all(0 in each and (np.diff(each) > 0).all() for each in points), "the quantiles")
        numbers = map(Distribution, points, parts("bins", np.float64, 2 * sizes + 1, np.inf))
        inertia, run = array_in(state, "order", np.float64, (2, width), below=np.inf).tolist()
        require(rows and min(inertia) >= 1, "the summary of the normal rows")
        repeats = RepeatCounts.restored(state, "repeats")
        return cls(rows, list(map(ColumnBaseline, counts, numbers, inertia, run)), repeats)


def _repeats(matrix: Array) -> RepeatCounts:
    return RepeatCounts.of(np.unique(row_hashes(matrix), return_counts=True)[1])
