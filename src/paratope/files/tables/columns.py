"""Gives columns their types: as the normal table had them, or as their cells suggest."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from itertools import chain, product
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from paratope.data.encoding import LARGEST
from paratope.data.frames import DATE, MISSING_MARKS, NUMBER, TEXT
from paratope.files.tables import dates, numbers
from paratope.files.tables.layout import ERROR_MARKS, NO_VALUE_MARKS
from paratope.files.tables.rows import Rows, as_seconds, as_text, parts_of
from paratope.files.tables.spellings import Spellings
from paratope.files.tables.units import common_unit
from paratope.runtime.errors import remarks
from paratope.runtime.parallel import thread_pool

#: The kind of a column of text in which no cell but an empty one is missing.
VERBATIM = "verbatim"
_ADDRESS = r"^(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}\d{1,3}$"
#: From so many rows on, threads pay, and so does checking whether a column needs a copy.
_MANY_ROWS = 100_000


class BadCells(NamedTuple):
    is_at: pl.Series
    problem: Callable[[int], str]


class _Unparsed(NamedTuple):
    """A column of numbers or dates, of which some are text that is still to be read."""

    kind: str
    values: pl.Series | None
    text: pl.Series
    #: The text as it reads with each decimal mark or order of dates; a word reads with neither.
    readings: dict[str, pl.Series]
    is_word: pl.Series

    @classmethod
    def of(
        cls, kind: str, values: pl.Series | None, text: pl.Series, readings: dict[str, pl.Series]
    ) -> "_Unparsed":
        first, second = readings.values()
        is_word = text.is_not_null() & first.is_null() & second.is_null()
        if kind == DATE and is_word.any():
            text = dates.without_zeros(text)
            is_word &= text.is_not_null()
        return cls(kind, values, text, readings, is_word)


class ColumnTyper:
    """Types the batches of one file. A word among numbers is a fault, but in the columns `worded`,
    and where it recurs in a column whose kind is not known. A column with words is text, in which
    numbers and dates are spelled as Python spells them."""

    def __init__(
        self, spellings: Spellings, units: Mapping[str, str], worded: Collection[str]
    ) -> None:
        self._spellings, self._worded = spellings, worded
        #: What the columns have turned out to be.
        self.units, self.kinds = dict(units), dict[str, str]()

    def typed(
        self, rows: Rows, kinds: Mapping[str, str | None]
    ) -> tuple[dict[str, pl.Series], list[BadCells]]:
        """`kinds` names the columns to type; None leaves the kind to the cells."""
        with thread_pool(-1 if len(rows.places) >= _MANY_ROWS else 1) as each:
            columns = each(partial(self._examined, rows), kinds, kinds.values())
            found = dict(zip(kinds, columns, strict=True))
        typed, faults = {}, list[BadCells]()
        for name, column in found.items():
            if isinstance(column, _Unparsed):
                self.kinds[name] = column.kind
                typed[name] = self._read(rows, name, column, kinds[name] is not None, faults)
            else:
                self.kinds[name], typed[name] = _kind_of(column), _finite(name, column, faults)
        return typed, faults

    def _examined(self, rows: Rows, name: str, kind: str | None) -> pl.Series | _Unparsed:
        """The column if it is done, and otherwise what its cells could be."""
        cells = rows.frame[name].alias("cells")
        if isinstance(cells.dtype, pl.Float64):
            if rows.separator:  # the reader of text has made sure of its decimal points
                self._spellings.note(name, ".")
            if kind in (None, NUMBER):
                return cells
        values, text = parts_of(cells)
        own = None if values is None else _kind_of(values)
        if kind is None and cells.dtype == pl.Int64 and (days := dates.compact(cells)) is not None:
            return days
        if kind is None and own and text is not None and numbers.are_codes(text):
            own = TEXT  # 00060 beside 60
        if text is None and kind in (None, own) and not (kind and cells.dtype == pl.List):
            return cells
        if own and (own == TEXT or kind not in (None, own)):
            values, text, own = None, as_text(cells), None
        assert text is not None
        if kind in (None, DATE) and not own and (moments := dates.iso(text)) is not None:
            return moments
        text = _stripped(text)
        if kind == VERBATIM:
            return _without(text, ("",)).cast(pl.Categorical)
        words, text = text, _without(text, NO_VALUE_MARKS)
        if own and not text.count():
            return cast(pl.Series, values)
        # A spread of the cells spares most columns of text from being parsed.
        probe = text.drop_nulls()
        probe = probe[np.arange(0, len(probe), 1 + len(probe) // 1000)]
        known = kind or own
        if not known and len(probe) and (special := _as_flags_or_codes(text, probe)) is not None:
            return special
        for each in [known] if known else [NUMBER, DATE] if len(probe) else []:
            if readings := self._readings(name, each, text, None if known else probe):
                column = _Unparsed.of(each, values, text, readings)
                if kind or self._is_of_its_kind(rows, name, column):
                    self._spellings.observe(name, readings)
                    return column
        if not own and text.null_count() == words.null_count():
            return text
        words = as_text(cells).str.strip_chars() if own else words
        return _without(words, (*MISSING_MARKS, *ERROR_MARKS))

    def _readings(
        self, name: str, kind: str, text: pl.Series, probe: pl.Series | None
    ) -> dict[str, pl.Series] | None:
        if kind == DATE and probe is not None:
            return dates.readings(text) if dates.may_be_dates(probe) else None
        if kind == DATE:
            found = dates.readings(text)
            is_done = found["dmy"].count() == text.count()
            return found if is_done else dates.readings(dates.from_counts(text))
        if kind == TEXT or not (probe is None or probe.str.contains(r"^\P{L}*\d").any()):
            return None
        if name not in self.units and text.count():
            self.units[name] = common_unit(text)
        if unit := self.units.get(name) or numbers.currency_of(text if probe is None else probe):
            self.units[name] = unit
        if probe is not None and not any(r.count() for r in numbers.readings(probe, unit).values()):
            return None
        if (plain := text.cast(pl.Int64, strict=False)).count() == text.count():
            return dict.fromkeys(".,", plain)
        return numbers.readings(text, unit)

    def _is_of_its_kind(self, rows: Rows, name: str, column: _Unparsed) -> bool:
        """Whether the column is one of numbers or dates in spite of its words, or else text."""
        _, values, text, _, is_word = column
        words = text.filter(is_word)
        if not len(words):
            return True
        others = [text.filter(~is_word), *([] if values is None else [as_text(values)])]
        fitting = pl.concat(others).drop_nulls()
        if column.kind == DATE:
            return len(fitting) >= 3 * len(words)
        # A few whole numbers beside a word, as in 0, 1, 2 and 3+, are categories.
        is_few = fitting.n_unique() <= 10 and not fitting.str.contains("[.,]").any()
        if is_few and len(fitting) >= 3 * len(words):
            row = is_word.arg_true()[0]
            problem = f"column {name!r} holds numbers, but has {text[row]!r} here"
            remarks.info("%s; read the column as categories", rows.error(row, problem))
        if is_few or numbers.may_be_choices(text) or words.str.contains(numbers.CHOICES).any():
            return False
        recur = 2 * words.is_duplicated().sum() > len(words) and words.n_unique() <= 20
        return len(fitting) >= (len(words) / 4 if recur else 3 * len(words))

    def _read(
        self, rows: Rows, name: str, column: _Unparsed, is_known: bool, faults: list[BadCells]
    ) -> pl.Series:
        kind, values, text, readings, is_word = column
        read, misfit = self._spellings.chosen(rows, name, text, readings, is_known)
        is_misfit = text.is_not_null() & read.is_null() & ~is_word
        faults.append(BadCells(is_misfit, lambda row: f"{text[row]!r} in column {name!r} {misfit}"))
        if values is not None:
            read = pl.select(pl.coalesce(as_seconds(values), read)).to_series()
        read = _finite(name, read, faults)
        if not is_word.any():
            return read
        is_stray = is_word
        if kind == NUMBER and not is_known:
            is_stray = is_word & ~text.is_duplicated() & (3 * is_word.sum() <= read.count())
        remedy = "" if is_known else "; mend it, or name the column in --text or --ignore"
        if name not in self._worded:
            holds = f"column {name!r} holds {kind}s"
            faults.append(
                BadCells(is_stray, lambda r: f"{holds}, but has {text[r]!r} here{remedy}")
            )
        return text.zip_with(is_word, as_text(read))


def _kind_of(cells: pl.Series) -> str:
    if isinstance(dtype := cells.dtype, pl.Date | pl.Datetime):
        return DATE
    return NUMBER if dtype.is_numeric() or dtype.is_temporal() else TEXT


def _as_flags_or_codes(text: pl.Series, probe: pl.Series) -> pl.Series | None:
    """The column, if it could pass for numbers but holds true and false, codes or addresses."""
    if probe.str.contains("^(?i)(true|false)$").all():
        words = text.str.to_lowercase()
        if words.is_in(["true", "false"]).all():
            return words == "true"
    if numbers.are_codes(text):
        return text.cast(pl.Categorical)
    return text if probe.str.contains(_ADDRESS).all() else None


def _finite(name: str, cells: pl.Series, faults: list[BadCells]) -> pl.Series:
    if not cells.dtype.is_float():
        return cells
    low, high = cast(float, cells.min() or 0), cast(float, cells.max() or 0)
    if -LARGEST < low <= high < LARGEST and not math.isnan(cells.sum()):
        return cells
    cells = cells.fill_nan(None)
    is_too_large = (cells.cast(pl.Float64).abs() > LARGEST).fill_null(False)
    problem = f"column {name!r} has an infinity, or a number past {LARGEST}"
    faults.append(BadCells(is_too_large, lambda _: problem))
    return cells


def _stripped(text: pl.Series) -> pl.Series:
    """Most columns have no blanks to lose, and need no copy then."""
    cells = pl.first()
    has_blanks = cells.str.strip_chars().str.len_bytes() < cells.str.len_bytes()
    if (
        len(text) < _MANY_ROWS
        or text.to_frame().lazy().select(has_blanks.any()).collect(engine="streaming").item()
    ):
        return text.str.strip_chars()
    return text


def _without(text: pl.Series, marks: tuple[str, ...]) -> pl.Series:
    if not (text.str.len_bytes() <= len(max(marks, key=len))).any():
        return text
    is_mark = text.is_in(_in_every_case(marks)).fill_null(False)
    return text.set(is_mark, None) if is_mark.any() else text


@cache
def _in_every_case(marks: tuple[str, ...]) -> list[str]:
    """Looking these up is quicker than putting a column in lower case."""
    spellings = (product(*({letter, letter.upper()} for letter in mark)) for mark in marks)
    return list(map("".join, chain.from_iterable(spellings)))
