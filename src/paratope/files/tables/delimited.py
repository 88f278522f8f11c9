"""CSV and its relatives, a block at a time. polars parses; every record is accounted for here."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import polars as pl

from paratope.data.encoding import positional_name
from paratope.files.tables.layout import Split, TableOptions, find_start
from paratope.files.tables.rows import Rows, check_width
from paratope.files.text import MAX_LINE_LENGTH
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, remarks

_QUOTE, _LINE_FEED = b'"\n'
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)


def delimited_rows(
    name: str, texts: Iterable[str], split: Split, options: TableOptions, known: Collection[str]
) -> Iterator[Rows]:
    """`split` is of the first lines of `texts`, not counting empty ones at the start."""
    if not split.records:
        raise InputError(f"{name}: the file has no rows")
    start, has_header = find_start(split, options.header, known)
    first = split.records[start]
    check_width(name, len(first.cells))
    names = (
        _names(first.cells) if has_header else list(map(positional_name, range(len(first.cells))))
    )
    if start:
        remarks.info("%s: skipped %s above the table", name, counted(start, "title line"))
    if not has_header and options.header is None:
        remarks.info("%s: found no header, so the first row is data (--header overrides)", name)
    separator, line, skip, pending, blank = split.separator, 1, None, b"", 0
    for text in texts:
        if skip is None:
            skip = text.count("\n", 0, len(text) - len(text.lstrip("\n")))
            line += skip
            if not (text := text[skip:]):
                skip = None
                continue
            line, text = line + first.line, text.split("\n", first.line)[-1]
            skip = int(has_header)
        data = pending + _tidied(text, separator).encode()
        ends, widths, lines = _records(data, ord(separator))
        size = int(ends[-1]) if len(ends) else 0
        data, pending, places = data[:size], data[size:], line + lines
        line += data.count(b"\n")
        if len(pending) > MAX_LINE_LENGTH:
            break
        if len(ends):
            rows = _parsed(
                Rows(pl.DataFrame(), name, places), data, ends, widths, names, separator, skip
            )
            blank, skip = blank + len(ends) - skip - rows.frame.height, 0
            yield _without_total(rows._replace(has_header=has_header, separator=separator))
    if pending:
        raise InputError(f"{name}, line {line}: a quote opens here and never closes")
    if blank:
        remarks.info("%s: skipped %s", name, counted(blank, "blank row"))


def _without_total(rows: Rows) -> Rows:
    """A spreadsheet's last row may add up the others. It is no item."""
    last = rows.frame.row(-1) if rows.frame.height > 2 else ()
    lead = next(filter(None, last), "")
    if not _TOTAL.fullmatch(lead) or (rows.frame[:-1, last.index(lead)] == lead).any():
        return rows
    remarks.info("%s", rows.error(-1, f"skipped the row {lead!r}, which sums up the others"))
    return rows._replace(frame=rows.frame[:-1], places=rows.places[:-1])


def _names(cells: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(cells):
        name = " ".join(cell.split()) or f"unnamed {position + 1}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        names.append(name)
    return names


def _tidied(text: str, separator: str) -> str:
    if separator == " ":
        return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    return text


def _quotes(data: Array, separator: int) -> Array:
    """Where the quotes are that open or close a cell. One inside a bare cell, as in 5", is text."""
    quotes = np.flatnonzero(data == _QUOTE)
    opening = quotes[::2]
    if np.isin(data[opening - 1], (separator, _LINE_FEED, _QUOTE)).all():
        return quotes
    real: list[int] = []
    before = data.tobytes()
    for place in quotes.tolist():
        cell_start = place
        while cell_start and before[cell_start - 1] == 32 != separator:
            cell_start -= 1
        starts_cell = before[cell_start - 1] in (separator, _LINE_FEED)
        if len(real) % 2 or starts_cell or (real and real[-1] == place - 1):
            real.append(place)
    return np.array(real, np.int64)


def _records(data: bytes, separator: int) -> tuple[Array, Array, Array]:
    """For each whole record: its end, its number of cells, and the number of lines before it."""
    codes = np.frombuffer(data, np.uint8)
    feeds, separators = np.flatnonzero(codes == _LINE_FEED), np.flatnonzero(codes == separator)
    closing = np.arange(len(feeds))
    if b'"' in data:
        quotes = _quotes(codes, separator)
        closing = closing[np.searchsorted(quotes, feeds) % 2 == 0]
        separators = separators[np.searchsorted(quotes, separators) % 2 == 0]
    ends = feeds[closing] + 1
    widths = np.diff(np.searchsorted(separators, ends), prepend=0) + 1
    return ends, widths, np.append(0, closing + 1)[:-1]


def _parsed(
    rows: Rows, data: bytes, ends: Array, widths: Array, names: list[str], separator: str, skip: int
) -> Rows:
    starts = np.append(0, ends[:-1])
    is_kept = widths == len(names)
    for record in np.flatnonzero(~is_kept).tolist():
        if data[starts[record] : ends[record]].strip(f'{separator} \t\n"'.encode()):
            raise rows.error(
                record,
                f"{counted(widths[record], 'cell')}, but the table has {len(names):,} columns",
            )
    is_kept[:skip] = False
    spans = zip(starts[is_kept].tolist(), ends[is_kept].tolist(), strict=True)
    data = (
        data[starts[is_kept.argmax()] :]
        if is_kept[skip:].all() and is_kept.any()
        else b"".join(data[a:b] for a, b in spans)
    )
    frame = _cells(data, names, separator, int(is_kept.sum()))
    # Most tables have a first cell in every row, which spares looking at the others.
    is_filled = frame.select(_is_filled(pl.nth(0))).to_series()
    if not is_filled.all():
        is_filled = frame.select(pl.any_horizontal(_is_filled(pl.all()))).to_series()
    places = rows.places[is_kept][is_filled.to_numpy()]
    return rows._replace(frame=frame.filter(is_filled), places=places)


def _is_filled(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().fill_null("") != ""


def _cells(data: bytes, names: list[str], separator: str, count: int) -> pl.DataFrame:
    schema = dict.fromkeys(names, pl.String)
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE) if b'"' in data else np.empty(0, np.int64)
    edges = np.append(codes[quotes[::2] - 1], codes[quotes[1::2] + 1])
    if count and len(names) > 1 and np.isin(edges, (ord(separator), _LINE_FEED, _QUOTE)).all():
        return pl.read_csv(data, has_header=False, separator=separator, schema=schema)
    # polars takes quotes only where the standard has them; Python's reader is lenient, and slow.
    import csv

    csv.field_size_limit(MAX_LINE_LENGTH)
    lines = (f"{line}\n" for line in data.decode().split("\n")[:-1])
    records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return pl.DataFrame([cells or [""] for cells in records], schema, orient="row")
