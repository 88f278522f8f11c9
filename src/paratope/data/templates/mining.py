"""The templates of a log."""

import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from paratope.data.templates.fitting import Fitter
from paratope.data.templates.hashing import distinct
from paratope.data.templates.layout import LineLayout, sample_of
from paratope.data.templates.lines import LogLines, texts_in
from paratope.data.templates.merging import Forms, merged
from paratope.data.templates.words import AFTER_VARIABLE
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import check_jobs, parallel_imap

VARIABLE = "<*>"
#: From the first to the last letter or digit between two words, with the marks that cling to them.
#: The path "/" has neither, and belongs to the values that follow it.
_CLINGING = r"""[^\s"'=:,;()\[\]{}<>|]*"""
_VALUES = re.compile(rf"(?:/ )?{_CLINGING}\w(?:.*\w)?{_CLINGING}", re.DOTALL)
_LINES_AT_ONCE, _FORMS_AT_ONCE = 1 << 13, 1 << 15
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
    if isinstance(lines, LogLines):
        layout = LineLayout.of(lines)
        found = mined(lines, layout, layout.read(lines, n_jobs=n_jobs).lines, n_jobs)
        return Templates(found.ids, found.texts)
    # Strings are packed a few at a time, which is quicker than in one piece and takes no room.
    texts = texts_in(lines)
    choose_engine(100 * len(texts))
    layout = LineLayout.of(LogLines.of([texts[i] for i in sample_of(len(texts)).tolist()]))
    parts = [texts[at : at + _LINES_AT_ONCE] for at in range(0, max(len(texts), 1), _LINES_AT_ONCE)]
    hashes = parallel_imap(partial(_form_hashes, layout), parts, n_jobs)
    firsts, places = distinct(np.concatenate(list(hashes)))
    examples = LogLines.of([texts[i] for i in firsts.tolist()])
    found = _mined_forms(examples, places, layout, n_jobs)
    return Templates(found.ids, found.texts)


def mined(lines: LogLines, layout: LineLayout, records: Array, n_jobs: int | None) -> Mined:
    """`records` are what the layout has read of the lines."""
    firsts, places = distinct(records["form"])
    return _mined_forms(lines[firsts], places, layout, n_jobs)


def _form_hashes(layout: LineLayout, texts: list[str]) -> Array:
    return layout.read(LogLines.of(texts)).lines["form"]


def _mined_forms(
    examples: LogLines, places: Array, layout: LineLayout, n_jobs: int | None
) -> Mined:
    """From a line of each form, and the place of each line's form among those.

    Merging is slow beside fitting. So of very many forms, only those are merged that do not fit
    the templates of the earlier ones.
    """
    counts, starts = np.bincount(places), range(0, max(len(examples), 1), _FORMS_AT_ONCE)

    def read(start: int) -> Forms:
        part = slice(start, start + _FORMS_AT_ONCE)
        found = layout.read(examples[part], words=True)
        return Forms.of(found.words, found.lines["words"], counts[part])

    #: Of each form, its place among the templates and the waiting forms that follow them.
    owners, waiting, fitter = np.empty(len(examples), np.int64), list[Forms](), None
    for start, forms in zip(starts, parallel_imap(read, starts, n_jobs), strict=True):
        stop, size = start + len(forms.sizes), sum(len(part.sizes) for part in waiting)
        owners[start:stop] = fitter.fit(forms) if fitter else -1
        strays = np.flatnonzero(owners[start:stop] < 0)
        owners[start + strays] = size + np.arange(len(strays))
        waiting.append(forms.take(strays))
        has_doubled = size + len(strays) >= 2 * len(waiting[0].sizes) + _FORMS_AT_ONCE // 4
        if not fitter or stop == len(examples) or has_doubled:
            all_counts = np.bincount(owners[:stop], counts[:stop]).astype(np.int64)
            templates, moved = merged(replace(Forms.joined(waiting), counts=all_counts))
            owners[:stop], waiting = moved[owners[:stop]], [templates]
            fitter = Fitter.of(templates) if stop < len(examples) else None
    messages = layout.read(examples[distinct(owners)[0]]).lines["message"]
    return Mined(templates, owners[places], texts_of(examples, templates, messages))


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
    if not (values := _VALUES.search(gap)):
        return f"{gap.rstrip()} {VARIABLE} " if has_variable else gap
    after = gap[values.end() :]
    for opening, closing in ("()", "[]", "{}"):  # a bracket that opens among the values goes whole
        after = after.replace(
            closing, "", max(values[0].count(opening) - values[0].count(closing), 0)
        )
    return f"{gap[: values.start()]}{VARIABLE}{after}"
