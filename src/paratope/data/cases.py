"""The cases of an event log: sequences of activities, with when and by whom each was done."""

from dataclasses import dataclass
from itertools import pairwise

from paratope.data.sequences import Sequences
from paratope.runtime.arrays import Array, joined_ranges


@dataclass(frozen=True, eq=False)
class Cases(Sequences):
    """Each array has an entry for each of the `values`, and is None if the log does not say."""

    #: When the event ended, and when it began: in seconds since 1970, or NaN.
    times: Array | None = None
    starts: Array | None = None
    #: Indices into `resource_names`, or -1.
    resources: Array | None = None
    resource_names: tuple[str, ...] = ()

    def take(self, indices: Array) -> "Cases":
        plain = super().take(indices)
        events = joined_ranges(self.offsets[indices], plain.lengths)
        times, starts, resources = (
            None if each is None else each[events]
            for each in (self.times, self.starts, self.resources)
        )
        return Cases(
            plain.values, plain.offsets, self.tokens, times, starts, resources, self.resource_names
        )

    def __getitem__(self, indices: Array) -> "Cases":
        return self.take(indices)

    def details(self) -> list[tuple[object, ...]]:
        """For each case, a value that only cases with the same times and resources share."""
        columns = [list(map(repr, t.tolist())) for t in (self.times, self.starts) if t is not None]
        if self.resources is not None:
            names = (*self.resource_names, "")
            columns.append([names[code] for code in self.resources.tolist()])
        events, ends = list(zip(*columns, strict=True)), self.offsets.tolist()
        return [tuple(events[start:stop]) for start, stop in pairwise(ends)]
