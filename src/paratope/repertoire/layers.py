"""The nodes of a positional trie, arranged for counting from one end of the string."""

from typing import NamedTuple

import numpy as np

from paratope.repertoire.trie import Trie
from paratope.runtime.arrays import Array, offsets_of


class Layers(NamedTuple):
    """Layer p holds the nodes whose far end is p symbols from where the count begins.

    A layer is sorted by depth: its root, its other *states*, then its self windows of depth r.
    `node`, `depth`, `source` and `shorter` are in that order, and layer p starts at ``first[p]``.
    """

    first: Array
    #: The number of states in each layer.
    states: Array
    node: Array
    depth: Array
    #: The node less its far symbol, as a place in the layer before.
    source: Array
    #: The node less its near symbol, as a place in the same layer.
    shorter: Array
    #: For each node of the trie, its place in its layer.
    place: Array


def node_starts(trie: Trie) -> Array:
    """The position at which each node starts, which is the number of its root."""
    ancestors = trie.parent
    for _ in range(trie.max_depth.bit_length()):
        ancestors = ancestors[ancestors]
    return ancestors


def forward_layers(trie: Trie, starts: Array) -> Layers:
    return _arrange(trie, starts + trie.depth, trie.parent, trie.link)


def backward_layers(trie: Trie, starts: Array) -> Layers:
    return _arrange(trie, starts.max() - starts, trie.link, trie.parent)


def _arrange(trie: Trie, layer: Array, source: Array, shorter: Array) -> Layers:
    keys = layer * (trie.max_depth + 1) + trie.depth
    # NumPy sorts 16-bit keys by radix, several times faster.
    node = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable").astype(np.int32)
    first = offsets_of(np.bincount(layer))
    place = np.empty_like(node)
    place[node] = np.arange(len(node))
    place -= first[layer]
    states = np.bincount(layer[trie.depth < trie.max_depth])
    return Layers(
        first, states, node, trie.depth[node], place[source[node]], place[shorter[node]], place
    )


class Bridges(NamedTuple):
    """Where the table keeps the number of valid ways from one state to a later one.

    That number, from `left` to `right`, is at ``row[right] + column[left]``.
    """

    row: Array
    column: Array
    entries: int
    columns: int


def plan_bridges(trie: Trie, starts: Array, forward: Layers) -> Bridges:
    r = trie.max_depth
    last_window = len(forward.states) - 1 - r
    # A bridge runs from the end of one window to the start of another, at least one symbol later.
    ends = np.arange(len(forward.states))
    columns_before = offsets_of(np.where((ends >= r) & (ends < last_window), forward.states, 0))
    is_target = (trie.depth < r) & (starts <= last_window)
    rows = offsets_of(np.where(is_target, columns_before[starts], 0))
    column = columns_before[starts + trie.depth] + forward.place
    return Bridges(rows[:-1], column, int(rows[-1]), int(columns_before[-1]))
