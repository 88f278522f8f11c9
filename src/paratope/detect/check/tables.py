"""Checks a whole table against the baseline of the normal one."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Self

import numpy as np

from paratope.data.encoding import (
    BOOLEAN,
    LEAST_IN_CLEAR,
    MIXED,
    UNSEEN,
    Column,
    Schema,
    indexed,
    name_key,
    name_words,
)
from paratope.data.frames import NUMBER, TEXT, Cells, Frame
from paratope.data.vocabulary import hashes_of
from paratope.detect.base import Detector, Explanation
from paratope.detect.check.baseline import (
    FIRST_CATEGORY,
    MISSING,
    UNKNOWN,
    TableBaseline,
    counts_of,
)
from paratope.detect.check.categories import Newcomers, listed, vanished_and_moved
from paratope.detect.check.numbers import Comparison, figure
from paratope.detect.check.sample import REPEATED, Sample
from paratope.detect.check.shares import DOUBT, Share, differs
from paratope.detect.check.verdict import Change, Checker, Verdict, share_change
from paratope.detect.scorer import ScoredBatch, Scorer
from paratope.detect.tables.recurring import row_hashes
from paratope.runtime.arrays import Array
from paratope.runtime.parallel import chunks

GONE = "column gone"
_DATE_PARTS = {"day", "weekday", "dayofweek", "dow", "weekend", "week", "month", "quarter"}
_CELLS_AT_ONCE = 1 << 20


def layout_changes(
    schema: Schema, left_out: Collection[str], names: Sequence[str], ignored: Collection[str] = ()
) -> list[Change]:
    """The columns that a table of these `names` has lost or gained, other than ignored ones."""
    if not (names and schema.names):
        return []
    present, known = set(map(name_key, names)), set(map(name_key, (*schema.names, *ignored)))
    wanted = dict.fromkeys([*(column.name for column in schema.columns), *left_out])
    gone = [name for name in wanted if name_key(name) not in present]
    added = [name for name in names if name_key(name) not in known]
    return [
        *(Change(GONE, name, None, None, f"the column {name} is gone") for name in gone),
        *(Change("column added", name, None, None, f"the column {name} is new") for name in added),
    ]


def table_verdict(
    checker: "TableChecker", scorer: Scorer[Explanation], frame: Frame, left_out: Collection[str]
) -> Verdict:
    """A column that the frame lacks is a change, unless it lacks them all."""
    changes = layout_changes(checker.schema, left_out, frame.names or ())
    checker.note(changes)
    in_use = {column.name for column in checker.schema.columns}
    gone = in_use & {change.subject for change in changes if change.kind == GONE}
    if gone and gone != in_use:
        frame = frame.with_empty_columns(sorted(gone))
    if frame.rows:
        checker.add(frame, scorer.score(frame))
    return checker.verdict()


class TableChecker(Checker):
    def __init__(self, detector: Detector, schema: Schema, baseline: TableBaseline) -> None:
        super().__init__(detector, baseline.rows)
        self.schema, self._baseline = schema, baseline.without_rows()
        self._counts = [np.zeros_like(column.counts) for column in baseline.columns]
        self._newcomers = [Newcomers() for _ in schema.columns]
        self._sample = Sample(len(schema.columns))

    def add(self, items: object, scored: ScoredBatch[Explanation]) -> None:
        super().add(items, scored)
        frame, columns = items if isinstance(items, Frame) else Frame(items), self.schema.columns
        positions = self.schema.locate(frame)
        spans = chunks(frame.rows, max(_CELLS_AT_ONCE // len(columns), 2048)) if frame.rows else []
        for part in (frame[span] if len(spans) > 1 else frame for span in spans):
            matrix = np.empty((len(columns), part.rows))
            for index, position in enumerate(positions):
                matrix[index] = _encoded(
                    columns[index], part.cells(position), self._newcomers[index]
                )
                self._counts[index] += counts_of(columns[index], matrix[index])
            self._sample.add(matrix, row_hashes(matrix))

    def merge(self, other: Self) -> None:
        super().merge(other)
        self._sample.merge(other._sample)
        for index, newcomers in enumerate(other._newcomers):
            self._counts[index] += other._counts[index]
            self._newcomers[index].add(newcomers.counts)

    def _changes(self) -> list[Change]:
        gone = {change.subject for change in self._noted if change.kind == GONE}
        kept = [i for i, column in enumerate(self.schema.columns) if column.name not in gone]
        has_lost_column = any(  # which may be all that told rows apart
            new[MISSING] == self.items and normal.counts[MISSING] < self._baseline.rows / 2
            for normal, new in zip(self._baseline.columns, self._counts, strict=True)
        )
        repeats = [] if has_lost_column else self._baseline.repeats.changes(self._sample, "row")
        # A repeated row would shift every column, so they are judged without it.
        is_swamped = any(change.kind == REPEATED for change in repeats)
        if is_swamped and self._baseline.repeats.has_common_item:  # which row it is, is not known
            return repeats + super()._changes()
        matrix, changes = self._sample.cells(with_commonest=not is_swamped), list[Change]()
        for index in kept:
            counts, rows = self._counts[index], self.items
            if is_swamped:
                counts, rows = counts_of(self.schema.columns[index], matrix[index]), matrix.shape[1]
            changes += self._column_changes(index, counts, rows, matrix[index])
        return changes + repeats + super()._changes()

    def _column_changes(
        self, index: int, counts: Array, rows: int, cells: Array
    ) -> Iterator[Change]:
        column, normal = self.schema.columns[index], self._baseline.columns[index]
        name, doubt = column.name, DOUBT / len(self.schema.columns)
        old, new = Share(normal.counts[MISSING], self._baseline.rows), Share(counts[MISSING], rows)
        is_amounts = column.form == MIXED and column.kind != TEXT  # its twin has the gaps
        if not is_amounts and differs(old, new, doubt):
            yield share_change("missing", name, old, new, f"{name} is missing in {new} of the rows")
        # Other shares are of the cells that are there.
        old, new = (Share(0, each.whole - float(each.part)) for each in (old, new))
        if not (old.whole and new.whole):
            return
        # A new category is about as likely as all that occurred once together (Good 1953).
        old = old._replace(part=(normal.counts[FIRST_CATEGORY:] == 1).sum())
        new = new._replace(part=counts[UNKNOWN])
        if has_newcomers := new.value > old.value and differs(old, new, doubt):
            kind, what = ("new", "new values") if column.kind == TEXT else ("words", "words")
            words = f"{name} has {what} ({self._newcomers[index]}) in {new} of its cells"
            yield share_change(kind, name, old, new, words)
        is_one_stretch = rows <= 2 * normal.run and (cells == cells[0]).all()
        if is_one_stretch or _is_part_of_date(column, normal.numbers.points):
            return  # the file of one day has one weekday, and perhaps one shift or one batch
        if column.kind == TEXT:
            old, new = (
                old._replace(part=normal.counts[FIRST_CATEGORY:]),
                new._replace(part=counts[FIRST_CATEGORY:]),
            )
            yield from _category_changes(column, old, new, doubt, is_explained=bool(has_newcomers))
        elif column.kind == NUMBER:
            weights = 1 / normal.inertia, min(rows / normal.inertia / len(cells), 1)
            comparison = Comparison(normal.numbers, cells[np.isfinite(cells)], weights)
            yield from comparison.changes(name, doubt, _wording(column))


def _is_part_of_date(column: Column, points: Array) -> bool:
    words = name_words(column.name)
    is_named = bool(_DATE_PARTS.intersection(words[-1:])) and "per" not in words
    return is_named and points[0] >= 0 and points[-1] <= 366


def _encoded(column: Column, cells: Cells, newcomers: Newcomers) -> Array:
    """As `counts_of` takes them. Each unknown category has a code of its own."""
    cells = indexed(cells) if column.kind == TEXT else cells
    values, is_stray = column.encode(cells)
    if cells.distinct is None:
        return values
    is_unknown = values == UNSEEN if column.kind == TEXT else is_stray
    places, inverse, counts = np.unique(
        cells.values[is_unknown], return_inverse=True, return_counts=True
    )
    names = [column.text_of(cells.distinct[place]) or "" for place in places.tolist()]
    found = Counter[str]()
    for name, count in zip(names, counts.tolist(), strict=True):
        found[name] += count
    newcomers.add(found)
    values[is_unknown] = UNSEEN - hashes_of(names)[inverse] if column.kind == TEXT else np.inf
    return values


def _category_changes(
    column: Column, old: Share, new: Share, doubt: float, *, is_explained: bool
) -> Iterator[Change]:
    """Where values come or go, the shares of the others move too, which is not told."""
    name, before, after = column.name, np.asarray(old.part), np.asarray(new.part)

    def shares(codes: list[int]) -> tuple[Share, Share]:
        return Share(before[codes].sum(), old.whole), Share(after[codes].sum(), new.whole)

    def in_words(codes: list[int]) -> str:
        names = [column.categories[code] for code in codes if before[code] >= LEAST_IN_CLEAR]
        return listed(names) or "a value that was rare"

    vanished, moved = vanished_and_moved(old, new, doubt)
    if vanished:
        words = f"{name} has lost {in_words(vanished)}: 0% of its cells"
        yield share_change("vanished", name, *shares(vanished), words)
    elif moved and not is_explained:
        old, new = shares(moved[:1])
        words = f"{name} is {in_words(moved[:1])} in {new} of its cells"
        yield share_change("share", name, old, new, words)


def _wording(column: Column) -> Callable[[float], str]:
    if column.form != BOOLEAN:
        return figure
    return lambda value: str(column.decode(value)).lower()
