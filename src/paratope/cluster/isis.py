"""Isis: its parameters, and its memory as clusters."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from paratope.cluster.patterns import Encoder, PatternModel, as_bits
from paratope.cluster.printed import Evolution, evolve
from paratope.cluster.seeded import Antibodies, mature, neighbourhood
from paratope.geometry.centres import group_means
from paratope.immune.suppression import not_covered
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.errors import InputError, counted, warn
from paratope.runtime.parallel import chunks
from paratope.runtime.parameters import Seed, choice, distance, generator, whole_number
from paratope.runtime.state import State, array_in, require

MAX_PRINTED_ANTIGENS = 2000


class IsisModel(PatternModel):
    """An independent single immune system: antibodies that each match one or more antigens.

    It takes bitmaps of shape (items, height, width) in which ink is high, or vectors. One Isis
    makes small groups of very similar items; `RaIsis` stacks several to find larger ones.

    Parameters
    ----------
    method
        ``"seeded"`` starts antibodies at the antigens and matures each toward the middle of what it
        matches. ``"printed"`` evolves bitmaps from random ones, as the paper's pseudocode does; it
        barely clusters.
    shapespace
        ``"identity"``, ``"convolution"``, ``"fourier"``, ``"strokes"`` (moment normalisation, then
        stroke direction), or a function from an array of patterns to an array of points. ``"auto"``
        is strokes for bitmaps and identity for vectors.
    distance
        ``"euclidean"``, ``"manhattan"``, ``"hamming"`` or ``"frequency_filter"``. ``"auto"`` is
        Euclidean for the seeded method and Manhattan for the printed one.
    threshold
        The cross-reactivity threshold: how far an antibody matches. By default, 0.78 of the usual
        distance between nearest antigens and, when seeded, less where antigens crowd.
    preprocess
        Steps for bitmaps, in order: ``"upper_left"``, ``"dilate"``, ``"moments"``.
    kernel
        Of the convolution shapespace; by default, 3x3 ones.
    cutoff
        Of the frequency filter; by default, the median magnitude of the antigens' coordinates.
    n_selected, max_clones, min_mutations, steepness
        Printed method: each antigen selects so many antibodies. One at the distance a gets
        `max_clones` * exp(-rho a / a_max) clones (equation 4), each with `min_mutations` *
        exp(rho a / a_max) mutations (equation 5), where rho is `steepness`.
    kept_clones
        Printed method: all clones that ``"improved"`` on their parent join the antibodies. With
        aiNet's selection (section 2.5.3), each antigen's `n_selected` ``"best"`` clones do, even if
        they are worse, which can lead out of a local minimum.
    lifetime, melt_distance, n_random, max_generations
        Printed method: the generations that an unselected antibody lives; the most pixels in which
        two antibodies that melt differ; the random newcomers of each generation; and when to stop.
    random_state, n_jobs
        The seed, which only the printed method needs, and the threads to work with.

    Attributes
    ----------
    antibodies_, thresholds_
        The memory antibodies as points of the shapespace, and how far each matches.
    patterns_
        The antibodies as patterns; for the seeded method, the mean of their antigens.
    clusters_
        For each antibody, the antigens that it matches. Clusters may overlap.
    labels_, unmatched_
        Each antigen's best antibody, or -1; and the antigens that have none, which also warn.
    """

    def __init__(
        self,
        *,
        method: str = "seeded",
        shapespace: Any = "auto",
        distance: str = "auto",
        threshold: float | None = None,
        preprocess: Sequence[str] | str = (),
        kernel: Any = None,
        cutoff: float | None = None,
        n_selected: int = 2,
        max_clones: int = 16,
        min_mutations: int = 1,
        steepness: float = 3.0,
        kept_clones: str = "improved",
        lifetime: int = 2,
        melt_distance: int = 1,
        n_random: int = 10,
        max_generations: int = 500,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.method = method
        self.shapespace = shapespace
        self.distance = distance
        self.threshold = threshold
        self.preprocess = preprocess
        self.kernel = kernel
        self.cutoff = cutoff
        self.n_selected = n_selected
        self.max_clones = max_clones
        self.min_mutations = min_mutations
        self.steepness = steepness
        self.kept_clones = kept_clones
        self.lifetime = lifetime
        self.melt_distance = melt_distance
        self.n_random = n_random
        self.max_generations = max_generations
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, initial: Any = None, self_patterns: Any = None) -> Self:
        """Make memory antibodies for the antigens `X`. `y` is ignored.

        `X` may be a list of fitted `Isis`, whose antibodies are then the antigens. `initial` are
        antibodies to start from, and `self_patterns` are patterns that no antibody may match.
        """
        self._present(X, initial, self_patterns)
        return self

    def predict(self, X: Any) -> Array:
        """Each pattern's best antibody: the nearest, for the size of its threshold."""
        self._check_fitted()
        points, reach = self._points(X), np.maximum(self.thresholds_, 1e-30)
        if not len(reach):
            return np.full(len(points), -1)
        parts = chunks(len(points), (1 << 22) // len(reach))
        tables = (self._encoder.metric.table(points[part], self.antibodies_) for part in parts)
        return np.concatenate([(table / reach).argmin(axis=1) for table in tables])

    @property
    def clusters_(self) -> list[Array]:
        return np.split(self._members, self._offsets[1:-1])[: len(self.antibodies_)]

    @property
    def unmatched_(self) -> Array:
        return np.flatnonzero(self.labels_ < 0)

    def _points(self, X: Any) -> Array:
        return self._encoder.space(self._patterns(X))

    def _present(self, X: Any, initial: Any, self_patterns: Any) -> Array:
        """Fit, and return the antigens as points."""
        is_printed = choice("method", self.method, ("seeded", "printed")) == "printed"
        threshold = None if self.threshold is None else distance("threshold", self.threshold)
        # Systems may feed this one with their antibodies.
        is_fed = (
            isinstance(X, list | tuple) and len(X) > 0 and all(isinstance(x, IsisModel) for x in X)
        )
        if is_fed and len({feeder.patterns_.shape[1:] for feeder in X}) > 1:
            raise InputError("the systems that feed this one have patterns of different shapes")
        source = np.concatenate([feeder.patterns_ for feeder in X]) if is_fed else X
        encoder, patterns = self._learn_encoder(source, "manhattan" if is_printed else "euclidean")
        if is_printed:
            patterns = as_bits(patterns, "the printed method").reshape(patterns.shape)
        if (
            is_fed
            and not (encoder.steps or is_printed)
            and all(f._encoder.space.equals(encoder.space) for f in X)
        ):
            antigens = np.concatenate([feeder.antibodies_ for feeder in X])
        else:
            antigens = encoder.space(patterns)
        given, selves = (
            None if extra is None or not len(extra) else self._patterns(extra, encoder)
            for extra in (initial, self_patterns)
        )
        selves = None if selves is None else encoder.space(selves)
        if is_printed:
            memory = self._evolve(antigens, encoder, threshold, given, selves)
        else:
            starts = None if given is None else encoder.space(given)
            memory = mature(antigens, encoder.metric, threshold, starts, selves)
        self._encoder = encoder
        self._react(antigens, patterns, memory)
        if unmatched := len(self.unmatched_):
            cause = (
                "raise max_generations or the threshold"
                if selves is None
                else "they may be too near self"
            )
            warn(f"{counted(unmatched, 'antigen')} stayed unmatched (see unmatched_); {cause}")
        return antigens

    def _evolve(
        self,
        antigens: Array,
        encoder: Encoder,
        threshold: float | None,
        given: Array | None,
        selves: Array | None,
    ) -> Antibodies:
        whole_number(
            "the number of antigens of the printed method", len(antigens), 1, MAX_PRINTED_ANTIGENS
        )
        least = {"melt_distance": 0}
        counts = {
            name: whole_number(name, getattr(self, name), least.get(name, 1))
            for name in Evolution._fields
            if name not in ("steepness", "kept_clones")
        }
        kept = choice("kept_clones", self.kept_clones, ("improved", "best"))
        rules = Evolution(
            kept_clones=kept, steepness=distance("steepness", self.steepness), **counts
        )
        if threshold is None:
            threshold = float(np.median(neighbourhood(antigens, encoder.metric, None).thresholds))
        bits = None if given is None else as_bits(given, "the printed method")
        return evolve(
            antigens, encoder, threshold, bits, selves, rules, generator(self.random_state)
        )

    def _react(self, antigens: Array, patterns: Array, memory: Antibodies) -> None:
        """Find what each antibody matches, and each antigen's best antibody."""
        members, owners, distances = self._encoder.metric.within(antigens, *memory[:2])
        order = np.argsort(owners, kind="stable")
        members, owners, distances = members[order], owners[order], distances[order]
        # The share of its threshold that each match takes.
        strain = distances / np.maximum(memory.thresholds[owners], 1e-30)
        stays = np.ones(len(memory.points), bool)
        if memory.patterns is None and len(members):
            # Suppression: an antibody goes if earlier ones match all that it is best for.
            is_best = np.zeros(len(members), bool)
            is_best[_least_of_each(members, strain)] = True
            covering = not_covered(owners, members, is_best, exclusive=False)
            stays = np.pad(covering, (0, len(stays) - len(covering)))  # the last may match nothing
            is_kept = stays[owners]
            members, strain, owners = members[is_kept], strain[is_kept], owners[is_kept]
            owners = (np.cumsum(stays) - 1)[owners]
        best = _least_of_each(members, strain)
        self.labels_ = np.full(len(antigens), -1)
        self.labels_[members[best]] = owners[best]
        self.antibodies_, self.thresholds_ = memory.points[stays], memory.thresholds[stays]
        self._members = members
        self._offsets = offsets_of(np.bincount(owners, minlength=stays.sum()))
        own = memory.patterns
        if own is None:
            own = group_means(patterns[members[best]], owners[best], int(stays.sum()))[0]
        self.patterns_ = own.astype(np.float32)

    def _state(self) -> State:
        self._check_fitted()
        fitted = {
            name: getattr(self, f"{name}_")
            for name in ("antibodies", "thresholds", "patterns", "labels")
        }
        return self._encoder.state() | fitted | {"members": self._members, "offsets": self._offsets}

    def _restore(self, state: State) -> None:
        self.thresholds_ = array_in(state, "thresholds", np.float64, below=np.inf)
        size, self._encoder = len(self.thresholds_), Encoder.restored(state, self.n_jobs)
        self.patterns_ = array_in(state, "patterns", np.float32, (size, *self._encoder.shape))
        self.antibodies_ = array_in(state, "antibodies", np.float32, (size, self._encoder.axes))
        self.labels_ = array_in(state, "labels", np.int64)
        require(((self.labels_ >= -1) & (self.labels_ < size)).all(), "the labels")
        self._members = array_in(state, "members", np.int64, below=len(self.labels_))
        self._offsets = array_in(
            state, "offsets", np.int64, (size + 1,), below=len(self._members) + 1
        )


def _least_of_each(groups: Array, values: Array) -> Array:
    """The place of the least value in each group."""
    order = np.lexsort((values, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]
