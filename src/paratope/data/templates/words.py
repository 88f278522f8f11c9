"""One pass over the bytes of a line, which tells its words from its variables.

A line's *form* is its words in order, without its header and its variables. A variable is a token
with a digit, a path, an address, a date, something that looks random, or the value of a key.
"""

import numpy as np

from paratope.data.templates.ascii import (
    APOSTROPHE,
    BACKSLASH,
    CAPITAL_H,
    CLOSE_BRACKET,
    COLON,
    DOT,
    EQUALS,
    GREATER,
    IDEOGRAPH_LEAD,
    MINUS,
    OPEN_BRACE,
    OPEN_BRACKET,
    PERCENT,
    QUOTE,
    SLASH,
    SMALL_A,
    SMALL_D,
    SMALL_E,
    SMALL_G,
    SMALL_I,
    SMALL_N,
    SPACE,
    SYMBOL_LEAD,
    TAB,
    ZERO,
)
from paratope.data.templates.hashing import mixed
from paratope.data.templates.header import TIME, has_clock, skip_header, unwrapped
from paratope.data.templates.lexicon import (
    COMMAND,
    CONSTANT,
    DATE,
    DENIAL,
    EMPTY,
    EXIT,
    FAILURE,
    FOLDED,
    GRAVE,
    HASH_BASE,
    HASH_MASK,
    LEVEL_KEY,
    METHOD,
    SECRET_KEY,
    STARTS_PHRASE,
    STATUS_KEY,
    TEXT_KEY,
    TROUBLE,
    UNIT,
    USER,
    WARNING,
    Lexicon,
    hash_of_letters,
    names_error,
    phrase_hash,
    slot_of,
    word_hash,
)
from paratope.runtime.arrays import Array, record_type
from paratope.runtime.kernels import helper, kernel, uncounted_routine

#: Of a line; the rest of it is not read.
MOST_WORDS, MOST_NUMBERS = 200, 16
#: How alarming a line is: not at all, by a word of trouble, by one of failure, or by its level.
CALM, TROUBLED, FAILED, SEVERE = range(4)
#: How a line stands to those before it. A loose line lacks the header that the others have, or
#: opens a traceback. The rest are lines of a trace: one that starts with an exception's name, one
#: that gives its cause, and one that leads to the next traceback of a chain.
BLANK, HEAD, LOOSE, THROWN, CAUSED, CHAINED = range(6)
#: The traits of a word. A fixed one is never taken for a variable, and a steady one, which is
#: a verb or a name in camel case or capitals, seldom is.
AFTER_VARIABLE, FIXED, STEADY, GLUED, ALARMING = (1 << bit for bit in range(5))
#: The hash of the empty word that ends each form.
END = 1

LINE = record_type(
    form=np.uint64, message=np.int64, words=np.int32, alarm=np.int8, joint=np.int8, depth=np.int8
)
WORD = record_type(hash=np.int64, start=np.int64, length=np.int32, traits=np.int32)
#: A number's place is told by the word that it comes after, and its rank among the variables since.
#: Its value is in seconds or bytes, if it has a unit.
NUMBER = record_type(
    after=np.int64, rank=np.int32, value=np.float64, start=np.int64, length=np.int32, line=np.int32
)

_LONGEST_WORD, _LONGEST_PATH = 80, 260
_LOWER, _UPPER, _NOT_HEX, _DIGIT, _DOT, _PATH, _MARK = (1 << bit for bit in range(7))
_LETTER = _LOWER | _UPPER
#: Bytes of no class part tokens.
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[97:123], _CLASSES[65:91], _CLASSES[48:58] = _LOWER, _UPPER, _DIGIT
_CLASSES[128:SYMBOL_LEAD] = _LOWER | _NOT_HEX
_CLASSES[[*range(103, 123), *range(71, 91)]] |= _NOT_HEX
_CLASSES[list(b"-_+*$%&#~^!?")], _CLASSES[list(b"/\\@")], _CLASSES[DOT] = _MARK, _PATH, _DOT
_IS_PATH_END = np.zeros(256, np.uint8)
_IS_PATH_END[[*range(33), *b"\"'`<>|)]}"]] = 1
_IS_ESCAPED = np.isin(np.arange(256), list(b'nrt"'))
_EXIT, _AUTHORIZATION = word_hash("exit"), word_hash("authorization")
_JOINTS = tuple(
    (word_hash(one), word_hash(other), joint)
    for one, other, joint in (
        ("traceback", "most", LOOSE),
        ("caused", "by", CAUSED),
        ("during", "handling", CHAINED),
        ("the", "above", CHAINED),
    )
)


