"""Cells and their life cycle. Each stands for one kind of foreign item.

An item's epitope is a vector that says in what way it is foreign; normal items lie at the origin.
A cell's centre is the mean of the epitopes that it has met near danger. It matches an epitope that
is past halfway from the origin to that centre, and about as near to it as those were. A young cell,
which is an immature or mature one, also matches any epitope that merely points its way.
"""

import math
from typing import NamedTuple

import numpy as np

from paratope.runtime.arrays import Array, record_type, scrambled
from paratope.runtime.kernels import helper, kernel, lanes, uncounted_routine

FREE, IMMATURE, MATURE, MEMORY, TOLERANT = range(5)
#: The origin of a cell that no item of the stream founded.
CONFIRMED, IMPORTED = -1, -2
NO_ITEM = np.iinfo(np.int64).min

#: The most young cells, and the most items that a cell keeps as samples.
_YOUNG_CELLS, _SAMPLES = 32, 32
#: A young cell becomes a memory cell with this much stimulation, if so many signals of danger have
#: come near its items. So one stray error is not enough.
_PROMOTION, _LEAST_DOSE = 5.0, 3
#: In items: how long a young cell may wait for that, and how soon stimulation fades to a half.
_YOUTH, _HALF_LIFE = 5000, 100_000
#: A centre is the mean of about so many of the latest epitopes, so that it can follow an attack.
_LONGEST_MEAN = 500
#: A tolerant cell covers scores up to this much above those of the dismissed items.
_LENIENCE = 0.25

CELL = record_type(
    stage=int,
    stimulation=float,
    met=int,  # how many epitopes
    square=float,  # the squared length of its centre
    spread=float,  # the mean squared distance of its epitopes from that
    born=int,  # the clock's `now` at its birth
    seen=int,  # and at its last match
    exposed=int,  # the clock's `exposed` when it last aged
    origin=int,  # the item that founded it
    dose=int,  # the signals of danger near its items, while it is young
    ceiling=float,  # the highest score that a tolerant cell tolerates
    samples=(int, _SAMPLES),  # some of the items that it has met, from which it can be made anew
)
CLOCK = record_type(
    now=int,  # the item in hand
    exposed=int,  # how many items have had danger near
    top=int,  # no cell from this index on has been used
    annihilated=int,
)
_RULES = record_type(
    window=int,
    danger_level=float,
    threshold=float,
    chance=float,  # only a larger share of foreign items than this means anything
    kinship=float,  # the least cosine of two epitopes that point the same way
)


class Population(NamedTuple):
    #: A column for each cell.
    centres: Array
    cells: Array
    #: One record each.
    clock: Array
    rules: Array
    #: Scratch, with an entry for each cell and for each axis.
    dots: Array
    axes: Array

    def copy(self) -> "Population":
        return Population(*(array.copy() for array in self))

    def samples_of(self, cell: int) -> Array:
        samples: Array = self.cells["samples"][cell]
        return samples[samples != NO_ITEM]


def empty_population(
    size: int, max_memory: int, window: int, danger_level: float, threshold: float, rate: float
) -> Population:
    """For epitopes of this `size`, and a detector with this `threshold` and false alarm `rate`."""
    # The more axes, the less likely are two epitopes to point the same way by chance.
    kinship = np.clip(1.5 / math.sqrt(size), 0.15, 0.6)
    rules = np.array([(window, danger_level, threshold, 2 * rate, kinship)], _RULES)
    cells = np.zeros(max_memory + _YOUNG_CELLS, CELL)
    centres, clock = np.zeros((size, len(cells)), np.float32), np.zeros(1, CLOCK)
    scratch = np.empty(len(cells), np.float32), np.empty(size, np.uint32)
    return Population(centres, cells, clock, rules, *scratch)


def place(population: Population, index: int, epitopes: Array, scores: Array) -> None:
    """Put a cell where its samples lie, which have these epitopes and scores."""
    cell, centre = population.cells[index], epitopes.mean(axis=0, dtype=float)
    population.centres[:, index], cell.square = centre, centre @ centre
    cell.spread = ((epitopes - centre) ** 2).sum(axis=1).mean()
    cell.ceiling = scores.max() + _LENIENCE


@helper
def strength(cells: Array, index: int, now: int) -> float:
    """A cell's stimulation, as far as it has faded since its last match."""
    return cells[index].stimulation * math.exp((cells[index].seen - now) * (0.693 / _HALF_LIFE))


@helper
def annihilate(population: Population, index: int) -> None:
    population.cells[index].stage = FREE
    population.clock[0].annihilated += 1


@uncounted_routine
def _make_room(population: Population, is_lasting: bool) -> None:
    """If the young cells or the lasting ones are at their limit, the least stimulated goes."""
    cells, clock = population.cells, population.clock[0]
    count, weakest, least = 0, -1, np.inf
    for index in range(clock.top):
        if cells[index].stage != FREE and (cells[index].stage >= MEMORY) == is_lasting:
            count += 1
            if strength(cells, index, clock.now) < least:
                weakest, least = index, strength(cells, index, clock.now)
    if count >= (len(cells) - _YOUNG_CELLS if is_lasting else _YOUNG_CELLS):
        annihilate(population, weakest)


@kernel
def age(population: Population) -> None:
    """Young cells lose as much stimulation as chance would give them, and then mature or die."""
    clock, rules = population.clock[0], population.rules[0]
    for index in range(clock.top):
        cell = population.cells[index]
        if FREE < cell.stage < MEMORY:
            cell.stimulation -= rules.chance * (clock.exposed - cell.exposed)
            cell.exposed, lifetime = clock.exposed, clock.now - cell.born
            is_proven = cell.stimulation >= _PROMOTION and cell.dose >= _LEAST_DOSE
            if lifetime > rules.window and is_proven:
                _make_room(population, True)
                cell.stage = MEMORY
            elif cell.stimulation <= 0 or lifetime > rules.window + _YOUTH:
                annihilate(population, index)
            elif lifetime > rules.window:
                cell.stage = MATURE


