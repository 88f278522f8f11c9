import pickle
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import FAULTS, plant, stationary, with_fault

from paratope import ImmuneMonitor, InputError, ParatopeWarning, SeriesDetector, load, save

NORMAL, NEW = plant(4000, 0), plant(1500, 1, "2024-06-03")
FLOW = ["time", "flow"]


@pytest.fixture(scope="module")
def pump():
    return SeriesDetector().fit(NORMAL)


@pytest.fixture(scope="module")
def flow():
    return SeriesDetector(max_delay=100).fit(NORMAL[FLOW])


def changed(frame, column, rows, value):
    values = frame[column].to_numpy().copy()
    values[rows] = value
    return frame.with_columns(**{column: values})


def strongest(detector, new):
    return max(detector.events(new), key=lambda event: event.score)


def rate(detector, new):
    return np.mean(detector.predict(new) < 0)


def two_pumps(frame):
    other = frame.with_columns(pl.col("flow") * 10)
    parts = [each.with_columns(pump=pl.lit(name)) for name, each in (("a", frame), ("b", other))]
    return pl.concat(parts).sort("time", maintain_order=True)


@pytest.mark.parametrize("kind", FAULTS)
def test_a_planted_fault_is_named_by_its_channel_and_kind(pump, kind):
    right = 0
    for seed in range(10):
        new, channel, rows = with_fault(NEW, kind, seed)
        event = strongest(pump, new)
        is_there = rows.start - 8 <= event.start <= event.end < rows.stop + 8
        right += is_there and (event.channels[0], event.kind) == (channel, kind)
    assert right >= 8


def test_an_event_says_when_how_long_and_what_is_normal(pump):
    event = strongest(pump, changed(NEW, "flow", slice(300, 308), 0))
    assert (event.start, event.start_time) == (300, datetime(2024, 6, 5, 2))
    assert 307 <= event.end <= 308
    assert event.reason == "flow stayed at 0 for 80 minutes, where it is normally 24 to 36"


@pytest.mark.parametrize("kind", ["AR 0", "AR 0.9", "AR 0.99", "seasonal", "six channels"])
def test_stationary_series_keep_the_rate(kind):
    detector = SeriesDetector().fit(stationary(kind, 3000, 0))
    assert rate(detector, stationary(kind, 5000, 1)) <= 0.01


@pytest.mark.parametrize("kind", ["AR 0", "AR 0.9", "seasonal"])
def test_a_lasting_fault_stays_an_open_event(kind):
    new = stationary(kind, 9000, 1)
    new[1000:] += 4 * new.std()
    event = SeriesDetector().fit(stationary(kind, 4000, 0)).events(new)[-1]
    assert (event.kind, event.end) == ("level", 8999)
    assert 990 < event.start < 1100


def test_a_random_walk_may_go_on_at_any_level():
    normal, new = (stationary("AR 0", 4000, seed).cumsum() for seed in (0, 1))
    assert rate(SeriesDetector().fit(normal), new + normal[-1]) <= 0.02


