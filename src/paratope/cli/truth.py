"""What `paratope evaluate` is told about the items of NEW: labels, or known anomalies."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np

from paratope.cli.options import EvaluateOptions
from paratope.cli.reading import after
from paratope.files.items import Batch, Held, ItemFile, Reading
from paratope.files.kinds.base import Kind
from paratope.files.labels import anomalies_in, read_labels
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, remarks


def new_file(normal: ItemFile, options: EvaluateOptions) -> ItemFile:
    """A name that is no column of labels may be a mistyped file of them, which `Truth` says."""
    reading = after(normal)
    required = [name for name in reading.required if name != reading.labels]
    return ItemFile(options.new, replace(reading, required=required))


class Truth:
    """What is known about the items of NEW."""

    def __init__(self, options: EvaluateOptions, reading: Reading, kind: Kind) -> None:
        self._options, self._reading, self._kind, self._count = options, reading, kind, 0
        self._names, self._labels, self._keys = list[str](), list[str](), list[Hashable]()

    def noting(self, batch: Batch[Held]) -> Batch[Held]:
        if (column := self._reading.labels) and len(batch) and not batch.labels:
            raise InputError(f"there is no file {column!r}, and NEW has no such column")
        self._names += batch.names or []
        self._labels += batch.labels or []
        self._keys += self._kind.keys(batch.items) if self._options.anomalies else []
        self._count += len(batch)
        return batch

    def settled(
        self, batches_of: Callable[[ItemFile], Iterable[Batch[Held]]]
    ) -> tuple[Array, list[Batch[Held]]]:
        """For each item whether it is a known anomaly; and the known ones that were not noted,
        which come after those."""
        options, count, keys, labels = self._options, self._count, self._keys, self._labels
        if not count:
            raise InputError("NEW has no items")
        if options.anomalies:
            known = list(batches_of(ItemFile(options.anomalies, self._reading)))
            distinct = {key for batch in known for key in self._kind.keys(batch.items)}
            if distinct <= set(keys):
                remarks.info("all known anomalies are in NEW, so they mark its items")
                return np.array([key in distinct for key in keys]), []
            return np.arange(count + sum(map(len, known))) >= count, known
        if options.labels and not self._reading.labels:
            labels = list(read_labels(options.labels, count, self._names or None, options.encoding))
        return anomalies_in(labels, options.normal_label or ()), []
