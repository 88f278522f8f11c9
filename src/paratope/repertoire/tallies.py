"""How often self has each choice of symbols in some places, and weighted counts made of that."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from paratope.repertoire.detectors import Counter
from paratope.repertoire.residues import WORD, count_type
from paratope.repertoire.self_strings import SelfStrings
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError

#: Choices of places times self strings. Each takes up to 16 bytes.
MAX_TALLIES = 250_000_000

Places = Sequence[int]


def keys_of(codes: Array, places: Places, base: int) -> Array:
    """The symbols of each row in these places, as the digits of one number."""
    keys = np.zeros(len(codes), np.int64 if base ** len(places) < 2**63 else object)
    for place in places:
        keys *= base
        keys += codes[:, place]
    return keys


def check_tallies(choices: int, strings: int) -> None:
    if choices * strings > MAX_TALLIES:
        raise InputError(
            f"{choices:,} choices of places in each of {strings:,} self strings pass the limit of "
            f"{MAX_TALLIES:,} in all; use fewer self strings, or an r closer to n"
        )


class Tally:
    """The total weight of the self strings that equal a string in `places`."""

    def __init__(self, rows: Array, weights: Array, places: Places, base: int) -> None:
        self.places, self.base, self.possible = places, base, base ** len(places)
        keys, self._keys = keys_of(rows, places, base), None
        if self.possible > 16 * len(rows):  # a table of every key would be mostly empty
            present, keys = np.unique(keys, return_inverse=True)
            self._keys = np.append(present, np.array([self.possible], present.dtype))
        size = self.possible if self._keys is None else len(self._keys)
        self._totals = np.zeros(size, np.min_scalar_type(int(weights.sum())))
        np.add.at(self._totals, keys, weights.astype(self._totals.dtype))

    def present(self) -> Array:
        """The keys that self has, in order."""
        return np.flatnonzero(self._totals) if self._keys is None else self._keys[:-1]

    def of(self, codes: Array) -> Array:
        keys = keys_of(codes, self.places, self.base)
        if self._keys is None:
            return self._totals[keys]
        found = np.searchsorted(self._keys, keys)
        return np.where(self._keys[found] == keys, self._totals[found], 0)


class WeightsByTerms(Counter):
    """A weighted count as the sum of a factor times a tally, over some choices of places.

    `reach` is the number of detectors that match any one string.
    """

    def __init__(
        self, own: SelfStrings, alphabet_size: int, factors: Mapping[Places, int], reach: int
    ) -> None:
        check_tallies(len(factors), len(own))
        self._size, rows = reach * int(own.weights.sum()), np.asfortranarray(own.rows)
        self._terms = [
            (factor, Tally(rows, own.weights, places, alphabet_size))
            for places, factor in factors.items()
        ]

    def size(self) -> int:
        return self._size

    def count(self, codes: Array, k: int) -> Array:
        number, codes = count_type(self._size), np.asfortranarray(codes)
        counts: Array = np.zeros(len(codes), number)
        for factor, tally in self._terms:
            # In machine words the terms wrap, but their sum fits, and so is exact.
            counts += tally.of(codes).astype(number) * (
                factor if number is object else np.uint64(factor % WORD)
            )
        return counts


class WeightsByPairs(Counter):
    """A weighted count as the sum, over self, of the detectors that match both strings.

    `shared` gives that number for each row of a matrix that says where two strings agree.
    """

    def __init__(self, own: SelfStrings, shared: Callable[[Array], Array], reach: int) -> None:
        (self._rows, self._weights), self._shared = own.distinct, shared
        self._size = reach * int(own.weights.sum())

    def size(self) -> int:
        return self._size

    def prepare(self, strings: int, k: int) -> int:
        return max((1 << 20) // max(self._rows.size, 1), 1)

    def count(self, codes: Array, k: int) -> Array:
        number = count_type(self._size)
        agreeing = (codes[:, None] == self._rows).reshape(-1, codes.shape[1])
        shared = self._shared(agreeing).reshape(len(codes), len(self._rows))
        return shared.astype(number) @ self._weights.astype(number)
