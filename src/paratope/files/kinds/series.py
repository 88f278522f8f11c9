"""The rows of a table as the steps of one time series, or of many."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from itertools import chain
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
        remarks.info(
            "%s: read %s as a time series%s (--as table overrides)",
            *(file.name, counted(len(batch), "row")),
            ""
            if file.reading.form or file.reading.time
            else ", since they follow from one another",
        )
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
        """A file that is no stream is one batch, since its rows may be in any order."""
        import polars as pl

        model = cast("SeriesModel", detector)
        # The id of a series is read as any column is, and names no row.
        file.reading = replace(file.reading, id=None, may_lack_columns=False)
        batches = row_batches(model, file, keeps_words=True)
        is_stream = file.source.is_live or file.source.skips_bad_lines
        if is_stream or len(parts := list(batches)) < 2:
            yield from batches if is_stream else parts
            return
        labels = parts[0].labels and list(chain.from_iterable(part.labels or () for part in parts))
        cells = [part.cells for part in parts if part.cells is not None]
        yield Batch(
            _joined([part.items for part in parts]),
            np.concatenate([part.lines for part in parts]),
            labels=labels,
            cells=pl.concat(cells, how="vertical_relaxed") if cells else None,
        )

    def keys(self, items: Items) -> list[Hashable]:
        raise InputError(
            "the anomalous steps of a series cannot be listed apart from it; use --labels, or "
            "--as table"
        )

    def check_unused(self, detector: Detector, columns: Collection[str]) -> None:
        own = name_key(cast("SeriesModel", detector).id_ or "")
        super().check_unused(detector, [name for name in columns if name_key(name) != own])

    def layout_changes(self, detector: Detector, file: ItemFile) -> list[Change]:
        return []

    def left_out(self, detector: Detector) -> dict[str, str]:
        return cast("SeriesModel", detector).left_out_


def _columns_named(file: ItemFile) -> tuple[str | None, list[str]]:
    """The column that --id names, and the others that are no channels."""
    id = next(iter(file.table().present([file.reading.id])), None)
    return id, [name for name in file.extras if name != id]


def _recipe(model: "SeriesModel", file: ItemFile) -> dict[str, object]:
    """Names of series are text, even if they are digits."""
    recipe = recipe_for(model, file)
    if id := model.id_:
        recipe["kinds"] = cast(dict[str, str], recipe["kinds"]) | {id: TEXT}
    return recipe


def _joined(frames: "list[pl.DataFrame]") -> "pl.DataFrame":
    """A stray word turns a column into text in its own batch alone."""
    import polars as pl

    from paratope.files.tables.rows import as_text

    types = {name: {frame.schema[name] for frame in frames} for name in frames[0].columns}
    mixed = [name for name, own in types.items() if len(own) > 1 and pl.String in own]
    texts = [f.with_columns(as_text(f[name]).alias(name) for name in mixed) for f in frames]
    return pl.concat(texts, how="vertical_relaxed")
