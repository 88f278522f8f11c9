"""Sequences from lines, FASTA, strace output, folders and tables of events."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from paratope.data.sequences import Item, Sequences
from paratope.files.kinds import STRACE_LINE, TIMESTAMP, is_log, token_separators, trace_kind
from paratope.files.text import MAX_BYTES, Source, files_below, lines_of
from paratope.files.tokens import token_lines
from paratope.runtime.arrays import offsets_of
from paratope.runtime.errors import InputError, counted, remarks

if TYPE_CHECKING:
    from paratope.files.tables.rows import Rows


_LARGE_TEXT = 1 << 21  # which repays compiling
_LETTERS_PER_PIECE = 1 << 14
_PIECE = re.compile(rf"(?s).{{1,{_LETTERS_PER_PIECE}}}\S*")


class Batch(NamedTuple):
    """Sequences or the rows of a table, and their names if they have any."""

    items: Any
    names: list[str] | None = None
    labels: list[str] | None = None


@dataclass(frozen=True)
class Spelling:
    """How text spells a sequence."""

    #: What parts tokens besides blanks; None for letters.
    separators: str | None
    keeps_case: bool = False

    @classmethod
    def of_lines(cls, lines: list[str], stated: str | None) -> "Spelling":
        lines = [TIMESTAMP.sub("", line) for line in lines] if is_log(lines) else lines
        separators = None if stated == "letters" else token_separators(lines)
        return cls(separators or "" if stated == "tokens" else separators)

    @classmethod
    def of_alphabet(cls, symbols: Collection[Any], letters: bool) -> "Spelling":
        """As a model's symbols were spelled, so that no batch is read otherwise than another."""
        joined = "".join(map(str, symbols))
        separators = None if letters else "".join(mark for mark in ",;|" if mark not in joined)
        return cls(separators, keeps_case=joined != joined.upper())

    def split(self, line: str) -> Item:
        if self.separators is None:
            return line.strip()
        for mark in self.separators:
            line = line.replace(mark, " ")
        return line.split()

    def pack(self, lines: list[str]) -> Sequences:
        if self.separators is None:
            return Sequences.of(lines)
        for mark in self.separators:
            lines = list(map(methodcaller("replace", mark, " "), lines))
        if max(map(len, lines), default=0) <= _LETTERS_PER_PIECE:
            return Sequences.of_tokens(map(str.split, lines))
        # Tokens are far larger as Python strings than as codes, so a long line goes in pieces.
        pieces = [_PIECE.findall(line) for line in lines]
        packed = Sequences.of_tokens(map(str.split, chain.from_iterable(pieces)))
        firsts = offsets_of(np.array(list(map(len, pieces))))
        return replace(packed, offsets=packed.offsets[firsts])


def line_batches(source: Source, spelling: Spelling, whole: bool) -> Iterator[Batch]:
    blank = 0
    if has_times := is_log(source.sample):
        remarks.info("%s: left out the timestamp of each line", source.name)
    edges = None if spelling.separators is None else " \t" + spelling.separators
    for text in [source.text()] if whole else source.texts():
        text = TIMESTAMP.sub("", text) if has_times else text
        if spelling.separators is not None and len(text) > _LARGE_TEXT and text.isascii():
            items = token_lines(text, spelling.separators)
        else:
            items = spelling.pack([kept for line in lines_of(text) if (kept := line.strip(edges))])
        blank += text.count("\n") - len(items)
        if len(items):
            yield Batch(items)
    if blank:
        remarks.info("%s: skipped %s", source.name, counted(blank, "blank line"))


def fasta_batches(source: Source, spelling: Spelling, whole: bool) -> Iterator[Batch]:
    """A record is complete when the next begins."""
    pending: list[str] = []
    for text in [] if whole else source.texts():
        if (cut := f"\n{text}".rfind("\n>")) >= 0:
            if (done := "".join([*pending, text[:cut]])).strip():
                yield _fasta_records(done, source.name, spelling)
            pending, text = [], text[cut:]
        pending.append(text)
    if (rest := source.text() if whole else "".join(pending)).strip():
        yield _fasta_records(rest, source.name, spelling)


