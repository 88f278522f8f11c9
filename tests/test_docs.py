import csv
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer

from paratope.cli import negsel
from paratope.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SENTENCES = r"[A-Z]\S*( \S+){3,}\."
IMMUNE_TERMS = r"(?i)\b(self|foreign|antibod|antigen|epitope|shapespace|memory cell|immun|tolera)"


def words_and_numbers(text):
    """Without the layout, and without the times at which `watch` raised its alarms."""
    text = re.sub(r"(?m)^\d\d:\d\d:\d\d|^\d{4}-\d\d-\d\d$|─", "", text)
    pieces = re.findall(r"\d+\.\d+|\w+|\S", text)
    return [float(piece) if re.fullmatch(r"\d+\.\d+", piece) else piece for piece in pieces]


@pytest.mark.skipif(os.name == "nt", reason="needs bash and a terminal")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(console|python|sh)", page.read_text())],
    ids=lambda page: page.name,
)
def test_examples_give_the_output_that_is_shown(page):
    """Words and whole numbers must be equal. Fractions may move a little, as between machines."""
    real = runpy.run_path(ROOT / "docs/run_examples.py")["with_real_output"](page)
    shown = [
        pytest.approx(piece, rel=0.05, abs=0.02) if isinstance(piece, float) else piece
        for piece in words_and_numbers(page.read_text())
    ]
    if words_and_numbers(real) != shown:
        assert real == page.read_text(), f"run: python docs/run_examples.py {page}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w/.-]+\.md)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / name).read_text())
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
        ]


def test_the_reference_is_up_to_date():
    page = runpy.run_path(ROOT / "docs/write_reference.py")["page"]()
    assert (ROOT / "docs/reference.md").read_text() == page, "run docs/write_reference.py"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in PAGES[1:]}


@pytest.mark.parametrize("name", [command.name for command in app.registered_commands])
def test_help_is_in_whole_sentences_without_immune_terms(name):
    command = typer.main.get_command(app).commands[name]
    for text in [command.help, *(parameter.help for parameter in command.params)]:
        assert re.fullmatch(SENTENCES, text)
        assert not re.search(IMMUNE_TERMS, text)


def test_the_help_of_negsel_is_in_whole_sentences():
    for action in negsel._parser()._actions[1:]:  # the first is argparse's own --help
        assert re.fullmatch(SENTENCES, action.help)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_example_watches_a_real_process():
    alarms = subprocess.check_output(
        [sys.executable, ROOT / "examples/watch_system_calls.py"], text=True
    )
    found = {alarm["item"]: alarm["response"] for alarm in map(json.loads, alarms.splitlines())}
    assert (found[401], found[515]) == ("first", "secondary")
    assert len(found.keys() - {*range(401, 413), 513, 514, 515}) <= 3  # of 20 in danger, at 1%


def test_the_audit_finds_what_its_page_says(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples/expenses", "examples/expenses")
    page = ROOT / "docs/audit.md"
    first, second = map(str.split, re.findall(r"paratope detect examples.*", page.read_text()))
    shown = run(*first, "--format", "table").out
    findings = [" ".join(text.split()) for text in re.split(r"(?m)^ +\d+  R\d+ ", shown)[1:5]]
    problems = re.findall(r"(?m)^\| `(.*?)` \|.*\| (\d+) \|$", page.read_text())
    assert len(problems) == 4
    assert all(sum(words in finding for finding in findings) == 1 for words, _ in problems)

    assert run(*second).status == 0
    rows = sorted(
        csv.DictReader(Path("scores.csv").read_text().splitlines()),
        key=lambda row: -float(row["score"]),
    )
    assert {row["anomalous"] for row in rows[:14]} == {"true"}
    wrong = [
        [
            r["category"] == "meals" and float(r["amount"]) > 500,
            r["tax"] < "0",
            r["currency"] == "BTC",
            r["amount"] == "see note",
        ]
        for r in rows[:14]
    ]
    assert np.sum(wrong, axis=0).tolist() == [int(count) for _, count in problems]
    assert "it looks like a timestamp" in Path("audit.html").read_text()
