"""Algorithm 19.1 of Engelbrecht (2007), with each kind of adaptation, without classes and with.

It draws the cells among the antigens, and prints what they match and how well they classify.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from paratope import ImmuneSystem, read_table

ADAPTATIONS = ("negative", "positive", "clonal", "network")


def antigens(path, target):
    if not path:
        return make_moons(400, noise=0.08, random_state=0)
    table = read_table(path).drop_nulls()
    return table.drop(target).to_numpy(), table[target].to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", help="two or more columns of numbers, and classes")
    parser.add_argument("--target", default="label", help="the name of the column of classes")
    parser.add_argument("--passes", type=int, default=20)
    parser.add_argument("-o", "--output", default="engelbrecht.png", help="the picture")
    options = parser.parse_args()
    points, labels = antigens(options.table, options.target)
    points, labels = minmax_scale(points), np.unique(labels, return_inverse=True)[1]
    known, new, classes, truth = train_test_split(points, labels, stratify=labels, random_state=0)

    figure = Figure(figsize=(16, 8), layout="constrained")
    print(f"{'adaptation':12} cells  new antigens matched  held-out accuracy, with classes")
    for adapt, axes in zip(ADAPTATIONS, figure.subplots(2, 4).T, strict=True):
        settings = {"adapt": adapt, "n_cells": 100, "max_passes": options.passes}
        plain = ImmuneSystem(**settings).fit(known)
        taught = ImmuneSystem(**settings).fit(known, classes)
        matched, right = plain.matches(new).mean(), (taught.predict(new) == truth).mean()
        print(f"{adapt:12} {len(plain.cells_):5} {matched:21.1%} {right:32.1%}")
        for ax, system, colours in zip(
            axes, (plain, taught), ("black", taught.cell_labels_), strict=True
        ):
            ax.scatter(*known.T[:2], c="lightgrey", s=12)
            for link in system.links_:
                ax.plot(*system.cells_[link].T[:2], color="grey", linewidth=0.5)
            ax.scatter(*system.cells_.T[:2], c=colours, edgecolors="black", zorder=3)
            ax.set_title(adapt if system is plain else f"{adapt}, with classes")
    figure.savefig(options.output)
    print(f"The cells are in {options.output}")


if __name__ == "__main__":
    main()
