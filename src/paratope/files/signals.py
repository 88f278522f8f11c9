"""The danger signals that come with the items of a stream."""

import math

import numpy as np

from paratope.data.frames import NUMBER, as_float
from paratope.files.items import Batch, Items
from paratope.files.text import Source
from paratope.runtime.arrays import Array
from paratope.runtime.errors import remarks


class Signals:
    def __init__(self, column: str | None) -> None:
        self.column = column
        #: How many were there but could not be used.
        self.bad = 0

    def of(self, batch: Batch[Items], source: Source) -> Array:
        """From the labels of the batch. A signal that is missing or in doubt is NaN."""
        cells = batch.labels or [""] * len(batch)
        read = {cell: _signal(cell) for cell in set(cells)}
        for cell, line in zip(cells, batch.lines, strict=True) if None in read.values() else ():
            self.bad += read[cell] is None
            if read[cell] is None and self.bad.bit_count() == 1:  # the 1st, 2nd, 4th and so on
                remarks.warning(
                    "%s, line %d: the danger %.40r is not from 0 to 1, so it counts as no signal",
                    *(source.name, line, cell),
                )
        signals = np.array(list(map(read.get, cells)), float)
        return np.where(batch.lines == source.cut_line, np.nan, signals)  # 0.9, cut, would be 0


def _signal(cell: str) -> float | None:
    try:
        signal = as_float(cell.replace(",", "."), NUMBER)
    except ValueError:
        return None
    return signal if 0 <= signal <= 1 or math.isnan(signal) else None
