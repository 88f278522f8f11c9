"""Labels that say which items are anomalies."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from paratope.data.encoding import name_key
from paratope.files.lines import lines_of
from paratope.files.tables.dialect import split_sample
from paratope.files.tables.formats import declared_format
from paratope.files.tables.options import TableOptions
from paratope.files.text import PathLike, Source
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, remarks

_NORMAL = {"0", "normal", "benign", "ok", "false", "no", "n", "self", "good", "inlier", "negative"}
_NORMAL |= {"clean", "healthy", "legit", "legitimate", "nominal", "ham"}
_ANOMALOUS = {"1", "anomaly", "anomalous", "abnormal", "attack", "intrusion", "true", "yes", "y"}
_ANOMALOUS |= {"nonself", "non-self", "bad", "outlier", "positive", "malicious", "fraud", "foreign"}
_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
_LABEL_HEADERS = {"label", "labels", "class", "target", "anomaly", "anomalous", "is_anomaly", "y"}


def read_labels(
    path: PathLike, count: int, names: list[str] | None, encoding: str | None
) -> Sequence[str]:
    """One label for each of `count` items: in their order, or by name from a table."""
    source = Source(path, encoding)
    if declared_format(source) or split_sample(source.sample, TableOptions()).width > 1:
        return _from_table(source, count, names)
    labels = [label for line in lines_of(source.text()) if (label := line.strip().strip('"'))]
    if len(labels) == 1 < count:
        labels = re.split(r"[\s,;]+", labels[0])
    first = _key(labels[0]) if labels else ""
    is_header = first in _LABEL_HEADERS - _ANOMALOUS or (
        len(labels) == count + 1 and labels.count(labels[0]) == 1 and not first.isdecimal()
    )
    return _checked(labels[is_header:], count, source.name)


def _from_table(source: Source, count: int, names: list[str] | None) -> Sequence[str]:
    from paratope.files.tables.reading import TableFile
    from paratope.files.tables.rows import cell_texts

    frame = TableFile(source, TableOptions()).joined().frame
    if frame.height == 1 and frame.width == count:
        return [cell_texts(cells)[0] for cells in frame]
    named = [name for name in frame.columns if name_key(name) in _LABEL_HEADERS]
    if not named and frame.width > 2:
        raise InputError(f"{source.name}: none of its columns is named 'label'")
    labels = cell_texts(frame[named[0] if named else frame.columns[-1]])
    if (own_names := cell_texts(frame.to_series())) == names:  # in which a name may recur
        return labels
    by_name = dict(zip(own_names, labels, strict=True))
    doubtful = {n for n, label in zip(own_names, labels, strict=True) if by_name[n] != label}
    if doubtful := doubtful.intersection(names or ()):
        raise InputError(f"{source.name}: has different labels for {min(doubtful)!r}")
    wanted = names or [str(number + 1) for number in range(count)]
    if all(name in by_name for name in wanted) and (names or len(labels) == count):
        return [by_name[name] for name in wanted]
    if names and any(name in by_name for name in names):
        lacking = next(name for name in names if name not in by_name)
        raise InputError(f"{source.name}: has no label for {lacking!r}")
    return _checked(labels, count, source.name)


def _checked(labels: list[str], count: int, name: str) -> list[str]:
    if len(labels) != count:
        raise InputError(
            f"{name}: has {counted(len(labels), 'label')} for {counted(count, 'item')}"
        )
    return labels


def _key(label: str) -> str:
    """Lower case; "1.0" is "1", and "normal." is "normal"."""
    return re.sub(r"[.,]0*$", "", label.strip().casefold()).removeprefix("+")


def anomalies_in(labels: Sequence[str], normal_labels: Collection[str]) -> Array:
    """Whether each label means an anomaly. All but the normal ones do."""
    keys = {label: _key(label) for label in set(labels)}
    found = set(keys.values())
    if found & _MISSING:
        item = next(i for i, label in enumerate(labels) if keys[label] in _MISSING)
        raise InputError(f"the label of item {item + 1:,} is missing")
    shown = ", ".join(sorted(found)[:12])
    normal = set(map(_key, normal_labels)) or found & _NORMAL
    if not normal and len(found - _ANOMALOUS) == 1 and len(found) > 1 and "1" not in found:
        normal = found - _ANOMALOUS
    if not normal & found and (normal_labels or not found <= _ANOMALOUS):
        raise InputError(
            f"say which label means normal with --normal-label; the labels are {shown}"
        )
    if not found <= _NORMAL | _ANOMALOUS:
        counts = Counter(keys[label] for label in labels if keys[label] not in normal)
        listed = ", ".join(f"{key} ({count:,})" for key, count in counts.most_common(12))
        remarks.info("took these labels for anomalies: %s", listed)
    return np.array([keys[label] not in normal for label in labels], bool)
