"""Checks on the files that a command names, made before it starts."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from paratope.cli.options import Options, Results, Role
from paratope.runtime.errors import InputError


@contextmanager
def guarding_files(options: Options) -> Iterator[None]:
    protect_inputs(options)
    yield


def protect_inputs(options: Options) -> None:
    inputs, outputs = options.files(Role.INPUT), options.files(Role.RESULT, Role.MODEL, Role.STATE)
    if inputs.count("-") > 1:
        raise InputError("standard input can stand for one file only")
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise InputError("two results cannot go to one file")
    for output in outputs:  # so that a mistyped folder does not wait for the whole job
        if not os.path.isdir(os.path.dirname(output) or "."):  # noqa: PTH112, PTH120
            raise InputError(f"{output}: No such file or directory")
    for output in filter(is_file, outputs):
        sources = [os.fstat(sys.stdin.fileno())] if "-" in inputs else []
        sources += [Path(name).stat() for name in inputs if name and is_file(name)]
        if Path(output).is_file() and any(
            os.path.samestat(Path(output).stat(), s) for s in sources
        ):
            raise InputError(f"{output}: is an input, so it cannot take the output")
    # Taken for a flag, --report would swallow the name of a data file, and replace that.
    if (
        isinstance(options, Results)
        and (page := options.report)
        and is_file(page)
        and not page.lower().endswith((".html", ".htm"))
    ):
        raise InputError(f"{page}: --report takes the name of a page, such as report.html")


def is_file(name: str) -> bool:
    """Pipes count. Unlike pathlib, this takes any name, however long or odd."""
    return os.path.exists(name) and not os.path.isdir(name)  # noqa: PTH110, PTH112
