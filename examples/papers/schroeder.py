"""Schröder et al. (2024): weights let a repertoire learn from a self that holds some of everything.

It draws the ROC AUC of unweighted and weighted repertoires as self grows, on noisy bits or on the
n-grams of two texts.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from paratope import Repertoire

TESTED = 1000


def noisy_bits(bit, n, count, rng):
    """Strings of one bit, in which a geometric number of places is flipped."""
    flips = rng.geometric(0.4, (count, 1)) - 1
    return (rng.random((count, n)).argsort(axis=1) < flips) ^ bit


def n_grams(text, n, count, rng):
    return [text[start : start + n] for start in rng.integers(len(text) - n + 1, size=count)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="*", help="two texts, SELF and FOREIGN; a fifth of SELF tests"
    )
    parser.add_argument("-n", type=int, help="the length of a string: 8 for bits, 3 for texts")
    parser.add_argument("-r", type=int, help="adjacent symbols that match: 5 for bits, 3 for texts")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("-o", "--output", default="schroeder.png", help="the picture")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    if len(options.files) not in (0, 2):
        parser.error("give two files, or none")
    n, r, sizes, alphabet = options.n or 8, options.r or 5, 3 ** np.arange(1, 9), [0, 1]
    known, unseen, foreign = (partial(noisy_bits, bit, n) for bit in (0, 0, 1))
    if options.files:
        n, r, sizes = options.n or 3, options.r or 3, [50, 500, 5000, 50_000]
        own, other = ("_".join(Path(name).read_text("utf-8").split()) for name in options.files)
        cut, alphabet = len(own) * 4 // 5, sorted(set(own + other))
        if min(len(own) - cut, len(other)) < n:
            parser.error("the texts are too short")
        known, unseen, foreign = (
            partial(n_grams, text, n) for text in (own[:cut], own[cut:], other)
        )

    is_foreign = np.repeat([False, True], TESTED)
    aucs = np.empty((options.runs, len(sizes), 2))
    for run in aucs:
        strings = np.concatenate([unseen(TESTED, rng), foreign(TESTED, rng)])
        for row, size in zip(run, sizes, strict=True):
            select = partial(Repertoire, known(size, rng), n=n, r=r, alphabet=alphabet)
            row[0] = roc_auc_score(is_foreign, select().count(strings))
            row[1] = roc_auc_score(is_foreign, -select(selection="weighted").count(strings))

    print(f"Mean ROC AUC, n={n}, r={r}\nself strings  unweighted  weighted")
    for size, (unweighted, weighted) in zip(sizes, aucs.mean(axis=0), strict=True):
        print(f"{size:12,} {unweighted:11.3f} {weighted:9.3f}")
    figure = Figure(layout="constrained")
    ax = figure.subplots()
    ax.semilogx(sizes, aucs.mean(axis=0), "o-", label=["unweighted", "weighted"])
    ax.set(xlabel="self strings", ylabel="ROC AUC")
    ax.legend()
    figure.savefig(options.output)
    print(f"The curves are in {options.output}")


if __name__ == "__main__":
    main()
