"""The view of order: how surprising each symbol is, after those before it.

A symbol counts with its surprise under interpolated, modified Kneser-Ney smoothing (Chen and
Goodman 1999). The discounts of that method are leave-one-out estimates, so the normal data decides
what each length of context weighs. What is common counts less: the surprise is divided by one more
than the number of normal items that have the whole stretch of `max_depth` symbols that ends there.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.sequences.coded import Coded
from paratope.detect.sequences.trie import SequenceTrie
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import kernel
from paratope.runtime.state import State, array_in, require

#: A stretch forgets this much of its surprise at each symbol, so that length alone is not foreign.
_FORGETTING = 0.02
#: A shorter stretch counts its distinct contexts, as in Kneser-Ney smoothing, but a common context
#: counts again for each so many items. Otherwise a few odd items would outvote all the rest.
_ITEMS_FOR_A_CONTEXT = 16
#: What self does after a stretch is told only from this many cases.
_LEAST_CASES = 5

#: The columns of a node's facts. A step from one node to the next has the surprise
#: ``(first[LEAVE] + second[ENTER]) * second[NOVELTY]``.
_ENTER, _LEAVE, _NOVELTY, _OCCURRENCES = range(4)
#: The columns of its counts: the items in which it is the longest node somewhere, so that a loop in
#: one trace does not outvote the rest; how often it is; and one for a kernel's own use.
_ITEMS, _TIMES, _SCRATCH = range(3)


class Stretches(NamedTuple):
    """Foreign stretches, in order of item and place. Place ``len(item)`` is the item's end."""

    item: Array
    start: Array
    stop: Array
    strength: Array
    #: The trie nodes just before the stretch, and at its last symbol.
    context: Array
    last: Array


@dataclass(frozen=True, eq=False)
class Order:
    trie: SequenceTrie
    facts: Array
    #: The surprise that a symbol must pass to add to a foreign stretch.
    drift: float

    @cached_property
    def is_unknown(self) -> Array:
        """For each code, whether no learnt item has it."""
        is_unknown = np.ones(self.trie.boundary + 1, bool)
        singles = self.trie.singles
        is_unknown[self.trie.symbol[singles]] = self.facts[singles, _OCCURRENCES] == 0
        return is_unknown[:-1]

    def stretches(self, batch: Coded) -> Stretches:
        nodes, offsets = self.trie.nodes(batch), offsets_of(batch.lengths + 1)
        surprise = np.empty(offsets[-1], np.float32)
        price(self.facts, nodes, batch.offsets, 0, surprise)  # what self begins with is not shown
        # Beside stretches that self lacks, those that it has rarely would only blur the place.
        is_new = self.facts[np.delete(nodes, offsets[:-1] + np.arange(batch.items)), _NOVELTY] == 1
        has_new = np.logical_or.reduceat(is_new, offsets[:-1])
        surprise[np.repeat(has_new, batch.lengths + 1) & ~is_new] = 0
        places = np.empty((np.count_nonzero(surprise >= self.drift / 2) + batch.items, 3), np.int64)
        strengths = np.empty(len(places))
        found = _find_stretches(surprise, offsets, self.drift, places, strengths)
        item, start, stop = places[:found].T
        context, last = nodes[offsets[item] + item + [start, stop]]
        return Stretches(item, start, stop, strengths[:found], context, last)

    def continuation(self, node: int, length: int) -> tuple[list[int], int]:
        """The codes with which self most often goes on from `node`, and how many of them it has in
        most cases. The last may be the boundary."""
        link, occurrences = self.trie.link.item, self.facts[:, _OCCURRENCES].item
        codes: list[int] = []
        usual = cases = 0
        while len(codes) < length and codes[-1:] != [self.trie.boundary]:
            before = node
            while node and not (self._likeliest[node] and occurrences(node) >= _LEAST_CASES):
                node = link(node)
            is_unbroken = usual == len(codes) and (node == before or not codes)
            cases, node = cases or occurrences(node), self._likeliest.item(node)
            if is_unbroken and occurrences(node) > cases / 2:
                usual += 1
            codes.append(self.trie.symbol.item(node))
        return codes, usual

    def longest_known(self, node: int) -> tuple[int, int]:
        """The length of the longest end of a stretch that self has, and how often it has it."""
        while node and not self.facts[node, _OCCURRENCES]:
            node = self.trie.link[node]
        return int(self.trie.depth[node]), int(self.facts[node, _OCCURRENCES])

    @cached_property
    def _likeliest(self) -> Array:
        likeliest = np.zeros(len(self.trie), np.int32)
        _choose_likeliest(self.trie.parent, self.facts, likeliest)
        return likeliest

    def state(self) -> State:
        return self.trie.state() | {"facts": self.facts, "drift": self.drift}

    @classmethod
    def restored(cls, state: State, alphabet_size: int) -> Self:
        trie = SequenceTrie.restored(state, alphabet_size)
        facts = array_in(state, "facts", np.float32, (len(trie), 4))
        require((facts[:, _NOVELTY:] >= 0).all() and state["drift"] >= 1, "the surprises")
        return cls(trie, facts, float(state["drift"]))


