"""Times each contender in a process of its own, so that its peak memory is its own too.

A child starts with its parent's peak, so the parent loads no library and holds no data.
"""

import multiprocessing
import os
import platform
import re
import resource
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("PARATOPE_DATA", ROOT.parent / "shared" / "data"))
PROGRAMS = Path(sys.executable).parent


class Setting(NamedTuple):
    scratch: Path
    jar: Path | None


class Measured(NamedTuple):
    value: Any
    megabytes: float


def _megabytes(usage):
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def _call(function, arguments):
    return Measured(function(*arguments), _megabytes(resource.getrusage(resource.RUSAGE_SELF)))


def isolated(function, *arguments):
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, function, arguments).result()


def best_time(work, repeats=3):
    """The least of a few runs, which leaves out compiling and the first use of each library."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(arguments, stdin=os.devnull, repeats=3):
    """Seconds and memory of a whole command, start-up included."""
    peaks = []

    def run():
        with Path(stdin).open("rb") as source:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(list(map(str, arguments)), stdin=source, **quiet)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, arguments)
        peaks.append(_megabytes(usage))

    return Measured(best_time(run, repeats), min(peaks))


def figure(number):
    return f"{float(f'{number:.3g}'):,.0f}" if number >= 100 else f"{number:.3g}"


def cost(measured):
    return f"{figure(measured.value)} s, {measured.megabytes:,.0f} MB"


def ratio(peer_seconds, our_seconds):
    return f"{figure(peer_seconds / our_seconds)}x"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "scikit-learn"))
    processor = named[1] if named else platform.machine()
    return (
        f"{os.cpu_count()} cores of {processor}; Python {platform.python_version()}, {libraries}."
    )
