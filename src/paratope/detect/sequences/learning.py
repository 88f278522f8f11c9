"""From normal sequences to a profile: every variant is held out once, and suspects are left out."""

from dataclasses import replace
from functools import partial
from operator import call

import numpy as np

from paratope.detect.calibration import plainly_foreign
from paratope.detect.evidence import Evidence, separation
from paratope.detect.sequences.coded import Coded
from paratope.detect.sequences.composition import UsualCompositions
from paratope.detect.sequences.folds import Folds, Neighbours
from paratope.detect.sequences.normal import LEAST_RECURRING, NormalSequences
from paratope.detect.sequences.order import Paths, summarise
from paratope.detect.sequences.profile import Profile
from paratope.detect.sequences.scoring import (
    COMPOSITION,
    INTRUSION,
    ORDER,
    SCORE,
    SKIPPED,
    UNKNOWN,
    VIEWS,
)
from paratope.detect.sequences.steps import Steps
from paratope.runtime.arrays import Array, offsets_of
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import parallel_map, thread_pool

#: The least spread of each view has a fixed part, and one that is divided by the number of
#: variants. So where no variant differs in a view, a change is the more foreign the more there are.
_FIXED_SPREAD = np.array([0, 0, 0, 0.05, 0, 0.5])
_SHRINKING_SPREAD = np.array([0.5, 10.0, 0.5, 0, 2.0, 0])
_LEAST_WEIGHT = 0.02
#: Each fold goes through the whole trie, so a large one gets fewer.
_FOLDS, _FEWER_FOLDS, _LARGE_TRIE = 10, 4, 200_000
#: With fewer symbols than this, threads cost more than they gain.
_SYMBOLS_FOR_THREADS = 10_000
#: Views are weighed on about so many symbols in random order.
_SCRAMBLED_SYMBOLS = 50_000
#: On trust, each item stands for so many, which leaves no surprise in what it has.
_COUNTLESS = 1e12
#: The share of the items that is tried again, without each other to vouch for them.
_DOUBTED = 0.05
#: See `plainly_foreign`. Scores of normal sequences have heavy tails, so this is wide.
_SUSPECT_SPREAD = 3.5
#: Where nearly all items recur, any new one is far out. A suspect must be far out on these spreads
#: too, which say how little a new arrangement of familiar parts means.
_PLAIN_SPREAD = np.array([0.15, 2.0, 0.1, 0, 0, 0])


