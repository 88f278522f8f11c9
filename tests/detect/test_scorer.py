"""What every explaining detector promises through its scorers."""

import numpy as np
import polars as pl
import pytest
import streams

from paratope import SequenceDetector, TableDetector


def rows(mood, count):
    table = pl.DataFrame(streams.rows(0)(mood, count), orient="row")
    return table.with_columns(kind=pl.lit(mood), size=pl.int_range(count) * 7 % 5)


def words(mood, count):
    return ["".join(token[-1] for token in item) for item in streams.sequences(0)(mood, count)]


def tokens(mood, count):
    return streams.sequences(0)(mood, count)


@pytest.fixture(params=[rows, tokens, words], scope="module")
def learnt(request):
    detector = TableDetector() if request.param is rows else SequenceDetector()
    return detector.fit(request.param("normal", 600)), request.param


def test_chosen_items_are_explained_as_they_are_alone(learnt):
    detector, items = learnt
    new, chosen = items("attack", 20), np.array([7, 2, 7])
    batch, alone = (
        detector.scorer().score(new),
        [detector.explain(new[i : i + 1])[0] for i in chosen],
    )
    assert batch.explanations(chosen) == alone
    assert batch.reasons(chosen) == [each.reason for each in alone]
    for name, found, why in zip("abc", batch.findings(chosen, "abc", 3), alone, strict=True):
        assert found[:4] == (name, why.score, True, why.reason)
        assert any(marked for _, marked in found.excerpt) or any(c.is_foreign for c in found.cells)
    assert batch.explanations(chosen[:0]) == batch.reasons(chosen[:0]) == []
    assert batch.findings(chosen[:0], [], 3) == []


def test_a_stream_scorer_agrees_with_the_detector_however_items_are_packed(learnt):
    detector, items = learnt
    scorer, new, every = detector.stream_scorer(), items("attack", 40), np.arange(40)
    whole = scorer.pack(new)
    singly = scorer.pack([]).followed_by([scorer.pack(new[i : i + 1]) for i in every])
    for packed in (whole, singly, singly.restored(whole.state()), whole.take(every)):
        batch = scorer.score(packed)
        assert batch.scores.tolist() == detector.anomaly_score(new).tolist()
        assert batch.reasons(every) == detector.reasons(new) == detector.reasons(packed)
        assert (batch.epitopes(every) == scorer.score(whole).epitopes(every)).all()
    assert (
        scorer.score(whole.take(every[5:6])).epitopes(every[:1]) == batch.epitopes(every[5:6])
    ).all()


def test_items_that_are_foreign_in_one_way_have_close_epitopes(learnt):
    detector, items = learnt
    scorer = detector.stream_scorer()
    drift, attack = (
        scorer.score(scorer.pack(items(mood, 200))).epitopes(np.arange(200))
        for mood in ("drift", "attack")
    )
    assert (attack.shape, attack.dtype) == ((200, scorer.epitope_size), np.float32)
    centre = attack[:100].mean(axis=0)
    assert np.mean(attack[100:] @ centre > centre @ centre / 2) > 0.8
    assert np.mean(drift @ centre > centre @ centre / 2) < 0.05


def test_a_relearnt_scorer_takes_a_small_late_group_for_self(learnt):
    detector, items = learnt
    scorer = detector.stream_scorer()
    drift = scorer.pack(items("drift", 400))
    other = scorer.relearnt(
        scorer.pack(items("normal", 1500)).followed_by([drift.take(np.arange(200))])
    )
    assert other.score(drift).is_anomalous[200:].mean() < 0.2
    assert other.score(scorer.pack(items("attack", 200))).is_anomalous.mean() > 0.95