@helper
def is_past_half(cells: Array, index: int, dot: float) -> bool:
    """Whether an epitope is past halfway to a cell's centre, with which its product is `dot`."""
    cell = cells[index]
    # The mean of a few epitopes is longer than the true one, by their noise.
    return bool(2 * dot >= max(cell.square - cell.spread / cell.met, cell.square / 4))


@uncounted_routine
def best_match(population: Population, epitope: Array, low: int, high: int, is_loose: bool) -> int:
    """The nearest cell of a stage from `low` to `high` that matches, or -1."""
    centres, top, square = population.centres, population.clock[0].top, 0.0
    dots, axes, count = population.dots, population.axes, 0
    for axis in range(len(epitope)):  # most may be zero, and a branch could not foresee which
        axes[np.uint32(count)] = axis
        count += int(epitope[axis] != 0)
    for lane in lanes(top):
        dots[lane] = 0
    for place in range(count):
        row = axes[place]
        value = epitope[row]
        square += np.float64(value) * np.float64(value)
        for lane in lanes(top):
            dots[lane] += value * centres[row, lane]
    best, least = -1, np.inf
    for index in range(top):
        cell = population.cells[index]
        if low <= cell.stage <= high:
            own, spread, dot = cell.square, cell.spread, np.float64(dots[index])
            distance = square - 2 * dot + own
            is_within = distance <= 3 * spread + own / min(1 + cell.met, 50)
            matches = is_within and is_past_half(population.cells, index, dot)
            # A loose match needs a length from a third to three times that of the cell's epitopes.
            if is_loose and not matches and own + spread < 9 * square < 81 * (own + spread):
                matches = dot >= population.rules[0].kinship * math.sqrt(own * square)
            if matches and distance < least:
                best, least = index, distance
    return best


@uncounted_routine
def stimulate(population: Population, index: int, epitope: Array, item: int) -> None:
    """The cell moves toward the epitope: affinity maturation."""
    centre, cell = population.centres[:, index], population.cells[index]
    slot, now = cell.met, population.clock[0].now
    if slot >= _SAMPLES:  # reservoir sampling
        slot = np.int64(scrambled(np.uint64(slot)) % np.uint64(slot + 1))
    if slot < _SAMPLES:
        cell.samples[slot] = item
    cell.stimulation = strength(population.cells, index, now) + 1
    cell.met, cell.seen = cell.met + 1, now
    share, distance, square = 1 / min(cell.met, _LONGEST_MEAN), 0.0, 0.0
    for axis in range(len(epitope)):
        step = np.float64(epitope[axis]) - np.float64(centre[axis])
        moved = np.float64(centre[axis]) + share * step
        centre[axis] = moved
        distance, square = distance + step * step, square + moved * moved
    cell.spread, cell.square = (1 - share) * (cell.spread + share * distance), square


@uncounted_routine
def new_cell(population: Population, stage: int, origin: int) -> int:
    """The index of a cell that has met nothing yet."""
    _make_room(population, stage >= MEMORY)
    cells, clock, index = population.cells, population.clock[0], 0
    while index < len(cells) - 1 and cells[index].stage != FREE:
        index += 1
    cell, clock.top = cells[index], max(clock.top, index + 1)
    cell.stage, cell.origin, cell.exposed = stage, origin, clock.exposed
    cell.born = cell.seen = clock.now
    cell.met = cell.dose = 0
    cell.stimulation = cell.square = cell.spread = cell.ceiling = 0.0
    for slot in range(_SAMPLES):
        cell.samples[slot] = NO_ITEM
    for axis in range(len(population.centres)):
        population.centres[axis, index] = 0
    return index


@kernel
def teach(
    population: Population, epitopes: Array, scores: Array, items: Array, stage: int, origin: int
) -> None:
    """Lasting cells of this `stage` for these epitopes. An imported cell takes them all; otherwise
    the user has spoken, and cells of the other lasting stage that match are annihilated."""
    index = -1
    low, high = (TOLERANT, TOLERANT) if stage == MEMORY else (IMMATURE, MEMORY)
    for row in range(len(epitopes)):
        if origin != IMPORTED:
            while True:
                rival = best_match(population, epitopes[row], low, high, False)
                if rival < 0:
                    break
                annihilate(population, rival)
            index = best_match(population, epitopes[row], stage, stage, len(epitopes) > 1)
        if index < 0:
            index = new_cell(population, stage, origin)
        stimulate(population, index, epitopes[row], items[row])
    for row in range(0 if origin == IMPORTED else len(epitopes)):
        index = best_match(population, epitopes[row], stage, stage, False)
        if index < 0:  # its cell has moved on, or matched it only loosely
            index = new_cell(population, stage, origin)
            stimulate(population, index, epitopes[row], items[row])
        cell = population.cells[index]
        cell.stimulation += 1000  # a user's word outlasts most else
        cell.ceiling = max(cell.ceiling, scores[row] + _LENIENCE)


@kernel
def remembered(population: Population, epitopes: Array, is_loose: bool, matches: Array) -> None:
    """For each epitope, whether a memory cell matches it."""
    for row in range(len(epitopes)):
        matches[row] = best_match(population, epitopes[row], MEMORY, MEMORY, is_loose) >= 0
