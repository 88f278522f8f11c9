"""The program that reads a workbook for `workbook.py`, in a process of its own.

calamine makes room for the whole rectangle of a sheet, whatever size the file declares, and aborts
if it cannot. Here that ends only this process, and early, since its memory is limited. It imports
nothing of paratope, so that it starts at once.
"""

import io
import pickle
import re
import sys
from datetime import date, datetime, time, timedelta

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

#: calamine leaves an OpenDocument duration as text unless it is a time of day.
_DURATION = re.compile(r"(-?)PT(\d{1,9})H(\d\d)M(\d\d(?:\.\d+)?)S")


def visible_sheets(content: bytes, wanted: str | None) -> tuple[list[str], dict[str, object]]:
    """The names of all sheets, and the cells of the one that is wanted or of the visible ones."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets: dict[str, object] = {}
    for sheet in book.sheets_metadata:
        is_shown = sheet.visible == SheetVisibleEnum.Visible
        is_chosen = is_shown if wanted is None else wanted.casefold() == sheet.name.casefold()
        if is_chosen and sheet.typ == SheetTypeEnum.WorkSheet:
            sheets[sheet.name] = _cells(book.get_sheet_by_name(sheet.name, load_merged_cells=False))
    return book.sheet_names, sheets


def _cells(sheet: CalamineSheet) -> list[list[object]]:
    rows = {n: row for n, row in enumerate(sheet.iter_rows()) if row.count("") < len(row)}
    columns = (_column(cells) for cells in zip(*rows.values(), strict=True))
    columns_in_use = [cells for cells in columns if cells.count(None) < len(cells)]
    if not columns_in_use:
        return []
    empty: list[object] = [None] * len(columns_in_use)
    result = [empty] * (max(rows) + 1)
    for number, row in zip(rows, zip(*columns_in_use, strict=True), strict=True):
        result[number] = list(row)
    return result


def _column(raw: tuple[object, ...]) -> list[object]:
    cells = list(map(_cell, raw))
    types = set(map(type, cells))
    if types & {time, timedelta} and types & {date, datetime}:
        return list(map(_elapsed, cells))
    return cells


def _cell(cell: object) -> object:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell
    if type(cell) is str:
        if "PT" in cell and (match := _DURATION.fullmatch(cell)):
            seconds = 3600 * int(match[2]) + 60 * int(match[3]) + float(match[4])
            return timedelta(seconds=-seconds if match[1] else seconds)
        return cell if cell.strip() else None
    return cell


def _elapsed(cell: object) -> object:
    """In a format such as h:mm, a day or more comes as a date early in 1900."""
    if not isinstance(cell, date) or cell.year != 1900:
        return cell
    moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    return moment - datetime(1899, 12, 31 if cell.month < 3 else 30)  # Excel has a 29 February


if __name__ == "__main__":
    content, wanted, memory = pickle.load(sys.stdin.buffer)
    if sys.platform == "linux":
        import resource

        inherited, highest = resource.getrlimit(resource.RLIMIT_DATA)
        memory = memory if inherited == resource.RLIM_INFINITY else min(memory, inherited)
        resource.setrlimit(resource.RLIMIT_DATA, (memory, highest))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    pickle.dump(visible_sheets(content, wanted), sys.stdout.buffer)
