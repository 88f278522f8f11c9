"""What the first rows of a table say about it: its header, and the notes around it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from operator import not_
from typing import NamedTuple, TypeVar

from paratope.data.encoding import name_key, positional_name
from paratope.data.frames import MISSING_NUMBER_MARKS, TEXT
from paratope.files.tables.dialect import (
    SEPARATORS,
    Record,
    Split,
    has_measurements,
    is_value,
    splits_of,
)
from paratope.files.tables.options import TableOptions, TableRecipe

#: What a spreadsheet shows where a formula has failed, in English and German.
ERROR_MARKS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#wert!", "#nv")
NO_VALUE_MARKS = (*MISSING_NUMBER_MARKS, *ERROR_MARKS)
MOST_NOTES = 100

_UNIT = re.compile(r"[\[({°]|\W+$")
#: So many records are enough to tell what a table is, where a stream must not wait for more.
TELLING_RECORDS = 20
_SAMPLE_ROWS, _MOST_SUBHEADERS = 200, 3

Item = TypeVar("Item")


class Layout(NamedTuple):
    separator: str
    names: list[str]
    #: The rows of the header, of which the first has the names. There are none without one.
    header: list[Record]
    #: The line of the sample at which the rows start, and how many rows stand above the header.
    start: int
    titles: int
    #: How many of its last cells a row may omit, and which columns hold numbers or dates.
    omitted: int
    value_columns: list[int]

    def is_subheader(self, cells: list[str], *, is_expected: bool = False) -> bool:
        """Whether a row just below the names is one of units, questions or the like."""
        words = [cell for index in self.value_columns for cell in cells[index : index + 1]]
        words = [word for word in words if word.lower() not in NO_VALUE_MARKS]
        if not words or any(map(is_value, cells)):
            return False
        is_alone = len(words) == len(cells) - cells.count("") < len(cells)
        return is_expected or is_alone or len(set(words)) > 1 or bool(_UNIT.match(words[0]))

    def notes_among(self, rows: Sequence[list[str]]) -> int:
        """How many of these last rows are blank, or notes below the table."""
        count = _count_last(self.may_be_note, rows)
        while count and not self.may_be_note(rows[-count], is_after_gap=False):
            count -= 1
        return count

    def may_be_note(self, cells: list[str], *, is_after_gap: bool = True) -> bool:
        """A blank row may be one too. After a blank row, less shows that a row is a note."""
        filled, width = list(filter(None, cells)), len(self.names)
        if not filled or width == 1 or is_value(filled[0]):
            return not filled
        if not width - self.omitted <= len(cells) <= width:
            return is_after_gap or not any(map(is_value, filled))
        # Two words may still be a name, in a row that lacks all else.
        is_prose = cells[0].count(" ") >= (1 if is_after_gap or 0 in self.value_columns else 2)
        is_prose |= cells[0].startswith(("#", "*")) or cells[0].endswith(":")
        if is_after_gap:
            return (is_prose or 0 in self.value_columns) and 2 * len(filled) <= width
        return cells[:1] == filled and is_prose and (width > 2 or 0 in self.value_columns)


def expected_layout(
    lines: list[str], options: TableOptions, recipe: TableRecipe, extras: Collection[str]
) -> Layout | None:
    """Of a table like the normal one, if the lines have its header or one of its rows. `extras`
    are columns that it may have besides."""
    text, headless = "".join(lines), None
    separators = [each for each in (recipe.separator, *SEPARATORS, " ") if each and each in text]
    separators.insert(0 if len(recipe.names) == 1 else len(separators), "\t")
    for split in splits_of(lines, options.separator, list(dict.fromkeys(separators))):
        layout = _known_layout(split, recipe, extras)
        if layout and options.header in (None, bool(layout.header)):
            if layout.header:
                return layout
            headless = headless or layout
    return headless


def guessed_layout(split: Split, header: bool | None) -> Layout:
    """Of a table of which nothing is known. It has a record at least."""
    records, width = split.records, split.width
    rows = [record for record in records if len(record.cells) == width][-30:]
    values = _value_columns(rows[len(rows) > 1 :])
    titles, headers = _above_rows(split, rows, values if header is not False else [])
    if headers:  # above the names may stand those of groups, which leave gaps
        fullest = max(
            headers, key=lambda r: (min(1 + sum(map(bool, r.cells[1:])), width), -len(r.cells))
        )
        return _headed_layout(split, records.index(fullest), values, None)
    titles = min(titles, len(records) - 1)
    if header or (header is None and _heads_text(records[titles:], width)):
        return _headed_layout(split, titles, values, None)
    return _headless_layout(split, titles, values)


def _above_rows(split: Split, rows: list[Record], values: list[int]) -> tuple[int, list[Record]]:
    """How many titles open the sample, and the records that have names above the columns of
    `values`. `rows` are surely rows of the table."""
    titles, headers, width, least = 0, list[Record](), split.width, _least_width(rows)
    for index, record in enumerate(split.records):
        is_wide = 2 * record.filled > width and len(record.cells) >= least
        if is_wide and _heads_values(record, rows, values):
            is_apart = headers and (record.line > headers[-1].stop or _is_title(headers[0]))
            if is_apart and record.filled >= least - 1 and _is_words(record):
                headers = []  # that was a title
            headers.append(record)
        elif len(record.cells) == width and (headers or record.filled == width):
            break
        if index == titles and record.filled != width and _is_title(record):
            titles += 1
    return titles, headers


def _known_layout(split: Split, recipe: TableRecipe, extras: Collection[str]) -> Layout | None:
    """By the first record with most names of the recipe, or else by rows that fit its columns."""
    keys, rows = set(map(name_key, recipe.names)), list[int]()
    values = [i for i, name in enumerate(recipe.names) if recipe.kinds.get(name, TEXT) != TEXT]
    widths = range(len(recipe.names), len(recipe.names) + len(extras) + 1)
    for index, record in enumerate(split.records):
        cells = list(map(name_key, record.cells))
        named = keys.intersection(cells) if recipe.has_header else set()
        if 2 * len(named) > min(len(keys), max(len(cells), len(recipe.kinds))):
            kinds = {name_key(name): kind for name, kind in recipe.kinds.items()}
            values = [i for i, key in enumerate(cells) if kinds.get(key, TEXT) != TEXT]
            return _headed_layout(split, index, values, recipe)
        if len(cells) in widths and 2 * sum(is_value(cells[i]) for i in values) > len(values):
            rows.append(index)
            if len(rows) == TELLING_RECORDS:
                break
    above = split.records[: rows[0]] if rows else []
    if not rows or any(len(r.cells) > 1 and not _is_title(r) and _is_words(r) for r in above):
        return None  # if there is a header, it has other names
    titles = len(list(takewhile(_is_title, above)))
    width = len(split.records[rows[0]].cells)
    return _headless_layout(split._replace(width=width), titles, values)


def _headless_layout(split: Split, titles: int, values: list[int]) -> Layout:
    first = split.records[titles]
    width = len(first.cells) if first.filled == len(first.cells) > 1 else split.width
    names = list(map(positional_name, range(width)))
    return Layout(split.separator, names, [], first.line, titles, 0, values)


def _headed_layout(
    split: Split, titles: int, values: list[int], recipe: TableRecipe | None
) -> Layout:
    """The names are in the first record after the `titles`."""
    first, *below = split.records[titles : titles + 1 + _SAMPLE_ROWS]
    names = _names(first, below, split.width)
    omitted = _omitted_cells(names, below, recipe)
    layout = Layout(split.separator, names, [first], first.stop, titles, omitted, values)
    header = [first, *_subheaders(layout, below, recipe.subheaders if recipe else 0)]
    return layout._replace(header=header, start=header[-1].stop)


def _names(header: Record, below: list[Record], width: int) -> list[str]:
    """A separator may end each row and not the header, which makes a column without a name."""
    rows = [record for record in below if len(record.cells) == width]
    is_padded = 2 * len(rows) > len(below) and _least_width(rows) <= len(header.cells)
    padding = [""] * (width - len(header.cells)) if is_padded else []
    return _unique([*header.cells, *padding])


def _omitted_cells(names: list[str], below: list[Record], recipe: TableRecipe | None) -> int:
    """How many last cells a row may lack: those without a name, and those that are seldom filled
    or that the normal table did not need."""
    unnamed = _count_last(lambda name: name.startswith("unnamed "), names)
    if recipe and recipe.separator:
        needed = set(map(name_key, recipe.names[: len(recipe.names) - recipe.omitted]))
        return max(unnamed, _count_last(lambda name: name_key(name) not in needed, names))
    widths = [_least_width([record]) for record in below] or [len(names)]
    return max(unnamed, len(names) - sorted(widths)[len(widths) // 2])


def _subheaders(layout: Layout, below: list[Record], expected: int) -> list[Record]:
    """The rows of units, questions or the like that follow the names."""
    # The third row of a Qualtrics survey has JSON objects, which tells even if all cells are text.
    if len(below) > 1 and all(cell.startswith('{"ImportId"') for cell in below[1].cells):
        return below[:2]
    later_cells = {cell for record in below[_MOST_SUBHEADERS:] for cell in record.cells}
    for count, record in enumerate(first_rows := below[:_MOST_SUBHEADERS]):
        words = (cell for cell in record.cells if cell.lower() not in NO_VALUE_MARKS)
        is_subheader = layout.is_subheader(record.cells, is_expected=count < expected)
        if not (is_subheader and later_cells.isdisjoint(words)):
            return below[:count]
    return first_rows


def _count_last(test: Callable[[Item], bool], items: Sequence[Item]) -> int:
    """How many items at the end pass the test."""
    return len(list(takewhile(test, reversed(items))))


def _unique(cells: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(cells):
        name = " ".join(cell.split()) or f"unnamed {position + 1}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        names.append(name)
    return names


def _least_width(rows: list[Record]) -> int:
    """The width of the rows without their last columns, if those are empty."""
    return max((len(row.cells) - _count_last(not_, row.cells) for row in rows), default=0)


def _is_title(record: Record) -> bool:
    lead = next(filter(None, record.cells))
    return lead.startswith("# ") or (record.filled == 1 and not is_value(lead))


def _is_words(record: Record) -> bool:
    return not any(is_value(cell) or cell in ("?", "NA", "NaN") for cell in record.cells)


def _value_columns(rows: list[Record]) -> list[int]:
    columns = (
        [cell for cell in cells if cell.lower() not in NO_VALUE_MARKS]
        for cells in zip(*(row.cells for row in rows), strict=True)
    )
    return [i for i, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) > len(cells)]


def _heads_values(record: Record, rows: list[Record], values: list[int]) -> bool:
    """Whether the record has names where the rows have numbers or dates."""
    above = [cell for index in values for cell in record.cells[index : index + 1] if cell]
    words = [cell for cell in above if not is_value(cell) and cell.lower() not in NO_VALUE_MARKS]
    if 2 * len(words) >= len(above) > 0:
        return True
    # Columns may be numbered from 0, as pandas does, or be years.
    numbers = [int(cell) for cell in above if cell.isdecimal() and len(cell) < 5]
    if len(numbers) < 2 or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        return False
    is_unlike_rest = has_measurements([row for row in rows if row is not record])
    is_all = len(numbers) + len(words) == len(above)
    return is_all and (1900 < numbers[0] < 2100 or (numbers[0] == 0 and is_unlike_rest))


def _heads_text(records: list[Record], width: int) -> bool:
    """Whether the first record has no number, and nothing that its columns have again."""
    first = records[0].cells
    recurs = sum(
        any(record.cells[index : index + 1] == [name] for record in records[1:_SAMPLE_ROWS])
        for index, name in enumerate(first)
        if name
    )
    return _is_words(records[0]) and 4 * recurs < min(len(first), width)
