import csv
import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from paratope import InputError, read_cities, read_tour, solve_tsp
from paratope.optimize.tours import crossover, moves, neighbours
from paratope.optimize.tours.cities import METRICS, from_matrix, from_points
from paratope.optimize.tours.crossover import interbreed
from paratope.optimize.tours.plain import PlainTours
from paratope.optimize.tours.problem import Tours

seeds = st.integers(0, 10**6)


def length_of(matrix, tour):
    return matrix[tour, np.roll(tour, 1)].sum()


def shortest(matrix):
    """Held and Karp's dynamic program."""
    others = range(1, len(matrix))
    best = {(frozenset([city]), city): matrix[0, city] for city in others}
    for size in range(2, len(matrix)):
        for group in map(frozenset, combinations(others, size)):
            for last in group:
                rest = group - {last}
                best[group, last] = min(best[rest, city] + matrix[city, last] for city in rest)
    return min(best[frozenset(others), last] + matrix[last, 0] for last in others)


def any_matrix(count, seed):
    """Of points, of points on a small grid with ties and repeats, or with no geometry at all."""
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 4, (count, 2)) if seed % 3 else rng.random((count, 2))
    if seed % 3 < 2:
        return cdist(points, points)
    half = np.triu(rng.integers(0, 100, (count, count)), 1)
    return (half + half.T).astype(float)


@settings(max_examples=40)
@given(count=st.integers(2, 11), seed=seeds)
def test_small_problems_are_solved_exactly(count, seed):
    matrix = any_matrix(count, seed)
    result = solve_tsp(matrix, max_generations=3, random_state=seed)
    assert sorted(result.x) == list(range(count))
    assert result.x[0] == 0
    assert result.fun == pytest.approx(length_of(matrix, result.x)) == shortest(matrix)


@settings(max_examples=40)
@given(st.integers(8, 150), seeds, st.sampled_from(["both", "hypermutation", "editing"]))
def test_lengths_kept_by_increments_are_the_true_ones(count, seed, allowed):
    matrix, rng = any_matrix(count, seed), np.random.default_rng(seed)
    problem = Tours(from_matrix(matrix), allowed, rng, map)
    tours = np.array([rng.permutation(count) for _ in range(3)])
    clones = np.array([(length_of(matrix, tour), tour, True) for tour in tours], problem._dtype)
    problem._rules = problem._rules._replace(effort=int(rng.integers(200, 5000)))
    newcomers = problem.random(1 + seed % 4)
    assert newcomers["length"] == pytest.approx([length_of(matrix, t) for t in newcomers["tour"]])
    for _ in range(3):
        before = clones["length"].copy()
        clones = problem.varied(clones, np.array([True, False, True]))
        assert (np.sort(clones["tour"]) == np.arange(count)).all()
        assert clones["length"] == pytest.approx([length_of(matrix, t) for t in clones["tour"]])
        assert clones["length"][0] == clones["length"].min()
        assert (clones["length"] <= before).all()


def bred(cities, tours):
    roads, _ = neighbours.neighbours_of(cities)
    tours, lengths = np.array(tours), np.array(list(map(cities.length, tours)))
    interbreed(roads, tours, lengths, 1e-9)
    assert lengths == pytest.approx(list(map(cities.length, tours)))
    return lengths


def test_crossover_joins_the_good_parts_of_two_tours(both_engines):
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    cities = from_points(np.column_stack([np.cos(angles), np.sin(angles)]), "euclidean")
    tour, donor = np.arange(20), np.arange(20)
    tour[3:7], donor[12:16] = [6, 5, 4, 3], [15, 14, 13, 12]
    assert bred(cities, [tour, donor]) == pytest.approx([cities.length(np.arange(20))] * 2)


@settings(max_examples=40)
@given(st.integers(8, 60), st.integers(2, 5), seeds)
def test_crossover_keeps_tours_whole_and_never_lengthens_them(count, size, seed):
    cities, rng = from_matrix(any_matrix(count, seed)), np.random.default_rng(seed)
    tours = [rng.permutation(count) for _ in range(size)]
    assert (bred(cities, tours) <= list(map(cities.length, tours))).all()


def edges_of(cities):
    return {frozenset(edge) for edge in zip(cities, np.roll(cities, 1), strict=True)}


