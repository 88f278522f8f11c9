"""What normal sequences are like, in six views, and how far a sequence is from that."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.detect.evidence import Evidence
from paratope.detect.sequences.coded import Coded, parts_of, piece
from paratope.detect.sequences.composition import Composition, coordinates_of
from paratope.detect.sequences.normal import NormalSequences
from paratope.detect.sequences.order import Order
from paratope.detect.sequences.scoring import SCORE, VIEWS, Views, room_for, score_sequences
from paratope.detect.sequences.steps import Steps
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import parallel_map
from paratope.runtime.state import State, array_in, part_of, prefixed, require


@dataclass(frozen=True, eq=False)
class Profile:
    #: It includes the items that were not learnt.
    normal: NormalSequences
    order: Order
    composition: Composition
    steps: Steps
    #: The lengths that learnt items have, sorted.
    lengths: Array
    evidence: Evidence

    @property
    def alphabet(self) -> Alphabet:
        return self.normal.alphabet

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
            routes=order.trie.routes,
            edges=order.trie.edges,
            facts=order.facts,
            depth=order.trie.max_depth,
            drift=order.drift,
            coordinates=coordinates_of(len(self.alphabet)),
            prototypes=composition.columns,
            squares=composition.squares,
            lengths=self.lengths,
            is_unknown=order.is_unknown,
            rules=self.steps.rules,
            evidence=self.evidence.scales,
        )

    def state(self) -> State:
        state: State = {"lengths": self.lengths}
        for name in ("normal", "order", "composition", "steps", "evidence"):
            state |= prefixed(name, getattr(self, name).state())
        return state

    @classmethod
    def restored(cls, state: State) -> Self:
        normal = NormalSequences.restored(part_of(state, "normal"))
        size, lengths = len(normal.alphabet), array_in(state, "lengths", np.int64, below=2**31)
        require(len(lengths), "the normal lengths")
        return cls(
            normal,
            Order.restored(part_of(state, "order"), size),
            Composition.restored(part_of(state, "composition"), normal.coded, size),
            Steps.restored(part_of(state, "steps"), size),
            lengths,
            Evidence.restored(part_of(state, "evidence"), len(VIEWS)),
        )
