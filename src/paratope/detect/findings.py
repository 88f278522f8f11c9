"""Single items as a person reads them: an excerpt, with what is foreign in it marked."""

from typing import NamedTuple

#: How many letters of a name, a cell or a token an excerpt shows.
LONGEST_PIECE = 60

#: Pieces of text, each with whether it is foreign.
Excerpt = list[tuple[str, bool]]


class Finding(NamedTuple):
    name: str
    score: float
    anomalous: bool
    reason: str
    excerpt: Excerpt
    #: Whether the excerpt fits on one line of a terminal, beside the reason.
    is_excerpt_short: bool
