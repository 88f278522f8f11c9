"""Run the manual's examples, and write their real output into its pages.

Usage: python docs/run_examples.py [PAGE...]

The examples of a page run in order, in an empty folder that has a copy of `examples`.

- In a `console` block, each `$ command` is followed by its remarks, and then by what it shows on a
  terminal. A last line `...` stands for all that follows the first blank line.
- A `python` block prints the `text` block that directly follows it, if there is one.
- In a `sh` block, the lines that call paratope must succeed. Their output is not shown.
"""

import io
import os
import pty
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?ms)^```(console|python|sh)\n(.*?)^```\n(\n```text\n.*?^```\n)?")
TERMINAL = {"COLUMNS": "100", "LINES": "60", "TERM": "xterm"}


def shown_by(command: str) -> str:
    """A pipe from `tail -f` ends with its file here, as it would not in real use."""
    script = re.sub(r"tail (-n \+1 )?-f", "cat", command)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    screen, device = pty.openpty()
    with tempfile.TemporaryFile("w+") as remarks, os.fdopen(screen, "rb", 0) as terminal:
        process = subprocess.Popen(
            ["timeout", "300", "bash", "-o", "pipefail", "-c", script],
            env=os.environ | TERMINAL | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=device,
            stderr=remarks,
        )
        os.close(device)
        output = b""
        with suppress(OSError):  # which is how a terminal says that it has closed
            while more := terminal.read(1 << 16):
                output += more
        status = process.wait()
        remarks.seek(0)
        text = re.sub(r"(?m)^\w+: compiling .*\n", "", remarks.read()) + output.decode()
    if status != ("Failed with" in text):  # `check` exits with 1 when it finds a change
        raise RuntimeError(f"{command} ended with status {status}:\n{text}")
    plain = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", text)
    return re.sub(r"(?m)^.*\r(?!\n)| *\r(?=\n)", "", plain)  # what was redrawn, and padding


def step(command: str, old_output: str) -> str:
    output = shown_by(command)
    if old_output.endswith("\n...\n"):
        output = output.partition("\n\n")[0] + "\n...\n"
    return f"$ {command}\n{output}"


def with_real_output(page: Path) -> str:
    names: dict[str, object] = {}

    def run(block: re.Match[str]) -> str:
        language, code, following = block.groups("")
        if language == "console":
            code = "".join(step(*text.split("\n", 1)) for text in re.split(r"(?m)^\$ ", code)[1:])
        elif language == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(code, names)
            following = following and f"\n```text\n{printed.getvalue()}```\n"
        else:
            for command in re.findall(r"(?m)^(?:.*\| )?(?:paratope|negsel) .*", code):
                shown_by(command)
        return f"```{language}\n{code}```\n{following}"

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        return BLOCK.sub(run, page.read_text())


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        page.write_text(with_real_output(page))
