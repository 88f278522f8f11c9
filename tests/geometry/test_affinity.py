import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from paratope.geometry import affinity


@settings(max_examples=25)
@given(st.integers(0, 600), st.integers(1, 12), st.integers(1, 11), st.integers(0, 99))
def test_kernels_equal_dense_distances(both_engines, items, cells, axes, seed):
    rng = np.random.default_rng(seed)
    points, centres = rng.normal(size=(axes, items)), rng.normal(size=(cells, axes))
    radii, dense = rng.random(cells), cdist(centres, points.T)
    distances, numbers = affinity.nearest(points, centres, 3)
    close = {"rtol": 2e-4, "atol": 1e-5}
    np.testing.assert_allclose(distances, np.sort(dense, axis=0)[:3], **close)
    np.testing.assert_allclose(distances, np.take_along_axis(dense, numbers, 0), **close)
    expected = (dense - radii[:, None]).min(axis=0)
    np.testing.assert_allclose(affinity.clearance(points, centres, radii), expected, **close)
    np.testing.assert_allclose(affinity.squared_table(centres, points.T), dense**2, **close)
    projected = np.empty((cells, items), np.float32)
    affinity.project_into(points.astype(np.float32), centres.astype(np.float32), projected)
    np.testing.assert_allclose(projected, centres @ points, **close)
