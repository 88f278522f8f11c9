"""Results for a person to read."""

import io
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from paratope.cli.listing import ALARM, listing, marked
from paratope.runtime.errors import counted, printable
from paratope.runtime.progress import report

if TYPE_CHECKING:
    from paratope.files.kinds.base import Detector
    from paratope.files.scoring import Scored
    from paratope.files.tally import RunningResults

#: A list of a few findings is never cut to fit the screen.
_LEAST_FINDINGS, _FEW_FINDINGS, _MOST_FINDINGS = 3, 5, 20
#: Room on the screen for the summary, the verdict and the next prompt.
_CLOSING_LINES = 8


@contextmanager
def console_on(file: BinaryIO) -> Iterator[Console]:
    report(None)
    encoding = sys.stdout.encoding if file.isatty() else "utf-8"
    text = io.TextIOWrapper(file, encoding, "backslashreplace", write_through=True)
    try:
        yield Console(file=text, markup=False, highlight=False, emoji=False)
    finally:
        text.detach()


def plain_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> Table:
    """The first `left` columns are aligned left, and the rest right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, name in enumerate(columns):
        table.add_column(name, justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def show_ranking(
    file: BinaryIO, model: "Detector", batches: Iterable["Scored"], tally: "RunningResults"
) -> None:
    deque(batches, 0)
    with console_on(file) as console:
        _show_findings(console, model, tally)


def show_live(
    file: BinaryIO, model: "Detector", batches: Iterable["Scored"], tally: "RunningResults"
) -> None:
    """A stream may never end, so each item gets its line as it comes."""
    with console_on(file) as console:
        for batch in batches:
            alarms = iter(batch.alarms)
            for name, score, anomalous in zip(
                batch.names, batch.scores, batch.is_anomalous, strict=True
            ):
                line = f"{printable(str(name)):>8} {score:7.2f}"
                if anomalous:
                    found = next(alarms)
                    parts = [Text(f"{line} !", ALARM), marked(found.excerpt)]
                    parts.append(Text(printable(found.reason), "dim" if found.excerpt else ""))
                    console.print(Text(" ").join(filter(None, parts)), soft_wrap=True)
                else:
                    console.file.write(f"{line}\n")
            file.flush()
        if tally.groups.ordered():
            console.print()
            _show_findings(console, model, tally)
        else:
            console.print(_summary(model, tally))


def _show_findings(console: Console, model: "Detector", tally: "RunningResults") -> None:
    """Unless their number is stated, only so many that the first stays on the screen."""
    groups = tally.listed(_MOST_FINDINGS)
    lines = listing(groups, console)
    if console.is_terminal and not tally.top and len(groups) > _FEW_FINDINGS:
        while len(groups) > _LEAST_FINDINGS and len(lines) > console.height - _CLOSING_LINES:
            lines = listing(groups := groups[:-1], console)
    for line in lines:
        console.print(line, soft_wrap=True)
    closing = [tally.caption(len(groups)), _summary(model, tally)]
    console.print(*[""] * bool(lines), *filter(None, closing), sep="\n")


def _summary(model: "Detector", tally: "RunningResults") -> str:
    rate = model.false_alarm_rate_
    promise = f" (up to {100 * rate:.3g}% false alarms)" if rate else ""
    return (
        f"Anomalous (!): {tally.anomalies:,} of {counted(tally.count, 'item')}, scored over "
        f"{model.threshold_:.2f}{promise}."
    ) + (f"\n{printable(tally.verdict.brief)}" if tally.verdict else "")
