"""The files that `negsel` takes beside self: a matrix of scores, and a count for each self line."""

import re

from paratope.files.lines import lines_of
from paratope.files.text import Source
from paratope.runtime.errors import InputError

Scores = dict[str, dict[str, int]]


def read_scores(source: Source) -> Scores:
    """A matrix laid out as BLOSUM files are: a line of letters, then a row for each letter."""
    lines = [
        (number, line.split())
        for number, line in enumerate(lines_of(source.text()), 1)
        if line.strip() and not line.startswith("#")
    ]
    if not lines:
        raise InputError(f"{source.name}: the file is empty, so it gives no matrix")
    (number, letters), scores = lines[0], Scores()
    if max(map(len, letters)) > 1 or len(set(letters)) < len(letters):
        raise InputError(f"{source.name}, line {number}: expected distinct letters, one a column")
    for number, (letter, *row) in lines[1:]:
        if letter not in letters or letter in scores or len(row) != len(letters):
            raise InputError(
                f"{source.name}, line {number}: expected a letter of the first line that has no "
                f"row yet, and {len(letters)} scores"
            )
        values = [_whole_number(word, source, number) for word in row]
        scores[letter] = dict(zip(letters, values, strict=True))
    if lacking := [letter for letter in letters if letter not in scores]:
        raise InputError(f"{source.name}: there is no row for the letter {lacking[0]!r}")
    return scores


def read_counts(source: Source, self_lines: list[str]) -> list[int]:
    """The count of each self line that is not blank."""
    counts = []
    for number, line in enumerate(map(str.strip, lines_of(source.text())), 1):
        if line:
            counts.append(_whole_number(line, source, number))
            if counts[-1] < 0:
                raise InputError(f"{source.name}, line {number}: a count cannot be negative")
    if len(counts) != (wanted := sum(map(bool, self_lines))):
        raise InputError(
            f"{source.name}: expected a count for each self line, {wanted:,} in all, "
            f"but found {len(counts):,}"
        )
    return counts


def _whole_number(word: str, source: Source, line: int) -> int:
    if not re.fullmatch(r"[-+]?\d{1,18}", word):
        raise InputError(f"{source.name}, line {line}: {word[:40]!r} is not a whole number")
    return int(word)
