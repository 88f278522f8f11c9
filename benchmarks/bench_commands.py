"""The commands, start-up included, beside short scikit-learn scripts that write scores."""

import os
import shutil
import sys

from bench_table_speed import correlated_rows
from bench_tables import TABLES
from bench_wide import rows
from harness import DATA, PROGRAMS, ROOT, command, cost, isolated, on_one_core, ratio, table

SEQUENCE_SCRIPT = """
import sys
from sklearn.ensemble import IsolationForest
from sklearn.feature_extraction.text import CountVectorizer
grams = CountVectorizer(ngram_range=(1, 4), token_pattern=r"\\S+")
forest = IsolationForest(n_jobs=-1).fit(grams.fit_transform(open(sys.argv[1])))
print(*forest.score_samples(grams.transform(open(sys.argv[2]))).tolist(), sep="\\n")
"""
TABLE_SCRIPT = """
import sys, polars
from sklearn.ensemble import IsolationForest
frames = (polars.read_csv(f, infer_schema_length=9999) for f in sys.argv[1:])
normal, new = (frame.select(polars.selectors.numeric()).to_numpy() for frame in frames)
print(*IsolationForest(n_jobs=-1).fit(normal).score_samples(new).tolist(), sep="\\n")
"""

CLASSIFY_SCRIPT = """
import sys, polars
from sklearn.ensemble import RandomForestClassifier
train = new = polars.read_csv(sys.argv[1])
forest = RandomForestClassifier(n_jobs=-1).fit(train.drop("label").to_numpy(), train["label"])
print(*forest.predict(new.drop("label").to_numpy()).tolist(), sep="\\n")
"""
CLUSTER_SCRIPT = """
import sys, polars, genieclust
rows = polars.read_csv(sys.argv[1]).drop("label").to_numpy()
print(*genieclust.Genie(3).fit_predict(rows).tolist(), sep="\\n")
"""
EVALUATE_SCRIPT = """
import sys, polars
from sklearn import ensemble, metrics
new = polars.read_csv(sys.argv[1])
forest = ensemble.IsolationForest(n_jobs=-1).fit(rows := new.drop("label").to_numpy())
print(metrics.roc_auc_score(new["label"] > 0, -forest.score_samples(rows)))
"""
SIZES = (500, 10_000, 100_000)


def write_inputs(folder):
    import polars as pl

    counts = {"normal.csv": 100_000, "new.csv": 1_000_000, "large.csv": 5_000_000}
    for seed, (name, count) in enumerate(counts.items(), 1):
        pl.DataFrame(correlated_rows(count, seed).round(4), orient="row").write_csv(folder / name)
    for size in SIZES:
        X, y = rows(size)
        pl.DataFrame(X.round(4)).with_columns(label=y).write_csv(folder / f"{size}.csv")
    (folder / "hdfs.txt").write_text((DATA / "sequences/hdfs/normal.txt").read_text() * 74)


def tables(setting):
    folder, example = setting.scratch, ROOT / "examples" / "system-calls"
    isolated(write_inputs, folder)
    adfa, pima = DATA / "sequences" / "adfa-ld", TABLES / "anomaly" / "pima.csv"
    builds, expenses = ROOT / "examples" / "test-runs", ROOT / "examples" / "expenses"
    # NEW is a copy, since the same file twice would be ranked by itself, which is another job.
    jobs = {
        "the example of a table": (expenses / "normal.csv", expenses / "new.csv"),
        "the example of a log": (builds / "passing.log", builds / "failing.log"),
        "the example of system calls": (example / "normal.txt", example / "new.txt"),
        "ADFA-LD, 2 million calls": (adfa / "train.txt", adfa / "normal.txt"),
        "HDFS, 10 million events": (DATA / "sequences/hdfs/train.txt", folder / "hdfs.txt"),
        "a table of 768 rows": (pima, shutil.copy(pima, folder)),
        "a table of a million rows": (folder / "normal.csv", folder / "new.csv"),
    }
    paratope, lines = PROGRAMS / "paratope", []

    def compare(name, arguments, script, files):
        ours, peer = (
            command([paratope, *arguments]),
            command([sys.executable, "-c", script, *files]),
        )
        lines.append([name, cost(ours), cost(peer), ratio(peer.value, ours.value)])
        return ours, peer

    alone = []
    for name, files in jobs.items():
        script = TABLE_SCRIPT if files[0].suffix == ".csv" else SEQUENCE_SCRIPT
        ours, peer = compare(f"`detect`, {name}", ["detect", *files], script, files)
        if "million" in name:
            one = on_one_core([paratope, "detect", *files], repeats=2)
            alone.append(
                [f"`detect` on one core, {name}", cost(one), "two", ratio(one.value, ours.value)]
            )
        else:
            os.environ["NUMBA_CACHE_DIR"] = str(folder / f"cache {name}")
            first = command([paratope, "detect", *files], repeats=1)
            del os.environ["NUMBA_CACHE_DIR"]
            alone.append(
                [
                    f"the first `detect`, {name}",
                    cost(first),
                    "the script",
                    ratio(first.value, peer.value),
                ]
            )
    bare = ["detect", *files, "--reasons", "none"]
    compare(f"`detect --reasons none`, {name}", bare, TABLE_SCRIPT, files)
    large = [paratope, "detect", files[0], folder / "large.csv"]
    one, two = on_one_core(large, repeats=1), command(large, repeats=2)
    title = "`detect` on one core, a table of five million rows"
    alone.append([title, cost(one), "two", ratio(one.value, two.value)])
    page = command([paratope, "detect", *files, "--report", folder / "page.html"], repeats=2)
    alone.append(
        [f"`detect --report`, {name}", cost(page), "no report", ratio(page.value, ours.value)]
    )
    for size in SIZES:
        path = folder / f"{size}.csv"
        compare(
            f"`evaluate`, {size:,} rows",
            ["evaluate", path, shutil.copy(path, folder / "copy.csv"), "--labels", "label"],
            EVALUATE_SCRIPT,
            [path],
        )
        compare(
            f"`classify`, {size:,} rows",
            ["classify", path, path, "--target", "label"],
            CLASSIFY_SCRIPT,
            [path],
        )
        compare(
            f"`cluster`, {size:,} rows",
            ["cluster", path, "-k", 3, "--ignore", "label"],
            CLUSTER_SCRIPT,
            [path],
        )
    helping, loading = (
        command([paratope, "--help"], repeats=9),
        command([sys.executable, "-c", "import numpy"], repeats=9),
    )
    alone.append(
        ["`--help`", cost(helping), "importing NumPy", ratio(helping.value, loading.value)]
    )
    return [
        table(
            ["job", "paratope", "the script", "ratio"], sorted(lines, key=lambda line: line[0][:4])
        ),
        table(["job", "takes", "against", "times as long"], alone),
    ]