@kernel
def read_lines(
    data: Array,
    starts: Array,
    ends: Array,
    header: Array,
    lexicon: Lexicon,
    lines: Array,
    words: Array,
    numbers: Array,
    keeps_words: bool,
) -> tuple[int, int]:
    """Fill `lines`, and return the counts of `words` and `numbers`, which may have no room."""
    word_count = number_count = 0
    for index in range(len(starts)):
        end, line = int(ends[index]), lines[index]
        start = unwrapped(data, int(starts[index]), end)
        message, is_grave = skip_header(data, start, end, header, lexicon)
        first = word_count if keeps_words else 0
        word_count, found, alarm = _read_message(
            data, message, end, lexicon, words, first, numbers, number_count
        )
        for place in range(number_count, found):
            numbers[place].line = index
        number_count, form = found, np.uint64(0)
        for place in range(first, word_count):
            word = words[place]
            looks = int(word.traits) << 56 | int(word.length) << 48 | int(data[word.start]) << 40
            form = mixed(form, int(word.hash) ^ looks)
        line.form, line.message, line.words = form, message, word_count - first
        line.alarm = SEVERE if is_grave else alarm
        line.joint, line.depth = _joint(data, start, message, end, header, words, first)
    return word_count, number_count


@uncounted_routine
def _joint(
    data: Array, start: int, message: int, end: int, header: Array, words: Array, first: int
) -> tuple[int, int]:
    """With the depth of the line's indentation."""
    at, depth = message, 0 if message == start else -1
    while at < end and data[at] <= SPACE:
        at, depth = at + 1, depth + (4 if data[at] == TAB and depth >= 0 else 1)
    if at == end:
        return BLANK, 0
    # Blanks after a level only align the message. After a build server's time, they are its own.
    depth = min(max(depth, 0), 100) if message == start or header[-1] == TIME else 0
    word = words[first]
    if word.start == at and word.hash != END:
        for one, other, joint in _JOINTS:
            if word.hash == one and words[first + 1].hash == other:
                return joint, depth
        if names_error(data, at, at + int(word.length)):
            return THROWN, depth
    # A line with a time of its own is from another program that writes to the same log.
    is_loose = message == start and len(header) and not has_clock(data, at, min(end, at + 30))
    return LOOSE if is_loose else HEAD, depth


