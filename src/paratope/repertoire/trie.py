"""A sparse trie of the stretches that self has, with suffix links (Aho and Corasick 1975).

A node is a stretch of at most `max_depth` symbols. Its parent lacks the last symbol and its link
lacks the first; both are always nodes, and older ones. A *positional* trie has a root for each
position in a string, numbered as the position, and tells equal stretches at different positions
apart. Any other trie has the one root 0.
"""

from typing import Any, NamedTuple

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.kernels import choose_engine, helper, kernel

_SYMBOLS_PER_CALL = 1 << 22  # Ctrl-C waits for a running kernel
_IN_STEP = 256


class Trie(NamedTuple):
    parent: Array
    link: Array
    symbol: Array
    depth: Array
    #: Open addressing from (parent, symbol) to the child; a row is (key, child), or zeros.
    slots: Array
    max_depth: int
    #: From the root at one position to that at the next: 1 if positional, else 0.
    root_step: int


def empty_trie(max_depth: int, *, positions: int | None = None) -> Trie:
    roots = np.arange(1 if positions is None else positions + 1, dtype=np.int32)
    zeros = np.zeros_like(roots)
    return indexed_trie(roots, roots, zeros, zeros, max_depth, int(positions is not None))


def indexed_trie(
    parent: Array, link: Array, symbol: Array, depth: Array, max_depth: int, root_step: int
) -> Trie:
    """A trie of these nodes, with room in its index for as many again."""
    # A sparse index ends most searches at their first slot; a large one must fit the cache.
    room = len(parent) * (8 if len(parent) < 1 << 15 else 3) + 4 * max_depth
    slots = np.zeros((1 << max(room.bit_length(), 15), 2), np.int64)
    trie = Trie(parent, link, symbol, depth, slots, max_depth, root_step)
    _index(trie)
    return trie


class TooManyStretches(InputError):
    """A trie would pass its limit of nodes. About `fitting_depth` would stay within it."""

    fitting_depth = 0


def extended(
    trie: Trie, codes: Array, starts: Array, stops: Array, unknown: int, max_nodes: int
) -> Trie:
    """`trie` with every stretch of each ``codes[start:stop]``, except those that hold `unknown`."""
    symbols = int((stops - starts).sum())
    choose_engine(symbols * (3 + 3 * trie.max_depth))
    size = len(trie.parent)
    trie = trie._replace(slots=trie.slots.copy())
    cursor = np.array([0, 0, 0, size])  # the string, the position in it, the state, the nodes
    while cursor[0] < len(starts):
        capacity = len(trie.slots) // 2
        if len(trie.parent) < capacity:
            names = ("parent", "link", "symbol", "depth")
            room = (0, capacity - size)
            trie = trie._replace(**{name: np.pad(getattr(trie, name), room) for name in names})  # type: ignore[arg-type]
        _insert(trie, codes, starts, stops, unknown, cursor)
        size = int(cursor[3])
        if size > max_nodes:
            error = TooManyStretches(f"self has over {max_nodes:,} distinct stretches, the limit")
            done = int((stops - starts)[: cursor[0]].sum() + cursor[1]) / symbols
            by_depth = np.cumsum(np.bincount(trie.depth[:size]))
            error.fitting_depth = int(np.searchsorted(by_depth, done * max_nodes)) - 1
            raise error
        if size + trie.max_depth > capacity:
            trie = indexed_trie(*_nodes(trie, size), trie.max_depth, trie.root_step)
    return Trie(*_nodes(trie, size), trie.slots, trie.max_depth, trie.root_step)


def _nodes(trie: Trie, size: int) -> tuple[Array, Array, Array, Array]:
    parent, link, symbol, depth = (column[:size].copy() for column in trie[:4])
    return parent, link, symbol, depth


def codes_of_nodes(trie: Trie, nodes: Array, depth: int) -> Array:
    """The codes of nodes of one depth, one node a row."""
    codes = np.empty((len(nodes), depth), np.int32)
    for column in reversed(range(depth)):
        codes[:, column] = trie.symbol[nodes]
        nodes = trie.parent[nodes]
    return codes


class Walk(NamedTuple):
    """What strings share with a positional trie of depth r. Arrays have a row for each string."""

    #: For each position, the longest node below depth r that the string has from there on.
    head: Array
    #: For each position, the longest node below depth r that the string has up to there.
    tail: Array
    #: For each window of r symbols, whether self lacks it there.
    foreign: Array


def walk(trie: Trie, strings: Array) -> Walk:
    count, n = strings.shape
    head, tail = np.empty((2, count, n + 1), np.uint32)
    result = Walk(head, tail, np.ones((count, n - trie.max_depth + 1), np.bool_))
    _walk(trie, strings, *result)
    return result


