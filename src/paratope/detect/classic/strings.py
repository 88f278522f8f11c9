"""Randomly drawn detectors on strings of one length."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.detect.classic.censoring import censored, gather
from paratope.geometry.affinity import string_matches
from paratope.repertoire.rules.base import MAX_LENGTH
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted
from paratope.runtime.parameters import whole_number
from paratope.runtime.state import State, array_in, require

STRING_RULES = ("contiguous", "chunk", "hamming", "pattern")

_WILDCARD = -1
_MAX_SYMBOLS = 32_000
_TRIAL_CANDIDATES = 400
_LEAST_SURVIVING = 20


@dataclass(frozen=True)
class StringSpace:
    alphabet: Alphabet
    length: int
    letters: bool

    @classmethod
    def of(cls, sequences: Sequences) -> Self:
        if not len(sequences):
            raise InputError("there are no self strings to learn from")
        length = whole_number("the length of the strings", int(sequences.lengths[0]), 1, MAX_LENGTH)
        alphabet = Alphabet(sorted(sequences.symbols(), key=repr))
        whole_number("the number of distinct symbols", len(alphabet), 1, _MAX_SYMBOLS)
        return cls(alphabet, length, sequences.tokens is None)

    def rows(self, sequences: Sequences) -> Array:
        sequences.check_length(self.length)
        table = self.alphabet.code_table(sequences).astype(np.int16)
        return encode(table, sequences.values).reshape(-1, self.length)


@dataclass(frozen=True, eq=False)
class StringDetectors:
    space: StringSpace
    #: One detector a row. Under every rule, it matches when `r` of its symbols agree.
    cells: Array
    r: int
    rule: str

    @classmethod
    def draw(
        cls,
        space: StringSpace,
        selves: Array,
        rule: str,
        r: int | None,
        count: int,
        max_attempts: int,
        generator: "np.random.Generator",
    ) -> Self:
        n = space.length

        def survivors(r: int, count: int) -> Array:
            cells = generator.integers(0, len(space.alphabet), (count, n), np.int16)
            if rule == "chunk":
                places = np.arange(n) - generator.integers(0, n - r + 1, (count, 1))
                cells[(places < 0) | (places >= r)] = _WILDCARD
            elif rule == "pattern":
                cells[generator.random((count, n)).argsort(axis=1) >= r] = _WILDCARD
            adjacent = rule == "contiguous"
            return censored(
                cells, selves, lambda new, own: string_matches(new, own, r, adjacent=adjacent) == 0
            )

        if r is None:
            r = bisect_left(
                range(n), _LEAST_SURVIVING, 1, key=lambda r: len(survivors(r, _TRIAL_CANDIDATES))
            )
        chosen = whole_number("r", r, 1, n)
        advice = (
            "raise r" if chosen < n else f"self has nearly every string of {counted(n, 'symbol')}"
        )
        cells = gather(lambda count: survivors(chosen, count), count, max_attempts, advice)
        return cls(space, cells, chosen, rule)

    def score(self, rows: Array) -> Array:
        matches = string_matches(rows.T, self.cells, self.r, adjacent=self.rule == "contiguous")
        # No detector has an unknown symbol, so matches alone would make such a string look normal.
        has_unknown = rows.max(axis=1) == len(self.space.alphabet)
        return matches + has_unknown * (len(self.cells) + 1.0)

    def decoded(self) -> list[Any]:
        symbols = [*self.space.alphabet.symbols, "*" if self.space.letters else None]
        cells = [[symbols[code] for code in cell] for cell in self.cells.tolist()]
        return list(map("".join, cells)) if self.space.letters else cells

    def state(self) -> State:
        space = {"alphabet": self.space.alphabet.state(), "letters": self.space.letters}
        return space | {"cells": self.cells, "r": self.r, "rule": self.rule}

    @classmethod
    def restored(cls, state: State) -> Self:
        alphabet, r = Alphabet.restored(state["alphabet"]), int(state["r"])
        cells = array_in(state, "cells", np.int16, (None, None))
        require(((cells >= _WILDCARD) & (cells < len(alphabet))).all(), "the detectors")
        require(1 <= r <= cells.shape[1] and state["rule"] in STRING_RULES, "the rule")
        space = StringSpace(alphabet, cells.shape[1], bool(state["letters"]))
        return cls(space, cells, r, state["rule"])
