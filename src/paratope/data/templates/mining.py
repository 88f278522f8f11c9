"""The templates of a log."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from paratope.data.templates.layout import Layout, distinct
from paratope.data.templates.lines import LogLines
from paratope.data.templates.merging import Forms, merged
from paratope.data.templates.words import AFTER_VARIABLE
from paratope.runtime.arrays import Array
from paratope.runtime.parallel import check_jobs

VARIABLE = "<*>"
#: From the first to the last letter or digit between two words, with the marks that cling to them.
_VALUES = re.compile(r"""[^\s"'=:,;()\[\]{}<>|]*\w(?:.*\w)?[^\s"'=:,;()\[\]{}<>|]*""", re.DOTALL)
_LONGEST_GAP, _LONGEST_WORD = 24, 80


@dataclass(frozen=True, eq=False)
class Templates:
    """The templates of a log, numbered in the order of their first lines."""

    #: For each line, the number of its template.
    ids: Array
    #: The text of each template, without the header, and with ``<*>`` for each variable.
    templates: list[str]

    @property
    def counts(self) -> Array:
        """How many lines each template has."""
        return np.bincount(self.ids, minlength=len(self.templates))


class Mined(NamedTuple):
    forms: Forms
    ids: Array
    texts: list[str]


def mine_templates(lines: object, *, n_jobs: int | None = -1) -> Templates:
    """Group the lines of a log by the statement that printed them.

    It takes plain, JSON, logfmt, syslog and access logs as they are. The header, such as a time, a
    host and a level, is found and left out.

    Parameters
    ----------
    lines
        Strings, or an open text file.
    n_jobs
        Threads to work with; -1 for all cores. The result does not depend on it.

    Returns
    -------
    Templates
        With `ids`, an integer for each line; `templates`, their texts; and their `counts`.

    Examples
    --------
    >>> found = mine_templates([
    ...     "12:00:01 INFO sent 512 bytes to 10.0.0.7",
    ...     "12:00:02 WARN disk /dev/sda is full",
    ...     "12:00:04 INFO sent 80 bytes to db.example.org",
    ... ])
    >>> found.ids.tolist(), found.templates
    ([0, 1, 0], ['sent <*> to <*>', 'disk <*> is full'])
    """
    check_jobs(n_jobs)
    packed = LogLines.of(lines)
    layout = Layout.of(packed)
    _, ids, texts = mined(packed, layout, layout.read(packed, n_jobs=n_jobs).lines, n_jobs)
    return Templates(ids, texts)


def mined(lines: LogLines, layout: Layout, records: Array, n_jobs: int | None) -> Mined:
    """`records` are what the layout has read of the lines."""
    forms, firsts, places = forms_of(lines, layout, records, n_jobs)
    forms, templates = merged(forms)
    messages = records["message"][firsts[np.unique(templates, return_index=True)[1]]]
    return Mined(forms, templates[places], texts_of(lines, forms, messages))


def forms_of(
    lines: LogLines, layout: Layout, records: Array, n_jobs: int | None
) -> tuple[Forms, Array, Array]:
    """The distinct forms, the first line of each, and the form of each line."""
    firsts, places = distinct(records["form"])
    read = layout.read(lines[firsts], words=True, n_jobs=n_jobs)
    sizes, openings = read.lines["words"].astype(np.int64), np.zeros(len(read.words), np.int64)
    return Forms(read.words, openings, sizes, np.bincount(places)), firsts, places


def texts_of(lines: LogLines, forms: Forms, messages: Array) -> list[str]:
    """Whatever stands between the words is left out, but for its punctuation."""
    starts = forms.words["start"]
    ends = starts + forms.words["length"]
    gap_starts = np.roll(ends, 1)
    gap_starts[forms.offsets[:-1]] = messages
    is_variable = (forms.words["traits"] & AFTER_VARIABLE != 0) | (forms.openings > 0)
    data, pieces = lines.data, []
    spans = zip(
        gap_starts.tolist(), starts.tolist(), ends.tolist(), is_variable.tolist(), strict=True
    )
    for gap_start, start, end, has_variable in spans:
        if start == gap_start + 1 and not has_variable and data[gap_start] == 32:
            pieces.append(data[gap_start:end])
        else:
            gap = _masked(lines.text(gap_start, start), has_variable)
            pieces.append(gap.encode() + data[start : min(end, start + 3 * _LONGEST_WORD)])
    offsets = forms.offsets.tolist()
    texts = (b"".join(pieces[start:end]) for start, end in pairwise(offsets))
    return [" ".join(text.decode(errors="replace").lstrip("| \t").split()) for text in texts]


def _masked(gap: str, has_variable: bool) -> str:
    if len(gap) > 2 * _LONGEST_GAP:
        gap = f"{gap[:_LONGEST_GAP]}{'0' * has_variable}{gap[-_LONGEST_GAP:]}"
    masked, count = _VALUES.subn(VARIABLE, gap, count=1)
    return masked if count or not has_variable else f"{gap.rstrip()} {VARIABLE} "
