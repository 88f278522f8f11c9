"""The command `negsel`, a drop-in for ``java -jar negsel2.jar``."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from paratope.cli.process import as_command
from paratope.cli.progress import showing_progress
from paratope.runtime.errors import InputError, remarks


class NegselOptions(NamedTuple):
    self_file: str
    n: int
    r: int
    counts: bool
    chunks: bool
    inverts: bool
    logarithms: bool
    min_match: int | None
    alphabet: str
    digits: int
    reports_progress: bool
    exact: bool
    truncate: bool
    encoding: str | None
    rule: str | None
    selection: str | None
    matrix_file: str | None
    counts_file: str | None
    r_positive: int | None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; run negsel with no arguments for its options")


def _parser() -> _Parser:
    parser = _Parser(
        prog="negsel",
        usage="negsel -self FILE -n N -r R [options] < strings",
        description="Score strings by negative selection. A detector is a string of n letters. It "
        "matches another string if r adjacent letters agree, and it is kept only if it matches no "
        "normal (self) string. For each line of standard input, negsel prints the longest stretch "
        "that the line shares with any detector.",
        epilog="example: negsel -self english.train -n 10 -r 4 -c -l < english.test",
        allow_abbrev=False,
    )

    def option(name: str, field: str, help: str, **settings: object) -> None:
        settings = settings or {"action": "store_true"}
        parser.add_argument(f"-{name}", f"--{name}", dest=field, help=help, **settings)  # type: ignore[arg-type]

    option(
        "self",
        "self_file",
        "Read the normal strings from this file, one on each line.",
        metavar="FILE",
        required=True,
    )
    option("n", "n", "The strings have this many letters.", type=int, required=True)
    option("r", "r", "This many adjacent letters make a match.", type=int, required=True)
    option("c", "counts", "Print the number of matching detectors instead.")
    option("k", "chunks", "Count detectors that are r letters at one position (r-chunks) instead.")
    option("v", "inverts", "With -k, count the chunks that the normal strings have.")
    option("l", "logarithms", "Print log2(1 + value) in place of each value.")
    option(
        "p",
        "min_match",
        "With -c, count the detectors that share K adjacent letters. Give 0 for every K up to n.",
        type=int,
        metavar="K",
    )
    option(
        "alphabet",
        "alphabet",
        "Make detectors from these letters: infer (those of the self file, the default), "
        "file://PATH (those of that file), binary, binaryletter, latin, amino or damino.",
        default="infer",
        metavar="NAME",
    )
    option(
        "d", "digits", "Add the first N digits to the alphabet.", type=int, default=0, metavar="N"
    )
    option("g", "reports_progress", "Report progress on standard error.")
    option("o", "ignored", "This option of negsel2.jar does nothing.", nargs="?", metavar="ANY")
    parser.add_argument("--exact", action="store_true", help="Print exact integers, however large.")
    parser.add_argument(
        "--truncate", action="store_true", help="Learn only the first n letters of a normal line."
    )
    parser.add_argument(
        "--encoding",
        help="Name the encoding of all input, if it is not UTF-8, UTF-16 or Windows-1252.",
        metavar="NAME",
    )
    beyond = parser.add_argument_group(
        "other kinds of detector", "Each of these options implies -c."
    )
    beyond.add_argument(
        "--rule",
        metavar="NAME",
        help="Match by this rule: contiguous (the default), chunk, hamming, pattern, "
        "pattern_at_least or matrix.",
    )
    beyond.add_argument(
        "--matrix",
        dest="matrix_file",
        metavar="FILE",
        help="Match where the scores in this file add up to r. It is laid out as a BLOSUM file.",
    )
    beyond.add_argument(
        "--selection",
        metavar="NAME",
        help="Keep the detectors that match no normal string (negative, the default), those that "
        "match one (positive), or those weighted by how many they match (weighted).",
    )
    beyond.add_argument(
        "--counts",
        dest="counts_file",
        metavar="FILE",
        help="Weigh each normal string by the number on the same line of this file.",
    )
    beyond.add_argument(
        "--r-positive",
        type=int,
        metavar="R",
        help="Keep only the detectors that match some normal string at this smaller r.",
    )
    return parser


def _remarks_would_mix_with_answers() -> bool:
    """The jar makes no remarks, so a program that merges the two streams expects only numbers."""
    with suppress(OSError):  # one of them is closed
        return os.path.sameopenfile(1, 2) and not os.isatty(1)
    return False


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    with as_command("negsel"):
        if not arguments:
            _parser().print_help()
            return
        given = vars(_parser().parse_args(arguments))
        options = NegselOptions(*(given[field] for field in NegselOptions._fields))
        if _remarks_would_mix_with_answers() and not options.reports_progress:
            remarks.setLevel(logging.ERROR)
        from paratope.cli.negsel_job import run  # loads NumPy, which the help does not need
        from paratope.runtime.background import compiling_afterwards

        with compiling_afterwards(), showing_progress():
            run(options)
