import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from paratope import SequenceDetector, save

EXAMPLE = Path(__file__).parents[2] / "examples" / "system-calls"
NORMAL, NEW, LABELS = (EXAMPLE / name for name in ("normal.txt", "new.txt", "new.labels"))
NORMAL_CALLS, NEW_CALLS = (list(map(str.split, p.read_text().splitlines())) for p in (NORMAL, NEW))
IS_ODD = [label == "1" for label in LABELS.read_text().split()]


@pytest.fixture(scope="module")
def scores():
    return SequenceDetector().fit(NORMAL_CALLS).anomaly_score(NEW_CALLS).tolist()


def scores_of(finished):
    return [float(row["score"]) for row in finished.rows]


def test_the_example_flags_its_odd_runs_with_reasons(run, scores):
    finished = run("paratope", "detect", NORMAL, NEW)
    assert finished.out.startswith("item,score,anomalous,reason\n1,")
    assert scores_of(finished) == scores
    assert [row["anomalous"] == "true" for row in finished.rows] == IS_ODD
    assert [bool(row["reason"]) for row in finished.rows] == IS_ODD
    assert "300 sequences of tokens" in finished.err
    assert run("paratope", "detect", NORMAL, NEW, "--fail-on-anomaly").status == 1


def test_the_table_ranks_and_marks(run, scores):
    lines = run("paratope", "detect", NORMAL, NEW, "--format", "table", "--top", 5).out.splitlines()
    shown = [int(line.split()[1]) for line in lines if line[:5].strip().isdigit()]
    assert shown == sorted(range(1, 61), key=lambda item: -scores[item - 1])[:5]
    assert any("[umask newfstatat fchmodat" in line for line in lines)


def as_lines(separator, end="\n"):
    return lambda write, name, items: write(name, "".join(separator.join(x) + end for x in items))


def as_gzip(write, name, items):
    return write(f"{name}.gz", gzip.compress("\n".join(map(" ".join, items)).encode("utf-16")))


def as_folder(write, name, items):
    for number, item in enumerate(items):
        write(f"{name}/t{number:03}", item)
    return write(f"{name}/.hidden", b"\0").parent


def as_events(write, name, items):
    rows = sorted((step, i, call) for i, item in enumerate(items) for step, call in enumerate(item))
    return write(f"{name}.csv", ["Time;Session;Event", *(f"{s};t{i:03};{c}" for s, i, c in rows)])


def as_strace(write, name, items):
    lines = []
    for step, i, call in sorted((s, i, c) for i, x in enumerate(items) for s, c in enumerate(x)):
        start = f"{1000 + i}  12:00:00.01"
        if step % 7:
            lines.append(f'{start} {call}(3, "a(b) = 1", 8) = 0')
        else:
            lines += [f"{start} {call}(3 <unfinished ...>", f"{start} <... {call} resumed>) = 0"]
    return write(name, [*lines, "1000  --- SIGCHLD {} ---", "1000  +++ exited with 0 +++"])


@pytest.mark.parametrize(
    ("save_as", "first_name"),
    [
        (as_lines("\t", " \r\n\r\n"), "1"),
        (as_lines(", "), "1"),
        (as_lines(";"), "1"),
        (as_gzip, "1"),
        (as_folder, "t000"),
        (as_events, "t000"),
        (as_strace, "1000"),
    ],
)
def test_every_form_of_the_same_traces_scores_alike(run, write, scores, save_as, first_name):
    normal, new = save_as(write, "normal", NORMAL_CALLS), save_as(write, "new", NEW_CALLS)
    for pair in ((normal, new), (NORMAL, new)):
        finished = run("paratope", "detect", *pair)
        assert scores_of(finished) == scores
        assert finished.rows[0]["item"] == first_name


def test_strace_on_standard_error_keeps_the_first_process_whole(run, write):
    log = ["brk(0) = 0", "clone(strace: Process 8 attached", "[pid  8] read(0) = 0"]
    log += ["[pid  7] wait4(-1) = 8", "exit_group(0) = ?"]
    normal = write("normal", ["brk clone wait4 exit_group", "read"])
    rows = run("paratope", "detect", normal, write("log", log), "--reasons", "all").rows
    assert [(row["item"], row["reason"]) for row in rows] == [("main", ""), ("8", "")]


