"""Scoring files with a model: one, a batch at a time, or many, each by a worker that reads it."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from paratope.data.sequences import Alphabet, encode
from paratope.detect.findings import Finding
from paratope.files.items import ItemFile, Reading
from paratope.files.sequences import Batch
from paratope.files.text import files_below
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, remarks
from paratope.runtime.parallel import check_jobs, parallel_imap, read_ahead
from paratope.runtime.parameters import choice
from paratope.runtime.progress import tracked

if TYPE_CHECKING:
    import polars as pl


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
    names: Sequence[Any]
    scores: Array
    is_anomalous: Array
    explained: Array
    reasons: list[str]
    findings: list[Finding]


def score_files(
    detector: Any, paths: Any, *, reasons: str = "anomalous", n_jobs: int | None = -1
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

    if not hasattr(detector, "reasons"):
        raise InputError("files are scored by a SequenceDetector or a TableDetector")
    detector._check_fitted()
    check_jobs(n_jobs)
    wanted = Wanted(choice("reasons", reasons, ("anomalous", "all", "none")))
    files = parts_in(detector, [paths] if isinstance(paths, str | PathLike) else paths)
    types: Any = {"file": str, "item": str, "score": float, "anomalous": bool, "reason": str}
    frames = [pl.DataFrame(schema=types)]
    for batch in scored_files(detector, files, Reading(), wanted, n_jobs):
        texts = pl.repeat("", len(batch.scores), eager=True).scatter(batch.explained, batch.reasons)
        columns = (batch.file, pl.Series(batch.names).cast(str), *batch[2:4], texts)
        frames.append(pl.DataFrame(dict(zip(types, columns, strict=True))))
    return pl.concat(frames)


def parts_in(model: Any, paths: Iterable[Any]) -> list[str]:
    """For a model of tables, the files of each folder, but for markers such as _SUCCESS."""
    parts = []
    for path in map(str, paths):
        if path != "-" and hasattr(model, "schema_") and Path(path).is_dir():
            found = [str(file) for file in files_below(Path(path)) if not file.name.startswith("_")]
            if not found:
                raise InputError(f"{path}: the folder has no files")
            parts += found
        else:
            parts.append(path)
    return parts


def scored_files(
    model: Any, paths: list[str], reading: Reading, wanted: Wanted, n_jobs: int | None
) -> Iterator[Scored]:
    if "-" in paths:
        raise InputError("standard input cannot be one of several files")
    if len(paths) > 1:  # the files are the parts, then
        model = copy.copy(model)
        model.n_jobs = 1
    work = partial(_scored_file, model, reading, wanted, Path.cwd())
    return chain.from_iterable(
        tracked("scoring files", parallel_imap(work, paths, n_jobs), len(paths))
    )


def _scored_file(
    model: Any, reading: Reading, wanted: Wanted, folder: Path, path: str
) -> list[Scored]:
    file = ItemFile(path if Path.cwd() == folder else folder / path, reading)
    return list(scored(model, batches_for(model, file, may_be_empty=True), wanted, path))


def scored(
    model: Any, batches: Iterable[Batch], wanted: Wanted, file: str = ""
) -> Iterator[Scored]:
    count, scorer = 0, model.scorer()
    for items, given_names, _ in batches:
        batch = scorer.score(items)
        scores = batch.scores
        numbers = range(count + 1, (count := count + len(scores)) + 1)
        names, is_anomalous = given_names or numbers, scores > model.threshold_
        explained = np.flatnonzero(
            (is_anomalous & (wanted.reasons != "none")) | (wanted.reasons == "all")
        )
        reasons = batch.reasons(explained) if len(explained) else []
        shown = np.flatnonzero(is_anomalous) if wanted.top is None else highest(scores, wanted.top)
        titles = [f"{file}:{names[index]}" if file else names[index] for index in shown.tolist()]
        findings = batch.findings(shown, titles, wanted.context)
        yield Scored(file, names, scores, is_anomalous, explained, reasons, findings)


def highest(scores: Array, count: int) -> Array:
    """Their indices, highest first, and of equal ones the earliest."""
    if not 0 < count < len(scores):
        return np.argsort(-scores[:count], kind="stable")
    among = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return among[np.argsort(-scores[among], kind="stable")[:count]]


def batches_for(model: Any, new: ItemFile, *, may_be_empty: bool = False) -> Iterator[Batch]:
    """The items of `new`, read as the model's own were. The file is open on return."""
    if hasattr(model, "schema_"):
        batches = new.rows_for(model.schema_)
    else:
        batches = sequence_batches(new, model.alphabet_, model.letters_)
    first = next(batches, None)
    if first is None and not (new.source.is_live or may_be_empty):
        raise InputError(f"{new.name}: has no items")
    batches = chain([first] if first else [], batches)
    return batches if new.source.is_standard_input or model.n_jobs == 1 else read_ahead(batches)


def sequence_batches(new: ItemFile, symbols: list[Any], letters: bool) -> Iterator[Batch]:
    alphabet, known, total = Alphabet(symbols), 0, 0

    def is_stranger() -> bool:
        if stranger := 5 * known < total:
            remarks.warning(
                "%s: only %.0f%% of its symbols occur in the normal data; is it the right file?",
                *(new.name, 100 * known / total),
            )
        return stranger

    is_settled = False
    for batch in new.sequences_for(symbols, letters):
        if not is_settled:
            values = batch.items.values[:: 1 + len(batch.items.values) // 100_000]
            known += int((encode(alphabet.code_table(batch.items), values) < len(alphabet)).sum())
            total += len(values)
            if is_settled := total >= 200:
                is_stranger()
        yield batch
    if not is_settled:
        is_stranger()
