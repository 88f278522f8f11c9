"""How the numbers of a column are spread, and whether others have shifted or changed scale."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from paratope.data.encoding import LEAST_IN_CLEAR
from paratope.detect.check.shares import LARGE, Share, chance_of, deviations, effect
from paratope.detect.check.verdict import Change
from paratope.runtime.arrays import Array

#: Numbers are counted between points near these quantiles, so that no row's own extreme is saved.
_QUANTILES = np.array([0.01, *np.arange(1, 32) / 32, 0.99])
_MOST_SORTED = 50_000
#: A factor matters from this size on, if it also moves this share of the values past a point.
_LEAST_FACTOR, _LEAST_MOVED = 1.3, 0.04


class Distribution(NamedTuple):
    """Counts of values below the first point, at it, between it and the next, and so on.

    A point is 0, a value that several items have, or a round number among the others. So no single
    item's value shows, and least of all an extreme one.
    """

    points: Array
    counts: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        size = len(values)
        if size > _MOST_SORTED:
            values = values[np.random.default_rng(0).choice(size, _MOST_SORTED, replace=False)]
        ordered = np.sort(values)
        points = _points_among(ordered)
        return cls(points, _counts(points, ordered) * (size / max(len(values), 1)))

    def extended(self, values: Array) -> "Distribution":
        """The counts stay exact as long as the points still divide the values finely."""
        counts = self.counts + _counts(self.points, np.sort(values))
        if counts[::2].max() <= max(counts[self._is_nonzero].sum() / 8, 2 * LEAST_IN_CLEAR):
            return Distribution(self.points, counts)
        if len(self.points) == 1:  # too few values to have left a trace
            return self.of(np.append(np.zeros(round(self.counts[1])), values))
        total, size = counts.sum(), min(round(counts.sum()), _MOST_SORTED)
        old = round(size * self.counts.sum() / total)
        added = np.sort(values)[np.linspace(0, len(values) - 1, size - old).astype(int)]
        both = np.sort(np.append(self.quantiles((np.arange(old) + 0.5) / old), added))
        points = _points_among(both)
        return Distribution(points, _counts(points, both) * (total / size))

    def quantiles(self, shares: Array) -> Array:
        """Values are taken to be spread evenly between two points."""
        cumulative = np.append(0, np.cumsum(self.counts))
        return np.interp(shares * cumulative[-1], cumulative, self._bounds)

    @property
    def _bounds(self) -> Array:
        """Of the bins. The outer ones are taken to be as wide as the next."""
        points = self.points
        low, high = np.diff(points)[[0, -1]] if len(points) > 1 else (1, 1)
        return np.hstack([points[0] - low, np.repeat(points, 2), points[-1] + high])

    @property
    def _sizes(self) -> Array:
        """How far from 0 the middle of each bin is."""
        return np.abs(self._bounds[1:] + self._bounds[:-1]) / 2

    @property
    def _is_nonzero(self) -> Array:
        return np.arange(len(self.counts)) != 2 * np.searchsorted(self.points, 0) + 1


def _points_among(with_zeros: Array) -> Array:
    """The median, and quantiles of the values other than 0, which may be few."""
    ordered = with_zeros[with_zeros != 0]
    points, count, half = {0.0}, len(ordered), LEAST_IN_CLEAR // 2
    if count < LEAST_IN_CLEAR:
        return np.zeros(1)
    middle = min(ordered.searchsorted(with_zeros[len(with_zeros) // 2]), count - 1)
    ranks, reach = np.append((_QUANTILES * count).astype(int), middle), max(half, count // 200)
    values = ordered[ranks]
    copies = ordered.searchsorted(values, "right") - ordered.searchsorted(values, "left")
    points.update(values[copies >= LEAST_IN_CLEAR].tolist())
    if count > 4 * half:
        ranks = np.clip(ranks[copies < LEAST_IN_CLEAR], reach + 2, count - reach - 3)
        for low, high in ordered[ranks[:, None] + (-reach, reach)].tolist():
            digits = -math.floor(math.log10((high - low) / 2)) if high - low > 1e-300 else None
            points.add(low if digits is None else round((low + high) / 2, digits))
    return np.array(sorted(points))


def _counts(points: Array, ordered: Array) -> Array:
    ends = np.column_stack([ordered.searchsorted(points, side) for side in ("left", "right")])
    return np.diff(ends.ravel(), prepend=0, append=len(ordered)).astype(np.float64)


def figure(value: float) -> str:
    return f"{value:,.10g}"


class Comparison:
    """New `values` beside a normal distribution.

    The `weights` say how much of an independent item each normal and each new value is worth.
    """

    def __init__(
        self, normal: Distribution, values: Array, weights: tuple[float, float] = (1, 1)
    ) -> None:
        self._normal, self._values = normal, np.sort(values)
        self._old = normal.counts * weights[0]
        self._new = _counts(normal.points, self._values) * weights[1]

    def changes(
        self, subject: str, doubt: float, in_words: Callable[[float], str] = figure
    ) -> list[Change]:
        """At most one: of scale if a factor explains the difference, and else a shift."""
        if not self._is_sure(doubt):
            return []
        return self._scale(subject) or self._shift(subject, in_words, "its cells")

    def shift(self, subject: str, doubt: float, whole: str) -> list[Change]:
        """For what has no units."""
        return self._shift(subject, figure, whole) if self._is_sure(doubt) else []

    def _is_sure(self, doubt: float) -> bool:
        if not (self._old.sum() and self._new.sum()):
            return False
        is_nonzero, by_size = self._normal._is_nonzero, np.argsort(self._normal._sizes)
        by_size = by_size[is_nonzero[by_size]]
        chances = (
            _chance_of_ranks(self._old, self._new, 1),
            _chance_of_ranks(self._old[by_size], self._new[by_size], 2),
            _chance_of_ranges(self._old, self._new),
        )
        return min(chances) < doubt / 2

    def _scale(self, subject: str) -> list[Change]:
        normal, values = self._normal, self._values[self._values != 0]
        counts = np.where(normal._is_nonzero, normal.counts, 0)
        if len(normal.points) == 1 or len(values) < LEAST_IN_CLEAR:
            return []
        is_used = normal.points != 0
        points, shares = normal.points[is_used], np.cumsum(counts) / counts.sum()
        below, up_to = shares[:-1:2][is_used], shares[1::2][is_used]

        def misfits(factors: Array) -> Array:
            """The share of values on the wrong side of each point, but for some rounding."""
            moved = np.outer(factors, points)
            least = values.searchsorted(moved - 0.01 * abs(moved), "left") / len(values)
            most = values.searchsorted(moved + 0.01 * abs(moved), "right") / len(values)
            return np.maximum(np.maximum(least - below, up_to - most), 0)

        ratios = np.quantile(values, (below + up_to) / 2, method="nearest") / points
        factors = np.append(1, ratios[ratios > 0])
        found = misfits(factors)
        best = np.square(found).sum(axis=1).argmin()
        factor, before, after = factors[best], found[0].max(), found[best].max()
        if 1 / _LEAST_FACTOR < factor < _LEAST_FACTOR or before < _LEAST_MOVED:
            return []
        noise = 1.5 * math.sqrt(1 / counts.sum() + 1 / len(values))
        if after > min(max(before / 3, noise), 0.6 * before):
            return []
        order, middle = np.argsort(normal._sizes), np.linspace(0.25, 0.75, 21)
        sizes = normal._sizes[order[np.cumsum(counts[order]).searchsorted(middle * counts.sum())]]
        old, new = _rounded(sizes.mean(), np.quantile(abs(values), middle).mean())
        text = (
            f"{subject} is about {figure(float(f'{factor:.2g}'))} times as large, as after a "
            f"change of units: typically {figure(new)}, against {figure(old)}"
        )
        return [Change("scale", subject, old, new, text)]

    def _shift(self, subject: str, in_words: Callable[[float], str], whole: str) -> list[Change]:
        (start, stop), old, new = _ranges(self._old, self._new)
        effects, bins = effect(old, new), len(self._old)
        if effects.max() < LARGE:
            return []
        # Of the ranges that show it about as well, quote one value, or all on one side of it.
        is_plain = (start == 0) | (stop == bins) | ((start % 2 == 1) & (stop == start + 1))
        is_gain = new.value > old.value
        best = int(
            (effects * (1 + 0.3 * is_plain) + 1e-6 * (is_gain + (start - stop) / bins)).argmax()
        )
        where = self._range_in_words(start[best], stop[best], in_words)
        old, new = (Share(np.asarray(each.part)[best], each.whole) for each in (old, new))
        text = f"{subject} is {where} in {new} of {whole}, against {old}"
        medians = _rounded(self._normal.quantiles(np.array([0.5]))[0], np.median(self._values))
        if medians[0] != medians[1] and in_words is figure and len(self._normal.points) > 1:
            text += f"; the median is {figure(medians[1])}, against {figure(medians[0])}"
        return [Change("shift", subject, float(old.value), float(new.value), text)]

    def _range_in_words(self, start: int, stop: int, in_words: Callable[[float], str]) -> str:
        """Bins of odd number are those of the points themselves."""
        points = self._normal.points
        if start % 2 and stop == start + 1:
            return in_words(points[start // 2])
        limits = []
        if start > 0:
            limits.append(
                f"{'at least' if start % 2 else 'above'} {in_words(points[(start - 1) // 2])}"
            )
        if stop < len(self._old):
            limits.append(
                f"{'below' if stop % 2 else 'at most'} {in_words(points[(stop - 1) // 2])}"
            )
        return " and ".join(limits)


def _rounded(first: float, second: float) -> tuple[float, float]:
    """Each to three digits, or to as many as show two digits of their difference."""

    def rounded(value: float) -> float:
        unit = min(abs(value) / 100, abs(first - second) / 10 or math.inf)
        return round(float(value), -math.floor(math.log10(unit))) if unit > 1e-300 else 0.0

    return rounded(first), rounded(second)


def _ranges(old: Array, new: Array) -> tuple[tuple[Array, Array], Share, Share]:
    """Every run of bins: where it starts and stops, and its share on each side."""
    start, stop = np.triu_indices(len(old) + 1, 1)
    sums = (np.append(0, np.cumsum(counts)) for counts in (old, new))
    first, second = (Share(each[stop] - each[start], each[-1]) for each in sums)
    return (start, stop), first, second


def _chance_of_ranges(old: Array, new: Array) -> float:
    """That some range differs so much. Ranges overlap, so few of them count as separate tries."""
    is_used = old + new > 0
    _, first, second = _ranges(old[is_used], new[is_used])
    return chance_of(deviations(first, second).max()) * 2 * max(is_used.sum() - 1, 1)


def _chance_of_ranks(old: Array, new: Array, power: int) -> float:
    """By the sum of a `power` of the ranks: the tests of Wilcoxon (1945) and Conover (1980)."""
    both, sizes = old + new, (old.sum(), new.sum())
    total = sum(sizes)
    if not total or min(sizes) * (1 - both.max() / total) < 5:
        return 1.0  # nearly all are tied, so the sum is far from normal
    scores = ((np.cumsum(both) - both / 2) / total) ** power
    scores -= scores @ both / total
    variance = sizes[0] * sizes[1] / (total * (total - 1)) * (both @ scores**2)
    return chance_of(new @ scores / math.sqrt(variance))
