"""How the lines of a text file split into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from paratope.files.tables.options import TableOptions

#: In order of preference where several fit: commas also occur inside numbers and text.
SEPARATORS = ("\t", ";", "|", ",")
_NUMBER_OR_DATE = re.compile(
    r"[-+−($€£¥\s]*(\d|[.,]\d)[\d.,'’\s]*([eE][-+]?\d+)?[-%$€£¥)\s]*"  # noqa: RUF001
    r"|\d+:\d\d(:\d\d(\.\d+)?)?|-?\d+[.,]\d+ ?[a-z°µ/]{1,5}|[-+]?inf(inity)?|true|false"
    r"|\d{1,4}[-/.](\d{1,2}|[a-z]{3})[-/.]\d{1,4}\.?([T ].*)?"
    r"|(\d{1,2} [a-z]{3,9}|[a-z]{3,9} \d{1,2},) \d{4}( .*)?",
    re.IGNORECASE,
)
_SAMPLE_RECORDS = 250
#: What SurveyMonkey writes below a question that has one column.
_ONE_ANSWER = {"Response", "Open-Ended Response"}


class Record(NamedTuple):
    #: Of the sample, counting from 0: its first line, and the line after its last.
    line: int
    stop: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


class Split(NamedTuple):
    """The records of the sample that are not blank, as one separator cuts them."""

    separator: str
    records: list[Record]
    width: int
    #: The share of the records, from the first with `width` cells on, that have as many.
    evenness: float

    @classmethod
    def of(cls, separator: str, records: list[Record]) -> "Split":
        widths = [len(record.cells) for record in records]
        # The last, since a preamble may be long; and its lines are narrow, so they count for less.
        counts = Counter(widths[-200:])
        width = max(counts, key=lambda w: (counts[w] * min(w, 3), -widths.index(w)), default=1)
        evenness = widths.count(width) / (len(widths) - widths.index(width)) if widths else 0.0
        return cls(separator, records, width, evenness)


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a date, in any spelling."""
    return _NUMBER_OR_DATE.fullmatch(cell) is not None


def records_in(lines: Sequence[str], separator: str) -> Iterator[Record]:
    lines = [" ".join(line.split()) for line in lines] if separator == " " else lines
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=separator != " "
    )
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))
    line = 0
    for cells in reader:
        yield Record(line, (line := reader.line_num), list(map(str.strip, cells)))


def splits_of(lines: list[str], stated: str | None, separators: Sequence[str]) -> Iterator[Split]:
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*', lines[0] if lines else "", re.IGNORECASE):
        lines, stated = ["", *lines[1:]], stated or declared[1]
    for separator in [stated] if stated else separators:
        records, wide = [], 0
        for record in records_in(lines, separator):
            records += [record] if any(record.cells) else []
            if (wide := wide + (record.filled > 1)) == _SAMPLE_RECORDS:
                break
        yield Split.of(separator, _with_survey_header(records))


def _with_survey_header(records: list[Record]) -> list[Record]:
    """SurveyMonkey writes each question above the first of its columns, and their choices in a
    second row. The two become one header, with names such as "Which fruit?: Apple"."""
    if len(records) < 2 or records[1].cells[0] or not records[0].cells[0]:
        return records
    questions, choices, *rows = records
    is_survey = re.fullmatch("(?i)respondent.?id", questions.cells[0]) or (
        _ONE_ANSWER.intersection(choices.cells) and not any(choices.cells[:2])
    )
    if not is_survey or any(not row.cells[0] for row in rows):
        return records
    names, question = [], ""
    for above, choice in zip_longest(questions.cells, choices.cells, fillvalue=""):
        question = above or question
        names.append(f"{question}: {choice}" if choice and choice not in _ONE_ANSWER else above)
    return [Record(questions.line, choices.stop, names), *rows]


def split_sample(lines: list[str], options: TableOptions) -> Split:
    """Cut by the separator that is stated, or else by the one that gives the most even rows."""
    text = "".join(lines)
    splits = list(splits_of(lines, options.separator, [s for s in SEPARATORS if s in text]))
    if options.separator or text.lstrip('"')[:4].lower() == "sep=":
        splits = splits or list(splits_of(lines, None, "\t"))
        return splits[0]
    best = max((split for split in splits if split.width > 1), key=_fit, default=None)
    if best and not _is_one_column_of_decimals(best, options.decimal == "comma"):
        return best
    if not best and "." in text:
        (by_spaces,) = splits_of(lines, None, " ")
        if by_spaces.evenness > 0.9 and has_measurements(by_spaces.records):
            return by_spaces
    return next(splits_of(lines, None, "\t"))


def _fit(split: Split) -> float:
    """A wrong separator cuts through quoted cells, and so leaves quotes in its own."""
    even = [record.cells for record in split.records if len(record.cells) == split.width]
    return (len(even) - sum('"' in "".join(cells) for cells in even) / 2) / len(split.records)


def _is_one_column_of_decimals(split: Split, is_stated: bool) -> bool:
    first, *rest = split.records
    is_titled = len(first.cells) == 1 and not is_value(first.cells[0])
    are_numbers = all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(record.cells)) for record in rest)
    return split.separator == "," and (is_titled or is_stated) and are_numbers


def has_measurements(records: list[Record]) -> bool:
    """Whether most records have a fraction. Tokens may be numbers too, but whole ones."""
    fraction = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?").fullmatch
    with_fraction = sum(any(map(fraction, record.cells)) for record in records[-200:])
    return 2 * with_fraction >= len(records[-200:]) > 0
