import gzip
import json
import math
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.detectors import count_by_programme

from paratope.cli.java_numbers import format_lines

NEGSEL = str(Path(sys.executable).with_name("negsel"))
JAVA_DOUBLE = re.compile(r"(0|[1-9]\d{0,6})\.(0|\d*[1-9])|[1-9]\.(0|\d*[1-9])E([7-9]|[1-9]\d+)")


@pytest.fixture
def negsel(run, write):
    def negsel(options, stdin="", own="aaaa\nabab\n"):
        return run("negsel", "-self", write("self", own), *options.split(), stdin=stdin)

    return negsel


def test_answers_equal_the_jars(data, negsel):
    for line in (data / "negsel-cases" / "same-as-jar.jsonl").read_text().splitlines():
        case = json.loads(line)
        own = case.get("self") or (data / case["self_file"]).read_bytes()
        lines = negsel(case["args"], case["input"], own).out.splitlines()
        for ours, theirs in zip(lines, case["output"], strict=True):
            assert re.sub(r"[\d.]+", "#", ours) == re.sub(r"[\d.]+", "#", theirs), case["args"]
            expected = pytest.approx(list(map(float, theirs.split())), rel=1e-15, nan_ok=True)
            assert list(map(float, ours.split())) == expected, case["args"]


def test_answers_are_exact_where_the_jar_is_wrong(data, negsel, write):
    for line in (data / "negsel-cases" / "exact.jsonl").read_text().splitlines():
        case = json.loads(line)
        options = f"-n {case['n']} -r {case['r']} -alphabet file://{write('a', case['alphabet'])}"
        for flags, key in (("-c", "count"), ("", "longest_match")):
            out = negsel(f"{options} {flags} --exact", case["input"], case["self"]).out
            assert list(map(int, out.split())) == case[key], case["why"]


@given(st.lists(st.integers(0, 10**9) | st.integers(0, 10**300), min_size=1, max_size=5))
def test_whole_numbers_are_spelled_as_java_doubles(both_engines, numbers):
    text = format_lines(
        np.array(numbers, object), np.array([0, len(numbers)]), exact=False
    ).decode()
    assert re.fullmatch(r"NaN\n(\S+ )+\n", text)
    for word, number in zip(text.split()[1:], numbers, strict=True):
        assert JAVA_DOUBLE.fullmatch(word)
        assert float(word) == float(number)


def test_counts_past_the_largest_double_keep_their_digits(negsel):
    options, count = "-n 400 -r 1 -c -alphabet binaryletter -d 9", 10**400 - 9**400
    answers = [
        negsel(f"{options} {x}", ["b" * 400], ["a" * 400]).out for x in ("", "--exact", "-l")
    ]
    assert answers[:2] == ["1.0E400 \n", f"{count} \n"]
    assert float(answers[2]) == pytest.approx(math.log2(count))


def test_layout_of_long_short_and_unknown_strings(negsel):
    wider = count_by_programme(["aaaa", "abab"], 4, 2, "ab", "bbbx", 2)
    assert negsel("-n 4 -r 2 -c", "bbbbaa\nab\n\n abba \nbbbx").out == (
        f"3.0 3.0 2.0 \nNaN\nNaN\n3.0 \n{wider}.0 \n"
    )


