"""What sets each cluster of a table's rows apart from the other rows."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np

from paratope.data.encoding import BOOLEAN, Column, Schema
from paratope.data.frames import TEXT
from paratope.runtime.arrays import Array

_MOST_TRAITS = 3
#: A trait holds for a share of the cluster that is at least this far above that of the other rows.
_LEAST_GAP = 0.3
#: Traits are chosen on so many rows of each side. Their figures are then counted on all.
_SAMPLED_ROWS = 1000
_LONGEST_TEXT = 40


class Trait(NamedTuple):
    #: "age is high", and "61 to 78, against 20 to 45".
    claim: str
    figures: str


def traits_of(
    schema: Schema, matrix: Array, labels: Array, clusters: Iterable[int]
) -> dict[int, list[Trait]]:
    """For each of the `clusters`, the strongest first. `matrix` is what `schema` has encoded."""
    draws, found = np.random.default_rng(0), dict[int, list[Trait]]()
    is_category = np.array([c.kind == TEXT or c.form == BOOLEAN for c in schema.columns])
    for cluster in clusters:
        sides, found[cluster] = (labels == cluster, labels != cluster), []
        if not all(map(np.any, sides)):
            continue
        rows = (np.flatnonzero(side) for side in sides)
        own, others = (
            matrix[:, draws.choice(each, min(len(each), _SAMPLED_ROWS), replace=False)]
            for each in rows
        )
        low, high = _usual_ranges(own)
        for index in np.flatnonzero(is_category):
            values, counts = np.unique(own[index], return_counts=True)
            low[index] = high[index] = values[counts.argmax()]
        gaps = _shares_within(own, low, high) - _shares_within(others, low, high)
        for index in np.argsort(-gaps, kind="stable")[:_MOST_TRAITS].tolist():
            if gaps[index] >= _LEAST_GAP:
                column, cells = schema.columns[index], [matrix[index, side] for side in sides]
                is_range = low[index] < high[index]
                trait = _range(column, *cells) if is_range else _value(column, low[index], *cells)
                found[cluster].append(trait)
    return found


def _usual_ranges(matrix: Array) -> Array:
    """The ends of the middle 80% of each column's values; NaN if most cells are missing."""
    known = (~np.isnan(matrix)).sum(axis=1, keepdims=True)
    places = ((known - 1) * np.array([0.1, 0.9])).round().astype(int)
    ends = np.take_along_axis(np.sort(matrix), places, axis=1)
    return np.where(2 * known >= matrix.shape[1], ends, np.nan).T


def _shares_within(matrix: Array, low: Array, high: Array) -> Array:
    """A range of NaN holds the missing cells."""
    is_within = (matrix >= low[:, None]) & (matrix <= high[:, None])
    return np.where(np.isnan(low)[:, None], np.isnan(matrix), is_within).mean(axis=1)


def _value(column: Column, value: float, own: Array, others: Array) -> Trait:
    end = np.array([value])
    ours, theirs = (_shares_within(cells[None], end, end)[0] for cells in (own, others))
    text = "new to the model" if column.kind == TEXT and value < 0 else _text(column, value, 10)
    return Trait(f"{column.name[:_LONGEST_TEXT]} is {text}", f"{ours:.0%}, against {theirs:.0%}")


def _range(column: Column, own: Array, others: Array) -> Trait:
    own, others = (cells[~np.isnan(cells)] for cells in (own, others))
    ends = [
        end for cells in (own, others) if len(cells) for end in _usual_ranges(cells[None])[:, 0]
    ]
    # As few digits as tell the ends apart.
    spellings = ([_text(column, end, digits) for end in ends] for digits in range(3, 18))
    texts = next((each for each in spellings if len(set(each)) == len(set(ends))), None)
    texts = texts or [_text(column, end, 3) for end in ends]
    ours, theirs = (" to ".join(dict.fromkeys(pair)) for pair in (texts[:2], texts[2:]))
    name = column.name[:_LONGEST_TEXT]
    below = (others < np.median(own)).mean() if len(others) else 0.5
    if 0.2 < below < 0.8:
        return Trait(f"{name} is {ours}", f"against {theirs or 'missing'}")
    sides = ("early", "late") if isinstance(column.decode(ends[0]), datetime) else ("low", "high")
    return Trait(f"{name} is {sides[bool(below > 0.5)]}", f"{ours}, against {theirs}")


def _text(column: Column, value: float, digits: int) -> str:
    cell = column.decode(value)
    if cell is None:
        return "missing"
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, str):
        return f"'{cell[:_LONGEST_TEXT]}'"
    if isinstance(cell, datetime):
        return str(cell.date() if digits == 3 else cell)
    return f"{cell:.0f}" if 10**digits <= abs(cell) < 1e15 else f"{cell:.{digits}g}"
