"""Watch a real process's system calls. Needs Linux and strace.

A small worker serves jobs, and strace records it. Each job is one item, and a job that fails is the
danger signal. The worker learns a harmless new habit, which becomes self. Then it is made to start
a shell, and fails; when it does so again without failing, memory answers.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

WORKER = """
import os, random
random.seed(0)
phases = [("usual", 300), ("cache", 400), ("shell", 12), ("usual", 100), ("quiet shell", 3)]
for habit, jobs in phases:
    for _ in range(jobs):
        for _ in range(random.randint(1, 9)):
            with open("data", random.choice(["ab", "wb"]), buffering=0) as file:
                for _ in range(random.randint(0, 3)):
                    file.write(b"x")
        if habit == "cache":
            os.mkdir("cache"), os.rmdir("cache")
        if "shell" in habit:
            os.system("true")
        os.access("failed" if habit == "shell" else "done", os.F_OK)  # marks the end of a job
"""


def jobs(folder: str) -> Iterator[dict[str, object]]:
    command = ["strace", "-qq", sys.executable, "-c", WORKER]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as worker:
        calls = []
        for line in worker.stderr:
            if end := re.search(r'"(done|failed)", F_OK', line):
                yield {"calls": calls, "failed": int(end[1] == "failed")}
                calls = []
            elif call := re.match(r"(\w+)\(", line):
                calls.append(call[1])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        stream, normal = jobs(folder), Path(folder) / "normal.txt"
        first_jobs = islice(stream, 1, 300)  # the very first has Python's start in it
        normal.write_text("".join(" ".join(job["calls"]) + "\n" for job in first_jobs))
        command = [sys.executable, "-m", "paratope", "watch", normal, "--window", "10"]
        command += ["--sequence", "calls", "--danger", "failed"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, bufsize=1) as watch:
            for job in stream:
                print(json.dumps(job), file=watch.stdin)
    sys.exit(watch.returncode)


if __name__ == "__main__":
    main()
