"""Where results go, and their plain formats: CSV and JSON Lines."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from paratope.cli.options import RecordResults, TourOptions, WatchOptions
from paratope.files.atomic import atomic_write
from paratope.runtime.errors import InputError, printable
from paratope.runtime.progress import report

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def format_of(options: RecordResults | TourOptions | WatchOptions, usual: str = "csv") -> str:
    if options.format:
        return options.format
    if options.output != "-":
        if options.output.lower().endswith((".xlsx", ".xls", ".parquet", ".gz")):
            raise InputError(
                f"{options.output}: results are CSV or JSON Lines; end the name in .csv or .jsonl"
            )
        named = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
        return named.get(Path(options.output).suffix.lower(), usual)
    return "table" if sys.stdout.isatty() else usual


@contextmanager
def destination(options: RecordResults | TourOptions) -> Iterator[BinaryIO]:
    with atomic_write(options.output) as file:
        if file.isatty() and format_of(options) != "table":  # results come at any time
            report(None)
        yield file


def csv_cell(text: str) -> str:
    """A user's text, such that neither a spreadsheet nor a terminal takes it for a command."""
    text = printable(text)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    # A semicolon is quoted too, since some spreadsheets would start a new cell at it.
    is_plain = not ("," in text or '"' in text or ";" in text)
    return text if is_plain else '"{}"'.format(text.replace('"', '""'))


def write_records(
    file: BinaryIO,
    format: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    with_header: bool = True,
) -> None:
    if format == "csv":
        for row in chain([columns] * with_header, rows):
            file.write(f"{','.join(map(_csv_value, row))}\n".encode())
        return
    for row in rows:
        cells = (encodable(cell) if isinstance(cell, str) else cell for cell in row)
        file.write(orjson.dumps(dict(zip(columns, cells, strict=True))) + b"\n")


def _csv_value(value: Any) -> str:
    if isinstance(value, str):
        return csv_cell(value)
    return "" if value is None else str(value).lower()


def encodable(text: str) -> str:
    """The name of a file may hold bytes that are no letters."""
    return text.encode(errors="replace").decode()
