"""Each default with and without its immune step, which is switched off from the outside."""

import csv
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

from harness import isolated, table

SEEDS = range(3)
#: Of a table's normal rows, so that the section takes about three minutes.
MOST_ROWS = 3000


def compared(measure, cases, *switches):
    """The mean figures of `measure(*case, seed)` as it is, and then under each switch."""
    import numpy as np

    warnings.simplefilter("ignore")
    runs = []
    for switch in (nullcontext, *switches):
        with switch():
            runs.append([measure(*case, seed) for case, seed in product(cases, SEEDS)])
        if len(runs) > 1 and runs[-1] == runs[0]:
            raise RuntimeError(f"switching a step off changed nothing in {measure.__name__}")
    return np.mean(runs, axis=1).tolist()


def without_views(views, unwanted):
    """A view of next to no weight never has a part in a score."""
    import numpy as np

    from paratope.detect.evidence import Evidence

    if unknown := set(unwanted) - set(views):
        raise RuntimeError(f"there is no view named {unknown.pop()!r}")
    of, is_off = Evidence.of, np.isin(views, unwanted)

    def masked(held_out, least_spread, weight):
        return of(held_out, least_spread, np.where(is_off, 1e-300, weight))

    return patch.object(Evidence, "of", masked)


def ranking_and_found(detector, learnt, judged, labels):
    from sklearn.metrics import roc_auc_score

    scores = detector.fit(learnt).anomaly_score(judged)
    return roc_auc_score(labels, scores), (scores[labels] > detector.threshold_).mean()


def on_tables():
    import numpy as np
    from bench_tables import labelled, public_sets, split

    from paratope import TableDetector
    from paratope.detect.tables.scoring import VIEWS
    from paratope.detect.tables.trust import NORMAL

    def dirty(path):
        rows, is_anomaly = labelled(path)
        normal = np.random.default_rng(0).permutation(np.flatnonzero(~is_anomaly))
        kept = np.sort(np.append(normal[:MOST_ROWS], np.flatnonzero(is_anomaly)))
        return split(rows[kept], is_anomaly[kept], "dirty")

    def measure(learnt, judged, labels, seed):
        return ranking_and_found(TableDetector(random_state=seed, n_jobs=1), learnt, judged, labels)

    return compared(
        measure,
        list(map(dirty, public_sets())),
        partial(without_views, VIEWS, ("distance", "isolation", "remoteness")),
        partial(patch, "paratope.detect.tables.model.NORMAL", NORMAL._replace(has_suspects=False)),
    )


def on_sequences():
    import numpy as np
    from bench_sequences import FOLDER, labelled, with_dirt

    from paratope import SequenceDetector
    from paratope.detect.sequences.scoring import VIEWS

    def measure(normal, new, is_anomaly, seed):
        learnt, _, judged, labels = with_dirt(normal, new, np.array(is_anomaly, bool), seed)
        detector = SequenceDetector(random_state=seed, n_jobs=1)
        return ranking_and_found(detector, learnt, judged, labels)

    def nothing(scores, *_):
        return np.zeros(len(scores), bool)

    with (FOLDER / "baselines.csv").open() as file:
        sets = [labelled(row["set"]) for row in csv.DictReader(file)]
    return compared(
        measure,
        sets,
        partial(without_views, VIEWS, ("order", "intrusion")),
        partial(patch, "paratope.detect.sequences.learning.plainly_foreign", nothing),
    )


def on_series():
    from bench_series import labelled, records
    from sklearn.metrics import average_precision_score

    from paratope import SeriesDetector
    from paratope.detect.series import channel

    def measure(normal, new, labels, seed):
        detector = SeriesDetector(random_state=seed, n_jobs=1).fit(normal)
        return (average_precision_score(labels, detector.anomaly_score(new)),)

    weights = list(channel._WEIGHTS)
    weights[channel.LEVEL] = weights[channel.SHAPE] = (0.0, 0.0)
    switch = partial(patch.object, channel, "_WEIGHTS", weights)
    return compared(measure, list(map(labelled, records("index.csv"))), switch)


def on_logs():
    from statistics import mean

    from bench_logs import novelty, sets_in

    return [[mean(novelty(folder)["ap"] for folder in sets_in("novelty/build"))]]


def on_streams():
    """Without its cells and its signal, a monitor is its detector."""
    import numpy as np
    from bench_streams import kdd

    from paratope import ImmuneMonitor, TableDetector

    (frame, start, is_attack, danger), runs = kdd(), []
    for seed in SEEDS:
        detector = TableDetector(random_state=seed, n_jobs=1).fit(frame[:start])
        watched = ImmuneMonitor(detector).observe(frame[start:], danger[start:]).alarm
        both = (watched, detector.predict(frame[start:]) < 0)
        runs.append([(alarms[~is_attack].mean(), alarms[is_attack].mean()) for alarms in both])
    return np.mean(runs, axis=0).tolist()


