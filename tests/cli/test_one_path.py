"""Every door to the same bytes gives the same items and the same scores."""

import gzip
import io
import json
import os
import random
import shutil
import threading

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.logs import service_log
from signals import plant

from paratope import load
from paratope.files.text import Source
from paratope.online.monitor import ImmuneMonitor


def table(seed, count):
    rng = np.random.default_rng(seed)
    days = np.datetime64("2024-01-01") + rng.integers(0, 360, count)
    return pl.DataFrame(
        {
            "load": rng.uniform(900, 3000, count).round(3),
            "count": rng.integers(-40, 40, count),
            "place": rng.choice(["Zoë's", 'two\n"lines", here', "a,NaN,b", "sum"], count),
            "ok": rng.random(count) < 0.5,
            "born": days,
        }
    )


def traces(seed, count, symbols):
    draw = random.Random(seed)
    return [[draw.choice(symbols) for _ in range(draw.randrange(4, 12))] for _ in range(count)]


def lines(each):
    return "".join(f"{line}\n" for line in each).encode()


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def workbook(frame):
    book = openpyxl.Workbook()
    for row in [["A title"], frame.columns, *frame.rows()]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def arff(frame):
    kinds = ["real", "integer", "string", "{True, False}", "date yyyy-MM-dd"]
    head = ["@relation r", *map("@attribute {} {}".format, frame.columns, kinds), "@data"]
    return lines([*head, *(f"{a},{b},{c!r},{d},{e}" for a, b, c, d, e in frame.rows())])


def german(frame):
    text = frame.write_csv(separator=";", decimal_comma=True, date_format="%d/%m/%Y")
    total = f"{frame['load'].sum():.3f};;Summe;;".replace(".", ",")
    return f"Bericht\n\n{text}{total}\n\nAlle Angaben netto\n".replace("\n", "\r\n").encode(
        "cp1252"
    )


TABLES = {
    "a.csv": lambda frame: frame.write_csv().encode(),
    "german.csv": german,
    "a.tsv": lambda frame: frame.write_csv(separator="\t").replace("\n", "\r").encode("utf-16"),
    "a.csv.gz": lambda frame: gzip.compress(frame.write_csv().encode()),
    "a.jsonl": lambda frame: frame.write_ndjson().encode(),
    "a.json": lambda frame: json.dumps(frame.to_dicts(), default=str, indent=1).encode(),
    "a.parquet": parquet,
    "a.xlsx": workbook,
    "a.arff": arff,
}
LETTERS = {
    "letters.txt": lambda items: lines(map("".join, items)),
    "a.fasta": lambda items: lines(f">s{n}\n{''.join(x).lower()}" for n, x in enumerate(items)),
    "a.fastq": lambda items: lines(
        f"@s{n}\n{''.join(x)}\n+\n{'@' * len(x)}" for n, x in enumerate(items)
    ),
}
TOKENS = {
    "tokens.txt": lambda items: lines(map(" ".join, items)),
    "stamped.log": lambda items: lines(
        f"{'10:00:07 ' * (n % 3 == 0)}{' '.join(x)}" for n, x in enumerate(items)
    ),
    "column.csv": lambda items: lines(
        ["A title", "id,trace", *(f"t{n},{' '.join(x)}" for n, x in enumerate(items))]
    ),
    "events.csv": lambda items: lines(
        ["pid,event", *(f"{n},{e}" for n, x in enumerate(items) for e in x)]
    ),
    "lists.jsonl": lambda items: lines(
        json.dumps({"id": n, "calls": x}) for n, x in enumerate(items)
    ),
    "bare.jsonl": lambda items: lines(map(json.dumps, items)),
    "lists.parquet": lambda items: parquet(pl.DataFrame({"calls": items})),
    "a.strace": lambda items: lines(f"{9 + n} {e}(1) = 0" for n, x in enumerate(items) for e in x),
}
LOGS = {
    "app.log": lines,
    "windows.txt": lambda items: lines(f"\x1b[32m{x}\x1b[0m\r" for x in items).replace(
        "é".encode(), b"\xe9\0\0", 1
    ),
    "app.log.gz": lambda items: gzip.compress(lines(items)),
}
SERIES = {f"series-{name}": TABLES[name] for name in ("a.csv", "a.jsonl", "a.parquet")}
FORMATS = TABLES | LETTERS | TOKENS | LOGS | SERIES


def series(seed, count):
    """Longer than the delay, with lost rows, missing cells and a spike."""
    frame, draw = plant(count := count + 140, seed)["time", "flow", "inlet"], random.Random(seed)
    flow = frame["flow"].clone().scatter(draw.randrange(count), None).scatter(70, 45.0)
    return frame.with_columns(flow).filter([draw.random() > 0.02 for _ in range(count)])


