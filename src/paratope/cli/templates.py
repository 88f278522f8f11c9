"""`paratope cluster` on a log: its templates, with their counts."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from paratope.cli.options import ClusterOptions
from paratope.cli.output import destination, format_of, write_records
from paratope.data.templates.lines import patterns_of
from paratope.data.templates.mining import mine_templates
from paratope.files.items import ItemFile
from paratope.files.kinds.logs import all_lines, remark_on
from paratope.runtime.errors import counted, printable

_FOR_OTHERS = ("plot", "graph", "save", "method", "clusters", "level", "shapespace", "distance")
_ON_TERMINAL, _ON_PAGE, _LONGEST_TEMPLATE = 40, 1000, 300
_COLUMNS = ("cluster", "count", "first line", "template")


def run(options: ClusterOptions, file: ItemFile) -> None:
    options.refuse((*_FOR_OTHERS, "threshold", "preprocess", "keep"), "does not apply to a log")
    batch = all_lines(file)
    remark_on(file, batch)
    lines, names = batch.items, batch.titles(0)
    if patterns := patterns_of("--ignore", file.reading.patterns):
        kept = np.flatnonzero(~lines.ignoring(patterns).is_ignored)
        lines, names = lines[kept], [names[index] for index in kept.tolist()]
    found = mine_templates(lines, n_jobs=options.jobs)
    texts, counts = found.templates, found.counts.tolist()
    firsts = np.unique(found.ids, return_index=True)[1]
    rows = [
        [
            str(i),
            f"{counts[i]:,}",
            printable(str(names[firsts[i]])),
            printable(texts[i][:_LONGEST_TEMPLATE]),
        ]
        for i in np.argsort(-found.counts, kind="stable")[:_ON_PAGE].tolist()
    ]
    with destination(options) as output:
        if (format := format_of(options)) == "table":
            _show(
                output, rows, f"{counted(len(lines), 'line')} in {counted(len(texts), 'template')}."
            )
        else:
            pairs = zip(names, found.ids.tolist(), strict=True)
            records = ((name, i, counts[i], texts[i]) for name, i in pairs)
            write_records(output, format, ("item", "cluster", "count", "template"), records)
    if options.report:
        from paratope.report.pages import cluster_page

        facts = {"lines": len(lines), "templates": len(texts)}
        overview = (_COLUMNS, rows, "<*> stands for a variable.")
        cluster_page(Path(file.name).name, facts, overview, None).write(options.report)


def _show(output: BinaryIO, rows: list[list[str]], summary: str) -> None:
    from paratope.cli.terminal import console_on, plain_table

    table = plain_table(_COLUMNS, rows[:_ON_TERMINAL], left=0)
    table.columns[-1].justify = "left"
    if len(rows) > _ON_TERMINAL:
        summary += f" Showing the {_ON_TERMINAL} largest; -o lists all."
    with console_on(output) as console:
        console.print(table)
        console.print(f"\n{summary}")
