import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from paratope import TableDetector
from paratope.detect.check.shares import Share, chance_of, deviations, differs, percent
from paratope.detect.check.verdict import Change, Checker


@given(st.integers(5, 3000), st.integers(5, 3000), st.floats(0, 1), st.floats(0, 1))
def test_sureness_is_close_to_fishers_exact_test(normal, new, first, second):
    a, b = round(first**4 * normal), round(second**4 * new)
    table = hypergeom(normal + new, a + b, new)
    exact = min(2 * min(table.cdf(b), table.sf(b - 1)), 1)
    ours = chance_of(float(deviations(Share(a, normal), Share(b, new))))
    assert ours < 1e-7 if exact < 1e-9 else exact / 2 <= ours <= exact * 20


@pytest.mark.parametrize(
    ("normal", "new", "expected"),
    [
        ((500_000, 10**6), (550_000, 10**6), False),  # sure, but small
        ((1, 4), (4, 4), False),  # large, but not sure
        ((500, 1000), (800, 1000), True),
        ((0, 5000), (150, 5000), True),
        ((4850, 5000), (5000, 5000), True),
        ((0, 10**6), (1000, 10**6), False),
    ],
)
def test_a_difference_is_both_sure_and_large(normal, new, expected):
    assert differs(Share(*normal), Share(*new)) == expected


def test_only_none_and_all_are_spelled_as_such():
    shares = [0, 1e-5, 0.0123, 0.5, 0.9999, 1]
    assert list(map(percent, shares)) == ["0%", "under 0.1%", "1.2%", "50%", "over 99%", "100%"]


def test_checkers_of_several_files_merge():
    rows = np.random.default_rng(0).normal(size=(1500, 3))
    detector = TableDetector().fit(rows[:1000])
    first, second = Checker(detector, 1000), Checker(detector, 1000)
    assert [change.kind for change in first.verdict().changes] == ["empty"]
    first.add(rows[1000:], detector.scorer().score(rows[1000:]))
    assert first.verdict().passed
    second.add(rows[:100] + 20, detector.scorer().score(rows[:100] + 20))
    second.note([Change("column gone", "x", None, None, "x is gone")] * 2)
    first.merge(pickle.loads(pickle.dumps(second)))
    verdict = first.verdict()
    assert [change.kind for change in verdict.changes] == ["column gone", "flagged"]
    assert (verdict.items, verdict.flagged // 10) == (600, 10)
