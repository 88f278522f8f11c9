"""The r-contiguous rule: a detector matches where r adjacent symbols agree."""

import math
from collections.abc import Hashable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from paratope.repertoire import trie as tries
from paratope.repertoire.contiguous import ContiguousCounter, strings_sharing
from paratope.repertoire.detectors import Counter, Strings, accepted_strings
from paratope.repertoire.residues import count_type, log2_of_successor
from paratope.repertoire.rules.base import StringRule, learn_windows
from paratope.repertoire.self_strings import SelfStrings
from paratope.repertoire.tallies import MAX_TALLIES, Places, WeightsByPairs, WeightsByTerms
from paratope.runtime.arrays import Array, distinct_rows
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import chunks

#: Steps for the weighted count of one string, where it goes through the self strings.
MAX_PAIR_STEPS = 1_000_000_000

_MOST_PLACES_FOR_TERMS = 16
_MET_SELF = -1


class ContiguousRule(StringRule):
    name = "contiguous"
    needs_run = True

    def learn(self, own: SelfStrings) -> SelfStrings:
        return learn_windows(own, self.r)

    def survivors(self, own: SelfStrings, alphabet_size: int, r: int) -> Strings:
        return _Survivors(own.trie(r), self.n, alphabet_size)

    def reach(self, codes: Array, k: int, alphabet_size: int) -> Array:
        reach = strings_sharing(self.n, k, alphabet_size)
        return np.full(len(codes), reach, count_type(reach))

    def weigh(self, own: SelfStrings, alphabet_size: int) -> Counter:
        n, r = self.n, self.r
        reach = strings_sharing(n, r, alphabet_size)
        factors = _factors(n, r, alphabet_size)
        if factors and len(factors) <= len(own) and len(factors) * len(own) <= MAX_TALLIES:
            return WeightsByTerms(own, alphabet_size, factors, reach)
        if (strings := len(own.distinct[0])) * n * (r + 1) ** 2 > MAX_PAIR_STEPS:
            raise InputError(
                f"a weighted count takes n (r + 1)^2 steps for each of {strings:,} distinct self "
                f"strings, past the limit of {MAX_PAIR_STEPS:,} in all; use a smaller n or r"
            )
        return WeightsByPairs(own, partial(_shared, r, alphabet_size), reach)

    def candidates(self, string: Array, selected: Any, alphabet_size: int) -> Iterator[Array]:
        def steps(
            position: int, state: tuple[Hashable, int]
        ) -> Iterator[tuple[int, tuple[Hashable, int]]]:
            following, sizes = selected.branches(position, state[0])
            for symbol in np.flatnonzero(sizes).tolist():
                run = state[1]
                if run < self.r:
                    run = run + 1 if symbol == string[position] else 0
                if run + self.n - position - 1 >= self.r:
                    yield symbol, (following[symbol], run)

        return accepted_strings(self.n, (selected.start, 0), steps)

    def window_scores(self, matches: Array, width: int, alphabet_size: int) -> Array:
        # Each place that the string lacks would multiply its count by the size of the alphabet.
        lacking = (self.n - max(width, self.r)) * math.log2(alphabet_size)
        return log2_of_successor(matches) + (matches > 0) * lacking

    def longest_match(self, selected: Any, codes: Array) -> Array:
        # The answer lies from `low` to `high`; counts settle what reachability alone cannot.
        low, high = np.zeros(len(codes), np.int64), np.full(len(codes), self.n)
        if isinstance(selected, _Survivors):
            longest = selected.counter.longest_from_contexts(tries.walk(selected.trie, codes))
            low, high = np.maximum(longest, 0), np.where(longest < 0, self.r - 2, longest)
        while (unsettled := low < high).any():
            middle = (low + high + 1) // 2
            k = int(middle[unsettled].max())
            rows = np.flatnonzero(unsettled & (middle == k))
            matched = selected.count(codes[rows], k) > 0
            low[rows[matched]], high[rows[~matched]] = k, k - 1
        return low


