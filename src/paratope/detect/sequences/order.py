"""Foreign order: chunk detectors of every length up to a depth, weighted by surprise.

A symbol is *tolerated* when self has the whole stretch of `depth` symbols that ends in it, so that
no chunk detector there survives selection. Any other symbol counts with its surprise under
interpolated, modified Kneser-Ney smoothing (Chen and Goodman 1999). The discounts of that method
are leave-one-out estimates, and so self alone decides what each length of chunk weighs.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.calibration import assign_folds
from paratope.detect.sequences.coded import Coded
from paratope.repertoire import trie as tries
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import choose_engine, kernel
from paratope.runtime.parallel import parallel_map
from paratope.runtime.state import State, array_in, require

#: A deeper trie than this many nodes allow would mostly list stretches that occur once.
_NODE_BUDGET = 4_000_000
_MAX_NODES = 50_000_000
_MAX_DEPTH = 32


class Costs(NamedTuple):
    """A step from one node to the next has the surprise ``leave[first] + enter[second]``."""

    enter: Array
    leave: Array
    tolerated: Array


class Stretches(NamedTuple):
    """Foreign stretches, in order of item and place. Place ``len(item)`` is the item's end."""

    item: Array
    start: Array
    stop: Array
    strength: Array
    #: The trie node just before the stretch.
    context: Array


@dataclass(frozen=True, eq=False)
class Order:
    #: Its boundary code is one past the unknown code.
    follower: tries.Follower
    costs: Costs
    #: The surprise that a symbol must pass to add to a foreign stretch.
    drift: float

    @classmethod
    def learn(
        cls, normal: Coded, alphabet_size: int, generator: "np.random.Generator", n_jobs: int | None
    ) -> tuple[Self, Array]:
        """The model, and the measurements of each normal sequence with its fold held out."""
        boundary = alphabet_size + 1
        trie = _grow(normal, alphabet_size, boundary)
        follower = tries.Follower(trie, boundary)
        nodes = follower.nodes(*normal)
        folds = min(10 if len(trie.parent) < 200_000 else 4, normal.items)
        fold = assign_folds(normal.items, folds, generator)
        starts = normal.offsets + 2 * np.arange(normal.items + 1)

        def costs_of(items: Array) -> Costs:
            return _smoothed(trie, nodes, starts, items, boundary)

        def held_out(number: int) -> tuple[Array, Array]:
            items = np.flatnonzero(fold == number)
            costs = costs_of(np.flatnonzero(fold != number) if folds > 1 else items)
            return items, _surprises(costs, nodes, starts, items, trie.max_depth)

        items, surprises = zip(
            *parallel_map(held_out, range(folds), n_jobs, "learning"), strict=True
        )
        order, surprise = np.concatenate(items), np.concatenate(surprises)
        drift = max(float(surprise.mean(dtype=np.float64) + surprise.std(dtype=np.float64)), 1.0)
        measurements = np.empty((2, normal.items))
        measurements[:, order] = _summary(surprise, normal.lengths[order], drift)
        return cls(follower, costs_of(np.arange(normal.items)), drift), measurements

    @property
    def trie(self) -> tries.Trie:
        return self.follower.trie

    def measure(self, batch: Coded) -> Array:
        """Two rows: how surprising each sequence is throughout, and in its worst stretch."""
        return _summary(self._walk(batch, self.trie.max_depth)[1], batch.lengths, self.drift)

    def stretches(self, batch: Coded) -> Stretches:
        nodes, surprise = self._walk(batch, opening=0)  # what self also begins with is not shown
        offsets = offsets_of(batch.lengths + 1)
        places = np.empty((np.count_nonzero(surprise), 3), np.int64)
        strengths = np.empty(len(places))
        found = _find_stretches(surprise, offsets, self.drift, places, strengths)
        item, start, stop = places[:found].T
        return Stretches(item, start, stop, strengths[:found], nodes[offsets[item] + item + start])

    def usual_continuation(self, node: int, length: int) -> list[int]:
        """The codes with which self most often goes on from `node`, up to its end."""
        likeliest, symbol_of = self._likeliest.item, self.trie.symbol.item
        codes: list[int] = []
        for _ in range(length):
            if (code := symbol_of(node := likeliest(node))) == self.follower.boundary:
                break
            codes.append(code)
        return codes

    @cached_property
    def _likeliest(self) -> Array:
        likeliest = np.zeros(len(self.trie.parent), np.int32)
        _choose_likeliest(self.trie, self.costs.enter, likeliest)
        return likeliest

    def _walk(self, batch: Coded, opening: int) -> tuple[Array, Array]:
        nodes = self.follower.nodes(*batch)
        starts = batch.offsets + 2 * np.arange(batch.items + 1)
        items = np.arange(batch.items)
        return nodes, _surprises(self.costs, nodes, starts, items, opening)

    def state(self) -> State:
        nodes = {name: getattr(self.trie, name) for name in ("parent", "link", "symbol", "depth")}
        return (
            nodes | self.costs._asdict() | {"max_depth": self.trie.max_depth, "drift": self.drift}
        )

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
        costs = Costs(
            array_in(state, "enter", np.float32, (size,)),
            array_in(state, "leave", np.float32, (size,)),
            array_in(state, "tolerated", np.bool_, (size,)),
        )
        trie = tries.indexed_trie(parent, link, symbol, depth, max_depth, 0)
        return cls(tries.Follower(trie, alphabet_size + 1), costs, float(state["drift"]))


