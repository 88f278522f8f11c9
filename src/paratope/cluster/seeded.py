"""Isis with antibodies that start at the antigens, and mature toward the middle of what they match.

From random starts, each antibody stops on the rim of one antigen's ball, and in many dimensions
that is near no other antigen. Here antibodies are points of the shapespace, not bitmaps.
"""

from typing import NamedTuple

import numpy as np

from paratope.geometry.metrics import Metric
from paratope.immune.suppression import not_covered
from paratope.runtime.arrays import Array
from paratope.runtime.progress import report

_NEIGHBOURS = 24
#: How crowded an antigen is comes from its distances to so many nearest others.
_CROWD = 5
#: A triple at equal distances d has its middle at 0.58 d from each, and any number at 0.71 d.
_SHARE_OF_NEAREST = 0.78
#: Crowding changes a threshold by this factor at most, either way.
_MOST_CROWDING = 1.5
#: A group lies well apart if the next antigen is so many times as far as its last member.
_APART = 1.6
_ROUNDING = 1 + 1e-5


class Antibodies(NamedTuple):
    """Antibodies as points, how far each matches, and as patterns where they are such."""

    points: Array
    thresholds: Array
    patterns: Array | None = None


class Neighbourhood(NamedTuple):
    """Each antigen's neighbours, itself first, and the threshold of an antibody around it."""

    numbers: Array
    distances: Array
    thresholds: Array


def neighbourhood(antigens: Array, metric: Metric, threshold: float | None) -> Neighbourhood:
    """With no `threshold`, it follows the distance to the nearest other antigen.

    It is then lower where antigens crowd: intricate patterns lie near many unrelated ones.
    """
    distances, numbers = metric.nearest(antigens, antigens, _NEIGHBOURS)
    own = np.arange(len(antigens))
    is_own = numbers == own[:, None]
    numbers[is_own] = numbers[is_own.any(axis=1), 0]  # among equal antigens, it may not be first
    numbers[:, 0] = own
    if threshold is not None or len(antigens) == 1:
        return Neighbourhood(numbers, distances, np.full(len(antigens), threshold or 0.0))
    room = distances[:, 1 : _CROWD + 1].mean(axis=1, dtype=np.float64)
    room = np.clip(room / (np.median(room) or 1), 1 / _MOST_CROWDING, _MOST_CROWDING)
    relative = distances / np.sqrt(room[:, None] * room[numbers])
    order = np.argsort(relative, axis=1, kind="stable")
    numbers, relative = (np.take_along_axis(column, order, 1) for column in (numbers, relative))
    return Neighbourhood(numbers, relative, _SHARE_OF_NEAREST * np.median(relative[:, 1]) * room)


def mature(
    antigens: Array,
    metric: Metric,
    threshold: float | None,
    initial: Array | None,
    selves: Array | None,
) -> Antibodies:
    """Antibodies that match every antigen, as far as that is possible without matching `selves`."""
    near = neighbourhood(antigens, metric, threshold)
    is_waiting = np.ones(len(antigens), bool)
    memory = [Antibodies(antigens[:0], np.empty(0))]
    if initial is not None:
        given = Antibodies(initial, near.thresholds[metric.nearest(initial, antigens, 1)[1][:, 0]])
        memory.append(_rows(given, spares_self(given, metric, selves)))
        is_waiting[metric.within(antigens, *memory[-1][:2])[0]] = False
    while is_waiting.any():
        report("maturing antibodies", 1 - is_waiting.mean())
        clones, members, sizes, strain = _best_clones(
            antigens, metric, near, is_waiting, threshold, selves
        )
        if not sizes.any():
            break
        # Those that match the most go first. A lone antigen waits while others may still take it.
        order = np.lexsort((strain, -sizes))[: np.count_nonzero(sizes >= min(sizes.max(), 2))]
        is_member = np.arange(members.shape[1]) < sizes[order, None]
        owners, claimed = np.nonzero(is_member)[0], members[order][is_member]
        stays = not_covered(owners, claimed, np.ones(len(owners), bool), exclusive=True)
        memory.append(_rows(clones, order[stays]))
        is_waiting[claimed[stays[owners]]] = False
    points, thresholds = (np.concatenate([part[i] for part in memory]) for i in range(2))
    return Antibodies(points, thresholds)


