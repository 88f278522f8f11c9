import os
import re
import subprocess
import sys
import time

import pytest

import paratope
from paratope.cli import progress
from paratope.cli.app import app
from paratope.runtime.progress import report, reporting_to, tracked


def test_version_help_and_completion(run):
    assert run("paratope", "--version").out == f"paratope {paratope.__version__}\n"
    for name in [command.name for command in app.registered_commands]:
        assert f"Example: paratope {name} " in run("paratope", name, "--help").out
    assert "Example: paratope detect" in run("paratope", "--help").out
    words = {
        "_PARATOPE_COMPLETE": "complete_bash",
        "COMP_WORDS": "paratope tour --ti",
        "COMP_CWORD": "2",
    }
    command = [os.path.join(os.path.dirname(sys.executable), "paratope")]  # noqa: PTH118, PTH120
    assert subprocess.check_output(command, env=os.environ | words).split() == [b"--time-limit"]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_has_an_estimate_and_is_for_a_terminal_only(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_FRAME_SECONDS", 0.01)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    shown = ""
    with progress.showing_progress():
        for step in range(3000 if is_terminal else 20):
            report("[red]\x1b]0;x", step / 3000)
            time.sleep(0.01)
            if "left" in (shown := shown + capsys.readouterr().err):
                break
    assert (
        bool(shown) == bool(re.search(r"\[red\]\\x1b\]0;x.*about \d+ s left", shown)) == is_terminal
    )


def test_an_outer_loop_silences_the_reports_within():
    heard = []
    with reporting_to(lambda *news: heard.append(news)):
        for _ in tracked("outer", "ab", 2):
            report("inner", 0.5)
        report("after", 1)
    assert heard == [("outer", 0), ("outer", 0.5), ("outer", 1), ("after", 1)]
