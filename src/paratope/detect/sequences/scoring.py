"""The kernel that scores sequences in all views in one call, so that one sequence is quick too."""

import math
from typing import NamedTuple

import numpy as np

from paratope.detect.evidence import combined
from paratope.detect.sequences.coded import Coded
from paratope.detect.sequences.composition import UNIT, Vectors, find_nearest, vectorise
from paratope.detect.sequences.order import Costs, price, summarise
from paratope.repertoire.trie import follow
from paratope.runtime.arrays import Array, first_at_least
from paratope.runtime.kernels import helper, kernel

#: The columns of a result after the five views; the nearest is a prototype of the composition.
SCORE, NEAREST, USUAL_LENGTH = 5, 6, 7


class Views(NamedTuple):
    """A profile as the kernel reads it."""

    slots: Array
    summaries: Array
    costs: Costs
    depth: int
    drift: float
    coordinates: Array
    prototypes: Array
    squares: Array
    #: Of the normal sequences, sorted.
    lengths: Array
    evidence: Array


def room_for(batch: Coded) -> tuple[Coded, Array, Array]:
    """The arguments of `score_sequences` after the first."""
    count = len(batch.offsets) - 1
    return batch, np.empty((count, USUAL_LENGTH + 1)), np.empty(len(batch.codes) + count, "f")


@helper
def _nearest_length(known: Array, length: int) -> int:
    low = first_at_least(known, length)
    shorter, longer = known[max(low - 1, 0)], known[low]
    return shorter if (length + 1) * (length + 1) < (shorter + 1) * (longer + 1) else longer


@kernel
def score_sequences(views: Views, batch: Coded, results: Array, surprise: Array) -> None:
    """A row of `results` for each sequence, and the `surprise` of each symbol and of each end."""
    codes, offsets = batch
    count, unknown = len(results), len(views.coordinates) - 1
    items, barred = np.empty(count, np.int64), np.empty(count, np.int64)
    numbers = np.empty((5, count + 1), np.int64)
    starts, ends, squares, nearest = numbers[0], numbers[1], numbers[2], numbers[3]
    for item in range(count + 1):
        starts[item], ends[item] = offsets[item] + 2 * item, offsets[item] + item
    for item in range(count):
        items[item], barred[item] = item, -1

    nodes, summary = np.empty(len(codes) + 2 * count, np.uint32), np.empty((2, count))
    follow(views.slots, views.summaries, codes, offsets, unknown + 1, nodes)
    price(views.costs, nodes, starts, items, views.depth, surprise)
    summarise(surprise, ends, views.drift, summary)
    # The nodes have served, and have room for a coordinate of each symbol.
    vectors = Vectors(numbers[4], nodes, np.empty(len(nodes), np.int32))
    vectors.offsets[0] = 0
    vectorise(batch, views.coordinates, vectors)
    find_nearest(vectors, items, barred, views.prototypes, views.squares, squares, nearest)

    for item in range(count):
        result, length = results[item], offsets[item + 1] - offsets[item]
        highest, own = 0, codes[offsets[item] : offsets[item + 1]]
        for position in range(length):
            highest = max(highest, own[position])
        usual = _nearest_length(views.lengths, length)
        result[0], result[1] = summary[0, item], summary[1, item]
        result[2] = math.sqrt(squares[item]) / UNIT
        result[3] = abs(math.log1p(length) - math.log1p(usual))
        result[4] = length > 0 and highest == unknown
        result[SCORE] = combined(result, views.evidence)
        result[NEAREST], result[USUAL_LENGTH] = nearest[item], usual
