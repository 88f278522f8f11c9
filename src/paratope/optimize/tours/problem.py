"""Tours as a problem for the RECSA loop."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from paratope.immune.recsa import PoolRules
from paratope.optimize.tours import moves
from paratope.optimize.tours.cities import Cities
from paratope.optimize.tours.crossover import interbreed
from paratope.optimize.tours.neighbours import neighbours_of, with_long_edges
from paratope.runtime.arrays import Array

#: By the moves that are allowed, the chance a / D of hypermutation for a good tour.
HYPERMUTATION_SHARES = {"both": 0.5, "hypermutation": np.inf, "editing": 0.0}

#: A diverse population takes a second to found for 10,000 cities. So it is kept for so many cities
#: for each second of the search, within these bounds. Past that, all work goes into the best tour.
_DIVERSE_CITIES_PER_SECOND, _ALWAYS_DIVERSE, _MOST_DIVERSE = 2000, 3000, 20_000
#: Crossover gains more from many rough tours than from a few good ones. So with diversity, chains
#: of reversals try fewer ways, and this share of a new tour's steps pass over the nearest city.
_NARROW_CHAINS, _BROAD_CHAINS = (2, 1, 1), (5, 3, 2)
_DETOUR_SHARE = 0.2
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
        seconds: float = np.inf,
    ) -> None:
        self._cities, self._allowed = cities, allowed
        self._generator, self._mapped, count = generator, mapped, len(cities)
        fields = [("length", float), ("tour", np.int64, count), ("is_awake", bool, count)]
        self._dtype = np.dtype(fields, align=True)
        self._roads, self._usual_edge = neighbours_of(cities)
        self._rough_length = float(self._nearest_first(0, np.zeros(count, bool))["length"])
        #: Smaller gains may be rounding errors, on which a search could go round for ever.
        self.least_gain = 1e-12 * (self._rough_length + np.abs(self._roads.costs).max())
        affordable = _DIVERSE_CITIES_PER_SECOND * seconds
        self._is_diverse = count <= min(max(affordable, _ALWAYS_DIVERSE), _MOST_DIVERSE)
        self._rules = moves.MoveRules(
            may_move=allowed != "editing",
            may_reverse=allowed != "hypermutation",
            breadths=_NARROW_CHAINS if self._is_diverse else _BROAD_CHAINS,
            least_gain=self.least_gain,
            temperature=_TEMPERATURE * self._usual_edge,
            effort=20 * min(count, 100_000) + (2000 if self._is_diverse else 100_000),
        )
        self._newcomers = np.empty(0, self._dtype)

    def rules(self) -> PoolRules:
        balance = HYPERMUTATION_SHARES[self._allowed] * max(0.8 * self._rough_length, 1e-300)
        if not self._is_diverse:
            return PoolRules(2, 2, 4, balance, 0, 0, 1)  # two clones of the best
        return PoolRules(
            population=24,
            pools=24,
            clone_factor=0.65,  # a clone in each of the best five pools
            balance=balance,
            tolerance=self._usual_edge,
            replaced_share=0.5,
            replacement_period=2,
        )

    def random(self, count: int) -> Array:
        starts = self._generator.integers(len(self._cities), size=count).tolist()
        if not self._is_diverse:  # the first generations repair these, as their effort allows
            no_detours = np.zeros(len(self._cities), bool)
            return np.array([self._nearest_first(start, no_detours) for start in starts])
        detours = self._generator.random((count, len(self._cities))) < _DETOUR_SHARE
        self._newcomers = np.array(list(self._mapped(self._newcomer, starts, detours)))
        return self._newcomers.copy()

    def affinity(self, antibodies: Array) -> Array:
        return antibodies["length"].copy()

    def varied(self, clones: Array, by_hypermutation: Array) -> Array:
        """Each clone is disturbed and repaired. Then copies of the clones and of the latest new
        tours interbreed, and their best offspring becomes the clone of the best pool."""
        roads, ends = with_long_edges(self._roads, self._usual_edge, clones["tour"][0])
        clones["is_awake"][:, ends] = True
        turns = self._rules.effort // _LEAST_WORK_OF_A_MOVE
        draws = self._generator.random((len(clones), turns, moves.DRAWS))
        mature = partial(moves.mature, roads, self._rules)
        parts = (clones["tour"], clones["is_awake"], draws, by_hypermutation.tolist())
        clones["length"] -= list(self._mapped(mature, *parts))

        tours = np.concatenate([clones["tour"], self._newcomers["tour"]])
        lengths = np.concatenate([clones["length"], self._newcomers["length"]])
        interbreed(self._roads, tours, lengths, self.least_gain)
        best = lengths.argmin()
        if self._is_diverse and lengths[best] < clones["length"][0]:
            clones["is_awake"][0] = True
        clones["tour"][0], clones["length"][0] = tours[best], lengths[best]
        return clones

    def _newcomer(self, start: int, takes_detour: Array) -> Array:
        """A new tour, improved until no move gains, and not disturbed."""
        antibody = self._nearest_first(start, takes_detour)
        rules, one_turn = self._rules._replace(effort=1 << 62), np.zeros((1, moves.DRAWS))
        tour, is_awake = antibody["tour"], antibody["is_awake"]
        antibody["length"] -= moves.mature(self._roads, rules, tour, is_awake, one_turn, False)
        return antibody

    def _nearest_first(self, start: int, takes_detour: Array) -> Array:
        tour = np.empty(len(self._cities), np.int64)
        length = moves.nearest_first(self._roads, start, takes_detour, tour)
        return np.array((length, tour, True), self._dtype)
