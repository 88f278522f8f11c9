"""Lines of ASCII tokens, packed by a kernel, which runs without Python's lock."""

import numpy as np

from paratope.data.sequences import Sequences
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import kernel

#: The kinds of byte. A line of nothing but edges is blank; other spaces only part tokens.
_LETTER, _EDGE, _SPACE, _LINE_END = range(4)


def token_lines(text: str, separators: str) -> Sequences:
    """What `Tokenizer.pack` makes of the lines that are not blank. Each ends in a line feed."""
    data = np.frombuffer(text.encode(), np.uint8)
    kinds = np.array([_SPACE * chr(code).isspace() for code in range(128)], np.uint8)
    kinds[list(f" \t{separators}".encode())], kinds[ord("\n")] = _EDGE, _LINE_END
    line_ends = np.count_nonzero(data == ord("\n"))  # unlike `str.count`, it releases the GIL
    values, offsets = np.empty(len(data) // 2, np.int32), np.zeros(line_ends + 1, np.int64)
    room, distinct = 1 << 8, -1
    while distinct < 0:
        room *= 16
        slots, spans = np.full(4 * room, -1, np.int32), np.empty((room, 2), np.int64)
        lines, distinct = _pack(data, kinds, slots, spans, values, offsets)
    tokens = [text[start:stop] for start, stop in spans[:distinct].tolist()]
    return Sequences(values[: offsets[lines]], offsets[: lines + 1], tokens)


@kernel
def _pack(
    data: Array, kinds: Array, slots: Array, spans: Array, values: Array, offsets: Array
) -> tuple[int, int]:
    """`spans` gets the first place of each distinct token. Returns how many lines and distinct
    tokens there were, or -1 for those if `spans` is too short."""
    lines = distinct = count = start = digest = 0
    is_filled = False
    for place in range(len(data)):
        kind = kinds[data[place]]
        if kind == _LETTER:
            digest = (digest + int(data[place])) * 0x01000193 & 0xFFFFFFFF
            continue
        if start < place:
            slot = (digest ^ digest >> 15) & len(slots) - 1
            while slots[slot] >= 0:
                first = spans[slots[slot], 0]
                same = 0 if spans[slots[slot], 1] - first == place - start else -1
                while 0 <= same < place - start and data[first + same] == data[start + same]:
                    same += 1
                if same == place - start:
                    break
                slot = slot + 1 & len(slots) - 1
            if slots[slot] < 0:
                if distinct == len(spans):
                    return lines, -1
                slots[slot], spans[distinct, 0], spans[distinct, 1] = distinct, start, place
                distinct += 1
            values[count] = slots[slot]
            count += 1
        is_filled = is_filled or start < place or kind == _SPACE
        start, digest = place + 1, 0
        if kind == _LINE_END and is_filled:
            lines, is_filled = lines + 1, False
            offsets[lines] = count
    return lines, distinct
