"""How the library tells its user that something is wrong or worth knowing."""

import logging
import warnings

#: Takes remarks, such as how a file was read, at level INFO. The commands print them.
remarks = logging.getLogger("paratope")


class InputError(ValueError):
    """Data or a parameter that cannot be used. The message names the cause."""


class ParatopeWarning(UserWarning):
    """The job ran, but its result may not be what the caller expects."""


def warn(message: str) -> None:
    warnings.warn(message, ParatopeWarning, stacklevel=3)


def counted(count: int, noun: str) -> str:
    """Spell a count with its noun: "1 line", "2,000 lines"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