def successors(trie: Trie, state: int, alphabet_size: int) -> Array:
    """For each symbol, the longest node that ends in it after the stretch `state`."""
    result = np.empty(alphabet_size, np.int32)
    _successors(trie, state, result)
    return result


@helper
def _key(node: int, symbol: int) -> int:
    return (int(node) << 32) + int(symbol) + 1


@helper
def _slot(slots: Array, node: int, symbol: int) -> Any:
    """The slot that holds this child, or else the empty one where it belongs."""
    key = _key(node, symbol)
    mixed = (int(node) * 0x9E3779B1 + int(symbol) * 0x85EBCA77) & 0xFFFFFFFF
    slot = np.uint32((mixed * len(slots)) >> 32)
    # One test for both ends of the search, so that only a collision is hard to predict.
    while min(slots[slot, 0] ^ key, slots[slot, 0]):
        slot = np.uint32((slot + 1) & (len(slots) - 1))
    return slot


@helper
def _child(slots: Array, node: Any, symbol: int) -> int:
    """The child, or 0, which is a root and so nobody's child."""
    return slots[_slot(slots, node, symbol), 1]


@kernel
def _index(trie: Trie) -> None:
    for node in range(len(trie.parent)):
        if trie.depth[node]:
            slot = _slot(trie.slots, trie.parent[node], trie.symbol[node])
            trie.slots[slot, 0] = _key(trie.parent[node], trie.symbol[node])
            trie.slots[slot, 1] = node


@kernel
def _insert(
    trie: Trie, codes: Array, starts: Array, stops: Array, unknown: int, cursor: Array
) -> None:
    """Go on from `cursor` until the strings end, the trie is full, or this call has done enough."""
    parent, link, symbols, depth, slots, max_depth, root_step = trie
    string, position, state, size = cursor[0], cursor[1], cursor[2], cursor[3]
    lacking = np.empty(max_depth, np.int64)
    for _ in range(_SYMBOLS_PER_CALL):
        if string == len(starts) or size + max_depth > len(parent):
            break
        if starts[string] + position == stops[string]:
            string, position, state = string + 1, 0, 0
            continue
        symbol = codes[starts[string] + position]
        position += 1
        shorter = position * root_step
        missing = 0
        while symbol != unknown:
            child = _child(slots, state, symbol)
            if child:
                shorter = child
                break
            lacking[missing] = state
            missing += 1
            if depth[state] == 0:
                break
            state = link[state]
        for index in range(missing - 1, -1, -1):
            node = lacking[index]
            slot = _slot(slots, node, symbol)
            slots[slot, 0], slots[slot, 1] = _key(node, symbol), size
            parent[size], link[size], symbols[size] = node, shorter, symbol
            depth[size] = depth[node] + 1
            shorter = size
            size += 1
        state = link[shorter] if depth[shorter] == max_depth else shorter
    cursor[0], cursor[1], cursor[2], cursor[3] = string, position, state, size


@kernel
def _walk(trie: Trie, strings: Array, head: Array, tail: Array, foreign: Array) -> None:
    """Many strings move in step and without branches, so that their look-ups overlap."""
    link, slots, r = trie.link, trie.slots, trie.max_depth
    n = strings.shape[1]
    states = np.empty(_IN_STEP, np.uint32)
    starts = np.empty(_IN_STEP, np.uint32)  # where the stretch that is the state starts
    pending = np.empty(_IN_STEP, np.uint32)
    for low in range(0, len(strings), _IN_STEP):
        rows = min(_IN_STEP, len(strings) - low)
        symbols, heads, tails, lacks = strings[low:], head[low:], tail[low:], foreign[low:]
        for row in range(rows):
            states[row] = starts[row] = tails[row, 0] = 0
        for end in range(n):
            for row in range(rows):
                pending[row] = row
            count = rows
            while count:
                kept = 0
                for index in range(count):
                    row = pending[index]
                    state = heads[row, starts[row]] = states[row]
                    child = _child(slots, state, symbols[row, end])
                    missed, at_root = int(child == 0), int(starts[row] == end)
                    states[row] = child + missed * (link[state] + at_root)
                    starts[row] += missed
                    pending[np.uint32(kept)] = row
                    kept += missed & (1 - at_root)
                count = kept
            for row in range(rows):
                is_window = int(starts[row] + r == end + 1)
                if end + 1 >= r:
                    lacks[row, end + 1 - r] = not is_window
                state = states[row]
                states[row] = tails[row, end + 1] = link[state] if is_window else state
                starts[row] += is_window
        for row in range(rows):
            state = states[row]
            for position in range(starts[row], n + 1):
                heads[row, position] = state
                state = link[state]


@kernel
def _successors(trie: Trie, state: int, result: Array) -> None:
    for symbol in range(len(result)):
        node = state
        while trie.depth[node] and not _child(trie.slots, node, symbol):
            node = trie.link[node]
        result[symbol] = _child(trie.slots, node, symbol) or node + trie.root_step
