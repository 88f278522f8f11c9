"""Artificial immune systems: learn what is normal, rank what is foreign, and say why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paratope.detect.estimators import NegativeSelection as NegativeSelection
    from paratope.detect.estimators import SequenceDetector as SequenceDetector
    from paratope.detect.estimators import TableDetector as TableDetector
    from paratope.detect.estimators import VDetector as VDetector
    from paratope.files.models import load as load
    from paratope.files.models import save as save
    from paratope.files.tables.reading import read_table as read_table
    from paratope.repertoire.repertoire import Repertoire as Repertoire
    from paratope.runtime.errors import InputError as InputError
    from paratope.runtime.errors import ParatopeWarning as ParatopeWarning

# Names load on first use, so that importing the package loads no heavy library.
_HOMES = {
    "InputError": "runtime.errors",
    "NegativeSelection": "detect.estimators",
    "ParatopeWarning": "runtime.errors",
    "Repertoire": "repertoire.repertoire",
    "SequenceDetector": "detect.estimators",
    "TableDetector": "detect.estimators",
    "VDetector": "detect.estimators",
    "read_table": "files.tables.reading",
    "load": "files.models",
    "save": "files.models",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
