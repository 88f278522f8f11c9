"""Foreign order: chunk detectors of every length up to a depth, weighted by surprise.

A symbol counts with its surprise under interpolated, modified Kneser-Ney smoothing (Chen and
Goodman 1999). The discounts of that method are leave-one-out estimates, and so self alone decides
what each length of chunk weighs. Tolerance grows with exposure: the surprise is divided by one more
than the number of normal items that have the whole stretch of `depth` symbols that ends there.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.sequences.coded import Coded
from paratope.repertoire import trie as tries
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import choose_engine, kernel
from paratope.runtime.state import State, array_in, require

#: A deeper trie than this many nodes allow would mostly list stretches that occur once.
_NODE_BUDGET = 4_000_000
_MAX_NODES = 50_000_000
_MAX_DEPTH = 32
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
    #: Its boundary code is one past the unknown code.
    follower: tries.Matcher
    facts: Array
    #: The surprise that a symbol must pass to add to a foreign stretch.
    drift: float

    @property
    def trie(self) -> tries.Trie:
        return self.follower.trie

    @cached_property
    def is_unknown(self) -> Array:
        """For each code, whether no learnt item has it."""
        nodes = tries.successors(self.trie, 0, self.follower.boundary)
        return np.asarray((nodes == 0) | (self.facts[nodes, _OCCURRENCES] == 0))

    def stretches(self, batch: Coded) -> Stretches:
        nodes, offsets = self.follower.nodes(*batch), offsets_of(batch.lengths + 1)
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
        while len(codes) < length and codes[-1:] != [self.follower.boundary]:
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
        likeliest = np.zeros(len(self.trie.parent), np.int32)
        _choose_likeliest(self.trie.parent, self.facts, likeliest)
        return likeliest

    def state(self) -> State:
        nodes = {name: getattr(self.trie, name) for name in ("parent", "link", "symbol", "depth")}
        return nodes | {"facts": self.facts, "max_depth": self.trie.max_depth, "drift": self.drift}

    @classmethod
    def restored(cls, state: State, alphabet_size: int) -> Self:
        size, max_depth = len(state["parent"]), int(state["max_depth"])
        require(size and 1 < max_depth <= _MAX_DEPTH, "the depth of the trie")
        limits = {"parent": size, "link": size, "symbol": alphabet_size + 2, "depth": max_depth + 1}
        parent, link, symbol, depth = (
            array_in(state, name, np.int32, (size,), below=limit) for name, limit in limits.items()
        )
        require(depth[0] == parent[0] == link[0] == 0, "the root of the trie")
        for shorter in (parent, link):
            require((depth[shorter[1:]] == depth[1:] - 1).all(), "the links of the trie")
        require((symbol[1:] != alphabet_size).all(), "the symbols of the trie")
        facts = array_in(state, "facts", np.float32, (size, 4))
        require((facts[:, _NOVELTY:] >= 0).all() and state["drift"] >= 1, "the surprises")
        trie = tries.indexed_trie(parent, link, symbol, depth, max_depth, 0)
        return cls(tries.Matcher(trie, alphabet_size + 1), facts, float(state["drift"]))


class Paths:
    """The way of each variant through the trie of them all, whichever of them are then learnt."""

    def __init__(self, normal: Coded, alphabet_size: int) -> None:
        boundary = alphabet_size + 1
        self.follower = tries.Matcher(_grow(normal, alphabet_size, boundary), boundary)
        self._nodes, self._offsets = self.follower.nodes(*normal), normal.offsets

    def order(self, copies: Array, drift: float, exposure: float) -> Order:
        """When self has this many copies of each variant, and each stands for `exposure` items."""
        trie, size = self.follower.trie, len(self.follower.trie.parent)
        counts, facts = np.zeros((2, size), np.int64), np.empty((size, 4), np.float32)
        _count(self._nodes, self._offsets, copies, trie.link, counts[0], counts[1])
        facts[:, _NOVELTY], facts[:, _OCCURRENCES] = 1 / (1 + exposure * counts[0]), counts[1]
        enter, leave = np.empty((2, size), np.float64)
        _kneser_ney(trie, counts[0], 1 / (self.follower.boundary + 1), enter, leave)
        facts[:, _ENTER], facts[:, _LEAVE] = -np.log(enter), -np.log(leave)
        return Order(self.follower, facts, drift)


def _grow(normal: Coded, alphabet_size: int, boundary: int) -> tries.Trie:
    """The trie of self, deep enough that a chance stretch of that depth is unlikely to be in it."""
    total = len(normal.codes)
    choose_engine(250 * total)  # with all that learning does with the trie
    shares = np.bincount(normal.codes) / max(total, 1)
    entropy = max(-float((shares * np.log(shares)).sum()), 0.1)
    depth = min(max(math.ceil(math.log(total + 1) / entropy) + 2, 12), _MAX_DEPTH)
    codes = np.insert(normal.codes, normal.offsets, boundary)
    marks = normal.offsets + np.arange(normal.items + 1)
    while True:
        limit = _NODE_BUDGET if depth > 3 else _MAX_NODES
        empty = tries.empty_trie(depth)
        try:
            return tries.extended(empty, codes, marks[:-1], marks[1:] + 1, alphabet_size, limit)
        except tries.TooManyStretches as error:
            if depth <= 3:
                raise
            depth = max(min(error.fitting_depth, depth - 1), 3)


@kernel
def _count(
    nodes: Array, offsets: Array, copies: Array, link: Array, items: Array, occurrences: Array
) -> None:
    """In how many `items` each node is the longest, so that a loop in one trace does not outvote
    the rest; and how often its stretch occurs at all."""
    last_item = np.full(len(items), -1, np.int32)
    for item in range(len(copies)):
        if copies[item]:
            for position in range(offsets[item] + 2 * item + 1, offsets[item + 1] + 2 * item + 2):
                node = nodes[position]
                occurrences[node] += copies[item]
                if last_item[node] != item:
                    items[node] += copies[item]
                    last_item[node] = item
    for node in range(len(link) - 1, 0, -1):
        occurrences[link[node]] += occurrences[node]


@kernel
def _kneser_ney(
    trie: tries.Trie, counts: Array, uniform: float, enter: Array, leave: Array
) -> None:
    """Factors such that ``leave[first] * enter[second]`` is the probability of that step."""
    parent, link, depth = trie.parent, trie.link, trie.depth
    size = len(parent)
    rare = np.ones((trie.max_depth + 1, 6))  # how many nodes of each depth have each small count
    for node in range(size - 1, 0, -1):
        counts[link[node]] += (counts[node] + _ITEMS_FOR_A_CONTEXT - 1) // _ITEMS_FOR_A_CONTEXT
        rare[depth[node], min(counts[node], 5)] += 1
    discounts = np.zeros((trie.max_depth + 1, 4))
    for level in range(len(rare)):
        base = rare[level, 1] / (rare[level, 1] + 2 * rare[level, 2])
        for count in range(1, 4):
            estimate = count - (count + 1) * base * rare[level, count + 1] / rare[level, count]
            discounts[level, count] = min(max(estimate, base), count - 0.02)
    totals = np.zeros(size)
    spared = np.zeros(size)  # what each context leaves to shorter ones
    for node in range(1, size):
        totals[parent[node]] += counts[node]
        spared[parent[node]] += discounts[depth[node], min(counts[node], 3)]
    enter[0], leave[0] = uniform, spared[0] / totals[0]
    for node in range(1, size):
        context, shorter = parent[node], link[node]
        leave[node] = leave[shorter] * (spared[node] / totals[node] if totals[node] else 1.0)
        enter[node] = enter[shorter]
        if counts[node]:
            kept = counts[node] - discounts[depth[node], min(counts[node], 3)]
            enter[node] += kept / (totals[context] * leave[context])


@kernel
def price(facts: Array, nodes: Array, offsets: Array, opening: int, surprise: Array) -> None:
    """The surprise of each symbol and of each end, from the `nodes` that a follower gives."""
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
