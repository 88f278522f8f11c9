"""What holds for every file that any command writes."""

import json
import os
import pty
import resource
import signal
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from paratope import load
from paratope.cli.app import app
from paratope.files.atomic import atomic_write

PARATOPE = [sys.executable, "-m", "paratope"]
POINTS = np.random.default_rng(0).random((60, 2))
TABLE = ["x,y,kind", *(f"{x:.3f},{y:.3f},{'ab'[int(x > y)]}" for x, y in POINTS)]
LINES = ["ab" * n for n in range(1, 120)]

JOBS = {
    "detect": "detect lines.txt new.txt",
    "check": "check lines.txt new.txt",
    "learn": "learn lines.txt",
    "evaluate": "evaluate lines.txt new.txt --labels labels.txt",
    "cluster": "cluster table.csv --method raisis --ignore kind",
    "classify": "classify table.csv table.csv --target kind --cells 0",
    "tour": "tour table.csv --generations 1",
    "watch": "watch lines.txt new.txt --no-follow",
}
#: Each job and option, with a name for its file.
OUTPUTS = [
    *((job, "-o", "out") for job in JOBS),
    *((job, "--report", "out.html") for job in JOBS if job not in ("learn", "watch")),
    *((job, "--save", "out") for job in ("cluster", "classify")),
    *((job, "--plot", "out.svg") for job in ("cluster", "tour")),
    ("cluster", "--graph", "out"),
    ("watch", "--state", "out"),
]
every_output = pytest.mark.parametrize(("job", "option", "name"), OUTPUTS)


@pytest.fixture(autouse=True)
def folder(write, tmp_path, monkeypatch):
    usual = os.umask(0o022)
    monkeypatch.chdir(tmp_path)
    write("table.csv", TABLE)
    write("lines.txt", LINES)
    write("new.txt", ["abab", "abxb"])
    write("labels.txt", ["0", "1"])
    yield
    os.umask(usual)


@pytest.fixture
def do(run):
    return lambda job, *options, **rest: run(
        "paratope", *JOBS.get(job, job).split(), *options, **rest
    )


def mode_of(name):
    return stat.S_IMODE(Path(name).stat().st_mode)


def hidden_files():
    return [path for path in Path().glob(".*") if path.name != ".stdin"]


def wait_until(is_so, process):
    while not is_so():
        assert process.poll() is None
        time.sleep(0.02)


def test_these_tests_know_every_command():
    assert set(JOBS) == {command.name for command in app.registered_commands}


@every_output
def test_a_link_stays_and_its_file_is_as_private_as_the_inputs(do, job, option, name):
    Path(JOBS[job].split()[1]).chmod(0o640)
    Path(name).symlink_to(target := Path(f"real-{name}"))
    assert do(job, option, name).status == 0
    assert Path(name).is_symlink()
    assert (mode_of(target), target.stat().st_size > 0, hidden_files()) == (0o640, True, [])


@every_output
def test_an_output_that_would_fail_or_harm_is_refused_first(do, job, option, name):
    source = Path(JOBS[job].split()[1])
    before = source.read_bytes()
    os.link(source, name)
    Path("loop").symlink_to("loop")
    for output, message in {
        source: "is an input",
        name: "is an input",
        f"absent/{name}": "No such file",
        "absent/": "names a folder",
        ".": "names a folder",
        "": "names a folder",
        "loop": "symbolic links",
        "/dev/fd/999": "No such file",
    }.items():
        finished = do(job, option, output)
        assert finished.refused(message)
        assert len(finished.err.splitlines()) == 1
    assert source.read_bytes() == before


@pytest.mark.parametrize(("job", "option", "name"), [o for o in OUTPUTS if o[1] != "--state"])
def test_an_open_descriptor_is_written_in_place(do, job, option, name):
    with Path("log").open("wb", buffering=0) as log:
        Path(name).symlink_to(f"/dev/fd/{log.fileno()}")
        log.write(b"before\n")
        assert do(job, option, name).status == 0
        log.write(b"after\n")
    content = Path("log").read_bytes()
    assert (content[:7], content[-6:], len(content) > 30) == (b"before\n", b"after\n", True)


@pytest.mark.parametrize("job", ["detect", "watch", "tour"])
def test_a_dash_and_a_named_pipe_get_what_standard_output_does(do, job):
    expected, received = do(job).out, []
    assert do(job, "-o", "-").out == do(job, "-o", "/dev/stdout").out == expected != ""
    os.mkfifo("pipe")
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    assert do(job, "-o", "pipe").status == 0
    reader.join()
    assert (received, Path("pipe").is_fifo(), Path("-").exists()) == ([expected], True, False)


