"""What normal rows are like, in several views, and how far a row is from that."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.tables.prototypes import Prototypes, learn_whitening
from paratope.detect.tables.rarity import BINS, learn_rarity, surprises_of
from paratope.immune.affinity import project
from paratope.immune.axes import Axes
from paratope.immune.encoding import Schema
from paratope.immune.frames import DATE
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
    axes: Axes
    rarity: Array
    plain: Prototypes
    whitening: Array
    whitened: Prototypes

    @classmethod
    def learn(cls, schema: Schema, matrix: Array) -> Self:
        """The items of `matrix` must be in random order."""
        axes, sample = Axes.learn(schema, matrix), matrix[:, :_PROTOTYPE_ROWS]
        plain, compressed = axes.plain(sample), axes.compressed(sample)
        prototypes = Prototypes.learn(np.nan_to_num(plain))
        if _fill_missing(axes, prototypes, plain, compressed):
            prototypes = Prototypes.learn(plain)
        whitening = learn_whitening(compressed)
        whitened = Prototypes.learn(project(compressed, whitening))
        return cls(schema, axes, learn_rarity(axes, matrix), prototypes, whitening, whitened)

    def place(self, matrix: Array) -> Placed:
        matrix = self._without_future(matrix)
        plain, compressed = self.axes.plain(matrix), self.axes.compressed(matrix)
        surprises = surprises_of(self.rarity, self.axes, matrix, compressed)
        _fill_missing(self.axes, self.plain, plain, compressed)
        return Placed(plain, compressed, surprises)

    def measure(self, matrix: Array) -> Array:
        """A row for each of `VIEWS`."""
        plain, compressed, surprises = self.place(matrix)
        whitened = project(compressed, self.whitening)
        return np.vstack(
            [self.plain.measure(plain), self.whitened.measure(whitened), sum(surprises)]
        )

    def _without_future(self, matrix: Array) -> Array:
        """Time passes, so a date after all normal ones says nothing; it takes the usual value."""
        dates = [index for index, column in enumerate(self.schema.columns) if column.kind == DATE]
        if dates:
            matrix, is_later = matrix.copy(), matrix[dates] > self.axes.high[dates, None]
            matrix[dates] = np.where(is_later, self.axes.usual_cells[dates, None], matrix[dates])
        return matrix

    def state(self) -> State:
        return (
            prefixed("axes", self.axes.state())
            | prefixed("plain", self.plain.state())
            | prefixed("whitened", self.whitened.state())
            | {"rarity": self.rarity, "whitening": self.whitening}
        )

    @classmethod
    def restored(cls, state: State, schema: Schema) -> Self:
        axes = Axes.restored(part_of(state, "axes"), schema)
        return cls(
            schema,
            axes,
            array_in(state, "rarity", np.float32, (len(schema.columns), BINS)),
            Prototypes.restored(part_of(state, "plain"), len(axes)),
            array_in(state, "whitening", np.float32, (len(axes), len(axes))),
            Prototypes.restored(part_of(state, "whitened"), len(axes)),
        )


def _fill_missing(axes: Axes, space: Prototypes, plain: Array, compressed: Array) -> bool:
    """Give missing cells the values of the prototype that is nearest in the other cells."""
    is_missing = np.isnan(plain)
    items = np.flatnonzero(is_missing.any(axis=0))
    if len(items):
        prototypes = np.ascontiguousarray(space.points.T)
        donors = np.empty(len(items), np.int64)
        rows = np.ascontiguousarray(plain[:, items].T)
        _nearest_in_known_cells.for_steps(4 * rows.size)(rows, prototypes, donors)
        for points, known in ((plain, prototypes), (compressed, axes.compress(prototypes))):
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
