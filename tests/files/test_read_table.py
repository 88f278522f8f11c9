import csv
import gzip
import io
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paratope import InputError, read_table
from paratope.files import text

ROWS = [
    ("Zoë", 1234.5, 3, date(2024, 1, 31)),
    ("Bob", -0.25, None, date(2024, 2, 1)),
    (None, 7.0, 12000, None),
]
NAMES = ["name", "price", "count", "day"]
CLEAN = "name,price,count,day\nZoë,1234.5,3,2024-01-31\nBob,-0.25,,2024-02-01\n,7.0,12000,\n"
GERMAN = "name;price;count;day\nZoë;1.234,5;3;31.01.2024\nBob;-0,25;;01.02.24\n;7;12.000;\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        "\n\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
        "Sales, by day\n\n" + CLEAN,
        "Sales,,,\nExported,2024-03-01,,\n,,,\n" + CLEAN,
        "# made by a script, today\n" + CLEAN,
        CLEAN.replace(",,", ",?,").replace("\n,", "\nNA,").replace(",\n", ",n/a\n"),
        GERMAN,
        "sep=;\n" + GERMAN,
        "Umsatz\n" + GERMAN.replace("1.234,5", "1 234,50 €"),
        'name,price,count,day\n"Zoë","$1,234.50",3,1/31/2024\nBob,(0.25),-,2/1/2024\n,7,"12,000",\n',
        'name, price, count, day\n "Zoë", 1234.5, 3, 31 Jan 2024\nBob, -25%, , "Feb 1, 2024"\n'
        ",7,12000,\n",
    ],
)
def test_every_spelling_reads_as_the_clean_file(write, content):
    frame = read_table(write("table.csv", content))
    assert (frame.columns, frame.rows()) == (NAMES, ROWS)


def test_other_formats_read_as_the_clean_file(write, tmp_path):
    clean = read_table(write("table.csv", CLEAN))
    clean.write_parquet(tmp_path / "[a].parquet")
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    for row in [["Sales"], [], NAMES, *ROWS]:
        sheet.append([None, *row])
    book.save(tmp_path / "table.xlsx")
    arff = (
        "% a note\n@RELATION r\n@attribute 'name' {Zoë, 'Bob'}\n@attribute price real\n"
        "@attribute count integer\n@attribute day date 'yyyy-MM-dd'\n@data\n"
        "Zoë,1234.5,3,'2024-01-31'\n'Bob', -0.25, ?, 2024-02-01\n{0 ?, 1 7, 2 12000, 3 ?}\n"
    )
    packed = [
        write(f"{name}.gz", gzip.compress((tmp_path / name).read_bytes()))
        for name in ("[a].parquet", "table.xlsx")
    ]
    paths = [write("a.arff", arff), write("b", clean.write_ndjson() + "\n"), *packed]
    for path in (*paths, tmp_path / "[a].parquet", tmp_path / "table.xlsx"):
        frame = read_table(path)
        assert (frame.columns, frame.rows()) == (NAMES, ROWS), path


