"""Verdicts on normal data as people have it: ordered, repetitive, dirty, or all there is."""

import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from paratope import ParatopeWarning, SequenceDetector, load, save

FOLLOWERS = {"a": "bbc", "b": "cd", "c": "dde", "d": "aef", "e": "af", "f": "ab"}
WORDS = "auto bank best blue book cheap cloud garden green music news photo shop sport travel"
STEPS = ["Create order", "Check credit", "Approve order", "Ship goods", "Send invoice"]
EXTRAS = ["Add note", "Ask supplier", "Print label", "Call customer", "Reserve stock"]


def trace(rng, length):
    symbols = ["a"]
    while len(symbols) < length:
        symbols.append(rng.choice(FOLLOWERS[symbols[-1]]))
    return "".join(symbols)


def windows(text, width, stride=1):
    return [text[start : start + width] for start in range(0, len(text) - width, stride)]


def domains(rng, count):
    return ["".join(rng.choices(WORDS.split(), k=rng.randint(1, 3))) + ".com" for _ in range(count)]


def junk(rng, count):
    return ["".join(rng.choices("abcdefghiklmnoprstuvwy", k=12)) + ".com" for _ in range(count)]


def cases(rng, count):
    def case():
        steps = STEPS[: rng.choice([2, 3, *[5] * 30])]
        for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
            steps.insert(rng.randint(1, len(steps)), rng.choice(EXTRAS))
        return steps

    return [case() for _ in range(count)]


def alarms(detector, items):
    return (detector.predict(items) == -1).mean()


@pytest.mark.filterwarnings("ignore:.*resemble their neighbours")
@pytest.mark.parametrize(("width", "stride"), [(10, 1), (50, 1), (60, 20)])
def test_overlapping_windows_of_one_trace_keep_the_rate(width, stride):
    rates = []
    for rng in map(random.Random, range(10)):
        normal = windows(trace(rng, 2000 * stride if stride == 1 else 8000), width, stride)
        detector = SequenceDetector().fit(normal)
        new = windows(trace(rng, 10_000), width, 11)
        rates.append(alarms(detector, new))
        assert alarms(detector, [item[::-1] for item in new]) > 0.95
    assert np.mean(rates) <= 0.02


@pytest.mark.filterwarnings("ignore:.*resemble their neighbours")
@pytest.mark.parametrize(
    "arrange", [sorted, lambda items: random.Random(0).sample(items, len(items))]
)
@pytest.mark.parametrize(("width", "stride"), [(30, 1), (40, 5), (100, 50)])
def test_windows_are_known_when_they_are_out_of_order(arrange, width, stride):
    rates = []
    for rng in map(random.Random, range(5)):
        detector = SequenceDetector().fit(
            arrange(windows(trace(rng, 3000 + 200 * stride), width, stride))
        )
        rates.append(alarms(detector, windows(trace(rng, 10_000), width, 11)))
    assert np.mean(rates) <= 0.02


@pytest.mark.parametrize("parameters", [{}, {"n": 14, "r": 12}])
def test_windows_that_are_few_apart_from_their_overlap_give_the_rate_they_can_keep(parameters):
    rng = random.Random(0)
    with pytest.warns(ParatopeWarning, match="1,000 normal items that resemble their neighbours"):
        detector = SequenceDetector(**parameters).fit(windows(trace(rng, 1100), 100))
    assert 0.03 < detector.false_alarm_rate_ < 0.15
    assert alarms(detector, windows(trace(rng, 20_000), 100, 20)) < 2 * detector.false_alarm_rate_


def test_a_few_letters_of_length_mean_little():
    rng = random.Random(0)

    def pieces(length):
        return np.random.default_rng(rng.getrandbits(32)).integers(0, 4, (100, length))

    detectors = [SequenceDetector().fit(pieces(1000)) for _ in range(10)]
    assert np.mean([alarms(detector, pieces(990)) for detector in detectors]) <= 0.02
    assert alarms(detectors[0], pieces(400)) == 1
    long = "cheaptravelphotomusicgardencloudsport{}.com".format
    detector = SequenceDetector().fit([*domains(rng, 3000), long("news"), long("book")])
    assert alarms(detector, [long("cheap"), long("bank")]) == 0


def test_a_step_that_is_always_there_may_not_be_skipped_or_put_off():
    detector = SequenceDetector().fit(cases(random.Random(0), 600))
    create, check, approve, ship, send = STEPS
    usual, unchecked, hidden, late = detector.explain(
        [
            [create, check, "Add note", approve, ship, send],
            [create, approve, ship, send],
            [create, check, "Add note", ship, send],
            [create, approve, check, ship, send],
        ]
    )
    assert [each.anomalous for each in (usual, unchecked, hidden, late)] == [False, *[True] * 3]
    assert "'Check credit' is missing, though all 600 normal items have it" in unchecked.reason
    assert "'Approve order' is missing: it comes before 'Ship goods' in all" in hidden.reason
    assert "'Check credit' comes too late: it comes before 'Approve order'" in late.reason
    assert alarms(detector, cases(random.Random(1), 3000)) <= 0.02