def slowly_traded(matrix, near, tour, cycle):
    """The length after the edges of `cycle` are traded, and each smallest subtour is joined."""
    ours = {frozenset(edge) for edge in zip(cycle[::2], cycle[1::2], strict=True)}
    edges = edges_of(tour) - ours | edges_of(cycle) - ours
    while True:
        graph = np.zeros(matrix.shape)
        graph[tuple(np.array(list(map(list, edges))).T)] = 1
        count, labels = connected_components(graph, directed=False)
        if count == 1:
            return sum(matrix[tuple(edge)] for edge in edges)
        sizes = np.bincount(labels)
        if (sizes == sizes.min()).sum() > 1:
            return None  # either may be joined first
        is_in, graph = labels == sizes.argmin(), graph + graph.T
        _, a, b, c, d = min(
            (matrix[a, c] + matrix[b, d] - matrix[a, b] - matrix[c, d], a, b, c, d)
            for a in np.flatnonzero(is_in)
            for c in near[a][~is_in[near[a]]]
            for b in np.flatnonzero(graph[a])
            for d in np.flatnonzero(graph[c])
        )
        edges = edges - {frozenset([a, b]), frozenset([c, d])}
        edges |= {frozenset([a, c]), frozenset([b, d])}


def test_each_trade_is_that_of_its_slow_twin(monkeypatch):
    trade, joined = crossover._trade, []

    def checked(roads, child, cycle, subtours, least_gain):
        tour, edges = child.tour.copy(), edges_of(child.tour)
        gain = trade(roads, child, cycle, subtours, least_gain)
        if not gain:
            assert edges_of(child.tour) == edges
        elif length := slowly_traded(roads.rows, roads.near, tour, cycle):
            assert length_of(roads.rows, tour) - gain == pytest.approx(length)
            joined.append(not edges_of(child.tour) - edges <= edges_of(cycle))
        return gain

    monkeypatch.setattr(crossover, "_trade", checked)
    for seed in range(0, 30, 3):
        matrix, rng = any_matrix(25, seed), np.random.default_rng(seed)
        roads, _ = neighbours.neighbours_of(from_matrix(matrix))
        roads = roads._replace(near=matrix.argsort()[:, 1:])
        tours = np.array([rng.permutation(25) for _ in range(3)])
        interbreed._interpreted(roads, tours, np.zeros(3), 1e-9)
    assert 20 < sum(joined) < len(joined)


def test_neighbours_are_those_of_least_alpha():
    count = 7  # so that every edge is considered
    for seed in range(0, 60, 3):
        matrix = any_matrix(count, seed)
        (_, _, near, costs), _ = neighbours.neighbours_of(from_matrix(matrix))
        tolled = (matrix + costs[:, -1] + costs[:, -1, None] + 9) * (1 - np.eye(count))
        alphas = np.full((count, count), np.inf)
        for a, b in combinations(range(count), 2):
            forced = tolled.copy()
            forced[a, b] = forced[b, a] = 1
            alphas[a, b] = alphas[b, a] = minimum_spanning_tree(forced).sum() + tolled[a, b]
        chosen = np.sort(np.take_along_axis(alphas, near, 1))
        assert chosen == pytest.approx(np.sort(alphas)[:, : moves.NEIGHBOURS])
        assert costs[:, :-1] == pytest.approx(np.sort(np.take_along_axis(tolled, near, 1)) - 9)


def published_distance(metric, a, b):
    if metric in ("GEO", "great-circle"):
        if metric == "GEO":
            a, b = ([3.141592 * (int(x) + 5 * (x - int(x)) / 3) / 180 for x in p] for p in (a, b))
        else:
            a, b = np.radians([a, b])
        q1, q2, q3 = math.cos(a[1] - b[1]), math.cos(a[0] - b[0]), math.cos(a[0] + b[0])
        angle = math.acos(0.5 * ((1 + q1) * q2 - (1 - q1) * q3))
        return int(6378.388 * angle + 1) if metric == "GEO" else 6371.0088 * angle
    if metric == "ATT":
        exact = math.dist(a, b) / math.sqrt(10)
        return int(exact + 0.5) + (int(exact + 0.5) < exact)
    rounded = {"euclidean": float, "EUC_2D": lambda x: int(x + 0.5), "CEIL_2D": math.ceil}
    return rounded[metric](math.dist(a, b))


@pytest.mark.parametrize("metric", METRICS)
def test_metrics_are_as_published(both_engines, metric):
    points = np.random.default_rng(0).uniform(-89, 89, (200, 2)).round(2)
    pairs = zip(points, np.roll(points, -1, axis=0), strict=True)
    wanted = [published_distance(metric, *pair) for pair in pairs]
    assert from_points(points, metric).legs(np.arange(200)) == pytest.approx(wanted)


def test_tsplib_tours_have_their_known_lengths_and_are_found(data):
    for row in csv.DictReader((data / "tsplib/optima.csv").read_text().splitlines()):
        path, optimum = data / f"tsplib/{row['name']}.tsp", int(row["optimum"])
        cities = read_cities(path)
        if row["checked_against_tour"] == "yes":
            assert cities.length(read_tour(path.with_suffix(".opt.tour"))) == optimum
        found = solve_tsp(cities, max_generations=10, random_state=0).fun
        assert optimum <= found <= optimum * (1.001 if len(cities) <= 200 else 1.01)


