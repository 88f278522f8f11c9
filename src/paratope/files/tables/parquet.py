"""Parquet files. pyarrow reads them, because polars aborts the process on some damaged ones."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from paratope.files.tables.rows import MAX_NESTING, Rows, check_width
from paratope.files.text import Source
from paratope.runtime.errors import InputError
from paratope.runtime.progress import report

_CELLS_PER_BATCH = 1 << 22
#: What pandas and Dask call an index that has no name.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def parquet_rows(source: Source) -> Iterator[Rows]:
    """There is at least one batch, so that a file without rows still has its columns."""
    is_plain_file = source.path.is_file() and source.path.suffix.lower() != ".gz"
    is_plain_file &= not source.is_standard_input
    content = None if is_plain_file else source.content()
    try:
        with pa.OSFile(str(source.path)) if content is None else pa.BufferReader(content) as file:
            yield from _rows(file, source.name)
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{source.name}: a damaged Parquet file, or too large to unpack") from None
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{source.name}: a damaged Parquet file ({cause})") from None


def _rows(file: pa.NativeFile, name: str) -> Iterator[Rows]:
    table = pq.ParquetFile(
        file,
        pre_buffer=False,
        buffer_size=1 << 16,
        coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's 9999-12-31 overflows
        page_checksum_verification=True,
    )
    count, width, done = table.metadata.num_rows, table.metadata.num_columns, 0
    check_width(name, width)
    for batch in table.iter_batches(_CELLS_PER_BATCH // max(width, 1)):
        batch.validate(full=True)  # polars takes the buffers on trust
        frame = _frame(batch.schema.names, batch.columns, name)
        yield Rows(frame, name, np.arange(len(batch)) + done + 1, "row")
        done += len(batch)
        report(name, done / max(count, done, 1))
    if done != count:
        raise ValueError(f"it should have {count:,} rows, and has {done:,}")
    if not done:
        schema = table.schema_arrow
        frame = _frame(schema.names, [pa.nulls(0, field.type) for field in schema], name)
        yield Rows(frame, name, np.arange(0), "row")


def _frame(names: list[str], arrays: list[pa.Array], file: str) -> pl.DataFrame:
    """Each field of a struct gets its own column, named by its path."""
    columns: dict[str, pl.Series] = {}

    def add(path: str, array: pa.Array, depth: int) -> None:
        if depth > MAX_NESTING:
            raise InputError(f"{file}: objects nest past the limit of {MAX_NESTING} levels")
        if types.is_struct(getattr(array.type, "storage_type", array.type)):
            array = getattr(array, "storage", array)
            for field, part in zip(array.type, array.flatten(), strict=True):
                add(f"{path}.{field.name}", part, depth + 1)
        elif path in columns:
            raise InputError(f"{file}: two columns are named {path!r}")
        elif not _UNNAMED_INDEX.fullmatch(path):
            columns[path] = _column(array)

    for name, array in zip(names, arrays, strict=True):
        add(name, array, 1)
    return pl.DataFrame(columns)


def _column(array: pa.Array) -> pl.Series:
    kind = array.type
    if kind == pa.uuid():
        digits = pl.Series(array.storage).bin.encode("hex")
        dashed = digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
        return dashed.cast(pl.Categorical)
    if isinstance(kind, pa.BaseExtensionType):
        return _column(array.storage)
    if types.is_dictionary(kind):
        cells = _column(array.dictionary_decode())
        return cells.cast(pl.Categorical) if cells.dtype == pl.String else cells
    if types.is_struct(kind):  # an element of a list
        parts = zip(kind, array.flatten(), strict=True)
        fields = pl.DataFrame({field.name: _column(part) for field, part in parts})
        return fields.to_struct().struct.json_encode()
    if types.is_nested(kind):
        return _lists(array)
    if types.is_decimal(kind):
        return _decimals(array)
    if types.is_timestamp(kind) or types.is_date(kind):
        return _moments(array)
    cells = pl.Series(array.cast(pa.float32()) if types.is_float16(kind) else array)
    if cells.dtype == pl.Binary:
        texts = [None if cell is None else _decoded(cell) for cell in cells.to_list()]
        return pl.Series(texts, dtype=pl.Categorical)
    return cells


def _lists(array: pa.Array) -> pl.Series:
    if types.is_map(kind := array.type):
        array = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    elements = _column(array.flatten())
    if elements.dtype == pl.List:
        elements = elements.list.join(" ")
    elif elements.dtype.is_float():
        elements = elements.cast(pl.String).str.strip_suffix(".0")
    elif elements.dtype == pl.Duration:
        elements = elements.dt.to_string()
    ends = pl.Series(array.value_lengths()).fill_null(0).cast(pl.Int64).cum_sum()
    offsets = pl.concat([pl.Series([0]), ends]).to_arrow()
    texts = elements.cast(pl.String).to_arrow()
    return pl.Series(pa.LargeListArray.from_arrays(offsets, texts, mask=array.is_null()))


def _decimals(array: pa.Array) -> pl.Series:
    """By way of their exact digits: a direct cast misses the nearest float, as in 0.35."""
    digits = pl.Series(array.cast(pa.large_string()))
    if array.type.scale:
        return digits.cast(pl.Float64)
    whole = digits.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == digits.null_count() else digits.cast(pl.Categorical)


def _moments(array: pa.Array) -> pl.Series:
    """Zones become UTC. Dates stop at the years 1 and 9999, as databases write infinite ones."""
    if getattr(array.type, "tz", None):
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))
    cells = pl.Series(array)
    unit = getattr(cells.dtype, "time_unit", "day")
    if unit == "ns":
        return cells
    tick = timedelta(microseconds={"us": 1, "ms": 1000, "day": 86_400_000_000}[unit])
    low, high = ((limit - datetime(1970, 1, 1)) // tick for limit in (datetime.min, datetime.max))
    return cells.to_physical().clip(low, high).cast(cells.dtype)


def _decoded(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeError:
        return f"0x{content.hex()}"
