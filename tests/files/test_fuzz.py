"""Damaged copies of sound files: each is read, or refused with a message. PARATOPE_FUZZ multiplies
the number of copies."""

import gzip
import io
import json
import math
import os
import random
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

import paratope
from paratope import InputError
from paratope.files import models, text
from paratope.files.images import read_array
from paratope.files.items import ItemFile, Reading
from paratope.files.kinds import kind_in
from paratope.files.kinds.base import Learning
from paratope.files.labels import read_labels
from paratope.files.scoring import Wanted, batches_for, described, scored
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
    "a.fastq": (b"@one\nACGT\n+\n@III\n@two x\nGG\nTA\n+two x\nII\n+I\n", items),
    "columns.json": (pd.DataFrame(FRAME.to_dicts()).to_json().encode(), items),
    "split.json": (
        pd.DataFrame(FRAME.to_dicts()).to_json(orient="split", indent=1).encode(),
        items,
    ),
    "plain.labels": (b"label\n0\n1\n0\n", lambda path: read_labels(str(path), 3, None, None)),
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


@pytest.mark.filterwarnings("ignore::paratope.ParatopeWarning")
def test_a_workbook_with_a_damaged_part_is_read_or_refused(tmp_path):
    """The archive around it is sound, so no checksum finds the damage."""
    sound, draw = zipfile.ZipFile(io.BytesIO(FILES["a.xlsx"][0])), random.Random(0)
    parts = [name for name in sound.namelist() if name.startswith("xl/") and "theme" not in name]
    for _ in range(COPIES // 4):
        part = draw.choice(parts)
        with zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as archive:
            for name in sound.namelist():
                content = sound.read(name)
                archive.writestr(name, damaged(content, draw) if name == part else content)
        with suppress(InputError):
            items(path)


def clock(n):
    return f"2026-03-{1 + n // 60:02} {n // 6 % 10 + 10}:{n % 6}0:00"


def as_bytes(lines):
    return "".join(f"{line}\n" for line in lines).encode()


STEPS = ["open", "check", "pay", "close"]
LOG = as_bytes(f"{clock(n)} INFO did {STEPS[n % 4]} for order-{100 + n // 4}" for n in range(80))
SALES = [f"{'ab'[n % 2]},{n * 7 % 11},{n * 37 % 101 / 4}" for n in range(40)]
#: A sound file of each kind of item, and what the user states about it.
KINDS = {
    "table.csv": (pl.concat([FRAME] * 4).write_csv().encode(), {}),
    "table.jsonl": (pl.concat([FRAME] * 4).write_ndjson().encode(), {}),
    "totals.csv": (as_bytes(["shop,n,sum", *SALES[:3], "Subtotal,10,27.75", *SALES[3:]]), {}),
    "series.csv": (
        as_bytes(["time,load", *(f"{clock(n)},{math.sin(n / 3):.2f}" for n in range(120))]),
        {"form": "series"},
    ),
    "events.csv": (
        as_bytes(
            ["case,activity,timestamp,resource"]
            + [f"c{n // 4},{STEPS[n % 4]},{clock(n)},u{n % 3}" for n in range(80)]
        ),
        {},
    ),
    "app.log": (LOG, {}),
    "sessions.log": (LOG, {"session": r"order-\d+"}),
    "json.log": (
        as_bytes(
            json.dumps({"time": clock(n), "level": "info", "msg": f"did the {STEPS[n % 4]} {n}"})
            for n in range(40)
        ),
        {},
    ),
    "tokens.txt": (as_bytes(" ".join(STEPS[n % 3 :]) for n in range(30)), {}),
    **{name: (FILES[name][0] * 8, {}) for name in ("a.fasta", "a.fastq", "a.strace")},
}


def learnt(path, reading):
    file = ItemFile(path, reading)
    batch, detector, recipe = kind_in(file).normal(file, Learning({"n_jobs": 1}, {}))
    detector.fit(batch.items)
    detector.recipe_ = recipe()
    return detector


def verdicts(detector, path, reading):
    """None if the file is refused."""
    try:
        batches = scored(detector, batches_for(detector, ItemFile(path, reading)))
        return [
            (name, score)
            for batch in described(batches, Wanted("anomalous"))
            for name, score in zip(batch.names, batch.scores.round(6).tolist(), strict=True)
        ]
    except InputError:
        return None


@pytest.mark.filterwarnings("ignore::paratope.ParatopeWarning")
@pytest.mark.parametrize("name", KINDS)
def test_a_damaged_file_is_judged_alike_however_it_is_cut(name, tmp_path, monkeypatch):
    """As NEW, it is refused or has the same finite scores in small blocks. As NORMAL, it is
    refused or learnt."""
    (content, stated), path, draw = KINDS[name], tmp_path / name, random.Random(0)
    path.write_bytes(content)
    detector = learnt(path, reading := Reading(**stated))
    assert verdicts(detector, path, reading)
    for number in range(COPIES // 8):
        path.write_bytes(copy := damaged(content, draw))
        try:
            whole = verdicts(detector, path, reading)
            with monkeypatch.context() as patch:
                patch.setattr(text, "_BLOCK", draw.randrange(200, 600))
                assert verdicts(detector, path, reading) == whole
            assert all(math.isfinite(score) for _, score in whole or ())
            if number % 3 == 0:
                with suppress(InputError):
                    learnt(path, reading)
        except BaseException as error:
            error.add_note(f"on {copy!r}")
            raise


def leaves(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list) and len(value[key]) < 20:
            yield from leaves(value[key])


def spoiled(array, draw):
    if array.size and draw.random() < 0.6:
        values = [-5, 0, 30_000, *[np.nan, np.inf, 1e30] * (array.dtype.kind == "f")]
        array.flat[draw.randrange(array.size)] = np.array(draw.choice(values)).astype(array.dtype)
        return array
    shapes = [array[1:], array[..., 1:], array.ravel(), array[:0], array[None], array[::-1]]
    return draw.choice([*shapes, *(array.astype(each) for each in (bool, "i1", "f4", ">i8", "U3"))])


ITEMS = {
    name: recorded["items"]
    for file in ("recorded.json", "resumed.json")
    for name, recorded in json.loads((SAMPLES / file).read_text()).items()
}


def use(model, name):
    if isinstance(model, paratope.Optimizer):
        model.ask(1)
    elif isinstance(model, paratope.ImmuneMonitor):
        model.observe([[0.5, "a"], [90.0, "c"]] if "rows" in name else ["acccca", "xyxy"]).alarms()
    elif name in ITEMS:
        for method in ("anomaly_score", "predict", "explain", "affinities"):
            getattr(model, method, len)(ITEMS[name])


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::paratope.ParatopeWarning")
@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("*.npz")))
def test_a_model_with_a_new_checksum_works_or_is_refused(name, tmp_path, monkeypatch):
    """The checksum is no signature, so the loader cannot count on it. Interpreted kernels raise
    where compiled ones would read outside an array."""
    path, draw = tmp_path / name, random.Random(0)
    use(paratope.load(SAMPLES / name), name)
    for _ in range(COPIES // 4):
        with np.load(SAMPLES / name) as archive:
            arrays = dict(archive)
        metadata = json.loads(arrays.pop("paratope").tobytes())
        del metadata["sha256"]
        if draw.random() < 0.5 or not arrays:
            holder, key = draw.choice(list(leaves(metadata)))
            holder[key] = draw.choice([None, -1, 0, 10**12, 1e308, "x", [], {}, [[1]], True])
            change = f"{key} = {holder[key]!r}"
        else:
            key = draw.choice(sorted(arrays))
            arrays[key] = array = spoiled(arrays[key], draw)
            change = f"{key} = {array.dtype} of shape {array.shape}"
        metadata["sha256"] = models._digest(metadata, arrays)
        np.savez(path, paratope=np.frombuffer(json.dumps(metadata).encode(), np.uint8), **arrays)
        try:
            model = paratope.load(path)
        except InputError as error:
            assert str(error).startswith(str(path))  # noqa: PT017
            continue
        assert type(model).__name__ == metadata["kind"]
        with monkeypatch.context() as patch:
            patch.setattr("paratope.runtime.kernels.interpreter_budget", np.inf)
            try:
                with suppress(InputError):
                    use(model, name)
            except BaseException as error:
                error.add_note(f"with {change}")
                raise
