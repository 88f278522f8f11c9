"""Negative selection with variable radii."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from paratope.detect.classic.balls import Balls, Cube, distances_to, self_radius_of
from paratope.detect.classic.base import ClassicModel
from paratope.detect.classic.censoring import gather
from paratope.detect.classic.negative_selection import MAX_DETECTORS
from paratope.geometry.affinity import clearance
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, warn
from paratope.runtime.parameters import Seed, share, whole_number
from paratope.runtime.state import State


class VDetectorModel(ClassicModel):
    """Real-valued negative selection with variable radii (Ji and Dasgupta 2009).

    Each detector reaches as far as self allows. Detectors are added in rounds until a statistical
    test shows that they cover enough of what is not self. `anomaly_score` is how deep a point lies
    in a detector, and negative outside all; `score_samples` is its negative, and `predict` gives -1
    for an anomaly. A point outside the cube is foreign.

    Parameters
    ----------
    coverage
        The share p of non-self space to cover.
    confidence
        Of the test. Rounds are longer than the paper's where its test could not reach this level.
    max_detectors
        Stop here, with a warning, if the coverage is not reached.
    self_radius
        How far around each self point is self, in the unit cube that holds self with a margin of a
        tenth on every side. By default, the distance within which nine in ten self points have
        another, but leaving a quarter of the cube free.
    boundary_aware
        Let detectors reach the self points themselves, not just their surroundings.
    false_alarm_rate
        None, as published, calls a point foreign when any detector covers it. A rate raises the
        threshold as far as held-out self calls for.
    random_state, n_jobs
        The seed, and the threads to score with.

    Attributes
    ----------
    detectors_, radii_
        Centres in the unit cube, and their radii.
    coverage_
        The share of the last round's candidates that were covered already.
    threshold_
        A point is an anomaly when its `anomaly_score` is above this.
    """

    def __init__(
        self,
        *,
        coverage: float = 0.99,
        confidence: float = 0.95,
        max_detectors: int = 10_000,
        self_radius: float | None = None,
        boundary_aware: bool = False,
        false_alarm_rate: float | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.coverage = coverage
        self.confidence = confidence
        self.max_detectors = max_detectors
        self.self_radius = self_radius
        self.boundary_aware = boundary_aware
        self.false_alarm_rate = false_alarm_rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _draw(
        self, space: Cube, selves: Array, draws: "np.random.Generator", like: Any = None
    ) -> Balls:
        p = share("coverage", self.coverage)
        quantile = NormalDist().inv_cdf(share("confidence", self.confidence))
        most = whole_number("max_detectors", self.max_detectors, 1, MAX_DETECTORS)
        if not isinstance(self.boundary_aware, bool | np.bool_):
            raise InputError(f"boundary_aware must be True or False, not {self.boundary_aware!r}")
        self_radius = np.float32(self_radius_of(selves, self.self_radius, draws))
        # A round of n gives the statistic sqrt(n q / p) at most, which must be able to pass.
        n = math.ceil(max(5 / p, 5 / (1 - p), 1.25 * quantile**2 * p / (1 - p)) - 1e-9)
        whole_number("the length of a round at this coverage", n, 1, MAX_DETECTORS)
        centres, radii = np.empty((0, selves.shape[1]), np.float32), np.empty(0, np.float32)

        def outside_self(count: int) -> Array:
            """Rows of a point and its radius, which is 0 if the point is covered already."""
            points = draws.random((count, selves.shape[1]), np.float32)
            # Detectors keep clear of self here, so a point in one needs no look at self.
            is_covered = clearance(points.T, centres, radii) < 0
            is_unsure = ~is_covered | self.boundary_aware
            gaps = np.full(count, np.inf, np.float32)
            gaps[is_unsure] = distances_to(selves, points[is_unsure].T)
            reach = np.where(is_covered, 0, gaps if self.boundary_aware else gaps - self_radius)
            return np.column_stack([points, reach])[gaps > self_radius]

        while True:
            drawn = gather(outside_self, n, 1000 * n, "lower self_radius")
            fresh = drawn[drawn[:, -1] > 0]
            covered = n - len(fresh)
            is_reached = (covered - n * p) / math.sqrt(n * p * (1 - p)) > quantile
            if (is_reached and len(radii)) or len(radii) == most:
                break
            fresh = fresh[: most - len(radii)]
            centres, radii = np.vstack([centres, fresh[:, :-1]]), np.append(radii, fresh[:, -1])
        if not like:
            self.coverage_ = covered / n
            if not is_reached:
                warn(
                    f"{counted(most, 'detector')} cover about {covered / n:.1%} of non-self, "
                    f"and {100 * p:g}% was not shown; raise max_detectors or lower coverage"
                )
        return Balls(space, centres, radii)

    def _state(self) -> State:
        return super()._state() | {"coverage": self.coverage_}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self.coverage_ = float(state["coverage"])
