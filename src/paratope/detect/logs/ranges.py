"""The range of the numbers at each place of each template."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paratope.data.templates.hashing import HashTable, places_in, table_of
from paratope.runtime.arrays import Array, offsets_of, scrambled
from paratope.runtime.state import State, array_in

#: A number is odd if it is so many times the normal greatest, or so many times below the least.
FAR = 10
#: A place has a range once it has held so many numbers, and a lower end once it has held more.
_FEW, _MANY = 5, 20
#: Numbers that rise on this share of their changes are a counter, which has no range.
_RISING = 0.8


def places_of(templates: Array, numbers: Array) -> Array:
    """A hash of each number's template, the word before it, and its rank after that word."""
    keys = numbers["after"] + (templates << 40) + (numbers["rank"].astype(np.int64) << 32)
    return scrambled(keys.astype(np.uint64))


@dataclass(frozen=True, eq=False)
class Ranges:
    #: The ends are rounded outwards to one digit, and so are no values of the log.
    places: Array
    lows: Array
    highs: Array

    @classmethod
    def of(cls, places: Array, values: Array, trimmed: float) -> "Ranges":
        """`values` are in the order of the log. A share of each place's extremes is `trimmed`."""
        order = np.argsort(places, kind="stable")
        places, values = places[order], values[order]
        known, owners, counts = np.unique(places, return_inverse=True, return_counts=True)
        steps = np.diff(values, prepend=0) * (np.diff(owners, prepend=-1) == 0)
        rises, changes = (np.bincount(owners, each, len(known)) for each in (steps > 0, steps != 0))
        is_kept = (counts >= _FEW) & ((changes < _FEW - 1) | (rises < _RISING * changes))
        starts = offsets_of(counts)[:-1]
        if trimmed:
            cut = np.where(counts >= _FEW, np.ceil(trimmed * counts).astype(int), 0)
            values = values[np.lexsort((values, owners))]
            lows, highs = values[starts + cut], values[starts + counts - 1 - cut]
        else:
            lows, highs = (ends.reduceat(values, starts) for ends in (np.minimum, np.maximum))
        # Where the normal numbers span a wide range, a small one means nothing.
        lows = np.where((counts >= _MANY) & (highs <= FAR * lows) & (lows >= FAR), lows, 0)
        highs = np.where(highs > 0, highs, 1)
        return cls(
            known[is_kept], _rounded(lows[is_kept], np.floor), _rounded(highs[is_kept], np.ceil)
        )

    def outside(self, places: Array, values: Array) -> tuple[Array, Array]:
        """The indices of the odd numbers, and the end of its range that each has passed."""
        known = places_in(self._table, places)
        lows, highs = np.append(self.lows, 0)[known], np.append(self.highs, np.inf)[known]
        odd = np.flatnonzero((values > FAR * highs) | (FAR * values < lows))
        return odd, np.where(values[odd] > highs[odd], highs[odd], lows[odd])

    @cached_property
    def _table(self) -> HashTable:
        return table_of(self.places)[0]

    def state(self) -> State:
        return {"places": self.places, "lows": self.lows, "highs": self.highs}

    @classmethod
    def restored(cls, state: State) -> "Ranges":
        places = array_in(state, "places", np.uint64)
        ends = (array_in(state, name, np.float64, places.shape) for name in ("lows", "highs"))
        return cls(places, *ends)


def _rounded(values: Array, towards: np.ufunc) -> Array:
    unit = 10 ** np.floor(np.log10(np.where(values > 0, values, 1)))
    return towards((values / unit).round(9)) * unit
