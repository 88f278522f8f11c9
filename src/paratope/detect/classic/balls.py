"""Detectors that are balls in a unit cube around self."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paratope.data.encoding import Schema
from paratope.data.frames import TEXT, Frame
from paratope.geometry.affinity import clearance
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parameters import distance
from paratope.runtime.state import State, array_in, require

_MARGIN = 0.1
_PROBES = 256


@dataclass(frozen=True, eq=False)
class Cube:
    """Maps the range of self in each column to the middle of 0 to 1."""

    schema: Schema
    origin: Array
    side: Array

    @classmethod
    def of(cls, frame: Frame) -> Self:
        if not frame.rows:
            raise InputError("there are no self rows to learn from")
        schema, matrix = Schema.learn(frame)
        for column in schema.columns:
            if column.kind == TEXT:
                raise InputError(f"column {column.name!r} holds text; use TableDetector")
        _refuse_missing(schema, matrix)
        low, high = matrix.min(axis=1), matrix.max(axis=1)
        side = np.where(high > low, high - low, np.maximum(abs(low), 1) * 1e-6) / (1 - 2 * _MARGIN)
        return cls(schema, (low + high - side) / 2, side)

    def rows(self, frame: Frame) -> Array:
        matrix = self.schema.encode(frame)
        _refuse_missing(self.schema, matrix)
        return np.clip((matrix.T - self.origin) / self.side, -1e12, 1e12).astype(np.float32)


def _refuse_missing(schema: Schema, matrix: Array) -> None:
    if (has_missing := np.isnan(matrix).any(axis=1)).any():
        name = schema.columns[has_missing.argmax()].name
        raise InputError(f"column {name!r} has a missing value (NaN); use TableDetector")


@dataclass(frozen=True, eq=False)
class Balls:
    space: Cube
    centres: Array
    radii: Array

    def score(self, rows: Array) -> Array:
        """How deep each point is in a ball. One outside the cube scores above all inside it."""
        depth = -clearance(rows.T, self.centres, self.radii).astype(np.float64)
        outside = abs(rows.T - 0.5).max(axis=0) - 0.5
        return np.where(outside > 0, np.sqrt(rows.shape[1]) + outside, depth)

    def state(self) -> State:
        cube = {"origin": self.space.origin, "side": self.space.side}
        return cube | {
            "schema": self.space.schema.state(),
            "centres": self.centres,
            "radii": self.radii,
        }

    @classmethod
    def restored(cls, state: State) -> Self:
        schema = Schema.restored(state["schema"])
        width = len(schema.columns)
        origin, side = (array_in(state, name, np.float64, (width,)) for name in ("origin", "side"))
        centres = array_in(state, "centres", np.float32, (None, width))
        require(len(centres) and (side > 0).all(), "the detectors")
        radii = array_in(state, "radii", np.float32, (len(centres),))
        return cls(Cube(schema, origin, side), centres, radii)


def distances_to(selves: Array, points: Array) -> Array:
    """From each of `points`, which are columns, to the nearest row of `selves`."""
    return clearance(points, selves, np.zeros(len(selves)))


def self_radius_of(selves: Array, given: float | None, generator: "np.random.Generator") -> float:
    """`selves` must be distinct and shuffled."""
    if given is not None:
        return distance("self_radius", given)
    if len(selves) == 1:
        return 0.0
    probes = min(len(selves) // 5 + 1, _PROBES)
    spacing = np.quantile(distances_to(selves[probes:], selves[:probes].T), 0.9)
    # Sparse self is as far from itself as from anything; a quarter of the cube stays free.
    anywhere = generator.random((selves.shape[1], _PROBES), np.float32)
    return float(min(spacing, np.quantile(distances_to(selves, anywhere), 0.75)))
