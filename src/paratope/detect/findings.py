"""Single items as a person reads them: an excerpt, with what is foreign in it marked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from paratope.data.sequences import Item, Sequences
from paratope.runtime.arrays import Array

_MOST_CELLS, _LONGEST_CELL = 24, 60
_LETTERS_FOR_A_TOKEN = 5

Excerpt = list[tuple[str, bool]]


class Finding(NamedTuple):
    name: str
    score: float
    anomalous: bool
    reason: str
    #: Pieces of text, each with whether it is foreign.
    excerpt: Excerpt


def taken(items: Any, indices: Array) -> Any:
    return items.take(indices) if isinstance(items, Sequences) else items[indices]


def findings_in(model: Any, items: Any, names: Sequence[Any], context: int) -> list[Finding]:
    """The excerpt of a sequence has `context` tokens on each side of its strongest stretch."""
    found = []
    for index, (name, e) in enumerate(
        zip(names, model.explain(items) if names else (), strict=True)
    ):
        if isinstance(items, Sequences):
            excerpt = _around_stretches(items.item(index), e.stretches, context)
        else:
            row = items.row(index, named=True)
            excerpt = _cells(row, {cause.column for cause in e.causes}, model.schema_)
        found.append(Finding(str(name), e.score, e.anomalous, e.reason, excerpt))
    return found


def _cells(row: dict[str, Any], causes: set[str], schema: Any) -> Excerpt:
    names = [column.name for column in schema.columns if column.name in row]
    shown = set(sorted(names, key=lambda name: name not in causes)[:_MOST_CELLS])
    pieces = []
    for name in filter(shown.__contains__, names):
        value = f"{row[name]:.6g}" if isinstance(row[name], float) else str(row[name])
        text = f"{name[:_LONGEST_CELL]}={'' if row[name] is None else value[:_LONGEST_CELL]}"
        pieces += [(text, name in causes), ("  ", False)]
    return pieces + [("...", False)] * (len(shown) < len(names))


def _around_stretches(item: Item, stretches: Sequence[Any], context: int) -> Excerpt:
    gap, context = (
        ("", context * _LETTERS_FOR_A_TOKEN + 1) if isinstance(item, str) else (" ", context)
    )
    start, stop = (stretches[0].start, stretches[0].stop) if stretches else (0, context)
    low, high = max(start - context, 0), min(min(stop, start + 2 * context) + context, len(item))

    def spell(start: int, stop: int) -> str:
        return gap.join(str(symbol)[:_LONGEST_CELL] for symbol in item[start:stop])

    pieces, place = [("...", False)] * (low > 0), low
    for stretch in sorted(stretches, key=lambda stretch: stretch.start):
        start, stop = max(stretch.start, place), min(stretch.stop, high)
        if start < stop or start == stretch.start == len(item) == high:
            pieces += [(spell(place, start), False), (spell(start, stop), True)]
            place = stop
    pieces += [(spell(place, high), False), *[("...", False)] * (high < len(item))]
    return [each for piece in pieces if any(piece) for each in ((gap, False), piece)][1:]
