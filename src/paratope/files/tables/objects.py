"""JSON Lines, or one JSON document that holds a table, as rows."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl

from paratope.data.encoding import name_key
from paratope.files.tables.documents import table_records
from paratope.files.tables.rows import MAX_NESTING, Rows, check_width, typed_column
from paratope.files.text import Source
from paratope.runtime.errors import InputError, remarks

#: With more distinct fields than this, an object is a map, and its rare keys are data.
_MOST_FIELDS = 1000
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")

#: By the path of each field, a cell for each object.
Columns = dict[str, list[Any]]


class _Objects(NamedTuple):
    places: list[int]
    objects: list[Any]
    unit: str


def object_rows(source: Source, whole: bool, wanted: Sequence[str]) -> Iterator[Rows]:
    """With the `wanted` fields alone, as they are spelled there; or else with all."""
    opening = "".join(source.peek(bool)[:1]).lstrip()
    has_tokens = re.match(r'\[\s*["\d]', opening)  # each line is a list of them
    keys = {name_key(name): name for name in reversed(wanted)}
    gathered, lines = Columns(), list[int]()
    # An indented object opens with a line that cannot be one of JSON Lines.
    is_indented = not source.skips_bad_lines and re.fullmatch(r"\{(.{0,9999}[,{[])?\s*", opening)
    if is_indented or (opening.startswith("[") and not has_tokens):
        batches = _in_document(source, _parsed(source, source.text(), 1), keys)
    else:
        batches = _in_lines_or_one(source, whole, keys)
    for places, objects, unit in batches:
        if has_tokens:
            objects = [{"sequence": each} if type(each) is list else each for each in objects]
        fields = set(_fields((each for each in objects if type(each) is dict), "", keys))
        is_kept = [type(each) is dict and not fields.isdisjoint(each) for each in objects]
        if not all(is_kept):
            for place, each, is_row in zip(places, objects, is_kept, strict=True):
                if not (is_row or each is None or each == {}):
                    lack = f"has none of the fields {', '.join(wanted)[:200]}"
                    source.reject(place, lack if type(each) is dict else "not a JSON object", unit)
            places, objects = list(compress(places, is_kept)), list(compress(objects, is_kept))
        for path, cells in _flat(source.name, objects, "", keys).items():
            column = gathered.setdefault(path, [])
            column += [None] * (len(lines) - len(column)) + cells
        check_width(source.name, len(gathered))
        lines += places
        if lines and not whole:
            yield _rows(source, gathered, lines, unit)
            gathered, lines = {}, []
    if lines:
        yield _rows(source, gathered, lines, unit)


def _rows(source: Source, columns: Columns, places: list[int], unit: str) -> Rows:
    typed = []
    for path in list(columns):
        cells = columns.pop(path)
        try:
            typed.append(typed_column(path, cells + [None] * (len(places) - len(cells))))
        except (UnicodeError, OverflowError, RecursionError) as error:
            raise InputError(
                f"{source.name}: the field {path!r} cannot be read ({error})"
            ) from None
    return Rows(pl.DataFrame(typed), source.name, np.array(places), unit)


def _in_document(source: Source, document: Any, wanted: dict[str, str]) -> Iterator[_Objects]:
    if type(document) is dict:
        document = _records_in(source, document, wanted) or [document]
    yield _Objects(list(range(1, len(document or []) + 1)), document or [], "record")


def _in_lines_or_one(source: Source, whole: bool, wanted: dict[str, str]) -> Iterator[_Objects]:
    """A file of a single line may hold a whole table in it."""
    batches = _in_lines(source, whole)
    seen = list(islice(batches, 1))
    found = [each for batch in seen for each in batch.objects if each is not None]
    if len(found) == 1 and not source.skips_bad_lines and _records_in(source, found[0], wanted):
        for batch in batches:
            seen.append(batch)
            if any(each is not None for each in batch.objects):
                break
        else:
            yield from _in_document(source, found[0], wanted)
            return
    yield from chain(seen, batches)


def _records_in(source: Source, document: Any, wanted: dict[str, str]) -> list[Any]:
    """Empty if the document is no table, or is itself a record like those of normal data."""
    if type(document) is not dict or not (records := table_records(document)):
        return []
    own = _flat(source.name, [document], "", wanted) if wanted else {}
    is_record = 2 * sum(type(cells[0]) is not list for cells in own.values()) >= len(wanted) > 0
    return [] if is_record else records


def _in_lines(source: Source, whole: bool) -> Iterator[_Objects]:
    for data, first, size in source.lines(whole=whole):
        # orjson is much the faster, but it rounds long integers, and refuses the NaN of Python.
        is_exact = b"0" * 19 not in data.translate(_DIGITS_AS_ZEROS)
        objects = []
        for line in data.split(b"\n")[:size]:
            try:
                if is_exact or b"0" * 19 not in line.translate(_DIGITS_AS_ZEROS):
                    objects.append(orjson.loads(line))
                    continue
            except orjson.JSONDecodeError:
                pass
            objects.append(_parsed(source, line.decode(), first + len(objects)))
        yield _Objects(list(range(first, first + size)), objects, "line")


def _parsed(source: Source, text: str, line: int) -> Any:
    try:
        return json.loads(text) if text.strip() else None
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        source.reject(line, f"not JSON ({getattr(error, 'msg', error)})")
        return None


def _fields(objects: Iterable[dict[str, Any]], path: str, wanted: dict[str, str]) -> list[str]:
    starts = {key[:i] for key in wanted for i, mark in enumerate(f"{key}.") if mark == "."}
    fields = dict.fromkeys(chain.from_iterable(objects))
    return [field for field in fields if not wanted or name_key(path + field) in starts]


def _flat(
    source: str,
    objects: list[dict[str, Any]],
    path: str,
    wanted: dict[str, str],
    depth: int = 1,
) -> Columns:
    """Each field of a nested object gets its own column."""
    if depth > MAX_NESTING:
        raise InputError(f"{source}: objects nest past the limit of {MAX_NESTING} levels")
    fields = _fields(objects, path, wanted)
    if not wanted and len(fields) > _MOST_FIELDS:
        counts = Counter(chain.from_iterable(objects))
        fields = [field for field in fields if 100 * counts[field] > len(objects)]
        if rare := len(counts) - len(fields):
            remarks.info("%s: left out %d rare fields, %s*", source, rare, path)
    columns = Columns()
    for field in fields:
        cells, name = [each.get(field) for each in objects], path + field
        found = Columns()
        if dict in (types := set(map(type, cells))):
            inner = [cell if type(cell) is dict else {} for cell in cells]
            found = _flat(source, inner, f"{name}.", wanted, depth + 1)
            cells = [None if type(cell) is dict else cell for cell in cells]
        name = wanted.get(name_key(name), "") if wanted else name
        if name and (types - {dict, type(None)} or dict not in types):
            found[name] = cells
        for name, cells in found.items():  # spelled in two ways, a field is still one
            pairs = zip(columns.get(name, ()), cells, strict=False)
            columns[name] = [b if a is None else a for a, b in pairs] or cells
    return columns
