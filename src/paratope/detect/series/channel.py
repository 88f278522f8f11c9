"""What is normal for one channel, in several views and at several lengths of window."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.series.predictors import (
    BLOCKS,
    WEEKS,
    Agreement,
    Autoregression,
    Season,
    blocks_of,
)
from paratope.detect.series.windows import (
    LONGEST_WINDOW,
    Pyramid,
    add_evidence,
    normalise,
    prototypes_of,
    stride_of,
)
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in, require

#: The distance to the nearest prototype, raw and by shape alone; the errors of the three
#: predictors; and how little the signal moves.
VIEWS = LEVEL, SHAPE, FORECAST, CALENDAR, PARTNERS, QUIET = range(6)
WINDOWS = (1, 4, 16, 32, 64, 128, 256, LONGEST_WINDOW)
#: For each view: its weight in the broad evidence, which ranks the steps, and in the sharp.
_WEIGHTS = [(0.15, 0.15), (1.0, 1.0), (0.5, 1.0), (0.5, 0.5), (0.25, 0.5), (0.5, 1.5)]
#: Longer windows rank the steps, but raise no alarm.
_LONGEST_SHARP_WINDOW = 128
#: For each length of window: its segments, and the most prototypes that a block has.
_SIZES = {4: (4, 16), 16: (16, 32), 32: (16, 64), 64: (16, 128)}
_LONG_SIZES = (32, 128)
_SAMPLES_FOR_A_PROTOTYPE = 12
#: In standard deviations of the channel.
_LEAST_SPREAD = 0.001
#: A window is flat if it spreads less than this share of the forecast's error.
_FLAT = 0.3
#: A level is steady if the means of the longest window spread no more than this. It has shifted
#: where the means of these windows are off by so many of their spreads, and of the channel's.
_STEADY, _SHIFT_WINDOWS, _SHIFT_SPREADS, _LEAST_SHIFT = 0.4, (32, 128), 5, 2.5

Key = tuple[int, int]


class ChannelStretch(NamedTuple):
    """Consecutive steps, padded with unknown ones at both ends."""

    #: A row of float32 for each channel, in standard deviations from its mean.
    channels: Array
    #: In seconds since 1970, if the steps have dates.
    times: Array | None


class Lesson(NamedTuple):
    """What the channels of a series have in common when they are learnt."""

    #: The time from a step to the next.
    interval: float
    longest_window: int
    seed: int


class ChannelEvidence(NamedTuple):
    """Of one channel, with a column for each step."""

    broad: Array
    #: A row for each of `VIEWS`.
    sharp: Array
    #: By view, what the value has more than was predicted.
    errors: dict[int, Array]
    is_shifted: Array


@dataclass
class Channel:
    index: int
    autoregression: Autoregression
    season: Season | None
    agreement: Agreement | None
    #: Shapes that are smaller than this count as flat.
    noise: float
    #: The mean size of a step's change.
    motion: float
    #: By view and window: the prototypes, and the centre and spread of held-out measures.
    prototypes: dict[Key, Array] = field(default_factory=dict)
    norms: dict[Key, tuple[float, float]] = field(default_factory=dict)
    #: If the level is steady: by window, how far its mean may be from the channel's.
    shifts: dict[int, float] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        normal: ChannelStretch,
        judged: ChannelStretch,
        index: int,
        likeness: Array,
        lesson: Lesson,
    ) -> tuple[Self, ChannelEvidence]:
        """Also gives held-out evidence on `judged`, which is `normal` with its suspects."""
        values, errors = normal.channels[index], {}
        known = np.flatnonzero(~np.isnan(values))
        inner = slice(known[0], known[-1] + 1)

        def padded(held_out: Array) -> Array:
            return np.pad(held_out, (inner.start, len(values) - inner.stop), constant_values=np.nan)

        autoregression, held_out = Autoregression.learn(values[inner])
        errors[FORECAST], season, agreement = padded(held_out), None, None
        if normal.times is not None and (
            seasonal := Season.learn(values[inner], normal.times[inner], lesson.interval)
        ):
            season, errors[CALENDAR] = seasonal[0], padded(seasonal[1])
        if agreed := Agreement.learn(normal.channels[:, inner], index, likeness):
            agreement, errors[PARTNERS] = agreed[0], padded(agreed[1])
        spread = np.sqrt(_mean(held_out**2))
        noise, motion = _FLAT * max(spread, _LEAST_SPREAD), _mean(np.abs(np.diff(values)))
        self = cls(index, autoregression, season, agreement, float(noise), motion)
        windows = [window for window in WINDOWS if window <= lesson.longest_window]
        filled = np.interp(np.arange(len(values)), known, values[known])
        blocks = {
            key: each
            for window in windows[1:]
            for key, each in self._blocks(values, filled, inner, window, lesson.seed).items()
        }
        self.prototypes = {
            key: np.hstack([prototypes for prototypes, _ in each]) for key, each in blocks.items()
        }

        def measured(values: Array, errors: dict[int, Array]) -> dict[Key, Array]:
            pyramid = Pyramid(values)
            distances = {key: self._held_out(pyramid, key, each) for key, each in blocks.items()}
            return distances | dict(self._sizes(values, errors, windows))

        measures = measured(values, errors)
        for key, each in measures.items():
            if len(each := each[~np.isnan(each)]):
                spread = float(each.std()) + _LEAST_SPREAD
                # Calm is common and comes in long spells, so only what is near its extreme counts.
                centre = max(each.mean(), each.max() - spread) if key[0] == QUIET else each.mean()
                self.norms[key] = float(centre), spread
        self.shifts = _shift_limits(Pyramid(values), windows, len(known))
        if judged is not normal:
            # A suspect took no part in any predictor, so its plain error is a held-out one.
            for view, plain in self._errors(judged).items():
                errors[view] = np.where(np.isnan(errors[view]), plain, errors[view])
            measures = measured(judged.channels[index], errors)
        return self, self._weighed(measures, errors, Pyramid(judged.channels[index]))

    def evidence(self, stretch: ChannelStretch) -> ChannelEvidence:
        values, errors = stretch.channels[self.index], self._errors(stretch)
        pyramid = Pyramid(values)
        measures = {
            (view, window): pyramid.distances(window, prototypes, self._noise_in(view))
            for (view, window), prototypes in self.prototypes.items()
        }
        windows = sorted({window for _, window in self.norms})
        return self._weighed(measures | dict(self._sizes(values, errors, windows)), errors, pyramid)

    def _noise_in(self, view: int) -> float | None:
        return self.noise if view == SHAPE else None

    def _blocks(
        self, values: Array, filled: Array, inner: slice, window: int, seed: int
    ) -> dict[Key, list[tuple[Array, range]]]:
        """The prototypes of each block of windows, and the steps at which those windows start."""
        segments, most = _SIZES.get(window, _LONG_SIZES)
        length, sums = window // segments, np.append(0, np.cumsum(filled))
        starts = np.arange(inner.start, inner.stop - window + 1)
        unknown = np.append(0, np.cumsum(np.isnan(values)))
        lacking = unknown[starts + window] - unknown[starts]
        # Interpolated values stand in only where windows without any are rare.
        starts = starts[lacking <= np.quantile(lacking, 0.25)]
        found: dict[Key, list[tuple[Array, range]]] = {(LEVEL, window): [], (SHAPE, window): []}
        for block in blocks_of(len(starts)) if len(starts) >= BLOCKS else ():
            own, count = starts[block], _SAMPLES_FOR_A_PROTOTYPE * most
            # A fixed step between the samples could keep time with the signal.
            chosen = np.random.default_rng(seed).choice(own, min(count, len(own)), replace=False)
            edges = chosen + length * np.arange(segments + 1)[:, None]
            windows, span = np.diff(sums[edges], axis=0) / length, range(own[0], own[-1] + 1)
            found[LEVEL, window].append((prototypes_of(windows, most), span))
            found[SHAPE, window].append((prototypes_of(normalise(windows, self.noise), most), span))
        return {key: each for key, each in found.items() if each}

    def _held_out(self, pyramid: Pyramid, key: Key, blocks: list[tuple[Array, range]]) -> Array:
        """Distances to the blocks that have no window which overlaps half of one's own."""
        (view, window), distances = key, []
        for prototypes, span in blocks:
            found = pyramid.distances(window, prototypes, self._noise_in(view))
            first, last = span.start - window // 2, span.stop + window // 2
            found[max(first // stride_of(window) + 1, 0) : -(-last // stride_of(window))] = np.nan
            distances.append(found)
        return np.asarray(np.fmin.reduce(distances))

    def _errors(self, stretch: ChannelStretch) -> dict[int, Array]:
        values = stretch.channels[self.index]
        errors = {FORECAST: self.autoregression.errors(values)}
        if self.season and stretch.times is not None:
            errors[CALENDAR] = self.season.errors(values, stretch.times)
        if self.agreement:
            errors[PARTNERS] = self.agreement.errors(values, stretch.channels)
        return errors

    def _sizes(
        self, values: Array, errors: dict[int, Array], windows: list[int]
    ) -> Iterator[tuple[Key, Array]]:
        """The measures that need no prototypes."""
        for view, each in errors.items():
            squares = Pyramid(np.square(each))
            yield from (((view, w), np.sqrt(squares.means(w))) for w in windows)
        changes = Pyramid(np.abs(np.diff(values, prepend=np.float32(np.nan))))
        floor = np.float32(self.motion / 50 + 1e-9)
        yield from (((QUIET, w), -np.log(changes.means(w) + floor)) for w in windows[1:])

    def _weighed(
        self, measures: dict[Key, Array], errors: dict[int, Array], pyramid: Pyramid
    ) -> ChannelEvidence:
        steps = len(errors[FORECAST])
        broad, sharp = np.zeros(steps, np.float32), np.zeros((len(VIEWS), steps), np.float32)
        for (view, window), (centre, spread) in self.norms.items():
            in_broad, in_sharp = _WEIGHTS[view]
            weights = in_broad * window**0.5, in_sharp if window <= _LONGEST_SHARP_WINDOW else 0.0
            departures = (measures[view, window] - centre) / spread - 1  # up to 1 is no evidence
            # Beside a gap, the long window that would clear a step may be the missing one.
            unknown = 0.0 if stride_of(window) > 1 else np.inf
            add_evidence(departures, window, weights, broad, sharp[view], unknown)
        shifted = np.zeros(steps, np.float32)
        for window, limit in self.shifts.items():
            add_evidence(np.abs(pyramid.means(window)) - limit, window, (0.0, 1.0), broad, shifted)
        return ChannelEvidence(broad, sharp, errors, shifted > 0)

    def state(self) -> State:
        state: State = {
            "lags": np.array([self.autoregression.forward, self.autoregression.backward]),
            "noise": self.noise,
            "motion": self.motion,
            "norms": [[*key, *norm] for key, norm in self.norms.items()],
            "shifts": list(self.shifts.items()),
            "shapes": [[*key, *each.shape] for key, each in self.prototypes.items()],
            "prototypes": np.concatenate([each.ravel() for each in self.prototypes.values()]),
        }
        if self.season:
            state |= {"week": self.season.week, "usual": self.season.usual}
        if self.agreement:
            state |= {"partners": self.agreement.partners, "weights": self.agreement.weights}
        return state

    @classmethod
    def restored(cls, state: State, index: int, channels: int) -> Self:
        autoregression = Autoregression(*array_in(state, "lags", np.float64, (2, None)))
        self = cls(index, autoregression, None, None, float(state["noise"]), float(state["motion"]))
        require(self.noise > 0 and self.motion >= 0, "the noise of a channel")
        if "week" in state:
            shape = (max(WEEKS[week := int(state["week"])]) + 1, None)
            self.season = Season(week, array_in(state, "usual", np.float64, shape, finite=False))
            require(self.season.usual.size, "the season")
        if "partners" in state:
            partners = array_in(state, "partners", np.int64, below=channels)
            weights = array_in(state, "weights", np.float64, (len(partners) + 1,))
            self.agreement = Agreement(partners, weights)
        self.shifts = {window: float(limit) for window, limit in state["shifts"]}
        require(self.shifts.keys() <= set(_SHIFT_WINDOWS), "the shifts")
        rest = array_in(state, "prototypes", np.float32)
        for view, window, segments, count in state["shapes"]:
            is_sound = window in WINDOWS[1:] and segments == _SIZES.get(window, _LONG_SIZES)[0]
            require(is_sound and view in (LEVEL, SHAPE) and count > 0, "the prototypes")
            own, rest = np.split(rest, [segments * count])
            self.prototypes[view, window] = own.reshape(segments, count)
        views = [FORECAST] + [CALENDAR] * bool(self.season) + [PARTNERS] * bool(self.agreement)
        for view, window, centre, spread in state["norms"]:
            is_measured = view in views or (view == QUIET and window > 1)
            require(is_measured or (view, window) in self.prototypes, "the views")
            require(window in WINDOWS and spread > 0, "the views")
            self.norms[view, window] = float(centre), float(spread)
        return self


def _shift_limits(pyramid: Pyramid, windows: list[int], steps: int) -> dict[int, float]:
    """Empty unless the normal data is long enough to show that the level keeps still."""
    spreads = {window: _mean(pyramid.means(window) ** 2) ** 0.5 for window in windows}
    if steps < 8 * _SHIFT_WINDOWS[-1] or spreads[windows[-1]] > _STEADY:
        return {}
    # Where single steps go far, as in bursts or heartbeats, the level wanders on a smaller scale.
    least = max(_LEAST_SHIFT, 0.7 * float(np.nanquantile(np.abs(pyramid.means(1)), 0.998)))
    return {w: max(_SHIFT_SPREADS * spreads[w], least) for w in _SHIFT_WINDOWS if w in windows}


def _mean(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else 0.0
