"""The templates of a normal log, and how far other lines are from the nearest of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from paratope.data.templates.fitting import Fitter
from paratope.data.templates.hashing import HashTable, place_in, places_in
from paratope.data.templates.layout import LineLayout
from paratope.data.templates.merging import Forms
from paratope.data.templates.words import AFTER_VARIABLE, ALARMING, END, MOST_WORDS, STEADY, WORD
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


class Nearest(NamedTuple):
    #: For each form: a template, or -1 if none is nearer than 1; and the distance, from 0 to 1.
    templates: Array
    distances: Array
    #: For each word of the forms, whether that template lacks it.
    is_new: Array


class _Index(NamedTuple):
    #: Template `i` is ``tokens[offsets[i]:offsets[i + 1]]``, and has ``sizes[i]`` words.
    tokens: Array
    offsets: Array
    sizes: Array
    #: For each of the distinct words, a run of the templates that have it.
    words: HashTable
    runs: Array
    owners: Array


@dataclass(frozen=True, eq=False)
class KnownTemplates:
    layout: LineLayout
    texts: list[str]
    forms: Forms

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter.of(self.forms)

    @cached_property
    def _index(self) -> _Index:
        forms, hashes, words = self.forms, self.forms.words["hash"], self._fitter.vocabulary
        has_value, is_word = forms.words["traits"] & AFTER_VARIABLE != 0, hashes != END
        counts = np.column_stack([has_value, forms.openings, is_word])
        tokens = np.repeat(
            np.column_stack(np.broadcast_arrays(VALUE, OPENING, hashes)), counts.ravel()
        )
        offsets = offsets_of(counts.sum(axis=1))[forms.offsets]
        codes, owners = divmod(
            np.unique(places_in(words, hashes) * len(self) + forms.owners), len(self)
        )
        return _Index(
            tokens, offsets, forms.sizes - 1, words, offsets_of(np.bincount(codes)), owners
        )

    def has_words(self, hashes: Array) -> Array:
        return places_in(self._fitter.vocabulary, hashes) >= 0

    def nearest(self, forms: Forms) -> Nearest:
        templates = self._fitter.fit(forms)
        is_far = (templates < 0) & (forms.sizes > 1)  # a line with no words says nothing new
        is_new = np.repeat(is_far, forms.sizes) & (forms.words["hash"] != END)
        found, others = Nearest(templates, is_far.astype(float), is_new), np.flatnonzero(is_far)
        if len(others) and len(self):
            choose_engine(1500 * len(others))
            _find_nearest(self._index, forms.words, forms.offsets, others, found)
        return found

    def state(self) -> State:
        words = self.forms.words
        return self.layout.state() | {
            "templates": self.texts,
            "sizes": self.forms.sizes,
            "words": words["hash"].copy(),
            "follows_variable": words["traits"] & AFTER_VARIABLE != 0,
            "openings": self.forms.openings,
        }

    @classmethod
    def restored(cls, state: State) -> "KnownTemplates":
        texts = list(map(str, state["templates"]))
        sizes = array_in(state, "sizes", np.int64, (len(texts),), below=MOST_WORDS + 2)
        hashes = array_in(state, "words", np.int64, (int(sizes.sum()),), below=np.inf)
        ends = np.flatnonzero(hashes == END)
        require(np.array_equal(ends, np.cumsum(sizes) - 1), "the templates")
        words = np.zeros(len(hashes), WORD)
        words["hash"] = hashes
        words["traits"] = AFTER_VARIABLE * array_in(
            state, "follows_variable", np.bool_, hashes.shape
        )
        openings = array_in(state, "openings", np.int64, hashes.shape, below=MOST_WORDS + 1)
        return cls(LineLayout.restored(state), texts, Forms(words, openings, sizes, sizes))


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
            code = place_in(index.words, int(own[turn].hash))
            if code < 0:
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
        # One that has no word but the line's may have openings for all the rest.
        missing = sizes[template] - votes[template]
        is_within = missing <= 0 and votes[template] > 1
        promise = votes[template] + (MOST_WORDS if is_within else -2 * max(missing, 0))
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
