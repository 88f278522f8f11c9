"""What kind of data a file holds, judged by its name and its first lines."""

import re
from collections import Counter

from paratope.data.encoding import name_words
from paratope.files.tables.layout import (
    Split,
    TableOptions,
    find_start,
    has_measurements,
    split_sample,
)
from paratope.files.text import Source
from paratope.runtime.errors import InputError

#: A system call, its end or a signal, after the optional process number and time that strace adds.
STRACE_LINE = re.compile(
    r"(?m)^(?:\[pid +(\d+)(?:<[^>]*>)?\] +|(\d+)(?:<[^>]*>)? +)? *(?:[\d:.]+ +)?(?:\[[ \w?]+\] +)*"
    r"(?:([a-z_][a-z\d_]*)\(|<\.\.\. |\+\+\+ |--- )"
)

#: As programs, syslog and web servers write it into a line of a log.
TIMESTAMP = re.compile(
    r"(?m)^\[?(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2} +\d{1,2} )?\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"(?:Z|[-+]\d\d:?\d\d)?\]? +|\[\d\d/[A-Z][a-z]{2}/\d{4}(?::\d\d){3} [-+]\d{4}\] ?"
)

_SEQUENCE_WORDS = {"sequence", "sequences", "seq", "peptide", "trace", "string"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_EVENT_WORDS = {"event", "syscall", "call", "action", "activity", "token", "symbol", "operation"}
_TRACE_WORDS = {"id", "trace", "session", "case", "pid", "block", "sequence", "run", "process"}
_ORDER_WORDS = {"time", "timestamp", "date", "datetime", "ts", "step", "index", "position", "order"}


def table_format(source: Source) -> str | None:
    """The format, if it is a table of another kind than delimited text."""
    if source.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "workbook"
    if source.head.startswith(b"PAR1") and b"\0" in source.head:
        return "parquet"
    first = next((line for line in map(str.strip, source.sample) if line[:1] not in "%"), "")
    if first.lower().startswith("@relation") or source.suffix == ".arff":
        return "arff"
    is_json = re.match(r'\s*\[?\s*\{\s*"', "".join(source.sample[:3])) or source.suffix in (
        ".json",
        ".jsonl",
        ".ndjson",
    )
    return "json" if is_json else None


def kind_of(source: Source, options: TableOptions) -> str:
    """One of "fasta", "strace", "table", "column" (of sequences) and "lines"."""
    if table_format(source):
        return "table"
    if text_kind := trace_kind(source.sample):
        return text_kind
    lines = source.sample
    if len(lines) > 2 and lines[0].startswith("@") and lines[2].startswith("+"):
        raise InputError(f"{source.name}: looks like FASTQ, which is not read; convert it to FASTA")
    if is_log(lines) and source.suffix not in _TABLE_SUFFIXES and options == TableOptions():
        return "lines"
    split = split_sample(lines, options)
    if not split.records:
        return "lines"
    start, has_header = find_start(split, options.header)
    is_named = source.suffix in _TABLE_SUFFIXES
    if options != TableOptions() or has_measurements(split):
        return "table"
    rows = split.records[start + has_header :]
    if split.width == 1:
        cells = [row.cells[0] for row in rows]
        # Strings of digits start with 0 at times, and have few kinds of digit or many digits.
        are_counts = all(re.fullmatch(r"0|-?[1-9]\d{0,8}", cell) for cell in cells)
        if are_counts and (len(set("".join(cells))) > 8 or (is_named and has_header)):
            return "table"
        title = split.records[start].cells[0]
        is_titled = set(name_words(title)) & _SEQUENCE_WORDS or (
            title.islower() and "".join(cells).isupper()
        )
        return "column" if is_named and is_titled else "lines"
    if split.evenness > 0.9 and (is_named or _has_short_cells(split)):
        return "table"
    # A ragged table is still a table. Rows of tokens vary in length, and share one vocabulary.
    widths = {len(row.cells) for row in rows}
    is_table = has_header and (is_named or _has_short_cells(split))
    return "table" if is_table or (is_named and len(widths) < 3) else "lines"


def _has_short_cells(split: Split) -> bool:
    """Not so in a trace of letters of which the separator happens to be one."""
    lengths = sorted(len(cell) for record in split.records for cell in record.cells)
    return lengths[len(lengths) // 2] < 40 and split.evenness > 0.5


def trace_kind(sample: list[str]) -> str | None:
    lines = [line for line in map(str.strip, sample[:200]) if line]
    if lines and lines[0].startswith(">"):
        residues = [line for line in lines if not line.startswith((">", ";"))]
        is_plain = all(re.fullmatch(r"[A-Za-z*.\-\s]+", line) for line in residues)
        if is_plain and (residues or len(lines) == 1):
            return "fasta"
    calls = sum(
        bool(STRACE_LINE.match(line) and re.search(r"\) += |\.\.\.>$", line)) for line in lines
    )
    return "strace" if 3 * calls > len(lines) else None


def is_log(sample: list[str]) -> bool:
    return 2 * sum(bool(TIMESTAMP.search(line[:200])) for line in sample[:50]) > len(sample[:50])


def event_columns(names: list[str]) -> tuple[str, str] | None:
    """The columns of the trace and of the event, if the others only order the rows."""
    words = {name: set(name_words(name)) for name in names}
    names = [name for name in names if not words[name] & (_ORDER_WORDS | {"unnamed", "label"})]
    events = [name for name in names if words[name] & _EVENT_WORDS or name == "concept:name"]
    rest = [name for name in names if name not in events]
    if len(events) == len(rest) == 1 and words[rest[0]] & (_TRACE_WORDS | {"user", "host"}):
        return rest[0], events[0]
    return None


def sequence_column(names: list[str]) -> str | None:
    """The column that holds a sequence in each row, if the others only name or label the rows."""
    words = {name: set(name_words(name)) for name in names}
    rest = [name for name in names if not words[name] & {"id", "name", "unnamed", "label"}]
    return rest[0] if len(rest) == 1 and words[rest[0]] & _SEQUENCE_WORDS else None


def token_separators(lines: list[str]) -> str | None:
    """What parts tokens besides blanks, or None if the lines are letters.

    Tokens recur, which words of prose and pieces of a trace of letters do not.
    """
    lines = [line[:20_000] for line in lines if line.strip()]
    marks = "".join(mark for mark in ",;|" if 2 * sum(mark in line for line in lines) > len(lines))
    split = [line.translate(dict.fromkeys(map(ord, marks), " ")).split() for line in lines]
    if 4 * sum(len(tokens) > 1 for tokens in split) < len(lines) or not lines:
        return None
    if len(lines) >= 10 and len(set(map(len, lines))) == 1 and len(set(map(len, split))) > 1:
        return None
    counts = Counter(token for tokens in split for token in tokens)
    singles = sum(len(token) for token, count in counts.items() if count == 1)
    letters = sum(len(token) * count for token, count in counts.items())
    return None if letters > (100 if marks else 2000) and 3 * singles > letters else marks
