import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
import streams

from paratope import load
from paratope.files import text

ITEMS = streams.rows(0, 2)
NORMAL = ["cpu,wait,risk", *(f"{a:.3f},{b:.3f},0" for a, b in ITEMS("normal", 400))]
ODD = "90.5,-70.5"


@pytest.fixture
def watch(run, write):
    def watch(stream, *options, normal=NORMAL):
        name = "normal.csv" if "," in normal[0] else "normal.txt"
        finished = run("paratope", "watch", write(name, normal), *options, stdin=stream)
        return finished, list(map(json.loads, finished.out.splitlines()))

    return watch


@pytest.mark.parametrize(
    "stream",
    [
        ["cpu,wait,risk", "0,0,0", f"{ODD},0", "0,0,1", f"{ODD},0"],
        ["0,0,0", f"{ODD},0", "0,0,1", f"{ODD},0"],
        '\ufeffRISK;Wait;CPU\r\n0,0;0;0\r\n\r\n0,1;-70,5;90,5\r\n0,9;0;0\r\n;;\r\n"0";-70,5;90,5\r\n',
        [
            json.dumps({"Wait": -70.5 * x, "cpu": 90.5 * x, "risk": r})
            for x, r in ((0, 0), (1, False), (0, True), (1, "0"))
        ],
    ],
)
def test_every_spelling_of_a_stream_gives_the_same_alarms(watch, stream):
    finished, alarms = watch(stream, "--danger", "risk")
    assert [(a["item"], a["late"], a["response"], a["cause"]) for a in alarms] == [
        (2, True, "first", "unusual, with danger at item 3"),
        (4, False, "first", "unusual, with danger at item 3"),
    ]
    assert "cpu is 90.5" in alarms[0]["reason"]
    assert "4 items, 2 alarms, 0 malformed lines" in finished.err


def test_a_title_above_the_header_is_passed_over(watch):
    finished, (alarm,) = watch(["Export of today", "wait,cpu", "-70,90"], "--ignore", "risk")
    assert (alarm["line"], "cpu is 90" in alarm["reason"]) == (3, True)
    assert "1 item, 1 alarm, 0 malformed lines" in finished.err


def test_a_field_that_never_comes_is_named(watch, tmp_path):
    stream = [json.dumps({"cpu": float("nan"), "WAIT %": 0, "risk": 0})] * 25
    finished, _ = watch(stream, "--danger", "failed", "--ignore", "risk", "-o", tmp_path / "a.csv")
    assert finished.err.count("first 20 objects has 'wait', 'failed', which counts as missing") == 1
    assert "25 items" in finished.err
    assert (tmp_path / "a.csv").read_text().startswith("item,name,line,")


def test_without_a_header_a_signal_that_normal_lacks_comes_last(watch):
    normal = [line.rpartition(",")[0] for line in NORMAL]
    (alarm,) = watch([f"{ODD},0", f"{ODD},1"], "--danger", "risk", "--window", 0, normal=normal)[1]
    assert alarm["item"] == 2


