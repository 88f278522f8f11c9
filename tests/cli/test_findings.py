"""What a person sees of `detect`, and the input's own cells in its results."""

import csv
import io
import json
import re
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paratope.cli.listing import marked
from paratope.cli.output import csv_cell
from paratope.cli.records import _csv_cells

EXAMPLE = Path(__file__).parents[2] / "examples/system-calls"
DRAW = np.random.default_rng(0)
HEADER = "order_id,shop,amount,weight"
NORMAL = [
    f"{n},{'ab'[n % 2]},{DRAW.normal(50, 5):.2f},{DRAW.normal(9, 1):.1f}" for n in range(1, 601)
]
FINE = [f"{n},a,50.00,9.0" for n in range(30)]
ODD = [
    *(f"{n},a,{5000 + n}.50,9.0" for n in range(9)),
    *["9,a,50.00,-40.0", "10,a,50.00,-50.0", "11,a,50.00,70.0", "12,x,50.00,9.0", "13,y,50.00,9.0"],
]


@pytest.fixture
def detect(run, write):
    def detect(rows, *options, header=HEADER):
        normal, new = write("normal.csv", [HEADER, *NORMAL]), write("new.csv", [header, *rows])
        return run("paratope", "detect", normal, new, *options)

    return detect


def heads(lines):
    """The count and the item of each finding, and whether it is anomalous."""
    found = (re.match(r" *(\d+)  (\S+) +[\d.]+( !)?", line) for line in lines)
    return [(int(match[1]), match[2], bool(match[3])) for match in found if match]


@pytest.mark.parametrize("has_report", [False, True])
def test_the_readme_example_fits_a_terminal_of_80_by_40(on_terminal, tmp_path, has_report):
    options = ["--report", tmp_path / "page.html"] * has_report
    screen = on_terminal("detect", EXAMPLE / "normal.txt", EXAMPLE / "new.txt", *options)
    screen = screen[-39:]  # the next prompt takes a line
    labels = (EXAMPLE / "new.labels").read_text().split()
    odd = [str(number) for number, label in enumerate(labels, 1) if label != labels[0]]
    assert len(odd) == 5
    assert sorted(heads(screen)) == sorted((1, item, True) for item in odd)
    assert any(line.startswith("Anomalous (!): 5 of 60 items") for line in screen)
    assert any(line.startswith("As a whole, the input has changed") for line in screen)


@given(st.lists(st.tuples(st.text("ab ", max_size=150), st.booleans()), max_size=5))
def test_a_long_excerpt_is_cut_around_its_first_mark(excerpt):
    shown, whole = marked(excerpt).plain, "".join(text for text, _ in excerpt)
    kept = re.sub(r"^\.\.\. | \.\.\.$|[][]", "", shown)
    assert (kept in whole, len(kept) <= 140, kept == whole) == (True, True, "..." not in shown)
    first = next((f"[{text[:20]}" for text, is_foreign in excerpt if is_foreign), "")
    assert first in shown


def test_anomalies_with_one_cause_are_one_finding(detect):
    shown = detect([*ODD, *FINE], "--format", "table").out
    assert sorted(count for count, _, _ in heads(shown.splitlines())) == [1, 2, 2, 9]
    assert all(is_anomalous for _, _, is_anomalous in heads(shown.splitlines()))
    assert re.search(r"amount is too high: items (\d, ){5}\d and 3 more", shown)
    assert re.search(r"weight is too low: items 1[01], 1[01]", shown)
    assert "shop is unusual ('x', 'y'): items 13, 14" in shown
    assert re.search(r"score +shop +amount +weight\n", shown)
    assert re.search(r"! +a +50 +\[70\]\n", shown)


def test_normal_items_are_listed_only_on_request_or_for_want_of_others(detect):
    def flags(rows, *options):
        shown = detect(rows, "--format", "table", *options).out
        return [is_anomalous for _, _, is_anomalous in heads(shown.splitlines())], shown

    assert flags([*FINE, *ODD], "--top", 7)[0] == [True] * 4 + [False] * 3
    listed, shown = flags([*FINE, *ODD], "--top", 2)
    assert (listed, "first 2 of 4 findings" in shown) == ([True] * 2, True)
    listed, shown = flags(FINE)
    assert (listed, "Nothing is anomalous" in shown) == ([False] * 5, True)


def test_many_findings_leave_the_first_on_the_screen(on_terminal, write):
    normal = write("normal.txt", ["open " + "read " * n + "close" for n in range(120)])
    screen = on_terminal(
        "detect", normal, write("new.txt", [f"open call{n} close" for n in range(60)])
    )
    assert any(line.startswith("count  item") for line in screen[-39:])
    assert any(re.search(r"the first \d+ of 60 findings", line) for line in screen)


def test_findings_are_joined_across_files(run, write):
    files = [write(f"{name}.csv", [HEADER, *ODD[:9], *FINE]) for name in "ab"]
    command = ("paratope", "detect", write("normal.csv", [HEADER, *NORMAL]), *files)
    ((count, item, _),) = heads(run(*command, "--format", "table").out.splitlines())
    assert (count, "a.csv:" in item) == (18, True)


