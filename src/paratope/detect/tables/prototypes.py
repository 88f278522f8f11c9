"""Positive selection in one shapespace: prototypes of self, and the distance to the nearest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paratope.detect.tables.scoring import NEIGHBOURS, Space
from paratope.geometry.affinity import MAX_CELLS, nearest, project
from paratope.geometry.centres import recentred
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in, require

_PROTOTYPES = 512
_REFINEMENTS = 4
_WHITENING_ROWS = MAX_CELLS


@dataclass(frozen=True, eq=False)
class Prototypes:
    #: One prototype a row.
    points: Array
    #: How far each prototype is from its neighbours.
    reach: Array

    @classmethod
    def learn(cls, points: Array) -> Self:
        """Move prototypes to the means of their points (Lloyd 1982). `points` are shuffled."""
        count = points.shape[1]
        prototypes = points[:, : min(max(count // 3, min(count, 16)), _PROTOTYPES)].T.copy()
        for _ in range(_REFINEMENTS):
            prototypes = recentred(points, prototypes)[0]
        distances = nearest(prototypes.T, prototypes, NEIGHBOURS + 1)[0]
        reach = distances.sum(axis=0, dtype=np.float64) / max(len(distances) - 1, 1)
        return cls(prototypes, reach + max(0.1 * reach.mean(), 1e-6))

    def space(self) -> Space:
        floor = 0.02 * self.reach.mean()  # keeps exact repeats of self from spreading the scale
        rows, columns = map(np.ascontiguousarray, (self.points, self.points.T))
        return Space(rows, columns, np.append(self.reach, floor))

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restored(cls, state: State, axes: int) -> Self:
        prototypes = array_in(state, "points", np.float32, (None, axes))
        reach = array_in(state, "reach", np.float64, (len(prototypes),))
        require(0 < len(reach) <= MAX_CELLS and (reach > 0).all(), "the prototypes")
        return cls(prototypes, reach)


def learn_whitening(points: Array) -> Array:
    """Axes along which neighbouring points differ equally, so that a broken relation stands out.

    Whitening all of self instead would squeeze its clusters together. Neighbours depend on the
    axes, so the two are found in turn.
    """
    points = points[:, :_WHITENING_ROWS]
    axes = np.eye(len(points), dtype=np.float32)
    for _ in range(2 if points.shape[1] > 1 else 0):
        seen = project(points, axes)
        neighbours = nearest(seen, seen.T, 4)[1][1:]
        steps = (
            (points[:, neighbours] - points[:, None]).reshape(len(points), -1).astype(np.float64)
        )
        variances, directions = np.linalg.eigh(steps @ steps.T / steps.shape[1])
        # Few rows for the number of axes leave the small variances unknown.
        floor = max(0.01, len(points) / points.shape[1] / 4) * variances.mean() + 1e-12
        axes = (directions / np.sqrt(np.maximum(variances, 0) + floor)).T.astype(np.float32)
    return axes
