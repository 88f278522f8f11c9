"""One score from several views of an item, each measured against held-out normal items."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in, require

#: Past this many standard deviations, evidence grows only logarithmically.
_KNEE = 6.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays with an entry for each view. Measurements have a row for each view."""

    centre: Array
    spread: Array
    weight: Array

    @classmethod
    def of(cls, held_out: Array, least_spread: Array, weight: Array) -> Self:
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

    def by_view(self, measurements: Array) -> Array:
        """Standard scores, each less the handicap of its view."""
        standard = (measurements - self.centre[:, None]) / self.spread[:, None]
        far = standard > _KNEE
        standard[far] = _KNEE + 3 * np.log1p((standard[far] - _KNEE) / 3)
        return standard + np.log(self.weight)[:, None]

    def score(self, measurements: Array) -> Array:
        """A soft maximum: one view can raise an alarm, and several that agree raise it sooner."""
        evidence = self.by_view(measurements)
        top = evidence.max(axis=0)
        # Python's sum adds in one order whatever the batch size, which NumPy's does not.
        return top + np.log(sum(np.exp(evidence - top)))

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restored(cls, state: State, views: int) -> Self:
        names = ("centre", "spread", "weight")
        centre, spread, weight = (array_in(state, name, np.float64, (views,)) for name in names)
        require((spread > 0).all() and (weight > 0).all(), "the scales of the evidence")
        return cls(centre, spread, weight)


def separation(normal: Array, other: Array) -> float:
    """The chance that a value of `other` is above one of `normal`, less that of the reverse."""
    normal = np.sort(normal)
    below = np.searchsorted(normal, other, "left") + np.searchsorted(normal, other, "right")
    return float(below.mean() / len(normal) - 1)
