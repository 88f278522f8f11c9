"""`ImmuneMonitor`: a detector that learns drift, and remembers attacks."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from paratope.detect.sequences.model import SequenceModel
from paratope.detect.tables.model import TableModel
from paratope.immune.model import Model, parameters_of
from paratope.online import cells as life
from paratope.online import stream
from paratope.online.archive import Archive
from paratope.online.observation import Observation
from paratope.online.row_sense import RowSense
from paratope.online.senses import Sense
from paratope.online.sequence_sense import SequenceSense
from paratope.online.vocabulary import Vocabulary
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, ParatopeWarning, counted, warn
from paratope.runtime.kernels import expect_steps
from paratope.runtime.parallel import chunks, thread_pool
from paratope.runtime.parameters import number_array, share, whole_number
from paratope.runtime.state import State, array_in, part_of, prefixed, require

MAX_WINDOW, MAX_MEMORY = 100_000, 10_000

_STAGES = ("", "immature", "mature", "memory", "tolerant")
_NO_EXCESSES = np.empty(0)
_OLDER_ITEMS = 800
_MOST_LOST = 0.2  # of the samples of a memory cell
_MOST_DEFERRED, _MOST_ARCHIVED, _MOST_SYMBOLS = 1024, 1 << 15, 1 << 16
_NO_ALARM, _NO_ANSWER = np.broadcast_to(False, 1), np.broadcast_to(stream.SELF, (1, 2))


@dataclass(frozen=True)
class Cell:
    """A cell of a monitor. `met` counts the items that shaped it, and `born` is an item's
    number."""

    stage: str
    stimulation: float
    met: int
    born: int


class ImmuneMonitor(Model):
    """Watches a stream with a detector and a danger signal, as danger theory has it.

    A foreign item raises an alarm if danger is near it, or if there is no signal. Foreign items
    that keep coming while the signal says safe become self. Those that keep coming with danger
    leave memory cells, which answer their return at once, whatever the signal says. Results do not
    depend on how the stream is cut into batches.

    Parameters
    ----------
    detector
        A `TableDetector` or a `SequenceDetector`. It is not changed. If it is fitted already, `fit`
        may be skipped.
    window
        Danger counts for so many items before it and after it. Nothing is learnt as self until that
        many more have passed.
    danger_level
        A signal from this value up means danger, and one below it means safe.
    max_memory
        How many memory and tolerant cells to keep. The least stimulated go first.

    Attributes
    ----------
    detector_
        The fitted detector, which stays as it is: the innate self.
    threshold_
        That detector's; an item with a higher score is foreign, unless it is tolerated.
    n_items_, n_lessons_, n_annihilated_
        The items seen, the times that self was learnt anew, and the cells that have died.
    cells_
        The living cells, each with its `stage` and `stimulation`.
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

    def __init__(
        self, detector: Any, *, window: int = 50, danger_level: float = 0.5, max_memory: int = 256
    ) -> None:
        self.detector = detector
        self.window = window
        self.danger_level = danger_level
        self.max_memory = max_memory
        self.bookmark: Any = None

    def fit(self, normal: Any) -> Self:
        """Learn the innate self from `normal` items, and forget any stream."""
        return self._begin(self._unfitted().fit(normal))

    def observe(self, items: Any, danger: Any = None) -> Observation:
        """Answer the next `items` of the stream, and learn from them.

        `items` are what the detector takes, or rows as dicts. `danger` is a value from 0 to 1 for
        each, or one for all. None, NaN and values outside that range mean that there is no signal.
        """
        self._check_fitted()
        batch = self._sense.packed(items)
        signals, first = number_array("danger", danger), self.n_items_
        if len(batch) == 1 == signals.size:
            # An item that is self changes no answer until a foreign one comes, so it can wait.
            judged, signal = self._judge(batch), signals.item()
            is_calm = signal < self.danger_level or first - self._last_foreign > self.window
            if judged[0].item() <= self._threshold and is_calm and not (signal < 0 or signal > 1):
                self._deferred.append((batch, signal))
                self.n_items_ += 1
                answer = Observation(judged[0], _NO_ALARM, _NO_ANSWER, first, batch, self._sense)
                if len(self._deferred) >= _MOST_DEFERRED:
                    self._catch_up()
                    self._tidy()
                return answer
            parts: Any = [(batch, judged)]
        else:
            parts = self._judged_parts(batch)
        signals, late = _checked(signals, len(batch)), list[tuple[Array, Any]]()
        scores, answers = np.empty(len(batch)), np.empty((len(batch), 2), np.int64)
        for part, (innate_scores, evidence) in parts:
            span = slice(self.n_items_ - first, self.n_items_ - first + len(part))
            foreign = (innate_scores > self._threshold).nonzero()[0]
            epitopes = self._sense.epitopes(part, evidence, foreign)
            self._catch_up()
            scores[span] = innate_scores
            late += self._respond(
                part, foreign, epitopes, signals[span], scores[span], answers[span]
            )
            self.n_items_ += len(part)
            if self._archive.added > _MOST_ARCHIVED:
                self._archive.keep_only(self._wanted())
        answer = Observation(
            scores, answers[:, 0] >= stream.UNSIGNALLED, answers, first, batch, self._sense
        )
        answer._late = tuple(late)
        self._tidy()
        return answer

    def confirm(self, items: Any) -> Self:
        """Active immunity: these alarms were real. Their like will alarm whatever the signal
        says."""
        self._teach(items, life.MEMORY, life.CONFIRMED)
        if self._acquired is not None:  # in case they had become self
            self._learn(self._taught, is_revision=True)
        return self

    def dismiss(self, items: Any) -> Self:
        """These alarms were false. Cells that match them die, and their like is tolerated, even
        with danger, if it is no more foreign than they are."""
        self._teach(items, life.TOLERANT, life.CONFIRMED)
        return self

    def import_memory(self, other: "ImmuneMonitor") -> Self:
        """Passive immunity: copy the memory cells of `other`, which may have learnt another self.

        What is self here stays so. Copies start with little stimulation, so they go before most.
        """
        if not isinstance(other, ImmuneMonitor):
            raise InputError(f"memory comes from an ImmuneMonitor, not a {type(other).__name__}")
        self._check_fitted()
        cells = other._aged()
        if type(other._sense) is not type(self._sense):
            raise InputError("one monitor watches rows, and the other sequences")
        memory = np.flatnonzero(cells.facts[:, life.STAGE] == life.MEMORY)
        memory = memory[np.argsort(cells.facts[memory, life.STIMULATION], kind="stable")]
        for numbers in cells.samples[memory[-self.max_memory :]]:
            items = other._sense.unpacked(other._archive.get(numbers[numbers != life.NO_ITEM]))
            self._teach(items, life.MEMORY, life.IMPORTED)
        return self

    @property
    def threshold_(self) -> float:
        self._check_fitted()
        return self._threshold

    @property
    def cells_(self) -> list[Cell]:
        facts = self._aged().facts[:, [life.STAGE, life.STIMULATION, life.MET, life.BORN]]
        return [Cell(_STAGES[int(s)], x, int(n), int(t) + 1) for s, x, n, t in facts.tolist() if s]

    @property
    def n_annihilated_(self) -> int:
        return int(self._aged().clock[life.ANNIHILATED])

    @property
    def n_lessons_(self) -> int:
        self._aged()
        return self._lessons

    def __reduce__(self) -> tuple[Any, ...]:
        """For `pickle` and `copy`, which cannot take the functions that it keeps."""
        state = self._state() if hasattr(self, "detector_") else None
        return _rebuilt, (parameters_of(self), state)

    def _unfitted(self) -> Any:
        if not isinstance(self.detector, TableModel | SequenceModel):
            kind = type(self.detector).__name__
            raise InputError(f"a monitor takes a TableDetector or a SequenceDetector, not a {kind}")
        return type(self.detector)(**parameters_of(self.detector))

    def _check_fitted(self) -> None:
        if not hasattr(self, "detector_"):
            self._unfitted()
            if not hasattr(self.detector, "threshold_"):
                raise InputError("the monitor has not learnt what is normal; call fit first")
            self._begin(copy.copy(self.detector))

    def _begin(self, innate: Any) -> Self:
        window = whole_number("window", self.window, 0, MAX_WINDOW)
        most = whole_number("max_memory", self.max_memory, 1, MAX_MEMORY)
        level = 1.0 if self.danger_level == 1 else share("danger_level", self.danger_level)
        expect_steps(np.inf)  # a stream is long, and must not stall midway to compile
        self._acquired: Any = None
        self._run: Any = None
        self._see_with(innate)
        self._threshold, size = float(innate.threshold_), self._sense.epitope_size
        self._cells = life.no_cells(size, most, window, level, innate)
        self._recent = stream.nothing_recent(window, size)
        self._deferred: list[tuple[Any, float]] = []
        #: The numbers of the items that the acquired self was learnt from.
        self._taught = np.empty(0, np.int64)
        self._last_foreign, self._lessons, self._given = -window - 1, 0, 0
        self.detector_, self.n_items_ = innate, 0
        return self

    def _see_with(self, innate: Any) -> None:
        kind: Any = RowSense if isinstance(innate, TableModel) else SequenceSense
        self._sense: Sense = kind(innate, Vocabulary())
        self._archive, self._judge = Archive(self._sense), self._sense.judge(innate)
        self._judge_acquired = self._acquired and self._sense.judge(self._acquired)
        self._most_symbols = _MOST_SYMBOLS

    def _judged_parts(self, batch: Any) -> Iterator[tuple[Any, tuple[Array, Any]]]:
        def judged(span: slice) -> tuple[Any, tuple[Array, Any]]:
            part = self._sense.taken(batch, np.arange(span.start, span.stop))
            return part, self._judge(part)

        spans = self._sense.parts(batch)
        yield judged(spans[0])  # which also brings the judge up to date, before threads share it
        with thread_pool(self.detector_.n_jobs if len(spans) > 2 else 1) as mapped:
            for group in chunks(len(spans) - 1, 32):
                yield from list(mapped(judged, spans[1:][group]))

    def _catch_up(self) -> None:
        if self._deferred:
            batches, signals = zip(*self._deferred, strict=True)
            count, self._deferred = len(batches), []
            epitopes = np.empty((0, self._sense.epitope_size), np.float32)
            answers, batch = np.empty((count, 2), np.int64), self._sense.joined(list(batches))
            self._respond(
                batch, np.empty(0, int), epitopes, np.array(signals), np.zeros(count), answers
            )

    def _respond(
        self,
        batch: Any,
        foreign: Array,
        epitopes: Array,
        signals: Array,
        scores: Array,
        answers: Array,
    ) -> list[tuple[Array, Any]]:
        """Fills `answers`, and lowers the `scores` of what has become self. Returns late alarms."""
        first, done, found = int(self._cells.clock[life.NOW]), 0, []
        self._archive.add(np.arange(first, first + len(batch)), batch)
        late, excesses = np.empty((len(batch) + self.window, 3)), _NO_EXCESSES
        self._last_foreign = first + foreign.item(-1) if len(foreign) else self._last_foreign
        while done < len(batch):
            if self._acquired is not None and len(foreign):
                others = batch if len(foreign) == len(batch) else self._sense.taken(batch, foreign)
                excesses = self._judge_acquired(others)[0] - self._acquired.threshold_
            arguments = (self._cells, self._recent, done, signals, foreign, epitopes, excesses)
            self._run = self._run or stream.respond.for_types_of(*arguments, scores, answers, late)
            done, count, is_due = self._run(*arguments, scores, answers, late)
            if count:
                found.append((late[:count].copy(), self._archive.get(late[:count, 0].astype(int))))
            if is_due:
                lesson = self._recent.lesson[: int(self._cells.clock[life.CLEARED])]
                older = np.setdiff1d(self._taught, lesson)
                older = older[
                    np.linspace(0, len(older) - 1, min(len(older), _OLDER_ITEMS), dtype=int)
                ]
                self._learn(np.union1d(older, lesson))
        return found

    def _learn(self, numbers: Array, *, is_revision: bool = False) -> None:
        """The acquired self is a second detector, of these items but for any that memory knows.

        It is tested against memory in turn: if it would tolerate an attack, it is learnt again
        without anything like one, and failing that, not at all.
        """
        foreign, epitopes, _ = self._examined(batch := self._archive.get(numbers))
        if is_revision:
            self._taught, self._acquired = numbers[:0], None
        is_new = ~self._is_acquired(self._sense.taken(batch, foreign))
        samples = self._cells.samples[self._cells.facts[:, life.STAGE] == life.MEMORY]
        owners = np.nonzero(samples != life.NO_ITEM)[0]
        attacks = self._archive.get(samples[samples != life.NO_ITEM])
        was_tolerated, is_attack = self._is_acquired(attacks), np.empty(len(foreign), bool)
        for is_loose in (False, True):
            life.remembered.for_steps(0)(self._cells, epitopes, is_loose, is_attack)
            kept = np.delete(np.arange(len(numbers)), foreign[is_attack & is_new])
            if len(kept) < stream.FIRST_GAP // 2:
                return
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ParatopeWarning)  # of few distinct items
                detector = self._sense.learnt(self._sense.taken(batch, kept))
            judge = self._sense.judge(detector)
            is_lost = (judge(attacks)[0] <= detector.threshold_) & ~was_tolerated
            if (np.bincount(owners, is_lost) <= _MOST_LOST * np.bincount(owners)).all():
                self._taught, self._acquired, self._judge_acquired = numbers[kept], detector, judge
                self._lessons += 1
                return

    def _is_acquired(self, batch: Any) -> Array:
        if self._acquired is None:
            return np.zeros(len(batch), bool)
        return self._judge_acquired(batch)[0] <= self._acquired.threshold_

    def _examined(self, batch: Any) -> tuple[Array, Array, Array]:
        """The foreign items, their epitopes and their scores."""
        scores, evidence = self._judge(batch)
        foreign = np.flatnonzero(scores > self._threshold)
        return foreign, self._sense.epitopes(batch, evidence, foreign), scores[foreign]

    def _teach(self, items: Any, stage: int, origin: int) -> None:
        self._aged()
        foreign, epitopes, scores = self._examined(batch := self._sense.packed(items))
        if origin != life.IMPORTED and stage == life.MEMORY and len(foreign) < len(batch):
            own = counted(len(batch) - len(foreign), "item")
            warn(f"{own} cannot be confirmed, being like the normal data that was learnt")
        numbers = self._given - 1 - np.arange(len(foreign))  # negative, since not of the stream
        self._given -= len(foreign)
        self._archive.add(numbers, self._sense.taken(batch, foreign))
        life.teach.for_steps(0)(self._cells, epitopes, scores, numbers, stage, origin)

    def _aged(self) -> life.Cells:
        """The cells as of now. A copy, so that looking at them changes no later result."""
        self._check_fitted()
        self._catch_up()
        cells = self._cells._replace(facts=self._cells.facts.copy(), clock=self._cells.clock.copy())
        life.age.for_steps(0)(cells)
        return cells

    def _wanted(self) -> Array:
        cells, now = self._cells, int(self._cells.clock[life.NOW])
        samples = cells.samples[cells.facts[:, life.STAGE] != life.FREE].ravel()
        lesson = self._recent.lesson[: int(cells.clock[life.CLEARED])]
        window = np.arange(max(now - self.window, 0), now)
        return np.unique(
            np.concatenate([samples[samples != life.NO_ITEM], lesson, window, self._taught])
        )

    def _tidy(self) -> None:
        """Drops the items that nothing refers to, and the symbols that only they had."""
        if len(self._sense.vocabulary) > self._most_symbols:
            kept = self._archive.state(self._wanted())
            self._see_with(self.detector_)
            self._archive.restore(kept)
            self._most_symbols += 2 * len(self._sense.vocabulary)
        elif self._archive.added > _MOST_ARCHIVED:
            self._archive.keep_only(self._wanted())

    def _state(self) -> State:
        self._aged()
        arrays = prefixed("cells", self._cells._asdict()) | prefixed(
            "recent", self._recent._asdict()
        )
        del arrays["cells.rules"]
        return (
            {name: array.copy() for name, array in arrays.items()}
            | prefixed("innate", self.detector_._state())
            | prefixed("acquired", self._acquired._state() if self._acquired else {})
            | prefixed("archive", self._archive.state(self._wanted()))
            | {"taught": self._taught, "counts": [self._lessons, self._given]}
            | {"bookmark": self.bookmark}
        )

    def _restore(self, state: State) -> None:
        innate = self._unfitted()
        innate._restore(part_of(state, "innate"))
        self._begin(innate)
        if acquired := part_of(state, "acquired"):
            self._acquired = self._unfitted()
            self._acquired._restore(acquired)
            if isinstance(innate, TableModel):
                kinds = ([c.kind for c in d.schema_.columns] for d in (innate, self._acquired))
                require(next(kinds) == next(kinds), "the columns")
            self._judge_acquired = self._sense.judge(self._acquired)
        for prefix, arrays in (("cells", self._cells[:-1]), ("recent", self._recent)):
            names = life.Cells._fields if prefix == "cells" else stream.Recent._fields
            for name, array in zip(names, arrays, strict=False):
                array[...] = array_in(state, f"{prefix}.{name}", array.dtype.type, array.shape)
        clock, facts = self._cells.clock, self._cells.facts
        require(0 <= clock[life.TOP] <= len(facts) and (abs(clock) < 2**53).all(), "the clock")
        require(
            min(clock[life.NOW], clock[life.CLEARED], facts[:, life.MET].min()) >= 0, "the counts"
        )
        require(np.isin(facts[:, life.STAGE], range(len(_STAGES))).all(), "the stages")
        self._taught, self.bookmark = array_in(state, "taught", np.int64), state["bookmark"]
        self._lessons, self._given = map(int, state["counts"])
        self.n_items_ = self._last_foreign = int(clock[life.NOW])
        self._archive.restore(part_of(state, "archive"))
        self._archive.keep_only(self._wanted())


def _rebuilt(parameters: dict[str, Any], state: State | None) -> ImmuneMonitor:
    monitor = ImmuneMonitor(**parameters)
    if state:
        monitor._restore(state)
    return monitor


def _checked(danger: Array, count: int) -> Array:
    """A signal for each item, with NaN where there is none."""
    if danger.ndim and danger.size != count:
        raise InputError(f"danger has {counted(danger.size, 'value')} for {counted(count, 'item')}")
    if count == 1 and 0 <= danger.item() <= 1:
        return danger.reshape(1)
    signals = np.full(count, danger.ravel() if danger.ndim else danger)
    if (is_outside := (signals < 0) | (signals > 1)).any():
        warn(f"danger must be from 0 to 1; {signals[is_outside][0]:g} counts as no signal")
        signals[is_outside] = np.nan
    return signals
