"""Findings with cells, laid out as tables of a limited width."""

from collections.abc import Callable, Iterator, Sequence

from paratope.detect.findings import Finding, ShownCell

#: After so many, the names of the columns are given again.
_MOST_ROWS = 25


def runs_of_rows(
    findings: Sequence[Finding], width_of: Callable[[ShownCell], int], room: int
) -> Iterator[tuple[list[str], list[list[ShownCell]]]]:
    """The columns of each table, and a row for each of its findings, which keep their order.

    A table has every foreign or requested cell of its rows, and as many other columns as fit
    in the `room`. A new one starts where the former alone would not fit.
    """
    start = 0
    while start < len(findings):
        stop = start + 1
        for found in findings[stop : start + _MOST_ROWS] if findings[start].cells else ():
            widths, needed = _columns(findings[start : stop + 1], width_of)
            fits = needed <= widths.keys() and sum(map(widths.__getitem__, needed)) <= room
            if not (fits and found.cells):
                break
            stop += 1
        while stop < len(findings) and not (findings[start].cells or findings[stop].cells):
            stop += 1
        run, start = findings[start:stop], stop
        widths, needed = _columns(run, width_of)
        chosen, left = set[str](), room
        for column in sorted(widths, key=lambda column: column not in needed):
            if widths[column] <= left or not chosen:
                chosen.add(column)
                left -= widths[column]
        columns = [column for column in widths if column in chosen]
        rows = ({cell.column: cell for cell in found.cells} for found in run)
        yield columns, [[row[column] for column in columns] for row in rows]


def _columns(
    findings: Sequence[Finding], width_of: Callable[[ShownCell], int]
) -> tuple[dict[str, int], set[str]]:
    """The width of each column that all of them have, and the columns that must be shown."""
    rows = [{cell.column: width_of(cell) for cell in found.cells} for found in findings]
    shared = [column for column in rows[0] if all(column in row for row in rows)]
    needed = {c.column for found in findings for c in found.cells if c.is_foreign or c.is_requested}
    return {column: max(row[column] for row in rows) for column in shared}, needed
