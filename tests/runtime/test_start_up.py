import subprocess
import sys

import pytest

import paratope

HEAVY = {"numpy", "numba", "sklearn", "scipy", "polars", "joblib"}


@pytest.mark.parametrize(
    ("code", "allowed"),
    [
        ("import paratope", set()),
        ("import paratope.cli.app, paratope.cli.negsel", set()),
        ("import paratope.cli.detect, paratope.cli.evaluate", {"numpy"}),
        (
            "from paratope import Repertoire; Repertoire(['abab'], n=4, r=2).count(['bbbb'])",
            {"numpy"},
        ),
        (
            "import numpy; from paratope.detect.tables.model import TableModel;"
            "rows = numpy.random.default_rng(0).normal(size=(100, 3));"
            "TableModel().fit(rows).anomaly_score(rows)",
            {"numpy"},
        ),
    ],
)
def test_only_what_a_job_needs_is_loaded(code, allowed):
    program = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert HEAVY.intersection(loaded) == allowed


def test_a_kernel_from_disk_loads_nothing_that_only_compiling_needs():
    program = (
        "import sys, numpy; from paratope.geometry.affinity import nearest;"
        "nearest(numpy.zeros((1, 700_000)), numpy.ones((1, 1)), 1);"
        "print('numba' in sys.modules, 'scipy.linalg' in sys.modules)"
    )
    runs = [subprocess.check_output([sys.executable, "-c", program], text=True) for _ in range(2)]
    assert runs[1].split() == ["True", "False"]


def test_every_public_name_loads():
    assert all(getattr(paratope, name).__name__ == name for name in paratope.__all__)


def test_an_estimator_shows_the_docstring_that_stands_by_its_signature():
    assert all(getattr(paratope, name).__doc__ for name in paratope.__all__)
    assert "false_alarm_rate" in paratope.TableDetector.__doc__
    assert "false_alarm_rate" not in paratope.AiNet.__doc__
