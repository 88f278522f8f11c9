"""Tells a log from a table and from sequences of tokens, by its name and its first lines."""

import re
from collections import Counter
from collections.abc import Callable

from paratope.files.kinds.forms import text_form
from paratope.files.sequences import TIMESTAMP

_LOG_NAME = re.compile(
    r"(?i)(?:\.log|[._-]log|\.out|\.err|^syslog|^messages)(?:[.-][\d.-]+)?(?:\.txt)?(?:\.gz)?$"
)
_TABLE_NAME = re.compile(r"(?i)\.(?:csv|tsv|tab|arff|parquet|np[yz]|xls[xmb]?|ods)(?:\.gz)?$")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_CLOCK = re.compile(r"\d:\d\d:\d|\b1\d{9}\b")
_LEVEL = re.compile(
    r"(?<![\w/.-])(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL)\b"
    r"|(?i:(?:\[|\blevel=)(?:debug|info|notice|warn|warning|error)\b)"
)
_WORD = re.compile(r"(?<![\w/.-])[^\W\d_]{2,}(?![\w/-])")
_VARIABLE = re.compile(r"(?<![A-Za-z_\d])\d|\d{3}|[/=]|: ")
_VALUE = re.compile(r"(?<![\w.:/-])\d[\w.:/-]*")
_GRAMMAR = re.compile(r" (?:the|to|for|is|was|not|of|in|on|from|with) ")
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_MESSAGE = re.compile(r'(?i)"(?:msg|message|log|event|@m|@mt|body|short_message)": ?"')
_SENTENCE = re.compile(r'": ?"[^"]*[a-z] [a-z]{2}')
_LEVEL_FIELD = re.compile(
    r'(?i)"(?:log\.?)?(?:level|levelname|lvl|severity|severity_?text|@l)": ?["\d]'
)
_TIME_FIELD = re.compile(r'(?i)"@?(?:time|timestamp|ts|t|asctime|date|datetime)": ?["\d]')
_TELLING_LINES, _TELLING_LETTERS = 500, 400
#: Text with no time, level or telling name is a log only if it has so many distinct words.
_RICH_VOCABULARY = 25
#: Lines with a time and so many numbers are a log however their words vary, as an access log's do.
_MANY_VALUES = 3


def is_log(name: str, lines: list[str]) -> bool:
    if _TABLE_NAME.search(name) or text_form(lines).name != "lines":
        return False
    lines = [_COLOUR.sub("", line[:4000]) for line in lines if line.strip()][:_TELLING_LINES]
    is_named = bool(_LOG_NAME.search(name))
    if _share(lambda line: line.startswith('{"') and line.rstrip()[-1] != ",", lines) > 0.5:
        return _is_json_log(lines, is_named)
    is_arff = any(line.lower().startswith("@relation") for line in lines)
    is_json = re.match(r'\s*\[?\s*\{\s*"', "".join(lines[:3]))
    is_binary = 100 * len(_CONTROL.findall(text := "".join(lines))) > len(text) + 500
    return bool(lines) and not (is_arff or is_json or is_binary) and _is_text_log(lines, is_named)


def _is_json_log(lines: list[str], is_named: bool) -> bool:
    has_message, has_sentence, has_level, has_time = (
        _share(field.search, lines) > 0.5
        for field in (_MESSAGE, _SENTENCE, _LEVEL_FIELD, _TIME_FIELD)
    )
    if is_named or has_level:
        return has_message or has_sentence
    return has_message and has_sentence and has_time


def _is_text_log(lines: list[str], is_named: bool) -> bool:
    texts = [TIMESTAMP.sub("", line[:_TELLING_LETTERS]).strip() for line in lines]
    forms = [tuple(_WORD.findall(text)) for text in texts]
    vocabulary = len({word for form in forms for word in form})
    is_rich = vocabulary >= _RICH_VOCABULARY
    if _share(lambda text: " " in text and _WORD.search(text), texts) < (0.1 if is_rich else 0.3):
        return False
    has_levels = _share(lambda line: _LEVEL.search(line[:120]), lines) > 0.3
    has_times = _share(lambda line: _CLOCK.search(line[:120]), lines) > 0.5
    is_wordy = 2 * sum(len(form) > 2 for form in forms) > len(forms)
    if _is_table(lines, has_levels or has_times or (is_named and is_wordy)):
        return False
    has_many_values = _share(lambda text: len(_VALUE.findall(text)) >= _MANY_VALUES, texts) > 0.5
    if has_times and (has_levels or has_many_values):
        return True
    if len(set(forms)) > 3 * vocabulary:  # a few tokens in many orders
        return False
    variables = _share(_VARIABLE.search, texts)
    if has_levels or has_times or is_named:
        return has_levels or variables > 0.1 or _share(_GRAMMAR.search, texts) > 0.1
    return variables > 0.3 and is_rich


def _is_table(lines: list[str], has_signs: bool) -> bool:
    """Nearly all lines have as many cells. Against signs of a log, that takes a header too, or
    several commas."""
    unquoted = [re.sub(r'"[^"]*"', "x", line) for line in lines]
    for separator in (",", ";", "\t", "|", None):
        rows = [line.split(separator) for line in unquoted]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        if width < 2 or len(rows) < 3 or count < 0.9 * len(rows):
            continue
        first = next(row for row in rows if len(row) == width)
        is_headed = not any(
            cell.strip()[:1].isdigit()
            or cell.count(" ") > 4
            or _CLOCK.search(cell)
            or _LEVEL.search(cell)
            for cell in first
        )
        if separator is None:
            is_headed &= all(map(str.isidentifier, first)) and any(map(str.isdigit, lines[1]))
        if (
            is_headed
            or not has_signs
            or (separator in (",", ";") and width > 3 and not _LEVEL.search(lines[0]))
        ):
            return True
    return False


def _share(test: Callable[[str], object], lines: list[str]) -> float:
    return sum(map(bool, map(test, lines))) / max(len(lines), 1)
