import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import series as reference

from paratope.detect.series import windows
from paratope.detect.series.predictors import Autoregression

SEEDS, MISSING = st.integers(0, 10_000), st.sampled_from([0, 0.05, 0.4])


def signal(seed, missing, steps=256):
    generator = np.random.default_rng(seed)
    values = generator.normal(size=steps).cumsum().astype(np.float32) / 5
    return np.where(generator.random(steps) < missing, np.float32(np.nan), values)


@given(SEEDS, MISSING, st.sampled_from([(4, 4), (16, 16), (64, 16), (128, 32)]), st.booleans())
def test_distances_are_those_of_the_plain_search(seed, missing, shape, by_shape):
    (window, segments), noise = shape, 0.2 if by_shape else None
    prototypes = np.random.default_rng(seed).normal(size=(segments, 37))
    prototypes = (windows.normalise(prototypes, noise) if by_shape else prototypes).astype("f4")
    values = signal(seed, missing)
    expected = reference.window_distances(values, window, prototypes, noise)
    found = windows.Pyramid(values).distances(window, prototypes, noise)
    assert found == pytest.approx(expected, abs=2e-3, nan_ok=True)


@given(SEEDS, MISSING, st.sampled_from([1, 4, 16, 64]))
def test_means_and_evidence_are_those_of_plain_loops(seed, missing, window):
    values = signal(seed, missing)
    means = windows.Pyramid(values).means(window)
    assert means == pytest.approx(reference.window_means(values, window), abs=1e-5, nan_ok=True)
    found = np.zeros((2, len(values)), np.float32)
    windows.add_evidence(means, window, (1.0, 1.0), *found)
    expected = np.array(reference.step_evidence(means, window, len(values)))
    assert found == pytest.approx(expected, abs=1e-5)


@given(SEEDS, st.integers(1, 40))
def test_prototypes_are_the_means_around_the_farthest_centres(seed, most):
    columns = np.random.default_rng(seed).integers(0, 3, (4, 30)).astype(float)
    expected = reference.farthest_first_means(columns, most)
    assert windows.prototypes_of(columns, most) == pytest.approx(expected)


def test_a_spike_surprises_at_one_step_and_so_does_a_jump():
    walk = signal(0, 0, 3000)
    model, held_out = Autoregression.learn(walk)
    spiked, jumped = walk.copy(), walk.copy()
    spiked[100] += 30
    jumped[100:] += 30
    for values in (spiked, jumped):
        errors = np.abs(model.errors(values))
        assert np.flatnonzero(errors > 20 * np.nanstd(held_out)).tolist() == [100]
