"""Kernels: plain loops over arrays, which Numba compiles once the work repays loading it.

Loading Numba takes longer than a small job does. So the same source is interpreted until a job says
that it is large, by `choose_engine`, and runs compiled from then on. A job that says nothing is
compiled once a kernel is given a large array, or the interpreter has run for as long as Numba takes
to load. A kernel must give the same result either way, which the tests check; in practice, it wraps
a value read from a narrow array in `int()` before doing arithmetic with it.

Compiling takes far longer than loading. So a command of middling size also interprets a kernel that
is not yet on disk, and leaves the compiling to another process; see `postponing`.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pkgutil import resolve_name
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from paratope.runtime.errors import remarks

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

#: What it costs to load Numba, and to compile a job's kernels. A step is up to a microsecond of
#: interpreted work.
_LOADING_STEPS, _COMPILING_STEPS = 500_000.0, 8_000_000.0
#: Steps left before loading Numba, and before compiling what is not on disk.
interpreter_budget, _postponing_budget = _LOADING_STEPS, 0.0
#: The same two limits for a job that has not announced its size.
_LOADING_SECONDS, _COMPILING_SECONDS = 0.2, 3.0
_MOST_INTERPRETED_VALUES = 600_000  # more than the index of a trie that is quick to interpret

_interpreted_seconds = 0.0
_thread, _spending = threading.local(), threading.Lock()

_compiling = threading.RLock()
#: For each function that kernels call, its options for Numba; and its twin, once there is one.
_callees: dict[Callable[..., Any], dict[str, bool]] = {}
_compiled_callees: dict[Callable[..., Any], Any] = {}

#: A kernel, and Numba's types of its arguments.
Specialisation = tuple["kernel[..., Any]", tuple[object, ...]]
_postponed: set[Specialisation] = set()


class _NotOnDisk(Exception):
    """Raised in place of compiling, while that is postponed. Its argument is the types."""


def lanes(width: int) -> Iterable[Any]:
    """Indices of independent columns: `range` when compiled, one NumPy slice when interpreted."""
    return (slice(0, width),)


def helper(function: Function) -> Function:
    """Mark a function that kernels call, by its plain name."""
    _callees[function] = {"forceinline": True}
    return function


def routine(function: Function) -> Function:
    """A `helper` that is too large to inline at each of its calls."""
    _callees[function] = {}
    return function


def uncounted_routine(function: Function) -> Function:
    """A `routine` that neither makes nor returns an array, and so need not count references."""
    _callees[function] = {"_nrt": False}
    return function


@helper
def first_least(values: Any) -> int:
    """`argmin` of integers. Compiled, it is `_first_least`, since Numba's own is serial."""
    return int(values.argmin())


def _first_least(values: Any) -> int:
    least, first = values[0], np.int32(len(values))
    for place in range(len(values)):
        least = min(least, values[place])
    for place in range(len(values)):
        first = min(first, np.int32(place) if values[place] == least else np.int32(len(values)))
    return int(first)


