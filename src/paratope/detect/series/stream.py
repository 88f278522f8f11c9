"""The series detector as a monitor uses it.

A step cannot be judged alone, so the feed judges it among its neighbours, and what the monitor
keeps of it is that judgement.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Self

import numpy as np

from paratope.data.rows import PackedRows
from paratope.detect.base import Explanation
from paratope.detect.scorer import Feed, Packed, StreamBatch, StreamScorer
from paratope.detect.series.attendance import SilenceWatch
from paratope.detect.series.channel import LEVEL
from paratope.detect.series.layout import Readings
from paratope.detect.series.profile import CAUSE, MISSING, MOST_CAUSES, STEP, SeriesSteps
from paratope.detect.series.reasons import Normals, step_names
from paratope.detect.series.scored import ScoredSteps
from paratope.detect.series.scorer import SeriesScorer, Track, no_readings
from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.errors import InputError
from paratope.runtime.state import State, array_in, fields_of, part_of, prefixed, require

_EPITOPE_SIZE = 32
#: A step is acquired self if its epitope is within this share of its length from one that is.
_TOLERANCE = 0.5


class KeptSteps:
    def __init__(self, steps: SeriesSteps, normals: Normals) -> None:
        self.steps, self.normals = steps, normals

    def __len__(self) -> int:
        return len(self.steps.records)

    def take(self, indices: Array) -> Self:
        return type(self)(self.steps.take(indices), self.normals)

    def followed_by(self, others: Sequence[Self]) -> Self:
        return type(self)(
            SeriesSteps.joined([each.steps for each in (self, *others)]), self.normals
        )

    def state(self) -> State:
        records, values, causes, notes = self.steps
        state: State = {"values": values, "notes": notes.tolist()}
        return state | prefixed("step", fields_of(records)) | prefixed("cause", fields_of(causes))

    def restored(self, state: State) -> Self:
        count, width = len(state["notes"]), len(self.normals.channels)
        records, causes = np.zeros(count, STEP), np.zeros((count, MOST_CAUSES), CAUSE)
        for prefix, each in (("step", records), ("cause", causes)):
            for name, field in fields_of(each).items():
                key, dtype = f"{prefix}.{name}", field.dtype.type
                each[name] = array_in(state, key, dtype, field.shape, finite=False)
        require(np.isin(records["series"], [-1, *self.normals.profiles]).all(), "the kept steps")
        require(np.isin(causes["channel"], range(width)).all(), "the kept steps")
        values = array_in(state, "values", np.float64, (count, width), finite=False)
        notes = np.array(list(map(str, state["notes"])), object)
        return type(self)(SeriesSteps(records, values, causes, notes), self.normals)


class StreamedSteps(ScoredSteps, StreamBatch[Explanation]):
    def names(self) -> list[str | None]:
        return step_names(self.normals, self.steps)

    def epitopes(self, indices: Array) -> Array:
        """Each way in which a channel of a series can be foreign has a direction of its own."""
        records, values, causes, notes = self.steps.take(indices)
        is_high = np.zeros(causes.shape, bool)
        for series in np.unique(records["series"][records["series"] >= 0]).tolist():
            own, means = records["series"] == series, self.normals.profiles[series].summary["mean"]
            is_high[own] = np.take_along_axis(values[own] > means, causes["channel"][own], 1)
        ways = 2 * causes["sign"] + (is_high & (causes["sign"] == LEVEL))
        lengths = np.sqrt(causes["strength"])
        is_other = (records["gap"] > 0) | (notes != "")
        ways[is_other, -1], lengths[is_other, -1] = 2 * MISSING + 1, 4
        keys = (records["series"][:, None] + 1 << 16 | causes["channel"]).astype(np.int64) << 8
        bits = scrambled((keys | ways).astype(np.uint64))[..., None]
        signs = 2.0 * (bits >> np.arange(_EPITOPE_SIZE, dtype=np.uint64) & np.uint64(1)) - 1
        return np.asarray((signs * lengths[..., None]).sum(axis=1), np.float32)


class SeriesFeed(Feed):
    def __init__(self, scorer: SeriesScorer, active: Collection[int]) -> None:
        self._scorer, self._silences = scorer, SilenceWatch(scorer.normals, active)
        self.delay = max(profile.reach for profile in scorer.normals.profiles.values())

    def wait(self) -> str:
        normals = self._scorer.normals
        slowest = max(normals.profiles.values(), key=lambda p: p.reach * p.clock.interval)
        whose = " of its own series" if normals.layout.has_id else ""
        wait = f"{slowest.reach} more{whose} have arrived"
        if not normals.layout.is_dated:
            return wait
        return (
            f"{wait}, which takes {slowest.clock.in_words(slowest.reach * slowest.clock.interval)}"
        )

    def count(self, items: object) -> int:
        return self._scorer.as_frame(_framed(self._scorer.normals, items)).rows

    def add(self, items: object) -> KeptSteps:
        scorer = self._scorer
        ready = scorer.score(_framed(scorer.normals, items)).steps
        self._silences.update({code: track.rows.times for code, track in scorer.tracks.items()})
        return KeptSteps(ready, scorer.normals)

    def finish(self) -> KeptSteps:
        return KeptSteps(self._scorer.finish().steps, self._scorer.normals)

    def state(self) -> State:
        scorer, tracks = self._scorer, self._scorer.tracks
        parts = [no_readings(scorer.normals.layout), *(track.rows for track in tracks.values())]
        rows = Readings(*map(np.concatenate, zip(*parts, strict=True)))
        state: State = {
            "counts": [scorer.taken, scorer.given],
            "tracks": [[c, t.done, t.first_step, *t.drift.tolist()] for c, t in tracks.items()],
        }
        for name, steps in (("rows", SeriesSteps.of(rows)), ("ready", scorer.ready)):
            state |= prefixed(name, KeptSteps(steps, scorer.normals).state())
        return state

    def restore(self, state: State) -> None:
        scorer = self._scorer
        empty = KeptSteps(scorer.ready, scorer.normals)
        (records, values, _, notes), scorer.ready = (
            empty.restored(part_of(state, name)).steps for name in ("rows", "ready")
        )
        rows = Readings(records["number"], records["series"], records["time"], values, notes)
        scorer.taken, scorer.given = map(int, state["counts"])
        own = rows.of_each_series()
        for code, done, first_step, *drift in state["tracks"]:
            require(0 <= done <= len(own[code].times) and code >= 0, "the waiting rows")
            scorer.tracks[code] = Track(
                own[code], int(done), int(first_step), np.array(drift, float).reshape(2)
            )


class SeriesStreamScorer(StreamScorer[Explanation]):
    epitope_size = _EPITOPE_SIZE

    def __init__(
        self,
        make: Callable[..., SeriesScorer],
        active: Collection[int],
        tolerated: Array | None = None,
    ) -> None:
        self._make, self._active, self._tolerated = make, active, tolerated
        scorer = make()
        self._normals, self.threshold = scorer.normals, scorer.threshold

    def feed(self) -> SeriesFeed:
        return SeriesFeed(self._make(is_endless=True), self._active)

    def pack(self, items: object) -> KeptSteps:
        """Rows that do not come from the feed are judged as a series of their own."""
        normals = self._normals
        if isinstance(items, KeptSteps):
            theirs = items.normals
            if (theirs.channels, theirs.profiles.keys()) != (
                normals.channels,
                normals.profiles.keys(),
            ):
                raise InputError("the two monitors watch different channels or series")
            return KeptSteps(items.steps, normals)
        batches = self._make().whole(_framed(normals, items))
        steps = SeriesSteps.joined(
            [each.steps for each in batches if isinstance(each, ScoredSteps)]
        )
        return KeptSteps(steps, normals)

    def score(self, items: object) -> StreamedSteps:
        batch = StreamedSteps(self.pack(items).steps, self.threshold, self._normals)
        if self._tolerated is not None and len(self._tolerated):
            batch.scores, foreign = batch.scores.copy(), np.flatnonzero(batch.is_anomalous)
            for index, epitope in zip(foreign, batch.epitopes(foreign), strict=True):
                distance = np.linalg.norm(self._tolerated - epitope, axis=1).min()
                share = distance / (_TOLERANCE * np.linalg.norm(epitope) + 1e-9)
                batch.scores[index] = min(batch.scores[index], self.threshold * share)
        return batch

    def relearnt(self, items: Packed) -> "SeriesStreamScorer":
        batch = StreamedSteps(self.pack(items).steps, self.threshold, self._normals)
        tolerated = batch.epitopes(np.flatnonzero(batch.is_anomalous))
        return SeriesStreamScorer(self._make, self._active, tolerated)


def _framed(normals: Normals, items: object) -> object:
    """A monitor also takes rows as dicts."""
    items = [items] if isinstance(items, Mapping) else items
    if isinstance(items, list) and (not items or isinstance(items[0], Mapping)):
        return PackedRows.of_records(normals.layout.schema, items)
    return items
