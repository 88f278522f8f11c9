"""Event logs: how they are recognised and put in order, and their odd durations and resources."""

import io
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from invented_processes import Event, Process, as_csv, log

from paratope import load, save
from paratope.detect.sequences.events import clock
from paratope.files.items import ItemFile, Reading
from paratope.files.kinds import kind_in
from paratope.files.kinds.sequences import all_sequences

FAULTS = ["slow", "quick", "resource", "skipped"]
NORMAL = log(np.random.default_rng(0), Process(), [None] * 400)[0]
NEW, ODD = log(np.random.default_rng(1), Process(), FAULTS + [None] * 96)
START = datetime(2024, 3, 4, 9)


def verdicts(finished):
    return {row["item"]: (row["score"], row["anomalous"], row["reason"]) for row in finished.rows}


def flagged(finished):
    return {row["item"]: row["reason"] for row in finished.rows if row["anomalous"] == "true"}


def cases_in(path):
    batch = all_sequences(ItemFile(path, Reading()))[0]
    return {name: batch.items.item(index) for index, name in enumerate(batch.names)}


@pytest.fixture
def files(write):
    return write("normal.csv", as_csv(NORMAL)), write("new.csv", as_csv(NEW))


def text(header, row, separator=","):
    def save_as(events):
        return [header, *(separator.join(map(str, row(event))) for event in events)]

    return save_as


def frame_of(events):
    names = ["case:concept:name", "concept:name", "time:timestamp", "org:resource"]
    return pl.DataFrame(events, schema=names, orient="row")


def parquet(events):
    frame_of(events).write_parquet(file := io.BytesIO())
    return file.getvalue()


EXPORTS = {
    "newest-first.csv": lambda events: as_csv(events[::-1]),
    "shuffled.csv": lambda events: as_csv(random.Random(0).sample(events, len(events))),
    "disco.csv": text(
        "Case ID,Activity,Resource,Complete Timestamp,Variant,lifecycle:transition,Resource",
        lambda e: (e.case, e.activity, e.resource, f"{e.time:%Y/%m/%d %T}.000", 1, "complete", "x"),
    ),
    "pm4py.csv": text(
        ",org:resource,concept:name,time:timestamp,case:concept:name,case:AMOUNT",
        lambda e: (7, e.resource, e.activity, f"{e.time}+00:00", e.case, 12.5),
    ),
    "celonis.csv": text(
        "_CASE_KEY;ACTIVITY_EN;EVENTTIME;_SORTING;USER_NAME",
        lambda e: (e.case, e.activity, f"{e.time:%d.%m.%Y %T}", 10, e.resource),
        ";",
    ),
    "prom.tsv": text(
        "case\tevent\tcompleteTime\torg:resource",
        lambda e: (e.case, e.activity, f"{e.time:%m/%d/%Y %I:%M:%S %p}", e.resource),
        "\t",
    ),
    "split.csv": text(
        "order_id,activity,date,time,user",
        lambda e: (e.case, e.activity, f"{e.time:%d %b %Y}", f"{e.time:%T}", e.resource),
    ),
    "epoch.csv": text(
        "CaseID,Task,ts,Performer",
        lambda e: (*e[:2], (e.time - datetime(1970, 1, 1)) // timedelta(milliseconds=1), e[3]),
    ),
    "log.jsonl": lambda events: [json.dumps(r, default=str) for r in frame_of(events).to_dicts()],
    "log.parquet": parquet,
}


def test_odd_steps_are_found_and_named(run, files):
    found = flagged(run("paratope", "detect", *files))
    slow, quick, stranger, skipped = (found[f"c{number}"] for number in range(4))
    assert len(found) <= 4 + 3
    assert slow.startswith(f"'{ODD[0]}' came ")
    assert ", where it normally takes " in slow
    assert quick.startswith(f"'{ODD[1]}' came 5 seconds after '")
    assert stranger.startswith(f"'{ODD[2]}' was done by '")
    assert "who never does it" in stranger
    assert skipped.startswith("'Check credit' is missing")


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_of_a_log_gives_the_same_verdicts(run, write, files, name):
    expected = verdicts(run("paratope", "detect", *files))
    normal, new = (write(f"{n}-{name}", EXPORTS[name](e)) for n, e in enumerate((NORMAL, NEW)))
    for pair in ((normal, new), (files[0], new), (normal, files[1])):
        assert verdicts(run("paratope", "detect", *pair)) == expected


@pytest.mark.parametrize(
    "header",
    [
        "user,type,timestamp,amount",
        "user_id,activity,timestamp,heart_rate",
        "order_id,event,timestamp,amount",
        "case_id,type,date,amount",
    ],
)
def test_transactions_stay_a_table(write, header):
    rows = [f"u{n % 7},{'ab'[n % 2]},2024-01-{1 + n % 28:02},{n}.5" for n in range(60)]
    file = ItemFile(write("t.csv", [header, *rows]), Reading())
    assert type(kind_in(file)).__name__ == "TableKind"


def tied_log():
    """Each activity has the time of the one before it in a third of the cases."""
    draw, events = random.Random(0), []
    for number in range(60):
        time = START + timedelta(days=number)
        for activity in ("Open", "Check", "Approve", "Book", "Close"):
            time += timedelta(hours=draw.choice([0, 1, 2]))
            events.append(Event(f"c{number}", activity, time, "x"))
    return events


@pytest.mark.parametrize(
    "arranged",
    [
        lambda events: events,
        lambda events: events[::-1],
        lambda events: sorted(events, key=lambda event: event.time, reverse=True),
        lambda events: random.Random(1).sample(events, len(events)),
    ],
)
def test_events_of_one_time_come_in_their_usual_order(run, write, arranged):
    path = write("log.csv", as_csv(arranged(tied_log())))
    assert set(map(tuple, cases_in(path).values())) == {
        ("Open", "Check", "Approve", "Book", "Close")
    }
    assert not flagged(run("paratope", "detect", write("normal.csv", as_csv(tied_log())), path))


def test_a_file_in_time_order_keeps_its_ties_and_a_sorting_column_decides_them(write):
    rows = [
        "1,a,2024-01-01,1",
        "1,c,2024-01-02,3",
        "1,b,2024-01-02,2",
        "1,d,,4",
        "1,e,2024-01-03,5",
    ]
    for last, expected in (("note", "acbde"), ("_SORTING", "abcde")):
        path = write("log.csv", [f"case,activity,timestamp,{last}", *rows])
        assert cases_in(path) == {"1": list(expected)}


def worked(number, minutes, lifecycle):
    """Two activities, of which the second takes so many minutes."""
    times = [START + timedelta(days=number, minutes=m, seconds=1) for m in (0, 5, 60, 60 + minutes)]
    if lifecycle:
        stages = zip("AABB", times, ["START", "COMPLETE"] * 2, strict=True)
        return [f"{number},Task {name},{time},{stage}" for name, time, stage in stages]
    return [f"{number},Task A,{times[0]},{times[1]}", f"{number},Task B,{times[2]},{times[3]}"]


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ("Start Timestamp,Complete Timestamp", "'Task B' took 10 hours"),
        ("time:timestamp,lifecycle:transition", "'Task B' came 10 hours after 'Task B (start)'"),
    ],
)
def test_an_activity_that_takes_long_is_named(run, write, columns, reason):
    header, lifecycle = f"Case ID,Activity,{columns}", "lifecycle" in columns
    rows = [row for n in range(200) for row in worked(n, 20 + n % 11, lifecycle)]
    new = write("new.csv", [header, *worked(1, 600, lifecycle), *worked(2, 25, lifecycle)])
    found = flagged(run("paratope", "detect", write("normal.csv", [header, *rows]), new))
    assert found == {"1": f"{reason}, where it normally takes 20 to 30 minutes"}


