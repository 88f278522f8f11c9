import csv
import io
import math
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from paratope.runtime import kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def compiled_kernels(monkeypatch):
    monkeypatch.setattr(kernels, "interpreter_budget", 0)
    monkeypatch.setattr(kernels, "_COMPILING_STEPS", 0)


@pytest.fixture(params=["compiled", "interpreted"])
def both_engines(request, compiled_kernels, monkeypatch):
    if request.param == "interpreted":
        monkeypatch.setattr(kernels, "interpreter_budget", math.inf)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("PARATOPE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no public data at {folder}; set PARATOPE_DATA")
    return folder


@pytest.fixture
def write(tmp_path):
    """Write text, bytes or lines to a file of this name, and give its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = "".join(f"{line}\n" for line in content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def run(capfd, monkeypatch, write):
    """Run a command in this process, which is much quicker than starting one."""
    from paratope.cli import app, negsel, process

    def run(program, *arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", [program, *map(str, arguments)])
        status = 0
        with write(".stdin", stdin).open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            try:
                (negsel if program == "negsel" else app).main()
            except SystemExit as exit:
                status = exit.code
                if status == process.INTERNAL_FAULT:
                    raise exit.__context__ from None
        return Finished(status, *capfd.readouterr())

    return run


@pytest.fixture
def on_terminal():
    """Run paratope on a terminal of 80 by 40, and give the lines that it leaves there."""
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")

    def on_terminal(*arguments):
        screen, device = pty.openpty()
        termios.tcsetwinsize(device, (40, 80))
        settings = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        command, shown = [sys.executable, "-m", "paratope", *map(str, arguments)], b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        with subprocess.Popen(command, env=settings | {"TERM": "xterm"}, **streams):
            os.close(device)
            with open(screen, "rb", 0) as file, suppress(OSError):  # noqa: PTH123
                while more := file.read(1 << 16):
                    shown += more
        text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode())
        lines = [line.rpartition("\r")[2] for line in text.split("\r\n")[:-1]]
        return [
            line[start : start + 80] for line in lines for start in range(0, len(line) or 1, 80)
        ]

    return on_terminal


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    def refused(self, message):
        """Whether the command ended as it must on bad input, with this in its last line."""
        last = self.err.splitlines()[-1]
        assert self.status == 2
        assert ": error: " in last
        assert message in last
        return True
