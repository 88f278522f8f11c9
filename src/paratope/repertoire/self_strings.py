"""The self strings as codes, in the forms that the rules learn from."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from paratope.data.sequences import Sequences, Windows
from paratope.repertoire import trie as tries
from paratope.runtime.arrays import Array, distinct_rows

MAX_STRETCHES = 50_000_000


@dataclass(frozen=True, eq=False)
class SelfStrings:
    """String `i` is the `n` codes from ``starts[i]`` on, and occurs ``weights[i]`` times."""

    codes: Array
    starts: Array
    weights: Array
    n: int
    #: The code of a symbol outside the alphabet, which is the size of the alphabet.
    unknown: int
    _tries: dict[int, tries.Trie] = field(default_factory=dict)

    @classmethod
    def of_rows(cls, rows: Array, unknown: int) -> "SelfStrings":
        count, n = rows.shape
        return cls(rows.ravel(), np.arange(count) * n, np.ones(count, np.int64), n, unknown)

    def __len__(self) -> int:
        return len(self.starts)

    def where(self, kept: Array) -> "SelfStrings":
        return SelfStrings(self.codes, self.starts[kept], self.weights[kept], self.n, self.unknown)

    def joined_by(self, string: Array) -> "SelfStrings":
        starts, weights = np.append(self.starts, len(self.codes)), np.append(self.weights, 1)
        return SelfStrings(np.append(self.codes, string), starts, weights, self.n, self.unknown)

    @cached_property
    def rows(self) -> Array:
        return Windows(Sequences(self.codes, self.starts), self.starts, self.n).matrix()

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The distinct strings, one a row, and the sum of the weights of each."""
        first, inverse = distinct_rows(self.rows)
        return self.rows[first], np.bincount(inverse, self.weights).astype(np.int64)

    def unknown_windows(self, width: int) -> Array:
        """For each string, how many of its windows of this width hold an unknown symbol."""
        marks = np.concatenate([[0], np.cumsum(self.codes == self.unknown)])
        spoilt = np.concatenate([[0], np.cumsum(marks[width:] > marks[:-width])])
        return spoilt[self.starts + self.n - width + 1] - spoilt[self.starts]

    def trie(self, depth: int) -> tries.Trie:
        if depth not in self._tries:
            empty, stops = tries.empty_trie(depth, positions=self.n), self.starts + self.n
            self._tries[depth] = tries.extended(
                empty, self.codes, self.starts, stops, self.unknown, MAX_STRETCHES
            )
        return self._tries[depth]
