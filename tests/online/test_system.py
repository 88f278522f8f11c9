import pickle
from itertools import groupby, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from paratope import ImmuneSystem, InputError, ParatopeWarning, load, save
from paratope.online.steps import STEPS, affinity_named

RNG = np.random.default_rng(0)
GROUPS = np.arange(90) % 3
POINTS = RNG.normal(size=(90, 2)) / 2 + 10 * np.eye(3, 2)[GROUPS] + 1e6
WORDS = ["".join(RNG.choice(list(letters), 8)) for letters in ["ab", "cd", "ef"] * 30]


def test_the_four_affinities(both_engines):
    a, b = RNG.integers(1, 4, (2, 9, 7)).astype(float)
    runs = [
        [max([len(list(g)) for same, g in groupby(x == y) if same], default=0) for y in b]
        for x in a
    ]
    wanted = {
        "euclidean": 1 - cdist(a, b) / 6,
        "hamming": 1 - cdist(a, b, "hamming"),
        "contiguous": np.array(runs) / 7,
        "cosine": 1 - cdist(a, b, "cosine") / 2,
    }
    for name, table in wanted.items():
        assert affinity_named(name, 6.0)(a, b) == pytest.approx(table, abs=1e-6)


@pytest.mark.parametrize(("X", "threshold"), [(POINTS, 0.9), (WORDS, 0.5)], ids=["points", "words"])
def test_each_adaptation_does_its_job(X, threshold):
    def fitted(adapt):
        return ImmuneSystem(adapt=adapt, threshold=threshold, n_cells=20).fit(X)

    negative, positive = fitted("negative"), fitted("positive")
    assert (len(negative.cells_), negative.matches(X).any()) == (20, False)
    assert (positive.affinities(X).max(axis=0) >= threshold).all()
    clonal, network = fitted("clonal"), fitted("network")
    assert (
        clonal.affinities(X).max(axis=1).mean() > positive.affinities(X).max(axis=1).mean()
        or X is POINTS
    )
    assert clonal.history_[-1] > clonal.history_[0]
    assert network.matches(X).all()


def test_a_network_links_the_cells_of_each_group():
    system = ImmuneSystem(initialise="sample", adapt="network", stimulate="network").fit(POINTS)
    assert len(set(zip(system.predict(POINTS), GROUPS, strict=True))) == 3
    assert len(system.cells_) < 45
    first, second = system.links_.T
    assert (
        system.affinities(system.cells_)[first, second] >= system.network_threshold_ - 1e-6
    ).all()


@pytest.mark.filterwarnings("ignore:after 2 passes")
@pytest.mark.parametrize("X", [POINTS[:12], WORDS[:12], POINTS[:1]], ids=["points", "words", "one"])
def test_every_combination_of_steps_runs_and_repeats(X, tmp_path):
    for names in list(product(*STEPS.values()))[::5]:
        steps = dict(zip(STEPS, names, strict=True)) | {"n_cells": 6, "max_passes": 2}
        system = ImmuneSystem(**steps).fit(X)
        save(ImmuneSystem(**steps).fit(X), tmp_path / "m")
        twin = pickle.loads(pickle.dumps(load(tmp_path / "m")))
        assert len(system.stimulation_) == len(system.cells_) > 0
        assert (twin.affinities(X) == system.affinities(X)).all()


def test_a_users_steps_come_in_the_order_of_the_algorithm(tmp_path):
    calls = []

    def step(name, result):
        return lambda *arguments: (calls.append(name), result(*arguments))[1]

    system = ImmuneSystem(
        initialise=step(1, lambda e: [[0.0], [5.0], [9.0]]),
        stop=step(2, lambda e: e.passes == 1),
        expose=step(3, lambda e: [1, 2]),
        affinity=step(4, lambda a, b: 1 / (1 + cdist(a, b))),
        select=step(5, lambda e: e.exposed[::-1]),
        network_affinity=step(6, lambda a, b: np.full((len(a), len(b)), 0.5)),
        adapt=step(7, lambda e: (e.remove([0]), e.add([7.0]))),
        stimulate=step(8, lambda e: e.affinities + e.links.sum(axis=1)),
        threshold=0.5,
    ).fit([[8.0]])
    assert calls[:9] == [1, 2, 3, 4, 5, 6, 7, 8, 2]
    assert (system.cells_.ravel().tolist(), system.stimulation_.tolist()) == (
        [5, 9, 7],
        [0.75, 1, 0],
    )
    with pytest.raises(InputError, match="holds no code"):
        save(system, tmp_path / "m")


def test_bad_input():
    for system, X, message in [
        (ImmuneSystem(adapt="clonal selection"), POINTS, "adapt must be one of"),
        (ImmuneSystem(affinity="cosine"), WORDS, "needs numbers"),
        (ImmuneSystem(), ["ab", "abc"], "3 symbols, not 2"),
        (ImmuneSystem(), [[1, np.nan]], "finite"),
        (ImmuneSystem(select=lambda e: None), POINTS, "select returned nothing"),
        (ImmuneSystem(expose=lambda e: [99]), POINTS, "expose must return indices"),
        (ImmuneSystem(), [], "no antigens"),
    ]:
        with pytest.raises(InputError, match=message):
            system.fit(X)
    with pytest.warns(ParatopeWarning, match="still match self"):
        ImmuneSystem(adapt="negative", threshold=0, max_passes=2).fit(POINTS)


@pytest.mark.parametrize("expose", ["all", "stimulated"])
@pytest.mark.parametrize("initialise", ["random", "sample"])
@pytest.mark.parametrize("adapt", ["clonal", "positive", "network"])
def test_given_classes_it_classifies_new_antigens(tmp_path, adapt, initialise, expose):
    corners = np.tile([(0, 0), (0, 9), (9, 9), (9, 0)], (30, 1))
    points = corners + np.random.default_rng(0).normal(size=corners.shape)
    classes = np.array(["even", "odd"] * 60)
    system = ImmuneSystem(adapt=adapt, initialise=initialise, expose=expose, max_passes=3)
    save(system.fit(points[:60], classes[:60]), tmp_path / "system")
    assert (system.predict(points[60:]) == classes[60:]).mean() > 0.9
    assert load(tmp_path / "system").predict(points).tolist() == system.predict(points).tolist()


def test_supervised_negative_selection_leaves_no_cell_that_matches_another_class():
    words, classes = ["000000", "000011", "111111", "111100"], np.array([3, 3, 7, 7])
    system = ImmuneSystem(adapt="negative", threshold=4 / 6).fit(words, classes)
    matched, cells = np.nonzero(system.affinities(words) >= 4 / 6)
    assert set(matched) == {0, 1, 2, 3}
    assert (system.cell_labels_[cells] == classes[matched]).all()
    with pytest.raises(InputError, match="from 2 to n_cells=50 classes, not 1"):
        system.fit(words, [1] * 4)
    assert system.fit(words[:2]).classes_ is None
