"""One score from several views of an item, each measured against held-out normal items."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel, uncounted_routine
from paratope.runtime.state import State, array_in, require

KNEE = 6.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays with an entry for each view. Measurements have a row for each view."""

    centre: Array
    spread: Array
    weight: Array
    #: Past this many standard deviations, evidence grows only logarithmically.
    knee: Array | float = KNEE

    @classmethod
    def of(cls, held_out: Array, least_spread: Array, weight: Array) -> Self:
        held_out = np.ascontiguousarray(held_out)  # the layout decides the order of the sums
        # Capped, so that a few wild items among the normal ones do not blind a view.
        cap = np.quantile(
            held_out,
            1 - np.clip(2 / held_out.shape[1], 0.01, 0.1),
            axis=1,
            keepdims=True,
            method="higher",
        )
        capped = np.minimum(held_out, cap)
        return cls(capped.mean(axis=1), np.maximum(capped.std(axis=1), least_spread), weight)

    @cached_property
    def scales(self) -> Array:
        """What `combined` takes."""
        knee = np.broadcast_to(self.knee, self.centre.shape)
        return np.column_stack([self.centre, self.spread, np.log(self.weight), knee])

    def by_view(self, measurements: Array) -> Array:
        return self._weighed(measurements, len(self.centre))[1:]

    def score(self, measurements: Array) -> Array:
        return self._weighed(measurements, 0)[0]

    def _weighed(self, measurements: Array, views: int) -> Array:
        items = np.ascontiguousarray(measurements.T, np.float64)
        results = np.empty((len(items), 1 + views))
        _weigh(items, self.scales, results)
        return results.T

    def state(self) -> State:
        return {"centre": self.centre, "spread": self.spread, "weight": self.weight}

    @classmethod
    def restored(cls, state: State, views: int) -> Self:
        names = ("centre", "spread", "weight")
        centre, spread, weight = (array_in(state, name, np.float64, (views,)) for name in names)
        require((spread > 0).all() and (weight > 0).all(), "the scales of the evidence")
        return cls(centre, spread, weight)


@helper
def _standard(measurement: float, scale: Array) -> float:
    """A standard score, less the handicap of its view."""
    standard, knee = (measurement - scale[0]) / scale[1], scale[3]
    if standard > knee:
        standard = knee + knee / 2 * math.log1p((standard - knee) / (knee / 2))
    return standard + scale[2]


@uncounted_routine
def combined(measurements: Array, scales: Array) -> float:
    """A soft maximum: one view can raise an alarm, and several that agree raise it sooner."""
    top, total = -np.inf, 0.0
    for view in range(len(scales)):
        evidence = _standard(measurements[view], scales[view])
        rest = math.exp(-abs(evidence - top))
        top, total = max(top, evidence), total * rest + 1 if evidence > top else total + rest
    return top + math.log(total)


@kernel
def _weigh(items: Array, scales: Array, results: Array) -> None:
    for item in range(len(items)):
        results[item, 0] = combined(items[item], scales)
        for view in range(results.shape[1] - 1):
            results[item, 1 + view] = _standard(items[item, view], scales[view])


def separation(normal: Array, other: Array) -> float:
    """The chance that a value of `other` is above one of `normal`, less that of the reverse."""
    normal = np.sort(normal)
    below = np.searchsorted(normal, other, "left") + np.searchsorted(normal, other, "right")
    return float(below.mean() / len(normal) - 1)