class _Survivors(Strings):
    """A state is the node of the longest stretch of self that a prefix ends in."""

    def __init__(self, trie: tries.Trie, n: int, alphabet_size: int) -> None:
        super().__init__(n, alphabet_size)
        self.trie, self.counter = trie, ContiguousCounter(trie, n, alphabet_size)

    def size(self) -> int:
        return self.counter.size()

    def prepare(self, strings: int, k: int) -> int:
        return self.counter.prepare(strings, k) if k else super().prepare(strings, k)

    def count(self, codes: Array, k: int) -> Array:
        if k == 0:
            return np.full(len(codes), self.size(), count_type(self.alphabet_size**self.n))
        return self.counter.count(tries.walk(self.trie, codes), k)

    def holds(self, detector: Array) -> bool:
        return bool(tries.walk(self.trie, detector[None]).foreign.all())

    def branches(self, position: int, state: int) -> tuple[list[int], Array]:
        following = np.full(self.alphabet_size, _MET_SELF)
        if state != _MET_SELF:
            nodes = tries.successors(self.trie, state, self.alphabet_size)
            following = np.where(self.trie.depth[nodes] == self.trie.max_depth, _MET_SELF, nodes)
        sizes = np.where(following == _MET_SELF, 0, self.counter.completions(following))
        return following.tolist(), sizes.astype(self._number)


def _shared(r: int, alphabet_size: int, agreeing: Array) -> Array:
    """How many detectors match both of two strings, for each row of the places where they agree."""
    first, inverse = distinct_rows(np.packbits(agreeing, axis=1))
    n, agreeing = agreeing.shape[1], agreeing[first]
    number = np.int64 if alphabet_size**n < 2**63 else object
    shared = np.empty(len(first), number)
    for part in chunks(len(first), max((1 << 17) // (r + 1) ** 2, 1)):
        ways = np.zeros((r + 1, r + 1, len(shared[part])), number)
        ways[0, 0] = 1
        for agrees in agreeing[part].T:
            ways = np.where(agrees, *_next_place(ways, alphabet_size))
        shared[part] = ways[r, r]
    return shared[inverse]


def _next_place(ways: Array, alphabet_size: int) -> tuple[Array, Array]:
    """``ways[i, j]`` prefixes end in a run of i with one string and j with the other, where a run
    that reached r stays there. Returns them one place later, if the strings agree and if not."""

    def hit(ways: Array) -> Array:
        after = np.zeros_like(ways)
        after[1:] = ways[:-1]
        after[-1] += ways[-1]
        return after.swapaxes(0, 1)

    def miss(ways: Array) -> Array:
        after = np.zeros_like(ways)
        after[0], after[-1] = ways[:-1].sum(axis=0), ways[-1]
        return after.swapaxes(0, 1)

    hits, misses = hit(ways), miss(ways)
    neither = miss(misses)
    return (
        hit(hits) + (alphabet_size - 1) * neither,
        miss(hits) + hit(misses) + (alphabet_size - 2) * neither,
    )


@cache
def _factors(n: int, r: int, alphabet_size: int) -> dict[Places, int]:
    """The factor of each choice of places in a weighted count; none where there are too many."""
    if n <= 2 * r and n - r < 64:
        return _factors_of_touching_windows(n, r, alphabet_size)
    if n > _MOST_PLACES_FOR_TERMS:
        return {}
    # The Möbius transform of `_shared`, from both ends. Place i is bit i of a column's number.
    ways: Array = np.zeros((r + 1, r + 1, 1), object)
    ways[0, 0], middle, transforms = 1, n // 2, []
    for _ in range(n - middle):
        agree, differ = _next_place(ways, alphabet_size)
        transforms.append(ways := np.concatenate([differ, agree - differ], axis=2))
    # The runs of the two halves make a match where they add up to r.
    left, right = transforms[middle - 1], ways[::-1, ::-1].cumsum(axis=0).cumsum(axis=1)
    factors = np.tensordot(left, right, axes=((0, 1), (0, 1)))
    return {
        (
            *(place for place in range(middle) if first >> place & 1),
            *(place for place in range(middle, n) if last >> (n - 1 - place) & 1),
        ): factors[first, last]
        for first, last in np.argwhere(factors).tolist()
    }


def _factors_of_touching_windows(n: int, r: int, alphabet_size: int) -> dict[Places, int]:
    """With one run at most, matching is the stretches of r that agree less those of r + 1."""
    stretches = [
        (i, i + r + extra, (-1) ** extra) for extra in (0, 1) for i in range(n - r + 1 - extra)
    ]
    factors: dict[Places, int] = {}
    for start, stop, sign in stretches:
        for other_start, other_stop, other_sign in stretches:
            both = tuple(range(max(start, other_start), min(stop, other_stop)))
            free = n - (stop - start) - (other_stop - other_start) + len(both)
            factors[both] = factors.get(both, 0) + sign * other_sign * alphabet_size**free
    return {places: factor for places, factor in factors.items() if factor}
