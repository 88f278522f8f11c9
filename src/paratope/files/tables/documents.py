"""The ways in which one JSON object holds a table, as pandas and web services write them."""

from collections.abc import Iterable
from typing import Any

Record = dict[str, Any]


def table_records(document: Record) -> list[Record]:
    """Empty if the object is no table."""
    match document:
        case {"columns": [*names], "data": [*rows]} if _are_lists(rows, len(names)):  # "split"
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    parts = list(document.values())
    tables = [part for part in parts if type(part) is list and _are_objects(part)]
    if len(tables) == 1:  # as {"data": [...], "count": 80}
        return tables[0]
    if len(parts) > 1 and type(parts[0]) is list and _are_lists(parts, len(parts[0])):
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    if _are_objects(parts) and all(part.keys() == parts[0].keys() for part in parts):
        return _nested_records(document, list(parts[0]))
    return []


def _nested_records(document: dict[str, Record], inner: list[str]) -> list[Record]:
    """pandas writes {column: {row: cell}}, or on request {row: {column: cell}}. Rows have numbers
    for names; if neither has, they are the more numerous."""
    if _are_numbers(inner) or (not _are_numbers(document) and len(inner) >= len(document)):
        rows = {row: {name: cells[row] for name, cells in document.items()} for row in inner}
    else:
        rows = document
    # An index of counts says nothing, but one of names or of times since 1970 is a column.
    if _are_numbers(rows) and max(map(len, rows), default=0) < 10:
        return list(rows.values())
    return [{"index": int(n) if _are_numbers([n]) else n} | row for n, row in rows.items()]


def _are_objects(parts: list[Any]) -> bool:
    return bool(parts) and all(type(part) is dict for part in parts)


def _are_lists(parts: list[Any], length: int) -> bool:
    return all(type(part) is list and len(part) == length for part in parts)


def _are_numbers(names: Iterable[str]) -> bool:
    return all(name.isdecimal() and len(name) < 20 for name in names)
