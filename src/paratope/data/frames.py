"""One way to read the columns of an array, a pandas or polars frame, or an Arrow table.

No frame library is imported until a frame comes.
"""

import unicodedata
from collections.abc import Sequence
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

    Other cells are indices into `distinct`, with -1 for missing. Their `kind` is TEXT if the column
    is declared categorical, and otherwise None.
    """

    kind: str | None
    values: Array
    distinct: list[Any] | None = None
    #: Booleans and integers as they came, since a float cannot tell large integers apart.
    exact: Array | None = None


class Frame:
    #: None where columns are known by position only.
    names: Sequence[str] | None = None

    def __init__(self, table: Any) -> None:
        table = in_memory(table)
        if hasattr(table, "iloc") and table.ndim == 2:
            self._library = "pandas"
            if set(table.columns) == set(range(table.shape[1])):  # these labels are positions
                table = table[list(range(table.shape[1]))]
            else:
                self.names = list(map(str, table.columns))
        elif hasattr(table, "to_series") and is_frame(table):
            self._library, self.names = "polars", table.columns or None
        else:
            self._library, table = "numpy", _as_matrix(table)
        self._table = table
        self.rows: int = table.shape[0]
        self.width: int = table.shape[1]

    def __getitem__(self, part: slice | Array) -> "Frame":
        return Frame(self._table.iloc[part] if self._library == "pandas" else self._table[part])

    def with_empty_columns(self, names: Sequence[str]) -> "Frame":
        """For a frame whose columns have names."""
        if self._library == "pandas":
            return Frame(self._table.reindex(columns=[*self._table.columns, *names]))
        return Frame(self._table.with_columns(**dict.fromkeys(names)))

    @property
    def matrix(self) -> Array:
        return np.asarray(self._table)

    def cells(self, position: int) -> Cells:
        if self._library == "polars":
            return _polars_cells(self._table.to_series(position))
        if self._library == "pandas":
            return _pandas_cells(self._table.iloc[:, position])
        return _array_cells(self._table[:, position])

    def column(self, position: int) -> list[object]:
        """The cells as the caller has them, to show to a person."""
        if self._library == "polars":
            return list(self._table.to_series(position).to_list())
        table = self._table.iloc if self._library == "pandas" else self._table
        return list(table[:, position].tolist())


def is_frame(table: object) -> bool:
    return hasattr(table, "columns") and hasattr(table, "shape")


def in_memory(data: Any) -> Any:
    """A lazy frame or an Arrow table as a polars frame, and an Arrow array as a polars series."""
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        return data.collect()
    if type(data).__module__.startswith("pyarrow"):
        import polars as pl

        try:
            return pl.DataFrame(data) if hasattr(data, "schema") else pl.Series(data)
        except (pl.exceptions.PolarsError, TypeError) as error:
            raise InputError(f"the Arrow data cannot be read: {error}") from None
    return data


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
        exact = None if column.dtype.kind == "f" else column
        return Cells(NUMBER, column.astype(np.float64), None, exact)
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
        exact = None
        if column.dtype.kind != "f":
            dtype = np.dtype(column.dtype.kind + "8" if column.dtype.kind != "b" else bool)
            exact = column.to_numpy(dtype, na_value=dtype.type(0))
        return Cells(NUMBER, column.to_numpy(np.float64, na_value=np.nan), None, exact)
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


def _polars_cells(named: Any) -> Cells:
    import polars as pl

    column, dtype = named.alias(""), named.dtype  # polars takes a name like ^b$ for a pattern
    is_exact = dtype.is_integer() or dtype == pl.Boolean
    is_huge = str(dtype).endswith("Int128")  # NumPy has no such type, so these go as text
    if (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)) and not is_huge:
        exact = None
        if is_exact:
            exact = (column.fill_null(strategy="zero") if column.has_nulls() else column).to_numpy()
        return Cells(NUMBER, column.cast(pl.Float64).to_numpy(), None, exact)
    if dtype == pl.Time:
        return Cells(NUMBER, column.cast(pl.Int64).cast(pl.Float64).to_numpy() / 1e9)
    if dtype.is_temporal():
        return _array_cells(column.to_numpy())
    is_declared = dtype in (pl.Categorical, pl.Enum)
    if not (is_declared or is_huge or dtype == pl.String):
        raise InputError(
            f"column {named.name!r} holds {dtype}, not single values; it must be ignored"
        )
    text = column.cast(pl.String)
    distinct = text.drop_nulls().unique(maintain_order=True)
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return Cells(TEXT if is_declared else None, codes, distinct.to_list())


def category_name(value: object, marks: Sequence[str] = MISSING_MARKS) -> str | None:
    """A cell as the name of a category; None if it is missing, or is text with one of `marks`."""
    if not isinstance(value, str):
        marks = (*MISSING_MARKS, "none")
        if isinstance(value, float | np.floating) and float(value).is_integer():
            value = int(value)
    text = unicodedata.normalize("NFC", " ".join(str(value).split()))
    return None if text.lower() in marks else text


def as_float(value: Any, kind: str) -> float:
    """A cell as a number or a date; NaN if it is missing. Raises ValueError if it is neither."""
    text = str(value).strip().lower()
    if text in MISSING_NUMBER_MARKS:
        return np.nan
    if kind == NUMBER:
        return float(text == "true") if text in ("true", "false") else float(value)
    moment = datetime.fromisoformat(text.upper())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
