"""What a monitor takes for self: the detector that was fitted, and one that it acquires."""

import warnings
from typing import Any

import numpy as np

from paratope.detect.tables.model import TableModel
from paratope.online import cells as life
from paratope.online.archive import Archive
from paratope.online.row_sense import RowSense
from paratope.online.senses import Sense
from paratope.online.sequence_sense import SequenceSense
from paratope.online.vocabulary import Vocabulary
from paratope.runtime.arrays import Array
from paratope.runtime.errors import ParatopeWarning

_OLDER_ITEMS, _LEAST_ITEMS = 800, 50
_MOST_LOST = 0.2  # of the samples of a memory cell


class Selves:
    """All that depends on one vocabulary: the detectors' judges, and the items that are kept."""

    def __init__(self, innate: Any, acquired: Any, taught: Array) -> None:
        kind: Any = RowSense if isinstance(innate, TableModel) else SequenceSense
        self.sense: Sense = kind(innate, Vocabulary())
        self.archive, self.judge = Archive(self.sense), self.sense.judge(innate)
        self._acquire(acquired, taught)

    def examined(self, batch: Any) -> tuple[Array, Array, Array]:
        """The items that are foreign to the innate self, their epitopes and their scores."""
        scores, evidence = self.judge(batch)
        foreign = np.flatnonzero(scores > self.sense.innate.threshold_)
        return foreign, self.sense.epitopes(batch, evidence, foreign), scores[foreign]

    def excesses(self, batch: Any) -> Array:
        """How far each item is above the threshold of the acquired self."""
        if self.acquired is None:
            return np.full(len(batch), np.inf)
        return self._judge_acquired(batch)[0] - self.acquired.threshold_

    def learn(self, lesson: Array, cells: life.Cells) -> bool:
        """From the items of these numbers and some older ones. Returns whether anything changed."""
        older = np.setdiff1d(self.taught, lesson)
        places = np.linspace(0, len(older) - 1, min(len(older), _OLDER_ITEMS), dtype=int)
        return self._learn(np.union1d(older[places], lesson), cells)

    def revise(self, cells: life.Cells) -> None:
        """Learn the same again, without what memory now knows."""
        if len(taught := self.taught):
            self._acquire(None, taught[:0])
            self._learn(taught, cells)

    def _acquire(self, detector: Any, taught: Array) -> None:
        #: `taught` has the numbers of the items that it was learnt from.
        self.acquired, self.taught = detector, taught
        self._judge_acquired = detector and self.sense.judge(detector)

    def _learn(self, numbers: Array, cells: life.Cells) -> bool:
        """Items that memory knows are left out. The result is tested against memory in turn: if it
        would tolerate an attack, it is learnt again without anything like one, or else not at
        all."""
        sense, batch = self.sense, self.archive.get(numbers)
        foreign, epitopes, _ = self.examined(batch)
        is_new, is_attack = (
            self.excesses(sense.taken(batch, foreign)) > 0,
            np.empty(len(foreign), bool),
        )
        samples = cells.samples[cells.facts[:, life.STAGE] == life.MEMORY]
        owners = np.nonzero(samples != life.NO_ITEM)[0]
        attacks = self.archive.get(samples[samples != life.NO_ITEM])
        was_foreign = self.excesses(attacks) > 0
        for is_loose in (False, True):
            life.remembered(cells, epitopes, is_loose, is_attack)
            kept = np.delete(np.arange(len(numbers)), foreign[is_attack & is_new])
            if len(kept) < _LEAST_ITEMS:
                break
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ParatopeWarning)  # of few distinct items
                detector = sense.learnt(sense.taken(batch, kept))
            is_lost = (sense.judge(detector)(attacks)[0] <= detector.threshold_) & was_foreign
            if (np.bincount(owners, is_lost) <= _MOST_LOST * np.bincount(owners)).all():
                self._acquire(detector, numbers[kept])
                return True
        return False
