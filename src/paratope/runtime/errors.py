"""How the library tells its user that something is wrong or worth knowing."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

#: Takes remarks, such as how a file was read, at level INFO. The commands print them.
remarks = logging.getLogger("paratope")


class InputError(ValueError):
    """Data or a parameter that cannot be used. The message names the cause."""


class ParatopeWarning(UserWarning):
    """The job ran, but its result may not be what the caller expects."""


class Transcript(logging.Handler):
    """Keeps the distinct remarks of a job for its report, up to a number of each level."""

    _MOST = 200

    def __init__(self) -> None:
        super().__init__()
        self.warnings, self.others = dict[str, None](), dict[str, None]()

    @classmethod
    def current(cls) -> "Transcript":
        return next((each for each in remarks.handlers if isinstance(each, cls)), cls())

    def emit(self, record: logging.LogRecord) -> None:
        kept = self.warnings if record.levelno >= logging.WARNING else self.others
        kept[record.getMessage() if len(kept) < self._MOST else "standard error has more"] = None


class Notice(NamedTuple):
    """A remark or a warning that a worker has kept for the user."""

    text: str
    #: That of a remark; None for a `ParatopeWarning`.
    level: int | None

    def give(self) -> None:
        if self.level is None:
            warn(self.text)
        else:
            remarks.log(self.level, "%s", self.text)


_kept: ContextVar[list[Notice] | None] = ContextVar("kept notices", default=None)


@contextmanager
def keeping_notices(level: int) -> Iterator[list[Notice]]:
    """Gathers this thread's warnings, and its remarks from `level` on, instead of giving them."""
    if not remarks.isEnabledFor(level):  # in another process than the user's
        remarks.setLevel(level)
    notices: list[Notice] = []
    token = _kept.set(notices)
    try:
        yield notices
    finally:
        _kept.reset(token)


def _passes_unless_kept(record: logging.LogRecord) -> bool:
    if (notices := _kept.get()) is not None:
        notices.append(Notice(record.getMessage(), record.levelno))
    return notices is None


remarks.addFilter(_passes_unless_kept)


def warn(message: str) -> None:
    if (notices := _kept.get()) is not None:
        notices.append(Notice(message, None))
    else:
        warnings.warn(message, ParatopeWarning, stacklevel=3)


def counted(count: int, noun: str) -> str:
    """Spell a count with its noun: "1 line", "2,000 lines"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_items(names: Sequence[str], most: int) -> str:
    """Name the first few: "item 4", "items 4, 7 and 20 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return f"{'item' if len(names) == 1 else 'items'} {', '.join(names[:most])}{more}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
