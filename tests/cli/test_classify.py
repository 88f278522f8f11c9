import re

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import roc_auc_score

from paratope import CSAIMClassifier, save

ROWS, LABELS = make_moons(400, noise=0.1, random_state=0)
KINDS = ["=low" if label else "High" for label in LABELS]


def table(write, name, kinds, start=0):
    rows = (
        f"r{i};{x:.4f};{y:.4f};{k}"
        for i, ((x, y), k) in enumerate(zip(ROWS[start:], kinds, strict=False))
    )
    return write(name, ["name;x;y;Kind", *rows])


@pytest.mark.parametrize(("method", "least"), [("csaim", 0.97), ("airs", 0.97), ("recsa", 0.8)])
def test_cross_validation(run, write, method, least):
    command = (
        "paratope",
        "classify",
        table(write, "t.csv", KINDS),
        "--target",
        "kind",
        "--method",
        method,
    )
    rows = run(*command).rows
    measures = {row["measure"]: float(row["value"]) for row in rows[:4]}
    counts = {(row["actual"], row["predicted"]): int(row["value"]) for row in rows[4:]}
    assert (
        measures["roc_auc"] >= measures["accuracy"] == pytest.approx(measures["balanced_accuracy"])
    )
    assert measures["accuracy"] == (counts["High", "High"] + counts["'=low", "'=low"]) / 400 > least
    assert measures["majority_rate"] == 0.5
    assert "always the majority class" in run(*command, "--format", "table").out


def test_predictions_and_a_saved_model(run, write, tmp_path):
    train = table(write, "t.csv", [*KINDS[:297], "", "?", KINDS[299].upper()])
    new, model = table(write, "n.csv", ["unknown"] * 100, 300), tmp_path / "model"
    finished = run(
        "paratope", "classify", train, new, "--target", "Kind", "--id", "name", "--save", model
    )
    assert "left out 2 rows with no label" in finished.err
    assert "in 2 classes" in finished.err
    assert finished.rows[0]["item"] == "r0"
    assert (
        sum(
            row["class"].lstrip("'") == kind
            for row, kind in zip(finished.rows, KINDS[300:], strict=True)
        )
        > 96
    )
    assert run("paratope", "classify", model, new, "--id", "name").rows == finished.rows
    assert run("paratope", "learn", train, "--target", "Kind", "-o", model).status == 0
    assert run("paratope", "classify", model, new, "--id", "name").rows == finished.rows
    assert "And 50 rows more" in run("paratope", "classify", model, new, "--format", "table").out
    assert run("paratope", "classify", model, new, "--cells", 0).refused("saved model")
    assert run("paratope", "detect", model, new).refused("must be a SequenceDetector")


@pytest.mark.parametrize("spellings", [("False", "True"), ("false", "true"), ("FALSE", "TRUE")])
def test_boolean_classes_are_spelled_as_in_the_file(run, write, spellings):
    train = table(write, "t.csv", [spellings[label] for label in LABELS[:80]])
    rows = run("paratope", "classify", train, train, "--target", "Kind").rows
    assert {row["class"] for row in rows} == set(spellings)


def test_boolean_classes_from_the_library_are_spelled_as_in_python(run, write, tmp_path):
    save(CSAIMClassifier().fit(ROWS[:80], LABELS[:80] == 1), model := tmp_path / "model")
    command = ("paratope", "classify", model, write("n.csv", [f"{x},{y}" for x, y in ROWS[:20]]))
    assert {row["class"] for row in run(*command).rows} == {"False", "True"}
    assert '"class":true' in run(*command, "--format", "jsonl").out


def test_a_class_with_fewer_rows_than_folds_is_reported(run, write):
    finished = run(
        "paratope", "classify", table(write, "t.csv", ["odd", *KINDS[1:60]]), "--target", "Kind"
    )
    assert "class 'odd' has 1 row for 5 folds" in finished.err
    assert len(finished.rows) == 4 + 9


@pytest.mark.parametrize(
    ("kinds", "options", "message"),
    [
        (KINDS, ("--target", "type"), "the columns are name, x, y, Kind"),
        (KINDS, (), "--target"),
        (KINDS, ("--target", "x"), "column 'x' is continuous"),
        (KINDS, ("--target", "name"), "names the rows"),
        (["a"] * 9, ("--target", "Kind"), "one class"),
        ([""] * 9, ("--target", "Kind"), "no row has a label"),
        (["a"] * 9 + ["b"], ("--target", "Kind"), "at least two rows each"),
        (KINDS, ("--target", "Kind", "--method", "airs", "--cells", 3), "needs --method csaim"),
    ],
)
def test_bad_input_names_its_cause(run, write, kinds, options, message):
    assert run("paratope", "classify", table(write, "t.csv", kinds), *options).refused(message)


def test_a_misspelt_column_leaves_the_old_model(run, write):
    train, model = table(write, "t.csv", KINDS), write("model", "precious")
    options = ("--target", "Kind", "--ignore", "why", "--save", model)
    assert run("paratope", "classify", train, train, *options).refused("no column 'why'")
    assert model.read_text() == "precious"


def test_each_class_has_its_probability(run, write):
    train = table(write, "t.csv", KINDS[:200])
    command = ("paratope", "classify", train, train, "--target", "Kind")
    finished = run(*command)
    assert finished.out.startswith("item,class,probability,probability_=low,probability_High\n")
    for row in finished.rows:
        assert row["probability"] == row[f"probability_{row['class'].lstrip(chr(39))}"]
        total = float(row["probability_=low"]) + float(row["probability_High"])
        assert total == pytest.approx(1, abs=2e-4)
    assert "predicted for" not in finished.err
    assert "P(High)" in run(*command, "--format", "table").out


def test_a_rare_class_that_is_never_predicted_is_named_and_can_be_ranked(run, write):
    draw = np.random.default_rng(0)
    is_ill = np.arange(1600) % 20 == 0
    cells = draw.normal(size=(1600, 2)) + 0.6 * is_ill[:, None]
    rows = [
        f"{x:.3f},{y:.3f},{'yes' if ill else 'no'}"
        for (x, y), ill in zip(cells, is_ill, strict=True)
    ]
    train, new = (
        write("t.csv", ["x,y,ill", *rows[:1000]]),
        write("n.csv", ["x,y,ill", *rows[1000:]]),
    )
    command = ("paratope", "classify", train, "--target", "ill")
    assert "class 'yes' has 50 rows, but is predicted for " in run(*command).err
    finished = run(*command, new)
    assert re.search(r"'yes' should have about \d\d rows, .* by probability_yes", finished.err)
    risks = [float(row["probability_yes"]) for row in finished.rows]
    assert roc_auc_score(is_ill[1000:], risks) > 0.65
    assert "predicted for" not in run(*command, new, "--balanced").err
