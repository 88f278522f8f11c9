"""One way to read the columns of an array, a pandas frame or a polars frame.

Neither frame library is imported here: a frame brings its own.
"""

import unicodedata
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

NUMBER, DATE, TEXT = "number", "date", "text"
#: In lower case. The marks of the second kind mean "missing" only among numbers or dates.
MISSING_MARKS = ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>")
MISSING_NUMBER_MARKS = (*MISSING_MARKS, "-", "--", ".", "none", "nat")


class Cells(NamedTuple):
    """One column. Numbers and dates (seconds since 1970) are floats, with NaN for missing.

    Other cells are indices into `distinct`, with -1 for missing.
    """

    kind: str | None
    values: Array
    distinct: list[Any] | None = None


class Frame:
    def __init__(self, table: Any) -> None:
        self._library = "numpy"
        if hasattr(table, "iloc") and table.ndim == 2:
            self._library = "pandas"
            if set(table.columns) == set(range(table.shape[1])):  # numbers are positions
                table = table[list(range(table.shape[1]))]
        elif hasattr(table, "to_series") and is_frame(table):
            self._library = "polars"
        if self._library == "numpy":
            table = _as_matrix(table)
        self._table = table
        self.rows, self.width = table.shape
        labels = list(getattr(table, "columns", ()))
        #: None where columns are known by position only.
        self.names = labels if labels and all(isinstance(name, str) for name in labels) else None

    def __getitem__(self, part: slice) -> "Frame":
        return Frame(self._table.iloc[part] if self._library == "pandas" else self._table[part])

    @property
    def matrix(self) -> Array:
        return np.asarray(self._table)

    def cells(self, index: int) -> Cells:
        if self._library == "polars":
            return _polars_cells(self._table.to_series(index))
        if self._library == "pandas":
            return _pandas_cells(self._table.iloc[:, index])
        return _array_cells(self._table[:, index])


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns") and hasattr(table, "shape")


def _as_matrix(table: Any) -> Array:
    try:
        matrix = np.asarray(table)
    except ValueError:
        raise InputError("the rows of the table differ in length") from None
    if matrix.ndim != 2:
        raise InputError(f"expected a table of rows and columns, not an array of {matrix.shape}")
    return matrix


def _array_cells(column: Array) -> Cells:
    if column.dtype.kind in "biuf":
        return Cells(NUMBER, column.astype(np.float64))
    if column.dtype.kind in "Mm":
        since = column - np.datetime64(0, "s") if column.dtype.kind == "M" else column
        return Cells(DATE if column.dtype.kind == "M" else NUMBER, since / np.timedelta64(1, "s"))
    numbers: dict[Any, int] = {}
    try:
        codes = [numbers.setdefault(cell, len(numbers)) for cell in column.tolist()]
    except TypeError as error:
        raise TypeError(
            f"each cell of the argument must be a string or a number ({error})"
        ) from None
    return Cells(None, np.array(codes, np.int64), list(numbers))


def _pandas_cells(column: Any) -> Cells:
    if column.dtype.kind in "biuf":
        return Cells(NUMBER, column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind in "Mm":
        has_zone = getattr(column.dtype, "tz", None) is not None
        return _array_cells((column.dt.tz_convert(None) if has_zone else column).to_numpy())
    try:
        codes, distinct = column.factorize()
    except TypeError:
        raise InputError(
            f"column {column.name!r} holds lists or the like, not single values"
        ) from None
    return Cells(TEXT if column.dtype.name == "category" else None, codes, list(distinct))


def _polars_cells(column: Any) -> Cells:
    import polars as pl

    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return Cells(NUMBER, column.cast(pl.Float64).to_numpy())
    if column.dtype == pl.Time:
        return Cells(NUMBER, column.cast(pl.Int64).cast(pl.Float64).to_numpy() / 1e9)
    if column.dtype.is_temporal():
        return _array_cells(column.to_numpy())
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise InputError(f"column {column.name!r} holds {column.dtype}, not single values")
    text = column.cast(pl.String)
    distinct = text.drop_nulls().unique(maintain_order=True)
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return Cells(None if column.dtype == pl.String else TEXT, codes, distinct.to_list())


def category_name(value: Any) -> str | None:
    """A cell as the name of a category; None if it is missing."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    text = unicodedata.normalize("NFC", " ".join(str(value).split()))
    return None if value is None or text.lower() in MISSING_MARKS else text


def as_float(value: Any, kind: str) -> float:
    """A cell as a number or a date; NaN if it is missing. Raises ValueError if it is neither."""
    text = str(value).strip().lower()
    if text in MISSING_NUMBER_MARKS:
        return np.nan
    if kind == NUMBER:
        return float(text == "true") if text in ("true", "false") else float(value)
    moment = datetime.fromisoformat(text.upper())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
