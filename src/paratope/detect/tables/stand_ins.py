"""Rows drawn from a summary, which stand for the real ones when a saved model learns more."""

import numpy as np

from paratope.data.frames import TEXT
from paratope.detect.tables.contexts import (
    AXIS,
    FIRST_GROUP,
    JUDGED,
    SPREAD_ABOVE,
    SPREAD_BELOW,
    USUAL,
    groups_of,
)
from paratope.detect.tables.expectations import SURPRISING
from paratope.detect.tables.scales import MARK
from paratope.detect.tables.summary import Summary
from paratope.runtime.arrays import Array

_NARROWINGS = (1, 1, 0.7, 0.5, 0.3)
_WIDENINGS = (1, 1.2, 1.5, 1.8, 2.2)


def draw_stand_ins(
    summary: Summary, normal_scores: Array, count: int, generator: "np.random.Generator"
) -> Array:
    """Up to `count` rows that score as the normal ones did.

    Prototypes lie nearer to their own rows than to new ones, so the scatter is widened to fit.
    """
    sizes, (high, highest) = summary.profile.whitened.sizes, np.quantile(normal_scores, [0.75, 1])
    chosen = generator.choice(len(sizes), count, p=sizes / sizes.sum())
    for widening in _WIDENINGS:
        matrix = _around(summary, chosen, widening, generator)
        scores = summary.scores(matrix)
        if np.quantile(scores[scores <= max(highest, scores.min())], 0.75) >= high:
            break
    # Dropping the foreign ones at once would wipe out small segments, which score high anyway.
    for narrowing in _NARROWINGS:
        rows = np.flatnonzero(scores > highest)
        matrix[:, rows] = _around(summary, chosen[rows], narrowing, generator)
        scores[rows] = summary.scores(matrix[:, rows])
    return matrix[:, scores <= max(highest, scores.min())]


def _around(
    summary: Summary, chosen: Array, widening: float, generator: "np.random.Generator"
) -> Array:
    """Scatters a row around each `chosen` prototype, and fits its cells to their groups."""
    profile, census = summary.profile, summary.census
    prototypes, drawn = profile.whitened, len(chosen)
    noise = prototypes.scatter[:, None] * generator.normal(size=(len(prototypes.scatter), drawn))
    noise *= prototypes.reach[chosen] / np.sqrt(
        np.average(prototypes.reach**2, weights=prototypes.sizes)
    )
    centres, noise = summary.unwhitened(prototypes.points)[:, chosen], summary.unwhitened(noise)
    noise *= widening
    first, matrix = profile.scales.first_axis, np.empty((len(summary.schema.columns), drawn))
    for index, axes in enumerate(map(slice, first[:-1], first[1:])):
        if summary.schema.columns[index].kind == TEXT:
            shares, common = centres[axes] / MARK, profile.scales.category[axes]
            matrix[index] = _categories(summary.category_counts(index), common, shares, generator)
        else:
            # Noise that would leave the column's range goes the other way.
            centre, offset = centres[axes.start], noise[axes.start]
            low, high = summary.ends[:, index]
            offset = np.where((centre + offset < low) | (centre + offset > high), -offset, offset)
            matrix[index] = profile.scales.numbers_at(axes.start, centre + offset)
    for index in range(len(profile.contexts.pairs)):
        _fit_to_groups(summary, index, matrix, generator)
    matrix[census.is_whole] = matrix[census.is_whole].round()
    matrix[census.is_constant] = census.constant[census.is_constant, None]
    matrix[
        generator.random(matrix.shape) < census.counts[census.starts[:-1], None] / census.rows
    ] = np.nan
    return matrix


def _categories(
    counts: Array, common: Array, shares: Array, generator: "np.random.Generator"
) -> Array:
    """By the `shares` of the `common` categories, which have axes, and else by the `counts`."""
    if not counts.any():
        return np.full(shares.shape[1], np.nan)
    places = (np.cumsum(shares, axis=0) < generator.random(shares.shape[1])).sum(axis=0)
    rest = counts.astype(float)
    rest[common] *= 1e-9
    others = generator.choice(len(rest), len(places), p=rest / rest.sum())
    return np.where(places < len(common), np.append(common, 0)[places], others)


def _fit_to_groups(
    summary: Summary, index: int, matrix: Array, generator: "np.random.Generator"
) -> None:
    """Draws anew, from its group, each cell that is surprising in the pair of this `index`."""
    contexts, scales = summary.profile.contexts, summary.profile.scales
    pair, alone = contexts.pairs[index], contexts._replace(pairs=contexts.pairs[index : index + 1])
    rows = np.flatnonzero(alone.surprises(matrix, scales.place(matrix)[1])[0] > SURPRISING)
    group = pair[FIRST_GROUP] + groups_of(pair, matrix[:, rows])
    if pair[AXIS] >= 0:
        own, errors = contexts.groups[group], generator.normal(size=len(rows))
        errors *= np.where(errors > 0, own[:, SPREAD_ABOVE], own[:, SPREAD_BELOW])
        matrix[pair[JUDGED], rows] = scales.numbers_at(pair[AXIS], own[:, USUAL] + errors)
    else:
        low, high = contexts.combinations.searchsorted([group << 32, group + 1 << 32])
        places = generator.integers(low[high > low], high[high > low])
        matrix[pair[JUDGED], rows[high > low]] = contexts.combinations[places] & 0xFFFFFFFF
