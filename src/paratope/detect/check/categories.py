"""Categories and symbols that are new, have vanished, or have changed their share."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from paratope.detect.check.shares import Share, differs, effect
from paratope.runtime.errors import shortened

_MOST_NAMED, _MOST_KEPT, _LONGEST = 3, 1000, 40


def quoted(name: object) -> str:
    return f"'{shortened(str(name), _LONGEST)}'"


def listed(names: Sequence[object]) -> str:
    more = " and more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(quoted, names[:_MOST_NAMED])) + more


class Newcomers:
    """Counts the commonest of the names that normal data lacks."""

    def __init__(self) -> None:
        self.counts = Counter[str]()

    def add(self, counts: Mapping[str, int]) -> None:
        self.counts.update(counts)
        if len(self.counts) > 2 * _MOST_KEPT:
            self.counts = Counter(dict(self.counts.most_common(_MOST_KEPT)))

    @property
    def commonest(self) -> list[str]:
        return sorted(self.counts, key=lambda name: (-self.counts[name], name))

    def __str__(self) -> str:
        return listed(self.commonest)


def vanished_and_moved(normal: Share, new: Share, doubt: float) -> tuple[list[int], list[int]]:
    """Of as many shares as there are categories: those that are gone, the commonest first, and the
    others that differ, the most changed first."""
    old, now = np.asarray(normal.part), np.asarray(new.part)
    # What is rare on both sides cannot matter, so it is not compared and uses up no doubt.
    common = np.flatnonzero(np.maximum(normal.value, new.value) >= 0.02)
    normal, new = Share(old[common], normal.whole), Share(now[common], new.whole)
    order = np.argsort(-effect(normal, new), kind="stable")
    changed = common[order[differs(normal, new, doubt / max(len(common), 1))[order]]]
    return changed[now[changed] == 0].tolist(), changed[now[changed] > 0].tolist()
