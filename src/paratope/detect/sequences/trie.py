"""The stretches of the normal sequences as a trie, and the way of a sequence through it."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from paratope.detect.sequences.coded import Coded
from paratope.repertoire import trie as tries
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel
from paratope.runtime.state import State, array_in, require

_USUAL_DEPTH, _MAX_DEPTH = 12, 32
#: A deeper trie than this many nodes allow would mostly list stretches that occur once.
_NODE_BUDGET = 4_000_000
#: The limit for a trie that is as shallow as a budget may make it.
_MAX_NODES, _SHALLOW = 50_000_000, 3
#: Data with fewer stretches than this gets the whole depth, whether or not that is of use.
_FEW_STRETCHES = 1_000_000
#: If a smaller share of the stretches of some length recurs, new items will hardly have them.
_LEAST_RECURRING = 0.01
#: A sparse table ends most searches at their first row.
_ROWS_FOR_A_CHILD = 3

#: The columns of a node's route: the symbol that leads to its first child, and that child; where
#: its table of other children starts among the edges, or 0; and its link.
_SYMBOL, _CHILD, _TABLE, _LINK = range(4)


class SequenceTrie:
    """Its nodes are as in `repertoire.trie`. Each sequence stands between two `boundary` symbols.

    It does without that module's one large index, in which nearly every look-up misses the cache.
    """

    def __init__(
        self, parent: Array, link: Array, symbol: Array, depth: Array, max_depth: int, boundary: int
    ) -> None:
        self.parent, self.link, self.symbol, self.depth = parent, link, symbol, depth
        self.max_depth, self.boundary = max_depth, boundary
        self.routes = np.zeros((len(parent), 4), np.int32)
        #: Hash tables. The first row of each has the number of its others, and each of those has a
        #: symbol and the child that it leads to, or zeros.
        self.edges = np.zeros((_count_children(parent, self.routes), 2), np.int32)
        _fill_routes(parent, link, symbol, self.routes, self.edges)

    @classmethod
    def of(cls, normal: Coded, copies: Array, alphabet_size: int) -> Self:
        """Of distinct sequences, which occur in these numbers of `copies`."""
        boundary = alphabet_size + 1  # one past the unknown code
        codes = np.insert(normal.codes, normal.offsets, boundary)
        marks = normal.offsets + np.arange(normal.items + 1)
        depth = _useful_depth(codes, marks, copies, _telling_depth(normal.codes))
        while True:
            limit = _NODE_BUDGET if depth > _SHALLOW else _MAX_NODES
            empty, starts, stops = tries.empty_trie(depth), marks[:-1], marks[1:] + 1
            try:
                nodes = tries.extended(empty, codes, starts, stops, alphabet_size, limit)[:4]
                return cls(*nodes, depth, boundary)
            except tries.TooManyStretches as error:
                if depth <= _SHALLOW:
                    raise
                depth = max(min(error.fitting_depth, depth - 1), _SHALLOW)

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def singles(self) -> Array:
        """The nodes of one symbol."""
        return np.flatnonzero(self.depth == 1)

    def nodes(self, batch: Coded) -> Array:
        """The longest node that ends at each symbol: two more for a sequence than its length."""
        nodes = np.empty(len(batch.codes) + 2 * batch.items, np.uint32)
        follow(self.routes, self.edges, batch, self.boundary, nodes)
        return nodes

    def state(self) -> State:
        names = ("parent", "link", "symbol", "depth", "max_depth")
        return {name: getattr(self, name) for name in names}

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
        return cls(parent, link, symbol, depth, max_depth, alphabet_size + 1)


def _telling_depth(codes: Array) -> int:
    """So deep that a chance stretch of that length is unlikely to be among the `codes`."""
    shares = np.bincount(codes) / max(len(codes), 1)
    entropy = max(-float((shares * np.log(shares)).sum()), 0.1)
    return min(max(math.ceil(math.log(len(codes) + 1) / entropy) + 2, _USUAL_DEPTH), _MAX_DEPTH)


def _useful_depth(codes: Array, marks: Array, copies: Array, deepest: int) -> int:
    """In large data whose long stretches hardly recur, each level would only copy the data again.

    The trie then ends where most stretches are new, so that it still tells a normal item from a
    chance one, and where those of the next level hardly recur.
    """
    spans = np.diff(marks)
    longest = min(deepest, int(spans.max()) + 1)
    is_small = np.minimum(spans, deepest) @ spans < _FEW_STRETCHES
    if is_small or (copies - 1) @ spans >= _LEAST_RECURRING * (copies @ spans):
        return deepest
    # For each place, the length of the longest stretch that starts there.
    room = np.minimum(np.repeat(marks[1:], spans) - np.arange(marks[-1]) + 1, deepest).astype("i1")
    if _recurring_share(codes, room, longest) >= _LEAST_RECURRING:
        return deepest
    share = _recurring_share(codes, room, 2)
    for depth in range(2, longest):
        next_share = _recurring_share(codes, room, depth + 1)
        if share < 1 / 2 and next_share < _LEAST_RECURRING:
            return depth
        share = next_share
    return deepest


def _recurring_share(codes: Array, room: Array, length: int) -> float:
    """Of the stretches of this length, the share that occurs more than once."""
    count = len(codes) - length + 1
    hashes = np.zeros(count, np.uint64)
    for place in range(length):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes += codes[place : place + count].view(np.uint32)
    hashes = np.sort(hashes[room[:count] >= length])
    is_repeat = hashes[1:] == hashes[:-1]
    return float((np.append(is_repeat, False) | np.append(False, is_repeat)).mean())


@helper
def _edge(edges: Array, table: Any, symbol: int) -> Any:
    """The row of a table that has this symbol, or else the empty one where it belongs."""
    size = int(edges[table, 0])
    place = (int(symbol) * 0x9E3779B1 & 0xFFFFFFFF) * size >> 32
    row = np.uint32(table + 1 + place)
    # One test for both ends of the search, so that only a collision is hard to predict.
    while min(edges[row, 0] ^ symbol, edges[row, 1]):
        place = place + 1 if place + 1 < size else 0
        row = np.uint32(table + 1 + place)
    return row


@kernel
def _count_children(parent: Array, routes: Array) -> int:
    """Leaves their number in place of each node's table. Returns the rows that the tables take."""
    rows = 1
    for node in range(1, len(parent)):
        earlier = int(routes[parent[node], _TABLE])
        routes[parent[node], _TABLE] = earlier + 1
        rows += _ROWS_FOR_A_CHILD * min(earlier, 1) + int(earlier == 1)
    return rows


