import numpy as np
import polars as pl
import pytest

from paratope import TableDetector, save
from paratope.files import text


def readings(seed, count, start=0):
    rng = np.random.default_rng(seed)
    load = rng.uniform(0, 100, count).round(2)
    return pl.DataFrame(
        {
            "row": np.arange(count) + start,
            "when": [f"2024-03-{1 + seed:02} 10:{i // 60:02}:{i % 60:02}" for i in range(count)],
            "load": load,
            "heat": (20 + load / 2 + rng.normal(0, 1, count)).round(2),
            "code": rng.choice(["01", "1", "x"], count),
        }
    )


NORMAL = readings(0, 600).sort("load")
NEW = readings(1, 100, 600).with_columns(
    heat=pl.col("heat") + 30 * (pl.col("row") % 20 == 0), label=(pl.col("row") % 20 == 0).cast(int)
)


@pytest.fixture
def normal(write):
    return write("normal.csv", NORMAL.write_csv())


@pytest.fixture(scope="module")
def scores():
    return TableDetector().fit(NORMAL).anomaly_score(NEW).tolist()


def scores_of(finished):
    return [float(row["score"]) for row in finished.rows]


def test_detect_leaves_out_bookkeeping_and_names_the_column(run, write, normal, scores):
    finished = run("paratope", "detect", normal, write("new.csv", NEW.write_csv()), "--id", "ROW")
    assert scores_of(finished) == scores
    assert "left out column 'when': it looks like a timestamp" in finished.err
    assert "'load'" not in finished.err
    flagged = {row["item"]: row["reason"] for row in finished.rows if row["anomalous"] == "true"}
    assert {"600", "620", "640", "660", "680"} <= set(flagged)
    assert len(flagged) < 10
    assert "heat is" in flagged["600"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("new.txt", NEW.write_csv(separator=";", decimal_comma=True)),
        ("new", NEW.select(NEW.columns[::-1]).rename(str.upper).write_csv(separator="\t")),
        ("new.csv", NEW.drop("label").write_csv(include_header=False)),
        ("new.csv", NEW.drop("row", "when").write_csv()),
        ("new.jsonl", NEW.write_ndjson()),
    ],
)
def test_new_is_matched_to_normal(run, write, normal, scores, name, content):
    assert scores_of(run("paratope", "detect", normal, write(name, content))) == scores


def test_new_takes_its_types_from_normal(run, write, normal, scores):
    digits_only = NEW["code"] != "x"
    new = write("new.csv", NEW.filter(digits_only).write_csv())
    assert (
        scores_of(run("paratope", "detect", normal, new)) == np.array(scores)[digits_only].tolist()
    )


def test_a_file_in_many_blocks_scores_as_in_one(run, write, normal, scores, monkeypatch, tmp_path):
    run("paratope", "learn", normal, "-o", tmp_path / "model")
    monkeypatch.setattr(text, "_BLOCK", 300)
    content = NEW.with_columns(note=pl.lit('two\n"lines", here')).write_csv()
    finished = run("paratope", "detect", tmp_path / "model", write("new.csv", content))
    assert scores_of(finished) == scores
    assert [row["item"] for row in finished.rows] == [str(number + 1) for number in range(100)]
    ragged = write("new.csv", content + "1,2\n")
    assert run("paratope", "detect", tmp_path / "model", ragged).refused("line 202: 2 cells")


def test_a_label_column_is_never_a_feature(run, write):
    normal = write("normal.csv", NORMAL.with_columns(label=0).write_csv())
    shuffled = write("new.csv", NEW.with_columns(label=pl.col("row") % 2).write_csv())
    (row,) = run("paratope", "evaluate", normal, shuffled, "--labels", "Label").rows
    assert float(row["roc_auc"]) < 0.7
    (row,) = run(
        "paratope", "evaluate", normal, write("n.csv", NEW.write_csv()), "--labels", "label"
    ).rows
    assert (row["roc_auc"], row["anomalies_found"]) == ("1.0", "5")


def test_a_model_that_uses_the_labels_is_refused(run, write, tmp_path):
    save(TableDetector().fit(NORMAL.with_columns(label=0)), tmp_path / "model")
    command = (
        "evaluate",
        tmp_path / "model",
        write("new.csv", NEW.write_csv()),
        "--labels",
        "label",
    )
    assert run("paratope", *command).refused("uses the column 'label'")


def test_ignored_columns_may_hold_anything(run, write, normal):
    new = write("new.csv", NEW.with_columns(heat=pl.lit("broken")).write_csv())
    assert {row["anomalous"] for row in run("paratope", "detect", normal, new).rows} == {"true"}
    assert len(run("paratope", "detect", normal, new, "--ignore", "heat,code").rows) == 100
    assert run("paratope", "detect", normal, new, "--ignore", "haet").refused("no column 'haet'")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("load,code\n1,x\n", "there is no column 'heat'"),
        ("load,heat,code\n1,inf,x\n", "line 2: column 'heat' has an infinity"),
        ("load;heat;code\n1;1,234;x\n", "'1,234' in column 'heat' could have a decimal comma"),
        ("load,heat,code\n", "has no items"),
        ("1,2\n3,4\n", "has 2 columns and the normal table 5"),
    ],
)
def test_bad_rows_name_their_cause(run, write, normal, content, message):
    assert run("paratope", "detect", normal, write("new.csv", content)).refused(message)


def test_text_cannot_become_a_formula(run, write):
    normal = write("normal.csv", NORMAL.rename({"heat": "=heat"}).write_csv())
    new = write("new.csv", 'name,load,=heat,code\n"@SUM(1);=2",5,900,x\n-5,5,22,x\n')
    first, second = (finished := run("paratope", "detect", normal, new, "--id", "name")).rows
    assert (first["item"], second["item"]) == ("'@SUM(1);=2", "-5")
    assert first["reason"].startswith("'=heat is 900")
    assert '"\'@SUM(1);=2"' in finished.out


def test_as_overrides_the_kind(run, write):
    path, new = (write(name, ["a,b,c", "b,c,a", "a,b,c"]) for name in ("rows", "new"))
    assert "rows of 3 columns" in run("paratope", "detect", path, new).err
    assert "3 sequences of tokens" in run("paratope", "detect", path, new, "--as", "tokens").err


@pytest.mark.parametrize(
    "lines",
    [
        [f"{450 + i}" for i in range(99)],
        ["id,action,time", *(f"{i},on,{i % 7}" for i in range(99))],
    ],
    ids=["whole numbers", "one event for each id"],
)
def test_tables_that_resemble_sequences_are_tables(run, write, lines):
    assert "read 99 rows" in run("paratope", "detect", write("a", lines), write("b", lines)).err


def test_separators_are_checked(run, write, normal):
    tabs = write("tabs", NORMAL.write_csv(separator="\t"))
    assert run("paratope", "learn", tabs, "-o", f"{tabs}.npz", "--separator", "\\t").status == 0
    assert run("paratope", "detect", normal, normal, "--separator", ", ").refused("one ASCII")
