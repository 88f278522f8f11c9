"""The classifiers as scikit-learn estimators."""

from typing import Any

from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from paratope.classify.airs import AIRSModel
from paratope.classify.csaim import CSAIMModel
from paratope.classify.recsa import RECSAModel
from paratope.data.estimator import TableEstimator
from paratope.runtime.errors import InputError


class _Classifier(ClassifierMixin, TableEstimator):
    def _labels(self, y: Any) -> Any:
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        return column_or_1d(y, warn=True) if len(getattr(y, "shape", ())) > 1 else y


class RECSAClassifier(_Classifier, RECSAModel):
    pass


class CSAIMClassifier(_Classifier, CSAIMModel):
    pass


class AIRSClassifier(_Classifier, AIRSModel):
    pass