def test_fasta_records_keep_their_names_safely(run, write):
    normal = write("normal", ["ACGT" * count for count in range(2, 120)])
    fasta = ">own a note\nacgtAC\nGT\n\n>=cmd()\x1b[2J\nTTTTGGGG\n>empty\n"
    rows = run("paratope", "detect", normal, write("new.fa", fasta)).rows
    assert [(row["item"], row["anomalous"]) for row in rows] == [
        ("own", "false"),
        ("'=cmd()\\x1b[2J", "true"),
        ("empty", "true"),
    ]
    assert (
        "\x1b" not in run("paratope", "detect", normal, "-", "--format", "table", stdin=fasta).out
    )


@pytest.mark.parametrize(
    ("lines", "options", "unit"),
    [
        (["open read close", "open close"], (), "tokens"),
        (["open read close", "open close"], ("--as", "letters"), "letters"),
        (["call me is", "hmael some", " years ago"] * 5 + ["a b c d ef"], (), "letters"),
        (["abc;dEEf", "abcc", "aab", "ab=c"], (), "letters"),
        (["1 2 3", "2 3 1", "3 3 1"], (), "tokens"),
        (["abc", "abd"], ("--as", "tokens"), "tokens"),
        (["0101", "0011"], (), "letters"),
    ],
)
def test_letters_and_tokens_are_told_apart(run, write, lines, options, unit):
    path = write("normal", lines)
    finished = run("paratope", "detect", path, write("new", lines), *options)
    assert f"sequences of {unit}" in finished.err


def test_a_saved_model_answers_as_its_data_does(run, tmp_path, scores):
    model, output = tmp_path / "model", tmp_path / "out.jsonl"
    assert run("paratope", "learn", NORMAL, "-o", model).status == 0
    assert scores_of(run("paratope", "detect", model, "-", stdin=NEW.read_text())) == scores
    assert run("paratope", "detect", model, NEW, "-o", output).out == ""
    assert [json.loads(line)["score"] for line in output.read_text().splitlines()] == scores
    assert run("paratope", "detect", model, NEW, "-n", 3).refused("is a saved model")


def test_a_model_of_number_tokens_reads_text(run, write, tmp_path):
    save(SequenceDetector().fit([[1, 2] * count for count in range(1, 120)]), tmp_path / "m")
    rows = run("paratope", "detect", tmp_path / "m", write("new", ["1 2 1 2", "2 2 2"])).rows
    assert [row["anomalous"] for row in rows] == ["false", "true"]


def test_lines_are_answered_as_they_arrive(tmp_path, scores):
    save(SequenceDetector().fit(NORMAL_CALLS), tmp_path / "model")
    command = [Path(sys.executable).with_name("paratope"), "detect", tmp_path / "model", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        for number, calls in enumerate(NEW_CALLS[:3]):
            process.stdin.write(f"{' '.join(calls)}\n".encode())
            assert number or process.stdout.readline().startswith(b"item,")
            assert float(process.stdout.readline().split(b",")[1]) == scores[number]
    assert process.returncode == 0


def test_a_failure_leaves_files_as_they_were(run, write):
    model, normal = write("model", "precious"), write("normal", NORMAL.read_text())
    assert run("paratope", "learn", write("empty", ""), "-o", model).refused("has no items")
    bad = write("bad", b"open\n\0")
    assert run("paratope", "detect", NORMAL, bad, "-o", model).refused("bad, line 2")
    assert run("paratope", "learn", normal, "-o", normal).refused("is an input")
    assert (model.read_text(), normal.read_text()) == ("precious", NORMAL.read_text())
    assert not list(model.parent.glob("*.part"))


def test_the_wrong_file_gets_a_remark(run, write):
    assert "is it the right file?" in run("paratope", "detect", NORMAL, write("x", "1 2 3")).err
    assert "is it the right file?" not in run("paratope", "detect", NORMAL, NEW).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("nowhere", NEW), "nowhere: No such file"),
        ((NORMAL, "nowhere"), "nowhere: No such file"),
        (("-", "-"), "standard input can stand for one file only"),
        ((NORMAL, NEW, "-n", 3, "-r", 4), "must not be larger"),
        ((NORMAL, NEW, "--false-alarm-rate", 5), "above 0 and below 1"),
        ((NORMAL, NEW, "--ignore", "x"), "not read as a table"),
        ((NORMAL, NEW, "-o", "/nowhere/out.csv"), "No such file"),
    ],
)
def test_bad_arguments_name_their_cause(run, arguments, message):
    assert run("paratope", "detect", *arguments).refused(message)


