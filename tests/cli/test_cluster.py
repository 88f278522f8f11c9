import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from paratope import read_images
from paratope.files import images

EXAMPLE = Path(__file__).parents[2] / "examples" / "render_glyphs.py"


@pytest.fixture(scope="module")
def glyphs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("glyphs")
    runpy.run_path(EXAMPLE)["render"](folder)
    return folder


def agreement(rows):
    return adjusted_rand_score([row["item"][0] for row in rows], [row["cluster"] for row in rows])


def test_the_example_groups_letters_across_fonts(run, glyphs, tmp_path):
    plot, graph, model = (tmp_path / name for name in ("a.png", "a.dot", "model"))
    rows = run(
        "paratope",
        "cluster",
        glyphs,
        "--level",
        2,
        "--plot",
        plot,
        "--graph",
        graph,
        "--save",
        model,
    ).rows
    assert agreement(rows) > 0.8
    assert np.asarray(Image.open(plot).convert("L")).std() > 10
    assert 'n0_0 [label="2-DejaVuSans.png"]' in graph.read_text()
    assert run("paratope", "cluster", model, glyphs).rows == rows
    assert "120 items in" in run("paratope", "cluster", glyphs, "--format", "table").out


def test_images_of_any_kind_come_to_one_form(glyphs, tmp_path):
    plain = Image.open(glyphs / "R-DejaVuSans.png")
    ink = ImageOps.invert(plain)
    variants = {
        "a.png": plain,
        "dark.bmp": ink,
        "colour.jpg": ImageOps.colorize(plain, "navy", "khaki").resize((300, 300)),
        "wide.png": ImageOps.expand(plain, (90, 3, 0, 9), "white"),
        "deep.tif": Image.fromarray(np.asarray(plain).astype(np.uint16) * 200),
        "black on clear.png": Image.merge("LA", [plain.point(lambda _: 0), ink]),
        "white on clear.webp": Image.merge("RGBA", [plain.point(lambda _: 255)] * 3 + [ink]),
    }
    for name, image in variants.items():
        image.save(tmp_path / name)
    (tmp_path / "notes.txt").write_text("not an image")
    bitmaps, names = read_images(tmp_path)
    assert (bitmaps.shape, names) == ((7, 32, 32), sorted(variants))
    assert abs(bitmaps - bitmaps[0]).mean(axis=(1, 2)).max() < 0.08 < 0.2 < bitmaps[0].mean()


def test_names_stay_text_in_the_graph(run, glyphs, tmp_path):
    (tmp_path / 'a\\"];x[&lt;\n.png').write_bytes((glyphs / "A-DejaVuSans.png").read_bytes())
    graph = run("paratope", "cluster", tmp_path, "--graph", "-", "-o", os.devnull).out
    assert '[label="a\\\\\\"];x[&amp;lt; .png"];' in graph


def test_arrays_and_tables(run, write, tmp_path):
    rows, labels = make_moons(400, noise=0.05, random_state=0)
    np.save(tmp_path / "rows.npy", rows)
    table = write(
        "t.csv",
        [
            "name;$x$;y;kind",
            *(
                f"{k}{i};{x};{y};{k}"
                for i, ((x, y), k) in enumerate(zip(rows, labels, strict=True))
            ),
        ],
    )
    options = ("--id", "name", "--ignore", "kind")
    found = run(
        "paratope",
        "cluster",
        table,
        *options,
        "--plot",
        tmp_path / "a.svg",
        "--save",
        tmp_path / "m",
    ).rows
    assert agreement(found) == 1
    assert run("paratope", "cluster", tmp_path / "m", table, *options).rows == found
    from_array = run("paratope", "cluster", tmp_path / "rows.npy", "-k", 2).rows
    assert [row["cluster"] for row in from_array] == [row["cluster"] for row in found]
    assert len(run("paratope", "cluster", table, *options, "--method", "raisis").rows) == 400


def test_bad_input_names_its_cause(run, write, glyphs, tmp_path, monkeypatch):
    assert run("paratope", "cluster", write("x/bad.png", b"\x89PNG").parent).refused(
        "bad.png: not an image"
    )
    assert run("paratope", "cluster", write("y/notes", "").parent).refused("found no image")
    assert run("paratope", "cluster", glyphs, "-k", 3).refused("--clusters needs --method ainet")
    assert run("paratope", "cluster", glyphs, "--level", 99).refused("level must be")
    assert run("paratope", "cluster", write("a.npy", "abc")).refused("not an array file")
    np.save(tmp_path / "trap.npy", np.array([[print]], object))
    assert run("paratope", "cluster", tmp_path / "trap.npy").refused("allow_pickle")
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    assert run("paratope", "cluster", glyphs).refused("2-DejaVuSans.png: has more than the limit")
