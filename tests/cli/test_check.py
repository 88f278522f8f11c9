import csv
import io
import json

import numpy as np
import pytest

HEADER = "region,qty,price,total,days_to_ship"


def orders(count, seed):
    draws = np.random.default_rng(seed)
    regions = draws.choice(["north", "south", "east", "west"], count)
    cells = draws.integers(1, 9, count), draws.lognormal(3, 0.5, count), draws.gamma(4, 1, count)
    return [
        f"{region},{qty},{price:.2f},{qty * round(price, 2):.2f},{days:.1f}"
        for region, qty, price, days in zip(regions, *cells, strict=True)
    ]


def without_last(lines, end=""):
    return [line.rpartition(",")[0] + end for line in lines]


@pytest.fixture(autouse=True)
def folder(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("normal.csv", [HEADER, *orders(1000, 0)])
    write("healthy.csv", [HEADER, *orders(500, 1)])
    write("emptied.csv", [HEADER, *without_last(orders(500, 1), ",")])


def named(finished):
    rows = list(csv.DictReader(io.StringIO(finished.out)))
    assert finished.status == (1 if rows else 0), finished.err
    return [(row["kind"], row["subject"]) for row in rows if row["kind"] != "flagged"]


def test_a_healthy_file_passes_although_some_rows_are_flagged(run):
    assert run("paratope", "detect", "normal.csv", "healthy.csv", "--fail-on-anomaly").status == 1
    finished = run("paratope", "check", "normal.csv", "healthy.csv")
    assert (finished.status, finished.out) == (0, "kind,subject,normal,new,description\n")
    assert finished.err.endswith("of 500 items flagged, about 5 expected\n")


def test_broken_files_fail_although_their_rows_may_look_normal(run, write):
    assert run("paratope", "learn", "normal.csv", "-o", "model.npz").status == 0
    write("repeated.csv", [HEADER, *orders(1000, 0)[:1] * 500])
    write("no-rows.csv", [HEADER])
    write("gone.csv", without_last([HEADER, *orders(500, 1)]))
    write("renamed.csv", [HEADER.replace("qty", "units"), *orders(500, 1)])
    for name, expected in {
        "emptied.csv": [("missing", "days_to_ship")],
        "repeated.csv": [("repeated", "")],
        "no-rows.csv": [("empty", "")],
        "gone.csv": [("column gone", "days_to_ship")],
        "renamed.csv": [("column gone", "qty"), ("column added", "units")],
    }.items():
        assert named(run("paratope", "check", "model.npz", name)) == expected
    assert run("paratope", "detect", "model.npz", "gone.csv").refused("no column 'days_to_ship'")


def test_ignored_columns_may_come_and_go(run, write):
    write("noted.csv", [f"{HEADER},note", *(f"{line},x" for line in orders(500, 1))])
    write("gone.csv", without_last([HEADER, *orders(500, 1)]))
    assert named(run("paratope", "check", "normal.csv", "noted.csv", "--ignore", "note")) == []
    assert named(run("paratope", "check", "normal.csv", "gone.csv", "--ignore", "5")) == []


def test_a_field_that_objects_lack_is_missing(run, write):
    objects = [
        dict(zip(HEADER.split(",")[:2], line.split(","), strict=False)) for line in orders(300, 1)
    ]
    write("new.jsonl", map(json.dumps, objects))
    found = named(run("paratope", "check", "normal.csv", "new.jsonl"))
    assert found == [("missing", name) for name in ("price", "total", "days_to_ship")]


def test_parts_and_a_pipe_give_the_verdict_of_the_whole(run, write, tmp_path):
    header, *lines = (tmp_path / "emptied.csv").read_text().splitlines()
    for part in range(5):
        write(f"parts/{part}.csv", [header, *lines[part * 125 :][:125]])
    whole = run("paratope", "check", "normal.csv", "emptied.csv")
    assert run("paratope", "check", "normal.csv", "parts", "-j", "2")[:2] == whole[:2]
    assert run("paratope", "check", "normal.csv", "-", stdin=[header, *lines])[:2] == whole[:2]
    for new in ("emptied.csv", "parts"):
        closing = run("paratope", "detect", "normal.csv", new, "--format", "table")
        assert closing.status == 0
        assert "has changed" in (text := " ".join(closing.out.split()).partition("As a whole")[2])
        assert "days_to_ship is missing in 100% of the rows, against 0%" in text


def test_detect_ends_with_the_verdict_unless_there_is_no_normal_data(run):
    assert (
        "As a whole, the input is like the normal data"
        in run("paratope", "detect", "normal.csv", "healthy.csv").err
    )
    assert "As a whole" not in run("paratope", "detect", "normal.csv").err


def test_what_cannot_be_checked_is_refused(run, write):
    assert run("paratope", "check", "normal.csv", "./normal.csv").refused("both NORMAL and NEW")
    assert run("paratope", "check", "normal.csv", "absent.csv").refused("No such file")
    write("other.csv", ["a,b", *(f"{n},{n}" for n in range(30))])
    assert run("paratope", "check", "normal.csv", "other.csv").refused("no column 'region'")


def test_text_stays_text_in_every_output(run, write, tmp_path):
    name, value = "=cmd()<b>$\\x$", "<script>\x1b[31m[red]"
    write("normal.csv", [HEADER.replace("region", name), *orders(1000, 0)])
    lines = [line.replace("west", value) for line in orders(500, 1)]
    write("new.csv", [HEADER.replace("region", name), *lines])
    arguments = "paratope", "check", "normal.csv", "new.csv"
    assert named(run(*arguments, "--report", "page.html"))[0] == ("new", f"'{name}")
    page = (tmp_path / "page.html").read_text()
    assert "new.csv fails the check" in page
    assert "&lt;script&gt;\\x1b" in page
    assert "<script>" not in page
    assert "<b>" not in page
    for shown in (run(*arguments, "--format", "table"), run(*arguments)):
        assert "<script>\\x1b[31m[red]" in shown.out
    assert "\x1b" not in run("paratope", "detect", *arguments[2:], "--format", "table").out
    first = json.loads(run(*arguments, "--format", "jsonl").out.splitlines()[0])
    assert (first["subject"], first["normal"]) == (name, 0)
    assert first["new"] == sum(value in line for line in lines) / 500
