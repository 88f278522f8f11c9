"""From the scored batches of one input to groups of findings."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from paratope.detect.base import Explanation
from paratope.detect.findings import MOST_NAMED, Figure, Finding, Group, Names
from paratope.runtime.arrays import Array

if TYPE_CHECKING:
    from paratope.detect.scorer import ScoredBatch

Taken = TypeVar("Taken", bound="ScoredBatch[Explanation]", contravariant=True)

#: Explaining is slow beside scoring. Past so many anomalies, a batch has only a few explained: a
#: third of them are its highest, and the others a sample of the rest.
_MOST_EXPLAINED, _FEW = 1000, 60
_MOST_EXAMPLES = 1000
#: Quoted text, or else a number with any words that give it as a place or as a further count.
_QUOTE_OR_NUMBER = re.compile(
    r"('.*?'(?!\w))|, and [\d,]+ more|(?: at )?(?<!\w)-?\d(?:[\d,.e+-]*\d)?"
)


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
        #: The best so far of each key, which spares making a worse one.
        self._examples: dict[Hashable, Finding] = {}

    def add(self, batch: "ScoredBatch[Explanation]", names: Names) -> list[Group]:
        anomalies = np.flatnonzero(batch.is_anomalous)
        if not len(anomalies):
            return []
        chosen, weights = self._chosen(
            anomalies[np.argsort(-batch.scores[anomalies], kind="stable")]
        )
        likenesses, by_key = batch.likenesses(chosen), dict[Hashable, list[int]]()
        for member, likeness in enumerate(likenesses):
            by_key.setdefault(likeness.key, []).append(member)
        best = {key: int(chosen[members[0]]) for key, members in by_key.items()}
        examples, groups = self._best_examples(batch, names, best), []
        for key, members in by_key.items():
            values = dict.fromkeys(filter(None, (likenesses[m].value for m in members)))
            named = chosen[members[:MOST_NAMED]]
            group = Group(
                key,
                likenesses[members[0]].title,
                int(weights[members].sum()),
                examples[key],
                (examples[key].score,),
                [str(names[index]) for index in named.tolist()],
                list(values)[: MOST_NAMED + 1],
                is_exact=len(chosen) == len(anomalies),
                scores=batch.scores[named].tolist(),
                lowest_score=float(batch.scores[chosen[members[-1]]]),
            )
            groups.append(group)
        return groups

    def _chosen(self, ranked: Array) -> tuple[Array, Array]:
        """Those to explain, the highest first, and how many anomalies each stands for."""
        room = max(self._allowance, _FEW)
        self._allowance -= min(len(ranked), room)
        if len(ranked) <= room:
            return ranked, np.ones(len(ranked), int)
        # One is drawn from each band of scores. A fixed step could keep time with the file's order.
        top = room // 3
        edges = np.r_[:top, np.linspace(top, len(ranked), room - top + 1).astype(int)]
        return ranked[np.random.default_rng(0).integers(edges[:-1], edges[1:])], np.diff(edges)

    def _best_examples(
        self, batch: "ScoredBatch[Explanation]", names: Names, best: dict[Hashable, int]
    ) -> dict[Hashable, Finding]:
        known = self._examples
        new = {k: i for k, i in best.items() if k not in known or batch.scores[i] > known[k].score}
        indices = np.array(list(new.values()), int)
        found = batch.findings(indices, [names[i] for i in new.values()], self._context)
        examples = known | dict(zip(new, found, strict=True))
        for key in new:
            if key in known or len(known) < _MOST_EXAMPLES:
                known[key] = examples[key]._replace(place=None)
        return examples
