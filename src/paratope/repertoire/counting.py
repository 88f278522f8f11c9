"""The kernels that count r-contiguous detectors. docs/repertoire.md derives the method.

A prefix is *valid* when none of its windows is in self. The *weight* of a stretch is the number of
valid prefixes that end in it; read from the other end, the same goes for suffixes. All arithmetic
is modulo `modulus`, where 0 stands for 2**64, and residues are signed and only loosely reduced.
"""

from typing import Any

import numpy as np

from paratope.repertoire.layers import Bridges, Layers
from paratope.repertoire.trie import Walk
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel, lanes

_IN_STEP = 128


@helper
def _reciprocal(modulus: int) -> float:
    return 1.0 / modulus if modulus else 0.0


@helper
def _reduced(value: Any, modulus: int, reciprocal: float) -> Any:
    return value - np.int64(value * reciprocal) * modulus if modulus else value


@helper
def _product(left: Any, right: Any, modulus: int, reciprocal: float) -> Any:
    # Both terms wrap, but their difference is small, and so exact.
    return left * right - np.int64(left * reciprocal * right) * modulus if modulus else left * right


@helper
def _advance(
    layers: Layers, layer: int, old: Array, new: Array, alphabet_size: int, modulus: int
) -> None:
    """From the weights of one layer's states to those of the next, for each column at once.

    A stretch weighs what it did without its newest symbol, less the prefixes that this symbol
    completes to a self window. Those losses are first summed, in the spare rows of `old`.
    """
    width, reciprocal = old.shape[1], _reciprocal(modulus)
    first = layers.first[layer]
    sources, losses, sums = layers.source[first:], layers.loss[first:], layers.sums[first:]
    for index in range(layers.sum_counts[layer]):
        total, left, right = sums[index, 0], sums[index, 1], sums[index, 2]
        for lane in lanes(width):
            old[total, lane] = old[left, lane] + old[right, lane]
    for state in range(1, layers.states[layer]):
        source, loss = np.uint32(sources[state]), losses[state]
        for lane in lanes(width):
            new[state, lane] = _reduced(old[source, lane] - old[loss, lane], modulus, reciprocal)
    for lane in lanes(width):
        weight = old[0, lane] * alphabet_size - old[losses[0], lane]
        new[0, lane] = _reduced(weight, modulus, reciprocal)


@kernel
def weigh(
    layers: Layers,
    alphabet_size: int,
    modulus: int,
    only_reach: bool,
    old: Array,
    new: Array,
    weights: Array,
) -> None:
    """The weight of every state; with `only_reach`, a small number that is 0 where it is."""
    old[0, 0] = weights[layers.node[0]] = 1
    for layer in range(1, len(layers.states)):
        _advance(layers, layer, old, new, alphabet_size, modulus)
        first, states = layers.first[layer], layers.states[layer]
        if only_reach:
            # Credit each prefix to its longest state alone, keep one for each, and sum up again.
            for state in range(1, states):
                new[layers.shorter[first + state], 0] -= new[state, 0]
            for state in range(states):
                new[state, 0] = min(new[state, 0], 1)
            for state in range(states - 1, 0, -1):
                new[layers.shorter[first + state], 0] += new[state, 0]
        for state in range(states):
            weights[layers.node[first + state]] = new[state, 0]
        old, new = new, old


@kernel
def fill_bridges(
    layers: Layers,
    bridges: Bridges,
    r: int,
    origin: int,
    low: int,
    high: int,
    alphabet_size: int,
    modulus: int,
    old: Array,
    new: Array,
    table: Array,
) -> None:
    """Fill in the bridges that leave the states `low` to `high` of the layer `origin`."""
    n = len(layers.states) - 1
    for lane in range(high - low):
        state = low + lane
        old[0, lane] = 1
        while state:
            old[state, lane] = 1
            state = layers.shorter[layers.first[origin] + state]
    column = bridges.column[layers.node[layers.first[origin] + low]]
    for layer in range(origin + 1, n):
        _advance(layers, layer, old, new, alphabet_size, modulus)
        first = layers.first[layer]
        for state in range(layers.states[layer]):
            if origin < layer - layers.depth[first + state] <= n - r:
                entry = bridges.row[layers.node[first + state]] + column
                for lane in range(high - low):
                    table[entry + lane] = new[state, lane]
        old, new = new, old


