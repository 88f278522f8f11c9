"""The kernel that scores sequences in all views in one call, so that one sequence is quick too."""

import math
from typing import NamedTuple

import numpy as np

from paratope.detect.evidence import combined
from paratope.detect.sequences.coded import Coded
from paratope.detect.sequences.composition import (
    MAX_COORDINATES,
    UNIT,
    CompositionVectors,
    find_nearest,
    vectorise,
)
from paratope.detect.sequences.order import price, summarise
from paratope.detect.sequences.steps import Rules, find_skips
from paratope.detect.sequences.trie import follow
from paratope.runtime.arrays import Array, first_at_least
from paratope.runtime.kernels import helper, kernel

VIEWS = ("order", "intrusion", "composition", "length", "unknown", "skipped")
#: The columns of a result. Intrusion is the surprise of the worst stretch.
ORDER, INTRUSION, COMPOSITION, LENGTH, UNKNOWN, SKIPPED, SCORE, USUAL_LENGTH = range(8)
#: Lengths are compared as ratios after adding this, so that a few symbols mean little.
_SLACK = 10


class Views(NamedTuple):
    """A profile as the kernel reads it."""

    routes: Array
    edges: Array
    facts: Array
    depth: int
    drift: float
    coordinates: Array
    prototypes: Array
    squares: Array
    #: Of the normal sequences, sorted.
    lengths: Array
    is_unknown: Array
    rules: Rules
    evidence: Array


def room_for(batch: Coded) -> tuple[Coded, Array, Array]:
    """The arguments of `score_sequences` after the first."""
    count = len(batch.offsets) - 1
    return batch, np.empty((count, USUAL_LENGTH + 1)), np.empty(len(batch.codes) + count, "f")


@helper
def _nearest_length(known: Array, length: int) -> int:
    low = first_at_least(known, length)
    shorter, longer = known[max(low - 1, 0)], known[low]
    is_shorter = (length + _SLACK) ** 2 < (shorter + _SLACK) * (longer + _SLACK)
    return shorter if is_shorter else longer


@kernel
def score_sequences(views: Views, batch: Coded, results: Array, surprise: Array) -> None:
    """A row of `results` for each sequence, and the `surprise` of each symbol and of each end."""
    codes, offsets = batch
    count, is_unknown = len(results), views.is_unknown
    numbers = np.empty((5, count + 1), np.int64)  # one allocation, since one item must be quick
    items, ends, squares, nearest = numbers[0], numbers[1], numbers[2], numbers[3]
    for item in range(count + 1):
        items[item], ends[item] = item, offsets[item] + item

    nodes, summary = np.empty(len(codes) + 2 * count, np.uint32), np.empty((3, count))
    follow(views.routes, views.edges, batch, len(is_unknown), nodes)
    price(views.facts, nodes, offsets, views.depth, surprise)
    summarise(surprise, ends, views.drift, summary)
    # The nodes have served, and have room for a coordinate of each symbol.
    vectors = CompositionVectors(numbers[4], nodes, np.empty(len(nodes), np.int32))
    vectors.offsets[0] = 0
    vectorise(batch, views.coordinates, vectors)
    find_nearest(vectors, items[:count], views.prototypes, views.squares, squares, nearest)
    find_skips(views.rules, vectors, summary[2])

    for item in range(count):
        length, has_unknown = offsets[item + 1] - offsets[item], False
        first, last = vectors.offsets[item], vectors.offsets[item + 1]
        if len(is_unknown) <= MAX_COORDINATES:  # then the coordinates are the distinct codes
            for entry in range(first, last):
                has_unknown |= is_unknown[nodes[entry]]
        else:
            for position in range(offsets[item], offsets[item + 1]):
                has_unknown |= is_unknown[codes[position]]
        result, usual = results[item], _nearest_length(views.lengths, length)
        result[ORDER], result[INTRUSION] = summary[0, item], summary[1, item]
        result[COMPOSITION] = math.sqrt(squares[item]) / UNIT
        ratio = (length + _SLACK) / (usual + _SLACK)
        result[LENGTH] = abs(math.log(ratio)) if length != usual else 0.0
        result[UNKNOWN] = has_unknown
        result[SKIPPED] = summary[2, item]
        result[SCORE], result[USUAL_LENGTH] = combined(result, views.evidence), usual
