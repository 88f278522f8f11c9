"""`SequenceDetector`: quality on eight public sets, clean and dirty, and its false alarms."""

import csv
import warnings
from statistics import mean

from harness import DATA, isolated, table
from invented_processes import FAULTS, Process, as_csv, log

FOLDER = DATA / "sequences"
HDFS_WEIGHT = 79  # normal.txt samples one in so many of the normal sequences
SEEDS = 5
FOLLOWERS = {"a": "bbc", "b": "cd", "c": "dde", "d": "aef", "e": "af", "f": "ab"}


def read(name):
    lines = (FOLDER / name).read_text().splitlines()
    return list(map(str.split, lines)) if name.startswith(("adfa", "hdfs")) else lines


def labelled(name):
    if name.startswith("snd-cert"):
        labels = list(map(int, read(f"snd-cert/{name}.labels")))
        return read("snd-cert/snd-cert.train"), read(f"snd-cert/{name}.test"), labels
    files = [f"{name}/{part}.txt" for part in ("train", "normal", "abnormal")]
    if name not in ("adfa-ld", "hdfs"):
        files = [f"languages/{part}" for part in ("english.train", "english.test", f"{name}.test")]
    train, normal, foreign = map(read, files)
    return train, normal + foreign, [0] * len(normal) + [1] * len(foreign)


def with_dirt(train, items, labels, seed):
    """Up to half of the anomalies, and 3% of the training items, moved to random places there."""
    import numpy as np

    rng = np.random.default_rng(seed)
    moved = rng.permutation(np.flatnonzero(labels))[: min(labels.sum() // 2, len(train) * 3 // 100)]
    places = np.sort(rng.choice(len(train), len(moved)))
    order = np.insert(np.arange(len(train)), places, len(train) + moved)
    everything, kept = train + items, np.delete(np.arange(len(items)), moved)
    dirty = [everything[index] for index in order]
    return dirty, order >= len(train), [items[index] for index in kept], labels[kept]


def chunk_counter(train):
    from sklearn.feature_extraction.text import CountVectorizer

    letters = isinstance(train[0], str)
    unit = {"analyzer": "char"} if letters else {"tokenizer": list, "token_pattern": None}
    return CountVectorizer(ngram_range=(1, 4), lowercase=False, **unit)


def chunk_rarity(train, items):
    """The mean log rarity of 1- to 4-grams: for `train`, each without itself, and for `items`."""
    import numpy as np

    counts = chunk_counter(train).fit_transform(train + items).tocoo()
    is_own = counts.row < len(train)
    totals = np.bincount(counts.col, counts.data * is_own)
    rarity = -np.log1p(totals[counts.col] - counts.data * is_own)
    scores = np.bincount(counts.row, counts.data * rarity) / np.bincount(counts.row, counts.data)
    return scores[: len(train)], scores[len(train) :]


def clean(name):
    import numpy as np
    from sklearn.metrics import precision_recall_curve, roc_auc_score

    from paratope import SequenceDetector

    train, items, labels = labelled(name)
    labels, results = np.array(labels, bool), []
    weights = np.where(labels, 1, HDFS_WEIGHT if name == "hdfs" else 1)
    for seed in range(SEEDS):
        detector = SequenceDetector(random_state=seed).fit(train)
        scores = detector.anomaly_score(items)
        precision, recall, _ = precision_recall_curve(labels, scores, sample_weight=weights)
        f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12)).max()
        alarms = scores > detector.threshold_
        auc = roc_auc_score(labels, scores)
        results.append([auc, f1, alarms[~labels].mean(), alarms[labels].mean()])
    return np.mean(results, axis=0).tolist()


def dirty(name):
    import numpy as np
    from sklearn.metrics import roc_auc_score

    from paratope import SequenceDetector

    normal, new, is_anomaly = labelled(name)
    results = []
    for seed in range(SEEDS):
        train, is_dirt, items, labels = with_dirt(normal, new, np.array(is_anomaly, bool), seed)
        detector = SequenceDetector(random_state=seed)
        own, scores = detector.fit_score(train), detector.anomaly_score(items)
        peers_own, peers = chunk_rarity(train, items)
        alarms = scores > detector.threshold_
        results.append(
            [
                *(roc_auc_score(labels, each) for each in (scores, peers)),
                *(alarms[~labels].mean(), alarms[labels].mean()),
                *(roc_auc_score(is_dirt, each) for each in (own, peers_own)),
            ]
        )
    return np.mean(results, axis=0).tolist()


def trace(rng, length):
    symbols = ["a"]
    for draw in rng.integers(0, 6, length - 1):
        symbols.append(FOLLOWERS[symbols[-1]][draw % len(FOLLOWERS[symbols[-1]])])
    return "".join(symbols)


