"""Skipped steps: symbols that self nearly always has before another symbol, or before its end.

The view of order looks back only a few symbols, and any optional step in between hides a gap from
it. These are the precedence rules of declarative process models, which hold at any distance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.sequences.composition import MAX_COORDINATES, CompositionVectors
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import kernel, lanes
from paratope.runtime.state import State, array_in, require

#: A set of steps is one machine word.
_MOST_STEPS = 60
#: A rule takes this many items that keep it, for each that does not and for one more.
_LEAST_ODDS = 20


class Rules(NamedTuple):
    """Steps as the kernel reads them. The step after the last is the end of a sequence."""

    #: For each coordinate of a composition, its step or -1.
    step_of: Array
    #: For each step, a bit for each step that must come before it.
    required: Array
    #: The log odds, beyond the least, against a step (the row) coming before another (the column).
    costs: Array


class Skip(NamedTuple):
    """Of the `items` normal items with the code `later`, `keeping` have `skipped` before it."""

    skipped: int
    #: None for the end, which all items have.
    later: int | None
    items: int
    keeping: int


@dataclass(frozen=True, eq=False)
class Steps:
    #: The symbols that count as steps.
    codes: Array
    #: In how many items each step, and the end, first comes after each step. The last column has
    #: the items with that step at all.
    counts: Array
    alphabet_size: int
    #: A rule that this many items break is no rule.
    recurring: int

    @classmethod
    def learn(cls, vectors: CompositionVectors, copies: Array, size: int, recurring: int) -> Self:
        """`vectors` list the symbols of each variant, in the order in which they first occur."""
        codes = _commonest_symbols(vectors, copies, size)
        nothing = np.zeros((len(codes) + 1, len(codes) + 1), np.int64)
        return cls(codes, nothing, size, recurring).with_added(vectors, copies)

    def with_added(self, vectors: CompositionVectors, copies: Array) -> Self:
        """The same steps, with so many more copies of each variant; or fewer, where negative."""
        counts = self.counts.copy()
        _count_earlier(vectors, copies, _step_of(self.codes, self.alphabet_size), counts)
        return replace(self, counts=counts)

    @cached_property
    def rules(self) -> Rules:
        items = self.counts[:, -1:]
        breaking = items - self.counts[:, :-1]
        costs = np.maximum(np.log((items + 1) / (breaking + 1) / _LEAST_ODDS), 0)
        costs[breaking >= self.recurring] = 0
        required = (costs > 0) @ (1 << np.arange(len(self.codes), dtype=np.int64))
        return Rules(_step_of(self.codes, self.alphabet_size), required, costs)

    def worst_skip(self, codes: tuple[int, ...]) -> Skip:
        """Of a sequence that breaks a rule, given its distinct codes. Of equal skips, the first."""
        steps = self.rules.step_of[list(codes)]
        steps = np.append(steps[steps >= 0], len(self.codes))
        costs = self.rules.costs[steps]
        for place, step in enumerate(steps[:-1].tolist()):
            costs[place:, step] = 0
        place, skipped = divmod(int(costs.argmax()), len(self.codes))
        later = int(self.codes[steps[place]]) if place < len(steps) - 1 else None
        items, keeping = self.counts[steps[place], [-1, skipped]].tolist()
        return Skip(int(self.codes[skipped]), later, items, keeping)

    def state(self) -> State:
        return {"codes": self.codes, "counts": self.counts, "recurring": self.recurring}

    @classmethod
    def restored(cls, state: State, alphabet_size: int) -> Self:
        codes = array_in(state, "codes", np.int64, below=alphabet_size)
        require(len(codes) <= (_MOST_STEPS if alphabet_size <= MAX_COORDINATES else 0), "the steps")
        counts = array_in(state, "counts", np.int64, (len(codes) + 1,) * 2, below=2**53)
        require((counts <= counts[:, -1:]).all(), "the counts of the steps")
        return cls(codes, counts, alphabet_size, int(state["recurring"]))


def _commonest_symbols(vectors: CompositionVectors, copies: Array, alphabet_size: int) -> Array:
    """The codes that can be steps. There are none where symbols share coordinates."""
    if alphabet_size > MAX_COORDINATES:
        return np.empty(0, np.int64)
    holders = np.bincount(vectors.coordinates, np.repeat(copies, np.diff(vectors.offsets)))
    codes = np.argsort(-holders, kind="stable")[:_MOST_STEPS]
    return codes[holders[codes] >= _LEAST_ODDS]


def _step_of(codes: Array, alphabet_size: int) -> Array:
    step_of = np.full(min(alphabet_size, MAX_COORDINATES) + 1, -1, np.int8)
    step_of[codes] = np.arange(len(codes))
    return step_of


@kernel
def _count_earlier(
    vectors: CompositionVectors, copies: Array, step_of: Array, counts: Array
) -> None:
    end = len(counts) - 1
    earlier = np.empty(end + 1, np.int64)
    for item in range(len(copies)):
        if not copies[item]:
            continue
        for lane in lanes(end):
            earlier[lane] = 0
        earlier[end] = copies[item]
        for entry in range(vectors.offsets[item], vectors.offsets[item + 1]):
            step = step_of[vectors.coordinates[entry]]
            if step >= 0:
                for lane in lanes(end + 1):
                    counts[step, lane] += earlier[lane]
                earlier[step] = copies[item]
        for lane in lanes(end + 1):
            counts[end, lane] += earlier[lane]


@kernel
def find_skips(rules: Rules, vectors: CompositionVectors, worst: Array) -> None:
    """For each sequence, the cost of its worst skip."""
    step_of, required, costs = rules
    offsets, coordinates, _ = vectors
    end = len(required) - 1
    for item in range(len(worst)):
        worst[item], seen, stop = 0.0, 0, offsets[item + 1]
        for entry in range(offsets[item], stop + 1):
            step = int(step_of[coordinates[entry]]) if entry < stop else end
            if step >= 0:
                missing, other = int(required[step]) & ~seen, 0
                while missing:
                    if missing & 1:
                        worst[item] = max(worst[item], costs[step, other])
                    missing, other = missing >> 1, other + 1
                seen |= 1 << step
