import copy
import os
import pickle
from collections import deque

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import Bounds, OptimizeResult, rosen

from paratope import InputError, Optimizer, load, minimize, save

FORMS = [
    {"method": method, "steps": steps}
    for method in ("clonalg", "opt-ainet", "recsa")
    for steps in ("adaptive", "textbook")
]
every_form = pytest.mark.parametrize("form", FORMS, ids=lambda form: "-".join(form.values()))
CUBE = [(-5, 5)] * 3


def bowl(x):
    return ((x - 1) ** 2).sum(axis=-1)


def rastrigin(x):
    return bowl(x) + 20 * (np.sin(np.pi * x) ** 2).sum(axis=-1)


def peaks(x):
    return -(x * np.sin(4 * np.pi * x)).sum(axis=-1) - 1


@every_form
@settings(max_examples=25)
@given(
    axes=st.lists(
        st.tuples(st.floats(-1e6, 1e6), st.sampled_from([0, 1e-9, 1, 7.5, 1e9]), st.booleans()),
        min_size=1,
        max_size=4,
    ),
    budget=st.integers(1, 1500),
)
def test_the_budget_and_the_bounds_hold(form, axes, budget):
    low, span, whole = map(np.array, zip(*axes, strict=True))
    high, whole, seen = low + span, whole & (span >= 1), []

    def slope(x):
        seen.append(x.copy())
        value, x[:] = x @ (-1.0) ** np.arange(len(x)), np.nan  # which must harm nothing
        return value

    bounds = np.column_stack([low, high])
    result = minimize(slope, bounds, integrality=whole, max_evaluations=budget, **form)
    points = np.array(seen)
    assert len(points) == result.nfev == budget
    assert ((low <= points) & (points <= high)).all()
    assert (points[:, whole] % 1 == 0).all()
    assert result.fun == slope(result.x.copy()) == min(map(slope, points))


@every_form
def test_every_form_beats_random_search_tenfold(form):
    result = minimize(bowl, CUBE, max_evaluations=20_000, vectorized=True, random_state=0, **form)
    assert isinstance(result, OptimizeResult)
    assert result.success == (result.message == "the search converged")
    assert result.fun < bowl(np.random.default_rng(0).uniform(-5, 5, (20_000, 3))).min() / 10
    assert form["steps"] == "textbook" or result.fun < 1e-16


@pytest.mark.parametrize("method", ["clonalg", "opt-ainet"])
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_steps_learn_the_correlations_of_a_rotated_valley(method, scale):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 8)))[0]

    def valley(x):
        return scale * ((x - 1) @ turn) ** 2 @ np.geomspace(1, 1e6, 8)

    options = {"max_evaluations": 30_000, "vectorized": True, "random_state": 0}
    assert minimize(valley, [(-5, 5)] * 8, method=method, **options).x == pytest.approx(np.ones(8))


@pytest.mark.parametrize(
    ("function", "size", "whole", "best"),
    [
        (rastrigin, 10, False, 1),
        (lambda x: rosen(x.T), 10, False, 1),
        (lambda x: x.sum(axis=1), 5, False, -5),
        (lambda x: bowl(x - 0.2), 10, [True, False] * 5, [1, 1.2] * 5),
        (lambda x: bowl(x - 4.3), 20, True, 5),
        (bowl, 1, False, 1),
        (bowl, 150, False, 1),
    ],
)
def test_the_default_finds_the_minimum(function, size, whole, best):
    options = {"max_evaluations": 30_000, "vectorized": True, "random_state": 0}
    result = minimize(function, [(-5, 5)] * size, integrality=whole, **options)
    assert result.x == pytest.approx(np.broadcast_to(best, size), abs=1e-5)


def test_without_a_budget_the_search_ends_when_it_has_converged():
    result = minimize(bowl, Bounds([-5] * 3, 5), random_state=0)
    assert (result.message, result.fun < 1e-20) == ("the search converged", True)


