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

_AXES = (("lat|latitude", "lon|lng|long|longitude"), ("x", "y", "z"), ("x", "y"))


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
    from paratope.files.tables.rows import as_text, cell_texts

    if (
        not (declared_format(file) or options.separator)
        and split_sample(file.sample, options).width < 2
    ):
        options = replace(options, separator=" ")
    table = TableFile(file, options)
    id, axes = id and table.find(id), list(map(table.find, columns)) or _named_axes(table.names)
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
    if on_globe := _named_axes(axes, _AXES[:1]):
        axes, metric = on_globe if len(axes) == 2 else axes, metric or "great-circle"
    try:
        cities = from_points(frame.select(axes).to_numpy(), metric := metric or "euclidean")
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    remarks.info(
        "%s: read %s at %s, with %s distances",
        *(file.name, counted(len(cities), "row"), ", ".join(map(repr, axes)), metric),
    )
    others = [name for name in frame.columns if name not in axes and frame[name].count()]
    worded = [name for name in others if as_text(frame[name]).str.contains(r"\p{L}").all()]
    others = (
        others if len(others) == 1 else [n for n in worded if not frame[n].is_duplicated().any()]
    )
    id = id or next(iter(others), None)
    names = cell_texts(rows.frame[id]) if id else None
    return replace(cities, names=names, title=file.path.stem)


def _named_axes(names: Sequence[str], choices: Sequence[Sequence[str]] = _AXES) -> list[str]:
    words = {name: " ".join(re.findall("[a-z]+", name.lower())) for name in names}
    for patterns in choices:
        found = [[n for n in names if re.search(rf"\b({p})\b", words[n])] for p in patterns]
        if all(len(matches) == 1 for matches in found):
            return [matches[0] for matches in found]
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