def windows(rng, count, width, stride=1):
    text = trace(rng, count * stride + width)
    return [text[start : start + width] for start in range(0, count * stride, stride)]


def noisy_bits(rng, count, bit):
    """Eight equal bits, of which k flip with probability 0.4 * 0.6 ** k."""
    flips = rng.geometric(0.4, (count, 1)) - 1
    return (rng.random((count, 8)).argsort(axis=1) < flips) ^ bit


def mostly_one_case(rng, count):
    """Seven steps, after each of which one of ten others comes in one case of fifty."""
    shares = [rank**-1.5 for rank in range(1, 11)]
    extras = rng.choice(list("nopqrstuvw"), (count, 7), p=[each / sum(shares) for each in shares])
    extras[rng.random((count, 7)) >= 0.02] = ""
    return ["".join(map("".join, zip("abcdefg", row, strict=True))) for row in extras]


#: For each input, its normal items and its new ones, which are normal too.
AWKWARD = {
    "2,000 windows of 10, each one step on": lambda rng: (
        windows(rng, 2000, 10),
        windows(rng, 2000, 10, 10),
    ),
    "3,000 windows of 50, each one step on": lambda rng: (
        windows(rng, 3000, 50),
        windows(rng, 2000, 50, 50),
    ),
    "the same, sorted": lambda rng: (sorted(windows(rng, 3000, 50)), windows(rng, 2000, 50, 50)),
    "1,000 windows of 100, each one step on": lambda rng: (
        windows(rng, 1000, 100),
        windows(rng, 2000, 100, 100),
    ),
    "300 pieces of 1,000 bases; new ones have 990": lambda rng: (
        rng.integers(0, 4, (300, 1000)),
        rng.integers(0, 4, (1000, 990)),
    ),
    "500 traces, each given twice": lambda rng: (
        [trace(rng, 60) for _ in range(500)] * 2,
        [trace(rng, 60) for _ in range(2000)],
    ),
    "3,000 cases, 87% of them equal": lambda rng: (
        mostly_one_case(rng, 3000),
        mostly_one_case(rng, 3000),
    ),
}


def false_alarms(name):
    import numpy as np

    from paratope import SequenceDetector

    warnings.simplefilter("ignore")
    results = []
    for seed in range(10):
        normal, new = AWKWARD[name](np.random.default_rng(seed))
        detector = SequenceDetector(random_state=seed).fit(normal)
        suspects = len(detector.suspects_) / len(normal)
        results.append([detector.false_alarm_rate_, (detector.predict(new) < 0).mean(), suspects])
    return np.mean(results, axis=0).tolist()


def other_set(name):
    import numpy as np
    from sklearn.metrics import roc_auc_score

    from paratope import SequenceDetector

    results, labels = [], np.repeat([False, True], 2000)
    for rng in map(np.random.default_rng, range(SEEDS)):
        if name == "noisy bits":
            own, foreign = noisy_bits(rng, 8561, 0), noisy_bits(rng, 2000, 1)
            own, foreign = (["".join(map(str, row)) for row in rows] for rows in (own, foreign))
        else:
            own = rng.permutation(read("peptides/self-6mers.txt"))[:22_000].tolist()
            foreign = rng.permutation(read("peptides/mal-6mers.txt"))[:2000].tolist()
        train, items = own[2000:], own[:2000] + foreign
        detector = SequenceDetector().fit(train)
        scores = detector.anomaly_score(items)
        aucs = [roc_auc_score(labels, each) for each in (scores, chunk_rarity(train, items)[1])]
        results.append([*aucs, (scores[~labels] > detector.threshold_).mean()])
    return np.mean(results, axis=0).tolist()


def figures(header, formats, results, *, with_mean=False):
    rows = [[name, *map(format, values, formats)] for name, values in results.items()]
    if with_mean:
        means = map(format, map(mean, zip(*results.values(), strict=True)), formats)
        rows.append([f"**{cell}**" for cell in ("mean", *means)])
    return table(header, rows)


def tables(_):
    with (FOLDER / "baselines.csv").open() as file:
        best = {row.pop("set"): max(map(float, row.values())) for row in csv.DictReader(file)}
    results = {name: isolated(clean, name).value for name in best}
    return [
        figures(
            ["clean", "ROC AUC", "best simple score", "best F1", "false alarms", "found"],
            [".4f", ".4f", ".3f", ".1%", ".1%"],
            {name: [auc, best[name], *rest] for name, (auc, *rest) in results.items()},
            with_mean=True,
        ),
        figures(
            [
                "dirty",
                "ROC AUC",
                "chunk rarity",
                "false alarms",
                "found",
                "one file: ROC AUC",
                "chunk rarity",
            ],
            [".3f", ".3f", ".1%", ".1%", ".3f", ".3f"],
            {name: isolated(dirty, name).value for name in best},
            with_mean=True,
        ),
        figures(
            ["other sets", "ROC AUC", "chunk rarity", "false alarms"],
            [".3f", ".3f", ".1%"],
            {name: isolated(other_set, name).value for name in ("noisy bits", "peptides")},
        ),
        figures(
            ["normal data, with 1% asked for", "`false_alarm_rate_`", "false alarms", "suspects"],
            [".1%"] * 3,
            {name: isolated(false_alarms, name).value for name in AWKWARD},
        ),
    ]


