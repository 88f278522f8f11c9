"""The series detector's parameters, fitting and scoring."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from paratope.data.encoding import HasSchema, Schema
from paratope.data.frames import Frame, in_memory, is_frame
from paratope.detect.base import Explanation
from paratope.detect.scorer import ExplainingDetector
from paratope.detect.series.attendance import Attendance, active_series
from paratope.detect.series.channel import WINDOWS
from paratope.detect.series.events import Event, EventFinder
from paratope.detect.series.layout import LEAST_STEPS, ColumnRoles, Readings
from paratope.detect.series.profile import EXTRA_REACH, THRESHOLD, SeriesProfile, SeriesSteps
from paratope.detect.series.reasons import Normals
from paratope.detect.series.scored import ScoredSteps, SeriesChecker
from paratope.detect.series.scorer import SeriesScorer, unjudged
from paratope.detect.series.stream import SeriesStreamScorer
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, remarks, warn
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import check_jobs, chunks, parallel_map
from paratope.runtime.parameters import Seed, generator, share, whole_number
from paratope.runtime.state import State, prefixed, require

_CELLS_AT_ONCE, _LEAST_ROWS_AT_ONCE = 1 << 19, 1 << 14
#: Learning a shorter series takes more time in Python than in kernels, so threads are no help.
_THREADED_STEPS = 5000


class SeriesModel(ExplainingDetector[Explanation], HasSchema):
    """Learns the normal course of signals, and scores each step of others by how foreign it is.

    Takes an array of (steps,) or (steps, channels), or a pandas or polars frame, raw and unscaled.
    Windows of 4 to 512 steps are compared with prototypes of self, where Dasgupta and Forrest
    (1996) censor detectors against windows of one length. Each value is also compared with what its
    neighbours, the time of day and week, and the other channels predict. New data need not continue
    the normal data.

    With a column or an index of times, rows may come in any order, unevenly, and with gaps. Missing
    cells are passed over, and a counter is judged by its increase. `anomaly_score` is above 1 for
    an anomalous step, and `events` joins such steps into stretches with a reason.

    Parameters
    ----------
    false_alarm_rate
        The share of new normal steps that may be called anomalies.
    time
        The name or position of the column of times. By default it is found, if there is one.
    id
        That of the column which says which series a row belongs to. By default it is found where
        series take turns, as are further columns that name them, such as a metric and a host. Each
        series is learnt on its own.
    max_delay
        The most later steps that a step's score may depend on, and so a stream may wait for; at
        least 48. A low value leaves out the long windows.
    ignore
        Names or positions of columns not to use.
    keep
        Names of columns to use as channels even if they look like row numbers or timestamps.
    random_state
        Decides which normal windows the prototypes are made from.
    n_jobs
        Threads to work with; -1 for all cores. Scores do not depend on it.

    Attributes
    ----------
    threshold_
        A step is an anomaly when its `anomaly_score` is above this, which is 1.
    channels_, ids_
        The names of the channels, and of any columns that name the series.
    delay_
        How many later steps a step's score depends on.
    suspects_
        The positions of the normal rows that were plainly foreign to the rest, and so not learnt.
    left_out_
        The columns that were left out, each with the reason.

    Examples
    --------
    >>> from paratope import SeriesDetector
    >>> import numpy as np
    >>> flow = 30 + np.sin(np.arange(3000) / 8) + np.random.default_rng(0).normal(0, 0.1, 3000)
    >>> normal, new = flow[:2000], flow[2000:]
    >>> new[500:540] = 0
    >>> event = max(SeriesDetector().fit(normal).events(new), key=lambda event: event.score)
    >>> event.kind, event.reason
    ('stuck', 'column 1 stayed at 0.0 for 40 steps, where it is normally 28.8 to 31.2')
    """

    item_kind = "series"

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        time: str | int | None = None,
        id: str | int | None = None,
        max_delay: int = 544,
        ignore: Collection[str | int] = (),
        keep: Collection[str] = (),
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.time = time
        self.id = id
        self.max_delay = max_delay
        self.ignore = ignore
        self.keep = keep
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn self from the normal steps `X`. `y` is ignored."""
        self._learn(X, is_ranked=False)
        return self

    def fit_scored(self, X: object) -> ScoredSteps:
        return ScoredSteps(self._learn(X, is_ranked=True), self.threshold_, self._normals)

    def events(self, X: object) -> list[Event]:
        """The stretches of anomalous steps in `X`, in the order of their first rows.

        Each has `start`, `end`, `start_time`, `end_time`, `series`, `channels`, `kind`, `score` and
        `reason`. `start` and `end` are positions of rows, and both belong to the event. Times
        that had a zone are given in UTC, without a zone: 10:00+02:00 becomes 08:00.
        """
        self._check_fitted()
        finder = EventFinder(self._normals, self.threshold_)
        events = [found.event for batch in self._batches(X) for found in finder.add(batch.steps)]
        return sorted(events + [found.event for found in finder.finish()], key=lambda e: e.start)

    def anomaly_score(self, X: object) -> Array:
        """One score for each step, in the order of the rows; higher is more foreign."""
        return np.concatenate([batch.scores for batch in self._batches(X)])

    def scorer(self, *, is_endless: bool = False) -> SeriesScorer:
        self._check_fitted()
        return SeriesScorer(
            self._normals, self.threshold_, self._frame, self.n_jobs, is_endless=is_endless
        )

    def stream_scorer(self) -> SeriesStreamScorer:
        return SeriesStreamScorer(self.scorer, self._active)

    def checker(self) -> SeriesChecker:
        attendance = Attendance(self._normals, self._active)
        return SeriesChecker(self, self._normal_rows, len(self._normals.profiles), attendance)

    @property
    def schema_(self) -> Schema:
        return self._normals.layout.schema

    @property
    def channels_(self) -> list[str]:
        return self._normals.channels

    @property
    def ids_(self) -> list[str]:
        return [column.name for column in self._normals.layout.id_columns]

    @property
    def left_out_(self) -> dict[str, str]:
        return self._normals.layout.left_out

    @property
    def delay_(self) -> int:
        return max(profile.reach for profile in self._normals.profiles.values())

    def _frame(self, X: Any, *, fitting: bool = False) -> Frame:
        return super()._frame(as_table(X), fitting=fitting)

    def _batches(self, X: object) -> Iterator[ScoredSteps]:
        scorer, frame = self.scorer(), self._frame(X)
        for span in spans_of(self, frame):
            yield scorer.score(frame[span])
        yield scorer.finish()

    def _learn(self, X: object, *, is_ranked: bool) -> SeriesSteps:
        """Returns each row as judged by a model that lacks it."""
        rate = share("false_alarm_rate", self.false_alarm_rate)
        longest = whole_number("max_delay", self.max_delay, WINDOWS[2] + EXTRA_REACH) - EXTRA_REACH
        seed = int(generator(self.random_state).integers(1 << 31))
        check_jobs(self.n_jobs)
        frame = self._frame(X, fitting=True)
        layout = ColumnRoles.learn(frame, self.time, self.id, self.ignore, self.keep)
        layout.check_limits()
        rows = layout.read(frame).of_each_series()
        long = _long_enough(layout, rows)
        for name, reason in layout.left_out.items():
            remarks.info("left out column %r: %s", name, reason)
        if len(layout.id_columns) > (self.id is not None):
            ids = " and ".join(repr(column.name) for column in layout.id_columns)
            remarks.info("found %s series, named by %s", f"{len(layout.series_names):,}", ids)
        choose_engine(np.inf)
        # The threads share the series or the channels of each, whichever are more.
        is_by_series = len(long) > len(layout.channels) and frame.rows > _THREADED_STEPS * len(long)
        learn = partial(
            SeriesProfile.learn,
            is_dated=layout.is_dated,
            rate=rate,
            longest=longest,
            is_ranked=is_ranked,
            seed=seed,
            n_jobs=1 if is_by_series else self.n_jobs,
        )
        learnt = parallel_map(learn, list(long.values()), self.n_jobs if is_by_series else 1)
        profiles, parts = {}, [unjudged(own) for code, own in rows.items() if code not in long]
        is_suspect = np.zeros(frame.rows, bool)
        for code, (profile, held_out, suspects) in zip(long, learnt, strict=True):
            profiles[code] = profile
            is_suspect[held_out.records["number"]] = suspects
            parts.append(held_out)
        steps = SeriesSteps.joined(parts)
        steps = steps.take(np.argsort(steps.records["number"]))
        self._normals, self._normal_rows = Normals(layout, profiles), frame.rows
        self._active = active_series(self._normals, long)
        self._calibrate(steps.records["score"], rate, is_suspect)
        self.threshold_ = THRESHOLD  # each series has its own alarm level, which scores carry
        return steps

    def _state(self) -> State:
        self._check_fitted()
        layout, profiles = self._normals.layout, self._normals.profiles
        state = {"layout": layout.state(), "rows": self._normal_rows, "active": self._active}
        state |= self._calibration()
        for code, profile in profiles.items():
            state |= prefixed(f"series.{code}", profile.state())
        return state

    def _restore(self, state: State) -> None:
        layout, parts = ColumnRoles.restored(state["layout"]), dict[int, State]()
        for name, value in state.items():
            if name.startswith("series."):
                _, code, rest = name.split(".", 2)
                parts.setdefault(int(code), {})[rest] = value
        require(parts and parts.keys() <= set(range(len(layout.series_names))), "the series")
        count = len(layout.channels)
        profiles = {
            code: SeriesProfile.restored(part, count) for code, part in sorted(parts.items())
        }
        self._normals, self._normal_rows = Normals(layout, profiles), int(state["rows"])
        self._active = list(map(int, state.get("active", ())))
        require(set(self._active) <= profiles.keys(), "the series")
        self._restore_calibration(state)


