"""The table detector as a monitor uses it: quick on one row, and with epitopes."""

import math
import struct
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from paratope.data.encoding import LARGEST, UNSEEN, Schema, name_key
from paratope.data.frames import NUMBER, TEXT
from paratope.data.rows import PackedRows
from paratope.data.vocabulary import hashes_of
from paratope.detect.scorer import Packed, SingleScorer, StreamBatch, StreamScorer
from paratope.detect.tables.explain import RowExplanation
from paratope.detect.tables.scorer import ScoredRows, TableScorer, with_strays
from paratope.detect.tables.scoring import score_rows
from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.kernels import kernel
from paratope.runtime.repeating import Repeating

#: An epitope ends with this many axes for the categories that self never has, if it has any.
_WORD_AXES = 16
#: Up to so many rows are packed cell by cell, without making a frame of them.
_FEW_ROWS = 16


class StreamedRows(ScoredRows, StreamBatch[RowExplanation]):
    _frame: PackedRows
    #: The way from self to each row, with room for the axes of words.
    offsets: Array
    #: Of each word of the batch.
    codes: list[float | None]

    def epitopes(self, indices: Array) -> Array:
        """The way from self to each row, and as long a way that stands for its unseen words."""
        epitopes, rows = self.offsets.take(indices, axis=0), self._frame
        unseen = [place for place, code in enumerate(self.codes) if code == UNSEEN]
        if unseen:
            words = [rows.words[place] for place in unseen]
            hashes = scrambled(hashes_of([f"{index}={name_key(text)}" for index, text in words]))
            signs = np.zeros((len(self.codes), _WORD_AXES))
            signs[unseen] = 2.0 * (hashes[:, None] >> np.arange(_WORD_AXES, dtype="u8") & 1) - 1
            owners, columns = rows.is_word[indices].nonzero()
            sums = np.zeros((len(indices), _WORD_AXES))
            np.add.at(sums, owners, signs[rows.values[indices[owners], columns].astype(int)])
            lengths = np.linalg.norm(epitopes.astype(float), axis=1, keepdims=True)
            epitopes[:, -_WORD_AXES:] = 2 * lengths * sums / np.sqrt(_WORD_AXES)
        return epitopes


class TableStreamScorer(StreamScorer[RowExplanation]):
    def __init__(self, scorer: TableScorer, learn: Callable[[PackedRows], TableScorer]) -> None:
        self._scorer, self._learn, self.threshold = scorer, learn, scorer.threshold
        self._schema = schema = scorer.summary.schema
        has_text = any(column.kind == TEXT for column in schema.columns)
        self.epitope_size = scorer.summary.axes + (_WORD_AXES if has_text else 0)
        self._model, empty = scorer.summary.model, np.empty((0, 0))
        self._score = score_rows.for_types_of(*self._model, empty, empty, empty.astype(np.float32))

    def single(self) -> "SingleRowScorer":
        return SingleRowScorer(self, self._schema, self._model)

    def pack(self, items: object) -> PackedRows:
        schema = self._schema
        if isinstance(items, list | tuple):
            is_few = len(items) <= _FEW_ROWS and all(
                type(row) in (list, tuple) and len(row) == schema.width for row in items
            )
            if is_few or isinstance(items[0], Mapping):
                return PackedRows.of_records(schema, items)
        if not getattr(items, "shape", (1,))[0]:
            return PackedRows.of_records(schema, [])
        return PackedRows.of_frame(schema, self._scorer.as_frame(items))

    def score(self, items: object) -> StreamedRows:
        rows = items if isinstance(items, PackedRows) else self.pack(items)
        values, codes, columns = rows.values, [], self._schema.columns
        if rows.words:
            codes = [columns[index].encode_one(text) for index, text in rows.words]
            values = rows.with_words_as(codes)
        results = np.empty((rows.rows, 1))
        offsets = np.zeros((rows.rows, self.epitope_size), np.float32)
        self._score(*self._model, np.ascontiguousarray(values.T), results, offsets)
        scores = results[:, 0]
        if None in codes:
            is_stray = rows.is_word & (rows.with_words_as([code is None for code in codes]) == 1)
            scores = with_strays(scores, is_stray.T, self.threshold)
        batch = StreamedRows(self._scorer, rows, scores)
        batch.offsets, batch.codes = offsets, codes
        return batch

    def relearnt(self, items: Packed) -> "TableStreamScorer":
        rows = items if isinstance(items, PackedRows) else self.pack(items)
        return TableStreamScorer(self._learn(rows), self._learn)


class SingleRowScorer(SingleScorer):
    """A row is kept as the bytes of its values, unless it has words."""

    def __init__(self, scorer: TableStreamScorer, schema: Schema, model: tuple[Any, ...]) -> None:
        self._scorer, self._schema, self._model = scorer, schema, model
        self._width = width = len(schema.columns)
        is_numeric = [column.kind for column in schema.columns] == [NUMBER] * schema.width
        self._numeric_shape = (1, width) if is_numeric else None
        self._buffer, self._numbers_in = bytearray(8 * width), struct.Struct(f"{width}d").unpack
        self.epitope = np.zeros((1, scorer.epitope_size), np.float32)

    def checked(self, items: object) -> bytes | PackedRows | None:
        if type(items) is np.ndarray:
            if items.shape == self._numeric_shape and items.dtype == float:
                row = items.tobytes()
                if math.hypot(*self._numbers_in(row)) <= LARGEST:  # quicker than NumPy, on one row
                    return row
        elif type(items) is not list:
            return None
        if getattr(items, "ndim", 2) != 2 or len(items) != 1:
            return None
        rows = self._scorer.pack(items)
        return rows if rows.words else rows.values.tobytes()

    def score(self, item: bytes | PackedRows) -> float:
        if not isinstance(item, bytes):
            codes = [self._schema.columns[index].encode_one(text) for index, text in item.words]
            if None in codes or UNSEEN in codes:
                return self._score_with_new_words(item)
            item = item.with_words_as(codes).tobytes()
        self._buffer[:] = item
        return self._scores.step()

    def _score_with_new_words(self, row: PackedRows) -> float:
        batch = self._scorer.score(row)
        score: float = batch.scores.item()
        if score > batch.threshold:
            self.epitope[:] = batch.epitopes(np.zeros(1, int))
        return score

    def packed(self, items: list[bytes | PackedRows]) -> PackedRows:
        first, *others = (
            PackedRows(self._schema, np.frombuffer(row)[None]) if isinstance(row, bytes) else row
            for row in items
        )
        return first.followed_by(others)

    @cached_property
    def _scores(self) -> Repeating[float]:
        column = np.frombuffer(self._buffer).reshape(self._width, 1)
        return Repeating(_score_each, self._model, column, self.epitope)


@kernel
def _score_each(
    is_running: Array, model: tuple[Any, ...], column: Array, epitope: Array
) -> Iterator[float]:
    """At each step, the score of the row that `column` then holds."""
    result = np.empty((1, 1))
    while is_running[0]:
        for axis in range(epitope.shape[1]):  # an earlier row may have had words
            epitope[0, axis] = 0
        score_rows(model[0], model[1], model[2], model[3], column, result, epitope)
        yield result[0, 0]
