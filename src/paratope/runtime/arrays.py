"""The array type of annotations, and operations on rows of differing lengths."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paratope.runtime.kernels import helper

Array = np.ndarray[Any, np.dtype[Any]]


def record_type(**fields: type | tuple[type, int]) -> np.dtype[np.void]:
    """Its fields are attributes, in compiled and in interpreted kernels. A pair is an array."""
    return np.dtype((np.record, list(fields.items())))


def joined_records(arrays: Sequence[Array]) -> Array:
    """`np.concatenate` for arrays of one type. It copies records whole, and not field by field."""
    dtype = arrays[0].dtype
    plain = np.dtype((np.void, dtype.itemsize)) if dtype.names else dtype
    return np.concatenate([array.view(plain) for array in arrays]).view(dtype)


def offsets_of(lengths: Array) -> Array:
    """Where each row starts when rows of these lengths are joined, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def joined_ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of ``arange(start, start + length)`` over all rows."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The index of each distinct row of a matrix, and for every row its place among those."""
    rows = np.ascontiguousarray(rows)
    keys = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first, inverse


@helper
def first_at_least(ascending: Array, value: Any) -> int:
    """The place of the first entry that is at least `value`, or else of the last entry."""
    low, high = 0, len(ascending) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low


@helper
def scrambled(words: Any) -> Any:
    """A hash of each uint64, in which every bit depends on every bit of the word."""
    for _ in range(3):
        words = (words ^ words >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return words ^ words >> np.uint64(31)