#: Each with the number of its normal cases.
PROCESSES = {
    "log-normal waits": (Process(), 1000),
    "the same, 200 cases": (Process(), 200),
    "exponential waits": (Process(spread=None), 1000),
    "office hours": (Process(has_office_hours=True), 1000),
    "waits that vary widely": (Process(spread=1.2), 1000),
    "many variants, casual staff": (Process(has_casual_staff=True, detours=0.6), 1000),
    "1 wait in 200 stalls, for no fault": (Process(stalls=0.005), 1000),
}
#: The words by which a reason names each fault, after the activity.
NAMING = {"slow": "came", "quick": "came", "resource": "was done by", "skipped": "is missing"}


def verdicts_on(folder, *logs):
    """By case, whether `paratope detect` flags it, and why."""
    import subprocess
    import sys

    paths = [folder / f"{number}.csv" for number in range(len(logs))]
    for path, events in zip(paths, logs, strict=True):
        path.write_text(as_csv(events))
    command = [sys.executable, "-m", "paratope", "detect", *paths, "--jobs", "1"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = csv.DictReader(output.splitlines())
    return {row["item"]: (row["anomalous"] == "true", row["reason"]) for row in rows}


def z_score_alarms(normal, new):
    """The cases with a wait whose logarithm is further from its step's mean than 99% are."""
    import polars as pl

    def waits(events):
        frame = pl.DataFrame(events, schema=["case", "step", "time", "_"], orient="row")
        wait = pl.col("time").diff().over("case").dt.total_seconds().log1p()
        return frame.with_columns(wait=wait, before=pl.col("step").shift().over("case"))

    wait = pl.col("wait")
    norms = waits(normal).group_by("before", "step").agg(mean=wait.mean(), spread=wait.std())
    score = ((wait - pl.col("mean")) / pl.col("spread")).abs().fill_nan(0).max()
    own, scores = (
        waits(events).join(norms, ["before", "step"]).group_by("case").agg(score=score)
        for events in (normal, new)
    )
    return set(scores.filter(pl.col("score") > own["score"].quantile(0.99))["case"])


def planted(folder, process, size, is_one_file):
    """The false alarms, the share found of each fault, and the share of those that is named."""
    import numpy as np

    results = []
    for rng in map(np.random.default_rng, range(SEEDS if is_one_file else 2 * SEEDS)):
        faults = [None] * size + list(FAULTS) * (size * 3 // 400)
        faults = faults if is_one_file else [None] * 2000 + list(FAULTS) * 50
        new, odd = log(rng, process, faults)
        normal = [] if is_one_file else [log(rng, process, [None] * size)[0]]
        verdicts = verdicts_on(folder, *normal, new)
        hits = {fault: [] for fault in (None, *FAULTS)}
        for number, (fault, activity) in enumerate(zip(faults, odd, strict=True)):
            is_flagged, reason = verdicts[f"c{number}"]
            is_named = not fault or reason.startswith(f"'{activity}' {NAMING[fault]}")
            hits[fault].append((is_flagged, is_flagged and is_named))
        shares = np.array([np.mean(each, axis=0) for each in hits.values()])
        alarms = z_score_alarms(*(normal or [new]), new)
        peers = [
            mean(f"c{n}" in alarms for n, each in enumerate(faults) if each == fault)
            for fault in (None, "slow", "quick")
        ]
        results.append([*shares[:, 0], *peers, *shares[1:4].sum(axis=0)])
    *means, found, named = np.mean(results, axis=0).tolist()
    return [*means[:5], named / found, *means[5:]]


def event_tables(setting):
    header = ["false alarms", "slow", "quick", "odd resource", "skipped step", "named"]
    header += ["z-score: false alarms", "slow", "quick"]
    return [
        figures(
            [title, *header],
            [".1%", *[".0%"] * 5, ".1%", ".0%", ".0%"],
            {
                name: planted(setting.scratch, *process, is_one_file)
                for name, process in PROCESSES.items()
            },
        )
        for title, is_one_file in (("learnt from a clean log", False), ("one file", True))
    ]
