"""`paratope detect`: score each batch as it is read, and write it out or keep its most foreign."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import orjson

from paratope.cli.learn import batches_for, check_columns, model_of, protect_inputs, reading_of
from paratope.cli.output import csv_cell, destination, encodable, format_of
from paratope.files.items import ItemFile
from paratope.files.sequences import Batch
from paratope.repertoire.symbols import Sequences
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, remarks


class Scored(NamedTuple):
    items: Any
    names: list[str] | range
    scores: Array
    is_anomalous: Array

    def take(self, indices: Array) -> Any:
        return (
            self.items.take(indices) if isinstance(self.items, Sequences) else self.items[indices]
        )


def run(arguments: Namespace) -> None:
    protect_inputs(arguments)
    reading = reading_of(arguments, arguments.labels)
    normal, new = ItemFile(arguments.normal, reading), ItemFile(arguments.new, reading)
    model, batches = open_pair(normal, new, arguments, arguments.labels)
    anomalies = count = 0

    def scored() -> Iterator[Scored]:
        nonlocal anomalies, count
        for items, names, _ in batches:
            scores = model.anomaly_score(items)
            numbers = range(count + 1, (count := count + len(scores)) + 1)
            is_anomalous = scores > model.threshold_
            anomalies += int(is_anomalous.sum())
            yield Scored(items, names or numbers, scores, is_anomalous)

    format = format_of(arguments)
    with destination(arguments) as file:
        if format == "table":
            from paratope.cli import terminal  # loads Rich

            show = terminal.show_live if new.source.is_live else terminal.show_ranking
            show(file, model, scored(), arguments.top)
        else:
            _write(file, format, model, scored(), arguments.reasons)
    if count >= 20 and anomalies > 0.9 * count:
        remedy = "; for a column of names see --ignore, and for events --id and --event"
        remarks.warning(
            "nearly every item is anomalous, so see in the reasons what sets %s apart%s",
            *(new.name, remedy * hasattr(model, "schema_")),
        )
    if anomalies and arguments.fail_on_anomaly:
        sys.exit(1)


def open_pair(
    normal: ItemFile, new: ItemFile, arguments: Namespace, label_column: str | None
) -> tuple[Any, Iterator[Batch]]:
    new.check_exists()
    model = model_of(normal, arguments)
    batches = batches_for(model, new)
    check_columns(arguments, label_column, normal, new)
    if normal.is_model and hasattr(model, "schema_") and model.schema_.names:
        in_use = new.table.present([column.name for column in model.schema_.columns])
        if clashes := [name for name in new.extras if name in in_use]:
            raise InputError(
                f"{normal.name}: uses the column {clashes[0]!r}; learn again without it"
            )
    return model, batches


def _write(file: BinaryIO, format: str, model: Any, batches: Iterable[Scored], whose: str) -> None:
    if format == "csv":
        file.write(b"item,score,anomalous,reason\n")
    for batch in batches:
        wanted = np.flatnonzero((batch.is_anomalous & (whose == "anomalous")) | (whose == "all"))
        reasons = model.reasons(batch.take(wanted)) if len(wanted) else []
        spell = csv_cell if format == "csv" else _json_text
        cells = np.full(len(batch.scores), spell(""), object)
        spelled = {reason: spell(reason) for reason in set(reasons)}
        cells[wanted] = [spelled[reason] for reason in reasons]
        names = batch.names if isinstance(batch.names, range) else map(spell, batch.names)
        # orjson spells the shortest exact form of each float, ten times as fast as `repr`.
        scores = orjson.dumps(batch.scores, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
        flags = np.array(["false", "true"], object)[batch.is_anomalous.view(np.int8)]
        rows = zip(names, scores.split(","), flags.tolist(), cells.tolist(), strict=True)
        if format == "csv":
            lines = [f"{name},{score},{flag},{reason}\n" for name, score, flag, reason in rows]
        else:
            lines = [
                f'{{"item":{name},"score":{score},"anomalous":{flag},"reason":{reason}}}\n'
                for name, score, flag, reason in rows
            ]
        file.write("".join(lines).encode())
        file.flush()


def _json_text(text: str) -> str:
    return orjson.dumps(encodable(text)).decode()
