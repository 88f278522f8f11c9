"""The rows of a table as the steps of one time series, or of many."""

import re
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, cast

import numpy as np

from paratope.data.encoding import name_key
from paratope.data.frames import TEXT, Frame
from paratope.detect.check.verdict import Change
from paratope.files.items import Batch, ItemFile, Items
from paratope.files.kinds.base import Detector, Learning, Normal
from paratope.files.kinds.tables import TableKind, all_rows, recipe_for, row_batches
from paratope.runtime.errors import InputError, counted, remarks

if TYPE_CHECKING:
    import polars as pl

    from paratope.detect.series.model import SeriesModel

#: A time of day in another zone than UTC.
_ZONED_TIME = re.compile(rb"\d:\d\d:\d\d(?:[.,]\d+)? ?[-+](?!00:?00)\d\d")


class SeriesKind(TableKind):
    advice = "; if the order of the rows means nothing, see --as table"

    def recognises(self, file: ItemFile) -> bool:
        from paratope.detect.series.layout import is_series

        reading = file.reading
        if reading.form or reading.time:
            return reading.form in ("series", None)
        rows = all_rows(file, keeps_words=file.is_ranked).items
        return is_series(Frame(rows), *_columns_named(file))

    def normal(self, file: ItemFile, learning: Learning) -> Normal:
        from paratope.detect.series.model import SeriesModel

        if learning.repertoire:
            raise InputError(f"-n, -r and --rule apply to sequences, but {file.name} is a series")
        batch = replace(all_rows(file, keeps_words=learning.is_ranked), names=None)
        is_stated = file.reading.form or file.reading.time
        why = "" if is_stated else ", since they follow from one another"
        size = counted(len(batch), "row")
        remarks.info(
            "%s: read %s as a time series%s (--as table changes that)", file.name, size, why
        )
        if learning.is_ranked:
            _remark_on_zone(file, batch.items)
        id, ignore = _columns_named(file)
        detector = SeriesModel(
            time=file.table().find(file.reading.time) if file.reading.time else None,
            id=id,
            ignore=ignore,
            keep=list(map(file.table().find, learning.keep)),
            **learning.common,  # type: ignore[arg-type]
            **learning.series,  # type: ignore[arg-type]
        )
        return Normal(batch, detector, lambda: _recipe(detector, file))

    def batches(self, detector: Detector, file: ItemFile) -> Iterator[Batch[Items]]:
        """A file that is no stream is read whole first, since its rows may be in any order."""
        from paratope.detect.series.model import spans_of

        model = cast("SeriesModel", detector)
        # The id of a series is read as any column is, and names no row.
        file.reading = replace(file.reading, id=None, may_lack_columns=False)
        batches = row_batches(model, file, keeps_words=True)
        if file.source.is_live or file.source.skips_bad_lines:
            for first in islice(batches, 1):
                _remark_on_zone(file, first.items)
                yield first
            yield from batches
        elif parts := list(batches):
            whole = _joined(parts)
            _remark_on_zone(file, whole.items)
            for span in spans_of(model, Frame(whole.items)):
                yield Batch(
                    whole.items[span],
                    whole.lines[span],
                    labels=whole.labels and whole.labels[span],
                    cells=None if whole.cells is None else whole.cells[span],
                )

    def keys(self, items: Items) -> list[Hashable]:
        raise InputError(
            "the anomalous steps of a series cannot be listed apart from it; use --labels, or "
            "--as table"
        )

    def check_unused(self, detector: Detector, columns: Collection[str]) -> None:
        ids = set(map(name_key, cast("SeriesModel", detector).ids_))
        super().check_unused(detector, [name for name in columns if name_key(name) not in ids])

    def layout_changes(self, detector: Detector, file: ItemFile) -> list[Change]:
        return []

    def left_out(self, detector: Detector) -> dict[str, str]:
        return cast("SeriesModel", detector).left_out_


def _columns_named(file: ItemFile) -> tuple[str | None, list[str]]:
    """The column that --id names, and the others that are no channels."""
    id = next(iter(file.table().present([file.reading.id])), None)
    return id, [name for name in file.extras if name != id]


def _remark_on_zone(file: ItemFile, rows: "pl.DataFrame") -> None:
    is_typed = any(getattr(dtype, "time_zone", None) for dtype in rows.dtypes)
    if is_typed or _ZONED_TIME.search(file.source.head):
        remarks.info("%s: its times have a zone, and the results show them in UTC", file.name)


def _recipe(model: "SeriesModel", file: ItemFile) -> dict[str, object]:
    """Names of series are text, even if they are digits."""
    recipe = recipe_for(model, file)
    kinds = cast(dict[str, str], recipe["kinds"]) | dict.fromkeys(model.ids_, TEXT)
    return recipe | {"kinds": kinds}


def _joined(parts: "list[Batch[pl.DataFrame]]") -> "Batch[pl.DataFrame]":
    import polars as pl

    from paratope.files.tables.rows import as_text

    frames = [part.items for part in parts]
    # A stray word turns a column into text in its own batch alone.
    types = {name: {frame.schema[name] for frame in frames} for name in frames[0].columns}
    mixed = [name for name, own in types.items() if len(own) > 1 and pl.String in own]
    frames = [f.with_columns(as_text(f[name]).alias(name) for name in mixed) for f in frames]
    cells = [part.cells for part in parts if part.cells is not None]
    return Batch(
        pl.concat(frames, how="vertical_relaxed"),
        np.concatenate([part.lines for part in parts]),
        labels=parts[0].labels and list(chain.from_iterable(part.labels or () for part in parts)),
        cells=pl.concat(cells, how="vertical_relaxed") if cells else None,
    )
