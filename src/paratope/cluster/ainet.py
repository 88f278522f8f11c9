"""aiNet's parameters, fitting and prediction."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np

from paratope.cluster import tree
from paratope.cluster.antigens import spread_piles, unrelated_columns
from paratope.cluster.network import MAX_NETWORK, grow_network
from paratope.data.encoding import HasSchema, Schema
from paratope.data.model import Model
from paratope.data.vectors import Vectors
from paratope.geometry.affinity import nearest
from paratope.runtime.arrays import Array, distinct_rows
from paratope.runtime.errors import InputError, counted, printable, remarks
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import check_jobs, chunks, parallel_map, serial_blas
from paratope.runtime.parameters import Seed, distance, generator, whole_number
from paratope.runtime.progress import report
from paratope.runtime.state import State, array_in, require

#: The cells settle on a sample of this size, which bounds the time to learn.
_LEARNT_ROWS = 20_000


class AiNetModel(Model, HasSchema):
    """An immune network that spreads over the rows of a table (de Castro and Von Zuben 2001).

    Clusters come from cutting the network's minimum spanning tree, so they may have any shape. It
    takes arrays and frames as `TableDetector` does.

    Parameters
    ----------
    n_clusters
        By default, as many as there are clear cuts; that may be one.
    max_cells
        The most cells that the network keeps, up to 1,000.
    n_passes
        How often the antigens are presented.
    suppression_threshold, death_threshold
        Cells nearer each other than the first are thinned, and a clone farther from its antigen
        than the second dies. By default both follow the local density, which a fixed radius erases.
    scale
        ``"columns"`` gives each column its own unit, and ``"none"`` leaves them. ``"auto"`` leaves
        them if all are numbers of like ranges. Thresholds are in the scaled units.
    ignore, keep
        As for `TableDetector`. A column that is unrelated to all the others, and whose numbers form
        no groups, does not count either, unless `keep` names it.
    random_state, n_jobs
        The seed, and the threads to work with.

    Attributes
    ----------
    labels_, n_clusters_
        Each row's cluster, numbered from the largest, and their number.
    cells_, cell_labels_, cell_sizes_
        The cells in the table's units, with an axis for each category; their clusters; and how many
        rows each is nearest.
    edges_
        The spanning tree, as pairs of cells.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        max_cells: int = 600,
        n_passes: int = 4,
        suppression_threshold: float | None = None,
        death_threshold: float | None = None,
        scale: str = "auto",
        ignore: Collection[str | int] = (),
        keep: Collection[str] = (),
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_cells = max_cells
        self.n_passes = n_passes
        self.suppression_threshold = suppression_threshold
        self.death_threshold = death_threshold
        self.scale = scale
        self.ignore = ignore
        self.keep = keep
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow the network on the rows `X`, and cluster them. `y` is ignored."""
        count = self.n_clusters
        count = None if count is None else whole_number("n_clusters", count, 1, MAX_NETWORK)
        most = whole_number("max_cells", self.max_cells, 1, MAX_NETWORK)
        passes = whole_number("n_passes", self.n_passes, 1)
        suppression, death = (
            None if (value := getattr(self, name)) is None else distance(name, value)
            for name in ("suppression_threshold", "death_threshold")
        )
        check_jobs(self.n_jobs)
        draws, frame = generator(self.random_state), self._frame(X, fitting=True)
        vectors, points = Vectors.learn(frame, self.scale, self.ignore, self.keep)
        choose_engine(points.size * 500)
        antigens = points[draws.permutation(len(points))[:_LEARNT_ROWS]]
        for column in unrelated_columns(antigens, vectors.axes, draws):
            if (name := vectors.schema.columns[column].name) not in self.keep:
                remarks.info(printable(f"not clustering by {name!r}: no other column bears on it"))
                # All cells are then alike on its axes, which so have no say in `predict` either.
                antigens[:, vectors.axes.column == column] = 0
        distinct, antigens = len(distinct_rows(antigens)[0]), spread_piles(antigens, draws)
        if antigens.shape[1] > 3:
            # Only thin shapes need a cell for each row. Elsewhere, means of rows are less noisy.
            most = min(most, max(len(antigens) // 2, 10, 3 * (count or 0)))
        with serial_blas():
            cells = grow_network(antigens, most, passes, suppression, death, draws)
        if count and count > min(len(cells), distinct):
            raise InputError(
                f"n_clusters is {count}, but {counted(distinct, 'distinct row')} "
                f"(n_samples={len(points)}) gave only {counted(min(len(cells), distinct), 'cell')}"
            )
        report("cutting the network", 0)
        with serial_blas():
            self.parents_, labels = tree.clustered(antigens, cells, count, self.n_jobs)
        self._vectors = vectors
        self._cells = cells
        owners = self._nearest_cells(points)
        self.cell_sizes_ = np.bincount(owners, minlength=len(cells))
        self.cell_labels_ = _by_size(labels, self.cell_sizes_)
        self.labels_ = self.cell_labels_[owners]
        return self

    def predict(self, X: Any) -> Array:
        """The cluster of each row's nearest cell."""
        self._check_fitted()
        return self.cell_labels_[self._nearest_cells(self._vectors(self._frame(X)))]

    @property
    def n_clusters_(self) -> int:
        return int(self.cell_labels_.max()) + 1

    @property
    def cells_(self) -> Array:
        return self._vectors.in_table_units(self._cells)

    @property
    def edges_(self) -> Array:
        return np.column_stack([np.arange(len(self.parents_)), self.parents_])[1:]

    @property
    def schema_(self) -> Schema:
        return self._vectors.schema

    def _nearest_cells(self, points: Array) -> Array:
        # An axis on which all cells are alike adds the same to every distance, but a large value
        # there would drown the other axes in rounding.
        varies = np.ptp(self._cells, axis=0) > 0

        def work(part: slice) -> Array:
            return nearest(points[part].T[varies], self._cells[:, varies], 1)[1][0]

        choose_engine(len(points) * self._cells.size / 80)
        return np.concatenate(parallel_map(work, chunks(len(points), 1 << 14), self.n_jobs))

    def _state(self) -> State:
        self._check_fitted()
        fitted = ("parents", "cell_sizes", "cell_labels", "labels")
        arrays = {name: getattr(self, f"{name}_") for name in fitted}
        return self._vectors.state() | arrays | {"cells": self._cells}

    def _restore(self, state: State) -> None:
        self._vectors = Vectors.restored(state)
        self._cells = array_in(state, "cells", np.float32, (None, len(self._vectors.axes)))
        size = len(self._cells)
        require(0 < size <= MAX_NETWORK, "the number of cells")
        self.parents_ = array_in(state, "parents", np.int64, (size,), below=size)
        self.cell_sizes_ = array_in(state, "cell_sizes", np.int64, (size,))
        self.cell_labels_ = array_in(state, "cell_labels", np.int64, (size,), below=size)
        self.labels_ = array_in(state, "labels", np.int64, below=size)


def _by_size(labels: Array, sizes: Array) -> Array:
    """The same clusters, numbered from the largest."""
    return np.argsort(np.argsort(-np.bincount(labels, sizes), kind="stable"))[labels]