def spans_of(model: SeriesModel, frame: Frame) -> list[slice]:
    """The batches to score a whole table in. It is one batch unless its rows are one series in the
    order of time, since otherwise its earliest row may come last."""
    layout, size = model._normals.layout, max(_CELLS_AT_ONCE // frame.width, _LEAST_ROWS_AT_ONCE)
    if frame.rows <= size or layout.has_id:
        return [slice(0, frame.rows)]
    is_in_order = not layout.time_units or (np.diff(layout.times_in(frame)) >= 0).all()
    return chunks(frame.rows, size if is_in_order else frame.rows)


def as_table(X: Any) -> Any:
    """One channel as a column, and a pandas index of times as a column too."""
    X = in_memory(X)
    if hasattr(X, "to_frame") and not is_frame(X):
        X = X.to_frame()
    if hasattr(X, "reset_index"):
        levels = map(X.index.get_level_values, range(X.index.nlevels))
        return X.reset_index() if any(level.dtype.kind == "M" for level in levels) else X
    if isinstance(X, Frame | str) or is_frame(X):
        return X
    is_flat = isinstance(X, list | tuple) and not any(map(np.ndim, X[:1]))
    return np.asarray(X).reshape(-1, 1) if is_flat or getattr(X, "ndim", 2) == 1 else X


def _long_enough(layout: ColumnRoles, rows: dict[int, Readings]) -> dict[int, Readings]:
    """The series that can be learnt, with their rows' places for times if they have none."""
    if not layout.time_units:
        rows = {c: r._replace(times=np.arange(len(r.times), dtype=float)) for c, r in rows.items()}
    sizes = {
        code: int(np.count_nonzero(~np.isnan(own.values).all(axis=1)))
        for code, own in rows.items()
        if code >= 0
    }
    if (most := max(sizes.values(), default=0)) < LEAST_STEPS:
        whose = "its longest series has" if layout.has_id else "it has"
        raise InputError(
            f"the normal data is too short to learn as a series: {whose} "
            f"{counted(most, 'step')}, and at least {LEAST_STEPS} are needed"
        )
    if short := [layout.series_names[code] for code, size in sizes.items() if size < LEAST_STEPS]:
        names = ", ".join(map(repr, short[:10])) + ", ..." * (len(short) > 10)
        warn(f"a series needs {LEAST_STEPS} normal steps, so these will not be judged: {names}")
    return {code: rows[code] for code, size in sizes.items() if size >= LEAST_STEPS}
