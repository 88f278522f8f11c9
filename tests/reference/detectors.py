"""Negative selection by listing every detector, and by a dynamic programme in Python integers."""

from collections import Counter
from itertools import product


def shared_run(left, right):
    best = run = 0
    for a, b in zip(left, right, strict=True):
        run = run + 1 if a == b else 0
        best = max(best, run)
    return best


def over_alphabet(string, alphabet):
    """The string and the alphabet that it is scored over."""
    if set(string) <= set(alphabet):
        return string, alphabet
    return [symbol if symbol in alphabet else None for symbol in string], [*alphabet, None]


def contiguous_detectors(selves, n, r, alphabet, positive=False):
    return [
        detector
        for detector in product(alphabet, repeat=n)
        if any(shared_run(detector, string) >= r for string in selves) == positive
    ]


def chunk_detectors(selves, n, r, alphabet, positive=False):
    return [
        (position, chunk)
        for position in range(n - r + 1)
        for chunk in product(alphabet, repeat=r)
        if any(tuple(string[position : position + r]) == chunk for string in selves) == positive
    ]


def match_lengths(selves, n, r, alphabet, string, rule="contiguous", positive=False):
    """For every detector, the longest stretch that it shares with `string`."""
    string, alphabet = over_alphabet(string, alphabet)
    if rule == "chunk":
        chunks = chunk_detectors(selves, n, r, alphabet, positive)
        return [shared_run(chunk, string[position : position + r]) for position, chunk in chunks]
    detectors = contiguous_detectors(selves, n, r, alphabet, positive)
    return [shared_run(detector, string) for detector in detectors]


def count_by_programme(selves, n, r, alphabet, string, k):
    """Detectors that share `k` symbols with `string`; the state is the last r - 1 symbols."""
    string, alphabet = over_alphabet(string, alphabet)
    forbidden = {(i + r, tuple(own[i : i + r])) for own in selves for i in range(n - r + 1)}
    ways = Counter({((), 0): 1})
    for position in range(n):
        following = Counter()
        for ((context, run), count), symbol in product(ways.items(), alphabet):
            window = (*context, symbol)
            if (position + 1, window) not in forbidden:
                new_run = k if run == k else (run + 1) * (symbol == string[position])
                following[window[1:] if len(window) == r else window, new_run] += count
        ways = following
    return sum(count for (_, run), count in ways.items() if run == k)
