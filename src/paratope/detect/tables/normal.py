"""The normal rows that a model keeps, and the values that none of them has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from paratope.data.encoding import Schema
from paratope.data.frames import TEXT
from paratope.detect.evidence import Evidence
from paratope.detect.tables.scoring import Verdict, find_novelty
from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.state import State, array_in, require

_KEPT_ROWS = 32_768


@dataclass(frozen=True, eq=False)
class NormalRows:
    """Distinct rows, as the columns of `matrix`, and how often each occurred.

    Of a large table, these are a sample, the rows that repeat often, and those that prove a
    category or a column's range.
    """

    schema: Schema
    matrix: Array
    copies: Array

    @classmethod
    def of(cls, schema: Schema, matrix: Array, copies: Array) -> Self:
        # Sorting by a hash of the content finds the repeats, and makes the first rows a fair
        # sample that does not depend on the order or the batches in which rows came.
        _, rows, kind = np.unique(_hashes(matrix), return_index=True, return_inverse=True)
        copies = np.bincount(kind, copies).astype(np.int64)
        is_kept = np.arange(len(rows)) < _KEPT_ROWS
        is_kept |= copies > max(copies.min(), copies.sum() / _KEPT_ROWS)
        for column, cells in zip(schema.columns, matrix, strict=True):
            if len(rows) > _KEPT_ROWS and not np.isnan(cells).all():
                is_kept[kind[[np.nanargmin(cells), np.nanargmax(cells)]]] = True
                if column.kind == TEXT:
                    for order in (np.arange(len(rows)), np.arange(len(rows))[::-1]):
                        is_kept[order[np.unique(cells[rows[order]], return_index=True)[1]]] = True
        return cls(schema, matrix[:, rows[is_kept]], copies[is_kept])

    @property
    def sample(self) -> Array:
        return self.matrix[:, :_KEPT_ROWS]

    @cached_property
    def is_whole(self) -> Array:
        """For each column, whether it has whole numbers only."""
        return np.asarray(~(self.matrix % 1 > 0).any(axis=1))

    @cached_property
    def is_empty(self) -> Array:
        return np.asarray(np.isnan(self.matrix).all(axis=1))

    def verdict(self, evidence: Evidence, threshold: float) -> Verdict:
        is_repeated = self.copies > self.copies.min()
        hashes, repeats = (
            _hashes(self.matrix[:, is_repeated]),
            self.copies[is_repeated] / self.copies.min(),
        )
        return Verdict(self._closed, evidence.scales, hashes, repeats, threshold)

    def is_new(self, matrix: Array) -> Array:
        """For each cell, whether it is an unseen category, or new in a constant column."""
        is_new = np.empty(matrix.shape[::-1], bool)
        find_novelty(self._closed, np.ascontiguousarray(matrix.T), is_new)
        return is_new.T

    @cached_property
    def _closed(self) -> Array:
        closed = np.zeros((len(self.matrix), 3))
        for index, (counts, constant) in self._closed_columns.items():
            closed[index] = (
                (0, 1, constant) if counts is None else (_weight_of_unseen(counts), 0, 0)
            )
        return closed

    def held_out_novelty(self, matrix: Array) -> Array:
        """The highest novelty of each of these normal rows, had it not been learnt."""
        highest = np.zeros(matrix.shape[1])
        for index, (counts, _) in self._closed_columns.items():
            if counts is not None:
                is_single = np.isin(matrix[index], np.flatnonzero(counts == 1))
                highest = np.maximum(highest, is_single * _weight_of_unseen(counts))
        return highest

    @cached_property
    def _closed_columns(self) -> dict[int, tuple[Array | None, float]]:
        """By column: the counts of its categories, or else its only value (NaN if it has none)."""
        closed: dict[int, tuple[Array | None, float]] = {}
        for index, (column, cells) in enumerate(zip(self.schema.columns, self.matrix, strict=True)):
            is_known = ~np.isnan(cells)
            values = cells[is_known]
            if column.kind == TEXT:
                closed[index] = np.bincount(values.astype(int), self.copies[is_known]), np.nan
            elif not len(values):
                closed[index] = None, np.nan
            elif self.copies[is_known].sum() > 1 and np.allclose(values, values[0], 1e-12, 0):
                closed[index] = None, values[0]
        return closed

    def state(self) -> State:
        is_missing = np.isnan(self.matrix)
        return {"cells": np.nan_to_num(self.matrix), "missing": is_missing, "copies": self.copies}

    @classmethod
    def restored(cls, state: State, schema: Schema) -> Self:
        cells = array_in(state, "cells", np.float64, (len(schema.columns), None))
        for column, row in zip(schema.columns, cells, strict=True):
            limit = max(len(column.categories), 1)
            require(column.kind != TEXT or ((row >= 0) & (row < limit)).all(), "the categories")
        is_missing = array_in(state, "missing", np.bool_, cells.shape)
        copies = array_in(state, "copies", np.int64, cells.shape[1:], below=np.inf)
        require(len(copies) and copies.all(), "the normal rows")
        return cls(schema, np.where(is_missing, np.nan, cells), copies)


def _hashes(matrix: Array) -> Array:
    hashes = np.zeros(matrix.shape[1], np.uint64)
    for cells in matrix:  # adding 0.0 turns -0.0 into 0.0, and fmin gives all NaNs one spelling
        hashes = scrambled(hashes ^ np.fmin(cells + 0.0, np.inf).view(np.uint64))
    return hashes


def _weight_of_unseen(counts: Array) -> float:
    """A new category means less in a column where many occurred just once."""
    return 1 / (1 + int((counts == 1).sum()))