def spares_self(antibodies: Antibodies, metric: Metric, selves: Array | None) -> Array:
    if selves is None:
        return np.ones(len(antibodies.points), bool)
    return metric.nearest(antibodies.points, selves, 1)[0][:, 0] > antibodies.thresholds


def _rows(memory: Antibodies, selection: Array) -> Antibodies:
    return Antibodies(memory.points[selection], memory.thresholds[selection])


def _best_clones(
    antigens: Array,
    metric: Metric,
    near: Neighbourhood,
    is_waiting: Array,
    threshold: float | None,
    selves: Array | None,
) -> tuple[Antibodies, Array, Array, Array]:
    """For each waiting antigen, the clone that matches the most of its waiting neighbours.

    Clone j lies in the middle of the first j of them. Also returns those neighbours, the number
    that the clone matches, and how much of its threshold that takes.
    """
    seeds = np.flatnonzero(is_waiting)
    order = np.argsort(~is_waiting[near.numbers[seeds]], axis=1, kind="stable")
    members = np.take_along_axis(near.numbers[seeds], order, 1)
    available = is_waiting[members].sum(axis=1)
    whole = (
        _group_sizes(near, seeds, is_waiting) if threshold is None else np.zeros(len(seeds), int)
    )
    best = Antibodies(antigens[seeds], np.zeros(len(seeds)))
    sizes, strain = np.zeros(len(seeds), int), np.zeros(len(seeds))
    rows, sums = np.arange(len(seeds)), np.zeros_like(best.points)
    for size in range(1, members.shape[1] + 1):
        group = members[rows, :size]
        sums += antigens[group[:, -1]]
        clones = (
            sums / size if metric.name != "hamming" else _consensus(antigens, group, sums / size)
        )
        radii = metric.between(antigens, group, clones, np.arange(len(rows))[:, None]).max(axis=1)
        limits = near.thresholds[group].mean(axis=1)
        if threshold is None:  # equal antigens must match a middle that rounding has moved
            limits = np.where(
                (size == whole[rows]) | (near.distances[seeds[rows], size - 1] == 0),
                np.maximum(limits, radii * _ROUNDING),
                limits,
            )
        fits = radii * _ROUNDING <= limits
        fits[fits] = spares_self(Antibodies(clones[fits], limits[fits]), metric, selves)
        better = rows[fits]
        best.points[better] = clones[fits]
        best.thresholds[better] = limits[fits]
        sizes[better] = size
        strain[better] = radii[fits] / np.maximum(limits[fits], 1e-30)
        goes_on = ((radii <= limits) | (size < whole[rows])) & (size < available[rows])
        if not goes_on.any():
            break
        rows, sums = rows[goes_on], sums[goes_on]
    return best, members, sizes, strain


def _group_sizes(near: Neighbourhood, seeds: Array, is_waiting: Array) -> Array:
    """The size of the smallest group of 3 or more around each seed that lies well apart; else 0.

    Such a group is matched whole even past the threshold, or its parts would join other groups at
    the next level before they joined each other.
    """
    distances = near.distances[seeds]
    is_apart = distances[:, 3:] > _APART * distances[:, 2:-1]
    is_apart &= np.logical_and.accumulate(is_waiting[near.numbers[seeds]], axis=1)[:, 2:-1]
    is_apart &= distances[:, 2:-1] < 4 * np.median(near.thresholds)
    if not is_apart.size:
        return np.zeros(len(seeds), int)
    return np.where(is_apart.any(axis=1), is_apart.argmax(axis=1) + 3, 0)


def _consensus(antigens: Array, group: Array, means: Array) -> Array:
    """On each axis, the value of a member that is nearest the mean; a mean would equal none."""
    result = antigens[group[:, 0]]
    for column in group.T[1:]:
        result = np.where(
            abs(antigens[column] - means) < abs(result - means), antigens[column], result
        )
    return result
