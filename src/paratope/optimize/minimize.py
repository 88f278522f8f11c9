"""`minimize`, in the manner of SciPy's global optimisers."""

from collections.abc import Callable, Sequence
from typing import Any

from paratope.optimize.optimizer import Optimizer
from paratope.runtime.parameters import Seed


def minimize(
    fun: Callable[..., Any],
    bounds: Any,
    *,
    method: str = "clonalg",
    steps: str = "adaptive",
    args: Sequence[Any] = (),
    x0: Any = None,
    integrality: Any = None,
    max_evaluations: int | None = None,
    vectorized: bool = False,
    callback: Callable[..., Any] | None = None,
    population_size: int | None = None,
    n_clones: int | None = None,
    suppression_threshold: float | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Any:
    """Find the lowest value of a function within bounds, by clonal selection.

    Parameters
    ----------
    fun
        ``fun(x, *args)`` gives a number. NaN counts as the worst; an exception reaches the caller.
    bounds
        A finite (low, high) for each variable, or a `scipy.optimize.Bounds`. No candidate leaves
        them, and equal ones fix their variable.
    method
        ``"clonalg"`` for the best point, ``"opt-ainet"`` for every optimum, or ``"recsa"``.
    steps
        ``"adaptive"`` steps learn their size and their correlations. ``"textbook"`` steps are as
        published, and only come near an optimum.
    args
        A tuple of further arguments of `fun`. Anything else is one argument.
    x0
        A first guess. It is evaluated first, and the search starts from it.
    integrality
        True for each variable that must be a whole number.
    max_evaluations
        How many candidates to evaluate. By default the search ends when it has converged, or after
        10,000 for each variable (50,000 with opt-ainet).
    vectorized
        Whether `fun` takes an array of shape (candidates, variables), and gives a value for each.
    callback
        Called after each generation, as ``callback(intermediate_result)`` if its parameter has that
        name, and else as ``callback(x)`` or ``callback(x, convergence)``, where `convergence` is 1
        once the search has converged. It stops the search by returning True or by raising
        `StopIteration`.
    population_size
        N: the antibodies, first cells or elite pools. With adaptive clonalg, the random antibodies
        of which the best founds a narrow lineage.
    n_clones
        Of each antibody in a generation; with recsa, Q. Adaptive clonalg starts with so many.
    suppression_threshold
        With opt-ainet, optima this close count as one, where each variable's range is 1. It is 0.01
        by default, and 0.05 with textbook steps.
    n_jobs
        Processes that share a generation's evaluations; -1 for all cores. It repays a `fun` that
        takes some milliseconds, and does not change the result.
    random_state
        One seed gives one result.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With `x`, `fun`, `nfev`, `nit`, `success` and `message`. `success` is false if the
        evaluations ran out before the search converged. opt-ainet adds `xl` and `funl`, the
        distinct optima and their values, best first.

    Examples
    --------
    >>> result = minimize(lambda x: (x[0] - 1) ** 2 + abs(x[1]), [(-5, 5)] * 2, random_state=0)
    >>> abs(result.x.round(6))
    array([1., 0.])
    """
    optimizer = Optimizer(
        bounds,
        method=method,
        steps=steps,
        x0=x0,
        integrality=integrality,
        population_size=population_size,
        n_clones=n_clones,
        suppression_threshold=suppression_threshold,
        random_state=random_state,
    )
    return optimizer.run(
        fun,
        args=args,
        max_evaluations=max_evaluations,
        vectorized=vectorized,
        callback=callback,
        n_jobs=n_jobs,
    )
