"""What Isis and CLONALG are given: bitmaps, plain vectors, or the rows of a data frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from paratope.cluster.preprocessing import STEPS
from paratope.cluster.shapespaces import SHAPESPACES, Shapespace
from paratope.data.frames import Frame, is_frame
from paratope.data.model import Model
from paratope.data.vectors import Vectors
from paratope.geometry.metrics import DISTANCES, Metric
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import check_jobs
from paratope.runtime.parameters import choice, distance
from paratope.runtime.state import State, array_in, part_of, prefixed, require


@dataclass(frozen=True, eq=False)
class Senses:
    """How a model sees: from input to patterns, from patterns to points, and between points."""

    shape: tuple[int, ...]
    steps: tuple[str, ...]
    #: Where the input is a data frame.
    vectors: Vectors | None
    space: Shapespace
    metric: Metric

    def prepared(self, patterns: Array) -> Array:
        if patterns.shape[1:] != self.shape:
            raise InputError(
                f"the patterns have the shape {patterns.shape[1:]}, but {self.shape} was learnt"
            )
        for step in self.steps:
            patterns = STEPS[step](patterns)
        return patterns

    def state(self) -> State:
        if callable(self.space.kind):
            raise InputError(
                "a model file holds no code, so a shapespace function cannot be saved; "
                "apply it yourself, and fit the vectors that it gives"
            )
        return prefixed("vectors", self.vectors.state() if self.vectors else {}) | {
            "shape": self.shape,
            "steps": self.steps,
            "shapespace": self.space.kind,
            "kernel": self.space.weights,
            "distance": self.metric.name,
            "cutoff": self.metric.cutoff,
        }

    @classmethod
    def restored(cls, state: State, n_jobs: int | None) -> Self:
        shape, steps = tuple(map(int, state["shape"])), tuple(state["steps"])
        require(
            len(shape) in (1, 2) and min(shape) > 0 and set(steps) <= set(STEPS), "the patterns"
        )
        require(state["shapespace"] in SHAPESPACES and state["distance"] in DISTANCES, "the space")
        weights = array_in(state, "kernel", np.float32, (None, None))
        space = Shapespace.of(state["shapespace"], weights, len(shape), n_jobs)
        vectors = Vectors.restored(table) if (table := part_of(state, "vectors")) else None
        return cls(
            shape, steps, vectors, space, Metric(state["distance"], float(state["cutoff"]), n_jobs)
        )

    @property
    def axes(self) -> int:
        return self.space(np.zeros((1, *self.shape), np.float32)).shape[1]


class PatternModel(Model):
    shapespace: Any
    distance: str
    preprocess: Sequence[str] | str
    kernel: Any
    cutoff: float | None
    n_jobs: int | None
    _senses: Senses

    @property
    def n_features_in_(self) -> int:
        vectors = self._senses.vectors
        return vectors.schema.width if vectors else int(np.prod(self._senses.shape))

    def _learn_senses(self, X: Any, usual_distance: str) -> tuple[Senses, Array]:
        """The senses that the parameters describe, and the prepared patterns of `X`."""
        check_jobs(self.n_jobs)
        vectors, patterns = (
            Vectors.learn(Frame(X), "auto", (), ()) if is_frame(X) else (None, self._array(X, True))
        )
        if not patterns.size:
            raise InputError("there are no patterns to learn from")
        steps = (self.preprocess,) if isinstance(self.preprocess, str) else tuple(self.preprocess)
        for step in steps:
            choice("preprocess", step, STEPS)
            if patterns.ndim != 3:
                raise InputError(f"the step {step!r} needs bitmaps, not vectors")
        space = Shapespace.of(self.shapespace, self.kernel, patterns.ndim - 1, self.n_jobs)
        name = choice("distance", self.distance, ("auto", *DISTANCES))
        metric = Metric(usual_distance if name == "auto" else name, 0.0, self.n_jobs)
        patterns = Senses(patterns.shape[1:], steps, vectors, space, metric).prepared(patterns)
        if name == "frequency_filter":
            usual = np.median(abs(space(patterns[:1000])))
            metric = metric._replace(
                cutoff=distance("cutoff", usual if self.cutoff is None else self.cutoff)
            )
        return Senses(patterns.shape[1:], steps, vectors, space, metric), patterns

    def _patterns(self, X: Any, senses: Senses | None = None) -> Array:
        """`senses` stands in for the model's own while it is being fitted."""
        fitting, senses = senses is not None, senses or self._senses
        return senses.prepared(
            senses.vectors(Frame(X)) if senses.vectors else self._array(X, fitting)
        )

    def _array(self, X: Any, fitting: bool) -> Array:
        try:
            is_bitmaps = np.asarray(X).ndim == 3
        except ValueError:
            raise InputError(
                "the patterns differ in size; `read_images` brings images to one"
            ) from None
        patterns = np.asarray(X) if is_bitmaps else self._frame(X, fitting=fitting).matrix
        if patterns.dtype.kind not in "bu":
            patterns = patterns.astype(np.float32 if is_bitmaps else np.float64)
            if not (abs(patterns) < 1e15).all():
                raise InputError("the patterns have NaN, infinity or a number past 1e15")
        return patterns.view(np.uint8) if patterns.dtype == bool else patterns


def as_bits(patterns: Array, what: str) -> Array:
    """Rows of 0 and 1. Grey is rounded; other numbers are refused."""
    if patterns.min(initial=0) < 0 or patterns.max(initial=0) > 1:
        raise InputError(f"{what} toggles bits, so patterns must have values from 0 to 1")
    return (patterns >= 0.5).astype(np.uint8).reshape(len(patterns), np.prod(patterns.shape[1:]))


def farthest(senses: Senses, antigens: Array, others: Array) -> float:
    """Stands for the largest distance in the shapespace: the largest from an antigen to these."""
    extremes = np.repeat(np.array([0, 1], np.uint8), np.prod(senses.shape)).reshape(
        2, *senses.shape
    )
    return (
        float(senses.metric.table(antigens, np.vstack([senses.space(extremes), others])).max())
        or 1.0
    )
