"""Checks of parameters. A bad one raises; it is never replaced by a default."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or value < low or (high is not None and value > high):
        hint = ", which is a float" * isinstance(value, float)
        span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}{hint}")
    return int(value)


def share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number above 0 and below 1, not {value!r}")
    return float(value)


def distance(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < float("inf"):
        raise InputError(f"{name} must be a number of at least 0, not {value!r}")
    return float(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}")
    return value


def number_array(name: str, values: Any) -> Array:
    """As doubles in C order, and not copied if they are that already."""
    try:
        array = np.asarray(values, float, "C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None
    return array if array.flags.writeable else array.copy()  # else kernels would compile anew


def generator(random_state: Seed) -> "np.random.Generator":
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    if not (random_state is None or isinstance(random_state, np.random.Generator)):
        whole_number("random_state", random_state, 0)
    return np.random.default_rng(random_state)
