"""Kernels that are given their arrays once, and then run again and again on what those hold.

Passing a model's arrays to a kernel takes longer than scoring one item does.
"""

import weakref
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from paratope.runtime.arrays import Array

Result = TypeVar("Result")


class Repeating(Generic[Result]):
    """Each call of `step` runs one round of a generator kernel, and returns what it yields.

    The kernel takes an array before these `arguments`, and must end once its only entry is False.
    """

    def __init__(self, kernel: Callable[..., Iterator[Result]], *arguments: object) -> None:
        is_running = np.ones(1, bool)
        rounds = kernel(is_running, *arguments)
        self.step = rounds.__next__
        # Numba never frees the arrays of a generator that is dropped before its end.
        weakref.finalize(self, _run_out, is_running, rounds).atexit = False


def _run_out(is_running: Array, rounds: Iterator[object]) -> None:
    is_running[0] = False
    next(rounds, None)
