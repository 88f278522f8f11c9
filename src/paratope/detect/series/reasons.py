"""What is wrong with a step or with a stretch of steps, in words."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from paratope.detect.series.channel import CALENDAR, FORECAST, LEVEL, PARTNERS, QUIET, SHAPE
from paratope.detect.series.layout import ColumnRoles
from paratope.detect.series.profile import MISSING, STUCK, SeriesProfile, SeriesSteps
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted

#: Another channel is named if it has this share of the strongest one's evidence.
_NAMED_SHARE = 0.4
_LONGEST_SPIKE, _SHOWN_CHANNELS = 3, 4
#: A step is a spike by itself if it is this many times as far from the mean as the rest of its
#: event, whose steps are anomalous only for being near it.
_TOWERING = 8


class Fault(NamedTuple):
    #: Empty if it is of whole rows.
    channel: str
    kind: str
    reason: str


@dataclass(frozen=True)
class Normals:
    """What a model has learnt. A series that was too short has no profile."""

    layout: ColumnRoles
    profiles: dict[int, SeriesProfile]

    @cached_property
    def channels(self) -> list[str]:
        return self.layout.channels

    def moment(self, time: float) -> datetime | float | None:
        if not self.layout.time_units or math.isnan(time):
            return None
        return moment_of(time, self.layout.is_dated)

    def duration(self, series: int, steps: int, span: float) -> str:
        """Of so many steps, whose first and last are `span` apart."""
        if not self.layout.is_dated:
            return counted(steps, "step")
        clock = self.profiles[series].clock
        return clock.in_words(max(span, 0) + clock.interval)


def moment_of(time: float, is_dated: bool) -> datetime | float:
    if is_dated and -6e10 < time < 2e11:  # the years that `datetime` has
        return datetime(1970, 1, 1) + timedelta(seconds=time)
    return time


def span_in_words(start: datetime | float | None, end: datetime | float | None) -> str:
    """As briefly as it takes to tell the two apart. It is empty if the rows have no times."""
    if start is None or end is None:
        return ""
    if not (isinstance(start, datetime) and isinstance(end, datetime)):
        ends = (f"{each:.10g}" if isinstance(each, float) else str(each) for each in (start, end))
        return " to ".join(dict.fromkeys(ends))
    clock = "%H:%M:%S" if start.second or end.second else "%H:%M"
    form = "%Y-%m-%d" if start.time() == end.time() == datetime.min.time() else f"%Y-%m-%d {clock}"
    first, last = start.strftime(form), end.strftime(form)
    if first == last:
        return first
    return f"{first} to {end.strftime(clock) if start.date() == end.date() else last}"


class _Channel:
    """The words for one channel of one series."""

    def __init__(self, normals: Normals, series: int, index: int) -> None:
        profile = normals.profiles[series]
        self.summary, self.column = profile.summary[index], normals.channels[index]
        self.name = f"the increase of {self.column}" if self.summary["is_counter"] else self.column
        low, high = float(self.summary["low"]), float(self.summary["high"])
        width = high - low or abs(high) / 10 or 1
        self._decimals = max(1 - math.floor(math.log10(width)), 0)
        ends = dict.fromkeys([self.number(low), self.number(high)])
        self.usually = f"where it is normally {' to '.join(ends)}"
        agreement = profile.channels[index].agreement
        self.partners = normals.channels[agreement.partners[0]] if agreement else ""
        if agreement and len(agreement.partners) > 1:
            self.partners += " and the other channels"

    def number(self, value: float, other: float = math.nan) -> str:
        """To about a fiftieth of the usual range, or as it takes to tell it from the `other`."""
        decimals = self._decimals
        if value != other and math.isfinite(value - other):
            decimals = max(decimals, -math.floor(math.log10(abs(value - other))))
        if decimals > 6 or abs(value) >= 1e12:
            return f"{value:.6g}"
        return f"{round(value, decimals) + 0.0:,.{decimals}f}"

    def side(self, value: float) -> int:
        return int(value > self.summary["high"]) - int(value < self.summary["low"])

    def outside(self, value: float) -> str:
        return self.number(value, self.summary["high" if self.side(value) > 0 else "low"])

    def against(self, sign: int, value: float, expected: float) -> str:
        source = {
            FORECAST: "the readings before it suggest",
            CALENDAR: "at that time it is normally",
            PARTNERS: f"by {self.partners} it should be",
        }[sign]
        return f"where {source} about {self.number(expected, value)}"


def step_reasons(normals: Normals, steps: SeriesSteps) -> list[str]:
    """A sentence for each step, which says nothing of how long its event lasts."""
    channels, reasons = dict[tuple[int, int], _Channel](), []
    records = steps.records[["series", "gap"]].tolist()
    rows = zip(records, steps.values.tolist(), steps.causes.tolist(), steps.notes, strict=True)
    for (series, gap), values, causes, note in rows:
        parts = [note] if note else []
        if gap:
            parts.append(_gap(normals, series, gap))
        for index, sign, strength, expected in causes:
            is_echo = sign == PARTNERS and causes[0][1] != PARTNERS
            if strength > _NAMED_SHARE * causes[0][2] and not is_echo:
                if (series, index) not in channels:
                    channels[series, index] = _Channel(normals, series, index)
                parts.append(_step_reason(channels[series, index], sign, values[index], expected))
        reasons.append(_in_series(normals, series, "; ".join(parts)))
    return reasons


def step_summaries(normals: Normals, steps: SeriesSteps) -> list[str]:
    """For each step, its time and the values of its first channels."""
    summaries = []
    for (series, time), values in zip(
        steps.records[["series", "time"]].tolist(), steps.values.tolist(), strict=True
    ):
        cells = []
        for index, value in enumerate(values[:_SHOWN_CHANNELS] if series >= 0 else ()):
            channel = _Channel(normals, series, index)
            cells.append(f"{channel.name} is {'missing' if math.isnan(value) else f'{value:.6g}'}")
        moment = normals.moment(time)
        parts = span_in_words(moment, moment), _in_series(normals, series, ", ".join(cells))
        summaries.append(": ".join(filter(None, parts)))
    return summaries


def step_names(normals: Normals, steps: SeriesSteps) -> list[str | None]:
    """For each step, the name of its series and its time, as far as it has them."""
    names = []
    for series, time in steps.records[["series", "time"]].tolist():
        parts = normals.layout.series_names[series] if series >= 0 else None, normals.moment(time)
        names.append(" ".join(str(part) for part in parts if part not in (None, "")) or None)
    return names


def _step_reason(channel: _Channel, sign: int, value: float, expected: float) -> str:
    name = channel.name
    if sign == MISSING:
        return f"{channel.column} is missing"
    if sign == STUCK:
        return f"{name} is stuck at {channel.number(value)}, {channel.usually}"
    if sign == QUIET:
        return f"{name} varies far less than it normally does"
    if sign == LEVEL and channel.side(value):
        return f"{name} is {channel.outside(value)}, {channel.usually}"
    if sign == LEVEL and math.isnan(expected):
        return f"{name} keeps to a level that normal data does not have"
    if sign == FORECAST and channel.side((value + expected) / 2):
        back, before = channel.number(value, expected), channel.number(expected, value)
        return f"{name} jumped back into its normal range, to {back} from about {before}"
    if abs(value - expected) > channel.summary["roughness"]:
        return (
            f"{name} is {channel.number(value, expected)}, {channel.against(sign, value, expected)}"
        )
    return f"{name} takes a course that normal data does not have"


def _gap(normals: Normals, series: int, gap: float) -> str:
    clock = normals.profiles[series].clock
    return (
        f"there was no reading for {clock.in_words(gap)}, where they are normally "
        f"{clock.in_words(clock.interval)} apart"
    )


def _in_series(normals: Normals, series: int, reason: str) -> str:
    name = normals.layout.series_names[series] if series >= 0 else ""
    return f"{name}: {reason}" if name and reason else reason


def event_faults(normals: Normals, steps: SeriesSteps) -> tuple[list[Fault], str]:
    """What is wrong with the anomalous `steps` of an event, the strongest first; and in words."""
    series, causes, faults = int(steps.records["series"][0]), steps.causes, []
    if notes := [note for note in steps.notes if note]:
        more = f" ({counted(len(notes), 'row')} like it)" if len(notes) > 1 else ""
        faults.append(Fault("", "unexpected", notes[0] + more))
    if gap := float(steps.records["gap"].max()):
        faults.append(Fault("", "gap", _gap(normals, series, gap)))
    strengths, found = np.bincount(causes["channel"].ravel(), causes["strength"].ravel()), []
    for index in np.argsort(-strengths, kind="stable")[:3].tolist():
        if strengths[index] > _NAMED_SHARE * strengths.max():
            rows, places = np.nonzero((causes["channel"] == index) & (causes["strength"] > 0))
            found.append(_fault(normals, series, index, steps.take(rows), causes[rows, places]))
    # A channel at fault makes those disagree that follow it.
    faults += [f for f in found if f.kind != "disagreement" or found[0].kind == "disagreement"]
    return faults, _in_series(normals, series, "; ".join(fault.reason for fault in faults))


def _fault(normals: Normals, series: int, index: int, steps: SeriesSteps, causes: Array) -> Fault:
    channel = _Channel(normals, series, index)
    records, values = steps.records, steps.values[:, index]
    kind, name = _kind(channel, values, causes), channel.name
    if kind in ("stuck", "missing"):  # the step that ends it is a surprise too
        records = records[np.isin(causes["sign"], (STUCK, MISSING)) | np.isnan(values)]
    length = int(records["step"][-1] - records["step"][0]) + 1
    lasting = f"for {normals.duration(series, length, records['time'][-1] - records['time'][0])}"
    if kind == "missing":
        reason = f"{channel.column} was missing {lasting}"
    elif kind == "stuck":
        value = channel.number(values[causes["sign"] == STUCK][0])
        reason = f"{name} stayed at {value} {lasting}, {channel.usually}"
    elif kind == "quiet":
        reason = f"{name} varied far less than it normally does {lasting}"
    elif kind == "noise":
        times = _roughness(values) / max(channel.summary["roughness"], 1e-300)
        factor = f"{times:,.0f} times as noisy as" if times < 1e4 else "far noisier than"
        reason = f"{name} was {factor} normal {lasting}"
    elif kind == "level":
        is_high = sum(map(channel.side, values.tolist())) >= 0
        extreme = channel.outside(np.nanmax(values) if is_high else np.nanmin(values))
        way = "high, up" if is_high else "low, down"
        reason = f"{name} was too {way} to {extreme}, {lasting}, {channel.usually}"
    elif kind == "shape":
        reason = f"{name} took a course that normal data does not have {lasting}"
    else:
        reason = _departure(channel, kind, values, causes, lasting)
    return Fault(channel.column, kind, reason)


def _departure(channel: _Channel, kind: str, values: Array, causes: Array, lasting: str) -> str:
    """For the kinds that quote one step beside what was expected of it."""
    errors = np.nan_to_num(np.abs(values - causes["expected"]))
    if kind == "spike":
        sides = np.array([channel.side(value) for value in values.tolist()])
        if sides.any():
            value = values[np.nanargmax(np.abs(sides * (values - channel.summary["mean"])))]
            way = "rose" if channel.side(value) > 0 else "fell"
            return f"{channel.name} briefly {way} to {channel.outside(value)}, {channel.usually}"
    else:
        errors *= causes["sign"] == (CALENDAR if kind == "season" else PARTNERS)
    value, cause = values[errors.argmax()], causes[errors.argmax()]
    if not errors.any():
        return f"{channel.name} briefly took a course that normal data does not have"
    number = channel.number(value, cause["expected"])
    against = channel.against(int(cause["sign"]), value, cause["expected"])
    if kind == "spike":
        way = "rose" if value > cause["expected"] else "fell"
        return f"{channel.name} briefly {way} to {number}, {against}"
    fault = (
        "wrong for the time of day or week" if kind == "season" else "at odds with other channels"
    )
    return f"{channel.name} was {fault} {lasting}: {number}, {against}"


def _roughness(values: Array) -> float:
    return float(np.abs(np.diff(values[~np.isnan(values)], 2)).mean())


def _kind(channel: _Channel, values: Array, causes: Array) -> str:
    signs, strengths = causes["sign"], causes["strength"]
    shares = np.bincount(signs, minlength=MISSING + 1) / len(signs)
    if shares[MISSING] > 0.5 or np.isnan(values).all():
        return "missing"
    if shares[STUCK] > 0.5:
        return "stuck"
    if shares[QUIET] + shares[STUCK] > 0.5:
        return "quiet"
    known = values[~np.isnan(values)]
    sizes = np.abs(known - channel.summary["mean"])
    is_towering = (sizes > sizes.max() / _TOWERING).sum() <= _LONGEST_SPIKE
    is_towering &= channel.side(known[sizes.argmax()]) != 0
    if is_towering or (strengths > strengths.max() / 3).sum() <= _LONGEST_SPIKE:
        return "spike"
    above, below = np.mean(known > channel.summary["high"]), np.mean(known < channel.summary["low"])
    if max(above, below) < 0.8 and len(changes := np.diff(known)) >= 8:
        bends = np.abs(np.diff(changes))
        is_jagged = changes[1:] @ changes[:-1] < -0.2 * (changes @ changes)
        if is_jagged and np.median(bends) > 1.8 * channel.summary["roughness"]:
            return "noise"
    if max(above, below) > max(0.2, 4 * min(above, below)):
        return "level"
    if shares[LEVEL] > 0.8 and max(above, below) > 4 * min(above, below):
        return "level"
    if shares[CALENDAR] > 0.4:
        return "season"
    if shares[PARTNERS] > max(shares[SHAPE] + shares[FORECAST], 0.3):
        return "disagreement"
    return "shape"
