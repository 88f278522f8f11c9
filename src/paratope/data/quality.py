"""Measures of quality, as scikit-learn defines them. It is not called, since it is slow to load."""

from typing import NamedTuple

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError


class Ranking(NamedTuple):
    roc_auc: float
    average_precision: float
    best_f1: float


def ranking_quality(scores: Array, is_anomaly: Array) -> Ranking:
    anomalies, items = _counts_by_score(scores, is_anomaly)
    hits, alarms = np.cumsum(anomalies), np.cumsum(items)
    total, normals = hits[-1], items - anomalies
    return Ranking(
        float((normals * (hits - anomalies / 2)).sum() / (total * normals.sum())),
        float((anomalies * hits / alarms).sum() / total),
        float((2 * hits / (alarms + total)).max()),
    )


def roc_curve(scores: Array, is_anomaly: Array) -> tuple[Array, Array]:
    """The false and the true positive rates, from (0, 0) to (1, 1)."""
    anomalies, items = _counts_by_score(scores, is_anomaly)
    false, found = (
        np.append(0, np.cumsum(kind) / kind.sum()) for kind in (items - anomalies, anomalies)
    )
    return false, found


def _counts_by_score(scores: Array, is_anomaly: Array) -> tuple[Array, Array]:
    """Of anomalies and of all items, for each distinct score from the highest down."""
    if is_anomaly.all() or not is_anomaly.any():
        lacking = "normal item" if is_anomaly.any() else "anomaly"
        raise InputError(f"the labels mark no {lacking}, and judging a ranking takes both kinds")
    _, level = np.unique(-scores, return_inverse=True)
    return np.bincount(level, is_anomaly), np.bincount(level)