def test_a_weekend_that_looks_like_a_working_day_is_wrong_for_its_time():
    def hours(weeks, seed):
        at = np.arange(weeks * 168)
        busy = (at // 24 % 7 < 5) * np.sin(np.pi * (at % 24) / 24) ** 2
        noise = np.random.default_rng(seed).normal(0, 0.03, len(at))
        times = np.datetime64("2024-01-01", "ms") + at * np.timedelta64(1, "h")
        return pl.DataFrame({"time": times, "calls": busy + noise})

    new = hours(3, 1)
    new = changed(new, "calls", slice(288, 312), new["calls"][:24].to_numpy())
    event = strongest(SeriesDetector().fit(hours(8, 0)), new)
    assert (event.kind, event.start_time.date().isoformat()) == ("season", "2024-01-13")


@settings(max_examples=8)
@given(st.integers(0, 1000), st.booleans())
def test_scores_and_reasons_do_not_depend_on_batches(pump, seed, has_holes):
    generator, new = np.random.default_rng(seed), with_fault(NEW, FAULTS[seed % 8], seed)[0]
    if has_holes:
        new = changed(new, "flow", generator.integers(0, 1500, 100), np.nan)
        new = new.filter(
            generator.random(1500) > 0.03, ~pl.int_range(pl.len()).is_between(700, 760)
        )
    edges, scorer = (
        [0, *np.sort(generator.integers(0, len(new), 9)).tolist(), len(new)],
        pump.scorer(),
    )
    batches = []
    for start, stop in pairwise(edges):
        batches.append(scorer.score(new[start:stop]))
        assert stop - sum(map(len, batches)) <= pump.delay_
    batches.append(scorer.finish())
    found = [why for batch in batches for why in batch.explanations(np.arange(len(batch)))]
    assert found == pump.explain(new)


def test_scores_do_not_depend_on_threads_or_on_the_parts_of_a_long_input(monkeypatch):
    normal, new = stationary("seasonal", 2000, 0), stationary("seasonal", 70_000, 1)
    expected = SeriesDetector(n_jobs=1).fit(normal).anomaly_score(new)
    monkeypatch.setattr("paratope.detect.series.model._CELLS_AT_ONCE", 20_001)
    assert np.array_equal(SeriesDetector(n_jobs=2).fit(normal).anomaly_score(new), expected)


def test_arrays_lists_and_frames_are_taken_alike(flow):
    values, new = NORMAL["flow"], NEW["flow"]
    expected = SeriesDetector().fit(values.to_numpy()).anomaly_score(new.to_numpy())
    for form in (list, pd.Series, lambda each: each, lambda each: each.to_numpy()[:, None]):
        assert np.array_equal(SeriesDetector().fit(form(values)).anomaly_score(form(new)), expected)
    normal, indexed = (each.to_pandas().set_index("time")["flow"] for each in (NORMAL, NEW))
    found = SeriesDetector(max_delay=100).fit(normal).anomaly_score(indexed)
    assert np.array_equal(found, flow.anomaly_score(NEW[FLOW]))


def test_the_order_of_rows_and_their_copies_change_no_score(flow):
    new = changed(NEW[FLOW], "flow", 700, 50)
    expected, generator = flow.anomaly_score(new), np.random.default_rng(0)
    at = np.arange(len(new))
    for order in (at[::-1], generator.permutation(at), np.sort(np.append(at, at[::7]))):
        assert np.array_equal(flow.anomaly_score(new[order]), expected[order])


def test_a_gap_is_a_finding_and_does_not_blind_its_neighbours(flow):
    new = changed(NEW[FLOW], "flow", [599, 700], 45)
    new = pl.concat([new[:600], new[700:]])
    assert {599, 600} <= set(np.flatnonzero(flow.predict(new) < 0))
    assert "flow is 45" in flow.reasons(new)[600]
    calm = pl.concat([NEW[:600], NEW[700:]])[FLOW]
    (gap,) = [event for event in flow.events(calm) if 550 < event.start < 650]
    assert (gap.kind, gap.start, gap.end) == ("gap", 600, 600)
    assert (gap.start_time, gap.end_time) == (NEW["time"][599], NEW["time"][700])
    assert gap.score > max(event.score for event in flow.events(changed(NEW[FLOW], "flow", 9, 38)))
    assert gap.reason.startswith(
        "there was no reading for 16.8 hours, where they are normally 10 m"
    )


def test_gaps_that_normal_data_has_are_no_finding():
    normal, new = (each[FLOW].filter(pl.col("time").dt.weekday() < 6) for each in (NORMAL, NEW))
    assert "gap" not in [event.kind for event in SeriesDetector().fit(normal).events(new)]


def test_missing_cells_are_passed_over_unless_they_run_on(flow):
    new = changed(NEW[FLOW], "flow", slice(5, None, 11), np.nan)
    assert rate(flow, new) <= 0.01
    assert flow.predict(changed(new, "flow", 699, 45))[699] == -1
    events = flow.events(changed(NEW[FLOW], "flow", slice(100, 130), np.nan))
    (event,) = [event for event in events if event.kind == "missing"]
    assert (event.start, event.end, event.reason) == (100, 129, "flow was missing for 5 hours")


def test_readings_at_random_times():
    def readings(seed):
        generator = np.random.default_rng(seed)
        times = 1.7e9 + generator.exponential(10, 4000).cumsum()
        return pl.DataFrame(
            {"ts": times, "x": np.sin(times / 200) + generator.normal(0, 0.05, 4000)}
        )

    detector, new = SeriesDetector().fit(readings(0)), readings(1)
    assert rate(detector, new) <= 0.01
    assert strongest(detector, changed(new, "x", 2000, 3)).start == 2000


@pytest.mark.parametrize("start", ["2024-03-26", "2024-10-22"])
def test_a_local_clock_that_skips_or_repeats_an_hour_changes_no_score(start):
    detector, new = (SeriesDetector().fit(NORMAL["time", "vibration"]), plant(1500, 1, start))
    zoned = pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin")
    expected = detector.anomaly_score(new)
    for times in (zoned, zoned.dt.replace_time_zone(None)):
        assert np.array_equal(detector.anomaly_score(new.with_columns(times)), expected)


def test_a_daily_rhythm_may_move_by_an_hour_but_not_by_four(flow):
    def later(hours):
        return NEW[FLOW].with_columns(pl.col("time") + timedelta(hours=hours))

    assert rate(flow, later(1)) <= 0.02
    assert rate(flow, later(4)) > 0.5


def test_a_counter_is_judged_by_its_increase_and_may_be_reset():
    def counted(frame):
        return frame[FLOW].with_columns(pl.col("flow").mul(100).round().cum_sum())

    detector, new = SeriesDetector().fit(counted(NORMAL)), counted(NEW)
    reset = changed(new, "flow", slice(700, None), new["flow"][700:] - new["flow"][699])
    assert rate(detector, reset) <= 0.01
    event = strongest(detector, counted(changed(NEW, "flow", slice(500, 530), 0)))
    assert event.reason.startswith("the increase of flow stayed at 0 for 5 hours")


def test_each_series_of_a_long_table_is_judged_as_if_alone(flow):
    detector = SeriesDetector(max_delay=100).fit(two_pumps(NORMAL[FLOW]))
    new = changed(two_pumps(NEW[FLOW]), "flow", 801, 30)
    assert np.array_equal(detector.anomaly_score(new)[::2], flow.anomaly_score(NEW[FLOW]))
    event = strongest(detector, new)
    assert (event.series, event.start, event.reason[:20]) == ("b", 801, "b: flow briefly fell")
    stranger = new.with_columns(pl.col("pump").replace("b", "c"))
    assert detector.reasons(stranger)[1] == "pump is 'c', which normal data never has"


def test_a_series_that_falls_silent_does_not_hold_up_the_others():
    detector = SeriesDetector(max_delay=100).fit(two_pumps(NORMAL[FLOW]))
    new = two_pumps(NEW[FLOW])
    new = new.filter((pl.col("pump") == "a") | (pl.int_range(pl.len()) < 60))
    scorer = detector.scorer()
    scores = np.concatenate([scorer.score(part).scores for part in new.iter_slices(50)])
    assert len(scores) >= len(new) - detector.delay_
    assert np.array_equal(scores, detector.anomaly_score(new)[: len(scores)])


def test_a_stream_goes_on_past_a_wrong_time(flow):
    new, scorer = changed(NEW[FLOW], "time", 300, np.datetime64("2099-01-01")), flow.scorer()
    batches = [scorer.score(part) for part in new.iter_slices(20)]
    reasons = [reason for batch in batches for reason in batch.reasons(np.arange(len(batch)))]
    assert len(reasons) >= len(new) - flow.delay_
    assert reasons[300] == "its time is far ahead of the rows that follow it"
    with pytest.warns(ParatopeWarning, match="steps late were not judged"):
        scorer.score(NEW[FLOW][:1])


def test_a_gross_fault_in_normal_data_is_not_learnt():
    detector = SeriesDetector().fit(changed(NORMAL[FLOW], "flow", [50, 1500, 3000], -9999))
    assert {50, 1500, 3000} <= set(detector.suspects_)
    assert strongest(detector, changed(NEW[FLOW], "flow", 700, 40)).start == 700


def test_one_series_alone_has_its_faults_found():
    new = changed(changed(NORMAL, "flow", slice(900, 930), 0), "temperature", 2500, 75)
    scores = SeriesDetector().fit_score(new)
    assert (scores[[*range(900, 930), 2500]] > 1).all()
    assert np.mean(scores > 1) < 0.02


def test_check_passes_a_healthy_series_and_names_a_fault(pump):
    assert pump.check(NEW).passed
    (change,) = pump.check(changed(NEW, "flow", slice(300, 308), 0)).changes
    assert (change.kind, change.subject) == ("stuck", "flow")


@pytest.mark.parametrize("kind", FAULTS)
def test_a_check_passes_over_no_event_that_would_fail_it(pump, kind, monkeypatch):
    new = changed(with_fault(NEW, kind, 1)[0], "inlet", slice(40, 46), np.nan)
    new = pl.concat([new[:1400], new[1410:]])
    verdict = pump.check(new)
    assert {"gap", "missing"} <= {change.kind for change in verdict.changes}
    monkeypatch.setattr("paratope.detect.series.scored._may_be_serious", lambda steps: True)
    assert pump.check(new) == verdict


def test_a_constant_channel_is_foreign_when_it_moves():
    detector = SeriesDetector().fit(NORMAL[FLOW].with_columns(valve=1.0))
    new = NEW[FLOW].with_columns(valve=1.0)
    assert rate(detector, new) <= 0.01
    event = strongest(detector, changed(new, "valve", 700, 1.05))
    assert event.reason == "valve briefly rose to 1.05, where it is normally 1.00"
    assert not SeriesDetector().fit(np.zeros(200)).anomaly_score(np.zeros(50)).any()


def test_bad_input_is_refused_with_its_cause(pump):
    with pytest.raises(InputError, match=r"too short .* 30 steps, and at least 50"):
        SeriesDetector().fit(NORMAL[:30])
    with pytest.raises(InputError, match="no column 'inlet'"):
        pump.anomaly_score(NEW.drop("inlet"))
    with pytest.raises(InputError, match="30 minutes apart, but the normal ones 10 minutes"):
        pump.anomaly_score(NEW[::3])
    with pytest.raises(InputError, match="needs a column of numbers"):
        SeriesDetector().fit(NORMAL[["time"]])
    with pytest.raises(InputError, match="max_delay must be a whole number of at least 48"):
        SeriesDetector(max_delay=5).fit(NORMAL)


@pytest.mark.filterwarnings("ignore::paratope.ParatopeWarning")
@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(50, 300), st.integers(1, 80))
def test_odd_series_get_finite_scores_and_a_reason_for_each_alarm(seed, normal, new):
    generator = np.random.default_rng(seed)

    def odd(steps):
        values = generator.choice([0, 1, 1e-9, 1e12], 3) * generator.normal(size=(steps, 3))
        values = values.round(generator.integers(-1, 12))
        values[:, 1:][generator.random((steps, 2)) < generator.choice([0, 0.3, 0.97], 2)] = np.nan
        return values

    detector, values = SeriesDetector().fit(odd(normal)), odd(new)
    whys = detector.explain(values)
    assert np.isfinite([why.score for why in whys]).all()
    assert [bool(why.reason) for why in whys] == [why.anomalous for why in whys]
    assert all(event.reason for event in detector.events(values))


