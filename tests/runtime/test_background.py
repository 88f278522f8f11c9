import numba
import numpy as np
import pytest

from paratope.runtime import kernels
from paratope.runtime.kernels import choose_engine, kernel, lanes, postponing


def turns_of_two_lanes(_):
    turns = 0
    for _ in lanes(2):  # the interpreter takes all lanes in one turn
        turns += 1
    return turns


@pytest.fixture(autouse=True)
def nothing_on_disk(compiled_kernels, monkeypatch, tmp_path):
    monkeypatch.setattr(kernels, "_COMPILING_STEPS", 1000)
    monkeypatch.setattr(kernels, "_interpreted_seconds", 0.0)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def test_a_kernel_is_interpreted_until_it_is_on_disk():
    with postponing() as postponed:
        assert kernel(turns_of_two_lanes)(0.5) == 1
    ((missing, types),) = postponed
    missing.for_types(types)
    with postponing() as postponed:
        assert kernel(turns_of_two_lanes)(0.5) == 2
    assert not postponed


def test_a_large_job_compiles_at_once():
    with postponing() as postponed:
        choose_engine(2000)
        assert kernel(turns_of_two_lanes)(0.5) == 2
    with postponing() as also_postponed:
        assert kernel(turns_of_two_lanes)(np.zeros(1_000_000)) == 2
    assert not postponed | also_postponed


def test_a_job_that_proves_slow_compiles_after_all(monkeypatch):
    turns = kernel(turns_of_two_lanes)
    with postponing():
        assert turns(0.5) == 1
        monkeypatch.setattr(kernels, "_interpreted_seconds", 10.0)
        assert turns(0.5) == 2


def test_the_library_postpones_nothing():
    assert kernel(turns_of_two_lanes)(0.5) == 2
