import io
import logging
import re
import sys
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from paratope import InputError
from paratope.files.tables.workbook import sheet_cells
from paratope.files.text import Source

COVER = [["Annual report"], [], ["Prepared by", "Accounts"]]


def table(height):
    return [["x", "y"], *([n, n + 0.5] for n in range(height))]


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def book_of(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    return book


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def ods(*rows):
    sheet = f'<table:table table:name="a">{"".join(rows)}</table:table>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest></manifest:manifest>",
            "content.xml": f"<office:document-content>{sheet}</office:document-content>",
        }
    )


def ods_row(kind, value, *, gap=0, repeats=1):
    attribute = "value" if kind == "float" else f"{kind}-value"
    cells = f'<table:table-cell table:number-columns-repeated="{gap}"/>' if gap else ""
    if kind:
        cells += f'<table:table-cell office:value-type="{kind}" office:{attribute}="{value}"/>'
    return f'<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>'


@pytest.fixture
def read(write):
    def read(book, wanted=None):
        content = book if isinstance(book, bytes) else saved(book)
        return sheet_cells(Source(write("a.xlsx", content)), wanted)

    return read


def test_cells_keep_their_types_and_rows_their_numbers(read):
    cells = [1.125, "2,5 mg", 3, 1e300, True, "007", date(2024, 1, 31), datetime(2024, 1, 31, 1)]
    cells += [time(1, 2), timedelta(hours=36), timedelta(hours=-2), "two\nlines"]
    found = read(book_of(a=[[], [], [None, *cells], [None, "#DIV/0!", " ", 3.0]]))
    empty = [None] * len(cells)
    assert found == [empty, empty, cells, [None, None, 3, *empty[3:]]]
    assert list(map(type, found[2])) == list(map(type, cells))


@pytest.mark.parametrize("spelling", ["h:mm", "[h]:mm:ss"])
def test_durations_may_pass_a_day(spelling, read):
    book = book_of(a=[[0.5], [1], [1.5], [100.25]])
    for (cell,) in book["a"]:
        cell.number_format = spelling
    assert read(book)[1:] == [[timedelta(days)] for days in (1, 1.5, 100.25)]


def test_durations_in_opendocument(read):
    rows = [ods_row("time", text) for text in ("PT01H02M00S", "PT36H00M01.5S", "-PT02H00M00S")]
    assert read(ods(*rows)) == [[time(1, 2)], [timedelta(1.5, 1.5)], [timedelta(hours=-2)]]


def test_a_hidden_sheet_is_read_only_by_name(read):
    book = book_of(["old"], old=table(90), empty=[], new=table(3))
    assert (read(book), read(book, "OLD"), read(book, "empty")) == (table(3), table(90), [])
    with pytest.raises(InputError, match="no sheet 'odd'; the sheets are 'old', 'empty', 'new'"):
        read(book, "odd")
    with pytest.raises(InputError, match="no visible sheet has cells; --sheet"):
        read(book_of(["old"], empty=[], old=table(3)))


def test_an_empty_sheet_or_a_chart_is_passed_over(read):
    book = book_of(empty=[], data=table(3))
    book.create_chartsheet("chart", 0).add_chart(openpyxl.chart.BarChart())
    assert read(book) == table(3)


@pytest.mark.parametrize(
    "sheets",
    [
        {"cover": COVER, "data": table(30)},
        {"cover": COVER[:1] * 3, "data": table(2)},
        {"data": table(30), "notes": COVER},
        {"cover": COVER, "data": table(60), "next month": table(70)},
    ],
)
def test_the_sheet_that_is_the_table_is_read_with_a_remark(sheets, read, caplog):
    with caplog.at_level(logging.INFO, "paratope"):
        assert read(book_of(**sheets)) == sheets["data"]
    assert "read the sheet 'data', not " in caplog.text


@pytest.mark.parametrize(("first", "second"), [(table(60), table(600)), (COVER, table(2))])
def test_doubt_about_the_sheet_is_a_question(first, second, read):
    with pytest.raises(InputError, match=r"--sheet .*'a' \(\d+ cells\), 'b'"):
        read(book_of(a=first, b=second))


def with_far_cell(place, dimension):
    book = book_of(a=table(3))
    book["a"][place] = 1
    with zipfile.ZipFile(io.BytesIO(saved(book))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if dimension is not None:
        name = "xl/worksheets/sheet1.xml"
        members[name], count = re.subn(rb"<dimension [^>]*>", dimension, members[name])
        assert count == 1
    return zipped(members)


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory")
@pytest.mark.parametrize("dimension", [None, b'<dimension ref="A1:B4"/>', b""])
@pytest.mark.parametrize("place", ["XFD1048576", "CQ1000000"])
def test_a_far_cell_is_refused(place, dimension, read):
    with pytest.raises(InputError, match="spans too many cells"):
        read(with_far_cell(place, dimension))


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory")
@pytest.mark.parametrize("gap", [90, 16_000])
def test_a_far_cell_in_opendocument_is_refused(gap, read):
    rows = [ods_row("float", 1), ods_row("", "", gap=1, repeats=10**6)]
    with pytest.raises(InputError, match="spans too many cells"):
        read(ods(*rows, ods_row("float", 1, gap=gap)))


def test_a_cell_that_is_far_in_one_direction_is_read(read):
    assert read(with_far_cell("XFD2", None))[:2] == [["x", "y", None], [0, 0.5, 1]]
    cells = read(with_far_cell("B100000", b'<dimension ref="A1:XFD1048576"/>'))
    assert (len(cells), cells[-1]) == (100_000, [None, 1])


@pytest.mark.parametrize(
    "content", [b"PK\x03\x04 cut", b"\xd0\xcf\x11\xe0" + bytes(600), zipped({"a.txt": "text"})]
)
def test_what_is_no_workbook_is_refused(content, read):
    with pytest.raises(InputError, match=r"a\.xlsx: not a workbook, or a damaged .*one \(\w"):
        read(content)
