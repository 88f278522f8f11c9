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
        description="Negative selection on strings. For each line of standard input, prints the "
        "longest stretch that it shares with an r-contiguous detector that matches no self string.",
        epilog="example: negsel -self english.train -n 10 -r 4 -c -l < english.test",
        allow_abbrev=False,
    )

    def option(name: str, field: str, help: str, **settings: object) -> None:
        settings = settings or {"action": "store_true"}
        parser.add_argument(f"-{name}", f"--{name}", dest=field, help=help, **settings)  # type: ignore[arg-type]

    option("self", "self_file", "the self strings, one a line", metavar="FILE", required=True)
    option("n", "n", "length of the strings", type=int, required=True)
    option("r", "r", "adjacent letters that make a match, at most n", type=int, required=True)
    option("c", "counts", "count the matching detectors instead")
    option("k", "chunks", "count matching r-chunk detectors instead")
    option("v", "inverts", "with -k: count the chunks that self has")
    option("l", "logarithms", "print log2(1 + value)")
    option(
        "p",
        "min_match",
        "with -c: count detectors that share K letters; 0 gives the counts for K = 0 to n",
        type=int,
        metavar="K",
    )
    option(
        "alphabet",
        "alphabet",
        "infer (the letters of the self file; default), file://PATH (the letters of that file), "
        "binary, binaryletter, latin, amino or damino",
        default="infer",
        metavar="NAME",
    )
    option(
        "d", "digits", "add the first N digits to the alphabet", type=int, default=0, metavar="N"
    )
    option("g", "reports_progress", "report progress on standard error")
    option("o", "ignored", "accepted, and does nothing", nargs="?", metavar="ANY")
    parser.add_argument("--exact", action="store_true", help="print whole integers")
    parser.add_argument(
        "--truncate", action="store_true", help="learn only the first n letters of a self line"
    )
    parser.add_argument(
        "--encoding", help="of all input, if not UTF-8, UTF-16 or Windows-1252", metavar="NAME"
    )
    beyond = parser.add_argument_group("other repertoires", "Each of these options implies -c.")
    beyond.add_argument(
        "--rule",
        metavar="NAME",
        help="contiguous (default), chunk, hamming, pattern, pattern_at_least or matrix",
    )
    beyond.add_argument(
        "--matrix",
        dest="matrix_file",
        metavar="FILE",
        help="match where these scores add up to r; the layout is that of a BLOSUM file",
    )
    beyond.add_argument(
        "--selection", metavar="NAME", help="negative (default), positive or weighted"
    )
    beyond.add_argument(
        "--counts",
        dest="counts_file",
        metavar="FILE",
        help="weigh each self line by the number on the same line of this file",
    )
    beyond.add_argument(
        "--r-positive",
        type=int,
        metavar="R",
        help="keep only the detectors that match some self string at this smaller r",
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
