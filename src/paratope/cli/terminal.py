"""Results for a person to read."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from paratope.cli.process import printable
from paratope.repertoire.symbols import Item, Sequences
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted

if TYPE_CHECKING:
    from paratope.cli.detect import Scored

_ALARM = "bold red"
_CONTEXT_LETTERS, _CONTEXT_TOKENS = 16, 3


class _Entry(NamedTuple):
    score: float
    name: str
    anomalous: bool
    why: Text


@contextmanager
def console_on(file: BinaryIO) -> Iterator[Console]:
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


def show_ranking(file: BinaryIO, model: Any, batches: Iterable["Scored"], top: int) -> None:
    entries: list[_Entry] = []
    count = anomalies = 0
    for batch in batches:
        count, anomalies = count + len(batch.scores), anomalies + int(batch.is_anomalous.sum())
        highest = np.argsort(-batch.scores, kind="stable")[:top]
        entries = sorted([*entries, *_entries(model, batch, highest)], key=lambda e: -e.score)[:top]
    rows = ((Text(entry.name), _score(entry), entry.why) for entry in entries)
    table = plain_table(("item", "score", "why"), rows, left=3)
    table.columns[0].max_width, table.columns[1].justify, table.columns[1].no_wrap = (
        28,
        "right",
        True,
    )
    with console_on(file) as console:
        console.print(table)
        shown = f" Showing the {len(entries):,} most foreign (--top)." * (len(entries) < count)
        console.print(f"\n{_summary(model, count, anomalies)}{shown}")


def show_live(file: BinaryIO, model: Any, batches: Iterable["Scored"], top: int) -> None:
    """A stream has no end to rank at, so each item gets its line as it comes."""
    count = anomalies = 0
    with console_on(file) as console:
        for batch in batches:
            count, anomalies = count + len(batch.scores), anomalies + int(batch.is_anomalous.sum())
            alarms = iter(_entries(model, batch, np.flatnonzero(batch.is_anomalous)))
            for name, score, anomalous in zip(batch.names, *batch[2:], strict=True):
                line = f"{printable(str(name)):>8} {score:7.2f}"
                if anomalous:
                    why = Text("  ").join(next(alarms).why.split())
                    console.print(Text.assemble((f"{line} !", _ALARM), " ", why), soft_wrap=True)
                else:
                    console.file.write(f"{line}\n")
            file.flush()
        console.print(_summary(model, count, anomalies))


def _summary(model: Any, count: int, anomalies: int) -> str:
    return (
        f"Anomalous (!): {anomalies:,} of {counted(count, 'item')}, with scores above "
        f"{model.threshold_:.2f} ({100 * model.false_alarm_rate:g}% false alarms)."
    )


def _score(entry: _Entry) -> Text:
    mark = "!" if entry.anomalous else "\N{NO-BREAK SPACE}"  # Rich would strip a plain space
    return Text(f"{entry.score:.2f} {mark}", _ALARM * entry.anomalous)


def _entries(model: Any, batch: "Scored", indices: Array) -> list[_Entry]:
    if not len(indices):
        return []
    items, entries = batch.take(indices), []
    for place, (index, found) in enumerate(zip(indices, model.explain(items), strict=True)):
        why = Text(printable(found.reason))
        if isinstance(items, Sequences):
            why.stylize("dim")
            why = Text("\n").join(filter(None, [_marked(items.item(place), found.stretches), why]))
        entries.append(
            _Entry(found.score, printable(str(batch.names[index])), found.anomalous, why)
        )
    return entries


def _marked(item: Item, stretches: Sequence[Any]) -> Text:
    """The item around its strongest stretch, with foreign stretches in brackets."""
    gap, context = ("", _CONTEXT_LETTERS) if isinstance(item, str) else (" ", _CONTEXT_TOKENS)
    start, stop = (stretches[0].start, stretches[0].stop) if stretches else (0, context)
    low, high = max(start - context, 0), min(min(stop, start + 2 * context) + context, len(item))

    def spell(start: int, stop: int) -> str:
        return printable(gap.join(map(str, item[start:stop])))

    pieces, place = [Text("...", "dim")] * (low > 0), low
    for stretch in sorted(stretches, key=lambda stretch: stretch.start):
        start, stop = max(stretch.start, place), min(stretch.stop, high)
        if start < stop or start == stretch.start == len(item) == high:
            pieces += [Text(spell(place, start)), Text(f"[{spell(start, stop)}]", _ALARM)]
            place = stop
    pieces += [Text(spell(place, high)), *[Text("...", "dim")] * (high < len(item))]
    return Text(gap).join(filter(None, pieces))
