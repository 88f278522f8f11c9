"""`TableDetector`: its ranking, its false alarms and its reasons, beside the strongest peers."""

import warnings
from itertools import product
from statistics import mean

from harness import DATA, isolated, table

TABLES = DATA / "tables"
PROTOCOLS = ("clean", "dirty", "one file")
PEERS = ("5 neighbours", "sampled neighbour", "IsolationForest")
SEEDS = 3
MOST_ROWS = 12_000
#: The constants that were chosen by ROC AUC, with the values that were tried.
CHOICES = {
    "isolation": (0.1, 0.5, 1),
    "remoteness": (0.5, 1, 2),
    "regression": (0.5, 1),
    "minority_knee": (1, 2, 6),
}


def public_sets():
    paths = (
        path for folder in ("anomaly", "anomaly-more") for path in (TABLES / folder).glob("*.csv")
    )
    return sorted((path for path in paths if path.stem != "baselines"), key=lambda path: path.stem)


def labelled(path):
    import numpy as np

    from paratope import read_table

    frame = read_table(path)
    kept = np.sort(np.random.default_rng(0).permutation(len(frame))[:MOST_ROWS])
    return frame.drop("label").to_numpy().astype(float)[kept], frame["label"].to_numpy()[kept] == 1


def split(rows, is_anomaly, protocol):
    """The rows to learn, those to judge (None for the same ones), and their labels."""
    import numpy as np

    if protocol == "one file":
        return rows, None, is_anomaly
    normal = np.random.default_rng(0).permutation(np.flatnonzero(~is_anomaly))
    odd, half = np.random.default_rng(1).permutation(np.flatnonzero(is_anomaly)), len(normal) // 2
    moved = min(len(odd) // 2, int(0.03 * half)) if protocol == "dirty" else 0
    judged = np.concatenate([normal[half:], odd[moved:]])
    return rows[np.concatenate([normal[:half], odd[:moved]])], rows[judged], is_anomaly[judged]


def peer_scores(learnt, judged, seed):
    """Those of `PEERS`. In one file, no row is its own neighbour."""
    import numpy as np
    from scipy.spatial.distance import cdist
    from sklearn.ensemble import IsolationForest
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import StandardScaler

    scale = StandardScaler().fit(learnt)
    known, new = scale.transform(learnt), None if judged is None else scale.transform(judged)
    neighbours = NearestNeighbors(n_neighbors=5).fit(known).kneighbors(new)[0].mean(axis=1)
    new = known if new is None else new
    draws = np.random.default_rng(seed).integers(len(known), size=(60, 16))
    sampled = sum(cdist(new, known[drawn]).min(axis=1) for drawn in draws)
    return neighbours, sampled, -IsolationForest(random_state=seed).fit(known).score_samples(new)


def judge(learnt, judged, seed):
    from paratope import TableDetector

    detector = TableDetector(random_state=seed)
    if judged is None:
        return detector, detector.fit_score(learnt)
    return detector, detector.fit(learnt).anomaly_score(judged)


def quality(rows, is_anomaly):
    """For each protocol, a mean over seeds: the ROC AUC of the detector and of each peer, and the
    shares of the normal rows and of the anomalies that are flagged."""
    import numpy as np
    from sklearn.metrics import roc_auc_score

    warnings.simplefilter("ignore")
    results = {}
    for protocol in PROTOCOLS:
        learnt, judged, labels = split(rows, is_anomaly, protocol)
        runs = []
        for seed in range(SEEDS):
            detector, scores = judge(learnt, judged, seed)
            flags, ranked = (
                scores > detector.threshold_,
                (scores, *peer_scores(learnt, judged, seed)),
            )
            aucs = [roc_auc_score(labels, each) for each in ranked]
            runs.append([*aucs, flags[~labels].mean(), flags[labels].mean()])
        results[protocol] = np.mean(runs, axis=0).tolist()
    return results


def public_quality():
    return {path.stem: quality(*labelled(path)) for path in public_sets()}


def classic_quality():
    """The mean ROC AUC of each classic detector, on clean data."""
    import numpy as np
    from sklearn.metrics import roc_auc_score

    from paratope import NegativeSelection, VDetector

    warnings.simplefilter("ignore")
    splits = (split(*labelled(path), "clean") for path in public_sets())
    aucs = [
        [
            roc_auc_score(labels, kind().fit(learnt).anomaly_score(judged))
            for kind in (NegativeSelection, VDetector)
        ]
        for learnt, judged, labels in splits
    ]
    return np.mean(aucs, axis=0).tolist()


def other_quality():
    """Each class as normal, against the rest. In one file, a sixteenth of the rows are the rest."""
    import numpy as np
    from sklearn import datasets

    from paratope import read_table

    sets = {
        name: getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("iris", "wine", "breast_cancer", "digits")
    }
    for path in sorted((TABLES / "classify").glob("*.csv")):
        if path.stem != "baselines":
            frame = read_table(path).drop_nulls()
            cells, classes = frame[:, :-1], frame[:, -1].to_numpy()
            text = [name for name, dtype in cells.schema.items() if not dtype.is_numeric()]
            sets[path.stem] = (
                (cells.to_dummies(text) if text else cells).to_numpy().astype(float),
                classes,
            )
    results = {}
    for name, (rows, classes) in sets.items():
        runs = []
        for normal in np.unique(classes):
            own, rest = np.flatnonzero(classes == normal), np.flatnonzero(classes != normal)
            rest = np.random.default_rng(0).permutation(rest)[: max(len(own) // 15, 4)]
            kept = np.random.default_rng(0).permutation(np.concatenate([own, rest]))
            runs.append(quality(rows[kept], classes[kept] != normal))
        results[name] = {p: np.mean([run[p] for run in runs], axis=0).tolist() for p in PROTOCOLS}
    return results


def left_out_quality():
    """For each protocol, the mean ROC AUC when each set gets the `CHOICES` that suit the others.

    Clean and dirty data share one choice, as they share the defaults. Each set is learnt once, so
    its suspects are those that the defaults find.
    """
    from dataclasses import replace

    import numpy as np
    from sklearn.metrics import roc_auc_score

    from paratope.data.encoding import Schema
    from paratope.data.frames import Frame
    from paratope.detect.tables.learning import TableLearner
    from paratope.detect.tables.summary import measure
    from paratope.detect.tables.trust import NORMAL, UNKNOWN, Trust

    tried = [Trust(**dict(zip(CHOICES, each, strict=True))) for each in product(*CHOICES.values())]
    paths = public_sets()
    aucs = np.empty((len(paths), len(PROTOCOLS), len(tried)))
    for path, own in zip(paths, aucs, strict=True):
        rows, is_anomaly = labelled(path)
        for protocol, results in zip(PROTOCOLS, own, strict=True):
            learnt, judged, labels = split(rows, is_anomaly, protocol)
            trust, draw = UNKNOWN if judged is None else NORMAL, np.random.default_rng(0)
            learner = TableLearner(*Schema.learn(Frame(learnt)), trust, draw, None)
            summary = learner.learn().summary
            if judged is None:
                views = learner._views[:, learner._repeats.sources]
            else:
                views = measure(summary.profile, summary.census, judged.T)
            for index, choice in enumerate(tried):
                evidence = replace(summary.evidence, weight=choice.weights(), knee=choice.knees())
                results[index] = roc_auc_score(labels, evidence.score(views))
    merits = aucs.sum(axis=0) - aucs
    merits[:, :2] = merits[:, :2].sum(axis=1, keepdims=True)
    return np.take_along_axis(aucs, merits.argmax(axis=2)[..., None], 2).mean(axis=(0, 2)).tolist()


def false_alarms():
    """For each hard input: the rate asked for, and the mean and the highest over ten seeds."""
    import invented_tables as invented
    import numpy as np
    import polars as pl

    from paratope import TableDetector

    warnings.simplefilter("ignore")

    def months(draw):
        return [invented.orders(draw, 1000).with_columns(month=pl.lit(month)) for month in (4, 5)]

    inputs = {
        "20,000 flows, one of them giant": lambda draw: (
            invented.with_a_giant(invented.flows(draw, 20_000)),
            invented.flows(draw, 5000),
        ),
        "5,000 consecutive readings, correlation 0.9": lambda draw: np.split(
            invented.readings(draw, 10_000, 0.9), 2
        ),
        "the same, correlation 0.99": lambda draw: np.split(
            invented.readings(draw, 10_000, 0.99), 2
        ),
        "April's orders against May's": months,
        "120 Gaussian rows of 500 columns": lambda draw: np.split(
            draw.normal(size=(1120, 500)), [120]
        ),
        "a tight cluster of 1,000 rows in a million": lambda draw: (
            invented.with_a_cluster(draw, 999_000, 1000),
            invented.with_a_cluster(draw, 0, 1000),
        ),
        "500,000 Gaussian rows": lambda draw: np.split(draw.normal(size=(1_500_000, 5)), [500_000]),
    }
    results = {}
    for name, make in inputs.items():
        rate, shares = 1e-5 if name.startswith("500,000") else 0.01, []
        for seed in range(10):
            normal, new = make(np.random.default_rng(seed))
            detector = TableDetector(false_alarm_rate=rate, random_state=seed).fit(normal)
            shares.append(float((detector.predict(new) == -1).mean()))
        results[name] = rate, mean(shares), max(shares)
    return results


def tail_false_alarms():
    """As `false_alarms`, for clean tables whose ordinary tails could be taken for dirt."""
    from functools import partial

    import invented_tables as invented
    import numpy as np

    from paratope import TableDetector

    inputs = {
        f"500 rows of {columns} {shape} and 1 text column": partial(
            invented.narrow, shape=shape, columns=columns
        )
        for shape, columns in product(("normal", "lognormal", "exponential"), (1, 2, 3))
    }
    inputs["500 orders with a discount that is mostly 0"] = invented.discounted
    results = {}
    for name, make in inputs.items():
        draws = list(map(np.random.default_rng, range(10)))
        shares = [
            float((TableDetector().fit(make(d, 500)).predict(make(d, 2000)) == -1).mean())
            for d in draws
        ]
        results[name] = 0.01, mean(shares), max(shares)
    return results


def planted_faults():
    """For each invented table: the shares of its faults that are flagged, and that are named."""
    import invented_tables as invented
    import numpy as np

    from paratope import TableDetector

    results = {}
    for make in invented.FAULTS:
        outcomes = []
        for seed in range(10):
            draw = np.random.default_rng(seed)
            detector = TableDetector(random_state=seed).fit(make(draw, 2000))
            rows, columns, truths = invented.planted(draw, make, 300)
            for why, *fault in zip(detector.explain(rows), columns, truths, strict=True):
                outcomes.append((why.anomalous, invented.is_named(why, *fault)))
        results[make.__name__] = np.mean(outcomes, axis=0).tolist()
    return results


def means_of(results):
    return {
        p: list(map(mean, zip(*(r[p] for r in results.values()), strict=True))) for p in PROTOCOLS
    }


def summary(results, left_out=None):
    rows = []
    for index, (protocol, (ours, *peers, false, found)) in enumerate(means_of(results).items()):
        aucs = [ours, *([left_out[index]] if left_out else []), *peers]
        shares = ["", ""] if protocol == "one file" else [f"{false:.1%}", f"{found:.1%}"]
        rows.append([protocol, *(f"{auc:.3f}" for auc in aucs), *shares])
    ours = ["`TableDetector`", *(["constants from other sets"] if left_out else [])]
    return table(["protocol", *ours, *PEERS, "false alarms", "anomalies found"], rows)


def by_set(results):
    """Each cell has the detector's ROC AUC, and that of the peer with the best mean."""
    best = {p: max((1, 2, 3), key=means.__getitem__) for p, means in means_of(results).items()}
    rows = [
        [
            name,
            *(f"{own[p][0]:.3f}, {own[p][best[p]]:.3f}" for p in PROTOCOLS),
            f"{own['clean'][-2]:.1%}",
        ]
        for name, own in results.items()
    ]
    header = [f"{p}: ours, {PEERS[best[p] - 1]}" for p in PROTOCOLS]
    return table(["set", *header, "false alarms, clean"], rows)


def percent(share):
    return f"{100 * share:.2g}%"


def tables(_):
    public, others, left_out, alarms, planted = (
        isolated(part).value
        for part in (public_quality, other_quality, left_out_quality, false_alarms, planted_faults)
    )
    alarms |= isolated(tail_false_alarms).value
    return [
        "The 27 public sets:",
        summary(public, left_out),
        by_set(public),
        table(
            ["clean", "`NegativeSelection`", "`VDetector`"],
            [["mean", *(f"{auc:.3f}" for auc in isolated(classic_quality).value)]],
        ),
        "One class against the rest:",
        summary(others),
        by_set(others),
        table(
            ["normal rows", "asked for", "false alarms: mean", "highest"],
            [[name, *map(percent, shares)] for name, shares in alarms.items()],
        ),
        table(
            ["faults planted in", "flagged", "named first, on the right side"],
            [[name, *(f"{share:.1%}" for share in shares)] for name, shares in planted.items()],
        ),
    ]
