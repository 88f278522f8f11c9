from itertools import islice

import numpy as np
import pytest

from paratope.immune.recsa import PoolRules, generations


class Line:
    """An antibody is one number, which is its own affinity. It records what the loop asks."""

    def __init__(self, maximises, steps):
        self.maximises, self.steps, self.rng = maximises, steps, np.random.default_rng(0)
        self.drawn, self.parents, self.hypermutated = [], [], []

    def random(self, count):
        self.drawn.append(count)
        return 100 + self.rng.random((count, 1))

    def affinity(self, antibodies):
        return antibodies[:, 0].copy()

    def varied(self, clones, by_hypermutation):
        self.parents.append(clones[:, 0].copy())
        self.hypermutated.append(by_hypermutation)
        return clones + self.rng.choice(self.steps, clones.shape)


def evolve(problem, count, **changes):
    rules = PoolRules(12, 5, 10, 25, 0, 0, 4)._replace(**changes)
    return [d for _, d in islice(generations(problem, rules, np.random.default_rng(1)), count)]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_best_pool_gets_the_most_clones_and_only_improves(sign):
    problem = Line(sign > 0, [-0.5, 0.5])
    best = evolve(problem, 40, tolerance=100)
    elites, counts = np.unique(-sign * problem.parents[0], return_counts=True)
    assert counts.tolist() == [8, 6, 4, 2]  # equation 1; pool 5 has none
    assert (sign * np.diff(best) >= 0).all()
    assert sign * (best[-1] + sign * elites[0]) > 15


@pytest.mark.parametrize(("balance", "chance"), [(0, 0), (25, 0.25), (1000, 1)])
def test_hypermutation_has_the_chance_a_over_d(balance, chance):
    problem = Line(True, [0])
    evolve(problem, 200, balance=balance)
    assert np.mean(problem.hypermutated) == pytest.approx(chance, abs=0.03)


def test_a_worse_clone_is_taken_by_its_loss_but_never_in_the_best_pool():
    problem = Line(True, [-1])
    best = evolve(problem, 1000, population=3, pools=3, tolerance=1e-9)
    assert len(set(best)) == len({parents.min() for parents in problem.parents}) == 1
    problem = Line(True, [-1e-4])
    evolve(problem, 1001, population=3, pools=3, tolerance=1e-4)
    drops = -np.diff([parents.min() for parents in problem.parents]) > 0
    assert drops.mean() == pytest.approx(np.exp(-1), abs=0.05)
    assert len({parents.max() for parents in problem.parents}) == 1


def test_the_worst_pools_are_replaced_periodically():
    problem = Line(True, [0])
    evolve(problem, 13, replaced_share=0.4)
    assert problem.drawn == [12, 2, 2, 2]