@pytest.mark.parametrize("budget", [None, 30_000])
def test_opt_ainet_returns_each_of_the_peaks_once(budget):
    line = np.linspace(-2, 2, 400_001)
    heights = np.pad(line * np.sin(4 * np.pi * line), 1, constant_values=-9)
    tops = line[(heights[1:-1] > heights[2:]) & (heights[1:-1] > heights[:-2])]
    options = {"max_evaluations": budget, "vectorized": True, "random_state": 1}
    result = minimize(peaks, [(-2, 2)] * 2, method="opt-ainet", **options)
    nearest = tops[np.abs(result.xl[..., None] - tops).argmin(axis=2)]
    assert result.xl == pytest.approx(nearest, abs=1e-4 if budget is None else 0.01)
    assert len(set(map(tuple, nearest))) == len(nearest)
    assert (np.abs(nearest).max(axis=1) < 2).sum() >= 61
    assert result.fun == result.funl[0] == pytest.approx(-4.2539, abs=1e-4)
    assert result.funl.tolist() == sorted(peaks(result.xl))


@pytest.mark.parametrize("function", [lambda x: rosen(x.T), lambda x: np.minimum(bowl(x), 4)])
def test_opt_ainet_takes_no_valley_floor_or_plateau_for_an_optimum(function):
    result = minimize(function, [(-5, 5)] * 2, method="opt-ainet", vectorized=True, random_state=0)
    assert result.xl == pytest.approx(np.ones((1, 2)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("whole", [True, [True, False, True]])
def test_opt_ainet_on_whole_numbers_lists_only_optima(seed, whole):
    def two_bowls(x):
        return np.minimum(bowl(x - 1), 1 + bowl(x - 14))

    options = {"integrality": whole, "vectorized": True, "random_state": seed}
    result = minimize(two_bowls, [(0, 20)] * 3, method="opt-ainet", **options)
    assert result.xl == pytest.approx(np.array([[2] * 3, [15] * 3]), abs=1e-4)


@every_form
def test_a_search_goes_on_as_if_it_had_never_stopped(form, tmp_path):
    options = {"x0": [3, 3, 3], "integrality": [1, 0, 0], "random_state": 4, **form}
    whole = minimize(rastrigin, CUBE, max_evaluations=4000, **options)
    optimizer = Optimizer(CUBE, **options)
    for stop in (1, 2, 333, 1001, 1500, 2222, 3003):
        optimizer.run(rastrigin, max_evaluations=stop, vectorized=True)
        candidates = optimizer.ask(2)
        save(optimizer, tmp_path / "search.npz")
        optimizer = pickle.loads(pickle.dumps(copy.deepcopy(load(tmp_path / "search.npz"))))
        optimizer.tell(rastrigin(candidates))
    np.testing.assert_equal(dict(optimizer.run(rastrigin, max_evaluations=4000)), dict(whole))


@every_form
@pytest.mark.parametrize("worst", [np.nan, np.inf])
def test_nan_counts_as_the_worst(form, worst):
    options = {"max_evaluations": 20_000, "random_state": 0, **form}
    result = minimize(lambda x: bowl(x) if x[0] > 0 else worst, CUBE, **options)
    assert result.fun == bowl(result.x) < 1
    result = minimize(lambda x: worst, CUBE, **options)
    assert (result.success, result.message) == (False, "no candidate had a finite value")


@every_form
def test_x0_comes_first_and_exactly(form):
    result = minimize(
        lambda x, c: bowl(x - c), CUBE, args=0.1, x0=[1.1] * 3, max_evaluations=50, **form
    )
    assert result.x.tolist() == [1.1] * 3


def test_callbacks_follow_scipy():
    values = []

    def record(intermediate_result):
        values.append(intermediate_result.fun)
        if len(values) == 5:
            raise StopIteration

    result = minimize(bowl, CUBE, callback=record)
    assert (result.nit, result.success, result.fun) == (5, False, values[-1])
    assert values == sorted(values, reverse=True)
    result = minimize(bowl, CUBE, callback=(seen := deque()).append, max_evaluations=70)
    assert len(seen) == result.nit > 0
    assert 1e-9 < minimize(bowl, CUBE, callback=lambda x: bowl(x) < 0.01, random_state=0).fun < 0.01


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_workers_give_the_same_result_and_the_same_exception(n_jobs):
    parent, options = os.getpid(), {"max_evaluations": 60, "random_state": 0}

    def elsewhere(x):
        assert (os.getpid() == parent) == (n_jobs == 1)
        return (x**2).sum()

    result = minimize(elsewhere, CUBE, n_jobs=n_jobs, **options)
    assert result.fun == minimize(lambda x: (x**2).sum(), CUBE, **options).fun
    with pytest.raises(ValueError, match=r"^could not convert string to float: 'x'$") as caught:
        minimize(lambda x: float("x"), CUBE, n_jobs=n_jobs)
    assert caught.type is ValueError


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bounds": [(0, 1), (2, 1)]}, r"bounds\[1\] are reversed"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"bounds": [(0, None)]}, "finite"),
        ({"bounds": [0, 1]}, "one pair for each"),
        ({"bounds": [(0.2, 0.8)], "integrality": True}, "no whole number"),
        ({"integrality": [True, False]}, "each of 3"),
        ({"x0": [0, 0, 6]}, r"x0\[2\] is outside"),
        ({"x0": [0]}, "x0 has 1 values"),
        ({"method": "clonal"}, "one of clonalg"),
        ({"max_evaluations": 0}, "at least 1"),
        ({"n_clones": 2}, "at least 4"),
        ({"population_size": 10**9}, "is past"),
        ({"suppression_threshold": 0.1}, "applies to the method opt-ainet"),
        ({"fun": lambda x: None}, "real number for each candidate, not None"),
        ({"fun": lambda x: x[: 1 + (x[0] > 0)], "method": "recsa"}, "a real number for each"),
        ({"fun": lambda x: x}, "one value for each candidate"),
        ({"fun": lambda x: x.sum(axis=0), "vectorized": True}, "one in each row"),
    ],
)
def test_bad_arguments_name_their_cause(changes, message):
    with pytest.raises(InputError, match=message):
        minimize(**{"fun": bowl, "bounds": CUBE} | changes)


