"""Rows of a table, packed so that they can be kept, joined and saved without a frame library."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np

from paratope.data.encoding import LARGEST, Column, Schema, indexed, name_key
from paratope.data.frames import NUMBER, TEXT, Cells, Frame
from paratope.data.vocabulary import renumbered
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.state import State, array_in, require

#: The index of a column in the schema, and a text that one of its cells has.
Word = tuple[int, str]


class PackedRows(Frame):
    """`values` has a row for each row, and a column for each column of the `schema`.

    A value is a number, a date in seconds, or NaN. Where `is_word`, it is an index into `words`.
    Words are kept as text, so a detector with other categories can encode the same rows.
    """

    def __init__(
        self,
        schema: Schema,
        values: Array,
        is_word: Array | None = None,
        words: Sequence[Word] = (),
    ) -> None:
        self.schema, self.values, self.words, self._is_word = schema, values, words, is_word
        self.rows, self.width, self.names = len(values), schema.width, schema.names

    @classmethod
    def of_frame(cls, schema: Schema, frame: Frame) -> Self:
        values = np.empty((frame.rows, len(schema.columns)))
        is_word, words = np.zeros(values.shape, bool), dict[Word, int]()
        for index, position in enumerate(schema.locate(frame)):
            column, cells = schema.columns[index], frame.cells(position)
            if column.kind != TEXT and cells.distinct is None:
                values[:, index] = column.encode(cells).values
                continue
            cells = indexed(cells)
            packed = [_packed(column, index, cell, words) for cell in cells.distinct or ()]
            values[:, index], is_word[:, index] = np.array([*packed, (np.nan, 0)])[cells.values].T
        return cls(schema, schema.finite(values.T).T, is_word, list(words))

    @classmethod
    def of_records(cls, schema: Schema, records: Sequence[object]) -> Self:
        """Each record is a dict, or a list with a cell for each column of the table."""
        columns, words = schema.columns, dict[Word, int]()
        cells: list[Any] = [cell for record in records for cell in _cells_of(schema, record)]
        is_word, shape = bytearray(len(cells)), (len(records), len(columns))
        for place, (cell, column) in enumerate(zip(cells, cycle(columns))):
            if type(cell) is not float or column.kind != NUMBER:
                cells[place], is_word[place] = _packed(column, place % shape[1], cell, words)
        values = np.array(cells, float).reshape(shape)
        if not sum(map(abs, cells)) <= LARGEST:  # on one row, this is quicker than the full check
            schema.finite(values.T)
        return cls(schema, values, np.ndarray(shape, bool, is_word), list(words))

    def __len__(self) -> int:
        return self.rows

    @property
    def is_word(self) -> Array:
        return np.zeros(self.values.shape, bool) if self._is_word is None else self._is_word

    def with_words_as(self, codes: Sequence[float | None]) -> Array:
        """The values, with each word replaced by its code; None becomes NaN."""
        values, is_word = self.values.copy(), self.is_word
        values[is_word] = np.array(codes, float)[values[is_word].astype(int)]
        return values

    def __getitem__(self, part: slice | Array) -> Self:
        if not self.words:
            return type(self)(self.schema, self.values[part])
        rows = type(self)(self.schema, self.values[part], self.is_word[part], self.words)
        return rows.followed_by([]) if len(self.words) > rows.values.size else rows

    def take(self, indices: Array) -> Self:
        return self[indices]

    def followed_by(self, others: Sequence[Self]) -> Self:
        batches = [self, *others]
        values = np.concatenate([batch.values for batch in batches])
        if not any(batch.words for batch in batches):
            return type(self)(self.schema, values)
        masks = [batch.is_word for batch in batches]
        is_word, counts = np.concatenate(masks), [int(np.count_nonzero(mask)) for mask in masks]
        values[is_word], words = renumbered(
            values[is_word].astype(int), counts, [batch.words for batch in batches]
        )
        return type(self)(self.schema, values, is_word, words)

    def cells(self, position: int) -> Cells:
        for index, column in enumerate(self.schema.columns):
            if column.position == position:
                values, is_word = self.values[:, index], self.is_word[:, index]
                if column.kind != TEXT and not is_word.any():
                    return Cells(column.kind, values)
                used, codes = np.unique(values + 1j * is_word, return_inverse=True)
                return Cells(None, codes, [self._cell(column, cell) for cell in used.tolist()])
        return Cells(None, np.full(self.rows, -1), [])

    def column(self, position: int) -> list[object]:
        cells = indexed(self.cells(position))
        distinct = [*(cells.distinct or ()), None]
        return [distinct[code] for code in cells.values.tolist()]

    def _cell(self, column: Column, packed: complex) -> object:
        return self.words[int(packed.real)][1] if packed.imag == 1 else column.decode(packed.real)

    def state(self) -> State:
        return {"values": self.values, "is_word": self.is_word, "words": list(self.words)}

    def restored(self, state: State) -> Self:
        shape = (None, len(self.schema.columns))
        values = array_in(state, "values", np.float64, shape, finite=False)
        is_word = array_in(state, "is_word", np.bool_, values.shape)
        words = [(int(index), str(text)) for index, text in state["words"]]
        require(np.isin(values[is_word], np.arange(len(words))).all(), "the kept words")
        owners = np.array([index for index, _ in words], int)[values[is_word].astype(int)]
        is_text = np.array([column.kind == TEXT for column in self.schema.columns])
        require((owners == is_word.nonzero()[1]).all(), "the kept words")
        require(np.isnan(values[is_text & ~is_word]).all(), "the kept words")
        return type(self)(self.schema, self.schema.finite(values.T).T, is_word, words).followed_by(
            []
        )


def _packed(column: Column, index: int, cell: object, words: dict[Word, int]) -> tuple[float, bool]:
    """The cell's value and whether it is a word, which then has its number in `words`."""
    if column.kind != TEXT and (number := column.number_of(cell)) is not None:
        return number, False
    if (text := column.text_of(cell)) is None:
        return np.nan, False
    return words.setdefault((index, text), len(words)), True


def _cells_of(schema: Schema, record: object) -> list[object]:
    columns = schema.columns
    if isinstance(record, list | tuple) and len(record) == schema.width:
        return [record[column.position] for column in columns]
    if not isinstance(record, Mapping):
        raise InputError(f"a row must be a dict, or a list of {schema.width:,} cells")
    if schema.names is None:
        raise InputError("the columns that were learnt had no names, so a row cannot be a dict")
    try:
        return [record[column.name] for column in columns]
    except KeyError:
        fields = {name_key(str(name)): value for name, value in record.items()}
    if 2 * sum(name_key(column.name) in fields for column in columns) < len(columns):
        raise InputError(f"a row lacks most of {', '.join(c.name for c in columns[:30])}")
    return [fields.get(name_key(column.name)) for column in columns]
