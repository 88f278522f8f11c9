"""The way to score batch after batch with a fitted detector, and to explain chosen items."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Literal, Protocol, Self, TypeVar

import numpy as np

from paratope.detect.base import Detector, Explanation
from paratope.detect.check.verdict import Checker, Verdict
from paratope.detect.findings import PAGE_CONTEXT, TERMINAL_CONTEXT, Finding, Likeness, Names
from paratope.detect.grouping import Grouper, LikenessGrouper, gist
from paratope.runtime.arrays import Array
from paratope.runtime.parameters import Seed
from paratope.runtime.state import State

ItemKind = Literal["table", "series", "sequences", "log", "sessions"]
Explained = TypeVar("Explained", bound=Explanation, covariant=True)


class ScoredBatch(ABC, Generic[Explained]):
    """The `scores` of a batch, with what it takes to explain its items without scoring again.

    Every method takes an array of `indices` into the batch, and answers in their order.
    """

    def __init__(self, scores: Array, threshold: float) -> None:
        self.scores, self.threshold = scores, threshold

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def is_anomalous(self) -> Array:
        return self.scores > self.threshold

    @abstractmethod
    def explanations(self, indices: Array) -> list[Explained]:
        """For each item: its score, a reason in words, and the parts of it that are to blame."""

    def reasons(self, indices: Array) -> list[str]:
        """The `reason` of each explanation alone, which can be quicker."""
        return [explanation.reason for explanation in self.explanations(indices)]

    def findings(self, indices: Array, names: Names, context: int) -> list[Finding]:
        """The items as a person reads them, each under the name that `names` has in its place.

        The excerpt of a sequence has `context` tokens on each side of its strongest stretch.
        """
        if not len(indices):
            return []
        whys = self.explanations(indices)
        plain = [
            Finding(str(name), why.score, why.anomalous, why.reason, place=index)
            for name, why, index in zip(names, whys, indices.tolist(), strict=True)
        ]
        return self._illustrated(plain, whys, indices, context)

    def _illustrated(
        self, findings: list[Finding], whys: Sequence[Explained], indices: Array, context: int
    ) -> list[Finding]:
        """The findings with their excerpts, cells, or whatever else shows them."""
        return findings

    def likenesses(self, indices: Array) -> list[Likeness]:
        """By default, items are alike if their reasons begin alike, whatever the numbers."""
        return [Likeness(gist(reason)) for reason in self.reasons(indices)]

    def grouper(self, *, is_for_page: bool) -> Grouper[Self]:
        """What groups the findings of this batch, which is the first, and of those after it."""
        return LikenessGrouper(PAGE_CONTEXT if is_for_page else TERMINAL_CONTEXT)


class Scorer(ABC, Generic[Explained]):
    """Scores the batches of one input, in their order. Where they are cut changes no score.

    A detector that judges an item by those before it keeps that context here, so take a new scorer
    for each input.
    """

    @abstractmethod
    def score(self, items: object) -> ScoredBatch[Explained]:
        """Score the next `items`, given in any form that the detector takes.

        A scorer that needs to see what follows an item may hold a bounded number back. The result
        is always of the earliest items that have had no score yet, and may be empty.
        """

    def finish(self) -> ScoredBatch[Explained] | None:
        """The scores of any items that are still held back, at the end of the input."""
        return None

    def whole(self, items: object) -> list[ScoredBatch[Explained]]:
        """Score `items` as all of the input."""
        return [batch for batch in (self.score(items), self.finish()) if batch is not None]


class Packed(Protocol):
    """Items in a form that can be kept and saved, and that every detector of their kind takes."""

    def __len__(self) -> int: ...

    def take(self, indices: Array) -> Self: ...

    def followed_by(self, others: Sequence[Self]) -> Self:
        """All these items as one batch, which holds no word or token that they lack."""

    def state(self) -> State: ...

    def restored(self, state: State) -> Self:
        """The saved items, which are of the same kind as these."""


class StreamBatch(ScoredBatch[Explained]):
    def names(self) -> list[str | None]:
        """What each item is called, if the items themselves tell."""
        return [None] * len(self.scores)

    @abstractmethod
    def epitopes(self, indices: Array) -> Array:
        """For each item, a row of float32 that says in what way it is foreign.

        Self lies at the origin, and items that are foreign in the same way lie close together.
        """


class Feed(ABC):
    """Holds the items of a stream back until those have come that it takes to judge them."""

    #: The most items of one source that can be held back.
    delay: int

    @abstractmethod
    def wait(self) -> str:
        """What an item waits for, in words that follow "after"."""

    @abstractmethod
    def count(self, items: object) -> int: ...

    @abstractmethod
    def add(self, items: object) -> Packed:
        """Take the next items, and give those that are ready, in their order."""

    @abstractmethod
    def finish(self) -> Packed:
        """Give all that are held back."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...


