"""Which normal sequences are held out together, so that none is vouched for by a near copy."""

from typing import NamedTuple

import numpy as np

from paratope.detect.calibration import assign_folds, likeness_reach
from paratope.detect.sequences.coded import Coded
from paratope.detect.sequences.normal import NormalSequences
from paratope.runtime.arrays import Array, offsets_of, scrambled

_LEAST_ITEMS = 20
#: Between neighbours, this share of the changes go one way in a sorted file, whatever its locale.
_SORTED_SHARE = 0.75
_SKETCH_SIZE = 256
#: Of windows, this share is continued by exactly one other. By chance, it is at most 1/e.
_CHAINED_SHARE = 0.6
#: Shuffled windows are put back in order if they start up to this many symbols apart, or a simple
#: fraction of a window. Each stride that is tried takes a pass over them.
_SHORT_STRIDES = 16


class Neighbours(NamedTuple):
    """The variant of each item that counts, in an order in which items within `reach` are alike."""

    order: Array
    reach: int


NO_NEIGHBOURS = Neighbours(np.empty(0, np.int32), 0)


def neighbours_of(normal: NormalSequences) -> Neighbours:
    """In the order of the data; or, for windows that were sorted or shuffled, of their trace."""
    order = normal.variant_of[normal.is_genuine]
    if len(order) < _LEAST_ITEMS:
        return NO_NEIGHBOURS
    steps = np.sign(np.diff(order))
    is_sorted = abs(steps.sum()) >= (2 * _SORTED_SHARE - 1) * np.abs(steps).sum()
    if not is_sorted and (reach := _reach(normal.coded, order)):
        return Neighbours(order, reach)
    if (successors := _successors(normal.coded)) is None:
        return NO_NEIGHBOURS
    chained = _chained(successors)
    order = np.repeat(chained, normal.copies[chained])
    return Neighbours(order, _reach(normal.coded, order))


class Folds:
    """Each variant is scored once, in one fold, by a model that lacks one copy of it.

    Where neighbours are alike, that model lacks the copy's whole block, and the items that border
    on the block.
    """

    def __init__(
        self, variants: int, neighbours: Neighbours, most: int, generator: "np.random.Generator"
    ) -> None:
        self._order, self.reach = neighbours
        self._variants, self._generator = variants, generator
        self._shuffled = generator.permutation(len(self._order) if self.reach else variants)
        self.deal(most)

    def deal(self, most: int) -> None:
        """Share the variants out anew, among at most so many folds. It draws nothing."""
        folds, shuffled = min(most, self._variants), self._shuffled
        if self.reach:
            self._block_fold = assign_folds(len(self._order), folds, self._generator, self.reach)
            chosen = shuffled[np.unique(self._order[shuffled], return_index=True)[1]]
            self.of_variant = self._block_fold[chosen]
        else:
            self.of_variant = shuffled % folds
        self.numbers: list[int] = np.unique(self.of_variant).tolist()

    def held(self, fold: int) -> Array:
        return np.flatnonzero(self.of_variant == fold)

    def copies_without(self, fold: int, copies: Array) -> Array:
        """What is left of the `copies` of each variant; all of them, where nothing would be."""
        if self.reach:
            held_before = offsets_of(self._block_fold == fold)
            places, margin = np.arange(len(self._order)), 2 * self.reach
            low, high = held_before.take([places - margin, places + margin + 1], mode="clip")
            left = np.minimum(np.bincount(self._order[low == high], minlength=len(copies)), copies)
        else:
            left = np.maximum(copies - (self.of_variant == fold), 0)
        return left if left.any() else copies


def _reach(variants: Coded, order: Array) -> int:
    """Items are alike when they have the same triples of symbols."""

    def distance(first: Array, second: Array) -> Array:
        chosen, pairs = np.unique(order[[first, second]], return_inverse=True)
        one, other = _sketches(variants.take(chosen))[pairs.reshape(2, -1)]
        return np.asarray(np.abs(one - other).sum(axis=1) / (1 + (one + other).sum(axis=1)))

    return likeness_reach(len(order), distance)


def _sketches(batch: Coded) -> Array:
    """For each sequence, the counts of its triples of symbols, hashed to a few places."""
    codes, owners = batch.codes.astype(np.uint64), np.repeat(np.arange(batch.items), batch.lengths)
    triples = codes[2:] + (codes[1:-1] << np.uint64(21)) + (codes[:-2] << np.uint64(42))
    places = owners[2:] * _SKETCH_SIZE + (scrambled(triples) % np.uint64(_SKETCH_SIZE)).astype(int)
    counts = np.bincount(places[owners[2:] == owners[:-2]], minlength=batch.items * _SKETCH_SIZE)
    return counts.reshape(-1, _SKETCH_SIZE).astype(np.int32)


def _successors(variants: Coded) -> Array | None:
    """If the variants are overlapping windows: for each, the one that continues it, or -1."""
    width = int(variants.lengths[0])
    if variants.items < _LEAST_ITEMS or (variants.lengths != width).any():
        return None
    rows = variants.codes.reshape(-1, width).astype(np.uint64)
    factors = scrambled(np.arange(1, width + 1, dtype=np.uint64))
    for stride in sorted({*range(1, _SHORT_STRIDES + 1), *(width // n for n in (2, 4, 5, 10))}):
        if not 0 < stride <= width // 2:
            continue
        heads, tails = (part @ factors[stride:] for part in (rows[:, :-stride], rows[:, stride:]))
        ordered, sample = np.sort(heads), tails[:: 1 + len(tails) // 500]
        matches = ordered.searchsorted(sample, "right") - ordered.searchsorted(sample)
        if (matches == 1).mean() > _CHAINED_SHARE:
            found = np.argsort(heads).take(ordered.searchsorted(tails), mode="clip")
            return np.where(heads[found] == tails, found, -1)
    return None


def _chained(successors: Array) -> Array:
    """Every variant once, each before its successor where that can be."""
    has_predecessor = np.isin(np.arange(len(successors)), successors)
    following, visited = successors.tolist(), dict[int, None]()
    for variant in np.argsort(has_predecessor, kind="stable").tolist():
        while variant >= 0 and variant not in visited:
            visited[variant], variant = None, following[variant]
    return np.array(list(visited))
