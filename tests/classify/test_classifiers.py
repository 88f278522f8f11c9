import math

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine, make_blobs, make_moons
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from paratope import AIRSClassifier, CSAIMClassifier, InputError, RECSAClassifier
from paratope.classify import memory, paratopes
from paratope.classify.csaim import DISTANCE_TO_KEY

ALL = [RECSAClassifier, CSAIMClassifier, AIRSClassifier]


def patients(seed, count=600):
    rng = np.random.default_rng(seed)
    age, smokes = rng.uniform(20, 80, count), rng.choice(["yes", "no"], count)
    risk = (age - 55) / 8 + 2 * (smokes == "yes") - 1
    frame = pd.DataFrame(
        {"id": range(count), "age": age, "smokes": smokes, "salt": rng.normal(1e6, 1e4, count)}
    )
    frame.loc[::9, "salt"] = np.nan
    return frame, np.where(rng.logistic(size=count) < risk, "ill", "well")


@pytest.mark.parametrize("cls", ALL)
def test_raw_frames_and_labels_of_any_type(cls):
    (train, y), (new, truth) = patients(0), patients(1)
    model = cls().fit(train, y)
    assert model.score(new[new.columns[::-1]], truth) > 0.75  # the labels are noisy
    assert model.axis_names_ in (
        ["age", f"smokes={a}", f"smokes={b}", "salt"] for a, b in [("no", "yes"), ("yes", "no")]
    )
    for labels in (y == "well", pd.Series(y, dtype="category"), np.where(y == "ill", -5, 7)):
        same = cls().fit(train, labels).predict(new)
        assert (same == np.sort(np.unique(labels))[1]).tolist() == (
            model.predict(new) == "well"
        ).tolist()
    alone = [model.predict_proba(new[row : row + 1])[0].tolist() for row in range(20)]
    assert alone == model.predict_proba(new)[:20].tolist()


@pytest.mark.parametrize("cls", ALL)
def test_many_classes_and_class_weights(cls):
    assert cross_val_score(cls(), *load_wine(return_X_y=True)).mean() > 0.93
    rows, labels = make_blobs([1900, 100], centers=[[0, 0], [1.5, 0]], random_state=0)
    plain, balanced = (
        recall_score(
            labels[1000:], cls(class_weight=w).fit(rows[:1000], labels[:1000]).predict(rows[1000:])
        )
        for w in (None, "balanced")
    )
    assert balanced > plain + 0.15


@pytest.mark.parametrize("cls", [RECSAClassifier, CSAIMClassifier])
def test_probabilities_are_as_good_as_logistic_regressions(cls):
    (train, y), (new, truth) = patients(0, 2000), patients(1, 2000)
    plain = [np.column_stack([rows.age, rows.smokes == "yes"]) for rows in (train, new)]
    peer = log_loss(truth, LogisticRegression().fit(plain[0], y).predict_proba(plain[1]))
    assert log_loss(truth, cls().fit(train, y).predict_proba(new)) < 1.02 * peer


def test_the_readable_antibody_gives_the_predictions():
    frame, y = patients(0)
    model = RECSAClassifier().fit(frame.dropna(), y[frame.salt.notna()])
    ((label, (weights, threshold)),) = model.antibody_.items()
    rows = pd.get_dummies(frame.dropna(), prefix_sep="=")
    responds = sum(rows[name] * weight for name, weight in weights.items()) > threshold
    assert responds.tolist() == (model.predict(frame.dropna()) == label).tolist()


def test_the_readable_cells_give_the_predictions():
    rows, labels = make_moons(500, noise=0.15, random_state=0)
    model = CSAIMClassifier().fit(rows * [100, 1], labels)
    new = np.vstack([make_moons(99, noise=0.15, random_state=1)[0], [[90, 90]]]) * [100, 1]
    answerers, cells, units = model.answered_by(new), model.cells_, model._vectors.axes.plain_unit
    assert answerers[-1] == -1
    for row, index, predicted in zip(new[:-1], answerers, model.predict(new), strict=False):
        gaps = np.array([np.linalg.norm((row - list(cell.key.values())) / units) for cell in cells])
        assert index == np.where(gaps <= [cell.radius for cell in cells], gaps, np.inf).argmin()
        weights, threshold = cells[index].paratopes[1]
        inputs = {"column 1": row[0], "column 2": row[1], DISTANCE_TO_KEY: gaps[index]}
        assert (sum(weights[name] * inputs[name] for name in inputs) > threshold) == predicted


def test_the_papers_slab_and_count():
    rows = np.random.default_rng(0).uniform(-3, 3, (600, 2))
    outside = abs(rows[:, 0] - rows[:, 1]) > 1.5
    assert RECSAClassifier(response="slab").fit(rows, outside).score(rows, outside) > 0.95
    assert RECSAClassifier().fit(rows, outside).score(rows, outside) < 0.8
    above = rows[:, 0] > rows[:, 1] + 1
    assert RECSAClassifier(affinity="count").fit(rows, above).score(rows, above) > 0.98


@pytest.mark.parametrize("size", [2, 3, 4, 9, 30])
def test_receptor_editing_exchanges_two_runs_of_weights(size):
    problem = paratopes.Paratopes(None, None, None, False, False, 1.0, np.random.default_rng(0))
    for clone in problem.varied(
        np.tile(np.arange(size, dtype=np.float32), (200, 1)), np.zeros(200, bool)
    ):
        first, second = np.array_split(np.flatnonzero(clone != np.arange(size)), 2)
        assert (clone[first].tolist(), clone[second].tolist()) == (second.tolist(), first.tolist())
        assert (np.diff([first, second]) == 1).all()
        assert clone[-1] == size - 1
        assert len(first) or size == 2


