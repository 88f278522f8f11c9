"""Axes to draw on, and figures as files."""

import io
import warnings
from collections.abc import Callable
from typing import Any


def axes_or_new(ax: Any, size: tuple[float, float]) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def picture(draw: Callable[[Any], Any], size: tuple[float, float], format: str) -> bytes:
    """What `draw` puts on new axes. This needs no screen, and leaves pyplot alone."""
    from matplotlib.figure import Figure

    figure, file = Figure(size, layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # it draws a box instead
        draw(figure.add_subplot())
        figure.savefig(file, format=format, dpi=150)
    return file.getvalue()
