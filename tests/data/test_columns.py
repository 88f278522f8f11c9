"""Columns mean the same in every form in which a table or a list of sequences can come."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from paratope import (
    AiNet,
    AIRSClassifier,
    ImmuneMonitor,
    InputError,
    SequenceDetector,
    TableDetector,
    load,
    save,
)

DRAW = np.random.default_rng(0)
SIZE, WAIT = DRAW.normal(50, 5, 300), DRAW.normal(9, 1, 300)
NORMAL = pl.DataFrame({"size": SIZE, "wait": WAIT})


def usual(**columns):
    return pl.DataFrame(columns).with_columns(size=50.0, wait=9.0)


def flagged(detector, table):
    """Whether each row is an anomaly. A monitor must say the same, of a frame and of dicts."""
    scores = detector.anomaly_score(table).tolist()
    for form in (table, table.to_dicts()):
        assert ImmuneMonitor(detector).observe(form).score.tolist() == scores
    return [score > detector.threshold_ for score in scores]


@pytest.mark.parametrize("learnt", [True, "true", "TRUE", pl.lit("True").cast(pl.Categorical)])
@pytest.mark.parametrize("new", [[True, False], ["true", "false"], ["TRUE", "False"]])
def test_booleans_are_the_same_typed_and_as_text(learnt, new):
    paid = learnt if isinstance(learnt, pl.Expr) else pl.lit(learnt)
    detector = TableDetector().fit(NORMAL.with_columns(paid=paid))
    assert flagged(detector, usual(paid=new)) == [False, True]
    assert "paid is false" in detector.reasons(usual(paid=new))[1].replace("'", "").lower()


def test_amounts_and_words_in_one_column_are_both_judged(tmp_path):
    freight = ["included" if n % 10 < 3 else f"{DRAW.uniform(5, 99):.2f}" for n in range(300)]
    detector = TableDetector().fit(NORMAL.with_columns(freight=pl.Series(freight)))
    save(detector, tmp_path / "model")
    new = usual(freight=["55.1", "9999999", "included", "waived"])
    for model in (detector, load(tmp_path / "model")):
        assert flagged(model, new) == [False, True, False, True]
    _, large, _, waived = detector.reasons(new)
    assert "freight is 9999999" in large.replace(",", "")
    assert "freight is 'waived'" in waived
    assert flagged(detector, usual(freight=[55.1, 9999999.0])) == [False, True]


@pytest.mark.parametrize("values", [["1", "2", "3", "A"], [f"{n:05}" for n in range(60, 80)]])
def test_grades_and_codes_stay_categories(values):
    table = NORMAL.with_columns(code=pl.Series(DRAW.choice(values, 300)))
    assert [c.kind for c in TableDetector().fit(table).schema_.columns][2:] == ["text"]


@pytest.mark.parametrize(("usual_cell", "kind"), [("9", "number"), ("2026-01-09", "date")])
def test_a_word_among_numbers_or_dates_is_an_anomaly(usual_cell, kind):
    cells = [f"{usual_cell[:-1]}{digit}" for digit in DRAW.integers(7, 10, 300)]
    normal, new = NORMAL.with_columns(due=pl.Series(cells)), usual(due=[usual_cell, "unknown"])
    detector = TableDetector(keep=["due"]).fit(normal)
    assert flagged(detector, new) == [False, True]
    for reason in (
        detector.reasons(new)[1],
        ImmuneMonitor(detector).observe(new).alarms()[0].reason,
    ):
        assert reason.startswith(f"due is 'unknown', which is not a {kind}")
    for model in (AiNet(keep=["due"]), AIRSClassifier(keep=["due"])):
        with pytest.raises(InputError, match=rf"holds {kind}s, not 'unknown' \(row 2\)"):
            model.fit(normal[:60], SIZE[:60] > 50).predict(new)


def test_a_declared_category_may_be_called_na():
    country = pl.Series(DRAW.choice(["NA", "DE"], 300)).cast(pl.Categorical)
    detector = TableDetector().fit(NORMAL.with_columns(country=country))
    assert detector.schema_.columns[2].categories == ("DE", "NA")
    assert flagged(detector, usual(country=["NA", "?"])) == [False, True]
    assert "country is '?'" in detector.reasons(usual(country=["?"]))[0]


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_large_integers_stay_distinct_as_categories(frame):
    accounts = [str(2**60 + step) for step in DRAW.choice([0, 2], 300)]
    detector = TableDetector().fit(frame({"size": SIZE, "account": accounts}))
    new = frame({"size": [50.0] * 3, "account": [2**60, 2**60 + 1, 2**60 + 2]})
    assert detector.predict(new).tolist() == [1, -1, 1]
    assert str(2**60 + 1) in detector.reasons(new)[1]


@pytest.mark.parametrize(
    "table",
    [
        pa.table,
        lambda columns: pa.record_batch(columns),
        lambda columns: pl.DataFrame(columns).lazy(),
        lambda columns: pd.DataFrame(columns).rename(columns={"wait": 1}),
        lambda columns: pd.DataFrame(columns).rename(columns={"size": 2025, "wait": 2026}),
    ],
)
def test_columns_match_by_name(table):
    detector = TableDetector().fit(table({"size": SIZE, "wait": WAIT}))
    scores = detector.anomaly_score(table({"wait": WAIT, "size": SIZE}))
    assert scores.tolist() == TableDetector().fit(NORMAL).anomaly_score(NORMAL).tolist()


@pytest.mark.parametrize("name", ["^b$", "*"])
@pytest.mark.parametrize("cells", [["x", "y"], [1, None], [0.5, 1.5], [True, False]])
def test_a_name_that_looks_like_a_pattern_is_a_name(name, cells):
    table = pl.DataFrame({"size": SIZE, name: cells * 150})
    detector, new = TableDetector().fit(table), pl.DataFrame({name: cells, "size": [50.0, 500.0]})
    assert flagged(detector, new) == [False, True]
    (found,) = detector.scorer().score(new).findings(np.array([0]), [1], 0)
    assert (name, str(cells[0]).lower(), False) in [cell[:3] for cell in found.cells]


def test_a_missing_column_is_told_its_near_match():
    detector = TableDetector().fit(NORMAL.rename({"size": "Directorates"}))
    with pytest.raises(InputError, match="no column 'Directorates', but there is 'Directorate'"):
        detector.predict(NORMAL.rename({"size": "Directorate"}))
    with pytest.raises(InputError, match="the columns are size, wait"):
        detector.predict(NORMAL)


@pytest.mark.parametrize("item", [str, list])
@pytest.mark.parametrize(
    "form",
    [
        pa.array,
        lambda items: pa.chunked_array([items[:3], items[3:]]),
        lambda items: pa.table({"calls": items}),
        lambda items: pl.DataFrame({"calls": items}).lazy(),
        pl.Series,
    ],
)
def test_sequences_may_come_as_arrow_or_polars(item, form):
    items = [item("ab" * count + "c") for count in range(1, 120)]
    expected = SequenceDetector().fit(items).explain(items[:9])
    assert SequenceDetector().fit(form(items)).explain(form(items[:9])) == expected