@kernel
def _fill_routes(parent: Array, link: Array, symbol: Array, routes: Array, edges: Array) -> None:
    rows = 1
    for node in range(len(parent)):
        size = _ROWS_FOR_A_CHILD * (int(routes[node, _TABLE]) - 1)
        routes[node, _SYMBOL], routes[node, _TABLE], routes[node, _LINK] = -1, 0, link[node]
        if size > 0:
            routes[node, _TABLE], edges[rows, 0] = rows, size
            rows += 1 + size
    for node in range(1, len(parent)):
        owner = parent[node]
        if routes[owner, _CHILD]:
            row = _edge(edges, routes[owner, _TABLE], symbol[node])
            edges[row, 0], edges[row, 1] = symbol[node], node
        else:
            routes[owner, _SYMBOL], routes[owner, _CHILD] = symbol[node], node


@kernel
def follow(routes: Array, edges: Array, batch: Coded, boundary: int, nodes: Array) -> None:
    """See `SequenceTrie.nodes`."""
    codes, offsets = batch
    opening = routes[0, _CHILD]  # the boundary, since the first sequence began with it
    for item in range(len(offsets) - 1):
        start, stop = offsets[item], offsets[item + 1]
        node = nodes[start + 2 * item] = np.uint32(opening)
        for position in range(start, stop + 1):
            symbol = codes[position] if position < stop else boundary
            while True:
                child = 0
                if routes[node, _SYMBOL] == symbol:
                    child = routes[node, _CHILD]
                elif routes[node, _TABLE]:
                    child = edges[_edge(edges, np.uint32(routes[node, _TABLE]), symbol), 1]
                if child or not node:
                    break
                node = np.uint32(routes[node, _LINK])
            node = nodes[position + 2 * item + 1] = np.uint32(child)
