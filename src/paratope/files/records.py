"""The lines of a stream as records: JSON objects, or delimited cells. A bad one stops nothing."""

import codecs
import csv
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from paratope.data.encoding import name_key
from paratope.files.follow import MAX_STREAM_LINE, Lines
from paratope.files.tables.layout import SEPARATORS, is_value
from paratope.runtime.errors import InputError, counted, remarks

_TELLING_RECORDS = 20
_NOT_A_NUMBER = re.compile(r"(?<=[:\[,])\s*NaN(?=\s*[,\]}])")  # as Python writes it


def remark_on_absent(source: str, fields: Sequence[str], records: int) -> None:
    """An object may leave out what it has no value for, but if many do, the name is likely
    wrong."""
    if fields and records >= _TELLING_RECORDS:
        remarks.warning(
            "%s: none of the first %s has %s, which counts as missing; is it named otherwise?",
            *(source, counted(records, "object"), ", ".join(map(repr, fields))),
        )


class Malformed(Exception):
    pass


class Record(NamedTuple):
    line: int
    #: The value of each wanted field, or None.
    values: list[Any]


class RecordReader:
    """`needed` fields make an item, and `optional` ones go with it. Lines without a header have the
    fields `positions`, if there are any. With no `needed` field, each line is one, as it is."""

    def __init__(
        self,
        name: str,
        needed: Sequence[str],
        optional: Sequence[str],
        positions: Sequence[str],
        separator: str | None,
        encoding: str | None,
    ) -> None:
        self.name, self.malformed = name, 0
        #: The line that names the columns, to be given to `read_header` after a restart.
        self.header: str | None = None
        self._needed, self._wanted, self._positions = needed, [*needed, *optional], positions
        self._objects, self._absent = 0, self._wanted
        self._keys = list(map(name_key, self._wanted))
        self._separators = [separator] if separator else [*SEPARATORS, " "]
        self.separator, self._width, self._places = "", 0, list[int | None]()
        try:
            self._encoding = codecs.lookup(encoding or "utf-8").name
            is_narrow = b"\n".decode(self._encoding, "replace") == "\n"
        except LookupError:
            raise InputError(f"unknown text encoding {encoding!r}") from None
        if not is_narrow:
            raise InputError(f"a stream cannot be {encoding}; convert it to UTF-8")

    def reject(self, line: int, problem: object) -> None:
        self.malformed += 1
        remarks.warning("%s, line %d: %s; skipped", self.name, line, problem)

    def records(self, lines: Lines) -> list[Record]:
        opening = b"".join(filter(None, lines.lines[: lines.first == 1]))
        if opening.startswith((codecs.BOM_LE, codecs.BOM_BE, b"\x1f\x8b")):
            raise InputError(f"{self.name}: a stream cannot be UTF-16 or gzipped; convert it")
        found = []
        for number, line in enumerate(lines.lines, lines.first):
            try:
                if (values := self._values(self._text(line), number)) is not None:
                    found.append(Record(number, values))
            except Malformed as problem:
                self.reject(number, problem)
        return found

    def read_header(self, text: str) -> bool:
        for separator in self._separators:
            keys = list(map(name_key, _cells(text, separator, strict=False)))
            known = sum(key in keys for key in self._keys[: len(self._needed)])
            if 2 * known > len(self._needed) and not all(map(is_value, keys)):
                if absent := [
                    n for n, key in zip(self._wanted, self._keys, strict=True) if key not in keys
                ]:
                    raise InputError(f"{self.name}: the header has no column {absent[0]!r}")
                self._lay_out(separator, keys)
                self.header = text
                return True
        return False

    def _text(self, line: bytes | None) -> str:
        if line is None:
            raise Malformed(f"longer than the limit of {MAX_STREAM_LINE:,} bytes")
        if b"\0" in line:
            raise Malformed("holds a NUL byte")
        try:
            return line.decode(self._encoding).removeprefix("\ufeff").rstrip("\r")
        except UnicodeError:
            raise Malformed(f"not {self._encoding.upper()} text (see --encoding)") from None

    def _values(self, text: str, number: int) -> list[Any] | None:
        if not text.strip(f' \t"{self.separator}' if self._needed else None):
            return None
        if not self._needed:
            return [text]
        if text.lstrip().startswith("{"):
            return self._fields(text)
        cells = _cells(text, self.separator) if self._width else []
        if 0 < len(cells) == self._width and number > 1 and text != self.header:
            return [None if place is None else cells[place] for place in self._places]
        if self.read_header(text):
            return None
        for separator in [] if self._width else self._separators:
            cells, keys = (
                _cells(text, separator, strict=False),
                list(map(name_key, self._positions)),
            )
            keys += [key for key in self._keys if key not in keys] * (len(cells) > len(keys) > 0)
            if len(cells) == len(keys):  # what NORMAL lacks, such as the signal, comes last
                self._lay_out(separator, keys)
                break
        if not self._width:
            raise Malformed(
                f"not a JSON object, a header with {self._needed[0]!r}, or a row like NORMAL's"
            )
        if len(cells) != self._width:
            raise Malformed(f"{counted(len(cells), 'cell')}, but there are {self._width} columns")
        return [None if place is None else cells[place] for place in self._places]

    def _lay_out(self, separator: str, keys: list[str]) -> None:
        self.separator, self._width = separator, len(keys)
        self._places = [keys.index(key) if key in keys else None for key in self._keys]

    def _fields(self, text: str) -> list[Any]:
        try:
            record = orjson.loads(_NOT_A_NUMBER.sub("null", text) if "NaN" in text else text)
        except orjson.JSONDecodeError as error:
            raise Malformed(f"not JSON ({error.msg})") from None
        if self._objects < _TELLING_RECORDS:
            self._objects += 1
            present = _flat(record, "", 16) if self._absent else {}
            self._absent = [n for n in self._absent if name_key(n) not in present]
            remark_on_absent(self.name, self._absent, self._objects)
        try:
            return [record[name] for name in self._wanted]
        except KeyError:
            fields = _flat(record, "", 16)
        if 2 * sum(key in fields for key in self._keys[: len(self._needed)]) < len(self._needed):
            absent = next(name for name in self._needed if name_key(name) not in fields)
            raise Malformed(f"has no field {absent!r}")
        return list(map(fields.get, self._keys))


def _flat(record: dict[str, Any], path: str, depth: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict) and depth:
            fields |= _flat(value, f"{path}{name}.", depth - 1)
        else:
            fields[name_key(path + name)] = value
    return fields


def _cells(text: str, separator: str, *, strict: bool = True) -> list[str]:
    if separator == " ":
        return text.split()
    if '"' not in text:
        return text.split(separator)
    try:
        csv.field_size_limit(MAX_STREAM_LINE)
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=strict))
    except csv.Error as error:
        raise Malformed(f"not a row of a table ({error})") from None