@uncounted_routine
def _read_message(
    data: Array,
    at: int,
    end: int,
    lexicon: Lexicon,
    words: Array,
    word_count: int,
    numbers: Array,
    number_count: int,
) -> tuple[int, int, int]:
    """Append to `words` and `numbers`. Returns their new counts, and how alarming the line is."""
    last_word, last_number = word_count + MOST_WORDS, min(number_count + MOST_NUMBERS, len(numbers))
    alarm, traits, first_role = CALM, 0, 0
    # The hash and the role of the latest word, and how many variables have come since.
    previous, previous_role, variables = 0, 0, 0
    # Where the latest of these end: a key's value, a quoted message, a number, the reach of the
    # word "exit", and the request of an access log.
    value_end = text_end = number_end = exit_end = request_end = -99
    while word_count < last_word:
        start, at, classes, word = _token(data, at, end)
        if start == end:
            break
        if classes & _PATH and start < text_end:
            start, at, classes, word = _unescaped(data, start, at, classes)
        if classes & (_DOT | _PATH) == _DOT and classes & _LETTER:
            start, at, classes, word = _token(data, start, _before_dots(data, start, at))
        if not classes & (_LETTER | _DIGIT | _PATH):
            continue
        role, is_word, is_client = 0, False, value_end == end and request_end > 0
        if classes & _PATH or _starts_path(data, at, end):
            if data[at] == QUOTE and at - start <= 8 and data[start] == CAPITAL_H:  # HTTP/1.1"
                request_end = at
            if exit_end >= 0 and previous_role & STATUS_KEY and ZERO < data[start] <= ZERO + 9:
                alarm = max(alarm, FAILED)  # systemd's "exited, code=dumped, status=11/SEGV"
            if (
                start > text_end and start and data[start - 1] in (QUOTE, APOSTROPHE)
            ):  # it may have blanks
                at = max(at, _closing_quote(data, start, end))
            at = _path_end(data, at, end)
        elif classes & _DIGIT:
            is_status = classes == _DIGIT and at - start == 3
            if is_status and start == request_end + 2:  # a word; the rest names the client
                is_word, role, value_end = True, METHOD, end
                word = END + 1 + int(max(_value(data, start, at, lexicon), 0))
            is_status &= is_word or (previous_role & STATUS_KEY != 0 and not variables)
            is_exit = start < exit_end and classes & ~_DOT == _DIGIT and previous != _EXIT
            if (is_status and data[start] == ZERO + 5) or (
                is_exit and at - start <= 4 and data[start] != ZERO
            ):
                alarm = max(alarm, FAILED)
            if previous_role & LEVEL_KEY and _is_grave_number(data, start, at):
                alarm = SEVERE
            number_end, exit_end = at, 0
            is_name = is_word or previous_role & USER or (is_client and variables)
            if number_count < last_number and not is_name:
                number = numbers[number_count]
                number.value = _value(data, start, at, lexicon)
                number.after, number.rank = previous, variables
                number.start, number.length = start, at - start
                number_count += number.value >= 0
        else:
            is_word = not is_client
            if is_word and (classes & _DOT or at - start >= 12 or not classes & _NOT_HEX):
                is_word, word = _name(data, start, at, classes, word)
            slot = slot_of(lexicon.hashes, word)
            role = int(lexicon.roles[slot]) | (FAILURE if names_error(data, start, at) else 0)
            if role & UNIT and start == number_end + 1:
                _give_unit(numbers, number_count, start, at, lexicon.factors[slot])
                continue
            value_start = _value_start(data, at, end, role)
            if is_word and role & (TROUBLE | FAILURE | GRAVE) and at - start > 2:
                level = _alarm(
                    data, start, at, end, classes, role, previous_role, value_start, lexicon
                )
                alarm, traits = max(alarm, level), traits | FIXED | (ALARMING if level else 0)
            elif (
                is_word
                and previous_role & STARTS_PHRASE
                and not variables
                and _is_trouble(lexicon, previous, word)
            ):
                alarm, traits = max(alarm, TROUBLED), traits | FIXED | ALARMING
            elif start < value_end:
                is_word = False
                if previous == _AUTHORIZATION and not variables:  # its scheme, and then the secret
                    value_end = max(value_end, _value_end(data, at + 1, end))
            elif is_word and not value_start:
                is_named = previous_role & USER and not variables and not _is_verb(data, start, at)
                is_word = not (role & CONSTANT or (role & DATE and classes & _UPPER) or is_named)
            if is_word and value_start:
                traits, stop = traits | FIXED, _value_end(data, value_start, end)
                if not role & TEXT_KEY:
                    value_end = max(value_end, stop)
                elif data[value_start] == QUOTE:
                    text_end = max(text_end, stop)
            if role & EXIT:
                exit_end = at + 16
            if role & USER and (data[at] != SPACE or not previous):  # "User logs in" names nobody
                role ^= USER
        if is_word:
            entry = words[word_count]
            entry.hash, entry.start, entry.length = word, start, at - start
            entry.traits = traits | _traits(data, start, at, end, classes, role)
            first_role = first_role if previous else role
            word_count, previous, previous_role = word_count + 1, word, role
            traits = variables = 0
        else:
            traits, variables = AFTER_VARIABLE, variables + 1
    # A script that a build lists has only quoted its errors, and a warning has graded its trouble.
    if first_role & COMMAND or (first_role & WARNING and alarm == TROUBLED):
        alarm = CALM
    entry = words[word_count]
    entry.hash, entry.start, entry.length, entry.traits = END, end, 0, traits | FIXED
    return word_count + 1, number_count, alarm


@helper
def _traits(data: Array, start: int, at: int, end: int, classes: int, role: int) -> int:
    is_identifier = classes & (_UPPER | _DOT) == _UPPER and data[start] >= SMALL_A
    is_identifier |= not classes & _LOWER and at - start > 2
    is_glued = at + 1 < end and data[at] > SPACE and _CLASSES[data[at + 1]] == _DIGIT
    traits = STEADY if is_identifier or _is_verb(data, start, at) else 0
    return traits | (FIXED if role & METHOD else 0) | (GLUED if is_glued else 0)


@helper
def _is_trouble(lexicon: Lexicon, first: int, second: int) -> bool:
    return bool(lexicon.roles[slot_of(lexicon.hashes, phrase_hash(first, second))] & TROUBLE)


@helper
def _is_grave_number(data: Array, start: int, end: int) -> bool:
    """The levels 50 and 60 of Bunyan and Pino, which write JSON."""
    is_in_json = data[start - 2] == QUOTE or data[max(start - 3, 0)] == QUOTE
    return bool(
        is_in_json
        and end - start == 2
        and ZERO + 5 <= data[start] <= ZERO + 6
        and data[start + 1] == ZERO
    )


