"""Sequences, of letters or of tokens alike, as the numbers of their symbols."""

import math
from typing import Any

import numpy as np

from paratope.data.sequences import Alphabet, Sequences
from paratope.detect.sequences.coded import Coded, parts_of
from paratope.detect.sequences.model import SequenceModel
from paratope.detect.sequences.scoring import SCORE, room_for, score_sequences
from paratope.online.senses import Sense
from paratope.online.vocabulary import Lookup, Vocabulary, mark_of
from paratope.runtime.arrays import Array, offsets_of, scrambled
from paratope.runtime.errors import InputError
from paratope.runtime.kernels import kernel
from paratope.runtime.state import State, array_in, require

_SIZE = 512
#: The weight of a pair that self has, which decides only where nothing in the order is foreign.
_LEAST_WEIGHT = 0.02


class SequenceSense(Sense):
    epitope_size = _SIZE

    def __init__(self, innate: SequenceModel, vocabulary: Vocabulary) -> None:
        if innate._windows:
            raise InputError("a monitor takes the default SequenceDetector, without n and r")
        super().__init__(innate, vocabulary)
        self._marks = Lookup(vocabulary, mark_of, np.uint64)
        self._item_type = str if innate.letters_ else list

    def packed(self, items: Any) -> Sequences:
        vocabulary = self.vocabulary
        if type(items) is list and len(items) == 1 and type(item := items[0]) is self._item_type:
            try:
                numbers = np.fromiter(map(vocabulary.get, item), np.int32, len(item))
                return Sequences(numbers, np.array((0, len(item))), vocabulary.symbols)
            except TypeError:  # a new symbol, or something that cannot be one
                pass
        return self._renumbered(self.innate.scorer().checked(items))

    def unpacked(self, batch: Sequences) -> Any:
        items: Any = map(batch.item, range(len(batch)))
        return ["".join(map(str, item)) for item in items] if self.innate.letters_ else list(items)

    def parts(self, batch: Sequences) -> list[slice]:
        return parts_of(batch.offsets + 16 * np.arange(len(batch) + 1), 1 << 16)

    def taken(self, batch: Sequences, indices: Array) -> Sequences:
        return batch.take(indices)

    def joined(self, batches: list[Sequences]) -> Sequences:
        values = np.concatenate([np.empty(0, np.int32), *(batch.values for batch in batches)])
        offsets = np.concatenate([[0], *(batch.offsets for batch in batches)])
        starts = np.cumsum([0, *(len(batch.offsets) for batch in batches)])[:-1]
        lengths = np.delete(np.diff(offsets), starts)
        return Sequences(values, offsets_of(lengths), self.vocabulary.symbols)

    def judge(self, detector: SequenceModel) -> Any:
        profile = detector._profile
        codes = Lookup(self.vocabulary, profile.alphabet.code_of, np.int32).array
        run = score_sequences.for_types_of(
            profile.views, *room_for(Coded(codes()[:0], np.zeros(1, np.int64)))
        )

        def judge(batch: Sequences) -> tuple[Array, Array]:
            coded, results, surprise = room_for(Coded(codes().take(batch.values), batch.offsets))
            run(profile.views, coded, results, surprise)
            return results[:, SCORE], surprise

        return judge

    def epitopes(self, batch: Sequences, evidence: Array, indices: Array) -> Array:
        """The pairs of adjacent symbols, each as heavy as its surprise, hashed to a unit vector."""
        epitopes = np.zeros((len(indices), _SIZE), np.float32)
        _hash_pairs(
            batch.values,
            batch.offsets,
            evidence,
            self.innate._profile.order.drift,
            self._marks.array(),
            indices,
            epitopes,
        )
        return epitopes

    def learnt(self, batch: Sequences) -> SequenceModel:
        return SequenceModel(false_alarm_rate=self.innate.false_alarm_rate, n_jobs=1).fit(batch)

    def state_of(self, batch: Sequences) -> State:
        own = Vocabulary()
        codes = _renumbered(batch, own).values
        return {"codes": codes, "lengths": batch.lengths, "symbols": Alphabet(own.symbols).state()}

    def restored(self, state: State) -> Sequences:
        codes = array_in(state, "codes", np.int32, below=len(state["symbols"]))
        offsets = offsets_of(array_in(state, "lengths", np.int64, below=len(codes) + 1))
        require(offsets[-1] == len(codes), "the kept sequences")
        return self._renumbered(Sequences(codes, offsets, state["symbols"]))

    def _renumbered(self, sequences: Sequences) -> Sequences:
        return _renumbered(sequences, self.vocabulary)


def _renumbered(sequences: Sequences, vocabulary: Vocabulary) -> Sequences:
    used = np.flatnonzero(np.bincount(sequences.values))
    numbers = np.zeros(used.max(initial=0) + 1, np.int32)
    numbers[used] = [vocabulary[symbol] for symbol in sequences.symbols()]
    return Sequences(numbers.take(sequences.values), sequences.offsets.copy(), vocabulary.symbols)


@kernel
def _hash_pairs(
    values: Array,
    offsets: Array,
    surprise: Array,
    usual: float,
    marks: Array,
    items: Array,
    epitopes: Array,
) -> None:
    for row in range(len(items)):
        item, before = items[row], np.uint64(0)
        for position in range(offsets[item], offsets[item + 1] + 1):
            mark = marks[values[position]] if position < offsets[item + 1] else np.uint64(0)
            pair = scrambled(mark + (before >> np.uint64(1)) + np.uint64(1))
            weight = (
                math.sqrt(max(np.float64(surprise[position + item]) - usual, 0.0)) + _LEAST_WEIGHT
            )
            sign = 1.0 if pair >> np.uint64(63) else -1.0
            epitopes[row, int(pair % np.uint64(_SIZE))] += np.float32(sign * weight)
            before = mark
        square = 1e-30
        for axis in range(_SIZE):
            square += np.float64(epitopes[row, axis]) * np.float64(epitopes[row, axis])
        factor = np.float32(1 / math.sqrt(square))
        for axis in range(_SIZE):
            epitopes[row, axis] *= factor