def test_no_option_makes_a_file_named_dash(do):
    assert do("detect", "--report", "-").refused("give the results a file with -o")
    assert "<html" in do("detect", "--report", "-", "-o", "out").out
    assert "graph" in do("cluster", "--graph", "-", "-o", os.devnull, "--save", os.devnull).out
    assert do("tour", "--plot", "-", "-o", "out").refused("must end in one of")
    for state in ("-", os.devnull):
        assert do("watch", "--state", state, "-o", "out").refused("can be read again")
    assert not Path("-").exists()


def test_a_model_goes_through_a_pipe_or_to_the_end_of_a_file_but_not_to_a_terminal(do):
    command = [*PARATOPE, "learn", "lines.txt", "-o", "-"]
    with Path("model").open("ab") as file:
        subprocess.run(command, stdout=file, check=True)
    assert load("model").predict(["abab", "abxb"]).tolist() == [1, -1]
    assert do("detect - new.txt", stdin=subprocess.check_output(command)).out == do("detect").out
    ours, terminal = pty.openpty()
    assert subprocess.run(command, stdout=terminal).returncode == 2
    assert do("classify", "--save", os.ttyname(terminal)).refused("a model is not text")
    os.close(terminal), os.close(ours)


def test_standard_output_may_not_be_an_input():
    with Path("new.txt").open("ab") as file:
        finished = subprocess.run([*PARATOPE, *JOBS["watch"].split()], stdout=file)
    assert (finished.returncode, Path("new.txt").read_text()) == (2, "abab\nabxb\n")


@pytest.mark.parametrize(
    "job", ["detect lines.txt in", "detect in new.txt", "learn in", "cluster in", "watch in"]
)
def test_nothing_is_written_into_an_input_folder(do, write, job):
    kept = write("in/deep/t1.txt", "abab")
    Image.new("L", (8, 8)).save("in/glyph.png")
    Path("in/linked.txt").symlink_to(write("elsewhere.txt", "abab"))
    Path("alias").symlink_to("in/deep")
    for output in (kept, "elsewhere.txt"):
        assert do(job, "-o", output).refused("is an input")
    for output in ("in/out", "in/deep/out", "alias/out"):
        assert do(job, "-o", output).refused("lies in the input folder in")
    assert kept.read_text() == "abab"


@pytest.mark.parametrize(
    "arguments",
    [
        JOBS["detect"],
        f"{JOBS['detect']} --format table",
        JOBS["watch"],
        "learn lines.txt -o -",
        "--help",
        "--version",
    ],
)
def test_a_closed_pipe_gives_status_141(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    finished = subprocess.run(
        [*PARATOPE, *arguments.split()], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (finished.returncode, b"Error" in finished.stderr) == (141, False)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_draft_is_private_and_a_signal_removes_it(write, ending):
    write("out", "precious")
    command = [*PARATOPE, "detect", "lines.txt", "-", "-o", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"abab\n")
        wait_until(lambda: any(draft.stat().st_size for draft in hidden_files()), process)
        assert list(map(mode_of, hidden_files())) == [0o600]
        process.send_signal(ending)
        assert process.wait() == -ending
    assert (hidden_files(), Path("out").read_text()) == ([], "precious")


def test_an_ignored_hangup_stays_ignored():
    command = ["nohup", *PARATOPE, "detect", "lines.txt", "-", "-o", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"abab\n")
        wait_until(hidden_files, process)
        process.send_signal(signal.SIGHUP)
    assert (process.returncode, len(Path("out").read_text().splitlines())) == (0, 2)


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGKILL, -9), (signal.SIGHUP, 0)])
def test_a_state_has_one_watch_for_as_long_as_that_lives(do, ending, status):
    Path("alias").symlink_to("state")
    command = [*PARATOPE, "watch", "lines.txt", "--state", "state", "-o", "alarms"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"abxb\n")
        wait_until(lambda: Path("alarms").exists() and Path("alarms").read_text(), process)
        for name in ("state", "alias"):
            assert do("watch", "--state", name).refused("is in use by another process")
        process.send_signal(ending)
        assert process.wait() == status
    assert ("resumed" in do("watch", "--state", "state").err, hidden_files()) == (True, [])


