"""The scripts of examples/papers, on small inputs of a user's own."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parent.parent / "examples" / "papers"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Runs a script, and gives the numbers of the first printed line that starts with a name."""

    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(EXAMPLES / f"{name}.py", run_name="__main__")
        with Image.open(f"{name}.png") as picture:
            assert np.array(picture.convert("L")).std() > 0
        lines = [line.strip() for line in capsys.readouterr().out.splitlines()]

        def numbers(start):
            line = next(line for line in lines if line.startswith(start))
            return [float(word.rstrip("%")) for word in line.removeprefix(start).split()]

        return numbers

    return run


@pytest.fixture
def table(tmp_path):
    labels = np.arange(40) % 2
    rows = np.random.default_rng(0).normal(size=(40, 2)) + 8 * labels[:, None]
    path = tmp_path / "table.csv"
    np.savetxt(path, np.column_stack([rows, labels]), "%g", ",", header="x,y,label", comments="")
    return path


def test_ra_isis(example, tmp_path):
    bitmaps, names = runpy.run_path(EXAMPLES / "ra_isis.py")["rendered"]()
    (tmp_path / "glyphs").mkdir()
    for index in (0, 7, 33, 40, 66, 73):
        Image.fromarray(bitmaps[index]).save(tmp_path / f"glyphs/{names[index]}-{index}.png")
    numbers = example("ra_isis", "glyphs", "--seeds", 1)
    assert (len(numbers("identity")), numbers("strokes")) == (3, [1])


def test_ichimura_kamada(example, table):
    numbers = example("ichimura_kamada", table, "--cities", table, "--generations", 5)
    assert numbers("CSAIMClassifier()") == [100, 100]
    assert numbers("both")[0] > 0


def test_engelbrecht(example, table):
    assert example("engelbrecht", table, "--passes", 3)("clonal")[-1] == 100


def test_textor(example, write):
    own, foreign = write("own.txt", ["abc cab bca"] * 20), write("foreign.txt", ["xyz zyx"] * 5)
    assert example("textor", "--own", own, "--foreign", foreign, "-n", 4)("2") == [1, 1, 1]


def test_wortel(example, write):
    rng = np.random.default_rng(0)
    own, foreign = (write(abc, "".join(rng.choice(list(abc), 900))) for abc in ("abc", "xyz"))
    assert example("wortel", own, foreign, "--sizes", 60, "--runs", 1)("60") == [100, 100, 100]


def test_schroeder(example):
    unweighted, weighted = example("schroeder", "--runs", 1)("6,561")
    assert unweighted == 0.5
    assert 0.85 < weighted < 0.92
