"""Chunked work, shared out by joblib.

Kernels are serial and release the GIL, so threads are enough. Numba's own `prange` is not used:
it aborts the process under threads or after a fork, depending on its threading layer.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, TypeVar

from paratope.runtime.errors import InputError

Part = TypeVar("Part")
Result = TypeVar("Result")


def chunks(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into slices. There is always one, so that results keep their shape."""
    size = max(size, 1)
    return [slice(low, min(low + size, count)) for low in range(0, max(count, 1), size)]


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of threads, or -1 for all; not {n_jobs!r}")


def share_out(
    work: Callable[[Part], Result], parts: Sequence[Part], n_jobs: int | None
) -> list[Result]:
    """``[work(part) for part in parts]``, on `n_jobs` threads."""
    if len(parts) <= 2 or n_jobs == 1:  # too little work to repay starting a pool
        return [work(part) for part in parts]
    from joblib import Parallel, delayed

    pool = Parallel(n_jobs=n_jobs, prefer="threads", pre_dispatch="all")
    return pool(delayed(work)(part) for part in parts)


@contextmanager
def thread_pool(n_jobs: int | None) -> Iterator[Callable[..., Iterable[Any]]]:
    """A `map` for rounds of work that take milliseconds, which joblib would spend asleep."""
    if n_jobs in (None, 1):
        yield map
        return
    from concurrent.futures import ThreadPoolExecutor

    from joblib import effective_n_jobs

    with ThreadPoolExecutor(effective_n_jobs(n_jobs)) as pool:
        yield pool.map


def read_ahead(parts: Iterator[Part]) -> Iterator[Part]:
    """The same parts, each made on another thread while the caller works on the one before."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    try:
        coming = pool.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = pool.submit(next, parts, None)
            yield part
    finally:
        pool.shutdown(wait=False)
