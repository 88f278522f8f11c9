"""`ImmuneMonitor`: a detector that learns drift, and remembers attacks."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from paratope.data.model import Model, parameters_of, restored_like, state_of, unfitted_like
from paratope.detect.base import Explanation
from paratope.detect.scorer import ExplainingDetector, Packed, SingleScorer
from paratope.online import cells, response
from paratope.online.acquired import AcquiredSelf, foreign_among
from paratope.online.archive import Archive
from paratope.online.observation import LateAlarms, Observation
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, warn
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks, thread_pool
from paratope.runtime.parameters import number_array, share, whole_number
from paratope.runtime.repeating import Repeating
from paratope.runtime.state import (
    State,
    array_in,
    fields_of,
    fill_fields,
    part_of,
    prefixed,
    require,
)

MAX_WINDOW, MAX_MEMORY = 100_000, 10_000

_STAGES = ("", "immature", "mature", "memory", "tolerant")
#: A batch is scored in parts of so many items, and the archive is thinned after so many.
_PART, _MOST_ARCHIVED = 1024, 1 << 15
_PARTS_AHEAD = 32
_NO_NUMBERS, _NO_EXCESSES = np.empty(0, np.int64), np.empty(0)
#: The `alarm` of a single item, by its truth. Observations share these, so they are read-only.
_ALARMS = (np.broadcast_to(False, 1), np.broadcast_to(True, 1))


class _Part(NamedTuple):
    """Some items, and what `foreign_among` says of them."""

    items: Packed
    foreign: Array
    epitopes: Array
    scores: Array


class _SingleBuffers(NamedTuple):
    """The arguments of `respond_to_each`, after the population and the history."""

    signal: Array
    epitope: Array
    excess: Array
    score: Array
    answer: Array
    late: Array


_SingleResponses = tuple[_SingleBuffers, Repeating[tuple[bool, int, int]]]


@dataclass(frozen=True)
class Cell:
    """A cell of a monitor. `met` counts the items that shaped it, and `born` is an item's
    number."""

    stage: str
    stimulation: float
    met: int
    born: int


class ImmuneMonitor(Model):
    """Watches a stream with a detector and a danger signal, such as an error rate.

    An item is unusual, or *foreign*, if the detector scores it above its threshold. It raises an
    alarm if danger is near it, or if there is no signal. Unusual items that keep coming while the
    signal says safe are learnt as normal. Those that keep coming with danger are remembered as an
    attack, whose return raises an alarm at once, whatever the signal says. What was learnt as
    normal is unlearnt if lasting danger comes with it. Results do not depend on how the stream is
    cut into batches.

    Parameters
    ----------
    detector
        A `TableDetector`, `SequenceDetector`, `LogDetector` or `SeriesDetector`. It is not changed.
        If it is fitted already, `fit` may be skipped.
    window
        Danger counts for so many items before it and after it. An item is not learnt as normal
        until that many more have passed.
    danger_level
        A signal from this value up means danger, and one below it means safe.
    max_memory
        How many kinds of attack and of dismissed alarm to remember. Those that have been met least,
        and longest ago, go first.

    Attributes
    ----------
    detector_
        The fitted detector, which stays as it is.
    threshold_
        That detector's threshold.
    n_items_, n_lessons_, n_annihilated_
        The items seen, the times that the stream changed what is normal, and the cells that have
        been discarded.
    delay_, n_waiting_
        How many later items an answer waits for, which is 0 but for a time series; and how many
        items are waiting.
    cells_
        A cell stands for one kind of unusual item. Its `stage` is ``"immature"`` or ``"mature"``
        while it is on trial, ``"memory"`` for an attack, and ``"tolerant"`` for dismissed alarms.
        Its `stimulation` grows with each such item, and fades with time.
    bookmark
        Any JSON value, saved with the monitor; for example, where to go on reading.

    Examples
    --------
    >>> from paratope import TableDetector
    >>> rows = np.random.default_rng(0).normal(size=(1200, 3))
    >>> monitor = ImmuneMonitor(TableDetector()).fit(rows[:1000])
    >>> attack = rows[1000:] + 10
    >>> first = monitor.observe(attack[:100], danger=1)
    >>> calm = monitor.observe(rows[:100], danger=0)
    >>> monitor.observe(attack[100:], danger=0).alarms()[0].response
    'secondary'
    """

    #: The signals of the items that the feed holds back.
    _waiting: Array
    _single: SingleScorer | None = None

    def __init__(
        self,
        detector: ExplainingDetector[Explanation],
        *,
        window: int = 50,
        danger_level: float = 0.5,
        max_memory: int = 256,
    ) -> None:
        self.detector = detector
        self.window = window
        self.danger_level = danger_level
        self.max_memory = max_memory
        self.bookmark: object = None

    def fit(self, normal: object) -> Self:
        """Fit a copy of the detector to the `normal` items, and forget any stream."""
        return self._begin(unfitted_like(self._checked_detector()).fit(normal))

    def start(self) -> Self:
        """Begin with the fitted `detector`, unless the monitor has begun. Other methods do this by
        themselves."""
        if hasattr(self, "detector_"):
            return self
        if not hasattr(self._checked_detector(), "threshold_"):
            raise InputError("the monitor has not learnt what is normal; call fit first")
        return self._begin(copy.copy(self.detector))

    def observe(self, items: object, danger: object = None) -> Observation:
        """Answer the next `items` of the stream, and learn from them.

        `items` are what the detector takes, or rows as dicts. `danger` is a value from 0 to 1 for
        each, or one for all. None, NaN and values outside that range mean that there is no signal.

        A step of a time series is answered once `delay_` more of that series have come. So the
        result is then of the earliest steps that have had no answer, and may be empty. A series
        that falls silent while others go on gives a `ParatopeWarning`.
        """
        single = self._single or self.start()._single
        if single and (item := single.checked(items)) is not None:
            return self._answer_single(single, item, _single_signal(danger))
        scorer, signals = self._scorer, number_array("danger", danger)
        if self._feed is None:
            return self._answer(scorer.pack(items), signals)
        signals = _checked(signals, self._feed.count(items))
        ready = self._feed.add(items)
        signals, self._waiting = np.split(np.append(self._waiting, signals), [len(ready)])
        return self._answer(ready, signals)

    def finish(self) -> Observation:
        """Answer the items that are still waiting, at the end of a stream."""
        feed = self.start()._feed
        ready = feed.finish() if feed else self._no_items
        signals, self._waiting = self._waiting, np.empty(0)
        return self._answer(ready, signals)

    def confirm(self, items: object) -> Self:
        """These alarms were real. Items like them will raise alarms whatever the signal says."""
        if normal := self._teach(self._packed_apart(items), cells.MEMORY, cells.CONFIRMED):
            own = counted(normal, "item")
            warn(f"{own} cannot be confirmed, because nothing like the normal data raises an alarm")
        self._acquired.unlearn(self._population)
        return self

    def dismiss(self, items: object) -> Self:
        """These alarms were false. Items like them will raise none, even with danger, unless they
        score higher. Any remembered attack that they match is forgotten."""
        self._teach(self._packed_apart(items), cells.TOLERANT, cells.CONFIRMED)
        return self

    def import_memory(self, other: "ImmuneMonitor") -> Self:
        """Copy the attacks that `other` remembers. It may have learnt other normal data.

        What is normal here stays so. When the memory is full, the copies are among the first to go.
        """
        if not isinstance(other, ImmuneMonitor):
            raise InputError(f"memory comes from an ImmuneMonitor, not a {type(other).__name__}")
        theirs = other._aged()
        if other.detector_.item_kind != self.start().detector_.item_kind:
            raise InputError("the two monitors watch different kinds of item")
        memory = np.flatnonzero(theirs.cells["stage"] == cells.MEMORY)
        memory = memory[np.argsort(theirs.cells["stimulation"][memory], kind="stable")]
        for cell in memory[-self.max_memory :]:
            samples = self._scorer.pack(other._archive.get(theirs.samples_of(cell)))
            self._teach(samples, cells.MEMORY, cells.IMPORTED)
        return self

    @property
    def threshold_(self) -> float:
        return self.start()._scorer.threshold

    @property
    def delay_(self) -> int:
        feed = self.start()._feed
        return feed.delay if feed else 0

    @property
    def n_waiting_(self) -> int:
        return len(self.start()._waiting)

    @property
    def cells_(self) -> list[Cell]:
        records = self._aged().cells[["stage", "stimulation", "met", "born"]].tolist()
        return [
            Cell(_STAGES[stage], stimulation, met, born + 1)
            for stage, stimulation, met, born in records
            if stage != cells.FREE
        ]

    @property
    def n_annihilated_(self) -> int:
        return int(self._aged().clock[0].annihilated)

    @property
    def n_lessons_(self) -> int:
        return self.start()._lessons

    @property
    def recipe_(self) -> dict[str, Any] | None:
        return getattr(self, "detector_", self.detector).recipe_

    @recipe_.setter
    def recipe_(self, recipe: dict[str, Any] | None) -> None:
        self.start().detector_.recipe_ = recipe

    def __reduce__(self) -> tuple[object, ...]:
        """For `pickle` and `copy`, which cannot take the compiled functions that it keeps."""
        state = self._state() | {"recipe": self.recipe_} if hasattr(self, "detector_") else None
        return _rebuilt, (parameters_of(self), state)

    def _checked_detector(self) -> ExplainingDetector[Explanation]:
        if not isinstance(self.detector, ExplainingDetector):
            kind = type(self.detector).__name__
            raise InputError(
                f"a monitor takes a detector of tables, sequences, logs or series, not a {kind}"
            )
        return self.detector

    def _begin(self, innate: ExplainingDetector[Explanation]) -> Self:
        window = whole_number("window", self.window, 0, MAX_WINDOW)
        most = whole_number("max_memory", self.max_memory, 1, MAX_MEMORY)
        level = 1.0 if self.danger_level == 1 else share("danger_level", self.danger_level)
        choose_engine(math.inf)  # a stream is long, and must not stall midway to compile
        self._scorer = scorer = innate.stream_scorer()
        self._no_items = scorer.pack([])
        self._feed, self._waiting = scorer.feed(), np.empty(0)
        self._single = scorer.single()
        self._archive = Archive(_NO_NUMBERS, self._no_items, self._single)
        self._acquired = AcquiredSelf(scorer, self._archive, _NO_NUMBERS)
        self._population = cells.empty_population(
            scorer.epitope_size, most, window, level, scorer.threshold, innate.false_alarm_rate
        )
        self._history = response.empty_history(window, scorer.epitope_size)
        self._run = response.respond.for_types_of(
            self._population,
            self._history,
            0,
            np.empty(0),
            _NO_NUMBERS,
            self._history.epitopes,
            _NO_EXCESSES,
            np.empty(0),
            np.empty((0, 2), np.int64),
            np.empty(0, response.LATE_ALARM),
        )
        self._responses: _SingleResponses | None = None
        self._lessons, self._given = 0, 0
        self.detector_, self.n_items_ = innate, 0
        return self

    def _answer(self, batch: Packed, danger: Array) -> Observation:
        signals, first, late = _checked(danger, len(batch)), self.n_items_, []
        scores, answers = np.empty(len(batch)), np.empty((len(batch), 2), np.int64)
        for part in self._scored_parts(batch):
            span = slice(self.n_items_ - first, self.n_items_ - first + len(part.items))
            self._archive.add(self.n_items_, part.items)
            self.n_items_ += len(part.items)
            scores[span] = part.scores
            late += self._respond(part, signals[span], scores[span], answers[span])
            self._thin_archive()
        is_alarm = answers[:, response.ANSWER] >= response.UNSIGNALLED
        return Observation(scores, is_alarm, answers, first, lambda: batch, self._scorer, late)

    def _answer_single(self, single: SingleScorer, item: object, signal: float) -> Observation:
        """The same as `_answer`, without its fixed costs."""
        buffers, responses = self._responses or self._start_responses(single)
        number, score = self.n_items_, single.score(item)
        buffers.signal[0], buffers.score[0] = signal, score
        if score > self._scorer.threshold:
            buffers.excess[0] = self._acquired.excess_of(item)
        self._archive.add_single(number, item)
        self.n_items_ = number + 1
        is_alarm, count, task = responses.step()
        late = self._follow_up(buffers.late[:count], task) if count or task else []
        self._thin_archive()
        scores, answers = buffers.score.copy(), buffers.answer.copy()
        items = partial(single.packed, [item])
        return Observation(scores, _ALARMS[is_alarm], answers, number, items, self._scorer, late)

    def _start_responses(self, single: SingleScorer) -> _SingleResponses:
        signal, excess, score = np.empty((3, 1))
        answer, late = np.empty((1, 2), np.int64), np.empty(self.window + 1, response.LATE_ALARM)
        buffers = _SingleBuffers(signal, single.epitope, excess, score, answer, late)
        responses = Repeating(response.respond_to_each, self._population, self._history, *buffers)
        self._responses = buffers, responses
        return self._responses

    def _scored_parts(self, batch: Packed) -> Iterator[_Part]:
        """Other threads score the next parts while the caller responds to one."""

        def scored(span: slice) -> _Part:
            part = batch if len(spans) == 1 else batch.take(np.arange(span.start, span.stop))
            return _Part(part, *foreign_among(self._scorer, part))

        spans = chunks(len(batch), _PART)
        if len(spans) <= 2:
            yield from map(scored, spans)
            return
        with thread_pool(self.detector_.n_jobs) as mapped:
            for group in chunks(len(spans), _PARTS_AHEAD):
                yield from mapped(scored, spans[group])

    def _respond(
        self, part: _Part, signals: Array, scores: Array, answers: Array
    ) -> list[LateAlarms]:
        """To the latest items. Fills `answers`, and lowers the `scores` of what has become self."""
        items, foreign, epitopes, _ = part
        late = np.empty(len(scores) + self.window, response.LATE_ALARM)
        done, found = 0, []
        while done < len(scores):
            excesses = _NO_EXCESSES
            if self._acquired.scorer and len(foreign):
                excesses = self._acquired.excesses(items.take(foreign))
            arrays = signals, foreign, epitopes, excesses, scores, answers, late
            done, count, task = self._run(self._population, self._history, done, *arrays)
            found += self._follow_up(late[:count], task)
        return found

    def _follow_up(self, late: Array, task: int) -> list[LateAlarms]:
        """Do the acquired self's `task`, and find the items of the `late` alarms."""
        population, history = self._population, self._history
        if task == response.LEARN:
            self._lessons += self._acquired.learn(history.cleared, population)
        elif task == response.UNLEARN:
            # As if the suspects were confirmed, but only danger that goes on leaves memory.
            trial = population.copy()
            self._make_cells(trial, history.suspects, cells.MEMORY, cells.CONFIRMED)
            self._acquired.unlearn(trial)
        if not len(late):
            return []
        return [LateAlarms(late.copy(), self._archive.get(late["number"]))]

    def _thin_archive(self) -> None:
        if self._archive.growth > _MOST_ARCHIVED:
            self._archive.keep_only(self._wanted())

    def _packed_apart(self, items: object) -> Packed:
        """Items that are not of the stream. A log's scorer would take them for its next lines."""
        return self.start().detector_.stream_scorer().pack(items)

    def _teach(self, batch: Packed, stage: int, origin: int) -> int:
        """Returns how many of the items are not foreign, and so teach nothing."""
        numbers = self._given - 1 - np.arange(len(batch))  # negative, since not of the stream
        self._given -= len(batch)
        self._archive.keep(numbers, batch)
        return len(batch) - self._make_cells(self._population, numbers, stage, origin)

    def _make_cells(
        self, population: cells.Population, numbers: Array, stage: int, origin: int
    ) -> int:
        foreign, epitopes, scores = foreign_among(self._scorer, self._archive.get(numbers))
        cells.teach(population, epitopes, scores[foreign], numbers[foreign], stage, origin)
        return len(foreign)

    def _aged(self) -> cells.Population:
        """The cells as of now. A copy, so that looking at them changes no later result."""
        population = self.start()._population.copy()
        cells.age(population)
        return population

    def _in_window(self) -> Array:
        return np.arange(max(self.n_items_ - self.window, 0), self.n_items_)

    def _wanted(self) -> Array:
        """The numbers of the items that anything refers to."""
        records, history = self._population.cells, self._history
        samples = records["samples"][records["stage"] != cells.FREE].ravel()
        parts = [samples, history.cleared, history.suspects, self._acquired.numbers]
        return np.setdiff1d(np.concatenate([*parts, self._in_window()]), cells.NO_ITEM)

    def _records(self) -> dict[str, Array]:
        population, history = self._population, self._history
        return {
            "cells": population.cells,
            "clock": population.clock,
            "waiting": history.waiting,
            "counts": history.counts,
        }

    def _state(self) -> State:
        wanted = self.start()._wanted()
        state = {
            "centres": self._population.centres.copy(),
            "lesson": self._history.lesson.copy(),
            "suspects": self._history.suspects.copy(),
            "acquired": self._acquired.numbers,
            "archived": wanted,
            "lessons": self._lessons,
            "given": self._given,
            "bookmark": self.bookmark,
        }
        for name, records in self._records().items():
            state |= prefixed(name, fields_of(records))
        state |= prefixed("archive", self._archive.get(wanted).state())
        if self._feed:
            state |= prefixed("feed", self._feed.state()) | {"signals": self._waiting}
        return state | prefixed("innate", state_of(self.detector_))

    def _restore(self, state: State) -> None:
        self._begin(restored_like(self._checked_detector(), part_of(state, "innate")))
        scorer, population, history = self._scorer, self._population, self._history
        for name, records in self._records().items():
            fill_fields(records, part_of(state, name))
        for name, ring in (("lesson", history.lesson), ("suspects", history.suspects)):
            ring[:] = array_in(state, name, np.int64, ring.shape)
        clock, counts, met = population.clock[0], history.counts[0], population.cells["met"]
        require(0 <= counts.culprit < len(met), "the cells")
        require(0 <= clock.top <= len(met) and 0 <= clock.now < 2**53, "the clock")
        require(min(counts.cleared, counts.suspects, met.min()) >= 0, "the counts")
        require(max(counts.cleared, counts.suspects, met.max()) < 2**53, "the counts")
        require(np.isin(population.cells["stage"], range(len(_STAGES))).all(), "the stages")
        self.n_items_ = int(clock.now)
        self._lessons, self._given = int(state["lessons"]), int(state["given"])
        self.bookmark = state["bookmark"]
        if self._feed:
            self._feed.restore(part_of(state, "feed"))
            self._waiting = array_in(state, "signals", np.float64, finite=False)

        items = self._no_items.restored(part_of(state, "archive"))
        numbers = array_in(state, "archived", np.int64, (len(items),))
        self._archive = Archive(numbers, items, self._single)
        self._acquired = AcquiredSelf(scorer, self._archive, array_in(state, "acquired", np.int64))
        self._archive.keep_only(self._wanted())
        window = self._in_window()
        history.epitopes[window % (self.window + 1)] = self._placed(window)[0]
        if state["centres"] is None:  # the detector has changed, and its epitopes with it
            for cell in np.flatnonzero(population.cells["stage"]).tolist():
                cells.place(population, cell, *self._placed(population.samples_of(cell)))
        else:
            population.centres[:] = array_in(state, "centres", np.float32, population.centres.shape)

    def _placed(self, numbers: Array) -> tuple[Array, Array]:
        """The epitopes and the scores of these items."""
        batch = self._scorer.score(self._archive.get(numbers))
        return batch.epitopes(np.arange(len(numbers))), batch.scores


