"""AIRS2 (Watkins, Timmis and Boggess 2004)."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from paratope.classify.base import Classifier, Samples
from paratope.geometry.affinity import squared_distance, squared_distances
from paratope.geometry.metrics import Metric
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.kernels import choose_engine, helper, kernel, lanes
from paratope.runtime.parallel import chunks, parallel_map
from paratope.runtime.parameters import Seed, choice, distance, share, whole_number
from paratope.runtime.state import State, array_in, require

MAX_CLONES = 1_000_000

_MOST_ROUNDS = 20
_ROWS_PER_CALL = 512
_NOISE = 1 << 14


class _Training(NamedTuple):
    #: The distance that counts as 1, and that within which a new cell replaces its parent.
    diameter: float
    reach: float
    clonal_rate: float
    hypermutation_rate: float
    resources: float
    stimulation_threshold: float
    is_directed: bool


class AIRSModel(Classifier):
    """AIRS2: memory cells evolve toward the rows of their class, and the nearest ones vote.

    It takes arrays and frames as `TableDetector` does. Training has WEKA's defaults.

    Parameters
    ----------
    n_neighbors
        How many cells vote (k). A vote counts more when the cell is nearer, and when it stands for
        more rows; else stray rows, which each get a cell, would outvote dense regions.
    affinity_share
        A new cell replaces its parent if they are closer than this share of the mean distance
        between rows. A larger share gives a smaller memory.
    clonal_rate, hypermutation_rate
        A cell makes its stimulation times both of these clones; its clones, times the first.
    resources, stimulation_threshold
        Clones compete for so many resources, until their mean stimulation reaches the threshold or
        20 rounds have passed.
    mutation
        ``"directed"`` moves each coordinate a random share of the way to the row. ``"random"``
        moves it either way, as published, which in many dimensions seldom comes nearer.
    class_weight
        None, ``"balanced"``, or a weight for the votes of each class.
    ignore, keep, random_state, n_jobs
        As for `RECSAClassifier`.

    Attributes
    ----------
    cells_, cell_classes_, cell_sizes_, axis_names_
        The memory cells in the table's units, their classes, how many rows each stands for, and the
        names of their coordinates.
    """

    _scale = "auto"

    def __init__(
        self,
        *,
        n_neighbors: int = 7,
        affinity_share: float = 0.2,
        clonal_rate: float = 10,
        hypermutation_rate: float = 2,
        resources: float = 150,
        stimulation_threshold: float = 0.9,
        mutation: str = "directed",
        class_weight: Mapping[Any, float] | str | None = None,
        ignore: Collection[str | int] = (),
        keep: Collection[str] = (),
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.affinity_share = affinity_share
        self.clonal_rate = clonal_rate
        self.hypermutation_rate = hypermutation_rate
        self.resources = resources
        self.stimulation_threshold = stimulation_threshold
        self.mutation = mutation
        self.class_weight = class_weight
        self.ignore = ignore
        self.keep = keep
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def cells_(self) -> Array:
        return self._vectors.in_table_units(self._cells)

    @property
    def cell_classes_(self) -> Array:
        return self.classes_[self._owners]

    def _learn(self, samples: Samples, generator: "np.random.Generator") -> None:
        whole_number("n_neighbors", self.n_neighbors, 1)
        points = samples.points
        choose_engine(points.size * 200)
        pairs = generator.integers(0, len(points), (2, 4096))
        rules = _Training(
            float(np.linalg.norm(np.ptp(points, axis=0))) or 1.0,
            distance("affinity_share", self.affinity_share)
            * float(Metric("euclidean").between(points, pairs[0], points, pairs[1]).mean()),
            distance("clonal_rate", self.clonal_rate),
            distance("hypermutation_rate", self.hypermutation_rate),
            distance("resources", self.resources),
            share("stimulation_threshold", self.stimulation_threshold),
            choice("mutation", self.mutation, ("directed", "random")) == "directed",
        )
        # Classes never meet in training, so each has its own stream and can have its own thread.
        streams = generator.spawn(samples.classes)
        memories = parallel_map(
            lambda label: _memory_of(points[samples.labels == label], rules, streams[label]),
            range(samples.classes),
            self.n_jobs if len(points) > 20_000 else 1,
        )
        self._cells, self.cell_sizes_ = map(np.concatenate, zip(*memories, strict=True))
        self._owners = np.repeat(np.arange(samples.classes), [len(cells) for cells, _ in memories])
        self._votes = np.bincount(samples.labels, samples.weights) / np.bincount(samples.labels)

    def _probabilities(self, points: Array) -> Array:
        """The nearest cells vote, by nearness and size. Each class keeps a sliver."""
        k = whole_number("n_neighbors", self.n_neighbors, 1)
        distances, cells = Metric("euclidean").nearest(points, self._cells, k)
        tally = np.full((len(points), len(self._votes)), 1e-3)
        for gaps, cell in zip(distances.T.astype(np.float64), cells.T, strict=True):
            nearness = ((distances[:, 0] + 1e-30) / (gaps + 1e-30)) ** 2
            tally[np.arange(len(points)), self._owners[cell]] += nearness * self.cell_sizes_[cell]
        tally *= self._votes
        return tally / sum(tally.T)[:, None]

    def _state(self) -> State:
        return super()._state() | {
            "cells": self._cells,
            "owners": self._owners,
            "sizes": self.cell_sizes_,
            "votes": self._votes,
        }

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._votes = array_in(state, "votes", np.float64, self.classes_.shape, below=np.inf)
        self._owners = array_in(state, "owners", np.int64, below=len(self._votes))
        self._cells = array_in(
            state, "cells", np.float32, (len(self._owners), len(self._vectors.axes))
        )
        self.cell_sizes_ = array_in(state, "sizes", np.float64, self._owners.shape, below=np.inf)
        require(len(self._cells) and self._votes.any(), "the memory")


def _most_clones(rules: _Training) -> int:
    """In one round. Resources bound its survivors, and each of those makes so many clones."""
    first = int(rules.clonal_rate * rules.hypermutation_rate)
    most = first + (int(rules.resources) + 2) * (int(rules.clonal_rate) + 2)
    if most > MAX_CLONES:
        raise InputError(
            f"these rates and resources allow over {MAX_CLONES:,} clones for one row, the limit"
        )
    return most


def _memory_of(
    antigens: Array, rules: _Training, generator: "np.random.Generator"
) -> tuple[Array, Array]:
    """The cells of one class, and how many antigens each stands for."""
    count, axes = antigens.shape
    columns, size = np.empty((axes, count), np.float32), 1
    columns[:, 0], support = antigens[0], np.zeros(count)
    balls, sides = np.empty((_most_clones(rules), axes), np.float32), np.ptp(antigens, axis=0)
    for part in chunks(count, _ROWS_PER_CALL):
        # Each clone reads its random numbers from a random place of this, which is far quicker.
        noise = generator.random(_NOISE + axes, np.float32)
        places = generator.integers(0, _NOISE, _NOISE - 1)
        size = _present(antigens[part], rules, sides, noise, places, balls, columns, support, size)
    return columns[:, :size].T.copy(), support[:size]


@helper
def _stimulation(cell: Array, antigen: Array, diameter: float) -> float:
    return 1 - squared_distance(cell, antigen) ** 0.5 / diameter


@helper
def _mutate(
    parent: Array,
    antigen: Array,
    reach: float,
    sides: Array,
    noise: Array,
    is_directed: bool,
    clone: Array,
) -> None:
    for axis in lanes(len(clone)):
        if is_directed:
            clone[axis] = parent[axis] + noise[axis] * (antigen[axis] - parent[axis])
        else:
            clone[axis] = (
                parent[axis] + (noise[axis] - np.float32(0.5)) * np.float32(reach) * sides[axis]
            )


@kernel
def _present(
    antigens: Array,
    rules: _Training,
    sides: Array,
    noise: Array,
    places: Array,
    balls: Array,
    columns: Array,
    support: Array,
    size: int,
) -> int:
    """Train the memory, whose cells are the first `size` of `columns`; returns its new size.

    `balls` is room for the clones that compete for one antigen, the paper's "recognition balls".
    """
    squares, stimulation = np.empty(columns.shape[1], np.float32), np.empty(len(balls))
    parent, drawn = np.empty(len(columns), np.float32), 0
    for antigen in antigens:
        squared_distances(columns, size, antigen, squares)
        match = int(squares[:size].argmin())
        for axis in range(len(columns)):
            parent[axis] = balls[0, axis] = columns[axis, match]
        matched = stimulation[0] = _stimulation(parent, antigen, rules.diameter)
        count, rate = 1, rules.clonal_rate * rules.hypermutation_rate
        for _ in range(_MOST_ROUNDS):
            for ball in range(count):
                for _ in range(min(max(int(stimulation[ball] * rate), 1), len(balls) - count)):
                    drawn = (drawn + 1) % len(places)
                    own, reach, clone = noise[places[drawn] :], 1 - stimulation[ball], balls[count]
                    _mutate(balls[ball], antigen, reach, sides, own, rules.is_directed, clone)
                    stimulation[count] = _stimulation(clone, antigen, rules.diameter)
                    count += 1
            count, mean = _compete(balls, stimulation, count, rules)
            rate = rules.clonal_rate
            if mean >= rules.stimulation_threshold:
                break
        best = stimulation[:count].argmax()
        if stimulation[best] > matched:
            if squared_distance(balls[best], parent) ** 0.5 >= rules.reach:
                match, size = size, size + 1
            for axis in range(len(columns)):
                columns[axis, match] = balls[best, axis]
        support[match] += 1
    return size


@helper
def _compete(balls: Array, stimulation: Array, count: int, rules: _Training) -> tuple[int, float]:
    """Each ball asks for resources by its stimulation, and the weakest go until they suffice.

    Returns the number that stay, now in the first rows, and their mean stimulation.
    """
    order = np.argsort(-stimulation[:count], kind="mergesort")
    low, high = stimulation[order[-1]], stimulation[order[0]]
    left, least = rules.resources, high
    for ball in order:
        if left <= 0:
            break
        least = stimulation[ball]
        left -= rules.clonal_rate * ((least - low) / (high - low) if high > low else 1.0)
    kept, total = 0, 0.0
    for ball in range(count):
        if stimulation[ball] >= least and (kept <= rules.resources or stimulation[ball] == high):
            for axis in lanes(balls.shape[1]):
                balls[kept, axis] = balls[ball, axis]
            stimulation[kept] = stimulation[ball]
            kept, total = kept + 1, total + stimulation[ball]
    return kept, total / kept
