"""What normal rows are like, in several views, and how far a row is from that."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from paratope.data.axes import Axes
from paratope.data.encoding import Schema
from paratope.detect.tables.prototypes import Prototypes, learn_whitening
from paratope.detect.tables.scoring import (
    BINS,
    RESULTS,
    Verdict,
    Views,
    place_rows,
    scales_of,
    score_rows,
)
from paratope.geometry.affinity import project
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in, part_of, prefixed

VIEWS = ("distance", "isolation", "whitened distance", "whitened isolation", "tails")

_PROTOTYPE_ROWS = 8192
_NONE, _NO_ROOM = np.empty(0), np.empty((0, 0), np.float32)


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
        axes = Axes.learn(schema, matrix)
        scales = scales_of(axes, schema)
        plain, compressed, bins = _placed(scales, np.empty((len(axes), 0), np.float32), matrix)
        plain, compressed = plain[:, :_PROTOTYPE_ROWS], compressed[:, :_PROTOTYPE_ROWS]
        prototypes = Prototypes.learn(np.nan_to_num(plain))
        if np.isnan(plain).any():
            sample = matrix[:, :_PROTOTYPE_ROWS]
            plain, compressed, _ = _placed(scales, prototypes.space().columns, sample)
            prototypes = Prototypes.learn(plain)
        whitening = learn_whitening(compressed)
        whitened = Prototypes.learn(project(compressed, whitening))
        return cls(schema, axes, _rarity(axes, bins), prototypes, whitening, whitened)

    @cached_property
    def views(self) -> Views:
        scales, whitening = scales_of(self.axes, self.schema), np.ascontiguousarray(self.whitening)
        return Views(scales, self.rarity, self.plain.space(), whitening, self.whitened.space())

    def place(self, matrix: Array) -> Placed:
        plain, compressed, bins = _placed(self.views.scales, self.views.plain.columns, matrix)
        return Placed(plain, compressed, np.take_along_axis(self.rarity, bins, axis=1))

    def judge(self, verdict: Verdict, rows: Array) -> Array:
        """See `score_rows`."""
        results = np.empty((len(rows), RESULTS))
        score_rows(self.views, verdict, rows, _NONE, results, _NO_ROOM)
        return results

    def measure(self, matrix: Array) -> Array:
        """A row for each of `VIEWS`."""
        verdict = Verdict(
            np.zeros((len(matrix), 3)), np.ones((1, 3)), _NONE.view(np.uint64), _NONE, 0.0
        )
        return self.judge(verdict, np.ascontiguousarray(matrix.T))[:, 1:-1].T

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


def _placed(scales: Array, prototypes: Array, matrix: Array) -> tuple[Array, Array, Array]:
    rows = np.ascontiguousarray(matrix.T)
    points, bins = np.empty((len(rows), 2, len(scales)), np.float32), np.empty(rows.shape, np.int64)
    place_rows(scales, prototypes, rows, points, bins)
    return points[:, 0].T, points[:, 1].T, bins.T


def _rarity(axes: Axes, bins: Array) -> Array:
    """For each column, the surprise of each bin: a category's share, or that of a number's tail."""
    keys = bins.T + BINS * np.arange(len(bins))
    counts = np.bincount(keys.ravel(), minlength=BINS * len(bins)).reshape(-1, BINS)
    below, above = np.cumsum(counts[:, :-1], axis=1), np.cumsum(counts[:, -2::-1], axis=1)[:, ::-1]
    is_number = axes.category[axes.first_axis[:-1]] < 0
    counts[is_number, :-1] = np.minimum(below, above)[is_number]
    return -np.log((counts + 1) / (bins.shape[1] + 1)).astype(np.float32)
