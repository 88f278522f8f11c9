import gzip
import json
import random
from pathlib import Path

import pytest
from reference.logs import service_log

from paratope import SequenceDetector, load, save
from paratope.files.kinds.log_signs import is_log

EXAMPLE = Path(__file__).parents[2] / "examples" / "test-runs"
NORMAL, HEALTHY = service_log(0, 600), service_log(1, 60, day=2)
GRAVE = "2024-03-02 11:00:00,000 ERROR [worker-1] disk: cannot write, no room for {2,3} blocks"
DRAW = random.Random(0)
TOKENS = [
    DRAW.choices(["open", "read:file", "GET:/a", "close"], k=DRAW.randint(3, 9)) for _ in range(200)
]


def request(number):
    """A line of an access log, whose few words come in many combinations."""
    draw = random.Random(number)
    method, user = draw.choice(["GET", "POST", "PUT"]), draw.choice(["-", "ann", "bo", "cy", "di"])
    query, agent = (
        draw.choice(["red", "blue", "tea", "pot"]),
        draw.choice(["like Gecko", "A bot", "curl"]),
    )
    start = f"10.0.0.1 - {user} [01/Mar/2024:10:00:00 +0000]"
    return f'{start} "{method} /?q={query} HTTP/1.1" 200 9 "{agent}"'


def anomalies(finished):
    return [row["item"] for row in finished.rows if row["anomalous"] == "true"]


@pytest.fixture
def normal(write):
    return write("good.log", NORMAL)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("-", NORMAL),
        ("a.txt", (EXAMPLE / "passing.log").read_text().splitlines()),
        ("syslog", [f"Mar  1 10:00:{n:02} box cron[{n}]: session opened" for n in range(50)]),
        (
            "-",
            [
                f'::1 - - [01/Mar/2024:10:00:00 +0000] "GET /{n} HTTP/1.1" 200 9 "-" "A bot"'
                for n in range(50)
            ],
        ),
        ("-", [f'ts=10:00:{n:02} level=info msg="sent it" n={n}' for n in range(50)]),
        ("a.jsonl", [json.dumps({"level": "info", "msg": "sent", "n": n}) for n in range(50)]),
        ("a.log", [f"request {n} served in {n % 7} ms" for n in range(50)]),
        ("-", [f"20240301-10:00:{n:02}:606|Main|3000|took the step {n}" for n in range(50)]),
        ("-", list(map(request, range(300)))),
        ("-", ["10:00:00 INFO a log of one line"]),
    ],
)
def test_logs_are_recognised(name, lines):
    assert is_log(name, lines)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a.log", list(map(" ".join, TOKENS))),
        ("a.log", [f"10:00:00 {' '.join(tokens)}" for tokens in TOKENS]),
        ("a.log", ["time,level,note", *(f"10:00:{n:02},INFO,all is well" for n in range(50))]),
        ("a.log", ["time place load", *(f"10:00:{n:02} north {n}.5" for n in range(50))]),
        ("a.log", [f"2024-03-01 10:00:{n:02} {n}.5 {n % 7}" for n in range(50)]),
        ("a.log", [f'{n} openat(AT_FDCWD, "/etc/a b", O_RDONLY) = 3' for n in range(50)]),
        ("a.csv", NORMAL),
        (
            "a.jsonl",
            [json.dumps({"time": "10:00:00", "city": "New York", "n": n}) for n in range(50)],
        ),
        ("a.jsonl", [json.dumps({"ts": n, "event": "login", "user": n % 7}) for n in range(50)]),
        ("-", []),
    ],
)
def test_tables_and_sequences_are_not(name, lines):
    assert not is_log(name, lines)


def test_the_example_names_the_traceback_the_slow_call_and_the_notice(run):
    files = EXAMPLE / "passing.log", EXAMPLE / "failing.log"
    shown = " ".join(run("paratope", "detect", *files, "--format", "table").out.split())
    places = [
        shown.index(text) for text in ("KeyError: 'CHF'", "discount codes", "ms is far above")
    ]
    assert places == sorted(places)
    assert "mail server" not in shown
    assert run("paratope", "check", *files).status == 1


def test_a_healthy_log_lists_no_line(run, write, normal):
    shown = run("paratope", "detect", normal, write("new.log", NORMAL[:300]), "--format", "table")
    assert "0 of 300 items" in shown.out
    assert "heartbeat" not in shown.out


def test_an_item_is_its_line_s_number_whatever_ends_the_lines(run, write, normal):
    new = write("new.log", f"\n\n{HEALTHY[0]}\r10%\r\n\n{GRAVE}")
    assert anomalies(run("paratope", "detect", normal, new)) == ["6"]
    alone = write("alone.log", ["", "", *NORMAL[:97], GRAVE, *NORMAL[97:]])
    assert anomalies(run("paratope", "detect", alone)) == ["100"]
    assert run("paratope", "detect", normal, new, "--show", "line").rows[5]["line"] == GRAVE


