"""What all detectors share: one score, and the threshold and label that follow from it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from paratope.data.model import Model
from paratope.detect.calibration import threshold_for
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted, warn
from paratope.runtime.state import State, array_in, require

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
    #: The rate that the threshold keeps: the one asked for, or more if there were too few items.
    #: None if the threshold is not set by a rate.
    false_alarm_rate_: float | None
    #: The places of the normal items that were plainly foreign to the rest, and so not learnt.
    suspects_: Array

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

    def _calibrate(
        self,
        held_out: Array,
        rate: float,
        is_suspect: Array | None = None,
        is_genuine: Array | None = None,
        reach: int = 0,
    ) -> None:
        """Set the threshold from a score for each normal item, by a model that lacks that item.

        `is_suspect` marks the items that were not learnt, and `is_genuine` those that are not mere
        copies; see `genuine_copies`. `reach` is that of `likeness_reach`.
        """
        is_suspect = np.zeros(len(held_out), bool) if is_suspect is None else is_suspect
        self.suspects_ = np.flatnonzero(is_suspect)
        if is_genuine is not None:
            held_out, is_suspect = held_out[is_genuine], is_suspect[is_genuine]
        learnt = np.sort(held_out[~is_suspect])[::-1]
        self.threshold_, self.false_alarm_rate_ = threshold_for(
            learnt, rate, int(is_suspect.sum()), reach
        )
        if self.false_alarm_rate_ > rate * (1 + 1e-9):
            items = counted(len(held_out), "normal item")
            if reach > 1:
                items += f" that resemble their neighbours count as {len(held_out) // reach:,}, and"
            warn(
                f"{items} cannot set a false alarm rate of "
                f"{100 * rate:g}%, which takes {math.ceil(1 / rate - 1 - 1e-9):,}; "
                f"expect up to {100 * self.false_alarm_rate_:.2g}%, and to miss faint anomalies"
            )
        ranks = np.linspace(0, len(learnt) - 1, min(len(learnt), _KEPT_SCORES)).round().astype(int)
        self.normal_scores_ = learnt[ranks].astype(np.float64)

    def _calibration(self) -> State:
        return {
            "threshold": self.threshold_,
            "false_alarm_rate": self.false_alarm_rate_,
            "suspects": self.suspects_,
            "normal_scores": self.normal_scores_,
        }

    def _restore_calibration(self, state: State) -> None:
        self.threshold_ = float(state["threshold"])
        self.false_alarm_rate_ = float(state["false_alarm_rate"])
        require(0 < self.false_alarm_rate_ < 1, "the false alarm rate")
        self.suspects_ = array_in(state, "suspects", np.int64, below=np.inf)
        self.normal_scores_ = array_in(state, "normal_scores", np.float64)
