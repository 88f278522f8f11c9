"""The paper's table of ROC AUC over n and r."""

from collections.abc import Iterator, Sequence

import numpy as np

from paratope.data.quality import ranking_quality
from paratope.data.sequences import Sequences
from paratope.detect.sequences.normal import NormalSequences
from paratope.detect.sequences.windows import RULES, WindowScorer, check_matching
from paratope.runtime.arrays import Array
from paratope.runtime.progress import tracked


def sweep(
    normal: Sequences,
    batches: list[Sequences],
    is_anomaly: Array,
    settings: Sequence[tuple[int, int]],
    only_rule: str | None,
    n_jobs: int | None,
) -> Iterator[tuple[str, int, int, float]]:
    """The ROC AUC of the paper's scores, for each (n, r) under both rules."""
    normal = NormalSequences.of(normal).variants
    for n, r in tracked("sweeping", settings, len(settings)):
        for rule in [only_rule] if only_rule else RULES:
            scorer = WindowScorer(normal, *check_matching(n, r, rule))
            scores = np.concatenate([scorer.score(batch, n_jobs) for batch in batches])
            yield rule, n, r, ranking_quality(scores, is_anomaly).roc_auc
