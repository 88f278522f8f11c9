"""The normal sequences that a model keeps, and how often each of them counts."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np

from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.detect.calibration import genuine_copies
from paratope.detect.check.sequences import SequenceBaseline
from paratope.detect.sequences.coded import Coded
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.state import State, array_in, require

#: A sequence that occurs this often is never an anomaly, however large the normal data is.
SURELY_SELF = 100
#: A sequence that is 1% of the items is no dirt, if it also occurs this often.
LEAST_RECURRING = 5


@dataclass(frozen=True, eq=False)
class NormalSequences:
    """Item `i` of the normal data is the sequence ``variants.item(variant_of[i])``.

    The variants are the distinct sequences. Their order and codes depend only on their content.
    """

    variants: Sequences
    variant_of: Array

    @classmethod
    def of(cls, *batches: Sequences) -> Self:
        symbols = {symbol for batch in batches for symbol in batch.symbols()}
        alphabet = Alphabet(sorted(symbols, key=repr))
        # Big-endian, so that the bytes of sequences sort as their codes do.
        narrow = np.min_scalar_type(len(alphabet)).newbyteorder(">")
        numbers: dict[bytes, int] = defaultdict(count().__next__)
        numbered = []
        for batch in batches:
            codes = encode(alphabet.code_table(batch).astype(narrow), batch.values)
            spellings = Sequences(codes, batch.offsets).spellings()
            numbered.append(np.fromiter(map(numbers.__getitem__, spellings), np.int32, len(batch)))
        ordered = sorted(numbers)
        place = np.empty(len(ordered), np.int32)
        place[list(map(numbers.__getitem__, ordered))] = np.arange(len(ordered))
        codes = np.frombuffer(b"".join(ordered), narrow).astype(np.int32)
        lengths = np.fromiter(map(len, ordered), np.int64, len(ordered)) // narrow.itemsize
        variants = Sequences(codes, offsets_of(lengths), alphabet.symbols)
        return cls(variants, place[np.concatenate(numbered)])

    def followed_by(self, batch: Sequences) -> "NormalSequences":
        both = self.of(self.variants, batch)
        old, new = np.split(both.variant_of, [len(self.variants)])
        return NormalSequences(both.variants, np.append(old[self.variant_of], new))

    @property
    def coded(self) -> Coded:
        return Coded(self.variants.values, self.variants.offsets)

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.variants.tokens or ())

    @cached_property
    def copies(self) -> Array:
        """How often each variant counts."""
        return genuine_copies(np.bincount(self.variant_of, minlength=len(self.variants)))

    @cached_property
    def is_genuine(self) -> Array:
        """For each item, whether it is among the first `copies` of its variant."""
        is_genuine = np.ones(len(self.variant_of), bool)
        if self.copies.sum() < len(is_genuine):
            order = np.argsort(self.variant_of, kind="stable")
            ordered = self.variant_of[order]
            earlier = np.arange(len(order)) - np.searchsorted(ordered, ordered)
            is_genuine[order] = earlier < self.copies[ordered]
        return is_genuine

    @cached_property
    def recurring(self) -> int:
        """What this many items have is self, however unlike the rest it is."""
        return min(max(int(self.copies.sum()) // 100, LEAST_RECURRING), SURELY_SELF)

    @cached_property
    def baseline(self) -> SequenceBaseline:
        return SequenceBaseline.of(self.variants, np.bincount(self.variant_of))

    def state(self) -> State:
        return {
            "alphabet": self.alphabet.state(),
            "codes": self.variants.values,
            "offsets": self.variants.offsets,
            "variant_of": self.variant_of,
        }

    @classmethod
    def restored(cls, state: State) -> Self:
        symbols = Alphabet.restored(state["alphabet"]).symbols
        codes = array_in(state, "codes", np.int32, below=len(symbols))
        offsets = array_in(state, "offsets", np.int64, below=len(codes) + 1)
        require(len(offsets) > 1 and (np.diff(offsets) >= 0).all(), "the normal sequences")
        require(offsets[0] == 0 and offsets[-1] == len(codes), "the normal sequences")
        variant_of = array_in(state, "variant_of", np.int32, below=len(offsets) - 1)
        require(np.bincount(variant_of, minlength=len(offsets) - 1).all(), "the normal sequences")
        return cls(Sequences(codes, offsets, symbols), variant_of)
