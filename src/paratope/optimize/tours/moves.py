"""Moves on a tour: an array of cities, with `places` as its inverse.

Receptor editing reverses stretches, and hypermutation moves them. A clone gets a random move, which
wakes the cities that it touches, and then improving moves from each city that is awake.
"""

import math
from typing import NamedTuple

import numpy as np

from paratope.optimize.tours.distances import distance
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel, uncounted_routine

NEIGHBOURS = 5
#: Uniform numbers for one random move: 5 for its cuts, then one to accept it and one for its reach.
DRAWS = 7

#: The most steps among neighbours from one cut of a random move to the next.
_WALK = 16
#: This share of random moves cut at long edges instead, each up to so many places ahead.
_FAR_SHARE, _FARTHEST = 0.05, 500
#: The most reversals in a chain.
_DEPTH = 12
#: How many rows each way a new tour looks for a city, when none of the neighbours is left.
_ROWS_SEARCHED = 500
# Of a random move, as places in `cuts`: the last city before each cut, then the first after each.
_REVERSALS = ((0, 4, 1, 5), (4, 5, 2, 6), (5, 6, 3, 7), (0, 1, 6, 7))
# At the end of `queue`: its first city and its length, the work done, and the places that changed.
_HEAD, _LENGTH, _WORK, _CHANGED_FROM, _CHANGED_TO = -1, -2, -3, -4, -5


class Roads(NamedTuple):
    """How to measure, as in `Cities`, and which cities a move may join."""

    rows: Array
    metric: int
    #: For each city a few others, cheapest first and -1 past the last.
    near: Array
    #: The costs of those edges, tolls included; the last column has the city's own toll.
    costs: Array


class MoveRules(NamedTuple):
    #: Whether repairs may move stretches, and whether they may reverse them.
    may_move: bool
    may_reverse: bool
    #: How many ways each of the first steps of a chain tries. Later steps try one.
    breadths: tuple[int, int, int]
    least_gain: float
    #: A repaired tour that is longer is kept with the chance exp(gain / temperature).
    temperature: float
    #: In candidate edges tried, and not in time, so that a search repeats exactly.
    effort: int


class _Clone(NamedTuple):
    tour: Array
    places: Array
    #: A ring of the cities that are awake.
    queue: Array
    is_awake: Array


@helper
def _cost(rows: Array, metric: int, costs: Array, a: int, b: int) -> float:
    return distance(rows, metric, a, b) + costs[a, -1] + costs[b, -1]


@kernel
def nearest_first(roads: Roads, start: int, takes_detour: Array, tour: Array) -> float:
    """From `start`, on to the nearest city that is left: a neighbour, or one in a close row. A city
    that `takes_detour` passes over one neighbour if it can. Returns the tour's length."""
    rows, metric, near, _ = roads
    count, city, length = len(tour), start, 0.0
    links, is_left = np.empty((2, count), np.int64), np.empty(count, np.bool_)
    for other in range(count):
        links[0, other], links[1, other] = (other + count - 1) % count, (other + 1) % count
        is_left[other] = True
    for place in range(count):
        tour[place], is_left[city] = city, False
        links[1, links[0, city]], links[0, links[1, city]] = links[1, city], links[0, city]
        best, least, wanted = -1, np.inf, 2 if takes_detour[city] else 1
        for slot in range(near.shape[1]):
            if wanted and near[city, slot] >= 0 and is_left[near[city, slot]]:
                best, wanted = near[city, slot], wanted - 1
        for way in range(2 if best < 0 else 0):
            other = city
            for _ in range(min(count - place - 1, _ROWS_SEARCHED)):
                other = links[way, other]
                gap = distance(rows, metric, city, other)
                if gap < least:
                    best, least = other, gap
        length += distance(rows, metric, city, start if best < 0 else best)
        city = best
    return length


@helper
def _at(tour: Array, place: int) -> int:
    """The city at a place that is at most one lap off."""
    return tour[place - len(tour) if place >= len(tour) else place]


@helper
def _wrapped(place: int, count: int) -> int:
    """``place % count`` for a place that is at most one lap off, without dividing."""
    return place + count if place < 0 else place - count if place >= count else place


@helper
def _wake(queue: Array, is_awake: Array, city: int) -> None:
    if not is_awake[city]:
        is_awake[city] = True
        queue[_wrapped(queue[_HEAD] + queue[_LENGTH], len(is_awake))] = city
        queue[_LENGTH] += 1


