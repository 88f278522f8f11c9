"""A tour takes over the parts in which another is shorter."""

import numpy as np

from paratope.optimize.tours.distances import distance
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel, routine


@helper
def _root(parents: Array, city: int) -> int:
    while parents[city] != city:
        parents[city] = parents[parents[city]]
        city = parents[city]
    return city


@routine
def _walk(links: Array, regions: Array, is_taken: Array, tour: Array) -> bool:
    """Follow the donor's links in regions that are taken, and ours elsewhere. Is it one tour?"""
    before, city = -1, 0
    for place in range(len(tour)):
        if place and city == 0:
            return False
        tour[place], source = city, int(is_taken[regions[city]])
        first, second = links[source, city, 0], links[source, city, 1]
        before, city = city, int(second if first == before else first)
    return True


@kernel
def borrow(rows: Array, metric: int, tour: Array, donor: Array, least_gain: float) -> float:
    """Take over each region in which `donor` differs and is shorter; return the gain.

    A region is a connected set of the edges that only one tour has, as in partition crossover
    (Whitley, Hains and Howe 2009).
    """
    count = len(tour)
    links, regions = np.empty((2, count, 2), np.int64), np.empty(count, np.int64)
    for place in range(count):
        regions[place] = place
        links[0, tour[place], 0], links[0, tour[place - 1], 1] = tour[place - 1], tour[place]
        links[1, donor[place], 0], links[1, donor[place - 1], 1] = donor[place - 1], donor[place]
    shares, gains, is_taken = np.zeros(count), np.zeros(count), np.zeros(count, np.bool_)
    for source in range(2):
        for city in range(count):
            other = links[source, city, 1]
            if other != links[1 - source, city, 0] and other != links[1 - source, city, 1]:
                regions[_root(regions, city)] = _root(regions, other)
                shares[city] += (1 - 2 * source) * distance(rows, metric, city, other)
    for city in range(count):
        regions[city] = _root(regions, city)
        gains[regions[city]] += shares[city]
    total = 0.0
    for region in range(count):
        if gains[region] > least_gain:
            is_taken[region] = True
            is_taken[region] = _walk(links, regions, is_taken, tour)
            total += gains[region] if is_taken[region] else 0.0
    _walk(links, regions, is_taken, tour)
    return total
