"""As a user installs it: in a fresh environment, outside the checkout. This takes a minute."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent


def call(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stderr
    return finished


@pytest.mark.skipif(os.name == "nt" or not (ROOT / ".git").exists(), reason="needs POSIX and git")
def test_the_main_job_runs_from_a_wheel_from_git_and_read_only(tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    pip = (
        sys.executable,
        "-m",
        "pip",
        "--python",
        tmp_path / "env/bin/python",
        "install",
        "--no-compile",
    )
    shutil.copytree(ROOT / "examples/system-calls", tmp_path / "data")
    (tmp_path / "data/rows.csv").write_text(
        "a,b\n" + "".join(f"{n % 17}.5,{n % 23}\n" for n in range(5000))
    )
    clean = {"PATH": str(tmp_path / "env/bin"), "HOME": str(tmp_path)}

    def detect(*arguments, environment=clean):
        return call("paratope", "detect", *arguments, cwd=tmp_path / "data", env=environment)

    def wait_for_compilers():
        ours = [str(tmp_path / "env/bin/python"), "paratope.runtime.background"]
        found = psutil.process_iter(["cmdline"])
        psutil.wait_procs([p for p in found if set(ours) <= set(p.info["cmdline"] or ())], 300)

    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    call(*pip, *tmp_path.glob("paratope-*.whl"))
    wanted = detect("normal.txt", "new.txt", "--report", "page.html").stdout
    assert wanted.splitlines()[42].split(",")[2] == "true"
    assert "umask" in (tmp_path / "data/page.html").read_text()
    first = detect("rows.csv", "rows.csv")
    assert first.stderr.count("compiling in the background") == 1
    wait_for_compilers()
    second = detect("rows.csv", "rows.csv")
    assert second.stdout == first.stdout
    assert "compiling" not in second.stderr

    call(*pip, "--no-deps", "--force-reinstall", f"git+{ROOT.as_uri()}")
    assert detect("normal.txt", "new.txt").stdout == wanted

    # Permissions do not bind root, so a file also stands where each cache folder would.
    (package,) = tmp_path.glob("env/lib/*/site-packages/paratope")
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()
        folder.chmod(0o555)
    homeless = detect("rows.csv", "rows.csv", environment=clean | {"HOME": "/dev/null/nobody"})
    assert homeless.stdout == first.stdout
    assert not list(tmp_path.rglob("*.kernel"))
