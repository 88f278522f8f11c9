import math
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from paratope.runtime import kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def compiled_kernels(monkeypatch):
    monkeypatch.setattr(kernels, "interpreter_budget", 0)


@pytest.fixture(params=["compiled", "interpreted"])
def both_engines(request, compiled_kernels, monkeypatch):
    if request.param == "interpreted":
        monkeypatch.setattr(kernels, "interpreter_budget", math.inf)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("PARATOPE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no public data at {folder}; set PARATOPE_DATA")
    return folder
