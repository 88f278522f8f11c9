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


def command(arguments, stdin=os.devnull, repeats=3, statuses=(0,)):
    """Seconds and memory of a whole command, start-up included."""
    runs = []

    for _ in range(repeats):
        start = time.perf_counter()
        with Path(stdin).open("rb") as source:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(list(map(str, arguments)), stdin=source, **quiet)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        runs.append((time.perf_counter() - start, _megabytes(usage)))
        if os.waitstatus_to_exitcode(process.returncode) not in statuses:
            raise subprocess.CalledProcessError(process.returncode, arguments)
        _wait_for_compilers()
    return Measured(*map(min, zip(*runs, strict=True)))


def _wait_for_compilers():
    """A first run leaves one behind, which must not share the cores with the next run."""
    import psutil

    ours = [sys.executable, "paratope.runtime.background"]
    found = psutil.process_iter(["cmdline"])
    psutil.wait_procs([each for each in found if set(ours) <= set(each.info["cmdline"] or ())])


def on_one_core(arguments, **options):
    """As `command`. Libraries that bring their own threads then keep to one core too."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        return command(arguments, **options)
    finally:
        os.sched_setaffinity(0, cores)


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
