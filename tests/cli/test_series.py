import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from signals import plant

EXAMPLE = Path(__file__).parents[2] / "examples" / "write_pump_readings.py"
NORMAL, NEW = plant(1500, 0)["time", "flow"], plant(700, 1, "2024-06-03")["time", "flow"]
SPIKED = NEW.with_columns(NEW["flow"].clone().scatter(300, 50.0))


@pytest.fixture(scope="module")
def pump(tmp_path_factory):
    runpy.run_path(EXAMPLE)["main"](folder := tmp_path_factory.mktemp("pump"))
    return folder / "normal.csv", folder / "new.csv"


def flagged(finished):
    return [int(row["item"]) for row in finished.rows if row["anomalous"] == "true"]


def test_the_terminal_and_the_report_give_events(run, pump, tmp_path):
    finished = run(
        "paratope", "detect", *pump, "--format", "table", "--report", tmp_path / "r.html"
    )
    assert "as a time series, since they follow from one another" in finished.err
    text, page = " ".join(finished.out.split()), (tmp_path / "r.html").read_text()
    for event in (
        "flow stayed at 0.0 for 40 minutes, where it is normally 27.7 to 32.3",
        "2024-06-04 03:30: power briefly rose to 15.6",
        "flow was wrong for the time of day or week",
        "pressure was at odds with other channels",
        "there was no reading for 2.1 hours",
    ):
        assert event in text
        assert event in page
    assert "The channels" in page
    assert "nearest normal stretch" in page


def test_times_with_a_zone_are_said_to_be_shown_in_utc(run, write):
    normal = write("n.csv", NORMAL.write_csv())
    zoned = write("z.csv", SPIKED.write_csv(datetime_format="%FT%T+02:00"))
    assert "in UTC" in run("paratope", "detect", normal, zoned).err
    assert "in UTC" not in run("paratope", "detect", normal, write("p.csv", NEW.write_csv())).err


def test_one_file_alone(run, pump):
    assert {151, 158, 331, 1001} <= set(flagged(run("paratope", "detect", pump[1])))


def test_check_and_evaluate(run, write, pump):
    assert run("paratope", "check", *pump).status == 1
    normal, healthy = write("n.csv", NORMAL.write_csv()), write("h.csv", NEW.write_csv())
    assert run("paratope", "check", normal, healthy).status == 0
    labelled = write("l.csv", SPIKED.with_columns(bad=(pl.col("flow") == 50) * 1).write_csv())
    finished = run("paratope", "evaluate", normal, labelled, "--labels", "bad", "--format", "jsonl")
    assert json.loads(finished.out)["roc_auc"] > 0.99


def test_what_is_a_series_and_what_stays_a_table(run, write, tmp_path):
    def kind(frame, *options, stdin=False):
        source = "-" if stdin else write("n.csv", frame.write_csv())
        arguments = ("learn", source, "-o", tmp_path / "m", *options)
        finished = run("paratope", *arguments, stdin=frame.write_csv())
        assert finished.status == 0
        return "series" if "time series" in finished.err else "table"

    generator = np.random.default_rng(0)
    records = NORMAL.with_columns(flow=generator.permutation(NORMAL["flow"]))
    statement = records.with_columns(
        balance=NORMAL["flow"], shop=generator.choice(["a", "b"], 1500)
    )
    for is_piped in (False, True):
        assert kind(NORMAL, stdin=is_piped) == "series"
        assert kind(records, stdin=is_piped) == "table"
    assert kind(NORMAL.reverse()) == kind(records, "--as", "series") == "series"
    assert kind(NORMAL.with_columns(pl.col("time").dt.epoch("ms"))) == "series"
    assert (
        kind(NORMAL.with_columns(pl.col("time").dt.time(), day=pl.col("time").dt.date()))
        == "series"
    )
    assert (
        kind(NORMAL.with_columns(time=pl.int_range(1500) * 3).rename({"time": "k"}), "--time", "k")
        == "series"
    )
    assert kind(statement) == kind(NORMAL, "--as", "table") == "table"
    assert kind(NORMAL.with_columns(time=pl.col("flow") * 2).rename({"time": "twice"})) == "table"


