"""Tables as people save them: around, above and below the rows, and within their cells."""

import gzip
import json
import random
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paratope import InputError, read_table
from paratope.files import text
from paratope.files.tables import dates

DRAW = random.Random(0)
ROWS = [
    (date(2023, 1 + n // 28, 1 + n % 28), DRAW.choice(["fuel", "cafe"]), DRAW.randrange(999) / 8)
    for n in range(150)
]
HEADER, LINES = "date,shop,amount", [",".join(map(str, row)) for row in ROWS]
SUM = sum(row[2] for row in ROWS)


@pytest.fixture(params=[1 << 24, 64])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", request.param)


@pytest.mark.parametrize(
    ("lines", "remark"),
    [
        ([f"{HEADER},", *LINES], ""),
        ([HEADER, *(f"{line}," for line in LINES)], ""),
        ([HEADER, *LINES, "*** end of export ***"], "skipped 1 line below the table"),
        ([HEADER, *LINES, ",,", "Figures exclude tax,,", "Source: us, 2024"], "2 lines below"),
        ([HEADER, *LINES, "", "Rows,150"], "1 line below"),
        ([*(f"# remark {n}, of many" for n in range(30)), HEADER, *LINES], "30 lines above"),
        ([*(f"remark {n}" for n in range(900)), HEADER, *LINES], "900 lines above"),
        ([*(f"setting {n},on" for n in range(40)), "", HEADER, *LINES], "40 lines above"),
        (["Made by, the, sales, office", HEADER, *LINES], "1 line above"),
        ([HEADER, ",,[EUR]", *LINES], "took 1 more row for the header"),
        ([HEADER, "-,-,$", *LINES], "took 1 more row for the header"),
        (["When and where,,Money", HEADER, *LINES], "1 line above"),
        ([HEADER, "When?,Where?,How much?", '"{""a"":1}",{},"{""c"":1}"', *LINES], "2 more rows"),
        ([HEADER, *LINES[:70], HEADER, *LINES[70:]], ""),
        ([HEADER, *LINES, f",,{SUM}"], "line 152: skipped this last row"),
        ([HEADER, *LINES, f"Closing balance,,{SUM:.2f}"], "adds up the others"),
        ([HEADER, *LINES, f"2023-12-31,all,{SUM}", "", "Printed on Monday"], "adds up the others"),
    ],
)
def test_what_surrounds_the_rows_is_no_row(write, any_blocks, caplog, lines, remark):
    caplog.set_level("INFO", "paratope")
    frame = read_table(write("table.csv", lines))
    assert (frame.columns, frame.rows()) == (HEADER.split(","), ROWS)
    assert remark in caplog.text


def test_all_rows_may_omit_their_empty_last_cells(write):
    frame = read_table(write("table.csv", [f"{HEADER},approve,reject", *LINES]))
    assert frame.rows() == [(*row, None, None) for row in ROWS]
    with pytest.raises(InputError, match="line 152: 2 cells"):
        read_table(write("table.csv", [f"{HEADER},approve,reject", *LINES, "2023-01-01,1"]))


def test_a_separator_inside_quotes_is_not_taken(write):
    lines = [
        '"job","note","secs","approve"',
        *(f'"j{n}","Batch:7;Form:9;","{n}"' for n in range(9)),
    ]
    assert read_table(write("jobs.csv", lines)).row(1) == ("j1", "Batch:7;Form:9;", 1, None)


@pytest.mark.parametrize(
    "last", ["sum,7.5", "total,7.5", "two words,7.5", "fuel,", "fuel,1000000.5", "fuel,0"]
)
def test_a_last_row_that_does_not_add_up_is_a_row(write, last):
    lines = ["shop,amount", "fuel,1000000.5", *(f"cafe,{n / 7 - 0.7:.2f}" for n in range(11)), last]
    assert read_table(write("table.csv", lines)).height == 13


def test_a_last_row_with_only_a_name_is_a_row(write):
    lines = ["name,team,age", "ann lee,x,31", "bob ray,y,45", "cy young,,"]
    assert read_table(write("table.csv", lines)).row(-1) == ("cy young", None, None)


def test_a_dirty_first_row_is_no_header(write):
    with pytest.raises(InputError, match="line 2: column 'date' holds dates"):
        read_table(write("table.csv", [HEADER, "pending,fuel,unknown", *LINES]))


def test_a_survey_of_words_has_three_header_rows(write):
    ids = '"{""ImportId"":""Q1""}","{""ImportId"":""Q2""}"'
    assert read_table(write("a.csv", ["Q1,Q2", "Why?,How?", ids, "a,b", "c,b"])).height == 2


def test_rows_to_skip_may_be_stated(write):
    path = write("table.csv", ["date,1,2", HEADER, "2020-01-01,example,1", *LINES])
    assert read_table(path, skip_rows=1).height == 151
    assert (
        read_table(write("t.csv", [HEADER, "0,0,0", "1,1,1", *LINES]), skip_rows="2-3").rows()
        == ROWS
    )
    with pytest.raises(InputError, match="a count such as 3"):
        read_table(path, skip_rows="3-2")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["£577", '"£6,755"', "£1.50"], [577, 6755, 1.5]),
        (["2023.01.01.", "2023.12.31."], [date(2023, 1, 1), date(2023, 12, 31)]),
        (["1.5", "#DIV/0!", "#VALUE!", "2.5"], [1.5, None, None, 2.5]),
        (["１３.５", "2"], [13.5, 2]),  # noqa: RUF001
        (['"1,23,456"', '"12,345.50"'], [123456, 12345.5]),
        (["$ (236.96)", "$(8.00)", "$ -", "-$1.50"], [-236.96, -8, 0, -1.5]),
        (["12.50 CR", "30.00 DR"], [12.5, -30]),
        (["08:30", "1 days 00:00:01", "1:00:00"], [30_600, 86_401, 3600]),
        (["192.168.100.101", "192.168.100.102"], None),
        (['"1,2,3"', '"2,3"', "1", '"4,5"', '"3,4"'], ["1,2,3", "2,3", "1", "4,5", "3,4"]),
        (["0001-01-01", "0024-01-15"], [date(1, 1, 1), date(24, 1, 15)]),
        (["31.01.2024", "00.00.0000", "00.00.0000"], [date(2024, 1, 31), None, None]),
        (["20240131", "20240201"] * 10, [date(2024, 1, 31), date(2024, 2, 1)] * 10),
        (['"26,64-"', '"3,5"'], [-26.64, 3.5]),
        (["00060", "00400", "12"], ["00060", "00400", "12"]),
        (["12345678901234567890", "12345678901234567891"], None),
        (["TRUE", "false", "", "True"], [True, False, None, True]),
        (["1", "2", '"1,2"', "3", '"1,2,3"'], ["1", "2", "1,2", "3", "1,2,3"]),
        (["1:30:00", "0:99:99"], None),
        (['"1.234,5"', "free", '"2,25"', "free"], ["1234.5", "free", "2.25", "free"]),
    ],
)
def test_small_spellings(write, cells, values):
    frame = read_table(
        write("table.csv", ["n,cell", *(f"{n % 2},{c}" for n, c in enumerate(cells))])
    )
    assert frame["cell"].to_list() == (values or cells)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", '"1,3"', "3"], "line 4: '1,3' in column 'cell' could be a fraction or a list"),
        ([*["2024-01-31 10:00"] * 4, "2024-01-31 99:99"], "line 6: column 'cell' holds dates"),
        (
            ["$1.50", "$2.25", "$3.00", "¥500"],
            "line 5: column 'cell' holds numbers, but has '¥500'",
        ),
        (['"£6,755"', "£577"], None),
    ],
)
def test_doubtful_cells(write, cells, message):
    path = write("table.csv", ["n,cell", *(f"{n % 2},{c}" for n, c in enumerate(cells))])
    if not message:
        assert read_table(path)["cell"].to_list() == [6755, 577]
        return
    with pytest.raises(InputError, match=message):
        read_table(path)


