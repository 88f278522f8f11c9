"""Checks a whole set of sequences: their symbols, their lengths, and how often they repeat."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.data.vocabulary import hashes_of
from paratope.detect.base import Detector, Explanation
from paratope.detect.check.categories import Newcomers, listed, quoted, vanished_and_moved
from paratope.detect.check.numbers import Comparison, Distribution
from paratope.detect.check.sample import REPEATED, RepeatCounts, Sample
from paratope.detect.check.shares import DOUBT, Share, differs
from paratope.detect.check.verdict import Change, Checker, share_change
from paratope.detect.scorer import ScoredBatch
from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.errors import counted
from paratope.runtime.kernels import choose_engine, kernel


class _Census(NamedTuple):
    #: For each value of a batch: the items that have it, and the sum of its shares in them.
    holders: Array
    shares: Array
    #: For each item.
    is_marked: Array
    fingerprints: Array


@kernel
def _count(
    values: Array, offsets: Array, copies: Array, hashes: Array, marks: Array, census: _Census
) -> None:
    last_holder = np.full(len(hashes), -1)
    for item in range(len(copies)):
        word, share = np.uint64(1), copies[item] / max(offsets[item + 1] - offsets[item], 1)
        for place in range(offsets[item], offsets[item + 1]):
            value = int(values[place])
            word = (word ^ word >> np.uint64(32) ^ hashes[value]) * np.uint64(0x9E3779B97F4A7C15)
            census.shares[value] += share
            if last_holder[value] != item:
                last_holder[value] = item
                census.holders[value] += copies[item]
                census.is_marked[item] |= marks[value]
        census.fingerprints[item] = word


def _census(sequences: Sequences, copies: Array, marks: Array) -> _Census:
    """An item is marked if it has one of the values that `marks` picks."""
    tokens, items, size = sequences.tokens, len(sequences), len(marks)
    hashes = np.arange(size, dtype=np.uint64) if tokens is None else hashes_of(tokens)
    census = _Census(
        np.zeros(size, np.int64), np.zeros(size), np.zeros(items, bool), np.empty(items, np.uint64)
    )
    choose_engine(2 * len(sequences.values))
    # One type of values spares compiling for each.
    _count(sequences.values.astype(np.int32), sequences.offsets, copies, hashes, marks, census)
    return census


class SequenceBaseline(NamedTuple):
    """It is derived from the sequences that a model holds anyway, and so is not saved."""

    alphabet: Alphabet
    holders: Array
    shares: Array
    #: The items with a symbol that no other has, which are as likely as one with a new symbol.
    loners: int
    lengths: Distribution
    repeats: RepeatCounts

    @classmethod
    def of(cls, variants: Sequences, copies: Array) -> Self:
        """From distinct sequences of tokens, and how often each occurs."""
        alphabet = Alphabet(variants.tokens or ())
        holders, shares, *_ = _census(variants, copies, np.zeros(len(alphabet), bool))
        is_own = holders == 1
        loners = int(_census(variants, copies, is_own).is_marked.sum()) if is_own.any() else 0
        lengths = Distribution.of(np.repeat(variants.lengths, copies).astype(np.float64))
        return cls(alphabet, holders, shares, loners, lengths, RepeatCounts.of(copies))


class SequenceChecker(Checker):
    def __init__(self, detector: Detector, baseline: SequenceBaseline) -> None:
        super().__init__(detector, baseline.repeats.items)
        self._baseline, self._sample, self._newcomers = baseline, Sample(1), Newcomers()
        #: The holders and the shares of each known symbol.
        self._sums = np.zeros((2, len(baseline.alphabet)))
        self._with_newcomers = 0

    def add(self, items: object, scored: ScoredBatch[Explanation]) -> None:
        super().add(items, scored)
        sequences, alphabet = Sequences.of(items), self._baseline.alphabet
        tokens = sequences.tokens
        size = int(sequences.values.max(initial=0)) + 1 if tokens is None else len(tokens)
        codes = encode(alphabet.code_table(sequences), np.arange(size)) if size else np.arange(0)
        is_new = codes == len(alphabet)
        census = _census(sequences, np.ones(len(sequences), np.int64), is_new)
        for sums, found in zip(self._sums, (census.holders, census.shares), strict=True):
            sums += np.bincount(codes, found, len(alphabet) + 1)[:-1]
        spell = chr if tokens is None else tokens.__getitem__
        newcomers = np.flatnonzero(is_new & (census.holders > 0)).tolist()
        self._newcomers.add({str(spell(each)): int(census.holders[each]) for each in newcomers})
        self._with_newcomers += int(census.is_marked.sum())
        self._sample.add(sequences.lengths[None], scrambled(census.fingerprints))

    def merge(self, other: Self) -> None:
        super().merge(other)
        self._sample.merge(other._sample)
        self._newcomers.add(other._newcomers.counts)
        self._sums += other._sums
        self._with_newcomers += other._with_newcomers

    def _changes(self) -> list[Change]:
        changes = self._baseline.repeats.changes(self._sample, "sequence")
        # One repeated sequence would move every length and symbol.
        if not any(change.kind == REPEATED for change in changes):
            lengths = Comparison(self._baseline.lengths, self._sample.cells()[0])
            changes += [
                *lengths.shift("length", DOUBT / 2, "the sequences"),
                *self._symbol_changes(),
            ]
        return changes + super()._changes()

    def _symbol_changes(self) -> Iterator[Change]:
        normal, doubt = self._baseline, DOUBT / 3

        def shares(old: Array | float, new: Array | float) -> tuple[Share, Share]:
            return Share(old, normal.repeats.items), Share(new, self.items)

        old, new = shares(normal.loners, self._with_newcomers)
        if new.value > old.value and differs(old, new, doubt):
            words = f"new symbols ({self._newcomers}) are in {new} of the sequences"
            yield share_change("new", self._newcomers.commonest[0], old, new, words)
        symbols, whole = normal.alphabet.symbols, "is in {} of the sequences"
        sums = normal.holders, self._sums[0]
        vanished, moved = vanished_and_moved(*shares(*sums), doubt)
        if vanished:
            names = [symbols[code] for code in vanished]
            old, new = shares(sums[0][vanished[0]], 0)
            others = f", and so is {listed(names[1:])}" if names[1:] else ""
            text = f"{quoted(names[0])}, which was in {old} of the sequences, is gone{others}"
            yield Change("vanished", str(names[0]), float(old.value), 0.0, text)
        if not (vanished or moved):  # long sequences may all have every symbol
            sums, whole = (normal.shares, self._sums[1]), "makes up {} of a sequence"
            moved = vanished_and_moved(*shares(*sums), doubt)[1]
        if moved:
            name, (old, new) = symbols[moved[0]], shares(*(each[moved[0]] for each in sums))
            text = f"{quoted(name)} {whole.format(new)}, against {old}"
            if moved[1:]:
                text += f"; {counted(len(moved) - 1, 'other symbol')} changed too"
            yield Change("share", str(name), float(old.value), float(new.value), text)
