"""Tables as matrices of floats, by a schema that is learnt from one table and applied to others.

A matrix has a row for each column of the schema. It holds numbers as they are, dates as seconds
since 1970, and text as the index of its category. Missing cells are NaN.
"""

import hashlib
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from paratope.data.frames import (
    DATE,
    MISSING_MARKS,
    MISSING_NUMBER_MARKS,
    NUMBER,
    TEXT,
    Cells,
    Frame,
    as_float,
    category_name,
)
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted
from paratope.runtime.parameters import whole_number
from paratope.runtime.state import require

#: The code of a category that the schema does not have.
UNSEEN = -1.0
LARGEST = 1e150  # squares must stay finite

#: The forms of a column. A BOOLEAN one holds the numbers 0 and 1. A DECLARED one was categorical
#: in the table that was learnt, so "NA" and "?" are values in it. A table's column of amounts and
#: words becomes two MIXED ones of one name: the amounts, and the words with A_NUMBER for an amount.
#: A CODE column has whole numbers, such as ports, that are categories.
PLAIN, BOOLEAN, DECLARED, MIXED, CODE = _FORMS = "plain", "boolean", "declared", "mixed", "code"
A_NUMBER = "a number"
#: A value that fewer rows have is never saved in the clear.
LEAST_IN_CLEAR = 5
#: Starts the hash that stands for a concealed category.
_HASH_MARK = "\0"

#: Digits that a float would change: they start with a zero, or are too many.
_CODE = re.compile(r"0\d+|\d{16,}")
#: With fewer distinct numbers than this, numbers beside words are categories too.
_LEAST_AMOUNTS = 10


def name_key(name: str) -> str:
    """Names match whatever their letter case and spacing."""
    return unicodedata.normalize("NFC", " ".join(name.casefold().split()))


