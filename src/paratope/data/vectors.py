"""Rows of a table as points that a distance can compare."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paratope.data.axes import Axes
from paratope.data.bookkeeping import learn_features
from paratope.data.encoding import Schema
from paratope.data.frames import Frame
from paratope.runtime.arrays import Array
from paratope.runtime.parameters import choice
from paratope.runtime.state import State, part_of, prefixed

_LIKE_RANGES = 3.0


@dataclass(frozen=True, eq=False)
class Vectors:
    """A missing number takes its column's median; missing text is no category."""

    schema: Schema
    axes: Axes

    @classmethod
    def learn(
        cls, frame: Frame, scale: str, ignore: Collection[str | int], keep: Collection[str]
    ) -> tuple[Self, Array]:
        """The mapping, and the points of `frame`.

        `scale` is "columns" to give each its own unit, "none" for none, or "auto": numbers of like
        ranges, such as coordinates or pixels, are left as they are, and others get their own units.
        """
        choice("scale", scale, ("auto", "columns", "none"))
        schema, matrix, _ = learn_features(frame, ignore, keep)
        axes = Axes.learn(schema, matrix)
        ranges = np.sort((axes.high - axes.low)[axes.high > axes.low])
        is_alike = len(ranges) and ranges[-1] < _LIKE_RANGES * ranges[len(ranges) // 4]
        is_plain = (axes.category < 0).all() and is_alike and 1e-9 < ranges[-1] < 1e9
        if scale == "none" or (scale == "auto" and is_plain):
            axes = replace(axes, plain_unit=np.ones(len(axes)))
        vectors = cls(schema, axes)
        return vectors, vectors.of_matrix(matrix)

    def __call__(self, frame: Frame, part: slice | None = None) -> Array:
        """One point a row."""
        return self.of_matrix(
            self.schema.encode(frame[part], part.start) if part else self.schema.encode(frame)
        )

    def of_matrix(self, matrix: Array) -> Array:
        points = self.axes.plain(matrix)
        points[np.isnan(points)] = 0
        return np.ascontiguousarray(points.T)

    def in_table_units(self, points: Array) -> Array:
        return points / self.axes.plain_factors + self.axes.centre

    @property
    def axis_names(self) -> list[str]:
        """A number's column, or column=category."""
        columns = [self.schema.columns[index] for index in self.axes.column]
        return [
            f"{column.name}={column.categories[category]}" if column.categories else column.name
            for column, category in zip(columns, self.axes.category, strict=True)
        ]

    def state(self) -> State:
        return {"schema": self.schema.state()} | prefixed("axes", self.axes.state())

    @classmethod
    def restored(cls, state: State) -> Self:
        schema = Schema.restored(state["schema"])
        return cls(schema, Axes.restored(part_of(state, "axes"), schema))
