"""The templates of a normal log, and how far other lines are from the nearest of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from paratope.data.templates.layout import Layout
from paratope.data.templates.merging import Forms
from paratope.data.templates.mining import Mined
from paratope.data.templates.words import AFTER_VARIABLE, ALARMING, END, MOST_WORDS, STEADY
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import choose_engine, kernel, uncounted_routine
from paratope.runtime.state import State, array_in, require

#: A line is new if more than this share of its words must change to make it a normal template.
NEW = 0.15
#: Besides the hashes of words, a template has slots: where normal lines had various words, and
#: where they had other variables.
OPENING, VALUE = -1, -2
#: A changed word costs 1. These are the costs of a word in the place of a variable, or the reverse,
#: and of a change to a steady word, which is seldom a value.
_SWAP, _STEADY = 0.5, 1.5
#: The search for the nearest template goes by words that no more templates than this have, and
#: compares so many of the most promising in full.
_MOST_SHARING, _CANDIDATES = 300, 8
_WIDEST_OPENING = 8


class Nearest(NamedTuple):
    #: For each form: a template, or -1 if none is nearer than 1; and the distance, from 0 to 1.
    templates: Array
    distances: Array
    #: For each word of the forms, whether that template lacks it.
    is_new: Array


class _Index(NamedTuple):
    tokens: Array
    offsets: Array
    sizes: Array
    #: The distinct words in order, and for each of them a run of the templates that have it.
    words: Array
    runs: Array
    owners: Array


@dataclass(frozen=True, eq=False)
class KnownTemplates:
    layout: Layout
    texts: list[str]
    #: Template `i` is ``tokens[offsets[i]:offsets[i + 1]]``.
    tokens: Array
    offsets: Array

    @classmethod
    def of(cls, layout: Layout, found: Mined) -> "KnownTemplates":
        forms, words = found.forms, found.forms.words
        counts = [
            words["traits"] & AFTER_VARIABLE != 0,
            np.minimum(forms.openings, _WIDEST_OPENING),
            words["hash"] != END,
        ]
        tokens = np.column_stack(np.broadcast_arrays(VALUE, OPENING, words["hash"]))
        offsets = offsets_of(np.sum(counts, axis=0))[forms.offsets]
        return cls(layout, found.texts, np.repeat(tokens, np.column_stack(counts).ravel()), offsets)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def _index(self) -> _Index:
        owners = np.repeat(np.arange(len(self)), np.diff(self.offsets))[self.tokens > 0]
        words, codes = np.unique(self.tokens[self.tokens > 0], return_inverse=True)
        pairs = np.unique(codes * len(self) + owners)
        runs = offsets_of(np.bincount(pairs // max(len(self), 1), minlength=len(words)))
        sizes = np.bincount(owners, minlength=len(self))
        return _Index(self.tokens, self.offsets, sizes, words, runs, pairs % max(len(self), 1))

    @cached_property
    def _by_words(self) -> tuple[Array, Array]:
        """The hashes that forms with just the words of a template have, in order; and whose."""
        hashes = np.insert(self.tokens, self.offsets[1:], END)
        words = hashes[hashes > 0].view([("hash", np.int64)])
        sizes = self._index.sizes + 1
        found = Forms(words, sizes, sizes, sizes).hashes()
        return np.sort(found), np.argsort(found)

    def has_words(self, hashes: Array) -> Array:
        return np.isin(hashes, self._index.words)

    def nearest(self, forms: Forms) -> Nearest:
        count, index = len(forms.sizes), self._index
        found = Nearest(np.full(count, -1), np.ones(count), forms.words["hash"] != END)
        found.distances[forms.sizes == 1] = 0  # a line with no words says nothing new
        if not (count and len(self)):
            return found
        known, owners = self._by_words
        places = np.searchsorted(known, hashes := forms.hashes()) % len(known)
        is_same = known[places] == hashes
        found.templates[is_same], found.distances[is_same] = owners[places[is_same]], 0
        found.is_new[is_same[forms.owners]] = False
        others = np.flatnonzero(found.distances)
        choose_engine(1500 * len(others))
        _find_nearest(index, forms.words, forms.offsets, others, found)
        return found

    def state(self) -> State:
        own = {"templates": self.texts, "tokens": self.tokens, "offsets": self.offsets}
        return self.layout.state() | own

    @classmethod
    def restored(cls, state: State) -> "KnownTemplates":
        texts, tokens = list(map(str, state["templates"])), array_in(state, "tokens", np.int64)
        offsets = array_in(state, "offsets", np.int64, (len(texts) + 1,))
        is_ordered = (
            offsets[0] == 0 and offsets[-1] == len(tokens) and (np.diff(offsets) >= 0).all()
        )
        known = cls(Layout.restored(state), texts, tokens, offsets)
        require(is_ordered and (known._index.sizes <= MOST_WORDS).all(), "the templates")
        return known


@kernel
def _find_nearest(
    index: _Index, words: Array, offsets: Array, forms: Array, found: Nearest
) -> None:
    votes, voted = np.zeros(len(index.sizes), np.int64), np.empty(len(index.sizes), np.int64)
    costs = np.empty(MOST_WORDS + 1)
    for form in forms:
        own = words[offsets[form] : offsets[form + 1]]
        count = _vote(index, own, votes, voted)
        for _ in range(min(count, _CANDIDATES)):
            best = _most_promising(voted[:count], votes, index.sizes)
            votes[best] = 0
            tokens = index.tokens[index.offsets[best] : index.offsets[best + 1]]
            distance = _edit_cost(tokens, own, costs) / max(len(own) - 1, index.sizes[best])
            if distance < found.distances[form]:
                found.templates[form], found.distances[form] = best, distance
            if distance == 0:
                break
        for template in voted[:count]:
            votes[template] = 0
        nearest = found.templates[form]
        if nearest >= 0:
            tokens = index.tokens[index.offsets[nearest] : index.offsets[nearest + 1]]
            for place in range(len(own) - 1):
                found.is_new[offsets[form] + place] = own[place].hash not in tokens


@uncounted_routine
def _vote(index: _Index, own: Array, votes: Array, voted: Array) -> int:
    """Count the words that each template shares, and list those that share any."""
    count, rarest, fewest = 0, 0, len(index.owners) + 1
    for turn in range(len(own)):
        if turn < len(own) - 1:
            code = np.searchsorted(index.words, own[turn].hash)
            if code == len(index.words) or index.words[code] != own[turn].hash:
                continue
            start, size = index.runs[code], index.runs[code + 1] - index.runs[code]
            if size > _MOST_SHARING:
                rarest, fewest = (start, size) if size < fewest else (rarest, fewest)
                continue
        else:  # of the common words, the rarest alone has a vote
            start, size = rarest, _MOST_SHARING if fewest <= len(index.owners) else 0
        for place in range(start, start + size):
            template = index.owners[place]
            if not votes[template]:
                voted[count] = template
                count += 1
            votes[template] += 1
    return count


@uncounted_routine
def _most_promising(templates: Array, votes: Array, sizes: Array) -> int:
    best, most = -1, -3 * MOST_WORDS
    for template in templates:
        promise = (
            votes[template]
            + (MOST_WORDS if votes[template] >= sizes[template] and votes[template] > 1 else 0)
            - 2 * max(sizes[template] - votes[template], 0)
        )
        if votes[template] and promise > most:
            best, most = template, promise
    return best


@uncounted_routine
def _edit_cost(tokens: Array, own: Array, costs: Array) -> float:
    """Levenshtein's distance in words. No slot takes in a word of alarm."""
    for place in range(len(own)):
        costs[place] = place
    for token in tokens:
        diagonal = 0.0
        for place in range(len(own)):
            above, has_variable = costs[place], own[place].traits & AFTER_VARIABLE != 0
            cost = above + (0.0 if token < 0 else _SWAP if has_variable else 1.0)
            if place:
                word = own[place - 1]
                weight = _STEADY if word.traits & STEADY else 1.0
                change = 0.0 if token == word.hash else weight
                if token < 0 and not word.traits & ALARMING:
                    change = 0.0 if token == OPENING else _SWAP * weight
                cost = min(cost, diagonal + change, costs[place - 1] + 1)
            costs[place], diagonal = cost, above
    return float(costs[len(own) - 1])
