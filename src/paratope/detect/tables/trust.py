"""How far the rows that are learnt are taken to be normal, in each of the detector's three uses."""

from typing import NamedTuple

import numpy as np

from paratope.detect.evidence import KNEE
from paratope.detect.tables.scoring import MINORITY_VIEWS, VIEWS
from paratope.runtime.arrays import Array


class Trust(NamedTuple):
    has_suspects: bool = True
    #: Whether later rows may be less like these than these are like their neighbours in the file.
    has_order: bool = True
    #: Whether a cluster that is tight or large is self, wherever it lies.
    has_clusters: bool = True
    #: The share of the rows that the copies of one must reach for it to be self.
    least_share: float = 0.0
    most_folds: int = 5
    #: The weights of these views, where others have 1.
    isolation: float = 0.5
    remoteness: float = 0.5
    regression: float = 0.5
    #: For the views that only say how small a minority a row is in; see `Evidence`. A minority that
    #: has been learnt is normal, and must not use up the alarms and blind the other views.
    minority_knee: float = 2.0

    def weights(self) -> Array:
        return np.array([getattr(self, view, 1.0) for view in VIEWS])

    def knees(self) -> Array:
        return np.array([self.minority_knee if view in MINORITY_VIEWS else KNEE for view in VIEWS])


NORMAL = Trust()
#: One file. Its anomalies may be many and alike, and vouch for each other to their neighbours.
UNKNOWN = Trust(
    has_order=False,
    has_clusters=False,
    least_share=0.01,
    isolation=0.1,
    remoteness=2.0,
    minority_knee=KNEE,
)
#: A monitor's lesson, which must be quick.
PROVEN = Trust(has_suspects=False, has_order=False, most_folds=3, isolation=1.0)
