"""Scores batches of lines."""

import re
from collections.abc import Sequence

import numpy as np

from paratope.data.templates.lines import LogLines
from paratope.data.templates.words import ALARMING
from paratope.detect.logs import events
from paratope.detect.logs.explain import LineExplanation, OddNumbers, ScoredLines
from paratope.detect.logs.known import NEW
from paratope.detect.logs.profile import LogProfile, Matched
from paratope.detect.logs.rhythm import BURST, NOTHING, RhythmFollower
from paratope.detect.scorer import Scorer
from paratope.runtime.arrays import Array


class LogScorer(Scorer[LineExplanation]):
    def __init__(
        self, profile: LogProfile, ignored: Sequence[re.Pattern[str]], n_jobs: int | None
    ) -> None:
        self.profile, self._ignored, self._n_jobs = profile, ignored, n_jobs
        self._rhythm, self._events = RhythmFollower(profile.rhythm), events.Events()

    def score(self, items: object) -> ScoredLines:
        matched = self.profile.match(LogLines.of(items).ignoring(self._ignored), self._n_jobs)
        causes, scores, numbers = judged_alone(self.profile, matched)
        irregularities = self._rhythm.follow(matched.counted_templates)
        is_irregular = (irregularities != NOTHING) & (causes == events.NORMAL)
        causes[is_irregular] = np.where(
            irregularities[is_irregular] == BURST, events.IN_BURST, events.OVERDUE
        )
        scores[is_irregular] = events.ALARM
        is_lead = self._events.follow(matched.records, matched.lines.is_ignored, causes, scores)
        return ScoredLines(self.profile, matched, scores, causes, is_lead, numbers, irregularities)


def judged_alone(profile: LogProfile, matched: Matched) -> tuple[Array, Array, OddNumbers]:
    """The cause and the score of each line, whatever the lines around it."""
    nearest, forms, ids = matched.nearest, matched.forms, matched.form_ids
    scores, alarms = nearest.distances[ids], matched.records["alarm"]
    causes = np.where(scores > NEW, events.NEW_LINE, events.NORMAL).astype(np.int8)

    numbers = matched.numbers
    odd, ends = profile.ranges.outside(matched.number_places, numbers["value"])
    lines, firsts = np.unique(numbers["line"][odd], return_index=True)
    found = OddNumbers(lines, numbers[odd[firsts]], ends[firsts])
    causes[lines], scores[lines] = events.ODD_NUMBER, events.ALARM - 0.5 / np.log10(found.ratios)

    is_new_alarm = nearest.is_new & (forms.words["traits"] & ALARMING != 0)
    has_new_alarm = np.bincount(forms.owners[is_new_alarm], minlength=len(forms.sizes)) > 0
    causes[alarms > np.append(profile.alarms, 0)[matched.templates]] = events.RAISED
    causes[(alarms > 0) & (has_new_alarm | (nearest.distances > NEW))[ids]] = events.NEW_ALARM
    return causes, scores, found
