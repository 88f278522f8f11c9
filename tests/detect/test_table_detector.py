from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from paratope import InputError, TableDetector


def machines(seed, count=800):
    rng = np.random.default_rng(seed)
    load = rng.uniform(0, 100, count)
    kind = rng.choice(["pump", "fan"], count)
    return pd.DataFrame(
        {
            "load": load,
            "heat": 20 + load / 2 + rng.normal(0, 1, count),
            "noise": np.where(kind == "fan", 7e6, 3e6) + rng.normal(0, 1e5, count),
            "wear": np.where(rng.random(count) < 0.1, np.nan, rng.gamma(9, 1e-4, count)),
            "kind": kind,
            "volts": 230,
            "built": np.datetime64("2001-01-01") + rng.integers(0, 3000, count).astype("m8[D]"),
        }
    )


def as_polars(frame):
    return pl.DataFrame({name: frame[name].tolist() for name in frame})


@pytest.fixture(scope="module")
def detector():
    return TableDetector().fit(machines(0))


@pytest.mark.parametrize(
    ("change", "columns", "reason"),
    [
        ({"kind": "drill"}, {"kind"}, "kind is 'drill', never seen in normal rows"),
        ({"volts": 231}, {"volts"}, "volts is 231, never seen in normal rows (usually 230)"),
        ({"wear": 1.0}, {"wear"}, "wear is 1, too high: normal rows have about 0.00"),
        (
            {"load": 10.0, "heat": 60.0},
            {"load", "heat"},
            "normal rows like it have about",
        ),
        ({"kind": "fan", "noise": 3e6}, {"kind", "noise"}, "low: normal rows with kind 'fan' have"),
        ({"built": datetime(1950, 1, 1)}, {"built"}, "built is 1950-01-01"),
    ],
)
def test_each_kind_of_foreignness_is_noticed_and_named(detector, change, columns, reason):
    explanations = detector.explain(machines(1, 20).assign(**change))
    assert sum(explanation.anomalous for explanation in explanations) >= 18
    assert sum(explanation.causes[0].column in columns for explanation in explanations) >= 18
    assert reason in explanations[0].reason


def test_expected_values_follow_the_rest_of_the_row():
    normal = machines(0)[["load", "heat"]].assign(power=lambda rows: 3 * rows.load)
    new = pd.DataFrame({"load": [20, 80], "heat": [60, 30], "power": [60, 240]})
    causes = [each.causes[0] for each in TableDetector().fit(normal).explain(new)]
    assert [(cause.column, cause.value) for cause in causes] == [("heat", 60), ("heat", 30)]
    assert [cause.expected for cause in causes] == pytest.approx([30, 60], abs=3)


def test_planted_columns_are_named_first_nine_times_in_ten():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2300, 6)) @ rng.normal(size=(6, 25)) + rng.normal(size=(2300, 25))
    normal, new, planted = rows[:2000], rows[2000:], rng.integers(0, 25, 300)
    new[np.arange(300), planted] += rng.choice([-4, 4], 300) * normal.std(axis=0)[planted]
    named = [each.causes[0].column for each in TableDetector().fit(normal).explain(new)]
    assert (
        np.mean([name == f"column {i + 1}" for name, i in zip(named, planted, strict=True)]) > 0.9
    )


@pytest.mark.parametrize("count", [400, 8000])
def test_false_alarms_match_the_rate(count):
    rates = [
        (TableDetector(false_alarm_rate=0.05).fit(machines(seed, count)).predict(new) == -1).mean()
        for new in [machines(9, 4000)]
        for seed in range(4)
    ]
    assert 0.035 < np.mean(rates) < 0.065


def test_a_row_that_keeps_recurring_is_self_wherever_it_lies():
    rows = np.vstack([np.random.default_rng(0).normal(size=(1000, 3)), np.full((300, 3), -9.0)])
    assert TableDetector().fit(rows).predict([[-9, -9, -9], [9, 9, 9]]).tolist() == [1, -1]


def test_later_dates_and_usual_gaps_are_not_foreign(detector):
    for change in ({"built": datetime(2030, 1, 1)}, {"wear": np.nan}):
        assert (detector.predict(machines(1).assign(**change)) == -1).mean() < 0.04


def test_frames_of_either_library_in_any_order_and_case_score_alike(detector):
    new = machines(1, 50)
    expected = detector.anomaly_score(new).tolist()
    shuffled = new[new.columns[::-1]].rename(columns=str.upper).assign(extra=1)
    as_text = new.astype({"kind": "category", "built": str}).assign(volts="230")
    for same in (as_polars(new), shuffled, as_text, new.assign(kind=new.kind.str.upper())):
        assert detector.anomaly_score(same).tolist() == expected
    assert detector.anomaly_score(new.to_numpy()).tolist() == expected
    assert TableDetector().fit(as_polars(machines(0))).anomaly_score(new).tolist() == expected


def test_units_do_not_matter():
    normal, new = (machines(seed).iloc[:, :3].to_numpy(copy=True) for seed in (0, 1))
    new[:40, 1] += 6
    labels = np.arange(800) < 40
    aucs = [
        roc_auc_score(labels, TableDetector().fit(normal * k + 5).anomaly_score(new * k + 5))
        for k in (1, np.array([1e9, 1e-6, 1]))
    ]
    assert min(aucs) > 0.97


