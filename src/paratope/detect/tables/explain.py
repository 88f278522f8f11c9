"""Why a row is foreign, in words and as records."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from paratope.data.encoding import A_NUMBER, BOOLEAN, CODE, LEAST_IN_CLEAR, Column
from paratope.data.frames import TEXT, Frame
from paratope.detect.base import Explanation
from paratope.detect.tables.blame import Blame, Blamer
from paratope.detect.tables.expectations import ALL_ROWS, SIMILAR_ROWS
from paratope.detect.tables.summary import Summary, steps_to_score
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks

MAX_CAUSES = 5
_CAUSES_IN_REASON = 3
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


class _Expected(NamedTuple):
    """An `EXPECTATION` in Python's numbers."""

    surprise: float
    usual: float
    low: float
    high: float
    share: float
    by: float


def findings(
    summary: Summary, threshold: float, frame: Frame, scores: Array
) -> Iterator[tuple[str, tuple[Cause, ...]]]:
    """The reason and the causes of each row."""
    choose_engine(10 * steps_to_score(frame.rows, summary.axes))
    blamer = Blamer(summary, threshold)
    for part in chunks(frame.rows, min(max(16_384 // summary.axes, 32), 512)):
        matrix, is_stray = summary.schema.encode_leniently(frame[part])
        blame = blamer.blame(matrix, is_stray, scores[part])
        writer = _Writer(summary, frame[part], matrix, is_stray, blame)
        strengths = blame.strength.round(3)
        for row, ranking in enumerate(
            np.argsort(-strengths.T, kind="stable")[:, :MAX_CAUSES].tolist()
        ):
            found = [writer.cause(index, row) for index in ranking if strengths[index, row]]
            reason = "; ".join(clause for _, clause in found[:_CAUSES_IN_REASON])
            yield reason or _NO_CAUSE, tuple(cause for cause, _ in found)


class _Writer:
    def __init__(
        self, summary: Summary, frame: Frame, matrix: Array, is_stray: Array, blame: Blame
    ) -> None:
        self._summary, self._columns, self._blame = summary, summary.schema.columns, blame
        self._matrix, self._is_stray = matrix, is_stray
        # The model may know a text only by its hash, so it is quoted from the row.
        self._cells = {
            index: frame.column(position)
            for index, position in enumerate(summary.schema.locate(frame))
            if self._columns[index].kind == TEXT or is_stray[index].any()
        }

    def cause(self, index: int, row: int) -> tuple[Cause, str]:
        column, expected = self._columns[index], _Expected(*self._blame.expected[index, row].item())
        value, usual, ends = self._value(index, row), self._usual(index, expected), None
        is_constant = self._summary.census.is_constant[index]
        if column.kind != TEXT and column.form != BOOLEAN and usual is not None and not is_constant:
            ends = (column.decode(expected.low), column.decode(expected.high))
        cause = Cause(
            column.name, value, usual, round(float(self._blame.strength[index, row]), 3), ends
        )
        return cause, self._cell(index, row) + self._verdict(index, row, cause, expected)

    def _verdict(self, index: int, row: int, cause: Cause, expected: _Expected) -> str:
        column, rows = self._columns[index], self._rows(int(expected.by), row)
        usual = _show(column, cause.expected)
        if self._is_stray[index, row]:
            return f", which is not a {column.kind}"
        if cause.value is None:
            return ", which it hardly ever is in normal rows"
        if cause.usual_range:
            is_high = self._matrix[index, row] > expected.usual
            sides = ("early", "late") if isinstance(cause.value, datetime) else ("low", "high")
            low, high = (_show(column, end) for end in cause.usual_range)
            have = (
                f"usually have {usual}"
                if low == high
                else f"have about {usual} (usually {low} to {high})"
            )
            return f", too {sides[bool(is_high)]}: {rows} {have}"
        if self._blame.is_new[index, row]:
            if cause.expected is None:
                return ", never seen in normal rows"
            if expected.by == ALL_ROWS or column.kind != TEXT:
                return f", never seen in normal rows (usually {usual})"
            return f", never seen before: {rows} usually have {usual}"
        if (clash := self._blame.clash[index, row]) >= 0:
            other = self._cell(clash, row, " ")
            return f", which does not go with {other}"
        if cause.expected is None or cause.expected == cause.value:
            return f", which is rare in {rows}"
        return f", where {rows} usually have {usual}"

    def _value(self, index: int, row: int) -> Value:
        column = self._columns[index]
        if index in self._cells and (column.kind == TEXT or self._is_stray[index, row]):
            return column.text_of(self._cells[index][row])
        return column.decode(self._matrix[index, row])

    def _usual(self, index: int, expected: _Expected) -> Value:
        """Text is usual only if most rows have it, and is never one that the saved model hides."""
        column = self._columns[index]
        if column.kind == TEXT and not (
            expected.share > (0.7 if expected.by == SIMILAR_ROWS else 0.5)
            and self._summary.category_counts(index)[int(expected.usual)] >= LEAST_IN_CLEAR
        ):
            return None
        return column.decode(expected.usual)

    def _cell(self, index: int, row: int, verb: str = " is ") -> str:
        column = self._columns[index]
        return f"{column.name}{verb}{_show(column, self._value(index, row))}"

    def _rows(self, by: int, row: int) -> str:
        if by >= 0:
            return f"normal rows with {self._cell(by, row, ' ')}"
        return "normal rows" if by == ALL_ROWS else "normal rows like it"


def _show(column: Column, value: Value) -> str:
    if value is None:
        return "missing"
    if isinstance(value, datetime):
        return str(value.date())
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return (
            value[:60]
            if value == A_NUMBER or (column.form == CODE and value.isdecimal())
            else f"'{value[:60]}'"
        )
    return f"{value:.0f}" if 1e8 <= abs(value) < 1e15 else f"{value:.8g}"