def test_a_saved_model_is_the_same(pump, tmp_path):
    new = with_fault(NEW, "season", 0)[0]
    save(pump, tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(pump))):
        assert copy.explain(new) == pump.explain(new)
        assert copy.events(new) == pump.events(new)


def test_a_monitor_answers_late_with_the_scores_of_the_whole(flow, tmp_path):
    new, monitor, scores = changed(NEW[FLOW], "flow", 700, 45), ImmuneMonitor(flow), []
    for part in new.iter_slices(250):
        scores += monitor.observe(part.to_dicts()).score.tolist()
        assert monitor.n_waiting_ == monitor.delay_ == 96
        save(monitor, tmp_path / "state")
        monitor = load(tmp_path / "state")
    assert scores + monitor.finish().score.tolist() == flow.anomaly_score(new).tolist()


def test_a_monitor_learns_a_safe_change_but_not_another_fault(flow):
    new = plant(6000, 2, "2024-06-03")[FLOW].with_columns(pl.col("flow") + 20)
    monitor = ImmuneMonitor(flow)
    first = monitor.observe(new[:4000], danger=0)
    later = monitor.observe(changed(new[4000:], "flow", slice(900, 930), 0), danger=0)
    assert first.foreign[:50].all()
    assert later.foreign[:900].mean() < 0.1
    assert later.foreign[1000:1020].all()


