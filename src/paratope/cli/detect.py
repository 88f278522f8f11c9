"""`paratope detect`: score each batch as it is read, and write it out or keep its most foreign."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import orjson

from paratope.cli.learn import detector_of, ranked
from paratope.cli.options import DetectOptions
from paratope.cli.output import csv_cell, destination, encodable, format_of
from paratope.cli.reading import after, is_one_file, reading_of
from paratope.files.items import ItemFile
from paratope.files.kinds import kind_of
from paratope.files.scoring import (
    Scored,
    Wanted,
    batches_for,
    described,
    parts_in,
    scored,
    scored_files,
)
from paratope.files.tally import Tally
from paratope.files.text import Source
from paratope.runtime.errors import counted, remarks
from paratope.runtime.progress import report


def run(options: DetectOptions) -> None:
    format, inputs = format_of(options), options.inputs or []
    normal = ItemFile(options.normal, reading_of(options, options.labels))
    for path in inputs:
        ItemFile(path, normal.reading).check_exists()
    is_table, is_live = format == "table", inputs == ["-"] and Source("-").is_live
    reasons, is_many = "none" if is_table else options.reasons, False
    wanted = Wanted(reasons, is_table, bool(options.report), is_table and is_live, options.top)
    if is_one_file(options.normal, inputs):
        model, judged = ranked(normal, options)
        name, batches = normal.name, described([judged], wanted)
    else:
        model = detector_of(normal, options)
        paths = parts_in(model, inputs)
        if is_many := len(inputs) > 1 or paths != inputs:
            name = counted(len(paths), "file")
            batches = scored_files(model, paths, after(normal), wanted, options.jobs)
        else:
            new = ItemFile(inputs[0], after(normal))
            name, batches = new.name, described(scored(model, batches_for(model, new)), wanted)
    if is_live:
        report(None)
    tally = Tally(wanted)
    with destination(options) as output:
        if is_table:
            from paratope.cli import terminal  # loads Rich

            show = terminal.show_live if is_live else terminal.show_ranking
            show(output, model, tally.passing(batches), tally)
        else:
            _write(output, format, tally.passing(batches), is_many)
    if options.report:
        from paratope.report.pages import detection_page

        titles = (None if name == normal.name else Path(normal.name).name, Path(name).name)
        detection_page(*titles, model, tally).write(options.report)
    if tally.count >= 20 and tally.anomalies > 0.9 * tally.count:
        remarks.warning(
            "nearly every item is anomalous, so see in the reasons what sets %s apart%s",
            *(name, kind_of(model).advice),
        )
    if tally.anomalies and options.fail_on_anomaly:
        sys.exit(1)


def _write(file: BinaryIO, format: str, batches: Iterable[Scored], names_files: bool) -> None:
    if format == "csv":
        file.write(b"item,score,anomalous,reason" + b",file" * names_files + b"\n")
    for batch in batches:
        wanted, reasons = batch.explained, batch.reasons
        spell = csv_cell if format == "csv" else _json_text
        cells = np.full(len(batch.scores), spell(""), object)
        spelled = {reason: spell(reason) for reason in set(reasons)}
        cells[wanted] = [spelled[reason] for reason in reasons]
        is_numbered = isinstance(batch.names[0], int)
        names = batch.names if is_numbered else map(spell, map(str, batch.names))
        # orjson spells the shortest exact form of each float, ten times as fast as `repr`.
        scores = orjson.dumps(batch.scores, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
        flags = np.array(["false", "true"], object)[batch.is_anomalous.view(np.int8)]
        rows = zip(names, scores.split(","), flags.tolist(), cells.tolist(), strict=True)
        source = ("," if format == "csv" else ',"file":') + spell(batch.file) if names_files else ""
        if format == "csv":
            lines = [
                f"{name},{score},{flag},{reason}{source}\n" for name, score, flag, reason in rows
            ]
        else:
            lines = [
                f'{{"item":{name},"score":{score},"anomalous":{flag},"reason":{reason}{source}}}\n'
                for name, score, flag, reason in rows
            ]
        file.write("".join(lines).encode())
        file.flush()


def _json_text(text: str) -> str:
    return orjson.dumps(encodable(text)).decode()
