"""WEKA's attribute-relation file format."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from paratope.files.lines import lines_of
from paratope.files.tables.rows import Rows, check_width
from paratope.files.text import Source
from paratope.runtime.errors import InputError, counted, remarks

_CELLS_PER_BATCH = 1 << 21
#: Commas count as blanks. A quote that stands alone was never closed.
_TOKEN = re.compile(r"""[^\0- ,%{}'"]+|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}'"]""")
_NOT_PLAIN = re.compile(r"""[%{}'"]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
#: The letters of Java's SimpleDateFormat, as `strptime` has them. The first that fits counts.
_DATE_FIELDS = {"yyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d"}
_DATE_FIELDS |= {"EEEE": "%A", "E": "%a", "D": "%j", "H": "%H", "h": "%I", "a": "%p", "m": "%M"}
_DATE_FIELDS |= {"s": "%S", "S": "%f", "Z": "%z", "X": "%z", "z": "%z"}


class _Attribute(NamedTuple):
    #: "real", "integer", "date" or "text".
    kind: str
    #: The token that a sparse row leaves out.
    zero: str
    #: For `strptime`; without one, dates are ISO 8601.
    date_format: str = ""


def arff_rows(source: Source, whole: bool) -> Iterator[Rows]:
    """There is at least one batch, so that a file without rows still has its columns."""
    runs = map(lines_of, source.texts(whole=whole))
    attributes, first, rest = _header(runs, source.name)
    zeros = [attribute.zero for attribute in attributes.values()]
    step, is_empty, has_weights = _CELLS_PER_BATCH // len(zeros), True, False
    for lines in chain([rest], runs):
        for low in range(0, len(lines), step):
            records, problems = {}, {}
            for number, line in enumerate(lines[low : low + step], first + low):
                try:
                    if tokens := _tokens(line):
                        if _drop_weight(tokens) and not has_weights:
                            has_weights = True
                            remarks.info("%s: left out the weights of the rows", source.name)
                        records[number] = _record(tokens, zeros)
                except ValueError as error:
                    problems[number] = str(error)
            rows = _typed(source, attributes, records, problems)
            if rows.frame.height:
                is_empty = False
                yield rows
        first += len(lines)
    if is_empty:
        yield _typed(source, attributes, {}, {})


def _header(runs: Iterator[list[str]], name: str) -> tuple[dict[str, _Attribute], int, list[str]]:
    """The attributes, the number of the line after @data, and what is left of its run."""
    attributes: dict[str, _Attribute] = {}
    number = 0
    for lines in runs:
        for index, line in enumerate(lines, 1):
            number += 1
            keyword = (_TOKEN.findall(line) or [""])[0].lower()
            try:
                if keyword == "@data" and attributes:
                    check_width(name, len(attributes))
                    return attributes, number + 1, lines[index:]
                if keyword == "@attribute":
                    if len(tokens := _tokens(line)) < 3:
                        raise ValueError("an attribute needs a name and a type")
                    if (column := _unquoted(tokens[1])) in attributes:
                        raise ValueError(f"two attributes are named {column!r}")
                    attributes[column] = _attribute(*tokens[2:])
            except InputError:
                raise
            except ValueError as error:
                raise InputError(f"{name}, line {number}: {error}") from None
    raise InputError(f"{name}: an ARFF header needs @attribute lines, and then @data")


def _attribute(declared: str, *details: str) -> _Attribute:
    kind = declared.lower().partition("[")[0]  # a range may follow
    if kind == "{":
        if "}" not in details:
            raise ValueError("the list of values does not end with } on this line")
        return _Attribute("text", "?" if details[0] == "}" else details[0])
    if kind in ("numeric", "real", "integer"):
        return _Attribute("integer" if kind == "integer" else "real", "0")
    if kind == "string":
        return _Attribute("text", "?")
    if kind == "date":
        pattern = _unquoted(details[0]) if details else ""
        date_format = re.sub(r"''|'(?:[^']|'')*'|([A-Za-z])\1*|%", _date_field, pattern)
        return _Attribute("date", "", date_format)
    raise ValueError(f"the type {declared!r} is not numeric, nominal, string or date")


def _date_field(match: re.Match[str]) -> str:
    if not match[1]:
        return re.sub("'('?)", r"\1", match[0]).replace("%", "%%")
    for letters, directive in _DATE_FIELDS.items():
        if match[0].startswith(letters):
            return directive
    raise ValueError(f"{match[0]!r} in a date format is not supported")


def _tokens(line: str) -> list[str]:
    """Values keep their quotes, which tell '?' from a missing value and '{' from a brace."""
    if line.isascii() and not _NOT_PLAIN.search(line):
        return line.replace(",", " ").split()
    tokens = _TOKEN.findall(line)
    if "'" in tokens or '"' in tokens:
        raise ValueError("a quote never closes")
    return tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens


def _drop_weight(tokens: list[str]) -> bool:
    if has_weight := len(tokens) > 3 and tokens[-1] == "}" and tokens[-3] == "{":
        del tokens[-3:]
    return has_weight


def _record(tokens: list[str], zeros: list[str]) -> list[str]:
    is_sparse = tokens[0] == "{" and tokens[-1] == "}"
    values = tokens[1:-1] if is_sparse else tokens
    if "{" in values or "}" in values:
        raise ValueError("a brace is out of place")
    if not is_sparse:
        if len(values) != len(zeros):
            raise ValueError(
                f"has {counted(len(values), 'value')} for {counted(len(zeros), 'attribute')}; "
                "write ? for a missing value, and quote a value that has blanks"
            )
        return values
    record, indexes = zeros.copy(), [int(i) if i.isdecimal() else -1 for i in values[::2]]
    are_known = all(0 <= index < len(zeros) for index in indexes)
    if not are_known or 2 * len(set(indexes)) != len(values):
        raise ValueError(f"needs pairs of a value and its own index, from 0 to {len(zeros) - 1}")
    for index, value in zip(indexes, values[1::2], strict=True):
        record[index] = value
    return record


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _typed(
    source: Source,
    attributes: dict[str, _Attribute],
    records: dict[int, list[str]],
    problems: dict[int, str],
) -> Rows:
    """`records` and `problems` are by line. Bad lines are rejected in the order of the file."""
    places, columns = np.array(list(records), int), {}
    every_token = list(chain.from_iterable(records.values()))
    for position, (name, attribute) in enumerate(attributes.items()):
        tokens = every_token[position :: len(attributes)]
        columns[name], is_bad = _column(tokens, attribute)
        for row in is_bad.arg_true():
            wanted = "a date in the declared format" if attribute.kind == "date" else "a number"
            problem = f"{_unquoted(tokens[row])!r} in column {name!r} is not {wanted}"
            problems.setdefault(int(places[row]), problem)
    for number in sorted(problems):
        source.reject(number, problems[number])
    is_good = ~np.isin(places, list(problems))
    return Rows(pl.DataFrame(columns).filter(is_good), source.name, places[is_good])


def _column(tokens: Sequence[str], attribute: _Attribute) -> tuple[pl.Series, pl.Series]:
    """The cells, and which of them do not fit the attribute."""
    texts = pl.Series(tokens, dtype=pl.String)
    texts = texts.set(texts == "?", None)
    if attribute.kind == "date":
        moments = {token: _moment(token, attribute.date_format) for token in set(tokens)}
        cells = pl.Series([moments[token] for token in tokens], dtype=pl.Datetime("us"))
        is_day = attribute.date_format and not re.search("%[HIMSz]", attribute.date_format)
        return cells.cast(pl.Date) if is_day else cells, cells.is_null() & texts.is_not_null()
    if quoted := texts.filter(texts.str.contains("^['\"]")).unique().to_list():
        texts = texts.replace(quoted, list(map(_unquoted, quoted)))
    cells = texts.cast(pl.Categorical if attribute.kind == "text" else pl.Float64, strict=False)
    is_bad = cells.is_null() & texts.is_not_null()
    if attribute.kind == "integer":  # to WEKA, such a column may still hold fractions
        whole = texts.cast(pl.Int64, strict=False)
        cells = whole if whole.null_count() == cells.null_count() else cells
    return cells.fill_nan(None) if cells.dtype.is_float() else cells, is_bad


def _moment(token: str, date_format: str) -> datetime | None:
    if not token:  # left out of a sparse row
        return datetime(1970, 1, 1)
    text = _unquoted(token)
    if "%z" in date_format:
        text = re.sub("(?:GMT|UTC)([-+])?", lambda match: match[1] or "Z", text)
    try:
        time = datetime.strptime(text, date_format) if date_format else datetime.fromisoformat(text)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError, re.error):
        return None