@uncounted_routine
def _reverse(clone: _Clone, a: int, b: int, c: int, d: int) -> None:
    """Replace the edges a-b and c-d, which point the same way, with a-c and b-d."""
    tour, places, queue, is_awake = clone
    count = len(tour)
    is_forward = _at(tour, places[a] + 1) == b
    low, high = (places[b], places[c]) if is_forward else (places[c], places[b])
    size = _wrapped(high - low, count) + 1
    if 2 * size > count:  # reversing the rest gives the same tour
        low, high, size = _wrapped(high + 1, count), _wrapped(low - 1, count), count - size
    queue[_CHANGED_FROM] = min(queue[_CHANGED_FROM], low if low <= high else 0)
    queue[_CHANGED_TO] = max(queue[_CHANGED_TO], high + 1 if low <= high else count)
    for _ in range(size // 2):
        first, last = tour[low], tour[high]
        tour[low], tour[high], places[last], places[first] = last, first, low, high
        low, high = _wrapped(low + 1, count), _wrapped(high - 1, count)
    queue[_WORK] += size // 32
    for city in (a, b, c, d):
        _wake(queue, is_awake, city)


@uncounted_routine
def _chain_reversals(
    roads: Roads, rules: MoveRules, clone: _Clone, steps: Array, gains: Array, base: int, way: int
) -> float:
    """Lin and Kernighan's (1973) chain from the edge that leaves `base`. Returns what it gained.

    Without that edge the tour is a path, and each step reverses the start of it. So a city's rank
    on the path follows from the lengths reversed, and the tour changes only once a chain has won.
    """
    rows, metric, near, costs = roads
    tour, places, queue, _ = clone
    count, origin = len(tour), _wrapped(places[base] + way, len(tour))
    # For each step: the path's free end, the city joined to it, its rank, and the tries so far.
    ends, joined, ranks, tried, tries = steps[0], steps[1], steps[2], steps[3], steps[4]
    ends[0], tried[0], tries[0] = tour[origin], 0, 0
    gains[0] = _cost(rows, metric, costs, base, ends[0])
    depth, best_depth, best_gain = 0, 0, rules.least_gain
    while depth >= 0:
        end, chosen, most = ends[depth], -1, -np.inf
        breadth = rules.breadths[depth] if depth < len(rules.breadths) else 1
        for slot in range(near.shape[1] if depth < _DEPTH and tries[depth] < breadth else 0):
            other = near[end, slot]
            if other < 0 or costs[end, slot] >= gains[depth]:
                break
            if tried[depth] >> slot & 1 or other == base:
                continue
            rank = _wrapped((places[other] - origin) * way, count)
            for step in range(depth):
                rank = ranks[step] - 1 - rank if rank < ranks[step] else rank
            before = rank - 1
            for step in range(depth - 1, -1, -1):
                before = ranks[step] - 1 - before if before < ranks[step] else before
            freed = _at(tour, origin + way * before)
            is_allowed = rank > 1
            for step in range(depth):  # an edge that the chain added stays
                if (other == joined[step] and freed == ends[step]) or (
                    other == ends[step] and freed == joined[step]
                ):
                    is_allowed = False
            queue[_WORK] += 1
            gain = _cost(rows, metric, costs, other, freed) - costs[end, slot]
            if is_allowed and gain > most:
                chosen, most = slot, gain
                joined[depth], ranks[depth], ends[depth + 1] = other, rank, freed
        if chosen < 0:
            if best_depth:
                break
            depth -= 1
            continue
        tried[depth], tries[depth] = tried[depth] | 1 << chosen, tries[depth] + 1
        depth += 1
        gains[depth], tried[depth], tries[depth] = gains[depth - 1] + most, 0, 0
        gain = gains[depth] - _cost(rows, metric, costs, ends[depth], base)
        if gain > best_gain:
            best_depth, best_gain = depth, gain
    for step in range(best_depth):
        _reverse(clone, base, ends[step], ends[step + 1], joined[step])
    return best_gain if best_depth else 0.0


@uncounted_routine
def _move_stretch(roads: Roads, clone: _Clone, a: int, way: int, least_gain: float) -> float:
    """Or's (1976) move, for any length: in a b..e f..c d, the stretches b..e and f..c trade places,
    or each turns round where it is. Returns what it gained."""
    rows, metric, near, costs = roads
    tour, places, queue, _ = clone
    count, b = len(tour), _at(tour, places[a] + way)
    first_gain = _cost(rows, metric, costs, a, b)
    for slot in range(near.shape[1]):
        c = near[b, slot]
        if c < 0 or costs[b, slot] >= first_gain:
            break
        d, last = _at(tour, places[c] + way), _wrapped((places[c] - places[b]) * way, count)
        if c == a or last < 2:
            continue
        second_gain = first_gain - costs[b, slot] + _cost(rows, metric, costs, c, d)
        for other_slot in range(near.shape[1]):
            joined = near[d, other_slot]
            if joined < 0 or costs[d, other_slot] >= second_gain:
                break
            rank = _wrapped((places[joined] - places[b]) * way, count)
            queue[_WORK] += 1
            for side in (1, -1):
                if rank > last or not 0 <= rank + side <= last:
                    continue
                freed = _at(tour, places[joined] + way * side)
                gain = (
                    second_gain - costs[d, other_slot] + _cost(rows, metric, costs, joined, freed)
                )
                gain -= _cost(rows, metric, costs, freed, a)
                if gain > least_gain:
                    e, f = (joined, freed) if side == 1 else (freed, joined)
                    _reverse(clone, a, b, e, f)
                    _reverse(clone, b, f, c, d)
                    if side == 1:
                        _reverse(clone, a, e, f, d)
                    return gain
    return 0.0


@uncounted_routine
def _disturb(
    roads: Roads, clone: _Clone, cuts: Array, draws: Array, by_hypermutation: bool
) -> float:
    """Cut the tour after four cities near each other. Of the three stretches between the cuts, the
    outer two trade places, or all turn round. Returns what it gained, which is seldom positive."""
    rows, metric, near, _ = roads
    tour, places = clone.tour, clone.places
    city, is_far = int(draws[0] * len(tour)), draws[6] < _FAR_SHARE
    for cut in range(4):
        bits = int(draws[cut + 1] * 2.0**52)
        for _ in range(0 if is_far else 1 + (bits >> 44) % _WALK):  # a random walk among neighbours
            other = near[city, bits % NEIGHBOURS]
            city, bits = city if other < 0 else other, bits // NEIGHBOURS
        if is_far:  # the longest of the edges ahead, which may lead between clusters
            start, longest = places[city] + 1, -1.0
            for place in range(start, start + 1 + bits % min(len(tour) // 3, _FARTHEST)):
                last = _at(tour, place)
                gap = distance(rows, metric, last, _at(tour, places[last] + 1))
                if gap > longest:
                    city, longest = last, gap
        slot = cut
        while slot and cuts[slot - 1] > places[city]:
            cuts[slot] = cuts[slot - 1]
            slot -= 1
        cuts[slot] = places[city]
    if cuts[0] == cuts[1] or cuts[1] == cuts[2] or cuts[2] == cuts[3]:
        return 0.0
    for cut in range(4):
        cuts[4 + cut], cuts[cut] = _at(tour, cuts[cut] + 1), tour[cuts[cut]]
    gain = 0.0
    for reversal in range(4 if by_hypermutation else 3):
        a, b, c, d = _REVERSALS[reversal]
        gain += distance(rows, metric, cuts[a], cuts[b]) + distance(rows, metric, cuts[c], cuts[d])
        gain -= distance(rows, metric, cuts[a], cuts[c]) + distance(rows, metric, cuts[b], cuts[d])
        _reverse(clone, cuts[a], cuts[b], cuts[c], cuts[d])
    return gain


@helper
def _copy(source: Array, target: Array) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@kernel
def mature(
    roads: Roads,
    rules: MoveRules,
    tour: Array,
    is_awake: Array,
    draws: Array,
    by_hypermutation: bool,
) -> float:
    """Improve the tour in place until the effort or the rows of `draws` are spent; return the gain.

    The first turn only repairs. Each later one makes a random move and repairs it. The tour ends as
    the shortest of any turn.
    """
    count = len(tour)
    places, queue = np.empty(count, np.int64), np.zeros(count + 5, np.int64)
    kept, best = np.empty(count, np.int64), np.empty(count, np.int64)
    steps, gains = np.empty((5, _DEPTH + 1), np.int64), np.empty(_DEPTH + 1)
    clone, cuts = _Clone(tour, places, queue, is_awake), np.empty(8, np.int64)
    for place in range(count):
        places[tour[place]] = place
    for city in range(count):
        if is_awake[city]:
            queue[queue[_LENGTH]] = city
            queue[_LENGTH] += 1
    total = best_total = 0.0
    _copy(tour, kept)
    for turn in range(len(draws)):
        gain = _disturb(roads, clone, cuts, draws[turn], by_hypermutation) if turn else 0.0
        while queue[_LENGTH] and (turn or queue[_WORK] < rules.effort):
            city = queue[queue[_HEAD]]
            queue[_HEAD], queue[_LENGTH] = _wrapped(queue[_HEAD] + 1, count), queue[_LENGTH] - 1
            is_awake[city] = False
            for way in (1, -1):
                if rules.may_move:
                    gain += _move_stretch(roads, clone, city, way, rules.least_gain)
                if rules.may_reverse:
                    gain += _chain_reversals(roads, rules, clone, steps, gains, city, way)
        low, high = queue[_CHANGED_FROM], queue[_CHANGED_TO]
        if turn and gain < rules.temperature * math.log(1 - draws[turn, 5]):
            for place in range(low, high):
                tour[place], places[kept[place]] = kept[place], place
        else:
            if gain < 0 and total == best_total:
                _copy(kept, best)
            _copy(tour[low:high], kept[low:high])
            total += gain
            best_total = max(best_total, total)
        queue[_CHANGED_FROM], queue[_CHANGED_TO] = count, 0
        queue[_WORK] += max(high - low, 0) // 64
        if queue[_WORK] >= rules.effort:
            break
    if total < best_total:
        _copy(best, tour)
    return best_total
