"""The sequence detector as a monitor uses it: with epitopes, and quick on one sequence."""

import math
import struct
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.data.vocabulary import hash_of, hashes_of
from paratope.detect.scorer import Packed, SingleScorer, StreamBatch, StreamScorer
from paratope.detect.sequences.coded import Coded
from paratope.detect.sequences.explain import SequenceExplanation
from paratope.detect.sequences.scorer import ScoredSequences, SequenceScorer
from paratope.detect.sequences.scoring import SCORE, USUAL_LENGTH, Views, room_for, score_sequences
from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.errors import InputError, remarks
from paratope.runtime.kernels import helper, kernel
from paratope.runtime.repeating import Repeating

_EPITOPE_SIZE = 512
#: The weight of an unsurprising pair, which decides only where nothing in the order is foreign.
_LEAST_WEIGHT = 0.02
#: A symbol's code and its hash.
_ENTRY = struct.Struct("II")


class StreamedSequences(ScoredSequences, StreamBatch[SequenceExplanation]):
    #: Of each symbol and of each sequence's end, in nats.
    surprise: Array

    def epitopes(self, indices: Array) -> Array:
        """The pairs of adjacent symbols, each as heavy as its surprise, hashed to a unit vector."""
        values, offsets = self._sequences.values, self._sequences.offsets
        tokens, usual = self._sequences.tokens, self._profile.order.drift
        hashes = values.astype(np.uint64) if tokens is None else hashes_of(tokens).take(values)
        epitopes = np.empty((len(indices), _EPITOPE_SIZE), np.float32)
        _fill_epitopes(hashes, offsets, self.surprise, usual, indices, epitopes)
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

    def single(self) -> "SingleSequenceScorer":
        return SingleSequenceScorer(self._scorer)

    def pack(self, items: object) -> Sequences:
        sequences, letters = self._scorer.checked(items), self._scorer.letters
        if type(items) is list and letters == (sequences.tokens is None):
            return sequences  # packing has copied them already
        return sequences.copied(as_letters=letters)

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


class _Entries(dict[Hashable, bytes]):
    """The `_ENTRY` of each token. Only those of known tokens are stored, so it stays bounded."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet

    def __missing__(self, token: Hashable) -> bytes:
        code = self._alphabet.code_of(token)
        entry = _ENTRY.pack(code, hash_of(token))
        if code < len(self._alphabet):
            self[token] = entry
        return entry


class SingleSequenceScorer(SingleScorer):
    """A sequence is kept as a string, or as a tuple of tokens."""

    def __init__(self, scorer: SequenceScorer) -> None:
        self._scorer, self._alphabet = scorer, scorer.profile.alphabet
        self._entry_of = _Entries(self._alphabet).__getitem__
        self._type = str if scorer.letters else list
        self._has_numbers = any(type(symbol) is int for symbol in self._alphabet.symbols)
        self._length, self._room = np.zeros(1, np.int64), -1
        self.epitope = np.zeros((1, _EPITOPE_SIZE), np.float32)

    def checked(self, items: object) -> str | tuple[Hashable, ...] | None:
        if type(items) is not list or len(items) != 1 or type(item := items[0]) is not self._type:
            return None
        if isinstance(item, str):
            return item
        if self._has_numbers:
            return tuple(item) if {int}.issuperset(map(type, item)) else None
        try:
            "".join(item)  # the quickest check that all are strings
        except TypeError:
            return None
        return tuple(item)

    def score(self, item: str | tuple[Hashable, ...]) -> float:
        length = self._length[0] = len(item)
        if length > self._room:
            self._start(2 * length + 100)
        if isinstance(item, str):
            letters = np.frombuffer(item.encode("utf-32-le", "surrogatepass"), np.uint32)
            self._entries[:length, 0] = encode(self._alphabet.by_code_point, letters)
            self._entries[:length, 1] = letters
        else:
            self._buffer[: _ENTRY.size * length] = b"".join(map(self._entry_of, item))
        return self._scores.step()

    def packed(self, items: list[str | tuple[Hashable, ...]]) -> Sequences:
        return Sequences.of(items)

    def _start(self, room: int) -> None:
        self._room, self._buffer = room, memoryview(bytearray(_ENTRY.size * room))
        self._entries = np.frombuffer(self._buffer, np.uint32).reshape(room, 2)
        views, threshold = self._scorer.profile.views, float(self._scorer.threshold)
        self._scores = Repeating(
            _score_each, views, threshold, self._entries, self._length, self.epitope
        )


@kernel
def _score_each(
    is_running: Array, views: Views, threshold: float, entries: Array, length: Array, epitope: Array
) -> Iterator[float]:
    """At each step, the score of the sequence that the first `length` of the `entries` hold."""
    codes, hashes = np.empty(len(entries), np.int32), np.empty(len(entries), np.uint64)
    offsets, surprise = np.empty(2, np.int64), np.empty(len(entries) + 1, np.float32)
    result = np.empty((1, USUAL_LENGTH + 1))
    while is_running[0]:
        offsets[0], offsets[1] = 0, length[0]
        for place in range(length[0]):
            codes[place], hashes[place] = entries[place, 0], entries[place, 1]
        score_sequences(views, Coded(codes[: length[0]], offsets), result, surprise)
        if result[0, SCORE] > threshold:
            _fill_epitope(hashes[: length[0]], surprise, views.drift, epitope[0])
        yield result[0, SCORE]


@kernel
def _fill_epitopes(
    hashes: Array, offsets: Array, surprise: Array, usual: float, items: Array, epitopes: Array
) -> None:
    for row in range(len(items)):
        start, stop = offsets[items[row]], offsets[items[row] + 1]
        _fill_epitope(hashes[start:stop], surprise[start + items[row] :], usual, epitopes[row])


@helper
def _fill_epitope(hashes: Array, surprise: Array, usual: float, epitope: Array) -> None:
    for axis in range(_EPITOPE_SIZE):
        epitope[axis] = 0
    before, square = np.uint64(0), 0.0
    for place in range(len(hashes) + 1):
        symbol = hashes[place] if place < len(hashes) else np.uint64(0)
        pair = scrambled(symbol + (before << np.uint64(32)) + np.uint64(1))
        excess = max(np.float64(surprise[place]) - usual, 0.0)
        weight = np.float32(math.sqrt(excess) + _LEAST_WEIGHT)
        axis = int(pair % np.uint64(_EPITOPE_SIZE))
        square -= np.float64(epitope[axis]) ** 2
        epitope[axis] += weight if pair >> np.uint64(63) else -weight
        square += np.float64(epitope[axis]) ** 2
        before = symbol
    factor = np.float32(1 / math.sqrt(max(square, 1e-30)))
    for axis in range(_EPITOPE_SIZE):
        epitope[axis] *= factor
