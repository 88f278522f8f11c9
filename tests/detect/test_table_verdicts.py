"""Tables that are dirty, ordered or mixed: true rates and reasons, and a model without rows."""

import re
import zipfile

import invented_tables as invented
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from invented_tables import flows, orders, purchases, staff
from reference.tables import views_of
from sklearn.metrics import roc_auc_score

from paratope import ParatopeWarning, TableDetector, load, save
from paratope.data.frames import Frame
from paratope.detect.tables.summary import measure

rng = np.random.default_rng


def flagged(detector, rows):
    return (detector.predict(rows) == -1).mean()


def changed(rows, **cells):
    return rows.with_columns(**{name: pl.lit(cell) for name, cell in cells.items()})


@pytest.fixture(scope="module")
def spending():
    return TableDetector().fit(purchases(rng(0), 2000))


@pytest.fixture(scope="module")
def firewall():
    return TableDetector().fit(invented.with_a_giant(flows(rng(0), 3000)))


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(invented.FAULTS)),
    st.integers(0, 999),
    st.integers(20, 300),
    st.sampled_from([25, 50]),
)
def test_the_kernel_measures_as_its_plain_twin_does(table, seed, learnt, judged):
    draw = rng(seed)
    summary = (
        TableDetector(false_alarm_rate=0.1).fit(changed(table(draw, learnt), volts=230))._summary
    )
    new = changed(invented.planted(draw, table, 80)[0][:judged], volts=230 + seed % 2)
    matrix = summary.schema.encode(Frame(new))
    matrix[draw.random(matrix.shape) < 0.1] = np.nan
    fast = measure(summary.profile, summary.census, matrix).T
    slow = np.array([views_of(summary, row) for row in matrix.T])
    # Distances are ranked by four digits, so a near tie can go either way.
    assert np.isclose(fast, slow, rtol=2e-3, atol=2e-3).all(axis=1).mean() > 0.9


def test_one_giant_row_is_a_suspect_and_moves_no_threshold(firewall):
    assert 3000 in firewall.suspects_
    assert 0.003 < flagged(firewall, flows(rng(1), 4000)) < 0.02


@pytest.mark.filterwarnings("ignore::paratope.ParatopeWarning")
@pytest.mark.parametrize(("correlation", "limit"), [(0.9, 0.02), (0.99, 0.05)])
def test_consecutive_readings_keep_the_rate(correlation, limit):
    halves = [np.split(invented.readings(rng(seed), 6000, correlation), 2) for seed in range(3)]
    detectors = [TableDetector().fit(normal) for normal, _ in halves]
    assert np.mean([flagged(d, new) for d, (_, new) in zip(detectors, halves, strict=True)]) < limit
    assert flagged(detectors[0], halves[0][1] + 5) > 0.9


@pytest.mark.parametrize("keys", [["category"], ["net"], ["category", "net"], ["office", "card"]])
def test_a_sorted_file_loses_nothing(spending, keys):
    assert TableDetector().fit(purchases(rng(0), 2000).sort(keys)).threshold_ == spending.threshold_


def test_few_rows_of_many_columns_keep_the_rate():
    tables = [np.split(rng(seed).normal(size=(560, 200)), [60]) for seed in range(4)]
    rates = [
        flagged(TableDetector(false_alarm_rate=0.02).fit(normal), new) for normal, new in tables
    ]
    assert np.mean(rates) < 0.04


def test_all_rows_set_the_threshold_and_a_lower_rate_never_lowers_it():
    normal, new = np.split(rng(0).normal(size=(300_000, 2)), [100_000])
    detectors = [TableDetector(false_alarm_rate=rate).fit(normal) for rate in (1e-3, 1e-4, 2e-5)]
    assert detectors[0].threshold_ < detectors[1].threshold_ < detectors[2].threshold_
    assert flagged(detectors[0], new) == pytest.approx(1e-3, rel=0.3)
    assert flagged(detectors[2], new) < 1e-4
    assert detectors[2].false_alarm_rate_ == 2e-5


