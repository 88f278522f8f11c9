from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.sources import Stream

from paratope import InputError
from paratope.files.tables.arff import arff_rows
from paratope.files.text import Source

HEADER = """% it's a comment
@RELATION 'a test'
@attribute 'the size' NUMERIC % in metres
@attribute\tcount\tinteger [0,9]
@ATTRIBUTE code{'00123', '?', "a b"}
@attribute note string
@attribute day date "dd/MM/yyyy"

@Data % here it starts
"""
DAY = date(2024, 2, 1)
LINES = {
    "1.5,2,'00123',x,01/02/2024 % it's, a remark": (1.5, 2, "00123", "x", DAY),
    "1e3\t2\t'?'\t'50% {off}'\t'01/02/2024'": (1000, 2, "?", "50% {off}", DAY),
    "?, ?, ?, ?, ?": (None,) * 5,
    r"""'1', -2, "a b", 'it\'s\n\\', ?, {5}""": (1, -2, "a b", "it's\n\\", None),
    "NaN 0 '?' é\u00a0é ?": (None, 0, "?", "é\u00a0é", None),
    "{}": (0, 0, "00123", None, date(1970, 1, 1)),
    "{1 7, 2 ?, 3 '}', 4 01/02/2024}, {0.5}": (0, 7, None, "}", DAY),
}
BAD_LINES = {
    "1,2,a,b": "has 4 values for 5 attributes",
    "1,,a,b,?": "write \\? for a missing value",
    "1,2,'a,b,?": "a quote never closes",
    "one,2,a,b,?": "'one' in column 'the size' is not a number",
    "'?',2,a,b,?": "is not a number",
    "1,2,a,b,2024-02-01": "'2024-02-01' in column 'day' is not a date",
    "{5 1}": "from 0 to 4",
    "{0 1, 0 2}": "its own index",
    "{0 1, 1}": "pairs",
    "{0 1": "a brace",
}


def read(source):
    return pl.concat(rows.frame for rows in arff_rows(source, True))


def test_columns_have_their_declared_types(write):
    frame = read(Source(write("a.arff", HEADER + "\n".join(LINES))))
    assert frame.rows() == list(LINES.values())
    assert frame.columns == ["the size", "count", "code", "note", "day"]
    assert frame.dtypes == [pl.Float64, pl.Int64, pl.Categorical, pl.Categorical, pl.Date]
    assert read(Source(write("empty.arff", HEADER))).schema == frame.schema


def test_an_integer_attribute_may_hold_fractions(write):
    assert read(Source(write("a.arff", HEADER + "{1 2.5}")))["count"].item() == 2.5


@pytest.mark.parametrize("line", BAD_LINES)
def test_a_bad_line_is_named(line, write):
    with pytest.raises(InputError, match=f"a.arff, line 11: .*{BAD_LINES[line]}"):
        read(Source(write("a.arff", f"{HEADER}{{}}\n{line}\n1\n")))


@given(st.lists(st.sampled_from([*LINES, *BAD_LINES, "", "% note"])), st.integers(1, 20))
def test_a_stream_skips_bad_lines_wherever_it_is_cut(lines, step):
    stream = Stream(HEADER + "".join(f"{line}\n" for line in lines), step)
    found = [
        pair
        for rows in arff_rows(stream, False)
        for pair in zip(rows.places, rows.frame.rows(), strict=True)
    ]
    numbered = list(enumerate(lines, 10))
    assert found == [(number, LINES[line]) for number, line in numbered if line in LINES]
    assert [n for n, _ in stream.rejected] == [n for n, line in numbered if line in BAD_LINES]


@pytest.mark.parametrize(
    ("pattern", "text", "moment"),
    [
        ("", "2001-04-03T12:13:14", (2001, 4, 3, 12, 13, 14)),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSSXXX\"", "2001-04-03T12:00:00.250+05:30", None),
        ("MM/dd/yy", "04/03/01", (2001, 4, 3)),
        ("yyyyMMdd", "20010403", (2001, 4, 3)),
        ("yyyy-MM", "2001-04", (2001, 4, 1)),
        ("\"d MMMM yyyy, h 'o''clock' a\"", "3 April 2001, 1 o'clock PM", (2001, 4, 3, 13)),
        ("'EEE MMM dd HH:mm z yyyy'", "Tue Apr 03 12:00 GMT+02:00 2001", (2001, 4, 3, 10)),
        ("'yyyy DDD z'", "2001 093 UTC", (2001, 4, 3, 0)),
    ],
)
def test_dates_follow_the_declared_format(pattern, text, moment, write):
    path = write("a.arff", ["@relation r", f"@attribute t date {pattern}", "@data", f'"{text}"'])
    moment = moment or (2001, 4, 3, 6, 30, 0, 250_000)
    assert read(Source(path)).item() == (date if len(moment) == 3 else datetime)(*moment)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("@attribute a real", "line 3: two attributes are named 'a'"),
        ("@attribute b relational", "line 3: the type 'relational' is not"),
        ("@attribute b", "line 3: an attribute needs a name and a type"),
        ("@attribute b {x,", "line 3: the list of values does not end"),
        ("@attribute b date yyyy-ww", "line 3: 'ww' in a date format"),
        ("1", "and then @data"),
    ],
)
def test_a_bad_header_is_refused(line, message, write):
    with pytest.raises(InputError, match=message):
        read(Source(write("a.arff", ["@relation r", "@attribute a real", line])))
