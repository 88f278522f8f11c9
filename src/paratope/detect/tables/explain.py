"""Why a row is foreign: the columns whose repair would bring it closest to self."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from paratope.data.axes import Axes
from paratope.data.frames import TEXT, Frame
from paratope.detect.base import Explanation
from paratope.detect.tables.normal import NormalRows
from paratope.detect.tables.profile import Profile
from paratope.detect.tables.prototypes import Prototypes
from paratope.geometry.affinity import add_squared_gaps, project
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import kernel, lanes
from paratope.runtime.parallel import chunks

MAX_CAUSES = 5
_CAUSES_IN_REASON = 3
_LEAST_SHARE = 0.4  # of the strongest cause
_SMALL_STEP = 0.01  # on a compressed axis
_RARE = 3.0  # the surprise of one value in twenty


@dataclass(frozen=True)
class Cause:
    """The row has `value` in `column`, where normal rows like it have `expected`.

    `strength` is from 0 to 1: about the share of the row's distance from self that is due to this
    column. It is 1 for a value that normal rows never have.
    """

    column: str
    value: Any
    expected: Any
    strength: float


@dataclass(frozen=True)
class RowExplanation(Explanation):
    #: The strongest first; at most five.
    causes: tuple[Cause, ...]


def findings(
    profile: Profile, normal: NormalRows, frame: Frame
) -> Iterator[tuple[str, tuple[Cause, ...]]]:
    """The reason and the causes of each row."""
    explainer = _Explainer(profile, normal)
    for part in chunks(frame.rows, 4096):
        yield from explainer.findings(frame[part])


class _Explainer:
    def __init__(self, profile: Profile, normal: NormalRows) -> None:
        self._profile, self._normal, self._schema = profile, normal, profile.schema
        self._spans = profile.axes.spans
        # Changing a column moves a whitened point within the span of that column's axes.
        factors = [np.linalg.qr(profile.whitening[:, span]) for span in self._spans]
        self._turn = np.hstack([basis for basis, _ in factors]).T
        self._repairs = [np.linalg.pinv(triangle) for _, triangle in factors]
        self._turned_prototypes = project(profile.whitened.points.T, self._turn)

    def findings(self, frame: Frame) -> Iterator[tuple[str, tuple[Cause, ...]]]:
        matrix, is_stray = self._schema.encode_leniently(frame)
        is_new = self._normal.is_new(matrix) | is_stray
        strengths, expected, is_just_rare = self._blame(matrix, is_new)
        positions = self._schema.locate(frame)
        unseen = {
            index: frame.column(positions[index])
            for index, column in enumerate(self._schema.columns)
            if (column.kind == TEXT and is_new[index].any()) or is_stray[index].any()
        }
        ranking = np.argsort(-strengths, axis=0, kind="stable")[:MAX_CAUSES].T.tolist()
        for row, indices in enumerate(ranking):
            causes, clauses = [], []
            least = max(_LEAST_SHARE * strengths[indices[0], row], 1e-9)
            for index in (index for index in indices if strengths[index, row] >= least):
                column = self._schema.columns[index]
                value: Any
                if is_stray[index, row] or (column.kind == TEXT and is_new[index, row]):
                    value = column.text_of(unseen[index][row])
                else:
                    value = column.decode(matrix[index, row])
                usual = column.decode(expected[index, row])
                causes.append(Cause(column.name, value, usual, float(strengths[index, row])))
                clauses.append(
                    f"{column.name} is {_show(value, 6)}, which is not a {column.kind}"
                    if is_stray[index, row]
                    else _clause(causes[-1], is_new[index, row], is_just_rare[index, row])
                )
            yield "; ".join(clauses[:_CAUSES_IN_REASON]), tuple(causes)

    def _blame(self, matrix: Array, is_new: Array) -> tuple[Array, Array, Array]:
        """For each cell: its strength as a cause, its expected value, and whether it fits the rest
        of its row, so that only its rarity counts against it."""
        profile, axes = self._profile, self._profile.axes
        plain, compressed, surprises = profile.place(matrix)
        whitened = project(compressed, profile.whitening)
        turned = project(whitened, self._turn)
        by_plain, _ = _gains(plain, profile.plain, plain, profile.plain.points.T, axes)
        by_whitened, gaps = _gains(
            whitened, profile.whitened, turned, self._turned_prototypes, axes
        )
        expected, fits = np.empty(matrix.shape), np.empty(matrix.shape, bool)
        for index, span in enumerate(self._spans):
            steps = project(gaps[span], self._repairs[index])
            expected[index] = axes.cells_at(index, compressed[span] + steps)
            fits[index] = abs(steps).max(axis=0) < _SMALL_STEP
        expected = np.where(self._normal.is_whole[:, None], expected.round(), expected)
        fits = (fits | (expected == matrix)) & ~is_new
        expected = np.where(fits, axes.usual_cells[:, None], expected)
        expected[self._normal.is_empty] = np.nan
        rarity = surprises / np.maximum(profile.rarity.max(axis=1, keepdims=True), 1e-6)
        strengths = np.where(fits, 0, 0.45 * (by_plain + by_whitened))
        strengths += np.where(fits & (surprises < _RARE), 0, 0.09 * rarity)
        strengths = np.where(np.isnan(matrix), 0.5 * rarity**4, strengths)
        return np.where(is_new, 1.0, strengths), expected, fits


def _clause(cause: Cause, is_new: bool, is_just_rare: bool) -> str:
    value, usual = _show(cause.value, 6), _show(cause.expected, 6 if is_new else 3)
    if is_new or is_just_rare:
        how = "never seen" if is_new else "rare"
        return f"{cause.column} is {value}, {how} in normal rows (usually {usual})"
    usual = _show(cause.expected, 6) if usual == _show(cause.value, 3) else usual
    about = "" if isinstance(cause.expected, str | bool) else "about "
    return f"{cause.column} is {value}, where normal rows like it have {about}{usual}"


def _show(value: Any, digits: int) -> str:
    if value is None:
        return "missing"
    if isinstance(value, datetime):
        return str(value.date())
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f"'{value[:60]}'"
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def _gains(
    points: Array, prototypes: Prototypes, turned: Array, turned_prototypes: Array, axes: Axes
) -> tuple[Array, Array]:
    """For each column and item, the share of the squared distance to self that vanishes when the
    column is free to change; and for each turned axis, the way to the prototypes then near."""
    gains, gaps = np.empty((len(axes.low), points.shape[1])), np.empty(points.shape)
    a, b, c, d = map(np.ascontiguousarray, (points, prototypes.points.T, turned, turned_prototypes))
    slack = float(np.median(prototypes.reach)) ** 2 / 4
    _free_each_column(a, b, c, d, axes.first_axis, slack, gains, gaps)
    return gains, gaps


@kernel
def _free_each_column(
    points: Array,
    prototypes: Array,
    turned: Array,
    turned_prototypes: Array,
    first_axis: Array,
    slack: float,
    gains: Array,
    gaps: Array,
) -> None:
    width = prototypes.shape[1]
    squares, rest = np.empty(width), np.empty(width)
    for item in range(points.shape[1]):
        for lane in lanes(width):
            squares[lane] = 1e-12
        for axis in range(len(points)):
            add_squared_gaps(prototypes[axis], width, np.float64(points[axis, item]), squares)
        least = squares[squares.argmin()]
        for column in range(len(gains)):
            for lane in lanes(width):
                rest[lane] = squares[lane]
            for axis in range(first_axis[column], first_axis[column + 1]):
                value = np.float64(turned[axis, item])
                for lane in lanes(width):
                    rest[lane] -= (turned_prototypes[axis, lane] - value) ** 2
            nearest = rest[rest.argmin()]
            gains[column, item] = min(1 - nearest / least, 1.0)
            # Where the other columns say little, many prototypes tie, and their mean is expected.
            near = np.flatnonzero(rest <= nearest + slack)
            for axis in range(first_axis[column], first_axis[column + 1]):
                total = 0.0
                for prototype in near:
                    total += np.float64(turned_prototypes[axis, prototype])
                gaps[axis, item] = total / len(near) - turned[axis, item]
