import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import mannwhitneyu

from paratope import SequenceDetector, TableDetector, load, save
from paratope.data.sequences import Sequences
from paratope.detect.check import sample
from paratope.detect.check.numbers import Comparison, Distribution, _chance_of_ranks
from paratope.detect.check.sequences import _census

col = pl.col


def orders(count, seed):
    draws = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "order_id": np.arange(count),
            "region": draws.choice(
                ["north", "south", "east", "isles"], count, p=[0.4, 0.3, 0.25, 0.05]
            ),
            "miles": draws.lognormal(4, 0.7, count).round(1),
            "balance": draws.normal(0, 100, count).round(2),
            "kelvin": draws.normal(293.15, 0.02, count).round(4),
            "is_gift": draws.random(count) < 0.1,
        }
    )


def changes_of(verdict):
    return [(change.kind, change.subject) for change in verdict.changes if change.kind != "flagged"]


def some(share, then, name):
    """The first rows get another value."""
    is_early = pl.int_range(pl.len()) < share * pl.len()
    return pl.when(is_early).then(then).otherwise(col(name)).alias(name)


@pytest.fixture(scope="module")
def detector():
    return TableDetector().fit(orders(3000, 0))


@pytest.mark.parametrize("count", [1, 5, 60, 1000, 50_000])
def test_a_healthy_table_passes_whatever_its_size(detector, count):
    verdict = detector.check(orders(count, count))
    assert (verdict.passed, verdict.changes, verdict.items) == (True, (), count)
    assert verdict.flagged == (detector.predict(orders(count, count)) == -1).sum()
    assert verdict.expected == pytest.approx(count / 100, rel=0.3)


FAULTS = {
    ("missing", "miles", "missing in 100% of the rows, against 0%"): pl.lit(None, float).alias(
        "miles"
    ),
    ("missing", "region", "missing in 4% of the rows"): some(0.04, None, "region"),
    ("scale", "miles", "about 1.6 times as large"): col("miles") * 1.609,
    ("scale", "miles", "about 0.001 times as large"): col("miles") / 1000,
    ("scale", "balance", "as after a change of units: typically 6,"): col("balance") * 100,
    ("shift", "kelvin", ", against 293.15"): col("kelvin") + 0.04,
    ("shift", "miles", "is 0 in 20% of its cells, against 0%"): some(0.2, 0, "miles"),
    ("shift", "miles", "the median is -5"): -col("miles"),
    ("shift", "is_gift", "is true in"): some(0.5, True, "is_gift"),
    ("new", "region", "('west') in 10% of its cells, against 0%"): some(
        0.1, pl.lit("west"), "region"
    ),
    ("vanished", "region", "lost 'isles'"): col("region").replace("isles", "north"),
    ("share", "region", "is 'isles' in 3"): some(0.3, pl.lit("isles"), "region"),
    ("words", "miles", "('unknown') in 10%"): some(0.1, pl.lit("unknown"), "miles"),
}


@pytest.mark.parametrize(("kind", "name", "words"), FAULTS)
def test_a_fault_is_named_alone_with_its_figures(detector, kind, name, words):
    verdict = detector.check(orders(1000, 1).with_columns(FAULTS[kind, name, words]))
    assert not verdict.passed
    assert changes_of(verdict) == [(kind, name)]
    assert words in verdict.changes[0].description


def test_a_small_change_passes_however_sure_it_is(detector):
    new = orders(100_000, 1).with_columns(col("miles") * 1.1, col("balance") + 10)
    assert detector.check(new).passed


def test_many_columns_bring_no_more_false_alarms():
    rows = np.random.default_rng(0).normal(size=(21, 60, 150))
    detector = TableDetector(false_alarm_rate=0.05).fit(rows[0])
    assert sum(not detector.check(new).passed for new in rows[1:]) <= 1


