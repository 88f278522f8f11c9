"""Why a sequence is foreign: its stretches, and a sentence on what stands out most."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from paratope.data.sequences import Item, Sequences
from paratope.detect.base import Explanation
from paratope.detect.sequences import scoring as views
from paratope.detect.sequences.coded import Coded, coded, parts_of
from paratope.detect.sequences.profile import Profile
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted

MAX_STRETCHES = 10
#: Up to this score, nothing stands out in an item that is not anomalous.
_ORDINARY = 3.0
_EXPECTED_SYMBOLS = 8
_QUOTED_LETTERS, _QUOTED_TOKENS = 20, 4
#: A count is compared with those of at least this many normal items.
_SIMILAR_ITEMS = 10


@dataclass(frozen=True)
class Stretch:
    """``item[start:stop]`` is `found`. Normal data most often has `expected` at that point.

    `found` is empty where the item ends and normal data goes on, and `expected` the reverse.
    `strength` is the stretch's surprise beyond the usual, in nats. A step of an event log that
    is odd only in its duration or resource is as `expected`, and has a strength of 0.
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


#: A reason, and the stretches of the item.
Blame = tuple[str, tuple[Stretch, ...]]


class _Place(NamedTuple):
    """A row of `Stretches`."""

    start: int
    stop: int
    strength: float
    context: int
    last: int


