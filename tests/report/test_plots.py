import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import paratope
from paratope import InputError, TableDetector

RNG = np.random.default_rng(0)
LABELS = RNG.random(50_000) < 0.1
SCORES = (RNG.normal(size=50_000) + LABELS).round(2)
DETECTOR = TableDetector()


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_roc_curve_has_the_area_that_it_states(ax):
    false, found = paratope.plot_roc(SCORES, LABELS, ax, name="_mine").lines[1].get_data()
    assert np.trapezoid(found, false) == pytest.approx(
        area := roc_auc_score(LABELS, SCORES), abs=1e-4
    )
    assert ax.get_legend().get_texts()[0].get_text().endswith(f"_mine: AUC {area:.3f}")


def test_scores_stand_beside_held_out_normal_ones(ax, tmp_path):
    paratope.save(DETECTOR.fit(RNG.normal(size=(999, 2))), tmp_path / "m")
    detector = paratope.load(tmp_path / "m")
    assert (detector.normal_scores_ >= detector.threshold_).sum() == 10
    paratope.plot_scores(detector, SCORES, LABELS, ax)
    assert [patch.get_data().values.sum() for patch in ax.patches] == pytest.approx([1, 1, 1])
    assert ax.lines[0].get_xdata()[0] == detector.threshold_
    ax.clear()
    paratope.plot_timeline(detector, SCORES, ax)
    assert sorted(np.concatenate([line.get_ydata() for line in ax.lines[:2]])) == sorted(
        SCORES.reshape(1000, -1).max(axis=1)
    )


def test_a_confusion_matrix_has_the_actual_classes_down_its_side(ax):
    paratope.plot_confusion([[5, 1], [0, 7]], ["no", "yes"], ax)
    assert {text.get_position(): text.get_text() for text in ax.texts}[1, 0] == "1"


def test_cities_with_only_distances_are_placed_at_them(ax, write):
    points = RNG.random((6, 2))
    matrix = np.linalg.norm(points[:, None] - points, axis=2)
    head = ["DIMENSION: 6", "EDGE_WEIGHT_TYPE: EXPLICIT", "EDGE_WEIGHT_FORMAT: FULL_MATRIX"]
    cities = paratope.read_cities(write("m.tsp", [*head, "EDGE_WEIGHT_SECTION", *matrix.ravel()]))
    drawn = paratope.plot_tour(cities, range(6), ax).lines[0].get_xydata()[:6]
    assert np.linalg.norm(drawn[:, None] - drawn, axis=2) == pytest.approx(matrix)


def test_a_tour_is_drawn_with_the_length_that_was_found(ax):
    points = 50 * RNG.random((6, 2))
    matrix = np.linalg.norm(points[:, None] - points, axis=2)
    found = paratope.solve_tsp(matrix)
    drawn = paratope.plot_tour(matrix, found.x, ax).lines[0].get_xydata()
    assert np.linalg.norm(np.diff(drawn, axis=0), axis=1).sum() == pytest.approx(found.fun)
    assert f"{found.fun:,.10g}" in ax.get_title()
    found = paratope.solve_tsp(coordinates=points, metric="great-circle")
    assert f"{found.fun:,.10g}" in paratope.plot_tour(points, found, ax).get_title()


@pytest.mark.parametrize("count", [1, 3, 20])
def test_the_ticks_of_a_timeline_stand_at_whole_items(ax, count):
    detector = TableDetector().fit(RNG.normal(size=(200, 2)))
    assert (paratope.plot_timeline(detector, np.arange(count), ax).get_xticks() % 1 == 0).all()


def test_labels_of_another_convention_are_refused(ax):
    with pytest.raises(InputError, match="1 or True for an anomaly"):
        paratope.plot_roc([1, 2], [1, -1], ax)
