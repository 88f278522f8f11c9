import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.isis import SHAPESPACES, printed_isis
from sklearn.metrics import adjusted_rand_score

from paratope import ClonalgRecognizer, InputError, Isis, ParatopeWarning, RaIsis, ra_graph
from paratope.geometry.metrics import DISTANCES


def glyphs(kinds, copies, seed=0):
    """Blocky shapes, each with a few pixels changed; and which shape each is."""
    shapes = np.kron(np.random.default_rng(7).random((kinds, 4, 4)) < 0.45, np.ones((3, 3), bool))
    labels = np.arange(kinds * copies) % kinds
    return shapes[labels] ^ (
        np.random.default_rng(seed).random((len(labels), 12, 12)) < 0.02
    ), labels


@pytest.mark.filterwarnings("ignore:.*stayed unmatched")
@pytest.mark.parametrize("shapespace", SHAPESPACES)
@pytest.mark.parametrize("kept", ["improved", "best"])
@settings(max_examples=5)
@given(seed=st.integers(0, 999), melt=st.integers(0, 3), selves=st.integers(0, 1))
def test_the_printed_method_equals_its_plain_twin(shapespace, kept, seed, melt, selves):
    bitmaps = np.random.default_rng(seed).integers(0, 2, (5 + selves, 5, 6))
    threshold = {"identity": 3, "convolution": 14, "fourier": 15}[shapespace]
    model = Isis(method="printed", shapespace=shapespace, threshold=threshold, random_state=seed)
    model.set_params(kept_clones=kept, melt_distance=melt, max_generations=40).fit(
        bitmaps[:5], self_patterns=bitmaps[5:]
    )
    assert np.array_equal(
        model.patterns_, printed_isis(bitmaps[:5], shapespace, threshold, model, seed, bitmaps[5:])
    )


@pytest.mark.parametrize("method", ["seeded", "printed"])
@pytest.mark.parametrize("distance", DISTANCES)
def test_clusters_are_what_each_antibody_matches(method, distance):
    bitmaps, _ = glyphs(6, 3)
    model = Isis(method=method, shapespace="identity", distance=distance).fit(bitmaps)
    table = model._encoder.metric.table(bitmaps.reshape(18, -1), model.antibodies_)
    matches = table <= model.thresholds_
    assert [list(members) for members in model.clusters_] == [
        list(np.flatnonzero(x)) for x in matches.T
    ]
    assert matches[np.arange(18), model.labels_].all()
    assert model.unmatched_.size == 0
    assert model.predict(bitmaps).tolist() == model.labels_.tolist()


@pytest.mark.parametrize("method", ["seeded", "printed"])
def test_no_antibody_matches_self_and_the_unmatched_are_reported(method):
    bitmaps, _ = glyphs(4, 1)
    model = Isis(
        method=method, shapespace="identity", distance="manhattan", threshold=2, max_generations=300
    )
    with pytest.warns(ParatopeWarning, match="1 antigen stayed unmatched"):
        model.set_params(threshold=0).fit(bitmaps, self_patterns=bitmaps[:1])
    assert model.unmatched_.tolist() == [0]
    assert abs(model.patterns_ - bitmaps[0]).sum(axis=(1, 2)).min() > 0


@pytest.mark.parametrize("method", ["seeded", "printed"])
def test_given_antibodies_are_built_around(method):
    bitmaps, labels = glyphs(5, 4)
    known = bitmaps.reshape(4, 5, 12, 12).mean(axis=0).round()
    model = Isis(method=method, shapespace="identity", distance="manhattan", threshold=16)
    model.set_params(max_generations=1).fit(bitmaps, initial=known)
    assert all(len(set(labels[members])) == 1 for members in model.clusters_)
    assert method == "printed" or np.array_equal(model.antibodies_, known.reshape(5, -1))


def test_a_wide_threshold_needs_one_antibody():
    assert len(Isis(threshold=5).fit(glyphs(20, 5)[0]).antibodies_) == 1


@pytest.mark.parametrize("copies", [2, 3, 8, 40])
def test_the_hierarchy_finds_the_shapes_told_nothing(copies):
    bitmaps, labels = glyphs(12, copies)
    model = RaIsis().fit(bitmaps)
    assert adjusted_rand_score(labels, model.labels_) > 0.9
    assert adjusted_rand_score(labels, model.predict(glyphs(12, copies, seed=1)[0])) > 0.9
    assert len(set(model.labels_at(model.n_levels_))) == 1
    for level in range(1, model.n_levels_ + 1):
        clusters = model.clusters(level)
        assert all(item in clusters[label] for item, label in enumerate(model.labels_at(level)))


def test_clusters_may_overlap():
    model = RaIsis(threshold=1.01, max_levels=1).fit([[0], [1], [2], [3], [4]], initial=[[1], [3]])
    assert [members.tolist() for members in model.clusters(1)] == [[0, 1, 2], [2, 3, 4]]


def test_each_level_may_have_its_own_shapespace_and_parameters():
    def rows(bitmaps):
        return bitmaps.sum(axis=2)

    levels = [{"preprocess": ["dilate", "upper_left"]}, {"shapespace": rows, "threshold": 1e3}]
    model = RaIsis(levels=levels).fit(glyphs(6, 3)[0])
    assert [level.antibodies_.shape[1] for level in model.levels_] == [512, 12]
    assert model.levels_[1].thresholds_.tolist() == [1e3]


