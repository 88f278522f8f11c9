"""RECSA, CSAIM and AIRS: accuracy, the paper's experiment, and speed beside their peers."""

import math
import warnings
from statistics import mean

from bench_table_speed import wide_fits
from harness import DATA, best_time, cost, isolated, ratio, table

FOLDER = DATA / "tables" / "classify"
HEARTS = ("cleveland", "framingham", "saheart")
BUNDLED = ("iris", "wine", "breast_cancer", "digits")
STARTS = {
    "fitted start, evolved until it stalls (the default)": {},
    "fitted start, 1 generation": {"max_generations": 1},
    "random start, 400 generations": {"start": "random"},
    "random start, 1 generation": {"start": "random", "max_generations": 1},
}


def rows_of(name):
    import pandas as pd
    from sklearn import datasets

    if name in BUNDLED:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    if name == "two moons":
        rows, labels = datasets.make_moons(600, noise=0.2, random_state=0)
        return pd.DataFrame(rows, columns=["x", "y"]), labels
    frame = pd.read_csv(FOLDER / f"{name}.csv", na_values="?")
    return frame, frame.pop("label").to_numpy()


def validated(model, rows, labels):
    from sklearn.model_selection import StratifiedKFold, cross_validate

    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    kept = {"return_train_score": True, "return_estimator": True, "return_indices": True}
    return cross_validate(model, rows, labels, cv=folds, error_score="raise", **kept)


def prepared(peer):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    selected = make_column_selector(dtype_include="number")
    return make_pipeline(make_column_transformer((numbers, selected), remainder=text), peer)


def accuracies(name):
    import numpy as np
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    from paratope import AIRSClassifier, CSAIMClassifier, RECSAClassifier

    warnings.simplefilter("ignore")
    rows, labels = rows_of(name)
    peers = map(
        prepared, (RandomForestClassifier(random_state=0), LogisticRegression(max_iter=999))
    )
    models = (CSAIMClassifier(), RECSAClassifier(), AIRSClassifier(), *peers)
    return [float(np.mean(validated(model, rows, labels)["test_score"])) for model in models]


def steps(name):
    """Mean accuracy over three seeds: with evolution and without, from either start."""
    from paratope import CSAIMClassifier, RECSAClassifier

    warnings.simplefilter("ignore")
    rows, labels = rows_of(name)
    return [
        mean(
            float(validated(kind(**each, random_state=seed), rows, labels)["test_score"].mean())
            for seed in range(3)
        )
        for kind in (CSAIMClassifier, RECSAClassifier)
        for each in STARTS.values()
    ]


def steps_table(names):
    means = list(map(mean, zip(*(isolated(steps, name).value for name in names), strict=True)))
    rows = [
        [start, *(f"{value:.3f}" for value in means[index :: len(STARTS)])]
        for index, start in enumerate(STARTS)
    ]
    return table(["mean accuracy", "CSAIM", "RECSA"], rows)


def growth(name):
    """Training and held-out accuracy as the memory grows; last, on labels shuffled at random."""
    import numpy as np

    from paratope import CSAIMClassifier, RECSAClassifier

    rows, labels = rows_of(name)
    models = [RECSAClassifier(), *(CSAIMClassifier(n_cells=n) for n in (4, 16, 64, math.inf, None))]
    results = [validated(model, rows, labels) for model in models]
    results.append(
        validated(CSAIMClassifier(), rows, np.random.default_rng(0).integers(0, 2, len(labels)))
    )
    return [f"{r['train_score'].mean():.1%} / {r['test_score'].mean():.1%}" for r in results]


def airs_scores(name):
    import numpy as np
    from aisp.csa import AIRS
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.preprocessing import MinMaxScaler

    from paratope import AIRSClassifier

    rows, labels = rows_of(name)
    result, others = validated(AIRSClassifier(), rows, labels), []
    for model, train, test in zip(result["estimator"], *result["indices"].values(), strict=True):
        scaled = MinMaxScaler(clip=True).fit(rows[train]).transform(rows)
        rng, size = np.random.default_rng(0), len(model.cells_)
        subset = mean(
            KNeighborsClassifier(k, weights="distance")
            .fit(scaled[part], labels[part])
            .score(scaled[test], labels[test])
            for part, k in ((rng.choice(train, size, replace=False), 3) for _ in range(20))
        )
        peer = AIRS(seed=0).fit(scaled[train], labels[train], verbose=False).predict(scaled[test])
        others.append((subset, np.mean(peer == labels[test]), size / len(train)))
    return [float(result["test_score"].mean()), *np.mean(others, axis=0).tolist()]


def time_model(name, count):
    """Seconds to fit and to predict as many rows again, and the accuracy on those."""
    from aisp.csa import AIRS
    from sklearn.datasets import make_classification
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.preprocessing import minmax_scale

    import paratope

    rows, labels = make_classification(2 * count, 20, n_informative=8, random_state=0)
    rows, scores = minmax_scale(rows), []
    peers = {"random forest": RandomForestClassifier(n_jobs=-1), "aisp's AIRS": AIRS(seed=0)}
    model = peers[name] if name in peers else getattr(paratope, name)()
    quiet = {"verbose": False} if isinstance(model, AIRS) else {}

    def work(count):
        predicted = model.fit(rows[:count], labels[:count], **quiet).predict(rows[-count:])
        scores.append(float((predicted == labels[-count:]).mean()))

    work(200)
    return best_time(lambda: work(count), 1 if name in peers else 3), scores[-1]


def tables(_):
    def with_mean(results):
        results["**mean**"] = list(map(mean, zip(*results.values(), strict=True)))
        return results

    def lines(results):
        return [[name, *(f"{value:.3f}" for value in values)] for name, values in results.items()]

    names = sorted(path.stem for path in FOLDER.glob("*.csv") if path.stem != "baselines")
    quality = with_mean({name: isolated(accuracies, name).value for name in names})
    quality["two moons"] = isolated(accuracies, "two moons").value
    memories = [
        "RECSA",
        "4 cells",
        "16 cells",
        "64 cells",
        "unbounded",
        "chosen",
        "chosen, random labels",
    ]
    hearts = list(zip(memories, *(isolated(growth, name).value for name in HEARTS), strict=True))
    airs = with_mean({name: isolated(airs_scores, name).value for name in BUNDLED})

    speed = []
    jobs = [("CSAIMClassifier", "random forest", count) for count in (10_000, 100_000)]
    for name, peer_name, count in [*jobs, ("AIRSClassifier", "aisp's AIRS", 10_000)]:
        ours, peer = (isolated(time_model, each, count) for each in (name, peer_name))
        cells = [f"{cost(m._replace(value=m.value[0]))}, {m.value[1]:.3f}" for m in (ours, peer)]
        speed.append(
            [
                f"`{name}`, {count:,}",
                cells[0],
                peer_name,
                cells[1],
                ratio(peer.value[0], ours.value[0]),
            ]
        )

    return [
        table(
            ["set", "CSAIM", "RECSA", "AIRS", "random forest", "logistic regression"],
            lines(quality),
        ),
        steps_table(names),
        table(["training / held out", *HEARTS], hearts),
        table(["set", "AIRS", "random subset", "aisp", "cells for each row"], lines(airs)),
        table(["rows", "time, memory, accuracy", "peer", "the same", "ratio"], speed),
        wide_fits(["CSAIMClassifier", "RECSAClassifier", "AIRSClassifier", "AiNet"]),
    ]
