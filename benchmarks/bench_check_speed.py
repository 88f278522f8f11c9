"""`paratope check` on a million rows, beside Evidently's data drift report."""

import os
import subprocess
import sys

from bench_table_speed import correlated_rows
from harness import PROGRAMS, command, cost, isolated, ratio, table

#: Evidently brings many libraries, so it may have an environment of its own.
PEER_PYTHON = os.environ.get("PARATOPE_EVIDENTLY_PYTHON", sys.executable)
PEER_SCRIPT = """
import os, sys
os.environ["DO_NOT_TRACK"] = "1"
import pandas
from evidently import Report
from evidently.presets import DataDriftPreset
normal, new = (pandas.read_csv(name, engine="pyarrow") for name in sys.argv[1:])
print(Report([DataDriftPreset()]).run(new, normal).dict()["metrics"][0]["value"])
"""
VERSION_SCRIPT = "from importlib.metadata import version; print(version('evidently'))"


def write_inputs(folder, rows=1_000_000):
    import numpy as np
    import polars as pl

    for name, count, seed in (("normal.csv", rows // 10, 1), ("new.csv", rows, 2)):
        draws = np.random.default_rng(seed)
        numbers = pl.DataFrame(correlated_rows(count, seed)[:, :16].round(4), orient="row")
        words = {
            f"text_{size}": draws.choice([f"value {n}" for n in range(size)], count)
            for size in (2, 5, 20, 100)
        }
        numbers.with_columns(**words).write_csv(folder / name)


def tables(setting):
    found = subprocess.run([PEER_PYTHON, "-c", VERSION_SCRIPT], capture_output=True, text=True)
    if found.returncode:
        raise SystemExit(
            "install evidently, or name a Python that has it in PARATOPE_EVIDENTLY_PYTHON"
        )
    normal, new, model = (setting.scratch / name for name in ("normal.csv", "new.csv", "model.npz"))
    isolated(write_inputs, setting.scratch)
    program = PROGRAMS / "paratope"
    command([program, "learn", normal, "-o", model], repeats=1)
    peer = command([PEER_PYTHON, "-c", PEER_SCRIPT, normal, new], repeats=2)
    rows = []
    for title, reference in (("the normal file", normal), ("a saved model", model)):
        ours = command([program, "check", reference, new])
        rows.append([title, cost(ours), cost(peer), ratio(peer.value, ours.value)])
    return [table(["from", "`paratope check`", f"Evidently {found.stdout.strip()}", "ratio"], rows)]
