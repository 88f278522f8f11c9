import base64
import csv
import io
import os
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

MARKUP = '"><script>document.title="run"</script><img src=http://localhost:1/x>$\\frac$'
TAGS = {
    "html",
    "head",
    "meta",
    "link",
    "title",
    "style",
    "body",
    "h1",
    "h2",
    "p",
    "dl",
    "div",
    "dt",
}
TAGS |= {"dd", "img", "table", "tbody", "tr", "th", "td", "code", "mark", "span"}
RNG = np.random.default_rng(0)


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.texts, self.marked = [], [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)
        self.marked += [data] * (self.get_starttag_text() == "<mark>")


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


@pytest.fixture
def jobs(write, tmp_path):
    rows = [[*RNG.normal(size=2).round(3), [MARKUP, "_b"][n % 2]] for n in range(200)]
    table = write("normal.csv", as_csv([[MARKUP, "y", "kind"], *rows]))
    new = write("<b>new.csv", as_csv([[MARKUP, "y", "kind"], *rows[:9], [70, 0, MARKUP]]))
    odd_rows = [[f"{MARKUP}!", 0, "_b", MARKUP, MARKUP]] * 20
    hostile = write("<i>.csv", as_csv([[MARKUP, "y", "kind", "id", f"<{MARKUP}"], *odd_rows]))
    words = write("normal.txt", ["open " + "read " * n + "close" for n in range(120)])
    odd = write("odd.txt", ["open read close", "open <script>alert(1)</script> close"])
    labels = write("labels", ["0", "1"])
    cities = write(
        "cities.csv", as_csv([["name", "x", "y"], *([MARKUP, n, n * n % 7] for n in range(9))])
    )
    for number, glyph in enumerate(RNG.random((12, 8, 8)) < 0.3):
        (tmp_path / "glyphs").mkdir(exist_ok=True)
        Image.fromarray(glyph).save(tmp_path / "glyphs" / f"<i>{number}.png")
    return {
        "rows": (["detect", table, new], "70"),
        "cells": (["detect", table, hostile, "--show", "all", "--id", "id"], MARKUP[:60]),
        "sequences": (["detect", words, odd], "<script>alert(1)</script>"),
        "evaluate": (["evaluate", words, odd, "--labels", labels], "2 (an anomaly)"),
        "sweep": (["evaluate", words, odd, "--labels", labels, "--sweep", "-n", 3], "contiguous"),
        "validate": (["classify", table, "--target", "kind"], MARKUP),
        "predict": (["classify", table, new, "--target", "kind"], "<b>new.csv"),
        "network": (["cluster", table], "clusters"),
        "glyphs": (["cluster", tmp_path / "glyphs"], "<i>"),
        "tour": (["tour", cities, "--generations", 1], MARKUP),
    }


@pytest.mark.parametrize(
    "job",
    [
        "rows",
        "cells",
        "sequences",
        "evaluate",
        "sweep",
        "validate",
        "predict",
        "network",
        "glyphs",
        "tour",
    ],
)
def test_a_page_stands_alone_and_users_text_stays_text(run, jobs, job, tmp_path):
    (arguments, wanted), path = jobs[job], tmp_path / "page.html"
    finished = run("paratope", *arguments, "--report", path)
    assert (finished.status, finished.out) == (0, run("paratope", *arguments).out)

    def check(page):
        assert set(page.tags) <= TAGS
        assert "img" in page.tags
        assert all(source.startswith("data:") for source in page.sources)
        assert any(
            wanted in text for text in (page.marked if arguments[0] == "detect" else page.texts)
        )
        assert "run" not in page.texts

    check(page := Parsed(path.read_text()))
    for kind, _, content in (source.partition(";base64,") for source in page.sources):
        if "svg" in kind:
            assert not ElementTree.fromstring(base64.b64decode(content)).findall(".//{*}script")
    if not (browser := shutil.which("chromium")):
        pytest.skip("the page was read, but there is no Chromium to show it")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = subprocess.run(
        [browser, *flags, "--dump-dom", path.as_uri()], capture_output=True, check=True, timeout=120
    )
    check(Parsed(shown.stdout.decode()))


def test_a_page_does_not_grow_with_the_items(run, write, tmp_path):
    normal, sizes = write("normal.txt", [f"{n:b}" for n in range(4096, 4400)]), []
    for count in (2000, 200_000):
        new = write("new.txt", [f"{n % 4096 + 4096:b}" for n in range(count)])
        run("paratope", "detect", normal, new, "--reasons", "none", "--report", tmp_path / "p.html")
        sizes.append((tmp_path / "p.html").stat().st_size)
    assert sizes[1] < 1.2 * sizes[0]


@pytest.mark.parametrize("command", ["detect", "check"])
def test_a_page_says_what_was_silenced_and_lists_every_change(run, write, tmp_path, command):
    lines = [f"2024-01-01 10:00:{n:02} INFO served page {n}" for n in range(60)]
    errors = ["disk full", "lost the connection to host", "cannot parse reply"]
    normal = write("normal.log", lines)
    new = write("new.log", [*lines, *(f"2024-01-01 10:01:00 ERROR {error}" for error in errors)])
    run("paratope", command, normal, new, "--ignore", "disk", "--report", tmp_path / "p.html")
    text = " ".join(Parsed((tmp_path / "p.html").read_text()).texts)
    assert 'Lines that match "disk" were not judged' in text
    changes = text.partition("what has changed")[2].partition("Findings")[0]
    assert [error in changes for error in errors] == [False, True, True]
    assert "more in paratope check" not in text


def test_a_report_never_replaces_an_input(run, jobs):
    arguments = jobs["rows"][0]
    assert run("paratope", *arguments, "--report", arguments[1]).refused("is an input")
    assert run("paratope", *arguments, "--report", jobs["tour"][0][1]).refused("name of a page")
