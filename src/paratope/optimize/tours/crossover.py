"""Edge-assembly crossover (Nagata and Kobayashi 2013): a tour takes edges from a donor.

The edges that only one of the two has fall into cycles, along which they belong to each in turn.
Trading the edges of one cycle leaves every city with two, but may split the tour into subtours,
which are joined again as cheaply as their cities' neighbours allow.

Unlike the paper's, this takes every cycle that shortens the tour, and has no measure of diversity:
it works on copies, so the tours that it draws on stay apart anyway.
"""

from typing import NamedTuple

import numpy as np

from paratope.optimize.tours.distances import distance
from paratope.optimize.tours.moves import Roads
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel, uncounted_routine


class _Child(NamedTuple):
    tour: Array
    #: The place of each city in `tour`.
    places: Array
    #: The two cities beside each city. A trade is tried on these, and `tour` follows if it gains.
    links: Array


class _Cycles(NamedTuple):
    #: Cycle after cycle, each from its offset. The edge from an even place to the next is ours.
    cities: Array
    offsets: Array
    #: For each city, its two edges in our tour and in the donor; -1 if shared, or walked already.
    unused: Array
    #: The walk that has yet to close, and for each city its even and its odd place there, or -1.
    walk: Array
    visits: Array


class _Subtours(NamedTuple):
    """A trade cuts the tour into stretches, and its new edges string those into subtours."""

    #: For each stretch in order, its last place, and its subtour.
    cuts: Array
    owners: Array
    #: Stretch s has the ends 2s and 2s + 1. These give the end for each place in the cycle, and the
    #: end that a new edge joins each end to.
    ends: Array
    mates: Array
    #: For each subtour, its number of cities, and one of them.
    sizes: Array
    starts: Array
    #: The cities of the subtour that is being joined, as a list and as a mark for each city.
    members: Array
    is_member: Array
    #: The cities whose links have changed.
    changed: Array


@helper
def _relink(links: Array, city: int, old: int, new: int) -> None:
    links[city, 0 if links[city, 0] == old else 1] = new


@helper
def _onward(links: Array, before: int, city: int) -> int:
    return links[city, 1 if links[city, 0] == before else 0]


@uncounted_routine
def _find_cycles(ours: Array, donor: Array, turn: int, cycles: _Cycles) -> int:
    """Walk along our edges and the donor's in turn, cutting off each cycle as it closes. `turn`
    varies the choice at forks. Returns the number of cycles."""
    cities, offsets, unused, walk, visits = cycles
    for city in range(len(ours)):
        a, b, c, d = ours[city, 0], ours[city, 1], donor[city, 0], donor[city, 1]
        unused[city, 0, 0] = a if a != c and a != d else -1
        unused[city, 0, 1] = b if b != c and b != d else -1
        unused[city, 1, 0] = c if c != a and c != b else -1
        unused[city, 1, 1] = d if d != a and d != b else -1
    count = length = 0
    for start in range(len(ours)):
        walk[0], visits[start, 0] = start, 0
        while length or max(unused[start, 0, 0], unused[start, 0, 1]) >= 0:
            city, side = walk[length], length & 1
            slot = (city + turn) & 1
            slot = slot if unused[city, side, slot] >= 0 else 1 - slot
            other, unused[city, side, slot] = unused[city, side, slot], -1
            unused[other, side, 0 if unused[other, side, 0] == city else 1] = -1
            length += 1
            walk[length], first = other, visits[other, length & 1]
            if first < 0:
                visits[other, length & 1] = length
                continue
            offsets[count + 1] = offsets[count] + length - first
            for step in range(length - first):
                cities[offsets[count] + step] = walk[first + (first & 1) + step]
            for place in range(first + 1, length):
                visits[walk[place], place & 1] = -1
            count, length = count + 1, first
        visits[start, 0] = -1
    return count


