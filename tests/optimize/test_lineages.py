import numpy as np
import pytest
from scipy.linalg import block_diag

from paratope.optimize import lineages
from paratope.optimize.lineages import BLOCK, CENTRE, SIZE, Lineages, learning_rates


def textbook_generation(state, draws, function, age):
    """The equations of Hansen (2016), on whole matrices."""
    centre, size, covariance, size_path, shape_path = state
    count, n = draws.shape
    weights, (mass, cs, damping, cc, c1, cmu) = learning_rates(n, count)
    steps = draws @ np.linalg.cholesky(covariance).T
    order = np.argsort(function(centre + size * steps))
    draws, steps, better = draws[order], steps[order], weights.clip(0)
    centre = centre + size * better @ steps
    size_path = (1 - cs) * size_path + np.sqrt(cs * (2 - cs) * mass) * better @ draws
    length = np.linalg.norm(size_path) / (np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n)))
    steady = length / np.sqrt(1 - (1 - cs) ** (2 * age)) < 1.4 + 2 / (n + 1)
    shape_path = (1 - cc) * shape_path + steady * np.sqrt(cc * (2 - cc) * mass) * better @ steps
    scaled = np.where(weights < 0, weights * n / (draws**2).sum(axis=1), weights)
    covariance = (
        (1 + c1 * (1 - steady) * cc * (2 - cc) - c1 - cmu * weights.sum()) * covariance
        + c1 * np.outer(shape_path, shape_path)
        + cmu * steps.T * scaled @ steps
    )
    blocks = [covariance[low : low + BLOCK, low : low + BLOCK] for low in range(0, n, BLOCK)]
    size *= np.exp(cs / damping * (length - 1))
    return centre, size, block_diag(*blocks), size_path, shape_path


def compare(n, count, generations):
    rng, fast = np.random.default_rng(n), Lineages(np.zeros(n))
    fast.add(np.full((2, n), 0.5), 1e-4)
    slow, tilt = (
        (np.full(n, 0.5), 1e-4, np.eye(n), np.zeros(n), np.zeros(n)),
        rng.normal(size=(n, n)),
    )

    def function(points):
        return (((points - 0.501) @ tilt) ** 2).sum(axis=1)

    for age in range(1, generations + 1):
        points = fast.clones(np.array([1]), count, rng)
        fast.select(points, function(points), 1.0, np.inf)
        slow = textbook_generation(slow, fast.draws[0], function, age)
    assert fast.vectors[1, CENTRE] == pytest.approx(slow[0], abs=1e-12)
    assert fast.numbers[1, SIZE] == pytest.approx(slow[1])
    assert (fast.vectors[0, CENTRE] == 0.5).all()


@pytest.mark.parametrize(("n", "count"), [(1, 4), (2, 7), (6, 40)])
def test_the_kernels_follow_the_equations(both_engines, n, count):
    compare(n, count, 15)


def test_many_variables_are_correlated_in_blocks():
    compare(2 * BLOCK + 7, 12, 15)


def test_folding_covers_the_bounds_smoothly():
    folded = np.array([lineages._folded(value) for value in np.linspace(-3, 3, 60_001)])
    assert (folded.min(), folded.max()) == pytest.approx((0, 1), abs=1e-12)
    assert np.abs(np.diff(folded, 2)).max() < 1e-6  # a kink would make it 2e-4
    points = np.linspace(0, 1, 501)
    assert list(map(lineages._folded, lineages._unfolded(points))) == pytest.approx(points)
