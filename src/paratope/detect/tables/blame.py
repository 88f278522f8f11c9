"""Which cells make a row foreign: those whose repair makes the detector itself accept it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paratope.data.encoding import UNSEEN
from paratope.data.frames import TEXT
from paratope.detect.tables.census import FIRST_CATEGORY, MISSING, UNHEARD_OF
from paratope.detect.tables.expectations import (
    ALL_ROWS,
    EXPECTATION,
    SURPRISING,
    GroupedRows,
)
from paratope.detect.tables.recurring import ORDINARY
from paratope.detect.tables.scoring import breaks_constant
from paratope.detect.tables.similar import SimilarRows
from paratope.detect.tables.summary import Summary
from paratope.runtime.arrays import Array

_ROUNDS, _CANDIDATES = 3, 3
#: Added to the score that a repair leaves: for each cell after the first, and for text.
#: A number that does not fit its category is likelier to be wrong than the category.
_COST_OF_A_CELL, _COST_OF_TEXT = 0.5, 0.25
#: The surprise from which a new value has its full strength as a cause.
_CERTAIN = 6.0


class Blame(NamedTuple):
    """Each has an entry for each cell."""

    #: From 0, for a cell that is not to blame, to 1.
    strength: Array
    #: Whether no normal row has its value.
    is_new: Array
    expected: Array
    #: For text: the column of a cell that does not go with it, or -1.
    clash: Array


class _Repair(NamedTuple):
    """For each row, a way to mend it. The arrays of cells have an entry for each column too."""

    is_changed: Array
    expected: Array
    clash: Array
    cost: Array


class Blamer:
    def __init__(self, summary: Summary, threshold: float) -> None:
        self._summary, self._threshold = summary, threshold
        self._grouped, self._similar = GroupedRows(summary), SimilarRows(summary)
        self._is_text = np.array([column.kind == TEXT for column in summary.schema.columns])
        # A column of amounts and words is there twice, and the second has the words.
        last = {column.position: index for index, column in enumerate(summary.schema.columns)}
        self._words_of = [last[column.position] for column in summary.schema.columns]
        # Text is mended by taking it out, so in repaired rows a gap must count as an average cell.
        census, rarity = summary.census, summary.profile.rarity.copy()
        for index in np.flatnonzero(self._is_text):
            own = rarity[census.starts[index] : census.starts[index + 1]]
            own[MISSING] = np.average(own, axis=0, weights=np.exp(-own[:, 0]))
        self._judge = replace(
            summary,
            profile=summary.profile._replace(rarity=rarity),
            census=census._replace(novelty=np.zeros_like(census.novelty)),
        )

    def blame(self, matrix: Array, is_stray: Array, scores: Array) -> Blame:
        census = self._summary.census
        is_new = is_stray | ((matrix == UNSEEN) & self._is_text[:, None])
        is_changed = breaks_constant(matrix.T, census.constant).T & census.is_constant[:, None]
        bins = np.where(self._is_text[:, None], matrix + FIRST_CATEGORY, 1)
        bins = census.starts[:-1, None] + np.where(np.isnan(matrix), MISSING, bins).astype(int)
        novelty = np.where(is_stray | is_changed, UNHEARD_OF, census.novelty[bins])
        is_new |= is_changed
        is_found = is_new | (novelty > SURPRISING)
        expected, rows = np.zeros(matrix.shape, EXPECTATION), np.flatnonzero(is_found.any(axis=0))
        if len(rows):
            own = matrix[:, rows]
            expected[:, rows] = self._grouped.expect(own, self._compressed(own))
        expected["usual"][census.is_constant] = census.constant[census.is_constant, None]
        strength = np.where(is_found, np.clip(novelty / _CERTAIN, 0.05, 1), 0)
        blame = Blame(strength, is_new, expected, np.full(matrix.shape, -1))

        mended = np.where(is_found, np.where(is_changed, expected["usual"], np.nan), matrix)
        left, limit = self._judge.scores(mended), np.ones(len(scores))
        rows = np.flatnonzero((left > self._threshold) | (strength.max(axis=0) < 0.6))
        for _ in range(_ROUNDS):
            if not len(rows):
                break
            repair, after = self._best_repair(
                mended[:, rows], blame.strength[:, rows] > 0, left[rows]
            )
            share = (left[rows] - after) / np.maximum(scores[rows] - ORDINARY, 0.5)
            is_worthwhile = (share > 0.05) | (blame.strength[:, rows].max(axis=0) == 0)
            limit[rows] = np.clip(share, 0.05, 0.99 * limit[rows])
            columns, places = np.nonzero(repair.is_changed & is_worthwhile)
            cells, found = (columns, rows[places]), repair.expected[columns, places]
            highest = np.where(repair.is_changed, repair.expected["surprise"], 0).max(axis=0)
            part = (found["surprise"] + 1) / (highest[places] + 1)
            blame.strength[cells], blame.expected[cells] = limit[rows[places]] * part, found
            blame.clash[cells] = repair.clash[columns, places]
            mended[:, rows], left[rows] = self._mended(mended[:, rows], repair), after
            rows = rows[is_worthwhile & (after > self._threshold) & repair.is_changed.any(axis=0)]
        return blame

    def _compressed(self, matrix: Array) -> Array:
        profile = self._summary.profile
        return profile.scales.place(matrix, profile.plain.points)[1]

    def _mended(self, matrix: Array, repair: _Repair) -> Array:
        usual = np.where(self._is_text[:, None], np.nan, repair.expected["usual"])
        return np.where(repair.is_changed, usual, matrix)

    def _best_repair(self, matrix: Array, is_blamed: Array, before: Array) -> tuple[_Repair, Array]:
        """With the score that it leaves. Of those that make a row ordinary, the simplest wins."""
        repairs = _Repair(*map(np.array, zip(*self._repairs(matrix, is_blamed), strict=True)))
        tried, rows = np.nonzero(repairs.is_changed.any(axis=1))
        scores = np.full(repairs.cost.shape, np.inf)
        scores[tried, rows] = self._judge.scores(self._mended(matrix, repairs)[tried, :, rows].T)
        enough = np.minimum(ORDINARY + 0.5, before - 2)
        costs = repairs.cost * np.clip((before - ORDINARY) / 3, 0.1, 1)
        best = (np.maximum(scores, enough) + costs + scores / 100).argmin(axis=0)
        rows = np.arange(len(best))
        return _Repair(*(part[best, ..., rows].T for part in repairs)), scores[best, rows]

    def _repairs(self, matrix: Array, is_blamed: Array) -> list[_Repair]:
        """Only those that can be put in true words: a number must lie outside its usual range."""
        rows, compressed = np.arange(matrix.shape[1]), self._compressed(matrix)
        is_open, is_text = ~is_blamed & ~np.isnan(matrix), self._is_text[:, None]
        none, grouped = np.full(matrix.shape, -1), self._grouped.expect(matrix, compressed)
        is_outside = _is_outside(matrix, grouped) | is_text
        surprises = np.where(is_open & is_outside, grouped["surprise"], 0)
        similar = np.zeros(matrix.shape, EXPECTATION)
        nearest, found = self._similar.expect(matrix, compressed, _CANDIDATES)
        similar[nearest, rows] = found
        is_unlike = np.where(is_text, similar["low"] < 0.1, _is_outside(matrix, similar))
        # A gap is filled by a guess, which other cells need not fit. Where a gap or a word is
        # already to blame, that guess explains what is left.
        is_gap = np.isnan(matrix) & ~is_text
        is_unlike &= ~(is_gap & is_blamed[self._words_of]).any(axis=0)

        def single(
            columns: Array, is_fit: Array, expected: Array, cost: Array, clash: Array = none
        ) -> _Repair:
            is_changed = (np.arange(len(matrix))[:, None] == columns) & is_fit & is_open
            return _Repair(
                is_changed, expected, clash, cost + _COST_OF_TEXT * self._is_text[columns]
            )

        repairs = [single(columns, is_unlike, similar, np.zeros(len(rows))) for columns in nearest]
        for columns in np.argsort(-surprises, axis=0, kind="stable")[:_CANDIDATES]:
            surprise, by = surprises[columns, rows], grouped["by"][columns, rows].astype(int)
            # What a group says is the easiest to check, and what is more surprising the likelier.
            bonus = np.where(by == ALL_ROWS, 0.05, 0.1) + np.minimum(surprise, 50) / 500
            repairs.append(single(columns, surprise > 2, grouped, -bonus))
            clash = np.broadcast_to(columns, matrix.shape)
            repairs.append(single(by, (surprise > SURPRISING) & is_text, similar, 0 * bonus, clash))

        # Numbers that went wrong together vouch for each other, and count as one cell.
        is_far = (surprises > SURPRISING) & ~is_text
        profile, errors = self._summary.profile, np.zeros(matrix.shape)
        errors[~self._is_text] = abs(
            profile.weights.of(compressed.astype(float)) - profile.offsets[:, None]
        )
        apart = np.maximum((is_far & (errors > 2.5)).sum(axis=0), 1)
        repairs.append(_Repair(is_far, grouped, none, _COST_OF_A_CELL * (apart - 1) + 0.1))
        return repairs


def _is_outside(numbers: Array, expected: Array) -> Array:
    """Of the usual range, and by more than rounding to the cent explains."""
    is_in_cents = abs(numbers * 100 - np.rint(numbers * 100)) < 1e-6
    is_rounded = is_in_cents & (abs(numbers - expected["usual"]) <= 0.005)
    return ((numbers < expected["low"]) | (numbers > expected["high"])) & ~is_rounded
