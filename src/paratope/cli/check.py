"""`paratope check`: a verdict on the whole of NEW, with status 1 if it has changed."""

import sys
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import BinaryIO

from paratope.cli.learn import detector_of
from paratope.cli.options import CheckOptions
from paratope.cli.output import destination, format_of, write_records
from paratope.cli.reading import after, is_one_file, reading_of
from paratope.detect.check.verdict import Change, Verdict
from paratope.files.checking import verdict_on
from paratope.files.items import ItemFile
from paratope.files.scoring import parts_in
from paratope.runtime.errors import InputError, counted, printable, remarks


def run(options: CheckOptions) -> None:
    format = format_of(options)
    normal = ItemFile(options.normal, reading_of(options, options.labels))
    for path in options.inputs:
        ItemFile(path, normal.reading).check_exists()
    if is_one_file(options.normal, options.inputs):
        raise InputError(
            f"{normal.name}: is both NORMAL and NEW; to rank its own items, use paratope detect"
        )
    detector = detector_of(normal, options)
    paths = parts_in(detector, options.inputs)
    reading = replace(after(normal), may_lack_columns=True)
    verdict = verdict_on(detector, paths, reading, options.jobs)
    with destination(options) as output:
        if format == "table":
            _show(output, verdict)
        else:
            columns = [field.name for field in fields(Change)]
            write_records(output, format, columns, map(astuple, verdict.changes))
    if format != "table" or options.output != "-":
        remarks.info("%s", verdict.headline)
    if options.report:
        from paratope.report.check import check_page
        from paratope.report.pages import add_ignored

        name = counted(len(paths), "file") if paths[1:] else ItemFile(paths[0], reading).name
        page = check_page(Path(normal.name).name, Path(name).name, verdict)
        add_ignored(page, detector, options.ignore)
        page.write(options.report)
    if not verdict.passed:
        sys.exit(1)


def _show(file: BinaryIO, verdict: Verdict) -> None:
    from rich.table import Table
    from rich.text import Text

    from paratope.cli.listing import ALARM
    from paratope.cli.terminal import console_on

    changes = Table.grid(padding=(0, 2))
    changes.add_column(style=ALARM, no_wrap=True)
    changes.add_column(overflow="fold")
    for change in verdict.changes:
        changes.add_row(change.kind, Text(printable(change.description)))
    with console_on(file) as console:
        console.print(Text(f"{verdict.headline}.", "bold"))
        if verdict.changes:
            console.print(changes)
