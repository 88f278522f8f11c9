"""`solve_tsp` beside fast-tsp, and hypermutation beside receptor editing."""

import csv
import time
from statistics import geometric_mean, mean, median

from harness import DATA, PROGRAMS, command, cost, figure, isolated, ratio, table

SEEDS = range(3)
#: The times to an optimum vary severalfold between runs, so their median needs many.
RUNS, APPROACH = 21, 5
DRAWN_CITIES = 500
DRAWN = (f"{DRAWN_CITIES} uniform cities", f"{DRAWN_CITIES} clustered cities")


def problems():
    with (DATA / "tsplib/optima.csv").open() as file:
        return [(r["name"], int(r["dimension"]), int(r["optimum"])) for r in csv.DictReader(file)]


def cities_of(name):
    """A problem of TSPLIB, or a drawn one. Distances stay within the 16 bits of fast-tsp."""
    import numpy as np

    from paratope import read_cities
    from paratope.optimize.tours.cities import from_points

    if name not in DRAWN:
        return read_cities(DATA / f"tsplib/{name}.tsp")
    draws = np.random.default_rng(0)
    points = draws.random((DRAWN_CITIES, 2))
    if "clustered" in name:
        centres = points[draws.integers(DRAWN_CITIES // 10, size=DRAWN_CITIES)]
        points = centres + draws.normal(size=points.shape) / DRAWN_CITIES**0.5
    return from_points(20_000 * points, "EUC_2D")


def matrix_of(cities):
    import numpy as np

    count = len(cities)
    matrix = cities.between(*np.divmod(np.arange(count**2), count)).reshape(count, count)
    return (matrix * (1 - np.eye(count))).astype(np.int64)


def shortest_found(name):
    """For a problem with no known optimum, the best of a long run of each solver."""
    import fast_tsp

    from paratope import solve_tsp

    cities = cities_of(name)
    theirs = cities.length(fast_tsp.find_tour(matrix_of(cities), 2))
    return min(theirs, solve_tsp(cities, time_limit=2, random_state=RUNS).fun)


def ours(name, optimum, seconds=5, moves="both", runs=RUNS):
    """For each seed, the excess over the optimum, and the CPU time to find that or give up."""
    from paratope import solve_tsp

    cities, results = cities_of(name), []
    solve_tsp(cities, max_generations=1)
    for seed in range(runs):
        start = time.process_time()
        length = solve_tsp(
            cities,
            time_limit=seconds,
            moves=moves,
            callback=lambda intermediate_result: intermediate_result.fun <= optimum,
            n_jobs=1,
            random_state=seed,
        ).fun
        results.append((length / optimum - 1, time.process_time() - start))
    return results


def peer(name, optimum, seconds=5):
    """The CPU time in which half of fast-tsp's runs find the optimum.

    It cannot be stopped at a target. So its limit falls after a hit and rises after a miss, and
    hovers around that time. The first runs take larger steps to get there, and do not count.
    """
    import fast_tsp

    cities, times = cities_of(name), []
    matrix, limit = matrix_of(cities), 1e-4 * len(cities)
    for step in [2] * APPROACH + [2**0.5] * RUNS:
        start = time.process_time()
        tour = fast_tsp.find_tour(matrix, limit, max_threads=1)
        times.append(time.process_time() - start)
        limit = limit / step if cities.length(tour) <= optimum else min(limit * step, seconds)
    return median(times[APPROACH:])


def on_each(solver, members):
    return [solver(name, optimum) for name, optimum in members]


def race(title, members):
    """A row of the first table. Of several problems, it has the geometric mean of their times."""
    our_runs, peer_runs = (isolated(on_each, solver, members).value for solver in (ours, peer))
    our_time = geometric_mean(median(took for _, took in runs) for runs in our_runs)
    peer_time = geometric_mean(peer_runs)
    excesses = [excess for runs in our_runs for excess, _ in runs]
    return [
        title,
        f"{sum(excess <= 0 for excess in excesses)} of {len(excesses)}",
        f"{figure(our_time)} s",
        f"{figure(peer_time)} s",
        ratio(peer_time, our_time),
    ]


def plain(name, optimum):
    """The mean excess of each kind of move with no local search; then of one generation with it."""
    from paratope import read_cities, solve_tsp

    cities = read_cities(DATA / f"tsplib/{name}.tsp")
    settings = [
        {"local_search": False, "moves": moves, "max_generations": 2000}
        for moves in ("hypermutation", "editing", "both")
    ]
    return [
        mean(solve_tsp(cities, **each, random_state=seed).fun / optimum - 1 for seed in SEEDS)
        for each in (*settings, {"max_generations": 1})
    ]


def plain_table():
    rows = [
        [name, *(f"{excess:.1%}" for excess in isolated(plain, name, best).value)]
        for name, _, best in problems()
        if name in ("eil51", "berlin52", "st70", "kroA100")
    ]
    moves = ["hypermutation", "editing", "both", "local search, 1 generation"]
    return table(["mean excess, plain moves", *moves], rows)


def write_cities(path, count):
    import numpy as np

    points = np.random.default_rng(0).random((count, 2))
    np.savetxt(path, points, delimiter=",", header="x,y", comments="")


def tables(setting):
    small = [(name, optimum) for name, count, optimum in problems() if count <= 200]
    large = [(name, optimum) for name, count, optimum in problems() if count > 200]
    drawn = [(name, isolated(shortest_found, name).value) for name in DRAWN]
    rows = [race(f"{len(small)} of up to 200 cities", small)]
    rows += [race(name, [(name, optimum)]) for name, optimum in large + drawn]
    header = ["problem", "runs that find the optimum in 5 s", "optimum after", "fast-tsp", "ratio"]

    allowed, question = ("hypermutation", "editing", "both"), []
    for name, optimum in large:
        runs = [isolated(ours, name, optimum, 0.2, moves, 5).value for moves in allowed]
        question.append([name, *(f"{mean(excess for excess, _ in each):.3%}" for each in runs)])

    sizes = []
    for count in (20_000, 200_000):
        isolated(write_cities, path := setting.scratch / "cities.csv", count)
        tour = setting.scratch / "tour"
        measured = command([PROGRAMS / "paratope", "tour", path, "-t", 10, "-o", tour], repeats=1)
        length = float(tour.read_text().splitlines()[1].split()[-1])
        expected = 0.7124 * count**0.5 + 0.235
        sizes.append([f"{count:,}", cost(measured), f"{length / expected - 1:.1%}"])
    return [
        table(header, rows),
        table(["mean excess in 0.2 s", *allowed], question),
        plain_table(),
        table(["random cities", "`paratope tour -t 10`", "over the expected optimum"], sizes),
    ]
