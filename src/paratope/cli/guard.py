"""What all commands do about the files that they name, so that none is lost or exposed."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from os.path import realpath
from pathlib import Path

from paratope.cli.options import Options, Results, Role
from paratope.cli.process import ending_after
from paratope.files.atomic import (
    atomic_write,
    is_stream,
    output_name,
    remove_temporary_files,
    sole_writer,
)
from paratope.files.permissions import derived_from
from paratope.files.text import naming
from paratope.runtime.errors import InputError


@contextmanager
def guarding_files(options: Options) -> Iterator[None]:
    """Refuse outputs that would fail or do harm, before the job starts, and protect the rest."""
    inputs = options.files(Role.INPUT)
    outputs = options.files(Role.RESULT, Role.MODEL, Role.STATE)
    if inputs.count("-") > 1:
        raise InputError("standard input can stand for one file only")
    read = [file for name in inputs for file in _files_of(name)]
    _check_apart(outputs, [status for _, status in read])
    _check_fitting(options)
    folders = [name for name in inputs if name != "-" and _is_folder(name)]
    files = [output for output in outputs if not is_stream(output)]
    for file in files:
        _check_outside(file, folders)
    with ExitStack() as stack:
        if files:
            stack.enter_context(ending_after(remove_temporary_files))
        for state in options.files(Role.STATE):
            stack.enter_context(sole_writer(state))
            read += _files_of(state)
        stack.enter_context(derived_from(read))
        yield


def is_file(name: str) -> bool:
    """Pipes count. Unlike pathlib, this takes any name, however long or odd."""
    return os.path.exists(name) and not _is_folder(name)  # noqa: PTH110


def _is_folder(name: str) -> bool:
    return os.path.isdir(name)  # noqa: PTH112


def _files_of(name: str) -> Iterator[tuple[str, os.stat_result]]:
    """The real path and the status of an input, or of each file that is read of a folder."""
    with suppress(OSError):  # whatever reads it says what is wrong
        if name == "-":
            yield realpath("/dev/stdin"), os.fstat(sys.stdin.fileno() if sys.stdin else 0)
        elif not _is_folder(name):
            yield realpath(name), Path(name).stat()
        else:
            for entry in [e for e in os.scandir(realpath(name)) if not e.name.startswith(".")]:
                if entry.is_file(follow_symlinks=False):
                    yield entry.path, entry.stat()
                elif entry.is_dir(follow_symlinks=False) or is_file(entry.path):
                    yield from _files_of(entry.path)


def _check_apart(outputs: list[str], inputs: list[os.stat_result]) -> None:
    # A terminal or a socket may well be both input and output.
    read = {_identity(s) for s in inputs if stat.S_ISREG(s.st_mode) or stat.S_ISFIFO(s.st_mode)}
    written: dict[object, str] = {}
    for output in outputs:
        place, name = _place_of(output), output_name(output)
        if place in read:
            raise InputError(f"{name}: is an input, so it cannot take the output")
        if place in written and place != _place_of(os.devnull):
            hint = "; give the results a file with -o" if "-" in (output, written[place]) else ""
            raise InputError(f"{name}: two outputs cannot go to one file{hint}")
        written[place] = output


def _identity(status: os.stat_result) -> object:
    return status.st_dev, status.st_ino


def _place_of(output: str) -> object:
    """What is the same for all names of one file, whether it exists or not."""
    if output == "-" and sys.stdout is None:
        raise InputError("standard output is closed")
    with naming(output_name(output)):
        if output == "-":
            return _identity(os.fstat(1))
        if Path(output).is_dir() or output.endswith(os.sep):
            raise InputError(f"{output or repr('')}: names a folder, where a file is needed")
        if is_stream(output) or Path(output).exists():
            return _identity(Path(output).stat())
        path = Path(output).resolve()
        return _identity(path.parent.stat()), path.name


def _check_fitting(options: Options) -> None:
    for state in options.files(Role.STATE):
        if is_stream(state):
            raise InputError(f"{output_name(state)}: --state needs a file that can be read again")
    for model in options.files(Role.MODEL):
        if model == "-" or Path(model).is_char_device():
            with atomic_write(model) as device:
                if device.isatty():
                    raise InputError("a model is not text, so send it to a file or a pipe")
    # Taken for a flag, --report would swallow the name of a data file, and replace that.
    if isinstance(options, Results) and (page := options.report) and not is_stream(page):
        is_named_so = page.lower().endswith((".html", ".htm"))
        if is_file(page) and not is_named_so:
            raise InputError(f"{page}: --report takes the name of a page, such as report.html")


def _check_outside(file: str, folders: list[str]) -> None:
    """A file in an input folder would be read as data, in this run or the next."""
    for home in (Path(file).parent.resolve(), Path(file).resolve().parent):
        for folder in folders:
            if home.is_relative_to(realpath(folder)):
                raise InputError(f"{file}: lies in the input folder {folder}; write it elsewhere")
