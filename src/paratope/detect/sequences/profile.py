"""What normal sequences are like, in five views, and how far a sequence is from that."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.detect.evidence import Evidence, separation
from paratope.detect.sequences.coded import Coded, parts_of, piece
from paratope.detect.sequences.composition import Composition, coordinates_of
from paratope.detect.sequences.order import Order
from paratope.detect.sequences.scoring import SCORE, Views, room_for, score_sequences
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import parallel_map
from paratope.runtime.state import State, array_in, part_of, prefixed, require

VIEWS = ("order", "intrusion", "composition", "length", "unknown")

#: The least spread of each view, times the number of normal items. Where none of them varies in a
#: view, any change is foreign, and the more so the more items agreed.
_LEAST_SPREAD = np.array([0.5, 10.0, 0.5, 0.5, 2.0])
_LEAST_WEIGHT = 0.02
_SCRAMBLED_SYMBOLS = 50_000


@dataclass(frozen=True, eq=False)
class Profile:
    normal: Sequences
    order: Order
    composition: Composition
    evidence: Evidence

    @classmethod
    def learn(
        cls, normal: Sequences, generator: "np.random.Generator", n_jobs: int | None
    ) -> tuple[Self, Array]:
        """From distinct sequences, the profile and the score of each with itself held out."""
        batch, size = Coded(normal.values, normal.offsets), len(normal.tokens or ())
        order, by_order = Order.learn(batch, size, generator, n_jobs)
        composition, by_composition = Composition.learn(batch, size, generator, n_jobs)
        held_out = np.vstack(
            [by_order, by_composition, _held_out_length_gaps(batch), _unshared_symbols(batch, size)]
        )
        scrambled = _scrambled(batch, generator)
        weights = _weights(
            separation(by_order[0], order.measure(scrambled)[0]),
            separation(by_composition, composition.distances(scrambled)),
            float(batch.lengths.mean()),
        )
        evidence = Evidence.of(held_out, _LEAST_SPREAD / np.clip(batch.items, 100, 1000), weights)
        return cls(normal, order, composition, evidence), evidence.score(held_out)

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.normal.tokens or ())

    def score(self, sequences: Sequences, n_jobs: int | None) -> Array:
        table = self.alphabet.code_table(sequences)
        choose_engine(10 * len(sequences.values) + 60 * len(sequences))
        parts = [piece(sequences, span) for span in parts_of(sequences.offsets)]
        return np.concatenate(parallel_map(partial(self._scores, table), parts, n_jobs))

    def _scores(self, code_table: Array, part: Coded) -> Array:
        return self.judge(part._replace(codes=encode(code_table, part.codes)))[0][:, SCORE].copy()

    def judge(self, batch: Coded) -> tuple[Array, Array]:
        """See `score_sequences`."""
        batch, results, surprise = room_for(batch)
        score_sequences(self.views, batch, results, surprise)
        return results, surprise

    @cached_property
    def views(self) -> Views:
        order, composition = self.order, self.composition
        return Views(
            *(order.trie.slots, order.follower.summaries, order.costs),
            *(order.trie.max_depth, order.drift, coordinates_of(len(self.alphabet))),
            *(composition.columns, composition.squares),
            *(np.sort(self.normal.lengths), self.evidence.scales),
        )

    def state(self) -> State:
        return (
            prefixed("order", self.order.state())
            | prefixed("evidence", self.evidence.state())
            | {"prototypes": self.composition.prototypes}
        )

    @classmethod
    def restored(cls, state: State, normal: Sequences) -> Self:
        size = len(normal.tokens or ())
        prototypes = array_in(state, "prototypes", np.int64, below=len(normal))
        require(0 < len(prototypes) <= 1 << 16, "the number of prototypes")
        return cls(
            normal,
            Order.restored(part_of(state, "order"), size),
            Composition.of(Coded(normal.values, normal.offsets), prototypes, size),
            Evidence.restored(part_of(state, "evidence"), len(VIEWS)),
        )


def _weights(order: float, composition: float, mean_length: float) -> Array:
    """A view weighs what it can tell: self from the same symbols, drawn in no order."""
    tells = np.maximum(np.maximum([order, composition], 0) ** 4, _LEAST_WEIGHT)
    tells /= tells.max()
    # In a short item, the worst stretch only repeats what the whole says, with more noise.
    intrusion = min(max((mean_length / 100) ** 2, _LEAST_WEIGHT), 1.0)
    return np.array([tells[0], intrusion, tells[1], _LEAST_WEIGHT, _LEAST_WEIGHT])


def _scrambled(normal: Coded, generator: "np.random.Generator") -> Coded:
    lengths = generator.choice(normal.lengths, 500)
    lengths = lengths[: 1 + np.searchsorted(np.cumsum(lengths), _SCRAMBLED_SYMBOLS)]
    return Coded(generator.choice(normal.codes, lengths.sum()), offsets_of(lengths))


def _held_out_length_gaps(normal: Coded) -> Array:
    order = np.argsort(normal.lengths, kind="stable")
    steps = np.diff(np.log1p(normal.lengths[order]))
    gaps = np.zeros(normal.items)
    if len(steps):
        gaps[order] = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    return gaps


def _unshared_symbols(normal: Coded, alphabet_size: int) -> Array:
    """Whether each sequence has a symbol that no other has."""
    owners = np.repeat(np.arange(normal.items, dtype=np.int32), normal.lengths)
    some_owner = np.zeros(alphabet_size, np.int32)
    some_owner[normal.codes] = owners
    is_unshared = np.full(alphabet_size, normal.items > 1)
    is_unshared[normal.codes[some_owner[normal.codes] != owners]] = False
    return _holds(normal, is_unshared[normal.codes])


def _holds(batch: Coded, marked: Array) -> Array:
    """Whether each sequence has a marked symbol."""
    return np.diff(np.searchsorted(np.flatnonzero(marked), batch.offsets)) > 0
