import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from paratope.detect.calibration import (
    assign_folds,
    genuine_copies,
    likeness_reach,
    plainly_foreign,
    row_distance,
    threshold_for,
)

rates = st.floats(1e-6, 0.99)


def reach_of(rows, categories=()):
    is_category = np.isin(np.arange(rows.shape[1]), categories)
    return likeness_reach(len(rows), row_distance(rows.T, is_category))


def readings(correlation, count=5000):
    noise = np.random.default_rng(0).normal(size=(count, 6))
    return lfilter([1], [1, -correlation], noise, axis=0)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=300), rates, rates, st.integers(0, 30))
def test_a_lower_rate_never_lowers_the_threshold(scores, first, second, suspects):
    (strict, kept), (lenient, _) = (
        threshold_for(np.array(scores, float), rate, suspects) for rate in sorted([first, second])
    )
    assert strict >= lenient
    assert kept >= min(first, second)


@given(st.integers(2, 60), rates)
def test_the_rate_given_holds_whichever_item_comes_last(count, rate):
    scores = np.arange(count, dtype=float)
    verdicts = [threshold_for(np.delete(scores, last), rate) for last in range(count)]
    alarms = np.mean([score > each[0] for score, each in zip(scores, verdicts, strict=True)])
    assert verdicts[0][1] - 1 / count < alarms + 1e-9
    assert alarms <= verdicts[0][1] + 1e-9


def test_suspects_use_up_to_half_of_the_false_alarms():
    scores = np.arange(1000.0)
    assert [threshold_for(scores, 0.01, count)[0] for count in (0, 2, 40)] == [990, 992, 995]


def test_items_that_are_alike_count_as_one():
    scores = np.arange(1000.0)
    assert threshold_for(scores, 0.01, reach=50) == (999, 1 / 21)
    assert threshold_for(scores, 0.1, reach=50) == (949, 0.1)


@pytest.mark.parametrize("count", [20, 500, 100_000])
def test_a_tail_is_not_foreign_but_what_lies_far_past_it_is(count):
    rng, planted = np.random.default_rng(0), max(count // 30, 1)
    scores = rng.normal(2, 1, count)
    assert not plainly_foreign(scores).any()
    scores[:planted] = rng.normal(15, 1, planted)
    is_foreign = plainly_foreign(scores)
    assert is_foreign[:planted].all()
    assert is_foreign[planted:].sum() <= planted / 5


def test_equal_scores_make_no_suspect_of_a_slightly_higher_one():
    assert not plainly_foreign(np.append(np.zeros(500), [0.5, 1.0])).any()
    assert not plainly_foreign(np.array([3.0])).any()


def test_repeats_count_unless_the_data_was_copied():
    drawn = np.unique(np.random.default_rng(0).zipf(1.5, 5000), return_counts=True)[1]
    for copies in (drawn, np.array([400, 200, 200]), np.ones(50, int)):
        assert genuine_copies(copies).tolist() == copies.tolist()
    assert genuine_copies(3 * drawn).tolist() == drawn.tolist()
    assert (genuine_copies(np.repeat([1, 2], [700, 300])) == 1).all()


def test_the_reach_grows_with_the_correlation_of_readings():
    none, short, long = (reach_of(readings(correlation)) for correlation in (0, 0.9, 0.99))
    assert none == 0
    assert 8 <= short <= 32 < long


def test_readings_are_known_beside_a_counter_a_clock_or_a_wild_cell():
    rows = readings(0.9)
    rows[7, 0], rows[::9, 1] = 1e300, np.nan
    for key in (np.arange(5000), np.arange(5000) // 30, np.arange(5000) * 999 // 1000):
        assert reach_of(np.column_stack([key, rows])) >= 4


@pytest.mark.parametrize("keys", [[0], [2], [0, 2], [0, 1, 2], [3, 4]])
def test_a_sorted_table_is_not_taken_for_readings(keys):
    rng = np.random.default_rng(0)
    office, grade = rng.integers(0, 25, 4000), rng.integers(0, 4, 4000)
    pay = 10 * office + grade + rng.normal(size=4000)
    rows = np.column_stack([office, grade, pay, 2 * pay, pay + rng.normal(0, 20, 4000)])
    rows = rows[np.lexsort(rows.T[keys[::-1]])]
    rows[:, 0] = rng.permutation(25)[rows[:, 0].astype(int)]
    assert reach_of(rows, categories=[0]) == 0


@given(st.integers(1, 400), st.integers(1, 10), st.integers(0, 50))
def test_folds_are_even_and_blocks_are_long(count, folds, reach):
    folds = min(folds, count)
    fold = assign_folds(count, folds, np.random.default_rng(0), reach)
    sizes = np.bincount(fold, minlength=folds)
    assert sizes.min() >= 0.8 * count // folds
    if reach:
        edges = np.flatnonzero(np.diff(fold, prepend=-1, append=-1))
        assert np.diff(edges).min() >= min(10 * reach, count // folds)


@pytest.mark.parametrize("count", [1, 2, 3, 11])
def test_the_smallest_tables_have_no_reach(count):
    assert reach_of(readings(0.5, count)) == 0