def _fasta_records(text: str, name: str, spelling: Spelling) -> Batch:
    before, *records = re.split(r"\n[ \t]*>", re.sub(r"\n;.*", "", f"\n{text}"))
    if before.strip():
        raise InputError(f"{name}: FASTA must start with a line such as >name")
    titles, _, bodies = zip(*(record.partition("\n") for record in records), strict=True)
    # Lower case marks repeats or low confidence, not other residues.
    residues = ["".join((body if spelling.keeps_case else body.upper()).split()) for body in bodies]
    return Batch(Sequences.of(residues), [(title.split() or [""])[0] for title in titles])


def strace_batch(source: Source) -> Batch:
    calls = _calls_by_process(source.texts(whole=True))
    return Batch(Sequences.of_tokens(calls.values()), list(calls))


def _calls_by_process(texts: Iterable[str]) -> dict[str, list[str]]:
    calls: dict[str, list[str]] = defaultdict(list)
    names: dict[str, str] = {}
    children: set[str] = set()
    for text in texts:
        children.update(re.findall(r"Process (\d+) attached", text))
        for bracketed, bare, call in STRACE_LINE.findall(text):
            if call:
                # On standard error, the first process has a number only while it has children.
                is_first = bracketed and children and bracketed not in children
                process = "main" if is_first else bracketed or bare or "main"
                calls[process].append(names.setdefault(call, call))
    return calls


def folder_batch(source: Source, spelling: Spelling | str | None, encoding: str | None) -> Batch:
    """Each file, hidden ones aside, is one sequence. `spelling` may be what the user stated."""
    names, traces, size, kinds = [], [], 0, set()
    for path in files_below(source.path):
        file = Source(path, encoding)
        kinds.add(kind := trace_kind(file.sample))
        if kind == "strace":
            trace = "\n".join(map(" ".join, _calls_by_process(file.texts(whole=True)).values()))
        elif kind == "fasta":
            residues = _fasta_records(file.text(), file.name, Spelling(None)).items
            trace = "".join(map(residues.item, range(len(residues))))
        else:
            trace = file.text()
        if (size := size + len(trace)) > MAX_BYTES:
            raise InputError(f"{source.name}: larger than the limit of {MAX_BYTES >> 30} GiB")
        names.append(path.relative_to(source.path).as_posix())
        traces.append(" ".join(filter(None, map(str.strip, lines_of(trace)))))
    if not isinstance(spelling, Spelling):
        spelling = Spelling.of_lines(traces[:200], "tokens" if "strace" in kinds else spelling)
    if spelling.separators is None:
        traces = [trace.replace(" ", "") for trace in traces]
    return Batch(spelling.pack(traces), names)


def event_batch(rows: "Rows", trace: str, event: str, label: str | None) -> Batch:
    """The events of each trace, in the order of the file."""
    import polars as pl

    def cells(name: str) -> pl.Series:
        return rows.frame[name].cast(pl.String).str.strip_chars()

    frame = pl.DataFrame(
        {"trace": cells(trace), "event": cells(event), "label": cells(label or trace)}
    )
    for name, column in ((trace, "trace"), (event, "event")):
        if (is_empty := frame[column].fill_null("") == "").any():
            raise rows.error(is_empty.arg_true()[0], f"column {name!r} is empty")
    tokens = frame["event"].unique(maintain_order=True)
    traces = frame.group_by("trace", maintain_order=True).agg(
        pl.col("event").cast(pl.Enum(tokens)).to_physical(),
        pl.col("label").unique(maintain_order=True),
    )
    if (is_mixed := traces["label"].list.len() > 1).any():
        mixed = traces["trace"][is_mixed.arg_true()[0]]
        raise InputError(f"{rows.source}: the rows of {mixed!r} have different labels")
    events = traces["event"]
    codes = events.explode().to_numpy().astype(np.int32)
    sequences = Sequences(codes, offsets_of(events.list.len().to_numpy()), tokens.to_list())
    labels = traces["label"].list.first().to_list() if label else None
    return Batch(sequences, traces["trace"].to_list(), labels)
