import itertools
import math
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from joblib import parallel_config

import paratope
from paratope.runtime import kernels
from paratope.runtime.kernels import choose_engine, kernel, lanes
from paratope.runtime.parallel import parallel_map


@kernel
def is_compiled(_):
    turns = 0
    for _ in lanes(2):  # the interpreter takes all lanes in one turn
        turns += 1
    return turns == 2


@kernel
def callee_is_compiled():
    return is_compiled(np.zeros(1_000_000))


@pytest.fixture
def new_process(compiled_kernels, monkeypatch):
    monkeypatch.setattr(kernels, "interpreter_budget", kernels._LOADING_STEPS)
    monkeypatch.setattr(kernels, "_interpreted_seconds", 0.0)


def test_a_job_is_compiled_once_it_says_that_it_is_large(new_process):
    choose_engine(1000)
    assert not is_compiled(0)
    choose_engine(1e6)
    assert is_compiled(0)


def test_a_large_array_is_never_interpreted(new_process):
    assert not is_compiled((1, np.zeros(1000)))
    assert is_compiled((1, np.zeros(1_000_000)))


def test_many_small_calls_end_up_compiled(new_process, monkeypatch):
    clock = itertools.count(step=0.07)
    monkeypatch.setattr(kernels, "time", SimpleNamespace(thread_time=clock.__next__))
    assert [is_compiled(0) for _ in range(5)] == [False, False, False, True, True]


def test_the_engine_does_not_change_within_a_call(new_process):
    assert not callee_is_compiled()


def test_tours_are_always_compiled(new_process):
    paratope.solve_tsp(coordinates=np.random.default_rng(0).random((9, 2)), max_generations=1)
    assert is_compiled(0)


def test_other_processes_use_the_engine_of_the_job(new_process):
    def budget(_):
        from paratope.runtime import kernels

        return kernels.interpreter_budget

    choose_engine(math.inf)
    with parallel_config("loky"):
        assert parallel_map(budget, [0, 1], 2) == [0, 0]


def test_kernels_compile_where_no_folder_can_be_written(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])

    @kernel
    def first(values):
        return values[0]

    assert first(np.array([7])) == 7
    assert first._compiled.signatures
