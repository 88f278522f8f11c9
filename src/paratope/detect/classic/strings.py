"""Randomly drawn detectors on strings of one length."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.detect.classic.censoring import censored, gather
from paratope.geometry.affinity import string_matches
from paratope.repertoire.detectors import WILDCARD
from paratope.repertoire.rules import RULES
from paratope.repertoire.rules.base import MAX_LENGTH, Rule
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted
from paratope.runtime.parameters import whole_number
from paratope.runtime.state import State, array_in, require

#: The rules whose detectors can be drawn at random. The first is the default.
STRING_RULES = ("contiguous", "chunk", "hamming", "pattern")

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
    rule: Rule

    @classmethod
    def draw(
        cls,
        space: StringSpace,
        selves: Array,
        rule_type: type[Rule],
        r: int | None,
        count: int,
        max_attempts: int,
        generator: "np.random.Generator",
    ) -> Self:
        """With no `r`, it is the smallest at which enough random detectors survive."""
        n = space.length

        def survivors(rule: Rule, candidates: int) -> Array:
            cells = rule.random_detectors(candidates, len(space.alphabet), generator)
            return censored(cells, selves, lambda new, own: _matches(new, own, rule) == 0)

        def surviving_a_trial(r: int) -> int:
            return len(survivors(rule_type(n, r), _TRIAL_CANDIDATES))

        if r is None:
            r = bisect_left(range(n), _LEAST_SURVIVING, 1, key=surviving_a_trial)
        rule = rule_type(n, whole_number("r", r, 1, n))
        advice = "raise r" if r < n else f"self has nearly every string of {counted(n, 'symbol')}"
        return cls(space, gather(partial(survivors, rule), count, max_attempts, advice), rule)

    def score(self, rows: Array) -> Array:
        # No detector has an unknown symbol, so matches alone would make such a string look normal.
        has_unknown = rows.max(axis=1) == len(self.space.alphabet)
        return _matches(rows.T, self.cells, self.rule) + has_unknown * (len(self.cells) + 1.0)

    def decoded(self) -> list[Any]:
        symbols = [*self.space.alphabet.symbols, "*" if self.space.letters else None]
        cells = [[symbols[code] for code in cell] for cell in self.cells.tolist()]
        return list(map("".join, cells)) if self.space.letters else cells

    def state(self) -> State:
        space = {"alphabet": self.space.alphabet.state(), "letters": self.space.letters}
        return space | {"cells": self.cells, "r": self.rule.r, "rule": self.rule.name}

    @classmethod
    def restored(cls, state: State) -> Self:
        alphabet, r = Alphabet.restored(state["alphabet"]), int(state["r"])
        cells = array_in(state, "cells", np.int16, (None, None))
        are_letters = ((cells >= WILDCARD) & (cells < len(alphabet))).all()
        require(len(cells) and are_letters, "the detectors")
        require(1 <= r <= cells.shape[1] and state["rule"] in STRING_RULES, "the rule")
        space = StringSpace(alphabet, cells.shape[1], bool(state["letters"]))
        return cls(space, cells, RULES[state["rule"]](space.length, r))


def _matches(columns: Array, rows: Array, rule: Rule) -> Array:
    """For each string that is a column, how many of `rows` match it."""
    return string_matches(columns, rows, rule.r, adjacent=rule.needs_run)
