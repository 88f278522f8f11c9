"""Generate-and-censor negative selection."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paratope.detect.classic.balls import Balls, Cube, distances_to, self_radius_of
from paratope.detect.classic.base import ClassicModel
from paratope.detect.classic.censoring import censored, gather
from paratope.detect.classic.strings import STRING_RULES, StringDetectors, StringSpace
from paratope.repertoire.rules import RULES
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parameters import Seed, choice, distance, whole_number

MAX_DETECTORS = 10_000_000


class NegativeSelectionModel(ClassicModel):
    """Generate and censor (Forrest et al. 1994): draw detectors, and keep those that miss self.

    On strings, `anomaly_score` is the number of matching detectors; a string with a symbol that
    self lacks scores more than all of them. On vectors, it is how deep the point lies in a
    detector, and negative outside all. `score_samples` is its negative, and `predict` gives -1 for
    an anomaly.

    Parameters
    ----------
    n_detectors
        How many detectors to keep.
    rule
        When a detector matches. For strings of one length: ``"contiguous"`` (`r` adjacent symbols
        agree), ``"hamming"`` (any `r` agree), ``"chunk"`` (the detector is `r` adjacent symbols at
        one position) or ``"pattern"`` (`r` symbols anywhere, as in ``1***1``). For real vectors:
        ``"euclidean"``. ``"auto"`` is the last for numbers and the first for text or booleans.
    r
        By default, the smallest at which one random detector in twenty survives.
    radius
        Of a detector, in the unit cube that holds self with a margin of a tenth on every side. By
        default, that at which half of the random detectors survive.
    self_radius
        How far around each self point no detector may reach. By default, the distance within which
        nine in ten self points have another, but leaving a quarter of the cube free.
    max_attempts
        How many candidates to draw at most, before raising an error; by default 1,000 a detector.
    false_alarm_rate
        None, as published, calls an item foreign when any detector matches. A rate raises the
        threshold as far as held-out self calls for.
    random_state, n_jobs
        The seed, and the threads to score with.

    Attributes
    ----------
    detectors_
        Strings with ``*`` for a wildcard, lists of tokens with None, or centres in the unit cube.
    r_, radii_
        The `r` in use for strings; each detector's radius for vectors.
    threshold_
        An item is an anomaly when its `anomaly_score` is above this.
    """

    def __init__(
        self,
        *,
        n_detectors: int = 1000,
        rule: str = "auto",
        r: int | None = None,
        radius: float | None = None,
        self_radius: float | None = None,
        max_attempts: int | None = None,
        false_alarm_rate: float | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_detectors = n_detectors
        self.rule = rule
        self.r = r
        self.radius = radius
        self.self_radius = self_radius
        self.max_attempts = max_attempts
        self.false_alarm_rate = false_alarm_rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def r_(self) -> int:
        return self._detectors.rule.r  # type: ignore[union-attr]

    def _is_on_strings(self, X: Any) -> bool:
        rule = choice("rule", self.rule, ("auto", *STRING_RULES, "euclidean"))
        on_strings = rule in STRING_RULES or (rule == "auto" and _holds_symbols(X))
        unused = ("radius", "self_radius") if on_strings else ("r",)
        for name in unused:
            if getattr(self, name) is not None:
                kind = (
                    "strings" if on_strings else "real vectors; name a rule to read rows as strings"
                )
                raise InputError(f"{name} does not apply to {kind}")
        return on_strings

    def _draw(
        self,
        space: StringSpace | Cube,
        selves: Array,
        draws: "np.random.Generator",
        like: Any = None,
    ) -> Balls | StringDetectors:
        count = whole_number("n_detectors", self.n_detectors, 1, MAX_DETECTORS)
        attempts = 1000 * count if self.max_attempts is None else self.max_attempts
        attempts = whole_number("max_attempts", attempts, count)
        if isinstance(space, StringSpace):
            rule = RULES[STRING_RULES[0] if self.rule == "auto" else self.rule]
            r = like.rule.r if like else self.r
            return StringDetectors.draw(space, selves, rule, r, count, attempts, draws)

        def candidates(count: int) -> Array:
            return draws.random((count, selves.shape[1]), np.float32)

        self_radius = self_radius_of(selves, self.self_radius, draws)
        if like:
            radius = like.radii[0]
        elif self.radius is None:
            room = distances_to(selves, candidates(256).T) - self_radius
            radius = np.median(room[room > 0]) if (room > 0).any() else 0.0
        else:
            radius = distance("radius", self.radius)
        reach = np.float32(radius) + np.float32(self_radius)

        def survivors(count: int) -> Array:
            return censored(
                candidates(count), selves, lambda points, part: distances_to(part, points) > reach
            )

        centres = gather(survivors, count, attempts, "lower radius or self_radius")
        return Balls(space, centres, np.full(count, radius, np.float32))


def _holds_symbols(X: Any) -> bool:
    """Whether `X` is strings, lists of words or rows of booleans, by its first item."""
    if hasattr(X, "columns") or not (hasattr(X, "__array__") or isinstance(X, Sequence)):
        return False
    items = X if isinstance(X, Sequence) else np.asarray(X)
    first = next(iter(items), None)
    if isinstance(first, list | tuple | np.ndarray):
        first = next(iter(first), None)
    return isinstance(first, str | bool | np.bool_)
