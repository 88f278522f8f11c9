"""Scoring files with a model: one, a batch at a time, or many, each by a worker that reads it."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from paratope.detect.base import Explanation
from paratope.detect.check.verdict import Checker
from paratope.detect.findings import (
    PAGE_CONTEXT,
    TERMINAL_CONTEXT,
    Figure,
    Finding,
    Group,
    Groups,
    Names,
)
from paratope.detect.scorer import ScoredBatch
from paratope.files.items import Batch, ItemFile, Items, Reading
from paratope.files.kinds import as_detector, kind_of
from paratope.files.kinds.base import Detector
from paratope.files.text import PathLike
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, Notice, keeping_notices, remarks
from paratope.runtime.parallel import check_jobs, parallel_imap, read_ahead
from paratope.runtime.parameters import choice
from paratope.runtime.progress import tracked

if TYPE_CHECKING:
    import polars as pl

#: The items that have just been read, and the scores that have just been given. They are of the
#: same items unless the scorer holds some back, and then either may be empty.
Judged = tuple[Batch[Items], ScoredBatch[Explanation]]
Result = TypeVar("Result")

#: How many groups of findings are kept at least, and how many normal items stand in for none.
_MOST_GROUPS, STAND_INS = 1000, 5


class Wanted(NamedTuple):
    #: Whose reasons: "anomalous", "all" or "none".
    reasons: str
    #: Whether a person reads the findings on a terminal, and whether on a page.
    is_for_terminal: bool = False
    is_for_page: bool = False
    #: Whether every anomaly is shown as it comes.
    is_live: bool = False
    #: How many findings to show, with normal items if the anomalies are fewer.
    top: int | None = None
    #: Whether each item must come with cells of its row.
    has_cells: bool = False
    #: Whether the input is also checked as a whole.
    verdict: bool = False

    @property
    def most_groups(self) -> int:
        return max(_MOST_GROUPS, self.top or 0)


class Scored(NamedTuple):
    """All that is said of a batch. It does not hold the items, so it is light to send."""

    #: Empty unless there are several files.
    file: str
    names: Names
    scores: Array
    is_anomalous: Array
    explained: Array
    reasons: list[str]
    #: Parts of groups, which `Groups` joins.
    groups: Sequence[Group] = ()
    #: The most foreign of the items that are not anomalous.
    runners_up: Sequence[Finding] = ()
    #: Each anomaly of a live stream.
    alarms: Sequence[Finding] = ()
    figures: Sequence[Figure] = ()
    cells: "pl.DataFrame | None" = None
    #: At the end of a file, what has taken all of it.
    checker: Checker | None = None


def _nothing(file: str) -> Scored:
    return Scored(file, (), np.empty(0), np.empty(0, bool), np.arange(0), [])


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
        A fitted detector of tables, sequences, logs or series.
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


def map_files(
    work: Callable[[Detector, ItemFile, str], Result],
    detector: Detector,
    paths: list[str],
    reading: Reading,
    n_jobs: int | None,
) -> Iterator[Result]:
    """What workers make of each file and its path, in order. Their remarks and warnings are given
    here, in the order of the files, and each once."""
    if "-" in paths:
        raise InputError("standard input cannot be one of several files")
    if len(paths) > 1:  # the files are the parts, then
        detector = copy.copy(detector)
        detector.n_jobs = 1
    # The first file stands for all in showing that the stated columns exist.
    readings = chain([reading], repeat(replace(reading, required=())))
    on_file = partial(_on_file, work, detector, Path.cwd(), remarks.getEffectiveLevel())
    results = parallel_imap(on_file, list(zip(paths, readings, strict=False)), n_jobs)
    return tracked("scoring files", _with_notices_given(results), len(paths))


def _with_notices_given(results: Iterable[tuple[Result, list[Notice]]]) -> Iterator[Result]:
    given = set[Notice]()
    for result, notices in results:
        for notice in notices:
            if notice not in given:
                given.add(notice)
                notice.give()
        yield result


def _on_file(
    work: Callable[[Detector, ItemFile, str], Result],
    detector: Detector,
    folder: Path,
    level: int,
    part: tuple[str, Reading],
) -> tuple[Result, list[Notice]]:
    path, reading = part
    with keeping_notices(level) as notices:
        file = ItemFile(path if Path.cwd() == folder else folder / path, reading)
        return work(detector, file, path), notices


def scored_files(
    detector: Detector, paths: list[str], reading: Reading, wanted: Wanted, n_jobs: int | None
) -> Iterator[Scored]:
    work = partial(_scored_file, wanted)
    return chain.from_iterable(map_files(work, detector, paths, reading, n_jobs))


def _scored_file(wanted: Wanted, detector: Detector, file: ItemFile, path: str) -> list[Scored]:
    batches = batches_for(detector, file, may_be_empty=True)
    groups, results = Groups(wanted.most_groups), []
    for result in described_file(detector, file, batches, wanted, path):
        groups.add(result.groups)
        results.append(result._replace(groups=()))
    return results[:-1] + [last._replace(groups=groups.ordered()) for last in results[-1:]]


def described_file(
    detector: Detector,
    file: ItemFile,
    batches: Iterable[Batch[Items]],
    wanted: Wanted,
    path: str = "",
) -> Iterator[Scored]:
    """As `described`. If a verdict is wanted, one more comes last, with the checker."""
    if not wanted.verdict:
        yield from described(_ahead(detector, file, scored(detector, batches)), wanted, path)
        return
    checker = detector.checker()
    yield from described(checked(detector, file, batches, checker), wanted, path)
    yield _nothing(path)._replace(checker=checker)


def _ahead(detector: Detector, file: ItemFile, parts: Iterator[Result]) -> Iterator[Result]:
    """Reading, scoring and writing each get a thread. A stream does without, since a thread that
    waits for its next line would keep the process from ending."""
    is_stream = file.source.is_standard_input or file.source.skips_bad_lines
    return parts if is_stream or detector.n_jobs == 1 else read_ahead(parts)


def checked(
    detector: Detector, file: ItemFile, batches: Iterable[Batch[Items]], checker: Checker
) -> Iterator[Judged]:
    """As `scored`, while the checker takes each batch, and at the end the file's layout."""
    for batch, verdicts in _ahead(detector, file, scored(detector, batches)):
        checker.add(batch.items, verdicts)
        yield batch, verdicts
    checker.note(kind_of(detector).layout_changes(detector, file))