@pytest.mark.parametrize("columns", [1, 2])
def test_the_tail_of_a_few_columns_is_not_taken_for_dirt(columns):
    normal, new = np.split(rng(0).normal(size=(30_000, columns)), [10_000])
    assert flagged(TableDetector().fit(normal), new) < 0.02


@pytest.mark.parametrize("shape", ["normal", "lognormal", "exponential"])
@pytest.mark.parametrize("columns", [1, 2, 3])
def test_a_small_narrow_table_keeps_the_rate(shape, columns):
    tables = [invented.narrow(rng(seed), 2500, shape, columns) for seed in range(5)]
    assert (
        np.mean([flagged(TableDetector().fit(rows[:500]), rows[500:]) for rows in tables]) < 0.025
    )


def test_a_column_that_is_mostly_zero_keeps_its_other_values():
    detector, new = (
        TableDetector().fit(invented.discounted(rng(0), 1000)),
        invented.discounted(rng(1), 3000),
    )
    assert flagged(detector, new) < 0.02
    assert flagged(detector, changed(new[:100], discount=500.0)) > 0.9


def test_a_small_tight_cluster_is_self_and_its_surroundings_are_not():
    detector = TableDetector().fit(invented.with_a_cluster(rng(0), 50_000, 50))
    cluster = invented.with_a_cluster(rng(1), 0, 300)
    assert flagged(detector, cluster) < 0.02
    assert flagged(detector, cluster + 2) == 1
    assert not (detector.suspects_ >= 50_000).any()


def test_a_large_far_cluster_and_a_rare_category_are_no_suspects(spending):
    rows = rng(0).normal(size=(4000, 5)) + 8 * (rng(1).random((4000, 1)) < 0.07)
    assert flagged(TableDetector().fit(rows[:2000]), rows[2000:]) < 0.02
    is_fee = (purchases(rng(0), 2000)["category"] == "court fees").to_numpy()
    assert is_fee.sum() > 10 > len(spending.suspects_) >= 0 == is_fee[spending.suspects_].sum()


def test_rows_that_mostly_repeat_keep_the_rate_and_a_new_mix_is_foreign():
    normal, new = np.split(rng(0).poisson(0.5, (8000, 4)), 2)
    detector = TableDetector().fit(normal)
    assert 0.002 < flagged(detector, new) < 0.02
    assert detector.predict([[4, 4, 4, 4], [0, 1, 0, 0]]).tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("name", "values", "is_left_out"),
    [
        ("month", [4], True),
        ("order_month", [1, 2, 3], True),
        ("when", ["April", "May"], True),
        ("booked", ["2024-03", "2024-04"], True),
        ("fiscalYear", [2023, 2024], True),
        ("week_no", [14, 15], True),
        ("quarter", ["Q1"], True),
        ("day", range(1, 16), True),
        ("month", range(1, 13), False),
        ("hour", range(9, 18), False),
        ("day_of_week", range(5), False),
        ("visits_per_month", range(4), False),
        ("model_year", range(1995, 2020), False),
    ],
)
def test_a_calendar_column_that_will_move_on_is_left_out(name, values, is_left_out):
    rows = orders(rng(0), 300).with_columns(pl.Series(name, rng(1).choice(list(values), 300)))
    assert TableDetector().fit(rows).left_out_ == (
        {name: "a calendar period"} if is_left_out else {}
    )


def test_the_next_month_is_not_foreign():
    detector = TableDetector().fit(changed(orders(rng(0), 1000), month=4))
    assert flagged(detector, changed(orders(rng(1), 2000), month=5)) < 0.02


@pytest.mark.parametrize("name", ["response_time_ns", "time_ns", "response_time"])
def test_a_duration_that_looks_like_unix_time_stays(name):
    rows = orders(rng(0), 300).with_columns(
        pl.Series(name, rng(1).normal(1.5e9, 1e8, 300).astype(int))
    )
    assert TableDetector().fit(rows).left_out_ == {}


