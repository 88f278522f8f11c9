"""The views of a sequence, from dictionaries of tuples."""

import math
from collections import Counter

EDGE = "$"


def stretches_of(sequence, depth):
    """For each symbol and for the end, the longest stretch that ends there."""
    padded = (EDGE, *sequence, EDGE)
    return [padded[max(end - depth, 0) : end] for end in range(2, len(padded) + 1)]


class KneserNey:
    def __init__(self, normal, depth):
        self.depth = depth
        self.symbols = len({symbol for sequence in normal for symbol in sequence}) + 2
        self.counts = Counter(s for item in set(normal) for s in set(stretches_of(item, depth)))
        self.longest = set(self.counts)
        for length in range(depth, 1, -1):
            self.counts.update([s[1:] for s in self.counts if len(s) == length])

    def discount(self, length, count):
        rare = Counter(c for stretch, c in self.counts.items() if len(stretch) == length)
        n = {c: rare[c] + 1 for c in range(1, 5)}
        count, base = min(count, 3), n[1] / (n[1] + 2 * n[2])
        if not count:
            return 0
        return min(max(count - (count + 1) * base * n[count + 1] / n[count], base), count - 0.02)

    def probability(self, stretch):
        if not stretch:
            return 1 / self.symbols
        shorter = self.probability(stretch[1:])
        siblings = [c for other, c in self.counts.items() if other[:-1] == stretch[:-1]]
        if not siblings:
            return shorter
        spared = sum(self.discount(len(stretch), count) for count in siblings)
        count = self.counts[stretch]
        return (count - self.discount(len(stretch), count) + spared * shorter) / sum(siblings)

    def surprises(self, sequence):
        stretches = stretches_of(sequence, self.depth)
        opening = min(self.depth - 2, len(stretches) - 1)
        return [
            0
            if stretches[max(i, opening)] in self.longest
            else -math.log(self.probability(stretch))
            for i, stretch in enumerate(stretches)
        ]


def worst_stretch(surprises, drift):
    places = range(len(surprises) + 1)
    return max(sum(s - drift for s in surprises[low:high]) for low in places for high in places)


def composition_distance(left, right, alphabet):
    def unit(sequence):
        counts = Counter(symbol if symbol in alphabet else None for symbol in sequence)
        norm = math.sqrt(sum(map(math.sqrt, counts.values()))) or 1
        return [counts[symbol] ** 0.25 / norm for symbol in (*alphabet, None)]

    return math.dist(unit(left), unit(right))
