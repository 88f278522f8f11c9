"""Calling the user's functions: the objective, alone or shared out, and the callback."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import check_jobs


@contextmanager
def evaluating(
    fun: Callable[..., Any], args: Sequence[Any], vectorized: bool, n_jobs: int | None
) -> Iterator[Callable[[Array], Array]]:
    """A function from candidates to their values."""
    if not callable(fun):
        raise InputError(f"fun must be a function, not {fun!r}")
    check_jobs(n_jobs)
    evaluate = partial(_values, fun, args if isinstance(args, tuple) else (args,), vectorized)
    if n_jobs in (None, 1):
        yield evaluate
        return
    from joblib import Parallel, delayed, effective_n_jobs

    # Processes by default, since an objective in Python would hold the interpreter's lock.
    with Parallel(n_jobs, batch_size=1, pre_dispatch="all", return_as="list") as pool:
        most_parts = effective_n_jobs(n_jobs) * (1 if vectorized else 4)

        def evaluate_in_parts(candidates: Array) -> Array:
            parts = np.array_split(candidates, min(most_parts, len(candidates)))
            return np.concatenate(pool(map(delayed(evaluate), parts)))

        yield evaluate_in_parts


def _values(
    fun: Callable[..., Any], args: tuple[Any, ...], vectorized: bool, candidates: Array
) -> Array:
    values = fun(candidates, *args) if vectorized else [fun(x, *args) for x in candidates]
    return checked_values(values, len(candidates), "fun must return")


def checked_values(values: Any, count: int, demand: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:  # of differing shapes
        array = np.array(values, object)
    if array.dtype.kind == "O" and all(map(_is_one_number, array.flat)):
        array = np.array([np.ravel(value).astype(float).item() for value in array.flat])
    if array.dtype.kind not in "biuf":
        found = next((v for v in array.flat if not isinstance(v, float)), values)
        raise InputError(f"{demand} a real number for each candidate, not {found!r}")
    if array.size != count:
        raise InputError(
            f"{demand} one value for each candidate, but {count:,} candidates, one in each row, "
            f"got an array of shape {array.shape}"
        )
    return array.astype(float, copy=False).ravel()


def _is_one_number(value: Any) -> bool:
    return hasattr(value, "__float__") and np.size(value) == 1


def stopper(callback: Callable[..., Any] | None) -> Callable[[Callable[[], Any]], bool] | None:
    """Calls `callback` in any of SciPy's forms, and tells whether it wants to stop."""
    if callback is None:
        return None
    if not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}")
    try:
        parameters = dict(inspect.signature(callback).parameters)
    except ValueError:  # some built-in functions, such as a deque's append, have no signature
        parameters = {}
    required = [
        p for p in parameters.values() if p.default is p.empty and p.kind < p.VAR_POSITIONAL
    ]

    def call(result: Any) -> Any:
        convergence = result.get("convergence", 0.0)
        if set(parameters) == {"intermediate_result"}:
            return callback(intermediate_result=result)
        if "convergence" in parameters:
            return callback(result.x, convergence=convergence)
        return callback(result.x, convergence) if len(required) == 2 else callback(result.x)

    def wants_to_stop(result: Callable[[], Any]) -> bool:
        try:
            answer = call(result())
        except StopIteration:
            return True
        return isinstance(answer, bool | np.bool_) and bool(answer)

    return wants_to_stop
