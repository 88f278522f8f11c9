"""The option --plot."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from paratope.files.atomic import atomic_write
from paratope.report.figures import picture
from paratope.runtime.errors import InputError

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


def check_plot(path: str | None) -> None:
    if path and Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: the name of a plot must end in one of {', '.join(_SUFFIXES)}")


def write_plot(path: str, draw: Callable[[Any], Any], size: tuple[float, float]) -> None:
    content = picture(draw, size, Path(path).suffix[1:].lower())
    with atomic_write(path) as file:
        file.write(content)
