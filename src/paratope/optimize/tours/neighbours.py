"""The few neighbours that moves may join a city to, chosen by alpha-nearness (Helsgaun 2000).

Each city gets a toll on its edges, which changes no tour's rank. Tolls rise where the minimum
spanning tree branches and fall where it ends, until it looks like a tour (Held and Karp 1971). An
edge's alpha is how much longer that tree must be to hold it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from paratope.optimize.tours.cities import Cities
from paratope.optimize.tours.distances import MATRIX, distance
from paratope.optimize.tours.moves import NEIGHBOURS, Roads
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import helper, kernel
from paratope.runtime.parallel import chunks

#: A city is offered its nearest few, and then a few from each of ever thinner samples.
_NEAREST, _THINNING, _FROM_EACH_SAMPLE = 24, 4, 4
#: So many of those get an alpha. Past the first few, a city is dropped if it lies behind a chosen
#: one, that is, if it is nearer to it than this share of its own distance.
_CONSIDERED, _ALWAYS_KEPT, _BEHIND = 14, 6, 0.6
#: Rounds of adjusting the tolls, and a limit on rounds times cities.
_TOLL_ROUNDS, _MOST_TOLL_WORK = 60, 600_000
#: The most steps along the tree for one alpha.
_LONGEST_WALK = 1000
#: An edge is long at so many usual edges. The ends of the longest get further neighbours.
_LONG, _MOST_LONG_EDGES, _FAR_NEIGHBOURS = 8, 150, 8


class _Graph(NamedTuple):
    """The edges worth considering. Those of a city start at its offset."""

    offsets: Array
    others: Array
    lengths: Array


def neighbours_of(cities: Cities) -> tuple[Roads, float]:
    """Each city's neighbours, and the usual edge: the mean length of those of the tree."""
    count = len(cities)
    owners, others, lengths = _edges(cities)
    graph = _Graph(offsets_of(np.bincount(owners, minlength=count)), others, lengths)
    tolls, trend, costs = np.zeros(count), np.zeros(count), np.empty(count)
    parents, depths = np.empty(count, np.int64), np.empty(count, np.int64)
    _spanning_tree(graph, tolls, parents, depths, costs)
    usual_edge = float(costs.mean())
    own_edge = np.sqrt(usual_edge * lengths[graph.offsets[:-1] + np.diff(graph.offsets) // 4])
    for step in np.geomspace(0.3, 0.01, min(_TOLL_ROUNDS, _MOST_TOLL_WORK // count)):
        is_child = parents >= 0
        trend = 0.3 * trend + 0.7 * (np.bincount(parents[is_child], minlength=count) + is_child - 2)
        tolls += step * own_edge * trend
        _spanning_tree(graph, tolls, parents, depths, costs)
    near = np.full((count, NEIGHBOURS), -1)
    near_costs = np.zeros((count, NEIGHBOURS + 1))
    _choose_by_alpha(graph, tolls, parents, depths, costs, near, near_costs)
    near_costs[:, -1] = tolls
    return Roads(*cities.space, near, near_costs), usual_edge


def with_long_edges(roads: Roads, usual_edge: float, tour: Array) -> tuple[Roads, Array]:
    """`roads`, with the ends of the tour's long edges as neighbours of each other; and those ends.

    Where a tour enters a cluster is known only from the tour.
    """
    cities = Cities(roads.rows, roads.metric)
    legs = cities.between(tour, np.roll(tour, -1))
    long = np.flatnonzero(legs > _LONG * usual_edge)
    long = long[np.argsort(-legs[long], kind="stable")[:_MOST_LONG_EDGES]]
    if len(long) < 3:
        return roads, long[:0]
    ends, tolls = np.unique(tour[np.append(long, long + 1) % len(tour)]), roads.costs[:, -1]
    pairs = np.repeat(ends, len(ends)), np.tile(ends, len(ends))
    gaps = cities.between(*pairs).reshape(len(ends), -1)
    gaps[(gaps < _LONG * usual_edge / 2) | np.eye(len(ends), dtype=bool)] = np.inf
    others = np.hstack([roads.near[ends], pairs[1].reshape(gaps.shape)])
    all_costs = np.hstack([roads.costs[ends, :-1], gaps + tolls[ends] + tolls[ends, None]])
    all_costs[others < 0] = np.inf
    order = np.argsort(all_costs, kind="stable")[:, : NEIGHBOURS + _FAR_NEIGHBOURS]
    near = np.full((len(tour), order.shape[1]), -1)
    costs = np.empty((len(tour), order.shape[1] + 1))
    near[:, :NEIGHBOURS], costs[:, :NEIGHBOURS] = roads.near, roads.costs[:, :-1]
    costs[ends, :-1], costs[:, -1] = np.take_along_axis(all_costs, order, 1), tolls
    near[ends] = np.where(costs[ends, :-1] < np.inf, np.take_along_axis(others, order, 1), -1)
    return roads._replace(near=near, costs=costs), ends


def _edges(cities: Cities) -> tuple[Array, Array, Array]:
    """The edges worth considering, both ways round, sorted by their first city.

    Nearest cities alone would never join two clusters, so ever thinner samples offer theirs.
    """
    count, finders = len(cities), list[Callable[[slice], Array]]()
    sample = np.random.default_rng(0).permutation(count)
    while len(sample):
        finders.append(_nearest_among(cities, sample, _FROM_EACH_SAMPLE if finders else _NEAREST))
        sample = sample[: len(sample) // _THINNING]
    chosen = np.full((count, _CONSIDERED), -1)
    for part in chunks(count, 1 << (8 if cities.metric == MATRIX else 14)):
        offered = np.hstack([find(part) for find in finders])
        _spread_out(*cities.space, part.start, offered, chosen[part])
    owners, slots = np.nonzero(chosen >= 0)
    others = chosen[owners, slots]
    keys = np.sort(np.concatenate([owners * count + others, others * count + owners]))
    owners, others = np.divmod(keys[np.diff(keys, prepend=-1) > 0], count)
    return owners, others, cities.between(owners, others)


def _nearest_among(cities: Cities, sample: Array, count: int) -> Callable[[slice], Array]:
    """A function that gives, for each of a range of cities, the nearest `count` of `sample`."""
    count = min(count, len(sample))
    if cities.metric == MATRIX:
        return lambda part: sample[cities.rows[part, sample].argpartition(count - 1)[:, :count]]

    tree = KDTree(cities.rows[sample])
    return lambda part: sample[tree.query(cities.rows[part], range(1, count + 1))[1]]


@kernel
def _spread_out(rows: Array, metric: int, first: int, offered: Array, chosen: Array) -> None:
    """For each city from `first` on, the nearest few that are offered, and then those that do not
    lie behind one already chosen."""
    distances = np.empty(offered.shape[1])
    for row in range(len(offered)):
        for slot in range(len(distances)):
            city, other = first + row, offered[row, slot]
            distances[slot] = np.inf if other == city else distance(rows, metric, city, other)
        count = 0
        while count < chosen.shape[1]:
            best = 0
            for slot in range(len(distances)):
                best = slot if distances[slot] < distances[best] else best
            other, gap = offered[row, best], distances[best]
            if gap == np.inf:
                break
            chosen[row, count] = other
            count += 1
            for slot in range(len(distances)):
                if offered[row, slot] == other:
                    distances[slot] = np.inf
                elif distances[slot] < np.inf and count >= _ALWAYS_KEPT:
                    for known in range(0 if count == _ALWAYS_KEPT else count - 1, count):
                        detour = distance(rows, metric, chosen[row, known], offered[row, slot])
                        if detour < _BEHIND * distances[slot]:
                            distances[slot] = np.inf
                            break


@helper
def _settle(heap: Array, slots: Array, costs: Array, size: int, slot: int, city: int) -> None:
    """Put `city` in the heap, up or down from `slot`."""
    while slot and costs[heap[(slot - 1) // 2]] > costs[city]:
        heap[slot] = heap[(slot - 1) // 2]
        slots[heap[slot]], slot = slot, (slot - 1) // 2
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        child += child + 1 < size and costs[heap[child + 1]] < costs[heap[child]]
        if costs[heap[child]] >= costs[city]:
            break
        heap[slot] = heap[child]
        slots[heap[slot]], slot = slot, child
    heap[slot], slots[city] = city, slot


@kernel
def _spanning_tree(
    graph: _Graph, tolls: Array, parents: Array, depths: Array, costs: Array
) -> None:
    """Prim's algorithm. `costs` gets that of each city's edge to its parent."""
    offsets, others, lengths = graph
    count = len(tolls)
    heap, slots = np.empty(count, np.int64), np.empty(count, np.int64)
    for city in range(count):
        slots[city], depths[city], costs[city] = -1, -1, np.inf
    for root in range(count):
        size = 1 if depths[root] < 0 else 0
        if size:
            heap[0], slots[root], parents[root], costs[root] = root, 0, -1, 0.0
        while size:
            city, size = heap[0], size - 1
            _settle(heap, slots, costs, size, slots[city], heap[size])
            depths[city] = 0 if city == root else depths[parents[city]] + 1
            for edge in range(offsets[city], offsets[city + 1]):
                other = others[edge]
                cost = lengths[edge] + tolls[city] + tolls[other]
                if cost < costs[other] and depths[other] < 0:
                    if slots[other] < 0:
                        slots[other], size = size, size + 1
                    parents[other], costs[other] = city, cost
                    _settle(heap, slots, costs, size, slots[other], other)


@kernel
def _choose_by_alpha(
    graph: _Graph,
    tolls: Array,
    parents: Array,
    depths: Array,
    costs: Array,
    near: Array,
    near_costs: Array,
) -> None:
    """Fill `near` with each city's edges of least alpha, in order of their costs."""
    offsets, others, lengths = graph
    alphas = np.empty(len(others))
    for city in range(len(near)):
        for edge in range(offsets[city], offsets[city + 1]):
            a, b, dearest = city, others[edge], -np.inf
            for _ in range(_LONGEST_WALK):  # along the tree, from both ends
                if depths[a] < depths[b]:
                    a, b = b, a
                if a == b:
                    break
                a, dearest = parents[a], max(dearest, costs[a])
            alphas[edge] = lengths[edge] + tolls[city] + tolls[others[edge]] - dearest
        for count in range(min(near.shape[1], offsets[city + 1] - offsets[city])):
            best = offsets[city]
            for edge in range(offsets[city], offsets[city + 1]):
                best = edge if alphas[edge] < alphas[best] else best
            alphas[best], slot = np.inf, count
            cost = lengths[best] + tolls[city] + tolls[others[best]]
            while slot and near_costs[city, slot - 1] > cost:
                near[city, slot] = near[city, slot - 1]
                near_costs[city, slot] = near_costs[city, slot - 1]
                slot -= 1
            near[city, slot], near_costs[city, slot] = others[best], cost
