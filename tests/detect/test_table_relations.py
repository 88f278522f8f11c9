"""The statistics behind the table detector's axes and reasons, beside plain ways to get them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.tables import views_of

from paratope import TableDetector, load, save
from paratope.data.ascending import Ascending
from paratope.data.frames import Frame
from paratope.detect.tables import whitening
from paratope.detect.tables.expectations import GroupedRows
from paratope.detect.tables.similar import SimilarRows
from paratope.detect.tables.summary import measure

seeds = st.integers(0, 2**32 - 1)


def related_rows(count, width, seed):
    """Five hidden causes drive all columns."""
    draws, mixture = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(5, width))
    return draws.normal(size=(count, 5)) @ mixture + 0.2 * draws.normal(size=(count, width))


@pytest.fixture
def forty_axes_are_wide(monkeypatch):
    monkeypatch.setattr(whitening, "_MOST_FULL_AXES", 30)
    monkeypatch.setattr(whitening, "_STRONGEST", 12)


@given(seeds, st.integers(1, 40), st.floats(0, 1))
def test_sorted_columns_give_numpys_quantiles_and_means(seed, rows, share):
    draws = np.random.default_rng(seed)
    matrix = draws.normal(size=(4, rows))
    matrix[draws.random(matrix.shape) < [[0], [0.3], [0.9], [1]]] = np.nan
    ((_, ascending),) = Ascending.in_parts(matrix, np.arange(4))
    known = [cells[~np.isnan(cells)].tolist() or [0] for cells in matrix]
    assert ascending.quantile(share) == pytest.approx([np.quantile(v, share) for v in known])
    assert ascending.mean_of(ascending.values) == pytest.approx(list(map(np.mean, known)))


@settings(max_examples=10)
@given(seeds)
def test_few_directions_whiten_as_all_do_where_the_rest_is_noise(forty_axes_are_wide, seed):
    points = related_rows(4000, 40, seed).T
    weights, _ = whitening.learn_regressions(points, np.arange(3, 40), 4000)
    covariance = np.cov(points, bias=True)
    inverse = np.linalg.inv(covariance + 0.01 * covariance.diagonal().mean() * np.eye(40))
    assert len(weights.basis) == 12
    wanted = (inverse / np.sqrt(inverse.diagonal())[:, None])[3:]
    assert weights.as_matrix() == pytest.approx(wanted, abs=0.05 * abs(wanted).max())
    assert weights.of(points) == pytest.approx(weights.as_matrix() @ points, abs=1e-3)


def test_a_wide_table_is_measured_as_by_its_whole_matrices(forty_axes_are_wide, both_engines):
    summary, rows = TableDetector().fit(related_rows(300, 40, 1))._summary, related_rows(9, 40, 2)
    assert len(summary.profile.whitening.basis) == 12
    found = measure(summary.profile, summary.census, rows.T).T
    assert found == pytest.approx(np.array([views_of(summary, row) for row in rows]), abs=2e-3)


def test_a_wide_model_names_the_cell_that_breaks_a_relation(forty_axes_are_wide, tmp_path):
    save(TableDetector().fit(related_rows(1000, 40, 1)), tmp_path / "model")
    detector, rows = load(tmp_path / "model"), related_rows(200, 40, 2)
    assert (detector.predict(rows) < 0).mean() < 0.04
    rows = rows[rows[:, 7] < -2]
    rows[:, 7] *= -1  # which is as usual a value for the column alone
    named = [why.anomalous and why.causes[0].column == "column 8" for why in detector.explain(rows)]
    assert np.mean(named) > 0.9


@settings(max_examples=5)
@given(seeds)
def test_the_column_to_change_is_the_one_that_least_squares_picks(both_engines, seed):
    numbers = related_rows(220, 4, seed)
    frame = pl.DataFrame(numbers).with_columns(kind=np.array([*"abc"])[numbers[:, :3].argmax(1)])
    summary = TableDetector().fit(frame[:200])._summary
    profile, matrix = summary.profile, summary.schema.encode(Frame(frame[200:]))
    compressed = profile.scales.place(matrix)[1]
    columns, _ = SimilarRows(summary).expect(matrix, compressed, 2)
    whole = profile.whitening.as_matrix()
    for point, chosen in zip(compressed.T, columns.T, strict=True):
        gaps = (whole @ point)[:, None] - profile.whitened.points
        left = [
            np.linalg.lstsq(whole[:, profile.scales.column == column], gaps)[1].min()
            for column in range(5)
        ]
        assert np.take(left, chosen) == pytest.approx(sorted(left)[:2], abs=1e-4)


@pytest.mark.parametrize(("lost", "learnt"), [(None, "9"), ("see note", "9"), ("see note", "due")])
def test_no_cell_is_blamed_for_not_fitting_a_number_that_is_lost(lost, learnt):
    amounts = np.random.default_rng(0).lognormal(4, 0.8, 3200).round(2)
    rows = pl.DataFrame({"amount": amounts, "tax": (amounts / 5).round(2)})
    rows = rows.with_columns(amount=rows["amount"].cast(str).scatter(0, learnt))
    new = rows[3000:].filter(pl.col("tax").is_between(4, 30))
    new = new.with_columns(amount=pl.lit(lost, pl.String))
    whys = TableDetector().fit(rows[:3000]).explain(new)
    assert {tuple(cause.column for cause in why.causes) for why in whys} == {("amount",)}


def sales(seed, count):
    draws = np.random.default_rng(seed)
    country = draws.choice(4, count, p=[0.5, 0.25, 0.1, 0.15])
    quantity = draws.choice(5, count, p=[0.6, 0.2, 0.1, 0.05, 0.05]) + 1
    price = draws.choice([9.9, 24.5, 69, 289, 1249], count)
    discount = draws.choice([0, 5, 10], count, p=[0.7, 0.2, 0.1])
    return pl.DataFrame(
        {
            "customer": [f"C{number}" for number in draws.integers(2000, size=count)],
            "country": np.array(["DE", "FR", "CH", "GB"])[country],
            "currency": np.array(["EUR", "EUR", "CHF", "GBP"])[country],
            "quantity": quantity,
            "price": price,
            "discount": discount,
            "payment": draws.choice(["card", "invoice", "transfer"], count),
            "total": (quantity * price * (1 - discount / 100)).round(2),
        }
    )


def test_the_commonest_of_thousands_of_customers_are_not_unusual():
    normal, new = sales(0, 10_000), sales(1, 20_000)
    commonest = normal["customer"].value_counts().top_k(24, by="count")["customer"].implode()
    theirs = new.filter(pl.col("customer").is_in(commonest))
    assert len(theirs) > 150
    assert (TableDetector().fit(normal).predict(theirs) < 0).mean() < 0.03


def test_a_minority_is_no_surprise_where_its_group_always_has_it():
    summary = TableDetector(ignore=["customer"]).fit(sales(0, 5000))._summary
    rows = sales(1, 200).filter(country="CH")[:2].with_columns(country=pl.Series(["CH", None]))
    matrix = summary.schema.encode(Frame(rows))
    compressed = summary.profile.scales.place(matrix, summary.profile.plain.points)[1]
    in_switzerland, anywhere = GroupedRows(summary).expect(matrix, compressed)["surprise"][1]
    assert (in_switzerland, anywhere) == pytest.approx((0, np.log(0.75 / 0.1)), abs=0.15)
