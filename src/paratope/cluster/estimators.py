"""The clustering algorithms as scikit-learn estimators."""

from typing import Any

from sklearn.base import ClusterMixin

from paratope.cluster.ainet import AiNetModel
from paratope.cluster.clonalg import ClonalgModel
from paratope.cluster.isis import IsisModel
from paratope.cluster.ra import RaIsisModel
from paratope.data.estimator import Estimator


class Isis(ClusterMixin, Estimator, IsisModel):
    pass


class RaIsis(ClusterMixin, Estimator, RaIsisModel):
    _level_class = Isis


class AiNet(ClusterMixin, Estimator, AiNetModel):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class ClonalgRecognizer(Estimator, ClonalgModel):
    pass
