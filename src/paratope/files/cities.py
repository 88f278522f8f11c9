"""Cities from a file: TSPLIB's, or a table of coordinates."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from paratope.data.encoding import name_words
from paratope.files import tsplib
from paratope.files.tables.dialect import split_sample
from paratope.files.tables.formats import declared_format
from paratope.files.tables.options import TableOptions
from paratope.files.text import PathLike, Source
from paratope.optimize.tours.cities import Cities, from_points
from paratope.runtime.errors import InputError, counted, remarks

if TYPE_CHECKING:
    import polars as pl

_GLOBE = ("lat|latitude", "lon|lng|long|longitude")
_AXES = (_GLOBE, ("x", "y", "z"), ("x", "y"))


def read_cities(
    path: PathLike,
    *,
    columns: Sequence[str] = (),
    metric: str | None = None,
    id: str | None = None,
) -> Cities:
    """Read a TSPLIB problem, or a table with a row for each city.

    Parameters
    ----------
    columns
        The table's coordinates. By default they are its latitude and longitude, its x, y and z, or
        its only two columns of numbers.
    metric
        For a table, as in `solve_tsp`. By default it follows from the names of the columns.
    id
        The column that names the cities; by default, the only other one, or the first with distinct
        words.
    """
    return cities_in(Source(path), TableOptions(), columns, metric, id)


def cities_in(
    file: Source, options: TableOptions, columns: Sequence[str], metric: str | None, id: str | None
) -> Cities:
    if tsplib.is_tsplib(file):
        if columns or metric or id:
            raise InputError(f"{file.name}: a TSPLIB file has no columns, and has its own metric")
        return tsplib.read_problem(file)
    from paratope.files.tables.reading import TableFile  # loads polars
    from paratope.files.tables.rows import cell_texts

    is_declared = declared_format(file) or options.separator
    if not is_declared and split_sample(file.sample, options).width < 2:
        options = replace(options, separator=" ")
    table = TableFile(file, options)
    id, axes = id and table.find(id), list(map(table.find, columns)) or _named_axes(table.names)
    if len(set(axes)) < len(axes):
        raise InputError(f"{file.name}: a column is named twice among the coordinates")
    rows = table.read([name for name in table.names if name == id or (axes and name not in axes)])
    frame = rows.frame
    axes = axes or _only_axes(file.name, frame.drop(id or []))
    if not frame.height:
        raise InputError(f"{file.name}: has no cities")
    for axis in axes:
        if frame[axis].null_count():
            raise rows.error(frame[axis].is_null().arg_true()[0], f"column {axis!r} has no value")
        if not frame[axis].dtype.is_numeric():
            is_word = frame[axis].cast(str).cast(float, strict=False).is_null()
            raise rows.error(is_word.arg_max() or 0, f"column {axis!r} must hold numbers")
    axes, metric = _axes_and_metric(axes, metric)
    try:
        cities = from_points(frame.select(axes).to_numpy(), metric)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    remarks.info(
        "%s: read %s at %s, with %s distances",
        *(file.name, counted(len(cities), "row"), ", ".join(map(repr, axes)), metric),
    )
    id = id or _naming_column(frame.drop(axes))
    return replace(cities, names=cell_texts(frame[id]) if id else None, title=file.path.stem)


def _axes_and_metric(axes: list[str], metric: str | None) -> tuple[list[str], str]:
    """On the globe the latitude comes first, whichever of the columns it is."""
    on_globe = _named_axes(axes, [_GLOBE])
    metric = metric or ("great-circle" if on_globe else "euclidean")
    if metric == "great-circle":  # maps call the longitude x
        on_globe = on_globe or _named_axes(axes, [("y", "x")])
    return on_globe if len(on_globe) == len(axes) else axes, metric


def _naming_column(others: "pl.DataFrame") -> str | None:
    """The only column that is not empty, or else the first with distinct words."""
    from paratope.files.tables.rows import as_text

    filled = [column for column in others if column.count()]
    if len(filled) == 1:
        return filled[0].name
    for column in filled:
        if as_text(column).str.contains(r"\p{L}").all() and not column.is_duplicated().any():
            return column.name
    return None


def _named_axes(names: Sequence[str], choices: Sequence[Sequence[str]] = _AXES) -> list[str]:
    """The columns for the first of `choices` in which each pattern is a word of just one name."""
    words = {name: re.findall("[a-z]+", " ".join(name_words(name))) for name in names}
    for patterns in choices:
        found = [
            [name for name in names if any(re.fullmatch(pattern, word) for word in words[name])]
            for pattern in patterns
        ]
        axes = [matches[0] for matches in found if len(matches) == 1]
        if len(set(axes)) == len(patterns):
            return axes
    return []


def _only_axes(name: str, frame: "pl.DataFrame") -> list[str]:
    axes = [column.name for column in frame if column.dtype.is_numeric()]
    axes = [axis for axis in axes if "id" not in name_words(axis)]
    if len(axes) == 3 and (np.diff(frame[axes[0]].to_numpy()) == 1).all():  # row numbers
        return axes[1:]
    if len(axes) != 2:
        raise InputError(
            f"{name}: name the coordinates with --columns; it has {', '.join(frame.columns)}"
        )
    return axes
