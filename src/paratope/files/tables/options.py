"""What is known of a table before it is read: from the user, and from the normal table."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from paratope.runtime.errors import InputError
from paratope.runtime.parameters import choice

DECIMAL_MARKS = {"point": ".", "comma": ","}
DATE_ORDERS = ("dmy", "mdy")


@dataclass(frozen=True)
class TableOptions:
    """What the user states about a table; None leaves it to the file. See `read_table`."""

    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    text: Collection[str] = ()
    skip_rows: int | str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if (mark := self.separator) is not None and (len(mark.encode()) != 1 or mark in '"\n\r'):
            raise InputError(f"the separator must be one ASCII character or tab, not {mark!r}")
        choice("decimal", self.decimal or "point", DECIMAL_MARKS)
        choice("dates", self.dates or "dmy", DATE_ORDERS)
        line_range(self.skip_rows)


@dataclass(frozen=True)
class TableRecipe:
    """How the normal table was read, and so how the next is. A model file holds it."""

    #: All columns, in their order, and whether a header gave these names.
    names: Sequence[str] = ()
    has_header: bool = True
    #: For each column in use: number, date or text.
    kinds: Mapping[str, str] = field(default_factory=dict)
    #: Columns in which a cell such as NA is a value.
    verbatim: Sequence[str] = ()
    #: The unit that followed each number of a column, its decimal mark, and its order of dates.
    units: Mapping[str, str] = field(default_factory=dict)
    spellings: Mapping[str, str] = field(default_factory=dict)
    separator: str | None = None
    sheet: str | None = None
    skip_rows: int | str | None = None
    #: How many rows, such as of units, followed the header; and how many cells a row may omit.
    subheaders: int = 0
    omitted: int = 0

    @classmethod
    def restored(cls, saved: Mapping[str, object]) -> Self:
        """A value of a wrong type raises here, and not later."""
        recipe = cls(**saved)  # type: ignore[arg-type]
        texts = [*recipe.names, *recipe.verbatim, recipe.sheet or ""]
        texts += [*recipe.kinds.values(), *recipe.units.values(), *recipe.spellings.values()]
        counts = [recipe.subheaders, recipe.omitted]
        if any(type(text) is not str for text in texts) or any(type(n) is not int for n in counts):
            raise TypeError("a name is not text, or a count is not a whole number")
        TableOptions(recipe.separator, skip_rows=recipe.skip_rows)  # which checks them
        return recipe


def line_range(skip_rows: int | str | None) -> range:
    """The numbers of the lines that ``N`` or ``A-B`` stands for."""
    match = re.fullmatch(
        r"(?:([1-9]\d{0,8}) ?- ?)?(\d{1,9})", str(skip_rows or 0).strip(), re.ASCII
    )
    if not match or int(match[1] or 0) > int(match[2]):
        raise InputError(
            f"the rows to skip are a count such as 3, or a range such as 2-3, not {skip_rows!r}"
        )
    return range(int(match[1] or 1), int(match[2]) + 1)
