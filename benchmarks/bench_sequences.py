"""`SequenceDetector`: quality on eight public sets, and speed beside `CountVectorizer`."""

import csv
import warnings
from statistics import mean

from bench_repertoire import LANGUAGES, spliced, windows
from harness import DATA, best_time, cost, figure, isolated, ratio, table

FOLDER = DATA / "sequences"
SYMBOLS = 10_000_000
HDFS_WEIGHT = 79  # normal.txt samples one in so many of the normal sequences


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


def quality(name):
    import numpy as np
    from sklearn.metrics import precision_recall_curve, roc_auc_score

    from paratope import SequenceDetector

    train, items, labels = labelled(name)
    detector, labels = SequenceDetector().fit(train), np.array(labels, bool)
    scores = detector.anomaly_score(items)
    weights = np.where(labels, 1, HDFS_WEIGHT if name == "hdfs" else 1)
    precision, recall, _ = precision_recall_curve(labels, scores, sample_weight=weights)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12)).max()
    alarms = scores > detector.threshold_
    return tuple(
        map(
            float,
            (roc_auc_score(labels, scores), f1, alarms[~labels].mean(), alarms[labels].mean()),
        )
    )


def workload(name):
    if name == "ten-letter strings":
        texts = ["".join(file.read_text().split()) for file in sorted(LANGUAGES.glob("*.test"))]
        return read("languages/english.train"), spliced(windows(texts, 10), SYMBOLS // 10)
    train, items, _ = labelled(name)
    return train, items * round(SYMBOLS / sum(map(len, items)))


def time_ours(name):
    from paratope import SequenceDetector

    train, items = workload(name)
    detector = SequenceDetector().fit(train)
    return best_time(lambda: detector.anomaly_score(items))


def time_peer(name):
    from sklearn.feature_extraction.text import CountVectorizer

    train, items = workload(name)
    letters = isinstance(train[0], str)
    unit = {"analyzer": "char"} if letters else {"tokenizer": list, "token_pattern": None}
    vectorizer = CountVectorizer(ngram_range=(1, 4), lowercase=False, **unit).fit(train)
    return best_time(lambda: vectorizer.transform(items), 2)


def time_growth(job):
    from paratope import SequenceDetector

    warnings.simplefilter("ignore")
    train, items, _ = labelled("adfa-ld" if job == "trace" else "hdfs")
    if job == "trace":
        calls = [call for item in items for call in item]
        items = [(calls * 5)[:SYMBOLS]]
    else:
        # Plain copies would be learnt as one, so each also gets an ending from another sequence.
        train = [
            item + train[i - copy][-copy:][:copy]
            for copy in range(job)
            for i, item in enumerate(train)
        ]
        items *= job
    fitting = best_time(lambda: SequenceDetector().fit(train))
    detector = SequenceDetector().fit(train)
    return fitting, best_time(lambda: detector.anomaly_score(items))


def tables(_):
    with (FOLDER / "baselines.csv").open() as file:
        baselines = {row.pop("set"): list(map(float, row.values())) for row in csv.DictReader(file)}
    results = {name: isolated(quality, name).value for name in baselines}
    rows = [
        [
            name,
            f"{auc:.4f}",
            f"{max(baselines[name]):.4f}",
            f"{f1:.3f}",
            f"{false:.1%}",
            f"{found:.1%}",
        ]
        for name, (auc, f1, false, found) in results.items()
    ]
    means = mean(result[0] for result in results.values()), mean(map(max, baselines.values()))
    rows.append(["**mean**", *(f"**{value:.4f}**" for value in means), "", "", ""])

    speed = []
    for name in ("snd-cert.3", "ten-letter strings", "hdfs", "adfa-ld"):
        ours, peer = isolated(time_ours, name), isolated(time_peer, name)
        speed.append([name, cost(ours), cost(peer), ratio(peer.value, ours.value)])

    growth = []
    for label, job in (
        ("HDFS", 1),
        ("ten times HDFS", 10),
        ("one trace of 10 million calls", "trace"),
    ):
        (fitting, scoring), memory = isolated(time_growth, job)
        growth.append([label, f"{figure(fitting)} s", f"{figure(scoring)} s", f"{memory:,.0f} MB"])

    return [
        table(["set", "ROC AUC", "best simple score", "best F1", "false alarms", "found"], rows),
        table(["10 million symbols of", "`anomaly_score`", "`CountVectorizer`", "ratio"], speed),
        table(["size", "fit", "score", "memory"], growth),
    ]