@helper
def _give_unit(numbers: Array, count: int, start: int, end: int, factor: float) -> None:
    if count and numbers[count - 1].start + numbers[count - 1].length == start - 1:
        number = numbers[count - 1]
        number.value, number.length = number.value * factor, end - number.start


@uncounted_routine
def _unescaped(data: Array, start: int, end: int, classes: int) -> tuple[int, int, int, int]:
    """In a quoted message, an escaped quote or line end parts tokens. It is no sign of a path."""
    at = start
    while at < end and _CLASSES[data[at]] != _PATH:
        at += 1
    if data[at] != BACKSLASH or not _IS_ESCAPED[data[at + 1]]:
        return start, end, classes, 0
    return _token(data, start, at) if at > start else (start, start + 2, 0, 0)


@helper
def _token(data: Array, at: int, end: int) -> tuple[int, int, int, int]:
    """The next token: its start and end, the classes of its bytes, and the hash of its letters."""
    while at < end and not _CLASSES[data[np.uint64(at)]] and data[np.uint64(at)] < IDEOGRAPH_LEAD:
        at += 3 if data[np.uint64(at)] == SYMBOL_LEAD else 1
    start, classes, word = min(at, end), 0, 0
    if at >= end:
        return end, end, 0, 0
    if data[at] >= IDEOGRAPH_LEAD:  # scripts that put no blank between a word and a number
        while at < end and data[at] >= 128:
            word = (word * HASH_BASE + int(data[at])) & HASH_MASK
            at += 1
        return start, at, _LOWER | _NOT_HEX, word
    while _CLASSES[data[np.uint64(at)]] & _LETTER and at < end:
        classes |= int(_CLASSES[data[np.uint64(at)]])
        word = (word * HASH_BASE + int(FOLDED[data[np.uint64(at)]])) & HASH_MASK
        at += 1
    rest = at
    while _CLASSES[data[np.uint64(at)]] and at < end:
        classes |= int(_CLASSES[data[np.uint64(at)]])
        at += 1
    if at > rest and not classes & (_DIGIT | _PATH):  # most tokens need no more of their hash
        word = hash_of_letters(data, rest, at, word)
    return start, at, classes, word


@helper
def _before_dots(data: Array, start: int, end: int) -> int:
    """A row of dots ends a token, as in "checking...done"."""
    for at in range(start + 2, end):
        if data[at] != DOT and data[at - 1] == data[at - 2] == DOT:
            return at
    return end


@helper
def _starts_path(data: Array, at: int, end: int) -> bool:
    """After the scheme of a URL, or the letter of a drive."""
    if data[at] != COLON or at + 2 >= end:
        return False
    return data[at + 1] == BACKSLASH or data[at + 1] == data[at + 2] == SLASH


@helper
def _closing_quote(data: Array, start: int, end: int) -> int:
    for at in range(start, min(end, start + _LONGEST_PATH)):
        if data[at] == data[start - 1]:
            return at
    return start


@helper
def _path_end(data: Array, at: int, end: int) -> int:
    """A path or an address takes in its parameters."""
    while at < end and not _IS_PATH_END[data[at]]:
        at += 1
    return at


@uncounted_routine
def _name(data: Array, start: int, end: int, classes: int, word: int) -> tuple[bool, int]:
    """Whether a token without digits is a word, and its hash.

    Hosts and files end in lower case, and are variables. A dotted name whose last part has a
    capital is a class, a method or a constant of the program, and counts as that part.
    """
    if end - start > _LONGEST_WORD and data[start] < 128:
        return False, word
    if not classes & (_NOT_HEX | _MARK | _DOT):
        is_in_address = data[max(start - 1, 0)] == COLON or (
            data[end] == COLON and _CLASSES[data[end + 1]] != 0
        )
        return end - start < 6 and not is_in_address, word  # else it is hexadecimal
    part, capitals, rises, last = start, 0, 0, 0
    for at in range(start, end):
        kind = int(_CLASSES[data[at]])
        if kind & _LETTER and last == _DOT:
            part = at
        capitals += kind & _UPPER != 0
        rises += kind & _UPPER != 0 and last & _LOWER != 0
        last = kind
    if rises >= 3 and 10 * capitals >= 3 * (end - start):
        return False, word  # a key or a token, made at random
    if part == start:
        return True, word
    _, _, classes, word = _token(data, part, end)
    return classes & _UPPER != 0 and classes & (_LOWER | _MARK) != 0, word