def test_a_new_port_was_never_seen(firewall):
    found = firewall.explain(changed(flows(rng(1), 5), dst_port=445))
    assert all(why.anomalous for why in found)
    assert found[0].reason.startswith("dst_port is 445, never seen in normal rows")
    as_floats = flows(rng(1), 50).with_columns(pl.col("dst_port").cast(float).cast(str))
    assert (
        firewall.anomaly_score(as_floats).tolist()
        == firewall.anomaly_score(flows(rng(1), 50)).tolist()
    )


@pytest.mark.parametrize(
    ("name", "values", "new", "is_code"),
    [
        ("x", [53, 80, 443], 445, True),
        ("x", [2**60, 2**60 + 1, 2**60 + 2], 2**60 + 3, True),
        ("store_id", [1, 2, 3, 5, 6], 4, True),
        ("x", rng(2).integers(10**8, 10**9, 40), 555_555_555, True),
        ("x", [1, 2, 3, 5, 6], 4, False),
        ("x", [10, 20, 30, 50, 60], 40, False),
    ],
)
def test_codes_are_categories_and_counts_are_not(name, values, new, is_code):
    rows = orders(rng(0), 1000).with_columns(pl.Series(name, rng(1).choice(values, 1000)))
    detector, judged = TableDetector().fit(rows), changed(rows[:100], **{name: new})
    assert flagged(detector, rows) < 0.03
    assert flagged(detector, judged) == 1 if is_code else flagged(detector, judged) < 0.1
    assert TableDetector(keep=[name]).fit(rows).schema_.columns[-1].kind == "number"


@pytest.mark.parametrize("amount", [500.0, 2000.0, 15_000.0])
def test_an_amount_is_judged_for_its_category(spending, amount):
    fuel = purchases(rng(1), 100).filter(category="fuel")
    for why in spending.explain(changed(fuel, net=amount, billed=1.2 * amount)):
        net = next(cause for cause in why.causes if cause.column == "net")
        assert why.anomalous
        assert why.causes[0].column in ("net", "billed")
        assert net.usual_range[0] < net.expected == pytest.approx(50, rel=0.25)
        assert re.search(rf"net is {amount:.0f}, too high: normal rows with \w+ 'fuel", why.reason)


def test_a_card_is_judged_for_its_office(spending):
    rows = changed(purchases(rng(1), 200).filter(city="Leeds"), office="office 9")
    found = spending.explain(rows)
    assert all(why.anomalous and why.causes[0].column == "office" for why in found)


def test_a_reason_does_not_quote_the_outlier(firewall):
    row = changed(
        flows(rng(1), 1),
        dst_port=53,
        packets=10_001,
        sent=5_000_000,
        received=200,
        bytes=5_000_200,
        seconds=30,
    )
    (why,) = firewall.explain(row)
    assert re.search(
        r"sent is 5000000, too high: normal rows with dst_port 53 have about 1[78]\d", why.reason
    )


def test_usually_means_most(spending):
    normal, new = purchases(rng(0), 2000), purchases(rng(1), 60)
    found = spending.explain(changed(new, card="C777")) + spending.explain(
        changed(new, city="Rome")
    )
    assert {why.causes[0].expected for why in found[:60] if why.causes[0].column == "card"} == {
        None
    }
    assert "usually" not in found[0].reason.partition(";")[0]
    assert [why.causes[0].expected for why in found[60:]] == new["city"].to_list()
    assert normal["city"].value_counts()["count"].max() < len(normal) / 2


