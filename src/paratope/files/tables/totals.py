"""A spreadsheet's last row may add up the others. It is no item."""

import math
import re
from collections import defaultdict

import polars as pl

_LABEL = re.compile(r"(?i)\b(totals?|sum|summe|gesamt|balance)\b")


class Totals:
    """Keeps the sums of the columns of numbers, batch after batch."""

    def __init__(self) -> None:
        self._count = 0
        self._sums: dict[str, float] = defaultdict(float)
        self._largest: dict[str, float] = defaultdict(float)

    def add(self, columns: dict[str, pl.Series]) -> None:
        for name, numbers in columns.items():
            if numbers.count():
                low, high = float(numbers.min()), float(numbers.max())  # type: ignore[arg-type]
                self._sums[name] += float(numbers.mean()) * numbers.count()  # type: ignore[arg-type]
                self._largest[name] = max(self._largest[name], -low, high)
        self._count += max(map(len, columns.values()), default=0)

    def is_total(self, numbers: dict[str, float | None], cells: tuple[object, ...]) -> bool:
        """Whether the next row, with these numbers among these cells, holds the sums so far.
        It is then added too."""
        is_total = self._holds_sums(numbers, cells)
        for name, number in numbers.items():
            self._sums[name] += number or 0
            self._largest[name] = max(self._largest[name], abs(number or 0))
        self._count += 1
        return is_total

    def _holds_sums(self, numbers: dict[str, float | None], cells: tuple[object, ...]) -> bool:
        is_labelled = any(isinstance(cell, str) and _LABEL.search(cell) for cell in cells)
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