class Paths:
    """The way of each variant through the trie of them all, whichever of them are then learnt."""

    def __init__(self, normal: Coded, copies: Array, alphabet_size: int) -> None:
        self.trie = SequenceTrie.of(normal, copies, alphabet_size)
        self._nodes, self._offsets, self._copies = self.trie.nodes(normal), normal.offsets, copies
        is_vast = copies @ (normal.lengths + 1) >= 2**31
        self._counts = np.zeros((len(self.trie), 3), np.int64 if is_vast else np.int32)
        _count(self._nodes, self._offsets, copies, self._counts)
        self._counts[:, _SCRATCH] = 0

    def order(self, copies: Array, drift: float, exposure: float, judged: Array | None) -> Order:
        """When self has this many copies of each variant, and each stands for `exposure` items.

        If only some variants are to be `judged`, any step that they do not take is left at NaN.
        """
        trie, counts = self.trie, self._counts.copy()
        link, depth = trie.link.view(np.uint32), trie.depth.view(np.uint32)
        _count(self._nodes, self._offsets, copies - self._copies, counts)  # mostly zeros
        facts, rare = np.empty((len(trie), 4), np.float32), np.ones((trie.max_depth + 1, 6), int)
        _complete_counts(link, depth, exposure, counts, facts, rare)

        is_needed = np.full(len(trie), judged is None)
        if judged is not None:
            _mark_stretches(self._nodes, self._offsets, judged, link, is_needed)
        needed, factors = np.flatnonzero(is_needed), np.empty((2, len(trie)))
        nodes, uniform = (trie.parent.view(np.uint32), link, depth), 1 / (trie.boundary + 1)
        _kneser_ney(nodes, counts, _discounts(rare), uniform, needed, factors)
        rows = slice(None) if judged is None else needed
        for column in (_ENTER, _LEAVE):
            logarithms = factors[column][rows]
            np.log(logarithms, out=logarithms)
            facts[:, column][rows] = np.negative(logarithms, out=logarithms)
        return Order(trie, facts, drift)


@kernel
def _mark_stretches(
    nodes: Array, offsets: Array, items: Array, link: Array, is_marked: Array
) -> None:
    """Marks the node of every stretch that these sequences have."""
    is_marked[0] = True
    for item in items:
        for position in range(offsets[item] + 2 * item, offsets[item + 1] + 2 * item + 2):
            node = nodes[position]
            while not is_marked[node]:
                is_marked[node] = True
                node = link[node]


@kernel
def _count(nodes: Array, offsets: Array, copies: Array, counts: Array) -> None:
    """Adds these `copies` of each sequence to the nodes on its way. The scratch must be zeros."""
    for item in range(len(copies)):
        if copies[item]:
            for position in range(offsets[item] + 2 * item + 1, offsets[item + 1] + 2 * item + 2):
                node = nodes[position]
                counts[node, _TIMES] += copies[item]
                if counts[node, _SCRATCH] != item + 1:
                    counts[node, _ITEMS] += copies[item]
                    counts[node, _SCRATCH] = item + 1


@kernel
def _complete_counts(
    link: Array, depth: Array, exposure: float, counts: Array, facts: Array, rare: Array
) -> None:
    """Fills in the novelty and the occurrences, and passes each count on to the shorter stretch.

    `rare` gets the number of nodes of each depth that have each small count.
    """
    for node in range(len(link)):
        facts[node, _ENTER] = facts[node, _LEAVE] = np.nan
        facts[node, _NOVELTY] = 1 / (1 + exposure * counts[node, _ITEMS])
        counts[node, _SCRATCH] = 0
    for node in range(len(link) - 1, 0, -1):
        items, times = np.uint64(counts[node, _ITEMS]), counts[node, _TIMES]
        contexts = (items + np.uint64(_ITEMS_FOR_A_CONTEXT - 1)) // np.uint64(_ITEMS_FOR_A_CONTEXT)
        counts[link[node], _ITEMS] += int(contexts)
        counts[link[node], _TIMES] += times
        facts[node, _OCCURRENCES] = times
        rare[depth[node], min(items, np.uint64(5))] += 1
    facts[0, _OCCURRENCES] = counts[0, _TIMES]