class Explainer:
    """Every claim about normal data is counted from the items that `profile` has learnt."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        # Anomalies tend to be alike, so most of these calls repeat.
        self._continuation = cache(profile.order.continuation)
        self._worst_skip = cache(profile.steps.worst_skip)
        self._symbol_counts = cache(lambda variant: Counter(profile.normal.variants.item(variant)))

    def findings(self, sequences: Sequences, is_anomalous: Array, most: int) -> Iterator[Blame]:
        """The reason and the `most` strongest stretches of each sequence."""
        profile = self._profile
        table = profile.alphabet.code_table(sequences)
        for part in parts_of(sequences.offsets):
            batch = coded(sequences, table, part)
            results = profile.judge(batch)[0]
            measurements = results[:, : len(views.VIEWS)].T
            evidence = np.where(measurements > 0, profile.evidence.by_view(measurements), -np.inf)
            stands_out = is_anomalous[part] | (results[:, views.SCORE] > _ORDINARY)
            ends, places = batch.offsets.tolist(), self._places(batch, most)
            for row, by_view in enumerate(evidence.T.tolist()):
                if stands_out[row] or measurements[views.UNKNOWN, row]:
                    item, codes = sequences.item(part.start + row), batch.codes[ends[row] :]
                    usual_length = int(results[row, views.USUAL_LENGTH])
                    yield self._finding(
                        item, codes[: len(item)], by_view, usual_length, places[row]
                    )
                else:
                    yield "", ()

    def _places(self, batch: Coded, most: int) -> list[list[_Place]]:
        found = self._profile.order.stretches(batch)
        order = np.lexsort((-found.strength, found.item))
        rank = np.arange(len(order)) - np.searchsorted(found.item, found.item)
        by_item: list[list[_Place]] = [[] for _ in range(batch.items)]
        columns = (column[order[rank < most]].tolist() for column in found)
        for row, *place in zip(*columns, strict=True):
            by_item[row].append(_Place(*place))
        return by_item

    def _finding(
        self, item: Item, codes: Array, evidence: list[float], length: int, places: list[_Place]
    ) -> Blame:
        leading, causes, unknown = evidence.index(max(evidence)), [], -1
        if evidence[views.UNKNOWN] > -np.inf:
            unknown, *others = np.flatnonzero(self._profile.order.is_unknown[codes]).tolist()
            first = f"unknown symbol {quote(item[unknown : unknown + 1])} at {unknown + 1}"
            causes.append(f"{first}, and {len(others):,} more" if others else first)
        if leading == views.LENGTH:
            own = counted(len(item), "letter" if isinstance(item, str) else "token")
            causes.append(f"{own} long, and the nearest normal length is {length:,}")
        elif leading == views.SKIPPED or evidence[views.SKIPPED] > _ORDINARY:
            causes.append(self._skipped(codes))
        elif leading == views.COMPOSITION and unknown < 0:
            causes.append(self._composition(item, codes))

        order, stretches = self._profile.order, []
        if leading not in (views.ORDER, views.INTRUSION) and not places[0].strength:
            places = []
        for start, stop, strength, context, last in places:
            expected, usual = self._continuation(context, min(stop - start, _EXPECTED_SYMBOLS))
            symbols = self._profile.alphabet.spell(
                [code for code in expected if code != order.trie.boundary],
                as_letters=isinstance(item, str) and self._profile.alphabet.is_letters,
            )
            found = item[start:stop]
            stretches.append(Stretch(start, start + len(found), found, symbols, strength))
            if len(stretches) > 1:
                continue
            if usual and list(symbols[:1]) != list(found[:1]):
                causes.append(_instead(start, found, symbols[:usual]))
            elif not start <= unknown < stop:
                causes.append(self._rarity(item, start, stop, last))
        return "; ".join(filter(None, causes)) or self._composition(item, codes), tuple(stretches)

    def _rarity(self, item: Item, start: int, stop: int, node: int) -> str:
        """Of the stretch, with as much before it as makes it new. The start is place -1."""
        order = self._profile.order
        known, times = order.longest_known(node)
        if known < min(order.trie.max_depth, stop + 1):
            start, verdict = min(start, stop - known - 1), "never occurs"
        elif times < self._profile.normal.recurring:
            start = stop - known
            verdict = f"occurs only {_times(times)}"
        else:
            return ""
        if stop > len(item):
            where = "as a whole item" if start < 0 else "at the end"
        else:
            where = "at the start" if start < 0 else _at(start, stop)
        return f"{quote(item[max(start, 0) : stop])} {where} {verdict} in normal data"

    def _skipped(self, codes: Array) -> str:
        distinct, symbols = tuple(dict.fromkeys(codes.tolist())), self._profile.alphabet.symbols
        skip = self._worst_skip(distinct)
        skipped = quote([symbols[skip.skipped]])
        keeping = "all" if skip.keeping == skip.items else f"{skip.keeping:,} of the"
        items = f"{keeping} {skip.items:,} normal items"
        if skip.later is None:
            return f"{skipped} is missing, though {items} have it"
        later = quote([symbols[skip.later]])
        fault = "comes too late" if skip.skipped in distinct else "is missing"
        return f"{skipped} {fault}: it comes before {later} in {items} with {later}"

    def _composition(self, item: Item, codes: Array) -> str:
        """The symbol whose count is furthest outside its range in the most similar items."""
        composition = self._profile.composition
        alone = Coded(codes, np.array([0, len(codes)]))
        nearest, is_equal = composition.by_distance(alone, len(self._profile.alphabet))
        if not is_equal.all():
            nearest = nearest[~is_equal | (composition.copies[nearest] >= _SIMILAR_ITEMS)]
        enough = 1 + np.searchsorted(np.cumsum(composition.copies[nearest]), _SIMILAR_ITEMS)
        similar = list(map(self._symbol_counts, composition.prototypes[nearest[:enough]].tolist()))
        own, gaps = Counter[Hashable](item), []
        for symbol in dict.fromkeys([*own, *(similar[0] if similar else ())]):
            counts = [each[symbol] for each in similar]
            low, high = min(counts, default=0), max(counts, default=0)
            gap = abs(own[symbol] ** 0.25 - min(max(own[symbol], low), high) ** 0.25)
            gaps.append((gap, symbol, low, high))
        gap, symbol, low, high = max(gaps, key=lambda each: each[0], default=(0, None, 0, 0))
        if not gap:
            return "few normal items have a similar mix of symbols"
        usual = f"{low:,} to {high:,} times" if low < high else _times(low)
        has = f"{quote([symbol])} {_times(own[symbol])}" if own[symbol] else f"no {quote([symbol])}"
        return f"has {has}, where the most similar normal items " + (
            f"have it {usual}" if high else "have none"
        )


def quote(symbols: Item) -> str:
    if isinstance(symbols, str):
        limit, shown = _QUOTED_LETTERS, symbols[:_QUOTED_LETTERS]
    else:
        limit, words = _QUOTED_TOKENS, list(map(str, symbols[:_QUOTED_TOKENS]))
        shown = (", " if any(" " in word for word in words) else " ").join(words)
    return f"'{shown}{'...' if len(symbols) > limit else ''}'"


def _instead(start: int, found: Item, usual: Item) -> str:
    normal = "where normal data usually " + (f"has {quote(usual)}" if usual else "ends")
    if not found:
        return f"ends after {start}, {normal}" if start else f"is empty, {normal}"
    return f"{quote(found)} {_at(start, start + len(found))}, {normal}"


def _at(start: int, stop: int) -> str:
    return f"at {start + 1}-{stop}" if stop > start + 1 else f"at {stop}"


def _times(count: int) -> str:
    return "once" if count == 1 else counted(count, "time")
