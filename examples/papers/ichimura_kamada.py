"""Ichimura and Kamada (2012): RECSA and CSAIM on medical data, and Gao's two moves on a tour.

It prints training and held-out accuracy, and draws how affinity and tour length evolve.
"""

import argparse
import math

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.model_selection import StratifiedKFold, cross_validate

from paratope import CSAIMClassifier, RECSAClassifier, read_cities, read_table, solve_tsp


def patients(path, target):
    """By default, whether diabetes progressed more than usual: ten noisy items, as in the paper."""
    if path:
        table = read_table(path).drop_nulls(target)
        return table.drop(target), table[target].to_numpy()
    rows, progress = load_diabetes(return_X_y=True)
    return rows, progress > np.median(progress)


def classify(rows, labels, generations, ax):
    printed = {"start": "random", "affinity": "count", "response": "slab"}
    printed["max_generations"] = generations
    models = {
        "RECSA as printed": RECSAClassifier(**printed),
        "CSAIM as printed": CSAIMClassifier(n_cells=math.inf, retrieval="rescaled", **printed),
        "RECSAClassifier()": RECSAClassifier(),
        "CSAIMClassifier()": CSAIMClassifier(),
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    kept = {"return_train_score": True, "return_estimator": True, "error_score": "raise"}
    print(f"{'accuracy':20} training  held out")
    for name, model in models.items():
        result = cross_validate(model, rows, labels, cv=folds, **kept)
        print(f"{name:20} {result['train_score'].mean():8.1%} {result['test_score'].mean():9.1%}")
        for fitted in result["estimator"] if name == "RECSA as printed" else ():
            ax.plot(fitted.history_.mean(axis=1))
    ax.set(
        title="RECSA, in five folds", xlabel="generation", ylabel="share of rows answered rightly"
    )


def tour(problem, generations, ax):
    shortest = solve_tsp(**problem, max_generations=20, random_state=0).fun
    print(f"\nMean excess over the tour that local search finds, of length {shortest:,.6g}")
    for moves in ("hypermutation", "editing", "both"):
        plain = {"local_search": False, "moves": moves, "max_generations": generations}
        runs = [solve_tsp(**problem, **plain, random_state=seed) for seed in range(5)]
        print(f"{moves:20} {np.mean([run.fun for run in runs]) / shortest - 1:8.1%}")
        ax.plot(np.mean([run.history for run in runs], axis=0), label=moves)
    ax.axhline(shortest, color="grey", linestyle=":", label="with local search")
    ax.set(title="Plain moves, mean of five runs", xlabel="generation", ylabel="tour length")
    ax.legend()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", help="a table with a column of classes")
    parser.add_argument("--target", default="label", help="the name of that column")
    parser.add_argument("--cities", help="a TSPLIB file or a table; by default, 50 random cities")
    parser.add_argument("--generations", type=int, default=1500)
    parser.add_argument("-o", "--output", default="ichimura_kamada.png", help="the picture")
    options = parser.parse_args()
    problem = {"coordinates": np.random.default_rng(0).random((50, 2))}
    if options.cities:
        problem = {"distances": read_cities(options.cities)}

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    classify(*patients(options.table, options.target), options.generations, left)
    tour(problem, options.generations, right)
    figure.savefig(options.output)
    print(f"\nThe curves are in {options.output}")


if __name__ == "__main__":
    main()
