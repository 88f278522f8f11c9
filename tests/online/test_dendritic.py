import numpy as np
import pytest

from paratope import DendriticCells, InputError, load, save


def published(antigens, danger, safe, count, longest):
    """The reports of each type, by cells that are objects."""
    spans = [longest * (n + 1) / count for n in range(count)]
    cells, reports = [{"left": span, "k": 0, "held": []} for span in spans], {}
    for step, (antigen, d, s) in enumerate(zip(antigens, danger, safe, strict=True)):
        cells[step % count]["held"].append(antigen)
        for cell, span in zip(cells, spans, strict=True):
            cell["left"] -= d + s
            cell["k"] += d - 2 * s
            if cell["left"] <= 0 or step == len(antigens) - 1:
                for held in cell["held"]:
                    reports.setdefault(held, []).append(cell["k"])
                cell.update(left=span, k=0, held=[])
    return reports


@pytest.mark.parametrize("seed", range(10))
def test_the_algorithm_is_as_published(both_engines, seed, tmp_path):
    draw = np.random.default_rng(seed)
    steps, count, longest = draw.integers(1, 200), int(draw.integers(1, 30)), draw.integers(0, 300)
    antigens, (danger, safe) = (
        draw.choice(list("abcde"), steps),
        draw.integers(0, (9, 4), (steps, 2)).T,
    )
    halves = np.column_stack([danger / 2] * 2)
    save(
        DendriticCells(n_cells=count, max_lifespan=longest).fit(antigens, halves, safe),
        tmp_path / "m",
    )
    cells, reports = load(tmp_path / "m"), published(antigens, danger, safe, count, longest)
    assert cells.types_ == list(dict.fromkeys(antigens))
    assert cells.k_alpha_ == pytest.approx([np.mean(reports[kind]) for kind in cells.types_])
    mcav = [np.mean(np.array(reports[kind]) > 0) for kind in cells.types_]
    assert cells.anomaly_score([*cells.types_, "new"]) == pytest.approx(
        [*mcav, np.nan], nan_ok=True
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [0, 1], [0]), "safe has the shape"),
        (([1, 2], [0, np.nan], [0, 0]), r"danger\[1\]"),
        (([1, 2], [0, 0], [-1, 0]), r"safe\[0\]"),
        (([], [], []), "no antigens"),
    ],
)
def test_bad_signals_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        DendriticCells().fit(*arguments)
