"""`paratope detect`: score each batch as it is read, and write it out or keep its most foreign."""

import sys
from pathlib import Path

from paratope.cli.learn import ranked, reference_of
from paratope.cli.options import DetectOptions, listed
from paratope.cli.output import destination, format_of
from paratope.cli.reading import after, is_one_file, reading_of, showing
from paratope.cli.records import write_scores
from paratope.files.items import ItemFile
from paratope.files.kinds import kind_of
from paratope.files.scoring import (
    Wanted,
    batches_for,
    described,
    described_file,
    parts_in,
    scored_files,
)
from paratope.files.tally import RunningResults
from paratope.files.text import Source
from paratope.runtime.errors import counted, remarks
from paratope.runtime.progress import report


def run(options: DetectOptions) -> None:
    format, inputs = format_of(options), options.inputs or []
    is_alone, shown = is_one_file(options.normal, inputs), listed(options.show)
    reading = showing(reading_of(options, options.labels), shown if is_alone else ())
    normal = ItemFile(options.normal, reading)
    for path in inputs:
        ItemFile(path, normal.reading).check_exists()
    is_table, is_live = format == "table", inputs == ["-"] and Source("-").is_live
    reasons, is_many = "none" if is_table else options.reasons, False
    wanted = Wanted(
        reasons, is_table, bool(options.report), is_table and is_live, options.top, bool(shown)
    )._replace(verdict=not is_alone)
    if is_alone:
        (model, judged), suspects = ranked(normal, options), list[str]()
        name, batches = normal.name, described([judged], wanted)
    else:
        model, suspects = reference_of(normal, options)
        paths, reading = parts_in(model, inputs), showing(after(normal), shown)
        if is_many := len(inputs) > 1 or paths != inputs:
            name = counted(len(paths), "file")
            batches = scored_files(model, paths, reading, wanted, options.jobs)
        else:
            new = ItemFile(inputs[0], reading)
            name, batches = new.name, described_file(model, new, batches_for(model, new), wanted)
    if is_live:
        report(None)
    tally = RunningResults(wanted)
    with destination(options) as output:
        if is_table:
            from paratope.cli import terminal  # loads Rich

            show = terminal.show_live if is_live else terminal.show_ranking
            show(output, model, tally.passing(batches), tally)
        else:
            write_scores(output, format, tally.passing(batches), is_many)
    if tally.count >= 20 and tally.anomalies > 0.9 * tally.count:
        remarks.warning(
            "nearly every item is anomalous, so see in the reasons what sets %s apart%s",
            *(name, kind_of(model).advice),
        )
    if options.report:
        from paratope.report.pages import add_ignored, add_unlearnt, detection_page

        titles = (None if name == normal.name else Path(normal.name).name, Path(name).name)
        page = detection_page(*titles, model, tally)
        add_ignored(page, model, options.ignore)
        add_unlearnt(page, kind_of(model).left_out(model), suspects)
        page.write(options.report)
    if tally.verdict and not is_table:  # after the report, which has the verdict in full
        remarks.info("%s", tally.verdict.brief)
    if tally.anomalies and options.fail_on_anomaly:
        sys.exit(1)