def scraped(frame, seed=0):
    """Two metrics of two hosts, each scraped at its own moment, beside labels that name nothing."""
    draws = np.random.default_rng(seed)
    parts = [
        frame.select(
            pl.col("time")
            + pl.Series(draws.integers(0, 4000, len(frame)) + lag, dtype=pl.Duration("ms")),
            mode=pl.when(pl.int_range(pl.len()) % 200 < 150)
            .then(pl.lit("on"))
            .otherwise(pl.lit("eco")),
            rack=pl.lit("r1"),
            metric=pl.lit(metric),
            host=pl.lit(host),
            value=pl.col(metric) + lag / 1000,
        )
        for metric in ("flow", "temperature")
        for host, lag in (("a", 0), ("b", 300_000))
    ]
    return pl.concat(parts)


@pytest.fixture(scope="module")
def fleet():
    return SeriesDetector(max_delay=100).fit(scraped(NORMAL))


def test_series_are_found_without_equal_times_and_by_several_columns(fleet, tmp_path):
    assert fleet.ids_ == ["metric", "host"]
    flows = scraped(NORMAL[:300]).filter(metric="flow")
    assert SeriesDetector().fit(flows).ids_ == ["host"]
    assert SeriesDetector().fit(flows.filter(host="a")).ids_ == []
    assert SeriesDetector(id="host").fit(scraped(NORMAL[:300])).ids_ == ["host", "metric"]
    new = changed(scraped(NEW, 1), "value", len(NEW) + 700, 30)
    save(fleet, tmp_path / "model")
    for detector in (fleet, load(tmp_path / "model")):
        event = strongest(detector, new)
        assert (event.series, event.start, event.kind) == ("flow b", len(NEW) + 700, "spike")


