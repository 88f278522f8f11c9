"""What normal rows are like, in several views, and how far a row is from that."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.tables.scales import Scales, without_future
from paratope.detect.tables.shapespace import Shapespace, whitening
from paratope.immune.affinity import project
from paratope.immune.encoding import Schema
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import kernel, lanes
from paratope.runtime.state import State, array_in, part_of, prefixed

VIEWS = ("distance", "isolation", "whitened distance", "whitened isolation", "tails")

_PROTOTYPE_ROWS = 8192


class Placed(NamedTuple):
    """Rows as columns in both spaces, with missing cells filled in, and the rarity of each cell."""

    plain: Array
    compressed: Array
    surprises: Array


@dataclass(frozen=True, eq=False)
class Profile:
    schema: Schema
    scales: Scales
    plain: Shapespace
    axes: Array
    whitened: Shapespace

    @classmethod
    def learn(cls, schema: Schema, matrix: Array) -> Self:
        """The items of `matrix` must be in random order."""
        scales = Scales.learn(schema, matrix)
        plain, compressed = scales.points(matrix[:, :_PROTOTYPE_ROWS])
        space = Shapespace.learn(np.nan_to_num(plain))
        if _fill_missing(scales, space, plain, compressed):
            space = Shapespace.learn(plain)
        axes = whitening(compressed)
        return cls(schema, scales, space, axes, Shapespace.learn(project(compressed, axes)))

    def place(self, matrix: Array) -> Placed:
        matrix = without_future(self.schema, self.scales, matrix)
        plain, compressed = self.scales.points(matrix)
        surprises = self.scales.surprises(matrix, compressed)
        _fill_missing(self.scales, self.plain, plain, compressed)
        return Placed(plain, compressed, surprises)

    def measure(self, matrix: Array) -> Array:
        """A row for each of `VIEWS`."""
        plain, compressed, surprises = self.place(matrix)
        whitened = project(compressed, self.axes)
        return np.vstack(
            [self.plain.measure(plain), self.whitened.measure(whitened), sum(surprises)]
        )

    def state(self) -> State:
        parts = {"scales": self.scales, "plain": self.plain, "whitened": self.whitened}
        state: State = {"axes": self.axes}
        for name, part in parts.items():
            state |= prefixed(name, part.state())  # type: ignore[attr-defined]
        return state

    @classmethod
    def restored(cls, state: State, schema: Schema) -> Self:
        scales = Scales.restored(part_of(state, "scales"), schema)
        size = len(scales.column)
        plain, whitened = (
            Shapespace.restored(part_of(state, n), size) for n in ("plain", "whitened")
        )
        return cls(
            schema, scales, plain, array_in(state, "axes", np.float32, (size, size)), whitened
        )


def _fill_missing(scales: Scales, space: Shapespace, plain: Array, compressed: Array) -> bool:
    """Give missing cells the values of the prototype that is nearest in the other cells."""
    is_missing = np.isnan(plain)
    items = np.flatnonzero(is_missing.any(axis=0))
    if len(items):
        prototypes = np.ascontiguousarray(space.prototypes.T)
        donors = np.empty(len(items), np.int64)
        rows = np.ascontiguousarray(plain[:, items].T)
        _nearest_in_known_cells.for_steps(4 * rows.size)(rows, prototypes, donors)
        for points, known in ((plain, prototypes), (compressed, scales.compress(prototypes))):
            points[:, items] = np.where(is_missing[:, items], known[:, donors], points[:, items])
    return bool(len(items))


@kernel
def _nearest_in_known_cells(rows: Array, prototypes: Array, donors: Array) -> None:
    squares = np.empty(prototypes.shape[1], np.float32)
    for row in range(len(rows)):
        for lane in lanes(len(squares)):
            squares[lane] = 0
        for axis in range(len(prototypes)):
            value = rows[row, axis]
            if not np.isnan(value):
                for lane in lanes(len(squares)):
                    difference = prototypes[axis, lane] - value
                    squares[lane] += difference * difference
        donors[row] = squares.argmin()
