"""Time series: the time to learn and to score, beside stumpy and IsolationForest on windows."""

from importlib.util import find_spec

from harness import PROGRAMS, best_time, command, cost, figure, isolated, on_one_core, ratio, table

NORMAL, NEW, WINDOW = 100_000, 1_000_000, 100
#: stumpy's time grows with the product of the lengths, so a part of the new steps shows its rate.
STUMPY_NEW = 20_000
#: By their titles: the hosts and the channels of the files, which have so many new rows.
FILES, FILE_ROWS = (
    {"one series of 2 channels": (1, 2), "50 hosts with 1 channel": (50, 1)},
    3_000_000,
)


def signal(steps, channels, seed):
    import numpy as np

    values = np.random.default_rng(seed).normal(0, 0.1, (steps, channels))
    for index in range(channels):
        values[:, index] += np.sin(np.arange(steps) * (2 * np.pi / (WINDOW + 7 * index)))
    return values


def ours(longer, channels, n_jobs):
    from paratope import SeriesDetector

    normal, new = signal(NORMAL * longer, channels, 0), signal(NEW * longer, channels, 1)
    SeriesDetector().fit(normal[:2000]).anomaly_score(new[:2000])
    return best_time(lambda: SeriesDetector(n_jobs=n_jobs).fit(normal).anomaly_score(new), 2)


def forest():
    from numpy.lib.stride_tricks import sliding_window_view
    from sklearn.ensemble import IsolationForest

    normal, new = (
        sliding_window_view(signal(steps, 1, seed)[:, 0], WINDOW)
        for seed, steps in enumerate((NORMAL, NEW))
    )
    return best_time(lambda: IsolationForest(random_state=0).fit(normal).score_samples(new), 2)


def matrix_profile():
    import numba
    import stumpy

    numba.set_num_threads(1)
    normal, new = signal(NORMAL, 1, 0)[:, 0], signal(STUMPY_NEW, 1, 1)[:, 0]
    stumpy.stump(new[:500], WINDOW, normal[:500], ignore_trivial=False)
    seconds = best_time(lambda: stumpy.stump(new, WINDOW, normal, ignore_trivial=False), 1)
    return seconds * NEW / STUMPY_NEW


def write(folder, hosts, channels):
    import numpy as np
    import polars as pl

    for seed, (name, rows) in enumerate({"normal": NORMAL, "new": FILE_ROWS}.items()):
        steps = rows // hosts
        times = np.datetime64("2024-01-01", "ms") + np.arange(steps) * np.timedelta64(10, "s")
        parts = [
            pl.DataFrame(signal(steps, channels, [seed, host]).round(3)).with_columns(
                time=times, host=pl.lit(f"web-{host}")
            )
            for host in range(hosts)
        ]
        frame = pl.concat(parts).sort("time", maintain_order=True)
        frame = frame if hosts > 1 else frame.drop("host")
        frame.write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S")


def by_command(folder):
    rows, detect = [], [PROGRAMS / "paratope", "detect", folder / "normal.csv", folder / "new.csv"]
    for title, shape in FILES.items():
        isolated(write, folder, *shape)
        every, one = command(detect, repeats=2), on_one_core(detect, repeats=1)
        rows.append([title, cost(every), cost(one), ratio(one.value, every.value)])
    header = [f"`paratope detect`, {FILE_ROWS:,} rows", "all cores", "one core", "gain"]
    return table(header, rows)


def tables(setting):
    base = isolated(ours, 1, 1, 1)
    runs = {
        "paratope, one core": (base, 1),
        "paratope, all cores": (isolated(ours, 1, 1, -1), 1),
        "paratope, one core, ten times as long": (isolated(ours, 10, 1, 1), 10),
        "paratope, one core, ten channels": (isolated(ours, 1, 10, 1), 1),
        "IsolationForest on windows, one core": (isolated(forest), 1),
    }
    if find_spec("stumpy"):
        runs[f"stumpy, one core, from {STUMPY_NEW:,} new steps"] = isolated(matrix_profile), 1
    rows = [
        [
            name,
            figure(run.value),
            figure(longer * NEW / run.value),
            ratio(run.value, base.value),
            f"{run.megabytes:,.0f}",
        ]
        for name, (run, longer) in runs.items()
    ]
    header = ["learn 100,000 steps, score 1,000,000", "seconds", "steps a second"]
    return [
        table([*header, "time, against the first row", "MB"], rows),
        by_command(setting.scratch),
    ]
