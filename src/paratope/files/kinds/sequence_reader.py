"""Batches of sequences from a file of any form."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from paratope.data.sequences import Sequences
from paratope.files import fasta, strace
from paratope.files.items import Batch, ItemFile
from paratope.files.kinds.events import EventRecipe, read_cases
from paratope.files.kinds.forms import Form, new_form, text_form
from paratope.files.sequences import Tokenizer
from paratope.files.text import MAX_BYTES, Source, files_below
from paratope.runtime.errors import InputError, remarks

if TYPE_CHECKING:
    import polars as pl

Batches = Iterator[Batch[Sequences]]


@dataclass(frozen=True)
class SequenceRecipe:
    """How normal data was read."""

    form: Form
    tokenizer: Tokenizer
    symbols: frozenset[str]
    #: Of its sequences; 0 if it is not known.
    usual_length: int = 0
    events: EventRecipe | None = None


class SequenceReader:
    """Normal data, for which nothing is `learnt`, comes in one batch, and sets the `tokenizer`,
    and for a table of events the recipe `events`."""

    def __init__(self, file: ItemFile, learnt: SequenceRecipe | None) -> None:
        self._file, self._source, self._learnt = file, file.source, learnt
        self.tokenizer = learnt.tokenizer if learnt else Tokenizer(None)
        self.events: EventRecipe | None = None

    def batches(self, form: Form) -> Batches:
        if form.name in ("fasta", "fastq"):
            return self._records(form.name)
        if form.name == "column":
            return self._column(*form.columns)
        if form.name == "events":
            return self._events(*form.columns)
        return {"lines": self._lines, "strace": self._calls, "folder": self._folder}[form.name]()

    def _choose_tokenizer(self, lines: list[str], stated: str | None = None) -> None:
        if not self._learnt:
            self.tokenizer = Tokenizer.of_lines(lines, stated or self._file.reading.form)

    def _lines(self) -> Batches:
        source, blank, has_times = self._source, 0, False
        self._choose_tokenizer([] if self._learnt else source.sample)
        for data, first, size in source.lines() if self._learnt else [source.all_lines()]:
            text = self.tokenizer.cleaned(raw := data.decode())
            if not has_times and (has_times := len(text) < len(raw)):
                remarks.info("%s: left out the timestamp of each line", source.name)
            items, lines = self.tokenizer.pack_text(text), np.arange(first, first + size)
            if len(items) < size:
                lines = lines[list(map(bool, self.tokenizer.filled_lines(text)))]
            blank += size - len(items)
            yield Batch(items, lines)
        source.remark_on_blank(blank, "blank line")

    def _records(self, form: str) -> Batches:
        read = fasta.fasta_records if form == "fasta" else fasta.fastq_records
        learnt, parts = self._learnt, read(self._source, not self._learnt)
        if not (learnt and any(map(str.islower, learnt.symbols))):
            self.tokenizer = replace(self.tokenizer, is_upper_case=True)
        for group in ([part] for part in parts) if learnt else [list(parts)]:
            names = [name for part in group for name in part.names]
            residues = [each for part in group for each in part.residues]
            lines = [line for part in group for line in part.lines]
            residues = list(map(str.upper, residues)) if self.tokenizer.is_upper_case else residues
            yield Batch(Sequences.of(residues), np.array(lines), names)

    def _calls(self) -> Batches:
        calls = strace.calls_by_process(self._source)
        self._choose_tokenizer([], "tokens")
        lines = np.full(len(calls), self._source.last_line)
        yield Batch(Sequences.of_tokens(calls.values()), lines, list(calls))

    def _column(self, name: str) -> Batches:
        from paratope.files.tables.rows import cell_texts, parts_of

        table, reading = self._file.table(), self._file.reading
        name = table.find(name)
        others = [n for n in table.names if n not in table.present([name, reading.labels])]
        named = reading.id or (others[0] if len(others) == 1 else None)
        remarks.info("%s: took the sequences from column %r", self._file.name, name)
        for rows in table.reader.rows() if self._learnt else [table.joined()]:
            if self._source.skips_bad_lines:
                rows = self._file.without_empty(rows, name, "has no sequence")
            values, text = parts_of(cells := table.column(rows, name))
            if values is None or values.dtype.base_type().__name__ != "List":
                self._choose_tokenizer((lines := cell_texts(cells))[:2000])
                items = self.tokenizer.pack(list(map(self.tokenizer.cleaned, lines)))
            else:
                self._choose_tokenizer([], "tokens")
                items = self._from_lists(values, text)
            names, labels = (table.texts(rows, name) for name in (named, reading.labels))
            yield Batch(items, rows.places, names, labels, cells=self._file.shown(rows))

    def _from_lists(self, lists: "pl.Series", text: "pl.Series | None") -> Sequences:
        lines = [None] * len(lists) if text is None else text.to_list()
        pairs = zip(lists.to_list(), lines, strict=True)
        items = [tokens or self.tokenizer.split(line or "") for tokens, line in pairs]
        if self.tokenizer.separators is None:
            return Sequences.of(["".join(filter(None, item)) for item in items])
        return Sequences.of_tokens(items)

    def _events(self, case: str, activity: str) -> Batches:
        self._choose_tokenizer([], "tokens")
        learnt = (self._learnt.events or EventRecipe()) if self._learnt else None
        batch, self.events = read_cases(self._file, case, activity, learnt)
        yield batch

    def _folder(self) -> Batches:
        """Each file is one sequence, unless the normal ones came many to a file."""
        names, traces, size, forms = list[str](), list[str](), 0, set[str]()
        learnt = self._learnt if self._learnt and self._learnt.usual_length else None
        for path in files_below(self._source.path):
            file = ItemFile(path, self._file.reading)
            name = path.relative_to(self._source.path).as_posix()
            if not learnt:
                form = text_form(file.source.sample)
            else:
                form = new_form(file, learnt.form, learnt.symbols)
                if learnt.form.name != "folder" and not _is_one_sequence(file.source, form, learnt):
                    yield self._traces(names, traces, forms)
                    yield from _named_after(name, list(SequenceReader(file, learnt).batches(form)))
                    names, traces = [], []
                    continue
            forms.add(form.name)
            names.append(name)
            traces.append(self._trace_in(file, form))
            if (size := size + len(traces[-1])) > MAX_BYTES:
                raise InputError(
                    f"{self._source.name}: larger than the limit of {MAX_BYTES >> 30} GiB"
                )
        yield self._traces(names, traces, forms)

    def _trace_in(self, file: ItemFile, form: Form) -> str:
        if form.name == "lines":
            lines = self.tokenizer.cleaned(file.source.text()).split("\n")
            return " ".join(filter(None, map(str.strip, lines)))
        batches = SequenceReader(file, self._learnt).batches(form)
        items = (batch.items.item(index) for batch in batches for index in range(len(batch)))
        return "".join(item if isinstance(item, str) else " ".join([*item, ""]) for item in items)

    def _traces(self, names: list[str], traces: list[str], forms: set[str]) -> Batch[Sequences]:
        self._choose_tokenizer(traces[:200], "tokens" if "strace" in forms else None)
        if not self._learnt and forms <= {"fasta", "fastq"}:
            self.tokenizer = Tokenizer(None, is_upper_case=True)
        if self.tokenizer.separators is None:
            traces = [trace.replace(" ", "") for trace in traces]
        return Batch(self.tokenizer.pack(traces), np.ones(len(names), int), names)


def _named_after(file: str, batches: list[Batch[Sequences]]) -> Batches:
    """As a.txt:3 or a.fasta:name. A file's only sequence has just the name of the file."""
    count = 0
    for batch in batches:
        is_alone = len(batches) == len(batch) == 1
        yield replace(
            batch, names=[file if is_alone else f"{file}:{n}" for n in batch.titles(count)]
        )
        count += len(batch)


def _is_one_sequence(source: Source, form: Form, learnt: SequenceRecipe) -> bool:
    """One that is wrapped has lines of equal length, but for the last, and far below the usual."""
    if form.name != "lines":
        return False
    sizes = [len(learnt.tokenizer.split(learnt.tokenizer.cleaned(line))) for line in source.sample]
    if len(sizes := list(filter(None, sizes))) < 2:
        return source.path.stat().st_size <= sum(map(len, source.sample)) + 100  # it has no more
    is_wrapped = len(set(sizes[:-1])) == 1 and sizes[-1] <= sizes[0]
    return is_wrapped and (
        sizes[0] == 1 < learnt.usual_length or sizes[0] * sum(sizes) < learnt.usual_length**2
    )
