import numpy as np
import pytest
from sklearn.linear_model import ridge_regression

from paratope.classify.paratopes import Paratopes, ridge_solution


def problem(size, is_slab=False, counts=False):
    draw = np.random.default_rng(size)
    inputs, weights = draw.normal(size=(50, size)).astype("f"), draw.random(50).astype("f")
    return Paratopes(inputs, np.sign(inputs[:, 0]), weights, is_slab, counts, 2.0, draw)


@pytest.mark.parametrize("is_slab", [False, True])
@pytest.mark.parametrize("counts", [False, True])
def test_affinity_follows_its_formula(both_engines, is_slab, counts):
    p = problem(5, is_slab, counts)
    antibodies = p.random(7)
    sums = antibodies @ p.inputs.T
    margins = (abs(sums) - 1 if is_slab else sums) * p.targets
    loss = (1 - margins).clip(0) ** 2 @ p.weights + (antibodies[:, :-1] ** 2).sum(axis=1) / 2
    wanted = (margins > 0) @ p.weights / 50 if counts else 1 / (1 + loss / 50)
    assert p.affinity(antibodies) == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("size", [2, 3, 4, 11])
def test_mutants_move_within_the_step_and_edits_exchange_two_runs(both_engines, size):
    parent = np.arange(size, dtype="f")
    clones = problem(size).varied(np.tile(parent, (400, 1)), np.arange(400) < 200)
    assert (abs(clones[:200] - parent) <= 2).all()
    assert (clones[:200, -1] != parent[-1]).all()
    for clone in clones[200:].astype(int):
        assert (clone[clone] == parent).all()  # twice undoes it
        assert clone[-1] == size - 1
        assert len(set(abs(clone - parent)) - {0}) == (size > 2)


@pytest.mark.parametrize("shape", [(9, 4), (4, 9), (5, 5)])
def test_either_system_gives_the_ridge_solution(shape):
    draw = np.random.default_rng(0)
    inputs, targets = draw.normal(size=(3, *shape)), draw.normal(size=(3, shape[0], 2))
    decays = draw.random(3)
    wanted = [ridge_regression(*each).T for each in zip(inputs, targets, decays, strict=True)]
    np.testing.assert_allclose(ridge_solution(inputs, targets, decays[:, None, None]), wanted)
