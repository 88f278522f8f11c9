"""What a channel's value should be: by its neighbours in time, the calendar, and other channels.

Each `learn` gives a predictor and its held-out errors on the normal steps, with NaN for unknown.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paratope.data.times import DAY
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import kernel

#: Normal steps are held out in so many contiguous blocks.
BLOCKS = 4
MOST_LAGS, MOST_PARTNERS = 16, 8
_MOST_FITTED_STEPS = 20_000
#: A calendar or other channels are used if they leave at most this share of the variance.
_MOST_UNEXPLAINED = 0.5
#: From Monday on, which days share a profile: all, working days and weekends, or none.
WEEKS = ((0, 0, 0, 0, 0, 0, 0), (0, 0, 0, 0, 0, 1, 1), (0, 1, 2, 3, 4, 5, 6))


def blocks_of(count: int) -> list[slice]:
    return [slice(i * count // BLOCKS, (i + 1) * count // BLOCKS) for i in range(BLOCKS)]


def weekday_of(seconds: Array) -> Array:
    return ((seconds // DAY + 3) % 7).astype(np.int64)


def _ridge(inputs: Array, target: Array, penalty: float) -> tuple[Array, list[Array]]:
    """The weights from all complete rows, and those without each block."""
    moments = []
    for block in blocks_of(len(target)):
        rows = slice(block.start, block.stop, len(target) // _MOST_FITTED_STEPS | 1)
        table = np.column_stack([inputs[rows], target[rows]]).astype(float)
        table = table[~np.isnan(table.sum(axis=1))]
        moments.append(table.T @ table)
    total = np.sum(moments, axis=0)
    ridge = penalty * min(len(target), _MOST_FITTED_STEPS) * np.eye(inputs.shape[1])
    weights = [
        np.linalg.solve(each[:-1, :-1] + ridge, each[:-1, -1])
        for each in (total, *(total - block for block in moments))
    ]
    return weights[0], weights[1:]


@kernel
def _lag_errors(values: Array, weights: Array) -> Array:
    errors, order = values.copy(), len(weights)
    errors[:order] = np.nan
    later = errors[order:]
    for lag in range(order):
        earlier, weight = values[lag:], weights[lag]
        for step in range(len(later)):
            later[step] -= weight * earlier[step]
    return errors


@dataclass(frozen=True)
class Autoregression:
    """Its weights add up to 1, so it follows a signal to any level."""

    forward: Array
    backward: Array

    @classmethod
    def learn(cls, values: Array) -> tuple[Self, Array]:
        is_known = ~np.isnan(values)
        order = next(
            order
            for order in (MOST_LAGS, 4, 1)
            if order == 1
            or np.isfinite(_lag_errors(values, np.ones(order))).sum()
            > max(is_known.sum() / 2, 8 * order)
        )
        forward, ahead = cls._one_way(values, order)
        backward, behind = cls._one_way(values[::-1].copy(), order)
        return cls(forward, backward), cls._surprise(ahead, behind[::-1])

    @staticmethod
    def _one_way(values: Array, order: int) -> tuple[Array, Array]:
        def adding_to_one(weights: Array) -> Array:
            return np.asarray(weights + (1 - weights.sum()) / order)

        rows = sliding_window_view(values, order + 1)[:: len(values) // _MOST_FITTED_STEPS | 1]
        rows = rows - rows[:, :-1].mean(axis=1, keepdims=True)
        weights, held_out = _ridge(rows[:, :-1], rows[:, -1], 1e-6)
        errors = [
            _lag_errors(values, adding_to_one(each))[block]
            for each, block in zip(held_out, blocks_of(len(values)), strict=True)
        ]
        return adding_to_one(weights), np.concatenate(errors)

    def errors(self, values: Array) -> Array:
        behind = _lag_errors(values[::-1].copy(), self.backward)[::-1]
        return self._surprise(_lag_errors(values, self.forward), behind)

    @staticmethod
    def _surprise(ahead: Array, behind: Array) -> Array:
        """The error of the forecast, as far as it is also one when time runs backward.

        A spike misleads the forecasts of the next steps too, but only in one direction.
        """
        limit = np.abs(behind)
        # Backward, a jump shows a step earlier, where a spike would have shown both ways.
        limit[1:] = np.maximum(limit[1:], limit[:-1] - np.abs(ahead[:-1]))
        return np.where(np.isnan(limit), ahead, np.clip(ahead, -limit, limit))


def _means(places: Array, values: Array, shape: tuple[int, int]) -> Array:
    counts = np.bincount(places, minlength=shape[0] * shape[1])
    sums = np.bincount(places, values, len(counts))
    return (sums / np.where(counts, counts, np.nan)).reshape(shape)


@dataclass(frozen=True)
class Season:
    """The usual value for each time of day, on each kind of day of one of `WEEKS`."""

    week: int
    usual: Array

    @classmethod
    def learn(cls, values: Array, times: Array, step: float) -> tuple[Self, Array] | None:
        """None unless the calendar explains much of the channel."""
        is_known = ~np.isnan(values + times)
        if step > DAY or np.ptp(times[is_known]) < 2 * DAY - 2 * step:
            return None
        known, moments = values[is_known], times[is_known]
        best, least = None, _MOST_UNEXPLAINED * known.var()
        for week, days in enumerate(WEEKS):
            shape = (max(days) + 1, min(round(DAY / step), 1440))
            places = cls(week, np.empty(shape))._places(moments)

            errors, plain = np.empty(len(known)), []
            for block in blocks_of(len(known)):
                usual = _means(np.delete(places, block), np.delete(known, block), shape)
                errors[block] = cls(week, usual).errors(known[block], moments[block])
                plain.append(known[block] - usual.ravel()[places[block]])
            squares = np.concatenate(plain) ** 2
            if np.isnan(squares).mean() < 0.25 and (variance := np.nanmean(squares)) < least:
                held_out = np.full(len(values), np.nan, np.float32)
                held_out[is_known], least = errors, variance
                best = cls(week, _means(places, known, shape)), held_out
        return best

    def _places(self, times: Array) -> Array:
        bins = self.usual.shape[1]
        ticks = np.floor(times * (bins / DAY) + 0.25)  # so that jitter does not straddle two bins
        days = np.array(WEEKS[self.week])[weekday_of(ticks // bins * DAY)]
        return np.asarray(days * bins + (ticks % bins).astype(np.int64))

    def expected(self, times: Array) -> Array:
        return np.asarray(self.usual.ravel()[self._places(times)])

    def errors(self, values: Array, times: Array) -> Array:
        """How far values are outside what is usual from an hour before to an hour after.

        Daylight saving moves a rhythm by that much, whichever clock the times are from.
        """
        bins = self.usual.shape[1]
        week, reach = self.usual[list(WEEKS[self.week])].ravel(), bins // 24
        around = sliding_window_view(np.pad(week, reach, "wrap"), 2 * reach + 1)
        places = Season(len(WEEKS) - 1, self.usual)._places(np.nan_to_num(times))
        low, high = (each.reduce(around, axis=1)[places] for each in (np.fmin, np.fmax))
        return np.asarray(values - np.clip(values, low, high), np.float32)


@dataclass(frozen=True)
class Agreement:
    """A regression on the channels that are most correlated with this one, the closest first."""

    partners: Array
    #: One for each partner, and then a constant.
    weights: Array

    @classmethod
    def learn(cls, channels: Array, own: int, likeness: Array) -> tuple[Self, Array] | None:
        """None unless the partners explain much of the channel."""
        ranked = np.argsort(-np.abs(likeness), kind="stable")
        partners, values = ranked[ranked != own][:MOST_PARTNERS], channels[own]
        if not len(partners):
            return None
        inputs = np.column_stack([*channels[partners], np.ones_like(values)])
        weights, held_out = _ridge(inputs, values, 1e-3)
        errors = np.concatenate(
            [
                cls(partners, each).errors(values[block], channels[:, block])
                for each, block in zip(held_out, blocks_of(len(values)), strict=True)
            ]
        )
        known = errors[~np.isnan(errors)]
        if len(known) < len(values) / 10 or known.var() >= _MOST_UNEXPLAINED * np.nanvar(values):
            return None
        return cls(partners, weights), errors

    def errors(self, values: Array, channels: Array) -> Array:
        errors = values - np.float32(self.weights[-1])
        for partner, weight in zip(self.partners, self.weights.astype(np.float32), strict=False):
            errors -= weight * channels[partner]
        return np.asarray(errors)
