"""The header of a log's lines: the leading fields, such as a time and a level, that most share."""

import numpy as np

from paratope.data.templates.ascii import (
    CAPITAL_E,
    CAPITAL_F,
    CAPITAL_T,
    CLOSE_BRACKET,
    CLOSE_PARENTHESIS,
    COLON,
    OPEN_BRACE,
    OPEN_BRACKET,
    SPACE,
    TAB,
    ZERO,
)
from paratope.data.templates.lexicon import (
    DATE,
    FAILURE,
    GRAVE,
    LEVEL,
    TROUBLE,
    Lexicon,
    hash_of_letters,
    names_error,
    slot_of,
    word_hash,
)
from paratope.data.templates.lines import LogLines
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel, uncounted_routine

#: The shapes of a field. In a header, ANY stands for a field whose shape varies, such as a host.
ANY, NUMBER, DIGITS, TIME, SEVERITY, BRACKETED, TAG = range(7)
SHAPES, MOST_FIELDS = 7, 14
#: The share of lines on which a shape must hold.
_AGREEMENT = 0.9
_WIDEST_GAP, _LONGEST_FIELD, _LONGEST_TAG, _LONGEST_LEVEL = 3, 250, 3, 14
_SHORTEST_STAMP = len("2024-03-01T10:00:00Z")
_STREAMS = tuple(word_hash(stream + tag) for stream in ("stdout", "stderr") for tag in "FP")

_LETTER, _DIGIT, _END, _PAIR, _OPEN, _CLOSE, _COLON = (1 << bit for bit in range(7))
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[65:91] = _CLASSES[97:123] = _CLASSES[128:] = _LETTER
_CLASSES[48:58] = _DIGIT
_CLASSES[:33] = _CLASSES[ord("|")] = _END
_CLASSES[list(b'="')], _CLASSES[list(b"[]:")] = _PAIR, (_OPEN, _CLOSE, _COLON)


def header_of(sample: LogLines, lexicon: Lexicon) -> Array:
    """The shape of each field. There is none unless most unindented lines have a time."""
    shapes, is_plain = np.zeros((len(sample), MOST_FIELDS), np.int8), np.empty(len(sample), bool)
    _find_shapes(sample.values, sample.starts, sample.ends, lexicon, shapes, is_plain)
    sample, shapes = sample[np.flatnonzero(is_plain)], shapes[is_plain]
    # Where a line starts with a date that has no clock, that will do for its time.
    is_time = shapes == TIME
    is_time[:, 0] |= (shapes[:, 0] == DIGITS) & ~is_time[:, 1]
    timed = is_time[:, : 2 * _WIDEST_GAP].sum(axis=0)
    if 2 * timed.max() <= len(sample):
        has_times = 2 * (shapes == TIME).any(axis=1).sum() > len(sample)
        is_tabbed = has_times and 2 * sum("\t" in text for text in sample.texts()) > len(sample)
        return np.array([ANY, TIME] if is_tabbed else [], np.int64)
    first = int(np.argmax(timed >= 0.99 * timed.max()))
    shapes, header, gap = shapes[is_time[:, first]], list[int](), 0
    for place, column in enumerate(shapes.T):
        counts = np.bincount(column, minlength=SHAPES)
        if counts[NUMBER] and counts[DIGITS]:  # a number that is long on some lines
            counts[NUMBER], counts[DIGITS] = counts[NUMBER] + counts[DIGITS], 0
        shape = int(counts.argmax()) if counts.max() >= _AGREEMENT * len(column) else ANY
        # In syslog, a host and a tag follow the month, the day and the time. Some tags have blanks.
        is_syslog = len(header) > 2 and header[-1] == TIME and gap == 1
        shape = TAG if is_syslog and 2 * counts[TAG] > len(column) else shape
        if place == first:
            shape = TIME
        elif place < first or gap > _gap_before(shape, header):
            gap += 1
            continue
        header, gap = [*header, *[ANY] * gap, shape], 0
        if shape == TAG:
            break
    return np.array(header, np.int64)


def _gap_before(shape: int, header: list[int]) -> int:
    """How many fields of no fixed shape may come before this one. Any more are the message."""
    if shape == ANY or (shape == SEVERITY and SEVERITY in header):
        return -1
    if SEVERITY in header or shape in (NUMBER, DIGITS):
        return int(shape == BRACKETED)
    return 1 if shape in (TAG, BRACKETED) else _WIDEST_GAP


@kernel
def _find_shapes(
    data: Array, starts: Array, ends: Array, lexicon: Lexicon, shapes: Array, is_plain: Array
) -> None:
    """A line is plain unless it is indented, or JSON."""
    for line in range(len(starts)):
        at = unwrapped(data, int(starts[line]), int(ends[line]))
        is_plain[line] = data[at] > SPACE and data[at] != OPEN_BRACE
        for place in range(MOST_FIELDS):
            at, shapes[line, place], _ = _field(data, at, int(ends[line]), lexicon)


