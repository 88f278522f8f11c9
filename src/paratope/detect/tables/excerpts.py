"""A row as a person reads it, with the cells that are to blame marked."""

from collections.abc import Collection

from paratope.detect.findings import LONGEST_PIECE, Excerpt

_MOST_CELLS = 24


def excerpt_of(row: dict[str, object], blamed: Collection[str]) -> Excerpt:
    shown = set(sorted(row, key=lambda name: name not in blamed)[:_MOST_CELLS])
    pieces = []
    for name in filter(shown.__contains__, row):
        text = f"{name[:LONGEST_PIECE]}={_text_of(row[name])[:LONGEST_PIECE]}"
        pieces += [(text, name in blamed), ("  ", False)]
    return [*pieces, ("...", False)] if len(shown) < len(row) else pieces


def _text_of(cell: object) -> str:
    if cell is None:
        return ""
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)
