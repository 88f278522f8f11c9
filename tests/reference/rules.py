"""Every matching rule, weighted selection and the greedy choice of self, by their definitions."""

from collections import Counter
from itertools import combinations, product

from reference.detectors import shared_run


def all_detectors(rule, n, r, alphabet):
    if rule in ("contiguous", "hamming", "matrix"):
        return list(map("".join, product(alphabet, repeat=n)))
    if rule == "chunk":
        return list(product(range(n - r + 1), map("".join, product(alphabet, repeat=r))))
    return [
        (places, "".join(symbols))
        for length in range(r, (n if rule == "pattern_at_least" else r) + 1)
        for places in combinations(range(n), length)
        for symbols in product(alphabet, repeat=length)
    ]


def matches(rule, detector, string, r, scores=None):
    """`scores` maps a symbol of the detector and one of the string to their score."""
    if rule == "contiguous":
        return shared_run(detector, string) >= r
    if rule == "hamming":
        return sum(a == b for a, b in zip(detector, string, strict=True)) >= r
    if rule == "matrix":
        return sum(scores[pair] for pair in zip(detector, string, strict=True)) >= r
    if rule == "chunk":
        return string.startswith(detector[1], detector[0])
    return "".join(string[place] for place in detector[0]) == detector[1]


def greedy_order(strings, r):
    def chunks(string):
        return [(start, string[start : start + r]) for start in range(len(string) - r + 1)]

    def gain(string):
        return sum(worth[chunk] for chunk in chunks(string))

    worth, order = Counter(chunk for string in strings for chunk in chunks(string)), []
    while strings and gain(best := max(strings, key=gain)):
        order.append(best)
        for chunk in chunks(best):
            del worth[chunk]
    return order
