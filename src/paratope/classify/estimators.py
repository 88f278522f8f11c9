"""The classifiers as scikit-learn estimators."""

from typing import Any

from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from paratope.classify.airs import AIRSModel
from paratope.classify.csaim import CSAIMModel
from paratope.classify.recsa import RECSAModel
from paratope.data.estimator import Estimator
from paratope.runtime.errors import InputError


class _Classifier(ClassifierMixin, Estimator):
    def _labels(self, y: Any) -> Any:
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        return column_or_1d(y, warn=True) if len(getattr(y, "shape", ())) > 1 else y

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class RECSAClassifier(_Classifier, RECSAModel):
    """One antibody of weights and a threshold, evolved by RECSA (Ichimura and Kamada 2012).

    It takes arrays and frames as `TableDetector` does. More than two classes get a paratope each.
    The paper gives no values for its parameters, so the defaults are ours.

    Parameters
    ----------
    response
        ``"threshold"``: it responds when the weighted sum passes the threshold, as the paper's
        introduction says. ``"slab"``: when the two differ by 1 or more, as in its equation 5.
    affinity
        ``"count"`` is the paper's: the share of rows answered rightly. That is flat almost
        everywhere and rewards luck, so ``"margin"`` asks for right answers with room to spare.
    max_generations, population_size, n_pools, clone_factor
        G_max, m, n and Q. Pool i gets round((n - i) / n * Q) clones.
    hypermutation_balance
        a: a clone is hypermutated with the chance a / D, and otherwise has its receptor edited.
        The affinity D is from 0 to 1, so that this does not depend on the number of rows.
    step
        gamma: the largest change of a weight, on scaled columns.
    tolerance
        alpha: a clone that is worse by d replaces its parent with the chance exp(-d / alpha).
    replaced_share, replacement_period
        beta and t: the share of pools that are drawn again, and how many generations apart.
    class_weight
        None, ``"balanced"``, or a weight for each class.
    ignore, keep
        As for `TableDetector`.
    random_state, n_jobs
        The seed, and the threads to predict with.

    Attributes
    ----------
    antibody_
        For each class with a paratope (of two, the second): its weights by column, in the table's
        units, and its threshold. A category is named as in ``colour=red``.
    """


class CSAIMClassifier(_Classifier, CSAIMModel):
    """RECSA with memory cells, which answer where the antibody errs (Ichimura and Kamada 2012).

    Each cell has a key, and weights of its own. The nearest key within its response threshold
    answers for a row; otherwise the antibody does.

    Parameters
    ----------
    n_cells
        The most cells. By default, the number that does best on training rows held out for it,
        which may be none. ``math.inf`` adds cells until the training rows are all right, as in the
        paper; that does worse on new rows.
    retrieval
        ``"centre"`` is the plain distance to a key. ``"rescaled"`` is that of the paper's section
        IV-A, which ignores how large a row's values are.
    others
        As for `RECSAClassifier`.

    Attributes
    ----------
    antibody_, cells_, n_cells_
        The antibody; each cell's key, radius and paratopes, by column name; and their number.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> rows, labels = make_moons(600, noise=0.1, random_state=0)
    >>> CSAIMClassifier().fit(rows[:400], labels[:400]).score(rows[400:], labels[400:]) > 0.98
    True
    """


class AIRSClassifier(_Classifier, AIRSModel):
    """AIRS2: memory cells evolve toward the rows of their class, and the nearest ones vote.

    It takes arrays and frames as `TableDetector` does. Training has WEKA's defaults.

    Parameters
    ----------
    n_neighbors
        How many cells vote (k). A vote counts more when the cell is nearer, and when it stands for
        more rows; else stray rows, which each get a cell, would outvote dense regions.
    affinity_share
        A new cell replaces its parent if they are closer than this share of the mean distance
        between rows. A larger share gives a smaller memory.
    clonal_rate, hypermutation_rate
        A cell makes its stimulation times both of these clones; its clones, times the first.
    resources, stimulation_threshold
        Clones compete for so many resources, until their mean stimulation reaches the threshold or
        20 rounds have passed.
    mutation
        ``"directed"`` moves each coordinate a random share of the way to the row. ``"random"``
        moves it either way, as published, which in many dimensions seldom comes nearer.
    class_weight
        None, ``"balanced"``, or a weight for the votes of each class.
    ignore, keep, random_state, n_jobs
        As for `RECSAClassifier`.

    Attributes
    ----------
    cells_, cell_classes_, cell_sizes_, axis_names_
        The memory cells in the table's units, their classes, how many rows each stands for, and the
        names of their coordinates.
    """
