"""Lines of numbers, laid out and written as the jar does."""

from decimal import Decimal

import numpy as np
import orjson

from paratope.repertoire.residues import as_floats
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import kernel

_COMMA, _POINT, _ZERO, _NINE, _SMALL_E, _CAPITAL_E, _SPACE = b",.09eE "


def format_lines(values: Array, per_line: Array, *, exact: bool) -> bytes:
    """Each value, which is 0 or at least 1, is followed by a space. A line with none says NaN."""
    if exact:
        words = np.frombuffer("".join(map("{} ".format, values.tolist())).encode(), np.uint8)
    else:
        shortest = np.frombuffer(_shortest_decimals(values), np.uint8)
        words = np.empty(len(shortest) + 4 * len(values), np.uint8)
        size = _to_java_notation(shortest, len(values), words)
        words = words[:size]
    word_ends = np.concatenate([[0], np.flatnonzero(words == _SPACE) + 1])
    line_ends = word_ends[offsets_of(per_line)[1:]]
    marks = np.where(per_line, ord("\n"), ord("?"))
    return np.insert(words, line_ends, marks).tobytes().replace(b"?", b"NaN\n")


def _shortest_decimals(values: Array) -> bytes:
    """The fewest digits that give each double back, with a comma after each number."""
    floats = as_floats(values)
    if np.isinf(floats).any():  # Java has no notation for these; ours carries on in its style
        pairs = zip(values.tolist(), floats.tolist(), strict=True)
        return "".join(f"{Decimal(n):.16e}," if x == np.inf else f"{x}," for n, x in pairs).encode()
    return orjson.dumps(floats, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","


@kernel
def _to_java_notation(text: Array, count: int, out: Array) -> int:
    """Copy numbers below 10**7, and write the others as d.dddEd. Returns the size written."""
    read = size = 0
    for _ in range(count):
        start, digits, point, exponent = size, 0, -1, 0
        size += 1  # digits land one place to the right, which leaves room for the point
        while text[read] != _COMMA and text[read] != _SMALL_E:
            if text[read] == _POINT:
                point = digits
            else:
                out[size + digits] = text[read]
                digits += 1
            read += 1
        while text[read] != _COMMA:
            if _ZERO <= text[read] <= _NINE:
                exponent = 10 * exponent + int(text[read]) - _ZERO
            read += 1
        read += 1
        exponent += (digits if point < 0 else point) - 1
        whole = exponent + 1 if exponent < 7 else 1
        for place in range(whole):
            out[start + place] = out[size + place]
        out[start + whole] = _POINT
        if digits == whole:
            out[size + digits] = _ZERO
            digits += 1
        while digits > whole + 1 and out[size + digits - 1] == _ZERO:
            digits -= 1
        size += digits
        if exponent >= 7:
            out[size] = _CAPITAL_E
            scale = 1
            while 10 * scale <= exponent:
                scale *= 10
            while scale:
                size += 1
                out[size] = _ZERO + exponent // scale % 10
                scale //= 10
            size += 1
        out[size] = _SPACE
        size += 1
    return size
