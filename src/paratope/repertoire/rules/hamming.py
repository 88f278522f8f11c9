"""The Hamming rule: a detector matches where it agrees in r or more places.

It is the matrix rule for the identity, with quicker ways to select and to count.
"""

from functools import cache, partial
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from paratope.repertoire.detectors import Counter, Strings
from paratope.repertoire.residues import count_type
from paratope.repertoire.rules import matrix as matrices
from paratope.repertoire.rules.base import Rule, StringRule
from paratope.repertoire.self_strings import SelfStrings
from paratope.repertoire.tallies import MAX_TALLIES, Places, WeightsByPairs, WeightsByTerms, keys_of
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

#: A flag for each possible detector, and the sums of the flags over each choice of n - r places.
MAX_CELLS = 1 << 31
MAX_WEIGHTED_RADIUS = 64

_MOST_TABLES = 5000


class HammingRule(matrices.MatrixRule):
    name = "hamming"
    threshold = StringRule.threshold

    def __init__(self, n: int, r: int, matrix: Any = None) -> None:
        Rule.__init__(self, n, r, matrix)
        self.scores = np.empty((0, 0), np.int64)

    def learn(self, own: SelfStrings) -> SelfStrings:
        return Rule.learn(self, own)

    def best(self, alphabet_size: int) -> Array:
        return np.ones(alphabet_size, np.int64)

    def against(self, string: Array, alphabet_size: int) -> Array:
        return (string[:, None] == np.arange(alphabet_size)).astype(np.int64)

    def survivors(self, own: SelfStrings, alphabet_size: int, r: int) -> Strings:
        if _tables_fit(self.n, r, alphabet_size):
            places = tuple(range(self.n))
            matched = _matched(np.asfortranarray(own.rows), alphabet_size, r, places, 0)
            return _SummedGrid(self, alphabet_size, np.logical_not(matched, out=matched))
        if alphabet_size**self.n > matrices.MAX_SCORED:
            return matrices.Search(self, own, alphabet_size, r)
        best = matrices.best_scores(own.rows, np.eye(alphabet_size, dtype=np.int8))
        return _SummedGrid(self, alphabet_size, best < r)

    def reach(self, codes: Array, k: int, alphabet_size: int) -> Array:
        reach = _ball(self.n, self.n - k, alphabet_size)
        return np.full(len(codes), reach, count_type(reach))

    def weigh(self, own: SelfStrings, alphabet_size: int) -> Counter:
        n, radius = self.n, self.n - self.r
        if radius > MAX_WEIGHTED_RADIUS:
            raise InputError(f"weighted Hamming counts allow n - r up to {MAX_WEIGHTED_RADIUS}")
        reach, lengths = _ball(n, radius, alphabet_size), range(max(n - 2 * radius, 0), n + 1)
        terms = sum(comb(n, length) for length in lengths)
        if terms > len(own) or terms * len(own) > MAX_TALLIES or alphabet_size**n >= 2**63:
            return WeightsByPairs(own, partial(_shared_by_rows, radius, alphabet_size), reach)
        factors: dict[Places, int] = {}
        for length in lengths:
            factor = sum(
                (-1) ** (length - agreeing)
                * comb(length, agreeing)
                * _shared(n, radius, alphabet_size, n - agreeing)
                for agreeing in range(length + 1)
            )
            factors |= dict.fromkeys(combinations(range(n), length) if factor else (), factor)
        return WeightsByTerms(own, alphabet_size, factors, reach)


def _tables_fit(n: int, r: int, size: int) -> bool:
    tables = cells = 0
    for length in range(n, r - 1, -1):
        tables, cells = tables + comb(n, length), cells + comb(n, length) * size**length
        if tables > _MOST_TABLES or cells > MAX_CELLS:
            return False
    return r > 0


def _matched(rows: Array, size: int, r: int, places: Places, fixed: int) -> Array:
    """For each choice of symbols in `places`, whether a row agrees with it in `r` of them, the
    first `fixed` among these. Each step gives up one later place, so no choice is met twice."""
    matched = np.zeros(size ** len(places), bool)
    if len(places) == r or fixed == len(places):
        matched[keys_of(rows, places, size)] = True
        return matched
    for axis in range(fixed, min(r + 1, len(places))):
        rest = _matched(rows, size, r, (*places[:axis], *places[axis + 1 :]), axis)
        view = matched.reshape(size**axis, size, -1)
        view |= rest.reshape(size**axis, 1, -1)
    return matched


class _SummedGrid(matrices.Grid):
    """A count is a signed sum of the survivors that equal the string in k or more given places."""

    def __init__(self, rule: HammingRule, alphabet_size: int, alive: Array) -> None:
        super().__init__(rule, alphabet_size, alive)
        self._tables: dict[int, dict[Places, Array]] = {}

    def prepare(self, strings: int, k: int) -> int:
        if not _tables_fit(self.n, k, self.alphabet_size):
            return super().prepare(strings, k)
        if k not in self._tables:
            self._tables = {k: self._summed(self.alive.view(np.uint8), tuple(range(self.n)), 0, k)}
        return 1 << 15

    def count(self, codes: Array, k: int) -> Array:
        if (tables := self._tables.get(k)) is None:
            return super().count(codes, k)
        counts, codes = np.zeros(len(codes), np.int64), np.asfortranarray(codes)
        for places, table in tables.items():
            factor = (-1) ** (len(places) - k) * comb(len(places) - 1, k - 1)
            counts += table[keys_of(codes, places, self.alphabet_size)] * np.int64(factor)
        return counts.view(np.uint64)

    def _summed(self, table: Array, places: Places, fixed: int, k: int) -> dict[Places, Array]:
        tables, size = {places: table}, self.alphabet_size
        for axis in range(fixed, len(places) if len(places) > k else 0):
            number = np.min_scalar_type(size ** (self.n - len(places) + 1))
            sums = np.einsum("ijk->ik", table.reshape(size**axis, size, -1), dtype=number)
            tables |= self._summed(sums.ravel(), (*places[:axis], *places[axis + 1 :]), axis, k)
        return tables


def _ball(n: int, radius: int, size: int) -> int:
    return sum(comb(n, wrong) * (size - 1) ** wrong for wrong in range(min(radius, n) + 1))


@cache
def _shared(n: int, radius: int, size: int, distance: int) -> int:
    """How many strings lie within `radius` of both of two strings that are `distance` apart."""
    # Where the two differ, a detector sides with the first, with the second, or with neither.
    balls = [_ball(n - distance, left, size) for left in range(radius + 1)]
    return sum(
        comb(distance, neither)
        * (size - 2) ** neither
        * comb(distance - neither, first)
        * balls[left]
        for neither in range(min(distance, radius) + 1)
        for first in range(min(distance, radius) - neither + 1)
        if (left := radius - neither - max(first, distance - neither - first)) >= 0
    )


def _shared_by_rows(radius: int, size: int, agreeing: Array) -> Array:
    n = agreeing.shape[1]
    shared = [_shared(n, radius, size, distance) for distance in range(min(2 * radius, n) + 1)]
    table: Array = np.array([*(max(count, 0) for count in shared), 0], count_type(shared[0]))
    return table.take(n - agreeing.sum(axis=1), mode="clip")
