"""The few words that mean the same in every log, as a table that kernels can look into."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from paratope.data.templates.ascii import CAPITAL_E, DOT, SMALL_A, SMALL_N, SMALL_R
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper

#: The roles of a word, which may have several.
TROUBLE, FAILURE, GRAVE, LEVEL, WARNING, DENIAL, EMPTY, EXIT, COMMAND = (1 << n for n in range(9))
DATE, CONSTANT, UNIT, METHOD, USER, TEXT_KEY, SECRET_KEY, STATUS_KEY = (512 << n for n in range(8))
LEVEL_KEY, STARTS_PHRASE = 1 << 17, 1 << 18

MESSAGE_KEYS = "msg message log text event body mt shortmessage"
LEVEL_KEYS = "level lvl severity loglevel levelname severitytext"
_ROLES = {
    # Words of alarm, and levels.
    TROUBLE: "cannot unable couldn refused denied rejected forbidden unauthorized unreachable "
    "unavailable unresolved undefined unexpected unexpectedly unhandled uncaught illegal invalid "
    "timeout timed timedout killed oom oomkilled outofmemory overflow deadlock corrupt corrupted "
    "broken violation exhausted exceeded abort aborted aborting fault sigkill sigabrt sigsegv "
    "econnrefused econnreset etimedout enoent enospc eacces oops lockup",
    FAILURE: "error errors err fail fails failed failing failure failures exception traceback "
    "fatal panic panicked crash crashed segfault segmentation",
    GRAVE: "error err fatal panic critical crit severe emerg emergency alert failure e f ftl",
    LEVEL: "trace debug dbg fine finer finest verbose info inf information notice log warn wrn "
    "warning error err fatal ftl panic critical crit severe emerg emergency alert failure "
    "v d i w e f",
    # Values that are spelled in letters.
    DATE: "jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun "
    "utc gmt pst pdt est edt cet cest",
    CONSTANT: "true false null nil",
    # What takes the alarm out of the word before it, or after it.
    EMPTY: "false null nil none",
    DENIAL: "no without zero",
    # Keys whose values are words; and those that take a value after a mere colon.
    TEXT_KEY: f"{MESSAGE_KEYS} {LEVEL_KEYS} error err exception reason action operation op method "
    "state status result outcome",
    SECRET_KEY: "password passwd pwd secret token key apikey authorization cookie session user "
    "username login host hostname",
    # Words that say how to read what follows them.
    STATUS_KEY: "status statuscode httpstatus responsecode",
    LEVEL_KEY: LEVEL_KEYS,
    EXIT: "exit exited exitcode",
    METHOD: "get put post head patch delete options",
    USER: "user bearer",
    WARNING: "warn warning deprecationwarning userwarning",
    COMMAND: "echo printf",
}
#: Pairs of words that mean trouble.
_PHRASES = (
    "not found, could not, can t, no such, no space, of memory, not ok, not permitted, "
    "not exist, not allowed, core dumped, went wrong, connection reset, connection lost, "
    "giving up, gave up, disk full"
)
_UNITS = {
    1e-9: "ns",
    1e-6: "us µs",
    1e-3: "ms msec millis milliseconds",
    1.0: "s sec secs second seconds b byte bytes",
    60.0: "min mins minute minutes",
    3600.0: "h hour hours",
    1e3: "kb kib kbs",
    1e6: "mb mib mbs",
    1e9: "gb gib gbs",
    1e12: "tb tib",
}
_SLOTS = 1 << 12
#: A word's hash has so few bits that no step overflows, compiled or interpreted.
HASH_BASE, HASH_MASK = 131, (1 << 55) - 1
#: A hash is of letters alone, whatever their case. Other bytes are 0 here.
FOLDED = np.zeros(256, np.uint8)
FOLDED[65:91], FOLDED[97:123], FOLDED[128:] = range(97, 123), range(97, 123), range(128, 256)


class Lexicon(NamedTuple):
    hashes: Array
    roles: Array
    #: Of a unit, in seconds or bytes.
    factors: Array


@helper
def hash_of_letters(data: Array, start: int, end: int, word: int) -> int:
    """Go on with the hash of a word."""
    for at in range(start, end):
        if FOLDED[data[at]]:
            word = (word * HASH_BASE + int(FOLDED[data[at]])) & HASH_MASK
    return word


def word_hash(word: str) -> int:
    data = np.frombuffer(word.encode(errors="replace"), np.uint8)
    return hash_of_letters(data, 0, len(data), 0)


@helper
def phrase_hash(first: int, second: int) -> int:
    return (first << 7 ^ first >> 3 ^ second) & HASH_MASK


_ERROR, _EXCEPTION = word_hash("error"), word_hash("exception")


@helper
def names_error(data: Array, start: int, end: int) -> bool:
    """As `KeyError` and `java.io.IOException` do, but not `testError`."""
    if end - start < 7 or (data[end - 1] != SMALL_R and data[end - 1] != SMALL_N):
        return False
    suffix = end - 5 if data[end - 1] == SMALL_R else max(end - 9, start)
    if data[suffix] != CAPITAL_E or hash_of_letters(data, suffix, end, 0) not in (
        _ERROR,
        _EXCEPTION,
    ):
        return False
    while suffix > start and data[suffix - 1] != DOT:
        suffix -= 1
    return bool(data[suffix] < SMALL_A)


@helper
def slot_of(hashes: Array, word: int) -> int:
    """Where the word is, or else an empty slot, which has no role."""
    slot = (word ^ word >> 13) & (_SLOTS - 1)
    while hashes[slot] != 0 and hashes[slot] != word:
        slot = (slot + 1) & (_SLOTS - 1)
    return slot


@cache
def lexicon_with(message_key: str) -> Lexicon:
    lexicon = Lexicon(np.zeros(_SLOTS, np.int64), np.zeros(_SLOTS, np.int32), np.ones(_SLOTS))

    def enter(hashes: Iterable[int], role: int, factor: float = 1.0) -> None:
        for word in filter(None, hashes):
            slot = slot_of(lexicon.hashes, word)
            lexicon.hashes[slot] = word
            lexicon.roles[slot] |= role
            lexicon.factors[slot] *= factor

    for role, words in _ROLES.items():
        enter(map(word_hash, words.split()), role)
    for factor, words in _UNITS.items():
        enter(map(word_hash, words.split()), UNIT, factor)
    for first, second in (map(word_hash, phrase.split()) for phrase in _PHRASES.split(",")):
        enter([first], STARTS_PHRASE)
        enter([phrase_hash(first, second)], TROUBLE)
    enter([word_hash(message_key)], TEXT_KEY)
    return lexicon