def test_several_systems_feed_one():
    bitmaps, labels = glyphs(8, 6)
    halves = [Isis().fit(half) for half in (bitmaps[:24], bitmaps[24:])]
    joined = Isis().fit(halves)
    lower = np.concatenate([halves[0].labels_, halves[1].labels_ + len(halves[0].antibodies_)])
    assert adjusted_rand_score(labels, joined.labels_[lower]) == 1


@pytest.mark.parametrize("method", ["seeded", "printed"])
@pytest.mark.parametrize(
    "bitmaps", [np.zeros((60, 4, 4)), glyphs(1, 1)[0], glyphs(1, 1)[0].repeat(3, 0)]
)
def test_blank_identical_and_single_items_are_one_cluster(method, bitmaps):
    assert set(RaIsis(method=method, shapespace="identity").fit(bitmaps).labels_) == {0}
    assert set(RaIsis().fit(bitmaps).labels_) == {0}


def test_vectors_and_frames_cluster_too():
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    frame = pd.DataFrame(
        {"a": 1e6 * (labels + rng.normal(0, 0.03, 90)), "b": np.array(list("xyz"))[labels]}
    )
    for rows in (frame, frame[["a"]].to_numpy()):
        model = RaIsis().fit(rows)
        assert (
            max(adjusted_rand_score(labels, model.labels_at(n + 1)) for n in range(model.n_levels_))
            == 1
        )


@pytest.mark.parametrize("shapespace", [*SHAPESPACES, "strokes", lambda x: x.cumsum(axis=1)])
def test_clonalg_recognises_in_every_shapespace(shapespace):
    bitmaps, labels = glyphs(5, 3)
    names = np.array(list("abcde"))[labels]
    model = ClonalgRecognizer(shapespace=shapespace, max_generations=150).fit(
        bitmaps[:5], names[:5]
    )
    assert (np.diff(model.history_) <= 0).all()
    assert model.history_[-1] < 0.8 * model.history_[0]
    assert model.predict(bitmaps).tolist() == names.tolist()
    assert shapespace != "identity" or np.array_equal(model.memory_, bitmaps[:5])


@pytest.mark.parametrize(
    ("model", "items", "message"),
    [
        (Isis(shapespace="sobel"), np.ones((2, 3, 3)), "shapespace must be one of"),
        (Isis(shapespace="fourier"), np.ones((2, 3)), "needs bitmaps"),
        (Isis(shapespace=lambda x: x[:1]), np.ones((2, 3)), "for each of its patterns"),
        (Isis(kernel=np.ones((2, 2))), np.ones((2, 3, 3)), "odd sides"),
        (Isis(method="printed"), np.full((2, 3, 3), 7), "values from 0 to 1"),
        (Isis(), [np.ones((3, 3)), np.ones((4, 4))], "differ in size"),
        (Isis(), np.ones((0, 3, 3)), "no patterns"),
        (RaIsis(levels=[{"radius": 1}]), np.ones((2, 3, 3)), "parameters of Isis"),
        (ClonalgRecognizer(), np.full((2, 3), 7), "values from 0 to 1"),
    ],
)
def test_bad_input_names_its_cause(model, items, message):
    with pytest.raises(InputError, match=message):
        model.fit(items)


@pytest.mark.parametrize(("characters", "least"), [(33, 0.95), (500, 0.75)])
def test_characters_are_grouped_across_fonts(data, characters, least):
    bitmaps = np.load(data / "glyphs" / "gb2312.npz")["bitmaps"][:, :characters]
    labels = RaIsis().fit(bitmaps.reshape(-1, 16, 16)).labels_
    assert adjusted_rand_score(np.tile(np.arange(characters), 3), labels) >= least


def test_a_hierarchy_names_its_unmatched_items_and_takes_names_in_an_array():
    bitmaps, _ = glyphs(6, 3)
    with pytest.warns(UserWarning, match="unmatched_"):
        model = RaIsis().fit(bitmaps, self_patterns=bitmaps[:1])
    assert 0 in model.unmatched_
    assert model.unmatched_.tolist() == np.flatnonzero(model.labels_ < 0).tolist()
    names = list("abcdefghijklmnopqr")
    assert ra_graph(model, np.array(names)) == ra_graph(model, names)


def test_pillows_booleans_are_bits_though_their_bytes_are_255():
    bitmaps, _ = glyphs(3, 1)
    pillows = (bitmaps.astype(np.uint8) * 255).view(bool)
    assert np.array_equal(Isis().fit(pillows).patterns_, Isis().fit(bitmaps).patterns_)


def test_one_huge_value_does_not_change_the_chosen_level():
    draw, labels = np.random.default_rng(0), np.arange(200) % 4
    rows = draw.normal(0, 10, (4, 20))[labels] + draw.normal(size=(200, 20))
    rows[0, 0] = 1e12
    assert adjusted_rand_score(labels[1:], RaIsis().fit(rows).labels_[1:]) == 1


def test_a_kernel_or_bitmaps_that_are_not_numbers_are_refused():
    with pytest.raises(InputError, match="kernel has NaN"):
        Isis(shapespace="convolution", kernel=[[np.nan]]).fit(np.ones((2, 3, 3)))
    with pytest.raises(InputError, match="patterns must be numbers"):
        Isis().fit(np.full((2, 3, 3), "a"))