def _discounts(rare: Array) -> Array:
    """For each depth, what is taken from a count of 0, 1, 2, and 3 or more."""
    counts, base = np.arange(1, 4), rare[:, 1:2] / (rare[:, 1:2] + 2 * rare[:, 2:3])
    discounts = np.zeros((len(rare), 4))
    estimates = counts - (counts + 1) * base * rare[:, 2:5] / rare[:, 1:4]
    discounts[:, 1:] = np.minimum(np.maximum(estimates, base), counts - 0.02)
    return discounts


@kernel
def _kneser_ney(
    nodes: tuple[Array, Array, Array],
    counts: Array,
    discounts: Array,
    uniform: float,
    needed: Array,
    factors: Array,
) -> None:
    """Factors such that ``leave[first] * enter[second]`` is the probability of that step.

    Only the `needed` nodes get them. Those are in order, and include their own parents and links.
    """
    parent, link, depth = nodes
    enter, leave = factors[_ENTER], factors[_LEAVE]
    # At first, the scratch gets the total of a node's children, and `leave` what they spare.
    for node in range(len(parent)):
        leave[node] = 0
    for node in range(1, len(parent)):
        count = counts[node, _ITEMS]
        enter[node] = discounts[depth[node], min(np.uint64(count), np.uint64(3))]
        counts[parent[node], _SCRATCH] += count
        leave[parent[node]] += enter[node]
    enter[0], leave[0] = uniform, leave[0] / counts[0, _SCRATCH]
    for place in range(1, len(needed)):
        own = np.uint32(needed[place])
        context, shorter, total = parent[own], link[own], counts[own, _SCRATCH]
        kept = counts[own, _ITEMS] - enter[own]
        leave[own] = leave[shorter] * (leave[own] / total if total else 1.0)
        share = kept / (counts[context, _SCRATCH] * leave[context]) if kept else 0.0
        enter[own] = enter[shorter] + share


@kernel
def price(facts: Array, nodes: Array, offsets: Array, opening: int, surprise: Array) -> None:
    """The surprise of each symbol and of each end, from the `nodes` on their way."""
    for item in range(len(offsets) - 1):
        start, stop = offsets[item] + 2 * item, offsets[item + 1] + 2 * item + 2
        # The first symbols have no full stretch behind them, so the opening is judged as a whole.
        judge = min(start + opening, stop) - 1
        for position in range(start + 1, stop):
            cost = facts[nodes[position - 1], _LEAVE] + facts[nodes[position], _ENTER]
            novelty = facts[nodes[max(position, judge)], _NOVELTY]
            surprise[position - item - 1] = max(cost, np.float32(0)) * novelty


@kernel
def summarise(surprise: Array, offsets: Array, drift: float, summary: Array) -> None:
    """For each item, the mean root of its surprise, and the strength of its worst stretch."""
    for item in range(len(offsets) - 1):
        total = running = peak = 0.0
        for position in range(offsets[item], offsets[item + 1]):
            # Roots, so that one rare symbol does not outweigh many odd ones.
            total += np.float64(np.sqrt(surprise[position]))
            excess = np.float64(surprise[position]) - drift
            if running > 0 or excess > 0:  # seldom, in normal sequences
                running = max(running * (1 - _FORGETTING) + excess, 0.0)
                peak = max(peak, running)
        summary[0, item] = total / (offsets[item + 1] - offsets[item])
        summary[1, item] = peak


@kernel
def _find_stretches(
    surprise: Array, offsets: Array, drift: float, places: Array, strengths: Array
) -> int:
    """Stretches whose surprise passes the drift; failing that, an item's most surprising symbol."""
    found = 0
    for item in range(len(offsets) - 1):
        first, length, before = offsets[item], offsets[item + 1] - offsets[item], found
        start = stop = worst = 0
        running = peak = 0.0
        for place in range(length):
            if surprise[first + place] > surprise[first + worst]:
                worst = place
            running += float(np.float64(surprise[first + place])) - drift
            if running > peak:
                peak, stop = running, place + 1
            if running <= max(peak - 4 * drift, 0.0) or place == length - 1:
                if peak > 0:
                    places[found, 0], places[found, 1], places[found, 2] = item, start, stop
                    strengths[found] = peak
                    found += 1
                start, running, peak = place + 1, 0.0, 0.0
        if found == before:
            places[found, 0], places[found, 1], places[found, 2] = item, worst, worst + 1
            strengths[found] = 0.0
            found += 1
    return found


@kernel
def _choose_likeliest(parent: Array, facts: Array, likeliest: Array) -> None:
    for node in range(1, len(parent)):
        rival = likeliest[parent[node]]
        if facts[node, _OCCURRENCES] > (facts[rival, _OCCURRENCES] if rival else 0):
            likeliest[parent[node]] = node