@pytest.mark.parametrize("axes", [3, 40])
def test_a_cells_weights_equal_weighted_ridge_regression(axes):
    rng = np.random.default_rng(0)
    points, targets, weights = (
        rng.normal(size=(20, axes)),
        rng.choice([-1.0, 1], (20, 1)),
        rng.random(20),
    )
    start, shares = rng.normal(size=(1, axes + 1)), weights / weights.sum()
    decay = (
        memory._STIFFNESS
        * shares
        @ ((points - shares @ points) ** 2).sum(axis=1)
        * (shares @ shares)
    )
    peer = Ridge(decay).fit(points, targets[:, 0] - points @ start[0, :-1], shares)
    expected = np.append(peer.coef_ + start[0, :-1], -peer.intercept_)
    assert memory._ridge(points[None], targets[None], weights[None], start)[0, 0] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("retrieval", ["centre", "rescaled"])
def test_cells_learn_curves_and_unbounded_memory_learns_even_noise(retrieval):
    rows, labels = make_moons(900, noise=0.15, random_state=0)
    model = CSAIMClassifier(retrieval=retrieval)
    alone = RECSAClassifier().fit(rows[:500], labels[:500]).score(rows[500:], labels[500:])
    gain = model.fit(rows[:500], labels[:500]).score(rows[500:], labels[500:]) - alone
    assert gain > (0.08 if retrieval == "centre" else -0.02)
    noise = np.random.default_rng(0).integers(0, 2, 900)
    model.set_params(n_cells=math.inf).fit(rows[:500], noise[:500])
    assert model.score(rows[:500], noise[:500]) > 0.99
    assert 0.42 < model.score(rows[500:], noise[500:]) < 0.58
    assert model.set_params(n_cells=5).fit(rows, labels).n_cells_ == 5


def test_an_airs_memory_beats_a_random_subset_of_its_size():
    rows, labels = make_blobs(2400, 6, centers=4, cluster_std=5, random_state=0)
    model = AIRSClassifier().fit(rows[:400], labels[:400])
    size = len(model.cells_)
    subset = KNeighborsClassifier(3, weights="distance").fit(rows[:size], labels[:size])
    assert size < 400
    assert model.score(rows[400:], labels[400:]) > subset.score(rows[400:], labels[400:])
    gaps = cdist(rows[400:], model.cells_)
    votes = model.cell_sizes_ / gaps**2 * (gaps <= np.sort(gaps)[:, [model.n_neighbors - 1]])
    tally = votes @ np.eye(4)[model.cell_classes_]
    expected = tally / tally.sum(axis=1, keepdims=True)
    assert model.predict_proba(rows[400:]) == pytest.approx(expected, abs=5e-3)
    assert model.cell_sizes_.sum() == 400


@pytest.mark.parametrize("mutation", ["directed", "random"])
def test_airs_is_the_same_interpreted_and_compiled(monkeypatch, mutation):
    rows, labels = make_blobs(30, 3, random_state=0)
    model = AIRSClassifier(mutation=mutation, stimulation_threshold=0.97, resources=20)
    compiled = model.fit(rows, labels).cells_
    monkeypatch.setattr("paratope.runtime.kernels.interpreter_budget", np.inf)
    assert np.array_equal(model.fit(rows, labels).cells_, compiled)


@pytest.mark.parametrize("cls", ALL)
@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (["a"] * 4, {}, "all rows have one class, 'a'"),
        ([0.5, 1.5, 2.5, 0.1], {}, "continuous"),
        (["a", None, "b", "a"], {}, "the label of row 2 is missing"),
        ([0, 1], {}, "expected 4 labels"),
        ([0, 1, 0, 1], {"class_weight": {2: 1}}, "names 2, which is not a class"),
    ],
)
def test_bad_labels_name_their_cause(cls, labels, settings, message):
    with pytest.raises(InputError, match=message):
        cls(**settings).fit(np.eye(4), labels)


@pytest.mark.parametrize("cls", ALL)
def test_two_rows_and_constant_columns_are_enough(cls):
    assert cls().fit([[0, 5], [1, 5]], ["a", "b"]).predict([[0, 5], [1, 5]]).tolist() == ["a", "b"]
    assert np.isfinite(cls().fit(np.ones((30, 2)), np.arange(30) % 3).predict_proba([[1, 1]])).all()


@pytest.mark.parametrize("kind", [RECSAClassifier, CSAIMClassifier])
def test_evolution_climbs_from_a_random_start_and_ends_soon_after_a_fitted_one(kind):
    draw = np.random.default_rng(0)
    rows = draw.normal(size=(300, 12))
    labels = rows @ draw.normal(size=12) + draw.normal(0, 2, 300) > 0
    fitted, random = (
        kind(start=start).fit(rows, labels).history_ for start in ("fitted", "random")
    )
    assert (random.shape, len(fitted) < 100) == ((400, 1), True)
    assert (np.diff(random, axis=0) >= 0).all()
    assert random[0] + 0.05 < fitted[0] <= fitted[-1] == pytest.approx(random[-1], abs=0.01)


def test_the_history_of_the_papers_affinity_ends_at_the_training_accuracy():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    labels = rows[:, 0] + rows[:, 1] ** 2 > 1
    model = RECSAClassifier(affinity="count", start="random", max_generations=30).fit(rows, labels)
    assert model.history_[-1, 0] == pytest.approx(model.score(rows, labels))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AIRSClassifier(resources=1e12), "over 1,000,000 clones"),
        (RECSAClassifier(clone_factor=1e12), "clone_factor must be from 1 to"),
        (RECSAClassifier(class_weight=np.ones(2)), "class_weight must be None"),
    ],
)
def test_bad_parameters_name_their_cause(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(np.eye(4), [0, 1, 0, 1])
