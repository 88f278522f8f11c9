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
    if is_anomaly.all() or not is_anomaly.any():
        lacking = "normal item" if is_anomaly.any() else "anomaly"
        raise InputError(f"the labels mark no {lacking}, and judging a ranking takes both kinds")
    _, level = np.unique(-scores, return_inverse=True)
    anomalies, items = np.bincount(level, is_anomaly), np.bincount(level)
    hits, alarms = np.cumsum(anomalies), np.cumsum(items)
    total, normals = hits[-1], items - anomalies
    return Ranking(
        float((normals * (hits - anomalies / 2)).sum() / (total * normals.sum())),
        float((anomalies * hits / alarms).sum() / total),
        float((2 * hits / (alarms + total)).max()),
    )
