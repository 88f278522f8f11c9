"""Chunked work, shared out to threads, or to wherever joblib's active backend says.

Kernels are serial and release the GIL, so threads are enough. Numba's own `prange` is not used:
it aborts the process under threads or after a fork, depending on its threading layer.
"""

import copy
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from functools import cache, partial
from numbers import Integral
from typing import Any, TypeVar

from paratope.runtime import kernels
from paratope.runtime.errors import InputError
from paratope.runtime.progress import tracked

Part = TypeVar("Part")
Result = TypeVar("Result")


def chunks(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into slices. There is always one, so that results keep their shape."""
    size = max(size, 1)
    return [slice(low, min(low + size, count)) for low in range(0, max(count, 1), size)]


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of threads, or -1 for all; not {n_jobs!r}")


def parallel_map(
    work: Callable[[Part], Result], parts: Sequence[Part], n_jobs: int | None, stage: str = ""
) -> list[Result]:
    """``[work(part) for part in parts]``, by `n_jobs` workers. A `stage` gets its progress."""
    results = parallel_imap(work, parts, n_jobs)
    return list(tracked(stage, results, len(parts)) if stage else results)


def parallel_imap(
    work: Callable[[Part], Result], parts: Sequence[Part], n_jobs: int | None
) -> Iterator[Result]:
    """The results in order, of which only a few for each worker are made before they are taken."""
    backend = _chosen_backend()
    if hasattr(backend, "client") and n_jobs != 1:
        client = backend.client
        # As a task's result, `work` goes to each worker once, and is made again if they all die.
        shared = client.submit(copy.copy, _Parcel(_on_this_engine(work)), pure=False)
        submit = partial(client.submit, _apply, shared, pure=False)
        ahead = 4 * max(backend.effective_n_jobs(-1), 1)
        with backend.retrieval_context():  # on a worker, this frees its place while it waits
            yield from _in_order(submit, map(_Parcel, parts), ahead)
    elif len(parts) < 2 or n_jobs == 1:
        yield from map(work, parts)
    elif backend is not None:
        from joblib import Parallel, delayed, wrap_non_picklable_objects
        from joblib.parallel import MultiprocessingBackend

        work = _on_this_engine(work)
        if isinstance(backend, MultiprocessingBackend):  # whose plain pickle refuses closures
            work = wrap_non_picklable_objects(work)
        yield from Parallel(n_jobs)(map(delayed(work), parts))
    else:
        with _threads(n_jobs) as pool:
            yield from _in_order(partial(pool.submit, work), parts, 8 * _count(n_jobs))


@contextmanager
def thread_pool(n_jobs: int | None) -> Iterator[Callable[..., Iterable[Any]]]:
    """A `map` on this machine, for rounds of work that take milliseconds or change their
    arguments."""
    with _threads(n_jobs) as pool:
        yield map if _count(n_jobs) == 1 else pool.map


def serial_blas() -> AbstractContextManager[object]:
    """For matrix products on our threads, with which BLAS's own would only contend."""
    return _native_pools().limit(limits=1, user_api="blas")


@cache
def _native_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def read_ahead(parts: Iterator[Part]) -> Iterator[Part]:
    """The same parts, each made on another thread while the caller works on the one before."""
    from concurrent.futures import ThreadPoolExecutor

    if _chosen_backend() is not None:  # which another thread would not see
        yield from parts
        return
    pool = ThreadPoolExecutor(1)
    advance = partial(copy_context().run, lambda: next(parts, None))
    try:
        coming = pool.submit(advance)
        while (part := coming.result()) is not None:
            coming = pool.submit(advance)
            yield part
    finally:
        pool.shutdown(wait=False)


def _on_this_engine(work: Callable[[Part], Result]) -> Callable[[Part], Result]:
    """Another process has not heard how large the job is."""
    return work if kernels.interpreter_budget > 0 else partial(_compiled, work)


def _compiled(work: Callable[[Part], Result], part: Part) -> Result:
    kernels.choose_engine(math.inf)
    return work(part)


def _chosen_backend() -> Any:
    """That of `joblib.parallel_config`. joblib is slow to load, and without it there is none."""
    if "joblib.parallel" not in sys.modules:
        return None
    from joblib.parallel import ThreadingBackend, get_active_backend

    backend, n_jobs = get_active_backend(prefer="threads")
    return None if isinstance(backend, ThreadingBackend) and n_jobs in (None, 1) else backend


def _count(n_jobs: int | None) -> int:
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max((cores or 1) + 1 + n_jobs, 1)


@contextmanager
def _threads(n_jobs: int | None) -> Iterator[Any]:
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_count(n_jobs))
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _in_order(submit: Callable[[Any], Any], parts: Iterable[Any], ahead: int) -> Iterator[Any]:
    futures: deque[Any] = deque()
    for part in parts:
        futures.append(submit(part))
        if len(futures) > ahead:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


class _Parcel:
    """Dask would search a list or a tuple for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _apply(work: _Parcel, part: _Parcel) -> Any:
    return work.content(part.content)