def test_malformed_lines_are_reported_counted_and_not_learnt(watch, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_STREAM_LINE", 100)
    monkeypatch.setattr(text, "_BLOCK", 64)
    bad = [
        b"1,2",
        b"1,2,3,4",
        b'"1,2,0',
        b"\x81,1,0",
        b"inf,1,0",
        b"1e200,1,0",
        b'{"cpu": ',
        b'{"z": 1}',
        b'{"cpu": [1]}',
        b"1" * 300,
    ]
    stream = b"".join(b"0,0,0\n" + line + b"\n" for line in bad) + f"{ODD},1\n".encode()
    finished, alarms = watch(stream, "--danger", "risk", "--state", tmp_path / "s")
    assert finished.status == 0
    for number in range(2, 21, 2):
        assert finished.err.count(f"standard input, line {number}: ") == 1
    assert "11 items, 1 alarm, 10 malformed lines" in finished.err
    assert (alarms[0]["line"], load(tmp_path / "s").n_items_) == (21, 11)


@pytest.mark.parametrize("ending", [",\n", ",NA\n", ",-1\n", ",2\n", ",calm\n", ",0"])
def test_a_doubtful_signal_is_never_safe(watch, ending):
    (alarm,) = watch(f"{ODD},0\n{ODD}{ending}", "--danger", "risk")[1]
    assert (alarm["item"], alarm["cause"]) == (2, "unusual, and without a danger signal")


def test_each_alarm_has_its_time_and_no_signal_is_named_without_danger(watch):
    before = datetime.now(UTC).replace(microsecond=0)
    finished, (alarm,) = watch([f"{ODD},0"], "--ignore", "risk")
    assert before <= datetime.fromisoformat(alarm["time"]) <= datetime.now(UTC)
    assert alarm["cause"] == "unusual"
    assert "signal" not in finished.out + finished.err.replace("no_signal", "")
    assert "up to 1% of normal items" in finished.err


def test_added_alarms_keep_to_the_columns_of_their_file(run, write):
    log = write("alarms.csv", ["item,cause"])
    normal = write("normal.csv", NORMAL)
    run("paratope", "watch", normal, "--ignore", "risk", "-o", log, stdin=[f"{ODD},0"])
    assert log.read_text() == "item,cause\n1,unusual\n"


def test_a_terminal_folds_each_run_of_like_alarms(run, write, on_terminal):
    high, low = [f"{90 + n},0,0" for n in range(30)], [f"0,{-70 - n},0" for n in range(3)]
    stream = write("live.csv", [NORMAL[0], *high, "0,0,0", *low, high[0]])
    command = ("watch", write("normal.csv", NORMAL), stream, "--no-follow", "--ignore", "risk")
    screen = on_terminal(*command)
    timed = [line.split(None, 3)[1::2] for line in screen if re.match(r"\d\d:\d\d:\d\d ", line)]
    assert [(item, why[:10]) for item, why in timed] == [
        ("1", "cpu is 90,"),
        ("30", "and 29 mor"),
        ("32", "wait is -7"),
        ("34", "and 2 more"),
        ("35", "cpu is 90,"),
    ]
    assert screen[-1] == "paratope: 35 items, 34 alarms, 0 malformed lines"
    assert run("paratope", *command, "--format", "table").out.count(" is ") >= 34


def test_sequences_come_as_lines_or_in_a_field(watch):
    normal = list(map(" ".join, streams.sequences(0)("normal", 300)))
    assert watch([normal[0], "call0 exec"], normal=normal)[1][0]["item"] == 2
    stream = [
        json.dumps({"calls": ["call0", "exec"], "m": {"risk": r}, "pid": 7 + r}) for r in (1, 0)
    ]
    options = ("--sequence", "calls", "--danger", "m.risk", "--id", "pid", "--window", 0)
    assert [alarm["name"] for alarm in watch(stream, *options, normal=normal)[1]] == ["8"]


def test_state_keeps_memory_and_the_place_in_a_file(watch, write, tmp_path):
    path = write("live.csv", ["wait,cpu,risk", *["-70,90,1"] * 100, *["0,0,0"] * 100])
    options = (path, "--no-follow", "--danger", "risk", "--state", tmp_path / "s")
    assert len(watch("", *options)[1]) == 100
    path.write_text(path.read_text() + "-70,90,0\n-70,9")
    finished, (alarm,) = watch("", *options)
    assert (alarm["item"], alarm["line"], alarm["response"]) == (201, 202, "secondary")
    assert "line 203: 2 cells" in finished.err
    assert watch("", *options, "--window", 3)[0].refused("--window is 50 in the saved monitor")

    attack, odd = f"{ODD},0\n", write("odd.csv", ["cpu,wait", ODD])
    assert watch(attack, "--danger", "risk")[1] == []
    assert watch(attack, "--danger", "risk", "--import-memory", tmp_path / "s")[1]
    assert watch(attack, "--danger", "risk", "--confirm", odd)[1]
    assert watch(attack, *options[2:], "--dismiss", odd)[1] == []


def test_what_cannot_work_is_refused_and_harms_nothing(watch, write):
    assert watch("cpu,wait\n", "--danger", "risk")[0].refused("there is no column 'risk'")
    assert watch("just some\nwords\n")[0].status == 2
    assert watch("cpu,wait\n1\n2\n", "--ignore", "risk")[0].refused("no line of the stream")
    assert watch("", "--state", notes := write("notes", "mine"))[0].refused("not a paratope model")
    assert notes.read_text() == "mine"


def test_options_that_a_saved_model_would_ignore_are_refused(run, watch, write, tmp_path):
    model, state = tmp_path / "model", tmp_path / "state"
    run("paratope", "learn", write("normal.csv", NORMAL), "--ignore", "risk", "-o", model)
    learning = ("--ignore", "risk", "--seed", 3, "--false-alarm-rate", 0.05, "--state", state)
    assert watch("", *learning)[0].status == 0
    for saved in (model, state):
        for options, message in {
            "--false-alarm-rate 0.1": "--false-alarm-rate applies to learning",
            "--seed 0": "--seed applies to learning",
            "--keep cpu": "--keep applies to learning",
            "--text cpu": "--text applies to learning",
            "--ignore CPU": "uses the column 'CPU'",
            "--labels cpu": "uses the column 'cpu'",
            "--id cpu": "uses the column 'cpu'",
            "--sheet first": "--sheet applies to a workbook",
            "--checkpoint 0": "--checkpoint needs --state",
            "-j 0": "jobs",
        }.items():
            assert run("paratope", "watch", saved, *options.split()).refused(message)
    assert watch("", *learning)[0].status == 0
    assert watch("", *learning, "--seed", 0)[0].refused("--seed is 3 in the saved monitor")
    assert watch("", *learning, "--false-alarm-rate", 0)[0].refused("is 0.05 in the saved monitor")


def test_after_any_kill_the_state_opens_and_every_item_counts_once(write, tmp_path):
    rows = [f"{a:.3f},{b:.3f},0\n" for a, b in ITEMS("drift", 200)]
    path, state, draw, counts = write("live.csv", ""), tmp_path / "state", random.Random(0), [0]
    command = [sys.executable, "-m", "paratope", "watch"]
    command += [
        write("normal.csv", NORMAL),
        path,
        "--danger=risk",
        "--checkpoint=0",
        "--state",
        state,
    ]
    for ending in (*[signal.SIGKILL] * 5, signal.SIGTERM):
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL) as process,
            path.open("a") as file,
        ):
            # Until it is at work, and for a random time more.
            while not state.exists() or load(state).n_items_ <= counts[-1]:
                assert process.poll() is None
                print(*rows, sep="", end="", file=file, flush=True)
                time.sleep(0.1)
            print(*rows * 30, sep="", end="", file=file, flush=True)
            time.sleep(draw.uniform(0, 0.12))
            os.kill(process.pid, ending)
        monitor = load(state)
        counts.append(monitor.n_items_)
        assert (
            path.read_bytes()[: monitor.bookmark["place"][0]].count(b"\n")
            == counts[-1]
            > counts[-2]
        )
    assert process.returncode == 0
    assert not list(tmp_path.glob(".state*"))


def test_a_faint_alarm_does_not_hide_a_far_worse_one_like_it(write, on_terminal):
    stream = write("live.csv", [NORMAL[0], "7,0,0", "7000000,0,0"])
    command = ("watch", write("normal.csv", NORMAL), stream, "--no-follow", "--ignore", "risk")
    assert sum("cpu is 7" in line for line in on_terminal(*command)) == 2
