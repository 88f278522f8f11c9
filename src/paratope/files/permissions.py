"""Who may read a file that is derived from others: no one who may not read them all."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple


class _Barrier(NamedTuple):
    """A file or folder that is closed to someone."""

    #: The group that may pass, if one may.
    group: int | None
    #: Of a folder, which shields a derived file below it as well.
    folder: Path | None = None


_barriers = ContextVar("barriers", default=frozenset[_Barrier]())


@contextmanager
def derived_from(inputs: Iterable[tuple[str, os.stat_result]]) -> Iterator[None]:
    """Within this, `allowed_mode` heeds these files, given by their real paths and status."""
    barriers, parents = set[_Barrier | None](), set[str]()
    for path, status in inputs:
        if stat.S_ISREG(status.st_mode):
            barriers.add(_barrier(status, stat.S_IRGRP, stat.S_IROTH))
            parents.add(os.path.dirname(path))  # noqa: PTH120, as pathlib is slow on many files
        else:  # nothing says who may read what comes through a pipe
            barriers.add(_Barrier(None))
    for folder in {above for parent in map(Path, parents) for above in (parent, *parent.parents)}:
        with suppress(OSError):  # an open file may have lost its folder, or lie in a closed one
            barriers.add(_barrier(folder.stat(), stat.S_IXGRP, stat.S_IXOTH, folder))
    token = _barriers.set(frozenset(filter(None, barriers)))
    try:
        yield
    finally:
        _barriers.reset(token)


def allowed_mode(mode: int, group: int, path: Path) -> int:
    """What may stay of `mode`, for a file of this `group` at this real `path`."""
    for barrier in _barriers.get():
        if barrier.folder not in path.parents:
            mode &= stat.S_IRWXU | (stat.S_IRWXG if barrier.group == group else 0)
    return mode


def _barrier(
    status: os.stat_result, for_group: int, for_others: int, folder: Path | None = None
) -> _Barrier | None:
    if not status.st_mode & for_group:
        return _Barrier(None, folder)
    return None if status.st_mode & for_others else _Barrier(status.st_gid, folder)
