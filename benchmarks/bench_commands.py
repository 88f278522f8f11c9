"""`paratope detect`, start-up included, beside short scikit-learn scripts that write scores."""

import sys

from bench_tables import FOLDER, correlated_rows
from harness import DATA, PROGRAMS, ROOT, command, cost, isolated, ratio, table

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
normal, new = (polars.read_csv(f, infer_schema_length=9999).to_numpy() for f in sys.argv[1:])
print(*IsolationForest(n_jobs=-1).fit(normal).score_samples(new).tolist(), sep="\\n")
"""


def write_inputs(folder):
    import polars as pl

    for name, count, seed in (("normal.csv", 100_000, 1), ("new.csv", 1_000_000, 2)):
        pl.DataFrame(correlated_rows(count, seed).round(4), orient="row").write_csv(folder / name)
    (folder / "hdfs.txt").write_text((DATA / "sequences/hdfs/normal.txt").read_text() * 74)


def tables(setting):
    folder, example = setting.scratch, ROOT / "examples" / "system-calls"
    isolated(write_inputs, folder)
    adfa = DATA / "sequences" / "adfa-ld"
    jobs = {
        "the example": (example / "normal.txt", example / "new.txt"),
        "ADFA-LD, 2 million calls": (adfa / "train.txt", adfa / "normal.txt"),
        "HDFS, 10 million events": (DATA / "sequences/hdfs/train.txt", folder / "hdfs.txt"),
        "a table of 768 rows": (FOLDER / "pima.csv", FOLDER / "pima.csv"),
        "a table of a million rows": (folder / "normal.csv", folder / "new.csv"),
    }
    rows = []
    for name, files in jobs.items():
        script = TABLE_SCRIPT if files[0].suffix == ".csv" else SEQUENCE_SCRIPT
        ours = command([PROGRAMS / "paratope", "detect", *files])
        peer = command([sys.executable, "-c", script, *files])
        rows.append([name, cost(ours), cost(peer), ratio(peer.value, ours.value)])
    return [table(["input", "`paratope detect`", "the script", "ratio"], rows)]
