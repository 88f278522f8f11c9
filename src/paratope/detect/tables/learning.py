"""Learns a summary from normal rows, and scores each of them by a profile that lacks it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from paratope.data.encoding import Schema
from paratope.data.frames import TEXT
from paratope.detect.calibration import assign_folds, likeness_reach, plainly_foreign, row_distance
from paratope.detect.evidence import Evidence
from paratope.detect.tables.census import Census, Counts, count_bins
from paratope.detect.tables.contexts import Contexts, choose_pairs, whole_columns
from paratope.detect.tables.profile import RowSample, TableProfile
from paratope.detect.tables.recurring import (
    LEAST_COPIES,
    LEAST_MEMBERS,
    Recurring,
    box_around,
    in_large_cluster,
    nothing_recurs,
    tight_clusters,
    tolerated,
)
from paratope.detect.tables.repeats import Repeats
from paratope.detect.tables.scales import Scales
from paratope.detect.tables.scoring import GAP_VIEWS, LEAST_SPREADS, VIEWS
from paratope.detect.tables.summary import Summary, measure, steps_to_score
from paratope.detect.tables.trust import Trust
from paratope.runtime.arrays import Array
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import chunks, parallel_map

#: Profiles are learnt from a pool of at most so many rows. All rows set the threshold.
POOL = 16_384
#: Each row is compared with every prototype, so their number bounds the time to score.
_PROTOTYPES, _ROUGH_PROTOTYPES = 512, 64
#: A profile gains little from more rows than this, so a large pool needs few folds.
_ENOUGH_ROWS = 5000
#: The `least_spread` and `doubt` of `plainly_foreign`. The rough round casts its net wide, and the
#: later ones acquit. They are strict, since being left out makes any row look more foreign.
_ROUGH, _STRICT = (1.2, 0.4), (1.6, 0.3)
#: No further round is needed when the last one changed its mind about this share of the rows.
_ROUNDS, _SETTLED = 3, 0.003
#: Tight clusters are looked for among the suspects and this share of the rows.
_ODD_SHARE = 0.02
#: A cluster with this share of the rows is a kind of normal row, however far out it lies.
_LARGE_SHARE = 0.05
#: Of the radius of self.
_NEAR = 0.5
_ROWS_IN_A_PART = 8192


class Learnt(NamedTuple):
    summary: Summary
    #: For each row: its score by a profile that lacks it, whether it was left out as a suspect, and
    #: whether it is more than a copy; see `Repeats`.
    scores: Array
    is_suspect: Array
    is_genuine: Array
    #: See `likeness_reach`.
    reach: int


class TableLearner:
    def __init__(
        self,
        schema: Schema,
        matrix: Array,
        trust: Trust,
        generator: "np.random.Generator",
        n_jobs: int | None,
        unlisted: Counts | None = None,
    ) -> None:
        """`unlisted` counts the normal rows that `matrix` lacks, less its stand-ins."""
        width, count = matrix.shape
        choose_engine(3 * steps_to_score(count, width) + 15 * steps_to_score(0, width))
        self._schema, self._trust, self._generator, self._n_jobs = schema, trust, generator, n_jobs
        self._repeats = repeats = Repeats.of(matrix, generator)
        self._matrix = matrix[:, repeats.genuine] if len(repeats.genuine) < count else matrix
        self._rows, self._pool = len(repeats.genuine), repeats.order[:POOL]
        self._least_copies = max(LEAST_COPIES, trust.least_share * self._rows)
        self._counts = Counts(count_bins(schema, self._matrix), self._rows)
        if unlisted:
            bins = np.maximum(self._counts.bins + unlisted.bins, 0)
            self._counts = Counts(bins, max(self._rows + unlisted.rows, 1))
        sample = self._matrix[:, self._pool[: POOL // 2]]
        self._scales = Scales.learn(schema, sample)
        plain, compressed = self._scales.place(sample)
        self._points = np.nan_to_num(plain)
        self._pairs = choose_pairs(schema, sample, compressed, self._scales)
        self._is_suspect = np.zeros(self._rows, bool)
        self._views = np.empty((len(VIEWS), self._rows), np.float32)

    def learn(self) -> Learnt:
        repeats, is_suspect, everything = self._repeats, self._is_suspect, np.arange(self._rows)
        self._screen_pool()
        profile, fold = self._profile(self._pool), self._random_folds(self._trust.most_folds)
        if len(rest := repeats.order[POOL:]):
            # The final profile itself judges the rows that it does not learn from.
            self._measure(np.sort(rest), fold, [profile] * self._trust.most_folds)
            is_suspect[rest] = self._suspects(everything, self._evidence(rest[:POOL]), _STRICT)[
                rest
            ]
        if reach := self._reach():
            fold = assign_folds(self._rows, self._trust.most_folds, self._generator, reach)
            self._cross_fit(everything, fold)
        evidence = self._evidence(repeats.order[~is_suspect[repeats.order]][-POOL:])
        evidence = replace(evidence, knee=self._trust.knees())
        scores = self._scores(evidence, self._views)

        recurring, recurs = self._tight_clusters(scores), repeats.copies >= self._least_copies
        copies = repeats.copies_outside(fold, self._least_copies)
        counts = np.maximum(copies, recurring.counts(self._matrix))
        scores[counts > 0] = tolerated(scores[counts > 0], counts[counts > 0])
        is_suspect &= counts == 0
        recurring = recurring._replace(hashes=repeats.hashes[recurs], copies=repeats.copies[recurs])

        columns = self._describe_columns(profile.scales)
        summary = Summary(self._schema, self._census(), profile, columns, recurring, evidence)
        is_genuine = np.zeros(len(repeats.sources), bool)
        is_genuine[repeats.genuine] = True
        return Learnt(
            summary, scores[repeats.sources], is_suspect[repeats.sources], is_genuine, reach
        )

    def _screen_pool(self) -> None:
        """Finds the pool's suspects and its held-out views. Odd rows that are alike hide each other
        until most of them are left out, so this takes rounds."""
        pool, is_suspect, folds = self._pool, self._is_suspect, self._trust.most_folds
        if self._trust.has_suspects:
            is_suspect[pool] = self._has_wild_cell(pool)
            self._cross_fit(pool, self._random_folds(3), _ROUGH_PROTOTYPES)
            is_suspect[pool] = self._suspects(pool, self._evidence(pool, cap=0.9), _ROUGH)
        while folds > 2 and len(pool) * (1 - 1 / (folds - 1)) >= _ENOUGH_ROWS:
            folds -= 1
        for _ in range(_ROUNDS):
            self._cross_fit(pool, self._random_folds(folds))
            evidence = self._evidence(pool[~is_suspect[pool]])
            earlier, is_suspect[pool] = is_suspect[pool], self._suspects(pool, evidence, _STRICT)
            if (earlier != is_suspect[pool]).mean() <= _SETTLED:
                break

    def _has_wild_cell(self, rows: Array) -> Array:
        """Three times as far from the median as the 10th or 90th percentile, with tails compressed.
        A few such rows would bend every scale, so the rough profiles do without them."""
        numbers = np.nan_to_num(
            self._scales.place(self._matrix[:, rows])[1][self._scales.category < 0]
        )
        low, middle, high = np.quantile(numbers[:, :2048], [0.1, 0.5, 0.9], axis=1, keepdims=True)
        reach = 3 * np.maximum(high - middle, middle - low)
        is_wild = ((abs(numbers - middle) > reach) & (low < middle) & (middle < high)).any(axis=0)
        return np.asarray(is_wild & (is_wild.mean() < 0.1))

    def _suspects(self, rows: Array, evidence: Evidence, fence: tuple[float, float]) -> Array:
        """The rows that are plainly foreign, unless they are a kind of their own."""
        if not self._trust.has_suspects:
            return np.zeros(len(rows), bool)
        # In few dimensions, leaving out the end of a tail opens a gap that makes all of it look
        # far. So distances count for little here while they are small beside self as a whole.
        views = self._views[:, rows]
        is_near = np.exp(views[0]) < _NEAR * np.sqrt(self._points.var(axis=1).sum())
        for view in (view for view, name in enumerate(VIEWS) if name in GAP_VIEWS):
            np.minimum(
                views[view],
                evidence.centre[view] + 2 * evidence.spread[view],
                out=views[view],
                where=is_near,
            )
        is_suspect = plainly_foreign(self._scores(evidence, views), *fence)
        is_suspect &= self._repeats.copies[self._repeats.kinds[rows]] < self._least_copies
        for codes in self._segments(rows) if is_suspect.any() else ():
            # Where most rows of a segment are odd, that is what the segment is like.
            sizes, odd = np.bincount(codes), np.bincount(codes, is_suspect)
            is_suspect &= ~((sizes >= self._least_copies) & (2 * odd > sizes))[codes]
        members = max(int(_LARGE_SHARE * len(rows)), 2 * LEAST_COPIES)
        if self._trust.has_clusters and is_suspect.sum() >= members:
            odd = self._plain_points(rows[is_suspect])
            is_suspect[np.flatnonzero(is_suspect)] = ~in_large_cluster(odd, self._points, members)
        return is_suspect

    def _segments(self, rows: Array) -> Iterator[Array]:
        """Ways to divide the rows: by a category, or by having a number that is nearly constant."""
        for column, cells in zip(self._schema.columns, self._matrix, strict=True):
            if column.kind == TEXT:
                yield np.nan_to_num(cells[rows] + 1).astype(np.int64)
                continue
            some = np.sort(cells[self._pool[:1024]])
            usual = some[len(some) // 2]
            if (some == usual).mean() > 0.9:
                yield (cells[rows] != usual).astype(np.int64)

    def _tight_clusters(self, scores: Array) -> Recurring:
        """Among the rows that score high."""
        order, nothing = self._repeats.order, nothing_recurs(len(self._matrix))
        is_odd = (self._is_suspect | (scores > np.quantile(scores, 1 - _ODD_SHARE)))[order]
        odd = order[is_odd][self._repeats.first_among(order[is_odd])]
        if not self._trust.has_clusters or len(odd) < LEAST_MEMBERS:
            return nothing
        usual = self._points[:, ~is_odd[: self._points.shape[1]]]
        clusters = tight_clusters(self._plain_points(odd), usual)
        boxes = [box_around(self._schema, self._matrix[:, odd[members]]) for members in clusters]
        return nothing._replace(
            boxes=np.reshape(boxes, (len(boxes), 2, len(self._matrix))),
            members=np.array([*map(len, clusters)], np.int64),
        )

    def _plain_points(self, rows: Array) -> Array:
        return np.nan_to_num(self._scales.place(self._matrix[:, rows])[0])

    def _random_folds(self, folds: int) -> Array:
        fold = np.empty(self._rows, np.int64)
        fold[self._repeats.order] = np.arange(self._rows) % folds
        return fold

    def _reach(self) -> int:
        if not self._trust.has_order or self._rows < 3:
            return 0
        is_text = np.array([column.kind == TEXT for column in self._schema.columns])
        return likeness_reach(self._rows, row_distance(self._matrix, is_text))

    def _census(self) -> Census:
        return Census.of(self._schema, self._counts, self._matrix, ~self._is_suspect)

    def _describe_columns(self, scales: Scales) -> Contexts:
        matrix, pairs = self._matrix[:, self._pool], whole_columns(len(self._matrix))
        compressed = scales.place(matrix)[1]
        return Contexts.learn(pairs, matrix, compressed, ~self._is_suspect[self._pool], scales)

    def _profile(self, rows: Array, prototypes: int = _PROTOTYPES) -> TableProfile:
        rows = rows[: 32 * prototypes] if len(rows) else self._pool
        is_learnt = ~self._is_suspect[rows] | self._is_suspect[rows].all()
        distinct = np.flatnonzero(is_learnt)[self._repeats.first_among(rows[is_learnt])]
        sample = RowSample(self._matrix[:, rows], is_learnt, distinct, len(self._pool))
        return TableProfile.learn(self._schema, sample, self._pairs, prototypes)

    def _cross_fit(self, rows: Array, fold: Array, prototypes: int = _PROTOTYPES) -> None:
        """Measures each of these rows by a profile that lacks its fold and the suspects."""
        samples = [self._pool[fold[self._pool] != number] for number in range(fold.max() + 1)]
        learn = partial(self._profile, prototypes=prototypes)
        self._measure(rows, fold, parallel_map(learn, samples, self._n_jobs))

    def _measure(self, rows: Array, fold: Array, profiles: Sequence[TableProfile]) -> None:
        census, folds = self._census(), fold[rows]
        for number, profile in enumerate(profiles):
            own = rows[folds == number]
            matrix = self._matrix.take(own, axis=1)
            work = partial(measure, profile, census.without(self._schema, matrix))
            parts = [matrix[:, part] for part in chunks(len(own), _ROWS_IN_A_PART)]
            self._views[:, own] = np.hstack(parallel_map(work, parts, self._n_jobs))

    def _evidence(self, rows: Array, cap: float = 1.0) -> Evidence:
        """Each view's scale, from distinct rows and with the values past a quantile drawn in."""
        views = self._views[:, rows[self._repeats.first_among(rows)]].astype(float)
        views = np.minimum(views, np.quantile(views, cap, axis=1, keepdims=True))
        return Evidence.of(views, LEAST_SPREADS, self._trust.weights())

    def _scores(self, evidence: Evidence, views: Array) -> Array:
        parts = [views[:, part] for part in chunks(views.shape[1], 4 * _ROWS_IN_A_PART)]
        return np.concatenate(parallel_map(evidence.score, parts, self._n_jobs))