@helper
def _is_verb(data: Array, start: int, end: int) -> bool:
    while end > start and _CLASSES[data[end - 1]] & (_DOT | _MARK):
        end -= 1
    if end - start < 5:
        return False
    last, second, third = data[end - 1] | 32, data[end - 2] | 32, data[end - 3] | 32
    is_past = second == SMALL_E and last == SMALL_D
    return is_past or (third == SMALL_I and second == SMALL_N and last == SMALL_G)


@helper
def _value_start(data: Array, at: int, end: int, role: int) -> int:
    """If the word that ends at `at` is a key, where its value starts; otherwise 0."""
    if at + 1 >= end:
        return at + 1 if at < end and data[at] == EQUALS else 0
    first, second = data[at], data[at + 1]
    if first == EQUALS and second != EQUALS and second != GREATER:
        return at + 1
    if at + 2 >= end:
        return 0
    if first == SPACE and second == EQUALS and data[at + 2] == SPACE:
        return at + 3
    if first in (QUOTE, APOSTROPHE) and second == COLON:
        return at + 3 if data[at + 2] == SPACE else at + 2
    if first == COLON and role & SECRET_KEY:
        return at + 2 if second == SPACE else at + 1
    return 0


@helper
def _value_end(data: Array, at: int, end: int) -> int:
    """Tokens that start before this belong to the value that starts at `at`."""
    if at >= end or (data[at] != QUOTE and data[at] != APOSTROPHE and data[at] != OPEN_BRACKET):
        while at < end and (_CLASSES[data[at]] or data[at] == COLON):
            at += 1
        return at
    closing = CLOSE_BRACKET if data[at] == OPEN_BRACKET else int(data[at])
    at += 1
    while at < end and data[at] != closing and (closing != CLOSE_BRACKET or data[at] != OPEN_BRACE):
        at += 2 if data[at] == BACKSLASH else 1
    return min(at, end - 1)


@uncounted_routine
def _alarm(
    data: Array,
    start: int,
    at: int,
    end: int,
    classes: int,
    role: int,
    previous_role: int,
    value_start: int,
    lexicon: Lexicon,
) -> int:
    """Of a word of alarm. It is calm in "0 failed", "no errors", "errors: 0" and "timeout=5"."""
    is_key = value_start > 0 or data[at] == COLON
    if data[start] == MINUS or (value_start and not role & FAILURE):
        return CALM
    if is_key:
        first, last, _, word = _token(data, max(value_start, at), end)
        is_zero = last == first + 1 and data[first] == ZERO and data[last] != COLON
        is_empty = (
            value_start
            and value_start + 1 < end
            and data[value_start] == data[value_start + 1] == QUOTE
        )
        if is_zero or is_empty or lexicon.roles[slot_of(lexicon.hashes, word)] & EMPTY:
            return CALM
    elif previous_role & DENIAL or (
        start >= 2
        and data[start - 2] == ZERO
        and data[start - 1] == SPACE
        and (start == 2 or not _CLASSES[data[start - 3]])
    ):
        return CALM
    if role & GRAVE and (
        not classes & _LOWER or (previous_role & TEXT_KEY and data[start - 1] != SPACE)
    ):
        return SEVERE
    return FAILED if role & FAILURE else TROUBLED if role & TROUBLE else CALM


@helper
def _value(data: Array, start: int, end: int, lexicon: Lexicon) -> float:
    """Of a token that is an amount, as 12, 0.5 and 30ms are; otherwise -1."""
    if data[end] == COLON or (
        data[max(start - 1, 0)] == COLON and _CLASSES[data[max(start - 2, 0)]] == _DIGIT
    ):
        return -1.0  # part of a time or an address
    if data[start] == ZERO and _CLASSES[data[start + 1]] == _DIGIT:
        return -1.0  # a code
    at, value, scale = start, 0.0, 0.0
    while at < end and at - start < 16:
        if _CLASSES[data[at]] == _DIGIT:
            value, scale = 10 * value + (int(data[at]) - ZERO), 10 * scale
        elif data[at] == DOT and not scale:
            scale = 1.0
        else:
            break
        at += 1
    if at == start:
        return -1.0
    value /= max(scale, 1.0)
    if at == end or (at + 1 == end and (data[at] == PERCENT or data[at] == DOT)):
        return value
    if end - at > 7:
        return -1.0
    _, _, classes, word = _token(data, at, end)
    slot = slot_of(lexicon.hashes, word)
    is_unit = lexicon.roles[slot] & UNIT and not classes & _DIGIT
    return value * lexicon.factors[slot] if is_unit else -1.0
