"""Textor's experiment with negsel: tell English from another language, by counting detectors.

It prints the ROC AUC of each score for each r, and draws the ROC curves of the counts.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn import datasets
from sklearn.metrics import roc_auc_score, roc_curve

from paratope import Repertoire

ALPHABET = "abcdefghijklmnopqrstuvwxyz_"


def english():
    """The descriptions of the data sets that scikit-learn ships."""
    pages = sorted((Path(datasets.__file__).parent / "descr").glob("*.rst"))
    return " ".join(page.read_text("utf-8") for page in pages)


def invented(draw):
    """A language of open syllables, in letters that are common in English too."""
    syllables = [first + vowel for first in ["", *"tnsrlmdpc"] for vowel in "aeio"]
    return " ".join("".join(draw.choice(syllables, draw.integers(1, 4))) for _ in range(2000))


def pieces(text, n):
    letters = re.sub("[^a-z]+", "_", text.lower())
    return [letters[start : start + n] for start in range(0, len(letters) - n + 1, n)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--own", type=Path, help="a text in the language of self")
    parser.add_argument("--foreign", type=Path, help="a text in another language")
    parser.add_argument("-n", type=int, default=10, help="the length of the strings")
    parser.add_argument("-o", "--output", default="textor.png", help="the picture")
    options, draw = parser.parse_args(), np.random.default_rng(0)
    n = options.n
    own = pieces(options.own.read_text("utf-8") if options.own else english(), n)
    foreign = pieces(options.foreign.read_text("utf-8") if options.foreign else invented(draw), n)
    if len(own) < 4 or not foreign:
        parser.error(f"self needs at least {4 * n} letters, and the foreign text {n}")
    own = draw.permutation(own).tolist()
    learnt, held_out = own[: len(own) * 3 // 4], own[len(own) * 3 // 4 :]
    strings, is_foreign = held_out + foreign, [False] * len(held_out) + [True] * len(foreign)

    figure = Figure(figsize=(6, 6), layout="constrained")
    ax = figure.subplots()
    print(f"ROC AUC, after {len(learnt):,} strings of self")
    print(" r  contiguous count  longest match  chunk count")
    for r in range(1, min(n, 7) + 1):
        contiguous, chunk = (
            Repertoire(learnt, n=n, r=r, rule=rule, alphabet=ALPHABET)
            for rule in ("contiguous", "chunk")
        )
        scores = contiguous.count(strings), contiguous.longest_match(strings), chunk.count(strings)
        areas = [roc_auc_score(is_foreign, score) for score in scores]
        print(f"{r:2} {areas[0]:17.3f} {areas[1]:14.3f} {areas[2]:12.3f}")
        ax.plot(*roc_curve(is_foreign, scores[0])[:2], label=f"r = {r}: {areas[0]:.2f}")
    ax.set(xlabel="share of self flagged", ylabel="share of foreign strings flagged")
    ax.legend(title="r-contiguous detectors")
    figure.savefig(options.output)
    print(f"The curves are in {options.output}")


if __name__ == "__main__":
    main()
