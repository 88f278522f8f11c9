"""The acquired self: a second detector, learnt from the items of the stream that came in safety.

An item is foreign only if it is so to both this one and the monitor's own, the innate self.
"""

import math
import warnings

import numpy as np

from paratope.detect.base import Explanation
from paratope.detect.scorer import Packed, StreamScorer
from paratope.online.archive import Archive
from paratope.online.cells import MEMORY, NO_ITEM, Population, remembered
from paratope.runtime.arrays import Array
from paratope.runtime.errors import ParatopeWarning

#: A lesson keeps at most this many earlier items, so that a state that is long past fades.
#: A lesson keeps at most so many items of earlier ones, and needs at least so many in all.
_OLDER_ITEMS, _LEAST_ITEMS = 800, 50
#: A lesson is refused if it would make more than this share of a memory cell's samples normal.
_MOST_LOST = 0.2


def foreign_among(scorer: StreamScorer[Explanation], items: Packed) -> tuple[Array, Array, Array]:
    """The indices of the foreign items, their epitopes, and the scores of all the items."""
    batch = scorer.score(items)
    foreign = (batch.scores > batch.threshold).nonzero()[0]
    return foreign, batch.epitopes(foreign), batch.scores


class AcquiredSelf:
    """It is learnt from the archived items whose `numbers` it has, so only those are saved."""

    def __init__(self, innate: StreamScorer[Explanation], archive: Archive, numbers: Array) -> None:
        self._innate, self._archive, self.numbers = innate, archive, numbers
        self._use(self._learnt_from(archive.get(numbers)) if len(numbers) else None)

    def _use(self, scorer: StreamScorer[Explanation] | None) -> None:
        self.scorer, self._single = scorer, scorer.single() if scorer else None

    def excess_of(self, item: object) -> float:
        """As `excesses`, for an item that a `SingleScorer` has checked."""
        if self.scorer is None or self._single is None:
            return math.inf
        return self._single.score(item) - self.scorer.threshold

    def excesses(self, items: Packed) -> Array:
        """How far each item's score is above the threshold."""
        if self.scorer is None:
            return np.full(len(items), np.inf)
        return self.scorer.score(items).scores - self.scorer.threshold

    def learn(self, lesson: Array, population: Population) -> bool:
        """From the items of these numbers and some older ones. Returns whether anything changed."""
        older = np.setdiff1d(self.numbers, lesson)
        places = np.linspace(0, len(older) - 1, min(len(older), _OLDER_ITEMS), dtype=int)
        return self._learn(np.union1d(older[places], lesson), population)

    def unlearn(self, population: Population) -> None:
        """Learn the same items again, but for those that memory cells match."""
        numbers, self.numbers = self.numbers, self.numbers[:0]
        self._use(None)
        if len(numbers):
            self._learn(numbers, population)

    def _learn(self, numbers: Array, population: Population) -> bool:
        """New items that memory knows are left out. If the result would still tolerate an attack,
        it is learnt again without anything that resembles one, or else not at all."""
        items = self._archive.get(numbers)
        foreign, epitopes, _ = foreign_among(self._innate, items)
        is_new, is_attack = self.excesses(items.take(foreign)) > 0, np.empty(len(foreign), bool)
        samples = population.cells["samples"][population.cells["stage"] == MEMORY]
        owners = np.nonzero(samples != NO_ITEM)[0]
        attacks = self._archive.get(samples[samples != NO_ITEM])
        was_foreign = self.excesses(attacks) > 0
        for is_loose in (False, True):
            remembered(population, epitopes, is_loose, is_attack)
            kept = np.delete(np.arange(len(numbers)), foreign[is_attack & is_new])
            if len(kept) < _LEAST_ITEMS:
                break
            scorer = self._learnt_from(items.take(kept))
            is_lost = was_foreign & ~scorer.score(attacks).is_anomalous
            if (np.bincount(owners, is_lost) <= _MOST_LOST * np.bincount(owners)).all():
                self.numbers = numbers[kept]
                self._use(scorer)
                return True
        return False

    def _learnt_from(self, items: Packed) -> StreamScorer[Explanation]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ParatopeWarning)  # that the items are few
            return self._innate.relearnt(items)
