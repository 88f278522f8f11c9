"""Cross-validation of a classifier on one table."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from paratope.classify.base import classes_of
from paratope.data.quality import ranking_quality
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, warn
from paratope.runtime.progress import tracked


class Validation(NamedTuple):
    accuracy: float
    balanced_accuracy: float
    #: Of each class against the rest, averaged.
    roc_auc: float
    majority_rate: float
    classes: list[Any]
    #: A row for each true class, and a column for each predicted one.
    confusion: Array
    #: For each row, its class and the predicted probability of each class.
    labels: Array
    probabilities: Array


def cross_validate(
    new_model: Callable[[], Any], frame: Any, y: Array, folds: int, generator: "np.random.Generator"
) -> Validation:
    """Each row is predicted by a model that lacks its fold. Folds are stratified by class."""
    classes, labels = classes_of(y, len(frame))
    names, sizes = classes.values.tolist(), np.bincount(labels)
    if np.sort(sizes)[-2] < 2:
        raise InputError("cross-validation takes two classes with at least two rows each")
    for name, size in zip(names, sizes.tolist(), strict=True):
        if size < folds:
            effect = "some folds test none" if size > 1 else "it cannot be predicted unseen"
            warn(f"class {name!r} has {counted(size, 'row')} for {folds} folds, so {effect}")
    shuffled = generator.permutation(len(labels))
    fold = np.empty(len(labels), int)
    fold[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % folds
    probabilities = np.zeros((len(labels), len(names)))
    for number in tracked("cross-validating", range(count := min(folds, len(labels))), count):
        held, kept = np.flatnonzero(fold == number), np.flatnonzero(fold != number)
        model = new_model().fit(frame[kept], labels[kept])
        probabilities[held[:, None], model.classes_] = model.predict_proba(frame[held])
    pairs = labels * len(names) + probabilities.argmax(axis=1)
    confusion = np.bincount(pairs, minlength=len(names) ** 2).reshape(len(names), -1)
    aucs = [ranking_quality(p, labels == label).roc_auc for label, p in enumerate(probabilities.T)]
    return Validation(
        float(confusion.trace() / len(labels)),
        float((confusion.diagonal() / sizes).mean()),
        float(np.mean(aucs)),
        float(sizes.max() / len(labels)),
        names,
        confusion,
        labels,
        probabilities,
    )
