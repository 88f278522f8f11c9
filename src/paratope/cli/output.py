"""Where results go, and their plain formats: CSV and JSON Lines."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import orjson

from paratope.cli.process import printable
from paratope.files.atomic import atomic_write
from paratope.files.text import naming

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def format_of(arguments: Namespace) -> str:
    if arguments.format:
        return str(arguments.format)
    if arguments.output:
        return "jsonl" if arguments.output.lower().endswith((".jsonl", ".ndjson")) else "csv"
    return "table" if sys.stdout.isatty() else "csv"


@contextmanager
def destination(arguments: Namespace) -> Iterator[BinaryIO]:
    if arguments.output and arguments.output != "-":
        with atomic_write(arguments.output) as file:
            yield file
    else:
        with naming("standard output"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()


def csv_cell(text: str) -> str:
    """A user's text, such that neither a spreadsheet nor a terminal takes it for a command."""
    text = printable(text)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    # A semicolon is quoted too, since some spreadsheets would start a new cell at it.
    is_plain = not ("," in text or '"' in text or ";" in text)
    return text if is_plain else '"{}"'.format(text.replace('"', '""'))


def write_records(
    file: BinaryIO, format: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Rows of our own words and numbers."""
    if format == "csv":
        file.write(f"{','.join(columns)}\n".encode())
    for row in rows:
        record = dict(zip(columns, row, strict=True))
        file.write(",".join(map(str, row)).encode() if format == "csv" else orjson.dumps(record))
        file.write(b"\n")
        file.flush()
