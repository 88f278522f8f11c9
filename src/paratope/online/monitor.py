"""`ImmuneMonitor`: a detector that learns drift, and remembers attacks."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from paratope.data.model import Model, parameters_of
from paratope.detect.sequences.model import SequenceModel
from paratope.detect.tables.model import TableModel
from paratope.online import cells as life
from paratope.online import stream
from paratope.online.observation import Observation
from paratope.online.selves import Selves
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, warn
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks, thread_pool
from paratope.runtime.parameters import number_array, share, whole_number
from paratope.runtime.state import State, array_in, part_of, prefixed, require

MAX_WINDOW, MAX_MEMORY = 100_000, 10_000

_STAGES = ("", "immature", "mature", "memory", "tolerant")
_NO_EXCESSES = np.empty(0)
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
        batch = self._selves.sense.packed(items)
        signals, first = number_array("danger", danger), self.n_items_
        if len(batch) == 1 == signals.size:
            # An item that is self changes no answer until a foreign one comes, so it can wait.
            judged, signal = self._selves.judge(batch), signals.item()
            is_calm = signal < self.danger_level or first - self._last_foreign > self.window
            if judged[0].item() <= self._threshold and is_calm and not (signal < 0 or signal > 1):
                self._deferred.append((batch, signal))
                self.n_items_ += 1
                answer = Observation(
                    judged[0], _NO_ALARM, _NO_ANSWER, first, batch, self._selves.sense
                )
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
            epitopes = self._selves.sense.epitopes(part, evidence, foreign)
            self._catch_up()
            scores[span] = innate_scores
            late += self._respond(
                part, foreign, epitopes, signals[span], scores[span], answers[span]
            )
            self.n_items_ += len(part)
            if self._selves.archive.added > _MOST_ARCHIVED:
                self._selves.archive.keep_only(self._wanted())
        answer = Observation(
            scores, answers[:, 0] >= stream.UNSIGNALLED, answers, first, batch, self._selves.sense
        )
        answer._late = tuple(late)
        self._tidy()
        return answer

    def confirm(self, items: Any) -> Self:
        """Active immunity: these alarms were real. Their like will alarm whatever the signal
        says."""
        self._teach(items, life.MEMORY, life.CONFIRMED)
        self._selves.revise(self._cells)  # in case they had become self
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
        if type(other._selves.sense) is not type(self._selves.sense):
            raise InputError("one monitor watches rows, and the other sequences")
        memory = np.flatnonzero(cells.facts[:, life.STAGE] == life.MEMORY)
        memory = memory[np.argsort(cells.facts[memory, life.STIMULATION], kind="stable")]
        for numbers in cells.samples[memory[-self.max_memory :]]:
            items = other._selves.sense.unpacked(
                other._selves.archive.get(numbers[numbers != life.NO_ITEM])
            )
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
        choose_engine(np.inf)  # a stream is long, and must not stall midway to compile
        self._run: Any = None
        self._selves, self._most_symbols = (
            Selves(innate, None, np.empty(0, np.int64)),
            _MOST_SYMBOLS,
        )
        self._threshold, size = float(innate.threshold_), self._selves.sense.epitope_size
        self._cells = life.no_cells(size, most, window, level, innate)
        self._recent = stream.nothing_recent(window, size)
        self._deferred: list[tuple[Any, float]] = []
        self._last_foreign, self._lessons, self._given = -window - 1, 0, 0
        self.detector_, self.n_items_ = innate, 0
        return self

    def _judged_parts(self, batch: Any) -> Iterator[tuple[Any, tuple[Array, Any]]]:
        def judged(span: slice) -> tuple[Any, tuple[Array, Any]]:
            part = self._selves.sense.taken(batch, np.arange(span.start, span.stop))
            return part, self._selves.judge(part)

        spans = self._selves.sense.parts(batch)
        yield judged(spans[0])  # which also brings the judge up to date, before threads share it
        with thread_pool(self.detector_.n_jobs if len(spans) > 2 else 1) as mapped:
            for group in chunks(len(spans) - 1, 32):
                yield from list(mapped(judged, spans[1:][group]))

    def _catch_up(self) -> None:
        if self._deferred:
            batches, signals = zip(*self._deferred, strict=True)
            count, self._deferred = len(batches), []
            epitopes = np.empty((0, self._selves.sense.epitope_size), np.float32)
            answers, batch = (
                np.empty((count, 2), np.int64),
                self._selves.sense.joined(list(batches)),
            )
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
        self._selves.archive.add(np.arange(first, first + len(batch)), batch)
        late, excesses = np.empty((len(batch) + self.window, 3)), _NO_EXCESSES
        self._last_foreign = first + foreign.item(-1) if len(foreign) else self._last_foreign
        while done < len(batch):
            if self._selves.acquired is not None and len(foreign):
                others = (
                    batch
                    if len(foreign) == len(batch)
                    else self._selves.sense.taken(batch, foreign)
                )
                excesses = self._selves.excesses(others)
            arguments = (self._cells, self._recent, done, signals, foreign, epitopes, excesses)
            self._run = self._run or stream.respond.for_types_of(*arguments, scores, answers, late)
            done, count, is_due = self._run(*arguments, scores, answers, late)
            if count:
                found.append(
                    (late[:count].copy(), self._selves.archive.get(late[:count, 0].astype(int)))
                )
            if is_due:
                lesson = self._recent.lesson[: int(self._cells.clock[life.CLEARED])]
                self._lessons += self._selves.learn(lesson, self._cells)
        return found

    def _teach(self, items: Any, stage: int, origin: int) -> None:
        self._aged()
        foreign, epitopes, scores = self._selves.examined(batch := self._selves.sense.packed(items))
        if origin != life.IMPORTED and stage == life.MEMORY and len(foreign) < len(batch):
            own = counted(len(batch) - len(foreign), "item")
            warn(f"{own} cannot be confirmed, being like the normal data that was learnt")
        numbers = self._given - 1 - np.arange(len(foreign))  # negative, since not of the stream
        self._given -= len(foreign)
        self._selves.archive.add(numbers, self._selves.sense.taken(batch, foreign))
        life.teach(self._cells, epitopes, scores, numbers, stage, origin)

    def _aged(self) -> life.Cells:
        """The cells as of now. A copy, so that looking at them changes no later result."""
        self._check_fitted()
        self._catch_up()
        cells = self._cells._replace(facts=self._cells.facts.copy(), clock=self._cells.clock.copy())
        life.age(cells)
        return cells

    def _wanted(self) -> Array:
        cells, now = self._cells, int(self._cells.clock[life.NOW])
        samples = cells.samples[cells.facts[:, life.STAGE] != life.FREE].ravel()
        lesson = self._recent.lesson[: int(cells.clock[life.CLEARED])]
        window = np.arange(max(now - self.window, 0), now)
        return np.unique(
            np.concatenate([samples[samples != life.NO_ITEM], lesson, window, self._selves.taught])
        )

    def _tidy(self) -> None:
        """Drops the items that nothing refers to, and the symbols that only they had."""
        if len(self._selves.sense.vocabulary) > self._most_symbols:
            kept = self._selves.archive.state(self._wanted())
            self._selves = Selves(self.detector_, self._selves.acquired, self._selves.taught)
            self._selves.archive.restore(kept)
            self._most_symbols = _MOST_SYMBOLS + 2 * len(self._selves.sense.vocabulary)
        elif self._selves.archive.added > _MOST_ARCHIVED:
            self._selves.archive.keep_only(self._wanted())

    def _state(self) -> State:
        self._aged()
        arrays = prefixed("cells", self._cells._asdict()) | prefixed(
            "recent", self._recent._asdict()
        )
        del arrays["cells.rules"]
        return (
            {name: array.copy() for name, array in arrays.items()}
            | prefixed("innate", self.detector_._state())
            | prefixed("acquired", self._selves.acquired._state() if self._selves.acquired else {})
            | prefixed("archive", self._selves.archive.state(self._wanted()))
            | {"taught": self._selves.taught, "counts": [self._lessons, self._given]}
            | {"bookmark": self.bookmark}
        )

    def _restore(self, state: State) -> None:
        innate = self._unfitted()
        innate._restore(part_of(state, "innate"))
        self._begin(innate)
        acquired = None
        if saved := part_of(state, "acquired"):
            acquired = self._unfitted()
            acquired._restore(saved)
            if isinstance(innate, TableModel):
                kinds = ([c.kind for c in d.schema_.columns] for d in (innate, acquired))
                require(next(kinds) == next(kinds), "the columns")
        self._selves = Selves(innate, acquired, array_in(state, "taught", np.int64))
        for prefix, arrays in (("cells", self._cells[:-1]), ("recent", self._recent)):
            names = life.Cells._fields if prefix == "cells" else stream.Recent._fields
            for name, array in zip(names, arrays, strict=False):
                array[...] = array_in(state, f"{prefix}.{name}", array.dtype.type, array.shape)
        clock, facts = self._cells.clock, self._cells.facts
        require(0 <= clock[life.TOP] <= len(facts) and (abs(clock) < 2**53).all(), "the clock")
        require(
            min(clock[life.NOW], clock[life.CLEARED], facts[:, life.MET].min()) >= 0, "the counts"
        )
        require(facts[:, life.MET].max() < 2**53, "the counts")
        require(np.isin(facts[:, life.STAGE], range(len(_STAGES))).all(), "the stages")
        self.bookmark = state["bookmark"]
        self._lessons, self._given = map(int, state["counts"])
        self.n_items_ = self._last_foreign = int(clock[life.NOW])
        self._selves.archive.restore(part_of(state, "archive"))
        self._selves.archive.keep_only(self._wanted())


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
