"""What the classifiers share: from a raw table and its labels to points, and back to labels."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from paratope.data.classes import Classes
from paratope.data.encoding import HasSchema, Schema
from paratope.data.model import Model
from paratope.data.vectors import Vectors
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import check_jobs, chunks, parallel_map, serial_blas
from paratope.runtime.parameters import Seed, distance, generator
from paratope.runtime.state import State

MAX_CLASSES = 1000


class Samples(NamedTuple):
    """Rows in random order, their classes as numbers, and their weights, whose mean is 1."""

    points: Array
    labels: Array
    weights: Array
    classes: int

    def take(self, rows: Any) -> "Samples":
        return Samples(self.points[rows], self.labels[rows], self.weights[rows], self.classes)


class Classifier(Model, HasSchema):
    class_weight: Mapping[Any, float] | str | None
    ignore: Collection[str | int]
    keep: Collection[str]
    random_state: Seed
    n_jobs: int | None
    _scale = "columns"

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the classes `y` of the rows `X`."""
        check_jobs(self.n_jobs)
        draws, frame = generator(self.random_state), self._frame(X, fitting=True)
        classes, labels = classes_of(self._labels(y), frame.rows)
        vectors, points = Vectors.learn(frame, self._scale, self.ignore, self.keep)
        weights = _class_weights(self.class_weight, classes.values, labels)
        order = draws.permutation(len(labels))
        with serial_blas():
            self._learn(Samples(points, labels, weights[labels], len(weights)).take(order), draws)
        self._vectors, self.classes_ = vectors, classes.values
        return self

    def predict_proba(self, X: Any) -> Array:
        """For each row, a probability for each of `classes_`."""
        return self._map(self._probabilities, X)

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def schema_(self) -> Schema:
        return self._vectors.schema

    @property
    def axis_names_(self) -> list[str]:
        return self._vectors.axis_names

    def _map(self, work: Callable[[Array], Array], X: Any) -> Array:
        self._check_fitted()
        frame = self._frame(X)
        parts = chunks(frame.rows, 4096)
        return np.concatenate(
            parallel_map(lambda part: work(self._vectors(frame, part)), parts, self.n_jobs)
        )

    def _labels(self, y: Any) -> Any:
        return y

    def _learn(self, samples: Samples, generator: "np.random.Generator") -> None:
        raise NotImplementedError

    def _probabilities(self, points: Array) -> Array:
        raise NotImplementedError

    def _state(self) -> State:
        self._check_fitted()
        return self._vectors.state() | Classes(self.classes_).state()

    def _restore(self, state: State) -> None:
        self._vectors, self.classes_ = Vectors.restored(state), Classes.restored(state).values


def classes_of(y: Any, count: int) -> tuple[Classes, Array]:
    classes, labels = Classes.of(y, count)
    values = classes.values
    if len(values) == 1:
        raise InputError(f"all rows have one class, {values.tolist()[0]!r}; classifying takes two")
    has_fractions = any(isinstance(v, float) and not v.is_integer() for v in values.tolist())
    if has_fractions or len(values) > MAX_CLASSES or len(values) > max(count / 2, 20):
        raise InputError(
            f"the target has {len(values):,} distinct values in {count:,} rows, such as "
            f"{values.tolist()[-1]!r}: it is continuous, or names the rows, and not classes"
        )
    return classes, labels


def _class_weights(stated: Any, classes: Array, labels: Array) -> Array:
    sizes = np.bincount(labels)
    if isinstance(stated, Mapping):
        if strangers := set(stated) - set(classes.tolist()):
            raise InputError(f"class_weight names {strangers.pop()!r}, which is not a class")
        weights = np.array([distance("a class weight", stated.get(c, 1)) for c in classes.tolist()])
    elif stated is None:
        weights = np.ones(len(sizes))
    elif isinstance(stated, str) and stated == "balanced":
        weights = 1 / sizes
    else:
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {stated!r}")
    if not weights.any():
        raise InputError("class_weight is 0 for every class")
    return (weights * len(labels) / (weights @ sizes)).astype(np.float32)
