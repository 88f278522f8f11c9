"""The r-chunk rule: a detector is a pattern whose r symbols are adjacent."""

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from paratope.data.sequences import Item
from paratope.repertoire import trie as tries
from paratope.repertoire.detectors import WILDCARD, Detectors
from paratope.repertoire.layers import node_starts
from paratope.repertoire.rules.base import learn_windows
from paratope.repertoire.rules.contiguous import ContiguousRule
from paratope.repertoire.rules.pattern import PatternRule, Patterns
from paratope.repertoire.self_strings import SelfStrings
from paratope.repertoire.tallies import Places, Tally
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError


class ChunkRule(PatternRule):
    name = "chunk"

    @cached_property
    def choices(self) -> list[Places]:
        return [range(start, start + self.r) for start in range(self.n - self.r + 1)]

    def learn(self, own: SelfStrings) -> SelfStrings:
        return learn_windows(own, self.r)

    def select(self, own: SelfStrings, alphabet_size: int, positive: bool) -> Detectors:
        return _Chunks(self.choices, own, alphabet_size, positive)

    def longest_match(self, selected: Any, codes: Array) -> Array:
        longest = np.full(len(codes), self.r)
        if (unmatched := selected.count(codes, self.r) == 0).any():
            rest, rule = codes[unmatched], ContiguousRule(self.r, self.r)
            lengths = [
                rule.longest_match(part, np.ascontiguousarray(rest[:, start : start + self.r]))
                for start, part in enumerate(selected.parts)
            ]
            longest[unmatched] = np.max(lengths, axis=0)
        return longest

    def window_scores(self, matches: Array, width: int, alphabet_size: int) -> Array:
        return matches * (len(self.choices) / (max(width - self.r, 0) + 1))

    def _random_places(self, count: int, draws: "np.random.Generator") -> Array:
        places = np.arange(self.n) - draws.integers(0, len(self.choices), (count, 1))
        return (places >= 0) & (places < self.r)

    def written(self, places: list[int], symbols: Item) -> Any:
        return places[0], symbols

    def read(self, detector: Any) -> tuple[list[int], Item]:
        match detector:
            case (Integral() as start, str() | list() | tuple() as symbols) if (
                len(symbols) == self.r and 0 <= int(start) <= self.n - self.r
            ):
                return list(self.choices[int(start)]), list(symbols)
        raise InputError(
            f"a detector is a position from 0 to {self.n - self.r} and r={self.r} symbols; "
            f"not {detector!r}"
        )


class _Chunks(Patterns):
    """Counts by one walk through the trie, which is quicker than a look-up for each position."""

    @cached_property
    def tallies(self) -> dict[Places, Tally]:
        within, base = self.choices[0], self.alphabet_size
        return {
            places: Tally(rows, np.ones(len(rows), np.int64), within, base)
            for places, rows in zip(self.choices, self._windows(), strict=True)
        }

    @cached_property
    def parts(self) -> list[Detectors]:
        """The chunks at one position are the r-contiguous detectors of its windows, with n = r."""
        rule = ContiguousRule(self._trie.max_depth, self._trie.max_depth)
        return [
            rule.select(
                SelfStrings.of_rows(rows, self.own.unknown), self.alphabet_size, self.positive
            )
            for rows in self._windows()
        ]

    def prepare(self, strings: int, k: int) -> int:
        return Detectors.prepare(self, strings, k)

    def count(self, codes: Array, k: int) -> Array:
        foreign = tries.walk(self._trie, codes).foreign
        return (~foreign if self.positive else foreign).sum(axis=1, dtype=np.uint64)

    def holds(self, detector: Array) -> bool:
        foreign = tries.walk(self._trie, np.maximum(detector, 0)[None]).foreign
        return bool(foreign[0, (detector != WILDCARD).argmax()]) != self.positive

    @property
    def _trie(self) -> tries.Trie:
        return self.own.trie(len(self.choices[0]))

    def _windows(self) -> list[Array]:
        """For each position, the distinct windows that self has there."""
        trie = self._trie
        nodes = np.flatnonzero(trie.depth == trie.max_depth)
        starts = node_starts(trie)[nodes]
        return [
            tries.codes_of_nodes(trie, nodes[starts == start], trie.max_depth)
            for start in range(len(self.choices))
        ]
