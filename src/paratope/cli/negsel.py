"""The command `negsel`, a drop-in for ``java -jar negsel2.jar``."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from paratope.cli.process import as_command
from paratope.cli.progress import showing_progress
from paratope.runtime.errors import InputError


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

    def option(name: str, help: str, **settings: object) -> None:
        settings = settings or {"action": "store_true"}
        parser.add_argument(f"-{name}", f"--{name}", help=help, **settings)  # type: ignore[arg-type]

    option("self", "the self strings, one a line", metavar="FILE", required=True)
    option("n", "length of the strings", type=int, required=True)
    option("r", "adjacent letters that make a match, at most n", type=int, required=True)
    option("c", "count the matching detectors instead")
    option("k", "count matching r-chunk detectors instead")
    option("v", "with -k: count the chunks that self has")
    option("l", "print log2(1 + value)")
    option(
        "p",
        "with -c: count detectors that share K letters; 0 gives the counts for K = 0 to n",
        type=int,
        metavar="K",
    )
    option(
        "alphabet",
        "infer (the letters of the self file; default), file://PATH (the letters of that file), "
        "binary, binaryletter, latin, amino or damino",
        default="infer",
        metavar="NAME",
    )
    option("d", "add the first N digits to the alphabet", type=int, default=0, metavar="N")
    option("g", "report progress on standard error")
    option("o", "accepted, and does nothing", nargs="?", metavar="ANY")
    parser.add_argument("--exact", action="store_true", help="print whole integers")
    parser.add_argument(
        "--truncate", action="store_true", help="learn only the first n letters of a self line"
    )
    parser.add_argument(
        "--encoding", help="of all input, if not UTF-8, UTF-16 or Windows-1252", metavar="NAME"
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    with as_command("negsel"):
        if not arguments:
            _parser().print_help()
            return
        options = _parser().parse_args(arguments)
        from paratope.cli.negsel_job import run  # loads NumPy, which the help does not need

        with showing_progress():
            run(options)
