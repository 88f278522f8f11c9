# Every public name and its home. Type checkers read this file, and so does `__init__.py`.

from paratope.classify.estimators import AIRSClassifier as AIRSClassifier
from paratope.classify.estimators import CSAIMClassifier as CSAIMClassifier
from paratope.classify.estimators import RECSAClassifier as RECSAClassifier
from paratope.cluster.estimators import AiNet as AiNet
from paratope.cluster.estimators import ClonalgRecognizer as ClonalgRecognizer
from paratope.cluster.estimators import Isis as Isis
from paratope.cluster.estimators import RaIsis as RaIsis
from paratope.data.templates.mining import mine_templates as mine_templates
from paratope.detect.estimators import LogDetector as LogDetector
from paratope.detect.estimators import NegativeSelection as NegativeSelection
from paratope.detect.estimators import SequenceDetector as SequenceDetector
from paratope.detect.estimators import SeriesDetector as SeriesDetector
from paratope.detect.estimators import SessionDetector as SessionDetector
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
from paratope.repertoire.choosing import choose_self as choose_self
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

__version__: str
