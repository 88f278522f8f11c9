"""The ten steps of RECSA, clonal selection with receptor editing (Gao; Ichimura and Kamada 2012).

The loop knows nothing of what an antibody is: it is a row of an array; a `Problem` does the rest.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from paratope.runtime.arrays import Array


class Variation(Protocol):
    #: Whether a higher affinity D is better, as for a count of samples and not for a tour's length.
    maximises: bool

    def random(self, count: int) -> Array: ...

    def varied(self, clones: Array, by_hypermutation: Array) -> Array:
        """Each clone after hypermutation or else receptor editing; may change them in place."""


class Problem(Variation, Protocol):
    def affinity(self, antibodies: Array) -> Array: ...


class PoolRules(NamedTuple):
    """The paper's m, n, Q, a, alpha, beta and t. `balance` and `tolerance` are in units of D."""

    population: int
    pools: int
    clone_factor: float
    balance: float
    tolerance: float
    replaced_share: float
    replacement_period: int
    #: Where D counts from in equation 2, which needs it positive.
    origin: float = 0.0


class Pools:
    """The loop, a step at a time: `ask` for antibodies, then `tell` their affinities."""

    def __init__(
        self, problem: Variation, rules: PoolRules, generator: "np.random.Generator"
    ) -> None:
        self.rules, self._problem, self._generator = rules, problem, generator
        self._sign, pools = 1 if problem.maximises else -1, rules.pools
        # Equation 1. Pool 1 is the best, though the paper says ascending; the last gets no clones.
        shares = (pools - np.arange(1, pools + 1)) / pools
        counts = np.floor(shares * rules.clone_factor + 0.5).astype(int)
        self._owners = np.repeat(np.arange(pools), counts)
        self._firsts = (np.cumsum(counts) - counts)[counts > 0]
        self._cloned = np.flatnonzero(counts)
        self._replaced = min(round(rules.replaced_share * pools), pools - 1)
        self.elites: Array = np.empty((0, 0))
        self.affinities: Array = np.empty(0)
        self.generation, self.turn = 0, "founders"

    def ask(self) -> Array:
        rules = self.rules
        if self.turn != "clones":
            is_first = self.turn == "founders"
            return self._problem.random(rules.population if is_first else self._replaced)
        # Equations 2 and 3: hypermutation has the chance a / D, which is clamped to 1.
        draws = self._generator.random(len(self._owners))
        by_hypermutation = draws * (self.affinities[self._owners] - rules.origin) < rules.balance
        return self._problem.varied(self.elites[self._owners], by_hypermutation)

    def tell(self, antibodies: Array, affinities: Array) -> None:
        turn, self.turn = self.turn, "clones"
        if turn == "newcomers":
            self.elites[-self._replaced :] = antibodies
            self.affinities[-self._replaced :] = affinities
            return
        if turn == "founders":
            self.elites, self.affinities = antibodies, affinities
        else:
            self._select(antibodies, affinities)
            self.generation += 1
            if self._replaced and self.generation % self.rules.replacement_period == 0:
                self.turn = "newcomers"
        order = np.argsort(-self._sign * self.affinities, kind="stable")[: self.rules.pools]
        self.elites, self.affinities = self.elites[order], self.affinities[order]

    def _select(self, clones: Array, affinities: Array) -> None:
        sign, cloned = self._sign, self._cloned
        fittest = np.lexsort((-sign * affinities, self._owners))[self._firsts]  # equation 4
        gains = sign * (affinities[fittest] - self.affinities[cloned])
        # A worse clone is taken with the chance exp(gain / alpha), except in the best pool.
        draws = self._generator.exponential(size=len(cloned))
        is_taken = gains > -self.rules.tolerance * draws * (cloned > 0)
        self.elites[cloned[is_taken]] = clones[fittest[is_taken]]
        self.affinities[cloned[is_taken]] = affinities[fittest[is_taken]]


def generations(
    problem: Problem, rules: PoolRules, generator: "np.random.Generator"
) -> Iterator[tuple[Array, float]]:
    """The best antibody and its affinity after each generation, for as long as the caller asks."""
    pools = Pools(problem, rules, generator)
    while True:
        are_clones, antibodies = pools.turn == "clones", pools.ask()
        pools.tell(antibodies, problem.affinity(antibodies))
        if are_clones:
            yield pools.elites[0].copy(), float(pools.affinities[0])
