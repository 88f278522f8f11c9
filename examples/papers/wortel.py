"""Wortel et al. (2020): does negative selection on part of self tell unseen self from foreign?

For random and for greedily chosen training sets of growing size, it ranks 50 unseen self strings
and 50 foreign ones by their surviving detectors, and draws the foreign share of the top tenth.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata
from sklearn import datasets

from paratope import Repertoire, choose_self

EACH, TOP = 50, 10
#: A greedy choice among all of self leaves unseen the strings that it covers best. The last choice
#: sets the unseen strings aside first.
CHOICES = ("random", "greedy", "greedy, held out")


def default_texts(rng):
    """The English of scikit-learn's descriptions of data sets, and a made-up language."""
    pages = sorted(Path(datasets.__file__).parent.glob("descr/*.rst"))
    english = re.findall("[a-z]+", " ".join(page.read_text("utf-8") for page in pages).lower())
    syllables = [consonant + vowel for consonant in "bdhklmnstwz" for vowel in "aeiou"]
    words = ["".join(rng.choice(syllables, rng.integers(1, 5))) for _ in range(2000)]
    return ["_".join(english)], ["_".join(words)]


def pieces(lines, n):
    return sorted({line[i : i + n] for line in lines for i in range(0, len(line) - n + 1, n)})


def foreign_share(own_counts, foreign_counts):
    """The foreign share of the top tenth. Strings that tie for its last places share them."""
    scores = -np.concatenate([own_counts, foreign_counts])
    above, through = rankdata(scores, "min") - 1, rankdata(scores, "max")
    return np.clip((TOP - above) / (through - above), 0, 1)[len(own_counts) :].sum() / TOP


def discrimination(training, others, foreign, rng, **options):
    repertoire, trained = Repertoire(training, **options), set(training)
    unseen = [string for string in others if string not in trained]
    counts = repertoire.count(unseen), repertoire.count(foreign)
    draws = [[rng.choice(side, EACH, replace=False) for side in counts] for _ in range(50)]
    return np.mean([foreign_share(*draw) for draw in draws])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="SELF and FOREIGN, with a string or text a line")
    parser.add_argument("-n", type=int, default=6, help="lines are cut into strings this long")
    parser.add_argument("-r", type=int, default=3, help="adjacent letters that make a match")
    parser.add_argument("--sizes", type=int, nargs="+", help="the sizes of the training sets")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("-o", "--output", default="wortel.png", help="the picture")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    if len(options.files) not in (0, 2):
        parser.error("give two files, or none")
    texts = [Path(name).read_text("utf-8").split() for name in options.files] or default_texts(rng)
    own, foreign = (pieces(lines, options.n) for lines in texts)
    if len(own) < 2 * EACH or len(foreign) < EACH:
        parser.error(f"it takes {2 * EACH} distinct self strings, and {EACH} foreign ones")
    held_out = max(EACH, len(own) // 100)
    sizes = options.sizes or np.geomspace(10, len(own) - held_out, 8).round().astype(int).tolist()
    if not 0 < min(sizes) <= max(sizes) <= len(own) - held_out:
        parser.error(f"the sizes must be from 1 to {len(own) - held_out:,}")
    settings = {"n": options.n, "r": options.r, "alphabet": sorted(set("".join(own + foreign)))}

    shares = np.empty((options.runs, len(CHOICES), len(sizes)))
    for run in shares:
        shuffled = rng.permutation(own).tolist()
        unseen, known = shuffled[:held_out], shuffled[held_out:]
        orders = known, choose_self(shuffled, r=options.r), choose_self(known, r=options.r)
        for row, order, others in zip(run, orders, (unseen, own, unseen), strict=True):
            row[:] = [discrimination(order[:k], others, foreign, rng, **settings) for k in sizes]

    print("Foreign share of the top tenth; chance is 50%")
    print("training strings", *(f"{choice:>16}" for choice in CHOICES))
    for size, row in zip(sizes, shares.mean(axis=0).T, strict=True):
        print(f"{size:16,}", *(f"{share:16.0%}" for share in row))
    figure = Figure(layout="constrained")
    ax = figure.subplots()
    ax.semilogx(sizes, 100 * shares.mean(axis=0).T, "o-", label=CHOICES)
    ax.axhline(50, color="grey", linestyle=":")
    ax.set(xlabel="training strings", ylabel="% foreign among the top tenth")
    ax.legend()
    figure.savefig(options.output)
    print(f"The curves are in {options.output}")


if __name__ == "__main__":
    main()
