"""The verdict on whole files, in one pass and constant memory."""

from collections import deque

from paratope.detect.check.verdict import Checker, Verdict
from paratope.files.items import ItemFile, Reading
from paratope.files.kinds.base import Detector
from paratope.files.scoring import batches_for, checked, map_files


def verdict_on(
    detector: Detector, paths: list[str], reading: Reading, n_jobs: int | None
) -> Verdict:
    """Several files are parts of one input."""
    if len(paths) == 1:
        return _checker_of(detector, ItemFile(paths[0], reading)).verdict()
    checker = detector.checker()
    for part in map_files(_checker_of, detector, paths, reading, n_jobs):
        checker.merge(part)
    return checker.verdict()


def _checker_of(detector: Detector, file: ItemFile, path: str = "") -> Checker:
    checker = detector.checker()
    deque(checked(detector, file, batches_for(detector, file, may_be_empty=True), checker), 0)
    return checker