@pytest.mark.parametrize(
    ("content", "names", "first"),
    [
        ("1.5,2\n3.5,4\n", ["column 1", "column 2"], (1.5, 2)),
        ("1,5;2\n3,5;4\n", ["column 1", "column 2"], (1.5, 2)),
        (" 1.5   2\n 3.5  14\n", ["column 1", "column 2"], (1.5, 2)),
        ("a,?\nb,4\nc,5\n", ["column 1", "column 2"], ("a", None)),
        ("x,p\ny,q\nx,q\n", ["column 1", "column 2"], ("x", "p")),
        ("cap,ring\ny,q\nx,q\n", ["cap", "ring"], ("y", "q")),
        (",0,1\n0,1.5,2\n1,3.5,4\n", ["unnamed 1", "0", "1"], (0, 1.5, 2)),
        ("land,2020,2021\nA,1,2\nB,3,4\n", ["land", "2020", "2021"], ("A", 1, 2)),
        ("a,a\n1,2\n", ["a", "a (2)"], (1, 2)),
        ("weight\n1,5\n2,25\n", ["weight"], (1.5,)),
        ('size,n\n5" disk,1\n8" disk,2\n', ["size", "n"], ('5" disk', 1)),
        ('{"a": NaN, "b": 1}\n{"a": 2.5, "b": "2"}\n', ["a", "b"], (None, 1)),
        ('[\n{"a": 1},\n{"a": 2}]', ["a"], (1,)),
        ('{"a": {"b": 1}}\n{"c": "x"}\n', ["a.b", "c"], (1, None)),
        ("t,n\n2024-01-02T03:04:05+01:00,1\n", ["t", "n"], (datetime(2024, 1, 2, 2, 4, 5), 1)),
        ("t,n\n1/13/24 12:30 AM,1\n", ["t", "n"], (datetime(2024, 1, 13, 0, 30), 1)),
        ("kids,n\n0,1\n1,1\n2,1\n1,1\n3+,1\n", ["kids", "n"], ("0", 1)),
    ],
)
def test_headers_and_types(write, content, names, first):
    frame = read_table(write("table", content))
    assert (frame.columns, frame.row(0)) == (names, first)


@given(
    rows=st.lists(st.lists(st.text('xy ,;"\n\té', max_size=5), min_size=3, max_size=3), min_size=1),
    separator=st.sampled_from(",;\t"),
    block=st.integers(40, 200),
)
def test_cells_equal_pythons_reader_across_blocks(write, monkeypatch, rows, separator, block):
    monkeypatch.setattr(text, "_BLOCK", block)
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([["a", "b", "c"], *rows])
    frame = read_table(write("t", content.getvalue()), separator=separator, header=True)
    cells = [tuple(cell.strip() or None for cell in row) for row in rows]
    assert frame.rows() == [row for row in cells if any(row)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "line 4: 2 cells, but the table has 3 columns"),
        ('a,b\n"x\ny",2\n3,4,5\n6,7\n', "line 4: 3 cells"),
        ("1,2\n3,4,5\n6,7,8\n", "line 2: 3 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: 3 cells"),
        ("a,b,c\n1,2\n3,4,5\n", "line 2: 2 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quote opens here and never closes"),
        ("a,b\n1.5,1\n2.5,1\nabc,1\n3.5,1\n", "line 4: column 'a' holds numbers, but has 'abc'"),
        ("a,b\n1.5,1\n-inf,1\n", "line 3: column 'a' has an infinity"),
        ("a,b\n1.5,1\n1e999,1\n", "line 3: column 'a' has an infinity"),
        ("a;b\n1,234;1\n", "line 2: '1,234' in column 'a' could have a decimal comma"),
        ("a;b\n1,5;1\n1.5;1\n", "in column 'a' does not fit a decimal"),
        (
            "a,b\n01/02/2024,1\n",
            "line 2: '01/02/2024' in column 'a' could have the day or the month",
        ),
        ("a,b\n13/02/2024,1\n02/13/2024,1\n", "in column 'a'"),
        ('{"a": 1}\n{"a": Infinity}\n', "line 2: column 'a' has an infinity"),
        ('{"a": 1}\n[1]\n', "line 2: not a JSON object"),
        ('{"a":' * 5000, "line 1: not JSON"),
        ('{"a": 1}\n\n{"a": \n', "line 3: not JSON"),
        ("@relation r\n@attribute a real\n@data\n1\n2,3\n", "line 5: has 2 values for 1 attribute"),
        (b"PAR1\0\0\0", "damaged Parquet"),
        (b"PK\x03\x04\0", "not a workbook"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged or cut short"),
        ("", "has no rows"),
    ],
)
def test_bad_files_name_the_line_and_the_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write("table", content))


def test_options_settle_what_is_ambiguous(write):
    path = write("table", "a;b;c\n1,234;01/02/2024;007\n")
    assert read_table(path, decimal="comma", dates="dmy").row(0) == (1.234, date(2024, 2, 1), "007")
    assert read_table(path, decimal="point", dates="mdy", text="C").row(0) == (
        1234,
        date(2024, 1, 2),
        "007",
    )


