"""The views of a sequence, from dictionaries of tuples."""

import math
from collections import Counter

EDGE = "$"


def stretches_of(sequence, depth):
    """For each symbol and for the end, the longest stretch that ends there."""
    padded = (EDGE, *sequence, EDGE)
    return [padded[max(end - depth, 0) : end] for end in range(2, len(padded) + 1)]


class KneserNey:
    def __init__(self, normal, depth, alphabet):
        self.depth, self.symbols = depth, len(alphabet) + 2
        self.counts = Counter(s for item in normal for s in set(stretches_of(item, depth)))
        self.items_with = self.counts.copy()
        for length in range(depth, 1, -1):
            for stretch in [s for s in self.counts if len(s) == length]:
                self.counts[stretch[1:]] += math.ceil(self.counts[stretch] / 16)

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
            -math.log(self.probability(stretch)) / (1 + self.items_with[stretches[max(i, opening)]])
            for i, stretch in enumerate(stretches)
        ]


def worst_stretch(surprises, drift):
    places = range(len(surprises) + 1)
    return max(
        sum((s - drift) * 0.98**age for age, s in enumerate(reversed(surprises[low:high])))
        for low in places
        for high in places
    )


def unit_vector(sequence, alphabet):
    counts = Counter(symbol if symbol in alphabet else None for symbol in sequence)
    norm = math.sqrt(sum(map(math.sqrt, counts.values()))) or 1
    return [counts[symbol] ** 0.25 / norm for symbol in (*alphabet, None)]


def composition_bounds(sequence, normal, alphabet, recurring):
    """The distance to the nearest normal item: if that is the most central, and if the least."""
    own, vectors = unit_vector(sequence, alphabet), [unit_vector(x, alphabet) for x in normal]
    ranks = [rank for rank in (2, 4, 8, 16, 32, 64) if rank <= recurring]

    def isolation(vector):
        squares = sorted(math.dist(vector, other) ** 2 for other in vectors)
        return sum(squares[min(rank, len(squares)) - 1] for rank in ranks) / len(ranks) / 2

    square = min(math.dist(own, vector) ** 2 + isolation(vector) for vector in vectors)
    return math.sqrt(square), math.sqrt(square + 0.05**2)


def skip_cost(sequence, normal, recurring):
    def comes_before(item, step, later):
        return step in item[: item.index(later)]

    worst, sequence, normal = 0, [*sequence, EDGE], [[*item, EDGE] for item in normal]
    items_with = Counter(symbol for item in normal for symbol in set(item))
    steps = [symbol for symbol, count in items_with.items() if count >= 20]
    for later in set(sequence) & set(steps):
        for step in set(steps) - {later, EDGE}:
            breaking = sum(not comes_before(item, step, later) for item in normal if later in item)
            if breaking < recurring and not comes_before(sequence, step, later):
                worst = max(worst, math.log((items_with[later] + 1) / (breaking + 1) / 20))
    return worst


def occurrences(stretch, normal):
    """How often `stretch` occurs in the strings of `normal`, each between two edges."""
    padded = [f"{EDGE}{item}{EDGE}" for item in normal]
    return sum(item.startswith(stretch, place) for item in padded for place in range(len(item)))
