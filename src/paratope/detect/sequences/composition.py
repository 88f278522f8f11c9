"""The view of composition: which symbols a sequence has, beside the most similar normal one.

A sequence is the unit vector of the fourth roots of its symbol counts, so that whether a symbol
occurs matters more than how often a loop repeated it. Coordinates are whole numbers; distances are
then exact, and equal compositions are at exactly 0.

A prototype with few items near it vouches for less: its squared distances are longer by a penalty.
That costs nothing when scoring.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from paratope.detect.sequences.coded import Coded
from paratope.runtime.arrays import Array, scrambled
from paratope.runtime.kernels import first_least, kernel, lanes
from paratope.runtime.parallel import chunks, parallel_map
from paratope.runtime.state import State, array_in, require

#: The length of every vector.
UNIT = 1 << 14
#: Larger alphabets share these coordinates. Unknown symbols have one more to themselves.
MAX_COORDINATES = 4096
#: Each sequence is compared with every prototype, so their number bounds the time to score.
#: Prototypes are the compositions that stand for all. They are chosen in so many rounds.
_MAX_PROTOTYPES, _ROUNDS = 1024, 4
#: The penalty of a prototype that is not learnt, which is past any distance.
_BARRED = 1 << 30
#: The distance added for the least central composition. It is so small that it decides only where
#: self has a little of everything.
_OFF_CENTRE = 0.05 * UNIT


class CompositionVectors(NamedTuple):
    """Sparse rows: row `i` has the entries ``offsets[i]`` to ``offsets[i + 1]``."""

    offsets: Array
    coordinates: Array
    values: Array


@dataclass(frozen=True, eq=False)
class Composition:
    #: Which variants of the normal sequences stand for all, and how many learnt items have just
    #: the composition of each.
    prototypes: Array
    copies: Array
    #: Their vectors as columns, and the squared lengths of those plus their penalties.
    columns: Array
    squares: Array

    def state(self) -> State:
        return {"prototypes": self.prototypes, "copies": self.copies, "squares": self.squares}

    @classmethod
    def restored(cls, state: State, normal: Coded, alphabet_size: int) -> Self:
        prototypes = array_in(state, "prototypes", np.int64, below=normal.items)
        require(0 < len(prototypes) <= _MAX_PROTOTYPES, "the number of prototypes")
        copies = array_in(state, "copies", np.int64, prototypes.shape, below=np.inf)
        squares = array_in(state, "squares", np.int32, prototypes.shape, below=1.5 * _BARRED)
        columns, least = _columns(normal.take(prototypes), alphabet_size)
        require((squares >= least).all(), "the penalties of the prototypes")
        return cls(prototypes, copies, columns, squares)

    def by_distance(self, sequence: Coded, alphabet_size: int) -> tuple[Array, Array]:
        """The learnt prototypes, the nearest to one sequence first, and whether each equals it."""
        _, coordinates, values = vectors_of(sequence, alphabet_size)
        shared = self.columns[coordinates]
        order = np.argsort(-(values @ shared), kind="stable")
        order = order[self.copies[order] > 0]
        return order, (shared[:, order] == values[:, None]).all(axis=0)


class UsualCompositions:
    """The compositions that stand for all variants, whichever of those are then learnt."""

    def __init__(
        self,
        normal: Coded,
        alphabet_size: int,
        recurring: int,
        generator: "np.random.Generator",
        n_jobs: int | None,
    ) -> None:
        self.vectors, self._recurring = vectors_of(normal, alphabet_size), recurring
        # A mix is a distinct composition, given as the first variant that has it.
        _, mixes, mix_of = np.unique(
            _fingerprints(self.vectors), return_index=True, return_inverse=True
        )
        chosen, nearest = np.arange(len(mixes)), np.arange(len(mixes))
        if len(mixes) > _MAX_PROTOTYPES:
            chosen, nearest = self._spread_over(normal, mixes, alphabet_size, generator, n_jobs)
        self._variants, self._owner = mixes[chosen], nearest[mix_of]
        self._is_exact = chosen[self._owner] == mix_of
        self._columns, self._squares = _columns(normal.take(self._variants), alphabet_size)
        self._coordinates, self._holders = self._columns.nonzero()
        self._values = self._columns[self._coordinates, self._holders].astype(np.float64)
        keys = _products(self._columns) * -2 + self._squares + self._squares[:, None]
        keys *= len(chosen)
        keys += np.arange(len(chosen))
        keys.sort(axis=1)
        self._apart, self._neighbours = np.divmod(keys[:, : 2 * recurring], len(chosen))

    def composition(self, copies: Array) -> Composition:
        """When self has this many copies of each variant."""
        size = len(self._variants)
        masses = np.bincount(self._owner, copies, size).astype(np.int64)
        equal = np.bincount(self._owner, copies * self._is_exact, size).astype(np.int64)
        # Half the mean squared distance to the 2nd, 4th, 8th... nearest item.
        reached = np.cumsum(masses[self._neighbours], axis=1)[:, :-1]
        ranks = 2 ** np.arange(1, self._recurring.bit_length())
        isolation = np.zeros(size)
        for rank in ranks:
            isolation += self._apart[np.arange(size), (reached < rank).sum(axis=1)] / 2 / len(ranks)

        centre = np.bincount(self._coordinates, self._values * masses[self._holders])
        centrality = np.bincount(self._holders, self._values * centre[self._coordinates], size)
        order = np.argsort(-centrality, kind="stable")
        more_central = np.empty(size)
        more_central[order] = (np.cumsum(masses[order]) - masses[order] / 2) / masses.sum()
        penalties = np.where(equal > 0, isolation + (_OFF_CENTRE * more_central) ** 2, _BARRED)
        squares = self._squares + penalties.astype(np.int32)
        return Composition(self._variants, equal, self._columns, squares)

    def _spread_over(
        self,
        normal: Coded,
        mixes: Array,
        alphabet_size: int,
        generator: "np.random.Generator",
        n_jobs: int | None,
    ) -> tuple[Array, Array]:
        """Some of the `mixes`, and for each mix its nearest among those."""
        chosen, parts = np.empty(0, np.int64), [mixes[p] for p in chunks(len(mixes), 1 << 14)]
        squares, nearest = np.full(len(mixes), 2.0 * UNIT**2 + UNIT), np.zeros(len(mixes), np.int64)
        for _ in range(_ROUNDS):
            # Compositions far from the prototypes so far are the likeliest to join them.
            urgency = squares / generator.exponential(size=len(mixes))
            urgency[chosen] = -1
            joining = np.argsort(-urgency, kind="stable")[: _MAX_PROTOTYPES // _ROUNDS]
            columns = _columns(normal.take(mixes[joining]), alphabet_size)
            found = np.hstack(
                parallel_map(partial(_nearest, self.vectors, *columns), parts, n_jobs)
            )
            nearest = np.where(found[0] < squares, len(chosen) + found[1], nearest)
            squares, chosen = np.minimum(squares, found[0]), np.append(chosen, joining)
        return chosen, nearest


def _columns(prototypes: Coded, alphabet_size: int) -> tuple[Array, Array]:
    """The vectors as columns, and their squared lengths."""
    vectors = vectors_of(prototypes, alphabet_size)
    columns = np.zeros((_coordinates(alphabet_size), prototypes.items), np.int16)
    owners = np.repeat(np.arange(prototypes.items), np.diff(vectors.offsets))
    columns[vectors.coordinates, owners] = vectors.values
    return columns, np.bincount(owners, vectors.values**2, prototypes.items).astype(np.int32)


def _products(columns: Array) -> Array:
    """Of each column with each. They are whole numbers, so they are exact in any order."""
    products = np.zeros((columns.shape[1],) * 2)
    for rows in chunks(len(columns), 512):
        points = columns[rows].astype(np.float64)
        products += points.T @ points
    return products.astype(np.int64)


def _nearest(vectors: CompositionVectors, columns: Array, squares: Array, rows: Array) -> Array:
    found = np.empty((2, len(rows)), np.int64)
    find_nearest(vectors, rows, columns, squares, found[0], found[1])
    return found


def _coordinates(alphabet_size: int) -> int:
    return min(alphabet_size, MAX_COORDINATES) + 1


def coordinates_of(alphabet_size: int) -> Array:
    """For each code, the unknown one included."""
    coordinates = np.arange(alphabet_size + 1, dtype=np.uint32) % MAX_COORDINATES
    coordinates[-1] = _coordinates(alphabet_size) - 1
    return coordinates


def vectors_of(batch: Coded, alphabet_size: int) -> CompositionVectors:
    room = np.minimum(batch.lengths, _coordinates(alphabet_size)).sum() + 1
    offsets = np.zeros(batch.items + 1, np.int64)
    coordinates, values = np.empty(room, np.uint32), np.empty(room, np.int32)
    vectorise(
        batch, coordinates_of(alphabet_size), CompositionVectors(offsets, coordinates, values)
    )
    return CompositionVectors(offsets, coordinates[: offsets[-1]], values[: offsets[-1]])


def _fingerprints(vectors: CompositionVectors) -> Array:
    """A number for each vector, the same for equal ones whatever the order of their entries."""
    entries = vectors.coordinates.astype(np.uint64) << 32 | vectors.values.astype(np.uint64)
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(scrambled(entries))])
    return np.diff(sums[vectors.offsets])


@kernel
def vectorise(batch: Coded, coordinate_of: Array, vectors: CompositionVectors) -> None:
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
    vectors: CompositionVectors,
    rows: Array,
    columns: Array,
    column_squares: Array,
    squares: Array,
    nearest: Array,
) -> None:
    width = len(column_squares)
    rests = np.empty(width, np.int32)  # the squared distance, less the row's own square
    for index in range(len(rows)):
        own = 0
        for lane in lanes(width):
            rests[lane] = column_squares[lane]
        for entry in range(vectors.offsets[rows[index]], vectors.offsets[rows[index] + 1]):
            value, coordinate = vectors.values[entry], vectors.coordinates[entry]
            own += int(value) ** 2
            for lane in lanes(width):
                rests[lane] -= (value + value) * columns[coordinate, lane]
        nearest[index] = first_least(rests)
        squares[index] = own + int(rests[nearest[index]])
