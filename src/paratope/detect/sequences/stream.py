"""The sequence detector as a monitor uses it: quick on one sequence, and with epitopes."""

import math
from collections.abc import Callable

import numpy as np

from paratope.data.sequences import Sequences, encode
from paratope.data.vocabulary import hashes_of
from paratope.detect.scorer import Packed, StreamBatch, StreamScorer
from paratope.detect.sequences.coded import Coded
from paratope.detect.sequences.explain import SequenceExplanation
from paratope.detect.sequences.scorer import ScoredSequences, SequenceScorer
from paratope.detect.sequences.scoring import SCORE, room_for, score_sequences
from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.errors import InputError, remarks
from paratope.runtime.kernels import kernel

_EPITOPE_SIZE = 512
#: The weight of a pair that self has, which decides only where nothing in the order is foreign.
_LEAST_WEIGHT = 0.02


class StreamedSequences(ScoredSequences, StreamBatch[SequenceExplanation]):
    #: Of each symbol and of each sequence's end, in nats.
    surprise: Array

    def epitopes(self, indices: Array) -> Array:
        """The pairs of adjacent symbols, each as heavy as its surprise, hashed to a unit vector."""
        values, offsets = self._sequences.values, self._sequences.offsets
        tokens, usual = self._sequences.tokens, self._profile.order.drift
        hashes = values.astype(np.uint64) if tokens is None else hashes_of(tokens).take(values)
        epitopes = np.zeros((len(indices), _EPITOPE_SIZE), np.float32)
        _hash_pairs(hashes, offsets, self.surprise, usual, indices, epitopes)
        return epitopes


class SequenceStreamScorer(StreamScorer[SequenceExplanation]):
    epitope_size = _EPITOPE_SIZE

    def __init__(self, scorer: SequenceScorer, learn: Callable[[Sequences], SequenceScorer]):
        if scorer.windows:
            raise InputError("a monitor takes the default SequenceDetector, without n and r")
        if scorer.habits:
            remarks.info("a monitor judges the order of events, but not their times or resources")
        self._scorer, self._learn, self.threshold = scorer, learn, scorer.threshold
        nothing = room_for(Coded(np.empty(0, np.int32), np.zeros(1, np.int64)))
        self._score = score_sequences.for_types_of(scorer.profile.views, *nothing)

    def pack(self, items: object) -> Sequences:
        letters = self._scorer.letters
        if type(items) is list and len(items) == 1 and (one := Sequences.of_one(items[0], letters)):
            return one
        return self._scorer.checked(items).copied(as_letters=letters)

    def score(self, items: object) -> StreamedSequences:
        sequences, profile = Sequences.of(items), self._scorer.profile
        if len(sequences.tokens or ()) > len(sequences.values):  # a small part of a large batch
            sequences = sequences.followed_by([])
        codes = encode(profile.alphabet.code_table(sequences), sequences.values)
        coded, results, surprise = room_for(Coded(codes, sequences.offsets))
        self._score(profile.views, coded, results, surprise)
        batch = StreamedSequences(self._scorer, sequences, results[:, SCORE])
        batch.surprise = surprise
        return batch

    def relearnt(self, items: Packed) -> "SequenceStreamScorer":
        return SequenceStreamScorer(self._learn(Sequences.of(items)), self._learn)


@kernel
def _hash_pairs(
    hashes: Array, offsets: Array, surprise: Array, usual: float, items: Array, epitopes: Array
) -> None:
    for row in range(len(items)):
        item, before = items[row], np.uint64(0)
        for position in range(offsets[item], offsets[item + 1] + 1):
            symbol = hashes[position] if position < offsets[item + 1] else np.uint64(0)
            pair = scrambled(symbol + (before << np.uint64(32)) + np.uint64(1))
            excess = max(np.float64(surprise[position + item]) - usual, 0.0)
            weight = np.float32(math.sqrt(excess) + _LEAST_WEIGHT)
            axis = int(pair % np.uint64(_EPITOPE_SIZE))
            epitopes[row, axis] += weight if pair >> np.uint64(63) else -weight
            before = symbol
        square = 1e-30
        for axis in range(_EPITOPE_SIZE):
            square += np.float64(epitopes[row, axis]) * np.float64(epitopes[row, axis])
        factor = np.float32(1 / math.sqrt(square))
        for axis in range(_EPITOPE_SIZE):
            epitopes[row, axis] *= factor