def test_what_is_rare_in_self_counts_where_self_has_everything():
    rng = np.random.default_rng(0)

    def noisy(bit, count):
        flips = np.minimum(rng.geometric(0.4, count) - 1, 8)
        return (rng.random((count, 8)).argsort(axis=1) < flips[:, None]) ^ bit

    detector = SequenceDetector().fit(noisy(0, 6561))
    scores = detector.anomaly_score(np.vstack([noisy(0, 1000), noisy(1, 1000)]))
    assert roc_auc_score(np.repeat([0, 1], 1000), scores) >= 0.85


@pytest.mark.parametrize(("length", "count"), [(6, 300), (8, 2000), (10, 5000), (14, 2000)])
def test_the_rate_holds_and_nothing_is_suspect_however_often_items_recur(length, count):
    rates = []
    for rng in map(random.Random, range(5)):
        normal, new = ([trace(rng, length) for _ in range(count)] for _ in range(2))
        detector = SequenceDetector(false_alarm_rate=0.02).fit(normal)
        rates.append(alarms(detector, new))
        assert not len(detector.suspects_)
    assert 0.005 < np.mean(rates) < 0.03


def test_a_sequence_that_is_most_of_self_is_never_flagged():
    def case(rng):
        return "".join(
            step + (rng.choices("nopqrs", [30, 10, 6, 4, 2, 1])[0] if rng.random() < 0.005 else "")
            for step in "abcdefg"
        )

    for rng in map(random.Random, range(20)):
        detector = SequenceDetector().fit([case(rng) for _ in range(1000)])
        assert detector.predict(["abcdefg"]) == 1


def test_a_lower_rate_never_lowers_the_threshold():
    rng = random.Random(0)
    normal = domains(rng, 400) + junk(rng, 4)
    with pytest.warns(ParatopeWarning):
        fitted = [SequenceDetector(false_alarm_rate=x).fit(normal) for x in (0.1, 0.01, 1e-3, 1e-6)]
    assert [each.threshold_ for each in fitted] == sorted(each.threshold_ for each in fitted)
    assert [each.false_alarm_rate_ for each in fitted] == [0.1, 0.01, 1 / 405, 1 / 405]


def test_a_small_recurring_group_is_self():
    rng = random.Random(0)
    for bulk in (["abc", "abd", "abc"] * 10_000, domains(rng, 30_000)):
        normal = bulk + ["0110"] * 100
        rng.shuffle(normal)
        detector = SequenceDetector().fit(normal)
        assert detector.predict(["0110", "1001"]).tolist() == [1, -1]
        assert not len(detector.suspects_)


def test_plainly_foreign_normal_items_are_named_and_not_learnt(tmp_path):
    rng = random.Random(0)
    clean, dirt = domains(rng, 1500), ["".join(rng.choices("qxzj0123", k=9)) for _ in range(45)]
    normal = rng.sample(clean + dirt, 1545)
    save(SequenceDetector().partial_fit(normal[:700]).partial_fit(normal[700:]), tmp_path / "model")
    for detector in (SequenceDetector().fit(normal), load(tmp_path / "model")):
        assert sorted(normal[place] for place in detector.suspects_) == sorted(dirt)
        assert "q" not in detector.alphabet_
        assert all("unknown symbol" in reason for reason in detector.reasons(dirt))
        assert alarms(detector, dirt) == 1
        assert alarms(detector, junk(random.Random(1), 200)) > 0.95
        assert alarms(detector, domains(random.Random(1), 2000)) <= 0.015


@pytest.mark.parametrize("parameters", [{}, {"n": 6, "r": 3}])
def test_one_set_is_ranked_with_no_item_judged_by_itself(parameters):
    rng = random.Random(0)
    items = sorted(set(domains(rng, 500))) + junk(rng, 3)
    batch = SequenceDetector(**parameters).fit_scored(items)
    top = np.argsort(-batch.scores)[:3]
    assert sorted(top) == list(range(len(items) - 3, len(items)))
    assert batch.scores.tolist() == SequenceDetector(**parameters).fit_score(items).tolist()
    assert batch.is_anomalous.sum() <= 3 + len(items) // 100
    for why in batch.explanations(top):
        assert why.stretches[0].strength > 5


def test_an_item_that_was_learnt_is_explained_by_the_others():
    items = [*cases(random.Random(0), 600), [*STEPS, "Refund"]]
    detector = SequenceDetector()
    batch = detector.fit_scored(items)
    assert (batch.scores.argmax(), len(detector.suspects_)) == (600, 0)
    assert batch.reasons(np.array([600, 600]))[1].startswith("unknown symbol 'Refund' at 6")


def test_equal_items_of_one_set_have_equal_scores():
    items = cases(random.Random(0), 400)
    scores = SequenceDetector().fit_score(items)
    assert len(set(zip(map(tuple, items), scores, strict=True))) == len(set(map(tuple, items)))