@pytest.mark.parametrize("table", invented.FAULTS)
def test_a_planted_fault_is_named_first_with_the_right_side_and_a_true_range(table):
    draw = rng(0)
    detector = TableDetector().fit(table(draw, 2000))
    rows, columns, truths = invented.planted(draw, table, 300)
    found = list(zip(detector.explain(rows), columns, truths, strict=True))
    named = [
        (why.causes[0], truth)
        for why, *fault in found
        if invented.is_named(why, *fault)
        for truth in fault[1:]
    ]
    assert len(named) >= 0.95 * len(found)
    ranges = [(cause.usual_range, truth) for cause, truth in named if cause.usual_range]
    assert np.mean([low <= truth <= high for (low, high), truth in ranges]) > 0.65


def test_a_word_among_amounts_is_one_cause_and_rounding_is_none():
    amounts = rng(0).lognormal(3, 0.4, 1000).round(2)
    rows = pl.DataFrame({"amount": amounts.astype(str), "tax": (amounts / 10).round(2)})
    rows[7, "amount"] = "see note"
    batch = TableDetector(false_alarm_rate=0.05).fit_scored(rows)
    found = batch.explanations(np.arange(1000))
    assert found[7].reason == "amount is 'see note', where normal rows usually have a number"
    taxes = [cause for why in found for cause in why.causes if cause.column == "tax"]
    assert min(abs(cause.value - cause.expected) for cause in taxes) > 0.005


def test_a_burst_of_new_categories_in_a_recording_does_not_blind_the_rest():
    rows = pl.DataFrame(invented.readings(rng(0), 4000, 0.7), orient="row")
    burst = (
        pl.when(pl.int_range(4000).is_between(800, 860)).then(pl.lit("x")).otherwise(pl.lit("y"))
    )
    detector = TableDetector().fit(rows.with_columns(a=burst, b=burst, c=burst))
    assert flagged(detector, changed(rows[:50], a="z", b="y", c="y")) == 1


def dirty(seed, count, share):
    rows, is_bad = orders(rng(seed), count), rng(seed + 100).random(count) < share
    return rows.with_columns(total=rows["total"] * np.where(is_bad, 100, 1)), is_bad


@pytest.mark.parametrize("seed", range(3))
def test_dirt_in_the_normal_rows_is_named_and_not_learnt(seed):
    normal, is_bad = dirty(seed, 1000, 0.04)
    detector = TableDetector().fit(normal)
    assert is_bad[detector.suspects_].sum() >= 0.9 * max(
        is_bad.sum(), 0.8 * len(detector.suspects_)
    )
    assert flagged(detector, dirty(9, 200, 1)[0]) > 0.9
    assert flagged(detector, orders(rng(9), 2000)) < 0.025


def test_a_low_rate_allows_for_suspects_and_still_finds_plain_dirt():
    normal, new = dirty(0, 5000, 0.01)[0], dirty(9, 200, 1)[0]
    detectors = [TableDetector(false_alarm_rate=rate).fit(normal) for rate in (0.01, 0.003, 0.001)]
    assert detectors[0].threshold_ < detectors[1].threshold_ < detectors[2].threshold_
    assert flagged(detectors[2], orders(rng(9), 10_000)) < 0.002
    assert flagged(detectors[2], new) > 0.7


def test_one_file_ranks_its_odd_rows_first_and_says_why():
    rows, is_bad = dirty(0, 1000, 0.03)
    batch = TableDetector().fit_scored(rows)
    assert roc_auc_score(is_bad, batch.scores) > 0.99
    assert all(reason.startswith("total is") for reason in batch.reasons(np.flatnonzero(is_bad)))
    assert TableDetector().fit_score(rows).tolist() == batch.scores.tolist()


def test_in_one_file_odd_rows_do_not_vouch_for_each_other():
    draw = rng(0)
    rows = np.vstack(
        [draw.normal(size=(2000, 4)), draw.normal(6, 0.1, (40, 4)), np.full((8, 4), -6)]
    )
    assert set(np.argsort(-TableDetector().fit_score(rows))[:48]) == set(range(2000, 2048))