@helper
def unwrapped(data: Array, start: int, end: int) -> int:
    """Where the program's own line starts. Kubernetes puts a time and "stdout F" before it, in
    which F means a full line and is no level."""
    if end - start < _SHORTEST_STAMP + 9 or data[start + 10] != CAPITAL_T:
        return start
    at = start + _SHORTEST_STAMP
    while at < end - 9 and data[at] != SPACE:
        at += 1
    if data[at + 7] != SPACE or data[at + 9] > SPACE:
        return start
    is_wrapped = hash_of_letters(data, at, at + 9, 0) in _STREAMS
    return min(at + 10, end) if is_wrapped else start


@uncounted_routine
def skip_header(
    data: Array, start: int, end: int, header: Array, lexicon: Lexicon
) -> tuple[int, bool]:
    """Where the message starts, and whether its level is grave. A line that lacks the header's
    time has no header; one that lacks a later field has a shorter one."""
    at, message, is_grave, is_telling = start, start, False, False
    for wanted in header:
        before = at
        at, shape, role = _field(data, at, end, lexicon)
        for _ in range(_LONGEST_TAG - 1 if wanted == TAG else 0):  # as in "Google Chrome[12]:"
            if shape != TAG:
                at, shape, role = _field(data, at, end, lexicon)
                shape = shape if data[at - 2] in (CLOSE_BRACKET, CLOSE_PARENTHESIS) else ANY
        if wanted == TIME and shape != TIME and shape != DIGITS and message == start:
            at = start  # the name of a build's step, before the time, has any number of words
            for _ in range(MOST_FIELDS if header[0] == ANY and header[-1] == TIME else 0):
                before = at
                at, shape, role = _field(data, at, end, lexicon)
                if shape == TIME and data[before] == TAB:
                    return at, False
            break
        if NUMBER <= wanted <= DIGITS:
            fits = NUMBER <= shape <= TIME and (before == message or shape == wanted == DIGITS)
        else:
            fits = wanted != ANY and (shape == wanted or (wanted == TIME and shape == DIGITS))
        if wanted == TAG and not fits and message > start and not is_telling:
            message = before  # the host is no part of the message, even if no tag follows it
        elif fits:
            message = at
            is_grave |= role & (GRAVE | FAILURE) != 0
        is_telling = not fits and role != 0
    # In Google's format, the letter of the level starts the date: E0301 10:00:00.
    is_lettered = (
        message > start + 5 and data[start + 5] == SPACE and _CLASSES[data[start + 1]] == _DIGIT
    )
    return message, is_grave or (is_lettered and CAPITAL_E <= data[start] <= CAPITAL_F)


@helper
def _field(data: Array, at: int, end: int, lexicon: Lexicon) -> tuple[int, int, int]:
    """The end of the next field, its shape, and the role of its letters."""
    while at < end and _CLASSES[data[at]] == _END:
        at += 1
    start, classes, digits, depth = at, 0, 0, 0
    end = min(end, at + _LONGEST_FIELD)
    while at < end:
        kind = int(_CLASSES[data[np.uint64(at)]])
        if kind & (_END | _OPEN | _CLOSE):
            if kind == _END and depth <= 0:
                break
            depth += int(kind == _OPEN) - int(kind == _CLOSE)
        classes |= kind
        digits += kind == _DIGIT
        at += 1
    if at == start or depth > 0 or at - start == _LONGEST_FIELD:
        return at, ANY, 0
    role = 0
    if classes & _LETTER and at - start <= _LONGEST_LEVEL:
        role = int(lexicon.roles[slot_of(lexicon.hashes, hash_of_letters(data, start, at, 0))])
    if role & LEVEL and not digits:
        return at, SEVERITY, role
    if classes & _PAIR and data[start] != OPEN_BRACKET:
        return at, ANY, 0
    if digits >= 4 and classes & _COLON and 3 * digits > at - start and has_clock(data, start, at):
        return at, TIME, 0
    if data[start] == OPEN_BRACKET:
        return at, BRACKETED, 0
    if data[at - 1] == COLON and classes & _LETTER:
        is_alarm = role & (TROUBLE | FAILURE) or names_error(data, start, at - 1)
        return at, ANY if is_alarm else TAG, 0
    if classes == _DIGIT and data[start] == ZERO + 1 and (digits == 10 or digits == 13):
        return at, TIME, 0  # seconds or milliseconds since 1970
    if digits >= 6 and not classes & _LETTER:
        return at, DIGITS, 0
    is_number = digits or role & DATE or not classes & _LETTER
    return at, NUMBER if is_number else ANY, role & (TROUBLE | FAILURE)


@helper
def has_clock(data: Array, start: int, end: int) -> bool:
    for at in range(start + 1, end - 1):
        if data[at] == COLON and _CLASSES[data[at - 1]] == _CLASSES[data[at + 1]] == _DIGIT:
            return True
    return False
