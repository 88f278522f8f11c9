"""Why a row is foreign, in words and as records."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import numpy as np

from paratope.data.encoding import A_NUMBER, BOOLEAN, CODE, LEAST_IN_CLEAR, MIXED, Column
from paratope.data.frames import DATE, TEXT, Frame
from paratope.detect.base import Explanation
from paratope.detect.findings import LONGEST_PIECE
from paratope.detect.tables.blame import Blame, Blamer
from paratope.detect.tables.expectations import ALL_ROWS, SIMILAR_ROWS
from paratope.detect.tables.summary import Summary, steps_to_score
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks

MAX_CAUSES = 5
_CAUSES_IN_REASON = 3
#: The share of a category among similar rows is an estimate, so it must be well above half.
_MOST_OF_SIMILAR = 0.7
_NO_CAUSE = "no single cell is unusual, but together they are unlike normal rows"

Value = str | float | datetime | None


@dataclass(frozen=True)
class Cause:
    """The row has `value` in `column`, where comparable normal rows have `expected`.

    For a number or a date, `expected` is the middle of those rows, and about eight in ten of them
    lie in the `usual_range`. For text, it is what most of them have, or None if they differ.
    `strength` is from 0 to 1: about the share of the row's foreignness that is due to this cell.
    """

    column: str
    value: Value
    expected: Value
    strength: float
    usual_range: tuple[Value, Value] | None = None


@dataclass(frozen=True)
class RowExplanation(Explanation):
    #: The strongest first; at most five.
    causes: tuple[Cause, ...]


class _Blamed(NamedTuple):
    """A cell's part of the `Blame`, with its `EXPECTATION`."""

    column: int
    row: int
    strength: float
    is_new: bool
    clash: int
    usual: float
    low: float
    high: float
    share: float
    by: float


def findings(
    summary: Summary, blamer: Blamer, frame: Frame, scores: Array
) -> Iterator[tuple[str, tuple[Cause, ...]]]:
    """The reason and the causes of each row."""
    choose_engine(10 * steps_to_score(frame.rows, summary.axes))
    for part in chunks(frame.rows, min(max(16_384 // summary.axes, 32), 512)):
        matrix, is_stray = summary.schema.encode_leniently(frame[part])
        blame = blamer.blame(matrix, is_stray, scores[part])
        yield from _Writer(summary, frame[part], matrix, is_stray).findings(blame)


class _Writer:
    def __init__(self, summary: Summary, frame: Frame, matrix: Array, is_stray: Array) -> None:
        self._summary, self._columns = summary, summary.schema.columns
        self._matrix, self._is_stray = matrix, is_stray
        self._has_range = [
            column.kind != TEXT and column.form != BOOLEAN and not is_constant
            for column, is_constant in zip(self._columns, summary.census.is_constant, strict=True)
        ]
        # The model may know a text only by its hash, so it is quoted from the row.
        self._cells = {
            index: frame.column(position)
            for index, position in enumerate(summary.schema.locate(frame))
            if self._columns[index].kind == TEXT or is_stray[index].any()
        }

    def findings(self, blame: Blame) -> Iterator[tuple[str, tuple[Cause, ...]]]:
        strengths = blame.strength.round(3)
        ranking = np.argsort(-strengths.T, kind="stable")[:, :MAX_CAUSES]
        rows, ranks = np.nonzero(np.take_along_axis(strengths.T, ranking, axis=1))
        cells = (ranking[rows, ranks], rows)
        facts = (*cells, *(part[cells] for part in (strengths, blame.is_new, blame.clash)))
        expected = (blame.expected[name][cells] for name in _Blamed._fields[len(facts) :])
        blamed = map(_Blamed, *(values.tolist() for values in (*facts, *expected)))
        for count in np.bincount(rows, minlength=len(ranking)).tolist():
            own = list(islice(blamed, count))
            causes = tuple(map(self._cause, own))
            clauses = map(self._clause, own[:_CAUSES_IN_REASON], causes)
            yield "; ".join(clauses) or _NO_CAUSE, causes

    def _cause(self, cell: _Blamed) -> Cause:
        column, usual, ends = self._columns[cell.column], self._usual(cell), None
        if self._has_range[cell.column] and usual is not None:
            ends = (column.decode(cell.low), column.decode(cell.high))
        return Cause(column.name, self._value(cell.column, cell.row), usual, cell.strength, ends)

    def _clause(self, cell: _Blamed, cause: Cause) -> str:
        value = _show(self._columns[cell.column], cause.value)
        return f"{cause.column} is {value}, {self._verdict(cell, cause)}"

    def _verdict(self, cell: _Blamed, cause: Cause) -> str:
        column, rows = self._columns[cell.column], self._rows(int(cell.by), cell.row)
        usual = _show(column, cause.expected)
        if cell.is_new and self._is_stray[cell.column, cell.row]:
            return f"which is not a {column.kind}"
        if cause.value is None:
            return "which it hardly ever is in normal rows"
        if cause.usual_range:
            sides = ("early", "late") if column.kind == DATE else ("low", "high")
            side = sides[self._matrix.item(cell.column, cell.row) > cell.usual]
            low, high = _show(column, cause.usual_range[0]), _show(column, cause.usual_range[1])
            if low == high:
                return f"too {side}: {rows} usually have {usual}"
            return f"too {side}: {rows} have about {usual} (usually {low} to {high})"
        if cell.is_new:
            if cause.expected is None:
                return "never seen in normal rows"
            if cell.by == ALL_ROWS or column.kind != TEXT:
                return f"never seen in normal rows (usually {usual})"
            group = self._cell(int(cell.by), cell.row)
            return f"never seen in normal rows (those with {group} usually have {usual})"
        if cell.clash >= 0:
            return f"which does not go with {self._cell(cell.clash, cell.row)}"
        if cause.expected is None or cause.expected == cause.value:
            return f"which is rare in {rows}"
        return f"where {rows} usually have {usual}"

    def _value(self, index: int, row: int) -> Value:
        column = self._columns[index]
        if index in self._cells and (column.kind == TEXT or self._is_stray[index, row]):
            return column.text_of(self._cells[index][row])
        return column.decode(self._matrix.item(index, row))

    def _usual(self, cell: _Blamed) -> Value:
        """Text is usual only if most rows have it, and is never one that the saved model hides."""
        column = self._columns[cell.column]
        if column.kind == TEXT and not (
            cell.share > (_MOST_OF_SIMILAR if cell.by == SIMILAR_ROWS else 0.5)
            and self._summary.category_counts(cell.column)[int(cell.usual)] >= LEAST_IN_CLEAR
        ):
            return None
        return column.decode(cell.usual)

    def _cell(self, index: int, row: int) -> str:
        column = self._columns[index]
        if (value := self._value(index, row)) == A_NUMBER and column.form == MIXED:
            return f"a number in {column.name}"
        return f"{column.name} {_show(column, value)}"

    def _rows(self, by: int, row: int) -> str:
        if by >= 0:
            return f"normal rows with {self._cell(by, row)}"
        return "normal rows" if by == ALL_ROWS else "normal rows like it"


def _show(column: Column, value: Value) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e8 <= abs(value) < 1e15 else f"{value:.8g}"
    if isinstance(value, str):
        is_bare = value == A_NUMBER or (column.form == CODE and value.isdecimal())
        return value[:LONGEST_PIECE] if is_bare else f"'{value[:LONGEST_PIECE]}'"
    if isinstance(value, datetime):
        return str(value.date())
    return "missing" if value is None else str(value).lower()
