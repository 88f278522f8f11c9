"""Measure paratope beside its peers, and write the tables of docs/benchmarks.md."""

import argparse
import compileall
import importlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

from harness import DATA, ROOT, Setting, machine

SECTIONS = (
    "repertoire",
    "rules",
    "sequences",
    "sequence_speed",
    "events",
    "tables",
    "table_speed",
    "series",
    "series_speed",
    "check",
    "check_speed",
    "classic",
    "clustering",
    "classifiers",
    "functions",
    "tours",
    "logs",
    "log_speed",
    "streams",
    "reading",
    "commands",
    "interfaces",
    "steps",
    "wide",
)
PAGE = ROOT / "docs" / "benchmarks.md"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--jar", type=Path, help="the path of negsel2.jar")
    parser.add_argument("--print-only", action="store_true", help="leave the page as it is")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()!r}")
    if not DATA.is_dir():
        parser.error(f"there is no public data at {DATA}; set PARATOPE_DATA")
    # An installed package has its bytecode, as the peers do; a checkout may not.
    compileall.compile_dir(ROOT / "src", quiet=1)
    has_jar = options.jar and options.jar.is_file() and shutil.which("java")
    for section in options.sections or SECTIONS:
        lacks_peer = section == "repertoire" and not has_jar
        if lacks_peer:
            print("negsel2.jar (--jar) or Java is absent: timing paratope alone", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            setting = Setting(Path(scratch), options.jar if has_jar else None)
            tables = importlib.import_module(f"bench_{section}").tables(setting)
            text = "\n\n".join([*tables, machine()])
        print(f"## {section}\n\n{text}\n", flush=True)
        if not (options.print_only or lacks_peer):
            start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
            before, _, after = re.split(f"{start}|{end}", PAGE.read_text())
            PAGE.write_text(f"{before}{start}\n{text}\n{end}{after}")


if __name__ == "__main__":
    main()
