"""The pattern rules: a detector has symbols in some places, and matches where all of them agree."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from paratope.data.sequences import Item
from paratope.repertoire.detectors import WILDCARD, Counter, Detectors, split_ranks
from paratope.repertoire.rules.base import Rule
from paratope.repertoire.self_strings import SelfStrings
from paratope.repertoire.tallies import Places, Tally, WeightsByTerms, check_tallies
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

#: Choices of places, times n.
MAX_PLACES = 2_000_000


class PatternRule(Rule):
    name = "pattern"

    @property
    def lengths(self) -> range:
        """How many symbols a detector may have."""
        return range(self.r, self.r + 1)

    @cached_property
    def choices(self) -> list[Places]:
        """The places in which a detector may have its symbols."""
        total = 0
        for length in self.lengths:
            if (total := total + math.comb(self.n, length)) * self.n > MAX_PLACES:
                raise InputError(
                    f"counting patterns is #P-hard, and n={self.n} with r={self.r} gives over "
                    f"{MAX_PLACES // self.n:,} choices of places, the limit; "
                    "use a smaller n, or an r closer to n"
                )
        return [places for size in self.lengths for places in combinations(range(self.n), size)]

    def learn(self, own: SelfStrings) -> SelfStrings:
        check_tallies(len(self.choices), len(own))
        return super().learn(own)

    def select(self, own: SelfStrings, alphabet_size: int, positive: bool) -> Detectors:
        return Patterns(self.choices, own, alphabet_size, positive)

    def weigh(self, own: SelfStrings, alphabet_size: int) -> Counter:
        return WeightsByTerms(own, alphabet_size, dict.fromkeys(self.choices, 1), len(self.choices))

    def candidates(self, string: Array, selected: Detectors, alphabet_size: int) -> Iterator[Array]:
        for places in map(list, self.choices):
            detector = np.full(self.n, WILDCARD, np.int32)
            detector[places] = string[places]
            yield detector

    def random_detectors(
        self, count: int, alphabet_size: int, draws: "np.random.Generator"
    ) -> Array:
        symbols = super().random_detectors(count, alphabet_size, draws)
        return np.where(self._random_places(count, draws), symbols, WILDCARD)

    def _random_places(self, count: int, draws: "np.random.Generator") -> Array:
        """For each of `count` detectors, which of the n places have a symbol."""
        return draws.random((count, self.n)).argsort(axis=1) < self.r

    def written(self, places: list[int], symbols: Item) -> Any:
        return tuple(places), symbols

    def read(self, detector: Any) -> tuple[list[int], Item]:
        match detector:
            case ([*places], str() | list() | tuple() as symbols) if (
                len(places) == len(symbols) and tuple(places) in self.choices
            ):
                return list(map(int, places)), list(symbols)
        example = self.choices[0]
        raise InputError(
            f"a detector is its places, such as {example}, and a symbol for each; not {detector!r}"
        )


class PatternAtLeastRule(PatternRule):
    name = "pattern_at_least"

    @property
    def lengths(self) -> range:
        return range(self.r, self.n + 1)

    def _random_places(self, count: int, draws: "np.random.Generator") -> Array:
        raise NotImplementedError("these detectors are counted exactly, and never drawn")


class Patterns(Detectors):
    """For each choice of places, the symbols that self lacks there or, if `positive`, has."""

    def __init__(
        self, choices: list[Places], own: SelfStrings, alphabet_size: int, positive: bool
    ) -> None:
        self.choices, self.own = choices, own
        self.alphabet_size, self.positive = alphabet_size, positive

    @cached_property
    def tallies(self) -> dict[Places, Tally]:
        rows, weights, base = np.asfortranarray(self.own.rows), self.own.weights, self.alphabet_size
        return {places: Tally(rows, weights, places, base) for places in self.choices}

    @cached_property
    def _sizes(self) -> Array:
        had = np.array([len(tally.present()) for tally in self.tallies.values()], object)
        possible = np.array([tally.possible for tally in self.tallies.values()], object)
        return had if self.positive else possible - had

    def size(self) -> int:
        return int(self._sizes.sum())

    def prepare(self, strings: int, k: int) -> int:
        return (1 << 26) // len(self.tallies)

    def count(self, codes: Array, k: int) -> Array:
        counts, codes = np.zeros(len(codes), np.uint64), np.asfortranarray(codes)
        for tally in self.tallies.values():
            counts += (tally.of(codes) > 0) == self.positive
        return counts

    def holds(self, detector: Array) -> bool:
        tally = self.tallies[tuple(np.flatnonzero(detector != WILDCARD).tolist())]
        return bool(tally.of(detector[None])[0]) == self.positive

    def at(self, ranks: Array) -> Array:
        codes = np.full((len(ranks), self.own.n), WILDCARD, np.int32)
        groups, ranks = split_ranks(ranks, self._sizes)
        for group in set(groups.tolist()):
            places, rows = self.choices[group], np.flatnonzero(groups == group)
            present = self.tallies[places].present()
            keys = ranks[rows].astype(present.dtype)
            if self.positive:
                keys = present[keys.astype(np.int64)]
            else:
                keys += np.searchsorted(present - np.arange(len(present)), keys, side="right")
            for place in reversed(places):
                codes[rows, place], keys = keys % self.alphabet_size, keys // self.alphabet_size
        return codes
