"""The forms in which a file may hold sequences, told by its name and its first lines."""

import re
from functools import partial
from typing import NamedTuple

from paratope.data.encoding import name_key, name_words
from paratope.files.fasta import is_fasta, is_fastq
from paratope.files.items import ItemFile, Reading
from paratope.files.kinds.event_columns import case_and_activity, likeliest_pair
from paratope.files.sequences import TIMESTAMP
from paratope.files.strace import is_strace
from paratope.files.tables.dialect import Split, has_measurements, split_sample
from paratope.files.tables.formats import declared_format
from paratope.files.tables.layout import TELLING_RECORDS, expected_layout, guessed_layout
from paratope.files.tables.options import TableOptions, TableRecipe
from paratope.runtime.errors import InputError

_SEQUENCE_WORDS = {"sequence", "sequences", "seq", "peptide", "trace", "string"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_EVENT_WORDS = {"event", "syscall", "call", "action", "activity", "token", "symbol", "operation"}
_TRACE_WORDS = {"id", "trace", "session", "case", "pid", "block", "sequence", "run", "process"}
_ORDER_WORDS = {"time", "timestamp", "date", "datetime", "ts", "step", "index", "position", "order"}
_OPENS_TRACE = re.compile(r"[>;@]|.*?(\w\(|strace: )")
_MOST_TITLE_LINES = 100


class Form(NamedTuple):
    #: One of lines, fasta, fastq, strace, folder, column (of sequences) and events.
    name: str
    #: The column of the sequences; or those of the traces and of their events.
    columns: list[str] = []  # noqa: RUF012


def normal_form(file: ItemFile) -> Form | None:
    """None for a table of rows."""
    reading, source = file.reading, file.source
    if reading.form in ("table", "series"):
        return None
    if source.is_folder:
        return Form("folder")
    is_table = declared_format(source) or _is_table(source.sample, source.suffix, reading.table)
    if (
        reading.event
        or reading.form == "events"
        or (reading.sequence and (is_table or not reading.is_for_stream))
    ):
        return _stated_form(file)
    if stated := _stated_text_form(file):
        return stated
    if not is_table:
        return text_form(source.sample)
    names = file.table().names
    form = _form_by_names(file, names, _lists(file))
    if (
        len(names) == 1
        and not file.table().reader.format
        and _names_sequences(names[0], source.sample[1:])
    ):
        return Form("column", names)
    # With just one event of each trace, it is a table of rows.
    if form and (form.name == "column" or file.table().repeats(form.columns[0])):
        return form
    return Form("lines") if reading.form else None


def new_form(file: ItemFile, learnt: Form, symbols: frozenset[str]) -> Form:
    """The form of normal data, unless the file plainly has another. No more input is waited for
    than the first item needs."""
    reading, source = file.reading, file.source
    if source.is_folder:
        return Form("folder")
    if declared_format(source):
        return _new_table_form(file, learnt)
    if form := _stated_text_form(file):
        return form
    if not (lines := source.peek(partial(_show_the_form, reading, learnt, symbols))):
        return Form("lines")
    columns = _stated_columns(reading) or learnt.columns
    if reading.event and reading.id:
        columns = [*columns, reading.id]
    if _have_header(lines, columns, reading):
        file.table(TableRecipe(columns), whole=False)
    if _states_columns(reading):
        return _stated_form(file)
    if file.opened:
        return learnt
    if (learnt.name, lines[0][:1]) in (("fasta", ">"), ("fastq", "@")):
        return learnt
    form = text_form(lines)
    # A line of letters may start with > or @, as FASTA and FASTQ do.
    if form.name == "strace" or (form.name != "lines" and not _is_known(lines[0], learnt, symbols)):
        return form
    return _form_by_header(file, lines, symbols) or Form("lines")


def _new_table_form(file: ItemFile, learnt: Form) -> Form:
    """For a format that holds nothing but tables."""
    table = file.table(whole=False)
    if _states_columns(file.reading):
        return _stated_form(file)
    if learnt.columns and len(table.present(learnt.columns)) == len(learnt.columns):
        return learnt
    if form := _form_by_names(file, table.names, _lists(file)):
        return form
    raise InputError(f"{file.name}: is a table, but the normal data is sequences; see --sequence")


def _show_the_form(
    reading: Reading, learnt: Form, symbols: frozenset[str], lines: list[str]
) -> bool:
    """Whether these first lines are enough for `new_form`."""
    stated = _stated_columns(reading)
    if columns := stated or learnt.columns:
        is_item = any(set(each) <= symbols for each in (lines[-1], lines[-1].split()) if each)
        if is_item and not stated:
            return True
        return _have_header(lines, columns, reading) or len(lines) > _MOST_TITLE_LINES
    may_be_trace = learnt.name == "strace" or _OPENS_TRACE.match(lines[0][:200])
    if _is_known(lines[0], learnt, symbols) or not may_be_trace:
        return True
    return text_form(lines).name != "lines" or len(lines) > TELLING_RECORDS


def _form_by_header(file: ItemFile, lines: list[str], symbols: frozenset[str]) -> Form | None:
    """If the lines open a table of sequences, though the normal data was in no such table."""
    split = split_sample(lines, file.reading.table)
    if not split.records or (split.width == 1 and file.source.suffix not in _TABLE_SUFFIXES):
        return None
    layout = guessed_layout(split, file.reading.table.header)
    if not layout.header or symbols.issuperset(layout.names):
        return None
    if form := _form_by_names(file, layout.names, []):
        file.table(TableRecipe(layout.names), whole=False)
    return form


def _stated_columns(reading: Reading) -> list[str]:
    return [name] if (name := reading.sequence or reading.event) else []


def _states_columns(reading: Reading) -> bool:
    return bool(_stated_columns(reading)) or reading.form == "events"


def _have_header(lines: list[str], columns: list[str], reading: Reading) -> bool:
    return bool(columns and expected_layout(lines, reading.table, TableRecipe(columns), ()))


def _is_known(line: str, learnt: Form, symbols: frozenset[str]) -> bool:
    """Whether normal data was plain lines, and this one starts with a symbol of theirs."""
    return learnt.name == "lines" and line[:1] in symbols


def text_form(lines: list[str]) -> Form:
    tests = {"fasta": is_fasta, "fastq": is_fastq, "strace": is_strace}
    return Form(next((name for name, test in tests.items() if test(lines)), "lines"))


def _stated_text_form(file: ItemFile) -> Form | None:
    if (stated := file.reading.form) == "fasta":
        return Form("fastq" if "".join(file.source.peek(bool)[:1])[:1] == "@" else "fasta")
    if stated in ("letters", "tokens") and not file.reading.sequence:
        return Form("lines")
    return Form("strace") if stated == "strace" else None


def _stated_form(file: ItemFile) -> Form:
    reading, table = file.reading, file.table()
    if reading.sequence and not reading.event:
        return Form("column", [table.find(reading.sequence)])
    unused = table.present([reading.labels, *reading.ignore])
    names = [name for name in table.names if name not in unused]
    likely = _event_columns(names) or (names if len(names) == 2 else likeliest_pair(names))
    trace, event = reading.id or likely[0], reading.event or likely[1]
    if not (trace and event):
        listed = ", ".join(names)
        raise InputError(f"{file.name}: name the columns with --id and --event; it has {listed}")
    return Form("events", [table.find(trace), table.find(event)])


def _lists(file: ItemFile) -> list[str]:
    reader = file.table().reader
    types = reader.first.frame.schema if reader.format else {}
    return [name for name, dtype in types.items() if dtype.base_type().__name__ == "List"]


def _form_by_names(file: ItemFile, names: list[str], lists: list[str]) -> Form | None:
    """If all other columns only name, label or order the rows."""
    unused = set(map(name_key, [*filter(None, [file.reading.labels]), *file.reading.ignore]))
    names = [name for name in names if name_key(name) not in unused]
    naming = {"id", "name", "unnamed", "label"}
    rest = [
        n
        for n in names
        if not naming & set(name_words(n)) and name_key(n) != name_key(file.reading.id or "")
    ]
    if len(rest) == 1 and (rest == lists or _SEQUENCE_WORDS & set(name_words(rest[0]))):
        return Form("column", rest)
    if file.source.skips_bad_lines and "sequence" in map(name_key, names):
        return Form("column", ["sequence"])
    return Form("events", pair) if (pair := _event_columns(names)) else None


def _event_columns(names: list[str]) -> list[str]:
    if found := case_and_activity(names):
        return found
    words = {name: set(name_words(name)) for name in names}
    names = [name for name in names if not words[name] & (_ORDER_WORDS | {"unnamed", "label"})]
    events = [name for name in names if words[name] & _EVENT_WORDS or name == "concept:name"]
    rest = [name for name in names if name not in events]
    is_pair = len(events) == len(rest) == 1 and words[rest[0]] & (_TRACE_WORDS | {"user", "host"})
    return [*rest, *events] if is_pair else []


def _is_table(lines: list[str], suffix: str, options: TableOptions) -> bool:
    is_named, is_stated = suffix in _TABLE_SUFFIXES, options != TableOptions()
    is_log = 2 * sum(bool(TIMESTAMP.search(line[:200])) for line in lines[:50]) > len(lines[:50])
    if text_form(lines).name != "lines" or (is_log and not (is_named or is_stated)):
        return False
    if not (split := split_sample(lines, options)).records:
        return False
    if is_stated or has_measurements(split.records):
        return True
    layout = guessed_layout(split, None)
    rows = [record.cells for record in split.records if record.line >= layout.start]
    if split.width == 1:
        cells = [row[0] for row in rows]
        # Strings of digits start with 0 at times, and have few kinds of digit or many digits.
        are_counts = all(re.fullmatch(r"0|-?[1-9]\d{0,8}", cell) for cell in cells)
        if are_counts and (len(set("".join(cells))) > 8 or (is_named and layout.header)):
            return True
        return is_named and bool(layout.header) and _names_sequences(layout.names[0], cells)
    if split.evenness > 0.9 and (is_named or _has_short_cells(split)):
        return True
    # A ragged table is still a table. Rows of tokens vary in length, and share one vocabulary.
    is_headed = layout.header and (is_named or _has_short_cells(split))
    return bool(is_headed or (is_named and len(set(map(len, rows))) < 3))


def _names_sequences(title: str, cells: list[str]) -> bool:
    is_unlike_cells = title.islower() and "".join(cells).isupper()
    return is_unlike_cells or bool(set(name_words(title)) & _SEQUENCE_WORDS)


def _has_short_cells(split: Split) -> bool:
    """Not so in a trace of letters of which the separator happens to be one."""
    lengths = sorted(len(cell) for record in split.records for cell in record.cells)
    return lengths[len(lengths) // 2] < 40 and split.evenness > 0.5
