"""Why a sequence is foreign: its stretches, and a sentence on what stands out most."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from paratope.data.sequences import Item, Sequences
from paratope.detect.base import Explanation
from paratope.detect.sequences.coded import Coded, coded, parts_of
from paratope.detect.sequences.profile import VIEWS, Profile
from paratope.detect.sequences.scoring import NEAREST, USUAL_LENGTH
from paratope.runtime.errors import counted

MAX_STRETCHES = 10
_EXPECTED_SYMBOLS = 8
_QUOTED_LETTERS, _QUOTED_TOKENS = 20, 4


@dataclass(frozen=True)
class Stretch:
    """``item[start:stop]`` is `found`. Normal data most often has `expected` at that point.

    `found` is empty where the item ends and normal data goes on, and `expected` the reverse.
    `strength` is the stretch's surprise beyond the usual, in nats.
    """

    start: int
    stop: int
    found: Item
    expected: Item
    strength: float


@dataclass(frozen=True)
class SequenceExplanation(Explanation):
    #: The strongest first; at most ten.
    stretches: tuple[Stretch, ...]


def findings(
    profile: Profile, sequences: Sequences, most: int = MAX_STRETCHES
) -> Iterator[tuple[str, tuple[Stretch, ...]]]:
    """The reason and the `most` strongest stretches of each sequence."""
    table = profile.alphabet.code_table(sequences)
    for part in parts_of(sequences.offsets):
        batch = coded(sequences, table, part)
        results = profile.judge(batch)[0]
        measurements = results[:, : len(VIEWS)].T
        nearest = profile.composition.prototypes[results[:, NEAREST].astype(int)]
        evidence = np.where(measurements > 0, profile.evidence.by_view(measurements), -np.inf)
        leading = evidence.argmax(axis=0).tolist()
        usual_lengths = results[:, USUAL_LENGTH].astype(int).tolist()
        for row, stretches in enumerate(_stretches(profile, sequences, batch, part.start, most)):
            index, view = part.start + row, VIEWS[leading[row]]
            codes = batch.codes[batch.offsets[row] : batch.offsets[row + 1]]
            causes = []
            if measurements[VIEWS.index("unknown"), row]:
                place = int(codes.argmax())
                unknown = quote(sequences.item(index, place, place + 1))
                causes.append(f"unknown symbol {unknown} at {place + 1}")
            if view == "length":
                length = counted(len(codes), "symbol")
                causes.append(
                    f"{length} long, and the nearest normal length is {usual_lengths[row]:,}"
                )
            if view == "composition":
                causes.append(
                    _composition(sequences.item(index), profile.normal.item(nearest[row]))
                )
            if stretches:
                causes.append(_order(stretches[0]))
            yield "; ".join(causes), stretches


def _stretches(
    profile: Profile, sequences: Sequences, batch: Coded, first_index: int, most: int
) -> list[tuple[Stretch, ...]]:
    found = profile.order.stretches(batch)
    order = np.lexsort((-found.strength, found.item))
    rank = np.arange(len(order)) - np.searchsorted(found.item, found.item)
    by_item: list[list[Stretch]] = [[] for _ in range(batch.items)]
    as_letters = sequences.tokens is None and profile.alphabet.is_letters
    columns = (column[order[rank < most]].tolist() for column in found)
    for row, start, stop, strength, context in zip(*columns, strict=True):
        symbols = sequences.item(first_index + row, start, stop)
        usual = profile.order.usual_continuation(context, min(stop - start, _EXPECTED_SYMBOLS))
        expected = profile.alphabet.spell(usual, as_letters=as_letters)
        by_item[row].append(Stretch(start, start + len(symbols), symbols, expected, strength))
    return [tuple(stretches) for stretches in by_item]


def quote(symbols: Item) -> str:
    is_letters = isinstance(symbols, str)
    limit = _QUOTED_LETTERS if is_letters else _QUOTED_TOKENS
    shown = ("" if is_letters else " ").join(map(str, symbols[:limit]))
    return f"'{shown}{'...' if len(symbols) > limit else ''}'"


def _order(stretch: Stretch) -> str:
    usual = f"has {quote(stretch.expected)}" if stretch.expected else "ends"
    if not stretch.found:
        return f"ends after {stretch.start}" + f", where normal {usual}" * bool(stretch.expected)
    place = f"{stretch.start + 1}-{stretch.stop}" if len(stretch.found) > 1 else stretch.stop
    contrast = f", where normal {usual}" if stretch.expected != stretch.found else ""
    return f"{quote(stretch.found)} at {place}{contrast}"


def _composition(item: Item, nearest: Item) -> str:
    def roots(counts: Counter[Any]) -> dict[Any, float]:
        norm = sum(count**0.5 for count in counts.values()) ** 0.5
        return {symbol: count**0.25 / norm for symbol, count in counts.items()}

    ours, theirs = Counter(item), Counter(nearest)
    own, usual = roots(ours), roots(theirs)
    symbol = max(own | usual, key=lambda each: abs(own.get(each, 0) - usual.get(each, 0)))
    return (
        f"{quote([symbol])} is {ours[symbol]:,} of {len(item):,} symbols, against "
        f"{theirs[symbol]:,} of {len(nearest):,} in the closest normal item"
    )
