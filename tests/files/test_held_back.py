"""A scorer may answer late, and a grouper may have findings that belong to no item."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from paratope.detect.base import Explanation
from paratope.detect.findings import Figure, Finding, Group
from paratope.detect.grouping import Grouper
from paratope.detect.scorer import ExplainingDetector, ScoredBatch, Scorer
from paratope.files.items import Batch
from paratope.files.scoring import Wanted, described, scored
from paratope.files.tally import RunningResults


class Total(Grouper):
    total = 0

    def add(self, batch, names):
        self.total += batch.scores.sum()
        return []

    def finish(self):
        return [Group.of_one(Finding("", self.total, True, "the sum"))]

    def figures(self):
        return [Figure("All", print, (1, 1))]


class Values(ScoredBatch):
    def explanations(self, indices):
        return [Explanation(s, s > self.threshold, f"is {s:g}") for s in self.scores[indices]]

    def grouper(self, *, is_for_page):
        return Total()


class Late(Scorer):
    def __init__(self, delay):
        self.delay, self.held = delay, np.empty(0)

    def score(self, items):
        held = np.r_[self.held, items]
        ready, self.held = np.split(held, [max(len(held) - self.delay, 0)])
        return Values(ready, 0)

    def finish(self):
        return Values(self.held, 0)


class LateDetector(ExplainingDetector):
    def __init__(self, delay):
        self.delay = delay

    def scorer(self):
        return Late(self.delay)


@given(st.sets(st.integers(1, 19)), st.integers(0, 25), st.booleans())
def test_items_that_are_held_back_keep_their_names(cuts, delay, is_numbered_by_line):
    values, detector = np.arange(1.0, 21), LateDetector(delay)
    batches = [
        Batch(values[a:b], 3 * np.arange(a + 1, b + 1), is_numbered_by_line=is_numbered_by_line)
        for a, b in pairwise([0, *sorted(cuts), 20])
    ]
    tally = RunningResults(wanted := Wanted("all", is_for_page=True))
    results = list(tally.passing(described(scored(detector, batches), wanted, "f")))
    rows = [row for r in results for row in zip(r.names, r.scores, r.reasons, strict=True)]
    assert rows == [(n * (3 if is_numbered_by_line else 1), n, f"is {n}") for n in range(1, 21)]
    assert [group.example[:2] for group in tally.listed(5)] == [("f", 210)]
    assert [figure.heading for figure in tally.figures] == ["All: f"]
    assert detector.anomaly_score(values).tolist() == values.tolist()
    assert detector.reasons(values) == [row[2] for row in rows]
