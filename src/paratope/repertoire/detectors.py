"""What a set of detectors can be asked, and the sets that every rule builds from others.

A detector is a row of n codes. Those of chunks and patterns have `WILDCARD` in their free places.
"""

import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from paratope.runtime.arrays import Array

WILDCARD = -1
State = TypeVar("State", bound=Hashable)


class Counter:
    """Detectors that can be counted. `k` is the threshold at which they match a string."""

    def size(self) -> int:
        raise NotImplementedError

    def count(self, codes: Array, k: int) -> Array:
        """The matching detectors of each row: uint64 if all must fit, else Python integers."""
        raise NotImplementedError

    def prepare(self, strings: int, k: int) -> int:
        """Get ready to count for this many strings; returns the most to pass in one call."""
        return 1 << 18


class Detectors(Counter):
    """Detectors that can also be listed."""

    def holds(self, detector: Array) -> bool:
        raise NotImplementedError

    def at(self, ranks: Array) -> Array:
        """The detectors with these ranks in alphabetical order, one a row."""
        raise NotImplementedError


class Strings(Detectors):
    """Detectors of n symbols, which an automaton reads from the state `start`."""

    start: Hashable = 0

    def __init__(self, n: int, alphabet_size: int) -> None:
        self.n, self.alphabet_size = n, alphabet_size

    def branches(self, position: int, state: Any) -> tuple[Sequence[Hashable], Array]:
        """For each next symbol, the state after it, and how many detectors begin like that."""
        raise NotImplementedError

    def at(self, ranks: Array) -> Array:
        ranks, codes = ranks.astype(self._number), np.empty((len(ranks), self.n), np.int32)
        groups = {self.start: [np.arange(len(ranks))]} if len(ranks) else {}
        for position in range(self.n):
            current, groups = groups, {}
            for state, parts in current.items():
                rows = np.concatenate(parts)
                following, sizes = self.branches(position, state)
                symbols, ranks[rows] = split_ranks(ranks[rows], sizes)
                codes[rows, position] = symbols
                for symbol in set(symbols.tolist()):
                    groups.setdefault(following[symbol], []).append(rows[symbols == symbol])
        return codes

    @property
    def _number(self) -> type:
        return np.int64 if self.alphabet_size**self.n < 2**63 else object


class AllStrings(Strings):
    """The repertoire before selection. `count` gives the detectors that can match each string."""

    def __init__(
        self, n: int, alphabet_size: int, count: Callable[[Array, int, int], Array]
    ) -> None:
        super().__init__(n, alphabet_size)
        self._count = count

    def size(self) -> int:
        return self.alphabet_size**self.n

    def count(self, codes: Array, k: int) -> Array:
        return self._count(codes, k, self.alphabet_size)

    def holds(self, detector: Array) -> bool:
        return True

    def branches(self, position: int, state: int) -> tuple[list[int], Array]:
        endings = self.alphabet_size ** (self.n - position - 1)
        return [0] * self.alphabet_size, np.full(self.alphabet_size, endings, self._number)


class Difference(Strings):
    """The detectors of `outer` that are not in `inner`, which is a part of it."""

    def __init__(self, outer: Strings, inner: Strings) -> None:
        super().__init__(outer.n, outer.alphabet_size)
        self.outer, self.inner, self.start = outer, inner, (outer.start, inner.start)

    def size(self) -> int:
        return self.outer.size() - self.inner.size()

    def count(self, codes: Array, k: int) -> Array:
        return self.outer.count(codes, k) - self.inner.count(codes, k)

    def prepare(self, strings: int, k: int) -> int:
        return min(self.outer.prepare(strings, k), self.inner.prepare(strings, k))

    def holds(self, detector: Array) -> bool:
        return self.outer.holds(detector) and not self.inner.holds(detector)

    def branches(self, position: int, state: tuple[Any, Any]) -> tuple[list[Hashable], Array]:
        outer, more = self.outer.branches(position, state[0])
        inner, fewer = self.inner.branches(position, state[1])
        return list(zip(outer, inner, strict=True)), more - fewer


def draw_ranks(size: int, count: int, generator: "np.random.Generator") -> Array:
    source = random.Random(generator.bytes(16))  # NumPy draws no integer past 64 bits
    return np.array([source.randrange(size) for _ in range(count)], object)


def split_ranks(ranks: Array, sizes: Array) -> tuple[Array, Array]:
    """The group that each rank falls in, given the groups' sizes, and its rank in that group."""
    ends = np.cumsum(sizes)
    groups = np.searchsorted(ends, ranks, side="right")
    return groups, ranks - (ends - sizes)[groups]


def accepted_strings(
    n: int, start: State, steps: Callable[[int, State], Iterator[tuple[int, State]]]
) -> Iterator[Array]:
    """Each way to take n steps, in order. A state that led nowhere is not explored again."""
    string, found = np.empty(n, np.int32), 0
    dead: set[tuple[int, State]] = set()
    path = [(start, steps(0, start), found)]
    while path:
        state, remaining, found_before = path[-1]
        position = len(path) - 1
        if (step := next(remaining, None)) is None:
            path.pop()
            if found == found_before:
                dead.add((position, state))
            continue
        string[position], following = step
        if position + 1 == n:
            found += 1
            yield string.copy()
        elif (position + 1, following) not in dead:
            path.append((following, steps(position + 1, following), found))
