"""The ten steps of RECSA, clonal selection with receptor editing (Gao; Ichimura and Kamada 2012).

The loop knows nothing of what an antibody is: it is a row of an array; a `Problem` does the rest.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from paratope.runtime.arrays import Array


class Problem(Protocol):
    #: Whether a higher affinity D is better, as for a count of samples and not for a tour's length.
    maximises: bool

    def random(self, count: int) -> Array: ...

    def affinity(self, antibodies: Array) -> Array: ...

    def varied(self, clones: Array, by_hypermutation: Array) -> Array:
        """Each clone after hypermutation or else receptor editing; may change them in place."""


class Rules(NamedTuple):
    """The paper's m, n, Q, a, alpha, beta and t. `balance` and `tolerance` are in units of D."""

    population: int
    pools: int
    clone_factor: float
    balance: float
    tolerance: float
    replaced_share: float
    replacement_period: int


def generations(
    problem: Problem, rules: Rules, generator: "np.random.Generator"
) -> Iterator[tuple[Array, float]]:
    """The best antibody and its affinity after each generation, for as long as the caller asks."""
    sign, pools = 1 if problem.maximises else -1, rules.pools
    # Equation 1. Pool 1 is the best, though the paper says ascending; the last gets no clones.
    counts = np.floor((pools - np.arange(1, pools + 1)) / pools * rules.clone_factor + 0.5).astype(
        int
    )
    owners = np.repeat(np.arange(pools), counts)
    firsts = (np.cumsum(counts) - counts)[counts > 0]
    cloned, replaced = np.flatnonzero(counts), min(round(rules.replaced_share * pools), pools - 1)

    elites = problem.random(rules.population)
    affinities = problem.affinity(elites)
    generation = 0
    while True:
        order = np.argsort(-sign * affinities, kind="stable")[:pools]
        elites, affinities = elites[order], affinities[order]
        if generation:
            yield elites[0].copy(), float(affinities[0])
            if replaced and generation % rules.replacement_period == 0:
                elites[-replaced:] = problem.random(replaced)
                affinities[-replaced:] = problem.affinity(elites[-replaced:])
        generation += 1
        # Equations 2 and 3: hypermutation has the chance a / D, which is clamped to 1.
        by_hypermutation = generator.random(len(owners)) * affinities[owners] < rules.balance
        clones = problem.varied(elites[owners], by_hypermutation)
        offspring = problem.affinity(clones)
        fittest = np.lexsort((-sign * offspring, owners))[firsts]  # equation 4
        gains = sign * (offspring[fittest] - affinities[cloned])
        # A worse clone is taken with the chance exp(gain / alpha), except in the best pool.
        allowance = rules.tolerance * generator.exponential(size=len(cloned)) * (cloned > 0)
        is_taken = gains > -allowance
        elites[cloned[is_taken]] = clones[fittest[is_taken]]
        affinities[cloned[is_taken]] = offspring[fittest[is_taken]]
