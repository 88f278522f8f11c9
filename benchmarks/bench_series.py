"""Time series: ranking and alarms on public data, and invented signals with and without faults."""

import csv
import warnings

from harness import DATA, isolated, table

FOLDER = DATA / "series"
SEEDS = (0, 1, 2)
PEERS = {"stumpy_z": "stumpy", "pca": "PCA", "ar_smooth": "AR", "iforest": "IsolationForest"}
STATIONARY = ("AR 0", "AR 0.9", "AR 0.99", "heavy tails", "seasonal", "six channels")


def records(name):
    with (FOLDER / name).open() as file:
        return list(csv.DictReader(file))


def labelled(entry):
    """The normal steps, the new ones, and which of those are anomalous."""
    import polars as pl

    frame = pl.read_csv(FOLDER / f"{entry['name']}.csv.gz", infer_schema_length=None)
    values, cut = frame.drop("label").to_numpy(), int(entry["normal_rows"])
    return values[:cut], values[cut:], frame["label"].to_numpy()[cut:] > 0


def quality(entry, **parameters):
    """Average precision, false alarms and events caught."""
    import numpy as np
    from sklearn.metrics import average_precision_score

    from paratope import SeriesDetector

    normal, new, labels = labelled(entry)
    events = np.flatnonzero(np.diff(labels, prepend=False, append=False)).reshape(-1, 2)
    detector = SeriesDetector(n_jobs=1, **parameters).fit(normal)
    scores = detector.anomaly_score(new)
    alarms = scores > detector.threshold_
    caught = np.mean([alarms[start:stop].any() for start, stop in events])
    return average_precision_score(labels, scores), alarms[~labels].mean(), caught


def measured(entry):
    """The `quality` as a mean over seeds; then the average precision with one file."""
    import numpy as np
    from sklearn.metrics import average_precision_score

    from paratope import SeriesDetector

    results, (_, new, labels) = [quality(entry, random_state=s) for s in SEEDS], labelled(entry)
    alone = average_precision_score(labels, SeriesDetector(n_jobs=1).fit_score(new))
    return [*np.mean(results, axis=0), alone]


def public():
    import numpy as np

    warnings.simplefilter("ignore")
    entries = records("index.csv")
    peers = {(row["name"], row["method"]): float(row["ap"]) for row in records("baselines.csv")}
    theirs = np.array([[peers[entry["name"], peer] for peer in PEERS] for entry in entries])
    ours, sources = np.array(list(map(measured, entries))), [entry["source"] for entry in entries]
    rows = []
    for source in [*dict.fromkeys(sources), "all"]:
        is_own = np.array([source in (each, "all") for each in sources])
        precision, alarms, caught, alone = ours[is_own].mean(axis=0)
        precisions = [*theirs[is_own].mean(axis=0), precision, alone]
        shares = [f"{np.median(ours[is_own, 1]):.1%}", f"{alarms:.1%}", f"{caught:.1%}"]
        rows.append([source, is_own.sum(), *(f"{each:.3f}" for each in precisions), *shares])
    header = ["source", "series", *PEERS.values(), "paratope", "paratope, one file"]
    return table([*header, "false alarms: median", "mean", "events caught"], rows)


def delays():
    import numpy as np

    warnings.simplefilter("ignore")
    rows = []
    for delay in (48, 96, 544):
        results = [quality(entry, max_delay=delay) for entry in records("index.csv")]
        precision, alarms, caught = np.mean(results, axis=0)
        rows.append([delay, f"{precision:.3f}", f"{alarms:.1%}", f"{caught:.1%}"])
    return table(["delay, one seed", "average precision", "false alarms", "events caught"], rows)


def false_alarms():
    import numpy as np
    from signals import stationary

    from paratope import SeriesDetector

    def rate(kind, steps, seed):
        detector = SeriesDetector(n_jobs=1).fit(stationary(kind, steps, seed))
        return np.mean(detector.predict(stationary(kind, 5000, seed + 100)) < 0)

    rows = []
    for kind in STATIONARY:
        rates = [[rate(kind, steps, seed) for seed in range(10)] for steps in (500, 5000)]
        rows.append([kind, *(f"{np.mean(each):.2%} ({max(each):.2%})" for each in rates)])
    return table(["false alarms at 1%: mean (worst)", "500 normal steps", "5,000"], rows)


def planted():
    import numpy as np
    from signals import FAULTS, plant, with_fault

    from paratope import SeriesDetector

    detectors = [SeriesDetector(n_jobs=1).fit(plant(4000, seed)) for seed in range(5)]
    rows = []
    for kind in FAULTS:
        right, slips = 0, []
        for seed in range(1000, 1050):
            new, channel, span = with_fault(plant(1500, seed, "2024-06-03"), kind, seed)
            events = detectors[seed % 5].events(new)
            if near := [e for e in events if e.start < span.stop and e.end >= span.start]:
                event = max(near, key=lambda each: each.score)
                right += (event.channels[:1], event.kind) == ((channel,), kind)
                slips.append(
                    max(abs(near[0].start - span.start), abs(near[-1].end + 1 - span.stop))
                )
        rows.append([kind, len(slips), right, f"{np.median(slips):g}"])
    header = [
        "50 planted faults",
        "found",
        "right channel and kind",
        "median error of edges, steps",
    ]
    return table(header, rows)


def tables(setting):
    return [isolated(part).value for part in (public, delays, false_alarms, planted)]
