"""The results of `detect` as CSV or JSON Lines, with a record for each item."""

from collections.abc import Iterable
from functools import cache
from itertools import chain, repeat
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import orjson

from paratope.cli.output import csv_cell, encodable
from paratope.data.encoding import name_key
from paratope.files.scoring import Scored
from paratope.runtime.errors import remarks

if TYPE_CHECKING:
    import polars as pl

#: What `csv_cell` would leave as it is. Most cells are so, and then need no call each.
_PLAIN_CELL = r"^(-?[0-9]+(\.[0-9]+)?|[0-9A-Za-z][0-9A-Za-z_ .:/@+-]*|)$"


def write_scores(file: BinaryIO, format: str, batches: Iterable[Scored], names_files: bool) -> None:
    batches, own = iter(batches), ["item", "score", "anomalous", "reason", *["file"] * names_files]
    first = next(batches, None)
    shown = _ShownColumns(first.cells, own) if first and first.cells is not None else None
    if format == "csv":
        titles = [*own, *(shown.titles if shown else ())]
        file.write(f"{','.join(map(csv_cell, titles))}\n".encode())
    for batch in chain([first] if first else [], batches):
        endings = _endings(batch, format, names_files, shown)
        file.write(_records(batch, format, endings).encode())
        file.flush()


def _records(batch: Scored, format: str, endings: list[str]) -> str:
    """The scores are made into one template for the whole batch, which spares a string for each."""
    is_numbered = isinstance(batch.names[0], int)
    name = "%d" if is_numbered else "%s"
    start = f"{name}," if format == "csv" else f'{{"item":{name},"score":'
    # orjson writes the shortest exact form of each float, ten times as fast as `repr`.
    scores = orjson.dumps(batch.scores, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
    fields: list[object] = [None] * (2 * len(endings))
    fields[::2] = batch.names if is_numbered else map(_QUOTERS[format], map(str, batch.names))
    fields[1::2] = endings
    return f"{start}{scores.replace(',', f'%s{start}')}%s" % tuple(fields)


def _endings(
    batch: Scored, format: str, names_files: bool, shown: "_ShownColumns | None"
) -> list[str]:
    """For each item, all of its record that follows the score."""
    quoted, is_csv = _QUOTERS[format], format == "csv"
    fields, end = (",{},{}{}", "\n") if is_csv else (',"anomalous":{},"reason":{}{}', "}\n")
    last = (("," if is_csv else ',"file":') + quoted(batch.file)) if names_files else ""
    last += "" if shown else end

    @cache
    def ending(is_anomalous: bool, reason: str) -> str:
        return fields.format("true" if is_anomalous else "false", quoted(reason), last)

    endings = [ending(False, "")] * len(batch.scores)
    for item in np.flatnonzero(batch.is_anomalous).tolist():
        endings[item] = ending(True, "")
    flags = batch.is_anomalous[batch.explained].tolist()
    for item, flag, reason in zip(batch.explained.tolist(), flags, batch.reasons, strict=True):
        endings[item] = ending(flag, reason)
    if not shown:
        return endings
    cells = shown.fields(batch, format)
    return [f"{own}{more}{end}" for own, more in zip(endings, cells, strict=True)]


class _ShownColumns:
    """Those of the first batch stand for all."""

    def __init__(self, first: "pl.DataFrame", own: list[str]) -> None:
        self._names, self.titles = first.columns, list[str]()
        self._known = set(map(name_key, self._names))
        for name in self._names:
            title = name
            while name_key(title) in own or (title != name and name_key(title) in self._known):
                title = f"input_{title}"
            self.titles.append(title + "_" * self.titles.count(title))

    def fields(self, batch: Scored, format: str) -> list[str]:
        """For each item, what follows the other fields of its record."""
        import polars as pl

        from paratope.files.tables.shown import under

        assert batch.cells is not None
        for name in (name for name in batch.cells.columns if name_key(name) not in self._known):
            remarks.warning(
                "%s: column %r is not shown, as the first file lacks it", batch.file, name
            )
            self._known.add(name_key(name))
        columns = under(self._names, batch.cells)
        if format == "csv":
            texts = zip(repeat(""), *map(_csv_cells, columns), strict=False)
            return list(map(",".join, texts))
        frame = pl.DataFrame([c.alias(t) for c, t in zip(columns, self.titles, strict=True)])
        return [f",{line[1:-1]}" for line in frame.write_ndjson().split("\n")[:-1]]


def _csv_cells(cells: "pl.Series") -> list[str]:
    from paratope.files.tables.rows import as_text

    texts = as_text(cells).fill_null("")
    written, is_number = texts.to_list(), cells.dtype.is_numeric()
    for row in () if is_number else (~texts.str.contains(_PLAIN_CELL)).arg_true().to_list():
        written[row] = csv_cell(written[row])
    return written


def _json_text(text: str) -> str:
    return orjson.dumps(encodable(text)).decode()


_QUOTERS = {"csv": csv_cell, "jsonl": _json_text}