@kernel
def count_by_first_match(
    walk: Walk,
    k: int,
    before: Array,
    after: Array,
    bridges: Bridges,
    table: Array,
    modulus: int,
    counts: Array,
) -> None:
    """Count the detectors that share `k` >= r symbols, split by where they first do.

    `table` may be empty if no string has two foreign stretches with a gap between them. The
    innermost loops run over strings and have no branches.
    """
    reciprocal = _reciprocal(modulus)
    windows = walk.foreign.shape[1]
    extra = k - (walk.head.shape[1] - windows)
    firsts = np.empty((windows, _IN_STEP), np.int64)  # prefixes that match first at each place
    columns = np.empty((windows, _IN_STEP), np.uint32)
    rows = np.empty(_IN_STEP, np.uint32)
    runs = np.empty(_IN_STEP, np.int64)  # foreign windows in a row, up to the current one
    touching = np.empty(_IN_STEP, np.int64)  # the sum of the last k `firsts` in that run
    for low in range(0, len(counts), _IN_STEP):
        head, tail, foreign = walk.head[low:], walk.tail[low:], walk.foreign[low:]
        totals = counts[low:]
        width = min(_IN_STEP, len(totals))
        for lane in lanes(width):
            runs[lane] = touching[lane] = totals[lane] = 0
        for window in range(windows):
            place = window - extra
            for lane in lanes(width):
                runs[lane] = (runs[lane] + 1) * foreign[lane, window]
                touching[lane] *= foreign[lane, window]
            if place < 0:
                continue
            first = firsts[place]
            for lane in lanes(width):
                first[lane] = before[head[lane, place]] - touching[lane]
            if len(table):
                for lane in lanes(width):
                    rows[lane] = bridges.row[head[lane, place]]
                    columns[place, lane] = bridges.column[tail[lane, place + k]]
                for earlier in range(place - k):
                    for lane in lanes(width):
                        ways = table[rows[lane] + columns[earlier, lane]]
                        first[lane] -= _product(firsts[earlier, lane], ways, modulus, reciprocal)
            for lane in lanes(width):
                first[lane] = _reduced(first[lane], modulus, reciprocal) * (runs[lane] > extra)
                touching[lane] += first[lane]
            for lane in lanes(width):
                suffixes = after[tail[lane, place + k]]
                totals[lane] += _product(first[lane], suffixes, modulus, reciprocal)
            if place >= k:
                for lane in lanes(width):
                    touching[lane] -= firsts[place - k, lane] * (runs[lane] > extra + k)


@kernel
def count_by_sweep(
    layers: Layers,
    depth: Array,
    walk: Walk,
    k: int,
    low: int,
    high: int,
    before: Array,
    after: Array,
    alphabet_size: int,
    modulus: int,
    old: Array,
    new: Array,
    counts: Array,
) -> None:
    """Count the detectors that share `k` symbols with a string, one string a column.

    Weights are swept from the layer `low` to `high`, which must be 0 and n if k < r.
    """
    _, tail, foreign = walk
    count, n = len(tail), tail.shape[1] - 1
    r = n + 1 - foreign.shape[1]
    reciprocal = _reciprocal(modulus)
    # For each start, the weight of the string's own stretch from there to the current layer.
    own = np.zeros((count, n + 1), np.int64)
    matched = np.empty(old.shape[1], np.int64)
    ending = np.empty(len(old), np.int64)
    for state in range(layers.states[low]):
        weight = before[layers.node[layers.first[low] + state]]
        for lane in lanes(old.shape[1]):
            old[state, lane] = weight
    for row in range(count):
        own[row, low], counts[row] = old[0, row], 0
    for layer in range(low + 1, min(high + r, n) + 1):
        if layer <= high:
            _advance(layers, layer, old, new, alphabet_size, modulus)
        first = layers.first[layer]
        for row in range(count):
            if layer >= r and not foreign[row, layer - r]:
                for start in range(max(layer - k, 0), layer - r + 1):
                    own[row, start] = 0
            longest, length = layers.place[tail[row, layer]], depth[tail[row, layer]]
            state, matched[row] = longest, -1
            for start in range(layer - length, layer + 1):
                own[row, start] = new[state, row]
                if start == layer - k:
                    matched[row] = state
                state = layers.shorter[first + state]
            if layer < k:
                continue
            # Prefixes that end in the string's last k symbols match it, and leave the count.
            leaving = _reduced(own[row, layer - k], modulus, reciprocal)
            counts[row] += _product(leaving, after[tail[row, layer]], modulus, reciprocal)
            for start in range(layer - k, layer + 1):
                own[row, start] -= leaving
            state = longest
            for start in range(layer - length, layer + 1):
                if start >= layer - k:
                    new[state, row] -= leaving
                else:
                    own[row, start] = 0
                state = layers.shorter[first + state]
        for state in range(layers.states[layer] if k < r - 1 else 0):
            if layers.depth[first + state] <= k:
                ending[state] = state
                continue
            last_k = ending[state] = ending[layers.shorter[first + state]]
            for lane in lanes(count):
                new[state, lane] *= matched[lane] != last_k
        old, new = new, old
    for row in range(count if k < r else 0):  # so short a match does not settle how it can go on
        counts[row] = before[n] - old[0, row]


@kernel
def longest_from_contexts(walk: Walk, before: Array, after: Array, longest: Array) -> None:
    """The longest match where it is at least r - 1; -1 elsewhere. Weights need only be nonzero."""
    head, tail, foreign = walk
    windows = foreign.shape[1]
    context = head.shape[1] - windows - 1
    for row in range(len(head)):
        best = start = -1
        for place in range(windows + 1):
            if place and not foreign[row, place - 1]:
                start = -1
            if start < 0 and before[head[row, place]]:
                start = place
            if start >= 0 and after[tail[row, place + context]]:
                best = max(best, place + context - start)
        longest[row] = best
