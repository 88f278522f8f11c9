"""Set up `.venv` if need be, then run the linter, the type and import checks, and the tests."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
STEPS = [
    ["python", "-m", "pip", "install", "--quiet", "--editable", ".[dev]"],
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["mypy"],
    ["lint-imports"],
    ["pytest", "--quiet", "--numprocesses=2", "--dist=worksteal", *sys.argv[1:]],
]


def install_programs() -> None:
    """Tests that need a browser or strace are skipped without it, but not where we may add it."""
    absent = [name for name in ("chromium", "strace") if not shutil.which(name)]
    if absent and os.environ.get("CI") and shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.check_call(["apt-get", "update", "-qq"])
        subprocess.check_call(["apt-get", "install", "-qq", "-y", *absent])


def main() -> None:
    install_programs()
    if not PROGRAMS.exists():
        venv.create(PROGRAMS.parent, with_pip=True)
    # Every kernel is compiled afresh. A command's compiler may still be writing at the end.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        for program, *arguments in STEPS:
            print("$", program, *arguments, flush=True)
            command = [PROGRAMS / program, *arguments]
            if status := subprocess.call(command, cwd=ROOT, env=environment):
                sys.exit(status)


if __name__ == "__main__":
    main()
