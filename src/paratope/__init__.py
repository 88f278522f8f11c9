"""Artificial immune systems: learn what is normal, rank what is foreign, and say why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paratope.classify.estimators import AIRSClassifier as AIRSClassifier
    from paratope.classify.estimators import CSAIMClassifier as CSAIMClassifier
    from paratope.classify.estimators import RECSAClassifier as RECSAClassifier
    from paratope.cluster.estimators import AiNet as AiNet
    from paratope.cluster.estimators import ClonalgRecognizer as ClonalgRecognizer
    from paratope.cluster.estimators import Isis as Isis
    from paratope.cluster.estimators import RaIsis as RaIsis
    from paratope.detect.estimators import NegativeSelection as NegativeSelection
    from paratope.detect.estimators import SequenceDetector as SequenceDetector
    from paratope.detect.estimators import TableDetector as TableDetector
    from paratope.detect.estimators import VDetector as VDetector
    from paratope.files.cities import read_cities as read_cities
    from paratope.files.images import read_images as read_images
    from paratope.files.models import load as load
    from paratope.files.models import save as save
    from paratope.files.scoring import score_files as score_files
    from paratope.files.tables.reading import read_table as read_table
    from paratope.files.tsplib import read_tour as read_tour
    from paratope.online.dendritic import DendriticCells as DendriticCells
    from paratope.online.encounter import Encounter as Encounter
    from paratope.online.monitor import ImmuneMonitor as ImmuneMonitor
    from paratope.online.system import ImmuneSystem as ImmuneSystem
    from paratope.optimize.minimize import minimize as minimize
    from paratope.optimize.optimizer import Optimizer as Optimizer
    from paratope.optimize.tours.cities import Cities as Cities
    from paratope.optimize.tours.solve import solve_tsp as solve_tsp
    from paratope.repertoire.repertoire import Repertoire as Repertoire
    from paratope.report.hierarchy import plot_hierarchy as plot_hierarchy
    from paratope.report.hierarchy import ra_graph as ra_graph
    from paratope.report.network import plot_network as plot_network
    from paratope.report.plots import plot_confusion as plot_confusion
    from paratope.report.plots import plot_roc as plot_roc
    from paratope.report.plots import plot_scores as plot_scores
    from paratope.report.plots import plot_sweep as plot_sweep
    from paratope.report.plots import plot_timeline as plot_timeline
    from paratope.report.tour import plot_tour as plot_tour
    from paratope.runtime.errors import InputError as InputError
    from paratope.runtime.errors import ParatopeWarning as ParatopeWarning

# Names load on first use, so that importing the package loads no heavy library.
_HOMES = {
    "AIRSClassifier": "classify.estimators",
    "AiNet": "cluster.estimators",
    "CSAIMClassifier": "classify.estimators",
    "Cities": "optimize.tours.cities",
    "ClonalgRecognizer": "cluster.estimators",
    "DendriticCells": "online.dendritic",
    "Encounter": "online.encounter",
    "ImmuneMonitor": "online.monitor",
    "ImmuneSystem": "online.system",
    "InputError": "runtime.errors",
    "Isis": "cluster.estimators",
    "NegativeSelection": "detect.estimators",
    "Optimizer": "optimize.optimizer",
    "ParatopeWarning": "runtime.errors",
    "RECSAClassifier": "classify.estimators",
    "RaIsis": "cluster.estimators",
    "Repertoire": "repertoire.repertoire",
    "SequenceDetector": "detect.estimators",
    "TableDetector": "detect.estimators",
    "VDetector": "detect.estimators",
    "load": "files.models",
    "minimize": "optimize.minimize",
    "plot_confusion": "report.plots",
    "plot_hierarchy": "report.hierarchy",
    "plot_network": "report.network",
    "plot_roc": "report.plots",
    "plot_scores": "report.plots",
    "plot_sweep": "report.plots",
    "plot_timeline": "report.plots",
    "plot_tour": "report.tour",
    "ra_graph": "report.hierarchy",
    "read_cities": "files.cities",
    "read_images": "files.images",
    "read_table": "files.tables.reading",
    "read_tour": "files.tsplib",
    "save": "files.models",
    "score_files": "files.scoring",
    "solve_tsp": "optimize.tours.solve",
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