def name_words(name: str) -> list[str]:
    """The words of a name in lower case: "BlockId" and "block_id" both give two."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_column(name: str, names: Sequence[str]) -> int:
    if names.count(name) == 1:
        return names.index(name)
    matches = [index for index, other in enumerate(names) if name_key(other) == name_key(name)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {name!r}")
    if not matches:
        by_key = {name_key(other): other for other in names}
        if near := get_close_matches(name_key(name), by_key, 1, 0.8):
            raise InputError(f"there is no column {name!r}, but there is {by_key[near[0]]!r}")
        shown = ", ".join([*names[:30], "..."] if len(names) > 30 else names)
        raise InputError(f"there is no column {name!r}; the columns are {shown}")
    return matches[0]


def positions_of(columns: Iterable[str | int], names: Sequence[str]) -> set[int]:
    return {
        find_column(column, names)
        if isinstance(column, str)
        else whole_number("the position of a column", column, 0, len(names) - 1)
        for column in ([columns] if isinstance(columns, str) else columns)
    }


def positional_name(position: int) -> str:
    return f"column {position + 1}"


class Encoded(NamedTuple):
    values: Array
    #: For each value, whether its cell is a word among numbers or dates. The value is then NaN.
    is_stray: Array


@dataclass(frozen=True)
class Column:
    name: str
    position: int
    kind: str
    categories: tuple[str, ...] = ()
    form: str = PLAIN
    #: With one, categories can be concealed, and they are in the order of their hashes, since an
    #: alphabetical order would narrow down a concealed one.
    salt: str = ""

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {category.casefold(): code for code, category in enumerate(self.categories)}

    def with_categories_of(self, cells: Cells) -> "Column":
        if self.kind != TEXT:
            return self
        names = sorted(filter(None, map(self.text_of, indexed(cells).distinct or ())), reverse=True)
        spelled = {name.casefold(): name for name in names}
        new = {self._hashed(key): spelled[key] for key in spelled.keys() - self._codes.keys()}
        known = [new.pop(category, category) for category in self.categories]
        return replace(self, categories=(*known, *(new[key] for key in sorted(new))))

    def _hashed(self, key: str) -> str:
        if not self.salt:
            return key
        text = f"{self.salt}{key}".encode(errors="surrogatepass")
        return _HASH_MARK + hashlib.blake2b(text, digest_size=8).hexdigest()

    def salted(self) -> tuple["Column", Array]:
        """The column with a salt, and the new code of each category. The salt comes from all the
        categories, so that equal tables give equal models and others share no hash."""
        text = "\n".join(self.categories).encode(errors="surrogatepass")
        column = replace(self, salt=hashlib.blake2b(text, digest_size=16).hexdigest())
        order = np.argsort([column._hashed(name.casefold()) for name in self.categories])
        categories = tuple(self.categories[code] for code in order)
        return replace(column, categories=categories), np.argsort(order)

    def concealed(self, is_secret: Iterable[bool]) -> "Column":
        """The salted column with a hash in place of each of these categories."""
        categories = (
            self._hashed(name.casefold())
            if hides and not name.startswith(_HASH_MARK) and name.lower() not in MISSING_MARKS
            else name
            for name, hides in zip(self.categories, is_secret, strict=True)
        )
        return replace(self, categories=tuple(categories))

    @cached_property
    def _has_concealed(self) -> bool:
        return any(name.startswith(_HASH_MARK) for name in self.categories)

    def encode(self, cells: Cells) -> Encoded:
        if self.kind == TEXT:
            cells = indexed(cells)
        if cells.distinct is not None:
            codes = [*map(self.encode_one, cells.distinct), np.nan]
            is_stray = np.array([code is None for code in codes])
            return Encoded(np.array(codes, float)[cells.values], is_stray[cells.values])
        if cells.kind != self.kind and not np.isnan(cells.values).all():
            raise InputError(
                f"column {self.name!r} holds {cells.kind}s, but {self.kind}s were learnt"
            )
        return Encoded(cells.values, np.zeros(len(cells.values), bool))

    def encode_one(self, cell: object) -> float | None:
        """None for a word among numbers or dates, unless the column is known to have words."""
        if self.kind == TEXT:
            name = self.text_of(cell)
            if name is None:
                return np.nan
            code = self._codes.get(name.casefold(), UNSEEN)
            if code == UNSEEN and self._has_concealed:
                return self._codes.get(self._hashed(name.casefold()), UNSEEN)
            return code
        number = self.number_of(cell)
        return np.nan if number is None and self.form == MIXED else number

    def number_of(self, cell: object) -> float | None:
        """The cell as a number or a date. It is NaN if it is missing, and None if it is a word."""
        if self.kind == NUMBER and type(cell) is float:
            return cell
        return _float_or_none(cell, self.kind)

    def text_of(self, cell: object) -> str | None:
        """The cell as the name of a category; None if it is missing."""
        if self.form == MIXED and (number := _float_or_none(cell, NUMBER)) is not None:
            return None if np.isnan(number) else A_NUMBER
        if self.form == CODE:  # some programs write 443 as 443.0 where a column has gaps
            name = category_name(cell, MISSING_NUMBER_MARKS)
            return name and name.removesuffix(".0")
        return category_name(cell, ("",) if self.form == DECLARED else MISSING_MARKS)

    def decode(self, value: float) -> str | float | datetime | None:
        if math.isnan(value):
            return None
        if self.kind == DATE:
            return datetime(1970, 1, 1) + timedelta(seconds=round(value))
        if self.form == BOOLEAN and 0 <= value <= 1:
            return bool(value >= 0.5)
        return self.categories[int(value)] if self.kind == TEXT else float(value)


def _float_or_none(cell: object, kind: str) -> float | None:
    try:
        return as_float(cell, kind)
    except (ValueError, TypeError, OverflowError):
        return None


def indexed(cells: Cells) -> Cells:
    """The cells as indices into their distinct values, whatever their kind."""
    if cells.distinct is not None:
        return cells
    is_known, codes = ~np.isnan(cells.values), np.full(len(cells.values), -1)
    values = cells.values if cells.exact is None else cells.exact
    distinct, codes[is_known] = np.unique(values[is_known], return_inverse=True)
    return Cells(cells.kind, codes, distinct.tolist())


def _kind_and_form_of(cells: Cells) -> tuple[str, str]:
    if cells.kind == TEXT:
        return TEXT, DECLARED
    if cells.kind:
        is_boolean = cells.exact is not None and cells.exact.dtype == bool
        return cells.kind, BOOLEAN if is_boolean else PLAIN
    distinct = cells.distinct or []
    known = [cell for cell in distinct if str(cell).strip().lower() not in MISSING_NUMBER_MARKS]
    if not known:
        return NUMBER if any(map(category_name, distinct)) else TEXT, PLAIN
    if all(str(cell).strip().lower() in ("true", "false") for cell in known):
        return NUMBER, BOOLEAN
    if any(isinstance(cell, str) and _CODE.fullmatch(cell.strip()) for cell in known):
        return TEXT, PLAIN
    most_words = len(known) // 5
    words = (cell for cell in known if _float_or_none(cell, NUMBER) is None)
    count = len(list(islice(words, most_words + 1)))
    if not count:
        return NUMBER, PLAIN
    if count <= most_words and len(known) - count >= _LEAST_AMOUNTS:
        return NUMBER, MIXED
    return DATE if all(_float_or_none(cell, DATE) is not None for cell in known) else TEXT, PLAIN


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    #: Of the table that was learnt, which may have had more columns than are in use.
    names: tuple[str, ...] | None
    width: int

    @classmethod
    def learn(cls, frame: Frame, ignore: Iterable[str | int] = ()) -> tuple[Self, Array]:
        """The schema of a table without the columns of these names or positions, and its matrix."""
        names = frame.names or list(map(positional_name, range(frame.width)))
        positions = sorted(set(range(frame.width)) - positions_of(ignore, names))
        columns, matrix = [], np.empty((len(positions), frame.rows))
        for row, position in zip(matrix, positions, strict=True):
            cells = frame.cells(position)
            kind, form = _kind_and_form_of(cells)
            column = Column(names[position], position, kind, form=form).with_categories_of(cells)
            columns.append(column)
            row[:] = column.encode(cells).values
        for amounts in [column for column in columns if column.form == MIXED]:
            cells = frame.cells(amounts.position)
            columns.append(replace(amounts, kind=TEXT).with_categories_of(cells))
            matrix = np.vstack([matrix, columns[-1].encode(cells).values])
        schema = cls(tuple(columns), tuple(names) if frame.names else None, frame.width)
        schema.locate(frame)
        return schema, schema.finite(matrix)

    def with_categories_of(self, frame: Frame) -> "Schema":
        pairs = zip(self.columns, self.locate(frame), strict=True)
        return replace(self, columns=tuple(c.with_categories_of(frame.cells(i)) for c, i in pairs))

    def relearnt(self, frame: Frame) -> "Schema":
        """The same columns, with just the categories of `frame`. Where that has words among numbers
        or dates, words count as missing."""
        strays = map(np.any, self.encode_leniently(frame).is_stray)
        columns = (
            replace(column, categories=(), form=MIXED if has_words else column.form)
            for column, has_words in zip(self.columns, strays, strict=True)
        )
        return replace(self, columns=tuple(columns)).with_categories_of(frame)

    def locate(self, frame: Frame) -> list[int]:
        """Where `frame` has each column: by name if both sides have names, else by position."""
        if self.names and frame.names:
            if tuple(frame.names) == self.names and len(set(self.names)) == self.width:
                return [column.position for column in self.columns]
            return [find_column(column.name, frame.names) for column in self.columns]
        if frame.width != self.width:
            raise InputError(
                f"the table has {counted(frame.width, 'column')}, but {self.width:,} were learnt"
            )
        return [column.position for column in self.columns]

    def encode(self, frame: Frame, first_row: int = 0) -> Array:
        """Refuses a word among numbers or dates. `first_row` is for messages about a part."""
        matrix, is_stray = self.encode_leniently(frame, first_row)
        if is_stray.any():
            index, row = np.argwhere(is_stray)[0].tolist()
            column, word = self.columns[index], frame.column(self.locate(frame)[index])[row]
            raise InputError(
                f"column {column.name!r} holds {column.kind}s, not {word!r} "
                f"(row {first_row + row + 1:,})"
            )
        return matrix

    def encode_leniently(self, frame: Frame, first_row: int = 0) -> Encoded:
        shape = (len(self.columns), frame.rows)
        matrix, is_stray = np.empty(shape), np.empty(shape, bool)
        for index, position in enumerate(self.locate(frame)):
            matrix[index], is_stray[index] = self.columns[index].encode(frame.cells(position))
        return Encoded(self.finite(matrix, first_row), is_stray)

    def records(self, frame: Frame) -> list[dict[str, object]]:
        """For each row, the cells that are in use, by name and as the caller has them."""
        names = [column.name for column in self.columns]
        rows = zip(*map(frame.column, self.locate(frame)), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def finite(self, matrix: Array, first_row: int = 0) -> Array:
        low, high = (end.reduce(matrix, None, initial=0) for end in (np.fmin, np.fmax))
        if max(-low, high) > LARGEST:
            column, row = np.argwhere(abs(matrix) > LARGEST)[0]
            raise InputError(
                f"column {self.columns[column].name!r} has {matrix[column, row]} in row "
                f"{first_row + row + 1:,}; infinity and numbers past {LARGEST} cannot be compared"
            )
        return matrix

    def state(self) -> dict[str, Any]:
        columns = [[c.name, c.position, c.kind, c.categories, c.form, c.salt] for c in self.columns]
        return {"columns": columns, "names": self.names, "width": self.width}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        width, names = int(state["width"]), state["names"] and tuple(map(str, state["names"]))
        columns = tuple(
            Column(str(name), int(position), kind, tuple(map(str, categories)), *map(str, rest))
            for name, position, kind, categories, *rest in state["columns"]
        )
        is_sound = (c.kind in (NUMBER, DATE, TEXT) and 0 <= c.position < width for c in columns)
        require(columns and all(is_sound), "the columns")
        require({c.form for c in columns} <= set(_FORMS), "the columns")
        return cls(columns, names, width)


class HasSchema:
    """The attributes by which scikit-learn knows the columns of a fitted model."""

    @property
    def schema_(self) -> Schema:
        raise NotImplementedError

    @property
    def n_features_in_(self) -> int:
        return self.schema_.width

    @property
    def feature_names_in_(self) -> Array:
        if self.schema_.names is None:
            raise AttributeError("the columns that were learnt had no names")
        return np.array(self.schema_.names, object)
