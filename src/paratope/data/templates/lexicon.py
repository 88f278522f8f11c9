"""The few words that mean the same in every log, as a table that kernels can look into."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper

#: What a word is. It may be several of these.
TROUBLE, FAILURE, GRAVE, LEVEL, DATE, CONSTANT, EMPTY, UNIT = (1 << bit for bit in range(8))
DENIAL, TEXT_KEY, SECRET_KEY, STATUS_KEY, EXIT, METHOD, USER, CAUSE = (
    1 << bit for bit in range(8, 16)
)
WARNING, COMMAND = 1 << 16, 1 << 17

MESSAGE_KEYS = "msg message log text event body mt shortmessage"
LEVEL_KEYS = "level lvl severity loglevel levelname severitytext"
_ROLES = {
    TROUBLE: "cannot unable couldn refused denied rejected forbidden unauthorized unreachable "
    "unavailable unresolved undefined unexpected unexpectedly unhandled uncaught illegal invalid "
    "timeout timed timedout killed oom oomkilled outofmemory overflow deadlock corrupt corrupted "
    "broken violation exhausted exceeded abort aborted aborting fault sigkill sigabrt sigsegv "
    "econnrefused econnreset etimedout enoent enospc eacces",
    FAILURE: "error errors err fail fails failed failing failure failures exception traceback "
    "fatal panic panicked crash crashed segfault segmentation",
    GRAVE: "error err fatal panic critical crit severe emerg emergency alert failure e f ftl",
    LEVEL: "trace debug dbg fine finer finest verbose info inf information notice log warn wrn "
    "warning error err fatal ftl panic critical crit severe emerg emergency alert failure "
    "v d i w e f",
    DATE: "jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun "
    "utc gmt pst pdt est edt cet cest",
    CONSTANT: "true false null nil",
    EMPTY: "false null nil none",
    DENIAL: "no without zero",
    TEXT_KEY: f"{MESSAGE_KEYS} {LEVEL_KEYS} error err exception reason action operation op method "
    "state status result outcome",
    SECRET_KEY: "password passwd pwd secret token key apikey authorization cookie session user "
    "username login host hostname",
    STATUS_KEY: "status statuscode httpstatus responsecode",
    EXIT: "exit exited exitcode",
    METHOD: "get put post head patch delete options",
    USER: "user bearer",
    CAUSE: "caused during",
    WARNING: "warn warning deprecationwarning userwarning",
    COMMAND: "echo printf",
}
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


class Lexicon(NamedTuple):
    hashes: Array
    roles: Array
    #: Of a unit, in seconds or bytes.
    factors: Array


def word_hash(word: str) -> int:
    """Of its letters alone, whatever their case."""
    value = 0
    for byte in word.encode(errors="replace").lower():
        if byte > 127 or 97 <= byte <= 122:
            value = (value * HASH_BASE + byte) & HASH_MASK
    return value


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

    def enter(words: Iterable[str], role: int, factor: float = 1.0) -> None:
        for word in filter(None, map(word_hash, words)):
            slot = slot_of(lexicon.hashes, word)
            lexicon.hashes[slot] = word
            lexicon.roles[slot] |= role
            lexicon.factors[slot] *= factor

    for role, words in _ROLES.items():
        enter(words.split(), role)
    for factor, words in _UNITS.items():
        enter(words.split(), UNIT, factor)
    enter([message_key], TEXT_KEY)
    return lexicon