def test_weekdays_take_turns_but_name_no_series():
    days = pl.datetime_range(datetime(2022, 1, 1), datetime(2023, 12, 31), "1d", eager=True)
    sales = pl.DataFrame({"time": days, "sales": NORMAL["flow"][: len(days)]})
    sales = sales.with_columns(label=pl.col("time").dt.strftime("%a"))
    assert SeriesDetector().fit(sales).ids_ == []
    assert SeriesDetector().fit(sales.filter(pl.col("time").dt.weekday() < 6)).ids_ == []
    later = sales.with_columns(pl.col("time") + timedelta(minutes=3), shop=pl.lit("b"))
    shops = pl.concat([sales.with_columns(shop=pl.lit("a")), later])
    assert SeriesDetector().fit(shops).ids_ == ["shop"]


def test_a_long_healthy_series_passes_though_its_extremes_grow():
    normal, new = stationary("heavy tails", 2000, 5), stationary("heavy tails", 60_000, 82)
    detector = SeriesDetector().fit(normal)
    assert detector.check(new).passed
    new[30_000:30_010] += 10 * np.abs(normal).max()
    assert not detector.check(new).passed


def test_a_new_combination_of_known_names_is_an_anomaly():
    normal = scraped(NORMAL[:300]).filter((pl.col("metric") == "flow") | (pl.col("host") == "a"))
    reasons = SeriesDetector().fit(normal).reasons(scraped(NEW[:100]))
    assert set(reasons[300:]) == {"normal data has no series 'temperature b'"}