def on_glyphs():
    """Without maturation nothing is merged, so Ward's method stands in for it."""
    import numpy as np
    from bench_clustering import glyphs
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.metrics import adjusted_rand_score as ari

    from paratope import RaIsis
    from paratope.cluster.shapespaces import Shapespace

    bitmaps, truth = glyphs(500)
    ours = [ari(truth, RaIsis(random_state=seed).fit_predict(bitmaps)) for seed in SEEDS]
    strokes = Shapespace.of("strokes", None, 2, 1)(bitmaps)
    return [[np.mean(ours)], [ari(truth, AgglomerativeClustering(500).fit_predict(strokes))]]


def on_shapes():
    from bench_clustering import without_network
    from shapes import KINDS, generated
    from sklearn.metrics import adjusted_rand_score as ari

    from paratope import AiNet

    def measure(kind, sample, seed):
        rows, truth = generated(kind, sample + seed)
        labels = AiNet(int(truth.max()) + 1, random_state=seed, n_jobs=1).fit_predict(rows)
        return (ari(truth[truth >= 0], labels[truth >= 0]),)

    return compared(measure, list(product(KINDS, (100, 103, 106))), without_network)


def on_functions():
    from bench_functions import SOLVED, attempt, ours
    from objectives import HALF_WIDTHS, problem

    from paratope.optimize.clonalg import AdaptiveClonalg

    ask = AdaptiveClonalg.ask

    def ask_but_no_point_mutants(self):
        if self.turn == "points":
            self._start_anew()
        return ask(self)

    def measure(function, size, is_rotated, seed):
        return (attempt(ours, *problem(function, size, is_rotated, seed), seed, True)[0] <= SOLVED,)

    switch = partial(patch.object, AdaptiveClonalg, "ask", ask_but_no_point_mutants)
    return compared(measure, list(product(HALF_WIDTHS, (10, 30), (False, True))), switch)


class Default(NamedTuple):
    name: str
    data: str
    formats: tuple[str, ...]
    #: Gives the figures as they are, and then without each of `steps`.
    measure: Callable
    #: Each immune step, and what does the work.
    steps: dict[str, str]


DEFAULTS = [
    Default(
        "`TableDetector`",
        "dirty tables: ROC AUC; anomalies found",
        (".3f", ".0%"),
        on_tables,
        {
            "positive selection: distance to prototypes": "mostly the statistics of the columns",
            "tolerance: suspects are not learnt": "this step for alarms, but not for ranking",
        },
    ),
    Default(
        "`SequenceDetector`",
        "dirty sequences: ROC AUC; anomalies found",
        (".3f", ".0%"),
        on_sequences,
        {
            "negative selection: chunks that self lacks": "this step, as a smoothed n-gram model",
            "tolerance: suspects are not learnt": "this step for alarms, but not for ranking",
        },
    ),
    Default(
        "`SeriesDetector`",
        "series: average precision",
        (".3f",),
        on_series,
        {"positive selection: distance to prototypes": "the forecasts and this step together"},
    ),
    Default(
        "`LogDetector`",
        "failed builds: average precision",
        (".3f",),
        on_logs,
        {"none": "templates, edit distance and a list of alarming words"},
    ),
    Default(
        "`ImmuneMonitor`",
        "KDD: false alarms; attacks found",
        (".1%", ".1%"),
        on_streams,
        {"danger, tolerance and memory": "the detector finds; this step spares false alarms"},
    ),
    Default(
        "`RaIsis`",
        "1,500 glyphs: adjusted Rand index",
        (".3f",),
        on_glyphs,
        {"maturation and suppression": "mostly the stroke features"},
    ),
    Default(
        "`AiNet(k)`",
        "generated shapes: adjusted Rand index",
        (".3f",),
        on_shapes,
        {"cloning and suppression": "mostly the cut of the spanning tree"},
    ),
    Default(
        "`minimize`",
        "12 functions: runs that solve them",
        (".0%",),
        on_functions,
        {"point mutations of the best point": "mostly CMA-ES"},
    ),
]


def tables(_):
    rows = []
    for name, data, formats, measure, steps in DEFAULTS:
        runs = isolated(measure).value
        whole, *lacking = ("; ".join(map(format, figures, formats)) for figures in runs)
        for (step, verdict), without in zip(steps.items(), lacking or [""], strict=True):
            rows.append([name, data, step, whole, without, verdict])
    header = ["default", "data", "immune step", "with", "without", "what does the work"]
    return [table(header, rows)]
