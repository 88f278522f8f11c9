"""Distances between points that are rows, and searches that hold no table of all pairs."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine, helper, kernel, lanes
from paratope.runtime.parallel import chunks, parallel_map, serial_blas

DISTANCES = ("euclidean", "manhattan", "hamming", "frequency_filter")

_EUCLIDEAN, _MANHATTAN, _HAMMING = range(3)
_ENTRIES_PER_PART = 1 << 20
_BLOCK = 64
_AXES_FOR_BLAS = 16
#: The error of a squared distance by BLAS, as a share of the points' own squares; and the share of
#: that distance which is too little to matter.
_ROUNDING, _SMALL_ERROR = 1e-5, 0.1

Result = TypeVar("Result")


class Metric(NamedTuple):
    name: str
    #: Under the frequency filter, smaller values count as 0.
    cutoff: float = 0.0
    n_jobs: int | None = 1

    def table(self, items: Array, cells: Array) -> Array:
        """Every distance: a row for each item, and a column for each cell."""
        return self._table(self._seen(items), np.ascontiguousarray(self._seen(cells).T))

    def between(self, items: Array, rows: Array, cells: Array, columns: Array) -> Array:
        """The distance from ``items[row]`` to ``cells[column]``, for each pair of those."""
        rows, columns = np.broadcast_arrays(rows, columns)
        result = np.empty(rows.size, np.float32)
        _pairs(
            self._seen(items), rows.astype(np.int64).ravel(), self._seen(cells),
            columns.astype(np.int64).ravel(), self._code, result,
        )  # fmt: skip
        return result.reshape(rows.shape)

    def nearest(self, items: Array, cells: Array, k: int) -> tuple[Array, Array]:
        """Distances and numbers of each item's `k` nearest cells, nearest first."""
        items, cells = self._seen(items), self._seen(cells)

        def nearest_in(part: slice, keys: Array, errors: Array) -> tuple[Array, Array]:
            numbers = smallest(keys, k)
            # Where rounding is not small beside the distances, it may have picked the wrong cells.
            is_unsure = errors > _SMALL_ERROR * abs(keys[np.arange(len(keys)), numbers[:, -1]])
            if is_unsure.any():
                numbers[is_unsure] = smallest(self.table(items[part][is_unsure], cells), k)
            rows = np.arange(part.start, part.stop)[:, None]
            distances = self.between(items, rows, cells, numbers)
            order = np.argsort(distances, axis=1, kind="stable")
            return np.take_along_axis(distances, order, 1), np.take_along_axis(numbers, order, 1)

        distances, numbers = zip(*self._from_rough_tables(items, cells, nearest_in), strict=True)
        return np.concatenate(distances), np.concatenate(numbers)

    def within(self, items: Array, cells: Array, radii: Array) -> tuple[Array, Array, Array]:
        """Each item and cell that are at most that cell's radius apart, and their distance."""
        if not len(cells):
            return np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)
        limits = radii**2 * (1 + 4 * _ROUNDING) if self._uses_blas(cells) else radii

        def candidates(part: slice, keys: Array, errors: Array) -> Array:
            return np.flatnonzero(keys - errors[:, None] <= limits) + part.start * len(cells)

        found = self._from_rough_tables(items, cells, candidates)
        rows, columns = np.divmod(np.concatenate(found), len(cells))
        distances = self.between(items, rows, cells, columns)
        is_near = distances <= radii[columns]
        return rows[is_near], columns[is_near], distances[is_near]

    @property
    def counts_differing_bits(self) -> bool:
        """Whether that is what it does between points of 0 and 1."""
        return self.name in ("manhattan", "hamming")

    @property
    def _code(self) -> int:
        return {"euclidean": _EUCLIDEAN, "hamming": _HAMMING}.get(self.name, _MANHATTAN)

    def _seen(self, points: Array) -> Array:
        if self.name == "frequency_filter":
            points = np.where(abs(points) < self.cutoff, 0, points)
        return np.ascontiguousarray(points, np.float32)

    def _uses_blas(self, cells: Array) -> bool:
        return self.name == "euclidean" and cells.shape[1] >= _AXES_FOR_BLAS

    def _table(self, items: Array, columns: Array) -> Array:
        result = np.empty((len(items), columns.shape[1]), np.float32)
        _table(items, columns, self._code, result)
        return result

    def _from_rough_tables(
        self, items: Array, cells: Array, digest: Callable[[slice, Array, Array], Result]
    ) -> list[Result]:
        """`digest` of each part of the items, their rows of the table, and each row's error.

        With many axes, the table comes from BLAS. It is then squared, and only fit to pick
        candidates.
        """
        choose_engine(10 * len(items) * len(cells))
        items, cells = self._seen(items), self._seen(cells)
        if not self._uses_blas(cells):
            columns = np.ascontiguousarray(cells.T)

            def exactly(part: slice) -> Result:
                table = self._table(items[part], columns)
                return digest(part, table, np.zeros(len(table), np.float32))

            parts = chunks(len(items), _ENTRIES_PER_PART // len(cells))
            return parallel_map(exactly, parts, self.n_jobs)
        # Errors grow with the distance from the origin, which one stray cell must not move.
        middle = np.median(cells[:: len(cells) // 16 + 1], axis=0)
        # Two more axes make the product add both squared lengths by itself.
        cells = cells - middle
        cells = np.vstack([cells.T, np.ones(len(cells), np.float32), _squares(cells)])

        def roughly(part: slice) -> Result:
            rows = items[part] - middle
            squares, ones = _squares(rows), np.ones(len(rows), np.float32)
            table = np.column_stack([-2 * rows, squares, ones]) @ cells
            return digest(part, table, _ROUNDING * squares)

        parts = chunks(len(items), max((1 << 19) // cells.shape[1], len(cells) // 2))
        if len(parts) == 1 or self.n_jobs in (None, 1):
            return list(map(roughly, parts))
        with serial_blas():
            return parallel_map(roughly, parts, self.n_jobs)


def _squares(points: Array) -> Array:
    return np.einsum("ij,ij->i", points, points)


@helper
def _term(gap: Any, code: int) -> Any:
    """What a difference on one axis adds to a distance."""
    if code == _EUCLIDEAN:
        return gap * gap
    return np.abs(gap) if code == _MANHATTAN else np.float32(gap != 0)


@kernel
def _table(items: Array, columns: Array, code: int, result: Array) -> None:
    whole = len(columns) - len(columns) % 4
    for low in range(0, columns.shape[1], 4 * _BLOCK):
        width = min(4 * _BLOCK, columns.shape[1] - low)
        for row in range(len(items)):
            item, sums = items[row], result[row, low:]
            for lane in lanes(width):
                sums[lane] = 0
            for axis in range(0, whole, 4):  # four axes a pass, since storing is the slow part
                a, b, c, d = item[axis], item[axis + 1], item[axis + 2], item[axis + 3]
                p, q = columns[axis, low:], columns[axis + 1, low:]
                s, t = columns[axis + 2, low:], columns[axis + 3, low:]
                for lane in lanes(width):
                    total = sums[lane] + _term(p[lane] - a, code) + _term(q[lane] - b, code)
                    sums[lane] = total + _term(s[lane] - c, code) + _term(t[lane] - d, code)
            for axis in range(whole, len(columns)):
                value, others = item[axis], columns[axis, low:]
                for lane in lanes(width):
                    sums[lane] += _term(others[lane] - value, code)
            for lane in lanes(width if code == _EUCLIDEAN else 0):
                sums[lane] = np.sqrt(sums[lane])


@kernel
def _pairs(
    items: Array, rows: Array, cells: Array, columns: Array, code: int, result: Array
) -> None:
    """Axes are summed in lanes, since one running sum would keep the processor waiting."""
    axes = items.shape[1]
    sums = np.empty(_BLOCK, np.float32)
    for pair in range(len(rows)):
        for lane in lanes(min(axes, _BLOCK)):
            sums[lane] = 0
        for low in range(0, axes, _BLOCK):
            item, cell = items[rows[pair], low:], cells[columns[pair], low:]
            for lane in lanes(min(_BLOCK, axes - low)):
                sums[lane] += _term(item[lane] - cell[lane], code)
        total = np.float32(0)
        for lane in range(min(axes, _BLOCK)):
            total += sums[lane]
        result[pair] = np.sqrt(total) if code == _EUCLIDEAN else total


@helper
def _bound(row: Array, k: int, least: Array) -> float:
    """A value that at least `k` keys do not pass, and seldom many more.

    It is the k-th smallest of the minima of `_BLOCK` interleaved parts of the row.
    """
    if len(row) < 2 * _BLOCK or 2 * k > _BLOCK:
        return np.inf
    for lane in lanes(_BLOCK):
        least[lane] = row[lane]
    for low in range(_BLOCK, len(row) - _BLOCK + 1, _BLOCK):
        block = row[low:]
        for lane in lanes(_BLOCK):
            least[lane] = np.minimum(least[lane], block[lane])
    bound = np.inf
    for lane in range(_BLOCK):
        value, within = least[lane], np.int32(0)
        for other in range(_BLOCK):
            within = np.int32(within + np.int32(least[other] <= value))
        bound = min(bound, value if within >= k else np.inf)
    return bound


@kernel
def _smallest(keys: Array, numbers: Array) -> None:
    """The places of each row's smallest keys; of equal ones, the first."""
    k = numbers.shape[1]
    best, least = np.empty(k, np.float32), np.empty(_BLOCK, np.float32)
    places = np.empty(keys.shape[1] + 1, np.int64)
    for row in range(len(keys)):
        bound, count = np.float32(_bound(keys[row], k, least)), 0
        for low in range(0, keys.shape[1], _BLOCK):
            block, candidates = keys[row, low : low + _BLOCK], 0
            for lane in range(len(block)):  # neither loop has a branch to mispredict
                candidates += int(not block[lane] > bound)
            for lane in range(len(block) if candidates else 0):
                places[count] = low + lane
                count += int(not block[lane] > bound)
        for turn in range(count):
            key = keys[row, places[turn]]
            if turn < k or key < best[k - 1]:
                rank = min(turn, k - 1)
                while rank and key < best[rank - 1]:
                    best[rank], numbers[row, rank] = best[rank - 1], numbers[row, rank - 1]
                    rank -= 1
                best[rank], numbers[row, rank] = key, places[turn]


def smallest(keys: Array, k: int) -> Array:
    """The places of the `k` smallest keys of each row, smallest first; of equal ones, the first."""
    numbers = np.empty((len(keys), min(k, keys.shape[1])), np.int64)
    _smallest(np.ascontiguousarray(keys, np.float32), numbers)
    return numbers