@pytest.mark.parametrize(
    ("kept", "lacking", "found"),
    [(3, "resources", {"c0", "c1", "c3"}), (2, "times and resources", {"c3"})],
)
def test_a_log_that_lacks_columns_is_judged_without_them(run, write, files, kept, lacking, found):
    lines = [",".join(line.split(",")[:kept]) for line in as_csv(NEW).splitlines()]
    finished = run("paratope", "detect", files[0], write("less.csv", lines))
    assert flagged(finished).keys() & {"c0", "c1", "c2", "c3"} == found
    assert f"lacks {lacking} like those of the normal log" in finished.err


def test_times_that_were_rounded_to_days_raise_no_alarms(run, write, files):
    days = [event._replace(time=event.time.date()) for event in NEW]
    assert len(flagged(run("paratope", "detect", files[0], write("days.csv", as_csv(days))))) <= 6


def test_a_word_among_the_times_is_refused_with_its_line(run, write, files):
    events = [*NEW[:8], NEW[8]._replace(time="soon"), *NEW[9:]]
    finished = run("paratope", "detect", files[0], write("bad.csv", as_csv(events)))
    assert finished.refused("line 10: column 'timestamp' holds dates, but has 'soon'")


def test_a_saved_model_judges_as_the_log_does(run, files, tmp_path):
    run("paratope", "learn", files[0], "-o", model := tmp_path / "model")
    expected = verdicts(run("paratope", "detect", *files))
    assert verdicts(run("paratope", "detect", model, files[1])) == expected
    save(load(model).partial_fit([["A new step"]] * 5), model)
    assert {"c0", "c1", "c2"} <= flagged(run("paratope", "detect", model, files[1])).keys()


