"""From the scored batches of one input to groups of findings."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from paratope.detect.base import Explanation
from paratope.detect.findings import MOST_NAMED, Figure, Group, Names
from paratope.runtime.arrays import Array

if TYPE_CHECKING:
    from paratope.detect.scorer import ScoredBatch

Taken = TypeVar("Taken", bound="ScoredBatch[Explanation]", contravariant=True)

#: Explaining is slow beside scoring. Past so many anomalies, a batch has only its highest and a
#: sample of the rest explained, each this many.
_MOST_EXPLAINED, _SAMPLE = 2000, 50
#: Quoted text, or else a number with any word that gives it as a place.
_QUOTE_OR_NUMBER = re.compile(r"('.*?'(?!\w))|(?: at )?(?<!\w)-?\d(?:[\d,.e+-]*\d)?")


def gist(reason: str) -> str:
    """Its first clause, without the numbers that differ among items with one cause."""
    return _QUOTE_OR_NUMBER.sub(r"\1", reason.partition("; ")[0])


class Grouper(ABC, Generic[Taken]):
    """Sees every scored batch of one input, in order. Its memory must not grow with the input."""

    @abstractmethod
    def add(self, batch: Taken, names: Names) -> list[Group]:
        """The groups, or parts of groups, that are ready. The rest may wait for a later call."""

    def finish(self) -> list[Group]:
        """What is left at the end of the input."""
        return []

    def figures(self) -> list[Figure]:
        """Pictures of the whole input, for a report. It is called last."""
        return []


class LikenessGrouper(Grouper["ScoredBatch[Explanation]"]):
    """Groups the anomalies of equal `likeness`. The example is the most foreign of them."""

    def __init__(self, context: int) -> None:
        self._context, self._allowance = context, _MOST_EXPLAINED

    def add(self, batch: "ScoredBatch[Explanation]", names: Names) -> list[Group]:
        chosen, weights = self._chosen(batch.scores, np.flatnonzero(batch.is_anomalous))
        if not len(chosen):
            return []
        likenesses, by_key = batch.likenesses(chosen), dict[Hashable, list[int]]()
        for member, likeness in enumerate(likenesses):
            by_key.setdefault(likeness.key, []).append(member)
        scores = batch.scores[chosen]
        best = [int(chosen[members[scores[members].argmax()]]) for members in by_key.values()]
        examples = batch.findings(np.array(best), [names[i] for i in best], self._context)
        groups = []
        for (key, members), example in zip(by_key.items(), examples, strict=True):
            values = dict.fromkeys(filter(None, (likenesses[m].value for m in members)))
            group = Group(
                key,
                likenesses[members[0]].title,
                int(weights[members].sum()),
                example,
                (example.score,),
                [str(names[index]) for index in chosen[members[:MOST_NAMED]].tolist()],
                list(values)[: MOST_NAMED + 1],
                is_exact=bool((weights == 1).all()),
            )
            groups.append(group)
        return groups

    def _chosen(self, scores: Array, anomalies: Array) -> tuple[Array, Array]:
        """Those to explain, in their order, and how many anomalies each stands for."""
        half = max(self._allowance // 2, _SAMPLE)
        self._allowance -= min(len(anomalies), 2 * half)
        if len(anomalies) <= 2 * half:
            return anomalies, np.ones(len(anomalies), int)
        ranked = anomalies[np.argsort(-scores[anomalies], kind="stable")]
        # One is drawn from each band of scores. A fixed step could keep time with the file's order.
        edges = np.r_[:half, np.linspace(half, len(ranked), half + 1).astype(int)]
        chosen = ranked[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
        order = np.argsort(chosen)
        return chosen[order], np.diff(edges)[order]
