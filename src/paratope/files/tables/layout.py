"""What the first lines of a text file say about it as a table: separator, title and header."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from paratope.data.encoding import name_key
from paratope.data.frames import MISSING_NUMBER_MARKS
from paratope.runtime.errors import InputError

#: In order of preference where several fit: commas also occur inside numbers and text.
SEPARATORS = ("\t", ";", "|", ",")
SAMPLE_RECORDS = 200

_NUMBER_OR_DATE = re.compile(
    r"[-+−($€£¥\s]*(\d|[.,]\d)[\d.,'’\s]*([eE][-+]?\d+)?[%$€£¥)\s]*"  # noqa: RUF001
    r"|\d+:\d\d:\d\d(\.\d+)?|-?\d+[.,]\d+ ?[a-z°µ/]{1,5}"
    r"|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([T ].*)?|[-+]?inf(inity)?",
    re.IGNORECASE,
)
_MOST_TITLE_RECORDS = 20


@dataclass(frozen=True)
class TableOptions:
    """What the user states about a table; None leaves it to the file. See `read_table`."""

    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    text: Collection[str] = ()
    skip_rows: str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if (mark := self.separator) is not None and (len(mark.encode()) != 1 or mark in '"\n\r'):
            raise InputError(f"the separator must be one ASCII character or tab, not {mark!r}")


class Record(NamedTuple):
    #: Of the sample, counting from 0.
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Split(NamedTuple):
    """The records of the sample that are not blank, as one separator cuts them."""

    separator: str
    records: list[Record]
    width: int
    #: The share of the records, from the first with `width` cells on, that have as many.
    evenness: float


def split_by(separator: str, lines: list[str]) -> Split:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=separator != " "
    )
    records: list[Record] = []
    with suppress(csv.Error):  # a cell of over 128 KB, which a long trace is
        line = 0
        for cells in reader:
            if (record := Record(line, [cell.strip() for cell in cells])).filled:
                records.append(record)
            if len(records) == SAMPLE_RECORDS:
                break
            line = reader.line_num
    widths = [len(record.cells) for record in records]
    counts = Counter(widths)
    width = max(counts, key=lambda w: (counts[w], w > 1, -widths.index(w)), default=1)
    evenness = counts[width] / (len(widths) - widths.index(width)) if widths else 0.0
    return Split(separator, records, width, evenness)


def split_sample(lines: list[str], options: TableOptions) -> Split:
    """Cut by the separator that is stated, or else by the one that gives the most even rows."""
    separator = options.separator
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*', lines[0] if lines else "", re.IGNORECASE):
        lines, separator = ["", *lines[1:]], separator or declared[1]
    if separator:
        return split_by(separator, lines)
    splits = [split for each in SEPARATORS if (split := split_by(each, lines)).width > 1]
    best = max(splits, key=_fit, default=None)
    if best and not _is_one_column_of_decimals(best, options.decimal == "comma"):
        return best
    if not best and any("." in line for line in lines[:SAMPLE_RECORDS]):
        by_spaces = split_by(" ", lines)
        if by_spaces.evenness > 0.9 and has_measurements(by_spaces):
            return by_spaces
    return split_by("\t", lines)


def _fit(split: Split) -> float:
    return sum(len(record.cells) == split.width for record in split.records) / len(split.records)


def _is_one_column_of_decimals(split: Split, is_stated: bool) -> bool:
    first, *rest = split.records
    is_titled = len(first.cells) == 1 and not is_value(first.cells[0])
    are_numbers = all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(record.cells)) for record in rest)
    return split.separator == "," and (is_titled or is_stated) and are_numbers


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a date, in any spelling."""
    return _NUMBER_OR_DATE.fullmatch(cell) is not None


def has_measurements(split: Split) -> bool:
    """Whether most records have a fraction. Tokens may be numbers too, but whole ones."""
    fraction = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?").fullmatch
    with_fraction = sum(any(map(fraction, record.cells)) for record in split.records)
    return 2 * with_fraction >= len(split.records) > 0


def find_start(split: Split, header: bool | None, known: Collection[str] = ()) -> tuple[int, bool]:
    """Which record starts the table, and whether it is a header. `known` are expected names."""
    records, width = split.records, split.width
    keys = set(map(name_key, known))
    first_without_title = 0
    for index, record in enumerate(records[:_MOST_TITLE_RECORDS]):
        if len(record.cells) == width and header is not False:
            named = len(keys.intersection(map(name_key, record.cells)))
            is_full = 2 * record.filled > width
            if 2 * named > min(len(keys), width) or (
                is_full and _heads_values(records[index:], width)
            ):
                return index, True
        if len(record.cells) == record.filled == width:
            break
        lead = next(filter(None, record.cells))
        is_title = lead.startswith("#") or (record.filled == 1 and not is_value(lead))
        first_without_title += is_title and index == first_without_title
    index = min(first_without_title, len(records) - 1)
    return index, _heads_text(records[index:], width) if header is None else header


def _value_columns(records: list[Record], width: int) -> list[int]:
    rows = [record.cells for record in records[:30] if len(record.cells) == width]
    columns = (
        [cell for cell in cells if cell.lower() not in MISSING_NUMBER_MARKS]
        for cells in zip(*rows, strict=True)
    )
    return [i for i, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) > len(cells)]


def _heads_values(records: list[Record], width: int) -> bool:
    """Whether the first record has names where the others have numbers or dates."""
    above = [records[0].cells[index] for index in _value_columns(records[1:], width)]
    words = [c for c in above if not is_value(c) and c.lower() not in MISSING_NUMBER_MARKS]
    if 2 * len(words) >= len(list(filter(None, above))) > 0:
        return True
    # Columns may be numbered from 0, as pandas does, or be years.
    numbers = [int(cell) for cell in above if cell.isdecimal() and len(cell) < 5]
    if len(numbers) < 2 or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        return False
    is_unlike_rest = has_measurements(Split(",", records[1:], width, 1.0))
    is_all = len(numbers) + len(words) == len(list(filter(None, above)))
    return is_all and (1900 < numbers[0] < 2100 or (numbers[0] == 0 and is_unlike_rest))


def _heads_text(records: list[Record], width: int) -> bool:
    """Whether the first record has no number, and nothing that its columns have again."""
    first = records[0].cells
    if any(is_value(cell) or cell in ("?", "NA", "NaN") for cell in first):
        return False
    recurs = sum(
        any(record.cells[index : index + 1] == [name] for record in records[1:])
        for index, name in enumerate(first)
        if name
    )
    return 4 * recurs < min(len(first), width)