@pytest.mark.parametrize("count", [90, 3000, 60_000])
def test_repeats_are_named_and_not_blamed_on_columns(detector, count):
    new = orders(count, 1)
    swamped = detector.check(pl.concat([new, new[[0] * (count // 2)]]))
    assert changes_of(swamped) == [("repeated", "")]
    assert swamped.changes[0].new == pytest.approx(1 / 3, abs=0.015)
    doubled = detector.check(pl.concat([new, new]))
    assert changes_of(doubled) == [("duplicates", "")]
    assert doubled.changes[0].new == pytest.approx(1 / 2, abs=0.015)


def test_rows_of_few_values_may_repeat_more_in_a_longer_table():
    rows = np.random.default_rng(0).integers(0, 10, (50_500, 4))
    assert TableDetector().fit(rows[:500]).check(rows[500:]).passed


def test_distinct_new_categories_are_not_repeats():
    normal = pl.DataFrame({"kind": [f"k{n % 400}" for n in range(800)]})
    new = pl.DataFrame({"kind": [f"x{n}" for n in range(3000)]})
    assert changes_of(TableDetector().fit(normal).check(new)) == [("new", "kind")]


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_columns_that_come_and_go_are_changes(detector, library):
    new = orders(300, 1).drop("order_id", "region").rename({"miles": "km", "kelvin": "KELVIN"})
    assert changes_of(detector.check(new.to_pandas() if library == "pandas" else new)) == [
        *(("column gone", name) for name in ("region", "miles", "order_id")),
        ("column added", "km"),
    ]


def test_no_rows_are_a_change(detector):
    assert changes_of(detector.check(orders(0, 1))) == [("empty", "")]


def test_the_weekday_of_one_day_is_no_change_but_a_lost_part_of_a_sorted_file_is():
    weekdays = np.repeat(np.tile(["mon", "tue", "wed", "thu", "fri"], 4), 150)
    normal = orders(3000, 0).with_columns(tag=weekdays, day=np.arange(3000) % 31 + 1)
    new = orders(150, 1).with_columns(tag=pl.lit("tue"), day=np.arange(150) % 3 + 7)
    assert TableDetector().fit(normal).check(new).passed
    by_region = TableDetector().fit(orders(3000, 0).sort("region", "miles").drop("order_id"))
    new = orders(600, 1).sort("region", "miles").drop("order_id")
    assert changes_of(by_region.check(new.filter(region="east"))) == [("vanished", "region")]
    assert changes_of(by_region.check(new.with_columns(col("miles") * 2))) == [("scale", "miles")]


def test_readings_that_wander_as_before_have_not_shifted():
    steps = np.random.default_rng(0).normal(size=(15_000, 3))
    readings = lfilter([1], [1, -0.98], steps, axis=0)
    detector = TableDetector().fit(readings[:5000])
    assert not any(changes_of(detector.check(part)) for part in np.split(readings[5000:], 20))
    assert changes_of(detector.check(readings[5000:7000] + np.array([0, 15, 0]))) == [
        ("shift", "column 2")
    ]


def test_the_verdict_is_the_same_in_any_batches_and_takes_constant_memory(detector, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ITEMS", 500)
    new = orders(20_000, 1).with_columns(col("miles") * 3, some(0.3, pl.lit("west"), "region"))
    checker, scorer, sizes = detector.checker(), detector.scorer(), []
    for batch in new.iter_slices(333):
        checker.add(batch, scorer.score(batch))
        sizes.append(len(pickle.dumps(checker)))
    assert checker.verdict() == detector.check(new)
    assert max(sizes[30:]) <= 1.1 * max(sizes[:30])


@pytest.mark.parametrize(
    ("first", "step", "is_loaded"), [(20, 490, False), (100, 580, True), (2500, 50, True)]
)
@pytest.mark.filterwarnings("ignore:.*cannot set a false alarm rate")
def test_partial_fit_keeps_the_summary_right(tmp_path, first, step, is_loaded):
    is_late = pl.int_range(pl.len()) >= first

    def grown(rows):
        west = pl.when(is_late & (col("region") == "east")).then(pl.lit("west"))
        return rows.with_columns(
            west.otherwise("region").alias("region"),
            pl.when(is_late).then(col("miles") * 4).otherwise("miles").alias("miles"),
            pl.when(~is_late | (col("order_id") % 3 > 0)).then("balance").alias("balance"),
        )

    normal = grown(orders(3000, 0))
    detector = TableDetector().fit(normal[:first])
    for part in normal[first:].iter_slices(step):
        if is_loaded:
            save(detector, tmp_path / "model.npz")
            detector = load(tmp_path / "model.npz")
        detector.partial_fit(part)
    assert changes_of(detector.check(grown(orders(3000, 1)))) == []
    broken = grown(orders(3000, 1)).with_columns(col("miles") * 2, balance=pl.lit(None, float))
    scale, missing = detector.check(broken).changes[:2]
    assert (scale.kind, scale.new / scale.normal) == ("scale", pytest.approx(2, rel=0.1))
    assert missing.normal == normal["balance"].null_count() / 3000


def test_a_saved_model_gives_the_same_verdict_and_its_summary_no_cell(detector, tmp_path):
    save(detector, tmp_path / "model.npz")
    new = orders(500, 1).with_columns(col("miles") * 2, col("region").replace("isles", "x"))
    assert load(tmp_path / "model.npz").check(new) == detector.check(new)
    with np.load(tmp_path / "model.npz") as archive:
        kept = [archive[name] for name in archive if name.startswith("baseline.")]
    assert sum(array.size for array in kept) < 400
    for name in ("miles", "balance", "kelvin"):
        extremes = np.sort(orders(3000, 0)[name].to_numpy())[[0, 1, -2, -1]]
        assert not any(np.isin(extremes, array).any() for array in kept)


VALUES = st.lists(st.floats(-1e150, 1e150) | st.integers(-3, 3).map(float), max_size=80)


@given(VALUES, VALUES)
def test_a_distribution_counts_exactly_and_keeps_no_rare_extreme(values, others):
    points, counts = distribution = Distribution.of(np.array(values))
    bins = [sum((p < value) + (p <= value) for p in points.tolist()) for value in values]
    assert counts.tolist() == [bins.count(place) for place in range(len(counts))]
    for extreme in (min(values, default=0), max(values, default=0)):
        assert extreme == 0 or values.count(extreme) >= 5 or extreme not in points
    assert distribution.extended(np.array(others)).counts.sum() >= len(others) - 1e-6
    assert len(Comparison(distribution, np.array(others)).changes("x", 1)) <= 1
    assert not Comparison(distribution, np.array(values)).changes("x", 0.5)


@given(st.lists(st.tuples(st.integers(6, 40), st.integers(6, 40)), min_size=3, max_size=8))
def test_the_test_of_ranks_is_wilcoxons(bins):
    old, new = np.array(bins).T
    samples = (np.repeat(np.arange(len(bins)), counts) for counts in (old, new))
    exact = mannwhitneyu(*samples, use_continuity=False, method="asymptotic").pvalue
    assert _chance_of_ranks(old, new, 1) in (1, pytest.approx(exact))


@given(st.lists(st.lists(st.integers(0, 3), max_size=4), min_size=1, max_size=12))
@pytest.mark.usefixtures("both_engines")
def test_the_census_of_symbols_is_the_obvious_one(items):
    sequences = Sequences.of_tokens(items)
    tokens = sequences.tokens
    census = _census(sequences, np.ones(len(items), np.int64), np.array(tokens, int) == 3)
    assert census.holders.tolist() == [sum(token in item for item in items) for token in tokens]
    shares = [sum(item.count(token) / len(item) for item in items if item) for token in tokens]
    assert census.shares.tolist() == pytest.approx(shares)
    assert census.is_marked.tolist() == [3 in item for item in items]
    assert len(set(census.fingerprints.tolist())) == len(set(map(tuple, items)))


def sessions(count, seed, steps=("read", "write", "seek"), most=30):
    draws = np.random.default_rng(seed)
    return [
        ["open", *draws.choice(steps, draws.integers(10, most)).tolist(), *["sync"] * (n % 4 == 0)]
        for n in range(count)
    ]


def test_sequences_are_checked_on_symbols_lengths_and_repeats():
    detector, new = (
        SequenceDetector().fit(sessions(300, 0)).partial_fit(sessions(300, 1)),
        sessions(400, 2),
    )
    assert detector.check(new).passed
    assert detector.checker().verdict().changes[0].kind == "empty"
    for changed, expected in [
        ([[*item, "exec"] if n % 9 == 0 else item for n, item in enumerate(new)], ("new", "exec")),
        ([item[:-1] if "sync" in item else item for item in new], ("vanished", "sync")),
        ([item if "sync" in item else [*item, "sync"] for item in new], ("share", "sync")),
        (sessions(400, 2, ["read"] * 4 + ["write", "seek"]), ("share", "read")),
        (sessions(400, 2, most=60), ("shift", "length")),
        (new + new[:1] * 200, ("repeated", "")),
        (new + new, ("duplicates", "")),
    ]:
        assert changes_of(detector.check(changed)) == [expected]


def test_letters_are_checked_as_tokens_are():
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("acgt"), (600, 40))]
    detector = SequenceDetector().fit(words[:300])
    assert detector.check(words[300:]).passed
    verdict = detector.check([word.replace("t", "ü") for word in words[300:]])
    assert changes_of(verdict) == [("new", "ü"), ("vanished", "t")]
    assert not detector.check([""] * 50).passed


def test_a_model_of_the_first_format_has_a_summary():
    detector = load(Path(__file__).parents[1] / "files/models/1-table.npz")
    columns = detector.schema_.columns
    empty = pl.DataFrame({column.name: [None] * 50 for column in columns})
    assert changes_of(detector.check(empty)) == [("missing", column.name) for column in columns]