def batches_for(
    detector: Detector, new: ItemFile, *, may_be_empty: bool = False
) -> Iterator[Batch[Items]]:
    """The items of `new`, read as the detector's own were. The file is open on return."""
    batches = kind_of(detector).batches(detector, new)
    first = next(batches, None)
    if first is None and not (new.source.is_live or may_be_empty):
        raise InputError(f"{new.name}: has no items")
    return _ahead(detector, new, chain([first] if first else [], batches))


def scored(detector: Detector, batches: Iterable[Batch[Items]]) -> Iterator[Judged]:
    scorer, batch = detector.scorer(), None
    for batch in batches:
        yield batch, scorer.score(batch.items)
    if batch is not None and (rest := scorer.finish()) is not None:
        yield batch.take(np.arange(0)), rest


def named(
    judged: Iterable[Judged], count: int = 0
) -> Iterator[tuple[Names, ScoredBatch[Explanation]]]:
    """Each batch of scores that is not empty, with the names of its own items. Their numbers
    go on from `count`."""
    waiting: Names = ()
    for batch, verdicts in judged:
        names, count = batch.titles(count), count + len(batch)
        waiting = [*waiting, *names] if waiting else names
        if size := len(verdicts):
            yield waiting[:size], verdicts
            waiting = waiting[size:]


def described(judged: Iterable[Judged], wanted: Wanted, file: str = "") -> Iterator[Scored]:
    """The last may have no items, but only the findings that the end of the input brings."""
    grouper, has_groups, queue = None, False, _CellQueue()
    context = PAGE_CONTEXT if wanted.is_for_page else TERMINAL_CONTEXT
    for names, verdicts in named(queue.filled(judged) if wanted.has_cells else judged):
        scores, is_anomalous = verdicts.scores, verdicts.is_anomalous
        explained = np.flatnonzero(
            (is_anomalous & (wanted.reasons != "none")) | (wanted.reasons == "all")
        )
        reasons = verdicts.reasons(explained) if len(explained) else []
        result = Scored(file, names, scores, is_anomalous, explained, reasons)
        if wanted.is_for_terminal or wanted.is_for_page:
            grouper = grouper or verdicts.grouper(is_for_page=wanted.is_for_page)
            groups = grouper.add(verdicts, names)
            has_groups = has_groups or bool(groups)
            # A known line of a log scores 0, and is not foreign at all.
            normal = np.flatnonzero(~is_anomalous & ((scores != 0) | bool(wanted.top)))
            count = wanted.top or (0 if has_groups else STAND_INS)
            runners_up, alarms = (
                verdicts.findings(chosen, [names[i] for i in chosen.tolist()], context)
                for chosen in (
                    normal[highest(scores[normal], count)],
                    np.flatnonzero(is_anomalous & wanted.is_live),
                )
            )
            result = result._replace(groups=groups, runners_up=runners_up, alarms=alarms)
        yield _in_file(queue.added_to(result) if wanted.has_cells else result)
    if grouper:
        groups = grouper.finish()
        figures = grouper.figures() if wanted.is_for_page else []
        yield _in_file(_nothing(file)._replace(groups=groups, figures=figures))


class _CellQueue:
    """The shown cells of the items that have been read and have no score yet."""

    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []

    def filled(self, judged: Iterable[Judged]) -> Iterator[Judged]:
        for batch, verdicts in judged:
            if batch.cells is None:
                raise InputError("--show needs a table in which each row is one item")
            self._parts.append(batch.cells)
            yield batch, verdicts

    def added_to(self, result: Scored) -> Scored:
        import polars as pl

        from paratope.files.tables.shown import with_cells

        waiting = pl.concat(filter(len, self._parts), how="vertical_relaxed")
        cells, self._parts = waiting[: len(result.scores)], [waiting[len(result.scores) :]]
        return result._replace(
            groups=[
                each._replace(example=with_cells(each.example, cells)) for each in result.groups
            ],
            runners_up=[with_cells(found, cells) for found in result.runners_up],
            cells=cells,
        )


def _in_file(result: Scored) -> Scored:
    """Where there are several files, what a person reads says which is meant."""
    if not (file := result.file):
        return result

    def placed(found: Finding) -> Finding:
        return found._replace(name=f"{file}:{found.name}" if found.name else file)

    return result._replace(
        groups=[
            group._replace(
                example=placed(group.example), names=[f"{file}:{n}" for n in group.names]
            )
            for group in result.groups
        ],
        runners_up=list(map(placed, result.runners_up)),
        figures=[each._replace(heading=f"{each.heading}: {file}") for each in result.figures],
    )


def highest(scores: Array, count: int) -> Array:
    """Their indices, highest first, and of equal ones the earliest."""
    if not 0 < count < len(scores):
        return np.argsort(-scores[:count], kind="stable")
    among = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return among[np.argsort(-scores[among], kind="stable")[:count]]