def _grow(normal: Coded, alphabet_size: int, boundary: int) -> tries.Trie:
    """The trie of self, deep enough that a chance stretch of that depth is unlikely to be in it."""
    total = len(normal.codes)
    choose_engine(60 * total)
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


def _smoothed(trie: tries.Trie, nodes: Array, starts: Array, items: Array, boundary: int) -> Costs:
    """The costs when self is just these `items`, whose nodes start at `starts`."""
    size = len(trie.parent)
    counts = np.zeros(size, np.int32)
    _count_items(nodes, starts, items, counts)
    tolerated = counts > 0
    enter, leave = np.empty((2, size), np.float64)
    _kneser_ney(trie, counts, 1 / (boundary + 1), enter, leave)
    return Costs(-np.log(enter).astype(np.float32), -np.log(leave).astype(np.float32), tolerated)


def _surprises(costs: Costs, nodes: Array, starts: Array, items: Array, opening: int) -> Array:
    """The surprise of each symbol and of the end of each of `items`, joined; 0 where tolerated."""
    surprise = np.empty((starts[items + 1] - starts[items] - 1).sum(), np.float32)
    price(costs, nodes, starts, items, opening, surprise)
    return surprise


def _summary(surprise: Array, lengths: Array, drift: float) -> Array:
    summary = np.empty((2, len(lengths)))
    summarise(surprise, offsets_of(lengths + 1), drift, summary)
    return summary


@kernel
def _count_items(nodes: Array, starts: Array, items: Array, counts: Array) -> None:
    """In how many items each node is the longest. A loop in one trace must not outvote the rest."""
    last_item = np.full(len(counts), -1, np.int32)
    for item in items:
        for position in range(starts[item] + 1, starts[item + 1]):
            counts[nodes[position]] += last_item[nodes[position]] != item
            last_item[nodes[position]] = item


@kernel
def _kneser_ney(
    trie: tries.Trie, counts: Array, uniform: float, enter: Array, leave: Array
) -> None:
    """Factors such that ``leave[first] * enter[second]`` is the probability of that step."""
    parent, link, depth = trie.parent, trie.link, trie.depth
    size = len(parent)
    rare = np.ones((trie.max_depth + 1, 6))  # how many nodes of each depth have each small count
    for node in range(size - 1, 0, -1):
        counts[link[node]] += counts[node] > 0  # a shorter stretch counts its distinct contexts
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
def price(
    costs: Costs, nodes: Array, starts: Array, items: Array, opening: int, surprise: Array
) -> None:
    enter, leave, tolerated = costs
    written = 0
    for item in items:
        # The first symbols have no full stretch behind them, so the opening is judged as a whole.
        judge = min(starts[item] + opening, starts[item + 1]) - 1
        for position in range(starts[item] + 1, starts[item + 1]):
            cost = leave[nodes[position - 1]] + enter[nodes[position]]
            is_foreign = not tolerated[nodes[max(position, judge)]]
            surprise[written] = max(cost, 1e-6) * is_foreign
            written += 1


@kernel
def summarise(surprise: Array, offsets: Array, drift: float, summary: Array) -> None:
    for item in range(len(offsets) - 1):
        total = running = peak = 0.0
        for position in range(offsets[item], offsets[item + 1]):
            value = float(np.float64(surprise[position]))
            total += math.sqrt(value)  # so that one rare symbol does not outweigh many odd ones
            running = max(running + (value - drift), 0.0)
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
        if found == before and surprise[first + worst] > 0:
            places[found, 0], places[found, 1], places[found, 2] = item, worst, worst + 1
            strengths[found] = 0.0
            found += 1
    return found


@kernel
def _choose_likeliest(trie: tries.Trie, enter: Array, likeliest: Array) -> None:
    for node in range(1, len(enter)):
        rival = likeliest[trie.parent[node]]
        if not rival or enter[node] < enter[rival]:
            likeliest[trie.parent[node]] = node
    for node in range(1, len(enter)):
        if not likeliest[node]:
            likeliest[node] = likeliest[trie.link[node]]
