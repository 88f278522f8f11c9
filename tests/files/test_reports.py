"""Tables as reports and other programs export them: with totals, in JSON documents, and so on."""

import json
import random
import zipfile
from itertools import groupby

import openpyxl
import pandas as pd
import pytest

from paratope import InputError, read_table
from paratope.files import text
from paratope.files.tables import totals

DRAW = random.Random(0)
NAMES = ["region", "shop", "count", "amount"]
ROWS = [
    (region, shop, DRAW.randrange(1, 9), DRAW.randrange(1, 9999) / 100)
    for region, shop, size in [("east", "a", 1), ("east", "b", 40), ("west", "c", 30)]
    for _ in range(size)
]


@pytest.fixture(params=[1 << 24, 64])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", request.param)


def lines(rows):
    return [",".join("" if cell is None else str(cell) for cell in row) for row in [NAMES, *rows]]


def sums(rows, divisor=1):
    return [round(sum(row[column] for row in rows) / divisor, 2) for column in (2, 3)]


def with_subtotals():
    report = []
    for region, rows in groupby(ROWS, lambda row: row[0]):
        for shop, own in groupby(rows := list(rows), lambda row: row[1]):
            report += [*(own := list(own)), (region, f"{shop} Total", *sums(own))]
        report.append(("Subtotal", None, *sums(rows)))
    return [*report, ("Grand Total", None, *sums(ROWS))]


TOTAL, AVERAGE = ("Total", None, *sums(ROWS)), ("Average", None, *sums(ROWS, len(ROWS)))
REPORTS = {
    "subtotals": with_subtotals(),
    "total first": [*ROWS, TOTAL, AVERAGE, ("Max", None, 8, 99)],
    "average first": [*ROWS, AVERAGE, TOTAL],
    "average alone": [*ROWS, AVERAGE],
}


@pytest.mark.parametrize("name", REPORTS)
def test_rows_that_sum_up_others_are_no_items(run, write, any_blocks, name):
    clean, report = write("clean.csv", lines(ROWS)), write("report.csv", lines(REPORTS[name]))
    assert read_table(report).rows() == ROWS
    normal = write("normal.csv", lines(ROWS[::-1]))
    expected, found = (run("paratope", "detect", normal, new) for new in (clean, report))
    assert found.rows == expected.rows
    assert "sums up rows above it" in found.err


def test_a_workbook_has_subtotals_too(tmp_path):
    book = openpyxl.Workbook()
    for row in [NAMES, *with_subtotals()]:
        book.active.append(row)
    book.save(path := tmp_path / "report.xlsx")
    assert read_table(path).rows() == ROWS


def test_a_long_table_is_searched_at_its_end(write, any_blocks, monkeypatch):
    monkeypatch.setattr(totals, "_SEARCHED_ROWS", 5)
    for name in ("total first", "subtotals"):
        assert read_table(write("report.csv", lines(REPORTS[name]))).rows() == ROWS


@pytest.mark.parametrize("seed", range(20))
def test_a_category_may_be_named_as_a_total_is(write, seed):
    draw, names = random.Random(seed), ["Total", "Shell", "Average", "Max"]
    rows = [
        (draw.choice(names), "a", draw.randrange(1, 4), draw.randrange(1, 999) / 10)
        for _ in range(200)
    ]
    assert read_table(write("fuel.csv", lines(rows))).rows() == rows


FRAME = pd.DataFrame(ROWS, columns=NAMES)
DOCUMENTS = {
    **{form: FRAME.to_json(orient=form) for form in ("columns", "index", "split")},
    "table": FRAME.to_json(orient="table", index=False),
    "lists": json.dumps(FRAME.to_dict("list")),
    "wrapped": json.dumps({"count": 71, "data": FRAME.to_dict("records"), "links": {"next": None}}),
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("form", DOCUMENTS)
def test_one_json_object_may_hold_the_table(run, write, form, indent):
    path = write("table.json", json.dumps(json.loads(DOCUMENTS[form]), indent=indent))
    frame = read_table(path)
    assert (frame.columns, frame.rows()) == (NAMES, ROWS)
    normal, clean = write("normal.csv", lines(ROWS[::-1])), write("clean.csv", lines(ROWS))
    assert (
        run("paratope", "detect", normal, path).rows
        == run("paratope", "detect", normal, clean).rows
    )


def test_an_index_of_names_is_a_column(write):
    named = FRAME.set_axis([f"r{n}" for n in range(len(ROWS))])
    for form in ("columns", "index"):
        assert read_table(write("a.json", named.to_json(orient=form))).row(2) == ("r2", *ROWS[2])


def test_a_record_with_a_list_of_objects_is_still_a_record(run, write, any_blocks):
    orders = [json.dumps({"sum": n % 7, "kind": "a", "items": [{"n": 1}] * 3}) for n in range(30)]
    assert read_table(normal := write("normal.jsonl", orders)).height == 30
    new = write("new.jsonl", orders[:1])
    assert len(run("paratope", "detect", normal, new, "--ignore", "items").rows) == 1


SURVEY = [
    "Respondent ID,Start Date,Age?,Which fruit?,,,Why?",
    ",,Response,Apple,Pear,Other (please specify),Open-Ended Response",
    *(
        f"{1100 + n},2024-01-{n + 1:02},{20 + n * 7 % 30},{'Apple' * (n % 2)},Pear,fig,taste"
        for n in range(25)
    ),
]


def test_a_survey_with_two_header_rows_names_each_choice(run, write):
    frame = read_table(normal := write("survey.csv", SURVEY))
    assert frame.columns[2:5] == ["Age?", "Which fruit?: Apple", "Which fruit?: Pear"]
    assert frame.height == 25
    assert frame.row(1)[2:] == (27, "Apple", "Pear", "fig", "taste")
    new = write("new.csv", SURVEY[:5])
    assert len(run("paratope", "detect", normal, new, "--as", "table").rows) == 3


@pytest.mark.parametrize(
    ("results", "doubles"),
    [
        ([b"><f>A2*2</f><v/>", b"><f>A3*2</f><v></v>"], None),
        ([b"><f>A2*2</f><v>0</v>", b"><f>A3*2</f><v>0</v>"], None),
        ([b"><f>A2*2</f><v>0</v>", b'><f t="shared" si="0"/><v>6</v>'], [0, 6]),
        ([b' t="str"><f>""</f><v></v>', b"><f>A3*2</f><v>6</v>"], [None, 6]),
    ],
)
def test_formulas_need_their_saved_results(tmp_path, results, doubles):
    book = openpyxl.Workbook()
    book.active.append(["=1+1"])  # another sheet does not matter
    sheet = book.create_sheet("R&D")
    for row in [["x", "double"], [0, 111], [3, 111]]:
        sheet.append(row)
    book.save(draft := tmp_path / "draft.xlsx")
    with zipfile.ZipFile(draft) as old, zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            for result in results:
                content = content.replace(b' t="n"><v>111</v>', result, 1)
            new.writestr(name, content)
    if doubles:
        assert read_table(path)["double"].to_list() == doubles
    else:
        with pytest.raises(InputError, match="cell B2: the result of its formula was not saved"):
            read_table(path)
