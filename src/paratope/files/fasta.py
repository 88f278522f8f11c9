"""FASTA and FASTQ: named sequences of residues."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, takewhile
from typing import NamedTuple

from paratope.files.lines import lines_of
from paratope.files.text import Source

_NO_RESIDUE = re.compile(r"[^A-Za-z*.?~-]")
_COMMENT = re.compile(r"\n;.*")
_INDENTED_TITLE = re.compile(r"\n[ \t]+>")
#: One read of this many letters may be all that a sample holds.
_LONG_READ = 100_000


class Records(NamedTuple):
    #: The first word of each title.
    names: list[str]
    residues: list[str]
    #: The number of each title's line.
    lines: list[int]
    #: The number of the last line that these records used up.
    end: int


def is_fasta(sample: list[str]) -> bool:
    lines = [line for line in map(str.strip, sample[:200]) if line]
    if not lines or lines[0][0] not in ">;" or not any(line[0] == ">" for line in lines):
        return False
    residues = "".join(line for line in lines if line[0] not in ">;")
    if not residues:
        return sum(line[0] == ">" for line in lines) == 1
    odd = "".join(_NO_RESIDUE.findall(residues))  # prose has more, counting its blanks
    return not odd.strip() or 20 * len(odd) <= len(residues)


def is_fastq(sample: list[str]) -> bool:
    title, *lines = [line.strip() for line in sample] or [""]
    residues = list(takewhile(lambda line: not line.startswith("+"), lines))
    letters, rest = "".join(residues), lines[len(residues) :]
    if not title.startswith("@") or re.search(r"[^\w*.?~-]", letters):
        return False
    if not rest:
        return len(letters) > _LONG_READ
    return rest[0][1:] in ("", title[1:]) or [len(letters)] == list(map(len, rest[1:2]))


def fasta_records(source: Source, whole: bool) -> Iterator[Records]:
    end = 0
    for text in _whole_records(source.texts(whole=whole)):
        before, *records = text.split("\n>")
        first = end + before.count("\n") + 1
        *lines, after = accumulate((record.count("\n") + 1 for record in records), initial=first)
        # In Pearson's first form of the format, a comment is the title of the first record.
        leading = {n: line for n, line in enumerate(before.split("\n"), end) if line.strip()}
        if strays := [number for number, line in leading.items() if line[0] != ";"]:
            if (top := min(leading)) < strays[0]:
                records.insert(0, before.lstrip()[1:])
                lines.insert(0, top)
            else:
                for number in strays:
                    source.reject(number, "FASTA must start with a line such as >name")
        end = after - 1
        if "\n;" in text:
            records = [_COMMENT.sub("", record) for record in records]
        if records:
            names = _names(record.partition("\n")[0] for record in records)
            residues = ["".join(record.partition("\n")[2].split()) for record in records]
            yield Records(names, residues, lines, end)


def _whole_records(texts: Iterator[str]) -> Iterator[str]:
    """Texts in which a line feed starts each line. A record is complete when the next begins."""
    pending: list[str] = []
    for text in texts:
        text = _INDENTED_TITLE.sub("\n>", f"\n{text[:-1]}")
        if (cut := text.rfind("\n>")) >= 0:
            yield "".join([*pending, text[:cut]])
            pending, text = [], text[cut:]
        pending.append(text)
    yield "".join(pending)


def _names(titles: Iterable[str]) -> list[str]:
    return [(title.split(None, 1) or [""])[0] for title in titles]


def fastq_records(source: Source, whole: bool) -> Iterator[Records]:
    """Qualities are checked for their length, and left out."""
    reader = _FastqReader(source)
    for text in source.texts(whole=whole):
        if (records := reader.read(lines_of(text))).names:
            yield records
    if reader.start:
        source.reject(reader.start, "the FASTQ record is cut short")


class _FastqReader:
    """A quality line may start with @ or +, so only its length tells where a record ends."""

    def __init__(self, source: Source) -> None:
        self._source, self._number = source, 0
        #: Of the open record: its first line, or 0 if there is none; its title and residues; and,
        #: after its + line, how many qualities are still to come.
        self.start, self._title = 0, ""
        self._parts: list[str] = []
        self._owed: int | None = None

    def read(self, lines: list[str]) -> Records:
        found, done = Records([], [], [], 0), 0
        while self.start and done < len(lines):
            self._step(lines[done], found)
            done += 1
        done += self._take_four_line_records(
            lines[done : done + (len(lines) - done) // 4 * 4], found
        )
        for line in lines[done:]:
            self._step(line, found)
        return found._replace(end=self.start - 1 if self.start else self._number)

    def _take_four_line_records(self, lines: list[str], found: Records) -> int:
        """The usual form, all at once. Gives the number of lines taken: all, or none."""
        titles, residues, pluses, qualities = (lines[offset::4] for offset in range(4))
        letters, marks = "".join(residues), "".join(qualities)
        if (
            {title[:1] for title in titles} != {"@"}
            or {plus[:1] for plus in set(pluses)} != {"+"}
            or list(map(len, residues)) != list(map(len, qualities))
            or any(mark in letters for mark in "@+ \t")
            or any(blank in marks for blank in " \t")
        ):
            return 0
        found.names.extend(_names(title[1:] for title in titles))
        found.residues.extend(residues)
        found.lines.extend(range(self._number + 1, self._number + len(lines), 4))
        self._number += len(lines)
        return len(lines)

    def _step(self, line: str, found: Records) -> None:
        self._number += 1
        letters = line.replace(" ", "").replace("\t", "")
        if self._owed is not None and len(letters) <= self._owed:
            self._owed -= len(letters)
        elif line.startswith("@") or self._owed is not None:
            if self.start:
                self._source.reject(self.start, "the record needs one quality for each residue")
            self.start = self._number if line.startswith("@") else 0
            self._title, self._parts, self._owed = line[1:], [], None
        elif not self.start:
            if letters:
                self._source.reject(self._number, "a FASTQ record must start with @")
        elif line.startswith("+"):
            self._owed = sum(map(len, self._parts))
        else:
            self._parts.append(letters)
        if self._owed == 0:
            found.names.extend(_names([self._title]))
            found.residues.append("".join(self._parts))
            found.lines.append(self.start)
            self.start, self._owed = 0, None