def items_for(name, seed, count):
    if name in SERIES:
        return series(seed, count)
    if name in TABLES:
        return table(seed, count)
    if name in LOGS:
        trace = ["Traceback (most recent call last):", '  File "a.py", line 3', "KeyError: café"]
        odd = ["", *trace, "2024-03-01 10:00:00,000 INFO [w-1] main: the café is open"]
        return [*[""] * (seed % 2), *service_log(seed, count), *odd * bool(seed)]
    return traces(seed, count, "ACGT" if name in LETTERS else ["open", "read", "write", "close"])


@pytest.fixture
def model(run, write, tmp_path, name):
    normal = write(f"normal-{name}", FORMATS[name](items_for(name, 0, 150)))
    kept = ["--keep", "born"] * (name in TABLES) + ["--delay", 64] * (name in SERIES)
    assert run("paratope", "learn", normal, "-o", tmp_path / "model", *kept).status == 0
    return tmp_path / "model"


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=4)
@given(seed=st.integers(1, 10_000), longest=st.sampled_from([3, 40, 400]))
def test_file_pipe_folder_and_watch_agree(run, write, monkeypatch, model, name, seed, longest):
    items, draw = items_for(name, seed, 12), random.Random(seed)
    path = write(f"folder/{name}", content := FORMATS[name](items))
    expected = (
        load(model).anomaly_score(list(map("".join, items)) if name in LETTERS else items).tolist()
    )

    def detected(new):
        rows = run("paratope", "detect", model, new).rows
        return [(row["item"].removeprefix(f"{name}:"), float(row["score"])) for row in rows]

    def watched(*new):
        observed = []

        def noting(answer, monitor, *arguments):
            observed.extend((observation := answer(monitor, *arguments)).score.tolist())
            return observation

        with monkeypatch.context() as patch:
            for answer in (ImmuneMonitor.observe, ImmuneMonitor.finish):
                patch.setattr(
                    ImmuneMonitor,
                    answer.__name__,
                    lambda *given, answer=answer: noting(answer, *given),
                )
            finished = run("paratope", "watch", model, *new)
        assert " 0 malformed" in finished.err
        return observed

    def cut_at_random(source):
        stream = io.BytesIO(content)
        return iter(lambda: stream.read(draw.randint(1, longest)), b"")

    from_file = detected(path)
    assert [score for _, score in from_file] == expected
    assert detected(path.parent) == from_file
    assert watched(path, "--no-follow") == expected
    with monkeypatch.context() as patch:
        read = Source._read_blocks
        patch.setattr(
            Source, "_read_blocks", lambda s: (cut_at_random if s.is_standard_input else read)(s)
        )
        assert detected("-") == from_file
        assert watched() == expected


NORMAL = [
    "day,amount",
    *(f"{13 + n % 15}/{1 + n % 11:02}/2024,{n * 37 % 101}.5" for n in range(150)),
]


def test_new_is_read_by_the_recipe_of_normal(run, write, tmp_path):
    normal = write("normal.csv", ["junk,1", *NORMAL])
    run(
        "paratope",
        "learn",
        normal,
        "-o",
        model := tmp_path / "m",
        "--skip-rows",
        1,
        "--keep",
        "day",
    )
    plain = run("paratope", "detect", model, write("a.csv", ["day,amount", "2024-02-01,1234"])).rows
    for new in (
        ["junk,1", "day,amount", '01/02/2024,"1,234"'],
        ["day,amount", "01/02/2024,1234"],
        *(["day,amount", f"{count},1234"] for count in (45323, 20240201, 1706745600000)),
    ):
        assert run("paratope", "detect", model, write("b.csv", new)).rows == plain
    elsewhere = write("c.csv", ["day;amount", "01/02/2024;1234"])
    assert run("paratope", "detect", model, elsewhere).refused("the day or the month first")


def test_a_word_among_numbers_is_an_anomaly_and_the_run_goes_on(run, write):
    new = write("new.csv", ["day,amount", "14/01/2024,unknown", '14/01/2024,"$50.50"'])
    first, second = run("paratope", "detect", write("normal.csv", NORMAL), new).rows
    assert (first["anomalous"], second["anomalous"]) == ("true", "false")
    assert "amount is 'unknown'" in first["reason"]


def test_amounts_beside_a_recurring_word_are_judged_and_so_is_the_word(run, write):
    cells = [f'"{n * 37 % 101},5"' if n % 3 else "included" for n in range(300)]
    normal = write(
        "normal.csv", ["size,freight", *(f"{n * 7 % 10},{c}" for n, c in enumerate(cells))]
    )
    new = write("new.csv", ["size,freight", '4,"55,5"', "4,9999999", "4,included", "4,waived"])
    rows = run("paratope", "detect", normal, new).rows
    assert [row["anomalous"] for row in rows] == ["false", "true", "false", "true"]


