import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.isis import SHAPESPACES
from scipy import ndimage
from scipy.signal import convolve2d

from paratope.cluster import preprocessing
from paratope.cluster.shapespaces import Shapespace


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_shapespaces_and_steps_equal_their_definitions(both_engines, height, width, seed):
    rng = np.random.default_rng(seed)
    bitmaps, weights = (
        (rng.random((3, height, width)) < 0.3).astype(np.uint8),
        rng.integers(-2, 3, (3, 5)),
    )
    for name, plain in SHAPESPACES.items():
        expected = [plain(bitmap).ravel() for bitmap in bitmaps]
        assert np.array_equal(Shapespace.of(name, None, 2, 1)(bitmaps), expected), name
    expected = [convolve2d(bitmap, weights, "same").ravel() for bitmap in bitmaps]
    assert np.array_equal(Shapespace.of("convolution", weights, 2, 1)(bitmaps), expected)
    assert np.array_equal(
        preprocessing.dilated(bitmaps), ndimage.maximum_filter(bitmaps, (1, 3, 3))
    )
    for bitmap, moved in zip(bitmaps, preprocessing.to_upper_left(bitmaps), strict=True):
        ink = np.argwhere(bitmap)
        assert np.array_equal(np.argwhere(moved), ink - ink.min(axis=0, initial=99))


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 6), st.integers(0, 99))
def test_spectra_of_clones_equal_their_definition(both_engines, height, width, count, seed):
    rng = np.random.default_rng(seed)
    antibodies, parents = (
        rng.integers(0, 2, (4, height, width), np.uint8),
        rng.integers(0, 4, count),
    )
    clones = antibodies[parents] ^ (rng.random((count, height, width)) < 0.1)
    points = Shapespace.of("fourier", None, 2, 1).of_clones(clones, antibodies, parents)
    assert points.tolist() == [SHAPESPACES["fourier"](clone).ravel().tolist() for clone in clones]


@settings(max_examples=8)
@given(st.integers(0, 99))
def test_stroke_directions_equal_their_definition(both_engines, seed):
    bitmap = np.random.default_rng(seed).random((1, 11, 14)) < 0.4
    image = preprocessing.moment_normalised(bitmap, 32)[0].astype(float)
    across, down = (ndimage.sobel(image, axis, mode="constant") for axis in (1, 0))
    angle, eighth = np.arctan2(down, across), np.pi / 4
    blur = np.exp(-((np.arange(32)[:, None] - np.arange(1.5, 32, 4)) ** 2) / (2 * 1.7**2))
    planes = []
    for direction in range(8):  # the parallelogram rule, by the law of sines
        off = abs((angle - direction * eighth + np.pi) % (2 * np.pi) - np.pi)
        share = np.where(off < eighth, np.sin(eighth - off) / np.sin(eighth), 0)
        planes.append(np.sqrt(blur.T @ (np.hypot(across, down) * share) @ blur))
    expected = np.ravel(planes) / np.linalg.norm(planes)
    np.testing.assert_allclose(Shapespace.of("strokes", None, 2, 1)(bitmap)[0], expected, atol=5e-4)


def test_moment_normalisation_forgets_place_and_size():
    shape = np.array([[1, 1, 1], [1, 0, 0], [1, 1, 0]])
    bitmaps = np.zeros((2, 60, 60))
    bitmaps[0, 3:27, 5:29], bitmaps[1, 10:58, 20:56] = (
        np.kron(shape, np.ones(s)) for s in ((8, 8), (16, 12))
    )
    small, large = preprocessing.moment_normalised(bitmaps, 24)
    assert abs(small - large).mean() < 0.2 * abs(small - large[::-1]).mean()