def test_a_column_of_text_keeps_the_country_na(write):
    path = write("table.csv", ["country,n", "NA,1", "ZA,2", ",3"])
    assert read_table(path, text="country")["country"].to_list() == ["NA", "ZA", None]


def test_a_name_is_never_a_pattern(write, any_blocks):
    lines = ["^b$,*,b", *(f"{n},x,{n}" for n in range(40)), '"1,75",y,0.5', "1,,1"]
    frame = read_table(write("table.csv", lines))
    assert (frame.columns, frame.row(40)) == (["^b$", "*", "b"], (1.75, "y", 0.5))


def test_typed_cells_never_pass_through_text(write, tmp_path):
    book = openpyxl.Workbook()
    for row in [["dose", "ok"], [1.125, True], ["2,5 mg", False], [3, None], [1.5, True], [8.125]]:
        book.active.append(row)
    book.save(path := tmp_path / "table.xlsx")
    assert read_table(path).rows() == [(1.125, True), (2.5, False), (3, None), (1.5, True)]
    objects = write("table.jsonl", ['{"dose": 1.125}', '{"dose": "2,5"}'])
    for each in (path, objects):
        assert read_table(each, decimal="comma")["dose"][:2].to_list() == [1.125, 2.5]


def test_json_keeps_long_integers_and_strings_whole(write):
    lines = [
        json.dumps({"account": 10**20 + n, "note": "a,NaN,b", "x": float("nan")}) for n in (0, 1)
    ]
    assert read_table(write("a.jsonl", lines)).row(1) == (str(10**20 + 1), "a,NaN,b", None)


