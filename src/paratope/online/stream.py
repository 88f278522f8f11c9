"""The monitor's answer to each item in turn, given its score and its danger signal."""

from typing import NamedTuple

import numpy as np

from paratope.online.cells import (
    CEILING,
    CHANCE,
    CLEARED,
    DANGER_LEVEL,
    DOSE,
    EARLIER_DANGER,
    EARLIEST_DANGER,
    EXCESS,
    EXPOSED,
    GAP,
    IMMATURE,
    LAST_DANGER,
    MATURE,
    MEMORY,
    NO_ITEM,
    NOW,
    ORIGIN,
    RECOGNISED,
    SEEN,
    STAGE,
    STIMULATION,
    STIRRED,
    THRESHOLD,
    TOLERANT,
    TOP,
    WAIT,
    WINDOW,
    Cells,
    age,
    annihilate,
    best_match,
    born,
    stimulate,
    strength,
)
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import kernel, routine

#: The answers. From UNSIGNALLED on they are alarms, and all but SECONDARY are first responses.
SELF, CALM, UNSIGNALLED, ENDANGERED, SECONDARY = range(5)
LESSON_SIZE, FIRST_GAP = 1600, 100

#: What an item in the window waits for.
_NOTHING, _SAFE_SELF, _SAFE_FOREIGN, _UNSIGNALLED_FOREIGN = range(4)
#: So many foreign items beyond chance must come in safety before self is learnt anew.
_PERSISTENCE = 50
_LONGEST_GAP = 800


class Recent(NamedTuple):
    #: Rings for the items of the window: what each waits for and its score; its epitope.
    waiting: Array
    epitopes: Array
    #: A ring of the numbers of the items that have left the window in safety.
    lesson: Array


def nothing_recent(window: int, size: int) -> Recent:
    epitopes = np.zeros((window + 1, size), np.float32)
    return Recent(np.zeros((window + 1, 2)), epitopes, np.full(LESSON_SIZE, NO_ITEM))


@routine
def _costimulate(cells: Cells, epitope: Array, dots: Array, item: int) -> None:
    cell = best_match(cells, epitope, dots, IMMATURE, MATURE, True)
    if cell < 0:
        cell = born(cells, IMMATURE, item)
        for signal in (LAST_DANGER, EARLIER_DANGER, EARLIEST_DANGER):
            cells.facts[cell, DOSE] += (
                0 < cells.clock[NOW] - cells.clock[signal] <= cells.rules[WINDOW]
            )
    stimulate(cells, cell, epitope, item)
    cells.clock[STIRRED] = cells.clock[NOW]


@routine
def _add_dose(facts: Array, top: int, since: float) -> None:
    for cell in range(top):
        facts[cell, DOSE] += facts[cell, STAGE] < MEMORY and facts[cell, SEEN] >= since


@routine
def _clear(cells: Cells, recent: Recent, dots: Array, item: int, slot: int) -> bool:
    """An item leaves the window with no harm near it. Returns whether a lesson is due.

    EXCESS is a cumulative sum of foreign items beyond chance. Once it is high, lessons follow at
    growing GAPs until one has had a full ring. WAIT counts down to the next.
    """
    clock, is_foreign = cells.clock, recent.waiting[slot, 0] == _SAFE_FOREIGN
    if is_foreign:  # young cells are tested against it, as against self
        age(cells)
        cell = best_match(cells, recent.epitopes[slot], dots, IMMATURE, MATURE, False)
        if cell >= 0:
            cells.facts[cell, STIMULATION] -= 1
            if cells.facts[cell, STAGE] == IMMATURE:
                annihilate(cells.facts, clock, cell)
    recent.lesson[int(clock[CLEARED]) % LESSON_SIZE] = item
    clock[EXCESS] = max(clock[EXCESS] + is_foreign - cells.rules[CHANCE], 0)
    clock[CLEARED], clock[WAIT] = clock[CLEARED] + 1, clock[WAIT] - 1
    if not clock[GAP] and not clock[EXCESS]:
        clock[CLEARED] = 0
    if clock[GAP]:
        is_due = clock[WAIT] <= 0
    else:
        is_due = clock[EXCESS] >= _PERSISTENCE and clock[CLEARED] >= FIRST_GAP
    if is_due:
        is_last = clock[CLEARED] >= LESSON_SIZE and clock[EXCESS] < _PERSISTENCE
        clock[GAP] = clock[WAIT] = (
            0 if is_last else min(4 * max(clock[GAP], FIRST_GAP), _LONGEST_GAP)
        )
        clock[EXCESS] = 0
    return is_due


