"""The lines of sessions as they were written, for a report to show."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from paratope.data.sequences import Sequences
from paratope.data.templates.layout import LineLayout
from paratope.data.templates.lines import LogLines
from paratope.data.templates.words import HEAD
from paratope.runtime.arrays import Array

#: Of a longer log, only the start is kept.
MOST_KEPT_BYTES = 1 << 26
_LONGEST_TRACE = 30


class SessionLines(NamedTuple):
    batches: list[LogLines]
    #: For each token of the sessions, the index of its line in the log.
    places: Array
    layout: LineLayout
    pattern: re.Pattern[str]

    def of_token(self, token: int) -> list[tuple[int, str]]:
        """Its line and any trace below that, each with its number; nothing if it was not kept."""
        place = index = int(self.places[token])
        for batch in self.batches:
            if index < len(batch):
                return list(enumerate(self._with_trace(batch, index), place + 1))
            index -= len(batch)
        return []

    def _with_trace(self, batch: LogLines, index: int) -> list[str]:
        lines = batch[index : index + 1 + _LONGEST_TRACE]
        texts, records = lines.texts(), self.layout.read(lines, n_jobs=1).lines
        is_head = (records["joint"] == HEAD) & (records["depth"] == 0)
        ends = (i for i in range(1, len(texts)) if is_head[i] or self.pattern.search(texts[i]))
        return texts[: next(ends, None)]


@dataclass(frozen=True, eq=False)
class WrittenSessions(Sequences):
    lines: SessionLines | None = None