def test_no_self_line_is_lost_in_silence(negsel):
    own = "aaaabb\nab\n\nabax\n"
    whole = negsel("-n 4 -r 4 -k -alphabet binaryletter", "aaaa\naabb\n", own)
    assert whole.out == "0.0 \n0.0 \n"
    for remark in ("1 self line longer", "1 self string shorter", "dropped 1 self window"):
        assert remark in whole.err
    assert negsel("-n 4 -r 4 -k --truncate", "aaaa\naabb\n", own).out == "0.0 \n1.0 \n"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("cp1252"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_any_usual_encoding_reads_as_the_clean_file(negsel, save):
    own, new = "ééé€\né€é€\n", "€€€€\nééé€\n"
    assert negsel("-n 4 -r 2 -c", save(new), save(own)) == negsel("-n 4 -r 2 -c", new, own)


@pytest.mark.parametrize(
    ("options", "own", "message"),
    [
        ("-n 4 -r 5", "aaaa", "r (5) must not be larger than n (4)"),
        ("-n 4 -r 0", "aaaa", "r must be a whole number"),
        ("-n 4", "aaaa", "required: -r"),
        ("-n 4 -r 2 -alphabet greek", "aaaa", "unknown alphabet 'greek'"),
        ("-n 4 -r 2 -alphabet file://nowhere", "aaaa", "nowhere: No such file"),
        ("-n 4 -r 2 -d 11", "aaaa", "-d must be a whole number from 0 to 10"),
        ("-n 4 -r 2", "\n\n", "the file is empty"),
        ("-n 4 -r 2", "aaa\n", "no line has n=4 letters"),
        ("-n 4 -r 2", b"aaaa\n\x00\x01", "line 2: holds a NUL byte"),
        ("-n 20000 -r 2", "a" * 20000, "from 1 to 10,000"),
        ("-n 4 -r 2 --encoding rot13", "aaaa", "unknown text encoding"),
    ],
)
def test_bad_input_gets_one_line(negsel, options, own, message):
    finished = negsel(options, "", own)
    assert finished.refused(message)
    assert finished.err.count("\n") == 1


def test_no_arguments_print_the_options(run):
    assert "-alphabet" in run("negsel").out


@pytest.mark.parametrize("ending", ["end of input", "closed pipe", "interrupt"])
def test_a_co_process_answers_each_line_and_ends_quietly(write, ending):
    command = [NEGSEL, "-self", write("self", "aaaa\nabab\n"), "-n", "4", "-r", "2", "-c"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        for line, answer in ((b"bbbb\r", b"3.0 \n"), (b"\naaaa\n", b"0.0 \n")):
            process.stdin.write(line)
            assert process.stdout.readline() == answer
        if ending == "closed pipe":
            process.stdout.close()
            process.stdin.write(b"bbbb\n")
        elif ending == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdin.close()
        assert process.wait(30) == {"end of input": 0, "closed pipe": 141, "interrupt": 130}[ending]
        assert process.stderr.read() == b""


def test_a_program_that_merges_the_two_streams_gets_only_numbers(write):
    own = write("self", "aaaa\nababa\nb\n")  # a long line gets a remark, and a short one a warning

    def finished(*more, stderr=subprocess.STDOUT):
        command = [NEGSEL, "-self", own, "-n", "4", "-r", "2", "-c", *more]
        return subprocess.run(command, input=b"bbbb\n", stdout=subprocess.PIPE, stderr=stderr)

    apart = finished(stderr=subprocess.PIPE)
    assert len(apart.stderr.splitlines()) == 2
    assert float(finished().stdout) == float(apart.stdout)
    assert b"answered 1 line" in finished("-g").stdout
    assert b"negsel: error: " in finished("-d", "11").stdout


@pytest.mark.parametrize(
    ("options", "own", "expected"),
    [
        ("-r 2 --rule hamming", "aaa\n", "0 2 4"),
        ("-r 2 --rule hamming --selection positive", "aaa\n", "4 2 0"),
        ("-r 2 --rule pattern --selection weighted", "aaa\naaa\nabb\n", "6 3 1"),
        ("-r 2 -k --counts {counts}", "aaa\n\nabb\n", "10 5 2"),
        ("-r 3 --rule hamming --r-positive 2", "aaa\n", "0 1 0"),
        ("-r 2 -c", "", "3 3 3"),
        ("-r 3 --matrix {matrix}", "aaa\n", "0 0 1"),
    ],
)
def test_other_repertoires(negsel, write, options, own, expected):
    matrix = write("matrix", "# scores\n  b a\na 0 3\nb 1 0\n")
    options = options.format(counts=write("counts", "5\n2\n"), matrix=matrix)
    finished = negsel(f"-n 3 --exact -alphabet binaryletter {options}", "aaa\naab\nbbb\n", own)
    assert finished.out.split() == expected.split()


@pytest.mark.parametrize(
    ("options", "content", "message"),
    [
        ("--matrix", "a b\na 1 0\nb 0.5 1\n", "line 3: '0.5' is not a whole number"),
        ("--matrix", "a b\na 1\n", "line 2: expected a letter"),
        ("--matrix", "a b\na 1 0\n", "no row for the letter 'b'"),
        ("-alphabet latin --matrix", "a\na 1\n", "no scores for the letter '_'"),
        ("--rule hamming --matrix", "a\na 1\n", "--rule hamming cannot go with"),
        ("--counts", "1\n-1\n", "line 2: a count cannot be negative"),
        ("--counts", "1\n", "2 in all, but found 1"),
    ],
)
def test_bad_matrices_and_counts_are_refused(negsel, write, options, content, message):
    assert negsel(f"-n 4 -r 2 {options} {write('file', content)}").refused(message)
