"""How well scores tell known anomalies from normal items."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from paratope.detect.sequences.coded import distinct_sequences
from paratope.detect.sequences.windows import WindowScorer
from paratope.repertoire.repertoire import RULES, check_matching
from paratope.repertoire.symbols import Sequences
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.progress import report


class Ranking(NamedTuple):
    """As scikit-learn defines them; it is not called, since it is slow to load."""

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


def sweep(
    normal: Sequences,
    batches: list[Sequences],
    is_anomaly: Array,
    settings: Sequence[tuple[int, int]],
    only_rule: str | None,
    n_jobs: int | None,
) -> Iterator[tuple[str, int, int, float]]:
    """The ROC AUC of the paper's scores, for each (n, r) under both rules."""
    normal = distinct_sequences(normal)
    for done, (n, r) in enumerate(settings):
        report("sweeping", done / len(settings))
        for rule in [only_rule] if only_rule else RULES:
            scorer = WindowScorer(normal, *check_matching(n, r, rule))
            scores = np.concatenate([scorer.score(batch, n_jobs) for batch in batches])
            yield rule, n, r, ranking_quality(scores, is_anomaly).roc_auc
