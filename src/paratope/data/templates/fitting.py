"""The quick way to find a form's template, which serves for most forms that have one."""

from typing import NamedTuple

import numpy as np

from paratope.data.templates.hashing import HashTable, mixed, place_in, table_of
from paratope.data.templates.merging import Forms
from paratope.data.templates.words import FIXED
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine, helper, kernel


class Fitter(NamedTuple):
    #: The words of all templates; and the templates, by their words.
    vocabulary: HashTable
    templates: HashTable
    #: The first template with each key of that table.
    owners: Array
    openings: Array
    offsets: Array

    @classmethod
    def of(cls, templates: Forms) -> "Fitter":
        vocabulary = table_of(templates.words["hash"])[0]
        hashes = np.empty(len(templates.sizes), np.int64)
        _hash_forms(vocabulary, templates.words, templates.offsets, hashes)
        return cls(vocabulary, *table_of(hashes)[:2], templates.openings, templates.offsets)

    def fit(self, forms: Forms) -> Array:
        """For each form, the template that is left without the words that no template has, if it
        has openings for those; otherwise -1."""
        hashes, found = (np.empty(len(forms.sizes), np.int64) for _ in range(2))
        choose_engine(10 * len(forms.words))
        _hash_forms(self.vocabulary, forms.words, forms.offsets, hashes)
        _fit(self, forms.words, forms.offsets, hashes, found)
        return found


@kernel
def _hash_forms(vocabulary: HashTable, words: Array, offsets: Array, hashes: Array) -> None:
    for form in range(len(hashes)):
        value = np.uint64(0)
        for word in words[offsets[form] : offsets[form + 1]]:
            if place_in(vocabulary, int(word.hash)) >= 0:
                value = mixed(value, int(word.hash))
        hashes[form] = value >> np.uint64(1)


@kernel
def _fit(fitter: Fitter, words: Array, offsets: Array, hashes: Array, found: Array) -> None:
    for form in range(len(hashes)):
        place = place_in(fitter.templates, int(hashes[form]))
        template = fitter.owners[place] if place >= 0 else -1
        own = words[offsets[form] : offsets[form + 1]]
        found[form] = template if template >= 0 and _has_room(fitter, template, own) else -1


@helper
def _has_room(fitter: Fitter, template: int, own: Array) -> bool:
    at, waiting = fitter.offsets[template], 0
    for word in own:
        if place_in(fitter.vocabulary, int(word.hash)) >= 0:
            at, waiting = at + 1, 0
        elif word.traits & FIXED or (waiting := waiting + 1) > fitter.openings[at]:
            return False
    return True