def test_one_file_has_its_odd_steps_flagged(run, write):
    events = NORMAL + [e._replace(case=f"odd {e.case}") for e in NEW if e.case in ("c0", "c2")]
    found = flagged(run("paratope", "detect", write("log.csv", as_csv(events))))
    assert found["odd c0"].startswith(f"'{ODD[0]}' came ")
    assert "who never does it" in found["odd c2"]
    assert len(found) <= 2 + 4


def test_evaluate_tells_known_anomalies_from_cases_with_the_same_steps(run, write, files):
    known = write("known.csv", as_csv([e for e in NEW if e.case in ("c0", "c1", "c2", "c3")]))
    (row,) = run("paratope", "evaluate", *files, "--anomalies", known).rows
    assert (row["items"], row["anomalies"], row["anomalies_found"]) == ("100", "4", "4")


def test_check_names_a_step_that_has_become_slower(run, write, files):
    healthy = log(np.random.default_rng(2), Process(), [None] * 100)[0]
    assert run("paratope", "check", files[0], write("same.csv", as_csv(healthy))).status == 0
    late = [
        e._replace(time=e.time + timedelta(days=3 * ("payment" in e.activity))) for e in healthy
    ]
    finished = run("paratope", "check", files[0], write("late.csv", as_csv(late)))
    assert finished.status == 1
    assert "'Receive payment' comes over " in finished.out


def test_findings_with_one_cause_are_one_and_stay_readable(run, write, files):
    events = [e._replace(resource="Ann Lee") if e.activity == "Reject order" else e for e in NEW]
    shown = run(
        "paratope", "detect", files[0], write("ann.csv", as_csv(events)), "--format", "table"
    )
    words = " ".join(shown.out.split())
    assert "Check credit, [Reject order]" in words
    assert words.count("'Reject order' was done by 'Ann Lee', who is new") == 1


def test_nights_and_weekends_neither_raise_alarms_nor_hide_a_slow_step(run, write):
    numbers, office = [], Process(has_office_hours=True)
    for rng in map(np.random.default_rng, range(4)):
        normal = write("normal.csv", as_csv(log(rng, office, [None] * 600)[0]))
        new = write("new.csv", as_csv(log(rng, office, ["slow"] * 25 + [None] * 600)[0]))
        numbers += [int(name[1:]) for name in flagged(run("paratope", "detect", normal, new))]
    assert sum(number < 25 for number in numbers) >= 97
    assert sum(number >= 25 for number in numbers) <= 0.02 * 4 * 600


def test_dates_that_could_be_either_are_read_as_the_normal_ones_were(run, write):
    save_as = text("case,activity,time", lambda e: (e.case, e.activity, f"{e.time:%d/%m/%Y %T}"))
    steps = [("Create order", 0), ("Check credit", 0.5), ("Reject order", 1.5)]
    night = [
        Event("n", a, datetime(2024, 3, 4, 23, 0, 1) + timedelta(hours=h), "") for a, h in steps
    ]
    paths = write("normal.csv", save_as(NORMAL)), write("new.csv", save_as(night))
    assert verdicts(run("paratope", "detect", *paths))["n"][1] == "false"


def test_watch_judges_the_order_and_skips_a_row_without_a_true_time(run, files):
    events = [*NEW[:-1], NEW[-1]._replace(time="soon")][::-1]
    finished = run("paratope", "watch", files[0], stdin=as_csv(events))
    assert "'Check credit' is missing" in finished.out
    assert len(finished.out.splitlines()) < 8
    assert "not their times or resources" in finished.err
    assert "has 'soon' here" in finished.err


def test_a_log_with_no_rows_is_refused(run, write, files):
    empty = write("empty.csv", as_csv([]))
    assert run("paratope", "detect", files[0], empty).refused("has no items")


def test_the_sample_of_a_saved_model_still_judges_times_and_resources(run, files):
    model = Path(__file__).parents[1] / "files" / "models" / "2-events.npz"
    assert {"c0", "c1", "c2", "c3"} <= flagged(run("paratope", "detect", model, files[1])).keys()


@given(
    seed=st.integers(0, 1000), begin=st.integers(-30_000, 30_000), minutes=st.integers(0, 25_000)
)
def test_working_time_is_the_count_of_working_minutes(seed, begin, minutes):
    calendars = np.random.default_rng(seed).random((2, clock.WEEK_HOURS)) < 0.4
    slowly = calendars[1, np.arange(begin, begin + minutes) // 60 % clock.WEEK_HOURS].sum()
    times = 60.0 * np.array([[begin], [begin + minutes]])
    assert clock.working_time(calendars, np.array([1]), *times).tolist() == [60 * slowly]


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (3600, 14_400, "1 to 4 hours"),
        (1500, 9 * 86_400, "25 minutes to 9 days"),
        (0, 90, "up to 90 seconds"),
        (0.02, 3, "20 milliseconds to 3 seconds"),
        (0, 0, "no time"),
    ],
)
def test_ranges_of_time_in_words(low, high, words):
    assert clock.range_in_words(low, high) == words
