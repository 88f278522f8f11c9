"""The table detector as a monitor uses it: quick on one row, and with epitopes."""

from collections.abc import Callable, Mapping

import numpy as np

from paratope.data.encoding import LARGEST, UNSEEN, name_key
from paratope.data.frames import NUMBER, TEXT
from paratope.data.rows import PackedRows
from paratope.data.vocabulary import hashes_of
from paratope.detect.scorer import Packed, StreamBatch, StreamScorer
from paratope.detect.tables.explain import RowExplanation
from paratope.detect.tables.scorer import ScoredRows, TableScorer, with_strays
from paratope.detect.tables.scoring import score_rows
from paratope.runtime.arrays import Array, scrambled

#: An epitope ends with this many axes for the categories that self never has, if it has any.
_WORD_AXES = 16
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
        is_plain = [column.kind for column in schema.columns] == [NUMBER] * schema.width
        self._plain_row = (1, schema.width) if is_plain else None
        self._model, empty = scorer.summary.model, np.empty((0, 0))
        self._score = score_rows.for_types_of(*self._model, empty, empty, empty.astype(np.float32))

    def pack(self, items: object) -> PackedRows:
        schema = self._schema
        if (
            type(items) is np.ndarray
            and items.shape == self._plain_row
            and items.dtype == float
            and sum(map(abs, items.tolist()[0])) <= LARGEST  # quicker than NumPy, on one row
        ):
            return PackedRows(schema, items.copy())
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
