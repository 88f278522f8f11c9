"""What `negsel` does with its options: learn self, then answer each line as the jar would."""

import sys
from itertools import repeat

import numpy as np

from paratope.cli.java_numbers import format_lines
from paratope.cli.negsel import NegselOptions
from paratope.cli.negsel_files import Scores, read_counts, read_scores
from paratope.data.sequences import Sequences, Windows
from paratope.files.lines import lines_of
from paratope.files.text import Source
from paratope.repertoire.repertoire import Repertoire
from paratope.repertoire.residues import log2_of_successor
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, remarks
from paratope.runtime.parameters import whole_number
from paratope.runtime.progress import report

_ALPHABETS = {
    "binary": "01",
    "binaryletter": "ab",
    "latin": "_abcdefghijklmnopqrstuvwxyz",
    "amino": "ACDEFGHIKLMNPQRSTVWY",
    "damino": "ACDEFGHKMNPRSTVW",
}
_DEGENERATE_AMINO_ACIDS = str.maketrans("ILYQ", "VVFE")
_BLANKS = "".join(map(chr, range(33)))  # what Java trims; other Unicode spaces are letters


def run(options: NegselOptions) -> None:
    if sys.stdout.isatty() or Source("-").is_live:  # a bar would be in the way
        report(None)
    if options.exact and options.logarithms:
        raise InputError("--exact prints whole numbers, so it cannot go with -l")
    if options.self_file == "-":
        raise InputError("-self needs a file, since the test strings come on standard input")
    options = _completed(options)
    if options.inverts and not options.chunks:
        remarks.info("-v does nothing without -k")
    if options.min_match is not None and (options.chunks or not options.counts):
        remarks.info("-p does nothing without -c, or with -k")
    sys.set_int_max_str_digits(0)
    repertoire = _learn(options)
    answered = 0
    for lines in map(lines_of, Source("-", options.encoding).texts()):
        windows, counts = Windows.sliding(Sequences.of(_cleaned(lines, options)), options.n)
        values = _values(repertoire, windows, options)
        printed = log2_of_successor(values) if options.logarithms else values
        sys.stdout.buffer.write(
            format_lines(printed.ravel(), counts * values.shape[1], exact=options.exact)
        )
        sys.stdout.buffer.flush()
        answered += len(lines)
        if options.reports_progress:
            remarks.info("answered %s", counted(answered, "line"))


def _completed(options: NegselOptions) -> NegselOptions:
    """The options, with the rule and the selection that their flags imply."""
    named = (options.rule, options.selection, options.matrix_file, options.counts_file)
    rule = "chunk" if options.chunks else "matrix" if options.matrix_file else None
    positive = options.chunks and options.inverts
    selection = "positive" if positive else "weighted" if options.counts_file else None
    for name, implied, given in (
        ("rule", rule, options.rule),
        ("selection", selection, options.selection),
    ):
        if implied and given not in (None, implied):
            raise InputError(f"--{name} {given} cannot go with flags that ask for {implied}")
    return options._replace(
        counts=options.counts or any(named) or options.r_positive is not None,
        rule=options.rule or rule or "contiguous",
        selection=options.selection or selection or "negative",
    )


def _learn(options: NegselOptions) -> Repertoire:
    lines = _cleaned(lines_of(Source(options.self_file, options.encoding).text()), options)
    scores = (
        read_scores(Source(options.matrix_file, options.encoding)) if options.matrix_file else {}
    )
    alphabet = _alphabet(list(scores) or lines, options)
    if any(lines):
        lines = _usable(lines, alphabet, options)
    elif not alphabet:
        raise InputError(
            f"{options.self_file}: the file is empty, so there is no self to learn; "
            "give -alphabet to count the detectors before selection"
        )
    counts = options.counts_file and read_counts(
        Source(options.counts_file, options.encoding), lines
    )
    repertoire = Repertoire(
        list(filter(None, lines)),
        n=whole_number("-n", options.n, 1),
        r=options.r,
        rule=str(options.rule),
        alphabet=alphabet,
        selection=str(options.selection),
        matrix=_matrix(scores, alphabet, options) if scores else None,
        counts=counts,
        r_positive=options.r_positive,
    )
    if options.reports_progress:
        remarks.info("learnt %s: %s", counted(len(lines), "line"), repertoire)
    return repertoire


def _matrix(scores: Scores, alphabet: str, options: NegselOptions) -> list[list[int]]:
    letters = list(dict.fromkeys(alphabet))
    if lacking := [letter for letter in letters if letter not in scores]:
        raise InputError(
            f"{options.matrix_file}: there are no scores for the letter {lacking[0]!r}"
        )
    return [[scores[row][column] for column in letters] for row in letters]


def _usable(lines: list[str], alphabet: str, options: NegselOptions) -> list[str]:
    n = whole_number("-n", options.n, 1)
    if set(alphabet).isdisjoint(Sequences.of(lines).symbols()):
        raise InputError(
            f"{options.self_file}: none of its letters is in the alphabet {options.alphabet}"
        )
    longest = max(map(len, lines))
    if longest < n:
        raise InputError(
            f"{options.self_file}: no line has n={n} letters; the longest has {longest}"
        )
    if longest > n:
        longer = counted(sum(len(line) > n for line in lines), "self line")
        if options.truncate:
            remarks.info("%s longer than n=%d: learnt the first %d letters only", longer, n, n)
            lines = [line[:n] for line in lines]
        else:
            remarks.info(
                "%s longer than n=%d: learnt every sliding window (--truncate: only the first)",
                *(longer, n),
            )
    return lines


def _cleaned(lines: list[str], options: NegselOptions) -> list[str]:
    lines = list(map(str.strip, lines, repeat(_BLANKS)))
    if options.alphabet == "damino":
        return [line.translate(_DEGENERATE_AMINO_ACIDS) for line in lines]
    return lines


def _alphabet(self_lines: list[str], options: NegselOptions) -> str:
    name = options.alphabet
    digits = "0123456789"[: whole_number("-d", options.digits, 0, 10)]
    if name in _ALPHABETS:
        return _ALPHABETS[name] + digits
    if name == "infer":
        lines = self_lines
    elif name.startswith("file://"):
        path = name.removeprefix("file://")
        lines = _cleaned(lines_of(Source(path, options.encoding).text()), options)
        if not any(lines):
            raise InputError(f"{path}: the file is empty, so it gives no alphabet")
    else:
        known = ", ".join(["infer", "file://PATH", *_ALPHABETS])
        raise InputError(f"unknown alphabet {name!r}; the choices are {known}")
    return "".join(Sequences.of(lines).symbols()) + digits


def _values(repertoire: Repertoire, windows: Windows, options: NegselOptions) -> Array:
    """The whole numbers to print, one window a row."""
    if not (options.counts or options.chunks):
        return repertoire.longest_match(windows)[:, None]
    if options.chunks or (least := options.min_match) is None:
        return repertoire.count_array(windows)[:, None]
    profile = [least] if 1 <= least <= options.n or options.matrix_file else range(options.n + 1)
    return np.column_stack([repertoire.count_array(windows, min_match=k) for k in profile])
