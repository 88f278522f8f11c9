"""What a sample of normal rows is like, in the form that the scoring kernel reads."""

from typing import NamedTuple

import numpy as np

from paratope.data.encoding import Schema
from paratope.data.frames import TEXT
from paratope.detect.tables.census import (
    BINS_PER_UNIT,
    NUMBER_BINS,
    bin_starts,
    count_bins,
)
from paratope.detect.tables.contexts import Contexts
from paratope.detect.tables.prototypes import Prototypes
from paratope.detect.tables.scales import Scales
from paratope.detect.tables.whitening import LinearMap, learn_regressions, learn_whitening
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper
from paratope.runtime.state import State, array_in, part_of

#: The columns of `Profile.rarity`.
TAIL, DENSITY = range(2)
_PLACED_ROWS = 8192
_SMOOTHED_BINS = 5


class RowSample(NamedTuple):
    """Shuffled rows to learn from.

    All count for the rarity of cells, so that leaving out the far end of a tail does not make the
    rest of it foreign. Distances are learnt from the rows at the `distinct` places, which are no
    suspects, so that one common row does not take all prototypes.
    """

    matrix: Array
    is_learnt: Array
    distinct: Array
    #: The rows of the final profile. Those of the folds shrink as it does, to be on its scale.
    final_rows: int


class TableProfile(NamedTuple):
    scales: Scales
    #: For each bin, the surprise of a cell that is so far out, and of one that lies just there.
    rarity: Array
    contexts: Contexts
    plain: Prototypes
    whitening: LinearMap
    whitened: Prototypes
    #: See `learn_regressions`.
    weights: LinearMap
    offsets: Array

    @classmethod
    def learn(
        cls, schema: Schema, sample: RowSample, pairs: Array, prototypes: int
    ) -> "TableProfile":
        matrix, distinct = sample.matrix, sample.distinct[:_PLACED_ROWS]
        scales = Scales.learn(schema, matrix[:, distinct])
        plain, compressed = scales.place(matrix)
        rarity = _rarity(schema, matrix, compressed[scales.category < 0])
        contexts = Contexts.learn(pairs, matrix, compressed, sample.is_learnt, scales)
        plain, compressed = plain[:, distinct], compressed[:, distinct]
        if np.isnan(plain).any():
            donors = Prototypes.learn(np.nan_to_num(plain), prototypes // 4).points
            plain, compressed = scales.place(matrix[:, distinct], donors)
        whitening = learn_whitening(compressed, sample.final_rows)
        return cls(
            scales,
            rarity,
            contexts,
            Prototypes.learn(plain, prototypes),
            whitening,
            Prototypes.learn(whitening.of(compressed), prototypes),
            *learn_regressions(compressed, np.flatnonzero(scales.category < 0), sample.final_rows),
        )

    @classmethod
    def restored(cls, state: State, schema: Schema) -> "TableProfile":
        scales = Scales.restored(part_of(state, "scales"), schema)
        axes, numbers = len(scales.column), int((scales.category < 0).sum())
        return cls(
            scales,
            array_in(state, "rarity", np.float64, (bin_starts(schema)[-1], 2)),
            Contexts.restored(part_of(state, "contexts"), scales),
            Prototypes.restored(part_of(state, "plain"), axes),
            LinearMap.restored(part_of(state, "whitening"), axes, axes),
            Prototypes.restored(part_of(state, "whitened"), axes),
            LinearMap.restored(part_of(state, "weights"), numbers, axes),
            array_in(state, "offsets", np.float32, (numbers,)),
        )


@helper
def number_bins(compressed: Array) -> Array:
    """Counted from the column's bin for missing cells. The fraction is to be dropped."""
    place = compressed * np.float64(BINS_PER_UNIT) + (NUMBER_BINS / 2 + 1.5)
    return np.fmin(np.fmax(place, 1.0), NUMBER_BINS)


def _rarity(schema: Schema, matrix: Array, numbers: Array) -> Array:
    """A category is as rare as its share in both senses."""
    counts = np.repeat(count_bins(schema, matrix)[:, None], 2, axis=1)
    is_number = [column.kind != TEXT for column in schema.columns]
    for start, values in zip(bin_starts(schema)[:-1][is_number], numbers, strict=True):
        bins = number_bins(values[~np.isnan(values)]).astype(np.int64)
        found = np.bincount(bins - 1, minlength=NUMBER_BINS)
        own = counts[start + 1 :][:NUMBER_BINS]
        own[:, TAIL] = np.minimum(np.cumsum(found), np.cumsum(found[::-1])[::-1])
        own[:, DENSITY] = np.convolve(found, np.ones(_SMOOTHED_BINS, int), "same")
    return -np.log((counts + 1) / (matrix.shape[1] + 1))