@kernel
def respond(
    cells: Cells,
    recent: Recent,
    start: int,
    signals: Array,
    foreign: Array,
    epitopes: Array,
    excesses: Array,
    scores: Array,
    answers: Array,
    late: Array,
) -> tuple[int, int, bool]:
    """Answers the items from `start` on. Those that the innate self calls `foreign` have an
    epitope, and if there is an acquired self, the excess of their score over its threshold.

    Lowers `scores` to those of the acquired self. Fills `answers` with each item's answer and its
    cause, and `late` with the number, cause and score of earlier items that danger now makes
    alarms. Returns where it stopped, the number of late alarms, and whether a lesson is due.
    """
    clock, facts, waiting = cells.clock, cells.facts, recent.waiting
    window, dots, count = int(cells.rules[WINDOW]), np.empty(len(facts), np.float32), 0
    row = 0
    for index in range(start, len(scores)):
        while row < len(foreign) and foreign[row] < index:
            row += 1
        is_foreign = row < len(foreign) and foreign[row] == index
        if is_foreign and len(excesses):
            is_foreign = excesses[row] > 0
            scores[index] = min(scores[index], cells.rules[THRESHOLD] + excesses[row])
        now, signal = int(clock[NOW]), signals[index]
        if signal >= cells.rules[DANGER_LEVEL]:
            for item in range(max(now - window, int(clock[LAST_DANGER]) + window + 1, 0), now):
                slot = item % (window + 1)
                clock[EXPOSED] += 1
                if waiting[slot, 0] == _SAFE_FOREIGN:
                    late[count, 0], late[count, 1], late[count, 2] = item, now, waiting[slot, 1]
                    count += 1
                if waiting[slot, 0] >= _SAFE_FOREIGN:
                    age(cells)
                    _costimulate(cells, recent.epitopes[slot], dots, item)
                waiting[slot, 0] = _NOTHING
            clock[EARLIEST_DANGER], clock[EARLIER_DANGER] = (
                clock[EARLIER_DANGER],
                clock[LAST_DANGER],
            )
            clock[LAST_DANGER] = now
        is_endangered, is_safe = now - clock[LAST_DANGER] <= window, signal >= 0
        clock[EXPOSED] += is_endangered
        slot, answer, cause = now % (window + 1), SELF, 0.0
        waiting[slot, 0] = _SAFE_SELF if is_safe and not is_endangered else _NOTHING
        if is_foreign:
            epitope = epitopes[row]
            age(cells)
            cell = best_match(cells, epitope, dots, MEMORY, TOLERANT, False)
            if (
                cell >= 0
                and facts[cell, STAGE] == TOLERANT
                and scores[index] > facts[cell, CEILING]
            ):
                cell = best_match(cells, epitope, dots, MEMORY, MEMORY, False)
            if cell >= 0 and facts[cell, STAGE] == MEMORY:
                answer, cause, waiting[slot, 0] = SECONDARY, facts[cell, ORIGIN], _NOTHING
            clock[RECOGNISED] += ((answer == SECONDARY) - clock[RECOGNISED]) / 20
            if answer == SECONDARY and is_endangered:
                stimulate(cells, cell, epitope, now)
            elif cell >= 0:  # without danger a cell stays where it is, so it cannot be led away
                facts[cell, STIMULATION], facts[cell, SEEN] = strength(facts, cell, now) + 1, now
            elif is_endangered:
                answer, cause = ENDANGERED, clock[LAST_DANGER]
                _costimulate(cells, epitope, dots, now)
            else:
                answer = CALM if is_safe else UNSIGNALLED
                waiting[slot, 0] = _SAFE_FOREIGN if is_safe else _UNSIGNALLED_FOREIGN
                waiting[slot, 1] = scores[index]
                for axis in range(len(epitope)):
                    recent.epitopes[slot, axis] = epitope[axis]
        if clock[LAST_DANGER] == now and now - clock[STIRRED] <= window:
            _add_dose(facts, int(clock[TOP]), now - window)
        answers[index, 0], answers[index, 1] = answer, cause
        # While memory answers most of what is foreign, the rest is likely the same attack.
        slot, is_due = (now + 1) % (window + 1), False
        is_suspect = waiting[slot, 0] == _SAFE_FOREIGN and clock[RECOGNISED] > 0.5
        if _SAFE_SELF <= waiting[slot, 0] <= _SAFE_FOREIGN and not is_suspect:
            is_due = _clear(cells, recent, dots, now - window, slot)
        waiting[slot, 0], clock[NOW] = _NOTHING, now + 1
        if is_due:
            return index + 1, count, True
    return len(scores), count, False
