"""Rows of a table, as a matrix whose text cells are numbers of (column, category) pairs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from paratope.data.encoding import LARGEST, UNSEEN, Column, indexed, name_key, positional_name
from paratope.data.frames import NUMBER, TEXT, category_name
from paratope.detect.tables.model import TableModel
from paratope.detect.tables.normal import NormalRows
from paratope.detect.tables.scoring import RESULTS, score_rows
from paratope.online.senses import Sense
from paratope.online.vocabulary import Lookup, Vocabulary, mark_of
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import chunks
from paratope.runtime.state import State, array_in, require

_MARK_BITS = 16
_FEW_ROWS = 16
_LESSON_FOLDS = 3


class RowSense(Sense):
    def __init__(self, innate: TableModel, vocabulary: Vocabulary) -> None:
        super().__init__(innate, vocabulary)
        self._schema = schema = innate.schema_
        self._texts = [index for index, c in enumerate(schema.columns) if c.kind == TEXT]
        is_plain = [c.kind for c in schema.columns] == [NUMBER] * schema.width
        self._plain_row = (1, schema.width) if is_plain else None
        self._axes = len(innate._profile.axes)
        self.epitope_size = self._axes + _MARK_BITS * bool(self._texts)
        self._marks = Lookup(vocabulary, lambda pair: mark_of(self._spelled(pair)), np.uint64)
        self._innate_codes = self._codes_for(innate)

    def packed(self, items: Any) -> Array:
        schema = self._schema
        # Infinity makes a row foreign, so `epitopes` can refuse it, which spares one row a check.
        if type(items) is np.ndarray and items.shape == self._plain_row and items.dtype == float:
            return items.copy()
        if isinstance(items, list | tuple) and (not items or isinstance(items[0], Mapping)):
            return self._from_cells([self._fields(row) for row in items])
        is_short = isinstance(items, list) and len(items) <= _FEW_ROWS
        if is_short and all(
            type(row) in (list, tuple) and len(row) == schema.width for row in items
        ):
            return self._from_cells([[row[c.position] for c in schema.columns] for row in items])
        if not getattr(items, "shape", (1,))[0]:
            return self._from_cells([])
        frame = self.innate._frame(items)
        rows, positions = np.ascontiguousarray(schema.encode(frame).T), schema.locate(frame)
        for index in self._texts:
            cells = indexed(frame.cells(positions[index]))
            numbers = [self._number(index, value) for value in cells.distinct or ()]
            rows[:, index] = np.array([*numbers, np.nan])[cells.values]
        return rows

    def unpacked(self, batch: Array) -> Any:
        import polars as pl

        def cells(column: Column, values: Array) -> Any:
            if column.kind == TEXT:
                names = [self.vocabulary.symbols[int(v)][1] if v == v else None for v in values]
                return pl.Series(names, dtype=pl.String)
            if column.kind == NUMBER:
                return values
            return pl.Series(values * 1e6).fill_nan(None).cast(pl.Int64).cast(pl.Datetime)

        used = {c.position: cells(c, v) for c, v in zip(self._schema.columns, batch.T, strict=True)}
        names = self._schema.names or [*map(positional_name, range(self._schema.width))]
        blank = np.full(len(batch), np.nan)
        return pl.DataFrame({name: used.get(place, blank) for place, name in enumerate(names)})

    def parts(self, batch: Array) -> list[slice]:
        return chunks(len(batch), 2048)

    def taken(self, batch: Array, indices: Array) -> Array:
        return batch.take(indices, axis=0)

    def joined(self, batches: list[Array]) -> Array:
        return np.concatenate([np.empty((0, len(self._schema.columns))), *batches])

    def judge(self, detector: TableModel) -> Any:
        views, verdict, width = detector._profile.views, detector._verdict, self.epitope_size
        codes = self._codes_for(detector).array if self._texts else np.empty(0).view
        room, empty = int(detector is self.innate), self.joined([])
        run = score_rows.for_types_of(views, verdict, empty, codes(), empty, empty.astype("f"))

        def judge(batch: Array) -> tuple[Array, Array]:
            results, gaps = (
                np.empty((len(batch), RESULTS)),
                np.zeros((room * len(batch), width), "f"),
            )
            run(views, verdict, batch, codes(), results, gaps)
            return results[:, 0], gaps

        return judge

    def epitopes(self, batch: Array, evidence: Array, indices: Array) -> Array:
        """The way from self to each row, and as long a way that stands for its unseen
        categories."""
        if len(batch) == 1 and any(abs(value) > LARGEST for value in batch[0].tolist()):
            self._schema.finite(batch.T, 0)
        epitopes = evidence.take(indices, axis=0)
        if self._texts:
            numbers = batch[indices][:, self._texts]
            known = np.nan_to_num(numbers).astype(int)
            is_unseen = (self._innate_codes.array()[known] == UNSEEN) & (numbers == numbers)
            bits = self._marks.array()[known, None] >> np.arange(_MARK_BITS, dtype=np.uint64) & 1
            signs = ((2.0 * bits - 1) * is_unseen[..., None]).sum(axis=1) / np.sqrt(_MARK_BITS)
            lengths = np.sqrt((epitopes.astype(float) ** 2).sum(axis=1, keepdims=True))
            epitopes[:, self._axes :] = 2 * lengths * signs
        return epitopes

    def learnt(self, batch: Array) -> TableModel:
        columns, matrix = list(self._schema.columns), batch.T.copy()
        for index in self._texts:
            is_known = ~np.isnan(matrix[index])
            numbers, places = np.unique(matrix[index, is_known].astype(int), return_inverse=True)
            names = [self.vocabulary.symbols[number][1].casefold() for number in numbers]
            categories, codes = np.unique(np.array(names, object), return_inverse=True)
            columns[index] = replace(columns[index], categories=tuple(categories))
            matrix[index, is_known] = codes[places]
        detector = TableModel(false_alarm_rate=self.innate.false_alarm_rate, n_jobs=1)
        schema, detector.left_out_ = replace(self._schema, columns=tuple(columns)), {}
        detector._learn(NormalRows.of(schema, matrix, np.ones(len(batch))), _LESSON_FOLDS)
        return detector

    def state_of(self, batch: Array) -> State:
        cells, own = batch.copy(), Vocabulary()
        for index in self._texts:
            symbols = self.vocabulary.symbols
            cells[:, index] = [
                own[symbols[int(v)]] if v == v else v for v in batch[:, index].tolist()
            ]
        return {"cells": cells, "symbols": own.symbols}

    def restored(self, state: State) -> Array:
        shape = (None, len(self._schema.columns))
        cells = array_in(state, "cells", np.float64, shape, finite=False).copy()
        self._schema.finite(cells.T, 0)
        for index in self._texts:
            pairs = [state["symbols"][int(v)] if v == v else (index, None) for v in cells[:, index]]
            require(all(column == index for column, _ in pairs), "the categories")
            cells[:, index] = [self._number(index, name) for _, name in pairs]
        return cells

    def _number(self, index: int, value: Any) -> float:
        return np.nan if (name := category_name(value)) is None else self.vocabulary[index, name]

    def _spelled(self, pair: tuple[int, str]) -> str:
        return name_key(f"{self._schema.columns[pair[0]].name}={pair[1]}")

    def _codes_for(self, detector: TableModel) -> Lookup:
        columns = detector.schema_.columns
        return Lookup(self.vocabulary, lambda pair: columns[pair[0]].encode_one(pair[1]), float)

    def _fields(self, row: Mapping[Any, Any]) -> list[Any]:
        columns = self._schema.columns
        if self._schema.names is None:
            raise InputError("the columns that were learnt had no names, so a row cannot be a dict")
        try:
            return [row[column.name] for column in columns]
        except KeyError:
            fields = {name_key(str(name)): value for name, value in row.items()}
        if 2 * sum(name_key(column.name) in fields for column in columns) < len(columns):
            raise InputError(f"a row lacks most of {', '.join(c.name for c in columns[:30])}")
        return [fields.get(name_key(column.name)) for column in columns]

    def _from_cells(self, rows: list[list[Any]]) -> Array:
        columns = list(enumerate(self._schema.columns))
        numbers = [
            self._number(index, cell) if column.kind == TEXT else column.encode_one(cell)
            for row in rows
            for (index, column), cell in zip(columns, row, strict=True)
        ]
        batch = np.array(numbers, float).reshape(-1, len(columns))
        return batch if len(batch) == 1 else self._schema.finite(batch.T, 0).T
