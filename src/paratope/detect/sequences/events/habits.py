"""The durations and resources of normal cases, and how they count beside the order of the steps."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from paratope.data.cases import Cases
from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.detect.calibration import plainly_foreign, threshold_for
from paratope.detect.sequences.events.durations import Durations
from paratope.detect.sequences.events.oddities import CaseEvents, Oddities, Oddity
from paratope.detect.sequences.events.resources import Resources
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in, part_of, prefixed, require

View = Durations | Resources
_VIEWS: dict[str, type[View]] = {"times": Durations, "resources": Resources}
#: A view's bar is the size that this share of normal cases pass, and the sequences' score that as
#: many pass is what the bar counts as. So at a rate of 1%, each has about a third of the alarms.
_PAST_THE_BAR = 0.004
#: Where normal data hardly varies, the bars are 3.3 standard deviations, and ten times as rare.
_LEAST_BARS, _LEAST_LEVEL = {"times": 3.3, "resources": 2.3}, 4.0
#: See `plainly_foreign`; in units of the least bar.
_SUSPECT_SPREAD = 0.25
#: A step is named in a reason from this share of its bar on, though the case is not anomalous.
_NOTABLE = 0.9


class Judgement(NamedTuple):
    """For each view that applies: its oddities, and their sizes as shares of its bar."""

    oddities: list[Oddities]
    shares: Array
    level: float

    @property
    def scores(self) -> Array:
        return _scores(self.shares.max(axis=0), self.level)

    def of_case(self, case: int, threshold: float) -> list[Oddity]:
        """What stands out, the oddest first."""
        shares = self.shares[:, case]
        stands_out = (shares > _NOTABLE) | (
            (_scores(shares, self.level) > threshold) & (shares > 0)
        )
        return [self.oddities[v].of_case(case) for v in np.argsort(-shares) if stands_out[v]]


@dataclass(frozen=True, eq=False)
class Habits:
    activities: Alphabet
    views: dict[str, View]
    bars: dict[str, float]
    #: The score of a case that is just at a bar.
    level: float
    #: For each normal case: its highest held-out share of a bar, and whether that is plainly odd.
    held_out: Array
    is_suspect: Array

    @classmethod
    def learn(
        cls, cases: Cases, alphabet: Alphabet, scores: Array, is_learnt: Array, recurring: int
    ) -> tuple[Self, Judgement] | None:
        """With the held-out judgement of the cases, given the held-out `scores` of their order."""
        events = events_of(cases, alphabet)
        views, bars, found = dict[str, View](), {}, []
        is_suspect = np.zeros(len(cases), bool)
        for name, view in _VIEWS.items():
            if getattr(cases, name) is None or not (first := view.learn(events, is_learnt)):
                continue
            is_odd = _suspects(first[1], _LEAST_BARS[name], recurring)
            is_kept = is_learnt & ~is_odd
            second = view.learn(events, is_kept) if is_odd.any() else None
            views[name], oddities = second or first
            sizes = oddities.sizes[is_kept if is_kept.any() else is_learnt]
            bars[name] = max(threshold_for(sizes, _PAST_THE_BAR)[0], _LEAST_BARS[name])
            # What is said of a case must hold of the whole log, its suspects included.
            found.append(_either(is_odd, first[1], oddities))
            is_suspect |= is_odd
        if not views:
            return None
        level = _level(scores[is_learnt])
        judgement = _judgement(found, list(bars.values()), level)
        held_out = judgement.shares.max(axis=0)
        return cls(alphabet, views, bars, level, held_out, is_suspect), judgement

    def followed_by(self, sequences: Sequences) -> Self:
        """With more normal items, which help to set the threshold but change no habit."""
        judgement = self.judge(sequences)
        shares = judgement.shares.max(axis=0) if judgement else np.zeros(len(sequences))
        is_suspect = np.append(self.is_suspect, np.zeros(len(sequences), bool))
        return replace(self, held_out=np.append(self.held_out, shares), is_suspect=is_suspect)

    def beside(self, scores: Array) -> Self:
        """On the scale of other held-out scores of the order."""
        return replace(self, level=_level(scores))

    @property
    def held_out_scores(self) -> Array:
        return _scores(self.held_out, self.level)

    def judge(self, sequences: Sequences) -> Judgement | None:
        if not isinstance(sequences, Cases):
            return None
        events = events_of(sequences, self.activities)
        names = [name for name, view in self.views.items() if view.applies_to(sequences)]
        found = [self.views[name].oddities(events) for name in names]
        return _judgement(found, [self.bars[n] for n in names], self.level) if names else None

    def lacking(self, sequences: Sequences) -> list[str]:
        """The names of the views that cannot judge these items."""
        return [
            name
            for name, view in self.views.items()
            if not (isinstance(sequences, Cases) and view.applies_to(sequences))
        ]

    def state(self) -> State:
        state: State = {name: value for name, value in vars(self).items() if name != "views"}
        state["activities"] = self.activities.state()
        for name, view in self.views.items():
            state |= prefixed(name, view.state())
        return state

    @classmethod
    def restored(cls, state: State, items: int) -> Self:
        activities = Alphabet.restored(state["activities"])
        bars = {name: float(bar) for name, bar in state["bars"].items()}
        level = float(state["level"])
        require(bars and all(0 < each < np.inf for each in (level, *bars.values())), "the bars")
        views = {
            name: _VIEWS[name].restored(part_of(state, name), len(activities)) for name in bars
        }
        held_out = array_in(state, "held_out", np.float64, (items,), below=np.inf)
        is_suspect = array_in(state, "is_suspect", np.bool_, (items,))
        return cls(activities, views, bars, level, held_out, is_suspect)


def events_of(cases: Cases, alphabet: Alphabet) -> CaseEvents:
    codes = encode(alphabet.code_table(cases), cases.values)
    return CaseEvents(cases, codes, np.repeat(np.arange(len(cases)), cases.lengths))


def _level(held_out: Array) -> float:
    return max(threshold_for(held_out, _PAST_THE_BAR)[0], _LEAST_LEVEL)


def _judgement(found: list[Oddities], bars: list[float], level: float) -> Judgement:
    return Judgement(found, np.array([each.sizes for each in found]) / np.c_[bars], level)


def _scores(shares: Array, level: float) -> Array:
    """Low for an ordinary case, and growing only logarithmically past the bar, as evidence does."""
    return level * np.where(shares < 1, shares**2, 1 + 2 * np.log(np.maximum(shares, 1)))


def _suspects(oddities: Oddities, least_bar: float, recurring: int) -> Array:
    """What so many cases have in common is self, however unlike the rest it is."""
    shares = oddities.sizes / least_bar
    is_odd = plainly_foreign(shares, _SUSPECT_SPREAD) & (shares > 1)
    by_cause: dict[object, list[int]] = {}
    for case in np.flatnonzero(is_odd).tolist():
        oddity = oddities.of_case(case)
        by_cause.setdefault((oddity.title, oddity.value), []).append(case)
    for cases in by_cause.values():
        is_odd[cases] = len(cases) < recurring
    return np.asarray(is_odd)


def _either(is_first: Array, first: Oddities, second: Oddities) -> Oddities:
    """The sizes are the second's, unless only the first can judge a case."""
    sizes = np.where(is_first, np.maximum(first.sizes, second.sizes), second.sizes)
    return Oddities(sizes, lambda case: (first if is_first[case] else second).of_case(case))
