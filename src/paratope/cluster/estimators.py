"""The clustering algorithms as scikit-learn estimators."""

from sklearn.base import ClusterMixin

from paratope.cluster.ainet import AiNetModel
from paratope.cluster.clonalg import ClonalgModel
from paratope.cluster.isis import IsisModel
from paratope.cluster.ra import RaIsisModel
from paratope.data.estimator import Estimator, TableEstimator


class Isis(ClusterMixin, Estimator, IsisModel):
    pass


class RaIsis(ClusterMixin, Estimator, RaIsisModel):
    _level_class = Isis


class AiNet(ClusterMixin, TableEstimator, AiNetModel):
    pass


class ClonalgRecognizer(Estimator, ClonalgModel):
    pass
