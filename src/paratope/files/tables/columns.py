"""Gives columns of text their types: as a schema has them, or as their cells suggest."""

from collections.abc import Mapping

import polars as pl

from paratope.data.frames import DATE, MISSING_MARKS, MISSING_NUMBER_MARKS, NUMBER, TEXT
from paratope.files.tables import dates, numbers
from paratope.files.tables.layout import TableOptions
from paratope.files.tables.rows import Rows
from paratope.runtime.errors import remarks
from paratope.runtime.parameters import choice

DECIMAL_MARKS = {"point": ".", "comma": ","}


class ColumnTyper:
    """Types the batches of one file, and remembers how that file spells numbers and dates."""

    def __init__(self, options: TableOptions) -> None:
        self._stated_mark = (
            options.decimal and DECIMAL_MARKS[choice("decimal", options.decimal, DECIMAL_MARKS)]
        )
        self._stated_order = options.dates and choice("dates", options.dates, dates.ORDERS)
        self._marks: set[str] = set()
        self._orders: set[str] = set()

    def typed(self, rows: Rows, kinds: Mapping[str, str | None]) -> pl.DataFrame:
        """`kinds` names the columns to type; None leaves the kind to the cells."""
        done: dict[str, pl.Series] = {}
        plain: dict[str, pl.Series] = {}
        spelled: dict[str, pl.Series] = {}
        readings: dict[str, dict[str, pl.Series]] = {}
        for name, kind in kinds.items():
            cells = rows.frame[name]
            if cells.dtype != pl.String or (kind is None and not cells.count()):
                done[name] = cells
            elif kind in (None, NUMBER) and (parsed := numbers.plain_numbers(cells)) is not None:
                done[name], plain[name] = parsed, cells
            else:
                values = _without(cells, MISSING_NUMBER_MARKS)
                if kind in (None, NUMBER) and _holds(
                    rows, values, _are_numbers(values), NUMBER, kind
                ):
                    spelled[name] = values
                elif kind == DATE or (kind is None and dates.may_be_dates(values)):
                    both = dates.to_dates(values)
                    is_date = both["dmy"].is_not_null() | both["mdy"].is_not_null()
                    if _holds(rows, values, is_date, DATE, kind):
                        readings[name] = both
                done[name] = _without(cells, MISSING_MARKS)
                if kind == TEXT:  # so that digits in it stay categories
                    done[name] = done[name].cast(pl.Categorical)
        done |= self._numbers(rows, spelled, plain, done) | self._dates(rows, readings)
        for name, column in done.items():
            if column.dtype.is_float() and (is_infinite := column.is_infinite()).any():
                raise rows.error(is_infinite.arg_true()[0], f"column {name!r} has an infinity")
        return rows.frame.with_columns(done.values())

    def _numbers(
        self,
        rows: Rows,
        spelled: dict[str, pl.Series],
        plain: dict[str, pl.Series],
        parsed: dict[str, pl.Series],
    ) -> dict[str, pl.Series]:
        """A column's own cells settle its decimal mark; failing that, the rest of the file does."""
        dotted = {name: cells for name, cells in plain.items() if parsed[name].dtype == pl.Float64}
        is_usual = self._stated_mark != "," and "," not in self._marks and rows.separator != ";"
        if is_usual and not spelled:
            self._marks.update(*(numbers.decimal_marks(c.head(50)) for c in dotted.values()))
            return {}
        own = {name: numbers.decimal_marks(numbers.bare(cells)) for name, cells in spelled.items()}
        for name, cells in dotted.items():
            own[name] = numbers.decimal_marks(cells.head(50)) or numbers.decimal_marks(cells)
        self._marks.update(*own.values())
        result = {}
        for name, marks in own.items():
            marks = marks or self._marks
            mark = self._stated_mark or (min(marks) if len(marks) == 1 or own[name] else None)
            if name in spelled or mark == "," or (mark is None and rows.separator == ";"):
                cells = spelled[name] if name in spelled else _without(dotted[name], MISSING_MARKS)
                result[name] = numbers.to_numbers(rows, cells, mark)
        return result

    def _dates(self, rows: Rows, readings: dict[str, dict[str, pl.Series]]) -> dict[str, pl.Series]:
        fitting = {}
        for name, both in readings.items():
            fewest = min(reading.null_count() for reading in both.values())
            fitting[name] = [order for order in both if both[order].null_count() == fewest]
            self._orders.update(fitting[name] if len(fitting[name]) == 1 else ())
        result = {}
        for name, both in readings.items():
            orders = fitting[name] if len(fitting[name]) == 1 else sorted(self._orders)
            order = self._stated_order or (orders[0] if len(orders) == 1 else None)
            result[name] = both[order or "dmy"]
            differs = both["dmy"].ne_missing(both["mdy"])
            if (is_unsure := differs & (result[name].is_null() | (order is None))).any():
                row = is_unsure.arg_true()[0]
                problem = (
                    f"is no date in the order {order}"
                    if order
                    else "could have the day or the month first; say which with --dates dmy or mdy"
                )
                raise rows.error(row, f"{rows.frame[name][row]!r} in column {name!r} {problem}")
        return result


def _without(cells: pl.Series, missing_marks: tuple[str, ...]) -> pl.Series:
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(missing_marks).fill_null(False), None)


def _are_numbers(values: pl.Series) -> pl.Series:
    distinct = values.unique()
    return values.is_in(distinct.filter(numbers.is_number(numbers.bare(distinct))).implode())


def _holds(rows: Rows, values: pl.Series, fits: pl.Series, kind: str, known: str | None) -> bool:
    """Whether the column is of this kind. One that is, but for a few cells, is refused."""
    misfits = values.is_not_null() & ~fits.fill_null(False)
    if not misfits.any():
        return True
    row = misfits.arg_true()[0]
    problem = f"column {values.name!r} holds {kind}s, but has {values[row]!r} here"
    if known:
        raise rows.error(row, problem)
    others = values.filter(fits)
    if len(others) < 3 * misfits.sum():
        return False
    # A few whole numbers beside a word, as in 0, 1, 2 and 3+, are categories.
    if kind == DATE or others.n_unique() > 10 or others.str.contains("[.,]").any():
        raise rows.error(row, f"{problem}; mend it, or name the column in --text or --ignore")
    remarks.info("%s; read the column as categories", rows.error(row, problem))
    return False
