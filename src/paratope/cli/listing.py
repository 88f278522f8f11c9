"""Groups of findings as the lines of a terminal."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from rich.console import Console
from rich.text import Text

from paratope.detect.findings import Excerpt, Finding, Group, ShownCell
from paratope.detect.row_tables import runs_of_rows
from paratope.runtime.errors import printable

ALARM = "bold red"
_GAP = "  "
_LONGEST_NAME, _LONGEST_CELL = 28, 24
#: Sentences start below an excerpt, unless that is further to the right than this.
_DEEPEST_INDENT = 26
#: The letters of an excerpt, and of what comes before its first mark if it has to be cut.
_LONGEST_EXCERPT, _LEAD = 140, 30


def listing(groups: Sequence[Group], console: Console) -> list[Text]:
    """For each group: its size and its example, then the reason and the other members."""
    heads = [[Text(title, "bold") for title in ("count", "item", "score  ")]]
    heads += [
        [Text(group.size_in_words), _name(group.example.name), _score(group.example)]
        for group in groups
    ]
    widths = [max(cell.cell_len for cell in column) for column in zip(*heads, strict=True)]
    header, *starts = (_row(head, widths, [True, False, True]) + _GAP for head in heads)
    room, lines = max(console.width - header.cell_len, 20), list[Text]()

    def width_of(cell: ShownCell) -> int:
        return max(_cut(cell.column).cell_len, _cell(cell).cell_len) + len(_GAP)

    remaining = zip(groups, starts, strict=True)
    for columns, rows in runs_of_rows([group.example for group in groups], width_of, room + 2):
        table = [[_cut(column, "bold") for column in columns]]
        table += [list(map(_cell, row)) for row in rows]
        sizes = [max(cell.cell_len for cell in column) for column in zip(*table, strict=True)]
        titles, *cells = (_row(row, sizes, [False] * len(sizes)) for row in table)
        lines += [Text()] * bool(lines) + [header + (titles or Text("why", "bold"))]
        for row, (group, start) in zip(cells, remaining, strict=False):
            paragraphs = list(_paragraphs(group))
            is_aligned = not columns and header.cell_len <= _DEEPEST_INDENT
            indent = header.cell_len if is_aligned else widths[0] + len(_GAP)
            if not row and paragraphs:
                row, *rest = paragraphs[0].wrap(console, room)
                paragraphs[:1] = rest
            lines.append(start + row)
            for paragraph in paragraphs:
                wrapped = paragraph.wrap(console, max(console.width - indent, 20))
                lines += [Text(" " * indent) + line for line in wrapped]
    for line in lines:
        line.rstrip()
    return lines


def marked(excerpt: Excerpt) -> Text:
    """What is foreign is in brackets, which show where there is no colour."""
    return Text.assemble(
        *(
            (f"[{printable(text)}]", ALARM) if is_foreign else printable(text)
            for text, is_foreign in _clipped(excerpt)
        )
    )


def _clipped(excerpt: Excerpt) -> Excerpt:
    """Of a long one, whole words from a little before its first mark."""
    whole = "".join(text for text, _ in excerpt)
    if len(whole) <= _LONGEST_EXCERPT:
        return excerpt
    starts = list(accumulate((len(text) for text, _ in excerpt), initial=0))
    first = next((start for start, piece in zip(starts, excerpt, strict=False) if piece[1]), 0)
    low = max(min(first - _LEAD, len(whole) - _LONGEST_EXCERPT), 0)
    low = low and max(whole.find(" ", low, first) + 1, low)
    high = low + _LONGEST_EXCERPT
    if high < len(whole) and (space := whole.rfind(" ", high - _LEAD, high)) > 0:
        high = space
    pieces = [
        (text[max(low - start, 0) : high - start], is_foreign)
        for start, (text, is_foreign) in zip(starts, excerpt, strict=False)
        if (start < high or start == len(whole) == high)
        and (low < start + len(text) or low == start)
    ]
    return [("... " * (low > 0), False), *pieces, (" ..." * (high < len(whole)), False)]


def _paragraphs(group: Group) -> Iterator[Text]:
    found = group.example
    notes = [
        Text(f"{printable(note.label)}: ", "dim") + marked(note.excerpt) for note in found.notes
    ]
    reason, members = Text(printable(found.reason)), Text(printable(group.members), "dim")
    return filter(None, [marked(found.excerpt), reason, *notes, members])


def _row(cells: Sequence[Text], widths: Sequence[int], is_right: Sequence[bool]) -> Text:
    pads = (Text(" " * (width - cell.cell_len)) for cell, width in zip(cells, widths, strict=True))
    return Text(_GAP).join(
        pad + cell if right else cell + pad
        for cell, pad, right in zip(cells, pads, is_right, strict=True)
    )


def _score(found: Finding) -> Text:
    return Text(f"{found.score:.2f} !", ALARM) if found.anomalous else Text(f"{found.score:.2f}  ")


def _name(name: str) -> Text:
    """The end of a long name is what tells it from the others, as in a path."""
    name = printable(name)
    return Text(name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}")


def _cut(text: str, style: str = "") -> Text:
    text = printable(text)
    return Text(text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}...", style)


def _cell(cell: ShownCell) -> Text:
    return marked([(_cut(cell.text).plain, cell.is_foreign)])
