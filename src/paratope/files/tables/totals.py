"""Rows of a spreadsheet that sum up others: subtotals, totals and averages. They are no items."""

import math
import re
from collections import defaultdict
from typing import cast

import polars as pl

_SUM = r"(sub|grand)?totals?|sum|(zwischen|gesamt)?summe|gesamt|(gesamt)?ergebnis"
_MEAN = "average|avg|mean|mittelwert|durchschnitt"
#: As in "East Total". The other statistics are also names of categories, so they must stand alone.
_LABEL = rf"(?i)\b({_SUM})\b|^\W*({_MEAN}|median|min(imum)?|max(imum)?|count)\W*$"
_LAST_LABEL = re.compile(rf"(?i)\b({_SUM}|balance)\b")
#: Searching text is slow, so a table with no label in its first rows is searched only at its end.
_SEARCHED_ROWS, _SEARCHED_LAST_ROWS = 100_000, 10
#: With more labels than this that sum up nothing, a column holds prose.
_MOST_FALSE_LABELS = 100

#: By name, the columns of numbers in a batch; and the cells of one row that are not empty.
Columns = dict[str, pl.Series]
Numbers = dict[str, float]


class Totals:
    """Follows the sums of one table, batch after batch. They leave out the rows that it finds."""

    def __init__(self) -> None:
        self._count = 0
        self._sums: Numbers = defaultdict(float)
        self._largest: Numbers = defaultdict(float)
        #: The count and the sums where a group of rows began: at the top, and after each subtotal.
        self._group_starts: list[tuple[int, Numbers]] = [(0, {})]
        #: The count at which a row summed up the whole table. More statistics may follow it.
        self._closed_at = -1
        #: Those that an ordinary row has had, such as the brand Total or the rating Average.
        self._false_labels: set[str] = set()

    def find(self, columns: Columns, cells: pl.DataFrame) -> tuple[list[int], bool]:
        """The rows of the next batch that sum up others by their labels and their numbers; and
        whether its last row does so by its numbers, which counts only if no row follows."""
        found, added, last = list[int](), 0, cells.height - 1
        for row, label in self._labelled_rows(cells):
            if label in self._false_labels or len(self._false_labels) > _MOST_FALSE_LABELS:
                continue
            self._add(columns, added, row)
            if self._sums_up(label, _numbers_in(columns, row)):
                found.append(row)
                added = row + 1
            else:
                self._false_labels.add(label)
                added = row
        if added > last:
            return found, False
        self._add(columns, added, last)
        numbers = _numbers_in(columns, last)
        is_total = self._is_last_total(numbers, cells.row(last))
        self._add_row(numbers)
        return found, is_total

    def _labelled_rows(self, cells: pl.DataFrame) -> list[tuple[int, str]]:
        # polars takes some names for patterns.
        texts = [text.alias("text") for text in map(_text_of, cells) if text is not None]
        first_rows = max(_SEARCHED_ROWS - self._count, 0)
        is_all = len(self._group_starts) > 1 or cells.height <= first_rows
        is_all = is_all or any(text[:first_rows].str.contains(_LABEL).any() for text in texts)
        start = 0 if is_all else max(cells.height - _SEARCHED_LAST_ROWS, 0)
        labels: dict[int, str] = {}
        for text in texts[::-1]:
            rows = text[start:].str.contains(_LABEL).arg_true() + start
            labels |= dict(zip(rows, text[rows], strict=True))
        return sorted(labels.items())

    def _add(self, columns: Columns, start: int, stop: int) -> None:
        for name, column in columns.items():
            if count := (part := column.slice(start, stop - start)).count():
                low, high, mean = cast(list[float], [part.min(), part.max(), part.mean()])
                self._sums[name] += mean * count
                self._largest[name] = max(self._largest[name], -low, high)
        self._count += stop - start

    def _add_row(self, numbers: Numbers) -> None:
        for name, number in numbers.items():
            self._sums[name] += number
            self._largest[name] = max(self._largest[name], abs(number))
        self._count += 1

    def _sums_up(self, label: str, numbers: Numbers) -> bool:
        if not numbers:
            return False
        if not re.search(rf"(?i)\b({_SUM})\b", label):
            if re.search(f"(?i){_MEAN}", label) and self._are_means(numbers):
                self._closed_at = self._count
            return self._closed_at == self._count
        for count, sums in reversed(self._group_starts):
            if self._are_sums_since(count, sums, numbers):
                # "East Total" is that of the first group, where "Total" is that of the table.
                if not count and re.fullmatch(rf"(?i)\W*(grand )?({_SUM})\W*", label):
                    self._closed_at = self._count
                self._group_starts.append((self._count, dict(self._sums)))
                return True
        return False

    def _are_sums_since(self, count: int, sums: Numbers, numbers: Numbers) -> bool:
        """Beside its sums, such a row may hold a rate or a year."""
        rows = self._count - count
        equal = [
            number
            for name, number in numbers.items()
            if _is_rounded(number, self._sums[name] - sums.get(name, 0), rows)
        ]
        are_all = rows > 0 and len(equal) == len(numbers)
        return are_all or (rows > 1 and any(map(_is_distinctive, equal)))

    def _are_means(self, numbers: Numbers) -> bool:
        return (
            self._count >= 3
            and all(_is_rounded(x, self._sums[n] / self._count, 1) for n, x in numbers.items())
            and any(_is_distinctive(x) and abs(x) < self._largest[n] for n, x in numbers.items())
        )

    def _is_last_total(self, numbers: Numbers, cells: tuple[object, ...]) -> bool:
        is_labelled = any(isinstance(cell, str) and _LAST_LABEL.search(cell) for cell in cells)
        filled = {name: number for name, number in numbers.items() if number}
        sums = sum(self._is_sum(name, number, is_labelled) for name, number in filled.items())
        if is_labelled:
            return self._count >= 2 and sums > 0
        return self._count >= 3 and sums >= (1 if None in cells else max(len(filled), 1))

    def _is_sum(self, name: str, number: float, is_labelled: bool) -> bool:
        error, size = abs(number / (self._sums[name] or math.inf) - 1), abs(number)
        if size > 1.01 * self._largest[name]:
            return error <= 1e-4  # the cells, or their sum, may have been rounded
        # Small whole numbers often equal their sum by chance, and so does an outlier's repeat.
        is_telling = is_labelled or (number % 1 and size < 0.99 * self._largest[name])
        return bool(is_telling and error <= 1e-9)


def _text_of(cells: pl.Series) -> pl.Series | None:
    if isinstance(cells.dtype, pl.Struct):
        return cells.struct.field("text")
    return cells if isinstance(cells.dtype, pl.String) else None


def _numbers_in(columns: Columns, row: int) -> Numbers:
    return {name: number for name, cells in columns.items() if (number := cells[row]) is not None}


def _is_rounded(shown: float, exact: float, terms: int) -> bool:
    """A sheet shows its cells, and a sum of so many `terms`, with two decimals or so."""
    slack = min(0.01 * math.sqrt(terms), 0.01 * abs(shown))
    return math.isclose(shown, exact, rel_tol=1e-4, abs_tol=max(slack, 1e-9))


def _is_distinctive(number: float) -> bool:
    """Small whole numbers are often equal by chance."""
    return bool(number % 1) or abs(number) >= 100
