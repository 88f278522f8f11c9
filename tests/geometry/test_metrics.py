import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from paratope.geometry.metrics import DISTANCES, Metric
from paratope.immune.suppression import thinned


def dense(name, items, cells):
    if name == "frequency_filter":
        items, cells = (np.where(abs(x) < 2, 0, x) for x in (items, cells))
    if name == "hamming":
        return cdist(items, cells, name) * items.shape[1]
    return cdist(items, cells, "euclidean" if name == "euclidean" else "cityblock")


@pytest.mark.parametrize("name", DISTANCES)
@settings(max_examples=12)
@given(
    axes=st.sampled_from([1, 5, 16, 70]),
    count=st.sampled_from([1, 7, 300]),
    seed=st.integers(0, 99),
)
def test_searches_equal_the_dense_table(both_engines, name, axes, count, seed):
    rng, metric = np.random.default_rng(seed), Metric(name, 2)
    items, cells = (rng.integers(-3, 4, (size, axes)).astype(np.float32) for size in (6, count))
    table = dense(name, items, cells)
    np.testing.assert_allclose(metric.table(items, cells), table, rtol=1e-5)
    distances, numbers = metric.nearest(items, cells, 3)
    np.testing.assert_allclose(distances, np.sort(table)[:, :3], rtol=1e-5)
    np.testing.assert_allclose(distances, np.take_along_axis(table, numbers, 1), rtol=1e-5)
    radii = np.median(table, axis=0) + 0.001
    assert np.array_equal(metric.within(items, cells, radii)[:2], np.nonzero(table <= radii))


@pytest.mark.parametrize("far", [1, 20])
def test_far_points_do_not_blur_the_search_among_the_others(far):
    points = np.random.default_rng(0).normal(size=(40, 20)).astype(np.float32)
    points[:far, 0] += 1e6
    table, metric = cdist(points, points), Metric("euclidean")
    assert np.array_equal(metric.nearest(points, points, 3)[1], np.argsort(table)[:, :3])
    assert np.array_equal(metric.within(points, points, np.full(40, 6))[:2], np.nonzero(table <= 6))


@given(st.integers(0, 999))
def test_thinning_equals_its_definition(both_engines, seed):
    rng = np.random.default_rng(seed)
    cells, radii, kept = rng.random((30, 2)), rng.random(30) / 3, []
    for index, cell in enumerate(cells):
        if all(np.linalg.norm(cell - cells[other]) > radii[index] for other in kept):
            kept.append(index)
    assert thinned(cells, radii).tolist() == kept
