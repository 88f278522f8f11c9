"""Weighted selection, the Hamming and matrix rules, and the choice of self. Needs no jar."""

import random

import numpy as np
from bench_repertoire import CALLS, ENGLISH, PEPTIDES, call_windows, malaria, time_large
from harness import best_time, figure, isolated, ratio, table

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"


def peptides():
    return [line for line in (PEPTIDES / "self-6mers.txt").read_text().split() if "X" not in line]


def time_repertoire(own, strings, **options):
    """Seconds to select and find the size, and strings a second after that."""
    from paratope import Repertoire

    selecting = best_time(lambda: Repertoire(own, **options).size, 2)
    repertoire = Repertoire(own, **options)
    return selecting, len(strings) / best_time(lambda: repertoire.count(strings), 2)


def trigrams():
    text = "".join(ENGLISH.read_text().split())
    own = random.Random(0).choices([text[i : i + 3] for i in range(len(text) - 2)], k=50_000)
    return time_repertoire(own, own, n=3, r=3, selection="weighted")


def on_peptides(r, rule, selection="negative"):
    options = {"n": 6, "r": r, "rule": rule, "selection": selection, "alphabet": AMINO_ACIDS}
    strings = [line for line in malaria(6) if set(line) <= set(AMINO_ACIDS)]
    if rule == "matrix":
        upper = np.triu(np.random.default_rng(0).integers(-4, 3, (20, 20)), 1)
        options["matrix"], strings = upper + upper.T + 6 * np.eye(20), strings[:2000]
    return time_repertoire(peptides(), strings, **options)


def choosing():
    from paratope import choose_self

    own = peptides()
    return best_time(lambda: choose_self(own, r=4), 2), None


#: The work, its function and arguments, and the seconds and self strings of the authors' program.
JOBS = [
    ("weighted, 50,000 3-grams", trigrams, (), 29, ""),
    ("weighted, peptides, r=4", on_peptides, (4, "contiguous", "weighted"), None, ""),
    ("Hamming, radius 1", on_peptides, (5, "hamming"), 143, "over "),
    ("Hamming, radius 2", on_peptides, (4, "hamming"), 143, "over "),
    ("matrix, r=24", on_peptides, (24, "matrix"), None, "15 s for 1,000 self strings"),
    ("`choose_self`, r=4", choosing, (), 159, ""),
    (
        "contiguous, system calls, n=100, r=10",
        time_large,
        (CALLS / "snd-cert.train", 100, 10, call_windows),
        None,
        "",
    ),
]


def tables(_):
    rows = []
    for name, work, arguments, theirs, note in JOBS:
        (seconds, rate), memory = isolated(work, *arguments)
        ours = [f"{figure(seconds)} s", f"{figure(rate)}/s" if rate else "", f"{memory:,.0f} MB"]
        peer = [f"{note}{theirs} s", note + ratio(theirs, seconds)] if theirs else [note, ""]
        rows.append([name, *ours, *peer])
    return [
        table(["work", "selecting", "strings", "memory", "the authors' programs", "ratio"], rows)
    ]
