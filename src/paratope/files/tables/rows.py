"""Rows as a reader finds them, before their columns have types."""

from typing import NamedTuple

import polars as pl

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

MAX_COLUMNS = 20_000


class Rows(NamedTuple):
    frame: pl.DataFrame
    #: The file's name, and where each row is in it.
    source: str
    places: Array
    unit: str = "line"
    #: Without a header, columns are named by position.
    has_header: bool = True
    separator: str | None = None

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.unit} {self.places[row]}: {problem}")


def check_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{source}: {width:,} columns, past the limit of {MAX_COLUMNS:,}")