@uncounted_routine
def _find_subtours(child: _Child, cycle: Array, subtours: _Subtours) -> int:
    """Those that trading `cycle` makes, from its cuts alone. Returns their number."""
    tour, places, _ = child
    cuts, owners, ends, mates, sizes, starts, _, _, _ = subtours
    stretches = len(cycle) // 2
    for edge in range(stretches):  # sort our edges by place; `owners` has their order for now
        a, b = places[cycle[2 * edge]], places[cycle[2 * edge + 1]]
        cut, slot = min(a, b) if abs(a - b) == 1 else len(tour) - 1, edge
        while slot and cuts[slot - 1] > cut:
            cuts[slot], owners[slot] = cuts[slot - 1], owners[slot - 1]
            slot -= 1
        cuts[slot], owners[slot] = cut, edge
    for stretch in range(stretches):
        last = 2 * owners[stretch] + (cycle[2 * owners[stretch]] != tour[cuts[stretch]])
        ends[last], ends[last ^ 1] = 2 * stretch + 1, (2 * stretch + 2) % len(cycle)
        owners[stretch] = -1
    for place in range(0, len(cycle), 2):
        a, b = ends[place], ends[place - 1 if place else len(cycle) - 1]
        mates[a], mates[b] = b, a
    count = 0
    for first in range(stretches):
        if owners[first] < 0:
            sizes[count], starts[count], end = 0, tour[cuts[first]], 2 * first
            while owners[end // 2] < 0:
                stretch, end = end // 2, mates[end ^ 1]
                before = cuts[stretch - 1] if stretch else cuts[stretches - 1] - len(tour)
                owners[stretch] = count
                sizes[count] += cuts[stretch] - before
            count += 1
    return count


@helper
def _smallest(sizes: Array, count: int) -> int:
    smallest = 0
    for subtour in range(count):
        smallest = subtour if sizes[subtour] < sizes[smallest] else smallest
    return smallest


@uncounted_routine
def _cheapest_join(
    roads: Roads, links: Array, subtours: _Subtours, subtour: int, most: float, joined: Array
) -> float:
    """What it costs to put a-c and b-d for an edge a-b of `subtour` and an edge c-d of another.
    `joined` gets those four cities, unless no join costs less than `most`."""
    rows, metric, near, _ = roads
    members, is_member = subtours.members[: subtours.sizes[subtour]], subtours.is_member
    before, city = -1, subtours.starts[subtour]
    for place in range(len(members)):
        members[place], is_member[city] = city, True
        before, city = city, _onward(links, before, city)
    for a in members:
        for slot in range(near.shape[1]):
            c = near[a, slot]
            if c < 0 or is_member[c]:
                continue
            bridge = distance(rows, metric, a, c)
            for b in (links[a, 0], links[a, 1]):
                opened = bridge - distance(rows, metric, a, b)
                for d in (links[c, 0], links[c, 1]):
                    cost = opened + distance(rows, metric, b, d) - distance(rows, metric, c, d)
                    if cost < most:
                        most, joined[0], joined[1], joined[2], joined[3] = cost, a, b, c, d
    for city in members:
        is_member[city] = False
    return most


@uncounted_routine
def _gain_of(roads: Roads, links: Array, cycle: Array) -> float:
    """Of trading the edges of `cycle`, before any join; 0 if an earlier join has changed one."""
    gain = 0.0
    for place in range(0, len(cycle), 2):
        z, a, b = cycle[place - 1], cycle[place], cycle[place + 1]
        if (links[a, 0] != b and links[a, 1] != b) or links[a, 0] == z or links[a, 1] == z:
            return 0.0
        gain += distance(roads.rows, roads.metric, a, b) - distance(roads.rows, roads.metric, z, a)
    return gain


@uncounted_routine
def _trade(
    roads: Roads, child: _Child, cycle: Array, subtours: _Subtours, least_gain: float
) -> float:
    """Take the donor's edges of `cycle` for ours, if that shortens the tour. Returns the gain."""
    links, changed, gain = child.links, subtours.changed, _gain_of(roads, child.links, cycle)
    if gain <= least_gain:  # joins seldom gain
        return 0.0
    for place in range(len(cycle)):
        changed[place] = cycle[place]
        new = cycle[(place + 1) % len(cycle) if place & 1 else place - 1]
        _relink(links, cycle[place], cycle[place ^ 1], new)
    count, changes = _find_subtours(child, cycle, subtours), len(cycle)
    cuts, owners, sizes = subtours.cuts[: len(cycle) // 2], subtours.owners, subtours.sizes
    for _ in range(count - 1):
        smallest, joined = _smallest(sizes, count), changed[changes : changes + 4]
        cost = _cheapest_join(roads, links, subtours, smallest, gain - least_gain, joined)
        if cost >= gain - least_gain:
            gain = 0.0
            break
        gain, changes = gain - cost, changes + 4
        for corner in range(4):
            _relink(links, joined[corner], joined[corner ^ 1], joined[corner ^ 2])
        stretch = 0
        while stretch < len(cuts) and cuts[stretch] < child.places[joined[2]]:
            stretch += 1
        other = owners[stretch % len(cuts)]
        sizes[other], sizes[smallest] = sizes[other] + sizes[smallest], len(links)
        for stretch in range(len(cuts)):
            owners[stretch] = other if owners[stretch] == smallest else owners[stretch]
    if gain > 0:
        _follow_links(child, changed[:changes])
    else:
        _link_along(child, changed[:changes])
    return gain


@uncounted_routine
def _follow_links(child: _Child, changed: Array) -> None:
    """Put the tour in the order of the links, which differs only between the `changed` cities."""
    tour, places, links = child
    low, high = len(tour), 0
    for city in changed:
        low, high = min(low, places[city]), max(high, places[city])
    before, city = tour[low - 1], tour[low]
    for place in range(low, high + 1):
        tour[place], places[city] = city, place
        before, city = city, _onward(links, before, city)


@uncounted_routine
def _link_along(child: _Child, cities: Array) -> None:
    """Link `cities` to those beside them in the tour."""
    tour, places, links = child
    for city in cities:
        links[city, 0], links[city, 1] = tour[places[city] - 1], tour[places[city] + 1 - len(tour)]


@kernel
def interbreed(roads: Roads, tours: Array, lengths: Array, least_gain: float) -> None:
    """Shorten `tours` and `lengths` in place. In each round, each tour takes from another, until a
    round brings no gain."""
    size, count = tours.shape
    places, links = np.empty((size, count), np.int64), np.empty((size, count, 2), np.int64)
    for member in range(size):
        for place in range(count):
            places[member, tours[member, place]] = place
        _link_along(_Child(tours[member], places[member], links[member]), tours[member])
    # Rows of two arrays, since each allocation takes time to compile.
    long, short = np.empty((5, 2 * count + 1), np.int64), np.empty((5, count), np.int64)
    unused, visits = np.empty((count, 2, 2), np.int64), np.empty((count, 2), np.int64)
    is_member, changed = np.empty(count, np.bool_), np.empty(6 * count, np.int64)
    for city in range(count):
        visits[city, 0], visits[city, 1], is_member[city] = -1, -1, False
    cycles = _Cycles(long[0], long[1], unused, long[2], visits)
    subtours = _Subtours(
        short[0], short[1], long[3], long[4], short[2], short[3], short[4], is_member, changed
    )
    cycles.offsets[0], turn, has_gained = 0, 0, True
    while has_gained:
        turn, has_gained = turn + 1, False
        for member in range(size):
            child = _Child(tours[member], places[member], links[member])
            donor = (member + 1 + (turn - 1) % (size - 1)) % size
            for index in range(_find_cycles(child.links, links[donor], turn, cycles)):
                cycle = cycles.cities[cycles.offsets[index] : cycles.offsets[index + 1]]
                gain = _trade(roads, child, cycle, subtours, least_gain)
                lengths[member] -= gain
                has_gained = has_gained or gain > 0
