"""Tours as a problem for the RECSA loop."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from paratope.immune.recsa import PoolRules
from paratope.optimize.tours import moves
from paratope.optimize.tours.borrowing import borrow
from paratope.optimize.tours.cities import Cities
from paratope.optimize.tours.neighbours import neighbours_of
from paratope.runtime.arrays import Array

#: By the moves that are allowed, the chance a / D of hypermutation for a good tour.
HYPERMUTATION_SHARES = {"both": 0.5, "hypermutation": np.inf, "editing": 0.0}

#: Past so many cities, new tours cannot catch up, and all the work goes into the best one.
_MOST_FOR_DIVERSITY = 3000
_TEMPERATURE = 0.3  # in usual edges
_LEAST_WORK_OF_A_MOVE = 200


class Tours:
    """An antibody is a tour, with its length and the cities that moves have yet to start from."""

    maximises = False
    #: The generations without a gain after which a search with no limit may end.
    patience = 30

    def __init__(
        self,
        cities: Cities,
        allowed: str,
        generator: "np.random.Generator",
        mapped: Callable[..., Iterable[Any]],
    ) -> None:
        self._cities, self._allowed = cities, allowed
        self._generator, self._mapped, count = generator, mapped, len(cities)
        fields = [("length", float), ("tour", np.int64, count), ("is_awake", bool, count)]
        self._dtype = np.dtype(fields, align=True)
        self._neighbours = neighbours_of(cities)
        self._rough_length = float(self._nearest_first(0)["length"])
        #: Smaller gains may be rounding errors, on which a search could go round for ever.
        self.least_gain = 1e-12 * (self._rough_length + np.abs(self._neighbours.costs).max())
        # In candidate edges tried, so that generations repeat exactly and take milliseconds.
        self._effort = 100 * min(count, 1000) + 20 * min(count, 100_000)
        self._is_diverse = count <= _MOST_FOR_DIVERSITY
        self._newcomers = np.empty(0, self._dtype)

    def rules(self) -> PoolRules:
        balance = HYPERMUTATION_SHARES[self._allowed] * max(0.8 * self._rough_length, 1e-300)
        if self._is_diverse:  # a clone in each of the best four pools, and two new tours
            return PoolRules(8, 8, 1.2, balance, self._neighbours.usual_edge, 0.25, 1)
        return PoolRules(2, 2, 4, balance, 0, 0, 1)  # two clones of the best

    def random(self, count: int) -> Array:
        starts = self._generator.integers(len(self._cities), size=count).tolist()
        antibodies = np.array(list(map(self._nearest_first, starts)), self._dtype)
        if self._is_diverse:
            by_hypermutation = np.full(count, self._allowed != "editing")
            self._mature(antibodies, by_hypermutation, 2 * self._effort)
            self._newcomers = antibodies.copy()
        return antibodies

    def affinity(self, antibodies: Array) -> Array:
        return antibodies["length"].copy()

    def varied(self, clones: Array, by_hypermutation: Array) -> Array:
        """The best pool's clone also borrows from all the others, which stay apart from it."""
        self._mature(clones, by_hypermutation, self._effort)
        for donor in (*self._newcomers, *clones[1:]):
            pair = np.array([clones[0], donor], self._dtype)
            taker, giver = pair[pair["length"].argsort(kind="stable")]
            tours = (taker["tour"], giver["tour"])
            taker["length"] -= borrow(*self._cities.space, *tours, self.least_gain)
            clones[0] = taker
        return clones

    def _mature(self, antibodies: Array, by_hypermutation: Array, effort: int) -> None:
        shape = (len(antibodies), effort // _LEAST_WORK_OF_A_MOVE, moves.DRAWS)
        draws, neighbours = self._generator.random(shape), self._neighbours
        allowed = (self._allowed != "editing", self._allowed != "hypermutation")

        def mature(index: int) -> float:
            tour, is_awake = antibodies["tour"][index], antibodies["is_awake"][index]
            near, costs, far_ends = neighbours.for_tour(self._cities, tour)
            is_awake[far_ends] = True
            return moves.mature(
                *(moves.Roads(*self._cities.space, near, costs), tour, is_awake, draws[index]),
                *(bool(by_hypermutation[index]), *allowed, self.least_gain),
                *(_TEMPERATURE * neighbours.usual_edge, effort),
            )

        antibodies["length"] -= list(self._mapped(mature, range(len(antibodies))))

    def _nearest_first(self, start: int) -> Array:
        cities, tour = self._cities, np.empty(len(self._cities), np.int64)
        moves.nearest_first(*cities.space, self._neighbours.cities, start, tour)
        return np.array((cities.between(tour, np.roll(tour, 1)).sum(), tour, True), self._dtype)
