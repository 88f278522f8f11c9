"""Compiles, in a process that outlives a command, the kernels that the command had to interpret.

So the first run after installing does not wait for the compiler, and later runs find its work done.
"""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from paratope.runtime.errors import remarks
from paratope.runtime.kernels import Specialisation, postponing


@contextmanager
def compiling_afterwards() -> Iterator[None]:
    with postponing() as postponed:
        try:
            yield
        finally:
            if postponed:
                with suppress(OSError):  # then the next run interprets them again
                    _start_compiler(postponed)


def _start_compiler(postponed: set[Specialisation]) -> None:
    import subprocess

    # With none of our streams, it keeps no pipe waiting. -P keeps the user's folder off its path.
    compiler = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert compiler.stdin
    with compiler.stdin as pipe:
        pickle.dump(list(postponed), pipe)
    remarks.info("compiling in the background for some seconds, to make later runs faster")


if __name__ == "__main__":
    work = sys.stdin.buffer.read()  # at once, since the command waits for that
    if hasattr(os, "nice"):
        os.nice(10)
    for kernel, types in pickle.loads(work):
        kernel.for_types(types)
