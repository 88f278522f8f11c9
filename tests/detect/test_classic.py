import numpy as np
import pytest
from reference.detectors import shared_run
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from paratope import InputError, NegativeSelection, ParatopeWarning, VDetector

SELF = ["00000000", "00001111", "11110000"]
EVERY_STRING = [format(number, "08b") for number in range(256)]


def ring(seed, count=600):
    rng = np.random.default_rng(seed)
    angle, radius = rng.uniform(0, 2 * np.pi, count), rng.uniform(80, 100, count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def matches(rule, r, detector, string):
    if rule == "contiguous":
        return shared_run(detector, string) >= r
    return sum(a == b for a, b in zip(detector, string, strict=True)) >= r


@pytest.mark.parametrize(
    ("rule", "r"), [("contiguous", 4), ("chunk", 3), ("hamming", 6), ("pattern", 2)]
)
def test_string_detectors_miss_self_and_score_by_their_rule(both_engines, rule, r):
    model = NegativeSelection(n_detectors=30, rule=rule, r=r).fit(SELF)
    expected = [sum(matches(rule, r, d, s) for d in model.detectors_) for s in EVERY_STRING]
    assert len(model.detectors_) == 30
    assert model.anomaly_score(EVERY_STRING).tolist() == expected
    assert model.predict(EVERY_STRING).tolist() == [-1 if count else 1 for count in expected]
    assert (model.predict(SELF) == 1).all()
    fixed = {8 - detector.count("*") for detector in model.detectors_}
    assert fixed == {r if rule in ("chunk", "pattern") else 8}
    assert rule != "chunk" or all("*" not in d.strip("*") for d in model.detectors_)


def test_defaults_suit_strings_bits_and_tokens():
    bits = np.array([list(map(int, string)) for string in SELF], bool)
    words = [["on" if bit else "off" for bit in row] for row in bits]
    for own, foreign in (
        (SELF, ["01011010"]),
        (bits, bits[:1] ^ (np.arange(8) % 2 > 0)),
        (words, [["on", "off"] * 4]),
    ):
        model = NegativeSelection().fit(own)
        assert (model.predict(own) == 1).all()
        assert model.predict(foreign).tolist() == [-1]


def test_a_string_with_an_unknown_symbol_is_foreign():
    assert NegativeSelection().fit(SELF).predict(["0000000x"]).tolist() == [-1]


@pytest.mark.parametrize(
    "model", [NegativeSelection(), VDetector(), VDetector(boundary_aware=True)]
)
def test_balls_spare_self_and_cover_the_rest(model):
    model.fit(ring(0))
    assert (model.predict(ring(0)) == 1).all()
    assert (model.predict(ring(1) * 0.3) == -1).all()
    near, far = model.anomaly_score([[0, 500], [0, 5000]])
    assert model.anomaly_score(ring(1) * 0.3).max() < near < far


def test_v_detectors_reach_self_and_the_coverage():
    model = VDetector(coverage=0.98, self_radius=0.03).fit(ring(0))
    low, high = ring(0).min(axis=0), ring(0).max(axis=0)
    selves = 0.1 + 0.8 * (ring(0) - low) / (high - low)
    assert model.radii_ == pytest.approx(
        cdist(model.detectors_, selves).min(axis=1) - 0.03, abs=1e-5
    )
    probes = np.random.default_rng(1).random((20_000, 2))
    probes = probes[cdist(probes, selves).min(axis=1) > 0.03]
    models = [model.set_params(random_state=seed).fit(ring(0))._detectors for seed in range(10)]
    covered = [(cdist(probes, each.centres) < each.radii).any(axis=1).mean() for each in models]
    assert np.mean(covered) > 0.98  # the stop is a statistical test, so one seed may fall short
    assert len(VDetector(coverage=0.8, self_radius=0.03).fit(ring(0)).radii_) < len(model.radii_)


def test_a_strict_test_can_still_stop_and_a_missed_coverage_is_reported():
    assert VDetector(coverage=0.9, confidence=0.9999).fit(ring(0)).coverage_ > 0.9
    with pytest.warns(ParatopeWarning, match="5 detectors cover about"):
        assert len(VDetector(max_detectors=5).fit(ring(0)).radii_) == 5


def test_a_rate_raises_the_threshold():
    model = VDetector(boundary_aware=True, self_radius=0.005, coverage=0.95)
    assert (model.fit(ring(0)).predict(ring(1, 5000)) == -1).mean() > 0.05
    model.set_params(false_alarm_rate=0.02)
    assert (model.fit(ring(0)).predict(ring(1, 5000)) == -1).mean() < 0.03


@pytest.mark.parametrize("cls", [NegativeSelection, VDetector])
def test_one_seed_gives_one_result_also_in_a_search(cls):
    first, again, other = (cls(random_state=seed).fit(ring(0)).detectors_ for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    rows, labels = np.vstack([ring(0), ring(1, 50) / 4]), np.repeat([1, -1], [600, 50])
    grid = {f"{cls.__name__.lower()}__self_radius": [0.02]}
    split = [(np.arange(500), np.arange(500, 650))]
    search = GridSearchCV(make_pipeline(StandardScaler(), cls()), grid, scoring="roc_auc", cv=split)
    assert search.fit(rows, labels).best_score_ > 0.99


@pytest.mark.parametrize(
    ("model", "own", "message"),
    [
        (
            NegativeSelection(r=2),
            EVERY_STRING,
            "self leaves no room for 1,000 detectors: 0 of .*raise r",
        ),
        (NegativeSelection(), EVERY_STRING, "self has nearly every string"),
        (NegativeSelection(radius=2), ring(0), "no room .* lower radius"),
        (VDetector(self_radius=2), ring(0), "no room .* lower self_radius"),
        (NegativeSelection(r=9), SELF, "r must be a whole number from 1 to 8"),
        (NegativeSelection(r=2), ring(0), "r does not apply to real vectors"),
        (NegativeSelection(radius=-1), ring(0), "radius must be"),
        (NegativeSelection(rule="cosine"), SELF, "rule must be one of"),
        (NegativeSelection(), ["ab", "abc"], r"strings\[1\] has 3 symbols, not 2"),
        (VDetector(coverage=1), ring(0), "coverage must be"),
        (VDetector(), [[1, np.nan], [2, 3]], "missing value"),
    ],
)
def test_bad_input_names_its_cause(model, own, message):
    with pytest.raises(InputError, match=message):
        model.fit(own)


def test_boundary_aware_is_true_or_false():
    with pytest.raises(InputError, match="must be True or False, not 'False'"):
        VDetector(boundary_aware="False").fit(np.eye(3))
