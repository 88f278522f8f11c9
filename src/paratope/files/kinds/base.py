"""What a kind of item must know: how it is recognised, learnt and read in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from paratope.detect.base import Explanation
from paratope.detect.check.verdict import Change
from paratope.detect.scorer import ExplainingDetector
from paratope.files.items import Batch, ItemFile, Items
from paratope.files.text import files_below
from paratope.runtime.errors import InputError

Detector = ExplainingDetector[Explanation]


@dataclass(frozen=True)
class Learning:
    """What the user states about the detector."""

    #: Arguments of every detector, and those of a repertoire: n, r and rule.
    common: Mapping[str, object]
    repertoire: Mapping[str, object]
    keep: Collection[str] = ()
    #: Whether the file is to be ranked itself, so that odd cells are findings and not mistakes.
    is_ranked: bool = False
    #: Arguments of a series detector alone.
    series: Mapping[str, object] = field(default_factory=dict)


class Normal(NamedTuple):
    """A file that has been read whole, and the detector that is to learn it."""

    batch: Batch[Items]
    detector: Detector
    #: Once the detector is fitted, gives its `recipe_`.
    recipe: Callable[[], dict[str, object]]


class Kind(ABC):
    #: What to try if nearly every item is anomalous.
    advice = ""
    #: Whether a line with NUL bytes or of another encoding is read, and not refused.
    mends_text = False

    @abstractmethod
    def recognises(self, file: ItemFile) -> bool: ...

    @abstractmethod
    def normal(self, file: ItemFile, learning: Learning) -> Normal: ...

    @abstractmethod
    def batches(self, detector: Detector, file: ItemFile) -> Iterator[Batch[Items]]:
        """The items of another file, read by the detector's recipe. No batch is empty."""

    @abstractmethod
    def keys(self, items: Items) -> list[Hashable]:
        """For each item, a value that only equal items share."""

    def check_unused(self, detector: Detector, columns: Collection[str]) -> None:
        """Refuse to leave out a column that the detector has learnt."""
        return

    def left_out(self, detector: Detector) -> dict[str, str]:
        """The columns of normal data that the detector has not learnt, each with the reason."""
        return {}

    def layout_changes(self, detector: Detector, file: ItemFile) -> list[Change]:
        """How a file that has been read differs from the normal one in what no item shows."""
        return []

    def parts(self, path: str) -> list[str]:
        """The files that a path stands for, each of which can be scored alone."""
        return [path]


def files_of(path: str, hidden: str = ".") -> list[str]:
    """The file itself, or those below a folder whose names start with no letter of `hidden`."""
    if path == "-" or not Path(path).is_dir():
        return [path]
    if not (files := files_below(Path(path), hidden=hidden)):
        raise InputError(f"{path}: the folder has no files")
    return list(map(str, files))
