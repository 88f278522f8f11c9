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

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", page.read_text())), {})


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


def commands_in(page):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", page.read_text())
    lines = (line for block in blocks for line in block.splitlines() if "pip " not in line)
    return [line for line in lines if re.search(r"(^|\| )(paratope|negsel) ", line)]


@pytest.mark.parametrize("page", list(filter(commands_in, PAGES)), ids=lambda page: page.name)
def test_commands_run(page, tmp_path, write):
    """On files of the names that the manual uses. Streams end, as they would not in real use."""
    draw = np.random.default_rng(0)
    rows = [
        f"{a:.2f},{b:.2f},p{n},{'ab'[int(a > b)]},0"
        for n, (a, b) in enumerate(draw.random((150, 2)))
    ]
    for name in (
        "normal",
        "new",
        "live",
        "patients",
        "export",
        "tonight",
        "table",
        "stops",
        "monday",
        "tuesday",
        "partitions/a",
    ):
        write(f"{name}.csv", ["x,y,name,diagnosis,errors", *rows])
    shutil.copytree(ROOT / "examples/system-calls", tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples/test-runs", tmp_path, dirs_exist_ok=True)
    shutil.copy(tmp_path / "new.txt", tmp_path / "traces.log")
    for name in ("english.train", "english.test"):
        write(name, ["".join(word) for word in draw.choice(list("abcd"), (30, 10))])
    write("live.jsonl", ['{"calls": ["open"], "failed": 1}'])
    write(
        "berlin52.tsp", "DIMENSION: 2\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 4\n"
    )
    script = [f"python {ROOT}/examples/render_glyphs.py glyphs"] * ("glyphs" in page.read_text())
    script += [
        f"python {ROOT}/{line}"
        for line in re.findall(r"(?m)^python (examples/write_.*)", page.read_text())
    ]
    for line in commands_in(page):
        line = re.sub(
            r"--time-limit \d+", "--time-limit 0", re.sub(r"tail (-n \+1 )?-f", "cat", line)
        )
        script.append(line.replace("paratope watch", "paratope watch --no-follow"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", "\n".join(script)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        timeout=300,  # so that a command that never ends fails
    )
    assert finished.returncode == 0, finished.stderr.decode()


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
    subprocess.run(
        [sys.executable, ROOT / "examples/write_expenses.py", "expenses.csv"], check=True
    )
    page = ROOT / "docs/audit.md"
    first, second = map(str.split, commands_in(page))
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
