import gzip
import io
import os
import random
import subprocess
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from paratope import InputError
from paratope.files.tables import parquet
from paratope.files.text import Source

NOON = datetime(2024, 1, 31, 12, tzinfo=UTC)
KEY = uuid.UUID("0123abcd-4567-89ef-0123-456789abcdef")
TEXTS = pl.List(pl.String)
#: A value, its type in the file, and the value and type that are read.
CELLS = {
    "offset": (NOON, pa.timestamp("us", "+05:30"), NOON, pl.Datetime("us", "UTC")),
    "zone": (NOON, pa.timestamp("ns", "Asia/Tokyo"), NOON, pl.Datetime("ns", "UTC")),
    "infinite": (2**63 - 1, pa.timestamp("us"), datetime.max, pl.Datetime("us")),
    "day": (date(2024, 1, 31), pa.date32(), date(2024, 1, 31), pl.Date),
    "first day": (-(2**31) + 1, pa.date32(), date.min, pl.Date),
    "clock": (time(1, 2), pa.time32("ms"), time(1, 2), pl.Time),
    "duration": (timedelta(2), pa.duration("us"), timedelta(2), pl.Duration("us")),
    "uuid": (KEY.bytes, pa.uuid(), str(KEY), pl.Categorical),
    "bytes": (b"\xff\0", pa.binary(), "0xff00", pl.Categorical),
    "letters": (b"007", pa.binary(3), "007", pl.Categorical),
    "json": ("{}", pa.json_(), "{}", pl.String),
    "price": (Decimal("0.35"), pa.decimal128(9, 2), 0.35, pl.Float64),
    "wide": (Decimal("1.5"), pa.decimal256(60, 30), 1.5, pl.Float64),
    "count": (Decimal(2**60 + 1), pa.decimal128(38, 0), 2**60 + 1, pl.Int64),
    "account": (Decimal(10**20 + 1), pa.decimal128(38, 0), str(10**20 + 1), pl.Categorical),
    "half": (1.5, pa.float16(), 1.5, pl.Float32),
    "code": ("007", pa.dictionary(pa.int8(), pa.string()), "007", pl.Categorical),
    "flag": (True, pa.bool_(), True, pl.Boolean),
    "^b$": (1, pa.int64(), 1, pl.Int64),
    "*": (None, pa.null(), None, pl.Null),
    "tokens": (["a b", None], pa.list_(pa.string()), ["a b", None], TEXTS),
    "none": ([], pa.large_list(pa.int8()), [], TEXTS),
    "numbers": ([1.0, 2.5], pa.list_(pa.float64()), ["1", "2.5"], TEXTS),
    "lists": ([[1, 2], [3]], pa.list_(pa.list_(pa.int8())), ["1 2", "3"], TEXTS),
    "pairs": ([("a", 1)], pa.map_(pa.string(), pa.int8()), ['{"key":"a","value":1}'], TEXTS),
    "times": (
        [NOON],
        pa.list_(pa.timestamp("ms", "+05:30")),
        ["2024-01-31 12:00:00.000+00:00"],
        TEXTS,
    ),
}
TABLE = pa.table({name: pa.array([c[0], None] * 3, c[1]) for name, c in CELLS.items()})


def content_of(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def read(path):
    return pl.concat(rows.frame for rows in parquet.parquet_rows(Source(path)))


@pytest.mark.parametrize("name", CELLS)
def test_each_type_of_column_is_read(name, write):
    column = read(write("a.parquet", content_of(TABLE)))[name]
    assert (column.to_list(), column.dtype) == ([CELLS[name][2], None] * 3, CELLS[name][3])


def test_batches_gzip_and_odd_file_names_change_nothing(write, monkeypatch):
    whole = read(write("a.parquet", content := content_of(TABLE, row_group_size=4)))
    monkeypatch.setattr(parquet, "_CELLS_PER_BATCH", 3 * len(CELLS))
    for path in write("[a]*.parquet", content), write("a.parquet.gz", gzip.compress(content)):
        places = [rows.places.tolist() for rows in parquet.parquet_rows(Source(path))]
        assert len(places) > 1
        assert [place for batch in places for place in batch] == [1, 2, 3, 4, 5, 6]
        assert read(path).to_dicts() == whole.to_dicts()


def test_a_file_without_rows_has_its_columns(write):
    assert read(write("a.parquet", content_of(TABLE[:0]))).columns == list(CELLS)


def test_structs_are_flattened(write):
    table = pa.table({"user": [{"^a$": 1, "home": {"city": "Oslo"}}, None]})
    cells = read(write("a.parquet", content_of(table))).to_dict(as_series=False)
    assert cells == {"user.^a$": [1, None], "user.home.city": ["Oslo", None]}
    twice = table.append_column("user.home.city", [[1, 2]])
    with pytest.raises(InputError, match=r"b\.parquet: two columns are named 'user\.home\.city'"):
        read(write("b.parquet", content_of(twice)))


def test_an_index_of_pandas_is_a_column_only_if_it_has_a_name(write):
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=[5, 3, 9])
    assert read(write("a.parquet", frame.to_parquet())).columns == ["x"]
    assert read(write("b.parquet", frame.rename_axis("id").to_parquet())).columns == ["x", "id"]


def test_sparks_timestamps_reach_the_year_9999(write):
    table = pa.table({"until": [datetime(9999, 12, 31)]})
    content = content_of(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(write("a.parquet", content)).item() == datetime(9999, 12, 31)


def test_a_checksum_is_verified(write):
    content = content_of(pa.table({"x": ["abcdef"]}), write_page_checksum=True, compression=None)
    with pytest.raises(InputError, match="damaged Parquet"):
        read(write("a.parquet", content.replace(b"abcdef", b"abcdeg", 1)))


READ_ALL = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
from paratope import InputError
from paratope.files.tables.parquet import parquet_rows
from paratope.files.text import Source
for path in sorted(Path(sys.argv[1]).iterdir()):
    print(path, end=" ", flush=True)
    try:
        print("read", sum(len(rows.frame.to_dicts()) for rows in parquet_rows(Source(path))))
    except InputError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory")
def test_a_damaged_file_is_read_or_refused_in_limited_memory(write, tmp_path):
    draw = random.Random(0)
    pl.DataFrame({"x": range(99), "s": ["a", None, "bc"] * 33}).write_parquet(file := io.BytesIO())
    sound = [file.getvalue(), content_of(TABLE), content_of(TABLE, store_schema=False)]
    sound.append(content_of(TABLE, compression=None, use_dictionary=False, data_page_version="2.0"))
    for number in range(300 * int(os.environ.get("PARATOPE_FUZZ", 1))):
        content = bytearray(draw.choice(sound))
        for _ in range(draw.choice([1, 1, 3])):
            piece = draw.choice([draw.randbytes(1), b"\0", b"\xfe\xff\xff\xff\x07"])
            low = draw.randrange(len(content) - 8)
            content[low : low + len(piece)] = piece
        write(f"{number}.parquet", bytes(content))
    child = subprocess.run([sys.executable, "-c", READ_ALL, tmp_path], capture_output=True)
    assert (child.returncode, child.stderr) == (0, b""), child.stdout[-200:]
    assert b" read " in child.stdout
    assert b" refused" in child.stdout
