"""`minimize` beside SciPy's differential evolution and CMA-ES with restarts."""

import time
from itertools import product
from statistics import median

from harness import figure, isolated, ratio, table

BUDGET, SEEDS, SOLVED = 30_000, range(3), 1e-8


class Spent(Exception):
    pass


def ours(fun, bounds, seed, vectorized):
    from paratope import minimize

    minimize(fun, bounds, max_evaluations=BUDGET, vectorized=vectorized, random_state=seed)


def evolution(fun, bounds, seed, vectorized):
    from scipy.optimize import differential_evolution

    form = {"vectorized": True, "updating": "deferred"} if vectorized else {}
    differential_evolution(lambda x: fun(x.T), bounds, tol=0, polish=False, rng=seed, **form)


def cma_es(fun, bounds, seed, vectorized):
    import cma
    import numpy as np

    (low, high), draw = bounds[0], np.random.default_rng(seed)
    options = {"bounds": [low, high], "seed": seed + 1, "verbose": -9}
    start = lambda: draw.uniform(0.8 * low, 0.8 * high, len(bounds))  # noqa: E731
    whole = (lambda points: fun(np.array(points)).tolist()) if vectorized else None
    step = (high - low) / 4
    cma.fmin2(None if whole else fun, start, step, options, restarts=9, parallel_objective=whole)


def attempt(optimiser, fun, bounds, seed, vectorized):
    """The best value within the budget, and the microseconds for each evaluation outside `fun`."""
    from contextlib import suppress

    import numpy as np

    values, inside = [], 0.0

    def counted(points):
        nonlocal inside
        start = time.perf_counter()
        if len(values) >= BUDGET:
            raise Spent
        result = fun(points)
        values.extend(np.ravel(result).tolist())
        inside += time.perf_counter() - start
        return result

    start = time.perf_counter()
    with suppress(Spent):
        optimiser(counted, bounds, seed, vectorized)
    return min(values[:BUDGET]), (time.perf_counter() - start - inside) / len(values) * 1e6


def measure(optimiser):
    import warnings

    from objectives import HALF_WIDTHS, problem

    warnings.simplefilter("ignore")
    results = {}
    for function, size, turned in product(HALF_WIDTHS, (10, 30), (False, True)):
        for vectorized in (False, True):
            runs = [
                attempt(optimiser, *problem(function, size, turned, seed), seed, vectorized)
                for seed in SEEDS[: 1 if vectorized and optimiser is cma_es else None]
            ]
            results[function.__name__, size, turned, vectorized] = [
                *map(median, zip(*runs, strict=True))
            ]
    return results


def peak_counts(steps, budget):
    from objectives import peaks

    from paratope import minimize

    options = {"method": "opt-ainet", "steps": steps, "max_evaluations": budget, "vectorized": True}
    runs = [minimize(peaks, [(-2, 2)] * 2, random_state=seed, **options) for seed in SEEDS]
    inside = [int((abs(run.xl).max(axis=1) < 1.99).sum()) for run in runs]
    spent = median(run.nfev for run in runs)
    return [steps, f"{spent:,}", f"{-max(run.fun for run in runs):.4f}", min(inside)]


def tables(setting):
    names = ["`minimize`", "differential evolution", "CMA-ES"]
    measured = [isolated(measure, optimiser) for optimiser in (ours, evolution, cma_es)]
    results, rows, wins = [m.value for m in measured], [], [0, 0]
    for key in (key for key in results[0] if not key[3]):
        values = [max(result[key][0], SOLVED) for result in results]
        wins = [won + (values[0] <= value) for won, value in zip(wins, values[1:], strict=True)]
        name = f"{key[0].title()}, {key[1]}-D{', rotated' * key[2]}"
        rows.append([name, *("solved" if value == SOLVED else figure(value) for value in values)])
    rows.append(["`minimize` is as good or better on", "", *(f"{won} of 12" for won in wins)])
    costs = []
    for size, vectorized in product((10, 30), (False, True)):
        times = [median(r[k][1] for k in r if k[1::2] == (size, vectorized)) for r in results]
        name = f"{size}-D, {'vectorized' if vectorized else 'a point a call'}"
        costs.append([name, *map(figure, times), ratio(min(times[1:]), times[0])])
    costs.append(["peak memory", *(f"{m.megabytes:.0f} MB" for m in measured), ""])
    forms = [("adaptive", 30_000), ("adaptive", None), ("textbook", None)]
    counts = [isolated(peak_counts, *form).value for form in forms]
    return [
        table(["best value", *names], rows),
        table(["own microseconds for each evaluation", *names, "ratio to the faster"], costs),
        table(["opt-aiNet's steps", "evaluations", "highest peak", "of 64 peaks"], counts),
    ]