class kernel(Generic[Arguments, Result]):
    """Decorator. A call runs on the engine that the job has chosen."""

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        self._function = function
        self._compiled: Callable[Arguments, Result] | None = None

    def for_types_of(
        self, *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> Callable[Arguments, Result]:
        """The compiled kernel without its check of types, which takes microseconds for tuples of
        arrays. Later arguments must be just like these, in their layout too."""
        import numba

        return self.for_types(tuple(map(numba.typeof, arguments)))

    def for_types(self, types: tuple[object, ...]) -> Callable[Arguments, Result]:
        choose_engine(_COMPILING_STEPS)
        compiled: Any = self._compiled or self._compile()
        return compiled.compile(types) if hasattr(compiled, "compile") else compiled

    def __call__(self, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        if getattr(_thread, "is_interpreting", False):  # one kernel calls another
            return self._function(*arguments, **named)
        if interpreter_budget > 0 or _postponing_budget > 0:
            _charge_unannounced((*arguments, *named.values()))
        if interpreter_budget <= 0:
            try:
                return (self._compiled or self._compile())(*arguments, **named)
            except _NotOnDisk as missing:
                _postponed.add((self, missing.args[0]))
        return self._interpreted(*arguments, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has the kernel by its name."""
        return resolve_name, (f"{self._function.__module__}:{self._function.__name__}",)

    def _compile(self) -> Callable[Arguments, Result]:
        with _compiling:
            self._compiled = self._compiled or _twin(self._function)
        return self._compiled

    def _interpreted(self, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        global _interpreted_seconds
        _thread.is_interpreting, start = True, time.thread_time()
        try:
            with np.errstate(over="ignore"):  # machine words wrap, as they do when compiled
                return self._function(*arguments, **named)
        finally:
            _thread.is_interpreting = False
            _interpreted_seconds += time.thread_time() - start


def choose_engine(steps: float) -> None:
    """Announce a job's size, so that a large one is compiled from its first kernel call."""
    global interpreter_budget, _postponing_budget
    with _spending:  # so that no thread brings back a budget that another has used up
        interpreter_budget = interpreter_budget - steps if steps < interpreter_budget else 0
        _postponing_budget = max(_postponing_budget - steps, 0)


@contextmanager
def postponing() -> Iterator[set[Specialisation]]:
    """Interpret the kernels that are not on disk, for as long as that is quicker than compiling
    them. Gives the set in which they are collected."""
    global _postponing_budget, _postponed
    _postponing_budget, _postponed = _COMPILING_STEPS, set()
    try:
        yield _postponed
    finally:
        _postponing_budget = 0


def _charge_unannounced(arguments: tuple[object, ...]) -> None:
    if _interpreted_seconds > _COMPILING_SECONDS or _holds_large_array(arguments):
        choose_engine(max(_LOADING_STEPS, _COMPILING_STEPS))
    elif _interpreted_seconds > _LOADING_SECONDS:
        choose_engine(min(interpreter_budget, _LOADING_STEPS))


def _before_compiling(types: tuple[object, ...]) -> None:
    if _postponing_budget > 0:
        raise _NotOnDisk(types)


def _holds_large_array(argument: object) -> bool:
    if isinstance(argument, tuple):
        return any(map(_holds_large_array, argument))
    return isinstance(argument, np.ndarray) and argument.size > _MOST_INTERPRETED_VALUES


def _callees_of(function: Any) -> dict[str, Any]:
    found = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {
        name: value
        for name, value in found.items()
        if isinstance(value, kernel) or (isinstance(value, FunctionType) and value in _callees)
    }


@cache
def _remark_on_compiling() -> None:
    from numba.core import event

    @cache
    def remark() -> None:
        remarks.info("compiling for this machine, which takes some seconds on the first run")

    class Listener(event.Listener):  # told of compiling, and not of loading from the cache
        def on_start(self, _: Any) -> None:
            remark()

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Listener())


def _twin(function: Any) -> Any:
    import numba

    from paratope.runtime.kernel_cache import KernelCache

    _remark_on_compiling()
    namespace = function.__globals__ | {"lanes": range}
    for name, callee in _callees_of(function).items():
        if callee not in _compiled_callees:
            is_kernel = isinstance(callee, kernel)
            _compiled_callees[callee] = callee._compile() if is_kernel else _twin(callee)
        namespace[name] = _compiled_callees[callee]
    twin = FunctionType((_first_least if function is first_least else function).__code__, namespace)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    if function in _callees:
        return numba.njit(twin, no_cpython_wrapper=True, **options, **_callees[function])
    compiled = numba.njit(twin, **options)
    with suppress(RuntimeError):  # neither the package nor the home folder is writable
        compiled._cache = KernelCache(twin, _before_compiling)
    return compiled
