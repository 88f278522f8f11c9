"""Damaged copies of sound files: each is read, or refused with a message. PARATOPE_FUZZ multiplies
the number of copies."""

import gzip
import io
import json
import os
import random
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

import paratope
from paratope import InputError
from paratope.files import models
from paratope.files.images import read_array
from paratope.files.items import ItemFile, Reading
from paratope.files.kinds import kind_in
from paratope.files.kinds.base import Learning
from paratope.files.labels import read_labels
from paratope.files.scoring import batches_for
from paratope.files.text import Source

COPIES = 40 * int(os.environ.get("PARATOPE_FUZZ", 1))
SAMPLES = Path(__file__).parent / "models"
FRAME = pl.DataFrame(
    {
        "x": [n * 7 % 11 / 4 for n in range(12)],
        "y": [n * n % 5 for n in range(12)],
        "day": [f"2026-01-{n * 5 % 28 + 1:02}" for n in range(12)],
        "kind": ["a", 'b,"c"', None] * 4,
    }
)
PIECES = [*(b"\n", b'"', b",", b";", b"\0", b"\xff", b"{", b"[", b":", b"-", b" ", b"%", b"\r")]
PIECES += [
    b"1e999",
    b"nan",
    b"9" * 30,
    b"null",
    b"-1",
    b"0",
    b"\xe2\x80\xa8",
    "٣²".encode(),
    b"\\ud800",
]


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def items(path):
    file = ItemFile(path, Reading())
    return kind_in(file).normal(file, Learning({}, {}))


def stream(path):
    if not hasattr(stream, "detector"):
        stream.detector = paratope.TableDetector(keep=["day"]).fit(
            FRAME.with_columns(pl.col("day").str.to_date())
        )
    file = ItemFile(Source(path, skips_bad_lines=True), Reading())
    for batch in batches_for(stream.detector, file, may_be_empty=True):
        try:
            paratope.ImmuneMonitor(stream.detector).observe(batch.items).alarms()
        except InputError as error:
            pytest.fail(f"a line would end the watch: {error}")


HEAD = b"NAME: a\nTYPE: TSP\nDIMENSION: 3\nEDGE_WEIGHT_TYPE: "
FILES = {
    "a.csv": (FRAME.write_csv().encode(), items),
    "b.csv": (("Title\n" + FRAME.write_csv(separator=";").replace(".", ",")).encode(), items),
    "a.csv.gz": (gzip.compress(FRAME.write_csv().encode(), mtime=0), items),
    "a.jsonl": (FRAME.write_ndjson().encode(), items),
    "a.json": (FRAME.write_json().encode(), items),
    "a.parquet": (written(FRAME.write_parquet), items),
    "a.xlsx": (written(partial(pd.DataFrame(FRAME.to_dicts()).to_excel, engine="openpyxl")), items),
    "a.npy": (
        written(lambda file: np.save(file, np.eye(3))),
        lambda path: read_array(Source(path)),
    ),
    "a.arff": (
        b"@relation r\n@attribute 'x y' real\n@attribute k {a,b}\n@data\n1,a\n?,'b'\n",
        items,
    ),
    "a.fasta": (b">one\nACGT\nac\n;note\n>two x\nGGTA\n", items),
    "a.strace": (
        b'1 open("a") = 3\n2 read(3 <unfinished ...>\n1 close(3) = 0\n2 +++ exited +++\n',
        items,
    ),
    "a.txt": (b"open read close\nopen close\n\nopen read read\n", items),
    "events.csv": (b"pid,event\n1,open\n2,open\n1,read\n2,close\n", items),
    "a.labels": (
        b"item,label\n1,0\n2,attack\n3,0\n",
        lambda path: read_labels(str(path), 3, None, None),
    ),
    "a.png": (
        written(lambda file: Image.new("L", (9, 9)).save(file, "png")),
        lambda p: paratope.read_images([p]),
    ),
    "a.tsp": (
        HEAD + b"GEO\nNODE_COORD_SECTION\n1 0.5 1\n2 3 4\n3 5 9\nEOF\n",
        paratope.read_cities,
    ),
    "b.tsp": (
        HEAD + b"EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n1 2\n3\n",
        paratope.read_cities,
    ),
    "cities.csv": (FRAME.write_csv().encode(), paratope.read_cities),
    "a.tour": (b"TYPE: TOUR\nDIMENSION: 3\nTOUR_SECTION\n1\n3\n2\n-1\n", paratope.read_tour),
    "stream.csv": (FRAME.write_csv().encode(), stream),
    "stream.jsonl": (FRAME.write_ndjson().encode(), stream),
    "a.npz": ((SAMPLES / "1-system.npz").read_bytes(), paratope.load),
}


def damaged(content, draw):
    for _ in range(draw.choice([1, 1, 2, 5])):
        low = draw.randrange(len(content) + 1)
        high = low + draw.choice([0, 0, 1, 1, 3, 12, len(content)])
        piece = draw.choice(
            [b"", draw.randbytes(1), content[low // 2 : low], *[draw.choice(PIECES)] * 3]
        )
        content = content[:low] + piece + content[high:]
    return content


@pytest.mark.filterwarnings("ignore::paratope.ParatopeWarning")
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    (content, read), path, draw = FILES[name], tmp_path / name, random.Random(0)
    path.write_bytes(content)
    read(path)
    for _ in range(COPIES):
        path.write_bytes(copy := damaged(content, draw))
        try:
            read(path)
        except InputError as error:
            assert str(error)  # noqa: PT017
        except BaseException as error:
            error.add_note(f"on {copy[:2000]!r}")
            raise


def leaves(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list) and len(value[key]) < 20:
            yield from leaves(value[key])


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("*.npz")))
def test_a_model_with_a_new_checksum_opens_or_is_refused(name, tmp_path):
    """The checksum is no signature, so the loader cannot count on it."""
    path, draw = tmp_path / name, random.Random(0)
    for _ in range(COPIES // 4):
        with np.load(SAMPLES / name) as archive:
            arrays = dict(archive)
        metadata = json.loads(arrays.pop("paratope").tobytes())
        del metadata["sha256"]
        if draw.random() < 0.5 or not arrays:
            holder, key = draw.choice(list(leaves(metadata)))
            holder[key] = draw.choice([None, -1, 0, 10**12, 1e308, "x", [], {}, [[1]], True])
        elif (array := arrays[key := draw.choice(sorted(arrays))]).size and draw.random() < 0.6:
            array.flat[draw.randrange(array.size)] = np.array(draw.choice([-5, 0, 30_000])).astype(
                array.dtype
            )
        else:
            arrays[key] = draw.choice(
                [array[1:], array[..., 1:], array.ravel(), array.astype(bool)]
            )
        metadata["sha256"] = models._digest(metadata, arrays)
        np.savez(path, paratope=np.frombuffer(json.dumps(metadata).encode(), np.uint8), **arrays)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            try:
                assert type(paratope.load(path)).__name__ == metadata["kind"]
            except InputError as error:
                assert str(error).startswith(str(path))  # noqa: PT017