def test_shown_cells_are_spelled_as_in_the_file_and_change_no_score(detect):
    rows = ["007,a,50.10,9", '8,b,"5,000.00",NA', "9,a,,09.50", *ODD]
    plain, shown = detect(rows).rows, detect(rows, "--show", "all").rows
    assert [list(row.values())[4:] for row in shown] == list(csv.reader(rows))
    assert [dict(list(row.items())[:4]) for row in shown] == plain
    first = detect(rows, "--show", "Amount,1", "--format", "jsonl").out.splitlines()[0]
    assert list(json.loads(first).items())[4:] == [("amount", "50.10"), ("order_id", "007")]
    assert detect(rows, "--show", "amuont").refused("but there is 'amount'")
    table = detect(ODD[:1], "--show", "order_id,amount", "--format", "table").out
    assert re.search(r"order_id +amount +shop +weight\n.*! +0 +\[5000.50\] +a +9\n", table)


def test_shown_text_stays_text(detect):
    header = f"{HEADER},score,=A1,input_score"
    rows = ['1,a,50,9,=1+1,"x;""y""\n\x1b[2J\u2028",[red]']
    (row,) = detect(rows, "--show", "all", header=header).rows
    assert list(row.items())[-3:] == [
        ("input_input_score", "'=1+1"),
        ("'=A1", 'x;"y"\\n\\x1b[2J\\u2028'),
        ("input_score", "[red]"),
    ]
    record = json.loads(detect(rows, "--show", "all", "--format", "jsonl", header=header).out)
    assert (record["=A1"], type(record["score"])) == ('x;"y"\n\x1b[2J\u2028', float)
    shown = detect(rows, "--show", "6,7", "--format", "table", header=header).out
    assert ("\x1b" in shown, "[red]" in shown) == (False, True)


def test_cells_that_skip_the_escaping_need_none():
    texts = ["".join(DRAW.choice(list('a1 .-+=@,;"\n\té'), n % 5)) for n in range(5000)]
    assert _csv_cells(pl.Series(texts)) == list(map(csv_cell, texts))


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_typed_cells_keep_their_types_in_json(run, write, tmp_path, suffix):
    new = pl.read_csv(io.StringIO("\n".join([HEADER, *ODD[:2]]))).with_columns(
        paid=pl.Series([True, None]), at=datetime(2026, 3, 1, 9, 30)
    )
    (new.write_parquet if suffix == "parquet" else new.write_ndjson)(
        path := tmp_path / f"n.{suffix}"
    )
    command = ("paratope", "detect", write("normal.csv", [HEADER, *NORMAL]), path)
    lines = run(*command, "--show", "all,paid,at", "--format", "jsonl").out.splitlines()
    first, second = map(json.loads, lines)
    assert (first["amount"], first["order_id"], first["paid"], second["paid"]) == (
        5000.5,
        0,
        True,
        None,
    )
    assert first["at"] == "2026-03-01 09:30:00"


def test_many_files_share_the_columns_of_the_first(run, write):
    first = write("a.csv", [f"{HEADER},note", "1,a,50.0,9,fine"])
    second = write("b.csv", ["WEIGHT,amount,shop,more", "8.0,51,b,x"])
    normal = write("normal.csv", [HEADER, *NORMAL])
    finished = run("paratope", "detect", normal, first, second, "--show", "all")
    assert [list(row.values())[5:] for row in finished.rows] == [
        ["1", "a", "50.0", "9", "fine"],
        ["", "b", "51", "8.0", ""],
    ]
    assert "column 'more' is not shown" in finished.err
    assert len(run("paratope", "detect", normal, first, second, "--show", "note").rows) == 2


def test_only_rows_have_cells_to_show(run):
    command = ("paratope", "detect", EXAMPLE / "normal.txt", EXAMPLE / "new.txt", "--show", "all")
    finished = run(*command)
    assert (finished.refused("--show needs a table"), finished.out) == (True, "")


def test_the_report_has_the_columns_left_out_and_every_warning(run, write, tmp_path):
    normal = write("normal.csv", [HEADER, *NORMAL])
    new, page, model = write("new.csv", [HEADER, *ODD * 2]), tmp_path / "p.html", tmp_path / "m"
    learning = ("--false-alarm-rate", 0.0001, "--ignore", "shop")
    run("paratope", "learn", normal, *learning, "-o", model)
    for arguments in ([normal, new, *learning], [model, new]):
        run("paratope", "detect", *arguments, "--report", page)
        text = re.sub(r"\s*<[^>]*>\s*", " ", page.read_text())
        assert re.search(r"order_id +it looks like .* shop +an option names it", text)
        assert re.search(r"Warning: .*expect up to 0.\d+%", text)
        assert re.search(r"false alarms to expect +up to 0.[1-9]", text)


def test_the_report_names_the_normal_items_that_were_not_learnt(run, write, tmp_path):
    lines = (EXAMPLE / "normal.txt").read_text().splitlines()
    normal, page = write("normal.txt", [*lines, "fork wait4 " * 300]), tmp_path / "p.html"
    run("paratope", "learn", normal, "-o", model := tmp_path / "model")
    for reference in (normal, model):
        run("paratope", "detect", reference, EXAMPLE / "new.txt", "--report", page)
        assert re.search(r"unlike the rest: items? [\d, ]*301\. For", page.read_text())
