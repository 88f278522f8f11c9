"""`solve_tsp`, in the manner of SciPy's optimisers."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from paratope.optimize.objective import stopper
from paratope.optimize.tours.cities import Cities, from_matrix, from_points
from paratope.optimize.tours.search import STOPPED, FoundTour, search
from paratope.runtime.errors import InputError
from paratope.runtime.parameters import Seed


def solve_tsp(
    distances: Any = None,
    *,
    coordinates: Any = None,
    metric: str | None = None,
    time_limit: float | None = None,
    max_generations: int | None = None,
    moves: str = "both",
    local_search: bool = True,
    callback: Callable[..., Any] | None = None,
    n_jobs: int | None = -1,
    random_state: Seed = None,
) -> Any:
    """Find a short round trip through all cities, by RECSA (Gao; Ichimura and Kamada 2012).

    Parameters
    ----------
    distances
        A symmetric matrix, whose diagonal is ignored; or what `read_cities` gave.
    coordinates
        In place of `distances`, a row for each city. No matrix is built.
    metric
        For `coordinates`: ``"euclidean"``, the default; ``"great-circle"``, in kilometres, for
        latitude and longitude in degrees; or TSPLIB's ``"EUC_2D"``, ``"CEIL_2D"``, ``"ATT"`` and
        ``"GEO"``.
    time_limit
        Seconds to search for. With neither limit, the search ends when the tour stops improving, or
        after 10 seconds.
    max_generations
        Generations to search for. Unlike a time, this gives one result for one seed.
    moves
        ``"hypermutation"``, which moves stretches of the tour; ``"editing"``, which reverses them;
        or ``"both"``.
    local_search
        If false, the search is the paper's, for study: tours start at random, and each clone gets
        one blind move, which swaps two cities or reverses a stretch. It takes up to 10,000 cities.
    callback
        As for `minimize`.
    n_jobs
        Threads that mature the clones; -1 for all cores. A generation's result is the same.
    random_state
        For all random choices.

    Returns
    -------
    scipy.optimize.OptimizeResult
        `x` is the order of the cities, from city 0 on, `fun` the length of the round trip,
        `nit` the number of generations, and `history` the best length after each of them.

    Examples
    --------
    >>> solve_tsp(coordinates=[(0, 0), (3, 4), (3, 0), (0, 4)]).fun
    14.0
    """
    if (distances is None) == (coordinates is None):
        raise InputError("give either distances or coordinates")
    if isinstance(distances, str | PathLike):
        raise InputError(f"expected distances, not a path; use read_cities({str(distances)!r})")
    if coordinates is not None:
        cities = from_points(coordinates, "euclidean" if metric is None else metric)
    elif metric is not None:
        raise InputError("metric applies to coordinates, not to distances")
    else:
        cities = distances if isinstance(distances, Cities) else from_matrix(distances)
    wants_to_stop = stopper(callback)
    found = search(
        cities,
        time_limit=time_limit,
        max_generations=max_generations,
        moves=moves,
        local_search=local_search,
        n_jobs=n_jobs,
        random_state=random_state,
        wants_to_stop=wants_to_stop and (lambda found: wants_to_stop(lambda: _result(found()))),
    )
    return OptimizeResult(_result(found), history=np.array(found.history))


def _result(found: FoundTour) -> Any:
    result = OptimizeResult(x=found.tour, fun=found.length, nit=found.generations)
    is_stopped = found.message == STOPPED
    result.update(success=not is_stopped, status=int(is_stopped), message=found.message)
    return result
