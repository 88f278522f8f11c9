import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import precision_recall_curve, roc_auc_score
from sklearn.model_selection import GridSearchCV

from paratope import ImmuneMonitor, InputError, ParatopeWarning, SequenceDetector

FOLLOWERS = {"a": "bbc", "b": "cd", "c": "dde", "d": "aef", "e": "af", "f": "ab"}


def trace(rng, length):
    symbols = ["a"]
    while len(symbols) < length:
        symbols.append(rng.choice(FOLLOWERS[symbols[-1]]))
    return "".join(symbols)


def traces(seed, count, low=40, high=80):
    rng = random.Random(seed)
    return [trace(rng, rng.randint(low, high)) for _ in range(count)]


@pytest.fixture(scope="module")
def detector():
    return SequenceDetector().fit(traces(0, 500))


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        (traces(1, 1)[0][::-1], "where normal data usually has"),
        ("abcdef" + "abd" * 18, "where the most similar normal items have it"),
        ("abcdef", "6 letters long, and the nearest normal length is 40"),
        (trace(random.Random(1), 800), "the nearest normal length is 80"),
        (traces(1, 1)[0][:-1] + "x", "unknown symbol 'x'"),
        ("", "is empty"),
        ("abd" * 20, "'c' is missing, though all 500 normal items have it"),
    ],
    ids=["order", "composition", "short", "long", "unknown", "empty", "skipped"],
)
def test_each_kind_of_foreignness_is_noticed_and_named(detector, item, reason):
    (explanation,) = detector.explain([item])
    assert explanation.anomalous
    assert reason in explanation.reason


def test_composition_counts_where_self_has_no_order():
    rng = random.Random(0)
    detector = SequenceDetector().fit(["".join(rng.choices("acgt", k=60)) for _ in range(400)])
    skewed = ["".join(rng.choices("acgt", [12, 1, 1, 1], k=60)) for _ in range(50)]
    assert (detector.predict(skewed) == -1).all()


def test_a_short_intrusion_in_a_long_trace_is_found_and_placed():
    detector = SequenceDetector().fit(traces(0, 150, 3000, 5000))
    for item in traces(1, 10, 3000, 5000):
        (explanation,) = detector.explain([item[:2000] + "fedcba" + item[2000:]])
        stretch = explanation.stretches[0]
        assert explanation.anomalous
        assert 1995 <= stretch.start <= 2001
        assert 2005 <= stretch.stop <= 2006 + detector.depth_


def test_explain_says_what_normal_has_instead():
    normal = [["open", *["read"] * count, "close", "exit"] for count in range(1, 120)]
    wrong, cut = SequenceDetector().fit(normal).explain([[*normal[3][:-1], "exec"], normal[3][:-1]])
    assert (wrong.stretches[0].start, wrong.stretches[0].stop) == (6, 7)
    assert (wrong.stretches[0].found, wrong.stretches[0].expected) == (["exec"], ["exit"])
    assert "ends after 6, where normal data usually has 'exit'" in cut.reason


def test_normal_items_have_nothing_to_explain(detector):
    for explanation in detector.explain(traces(0, 20)):
        assert (explanation.anomalous, explanation.reason, explanation.stretches) == (False, "", ())


@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_false_alarms_match_the_rate(rate):
    detector = SequenceDetector(false_alarm_rate=rate).fit(traces(0, 2000))
    assert 0.6 * rate < (detector.predict(traces(1, 5000)) == -1).mean() < 1.4 * rate


def test_sorting_doubling_and_batching_self_change_nothing(detector):
    normal, new = traces(0, 500), traces(2, 50)
    changed = (
        sorted(normal),
        sorted(normal, key=len),
        normal[::-1],
        normal * 2,
        sorted(normal * 3),
    )
    added = SequenceDetector().partial_fit(normal[:200]).partial_fit(normal[200:])
    for other in (*(SequenceDetector().fit(items) for items in changed), added):
        assert other.threshold_ == detector.threshold_
        assert other.anomaly_score(new).tolist() == detector.anomaly_score(new).tolist()


def test_partial_fit_adds_symbols():
    detector = SequenceDetector().fit(traces(0, 200))
    novel = [item.upper() for item in traces(1, 200)]
    assert (detector.predict(novel) == -1).all()
    assert (detector.partial_fit(novel).predict(novel + traces(0, 200)) == 1).all()


def test_too_few_items_for_the_rate_are_reported():
    with pytest.warns(ParatopeWarning, match="20 normal items cannot set .* takes 99"):
        detector = SequenceDetector().fit(traces(0, 20) * 10)
    assert detector.false_alarm_rate_ == 1 / 21


@pytest.mark.parametrize("normal", [["abcabc"], [""], ["aaaa", "aaaa"], ["abc" * 9, "abc" * 8]])
def test_the_smallest_selves_accept_themselves_and_no_stranger(normal):
    with pytest.warns(ParatopeWarning):
        detector = SequenceDetector().fit(normal)
    assert detector.predict([normal[0], "xyz"]).tolist() == [1, -1]