def test_folders_of_good_runs_and_of_new_ones(run, write):
    write("good/1.log", [line for line in NORMAL if "cache" not in line])
    good = write("good/2.log.gz", gzip.compress("\n".join(NORMAL).encode())).parent
    write("new/a.log", HEALTHY)
    new = write("new/b.log", [*HEALTHY, GRAVE]).parent
    rows = [row for row in run("paratope", "detect", good, new).rows if row["reason"]]
    assert [(Path(row["file"]).name, row["item"]) for row in rows] == [("b.log", "61")]
    assert run("paratope", "check", good, new / "a.log").status == 0
    assert run("paratope", "check", good, new).status == 1
    write("good/3.log", [HEALTHY[0], GRAVE])
    assert anomalies(run("paratope", "detect", good)) == ["3.log:2"]


def test_ignore_takes_a_pattern_when_learning_or_later(run, write, normal, tmp_path):
    new, model, pattern = (
        write("new.log", [*HEALTHY, GRAVE]),
        tmp_path / "model",
        r"write, \w{2,3} room",
    )
    assert run("paratope", "check", normal, new).status == 1
    assert run("paratope", "check", normal, new, "--ignore", pattern).status == 0
    assert run("paratope", "learn", normal, "-o", model).status == 0
    assert anomalies(run("paratope", "detect", model, new)) == ["61"]
    assert anomalies(run("paratope", "detect", model, new, "--ignore", pattern)) == []
    assert run("paratope", "watch", model, new, "--no-follow", "--ignore", pattern).out == ""
    assert run("paratope", "learn", normal, "-o", model, "--ignore", pattern).status == 0
    assert run("paratope", "check", model, new).status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ignore", "a("], "--ignore: 'a(' is not a regular expression: missing )"),
        (["--session", "[z-a]"], "bad character range"),
        (["--session", "zzz"], "good.log: no line has an id that matches 'zzz'"),
        (["--session", "auto", "--as", "table"], "--session needs a log"),
        (["--false-alarm-rate", "0.1"], "applies only with --session"),
        (["-n", "3", "-r", "2"], "--as tokens"),
        (["--show", "level"], "there is no column 'level'"),
    ],
)
def test_options_that_cannot_work_are_refused(run, write, normal, options, message):
    assert run("paratope", "detect", normal, write("new.log", HEALTHY), *options).refused(message)


def test_odd_bytes_give_a_result(run, write):
    odd = [
        b"\0" * 500 + HEALTHY[0].encode(),
        b"caf\xe9 failed",
        "café failed".encode(),
        b"\x81\xff",
    ]
    normal = write("good.log", b"\n".join([*odd[:1], *map(str.encode, NORMAL), b"na\xefve"]))
    new = write("new.log", b"\n".join([*odd, b"x=1 " * 2_000_000, GRAVE.encode()]))
    rows = run("paratope", "detect", normal, new).rows
    assert [row["anomalous"] for row in rows] == ["false", *["true"] * 5]
    assert "'café failed'" in rows[1]["reason"]
    assert len(run("paratope", "detect", new, "--as", "log").rows) == 6
    assert run("paratope", "detect", normal, write("a.zip", b"PK\x03\x04\n")).refused("binary")
    assert run("paratope", "detect", write("empty.log", "\n"), "--as", "log").refused("no items")
    assert len(run("paratope", "detect", write("one.log", [GRAVE])).rows) == 1


def test_control_codes_and_markup_stay_text(run, write, normal, tmp_path):
    line = f"{GRAVE} \x1b]0;title\x07\x1bP+q \x9b2J\x08 <script>alert(1)</script> $\\frac$ [bold]"
    new, report = write("new.log", [line]), tmp_path / "report.html"
    for command in ("detect", "check", "watch", "cluster"):
        files = [new] if command == "cluster" else [normal, new]
        more = ["--no-follow"] if command == "watch" else ["--report", report]
        finished = run("paratope", command, *files, "--format", "table", *more)
        assert "cannot write" in " ".join(finished.out.split())
        assert not set(finished.out + finished.err) & set("\x1b\x07\x9b\x08")
        assert "<script>" not in report.read_text()


def test_the_report_shows_the_lines_around_and_where_they_fall(run, write, normal, tmp_path):
    new = write("new.log", [*HEALTHY[:30], GRAVE, *HEALTHY[30:]])
    assert run("paratope", "detect", normal, new, "--report", tmp_path / "r.html").status == 0
    page = (tmp_path / "r.html").read_text()
    assert all(text in page for text in (HEALTHY[27], HEALTHY[32], "Where in the log"))
    assert HEALTHY[26] not in page


def test_evaluate_takes_a_label_for_each_line(run, write, normal):
    new, labels = write("new.log", [*HEALTHY, "", GRAVE]), write("labels", ["0"] * 61 + ["1"])
    (row,) = run("paratope", "evaluate", normal, new, "--labels", labels).rows
    assert (row["items"], row["roc_auc"], row["false_alarms"]) == ("62", "1.0", "0")


