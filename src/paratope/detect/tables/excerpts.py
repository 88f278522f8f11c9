"""A row as a person reads it, and what it has in common with rows that are foreign like it."""

from datetime import datetime, time

from paratope.detect.findings import LONGEST_PIECE, Likeness, ShownCell
from paratope.detect.tables.explain import RowExplanation

_MOST_CELLS = 24


def cells_of(row: dict[str, object], why: RowExplanation) -> list[ShownCell]:
    """Of a wide row, those that are to blame and the first of the others."""
    blamed = {cause.column for cause in why.causes}
    shown = set(sorted(row, key=lambda name: name not in blamed)[:_MOST_CELLS])
    return [ShownCell(name, _text_of(row[name]), name in blamed) for name in row if name in shown]


def likeness_of(why: RowExplanation) -> Likeness:
    """The column that is most to blame, and what is wrong with it."""
    if not why.causes:
        return Likeness((), "no single cell is to blame")
    # A word in a column of amounts and words may be blamed twice, and once as a missing amount.
    twins = [cause for cause in why.causes if cause.column == why.causes[0].column]
    cause, quoted = min(twins, key=lambda cause: cause.value is None), ""
    match cause.value, cause.expected:
        case None, _:
            fault = "missing"
        case bool() | str() as value, _:
            fault, quoted = "unusual", f"'{_text_of(value)}'"
        case datetime() as value, datetime() as expected:
            fault = "too late" if value > expected else "too early"
        case int() | float() as value, int() | float() as expected:
            fault = "too high" if value > expected else "too low"
        case _:
            fault = "unusual"
    return Likeness((cause.column, fault), f"{cause.column[:LONGEST_PIECE]} is {fault}", quoted)


def _text_of(cell: object) -> str:
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    if isinstance(cell, float):
        return f"{cell:.15g}" if round(cell, 4) == cell else f"{cell:.6g}"
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if cell is None else str(cell)[:LONGEST_PIECE]