def test_scores_are_identical_alone_in_any_batch_and_on_any_threads(detector):
    new = [*traces(3, 15_000), "", "xx"]
    scores = detector.anomaly_score(new)
    assert [detector.anomaly_score([item])[0] for item in new[::-300]] == scores[::-300].tolist()
    serial = pickle.loads(pickle.dumps(detector)).set_params(n_jobs=1)
    assert serial.anomaly_score(new[::-1])[::-1].tolist() == scores.tolist()
    assert detector.anomaly_score([]).shape == (0,)


def test_interpreted_and_compiled_kernels_agree_exactly(both_engines, detector):
    new = [item[::-1] for item in traces(4, 5)]
    again = SequenceDetector().fit(traces(0, 500))
    assert again.threshold_ == detector.threshold_
    assert again.explain(new) == detector.explain(new)


@pytest.mark.parametrize(
    "wrap",
    [tuple, np.array, pd.Series, pl.Series, pd.DataFrame, iter, lambda x: list(map(list, x))],
)
def test_any_container_gives_the_same_scores(detector, wrap):
    new = traces(5, 4)
    assert detector.anomaly_score(wrap(new)).tolist() == detector.anomaly_score(new).tolist()


def test_it_follows_scikit_learn(detector):
    new = [*traces(6, 30), *(item[::-1] for item in traces(7, 30))]
    assert (detector.score_samples(new) == -detector.anomaly_score(new)).all()
    assert (detector.decision_function(new) == detector.score_samples(new) - detector.offset_).all()
    with pytest.raises(NotFittedError):
        clone(detector).predict(new)
    items, labels = traces(0, 120) + new, np.repeat([1, -1], [150, 30])
    split = [(np.arange(120), np.arange(120, 180))]
    search = GridSearchCV(SequenceDetector(n=6), {"r": [1, 2]}, scoring="roc_auc", cv=split)
    assert search.fit(items, labels).best_params_ == {"r": 2}


@pytest.mark.parametrize(
    ("parameters", "normal", "message"),
    [
        ({}, [], "no normal sequences"),
        ({}, "abc", "a list of sequences"),
        ({}, ["abc", None], "a string or a flat list"),
        ({"false_alarm_rate": 5}, ["abc"], "above 0 and below 1"),
        ({"n": 5}, ["abc"], "need both n and r"),
        ({"n": 2, "r": 3}, ["abc"], "must not be larger"),
        ({"random_state": "x"}, ["abc"], "random_state"),
    ],
)
def test_bad_input_names_its_cause(parameters, normal, message):
    with pytest.raises(InputError, match=message):
        SequenceDetector(**parameters).fit(normal)


def test_hdfs(data):
    train, normal, abnormal = (
        [line.split() for line in (data / "sequences/hdfs" / name).read_text().splitlines()]
        for name in ("train.txt", "normal.txt", "abnormal.txt")
    )
    detector = SequenceDetector().fit(train)
    labels = np.repeat([0, 1], [len(normal), len(abnormal)])
    scores = detector.anomaly_score(normal + abnormal)
    precision, recall, _ = precision_recall_curve(labels, scores, sample_weight=79 - 78 * labels)
    assert roc_auc_score(labels, scores) > 0.999
    assert (2 * precision * recall / (precision + recall)).max() >= 0.985
    assert (detector.predict(normal) == -1).mean() <= 0.02


def test_numbers_for_their_texts_and_the_reverse_are_refused():
    numbers = np.random.default_rng(0).integers(4, size=(200, 9)).tolist()
    texts = [list(map(str, item)) for item in numbers]
    for normal, new, message in [
        (texts, numbers, r"the token \d was learnt as '\d'"),
        (numbers, texts, r"the token '\d' was learnt as \d"),
        (list(map("".join, texts)), numbers, "letters were learnt"),
    ]:
        detector = SequenceDetector().fit(normal)
        for score in (detector.anomaly_score, ImmuneMonitor(detector).observe):
            with pytest.raises(InputError, match=message):
                score(new[:1])


def test_padding_with_the_missing_value_of_pandas_is_refused():
    with pytest.raises(InputError, match="a token is missing"):
        SequenceDetector().fit(pd.DataFrame([[1, 2], [1, None]], dtype="Int64"))


def test_repeated_items_each_get_their_own_explanation(detector):
    one, other = detector.alphabet_[:3], detector.alphabet_[::-1]
    items = [one, other, one, [], other, []]
    assert detector.explain(items) == [detector.explain([item])[0] for item in items]


def test_letters_for_tokens_and_keys_for_traces_are_refused(detector):
    tokens = SequenceDetector().fit([["open", *["read"] * count] for count in range(120)])
    for model, items in ((tokens, ["open read"]), (detector, [["open"]]), (detector, {"a": "abc"})):
        with pytest.raises(InputError, match=r"were learnt|not one dict"):
            model.predict(items)
