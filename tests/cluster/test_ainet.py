import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from paratope import AiNet, InputError
from paratope.cluster import tree

SHAPES = {
    "moons": make_moons(3000, noise=0.07, random_state=0),
    "circles": make_circles(800, noise=0.04, factor=0.5, random_state=0),
    "unequal blobs": make_blobs([3000, 300, 60], 10, random_state=0),
}


@pytest.mark.parametrize("is_told", [True, False])
@pytest.mark.parametrize("name", SHAPES)
def test_clusters_of_any_shape_are_found_and_new_rows_join_them(name, is_told):
    rows, labels = SHAPES[name]
    model = AiNet(len(set(labels)) if is_told else None).fit(rows[100:])
    assert adjusted_rand_score(labels, np.append(model.predict(rows[:100]), model.labels_)) > 0.98
    assert len(model.cells_) <= 600


def test_the_network_is_open_to_inspection():
    rows, _ = SHAPES["moons"]
    model = AiNet(2, max_cells=100).fit(rows * 50 + 7)
    assert model.edges_.shape == (len(model.cells_) - 1, 2)
    assert model.cell_sizes_.sum() == len(rows)
    assert model.predict(model.cells_).tolist() == model.cell_labels_.tolist()
    assert np.ptp(model.cell_labels_[model.edges_], axis=1).sum() == 1


def test_raw_frames_and_outliers():
    rows, labels = make_blobs(600, centers=[[0, 0], [0, 9]], random_state=0)
    rows[0] = 30
    frame = pd.DataFrame({"id": range(600), "a": rows[:, 0] * 1e6, "b": rows[:, 1], "c": "x"})
    frame.loc[5, "a"] = np.nan
    assert adjusted_rand_score(labels, AiNet(2).fit(frame).labels_) > 0.98


@pytest.mark.parametrize("stray", [1e7, 1e12])
def test_one_huge_value_leaves_the_clusters(stray):
    rows, labels = make_blobs(600, 20, centers=4, cluster_std=3, random_state=0)
    rows[0, 0] = stray
    assert adjusted_rand_score(labels[1:], AiNet(4).fit(rows).labels_[1:]) == 1


@pytest.mark.parametrize(
    "rows", [np.ones((50, 3)), np.ones((1, 2)), make_blobs(900, centers=1, random_state=0)[0]]
)
def test_rows_without_structure_are_one_cluster(rows):
    assert set(AiNet().fit(rows).labels_) == {0}


def test_more_clusters_than_rows_are_refused():
    assert len(set(AiNet(3).fit([[0], [1], [5]]).labels_)) == 3
    with pytest.raises(InputError, match="1 distinct row"):
        AiNet(2).fit(np.ones((9, 2)))


@given(st.integers(0, 999))
def test_the_cut_is_the_cheapest_of_the_tree(monkeypatch, seed):
    monkeypatch.setattr(tree, "_smoothed", lambda _, labels: labels)
    rng = np.random.default_rng(seed)
    links, parents = rng.random((9, 9)) ** 4, np.append(0, rng.integers(0, np.arange(1, 9)))
    links += links.T

    def cost(side):
        severed = links[side][:, ~side].sum() + 1e-3
        return severed / links[side].sum() + severed / links[~side].sum()

    def below(top):
        side = np.arange(9) == top
        for cell in range(top + 1, 9):
            side[cell] = side[parents[cell]]
        return side

    labels = tree.cut(tree.Network(links, np.full(9, 3)), parents, 2).labels
    assert cost(labels == 1) == pytest.approx(min(cost(below(top)) for top in range(1, 9)))


@pytest.mark.parametrize("count", [None, 3])
@pytest.mark.parametrize("places", [[(0, 0), (90, 5), (10, 80)], [(0, 0), (10, 0), (0, 10)]])
def test_piles_of_equal_rows_are_clusters(places, count):
    labels = AiNet(count).fit(places * 100).labels_
    assert adjusted_rand_score([0, 1, 2] * 100, labels) == 1


def test_a_pile_beside_a_cloud_is_a_cluster_and_rounding_makes_none():
    cloud = np.random.default_rng(0).normal(0, 2, (1500, 2))
    labels = AiNet().fit(np.vstack([cloud, [(20, 20)] * 200])).labels_
    assert np.bincount(labels).tolist() == [1500, 200]
    assert AiNet().fit(cloud.round()).n_clusters_ == 1


@pytest.mark.parametrize("count", [None, 5])
@pytest.mark.parametrize("sides", [["F", "M"], [0, 1], [False, True], list("abcd")])
def test_a_coin_flip_splits_no_cluster(sides, count):
    centres = [(25, 20), (25, 80), (55, 50), (85, 20), (85, 80)]
    rows, labels = make_blobs(300, centers=centres, cluster_std=5, random_state=0)
    frame = pd.DataFrame(rows, columns=["income", "spend"])
    frame["age"] = np.random.default_rng(1).integers(18, 70, 300)
    frame["coin"] = np.random.default_rng(0).choice(sides, 300)
    model = AiNet(count).fit(frame)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert model.predict(frame.assign(coin=sides[0])).tolist() == model.labels_.tolist()


def test_a_column_that_does_not_count_has_no_say_however_large_it_is():
    centres = [(25, 20), (25, 80), (55, 50), (85, 20), (85, 80)]
    frame = pd.DataFrame(make_blobs(600, centers=centres, cluster_std=5, random_state=0)[0])
    frame = frame.set_axis(["a", "b"], axis=1).assign(c=np.random.default_rng(0).normal(size=600))
    model = AiNet(5).fit(frame)
    assert model.predict(frame.assign(c=1000)).tolist() == model.labels_.tolist()


def test_a_category_counts_if_other_columns_bear_on_it_or_it_is_kept():
    draw = np.random.default_rng(0)
    kinds = draw.integers(2, size=300)
    frame = pd.DataFrame({"kind": np.array(["a", "b"])[kinds], "size": draw.normal(size=300)})
    frame["weight"] = frame["size"] + draw.normal(0, 0.5, 300)
    assert adjusted_rand_score(kinds, AiNet(2).fit(frame).labels_) < 0.1
    assert adjusted_rand_score(kinds, AiNet(2, keep=["kind"]).fit(frame).labels_) == 1
    frame["size"] += 1.5 * kinds
    assert adjusted_rand_score(kinds, AiNet(2).fit(frame).labels_) == 1


def test_a_column_with_groups_of_its_own_counts_though_no_other_bears_on_it():
    rows = np.random.default_rng(0).normal(size=(400, 3)) @ [[1, 1, 0], [0, 0.5, 0], [0, 0, 1]]
    rows[:100, 2] += 8
    assert np.bincount(AiNet(scale="columns").fit(rows).labels_).tolist() == [300, 100]


def test_chance_gaps_in_small_samples_are_not_cut():
    samples = (make_moons(300, noise=0.1, random_state=seed) for seed in range(6))
    assert min(adjusted_rand_score(y, AiNet(2).fit(rows).labels_) for rows, y in samples) > 0.9


def test_a_long_sparse_valley_is_cut_before_a_short_path_across_a_core():
    labels, scores = np.repeat([0, 1], 330), []
    for seed in range(8):
        rows = np.random.default_rng(seed).normal(0, (7, 1), (660, 2))
        rows[:, 1] += 5.5 * labels
        found = AiNet(2).fit(rows @ [[0.7, 0.7], [-0.7, 0.7]]).labels_
        scores.append(adjusted_rand_score(labels, found))
    assert np.mean(scores) > 0.8