def test_cluster_lists_the_templates_with_their_counts(run, normal):
    finished = run("paratope", "cluster", "-", stdin=NORMAL)
    assert len(finished.rows) == 600
    assert finished.rows[0] == {
        "item": "1",
        "cluster": "0",
        "count": "60",
        "template": "heartbeat is steady",
    }
    shown = run("paratope", "cluster", normal, "--format", "table", "--ignore", "heartbeat").out
    assert "540 lines in 4 templates" in shown
    assert run("paratope", "cluster", normal, "-k", 3).refused("does not apply to a log")


def test_watch_reads_a_signal_of_danger_from_a_field(run, write):
    def line(message, danger):
        return json.dumps({"level": "info", "msg": message, "errors": danger})

    normal = write("good.log", [line("sent it", 0)] * 30)
    stream = [*[line("warmed the cache", 0)] * 600, *[line("dumped a table", 1)] * 100]
    finished = run(
        "paratope", "watch", normal, "--danger", "errors", "--format", "csv", stdin=stream
    )
    assert min(int(row["line"]) for row in finished.rows) > 550
    assert "dumped a table" in finished.rows[-1]["reason"]


def test_the_report_shows_a_session_in_its_own_lines(run, write, tmp_path):
    steps = ["took the money", "packed the parcel", "sent the parcel"]
    normal = [f"10:00:00 INFO {step} for order-{n}" for n in range(100, 700) for step in steps]
    trace = ["Traceback (most recent call last):", '  File "pay.py", line 4', "TimeoutError: late"]
    failed = ["10:07:31 ERROR no money for order-801", *trace, "10:07:32 INFO tidied the shelf"]
    logs = write("good.log", normal), write("new.log", [*normal[:30], *failed])
    run("paratope", "detect", *logs, "--session", "auto", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert failed[0] in page
    assert "TimeoutError: late" in page
    assert "tidied the shelf" not in page


def test_sessions_are_items_and_the_model_keeps_their_id(run, write, tmp_path):
    def log(numbers, steps):
        return [f"10:00:00 INFO {step} for order-{n}" for n in numbers for step in steps]

    steps = ["took the money", "packed the parcel", "sent the parcel"]
    normal, model = write("good.log", log(range(100, 700), steps)), tmp_path / "model"
    new = write("new.log", ["10:00:00 INFO no id", *log([800], steps), *log([801], steps[1:])])
    assert run("paratope", "learn", normal, "--session", "auto", "-o", model).status == 0
    finished = run("paratope", "detect", model, new)
    assert anomalies(finished) == ["order-801"]
    assert "'took the money for <*>' is missing" in finished.rows[1]["reason"]
    assert "1 line had no id" in finished.err
    assert "1 line had no id" in run("paratope", "detect", model, new, "--ignore", "packed").err
    assert anomalies(run("paratope", "detect", normal, new, "--session", r"order-(\d+)")) == ["801"]
    both = write("both.log", normal.read_text() + new.read_text())
    rows = run("paratope", "detect", both, "--session", "auto").rows
    assert max(rows, key=lambda row: float(row["score"]))["item"] == "order-801"
    assert run("paratope", "watch", model, new, "--no-follow").refused("when a session has ended")
    assert run("paratope", "detect", model, new, "--session", "auto").refused("is a saved model")
    assert b"order-1" not in model.read_bytes()


def test_a_line_of_sessions_that_were_not_learnt_is_not_called_new(run):
    logs = EXAMPLE / "passing.log", EXAMPLE / "failing.log"
    rows = run("paratope", "detect", *logs, "--session", r"order (\d+)").rows
    reasons = [row["reason"] for row in rows if "CHF" in row["reason"]]
    assert reasons
    assert not any("no normal session has" in reason for reason in reasons)


def test_a_model_of_sequences_reads_a_log_as_tokens(run, write, tmp_path):
    """As every model that 0.2.0 learnt from a log does."""
    normal, new = ([line.split()[2:] for line in lines] for lines in (NORMAL, HEALTHY))
    save(SequenceDetector().fit(normal), model := tmp_path / "model")
    rows = run("paratope", "detect", model, write("new.log", HEALTHY)).rows
    assert [float(row["score"]) for row in rows] == load(model).anomaly_score(new).tolist()


def test_sessions_of_a_public_log(run, data):
    folder = data / "logs/sessions/hdfs"
    files = (folder / name for name in ("normal.log.gz", "new.log.gz"))
    (row,) = run(
        "paratope", "evaluate", *files, "--session", "auto", "--labels", folder / "labels.csv.gz"
    ).rows
    found = int(row["anomalies_found"])
    assert 2 * found / (found + int(row["false_alarms"]) + int(row["anomalies"])) >= 0.98
