"""What is learnt from a normal log."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.data.templates.hashing import distinct
from paratope.data.templates.layout import LineLayout, LineReading
from paratope.data.templates.lines import LogLines
from paratope.data.templates.merging import Forms
from paratope.data.templates.mining import mined
from paratope.data.templates.words import HEAD, SEVERE, THROWN
from paratope.detect.logs.known import NEW, KnownTemplates, Nearest
from paratope.detect.logs.ranges import Ranges, places_of
from paratope.detect.logs.rhythm import SKIPPED, UNKNOWN, Rhythm
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in, part_of, prefixed


class Matched(NamedTuple):
    """Lines beside the normal templates."""

    lines: LogLines
    #: Records of the types in `words`: one for each line, and one for each number.
    records: Array
    numbers: Array
    forms: Forms
    nearest: Nearest
    #: For each line: its form, and its template if it is not new, or else UNKNOWN.
    form_ids: Array
    templates: Array

    @classmethod
    def of(
        cls, known: KnownTemplates, lines: LogLines, read: LineReading, n_jobs: int | None
    ) -> "Matched":
        firsts, form_ids = distinct(read.lines["form"])
        found = known.layout.read(lines[firsts], words=True, n_jobs=n_jobs)
        forms = Forms.of(found.words, found.lines["words"], np.bincount(form_ids))
        nearest = known.nearest(forms)
        templates = np.where(nearest.distances > NEW, UNKNOWN, nearest.templates)[form_ids]
        return cls(lines, read.lines, read.numbers, forms, nearest, form_ids, templates)

    @property
    def counted_templates(self) -> Array:
        """The templates of the lines that start an event and have words."""
        joints, words = self.records["joint"], self.records["words"]
        is_head = ((joints == HEAD) | (joints == THROWN)) & (self.records["depth"] == 0)
        return np.where(is_head & (words > 1) & ~self.lines.is_ignored, self.templates, SKIPPED)

    @property
    def number_places(self) -> Array:
        return places_of(self.templates[self.numbers["line"]], self.numbers)


@dataclass(frozen=True, eq=False)
class LogProfile:
    known: KnownTemplates
    #: For each template, the highest level of alarm that its lines had.
    alarms: Array
    ranges: Ranges
    rhythm: Rhythm

    @classmethod
    def learn(
        cls, lines: LogLines, layout: LineLayout, n_jobs: int | None, *, is_whole: bool = True
    ) -> "LogProfile":
        """Lines that are not a whole normal log have no rhythm, and may hold odd numbers."""
        read = layout.read(lines, numbers=True, n_jobs=n_jobs)
        found = mined(lines, layout, read.lines, n_jobs)
        known = KnownTemplates(layout, found.texts, found.forms)
        matched = Matched.of(known, lines, read, n_jobs)
        templates, numbers = matched.templates, read.numbers
        alarms = np.zeros(len(known), np.int8)
        np.maximum.at(alarms, templates[templates >= 0], read.lines["alarm"][templates >= 0])
        # A place after a word that proved to be a variable would hold that word's hash.
        is_placed = (numbers["after"] == 0) | known.has_words(numbers["after"])
        is_placed &= templates[numbers["line"]] >= 0
        places, values = matched.number_places[is_placed], numbers["value"][is_placed]
        ranges = Ranges.of(places, values, 0 if is_whole else 0.01)
        return cls(
            known,
            alarms,
            ranges,
            Rhythm.of(matched.counted_templates[: None if is_whole else 0], len(known)),
        )

    def match(self, lines: LogLines, n_jobs: int | None) -> Matched:
        read = self.known.layout.read(lines, numbers=True, n_jobs=n_jobs)
        return Matched.of(self.known, lines, read, n_jobs)

    def state(self) -> State:
        parts = prefixed("ranges", self.ranges.state()) | prefixed("rhythm", self.rhythm.state())
        return self.known.state() | {"alarms": self.alarms} | parts

    @classmethod
    def restored(cls, state: State) -> "LogProfile":
        known = KnownTemplates.restored(state)
        return cls(
            known,
            array_in(state, "alarms", np.int8, (len(known),), below=SEVERE + 1),
            Ranges.restored(part_of(state, "ranges")),
            Rhythm.restored(part_of(state, "rhythm"), len(known)),
        )