def test_scores_are_identical_alone_in_any_batch_and_on_any_threads(detector):
    new = machines(2, 40_000)
    scores = detector.anomaly_score(new)
    alone = [detector.anomaly_score(new[row : row + 1])[0] for row in range(0, 40_000, 999)]
    assert alone == scores[::999].tolist()
    serial = TableDetector(n_jobs=1).fit(machines(0))
    assert serial.anomaly_score(new[::-1])[::-1].tolist() == scores.tolist()


def test_interpreted_and_compiled_kernels_agree_exactly(monkeypatch):
    def explanations():
        return TableDetector(false_alarm_rate=0.1).fit(machines(0, 30)).explain(machines(1, 9))

    compiled = explanations()
    monkeypatch.setattr("paratope.runtime.kernels.interpreter_budget", np.inf)
    assert explanations() == compiled


def test_duplicates_order_and_batches_of_self_change_nothing(detector):
    normal, new = machines(0), machines(1, 50)
    repeated = TableDetector().fit(pd.concat([normal[::-1]] * 3))
    added = TableDetector().partial_fit(normal[:300]).partial_fit(normal[300:])
    for other in (repeated, added):
        assert other.threshold_ == detector.threshold_
        assert other.anomaly_score(new).tolist() == detector.anomaly_score(new).tolist()


def test_partial_fit_adds_categories():
    drills = machines(1).assign(kind="drill")
    detector = TableDetector().fit(machines(0)).partial_fit(drills[:400])
    assert (detector.predict(drills[400:]) == -1).mean() < 0.05


def test_a_sampled_self_forgets_no_category(monkeypatch):
    monkeypatch.setattr("paratope.detect.tables.learning.POOL", 200)
    normal = machines(0, 5000)
    normal.loc[7, "kind"] = "drill"
    detector = TableDetector().fit(normal)
    assert detector.reasons(normal[7:8])[0].startswith("kind is 'drill', which is rare")


COUNT = 300
RNG = np.random.default_rng(0)
MOMENTS = np.cumsum(RNG.integers(1, 600, COUNT))


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("n", np.arange(COUNT), "a row number"),
        ("x", RNG.permutation(2 * COUNT)[:COUNT], "a row number"),
        ("OrderID", MOMENTS, "a row number"),
        ("x", np.arange(COUNT) / 10, "a row number"),
        ("x", 1.7e9 + MOMENTS, "a timestamp"),
        ("created_at", RNG.permutation(1.7e12 + MOMENTS), "a timestamp"),
        ("time", MOMENTS / 7, "a timestamp"),
        (
            "x",
            RNG.permutation(np.datetime64("2024-01-01") + MOMENTS.astype("m8[s]")),
            "a timestamp",
        ),
        ("day", np.datetime64("2024-01-01") + (MOMENTS // 9000).astype("m8[D]"), "a timestamp"),
        ("user", [f"u{number}" for number in range(COUNT)], "a name"),
        ("weight", np.sort(RNG.normal(70, 9, COUNT)), None),
        ("price", np.sort(RNG.uniform(0, 9, COUNT)), None),
        ("salary", np.sort(RNG.choice(10**5, COUNT, replace=False)), None),
        ("age", np.sort(RNG.integers(18, 90, COUNT)), None),
        ("time", np.sort(RNG.lognormal(size=COUNT)), None),
    ],
)
def test_bookkeeping_columns_are_left_out_and_sorted_measurements_stay(name, values, role):
    frame = machines(0, COUNT).assign(**{name: values})
    assert TableDetector().fit(frame).left_out_ == ({name: role} if role else {})
    assert TableDetector(keep=[name]).fit(frame).left_out_ == {}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda new: new.drop(columns="heat"), "there is no column 'heat'"),
        (lambda new: new.assign(heat=np.inf), "column 'heat' has inf in row 1"),
        (lambda new: new.assign(built=3), "column 'built' holds numbers, but dates were learnt"),
        (lambda new: new.to_numpy()[:, :3], "X has 3 features"),
    ],
)
def test_bad_input_names_its_cause(detector, spoil, message):
    with pytest.raises(InputError, match=message):
        detector.predict(spoil(machines(1, 5)))


def test_it_works_in_a_pipeline_and_a_search():
    rows = np.random.default_rng(0).normal(size=(500, 4))
    rows[450:] += 6
    labels, split = np.repeat([1, -1], [450, 50]), [(np.arange(300), np.arange(300, 500))]
    pipeline = make_pipeline(StandardScaler(), TableDetector())
    grid = {"tabledetector__false_alarm_rate": [0.01, 0.5]}
    search = GridSearchCV(pipeline, grid, scoring="accuracy", cv=split).fit(rows, labels)
    assert search.best_params_ == {"tabledetector__false_alarm_rate": 0.01}
    assert search.best_score_ > 0.95


def test_a_column_that_nothing_predicts_is_expected_at_its_usual_value():
    detector = TableDetector().fit(np.random.default_rng(0).normal(50, 5, (300, 1)))
    *far, usual = detector.explain([[20], [70], [500], [50]])
    assert [each.causes[0].expected for each in far] == pytest.approx([50] * 3, abs=2)
    assert (usual.reason, usual.causes) == ("", ())


def test_one_wild_normal_value_does_not_blind_its_column():
    rows = np.vstack([np.random.default_rng(0).normal(1000, 20, (300, 2)), [[1000, 3e5]]])
    assert TableDetector().fit(rows).predict([[1000, 1500], [1000, 1010]]).tolist() == [-1, 1]


def test_a_column_that_was_always_empty_may_get_text():
    detector = TableDetector().fit(machines(0).assign(note=None))
    assert "note is 'alarm', never seen" in detector.reasons(machines(1, 1).assign(note="alarm"))[0]