class SingleScorer(ABC):
    """Scores one item at a time, on one thread, with a `Repeating` kernel."""

    #: One row: the epitope of the last item that scored above the threshold.
    epitope: Array

    @abstractmethod
    def checked(self, items: object) -> object | None:
        """A copy of the only item in `items`; None if they need the scorer of batches."""

    @abstractmethod
    def score(self, item: Any) -> float:
        """Score an item that `checked` gave, here or in a scorer with the same columns."""

    @abstractmethod
    def packed(self, items: list[Any]) -> Packed:
        """Items that `checked` gave, as a batch."""


class StreamScorer(Scorer[Explained]):
    """A scorer for a monitor. It is safe to call from many threads."""

    threshold: float
    epitope_size: int

    def feed(self) -> Feed | None:
        """A new feed, if items cannot be judged alone. What it gives is packed."""
        return None

    def single(self) -> SingleScorer | None:
        """A new scorer of single items, if this kind has one."""
        return None

    @abstractmethod
    def pack(self, items: object) -> Packed:
        """A checked copy of `items`, which shares no memory with them. The list may be empty."""

    @abstractmethod
    def score(self, items: object) -> StreamBatch[Explained]:
        """Score items that `pack` has made."""

    @abstractmethod
    def relearnt(self, items: Packed) -> "StreamScorer[Explained]":
        """A scorer with the same columns and false alarm rate, whose self is `items` alone.

        Every item is learnt, however odd, and their order means nothing. Equal items give an equal
        scorer.
        """


class ExplainingDetector(Detector, Generic[Explained]):
    """A detector that says why. Files, commands and the monitor work with any such detector."""

    item_kind: ClassVar[ItemKind]
    false_alarm_rate: float
    random_state: Seed
    n_jobs: int | None

    def fit(self, X: object, y: object = None) -> Self:
        raise NotImplementedError

    def fit_scored(self, X: object) -> ScoredBatch[Explained]:
        """As `fit_score`, but the result also says which items are anomalous, and why."""
        raise NotImplementedError

    def fit_score(self, X: object) -> Array:
        """Learn from `X`, which may hold anomalies, and score each item against the others."""
        return self.fit_scored(X).scores

    def scorer(self) -> Scorer[Explained]:
        """An object whose `score(items)` scores batch after batch, and explains chosen items."""
        raise NotImplementedError

    def stream_scorer(self) -> StreamScorer[Explained]:
        raise NotImplementedError

    def checker(self) -> Checker:
        """An object that takes scored batch after scored batch, and gives the verdict on all."""
        return Checker(self, len(self.normal_scores_) + len(self.suspects_))

    def check(self, X: object) -> Verdict:
        """Whether `X` as a whole is like the normal data: a record with `passed` and `changes`."""
        checker = self.checker()
        for items, batch in zip((X, ()), self.scorer().whole(X), strict=False):
            checker.add(items, batch)
        return checker.verdict()

    def anomaly_score(self, X: object) -> Array:
        """One score for each item; higher is more foreign."""
        return np.concatenate([batch.scores for batch in self.scorer().whole(X)])

    def explain(self, X: object) -> list[Explained]:
        """For each item: its score, a reason in words, and the columns or stretches to blame."""
        batches = self.scorer().whole(X)
        return [why for batch in batches for why in batch.explanations(np.arange(len(batch)))]

    def reasons(self, X: object) -> list[str]:
        """The `reason` of `explain` alone, which can be quicker."""
        batches = self.scorer().whole(X)
        return [reason for batch in batches for reason in batch.reasons(np.arange(len(batch)))]
