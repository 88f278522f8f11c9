"""Every estimator and function at three sizes, cold and warm, beside its fastest peer."""

import os
import tempfile
import time
import warnings
from functools import partial
from importlib import import_module
from typing import NamedTuple

from harness import best_time, figure, isolated, ratio, table


def named(path, /, **parameters):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module or "paratope"), name)(**parameters)


def rows(count):
    from sklearn.datasets import make_classification
    from sklearn.preprocessing import minmax_scale

    X, y = make_classification(
        count, 12, n_informative=6, n_classes=3, class_sep=1.5, random_state=5
    )
    return minmax_scale(X).clip(0, 1), y


def blobs(count):
    from sklearn.datasets import make_blobs

    return make_blobs(count, 5, centers=6, random_state=5)[0], None


def traces(count):
    import streams

    return streams.sequences(5, 40)("normal", count), None


def strings(count):
    return ["".join(token[-1] for token in item[:12]) for item in traces(count)[0]], None


def bitmaps(count):
    import numpy as np

    draw = np.random.default_rng(5)
    shapes = np.kron(draw.random((count // 5, 4, 4)) < 0.5, np.ones((4, 4), bool))
    return np.repeat(shapes, 5, axis=0) ^ (draw.random((count, 16, 16)) < 0.03), None


def fitting(name, answer="predict", **parameters):
    """Learn from the first half, and answer all."""

    def work(X, y, n_jobs):
        model, half = named(name, **parameters), len(X) // 2 if answer else len(X)
        model.n_jobs = n_jobs
        model.fit(X[:half], None if y is None else y[:half])
        return answer and getattr(model, answer)(X)

    return work


def n_grams(X, *_):
    grams = named(
        "sklearn.feature_extraction.text.CountVectorizer", ngram_range=(1, 4), token_pattern=r"\S+"
    )
    lines = list(map(" ".join, X))
    return grams.fit(lines[: len(X) // 2]).transform(lines)


def aisp(name, **parameters):
    def work(X, y, _):
        half = len(X) // 2
        labels = [] if y is None else [y[:half] * ("AIRS" in name)]
        named(f"aisp.{name}", seed=0, **parameters).fit(X[:half], *labels, verbose=False).predict(X)

    return work


def ward(X, *_):
    return import_module("scipy.cluster.hierarchy").ward(X.reshape(len(X), -1).astype(float))


def counting(X, _, n_jobs):
    return named("Repertoire", self_strings=X[: len(X) // 2], n=12, r=4, n_jobs=n_jobs).count(X)


def dendritic(X, y, _):
    return named("DendriticCells").fit(y, X[:, 0], X[:, 1])


def touring(X, _, n_jobs):
    return named(
        "solve_tsp", coordinates=X[:, :2], max_generations=10, n_jobs=n_jobs, random_state=0
    )


def minimising(X, *_):
    bounds, options = [(-5, 5)] * 6, {"max_evaluations": len(X), "random_state": 0}
    return named("minimize", fun=lambda x: abs(x).sum() % 1.7, bounds=bounds, **options)


def evolving(X, *_):
    bounds, options = [(-5, 5)] * 6, {"maxiter": len(X) // 90 - 1, "tol": 0, "polish": False}
    name = "scipy.optimize.differential_evolution"
    return named(name, func=lambda x: abs(x).sum() % 1.7, bounds=bounds, **options)


def csv_file(count):
    import polars as pl

    file = tempfile.NamedTemporaryFile(suffix=".csv")  # noqa: SIM115
    pl.DataFrame(rows(count)[0].round(5)).write_csv(file.name)
    return file, None


class Job(NamedTuple):
    data: object
    sizes: tuple
    ours: object
    peer_name: str = ""
    peer: object = None
    peer_sizes: int = 3


FOREST = "sklearn.ensemble.RandomForestClassifier"
USUAL = (1000, 100_000, 1_000_000)
JOBS = {
    "TableDetector": Job(
        rows,
        USUAL,
        fitting("TableDetector"),
        "IsolationForest",
        fitting("sklearn.ensemble.IsolationForest"),
    ),
    "SequenceDetector": Job(
        traces, (500, 20_000, 200_000), fitting("SequenceDetector"), "CountVectorizer", n_grams
    ),
    "NegativeSelection": Job(
        rows,
        (500, 10_000, 100_000),
        fitting("NegativeSelection", radius=0.3),
        "aisp",
        aisp("nsa.RNSA", N=1000, r=0.3),
        2,
    ),
    "VDetector": Job(
        rows,
        (500, 10_000, 100_000),
        fitting("VDetector", max_detectors=1000),
        "aisp",
        aisp("nsa.RNSA", N=1000, r_s=0.05, algorithm="V-detector"),
        2,
    ),
    "Repertoire": Job(strings, (500, 20_000, 200_000), counting),
    "CSAIMClassifier": Job(
        rows, (500, 20_000, 200_000), fitting("CSAIMClassifier"), "random forest", fitting(FOREST)
    ),
    "RECSAClassifier": Job(
        rows,
        (500, 20_000, 200_000),
        fitting("RECSAClassifier"),
        "random forest",
        fitting(FOREST),
        2,
    ),
    "AIRSClassifier": Job(
        rows, (500, 5000, 50_000), fitting("AIRSClassifier"), "aisp", aisp("csa.AIRS"), 2
    ),
    "AiNet": Job(
        blobs,
        (500, 20_000, 200_000),
        fitting("AiNet", None, n_clusters=6),
        "Genie",
        fitting("genieclust.Genie", None, n_clusters=6),
    ),
    "Isis": Job(bitmaps, (100, 1000, 10_000), fitting("Isis", None), "Ward", ward),
    "RaIsis": Job(bitmaps, (100, 1000, 10_000), fitting("RaIsis", None), "Ward", ward),
    "ClonalgRecognizer": Job(bitmaps, (10, 100, 1000), fitting("ClonalgRecognizer")),
    "ImmuneSystem": Job(
        blobs, (100, 500, 5000), fitting("ImmuneSystem", stop="passes", max_passes=5)
    ),
    "DendriticCells": Job(rows, USUAL, dendritic),
    "minimize": Job(blobs, (900, 18_000, 180_000), minimising, "differential evolution", evolving),
    "solve_tsp": Job(blobs, (100, 5000, 50_000), touring),
    "read_table": Job(
        csv_file,
        USUAL,
        lambda file, *_: named("read_table", path=file.name),
        "pandas",
        lambda file, *_: named("pandas.read_csv", filepath_or_buffer=file.name),
    ),
}


def timed(name, is_ours):
    warnings.simplefilter("ignore")
    job, seconds = JOBS[name], []
    work = job.ours if is_ours else job.peer
    for place, size in enumerate(job.sizes[: 3 if is_ours else job.peer_sizes * bool(work)]):
        data = job.data(size)
        seconds.append(
            best_time(partial(work, *data, -1), (4, 3, 2)[place] if is_ours else (3, 1, 1)[place])
        )
    return seconds


def on_one_core(name):
    """Pinned before any library loads, so that BLAS and polars keep to one core too."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    warnings.simplefilter("ignore")
    return best_time(partial(JOBS[name].ours, *JOBS[name].data(JOBS[name].sizes[2]), -1), 2)


def first_call(name):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        data, start = JOBS[name].data(JOBS[name].sizes[0]), time.perf_counter()
        JOBS[name].ours(*data, -1)
        return time.perf_counter() - start


def row(name):
    job, ours, peer = JOBS[name], isolated(timed, name, True), isolated(timed, name, False)
    seconds, on_one = ours.value, isolated(on_one_core, name).value
    ratios = [f", {ratio(theirs, own)}" for theirs, own in zip(peer.value, seconds, strict=False)]
    cells = [
        f"{size:,}: {figure(own)} s{r}"
        for size, own, r in zip(job.sizes, seconds, [*ratios, "", "", ""], strict=False)
    ]
    memory = f"{ours.megabytes:,.0f}" + f" / {peer.megabytes:,.0f}" * (len(ratios) == 3)
    first = f"{isolated(first_call, name).value:.1f} s"
    return [
        f"`{name}`",
        job.peer_name,
        first,
        *cells,
        ratio(seconds[2], seconds[1]),
        ratio(on_one, seconds[2]),
        memory,
    ]


def tables(_):
    header = [
        "job",
        "peer",
        "first call",
        "small",
        "usual",
        "ten times",
        "growth",
        "cores",
        "MB / the peer's",
    ]
    return [table(header, map(row, JOBS))]
