"""Writing files so that a failure leaves no part of a result in them."""

import glob
import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from paratope.files.permissions import allowed_mode
from paratope.files.text import PathLike, naming
from paratope.runtime.errors import InputError, remarks

_MOST_LINKS = 40

#: The drafts and locks of this process.
_temporary_files = set[Path]()


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """The file holds either what it did before or all of the new content.

    What cannot be replaced is written in place: ``-``, an open descriptor, a pipe or a device.
    """
    with naming(output_name(path)):
        if is_stream(path):
            with io.BufferedWriter(_open_stream(path)) as stream:
                yield stream
            return
        target = Path(path).resolve()
        with _draft_of(target) as (draft, file):
            yield file
            file.flush()
            os.fsync(file.fileno())
            file.close()
            draft.replace(target)


class RecordLog:
    """A file or stream that grows by whole records."""

    def __init__(self, file: io.FileIO) -> None:
        status = os.fstat(file.fileno())
        self._file, self._is_regular = file, stat.S_ISREG(status.st_mode)
        self.is_terminal, self.was_empty = file.isatty(), not (self._is_regular and status.st_size)

    def append(self, records: bytes) -> None:
        """If the disk cannot take them all, it keeps none."""
        descriptor, written = self._file.fileno(), 0
        try:
            while written < len(records):
                written += os.write(descriptor, memoryview(records)[written:])
        except OSError:
            if written and self._is_regular:
                os.ftruncate(descriptor, os.lseek(descriptor, -written, os.SEEK_CUR))
            raise


@contextmanager
def appending(path: PathLike) -> Iterator[RecordLog]:
    with naming(output_name(path)):
        if is_stream(path):
            with _open_stream(path) as stream:
                yield RecordLog(stream)
            return
        if not Path(path).exists():
            with atomic_write(path):
                pass
        with io.FileIO(path, "a+") as file:
            status, target = os.fstat(file.fileno()), Path(path).resolve()
            if (mode := _narrowed(status, status.st_gid, target)) != stat.S_IMODE(status.st_mode):
                with naming(f"{path}: cannot be made as private as the inputs"):
                    target.chmod(mode)
            log = RecordLog(file)
            file.seek(max(status.st_size - 1, 0))
            if file.read(1) not in (b"", b"\n"):  # a crash cut the last record short
                log.append(b"\n")
            yield log


@contextmanager
def sole_writer(path: PathLike) -> Iterator[None]:
    """Keep out other processes that ask the same, and remove the drafts of killed ones."""
    if sys.platform == "win32":  # which has no such lock
        yield
        return
    import fcntl

    # The file itself cannot carry the lock, since each write replaces it.
    target = Path(path).resolve()
    lock = target.with_name(f"{_hidden_name(target)}.lock")
    with naming(path):
        file = lock.open("ab")
    with file:
        with naming(path):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Its last holder may have removed it since it was opened.
                is_held = os.path.samestat(os.fstat(file.fileno()), lock.stat())
            except (BlockingIOError, FileNotFoundError):
                is_held = False
            if not is_held:
                raise InputError(f"{path}: is in use by another process")
            for draft in target.parent.glob(
                f"{glob.escape(_hidden_name(target))}.{'[0-9a-f]' * 8}.part"
            ):
                draft.unlink()
        with _temporary(lock):
            yield


def remove_temporary_files() -> None:
    """For a process that is about to end without unwinding."""
    for path in list(_temporary_files):
        with suppress(OSError):
            path.unlink()


def output_name(path: PathLike) -> str:
    return "standard output" if path == "-" else str(path)


def is_stream(path: PathLike) -> bool:
    if _descriptor_of(path) is not None:
        return True
    try:
        return not stat.S_ISREG(Path(path).stat().st_mode)
    except FileNotFoundError:
        return False


def _descriptor_of(path: PathLike) -> int | None:
    """The number, if this output names a descriptor, as ``-`` and /dev/stdout do."""
    if path == "-":
        return 1
    link = Path(path)
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(link.parent)
        if re.fullmatch(r"(/dev|/proc/\d+(/task/\d+)?)/fd/[0-9]{1,9}", f"{folder}/{link.name}"):
            return int(link.name)
        if not link.is_symlink():
            break
        link = folder / link.readlink()
    return None


class _Stream(io.FileIO):
    """It hides its position. `zipfile` would go back to patch its headers, which >> forbids."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        raise io.UnsupportedOperation("a stream has no position")


def _open_stream(path: PathLike) -> _Stream:
    if (number := _descriptor_of(path)) is not None:
        with suppress(OSError):  # it may be a descriptor of another process
            # Opened anew, it would not share its position with the shell and the next command.
            if path == "-" or os.path.samestat(os.fstat(number), Path(path).stat()):
                return _Stream(number, "w", closefd=False)
    if path == "-":
        raise InputError("standard output is closed")
    return _Stream(path, "a")


@contextmanager
def _draft_of(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    draft = target.with_name(f"{_hidden_name(target)}.{os.urandom(4).hex()}.part")
    with _temporary(draft):
        if target.exists():
            usual = target.stat()
        else:  # a trial shows what the umask and the folder give a new file
            draft.touch(exist_ok=False)
            usual = draft.stat()
            draft.unlink()
        # It starts closed, since whoever opens a file may read on after its mode has changed.
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if draft.stat().st_gid != usual.st_gid:
                with suppress(OSError):  # only a member may give a file to a group
                    os.chown(draft, -1, usual.st_gid)
            with suppress(OSError):  # some file systems have no modes
                draft.chmod(_narrowed(usual, draft.stat().st_gid, target))
            yield draft, file


def _narrowed(usual: os.stat_result, group: int, target: Path) -> int:
    """The mode of `usual`, less what a file of this `group` may not have."""
    old = mode = stat.S_IMODE(usual.st_mode)
    if group != usual.st_gid:  # its members may have been among the others
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if (mode := allowed_mode(mode, group, target)) != old and target.exists():
        remarks.info(
            "%s: narrowing its mode from %o to %o, to keep data private", target, old, mode
        )
    return mode


@contextmanager
def _temporary(path: Path) -> Iterator[None]:
    _temporary_files.add(path)
    try:
        yield
    finally:
        _temporary_files.discard(path)
        path.unlink(missing_ok=True)


def _hidden_name(target: Path) -> str:
    """Short enough to take a suffix, as a name has at most 255 bytes."""
    return "." + os.fsencode(target.name)[:200].decode(errors="ignore")