@pytest.mark.parametrize("output", ["alarms", "-"])
def test_after_a_full_disk_the_alarms_are_whole_records(do, write, output):
    assert do("watch", "-o", "alarms").status == 0
    before = Path("alarms").read_text()
    write("new.txt", ["abxb"] * 500)
    with Path("alarms").open("ab") as file:
        finished = subprocess.run(
            [*PARATOPE, *JOBS["watch"].split(), "-o", output],
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        )
    assert (finished.returncode, finished.stderr.endswith(b"File too large\n")) == (2, True)
    assert Path("alarms").read_text() == before


def test_alarms_start_on_a_line_of_their_own_and_under_one_header(do, write):
    write("alarms", '{"item": 1, "na')
    do("watch", "-o", "alarms")
    assert json.loads(Path("alarms").read_text().splitlines()[1])["item"] == 2
    do("watch", "-o", "alarms.csv"), do("watch", "-o", "alarms.csv")
    assert [line[:2] for line in Path("alarms.csv").read_text().splitlines()] == ["it", "2,", "2,"]


@pytest.mark.parametrize("job", ["detect", "watch"])
@pytest.mark.parametrize(
    ("inputs", "old", "expected"),
    [
        ((0o644, 0o444), None, 0o644),
        ((0o666, 0o666), None, 0o644),
        ((0o644, 0o600), None, 0o600),
        ((0o604, 0o644), None, 0o600),
        ((0o644, 0o644), 0o600, 0o600),
        ((0o644, 0o644), 0o664, 0o664),
        ((0o640, 0o644), 0o666, 0o660),
        ((0o600, 0o644), 0o644, 0o600),
    ],
)
def test_the_mode_of_a_new_or_old_output(do, write, job, inputs, old, expected):
    for name, mode in zip(("lines.txt", "new.txt"), inputs, strict=True):
        Path(name).chmod(mode)
    if old:
        write("out", "").chmod(old)
    finished = do(job, "-o", "out")
    assert mode_of("out") == expected
    assert ("narrowing its mode" in finished.err) == (old not in (None, expected))


def test_a_closed_folder_counts_unless_the_output_is_in_it_too(do, write):
    write("closed/open/new.txt", "abab")
    Path("closed").chmod(0o700)
    Path("link").symlink_to("closed/open/new.txt")
    for new in ("closed/open/new.txt", "closed/open", "link"):
        for output, expected in (("out", 0o600), ("closed/out", 0o644)):
            do(f"detect lines.txt {new}", "-o", output)
            assert mode_of(output) == expected
            Path(output).unlink()


def test_each_file_of_a_folder_counts_but_for_hidden_ones(do, write):
    write("in/a", "abab"), write("in/.hidden", "abab").chmod(0o600)
    do("detect lines.txt in -o first")
    write("in/deep/b", "abab").chmod(0o600)
    do("detect lines.txt in -o second")
    assert (mode_of("first"), mode_of("second")) == (0o644, 0o600)


def test_standard_input_and_a_resumed_state_count_as_inputs(do):
    do("detect lines.txt - -o first", stdin="abab")
    Path(".stdin").chmod(0o600)
    do("detect lines.txt - -o second", stdin="abab")
    do("watch", "--state", "state")
    Path("state").chmod(0o640)
    do("watch", "--state", "state", "-o", "alarms")
    assert list(map(mode_of, ("first", "second", "alarms"))) == [0o644, 0o600, 0o640]


def test_another_group_may_not_read(do, write):
    groups = set(os.getgroups() if os.geteuid() else [1, 2]) - {Path("new.txt").stat().st_gid}
    if not groups:
        pytest.skip("needs a user in two groups")
    other = min(groups)
    os.chown("new.txt", -1, other)
    do("detect", "-o", "public")
    Path("new.txt").chmod(0o640)
    os.chown(write("shared", ""), -1, other)
    do("detect", "-o", "private"), do("detect", "-o", "shared")
    assert list(map(mode_of, ("public", "private", "shared"))) == [0o644, 0o600, 0o640]
    assert Path("shared").stat().st_gid == other


def test_the_longest_name_can_be_written():
    with atomic_write(name := "é" * 127) as file:
        file.write(b"whole")
    assert Path(name).read_bytes() == b"whole"


def test_a_crash_is_not_taken_for_a_verdict():
    program = "from paratope.cli import app, check; check.run = lambda _: 1 / 0; app.main()"
    command = [sys.executable, "-c", program, "check", "normal.csv", "new.csv"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 3
    assert "ZeroDivisionError" in finished.stderr
