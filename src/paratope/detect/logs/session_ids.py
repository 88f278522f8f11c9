"""Finds the id that ties the lines of a log into sessions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from paratope.runtime.errors import InputError

#: How many lines propose patterns, and how many of the commonest patterns are tried.
_PROPOSING_LINES, _TRIED, _LONGEST_LINE = 1000, 24, 2000
#: An id takes at least so many values, which on average have more than so many templates.
_FEWEST_VALUES, _FEWEST_TEMPLATES = 3, 1.2

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_VALUE = r"[\w-]*\d[\w-]*"
_FIELD = re.compile(r"\b([A-Za-z][\w.-]{0,30})(\"?(?:=|: ?)\"?| #?)(?=([\w-]+)(?![.:]\d))")
_PREFIXED = re.compile(r"\b([A-Za-z]{1,20}[_-]?)-?\d{2}[\w-]*")
_NAMES_ID = re.compile(r"(?:^|[_.-])[iI][dD]$|[a-z]I[dD]$|(?i:session|trace|request|order|job)$")
_GENERAL = (
    rf"(?<![\w-]){_UUID}",
    r"\b(?:0x)?(?=\d*[a-f])[0-9a-f]{8,40}\b(?!-)",
    r"\w\[(\d+)\]",
    r"\b\d{1,3}(?:\.\d{1,3}){3}\b",
)


def ids_in(pattern: re.Pattern[str], text: str) -> dict[str, None]:
    """Each match once; or its first group that took part, if the pattern has groups."""
    found = pattern.findall(text)
    if pattern.groups > 1:
        found = [next(filter(None, groups), "") for groups in found]
    return dict.fromkeys(filter(None, found))


def likeliest_id(texts: list[str], templates: list[int]) -> re.Pattern[str]:
    """The shape of token whose values tie the most templates together."""
    texts = [text[:_LONGEST_LINE] for text in texts]
    sample = texts[:: 1 + len(texts) // _PROPOSING_LINES]
    proposed = Counter(pattern for text in sample for pattern in dict.fromkeys(_proposals(text)))
    patterns = [re.compile(pattern) for pattern, _ in proposed.most_common(_TRIED)]
    ties = {pattern: _ties(pattern, texts, templates) for pattern in patterns}
    if not any(ties.values()):
        raise InputError(
            "found no id that ties the lines into sessions; give a regular expression for it, "
            r"such as 'request=(\w+)'"
        )
    return max(ties, key=ties.__getitem__)


def _proposals(text: str) -> Iterator[str]:
    for key, mark, value in _FIELD.findall(text):
        is_named = bool(_NAMES_ID.search(key)) and mark.strip() != ""
        if is_named or any(map(str.isdigit, value)):
            yield (
                rf"\b{re.escape(key)}{mark}("
                + (r"[\w-]+" if is_named else _VALUE)
                + r")(?![\w-]|[.:]\d)"
            )
    for prefix in _PREFIXED.findall(text):
        yield rf"\b{prefix}{_VALUE}"
    yield from (pattern for pattern in _GENERAL if re.search(pattern, text))


def _ties(pattern: re.Pattern[str], texts: list[str], templates: list[int]) -> int:
    by_value = defaultdict[str, set[int]](set)
    for text, template in zip(texts, templates, strict=True):
        for value in ids_in(pattern, text):
            by_value[value].add(template)
    pairs = sum(map(len, by_value.values()))
    is_id = len(by_value) >= _FEWEST_VALUES and pairs > _FEWEST_TEMPLATES * len(by_value)
    return pairs - len(by_value) if is_id else 0
