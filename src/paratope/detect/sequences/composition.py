"""Foreign composition: positive selection on which symbols a sequence has, and how many of each.

A sequence is the unit vector of the fourth roots of its symbol counts, so that whether a symbol
occurs matters more than how often a loop repeated it. Coordinates are whole numbers; distances are
then exact, and equal compositions are at exactly 0.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.sequences.coded import Coded
from paratope.runtime.arrays import Array, joined_ranges, offsets_of, scrambled
from paratope.runtime.kernels import first_least, kernel, lanes
from paratope.runtime.parallel import chunks, parallel_map

UNIT = 1 << 14
_MAX_PROTOTYPES = 1024
_ROUNDS = 4
#: Larger alphabets share these coordinates. Unknown symbols have one more to themselves.
_MAX_COORDINATES = 4096


class Vectors(NamedTuple):
    """Sparse rows: row `i` has the entries ``offsets[i]`` to ``offsets[i + 1]``."""

    offsets: Array
    coordinates: Array
    values: Array


@dataclass(frozen=True, eq=False)
class Composition:
    #: Which normal sequences stand for all.
    prototypes: Array
    alphabet_size: int
    #: Their vectors as columns, and the squared lengths of those.
    columns: Array
    squares: Array

    @classmethod
    def of(cls, normal: Coded, prototypes: Array, alphabet_size: int) -> Self:
        lengths = normal.lengths[prototypes]
        codes = normal.codes[joined_ranges(normal.offsets[prototypes], lengths)]
        vectors = _vectors(Coded(codes, offsets_of(lengths)), alphabet_size)
        columns = np.zeros((_coordinates(alphabet_size), len(prototypes)), np.int16)
        owners = np.repeat(np.arange(len(prototypes)), np.diff(vectors.offsets))
        columns[vectors.coordinates, owners] = vectors.values
        squares = np.bincount(owners, vectors.values**2, len(prototypes)).astype(np.int32)
        return cls(prototypes, alphabet_size, columns, squares)

    @classmethod
    def learn(
        cls, normal: Coded, alphabet_size: int, generator: "np.random.Generator", n_jobs: int | None
    ) -> tuple[Self, Array]:
        """The model, and the distance of each normal sequence with itself held out."""
        vectors = _vectors(normal, alphabet_size)
        _, kinds, kind, copies = np.unique(
            _fingerprints(vectors), return_index=True, return_inverse=True, return_counts=True
        )
        nearest = np.full(len(kinds), math.sqrt(2))
        is_prototype = np.zeros(len(kinds), bool)
        rounds = 1 if len(kinds) <= _MAX_PROTOTYPES else _ROUNDS
        for _ in range(rounds):
            # Compositions far from the prototypes so far are the likeliest to join them.
            urgency = np.where(
                is_prototype, -1, nearest**2 / generator.exponential(size=len(kinds))
            )
            joining = np.argsort(-urgency, kind="stable")[: _MAX_PROTOTYPES // rounds]
            is_prototype[joining] = True
            batch = cls.of(normal, kinds[joining], alphabet_size)
            own = np.full(len(kinds), -1)
            own[joining] = np.where(copies[joining] == 1, np.arange(len(joining)), -1)
            distances = parallel_map(
                lambda part, batch=batch, own=own: batch._nearest(vectors, kinds[part], own[part]),  # type: ignore[misc]
                chunks(len(kinds), 1 << 14),
                n_jobs,
            )
            nearest = np.minimum(nearest, np.concatenate(distances))
        model = cls.of(normal, kinds[is_prototype], alphabet_size)
        return model, nearest[kind] if normal.items > 1 else np.zeros(1)

    def distances(self, batch: Coded) -> Array:
        """From each sequence to the nearest prototype."""
        vectors = _vectors(batch, self.alphabet_size)
        return self._nearest(vectors, np.arange(batch.items), np.full(batch.items, -1))

    def _nearest(self, vectors: Vectors, rows: Array, barred: Array) -> Array:
        squares, columns = np.empty((2, len(rows)), np.int64)
        find_nearest(vectors, rows, barred, self.columns, self.squares, squares, columns)
        return np.sqrt(squares) / UNIT


def _coordinates(alphabet_size: int) -> int:
    return min(alphabet_size, _MAX_COORDINATES) + 1


def coordinates_of(alphabet_size: int) -> Array:
    """For each code, the unknown one included."""
    coordinates = np.arange(alphabet_size + 1, dtype=np.uint32) % _MAX_COORDINATES
    coordinates[-1] = _coordinates(alphabet_size) - 1
    return coordinates


def _vectors(batch: Coded, alphabet_size: int) -> Vectors:
    room = np.minimum(batch.lengths, _coordinates(alphabet_size)).sum() + 1
    offsets = np.zeros(batch.items + 1, np.int64)
    coordinates, values = np.empty(room, np.uint32), np.empty(room, np.int32)
    vectorise(batch, coordinates_of(alphabet_size), Vectors(offsets, coordinates, values))
    return Vectors(offsets, coordinates[: offsets[-1]], values[: offsets[-1]])


def _fingerprints(vectors: Vectors) -> Array:
    """A number for each vector, the same for equal ones whatever the order of their entries."""
    entries = vectors.coordinates.astype(np.uint64) << 32 | vectors.values.astype(np.uint64)
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(scrambled(entries))])
    return np.diff(sums[vectors.offsets])


@kernel
def vectorise(batch: Coded, coordinate_of: Array, vectors: Vectors) -> None:
    codes, offsets = batch
    counts = np.zeros(coordinate_of[-1] + 1, np.int64)
    size = 0
    for item in range(len(offsets) - 1):
        first = size
        for position in range(offsets[item], offsets[item + 1]):
            coordinate = vectors.coordinates[size] = coordinate_of[codes[position]]
            size += int(counts[coordinate] == 0)
            counts[coordinate] += 1
        square = 0  # in fixed point, so that the order of the symbols cannot change it
        for entry in range(first, size):
            square += int(math.sqrt(counts[vectors.coordinates[entry]]) * 2.0**20)
        for entry in range(first, size):
            share = math.sqrt(counts[vectors.coordinates[entry]]) * 2.0**20 / square
            vectors.values[entry] = int(UNIT * math.sqrt(share) + 0.5)
            counts[vectors.coordinates[entry]] = 0
        vectors.offsets[item + 1] = size


@kernel
def find_nearest(
    vectors: Vectors,
    rows: Array,
    barred: Array,
    columns: Array,
    column_squares: Array,
    squares: Array,
    nearest: Array,
) -> None:
    width = len(column_squares)
    partial = np.empty(width, np.int32)  # the squared distance, less the row's own square
    for index in range(len(rows)):
        own = 0
        for lane in lanes(width):
            partial[lane] = column_squares[lane]
        for entry in range(vectors.offsets[rows[index]], vectors.offsets[rows[index] + 1]):
            value, coordinate = vectors.values[entry], vectors.coordinates[entry]
            own += int(value) ** 2
            for lane in lanes(width):
                partial[lane] -= (value + value) * columns[coordinate, lane]
        if barred[index] >= 0:
            partial[barred[index]] = 1 << 30
        nearest[index] = first_least(partial)
        squares[index] = own + int(partial[nearest[index]])
