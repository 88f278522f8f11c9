"""The kinds of item. Nothing outside this package asks which kind it has."""

from paratope.detect.scorer import ExplainingDetector
from paratope.files.items import ItemFile
from paratope.files.kinds.base import Detector, Kind
from paratope.files.kinds.logs import LogKind, SessionKind
from paratope.files.kinds.sequences import SequenceKind
from paratope.files.kinds.series import SeriesKind
from paratope.files.kinds.tables import TableKind
from paratope.runtime.errors import InputError

#: By the `item_kind` of their detectors. A file is of the first kind that recognises it.
KINDS: dict[str, Kind] = {
    "sessions": SessionKind(),
    "log": LogKind(),
    "sequences": SequenceKind(),
    "series": SeriesKind(),
    "table": TableKind(),
}


def kind_in(file: ItemFile) -> Kind:
    file.check_is_data()
    return next(kind for kind in KINDS.values() if kind.recognises(file))


def kind_of(detector: Detector) -> Kind:
    return KINDS[detector.item_kind]


def as_detector(model: object, name: str) -> Detector:
    if not isinstance(model, ExplainingDetector):
        raise InputError(
            f"{name} must be a SequenceDetector or a TableDetector, or another that says why"
        )
    return model
