"""`TableDetector`: quality on 19 public sets, explanations, and speed beside IsolationForest."""

import warnings
from statistics import mean

from harness import DATA, best_time, figure, isolated, ratio, table

FOLDER = DATA / "tables" / "anomaly"


def split(name):
    """Half of the normal rows to learn; the other half and all anomalies to judge."""
    import numpy as np

    from paratope import read_table

    frame = read_table(FOLDER / f"{name}.csv")
    rows, labels = frame.drop("label").to_numpy().astype(float), frame["label"].to_numpy()
    normal = np.random.default_rng(0).permutation(np.flatnonzero(labels == 0))
    half = len(normal) // 2
    judged = np.concatenate([normal[half:], np.flatnonzero(labels)])
    return rows[normal[:half]], rows[judged], labels[judged] == 1


def planted_hits(detector, train, normal):
    """Move one cell of each normal row by five deviations; how often its column is named first."""
    import numpy as np

    rng, rows = np.random.default_rng(0), normal[:300].copy()
    columns = rng.choice(np.flatnonzero(train.std(axis=0)), len(rows))
    rows[np.arange(len(rows)), columns] += (
        rng.choice([-5, 5], len(rows)) * train.std(axis=0)[columns]
    )
    named = [[cause.column for cause in each.causes[:1]] for each in detector.explain(rows)]
    return mean(name == [f"column {c + 1}"] for name, c in zip(named, columns, strict=True))


def quality(name):
    from sklearn.ensemble import IsolationForest
    from sklearn.metrics import roc_auc_score
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import StandardScaler

    from paratope import NegativeSelection, TableDetector, VDetector

    warnings.simplefilter("ignore")
    train, rows, labels = split(name)
    detector, scale = TableDetector(false_alarm_rate=0.05).fit(train), StandardScaler().fit(train)
    neighbours = NearestNeighbors(n_neighbors=5).fit(scale.transform(train))
    scores = [
        detector.anomaly_score(rows),
        neighbours.kneighbors(scale.transform(rows))[0][:, -1],
        -IsolationForest(random_state=0).fit(train).score_samples(rows),
        NegativeSelection().fit(train).anomaly_score(rows),
        VDetector().fit(train).anomaly_score(rows),
    ]
    false_alarms = float((detector.predict(rows[~labels]) == -1).mean())
    aucs = [float(roc_auc_score(labels, score)) for score in scores]
    return [*aucs, false_alarms, float(planted_hits(detector, train, rows[~labels]))]


def correlated_rows(count, seed):
    import numpy as np

    mixing = np.random.default_rng(0).normal(size=(20, 20))
    return np.random.default_rng(seed).normal(size=(count, 20)) @ mixing


def time_model(is_ours, learnt, scored):
    from sklearn.ensemble import IsolationForest

    from paratope import TableDetector

    model = TableDetector() if is_ours else IsolationForest(n_jobs=-1)
    train, rows = correlated_rows(learnt, 1), correlated_rows(scored, 2)
    return best_time(lambda: model.fit(train)), best_time(lambda: model.score_samples(rows))


def tables(_):
    names = sorted(path.stem for path in FOLDER.glob("*.csv") if path.stem != "baselines")
    results = {name: isolated(quality, name).value for name in names}
    results["**mean**"] = list(map(mean, zip(*results.values(), strict=True)))
    rows = [
        [name, *(f"{auc:.3f}" for auc in values[:5]), *(f"{share:.1%}" for share in values[5:])]
        for name, values in results.items()
    ]
    speed = []
    for learnt, scored in ((1000, 10_000), (100_000, 1_000_000), (1_000_000, 10_000_000)):
        pair = [isolated(time_model, is_ours, learnt, scored) for is_ours in (True, False)]
        cells = [
            f"{figure(fit)} s, {figure(score)} s, {memory:,.0f} MB" for (fit, score), memory in pair
        ]
        ratios = [ratio(pair[1].value[step], pair[0].value[step]) for step in (0, 1)]
        speed.append([f"{learnt:,}; {scored:,}", *cells, *ratios])
    detectors = [
        "`TableDetector`",
        "5th neighbour",
        "IsolationForest",
        "`NegativeSelection`",
        "`VDetector`",
    ]
    return [
        table(["set", *detectors, "false alarms", "column named"], rows),
        table(
            [
                "rows learnt; scored",
                "`TableDetector`: fit, score",
                "IsolationForest",
                "fit",
                "score",
            ],
            speed,
        ),
    ]