def wait_of(monitor: ImmuneMonitor) -> str | None:
    """What an item waits for before it is judged, in words; None if it is judged at once."""
    feed = monitor.start()._feed
    return feed.wait() if feed else None


def _rebuilt(parameters: dict[str, Any], state: State | None) -> ImmuneMonitor:
    monitor = ImmuneMonitor(**parameters)
    if state:
        monitor._restore(state)
        monitor.recipe_ = state["recipe"]
    return monitor


def _single_signal(danger: object) -> float:
    if danger is None:
        return math.nan
    if isinstance(danger, (float, int)) and 0 <= danger <= 1:
        return danger
    return float(_checked(number_array("danger", danger), 1).item())


def _checked(danger: Array, count: int) -> Array:
    """A signal for each item, with NaN where there is none."""
    if danger.ndim and danger.size != count:
        raise InputError(f"danger has {counted(danger.size, 'value')} for {counted(count, 'item')}")
    if count == 1 and not (danger.item() < 0 or danger.item() > 1):
        return danger.reshape(1)
    signals = np.full(count, danger.ravel() if danger.ndim else danger)
    if (is_outside := (signals < 0) | (signals > 1)).any():
        warn(f"danger must be from 0 to 1; {signals[is_outside][0]:g} counts as no signal")
        signals[is_outside] = np.nan
    return signals