class Learner:
    """Learns a profile for each fold and one for all, and holds the work that they share.

    After `learn`, `copies` says how often each variant was learnt. If `trusting`, whatever occurs
    even once is wholly self.
    """

    def __init__(
        self,
        normal: NormalSequences,
        neighbours: Neighbours,
        generator: "np.random.Generator",
        n_jobs: int | None,
        *,
        trusting: bool,
    ) -> None:
        self._recurring = 1 if trusting else normal.recurring
        self._exposure = _COUNTLESS if trusting else 1.0
        self.normal, self.copies = normal, normal.copies
        coded, size = normal.coded, len(normal.alphabet)
        choose_engine(250 * len(coded.codes))
        self._n_jobs = n_jobs = n_jobs if len(coded.codes) >= _SYMBOLS_FOR_THREADS else 1
        self.folds = Folds(coded.items, neighbours, _FOLDS, generator)
        paths = partial(Paths, coded, normal.copies, size)
        prototypes = partial(UsualCompositions, coded, size, self._recurring, generator, n_jobs)
        with thread_pool(n_jobs) as mapped:
            built = list(mapped(call, [paths, prototypes]))
        self._paths: Paths = built[0]
        self._prototypes: UsualCompositions = built[1]
        if len(self._paths.trie) >= _LARGE_TRIE:
            self.folds.deal(_FEWER_FOLDS)
        self._steps = Steps.learn(self._prototypes.vectors, normal.copies, size, self._recurring)
        self._scrambled = _scrambled(coded, generator)
        self._drift, self._evidence = 1.0, Evidence(*np.ones((3, len(VIEWS))))

    def learn(self, *, censor: bool) -> tuple[Profile, Array]:
        """The profile, and the held-out score of each variant.

        With `censor`, variants that are plainly foreign to the rest are not learnt.
        """
        least_spread = np.zeros(len(VIEWS))
        profile, measurements = self._learn(least_spread)
        if censor and (is_suspect := self._suspects(measurements)).any():
            self.copies = np.where(is_suspect, 0, self.copies)
            # New symbols stay as likely as they were, though the items that had them are gone.
            least_spread[UNKNOWN] = profile.evidence.spread[UNKNOWN]
            profile, measurements = self._learn(least_spread)
        held_out = profile.evidence.score(measurements)
        # A variant may score a hair above its held-out score, which matters if it is a large share.
        common = np.flatnonzero(self.copies > min(self.copies.sum() / 100, 1))
        own = profile.judge(self.normal.coded.take(common))[0][:, SCORE]
        held_out[common] = np.maximum(held_out[common], own)
        return profile, held_out

    def profile_without(self, fold: int) -> Profile:
        """It can judge only the variants of that fold."""
        copies = self.folds.copies_without(fold, self.copies)
        # Tolerance grows with the number of items, so it is scaled to that of the final profile.
        # Blocks are too few for so fine a correction, and their scores are safer too high.
        scale = 1.0 if self.folds.reach else self.copies.sum() / copies.sum()
        return self._profile(copies, self.folds.held(fold), scale)

    def _profile(self, copies: Array, judged: Array | None = None, scale: float = 1.0) -> Profile:
        normal, vectors = self.normal, self._prototypes.vectors
        return Profile(
            normal,
            self._paths.order(copies, self._drift, self._exposure * scale, judged),
            self._prototypes.composition(copies),
            self._steps.with_added(vectors, copies - normal.copies),
            np.unique(normal.variants.lengths[copies > 0]),
            self._evidence,
        )

    def _learn(self, least_spread: Array) -> tuple[Profile, Array]:
        """The profile of `copies`, and a row for each view of the held-out measurements."""
        judged = parallel_map(self._judge_fold, self.folds.numbers, self._n_jobs, "learning")
        results, surprise = map(np.concatenate, zip(*judged, strict=True))
        order = np.argsort(self.folds.of_variant, kind="stable")
        positions = self.normal.variants.lengths[order] + 1
        learnt = surprise[np.repeat(self.copies[order] > 0, positions)]
        self._drift = max(float(learnt.mean(dtype=np.float64) + learnt.std(dtype=np.float64)), 1.0)
        by_fold = results[:, : len(VIEWS)].T.copy()
        summarise(surprise, offsets_of(positions), self._drift, by_fold[:2])  # with that drift
        measurements = np.empty_like(by_fold)
        measurements[:, order] = by_fold

        profile, own = self._profile(self.copies), measurements[:, self.copies > 0]
        scrambled = profile.judge(self._scrambled)[0].T
        weights = _weights(own, scrambled, float(self.normal.variants.lengths.mean()))
        self._evidence = _evidence_of(own, weights, least_spread)
        return replace(profile, evidence=self._evidence), measurements

    def _judge_fold(self, fold: int) -> tuple[Array, Array]:
        return self.profile_without(fold).judge(self.normal.coded.take(self.folds.held(fold)))

    def _suspects(self, measurements: Array) -> Array:
        """Anomalies vouch for each other and widen the scales, so the items that score highest are
        measured again, by a profile and on scales that lack them all."""
        copies, measurements = self.copies, measurements.copy()
        measurements[UNKNOWN] = 0  # some item must be the only one with a rare symbol
        scores = self._evidence.score(measurements)
        is_doubted = scores > np.quantile(np.repeat(scores, copies), 1 - _DOUBTED)
        is_rare = copies < LEAST_RECURRING
        # Where even the oddest items mostly recur, they are the tail of self.
        is_tail = copies[is_doubted & is_rare].sum() < copies[is_doubted].sum() / 2
        is_doubted &= is_rare if is_tail else copies < self._recurring
        if not is_doubted.any():
            return is_doubted
        doubted = np.flatnonzero(is_doubted)
        profile = self._profile(np.where(is_doubted, 0, copies), doubted)
        results = profile.judge(self.normal.coded.take(doubted))[0]
        results[:, UNKNOWN] = 0
        measurements[:, is_doubted] = results[:, : len(VIEWS)].T
        weights = self._evidence.weight.copy()
        weights[INTRUSION] = 1
        evidence = _evidence_of(measurements[:, ~is_doubted], weights, _PLAIN_SPREAD)
        scores = np.repeat(evidence.score(measurements), copies)
        is_foreign = plainly_foreign(scores, _SUSPECT_SPREAD)
        return np.asarray(is_doubted & is_foreign[np.cumsum(copies) - 1])


def _evidence_of(held_out: Array, weights: Array, least_spread: Array) -> Evidence:
    least = _FIXED_SPREAD + _SHRINKING_SPREAD / np.clip(held_out.shape[1], 100, 1000)
    return Evidence.of(held_out, np.maximum(least, least_spread), weights)


def _weights(held_out: Array, scrambled: Array, mean_length: float) -> Array:
    """A view weighs what it can tell: self from the same symbols, drawn in no order."""
    order, composition, skipped = (
        max(separation(held_out[view], scrambled[view]), 0.1) ** 4
        for view in (ORDER, COMPOSITION, SKIPPED)
    )
    tells = np.maximum([order, composition], _LEAST_WEIGHT)
    tells /= tells.max()
    # In a short item, the worst stretch only repeats what the whole says, with more noise.
    intrusion = min(max((mean_length / 100) ** 2, _LEAST_WEIGHT), 1.0)
    return np.array([tells[0], intrusion, tells[1], _LEAST_WEIGHT, _LEAST_WEIGHT, skipped])


def _scrambled(normal: Coded, generator: "np.random.Generator") -> Coded:
    lengths = generator.choice(normal.lengths, min(max(normal.items, 50), 500))
    lengths = lengths[: 1 + np.searchsorted(np.cumsum(lengths), _SCRAMBLED_SYMBOLS)]
    return Coded(generator.choice(normal.codes, lengths.sum()), offsets_of(lengths))
