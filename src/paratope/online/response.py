"""The monitor's answer to each item in turn, given its score and its danger signal.

The innate self is what the detector learnt from normal data. The acquired self is what has become
normal since; see `acquired.py`. An item is near danger if a signal within the window says danger.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from paratope.online.cells import (
    IMMATURE,
    MATURE,
    MEMORY,
    NO_ITEM,
    TOLERANT,
    Population,
    age,
    annihilate,
    best_match,
    is_past_half,
    new_cell,
    stimulate,
    strength,
)
from paratope.runtime.arrays import Array, record_type
from paratope.runtime.kernels import helper, kernel, uncounted_routine

#: The answers to an item. It is normal; or it is foreign, and the signal says safe (CALM), there
#: is no signal, danger is near, danger has lasted around what was accepted as normal (DISTRUSTED),
#: or a memory cell knows it (SECONDARY). From UNSIGNALLED on they are alarms.
SELF, CALM, UNSIGNALLED, ENDANGERED, DISTRUSTED, SECONDARY = range(6)
#: The columns of `answers`. The cause is the item that brought danger, or a memory cell's origin.
ANSWER, CAUSE = range(2)
#: What the acquired self must do before the next item.
NOTHING, LEARN, UNLEARN = range(3)
#: Why an item in the window is waiting, if it is.
_SETTLED, _SAFE_SELF, _SAFE_FOREIGN, _UNSIGNALLED_FOREIGN = range(4)

#: So many foreign items beyond chance must come in safety before self is learnt anew.
_PERSISTENCE = 50
#: Drift is learnt from this many recent items. The gap between lessons grows from the first to the
#: longest, since each lesson fits a detector.
#: A lesson is one such learning, from up to so many items. The gaps between lessons are in items.
_LESSON_SIZE, _FIRST_GAP, _LONGEST_GAP = 1600, 100, 800
#: A suspect is an item near danger that only the acquired self tolerates. Once so many suspects and
#: so many signals of danger have come without a pause, suspects raise alarms.
_LASTING = 20
#: After so many suspects, the acquired self unlearns whatever is like the latest of them.
_MOST_SUSPECTS, _KEPT_SUSPECTS = 300, 64
#: A cell with this much stimulation is taken for the cause of the danger, which clears the rest.
_TELLING = 2.5

#: An item that was not an alarm when it came, and the item whose danger has now made it one.
LATE_ALARM = record_type(number=int, cause=int, score=float)
_WAITING = record_type(why=int, score=float)
_COUNTS = record_type(
    dangers=(int, 3),  # when the last three signals of danger came, the latest first
    stirred=int,  # when a young cell last met an item
    recognised=float,  # the share of the latest foreign items that memory answered
    cleared=int,  # how many items have left the window in safety since the drift began
    excess=float,  # how many of them were foreign, beyond chance, since the last lesson
    gap=int,  # between lessons; 0 where there is no drift
    wait=int,  # until the next lesson
    signals=int,  # of danger, since the last whole window without one
    suspicion=float,  # how many suspects came in that time, beyond chance
    suspects=int,  # how many have ever come
    culprit=int,  # the most stimulated of the cells that have lately met an item near danger
    explained=int,  # when that one last did
)


class History(NamedTuple):
    #: Rings with a slot for each item of the window.
    waiting: Array
    epitopes: Array
    #: Rings of the numbers of items: those that left the window in safety, and the suspects.
    lesson: Array
    suspects: Array
    #: One record.
    counts: Array

    @property
    def cleared(self) -> Array:
        return self.lesson[: self.counts["cleared"][0]]


def empty_history(window: int, size: int) -> History:
    counts = np.zeros(1, _COUNTS)
    counts["dangers"] = counts["stirred"] = counts["explained"] = -2 * window - 1
    waiting, epitopes = np.zeros(window + 1, _WAITING), np.zeros((window + 1, size), np.float32)
    lesson, suspects = np.full(_LESSON_SIZE, NO_ITEM), np.full(_KEPT_SUSPECTS, NO_ITEM)
    return History(waiting, epitopes, lesson, suspects, counts)


@helper
def _is_explained(population: Population, history: History) -> bool:
    since = population.clock[0].now - history.counts[0].explained
    return bool(since <= 2 * population.rules[0].window)


@helper
def _blame(population: Population, history: History, index: int) -> None:
    """This cell has met an item near danger, and may now be the culprit."""
    cells, counts, least = population.cells, history.counts[0], _TELLING
    if _is_explained(population, history):
        least = max(least, cells[counts.culprit].stimulation)
    if cells[index].stimulation >= least:
        counts.culprit, counts.explained = index, population.clock[0].now


@uncounted_routine
def _costimulate(population: Population, history: History, epitope: Array, item: int) -> None:
    """A foreign item near danger stimulates a young cell, or founds one."""
    now, counts = population.clock[0].now, history.counts[0]
    index = best_match(population, epitope, IMMATURE, MATURE, True)
    if index < 0:
        index = new_cell(population, IMMATURE, item)
        for signal in range(len(counts.dangers)):
            if 0 < now - counts.dangers[signal] <= population.rules[0].window:
                population.cells[index].dose += 1
    stimulate(population, index, epitope, item)
    _blame(population, history, index)
    counts.stirred = now


@helper
def _dose_young_cells(population: Population) -> None:
    """A signal of danger counts for each young cell that has met an item within the window."""
    since = population.clock[0].now - population.rules[0].window
    for index in range(population.clock[0].top):
        if population.cells[index].stage < MEMORY and population.cells[index].seen >= since:
            population.cells[index].dose += 1


@uncounted_routine
def _endanger(population: Population, history: History, late: Array, count: int) -> int:
    """Danger reaches back over the window. Adds late alarms to the `count`, and returns it."""
    clock, window, counts = population.clock[0], population.rules[0].window, history.counts[0]
    for item in range(max(clock.now - window, counts.dangers[0] + window + 1, 0), clock.now):
        waiting = history.waiting[item % (window + 1)]
        clock.exposed += 1
        if waiting.why == _SAFE_FOREIGN:
            alarm = late[count]
            alarm.number, alarm.cause, alarm.score = item, clock.now, waiting.score
            count += 1
        if waiting.why >= _SAFE_FOREIGN:
            age(population)
            _costimulate(population, history, history.epitopes[item % (window + 1)], item)
        waiting.why = _SETTLED
    counts.dangers[2], counts.dangers[1] = counts.dangers[1], counts.dangers[0]
    counts.dangers[0], counts.signals = clock.now, counts.signals + 1
    return count


@uncounted_routine
def _is_distrusted(population: Population, history: History, epitope: Array) -> bool:
    """For an item near danger that only the acquired self tolerates. It is a suspect, unless
    another kind of foreign item explains the danger."""
    now, counts = population.clock[0].now, history.counts[0]
    if _is_explained(population, history):
        dot = 0.0
        for axis in range(len(epitope)):
            dot += np.float64(epitope[axis]) * np.float64(population.centres[axis, counts.culprit])
        if not is_past_half(population.cells, counts.culprit, dot):
            counts.suspicion -= 1
            return False
    history.suspects[counts.suspects % _KEPT_SUSPECTS] = now
    counts.suspects, counts.suspicion = counts.suspects + 1, counts.suspicion + 1
    return min(counts.suspicion, counts.signals) >= _LASTING


@uncounted_routine
def _lasting_match(population: Population, epitope: Array, score: float) -> int:
    """The memory cell or tolerant cell that answers a foreign item, or -1."""
    age(population)
    index = best_match(population, epitope, MEMORY, TOLERANT, False)
    cell = population.cells[index]
    if index >= 0 and cell.stage == TOLERANT and score > cell.ceiling:
        return best_match(population, epitope, MEMORY, MEMORY, False)
    return index


@uncounted_routine
def _clear(population: Population, history: History, item: int, slot: int) -> bool:
    """An item leaves the window with no harm near it. Returns whether a lesson is due.

    Once the excess of foreign items is high, lessons follow at growing gaps until one has had a
    full ring.
    """
    counts, is_foreign = history.counts[0], history.waiting[slot].why == _SAFE_FOREIGN
    if is_foreign:  # young cells are tested against it, as against self
        age(population)
        index = best_match(population, history.epitopes[slot], IMMATURE, MATURE, False)
        if index >= 0:
            population.cells[index].stimulation -= 1
            if population.cells[index].stage == IMMATURE:
                annihilate(population, index)
    history.lesson[counts.cleared % _LESSON_SIZE] = item
    counts.excess = max(counts.excess + is_foreign - population.rules[0].chance, 0)
    counts.cleared, counts.wait = counts.cleared + 1, counts.wait - 1
    if not counts.gap and not counts.excess:
        counts.cleared = 0
    if counts.gap:
        is_due = counts.wait <= 0
    else:
        is_due = counts.excess >= _PERSISTENCE and counts.cleared >= _FIRST_GAP
    if is_due:
        is_last = counts.cleared >= _LESSON_SIZE and counts.excess < _PERSISTENCE
        counts.gap = 0 if is_last else min(4 * max(counts.gap, _FIRST_GAP), _LONGEST_GAP)
        counts.wait, counts.excess = counts.gap, 0
    return is_due


@kernel
def respond(
    population: Population,
    history: History,
    start: int,
    signals: Array,
    foreign: Array,
    epitopes: Array,
    excesses: Array,
    scores: Array,
    answers: Array,
    late: Array,
) -> tuple[int, int, int]:
    """Answers the items from `start` on. Those that the innate self calls `foreign` have an
    epitope, and if there is an acquired self, the excess of their score over its threshold.

    Lowers `scores` to those of the acquired self. Fills `answers` with each item's answer and its
    cause, and `late` with a `LATE_ALARM` for each earlier item that danger now makes an alarm.
    Returns where it stopped, the number of late alarms, and the acquired self's task.
    """
    cells, clock, rules = population.cells, population.clock[0], population.rules[0]
    counts, window = history.counts[0], rules.window
    row = late_alarms = 0
    for index in range(start, len(scores)):
        now, is_safe, task = clock.now, signals[index] >= 0, NOTHING
        if signals[index] >= rules.danger_level:
            late_alarms = _endanger(population, history, late, late_alarms)
        is_endangered = now - counts.dangers[0] <= window
        if is_endangered:
            clock.exposed += 1
            counts.suspicion = max(counts.suspicion - rules.chance, 0)
        else:
            counts.signals, counts.suspicion = 0, 0

        while row < len(foreign) and foreign[row] < index:
            row += 1
        is_foreign, is_distrusted = row < len(foreign) and foreign[row] == index, False
        if is_foreign and len(excesses):
            if excesses[row] <= 0 and is_endangered:
                is_distrusted = _is_distrusted(population, history, epitopes[row])
            if not is_distrusted:
                is_foreign = excesses[row] > 0
                scores[index] = min(scores[index], rules.threshold + excesses[row])
            elif counts.suspicion >= _MOST_SUSPECTS:
                counts.suspicion, task = _LASTING, UNLEARN

        answer, cause, waiting = SELF, 0, history.waiting[now % (window + 1)]
        waiting.why = _SAFE_SELF if is_safe and not is_endangered else _SETTLED
        if is_foreign:
            epitope = epitopes[row]
            match = _lasting_match(population, epitope, scores[index])
            if match >= 0 and cells[match].stage == MEMORY:
                answer, cause, waiting.why = SECONDARY, cells[match].origin, _SETTLED
            counts.recognised += ((answer == SECONDARY) - counts.recognised) / 20
            if answer == SECONDARY and is_endangered and not is_distrusted:
                stimulate(population, match, epitope, now)
                _blame(population, history, match)
            elif match >= 0:  # otherwise a cell stays where it is, so that it cannot be led away
                cells[match].stimulation = strength(cells, match, now) + 1
                cells[match].seen = now
            elif is_distrusted:  # it founds no cell until it has been unlearnt
                answer, cause = DISTRUSTED, counts.dangers[0]
            elif is_endangered:
                answer, cause = ENDANGERED, counts.dangers[0]
                _costimulate(population, history, epitope, now)
            else:
                answer = CALM if is_safe else UNSIGNALLED
                waiting.why = _SAFE_FOREIGN if is_safe else _UNSIGNALLED_FOREIGN
                waiting.score = scores[index]
                for axis in range(len(epitope)):
                    history.epitopes[now % (window + 1), axis] = epitope[axis]
        answers[index, ANSWER], answers[index, CAUSE] = answer, cause
        if counts.dangers[0] == now and now - counts.stirred <= window:
            _dose_young_cells(population)

        slot = (now + 1) % (window + 1)
        leaving = history.waiting[slot]
        # While memory answers most of what is foreign, the rest is likely the same attack.
        is_clear = leaving.why == _SAFE_SELF or (
            leaving.why == _SAFE_FOREIGN and counts.recognised <= 0.5
        )
        if is_clear and _clear(population, history, now - window, slot):
            task = LEARN
        leaving.why, clock.now = _SETTLED, now + 1
        if task != NOTHING:
            return index + 1, late_alarms, task
    return len(scores), late_alarms, NOTHING


@kernel
def respond_to_each(
    is_running: Array,
    population: Population,
    history: History,
    signal: Array,
    epitope: Array,
    excess: Array,
    score: Array,
    answer: Array,
    late: Array,
) -> Iterator[tuple[bool, int, int]]:
    """At each step, `respond` to the one item that the arrays then hold. Gives whether it is an
    alarm, the number of late alarms, and the acquired self's task."""
    first = np.zeros(1, np.int64)
    while is_running[0]:
        foreign = first[: int(score[0] > population.rules[0].threshold)]
        _, late_alarms, task = respond(
            population, history, 0, signal, foreign, epitope, excess, score, answer, late
        )
        yield answer[0, ANSWER] >= UNSIGNALLED, late_alarms, task
