import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import detectors
from reference import sequences as reference

from paratope import SequenceDetector
from paratope.data.sequences import Sequences
from paratope.detect.sequences import composition, order
from paratope.detect.sequences.coded import coded
from paratope.detect.sequences.profile import VIEWS

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot set a false alarm rate")

normal_sets = st.lists(st.text("abc", max_size=16), min_size=1, max_size=8)


def views(detector, items):
    profile, packed = detector._profile, Sequences.of(items)
    batch = coded(packed, profile.alphabet.code_table(packed), slice(0, len(items)))
    return dict(zip(VIEWS, profile.judge(batch)[0].T[: len(VIEWS)], strict=True))


@settings(max_examples=40)
@given(normal=normal_sets, new=st.text("abcx", max_size=16))
def test_views_equal_their_definitions(both_engines, normal, new):
    detector = SequenceDetector().fit(normal)
    model, alphabet = reference.KneserNey(normal, detector.depth_), detector.alphabet_
    items = [new, normal[0], normal[0] + new]
    measured = views(detector, items)
    for index, item in enumerate(items):
        surprises = model.surprises(item)
        expected = {
            "order": np.sqrt(surprises).mean(),
            "intrusion": reference.worst_stretch(surprises, detector._profile.order.drift),
            "composition": min(reference.composition_distance(item, x, alphabet) for x in normal),
            "length": min(abs(math.log((len(item) + 1) / (len(x) + 1))) for x in normal),
            "unknown": not set(item) <= set(alphabet),
        }
        actual = {view: values[index] for view, values in measured.items()}
        assert actual == pytest.approx({k: float(v) for k, v in expected.items()}, abs=1e-3)


@pytest.mark.parametrize("rule", ["contiguous", "chunk"])
@settings(max_examples=25)
@given(
    normal=st.lists(st.text("ab", min_size=5, max_size=9), min_size=2, max_size=4),
    new=st.text("abx", min_size=5, max_size=8),
    r=st.integers(1, 5),
)
def test_given_n_and_r_scores_are_the_papers(rule, normal, new, r):
    detector = SequenceDetector(n=5, r=r, rule=rule).fit(normal)
    selves = [item[i : i + 5] for item in normal for i in range(len(item) - 4)]
    counts = [
        sum(x >= r for x in detectors.match_lengths(selves, 5, r, detector.alphabet_, window, rule))
        for window in (new[i : i + 5] for i in range(len(new) - 4))
    ]
    expected = np.mean(counts if rule == "chunk" else np.log2(np.add(counts, 1)))
    assert detector.anomaly_score([new])[0] == pytest.approx(expected)


@pytest.mark.parametrize("rule", ["contiguous", "chunk"])
def test_sequences_shorter_than_a_window_are_judged_too(rule):
    detector = SequenceDetector(n=6, r=3, rule=rule).fit(["abcabcabc", "cc", "bcabca"])
    own, part, foreign, empty = detector.anomaly_score(["cc", "abca", "acb", ""])
    assert own == part == 0
    assert foreign > 0
    assert empty > 0


def test_a_trie_past_its_budget_gets_shallower(monkeypatch):
    monkeypatch.setattr(order, "_NODE_BUDGET", 20_000)
    normal = np.random.default_rng(0).integers(0, 6, (200, 60))
    detector = SequenceDetector().fit(normal)
    assert 3 <= detector.depth_ < 12
    assert len(detector._profile.order.trie.parent) <= 20_000
    assert (views(detector, normal)["order"] == 0).all()


def test_limited_prototypes_still_cover_a_rare_kind(monkeypatch):
    monkeypatch.setattr(composition, "_MAX_PROTOTYPES", 32)
    rng = np.random.default_rng(0)
    common = ["".join(rng.choice(list("abcd"), 200)) for _ in range(600)]
    detector = SequenceDetector().fit([*common, "xy" * 100, "yx" * 99])
    assert len(detector._profile.composition.prototypes) == 32
    assert views(detector, ["xy" * 100])["composition"][0] == 0
