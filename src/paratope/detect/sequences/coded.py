"""Sequences in the codes of a model's alphabet."""

from typing import NamedTuple

import numpy as np

from paratope.data.sequences import Sequences, encode
from paratope.runtime.arrays import Array, joined_ranges, offsets_of


class Coded(NamedTuple):
    """Sequence `i` is ``codes[offsets[i]:offsets[i + 1]]``."""

    codes: Array
    offsets: Array

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @property
    def items(self) -> int:
        return len(self.offsets) - 1

    def take(self, indices: Array) -> "Coded":
        lengths = self.offsets[indices + 1] - self.offsets[indices]
        return Coded(self.codes[joined_ranges(self.offsets[indices], lengths)], offsets_of(lengths))


def piece(sequences: Sequences, part: slice) -> Coded:
    """Still in the values of `sequences`."""
    offsets = sequences.offsets[part.start : part.stop + 1]
    return Coded(sequences.values[offsets[0] : offsets[-1]], offsets - offsets[0])


def coded(sequences: Sequences, code_table: Array, part: slice) -> Coded:
    values, offsets = piece(sequences, part)
    return Coded(encode(code_table, values), offsets)


def parts_of(offsets: Array, symbols: int = 1 << 18) -> list[slice]:
    """Runs of whole sequences with about this many symbols each; always at least one run."""
    work = offsets + 4 * np.arange(len(offsets))  # an empty sequence takes time too
    cuts = np.searchsorted(work, np.arange(symbols, work[-1], symbols)).tolist()
    ends = sorted({*cuts, len(offsets) - 1})
    return [slice(low, high) for low, high in zip([0, *ends], ends, strict=False)]
