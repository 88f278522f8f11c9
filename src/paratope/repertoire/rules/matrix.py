"""The matrix rule: a detector matches where the scores of its symbols add up to r or more."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from paratope.repertoire import sums
from paratope.repertoire.detectors import Counter, Detectors, Strings, accepted_strings
from paratope.repertoire.residues import count_type
from paratope.repertoire.rules.base import MAX_LENGTH, StringRule
from paratope.repertoire.self_strings import SelfStrings
from paratope.repertoire.tallies import keys_of
from paratope.runtime.arrays import Array, distinct_rows
from paratope.runtime.errors import InputError
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks
from paratope.runtime.parameters import number_array, whole_number

MAX_SCORE = 10_000
#: Possible detectors, if each is to have its best score against self, of 2 or 4 bytes.
MAX_SCORED = 1 << 29
#: Steps of the search for the detectors of one string, where they cannot all be held.
MAX_STEPS = 1 << 29

_TILE = 512


class MatrixRule(StringRule):
    name = "matrix"

    def __init__(self, n: int, r: int, matrix: Any = None) -> None:
        self.n = whole_number("n", n, 1, MAX_LENGTH)
        self.r = self.threshold("r", r)
        if matrix is None:
            raise InputError("the matrix rule needs a matrix, with a row for each detector symbol")
        scores = number_array("the matrix", matrix)
        if not ((scores == scores.round()) & (np.abs(scores) <= MAX_SCORE)).all():
            raise InputError(
                f"the matrix must hold whole numbers from -{MAX_SCORE:,} to {MAX_SCORE:,}, so that "
                "ties are exact; scale it, and r with it"
            )
        self.scores = scores.astype(np.int64)

    def threshold(self, name: str, value: int) -> int:
        return whole_number(name, value, -MAX_SCORE * MAX_LENGTH, MAX_SCORE * MAX_LENGTH)

    def learn(self, own: SelfStrings) -> SelfStrings:
        self._check_shape(own.unknown)
        return super().learn(own)

    def best(self, alphabet_size: int) -> Array:
        """For each symbol of a string, the most that a detector's symbol scores against it."""
        return self.scores.max(axis=0)

    def against(self, string: Array, alphabet_size: int) -> Array:
        """For each place of a string, the score of each symbol that a detector may have there."""
        return self.scores.T[string]

    def survivors(self, own: SelfStrings, alphabet_size: int, r: int) -> Strings:
        self._check_known(own, alphabet_size)
        if alphabet_size**self.n > MAX_SCORED:
            return Search(self, own, alphabet_size, r)
        return Grid(self, alphabet_size, best_scores(own.rows, self.scores) < r)

    def weigh(self, own: SelfStrings, alphabet_size: int) -> Counter:
        self._check_shape(own.unknown)
        self._check_known(own, alphabet_size)
        return _Weights(Search(self, own, alphabet_size, self.r))

    def reach(self, codes: Array, k: int, alphabet_size: int) -> Array:
        first, inverse = distinct_rows(ordered := np.sort(codes, axis=1))
        best, ordered = self.best(alphabet_size), ordered[first]
        costs = best - self.scores
        slacks = np.minimum(best[ordered].sum(axis=1) - k, costs.max(axis=0)[ordered].sum(axis=1))
        width = int(slacks.max(initial=0)) + 1
        if self.n * alphabet_size * width > MAX_STEPS:
            raise InputError(
                f"the sums of the matrix take {width:,} values, so that one string would pass the "
                f"limit of {MAX_STEPS:,} steps; round the matrix to smaller numbers"
            )
        reach: Array = np.zeros(len(first), count_type(alphabet_size**self.n))
        for part in chunks(len(first), max((1 << 20) // width, 1)):
            ways = np.ones((len(ordered[part]), width), reach.dtype)  # of at most each cost
            for column in ordered[part].T:
                for symbol in set(column.tolist()):
                    old = ways[column == symbol]
                    new = np.zeros_like(old)
                    for cost in costs[costs[:, symbol] < width, symbol]:
                        new[:, cost:] += old[:, : width - cost]
                    ways[column == symbol] = new
            reach[part] = ways[np.arange(len(ways)), np.maximum(slacks[part], 0)]
        reach[slacks < 0] = 0
        return reach[inverse]

    def candidates(self, string: Array, selected: Detectors, alphabet_size: int) -> Iterator[Array]:
        costs, slack = self.costs(string, self.r, alphabet_size)

        def steps(position: int, left: int) -> Iterator[tuple[int, int]]:
            for symbol in np.flatnonzero(costs[position] <= left).tolist():
                yield symbol, left - int(costs[position, symbol])

        return accepted_strings(self.n, slack, steps)

    def costs(self, string: Array, k: int, alphabet_size: int) -> tuple[Array, int]:
        """What each symbol scores below the best in each place, and how much a match allows."""
        best = self.best(alphabet_size)[string]
        return best[:, None] - self.against(string, alphabet_size), int(best.sum()) - k

    def _check_shape(self, size: int) -> None:
        if self.scores.shape != (size, size):
            raise InputError(
                f"the matrix needs a row and a column for each of the alphabet's {size} symbols, "
                f"but has the shape {self.scores.shape}"
            )

    def _check_known(self, own: SelfStrings, alphabet_size: int) -> None:
        if alphabet_size > own.unknown:
            raise InputError(
                "a string has a symbol outside the alphabet, which the matrix cannot score"
            )


def best_scores(rows: Array, scores: Array) -> Array:
    """Each possible detector's best score against any of `rows`, in alphabetical order."""
    n, size = rows.shape[1], len(scores)
    if not len(rows):
        return np.broadcast_to(-np.inf, size**n)
    choose_engine(size**n * size * n)
    number = np.int16 if n * np.abs(scores).max() < 1 << 13 else np.int32
    best, scores = np.full(size**n, np.iinfo(number).min // 2, number), scores.astype(number)
    # The last places are scored string by string, which leaves long rows for the other axes.
    tail = max(length for length in range(1, n + 1) if length == 1 or size**length <= _TILE)
    blocks, width = keys_of(rows, tuple(range(n - tail)), size), size**tail
    for part in chunks(len(rows), (1 << 28) // width):
        tails = np.ascontiguousarray(rows[part, n - tail :])
        sums.seed_best(blocks[part], tails, scores, best.reshape(-1, width))
    old = np.empty((size, width), number)
    for place in range(n - tail):
        grid = best.reshape(size**place, size, -1)
        for part in chunks(len(best) // old.size, max((1 << 31) // (old.size * size), 1)):
            sums.spread_best(grid, scores, old, part.start, part.stop)
    return best


class Grid(Strings):
    """`alive` has a flag for every possible detector. A state is the number of a prefix."""

    def __init__(self, rule: MatrixRule, alphabet_size: int, alive: Array) -> None:
        super().__init__(rule.n, alphabet_size)
        self.rule, self.alive = rule, alive

    def size(self) -> int:
        return int(np.count_nonzero(self.alive))

    def prepare(self, strings: int, k: int) -> int:
        choose_engine(strings * len(self.alive))
        return 64

    def count(self, codes: Array, k: int) -> Array:
        counts, half = np.empty(len(codes), np.uint64), self.n // 2
        alive = self.alive.reshape(self.alphabet_size**half, -1)
        for row, string in enumerate(codes):
            scores = self.rule.against(string, self.alphabet_size)
            left, right = _all_sums(scores[:half]), _all_sums(scores[half:])
            order = np.flatnonzero(right >= k - left.max())
            order = order[np.argsort(-right[order])]
            counts[row] = sums.count_reaching(alive, left, right[order], order, k)
        return counts

    def holds(self, detector: Array) -> bool:
        return bool(
            self.alive[keys_of(detector[None], tuple(range(self.n)), self.alphabet_size)[0]]
        )

    def branches(self, position: int, state: int) -> tuple[range, Array]:
        size = self.alphabet_size
        endings = self.alive.reshape(size**position, size, -1)[state]
        sizes = (
            endings.sum(axis=1) if endings.shape[1] < 256 else list(map(np.count_nonzero, endings))
        )
        return range(state * size, (state + 1) * size), np.asarray(sizes, np.int64)


def _all_sums(scores: Array) -> Array:
    return reduce(lambda sums, row: np.add.outer(sums, row).ravel(), scores, np.zeros(1, np.int64))


class Search(Strings):
    """The survivors, where they are too many to hold: those of a string are searched for."""

    def __init__(self, rule: MatrixRule, own: SelfStrings, alphabet_size: int, r: int) -> None:
        super().__init__(rule.n, alphabet_size)
        self.rule, self.r, self._best = rule, r, rule.best(alphabet_size)
        self.rows, self.weights = own.distinct
        self._slacks = self._best[self.rows].sum(axis=1) - r

    def size(self) -> int:
        raise self._too_many()

    def branches(self, position: int, state: int) -> tuple[range, Array]:
        raise self._too_many()

    def prepare(self, strings: int, k: int) -> int:
        choose_engine(strings * self.rows.size * self.alphabet_size)
        return 64

    def count(self, codes: Array, k: int) -> Array:
        counts = self.rule.reach(codes, k, self.alphabet_size)
        for row, string in enumerate(codes):
            is_self = k >= self.r and (self.rows == string).all(axis=1).any()
            counts[row] = 0 if is_self else int(counts[row]) - self.matched(string, k)
        return counts

    def holds(self, detector: Array) -> bool:
        scores = self.rule.scores
        each = scores[detector, self.rows] if len(scores) else detector == self.rows
        return not (each.sum(axis=1) >= self.r).any()

    def matched(self, string: Array, k: int, *, weighted: bool = False) -> int:
        """The detectors that match both `string` and self, or else the sum of their weights."""
        rule = self.rule
        costs, slack = rule.costs(string, k, self.alphabet_size)
        if len(rule.scores):
            least = np.array(
                [(cost[:, None] + self._best - rule.scores).min(axis=0) for cost in costs]
            )
            apart = least[np.arange(self.n), self.rows].sum(axis=1)
        else:
            apart = (string != self.rows).sum(axis=1)
        near = (apart <= slack + self._slacks) & (self._slacks >= 0)
        weights = self.weights[near] if weighted else self.weights[:0]
        matched = sums.count_matched(
            costs, slack, rule.scores, self._best, self.rows[near], self._slacks[near], weights,
            MAX_STEPS,
        )  # fmt: skip
        if matched < 0:
            raise InputError(
                f"the search for one string's detectors passed the limit of {MAX_STEPS:,} steps, "
                f"and the {rule.name} rule has no quick method; use a larger r, or a smaller n"
            )
        return int(matched)

    def _too_many(self) -> InputError:
        return InputError(
            f"the size of a {self.rule.name} repertoire is NP-hard to find, and its "
            f"{self.alphabet_size}^{self.n} possible detectors are past the limit of "
            f"{MAX_SCORED:,}; the detectors of a given string can still be counted and listed"
        )


class _Weights(Counter):
    def __init__(self, search: Search) -> None:
        self._search = search

    def size(self) -> int:
        search = self._search
        reach = search.rule.reach(search.rows, search.r, search.alphabet_size)
        return int(reach.astype(object) @ search.weights.astype(object))

    def prepare(self, strings: int, k: int) -> int:
        return self._search.prepare(strings, k)

    def count(self, codes: Array, k: int) -> Array:
        return np.array([self._search.matched(row, k, weighted=True) for row in codes], np.uint64)
