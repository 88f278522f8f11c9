"""Tables that are not delimited text: Excel, Parquet, JSON Lines and ARFF."""

import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import orjson
import polars as pl

from paratope.data.frames import category_name
from paratope.files.tables.delimited import delimited_rows
from paratope.files.tables.layout import TableOptions, split_by
from paratope.files.tables.rows import Rows, check_width
from paratope.files.text import Source, check_unpacked_size, lines_of
from paratope.runtime.errors import InputError, counted, remarks
from paratope.runtime.progress import report

_CELLS_PER_BATCH = 1 << 22
_MAX_SHEET_CELLS = 100_000_000
_MAX_NESTING = 16
# Python writes NaN and Infinity into JSON. As text, they are treated as they are in CSV.
_JSON = json.JSONDecoder(parse_constant={"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}.get)
_ARFF_VALUE = r"""\s*('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^%s]*)\s*"""


def workbook_rows(source: Source, options: TableOptions, known: Collection[str]) -> Iterator[Rows]:
    """A sheet may have titles and blank rows as a CSV file does, so it is read as one."""
    cells = _sheet(source, options.sheet)
    used = [index for index, column in enumerate(zip(*cells, strict=True)) if set(column) != {""}]
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([_sheet_cell(row[index]) for index in used] for row in cells)
    split = split_by("\t", lines_of(text.getvalue().lstrip("\n")))
    yield from delimited_rows(source.name, [text.getvalue()], split, options, known)


def _sheet_cell(cell: Any) -> str:
    return (
        (category_name(cell) or "") if isinstance(cell, float) else " ".join(str(cell).splitlines())
    )


def _sheet(source: Source, wanted: str | None) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(source.content())
    try:
        if source.head.startswith(b"PK"):
            with zipfile.ZipFile(content) as archive:
                check_unpacked_size(archive, source.name)
                _check_extent(archive, source.name)
            content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        names = [
            name for name in book.sheet_names if (wanted or name).casefold() == name.casefold()
        ]
        if not names:
            sheets = ", ".join(book.sheet_names)
            raise InputError(
                f"{source.name}: there is no sheet {wanted!r}; the sheets are {sheets}"
            )
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if cells := sheet.to_python(skip_empty_area=False):
                if len(names) > 1:
                    remarks.info("%s: read the sheet %r (--sheet picks another)", source.name, name)
                return cells
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        NotImplementedError,
        EOFError,
        RuntimeError,
    ) as error:
        raise InputError(f"{source.name}: not a workbook, or a damaged one ({error})") from None
    return []


def _check_extent(archive: zipfile.ZipFile, name: str) -> None:
    """calamine makes room for the whole rectangle of a sheet, and aborts if it cannot."""
    for member in (member for member in archive.namelist() if member.startswith("xl/worksheets/")):
        with archive.open(member) as sheet:
            corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
        width = (
            reduce(lambda total, letter: 26 * total + letter - 64, corner[1], 0) if corner else 0
        )
        if corner and width * int(corner[2]) > _MAX_SHEET_CELLS:
            raise InputError(
                f"{name}: a sheet reaches to cell {(corner[1] + corner[2]).decode()}, past the "
                f"limit of {_MAX_SHEET_CELLS:,} cells; delete what lies outside the table"
            )


def parquet_rows(source: Source) -> Iterator[Rows]:
    is_plain_file = source.path.is_file() and source.path.suffix.lower() != ".gz"
    try:
        table = pl.scan_parquet(
            source.path.resolve() if is_plain_file else source.content(),
            glob=False,
            hive_partitioning=False,
        )
        check_width(source.name, width := len(table.collect_schema()))
        count, step = table.select(pl.len()).collect().item(), _CELLS_PER_BATCH // max(width, 1)
        for low in range(0, max(count, 1), step):
            frame = _flat(table.slice(low, step).collect(), source.name)
            yield Rows(frame, source.name, np.arange(frame.height) + low + 1, "row")
            report(source.name, (low + frame.height) / max(count, 1))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{source.name}: a damaged Parquet file ({error})") from None


def json_rows(source: Source, whole: bool) -> Iterator[Rows]:
    """JSON Lines, or one array of objects."""
    if "".join(source.sample[:1]).lstrip().startswith("["):
        records = _parse_json(source.text(), source.name, 1)
        rows = Rows(pl.DataFrame(), source.name, np.arange(len(records)) + 1, "record")
        yield _with_records(rows, records)
        return
    first = 1
    for lines in map(lines_of, source.texts(whole=whole)):
        filled = {number: line for number, line in enumerate(lines, first) if line.strip()}
        first += len(lines)
        if filled:
            records = (_parse_json(line, source.name, number) for number, line in filled.items())
            yield _with_records(Rows(pl.DataFrame(), source.name, np.array(list(filled))), records)


def _parse_json(text: str, name: str, line: int) -> Any:
    try:
        return _JSON.decode(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{name}, line {line}: not JSON ({getattr(error, 'msg', error)})"
        ) from None


def _with_records(rows: Rows, records: Iterable[Any]) -> Rows:
    lines: list[bytes] = []
    try:
        for record in records:
            if not isinstance(record, dict):
                raise rows.error(len(lines), "not a JSON object")
            lines.append(orjson.dumps(record))
        frame = pl.read_ndjson(b"\n".join(lines) or b"{}", infer_schema_length=None)
    except orjson.JSONEncodeError as error:
        raise rows.error(len(lines), f"cannot be a row of a table ({error})") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{rows.source}: the objects do not form a table ({error})") from None
    return rows._replace(frame=_flat(frame, rows.source))


def _flat(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """Give each field of a nested object its own column, named by its path."""
    columns: dict[str, pl.Series] = {}

    def add(column: pl.Series, path: str, depth: int) -> None:
        if depth > _MAX_NESTING:
            raise InputError(f"{name}: objects nest past the limit of {_MAX_NESTING} levels")
        if column.dtype == pl.Struct:
            for field in column.struct.fields:
                add(column.struct.field(field), f"{path}.{field}", depth + 1)
        elif columns.setdefault(path, column) is not column:
            raise InputError(f"{name}: two columns are named {path!r}")

    for column in frame:
        add(column, column.name, 1)
    check_width(name, len(columns))
    return pl.DataFrame(columns)


def arff_rows(source: Source) -> Iterator[Rows]:
    lines = ((number, line.strip()) for number, line in enumerate(lines_of(source.text()), 1))
    lines = ((number, line) for number, line in lines if line and not line.startswith("%"))
    types: dict[str, str] = {}
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if declared := re.match(r"(?i)@attribute" + _ARFF_VALUE % r"\s{" + "(.*)", line):
            if (name := _unquoted(declared[1])) in types or declared[2].lower() == "relational":
                raise InputError(f"{source.name}, line {number}: {name!r} repeats or is relational")
            types[name] = declared[2]
    if not types:
        raise InputError(f"{source.name}: the ARFF header declares no attribute")
    check_width(source.name, len(types))
    nominal = [name for name, declared in types.items() if declared.startswith("{")]
    # A sparse row leaves out zeros, and for a nominal attribute that is its first value.
    zeros = [_arff_values(types[name][1:-1])[0] if name in nominal else "0" for name in types]
    places, records = [], []
    for number, line in lines:
        values = _sparse_values(line, zeros) if line.startswith("{") else _arff_values(line)
        if len(values) != len(types):
            raise InputError(
                f"{source.name}, line {number}: does not fit the {counted(len(types), 'attribute')}"
            )
        places.append(number)
        records.append([None if value == "?" else value for value in values])
    frame = pl.DataFrame(records, dict.fromkeys(types, pl.String), orient="row")
    yield Rows(frame.cast(dict.fromkeys(nominal, pl.Categorical)), source.name, np.array(places))


def _arff_values(line: str) -> list[str]:
    if "'" not in line and '"' not in line:
        return [value.strip() for value in line.split(",")]
    return [_unquoted(value.strip()) for value in re.findall(_ARFF_VALUE % "," + ",", line + ",")]


def _sparse_values(line: str, zeros: list[str]) -> list[str]:
    values = zeros.copy()
    for index, value in re.findall(r"(\d{1,9})\s" + _ARFF_VALUE % ",}" + "[,}]", line):
        if int(index) >= len(values):
            return []
        values[int(index)] = _unquoted(value.strip())
    return values


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if is_quoted else value
