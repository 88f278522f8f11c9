"""A sequence as a person reads it: its strongest foreign stretch, with some context."""

from collections.abc import Sequence

from paratope.data.sequences import Item
from paratope.detect.findings import LONGEST_PIECE, Excerpt
from paratope.detect.sequences.explain import Stretch

_LETTERS_FOR_A_TOKEN = 5


def excerpt_of(item: Item, stretches: Sequence[Stretch], context: int) -> Excerpt:
    gap = " "
    if isinstance(item, str):
        gap, context = "", context * _LETTERS_FOR_A_TOKEN + 1
    start, stop = (stretches[0].start, stretches[0].stop) if stretches else (0, context)
    low, high = max(start - context, 0), min(min(stop, start + 2 * context) + context, len(item))

    if gap and any(" " in str(token) for token in item[low:high]):
        gap = ", "

    def text_of(start: int, stop: int) -> str:
        return gap.join(str(symbol)[:LONGEST_PIECE] for symbol in item[start:stop])

    pieces, place = [("...", False)] if low else [], low
    for stretch in sorted(stretches, key=lambda stretch: stretch.start):
        start, stop = max(stretch.start, place), min(stretch.stop, high)
        if start < stop or start == stretch.start == len(item) == high:
            pieces += [(text_of(place, start), False), (text_of(start, stop), True)]
            place = stop
    pieces.append((text_of(place, high), False))
    if high < len(item):
        pieces.append(("...", False))
    return [each for piece in pieces if any(piece) for each in ((gap, False), piece)][1:]