def test_a_saved_table_model_goes_on_reading_a_table(run, write, tmp_path):
    normal, new = write("n.csv", NORMAL.write_csv()), write("new.csv", NEW[::3].write_csv())
    run("paratope", "learn", normal, "-o", tmp_path / "m", "--as", "table")
    assert len(run("paratope", "detect", tmp_path / "m", new).rows) == len(NEW[::3])
    refused = run("paratope", "detect", normal, new)
    assert refused.status == 2
    assert "30 minutes apart, but the normal ones 10 minutes" in refused.err


@pytest.mark.parametrize("options", [[], ["--id", "unit_id"]])
def test_many_series_in_a_long_table(run, write, tmp_path, options):
    def long(first, second):
        parts = [first.with_columns(unit_id=7), second.with_columns(-pl.col("flow"), unit_id=8)]
        return pl.concat(parts).sort("time", maintain_order=True).write_csv()

    normal, new = write("n.csv", long(NORMAL, NORMAL)), write("new.csv", long(NEW, SPIKED))
    run("paratope", "learn", normal, "-o", tmp_path / "m", *options)
    for reference in (normal, tmp_path / "m"):
        rows = run("paratope", "detect", reference, new, *options).rows
        assert (rows[601]["item"], rows[601]["reason"][:14]) == ("602", "8: flow is -50")
        alarms = run("paratope", "watch", reference, new, "--no-follow", *options).out.splitlines()
        names = {alarm["line"]: alarm["name"] for alarm in map(json.loads, alarms)}
        assert names[603] == f"8 {NEW['time'][300]}"


def test_a_watch_states_its_delay_and_keeps_waiting_rows_in_its_state(run, write, tmp_path):
    normal, live = write("n.csv", NORMAL.write_csv()), write("live.csv", SPIKED[:320].write_csv())
    command = ("watch", normal, live, "--no-follow", "--state", tmp_path / "s")
    first = run("paratope", *command)
    assert "after 48 more have arrived, which takes 8 hours" in first.err
    assert "48 saved to be judged" in first.err
    with live.open("a") as file:
        file.write(SPIKED[320:].write_csv(include_header=False))
    alarms = map(json.loads, run("paratope", *command).out.splitlines())
    whole = run("paratope", "detect", normal, live, "--delay", 48).rows
    assert {alarm["item"]: alarm["score"] for alarm in alarms}[301] == float(whole[300]["score"])


def test_a_watch_says_how_to_shorten_the_delay_of_a_saved_model(run, write, tmp_path):
    run("paratope", "learn", write("n.csv", NORMAL.write_csv()), "-o", tmp_path / "m")
    command = ("paratope", "watch", tmp_path / "m", write("l.csv", NEW.write_csv()), "--no-follow")
    assert "3.8 days; for earlier alarms, learn again with --delay 48" in run(*command).err
    assert run(*command, "--delay", 48).refused("give the option to paratope learn")


def test_a_watch_says_that_it_shows_zoned_times_in_utc(run, write):
    zoned = pl.col("time").dt.replace_time_zone("Asia/Tokyo")
    normal, live = (frame.with_columns(zoned).write_csv() for frame in (NORMAL, SPIKED))
    finished = run("paratope", "watch", write("n.csv", normal), write("l.csv", live), "--no-follow")
    assert finished.err.count("the results show them in UTC") == 1
    assert "2024-06-04 17:00:00" in [json.loads(line)["name"] for line in finished.out.splitlines()]


def test_a_word_among_numbers_is_an_anomaly_and_newest_first_is_no_stream(run, write):
    normal = write("n.csv", NORMAL.write_csv())
    worded = NEW.with_columns(NEW["flow"].cast(pl.String).scatter(9, "ERR"))
    rows = run("paratope", "detect", normal, write("w.csv", worded.write_csv())).rows
    assert rows[9]["reason"] == "flow is 'ERR', which is no number"
    newest = write("r.csv", NEW.reverse().write_csv())
    assert "must run forward in time" in run("paratope", "watch", normal, newest, "--no-follow").err
