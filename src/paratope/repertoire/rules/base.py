"""What a matching rule provides."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from paratope.data.sequences import Item, Sequences
from paratope.repertoire.detectors import AllStrings, Counter, Detectors, Difference, Strings
from paratope.repertoire.self_strings import SelfStrings
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, warn
from paratope.runtime.parameters import whole_number

MAX_LENGTH = 10_000


class Rule:
    """When a detector matches a string of `n` symbols. A larger `r` is stricter.

    Sets of detectors are made for an `alphabet_size`, which is one more than that of self for
    scoring strings that have an unknown symbol.
    """

    name: ClassVar[str]
    #: Whether the r symbols that agree must be in one run, where a detector has more than r.
    needs_run: ClassVar[bool] = False

    def __init__(self, n: int, r: int, matrix: Any = None) -> None:
        self.n, self.r = whole_number("n", n, 1, MAX_LENGTH), whole_number("r", r, 1)
        if r > n:
            raise InputError(f"r ({r}) must not be larger than n ({n})")
        if matrix is not None:
            raise InputError(f"a matrix goes with the matrix rule, not with {self.name}")

    def learn(self, own: SelfStrings) -> SelfStrings:
        """The part of self that the rule can use. Refuses a job that is past its limits."""
        return without_unknown(own)

    def select(self, own: SelfStrings, alphabet_size: int, positive: bool) -> Detectors:
        """The detectors that match no self string or, if `positive`, the others."""
        raise NotImplementedError

    def select_between(self, own: SelfStrings, alphabet_size: int, r_positive: int) -> Detectors:
        """The detectors that match some self string at `r_positive`, and none at r."""
        raise NotImplementedError

    def weigh(self, own: SelfStrings, alphabet_size: int) -> Counter:
        """Every detector, counted once for each self string that it matches."""
        raise NotImplementedError

    def candidates(self, string: Array, selected: Detectors, alphabet_size: int) -> Iterator[Array]:
        """In order, detectors that match `string`, among them all those that are selected."""
        raise NotImplementedError

    def threshold(self, name: str, value: int) -> int:
        """A checked threshold other than r, at which the same detectors can match."""
        raise InputError(f"{name} applies to the contiguous, hamming and matrix rules only")

    def longest_match(self, selected: Any, codes: Array) -> Array:
        raise InputError("the longest match applies to the contiguous and chunk rules only")

    def random_detectors(
        self, count: int, alphabet_size: int, draws: "np.random.Generator"
    ) -> Array:
        """Detectors drawn uniformly before any selection, one a row."""
        return draws.integers(0, alphabet_size, (count, self.n), np.int16)

    def window_scores(self, matches: Array, width: int, alphabet_size: int) -> Array:
        """The published score for these counts of detectors. Where they were counted on strings
        of a `width` below n, it is scaled to what it would be at n."""
        raise NotImplementedError

    def written(self, places: list[int], symbols: Item) -> Any:
        """A detector as the user sees it."""
        raise NotImplementedError

    def read(self, detector: Any) -> tuple[list[int], Item]:
        """The reverse of `written`. Refuses what is no detector of this rule."""
        raise NotImplementedError


class StringRule(Rule):
    """A rule whose detectors are strings of n symbols."""

    def survivors(self, own: SelfStrings, alphabet_size: int, r: int) -> Strings:
        """The detectors that match no self string at the threshold `r`."""
        raise NotImplementedError

    def reach(self, codes: Array, k: int, alphabet_size: int) -> Array:
        """How many of all detectors match each string at the threshold `k`."""
        raise NotImplementedError

    def select(self, own: SelfStrings, alphabet_size: int, positive: bool) -> Detectors:
        survivors = self.survivors(own, alphabet_size, self.r)
        everything = AllStrings(self.n, alphabet_size, self.reach)
        return Difference(everything, survivors) if positive else survivors

    def select_between(self, own: SelfStrings, alphabet_size: int, r_positive: int) -> Detectors:
        return Difference(*(self.survivors(own, alphabet_size, r) for r in (self.r, r_positive)))

    def threshold(self, name: str, value: int) -> int:
        # At 0, every detector matches: that can be counted, but would select nothing.
        return whole_number(name, value, 1 if name == "r_positive" else 0, self.n)

    def written(self, places: list[int], symbols: Item) -> Item:
        return symbols

    def read(self, detector: Any) -> tuple[list[int], Item]:
        if len(Sequences.of([detector]).values) != self.n:
            raise InputError(f"a detector has n={self.n} symbols, unlike {detector!r}")
        return list(range(self.n)), detector


def without_unknown(own: SelfStrings) -> SelfStrings:
    """The self strings whose symbols are all in the alphabet."""
    if not (own.codes == own.unknown).any():
        return own
    spoilt = own.unknown_windows(own.n) > 0
    if spoilt.any():
        warn(
            f"dropped {counted(spoilt.sum(), 'self string')} "
            "for holding a symbol outside the alphabet"
        )
    return own.where(~spoilt)


def learn_windows(own: SelfStrings, r: int) -> SelfStrings:
    """Only the windows that hold an unknown symbol are lost, since the trie leaves them out."""
    if (own.codes == own.unknown).any() and (dropped := int(own.unknown_windows(r).sum())):
        warn(
            f"dropped {counted(dropped, 'self window')} of r={r} symbols "
            "for holding a symbol outside the alphabet"
        )
    own.trie(r)
    return own
