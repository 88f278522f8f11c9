"""Each way to use the four default detectors, from Python and by command, at three sizes."""

import warnings
from itertools import islice

from harness import PROGRAMS, best_time, command, figure, isolated, ratio, table

#: The new items. A fifth as many are learnt.
SIZES = (2000, 100_000, 1_000_000)
EXPLAINED = 1000


def table_rows(count):
    import numpy as np
    from invented_tables import orders

    return orders(np.random.default_rng(9), count)


def sequences(count):
    import streams

    return streams.sequences(9)("normal", count)


def log_lines(count):
    from bench_log_speed import mixed

    lines = list(islice(mixed(), 2000))  # one system's
    return list(islice((f"{line} {n % 977}" for n in range(count) for line in lines), count))


def readings(count):
    from signals import plant

    return plant(count, 9).select("time", "flow", "inlet", "outlet")


KINDS = {
    "table": ("TableDetector", table_rows, ".csv"),
    "sequences": ("SequenceDetector", sequences, ".txt"),
    "log": ("LogDetector", log_lines, ".log"),
    "series": ("SeriesDetector", readings, ".csv"),
}


def write(items, path):
    if hasattr(items, "write_csv"):
        items.write_csv(path, float_precision=4)
    else:
        lines = (item if isinstance(item, str) else " ".join(item) for item in items)
        path.write_text("\n".join([*lines, ""]))


def from_python(kind, count, files):
    """Also writes the normal and the new items to the first two of the files."""
    import paratope

    warnings.simplefilter("ignore")
    name, make, _ = KINDS[kind]
    items, detector = make(count + count // 5), getattr(paratope, name)()
    normal, new, model = items[: count // 5], items[count // 5 :], files[2]
    write(normal, files[0])
    write(new, files[1])
    steps = {
        "`fit`": lambda: detector.fit(normal),
        "`anomaly_score`": lambda: detector.anomaly_score(new),
        f"`explain`, {EXPLAINED:,} items": lambda: detector.explain(new[:EXPLAINED]),
        "`check`": lambda: detector.check(new),
        "`save`": lambda: paratope.save(detector, model),
        "`load`": lambda: paratope.load(model),
        "`score_files`": lambda: paratope.score_files(detector, files[1]),
    }
    return {step: best_time(work, 2) for step, work in steps.items()}


def by_command(normal, new, model):
    def run(*arguments):
        return command([PROGRAMS / "paratope", *arguments], repeats=1, statuses=(0, 1)).value

    run("detect", normal, new)  # which compiles
    return {
        "`paratope learn`": run("learn", normal, "-o", model),
        "`paratope detect`": run("detect", model, new),
        "the same, on a terminal": run("detect", model, new, "--format", "table"),
        "the same, with `--report`": run("detect", model, new, "--report", f"{model}.html"),
        "`paratope check`": run("check", model, new),
    }


def column(kind, folder):
    files = [folder / name for name in (f"normal{KINDS[kind][2]}", f"new{KINDS[kind][2]}", "m.npz")]
    # The largest comes first, so that no smaller one meets a kernel that is not compiled.
    runs = [isolated(from_python, kind, n, files).value | by_command(*files) for n in SIZES[::-1]]
    large, usual, small = runs
    return {
        step: f"{figure(small[step])}; {figure(usual[step])}; {figure(large[step])}"
        f" ({ratio(large[step], usual[step])})"
        for step in large
    }


def tables(setting):
    columns = [column(kind, setting.scratch) for kind in KINDS]
    rows = [[step, *(cells[step] for cells in columns)] for step in columns[0]]
    return [table(["seconds at each size (growth)", *KINDS], rows)]
