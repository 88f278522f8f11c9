"""The greedy choice of the self strings to train on (Wortel et al. 2020)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.repertoire.tallies import keys_of
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.kernels import choose_engine, kernel
from paratope.runtime.parameters import whole_number

_STEPS_PER_CALL = 1 << 20  # Ctrl-C waits for a running kernel


def choose_self(strings: Iterable[Any], *, r: int) -> list[Any]:
    """Order self strings so that each adds the most that the ones before it lack.

    A chunk is a position and `r` symbols, and is worth the number of strings that have it. Each
    step takes the string whose new chunks are worth most, the earliest on a tie, until none has a
    new chunk. Every prefix of the result is a training set, and the whole of it gives the same
    contiguous and chunk repertoires as all the strings do.

    Parameters
    ----------
    strings
        Strings, or lists of tokens, all of one length.
    r
        The length of a chunk.

    Examples
    --------
    >>> choose_self(["abc", "abd", "xbd", "abd"], r=2)
    ['abd', 'abc', 'xbd']
    """
    sequences, r = Sequences.of(strings), whole_number("r", r, 1)
    if not (count := len(sequences)):
        return []
    n = int(sequences.lengths[0])
    if (odd := np.flatnonzero(sequences.lengths != n)).size:
        raise InputError(f"the strings must have one length, but strings[{odd[0]}] is not {n} long")
    if r > n:
        raise InputError(f"r ({r}) must not be larger than the length of the strings ({n})")
    alphabet = Alphabet(sequences.symbols())
    rows = encode(alphabet.code_table(sequences), sequences.values).reshape(count, n)
    chunks, worth = _numbered_chunks(rows, r, len(alphabet))
    if int(worth.max()) * chunks.size >= 2**63:
        raise InputError(f"{count:,} strings of {n:,} symbols are too many to choose from")
    # One number orders by gain, then by place in the list. A sorted array is a heap.
    heap = -np.sort(np.arange(count) - worth[chunks].sum(axis=1) * count - (count - 1))
    order, cursor = np.empty(count, np.int64), np.array([count, 0])
    choose_engine(30 * chunks.size)
    while cursor[0]:
        _choose(chunks, worth, heap, order, cursor)
    return sequences.take(order[: cursor[1]]).items()


def _numbered_chunks(rows: Array, r: int, alphabet_size: int) -> tuple[Array, Array]:
    """The number of each chunk of each string, and how many strings have each chunk."""
    chunks, total = np.empty((len(rows), rows.shape[1] - r + 1), np.uint32), 0
    for start in range(chunks.shape[1]):
        keys = keys_of(rows, tuple(range(start, start + r)), alphabet_size)
        distinct, numbers = np.unique(keys, return_inverse=True)
        chunks[:, start], total = numbers + total, total + len(distinct)
    return chunks, np.bincount(chunks.ravel())


@kernel
def _choose(chunks: Array, worth: Array, heap: Array, order: Array, cursor: Array) -> None:
    """Gains only fall, so just the top of the heap is brought up to date."""
    count, size, chosen = len(chunks), cursor[0], cursor[1]
    for _ in range(_STEPS_PER_CALL):
        if size == 0:
            break
        string, gain = count - 1 - heap[0] % count, 0
        for place in range(chunks.shape[1]):
            gain += worth[chunks[string, place]]
        key = gain * count + count - 1 - string
        if gain and key == heap[0]:
            order[chosen], chosen, gain = string, chosen + 1, 0
            for place in range(chunks.shape[1]):
                worth[chunks[string, place]] = 0
        if gain == 0:
            size -= 1
            key = heap[size]
        node = 0
        while 2 * node + 1 < size:
            child = 2 * node + 1
            child += int(heap[min(child + 1, size - 1)] > heap[child])
            if heap[child] <= key:
                break
            heap[node], node = heap[child], child
        heap[node] = key
    cursor[0], cursor[1] = size, chosen
