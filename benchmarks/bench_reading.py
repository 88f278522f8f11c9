"""`read_table` on clean files of a million rows, beside pandas."""

import resource
from itertools import islice

from harness import best_time, figure, isolated, ratio, table

ROWS = 1_000_000
FILES = {
    "10 columns of fractions": "fractions.csv",
    "10 columns of whole numbers": "whole.csv",
    "numbers, words, a name and a time": "mixed.csv",
    "the same, all text in quotes, CRLF": "quoted.csv",
    "the same, as JSON Lines": "mixed.jsonl",
}


def write_files(folder):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    pl.DataFrame(rng.normal(size=(ROWS, 10)).round(4)).write_csv(folder / "fractions.csv")
    pl.DataFrame(rng.integers(0, 5000, (ROWS, 10))).write_csv(folder / "whole.csv")
    mixed = pl.DataFrame(
        {
            "order": pl.select(pl.format("A{}", pl.int_range(ROWS))).to_series(),
            "when": np.datetime64("2024-01-01", "ms") + 1000 * rng.integers(0, 10**7, ROWS),
            "shop": rng.choice(["fuel", "grocer", "books and more", "cafe"], ROWS),
            "count": rng.integers(1, 50, ROWS),
            "price": rng.lognormal(3, 1, ROWS).round(2),
            "weight": pl.Series(rng.normal(5, 1, ROWS).round(3)).scatter(range(0, ROWS, 9), None),
        }
    ).with_columns(pl.col("when").dt.strftime("%Y-%m-%d %H:%M:%S"))
    mixed.write_csv(folder / "mixed.csv")
    mixed.write_csv(folder / "quoted.csv", quote_style="non_numeric", line_terminator="\r\n")
    mixed.write_ndjson(folder / "mixed.jsonl")


def timed(path, is_ours):
    """Seconds, and megabytes: of the frame, and of the peak above that for a small file."""
    import pandas as pd

    from paratope import read_table

    def with_pandas(path):
        if path.suffix == ".jsonl":
            return pd.read_json(path, lines=True, convert_dates=["when"])
        return pd.read_csv(path, parse_dates=["when"] * (path.stem in ("mixed", "quoted")))

    read = read_table if is_ours else with_pandas
    with path.open() as file:  # so that the code that reads is loaded
        (small := path.parent / "small" / path.name).write_text("".join(islice(file, 100)))
    read(small)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    frame = read(path)
    peak = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3
    size = frame.estimated_size("mb") if is_ours else 0
    del frame
    return best_time(lambda: read(path), 5), size, peak


def tables(setting):
    isolated(write_files, setting.scratch)
    (setting.scratch / "small").mkdir()
    rows = []
    for title, name in FILES.items():
        path = setting.scratch / name
        (seconds, frame, peak), (peer, _, peer_peak) = (
            isolated(timed, path, is_ours).value for is_ours in (True, False)
        )
        size = path.stat().st_size / 1e6
        rows.append(
            [
                title,
                f"{size:.0f} MB; {frame:.0f} MB",
                f"{figure(seconds)} s, {peak:.0f} MB",
                f"{figure(peer)} s, {peer_peak:.0f} MB",
                ratio(peer, seconds),
                f"{peak / size:.1f}x",
            ]
        )
    header = ["a million rows", "file; frame", "`read_table`", "pandas", "speed", "peak to file"]
    return [table(header, rows)]