def test_files_past_the_limit_are_refused(write, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="larger than the limit"):
        read_table(write("bomb.gz", gzip.compress(b"1,2\n" * 10_000)))


@pytest.mark.parametrize(
    ("name", "shape", "missing"),
    [
        ("framingham.csv", (4240, 16), 645),
        ("heart.c.arff", (303, 14), 7),
        ("processed.cleveland.data", (303, 14), 6),
        ("winequality-red.csv", (1599, 12), 0),
    ],
)
def test_published_files_read_whole(data, name, shape, missing):
    frame = read_table(data / "tables" / "as-published" / name)
    assert (frame.shape, sum(frame.null_count().row(0))) == (shape, missing)
    assert pl.String not in frame.dtypes


def test_units_durations_and_totals_are_understood(write):
    rows = [
        "job,heat,took",
        "a,50.5 °C,0:01:05",
        "b,7 °C,10:00:00",
        "c,,0:00:01.5",
        "Total,57.5 °C,",
    ]
    expected = [("a", 50.5, 65), ("b", 7, 36_000), ("c", None, 1.5)]
    assert read_table(write("table", rows)).rows() == expected


def test_points_between_semicolons_need_proof(write):
    with pytest.raises(InputError, match=r"'1\.001' in column 'a' could have a decimal point"):
        read_table(write("table", "a;b\n1.001;1\n989;2\n"))
    assert read_table(write("table", "a;b\n1.001;0.5\n989;2\n")).row(0) == (1.001, 0.5)
    assert read_table(write("table", "44,7\n49\n45,25\n"), decimal="comma").row(0) == (44.7,)


@given(
    cells=st.lists(st.sampled_from(["x^", "x\x01y", "\ufeffa", "é", "a", '"b,c"']), min_size=1),
    block=st.integers(4, 2000),
)
def test_a_block_may_start_with_any_cell(write, monkeypatch, cells, block):
    """Those that start as compressed data does, or as a byte-order mark, are text like others."""
    monkeypatch.setattr(text, "_BLOCK", block)
    path = write("table.csv", ["name,n", *(f"{cell},1" for cell in cells * 40)])
    assert read_table(path)["name"].to_list() == [cell.strip('"') for cell in cells] * 40


def test_a_second_pass_reads_the_same_encoding(write, monkeypatch):
    """The codes at the end show that the first column is not one of numbers after all."""
    monkeypatch.setattr(text, "_BLOCK", 64)
    content = "code,n\n" + "12,1\n" * 50 + "007,1\n"
    frame = read_table(write("table.csv", content.encode("utf-16")))
    assert frame["code"].to_list() == ["12"] * 50 + ["007"]


def test_a_line_that_could_be_utf_8_does_not_change_the_encoding(write, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 64)
    names = ["café", *["tea"] * 50, "CAFÉ\N{NO-BREAK SPACE}!", *["tea"] * 50, "café"]
    content = "name,n\n" + "".join(f"{name},1\n" for name in names)
    assert read_table(write("table.csv", content.encode("cp1252")))["name"].to_list() == names


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["600 ms", "2.59 s", "1.5 min", "250 µs", ""], [600, 2590, 90_000, 0.25, None]),
        (["2s", "500ms", "1h"], [2, 0.5, 3600]),
        (["917 MiB", "1.25 GiB", "512 KiB"], [917, 1280, 0.5]),
        (["1,5 MB/s", "300 kB/s"], [1.5, 0.3]),
    ],
)
def test_multiples_of_a_unit_are_converted_to_that_of_the_first_cell(write, cells, numbers):
    path = write("panel.csv", ["host;value", *(f"a;{cell}" for cell in cells)])
    assert read_table(path)["value"].to_list() == pytest.approx(numbers)


def test_units_of_different_quantities_are_text(write):
    path = write("panel.csv", ["host;value", "a;5 MB", "a;3 s", "a;4 MB/s", "a;2 s"])
    assert read_table(path)["value"].to_list() == ["5 MB", "3 s", "4 MB/s", "2 s"]
