"""The views of one row, worked out from a summary in the most obvious way."""

import math

import numpy as np

from paratope.detect.tables.scales import MARK

HEIGHT = 0.7


def points_of(summary, row):
    """Plain and compressed. A missing cell is that of the nearest plain prototype."""
    scales, prototypes = summary.profile.scales, summary.profile.plain.points.T
    plain = []
    for column, category, (centre, factor, latest, *_) in zip(*scales, strict=True):
        cell = row[column]
        if category >= 0:
            plain.append(cell if math.isnan(cell) else HEIGHT * factor * (cell == category))
        else:
            plain.append(0 if cell > latest else (cell - centre) * factor)
    donor = min(prototypes, key=lambda point: np.nansum((point - plain) ** 2))
    plain = np.where(np.isnan(plain), donor, plain)
    slope, intercept, shift, gain = scales.constants[:, 3:].T
    numbers = (np.arcsinh(plain * slope + intercept) - shift) * gain
    return plain, np.where(scales.category < 0, numbers, plain * MARK / HEIGHT)


def space_views(point, space):
    distances = np.linalg.norm(space.points.T - point, axis=1)
    nearest = np.argsort(distances)[:4]
    weights = 1 / (distances[nearest] ** 2 + space.floor**2)
    gap = point - np.average(space.points.T[nearest], axis=0, weights=weights)
    groups = math.ceil(len(distances) / 16)
    return [
        np.linalg.norm(gap) + space.floor,
        (distances[nearest].sum() + space.floor) / space.reach[nearest].sum(),
        np.mean([distances[group::groups].min() for group in range(groups)]) + space.floor,
    ]


def surprise_in_pair(contexts, pair, row, compressed):
    by, judged, axis, first_group, _ = pair
    if not row[by] >= 0 or math.isnan(row[judged]):
        return 0
    group = first_group + int(row[by])
    rows, usual, _, text_surprise, below, above, far, exponent = contexts.groups[group]
    if axis < 0:
        is_foreign = (
            row[judged] >= 0 and (group << 32) + int(row[judged]) not in contexts.combinations
        )
        return text_surprise if rows and is_foreign else 0
    if not rows:
        return 0
    error = max((compressed[axis] - usual) / above, (usual - compressed[axis]) / below)
    return min(
        5 * math.log(1 + error**2 / 6),
        far + exponent * math.log(error / 3) if error > 3 else math.inf,
    )


def views_of(summary, row):
    profile, census = summary.profile, summary.census
    plain, compressed = points_of(summary, row)
    bins, novelty = [], 0
    for index, (cell, axis) in enumerate(zip(row, profile.scales.first_axis, strict=False)):
        if math.isnan(cell):
            bins.append(0)
        elif profile.scales.category[axis] >= 0:
            bins.append(2 + int(cell))
        else:
            bins.append(min(max(129 + round(16 * compressed[axis]), 1), 256))
            novelty = max(
                novelty, 100 * (census.is_constant[index] and cell != census.constant[index])
            )
    bins += census.starts[:-1]
    distances = [
        *space_views(plain, profile.plain),
        *space_views(profile.whitening.as_matrix() @ compressed, profile.whitened),
        abs(profile.weights.as_matrix() @ compressed - profile.offsets).max(initial=0) + 0.1,
    ]
    contexts = [
        surprise_in_pair(profile.contexts, pair, row, compressed) for pair in profile.contexts.pairs
    ]
    return [
        *np.log(distances),
        *profile.rarity[bins].sum(axis=0),
        max(contexts, default=0),
        max(novelty, *census.novelty[bins]),
    ]
