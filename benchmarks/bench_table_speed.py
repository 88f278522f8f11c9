"""The speed of `TableDetector` beside IsolationForest."""

from harness import best_time, figure, isolated, ratio, table


def correlated_rows(count, seed):
    import numpy as np

    mixing = np.random.default_rng(0).normal(size=(20, 20))
    return np.random.default_rng(seed).normal(size=(count, 20)) @ mixing


def time_model(is_ours, learnt, scored):
    from sklearn.ensemble import IsolationForest

    from paratope import TableDetector

    model = TableDetector() if is_ours else IsolationForest(n_jobs=-1)
    train, rows = correlated_rows(learnt, 1), correlated_rows(scored, 2)
    repeats = 1 if scored > 1_000_000 else 3
    model.fit(train[:50_000]).score_samples(rows[:50_000])  # so that one run is a warm one
    fitting = best_time(lambda: model.fit(train), repeats)
    return fitting, best_time(lambda: model.score_samples(rows), repeats)


def tables(_):
    speed = []
    for learnt, scored in ((1000, 10_000), (100_000, 1_000_000), (1_000_000, 10_000_000)):
        pair = [isolated(time_model, is_ours, learnt, scored) for is_ours in (True, False)]
        cells = [
            f"{figure(fit)} s, {figure(score)} s, {memory:,.0f} MB" for (fit, score), memory in pair
        ]
        ratios = [ratio(pair[1].value[step], pair[0].value[step]) for step in (0, 1)]
        speed.append([f"{learnt:,}; {scored:,}", *cells, *ratios])
    header = [
        "rows learnt; scored",
        "`TableDetector`: fit, score",
        "IsolationForest",
        "fit",
        "score",
    ]
    return [table(header, speed)]
