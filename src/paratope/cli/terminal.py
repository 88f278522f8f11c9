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

from paratope.detect.findings import Finding
from paratope.runtime.errors import counted, printable
from paratope.runtime.progress import report

if TYPE_CHECKING:
    from paratope.cli.detect import Tally
    from paratope.files.kinds.base import Detector
    from paratope.files.scoring import Scored

_ALARM = "bold red"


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
    file: BinaryIO, model: "Detector", batches: Iterable["Scored"], tally: "Tally"
) -> None:
    deque(batches, 0)
    rows = ((Text(printable(f.name)), _score(f), _why(f, "\n")) for f in tally.findings)
    table = plain_table(("item", "score", "why"), rows, left=3)
    table.columns[0].max_width = 28
    table.columns[1].justify, table.columns[1].no_wrap = "right", True
    with console_on(file) as console:
        console.print(table)
        count = len(tally.findings)
        shown = f" Showing the {count:,} most foreign (--top)." * (count < tally.count)
        console.print(f"\n{_summary(model, tally)}{shown}")


def show_live(
    file: BinaryIO, model: "Detector", batches: Iterable["Scored"], tally: "Tally"
) -> None:
    """A stream has no end to rank at, so each item gets its line as it comes."""
    with console_on(file) as console:
        for batch in batches:
            alarms = iter(batch.findings)
            for name, score, anomalous in zip(*batch[1:4], strict=True):
                line = f"{printable(str(name)):>8} {score:7.2f}"
                if anomalous:
                    why = _why(next(alarms), "  ")
                    console.print(Text.assemble((f"{line} !", _ALARM), " ", why), soft_wrap=True)
                else:
                    console.file.write(f"{line}\n")
            file.flush()
        console.print(_summary(model, tally))


def _summary(model: "Detector", tally: "Tally") -> str:
    return (
        f"Anomalous (!): {tally.anomalies:,} of {counted(tally.count, 'item')}, with scores above "
        f"{model.threshold_:.2f} (up to {100 * model.false_alarm_rate_:.3g}% false alarms)."
    )


def _score(found: Finding) -> Text:
    mark = "!" if found.anomalous else "\N{NO-BREAK SPACE}"  # Rich would strip a plain space
    return Text(f"{found.score:.2f} {mark}", _ALARM * found.anomalous)


def _why(found: Finding, gap: str) -> Text:
    """A sequence comes with its excerpt, with foreign stretches in brackets."""
    if not found.is_excerpt_short:
        return Text(printable(found.reason))
    pieces = (
        (f"[{printable(text)}]", _ALARM) if is_foreign else printable(text)
        for text, is_foreign in found.excerpt
    )
    return Text(gap).join(
        filter(None, [Text.assemble(*pieces), Text(printable(found.reason), "dim")])
    )