def test_many_series_do_not_depend_on_threads():
    normal, new = scraped(plant(5500, 0)), scraped(NORMAL[:2500], 1)
    one, two = (SeriesDetector(max_delay=100, n_jobs=jobs).fit(normal) for jobs in (1, 2))
    assert np.array_equal(one.anomaly_score(new), two.anomaly_score(new))


def test_check_names_a_series_that_has_stopped_unless_it_had_in_normal_data(fleet):
    new = scraped(NEW, 1)
    assert fleet.check(new).passed
    (change,) = fleet.check(new[:-144]).changes
    assert (change.kind, change.subject) == ("vanished", "temperature b")
    assert "there was no reading for 24 hours" in change.description
    assert [c.subject for c in fleet.check(new.filter(host="a")).changes] == [
        "flow b",
        "temperature b",
    ]
    retired = SeriesDetector(max_delay=100).fit(scraped(NORMAL)[:-500])
    assert retired.check(new[: -len(NEW)]).passed


@pytest.mark.parametrize("steps_heard", [0, 100])
def test_a_monitor_warns_once_for_each_time_that_a_series_falls_silent(fleet, steps_heard, recwarn):
    monitor, warned = ImmuneMonitor(fleet), []
    for step in range(0, 200, 5):
        rows = scraped(NEW[step : step + 5]).sort("time")
        is_heard = step < steps_heard or 150 <= step < 170
        monitor.observe(
            rows.filter(is_heard | (pl.col("host") == "a") | (pl.col("metric") != "flow"))
        )
        warned += [(step, str(each.message).split(":")[0]) for each in recwarn]
        recwarn.clear()
    assert {text for _, text in warned} == {"flow b has fallen silent"}
    assert [step // 10 * 10 for step, _ in warned] == [steps_heard, 170]


def test_the_jump_that_ends_a_fault_is_called_a_return():
    steps = np.random.default_rng(0).normal(0, 0.1, 3000) + np.sin(np.arange(3000) / 50)
    new = steps[2000:] + 20 * (np.arange(1000) // 20 == 25)
    reasons = SeriesDetector(max_delay=48).fit(steps[:2000]).reasons(new)
    assert "jumped back into its normal range" in reasons[520]
    assert not any("back" in reason for reason in reasons[:520] if reason)


def test_one_wild_time_makes_no_series_silent(fleet, recwarn):
    rows = scraped(NEW[:60]).sort("time")
    monitor = ImmuneMonitor(fleet)
    monitor.observe(pl.concat([rows, rows[-1].with_columns(pl.col("time") + timedelta(days=400))]))
    assert not [each for each in recwarn if "silent" in str(each.message)]


def test_a_faint_alarm_does_not_rank_by_a_gross_fault_nearby(pump):
    faint = changed(NEW, "flow", 650, NEW["flow"][650] + 3)
    both = changed(changed(faint, "temperature", 700, -9999), "flow", slice(1300, 1330), 0)
    scores = pump.anomaly_score(both)
    assert 1 < scores[650] < scores[1315] / 2


def test_a_wild_value_is_a_spike_and_a_jagged_plateau_is_a_level(flow):
    holed = NEW[FLOW].filter(pl.int_range(pl.len()) % 90 != 75)
    event = strongest(flow, changed(holed, "flow", 700, -9999))
    assert event.reason == "flow briefly fell to -9,999, where it is normally 24 to 36"
    plateau = np.random.default_rng(0).uniform(100, 200, 20)
    assert strongest(flow, changed(NEW[FLOW], "flow", slice(700, 720), plateau)).kind == "level"
