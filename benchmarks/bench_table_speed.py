"""The speed of `TableDetector` beside IsolationForest."""

import os
import subprocess
import sys
from unittest import mock

from harness import best_time, cost, figure, isolated, ratio, table


def correlated_rows(count, seed):
    import numpy as np

    mixing = np.random.default_rng(0).normal(size=(20, 20))
    return np.random.default_rng(seed).normal(size=(count, 20)) @ mixing


def time_model(is_ours, learnt, scored):
    from sklearn.ensemble import IsolationForest

    from paratope import TableDetector

    model = TableDetector() if is_ours else IsolationForest(n_jobs=-1)
    train, rows = correlated_rows(learnt, 1), correlated_rows(scored, 2)
    repeats = 1 if scored > 1_000_000 else 3
    model.fit(train[:50_000]).score_samples(rows[:50_000])  # so that one run is a warm one
    fitting = best_time(lambda: model.fit(train), repeats)
    return fitting, best_time(lambda: model.score_samples(rows), repeats)


def time_wide_fit(name, columns, is_busy):
    """If the machine `is_busy`, another process spins on each core."""
    import numpy as np

    import paratope

    draw = np.random.default_rng(0)
    rows = draw.normal(size=(2000, 20)) @ draw.normal(size=(20, columns))
    rows += draw.normal(size=rows.shape)
    model, labels = getattr(paratope, name)(), rows[:, :3].argmax(axis=1)
    model.fit(rows[:, :30], labels)
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range(os.cpu_count() * is_busy)]
    try:
        return best_time(lambda: model.fit(rows, labels), 1)
    finally:
        for process in others:
            process.kill()


def wide_fits(names):
    def row(title, columns, is_busy):
        return [title, *(cost(isolated(time_wide_fit, name, columns, is_busy)) for name in names)]

    rows = [row(f"{columns:,} columns", columns, False) for columns in (250, 1000, 4000)]
    rows.append(row("1,000 columns, on a busy machine", 1000, True))
    with mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1"):
        rows.append(row("the same, with one BLAS thread", 1000, True))
    return table(["fitting 2,000 rows of", *(f"`{name}`" for name in names)], rows)


def tables(_):
    speed = []
    for learnt, scored in ((1000, 10_000), (100_000, 1_000_000), (1_000_000, 10_000_000)):
        pair = [isolated(time_model, is_ours, learnt, scored) for is_ours in (True, False)]
        cells = [
            f"{figure(fit)} s, {figure(score)} s, {memory:,.0f} MB" for (fit, score), memory in pair
        ]
        ratios = [ratio(pair[1].value[step], pair[0].value[step]) for step in (0, 1)]
        speed.append([f"{learnt:,}; {scored:,}", *cells, *ratios])
    header = [
        "rows learnt; scored",
        "`TableDetector`: fit, score",
        "IsolationForest",
        "fit",
        "score",
    ]
    return [table(header, speed), wide_fits(["TableDetector"])]
