import ast
import importlib
import shutil
import sys
from pathlib import Path

import numba
import pytest

import paratope
from paratope.runtime import kernel_cache

PACKAGE = Path(paratope.__file__).parent
SOURCES = {
    "far/limits.py": "BASE = 40\n",
    "near.py": """from typing import NamedTuple
from paratope.far.limits import BASE
LIMIT = BASE + 1
class Pair(NamedTuple):
    left: int
    right: int
""",
    "loops.py": """from paratope.near import LIMIT, Pair
from paratope.runtime.kernels import kernel
@kernel
def shifted(pair):
    return pair.left + LIMIT
""",
}


@pytest.fixture
def start(tmp_path, write, monkeypatch):
    """Call a kernel as a new process would; gives its result, and whether it was compiled."""
    for name, text in SOURCES.items():
        write(f"paratope/{name}", text)
    shutil.copytree(PACKAGE / "runtime", tmp_path / "paratope" / "runtime", ignore=_no_caches)
    monkeypatch.setattr(paratope, "__path__", [*paratope.__path__, str(tmp_path / "paratope")])
    monkeypatch.setattr(kernel_cache, "_ROOT", tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        kernel_cache.source_digest.cache_clear()
        kernel_cache._imported_by.cache_clear()
        for name in ("far", "far.limits", "near", "loops"):
            sys.modules.pop(f"paratope.{name}", None)
            vars(paratope).pop(name, None)

    def start(left=1):
        forget()
        loops = importlib.import_module("paratope.loops")
        return loops.shifted(loops.Pair(left, 0)), bool(loops.shifted._compiled.stats.cache_misses)

    yield start
    forget()


def _no_caches(*_):
    return ["__pycache__"]


def kept(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_kernel_is_kept_for_each_type_of_argument(start):
    assert [start(), start(0.5), start(), start(0.5)] == [
        (42, True),
        (41.5, True),
        (42, False),
        (41.5, False),
    ]


def flipped(content):
    place = len(content) // 2
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-50], flipped])
def test_a_damaged_file_is_compiled_again_and_replaced(start, tmp_path, damage):
    start()
    (path,) = kept(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert [start(), start()] == [(42, True), (42, False)]


def test_a_file_that_cannot_be_read_or_written_stops_nothing(start, tmp_path):
    start()
    (path,) = kept(tmp_path)
    path.unlink()
    path.mkdir()
    assert start() == (42, True)


def test_a_change_in_what_is_imported_reaches_the_kernel(start, write, tmp_path):
    start()
    write("paratope/far/limits.py", "BASE = 50\n")
    assert start() == (52, True)
    swapped = SOURCES["near.py"].replace("left: int\n    right", "right: int\n    left")
    write("paratope/near.py", swapped)
    assert start() == (51, True)
    write("paratope/unrelated.py", "BASE = 60\n")
    assert start() == (51, False)
    assert len(kept(tmp_path)) == 1


def test_the_key_follows_every_form_of_import_that_the_package_uses():
    for path in PACKAGE.rglob("*.py"):
        imported = kernel_cache._imported_by(path)
        assert all(map(Path.is_file, imported))
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("paratope") for alias in node.names), path
            elif isinstance(node, ast.ImportFrom) and (node.level or "paratope" in node.module):
                home = PACKAGE.parent.joinpath(*node.module.split("."))
                assert {home.with_suffix(".py"), home / "__init__.py"} & set(imported), path
