import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from paratope.data.quality import ranking_quality


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=30))
def test_measures_equal_scikit_learns_also_with_ties(pairs):
    scores, labels = map(np.array, zip(*pairs, (3, True), (2, False), strict=True))
    best_f1 = max(metrics.f1_score(labels, scores >= cut) for cut in set(scores))
    expected = (
        metrics.roc_auc_score(labels, scores),
        metrics.average_precision_score(labels, scores),
    )
    assert ranking_quality(scores, labels) == pytest.approx((*expected, best_f1))
