"""Settles what one cell cannot: whether 1,234 is a fraction, and which of 01/02 is the month."""

import polars as pl

from paratope.files.tables import numbers
from paratope.files.tables.options import DECIMAL_MARKS, TableOptions, TableRecipe
from paratope.files.tables.rows import Rows
from paratope.runtime.errors import InputError

_MISFITS = {
    ".": "does not fit a decimal point",
    ",": "does not fit a decimal comma",
    "dmy": "is no date in the order dmy",
    "mdy": "is no date in the order mdy",
}


class Unsettled(InputError):
    """A later row may still settle it."""


class Spellings:
    """A spelling is a decimal mark or an order of dates. It is the first that is known of these:
    the one stated, the one that the column shows, that the file shows, and that normal data had."""

    def __init__(self, options: TableOptions, recipe: TableRecipe | None) -> None:
        self._stated = {DECIMAL_MARKS.get(options.decimal or ""), options.dates}
        self._recipe = recipe or TableRecipe()
        #: By column. It never changes, so that no part of a file is read otherwise than another.
        self.settled: dict[str, str] = {}

    def expects_points(self, separator: str | None) -> bool:
        """Countries that group digits with points save their tables with semicolons."""
        stated = self._stated & {".", ","} or self._learnt(separator) & {".", ","}
        return stated == {"."} if stated else separator != ";"

    def note(self, name: str, spelling: str) -> None:
        self.settled.setdefault(name, spelling)

    def observe(self, name: str, readings: dict[str, pl.Series]) -> None:
        """The first cell that only one spelling can read settles the column."""
        (first, one), (second, other) = readings.items()
        if one is not other and len(proofs := (one.is_null() != other.is_null()).arg_true()):
            self.note(name, second if one[proofs[0]] is None else first)

    def chosen(
        self, rows: Rows, name: str, text: pl.Series, readings: dict[str, pl.Series], is_known: bool
    ) -> tuple[pl.Series, str]:
        """The right reading, and what to say of a cell that only the other can read."""
        (first, one), (_, other) = readings.items()
        if one is other:
            return one, ""
        own = {self.settled.get(name)}
        others = {spelling for column, spelling in self.settled.items() if column != name}
        if "," in own - others - self._stated and rows.separator == "," and not is_known:
            self._refuse_choices(rows, name, text)
        is_open = (one != other).fill_null(False)
        learnt = self._learnt(rows.separator, name), self._learnt(rows.separator)
        for known in (self._stated, own, others, *learnt):
            if len(found := known & readings.keys()) == 1:
                first = str(found.pop())
                break
        else:
            is_plain = first == "." and rows.separator != ";"
            is_unsure = is_open & text.str.contains(",") if is_plain else is_open
            if is_unsure.any():
                row = is_unsure.arg_true()[0]
                problem = f"{text[row]!r} in column {name!r} could have {_doubt(first, text[row])}"
                raise Unsettled(str(rows.error(row, problem)))
        if is_open.any():
            self.note(name, first)
        return readings[first], _MISFITS[first]

    def _learnt(self, separator: str | None, name: str | None = None) -> set[str | None]:
        """A file with another separator comes from another program or country."""
        if separator != self._recipe.separator:
            return set()
        spellings = self._recipe.spellings
        return {spellings.get(name)} if name else set(spellings.values())

    def _refuse_choices(self, rows: Rows, name: str, text: pl.Series) -> None:
        if numbers.may_be_choices(text):
            row = text.str.contains(",").arg_true()[0]
            raise rows.error(
                row,
                f"{text[row]!r} in column {name!r} could be a fraction or a list of choices; "
                "say which with --decimal comma or --text",
            )


def _doubt(spelling: str, cell: str) -> str:
    if spelling != ".":
        return "the day or the month first; say which with --dates dmy or mdy"
    return (
        f"a decimal {'comma' if ',' in cell else 'point'} or a thousands separator; "
        "say which with --decimal comma or --decimal point"
    )
