"""The detectors as scikit-learn estimators."""

from typing import Any

from sklearn.base import OutlierMixin

from paratope.data.estimator import Estimator, TableEstimator
from paratope.data.frames import Frame
from paratope.detect.classic.negative_selection import NegativeSelectionModel
from paratope.detect.classic.v_detector import VDetectorModel
from paratope.detect.logs.model import LogModel
from paratope.detect.logs.sessions import SessionModel
from paratope.detect.sequences.model import SequenceModel
from paratope.detect.series.model import SeriesModel, as_table
from paratope.detect.tables.model import TableModel


class TableDetector(OutlierMixin, TableEstimator, TableModel):
    pass


class SeriesDetector(OutlierMixin, TableEstimator, SeriesModel):
    def _frame(self, X: Any, *, fitting: bool = False) -> Frame:
        return super()._frame(as_table(X), fitting=fitting)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        return tags


class NegativeSelection(OutlierMixin, Estimator, NegativeSelectionModel):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = self.rule not in ("auto", "euclidean")
        return tags


class VDetector(OutlierMixin, Estimator, VDetectorModel):
    pass


class _TextEstimator(Estimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class SequenceDetector(OutlierMixin, _TextEstimator, SequenceModel):
    pass


class LogDetector(OutlierMixin, _TextEstimator, LogModel):
    pass


class SessionDetector(OutlierMixin, _TextEstimator, SessionModel):
    pass