@pytest.mark.parametrize("most_diverse", [0, 1500])
def test_generations_repeat_on_any_number_of_threads(monkeypatch, most_diverse):
    monkeypatch.setattr("paratope.optimize.tours.problem._MOST_DIVERSE", most_diverse)
    points = np.random.default_rng(0).random((1500, 2))
    options = {"coordinates": points, "max_generations": 4, "random_state": 1}
    one, two = (solve_tsp(n_jobs=n_jobs, **options) for n_jobs in (1, 2))
    assert (one.x.tolist(), one.nit) == (two.x.tolist(), 4)
    assert one.fun == pytest.approx(length_of(cdist(points, points), one.x))


def test_far_apart_clusters_are_each_entered_once():
    rng = np.random.default_rng(0)
    centres = rng.random((9, 2))
    points = np.repeat(centres, 60, axis=0) + rng.normal(size=(540, 2)) * 1e-9
    result = solve_tsp(coordinates=points, max_generations=10, random_state=0)
    assert result.fun == pytest.approx(shortest(cdist(centres, centres)), rel=1e-5)


@pytest.mark.parametrize(
    ("points", "length"),
    [
        ([(1, 1)], 0),
        ([(0, 0), (3, 4)], 10),
        ([(0, 0), (3, 4), (3, 0)], 12),
        ([(2, 2)] * 50, 0),
        ([(x, 0) for x in range(30)] * 3, 58),
    ],
)
def test_few_cities_and_cities_at_one_point(points, length):
    for problem in ({"coordinates": points}, {"distances": cdist(points, points)}):
        result = solve_tsp(**problem, random_state=0)
        assert (result.fun, sorted(result.x)) == (length, list(range(len(points))))


def test_a_limit_or_a_callback_stops_the_search():
    matrix = any_matrix(30, 0)
    np.fill_diagonal(matrix, np.inf)
    result = solve_tsp(matrix, time_limit=0)
    assert (result.nit, result.message) == (1, "the time was up")
    result = solve_tsp(matrix, callback=lambda intermediate_result: intermediate_result.nit == 3)
    assert (result.nit, result.success) == (3, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"distances": np.ones((5, 2))}, "square matrix.*say coordinates="),
        ({"distances": [[0, 1], [2, 0]]}, "symmetric, but 1 is in row 1, column 2"),
        ({"distances": [[0, -1], [-1, 0]]}, "at least 0"),
        ({"distances": [[0, 1], [np.nan, 0]]}, "nan is in row 2, column 1"),
        ({"distances": [[0, 1], [1]]}, "array of numbers"),
        ({"distances": [[0]], "metric": "ATT"}, "applies to coordinates"),
        ({"distances": [[0]], "time_limit": -1}, "time_limit"),
        ({"coordinates": [[0, np.inf]]}, "city 1 are not finite"),
        ({"coordinates": [[100, 0]], "metric": "great-circle"}, "latitude 100"),
        ({"coordinates": np.zeros((1_000_001, 1))}, "past the limit"),
        ({}, "either distances or coordinates"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        solve_tsp(**arguments)


@pytest.mark.parametrize("local_search", [True, False])
def test_the_history_falls_to_the_length_of_the_tour(local_search):
    angles = np.random.default_rng(0).permutation(20) * np.pi / 10
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    found = solve_tsp(coordinates=ring, local_search=local_search, random_state=0)
    assert found.fun == pytest.approx(40 * np.sin(np.pi / 20))
    assert (len(found.history), found.history[-1]) == (found.nit, pytest.approx(found.fun))
    assert (np.diff(found.history) <= 1e-12).all()
    assert (found.history[0] > 2 * found.fun) == (not local_search)


def test_a_plain_move_is_one_swap_or_one_reversal():
    draws = np.random.default_rng(0)
    cities = from_points(draws.random((12, 2)), "euclidean")
    problem, swaps = PlainTours(cities, "both", draws), np.arange(200) % 2 == 0
    parents = problem.random(200)
    clones, changed = problem.varied(parents.copy(), swaps), 0
    assert problem.affinity(clones) == pytest.approx(list(map(cities.length, clones["tour"])))
    for tour, clone, is_swap in zip(parents["tour"], clones["tour"], swaps, strict=True):
        if len(places := np.flatnonzero(tour != clone)):
            moved = places[[0, -1]] if is_swap else np.arange(places[0], places[-1] + 1)
            tour[moved], changed = tour[moved[::-1]], changed + 1
        assert tour.tolist() == clone.tolist()
    assert changed > 150
