"""Pictures for a report: each channel with its events, and an event beside normal data."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paratope.detect.findings import LONGEST_PIECE, Figure
from paratope.detect.series.channel import PARTNERS
from paratope.detect.series.events import Found, by_series
from paratope.detect.series.profile import SeriesSteps
from paratope.detect.series.reasons import Normals
from paratope.runtime.arrays import Array
from paratope.runtime.errors import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINE, _NORMAL, _SHADE = "#1f5fa8", "#7a7a7a", "#d9480f"
_MOST_POINTS, _MOST_CHANNELS, _MOST_SERIES, _LONGEST_COMPARED = 1500, 12, 6, 1000


class _Trace(NamedTuple):
    """Each point stands for some steps: their first time, and their least and greatest values."""

    times: Array
    lows: Array
    highs: Array
    #: For each point and channel, whether it is at fault.
    is_foreign: Array

    def merged(self, size: int) -> "_Trace":
        starts = np.arange(0, len(self.times), size)
        lows, highs = np.fmin.reduceat(self.lows, starts), np.fmax.reduceat(self.highs, starts)
        return _Trace(self.times[starts], lows, highs, np.maximum.reduceat(self.is_foreign, starts))


class Overview:
    """The course of every series, in a bounded number of points."""

    def __init__(self, normals: Normals, threshold: float) -> None:
        self._normals, self._threshold = normals, threshold
        self._traces: dict[int, _Trace] = {}
        self._sizes: dict[int, int] = {}

    def add(self, steps: SeriesSteps) -> None:
        for series, own in by_series(steps):
            if series < 0:
                continue
            causes, is_foreign = own.causes, np.zeros(own.values.shape, bool)
            is_named = causes["strength"] > causes["strength"][:, :1] / 2
            # A channel at fault makes those disagree that follow it.
            is_named &= (causes["sign"] != PARTNERS) | (causes["sign"][:, :1] == PARTNERS)
            rows, places = is_named.nonzero()
            is_foreign[rows, causes["channel"][rows, places]] = True
            is_foreign[~is_named.any(axis=1)] = True  # a gap is of every channel
            is_foreign &= (own.records["score"] > self._threshold)[:, None]
            size = self._sizes.get(series, 1)
            trace = _Trace(own.records["time"], own.values, own.values, is_foreign).merged(size)
            if series in self._traces:
                trace = _Trace(*map(np.concatenate, zip(self._traces[series], trace, strict=True)))
            if (factor := len(trace.times) // _MOST_POINTS) > 1:
                trace, size = trace.merged(factor), size * factor
            self._traces[series], self._sizes[series] = trace, size

    def figures(self) -> list[Figure]:
        normals, figures = self._normals, []
        ranked = sorted(self._traces.items(), key=lambda pair: -pair[1].is_foreign.sum())
        for series, trace in ranked[:_MOST_SERIES]:
            shown = np.sort(
                np.argsort(-trace.is_foreign.sum(axis=0), kind="stable")[:_MOST_CHANNELS]
            )
            note = "Events are shaded."
            if len(shown) < len(normals.channels):
                note += f" These {len(shown)} of {len(normals.channels)} channels have the most."
            if len(ranked) > _MOST_SERIES:
                note += f" The {_MOST_SERIES} of {len(ranked):,} series with the most are drawn."
            own = _Trace(_axis(normals, trace.times), *(each[:, shown] for each in trace[1:]))
            labels = [_label(normals, series, index) for index in shown]
            name = normals.layout.series_names[series]
            heading = f"The channels of {name}" if name else "The channels"
            size = (8, 0.6 + 1.2 * len(shown))
            figures.append(Figure(heading, partial(_draw_channels, own, labels), size, note))
        return figures


def event_figure(normals: Normals, found: Found) -> Figure | None:
    series, around = int(found.steps.records["series"][0]), found.surroundings
    if series < 0:
        return None
    channels = found.event.channels
    index = normals.channels.index(channels[0]) if channels else 0
    profile = normals.profiles[series]
    steps = around.records["step"]
    around = around.take(steps < steps[0] + _LONGEST_COMPARED)
    times = found.steps.records["time"][[0, -1]]
    times[0] -= found.steps.records["gap"][0]
    shaded = np.minimum(times, around.records["time"].max())
    shaded += np.array([-0.5, 0.5]) * profile.clock.interval
    summary = profile.summary[index]
    draw = partial(
        _draw_event,
        _axis(normals, around.records["time"]),
        around.values[:, index].copy(),
        around.records["step"] - steps[0],
        _axis(normals, shaded),
        (profile.sample[index], float(summary["mean"]), float(summary["spread"])),
        _label(normals, series, index),
    )
    return Figure("The event beside the nearest normal stretch", draw, (8, 1.9))


def _label(normals: Normals, series: int, index: int) -> str:
    name = printable(normals.channels[index])[:LONGEST_PIECE]
    return f"{name} (increase)" if normals.profiles[series].summary["is_counter"][index] else name


def _axis(normals: Normals, times: Array) -> Array:
    if normals.layout.is_dated:
        return (times * 1e6).astype("datetime64[us]")
    return times + (0 if normals.layout.time_units else 1)  # rows count from 1


def _tidy(ax: "Axes", title: str, times: Array) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    ax.set_title(title, loc="left", fontsize=9, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    ax.margins(x=0.005)
    if times.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        ax.xaxis.get_offset_text().set_fontsize(8)


def _draw_channels(trace: _Trace, labels: list[str], ax: "Axes") -> None:
    figure, times = ax.figure, trace.times
    ax.remove()
    panels = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
    for index, (panel, label) in enumerate(zip(panels, labels, strict=True)):
        course = np.column_stack([trace.lows[:, index], trace.highs[:, index]]).ravel()
        panel.plot(times.repeat(2), course, color=_LINE, linewidth=0.6)
        edges = np.flatnonzero(np.diff(trace.is_foreign[:, index], prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2).tolist():
            ends = times[max(start - 1, 0)], times[min(stop, len(times) - 1)]
            panel.axvspan(*ends, color=_SHADE, alpha=0.25, linewidth=1)
        _tidy(panel, label, times)


def nearest_stretch(sample: Array, steps: Array, values: Array) -> Array:
    """The part of `sample` that is closest to the `values` at their `steps`."""
    length = min(int(steps[-1]) + 1, len(sample))
    is_used = (steps < length) & ~np.isnan(values)
    windows = sliding_window_view(sample, length)
    # By absolute differences, so that the fault itself does not decide.
    differences = np.abs(windows[:, steps[is_used]] - values[is_used].astype(np.float32))
    return np.asarray(windows[np.nan_to_num(differences, nan=1).sum(axis=1).argmin()])


def _draw_event(
    times: Array,
    values: Array,
    steps: Array,
    shaded: Array,
    normal: tuple[Array, float, float],
    label: str,
    ax: "Axes",
) -> None:
    (sample, mean, spread), figure = normal, ax.figure
    ax.remove()
    left, right = figure.subplots(1, 2, sharey=True)
    breaks = 1 + np.flatnonzero(np.diff(steps) > 1)
    line = np.insert(times, breaks, times[breaks]), np.insert(values, breaks, np.nan)
    left.plot(*line, color=_LINE, linewidth=1)
    left.axvspan(*shaded, color=_SHADE, alpha=0.25, linewidth=1)
    _tidy(left, label, times)
    if np.isfinite(spread):
        nearest = nearest_stretch(sample, steps, np.clip((values - mean) / spread, -1e6, 1e6))
        right.plot(nearest * spread + mean, color=_NORMAL, linewidth=1)
    _tidy(right, "the nearest normal stretch, by step", steps)
