"""`solve_tsp` beside fast-tsp, and hypermutation beside receptor editing."""

import csv
import time
from statistics import mean, median

from harness import DATA, PROGRAMS, command, cost, figure, isolated, table

SEEDS = range(3)


def problems():
    with (DATA / "tsplib/optima.csv").open() as file:
        return [(r["name"], int(r["dimension"]), int(r["optimum"])) for r in csv.DictReader(file)]


def ours(name, optimum, seconds, moves="both"):
    """For each seed, the excess over the optimum, and when it ended or found that."""
    from paratope import read_cities, solve_tsp

    cities, runs = read_cities(DATA / f"tsplib/{name}.tsp"), []
    solve_tsp(cities, max_generations=1)
    for seed in SEEDS:
        start = time.perf_counter()
        length = solve_tsp(
            cities,
            time_limit=seconds,
            moves=moves,
            callback=lambda intermediate_result: intermediate_result.fun <= optimum,
            random_state=seed,
        ).fun
        runs.append((length / optimum - 1, time.perf_counter() - start))
    return runs


def peer(name, optimum, seconds):
    """It has no callback, so its limit doubles until it finds the optimum."""
    import fast_tsp
    import numpy as np

    from paratope import read_cities

    cities, runs = read_cities(DATA / f"tsplib/{name}.tsp"), []
    count = len(cities)
    matrix = cities.between(*np.divmod(np.arange(count**2), count)).reshape(count, count)
    matrix = (matrix * (1 - np.eye(count))).astype(int).tolist()
    for _ in SEEDS:
        for limit in seconds / 2.0 ** np.arange(8, -1, -1):
            start = time.perf_counter()
            tour = fast_tsp.find_tour(matrix, limit)
            took, length = time.perf_counter() - start, cities.length(tour)
            if length <= optimum:
                break
        runs.append((length / optimum - 1, took))
    return runs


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
    small = [problem for problem in problems() if problem[1] <= 200]
    large = [problem for problem in problems() if problem[1] > 200]
    groups = {f"{len(small)} of up to 200 cities, 1 s": (small, 1)}
    groups |= {f"{problem[0]}, 5 s": ([problem], 5) for problem in large}
    rows = []
    for title, (members, seconds) in groups.items():
        rows.append([title])
        for solver in (ours, peer):
            measured = [isolated(solver, name, best, seconds) for name, _, best in members]
            excesses, times = zip(*(run for m in measured for run in m.value), strict=True)
            memory = max(m.megabytes for m in measured)
            rows[-1] += [f"{max(excesses):.2%}", f"{figure(median(times))} s, {memory:.0f} MB"]
    header = [
        "problem, limit",
        "worst excess",
        "optimum after",
        "fast-tsp: excess",
        "optimum after",
    ]

    allowed = ("hypermutation", "editing", "both")
    question = [
        [
            name,
            *(
                f"{mean(e for e, _ in isolated(ours, name, best, 0.5, m).value):.3%}"
                for m in allowed
            ),
        ]
        for name, _, best in large
    ]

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
        table(["mean excess in 0.5 s", *allowed], question),
        plain_table(),
        table(["random cities", "`paratope tour -t 10`", "over the expected optimum"], sizes),
    ]