def test_a_renamed_column_is_named_with_its_near_match(run, write):
    new = write("new.csv", ["day,amounts", "14/01/2024,5"])
    assert run("paratope", "detect", write("normal.csv", NORMAL), new).refused("there is 'amounts'")


def test_each_input_is_read_once(run, write, tmp_path):
    def feed(pipe, count):
        pipe.write_bytes(lines(NORMAL[: 1 + count]))

    for count in (3, 5):
        os.mkfifo(pipe := tmp_path / f"pipe{count}")
        threading.Thread(target=feed, args=(pipe, count), daemon=True).start()
    pipes = tmp_path / "pipe3", tmp_path / "pipe5"
    assert len(run("paratope", "detect", write("normal.csv", NORMAL), *pipes).rows) == 8


def test_a_data_set_s_own_bookkeeping_is_not_read(run, write):
    normal = write("normal.csv", NORMAL)
    for name in ("part-0.csv", "_temporary/0/part-1.csv", "_delta_log/0.json", "day=1/_SUCCESS"):
        shutil.copy(normal, write(f"parts/{name}", ""))
    assert len(run("paratope", "detect", normal, normal.parent / "parts").rows) == 150


def test_known_anomalies_are_compared_and_not_their_hashes(run, write):
    normal = write("normal.csv", ["x,y", *(f"{n % 7},{n * 3 % 11}" for n in range(150))])
    new, known = write("new.csv", ["x,y", "-1,3", "-2,3", "4,4"]), write("odd.csv", ["x,y", "-1,3"])
    (row,) = run("paratope", "evaluate", normal, new, "--anomalies", known).rows
    assert (row["items"], row["anomalies"]) == ("3", "1")


def test_a_table_of_events_may_hold_its_labels(run, write):
    rows = [f"{n},{event},ok" for n in range(120) for event in ("open", "read", "close")]
    normal = write("normal.csv", ["pid,event", *(row.removesuffix(",ok") for row in rows)])
    new = write("new.csv", ["pid,event,verdict", *rows[:30], "500,fork,attack"])
    (row,) = run("paratope", "evaluate", normal, new, "--labels", "verdict").rows
    assert (row["items"], row["roc_auc"]) == ("11", "1.0")


def test_a_folder_is_read_as_normal_data_was(run, write):
    """Timestamps are left out, case is folded, and a wrapped sequence is one item."""
    items = list(map("".join, traces(0, 150, "ACGT")))
    normal = write("normal.fa", [f">s{n}\n{item * 9}" for n, item in enumerate(items)])
    write("new/a.txt", ["10:00:00 acgt"] * 12)
    write("new/b.fa", [">b", "acgt" * 12])
    rows = run("paratope", "detect", normal, normal.parent / "new").rows
    (alone,) = run("paratope", "detect", normal, write("c.txt", ["ACGT" * 12])).rows
    assert [(r["item"], r["score"]) for r in rows] == [
        (n, alone["score"]) for n in ("a.txt", "b.fa")
    ]


def test_a_stream_without_a_header_says_that_it_matches_by_position(run, write):
    finished = run("paratope", "watch", write("normal.csv", NORMAL), stdin=NORMAL[1:9])
    assert "matched the columns by position" in finished.err
    assert "8 items" in finished.err


def test_many_bad_lines_are_counted_and_few_are_told(run, write):
    stream = [*NORMAL[:3], *["1,2,3"] * 5000, NORMAL[3]]
    finished = run("paratope", "watch", write("normal.csv", NORMAL), stdin=stream)
    assert "3 items, 0 alarms, 5,000 malformed lines" in finished.err
    assert finished.err.count("skipped") < 25


def test_a_last_line_without_its_end_is_read(run, write):
    live = write("live.csv", "\n".join(NORMAL[:4]))
    assert (
        "3 items" in run("paratope", "watch", write("normal.csv", NORMAL), live, "--no-follow").err
    )


def test_true_and_false_stand_for_1_and_0(run, write):
    train = write("train.csv", ["ok,class", *(f"{n % 2},{'ab'[n % 2]}" for n in range(40))])
    new = write("new.csv", ["ok", "TRUE", "false"])
    rows = run("paratope", "classify", train, new, "--target", "class").rows
    assert [row["class"] for row in rows] == ["b", "a"]


def test_a_folder_s_name_may_hold_a_column(run, write):
    normal = write(
        "normal.csv",
        ["kind,x", *(f"{'a b' if n % 2 else 'c'},{n % 2 * 50 + n % 7}" for n in range(150))],
    )
    parts = write("parts/kind=a%20b/part.csv", ["x", "53", "3"]).parent.parent
    whole = run("paratope", "detect", normal, write("new.csv", ["kind,x", "a b,53", "a b,3"])).rows
    assert [row["score"] for row in run("paratope", "detect", normal, parts).rows] == [
        row["score"] for row in whole
    ]
