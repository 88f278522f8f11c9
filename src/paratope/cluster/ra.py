"""Ra: Isis on its own antibodies, level upon level."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from paratope.cluster.isis import IsisModel
from paratope.data.encoding import Schema
from paratope.data.model import Model, parameters_of
from paratope.geometry.centres import group_means
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parameters import Seed, generator, whole_number
from paratope.runtime.progress import report
from paratope.runtime.state import State, part_of, prefixed, require

MAX_LEVELS = 100
_PRINTED_LEVELS = 4
_JUDGED_ITEMS = 1000


class RaIsisModel(Model):
    """A hierarchy of clusters: each level's antibodies are the antigens of the next.

    Parameters
    ----------
    method, shapespace, distance, threshold, preprocess
        As for `Isis`. Preprocessing applies to the first level only.
    levels
        A dict for each of the first levels, with any parameters of `Isis` that differ there.
    max_levels
        By default, levels are added until they stop shrinking; the printed method makes four.
    random_state, n_jobs
        The seed, and the threads to work with.

    Attributes
    ----------
    levels_, n_levels_
        The fitted `Isis` of each level, and their number.
    level_, labels_
        The level with the best silhouette, counted from 1, and each item's cluster there.
    unmatched_
        The items that are in no cluster of `labels_`.

    Examples
    --------
    >>> from paratope import RaIsis
    >>> import numpy as np
    >>> bitmaps = np.zeros((4, 16, 16))
    >>> bitmaps[0, 2:12, 3] = bitmaps[1, 5:15, 8:10] = 1  # two upright bars
    >>> bitmaps[2, 4, 1:13] = bitmaps[3, 9:11, 3:12] = 1  # two flat ones
    >>> labels = RaIsis().fit(bitmaps).labels_
    >>> bool(labels[0] == labels[1] != labels[2] == labels[3])
    True
    """

    _level_class: type[IsisModel] = IsisModel

    def __init__(
        self,
        *,
        method: str = "seeded",
        shapespace: Any = "auto",
        distance: str = "auto",
        threshold: float | None = None,
        preprocess: Sequence[str] | str = (),
        levels: Sequence[Mapping[str, Any]] = (),
        max_levels: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.method = method
        self.shapespace = shapespace
        self.distance = distance
        self.threshold = threshold
        self.preprocess = preprocess
        self.levels = levels
        self.max_levels = max_levels
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, initial: Any = None, self_patterns: Any = None) -> Self:
        """Build the levels, as the paper's raCreate does.

        The arguments are those of `Isis.fit`; `self_patterns` hold at every level.
        """
        draws = generator(self.random_state)
        most = self.max_levels
        if most is None:
            most = max(
                len(self.levels), _PRINTED_LEVELS if self.method == "printed" else MAX_LEVELS
            )
        systems = [self._system(0, draws)]
        points = systems[0]._present(X, initial, self_patterns)
        if self_patterns is not None and len(self_patterns):
            self_patterns = systems[0]._patterns(self_patterns)
        for index in range(1, whole_number("max_levels", most, 1, MAX_LEVELS)):
            below = systems[-1]
            if len(below.antibodies_) <= 1:
                break
            report(f"level {index + 1}", 0)
            system = self._system(index, draws).fit([below], self_patterns=self_patterns)
            is_planned = index < len(self.levels) or system.method == "printed"
            if len(system.antibodies_) >= len(below.antibodies_) and not is_planned:
                break
            systems.append(system)
        self.levels_ = systems
        sample = draws.permutation(len(points))[:_JUDGED_ITEMS]
        fits = [_silhouette(points, self.labels_at(n + 1), sample) for n in range(len(systems))]
        self.level_ = int(np.argmax(fits)) + 1
        return self

    @property
    def n_levels_(self) -> int:
        return len(self.levels_)

    @property
    def labels_(self) -> Array:
        return self.labels_at(self.level_)

    @property
    def unmatched_(self) -> Array:
        return np.flatnonzero(self.labels_ < 0)

    @property
    def n_features_in_(self) -> int:
        return self.levels_[0].n_features_in_

    @property
    def schema_(self) -> Schema:
        """The columns in use, if a frame was learnt."""
        return self.levels_[0]._encoder.vectors.schema  # type: ignore[union-attr]

    def labels_at(self, level: int) -> Array:
        """Each item's best cluster at this level, counted from 1; -1 if it is in none."""
        self._check_fitted()
        return self._lifted(self.levels_[0].labels_, level)

    def clusters(self, level: int) -> list[Array]:
        """The items under each antibody of this level (raCluster). Clusters may overlap."""
        self._check_fitted()
        first, *higher = self._up_to(level)
        clusters = first.clusters_
        for system in higher:
            clusters = [
                np.unique(np.concatenate([first.labels_[:0], *(clusters[i] for i in matched)]))
                for matched in system.clusters_
            ]
        return clusters

    def predict(self, X: Any, level: int | None = None) -> Array:
        """Follow each pattern's best antibody up to `level`; by default, to that of `labels_`."""
        self._check_fitted()
        return self._lifted(self.levels_[0].predict(X), self.level_ if level is None else level)

    def _up_to(self, level: int) -> list[IsisModel]:
        return self.levels_[: whole_number("level", level, 1, self.n_levels_)]

    def _lifted(self, labels: Array, level: int) -> Array:
        for system in self._up_to(level)[1:]:
            labels = np.append(system.labels_, -1)[labels]
        return labels

    def _system(self, index: int, draws: "np.random.Generator") -> IsisModel:
        shared = ("method", "shapespace", "distance", "threshold", "n_jobs")
        settings = {name: getattr(self, name) for name in shared}
        settings |= {
            "preprocess": () if index else self.preprocess,
            "random_state": int(draws.integers(2**31)),
        }
        own = self.levels[index] if index < len(self.levels) else {}
        if not isinstance(own, Mapping) or not set(own) <= set(parameters_of(IsisModel())):
            raise InputError(f"levels[{index}] must be a dict of parameters of Isis, not {own!r}")
        return self._level_class(**(settings | dict(own)))

    def _state(self) -> State:
        self._check_fitted()
        state: State = {"level": self.level_, "systems": list(map(parameters_of, self.levels_))}
        for index, system in enumerate(self.levels_):
            state |= prefixed(str(index + 1), system._state())
        return state

    def _restore(self, state: State) -> None:
        self.levels_ = [self._level_class(**parameters) for parameters in state["systems"]]
        for index, system in enumerate(self.levels_):
            system._restore(part_of(state, str(index + 1)))
            require(
                not index or len(system.labels_) == len(self.levels_[index - 1].antibodies_),
                "the levels",
            )
        self.level_ = whole_number("level", state["level"], 1, self.n_levels_)


def _silhouette(points: Array, labels: Array, sample: Array) -> float:
    """The mean silhouette of a sample (Rousseeuw 1987), from root mean squared distances."""
    groups, labels = np.unique(labels, return_inverse=True)
    if len(groups) < 2:
        return -1.0
    # Squares are only as exact as they are small, so a stray point must not move the origin.
    points = points - np.median(points[sample[:100]], axis=0)
    squares = np.einsum("ij,ij->i", points, points)
    centres, sizes = group_means(points, labels, len(groups))
    means = (
        np.bincount(labels, squares) / sizes
        + squares[sample, None]
        - 2 * points[sample] @ centres.T
    )
    rows, own = np.arange(len(sample)), labels[sample]
    near = np.sqrt(np.maximum(means[rows, own], 0) * sizes[own] / np.maximum(sizes[own] - 1, 1))
    means[rows, own] = np.inf
    far = np.sqrt(np.maximum(means.min(axis=1), 0))
    widths = (far - near) / np.maximum(np.maximum(near, far), 1e-30)
    widths[sizes[own] == 1] = 0
    # Splitting off a few outliers gives a wide silhouette, and says nothing about the rest.
    return float(widths.mean() * min(3 * (1 - sizes.max() / len(points)), 1))
