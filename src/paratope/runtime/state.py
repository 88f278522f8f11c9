"""A fitted model as named arrays and JSON values, which is what a model file holds."""

from typing import Any

import numpy as np

from paratope.runtime.arrays import Array

State = dict[str, Any]


class DamagedState(Exception):
    """Saved state that no fitted model has."""


def require(condition: Any, what: str) -> None:
    if not condition:
        raise DamagedState(what)


def array_in(
    state: State,
    name: str,
    dtype: type,
    shape: tuple[int | None, ...] = (None,),
    *,
    below: float | None = None,
    finite: bool = True,
) -> Array:
    """A saved array, checked, since kernels trust their indices. `below` also forbids negatives."""
    array = state[name]
    require(isinstance(array, np.ndarray) and array.dtype == dtype, f"the type of {name}")
    require(array.ndim == len(shape), f"the shape of {name}")
    sizes = zip(shape, array.shape, strict=True)
    require(all(wanted in (None, size) for wanted, size in sizes), f"the shape of {name}")
    require(not finite or np.isfinite(array).all(), f"the values of {name}")
    if below is not None:
        require(((array >= 0) & (array < below)).all(), f"the values of {name}")
    return np.ascontiguousarray(array)


def fields_of(records: Array) -> State:
    """A copy of each field of an array of records."""
    return {name: records[name].copy() for name in records.dtype.names or ()}


def fill_fields(records: Array, state: State) -> None:
    """The reverse of `fields_of`, into records of the same shape."""
    for name, field in fields_of(records).items():
        records[name] = array_in(state, name, field.dtype.type, field.shape)


def prefixed(prefix: str, state: State) -> State:
    return {f"{prefix}.{name}": value for name, value in state.items()}


def part_of(state: State, prefix: str) -> State:
    start = f"{prefix}."
    return {name.removeprefix(start): state[name] for name in state if name.startswith(start)}


def tuple_state(record: Any) -> State:
    """The fields of a named tuple, and those of the named tuples in it."""
    state: State = {}
    for name, value in record._asdict().items():
        state |= prefixed(name, tuple_state(value)) if isinstance(value, tuple) else {name: value}
    return state