def test_tell_takes_just_what_was_asked():
    optimizer = Optimizer(CUBE)
    with pytest.raises(InputError, match="an ask before it"):
        optimizer.tell([1])
    first = optimizer.ask()
    with pytest.raises(InputError, match="one value for each"):
        optimizer.tell([1])
    assert (optimizer.ask() == first).all()


@pytest.mark.parametrize("method", ["clonalg", "opt-ainet", "recsa"])
@pytest.mark.parametrize("widths", [(1e15, 1e15), (1e15, 5), (1e30, 1e30)])
def test_bounds_that_are_far_too_wide_cost_no_precision(method, widths):
    bounds, options = [(-width, width) for width in widths], {"vectorized": True, "random_state": 0}
    result = minimize(lambda x: ((x - 1.3) ** 2).sum(axis=1), bounds, method=method, **options)
    assert result.x == pytest.approx([1.3, 1.3], abs=1e-8)


def test_a_search_that_is_saved_while_it_looks_closer_goes_on_as_it_would(tmp_path):
    optimizer = Optimizer([(-1e15, 1e15)] * 3, random_state=0)
    while not (optimizer._closer and optimizer._closer.evaluations > 20):
        optimizer.tell(bowl(optimizer.ask(2)))
    save(optimizer, tmp_path / "search")
    fresh = Optimizer([(-1e15, 1e15)] * 3, random_state=0)
    resumed, unbroken = (
        o.run(bowl, max_evaluations=3000) for o in (load(tmp_path / "search"), fresh)
    )
    assert (resumed.fun, resumed.nit) == (unbroken.fun, unbroken.nit)


def test_success_means_that_the_search_converged():
    short, long = (minimize(bowl, CUBE, max_evaluations=n, random_state=0) for n in (50, 20_000))
    assert (short.success, short.status, long.success, long.status) == (False, 1, True, 0)


def test_scipys_older_callback_and_bounds_for_all_variables():
    seen = []
    for callback in (
        lambda x, c: seen.append(c),
        lambda x, convergence=None: seen.append(convergence),
    ):
        result = minimize(bowl, Bounds(-5, 5), x0=[1, 1, 1], callback=callback, random_state=0)
        assert (len(result.x), seen[0], seen[-1]) == (3, 0, 1)
        seen.clear()
