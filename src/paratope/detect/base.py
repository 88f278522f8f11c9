"""What all detectors share: one score, and the threshold and label that follow from it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from paratope.data.model import Model
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted, warn
from paratope.runtime.state import State, array_in

_KEPT_SCORES = 2000


@dataclass(frozen=True)
class Explanation:
    """Why one item scored as it did. `reason` is empty where nothing stands out."""

    score: float
    anomalous: bool
    reason: str


class Detector(Model):
    #: An item is an anomaly when its `anomaly_score` is above this.
    threshold_: float

    def anomaly_score(self, X: Any) -> Array:
        """One score for each item; higher is more foreign."""
        raise NotImplementedError

    def score_samples(self, X: Any) -> Array:
        """The negative of `anomaly_score`, as scikit-learn has it: higher is more normal."""
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> Array:
        """How far each item is below the threshold; negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for an anomaly, 1 for a normal item."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    @property
    def offset_(self) -> float:
        return -self.threshold_

    def _calibrate(self, held_out: Array, rate: float) -> None:
        """Set the threshold from scores of distinct normal items, each scored without itself.

        A new normal item passes the k-th highest of n such scores with probability k / (n + 1).
        """
        count, highest_first = len(held_out), np.sort(held_out)[::-1]
        allowed = math.floor(rate * (count + 1) + 1e-9)
        if not allowed:
            # No threshold can promise the rate, so one odd item must not hide every anomaly.
            low, high = np.quantile(held_out, [0.25, 0.75])
            allowed = 1 + min(int((held_out > high + 3 * (high - low)).sum()), count // 10)
            warn(
                f"{counted(count, 'distinct normal item')} cannot set a false alarm rate of "
                f"{100 * rate:g}%, which takes {math.ceil(1 / rate - 1 - 1e-9):,}; "
                f"expect up to {100 * allowed / (count + 1):.2g}%, and to miss faint anomalies"
            )
        self.threshold_ = float(highest_first[min(allowed, count) - 1])
        ranks = np.linspace(0, count - 1, min(count, _KEPT_SCORES)).round().astype(int)
        self.normal_scores_ = highest_first[ranks].astype(np.float64)

    def _calibration(self) -> State:
        return {"threshold": self.threshold_, "normal_scores": self.normal_scores_}

    def _restore_calibration(self, state: State) -> None:
        self.threshold_ = float(state["threshold"])
        self.normal_scores_ = array_in(
            {"normal_scores": np.empty(0)} | state, "normal_scores", np.float64
        )


def assign_folds(count: int, folds: int, generator: "np.random.Generator") -> Array:
    return generator.permutation(count) % folds
