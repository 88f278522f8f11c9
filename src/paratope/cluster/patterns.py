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
class Encoder:
    """From input to patterns and from patterns to points, with the metric between points."""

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
    _encoder: Encoder

    @property
    def n_features_in_(self) -> int:
        vectors = self._encoder.vectors
        return vectors.schema.width if vectors else int(np.prod(self._encoder.shape))

    def _learn_encoder(self, X: Any, usual_distance: str) -> tuple[Encoder, Array]:
        """The encoder that the parameters describe, and the prepared patterns of `X`."""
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
        patterns = Encoder(patterns.shape[1:], steps, vectors, space, metric).prepared(patterns)
        if name == "frequency_filter":
            usual = np.median(abs(space(patterns[:1000])))
            metric = metric._replace(
                cutoff=distance("cutoff", usual if self.cutoff is None else self.cutoff)
            )
        return Encoder(patterns.shape[1:], steps, vectors, space, metric), patterns

    def _patterns(self, X: Any, encoder: Encoder | None = None) -> Array:
        """`encoder` stands in for the model's own while it is being fitted."""
        fitting, encoder = encoder is not None, encoder or self._encoder
        return encoder.prepared(
            encoder.vectors(Frame(X)) if encoder.vectors else self._array(X, fitting)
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
            try:
                patterns = patterns.astype(np.float32 if is_bitmaps else np.float64)
            except ValueError:  # scikit-learn expects the TypeError of other objects
                raise InputError("the patterns must be numbers") from None
            if not (abs(patterns) < 1e15).all():
                raise InputError("the patterns have NaN, infinity or a number past 1e15")
        return patterns.astype(np.uint8) if patterns.dtype == bool else patterns


def as_bits(patterns: Array, what: str) -> Array:
    """Rows of 0 and 1. Grey is rounded; other numbers are refused."""
    if patterns.min(initial=0) < 0 or patterns.max(initial=0) > 1:
        raise InputError(f"{what} toggles bits, so patterns must have values from 0 to 1")
    return (patterns >= 0.5).astype(np.uint8).reshape(len(patterns), np.prod(patterns.shape[1:]))


def farthest(encoder: Encoder, antigens: Array, others: Array) -> float:
    """Stands for the largest distance in the shapespace: the largest from an antigen to these."""
    extremes = np.repeat(np.array([0, 1], np.uint8), np.prod(encoder.shape)).reshape(
        2, *encoder.shape
    )
    return (
        float(encoder.metric.table(antigens, np.vstack([encoder.space(extremes), others])).max())
        or 1.0
    )