def test_a_map_in_json_is_left_out(write):
    lines = [json.dumps({"x": n, "seen": {f"key {n}": 1}}) for n in range(10_000)]
    assert read_table(write("a.jsonl", lines)).columns == ["x"]


def test_a_gzip_bomb_is_refused_before_it_is_parsed(write, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 1 << 20)
    with pytest.raises(InputError, match="unpacks past the limit of 100 times"):
        read_table(write("bomb.csv.gz", gzip.compress(b"1,2\n" * 1_000_000)))


CELLS = {
    "whole": st.integers(-99, 99).map(str),
    "fraction": st.integers(-999, 999).map(lambda n: str(n / 4)),
    "code": st.sampled_from(["007", "12", "99999999999999999999"]),
    "word": st.sampled_from(["a", "b c", '"d,e"', '"f\ng"']),
    "missing": st.sampled_from(["", "NA", "nan"]),
}


@given(
    data=st.data(),
    kinds=st.lists(
        st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=2), min_size=2, max_size=3
    ),
    block=st.integers(16, 200),
)
def test_numbers_that_polars_parses_equal_those_read_as_text(
    write, monkeypatch, data, kinds, block
):
    """A column changes its kind of cell half way down, and so after its first block."""
    rows = [[data.draw(CELLS[each[-(n > 6)]]) for each in kinds] for n in range(12)]
    path = write("table.csv", [",".join("abc"[: len(kinds)]), *map(",".join, rows)])

    def outcome():
        try:
            frame = read_table(path, header=True, separator=",")
        except InputError as error:
            return str(error)
        return frame.schema, frame.rows()

    with monkeypatch.context() as patch:
        patch.setattr(text, "_BLOCK", block)
        fast = outcome()
    with monkeypatch.context() as patch:
        patch.setattr(
            "paratope.files.tables.delimited.DelimitedReader._typed", lambda s, d: s._parsed(d, {})
        )
        assert fast == outcome()


@given(
    moments=st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1, max_size=4),
    layout=st.sampled_from(["%F", "%F %T", "%FT%T", "%FT%T.%fZ"]),
    cut=st.integers(0, 30),
)
def test_the_quick_way_to_read_dates_agrees_with_the_general_one(monkeypatch, moments, layout, cut):
    *cells, last = (moment.strftime(layout) for moment in moments * 2)
    cells = pl.Series([*cells, last[:cut] + last[cut + 1 :]])
    quick = dates.readings(cells)["dmy"].to_list()
    with monkeypatch.context() as patch:
        patch.setattr(dates, "iso", lambda _: None)
        assert quick == dates.readings(cells)["dmy"].to_list()
