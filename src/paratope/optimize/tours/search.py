"""The search for a short tour, and its rules for when to stop."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from paratope.immune.recsa import generations
from paratope.optimize.tours.cities import Cities, from_points
from paratope.optimize.tours.distances import MATRIX
from paratope.optimize.tours.plain import PlainTours
from paratope.optimize.tours.problem import HYPERMUTATION_SHARES, Tours
from paratope.runtime.arrays import Array, distinct_rows
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import check_jobs, thread_pool
from paratope.runtime.parameters import Seed, choice, distance, generator, whole_number
from paratope.runtime.progress import report

STOPPED = "the search was stopped"

_USUAL_SECONDS = 10.0
_MOST_TO_ENUMERATE = 7


class FoundTour(NamedTuple):
    tour: Array
    length: float
    generations: int
    message: str
    #: The length of the best tour after each generation.
    history: Sequence[float]


def search(
    cities: Cities,
    *,
    time_limit: float | None = None,
    max_generations: int | None = None,
    moves: str = "both",
    local_search: bool = True,
    n_jobs: int | None = None,
    random_state: Seed = None,
    wants_to_stop: Callable[[Callable[[], FoundTour]], bool] | None = None,
    started: float | None = None,
) -> FoundTour:
    """The time limit counts from `started`, a reading of `perf_counter`, or else from now."""
    start, draws = started or time.perf_counter(), generator(random_state)
    choice("moves", moves, HYPERMUTATION_SHARES)
    check_jobs(n_jobs)
    seconds, most_generations = _limits(time_limit, max_generations)
    has_limit = time_limit is not None or max_generations is not None
    places, place_of = _arranged(cities)
    history: list[float] = []

    def found(message: str = "the search goes on") -> FoundTour:
        tour = _from_first_city(np.argsort(np.argsort(best)[place_of], kind="stable"))
        return FoundTour(tour, cities.length(tour), len(history), message, history)

    if len(places) <= _MOST_TO_ENUMERATE:
        tours = (np.array([0, *rest]) for rest in permutations(range(1, len(places))))
        best = min(tours, key=places.length)
        return found("every tour was tried")
    # Loading or compiling the kernels may take longer than a short limit; the search gets half.
    choose_engine(np.inf)
    _load_kernels()
    deadline = max(start + seconds, time.perf_counter() + seconds / 2)
    with thread_pool(n_jobs) as mapped:
        problem: Tours | PlainTours = (
            Tours(places, moves, draws, mapped, seconds)
            if local_search
            else PlainTours(places, moves, draws)
        )
        evolution, length, improved = generations(problem, problem.rules(), draws), np.inf, 0
        # Of the last two generations, since every other one makes new tours.
        durations = deque([0.0], maxlen=2)
        while True:
            before = time.perf_counter()
            antibody, new_length = next(evolution)
            history.append(new_length)
            generation, best, now = len(history), antibody["tour"], time.perf_counter()
            if generation > 1:  # the first also founds the population
                durations.append(now - before)
            if new_length < length - problem.least_gain:
                improved, length = generation, new_length
            spent = 1 - (deadline - now) / max(seconds, 1e-9)
            report("touring", max(generation / most_generations, spent))
            if wants_to_stop and wants_to_stop(found):
                return found(STOPPED)
            if generation >= most_generations:
                return found("all generations were run")
            if not has_limit and generation - improved > max(problem.patience, improved):
                return found("the tour stopped improving")
            if now + 1.5 * max(durations) >= deadline:  # no room for another
                return found("the time was up")


def _limits(time_limit: float | None, max_generations: int | None) -> tuple[float, float]:
    """The seconds and the generations that the search may take."""
    seconds, most_generations = _USUAL_SECONDS, np.inf
    if max_generations is not None:
        seconds, most_generations = np.inf, whole_number("max_generations", max_generations, 1)
    if time_limit is not None:
        seconds = distance("time_limit", time_limit)
    return seconds, most_generations


def _from_first_city(order: Array) -> Array:
    """The same round trip from city 0, towards the lower of the two cities beside it."""
    tour = np.roll(order, -order.argmin())
    if len(tour) > 2 and tour[-1] < tour[1]:
        tour[1:] = tour[:0:-1]
    return tour


@cache
def _load_kernels() -> None:
    """Run every kernel once, on a tiny problem."""
    draws = np.random.default_rng(0)
    problem = Tours(from_points(draws.random((8, 2)), "euclidean"), "both", draws, map)
    problem.varied(problem.random(2), np.ones(2, bool))


def _arranged(cities: Cities) -> tuple[Cities, Array]:
    """Each place once, with close places in close rows; and the row of each city."""
    if cities.metric == MATRIX:
        return cities, np.arange(len(cities.rows))

    first, inverse = distinct_rows(cities.rows + 0.0)  # which makes -0.0 equal to 0.0
    order = KDTree(cities.rows[first], leafsize=4).indices
    return Cities(cities.rows[first[order]], cities.metric), np.argsort(order)[inverse]