def personnel(seed, count):
    rows = staff(rng(seed), count)
    notes = [f"private note {n // 4}" if n < 60 else "none given" for n in range(count)]
    return rows.with_columns(
        email=pl.Series([f"person{seed}.{n}@example.org" for n in range(count)]),
        row=pl.int_range(count) + 987_654_321,
        note=pl.Series(notes),
        secret=pl.lit("ignored text"),
    )


def test_a_saved_model_holds_no_row_no_left_out_column_and_no_rare_text(tmp_path):
    rows = personnel(0, 400)
    detector = TableDetector(ignore=["secret"]).fit(rows)
    save(detector, tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert set(detector.left_out_) == {"email", "row"}
    assert b"none given" in content
    for text in ("example.org", "private note", "ignored text", "9876543"):
        assert not any(text.encode(code) in content for code in ("utf-8", "utf-32-le"))
    for value in [*rows["salary"], *rows["bonus"], *rows["row"]]:
        spellings = (np.float64(value).tobytes(), f"{value:.2f}".encode())
        assert not any(spelling in content for spelling in spellings)

    loaded = load(tmp_path / "model")
    profile, matrix = loaded._summary.profile, loaded.schema_.encode(Frame(rows))
    plain, compressed = profile.scales.place(matrix, profile.plain.points)
    for space, points in (
        (profile.plain, plain),
        (profile.whitened, profile.whitening.of(compressed)),
    ):
        assert space.sizes.min() >= 3
        assert np.linalg.norm(space.points.T[:, None] - points.T, axis=2).min() > 0.01
    assert loaded.explain(rows) == detector.explain(rows)
    assert "never seen" in loaded.reasons(changed(rows[:1], note="private note 99"))[0]


def test_a_concealed_category_comes_into_the_clear_once_it_is_common(tmp_path):
    save(TableDetector().fit(personnel(0, 400)), tmp_path / "model")
    more = changed(personnel(1, 100), note="Private note 3")
    save(load(tmp_path / "model").partial_fit(more), tmp_path / "model")
    (notes,) = (
        column.categories
        for column in load(tmp_path / "model").schema_.columns
        if column.name == "note"
    )
    assert sorted(note for note in notes if " " in note) == ["Private note 3", "none given"]
    assert len(notes) == 16


@pytest.mark.parametrize("table", invented.FAULTS)
def test_a_loaded_model_goes_on_from_its_summaries(tmp_path, table):
    draw = rng(0)
    detector = TableDetector().fit(table(draw, 2000))
    faulty = invented.planted(draw, table, 300)[0]
    before = flagged(detector, faulty)
    for _ in range(2):
        save(detector, tmp_path / "model")
        detector = load(tmp_path / "model").partial_fit(table(draw, 300))
    assert flagged(detector, table(draw, 3000)) < 0.025
    assert flagged(detector, faulty) > before - 0.1


def test_a_loaded_model_keeps_what_recurred_and_learns_what_is_new(tmp_path):
    draw = rng(0)
    first = np.vstack([invented.with_a_cluster(draw, 3000, 40), np.full((9, 6), 9.0)])
    save(TableDetector().fit(first), tmp_path / "model")
    detector = load(tmp_path / "model").partial_fit(draw.normal(-6, 1, (600, 6)))
    assert (
        detector.predict(np.outer([0, 5, 9, -6, 3, -12], np.ones(6))).tolist() == [1] * 4 + [-1] * 2
    )


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_a_few_rows_are_enough_to_fit_explain_and_go_on(tmp_path, count):
    rows, new = staff(rng(0), count), invented.planted(rng(1), staff, 20)[0]
    with pytest.warns(ParatopeWarning, match="cannot set a false alarm rate"):
        save(TableDetector().fit(rows), tmp_path / "model")
    with pytest.warns(ParatopeWarning, match="cannot set a false alarm rate"):
        detector = load(tmp_path / "model").partial_fit(rows)
    assert np.isfinite([why.score for why in detector.explain(new)]).all()
    assert all(why.reason for why in detector.explain(new) if why.anomalous)
