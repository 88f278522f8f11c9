"""Tours as Gao's RECSA evolves them: from random ones, by one blind move for each clone."""

import numpy as np

from paratope.immune.recsa import PoolRules
from paratope.optimize.tours.cities import Cities, check_count
from paratope.optimize.tours.neighbours import neighbours_of
from paratope.optimize.tours.problem import HYPERMUTATION_SHARES
from paratope.runtime.arrays import Array

_MOST_CITIES = 10_000


class PlainTours:
    """Hypermutation swaps two cities, and receptor editing reverses the stretch between them."""

    maximises = False

    def __init__(self, cities: Cities, allowed: str, generator: "np.random.Generator") -> None:
        check_count(count := len(cities), _MOST_CITIES)
        self._cities, self._allowed, self._generator = cities, allowed, generator
        self._dtype = np.dtype([("tour", np.int64, count)])
        self._usual_edge = max(neighbours_of(cities)[1], 1e-300)
        self.least_gain = 1e-12 * count * self._usual_edge
        #: The generations in which the best pool tries each move about twice.
        self.patience = max(count**2 // 20, 100)

    def rules(self) -> PoolRules:
        balance = HYPERMUTATION_SHARES[self._allowed] * len(self._cities) * self._usual_edge
        return PoolRules(50, 8, 24, balance, self._usual_edge / 4, 0.125, 100)

    def random(self, count: int) -> Array:
        antibodies = np.empty(count, self._dtype)
        antibodies["tour"] = self._generator.random((count, len(self._cities))).argsort(axis=1)
        return antibodies

    def affinity(self, antibodies: Array) -> Array:
        tours = antibodies["tour"]
        legs = self._cities.between(tours.flatten(), np.roll(tours, -1, axis=1).ravel())
        return legs.reshape(tours.shape).sum(axis=1)

    def varied(self, clones: Array, by_hypermutation: Array) -> Array:
        places = np.arange(len(self._cities))
        low, high = np.sort(self._generator.integers(len(places), size=(2, len(clones), 1)), axis=0)
        ends, stretch = (places == low) | (places == high), (places >= low) & (places <= high)
        is_moved = np.where(by_hypermutation[:, None], ends, stretch)
        sources = np.where(is_moved, low + high - places, places)
        clones["tour"] = np.take_along_axis(clones["tour"], sources, axis=1)
        return clones
