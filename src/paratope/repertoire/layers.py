"""The nodes of a positional trie, arranged for counting from one end of the string."""

from typing import NamedTuple

import numpy as np

from paratope.repertoire.trie import Trie
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import kernel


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
    #: The row of weights that holds what the state loses to the self windows that end in it.
    loss: Array
    #: From ``first[p]`` on, ``sum_counts[p]`` times three rows: a loss, and the two that it adds.
    sums: Array
    sum_counts: Array
    #: The rows of weights: one for each state of the widest layer, one of zeros, and the sums.
    rows: int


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
    source, shorter, zeros = place[source[node]], place[shorter[node]], int(states.max())
    loss, sums = np.full(len(node), zeros, np.uint32), np.empty((len(node), 3), np.uint32)
    sum_counts = np.zeros_like(states)
    _plan_losses(first, states, source, shorter, zeros, loss, sums, sum_counts)
    rows = zeros + 1 + int(sum_counts.max())
    return Layers(
        first, states, node, trie.depth[node], source, shorter, place, loss, sums, sum_counts, rows
    )


@kernel
def _plan_losses(
    first: Array,
    states: Array,
    source: Array,
    shorter: Array,
    zeros: int,
    loss: Array,
    sums: Array,
    sum_counts: Array,
) -> None:
    """Most states have one longer stretch that ends in them, and so can share its row of losses."""
    for layer in range(1, len(states)):
        start, count = first[layer], 0
        for entry in range(first[layer + 1] - 1, start, -1):
            if entry >= start + states[layer]:
                loss[entry] = source[entry]
            row, target = loss[entry], start + shorter[entry]
            if loss[target] == zeros:
                loss[target] = row
            elif row != zeros:
                step = sums[start + count]
                count += 1
                step[0], step[1], step[2] = zeros + count, row, loss[target]
                loss[target] = zeros + count
        sum_counts[layer] = count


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
