"""Scoring files with a model: one, a batch at a time, or many, each by a worker that reads it."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from paratope.detect.base import Explanation
from paratope.detect.findings import Finding
from paratope.detect.scorer import ScoredBatch
from paratope.files.items import Batch, ItemFile, Items, Reading
from paratope.files.kinds import as_detector, kind_of
from paratope.files.kinds.base import Detector
from paratope.files.text import PathLike
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import check_jobs, parallel_imap, read_ahead
from paratope.runtime.parameters import choice
from paratope.runtime.progress import tracked

if TYPE_CHECKING:
    import polars as pl

#: Items, and what a detector has made of them.
Judged = tuple[Batch[Items], ScoredBatch[Explanation]]


class Wanted(NamedTuple):
    #: Whose reasons: "anomalous", "all" or "none".
    reasons: str
    #: How many of each batch to give as findings, or None for its anomalies; and their context.
    top: int | None = 0
    context: int = 3


class Scored(NamedTuple):
    """All that is said of a batch. It does not hold the items, so it is light to send."""

    #: Empty unless there are several files.
    file: str
    names: Sequence[str | int]
    scores: Array
    is_anomalous: Array
    explained: Array
    reasons: list[str]
    findings: list[Finding]


def score_files(
    detector: Detector,
    paths: PathLike | Iterable[PathLike],
    *,
    reasons: str = "anomalous",
    n_jobs: int | None = -1,
) -> "pl.DataFrame":
    """Score every item of many files, as `paratope detect` does.

    Each worker reads its own files. Under joblib's Dask backend they run on the cluster, which must
    see the same paths, and each gets the model once.

    Parameters
    ----------
    detector
        A fitted `TableDetector` or `SequenceDetector`.
    paths
        One or many. For a `TableDetector`, a folder is a partitioned data set: all files below it.
    reasons
        Which items get one: ``"anomalous"``, ``"all"`` or ``"none"``.

    Returns
    -------
    polars.DataFrame
        With the columns `file`, `item`, `score`, `anomalous` and `reason`, in the order of `paths`.
    """
    import polars as pl

    as_detector(detector, "what scores files").scorer()  # which refuses one that is not fitted
    check_jobs(n_jobs)
    wanted = Wanted(choice("reasons", reasons, ("anomalous", "all", "none")))
    files = parts_in(detector, [paths] if isinstance(paths, str | os.PathLike) else paths)
    types: dict[str, type] = {
        "file": str,
        "item": str,
        "score": float,
        "anomalous": bool,
        "reason": str,
    }
    frames = [pl.DataFrame(schema=types)]
    for batch in scored_files(detector, files, Reading(), wanted, n_jobs):
        texts = pl.repeat("", len(batch.scores), eager=True).scatter(batch.explained, batch.reasons)
        columns = (batch.file, pl.Series(batch.names).cast(str), *batch[2:4], texts)
        frames.append(pl.DataFrame(dict(zip(types, columns, strict=True))))
    return pl.concat(frames)


def parts_in(detector: Detector, paths: Iterable[PathLike]) -> list[str]:
    return [part for path in paths for part in kind_of(detector).parts(str(path))]


def scored_files(
    detector: Detector, paths: list[str], reading: Reading, wanted: Wanted, n_jobs: int | None
) -> Iterator[Scored]:
    if "-" in paths:
        raise InputError("standard input cannot be one of several files")
    if len(paths) > 1:  # the files are the parts, then
        detector = copy.copy(detector)
        detector.n_jobs = 1
    # The first file stands for all in showing that the stated columns exist.
    readings = chain([reading], repeat(replace(reading, required=())))
    work = partial(_scored_file, detector, wanted, Path.cwd())
    results = parallel_imap(work, list(zip(paths, readings, strict=False)), n_jobs)
    return chain.from_iterable(tracked("scoring files", results, len(paths)))


def _scored_file(
    detector: Detector, wanted: Wanted, folder: Path, part: tuple[str, Reading]
) -> list[Scored]:
    path, reading = part
    file = ItemFile(path if Path.cwd() == folder else folder / path, reading)
    batches = batches_for(detector, file, may_be_empty=True)
    return list(described(scored(detector, batches), wanted, path))


def batches_for(
    detector: Detector, new: ItemFile, *, may_be_empty: bool = False
) -> Iterator[Batch[Items]]:
    """The items of `new`, read as the detector's own were. The file is open on return."""
    batches = kind_of(detector).batches(detector, new)
    first = next(batches, None)
    if first is None and not (new.source.is_live or may_be_empty):
        raise InputError(f"{new.name}: has no items")
    batches = chain([first] if first else [], batches)
    is_stream = new.source.is_standard_input or new.source.skips_bad_lines
    return batches if is_stream or detector.n_jobs == 1 else read_ahead(batches)


def scored(detector: Detector, batches: Iterable[Batch[Items]]) -> Iterator[Judged]:
    scorer = detector.scorer()
    return ((batch, scorer.score(batch.items)) for batch in batches)


def described(judged: Iterable[Judged], wanted: Wanted, file: str = "") -> Iterator[Scored]:
    count = 0
    for batch, verdicts in judged:
        scores, is_anomalous = verdicts.scores, verdicts.is_anomalous
        numbers = range(count + 1, (count := count + len(scores)) + 1)
        names: Sequence[str | int] = batch.names or numbers
        explained = np.flatnonzero(
            (is_anomalous & (wanted.reasons != "none")) | (wanted.reasons == "all")
        )
        reasons = verdicts.reasons(explained) if len(explained) else []
        shown = np.flatnonzero(is_anomalous) if wanted.top is None else highest(scores, wanted.top)
        titles = [f"{file}:{names[index]}" if file else names[index] for index in shown.tolist()]
        findings = verdicts.findings(shown, titles, wanted.context)
        yield Scored(file, names, scores, is_anomalous, explained, reasons, findings)


def highest(scores: Array, count: int) -> Array:
    """Their indices, highest first, and of equal ones the earliest."""
    if not 0 < count < len(scores):
        return np.argsort(-scores[:count], kind="stable")
    among = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return among[np.argsort(-scores[among], kind="stable")[:count]]
