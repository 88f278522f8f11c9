"""What a check keeps of the items that have passed: a random sample, and how many were distinct."""

from typing import NamedTuple, Self

import numpy as np

from paratope.detect.check.shares import DOUBT, LARGE, Share, effect, is_sure, percent
from paratope.detect.check.verdict import Change, share_change
from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.state import State, array_in, require

REPEATED = "repeated"
_COMMONEST = 3
#: A change that matters is plain in a sample of this size. Wide tables get one of fewer rows.
_MOST_ITEMS, _LEAST_ITEMS, _MOST_CELLS = 16_384, 2048, 1 << 20
_ALL = np.iinfo(np.uint64).max
#: Fewer items than this say too little of how often items repeat.
_TELLING_ITEMS = 100


class Sample:
    """The items of the least hashes, so that where batches are cut changes nothing.

    An item is a column of cells, and a fingerprint that only equal items share.
    """

    def __init__(self, width: int) -> None:
        self.items = 0
        self._size = min(max(_MOST_CELLS // width, _LEAST_ITEMS), _MOST_ITEMS)
        self._least = self._lots = self._fingerprints = np.empty(0, np.uint64)
        self._cells = np.empty((width, 0))
        self._waiting: list[tuple[Array, Array, Array]] = []
        self._lot_limit = self._least_limit = np.uint64(_ALL)

    def add(self, cells: Array, fingerprints: Array) -> None:
        places = np.arange(self.items, self.items + len(fingerprints), dtype=np.uint64)
        self._take(cells, fingerprints, scrambled(fingerprints + places), fingerprints)
        self.items += len(fingerprints)

    def merge(self, other: Self) -> None:
        other._settle()
        self._take(other._cells, other._fingerprints, other._lots, other._least)
        self.items += other.items

    def _take(self, cells: Array, fingerprints: Array, lots: Array, distinct: Array) -> None:
        drawn = np.flatnonzero(lots <= self._lot_limit)
        self._waiting.append((cells[:, drawn], fingerprints[drawn], lots[drawn]))
        self._least = np.append(self._least, distinct[distinct <= self._least_limit])
        is_full = sum(len(part[2]) for part in self._waiting) > self._size
        if is_full or len(self._waiting) > 100 or len(self._least) > 2 * _MOST_ITEMS:
            self._settle()

    def _settle(self) -> None:
        parts = zip((self._cells, self._fingerprints, self._lots), *self._waiting, strict=True)
        cells, fingerprints, lots = map(np.hstack, parts)
        kept = np.argsort(lots)[: self._size]
        self._cells, self._fingerprints, self._lots = cells[:, kept], fingerprints[kept], lots[kept]
        self._least, self._waiting = _counted(self._least)[0][:_MOST_ITEMS], []
        if len(kept) == self._size:
            self._lot_limit = self._lots[-1]
        if len(self._least) == _MOST_ITEMS:
            self._least_limit = self._least[-1]

    def cells(self, *, with_commonest: bool = True) -> Array:
        """Without it, the commonest item is left in just once."""
        self._settle()
        if with_commonest:
            return self._cells
        distinct, copies = _counted(self._fingerprints)
        is_surplus = self._fingerprints == distinct[copies.argmax()]
        is_surplus[is_surplus.argmax()] = False
        return self._cells[:, ~is_surplus]

    def commonest(self) -> Share:
        self._settle()
        return Share(_most(_counted(self._fingerprints)[1]), len(self._fingerprints))

    def surplus(self) -> Share:
        """The items that repeat an earlier one. Of many, the distinct ones are estimated to 1% from
        the least fingerprints (Bar-Yossef et al. 2002)."""
        self._settle()
        distinct = len(self._least) * _ALL / float(self._least_limit)
        return Share(max(self.items - distinct, 0), self.items)


def _counted(fingerprints: Array) -> tuple[Array, Array]:
    return np.unique(fingerprints, return_counts=True)


def _most(copies: Array) -> Array:
    return np.sort(np.append(copies, [0] * _COMMONEST))[: -_COMMONEST - 1 : -1]


class RepeatCounts(NamedTuple):
    """How often normal items repeat. It holds no fingerprint, which would confirm a guessed row."""

    items: int
    surplus: int
    #: The most items that were compared with each other.
    compared: int
    #: The copies of each of the commonest items.
    commonest: Array

    @classmethod
    def of(cls, copies: Array) -> Self:
        """From how often each distinct item occurs."""
        items = int(copies.sum())
        return cls(items, items - len(copies), items, _most(copies))

    def joined(self, other: "RepeatCounts") -> "RepeatCounts":
        if other.items < _TELLING_ITEMS <= self.items:
            return self
        return RepeatCounts(
            self.items + other.items,
            self.surplus + other.surplus,
            max(self.compared, other.compared),
            self.commonest + other.commonest,
        )

    def packed(self) -> Array:
        return np.append(self[:3], self.commonest).astype(np.int64)

    @classmethod
    def restored(cls, state: State, name: str) -> Self:
        counts = array_in(state, name, np.int64, (3 + _COMMONEST,), below=2**53)
        items, surplus, compared = counts[:3].tolist()
        require(compared and counts.max() == items, "the counts of repeats")
        return cls(items, surplus, compared, counts[3:])

    @property
    def has_common_item(self) -> bool:
        return bool(self.commonest[0] > max(0.02 * self.items, 2))

    def changes(self, sample: Sample, noun: str) -> list[Change]:
        normal, new = Share(self.commonest, self.items), sample.commonest()
        # In a few items, even one is a large share.
        if (has_grown := _has_grown(normal, new._replace(part=new.part - 1))).any():
            count = int(has_grown.argmax()) + 1
            normal, new = (
                Share(np.asarray(part)[:count].sum(), whole) for part, whole in (normal, new)
            )
            which = f"one {noun}" if count == 1 else f"{count} {noun}s"
            words = f"copies of {which} make up {new} of all {noun}s"
            return [share_change(REPEATED, "", normal, new, words)]
        # More items have more chances to repeat, but at most in proportion.
        most, new = float(self.surplus), sample.surplus()
        if sample.items > self.compared:
            most = (most + 2 * most**0.5 + 3) * sample.items / self.compared
            fewest_distinct = (self.items - self.surplus) * self.compared / self.items
            most = min(most, self.items * (1 - fewest_distinct / sample.items))
        if not _has_grown(Share(most, self.items), new):
            return []
        share = self.surplus / self.items
        text = f"{new} of the {noun}s repeat an earlier one, against {percent(share)}"
        return [Change("duplicates", "", share, float(new.value), text)]


def _has_grown(normal: Share, new: Share) -> Array:
    is_large = (new.value > normal.value) & (effect(normal, new) >= LARGE)
    return is_large & is_sure(normal, new, DOUBT / 2)
