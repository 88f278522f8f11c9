"""Cells and their life cycle. A cell is the mean of the epitopes that it has met under danger.

Its receptor is the half of the space beyond halfway from self to that mean, as far as those
epitopes spread. A young cell also takes any epitope that merely points its way.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.kernels import helper, kernel, lanes, routine

FREE, IMMATURE, MATURE, MEMORY, TOLERANT = range(5)
#: The columns of `Cells.facts`. MET counts epitopes; SQUARE is the centre's squared length, and
#: SPREAD their mean squared distance from it. BORN, SEEN and EXPOSURE are readings of the clock.
#: DOSE counts the danger signals near a young cell's items; a tolerant one has a CEILING of scores.
STAGE, STIMULATION, MET, SQUARE, SPREAD, BORN, SEEN, EXPOSURE, ORIGIN, DOSE, CEILING = range(11)
#: The origin of a cell that no item of the stream founded.
CONFIRMED, IMPORTED = -1, -2
#: The places of `Cells.clock`: the item in hand, the items so far that had danger near, the cells
#: in use, those annihilated, and what `stream` keeps.
NOW, EXPOSED, TOP, ANNIHILATED, LAST_DANGER, RECOGNISED, EXCESS, CLEARED, WAIT, GAP = range(10)
#: When the two signals of danger before the last one came, and when a young cell last met an item.
EARLIER_DANGER, EARLIEST_DANGER, STIRRED = range(10, 13)
#: The places of `Cells.rules`.
WINDOW, DANGER_LEVEL, THRESHOLD, CHANCE, KINSHIP = range(5)

YOUNG_CELLS, SAMPLES = 32, 32
NO_ITEM = np.iinfo(np.int64).min

#: The stimulation that makes a memory cell, and the dose: one stray error must not.
_PROMOTION, _LEAST_DOSE = 5.0, 3
_YOUTH, _HALF_LIFE = 5000, 100_000  # items
_LONGEST_MEAN = 500
_LENIENCE = 0.25


class Cells(NamedTuple):
    #: A column for each cell.
    centres: Array
    facts: Array
    #: The numbers of a sample of the items that each has met, with which another monitor can copy
    #: it.
    samples: Array
    clock: Array
    rules: Array


def no_cells(size: int, max_memory: int, window: int, danger_level: float, innate: Any) -> Cells:
    count, clock = max_memory + YOUNG_CELLS, np.zeros(13)
    clock[[LAST_DANGER, EARLIER_DANGER, EARLIEST_DANGER, STIRRED]] = -2 * window - 1
    # Normal items are foreign at the false alarm rate; only what passes twice that means anything.
    # The more axes, the less likely are two epitopes to point the same way by chance.
    rules = np.array(
        [
            window,
            danger_level,
            innate.threshold_,
            2 * innate.false_alarm_rate,
            np.clip(1.5 / math.sqrt(size), 0.15, 0.6),
        ]
    )
    centres, samples = np.zeros((size, count), np.float32), np.full((count, SAMPLES), NO_ITEM)
    return Cells(centres, np.zeros((count, 11)), samples, clock, rules)


@helper
def strength(facts: Array, cell: int, now: float) -> float:
    return facts[cell, STIMULATION] * math.exp((facts[cell, SEEN] - now) * (0.693 / _HALF_LIFE))


@helper
def annihilate(facts: Array, clock: Array, cell: int) -> None:
    facts[cell, STAGE] = FREE
    clock[ANNIHILATED] += 1


@routine
def _make_room(facts: Array, clock: Array, is_lasting: bool) -> None:
    """If the young cells or the lasting ones are at their limit, the least stimulated goes."""
    count, weakest = 0, -1
    for cell in range(int(clock[TOP])):
        if facts[cell, STAGE] != FREE and (facts[cell, STAGE] >= MEMORY) == is_lasting:
            count += 1
            if weakest < 0 or strength(facts, cell, clock[NOW]) < strength(
                facts, weakest, clock[NOW]
            ):
                weakest = cell
    if count >= (len(facts) - YOUNG_CELLS if is_lasting else YOUNG_CELLS):
        annihilate(facts, clock, weakest)


@kernel
def age(cells: Cells) -> None:
    """Young cells lose as much stimulation as chance would give them, and then mature or die."""
    facts, clock, rules = cells.facts, cells.clock, cells.rules
    for cell in range(int(clock[TOP])):
        if FREE < facts[cell, STAGE] < MEMORY:
            facts[cell, STIMULATION] -= rules[CHANCE] * (clock[EXPOSED] - facts[cell, EXPOSURE])
            facts[cell, EXPOSURE], years = clock[EXPOSED], clock[NOW] - facts[cell, BORN]
            is_proven = facts[cell, STIMULATION] >= _PROMOTION and facts[cell, DOSE] >= _LEAST_DOSE
            if years > rules[WINDOW] and is_proven:
                _make_room(facts, clock, True)
                facts[cell, STAGE] = MEMORY
            elif facts[cell, STIMULATION] <= 0 or years > rules[WINDOW] + _YOUTH:
                annihilate(facts, clock, cell)
            elif years > rules[WINDOW]:
                facts[cell, STAGE] = MATURE


@routine
def best_match(
    cells: Cells, epitope: Array, dots: Array, low: int, high: int, is_loose: bool
) -> int:
    """The nearest cell of a stage from `low` to `high` that matches, or -1."""
    centres, facts, top = cells.centres, cells.facts, int(cells.clock[TOP])
    square = 0.0
    for lane in lanes(top):
        dots[lane] = 0
    for axis in range(len(epitope)):
        value = epitope[axis]
        if value:
            square += np.float64(value) * np.float64(value)
            for lane in lanes(top):
                dots[lane] += value * centres[axis, lane]
    best, least = -1, np.inf
    for cell in range(top):
        if low <= facts[cell, STAGE] <= high:
            own, spread, dot = facts[cell, SQUARE], facts[cell, SPREAD], np.float64(dots[cell])
            distance = square - 2 * dot + own
            # The mean of a few epitopes is longer than the true one, by their noise.
            is_past_half = 2 * dot >= max(own - spread / facts[cell, MET], own / 4)
            matches = is_past_half and distance <= 3 * spread + own / min(1 + facts[cell, MET], 50)
            if is_loose and not matches and own + spread < 9 * square < 81 * (own + spread):
                matches = dot >= cells.rules[KINSHIP] * math.sqrt(own * square)
            if matches and distance < least:
                best, least = cell, distance
    return best


@routine
def stimulate(cells: Cells, cell: int, epitope: Array, item: int) -> None:
    """The cell moves toward the epitope: affinity maturation."""
    centres, facts = cells.centres, cells.facts
    place = int(facts[cell, MET])
    if place >= SAMPLES:  # reservoir sampling
        place = int(np.int64(scrambled(np.uint64(place)) % np.uint64(place + 1)))
    if place < SAMPLES:
        cells.samples[cell, place] = item
    facts[cell, STIMULATION] = strength(facts, cell, cells.clock[NOW]) + 1
    facts[cell, MET], facts[cell, SEEN] = facts[cell, MET] + 1, cells.clock[NOW]
    share, distance, square = 1 / min(facts[cell, MET], _LONGEST_MEAN), 0.0, 0.0
    for axis in range(len(epitope)):
        step = np.float64(epitope[axis]) - np.float64(centres[axis, cell])
        moved = np.float64(centres[axis, cell]) + share * step
        centres[axis, cell] = moved
        distance, square = distance + step * step, square + moved * moved
    facts[cell, SPREAD] = (1 - share) * (facts[cell, SPREAD] + share * distance)
    facts[cell, SQUARE] = square


@routine
def born(cells: Cells, stage: int, origin: int) -> int:
    """A cell that has met nothing yet."""
    facts, clock = cells.facts, cells.clock
    _make_room(facts, clock, stage >= MEMORY)
    cell = 0
    while cell < len(facts) - 1 and facts[cell, STAGE] != FREE:
        cell += 1
    for fact in range(facts.shape[1]):
        facts[cell, fact] = 0
    for sample in range(SAMPLES):
        cells.samples[cell, sample] = NO_ITEM
    for axis in range(len(cells.centres)):
        cells.centres[axis, cell] = 0
    facts[cell, STAGE], facts[cell, ORIGIN], facts[cell, EXPOSURE] = stage, origin, clock[EXPOSED]
    facts[cell, BORN] = facts[cell, SEEN] = clock[NOW]
    clock[TOP] = max(clock[TOP], cell + 1)
    return cell


@kernel
def teach(
    cells: Cells, epitopes: Array, scores: Array, items: Array, stage: int, origin: int
) -> None:
    """Lasting cells of this `stage` for these epitopes. An imported cell takes them all; otherwise
    the user has spoken, and cells of the other lasting stage that match are annihilated."""
    dots, cell = np.empty(len(cells.facts), np.float32), -1
    for row in range(len(epitopes)):
        if origin != IMPORTED:
            low, high = (TOLERANT, TOLERANT) if stage == MEMORY else (IMMATURE, MEMORY)
            while True:
                rival = best_match(cells, epitopes[row], dots, low, high, False)
                if rival < 0:
                    break
                annihilate(cells.facts, cells.clock, rival)
            cell = best_match(cells, epitopes[row], dots, stage, stage, len(epitopes) > 1)
        cell = born(cells, stage, origin) if cell < 0 else cell
        stimulate(cells, cell, epitopes[row], items[row])
    for row in range(0 if origin == IMPORTED else len(epitopes)):
        cell = best_match(cells, epitopes[row], dots, stage, stage, False)
        if cell < 0:  # its cell has moved on, or matched it only loosely
            cell = born(cells, stage, origin)
            stimulate(cells, cell, epitopes[row], items[row])
        cells.facts[cell, STIMULATION] += 1000  # a user's word outlasts most else
        cells.facts[cell, CEILING] = max(cells.facts[cell, CEILING], scores[row] + _LENIENCE)


@kernel
def remembered(cells: Cells, epitopes: Array, is_loose: bool, matches: Array) -> None:
    dots = np.empty(len(cells.facts), np.float32)
    for row in range(len(epitopes)):
        matches[row] = best_match(cells, epitopes[row], dots, MEMORY, MEMORY, is_loose) >= 0