@pytest.mark.parametrize(
    "labels",
    [
        [int(odd) for odd in IS_ODD],
        ["label", *(float(odd) for odd in IS_ODD), ""],
        ["Attack" if odd else "normal" for odd in IS_ODD],
        ["dos" if odd else "BENIGN" for odd in IS_ODD],
        ["item,label", *(f"{i + 1},{odd}" for i, odd in reversed(list(enumerate(IS_ODD))))],
    ],
)
def test_labels_may_be_numbers_or_words(run, write, labels):
    (row,) = run("paratope", "evaluate", NORMAL, NEW, "--labels", write("labels", labels)).rows
    assert (row["roc_auc"], row["average_precision"], row["best_f1"]) == ("1.0",) * 3
    assert (row["anomalies"], row["anomalies_found"], row["false_alarms"]) == ("5", "5", "0")


def test_known_anomalies_add_to_new_or_mark_it(run, write):
    expected = run("paratope", "evaluate", NORMAL, NEW, "--labels", LABELS).rows
    odd, rest = (
        write(
            name,
            [" ".join(x) for x, label in zip(NEW_CALLS, IS_ODD, strict=True) if label == is_odd],
        )
        for name, is_odd in (("odd", True), ("rest", False))
    )
    for new in (NEW, rest):
        assert run("paratope", "evaluate", NORMAL, new, "--anomalies", odd).rows == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1] * 29, "has 58 labels for 60 items"),
        ([0] * 60, "mark no anomaly"),
        ([1, -1] * 30, "--normal-label"),
        (["cat", "dog"] * 30, "--normal-label"),
    ],
)
def test_labels_that_do_not_fit_name_their_cause(run, write, labels, message):
    assert run("paratope", "evaluate", NORMAL, NEW, "--labels", write("x", labels)).refused(message)


def test_the_sweep_equals_single_runs(run):
    command = ("paratope", "evaluate", NORMAL, NEW, "--labels", LABELS, "-n", 4)
    rows = run(*command, "--sweep").rows
    assert {(row["rule"], int(row["r"])) for row in rows} == {
        (rule, r) for rule in ("contiguous", "chunk") for r in range(1, 5)
    }
    (single,) = run(*command, "-r", rows[-1]["r"], "--rule", rows[-1]["rule"]).rows
    assert single["roc_auc"] == rows[-1]["roc_auc"]
    assert "Best ROC AUC" in run(*command, "--sweep", "--format", "table").out


@pytest.mark.parametrize("number", [1, 2, 3])
def test_sendmail_intrusions(run, data, number):
    stem = data / "sequences" / "snd-cert" / "snd-cert"
    files = (f"{stem}.train", f"{stem}.{number}.test", "--labels", f"{stem}.{number}.labels")
    assert float(run("paratope", "evaluate", *files).rows[0]["roc_auc"]) >= 0.99


@pytest.mark.parametrize(
    "stamp",
    ["2024-03-0{} 10:{:02}:00,123 ", "Mar  {} 10:{:02}:07 ", "[0{}/Mar/2024:10:{:02}:00 +0000] "],
)
def test_timestamps_in_lines_are_left_out(run, write, scores, stamp):
    normal, new = (
        write(name, [stamp.format(day, i % 60) + " ".join(x) for i, x in enumerate(items)])
        for name, day, items in (("normal", 1, NORMAL_CALLS), ("new", 3, NEW_CALLS))
    )
    assert scores_of(run("paratope", "detect", normal, new)) == scores


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("id,trace", "t{},{}", ()),
        ("sequence", "{1}", ()),
        ("n,calls,x", "{},{},0", ("--sequence", "calls")),
    ],
)
def test_a_column_may_hold_the_sequences(run, write, scores, header, row, options):
    normal, new = (
        write(name, [header, *(row.format(i, " ".join(x)) for i, x in enumerate(items))])
        for name, items in (("normal.csv", NORMAL_CALLS), ("new.csv", NEW_CALLS))
    )
    assert scores_of(run("paratope", "detect", normal, new, *options)) == scores


def test_one_odd_item_in_a_small_self_hides_nothing(run, write):
    normal = write("normal", map(" ".join, [*NORMAL_CALLS[:40], ["fork", "wait4"] * 300]))
    rows = run("paratope", "detect", normal, NEW).rows
    assert all(row["anomalous"] == "true" for row, odd in zip(rows, IS_ODD, strict=True) if odd)
