"""Compiled kernels on disk. A file that is stale, damaged or not writable only costs a compilation.

Numba finds the folder, and turns machine code into data and back. Its own files will not do: it
raises on a damaged one, runs whatever code still unpickles, and watches only the kernel's own
file, though callees, constants and record types from other files are compiled in.
"""

import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (paratope[\w.]*) import", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(FunctionCache):
    def __init__(self, function: Any, on_miss: Callable[[Any], None]) -> None:
        super().__init__(function)
        self._on_miss = on_miss
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _CheckedFiles(stem, source_digest(Path(function.__code__.co_filename)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports all that compiling needs, SciPy's linear algebra too,
        # which takes twice as long as the rest of its start. Machine code only needs the runtime.
        rtsys.initialize(context)
        compiled = self._load_overload(signature, context)
        if compiled is None:
            self._on_miss(signature)
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _CheckedFiles:
    """A file for each key, which is the types of the arguments and the processor. Its checksum
    covers the source too, so one test refuses what is stale, damaged or half written."""

    def __init__(self, stem: Path, source: bytes) -> None:
        self._stem = stem
        self._origin = source + f"{numba.__version__} {np.__version__}".encode()

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == self._checksum(pickled):
                saved_key, compiled = pickle.loads(pickled)
                return compiled if saved_key == key else None
        return None

    def save(self, key: Any, compiled: Any) -> None:
        path, pickled = self._path(key), dumps((key, compiled))
        path.unlink(missing_ok=True)  # it may be another user's
        path.write_bytes(self._checksum(pickled) + pickled)

    def _checksum(self, pickled: bytes) -> bytes:
        return hashlib.sha256(self._origin + pickled).digest()

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.kernel")


@cache
def source_digest(module: Path) -> bytes:
    """Of a module, and of every module of the package that it imports, directly or not."""
    modules = [module]
    for path in modules:
        modules += [found for found in _imported_by(path) if found not in modules]
    return hashlib.sha256(b"".join(path.read_bytes() for path in modules)).digest()


@cache
def _imported_by(module: Path) -> list[Path]:
    """An import from a folder counts as one of all its modules."""
    paths = (
        _ROOT.joinpath(*name.decode().split(".")) for name in _IMPORT.findall(module.read_bytes())
    )
    return [
        found
        for path in paths
        for found in (sorted(path.glob("*.py")) if path.is_dir() else [path.with_suffix(".py")])
    ]
