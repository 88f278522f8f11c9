"""Merges the forms of a log into templates, by finding the words that are variables after all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paratope.data.templates.hashing import distinct
from paratope.data.templates.words import AFTER_VARIABLE, FIXED, GLUED, MOST_WORDS, STEADY
from paratope.runtime.arrays import Array, joined_ranges, offsets_of, scrambled

#: A place is variable once so many different words stand there. It takes many if the word is
#: steady, if only one word would be left, or if over a third of the words vary at once.
FEW_WORDS, MANY_WORDS = 3, 10
_MOST_AT_ONCE, _MOST_ROUNDS = 4, 12
_BASE = 0x9E3779B97F4A7C15
_POWERS = np.array([pow(_BASE, power, 1 << 64) for power in range(256)], np.uint64)
_INVERSE = np.uint64(pow(_BASE, -1, 1 << 64))


@dataclass(frozen=True, eq=False)
class Forms:
    """The words of form after form, each form ending in the empty word."""

    words: Array
    #: For each word, how many words that proved to be variables may stand before it.
    openings: Array
    #: For each form, its count of words with the empty one, and of lines.
    sizes: Array
    counts: Array

    @classmethod
    def of(cls, words: Array, sizes: Array, counts: Array) -> "Forms":
        return cls(words, np.zeros(len(words), np.int64), sizes.astype(np.int64), counts)

    @classmethod
    def joined(cls, parts: list["Forms"]) -> "Forms":
        fields = ((part.words, part.openings, part.sizes, part.counts) for part in parts)
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    def take(self, indices: Array) -> "Forms":
        places = joined_ranges(self.offsets[indices], self.sizes[indices])
        return Forms(
            self.words[places], self.openings[places], self.sizes[indices], self.counts[indices]
        )

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.sizes)

    @cached_property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def places(self) -> Array:
        return np.arange(len(self.words)) - self.offsets[self.owners]

    @cached_property
    def _terms(self) -> Array:
        return scrambled(self.words["hash"].astype(np.uint64))

    def hashes(self, is_kept: Array | None = None) -> Array:
        """Of each form, or of its kept words."""
        if is_kept is None:
            return np.add.reduceat(self._terms * _POWERS[self.places], self.offsets[:-1])
        before = np.cumsum(is_kept) - is_kept
        places = before - np.repeat(before[self.offsets[:-1]], self.sizes)
        return np.add.reduceat(self._terms * _POWERS[places] * is_kept, self.offsets[:-1])

    def hashes_without_each_word(self) -> Array:
        terms = self._terms * _POWERS[self.places]
        sums = np.cumsum(terms)
        before = sums - terms - (sums - terms)[self.offsets[:-1]][self.owners]
        return before + (sums[self.offsets[1:] - 1][self.owners] - sums) * _INVERSE


def merged(forms: Forms) -> tuple[Forms, Array]:
    """The templates, in the order of their first forms, and the template of each form."""
    if not len(forms.sizes):
        return forms, forms.sizes
    forms, templates = _without(forms, np.zeros(len(forms.words), bool))
    for _ in range(_MOST_ROUNDS):
        is_variable = _single_variables(forms)
        if 20 * is_variable.sum() < len(forms.sizes):  # single words have done most of their work
            is_settled = np.logical_or.reduceat(is_variable, forms.offsets[:-1])[forms.owners]
            is_variable |= _joint_variables(forms) & ~is_settled
        if not is_variable.any():
            break
        forms, places = _without(forms, is_variable)
        templates = places[templates]
    return forms, templates


def _single_variables(forms: Forms) -> Array:
    """Of each form, at most one word: that at which it differs from the most other forms."""
    traits, others = forms.words["traits"], forms.sizes[forms.owners] - 2
    free = np.flatnonzero((traits & FIXED == 0) & (others > 0))
    owners, places, others = forms.owners[free], forms.places[free], others[free]
    rest = forms.hashes_without_each_word()[free]
    groups = distinct(rest + places.astype(np.uint64) * _POWERS[-1])[1]
    support = np.bincount(groups)[groups]
    is_steady = traits[free] & STEADY != 0
    is_plain = ~is_steady & (others > 1)
    plain_support = np.bincount(groups, is_plain)[groups]
    is_varied = (support >= MANY_WORDS) | (is_plain & (plain_support >= FEW_WORDS))

    # A rare variant: another form lacks this word, and has a variable in its place.
    hosts = distinct(np.concatenate([forms.hashes(), rest]))[1][len(forms.sizes) :]
    has_host = hosts < len(forms.sizes)
    hosts = np.where(has_host, hosts, owners)
    there = forms.offsets[hosts] + places
    is_apart = (traits[free] | traits[free + 1]) & AFTER_VARIABLE == 0
    is_glued = (traits[free] & GLUED != 0) & (others > 1)
    is_instead = ((is_apart & is_plain) | is_glued) & (traits[there] & AFTER_VARIABLE != 0)
    is_rarer = forms.counts[owners] <= forms.counts[hosts]
    fills_opening = forms.openings[there] > forms.openings[free] + forms.openings[free + 1]
    is_variant = has_host & ((is_instead & is_rarer) | (fills_opening & ~is_steady))

    votes = np.zeros(len(traits), np.int64)
    votes[free] = np.where(is_varied | is_variant, support + is_variant * MANY_WORDS, 0)
    votes = np.where(votes, votes * len(_POWERS) + forms.places, 0)  # of equals, the last
    return (votes > 0) & (votes == np.maximum.reduceat(votes, forms.offsets[:-1])[forms.owners])


def _joint_variables(forms: Forms) -> Array:
    """The rarest words of a form, if enough forms agree in the others, or one has room for them."""
    kinds = distinct(scrambled(forms.words["hash"].astype(np.uint64)))[1]
    uses = np.bincount(kinds, forms.counts[forms.owners]).astype(np.int64)[kinds]
    never = 1 << 62
    most = np.maximum.reduceat(np.where(forms.words["length"], uses, 0), forms.offsets[:-1])
    is_free, is_steady = forms.words["traits"] & FIXED == 0, forms.words["traits"] & STEADY != 0
    left = np.where(
        is_free & (uses * FEW_WORDS <= most[forms.owners]),
        uses * len(_POWERS) + forms.places,
        never,
    )
    is_rare, is_variable = np.zeros(len(uses), bool), np.zeros(len(uses), bool)
    openings = np.add.reduceat(forms.openings, forms.offsets[:-1])
    is_open = np.ones(len(forms.sizes), bool)
    for count in range(1, _MOST_AT_ONCE + 1):
        least = np.minimum.reduceat(left, forms.offsets[:-1])
        is_open &= (least < never) & (forms.sizes - 1 >= 2 * count)
        if not is_open.any():
            break
        is_rare |= (is_next := left == least[forms.owners])
        left[is_next] = never
        if count == 1:
            continue
        groups = distinct(np.concatenate([forms.hashes(), forms.hashes(~is_rare)]))[1][len(least) :]
        has_room = np.append(openings, 0)[np.minimum(groups, len(least))] >= count
        # Each of the places must vary: a word that most of the group has is a constant.
        support = np.bincount(groups, is_open)[groups]
        pairs = distinct(
            scrambled((groups[forms.owners] * len(uses) + kinds)[is_rare].astype(np.uint64))
        )[1]
        shared = np.zeros(len(uses), np.int64)
        shared[is_rare] = np.bincount(pairs)[pairs]
        is_varied = FEW_WORDS * np.maximum.reduceat(shared, forms.offsets[:-1]) <= support
        has_steady = np.logical_or.reduceat(is_rare & is_steady, forms.offsets[:-1])
        needed = np.where(has_steady | (forms.sizes - 1 < 3 * count), MANY_WORDS, FEW_WORDS)
        is_found = is_open & (has_room | ((support >= needed) & is_varied))
        is_variable |= is_rare & is_found[forms.owners]
        is_open &= ~is_found
    return is_variable


def _without(forms: Forms, is_variable: Array) -> tuple[Forms, Array]:
    """The distinct forms that are left, and the place of each form among those."""
    firsts, places = distinct(forms.hashes(~is_variable))
    kept = np.flatnonzero(~is_variable)
    runs = np.concatenate([[0], kept[:-1] + 1])
    openings = np.add.reduceat(forms.openings + is_variable, runs)
    follows = np.bitwise_or.reduceat(forms.words["traits"] & AFTER_VARIABLE, runs)
    owners = forms.owners[kept]
    sizes = np.bincount(owners)
    is_first = firsts[places[owners]] == owners
    words = forms.words[kept[is_first]]
    targets = (
        offsets_of(sizes[firsts])[places[owners]] + np.arange(len(kept)) - offsets_of(sizes)[owners]
    )
    widest = np.zeros(len(words), np.int64)
    np.maximum.at(widest, targets, np.minimum(openings, MOST_WORDS))
    words["traits"][targets[follows != 0]] |= AFTER_VARIABLE
    counts = np.bincount(places, forms.counts).astype(np.int64)
    return Forms(words, widest, sizes[firsts], counts), places
