"""What the first rows of a table say about it: its header, and the notes around it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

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
TELLING_RECORDS = 20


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

    def heads(self, cells: list[str], *, is_expected: bool = False) -> bool:
        """Whether a row just below the names is one of units, questions or the like."""
        words = [cell for index in self.value_columns for cell in cells[index : index + 1]]
        words = [word for word in words if word.lower() not in NO_VALUE_MARKS]
        if not words or any(map(is_value, cells)):
            return False
        is_alone = len(words) == len(cells) - cells.count("") < len(cells)
        return is_expected or is_alone or len(set(words)) > 1 or bool(_UNIT.match(words[0]))

    def notes_among(self, rows: Sequence[list[str]]) -> int:
        """How many of these last rows are blank, or notes below the table."""
        count = len(list(takewhile(self.may_be_note, reversed(rows))))
        while count and not self.may_be_note(rows[-count], is_after_gap=False):
            count -= 1
        return count

    def may_be_note(self, cells: list[str], *, is_after_gap: bool = True) -> bool:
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
    titles, heads, least = 0, list[Record](), _least_width(rows)
    for index, record in enumerate(records):
        is_wide = 2 * record.filled > width and len(record.cells) >= least
        if header is not False and is_wide and _heads_values(record, rows, values):
            is_apart = heads and (record.line > heads[-1].stop or _is_title(heads[0]))
            if is_apart and record.filled >= least - 1 and _is_words(record):
                heads = []  # that was a title
            heads.append(record)
        elif len(record.cells) == width and (heads or record.filled == width):
            break
        titles += index == titles and record.filled != width and _is_title(record)
    if not heads:
        index = min(titles, len(records) - 1)
        has_header = _heads_text(records[index:], width) if header is None else header
    else:  # above the names may stand those of groups, which leave gaps
        best = max(
            heads, key=lambda r: (min(1 + sum(map(bool, r.cells[1:])), width), -len(r.cells))
        )
        index, has_header = records.index(best), True
    return _layout(split, index, has_header, values, None)


def _known_layout(split: Split, recipe: TableRecipe, extras: Collection[str]) -> Layout | None:
    keys, rows = set(map(name_key, recipe.names)), list[int]()
    values = [i for i, name in enumerate(recipe.names) if recipe.kinds.get(name, TEXT) != TEXT]
    widths = range(len(recipe.names), len(recipe.names) + len(extras) + 1)
    for index, record in enumerate(split.records):
        cells = list(map(name_key, record.cells))
        named = keys.intersection(cells) if recipe.has_header else set()
        if 2 * len(named) > min(len(keys), max(len(cells), len(recipe.kinds))):
            kinds = {name_key(name): kind for name, kind in recipe.kinds.items()}
            values = [i for i, key in enumerate(cells) if kinds.get(key, TEXT) != TEXT]
            return _layout(split, index, True, values, recipe)
        if len(cells) in widths and 2 * sum(is_value(cells[i]) for i in values) > len(values):
            rows.append(index)
            if len(rows) == TELLING_RECORDS:
                break
    above = split.records[: rows[0]] if rows else []
    if not rows or any(len(r.cells) > 1 and not _is_title(r) and _is_words(r) for r in above):
        return None  # if there is a header, it has other names
    titles = len(list(takewhile(_is_title, above)))
    layout = _layout(
        split._replace(width=len(split.records[rows[0]].cells)), titles, False, [], None
    )
    return layout._replace(value_columns=values, omitted=0)


def _layout(
    split: Split, index: int, has_header: bool, values: list[int], recipe: TableRecipe | None
) -> Layout:
    first, below = split.records[index], split.records[index + has_header :]
    if not has_header:
        width = len(first.cells) if first.filled == len(first.cells) > 1 else split.width
        names = list(map(positional_name, range(width)))
        return Layout(split.separator, names, [], first.line, index, 0, values)
    rows = [record for record in below[:200] if len(record.cells) == split.width]
    # A separator may end each row, and not the header.
    is_padded = 2 * len(rows) > len(below[:200]) and _least_width(rows) <= len(first.cells)
    names = _unique([*first.cells, *[""] * (is_padded * (split.width - len(first.cells)))])
    omitted = len(list(takewhile(lambda name: name.startswith("unnamed "), reversed(names))))
    if recipe and recipe.separator:
        sparse = set(map(name_key, recipe.names[len(recipe.names) - recipe.omitted :]))
        known = set(map(name_key, recipe.names)) - sparse
        omitted = max(
            omitted, len(list(takewhile(lambda n: name_key(n) not in known, names[::-1])))
        )
    else:
        ends = sorted(_least_width([record]) for record in below[:200]) or [len(names)]
        omitted = max(omitted, len(names) - ends[len(ends) // 2])
    layout = Layout(split.separator, names, [first], first.stop, index, omitted, values)
    for record in below[:3]:
        is_expected = recipe is not None and len(layout.header) <= recipe.subheaders
        words = {cell for cell in record.cells if cell.lower() not in NO_VALUE_MARKS}
        recurs = any(words.intersection(other.cells) for other in below[3:200])
        # A survey's third row has a JSON object for each question, even if all answers are text.
        third = below[1].cells if len(below) > 1 and len(layout.header) < 3 else [""]
        is_survey = all(cell.startswith('{"ImportId"') for cell in third)
        if not is_survey and (recurs or not layout.heads(record.cells, is_expected=is_expected)):
            break
        layout = layout._replace(header=[*layout.header, record], start=record.stop)
    return layout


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
    """Without the last columns, if they are empty."""
    return max((i + 1 for row in rows for i, cell in enumerate(row.cells) if cell), default=0)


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
        any(record.cells[index : index + 1] == [name] for record in records[1:200])
        for index, name in enumerate(first)
        if name
    )
    return _is_words(records[0]) and 4 * recurs < min(len(first), width)
