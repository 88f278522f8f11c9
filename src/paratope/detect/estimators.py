"""The detectors as scikit-learn estimators."""

from typing import Any

from sklearn.base import OutlierMixin

from paratope.data.estimator import Estimator
from paratope.detect.classic.negative_selection import NegativeSelectionModel
from paratope.detect.classic.v_detector import VDetectorModel
from paratope.detect.sequences.model import SequenceModel
from paratope.detect.tables.model import TableModel


class TableDetector(OutlierMixin, Estimator, TableModel):
    """Learns the normal rows of a table, and scores others by how foreign they are.

    Takes arrays and pandas or polars frames, raw and unscaled, with text, dates and missing values.
    A row is judged by positive selection in two shapespaces (its distance to prototypes of self,
    plain and whitened), by the rarity of its cells, and by values that self never has: an unseen
    category, or a new value in a constant column. `anomaly_score` is higher for more foreign rows;
    `score_samples` is its negative, and `predict` gives -1 for an anomaly.

    Named columns match in any order and letter case. Those that number, date or name the rows are
    left out; an array is taken as it is.

    Parameters
    ----------
    false_alarm_rate
        The share of new normal rows that may be called anomalies. Each distinct normal row counts
        once, so where normal rows repeat exactly, the real rate is lower.
    ignore
        Names or positions of columns not to use.
    keep
        Names of columns to use even if they look like row numbers, timestamps or names.
    random_state
        Decides which normal rows are held out together, and where prototypes start.
    n_jobs
        Threads to work with; -1 for all cores. Scores do not depend on it.

    Attributes
    ----------
    threshold_
        A row is an anomaly when its `anomaly_score` is above this. `offset_` is its negative.
    left_out_
        The columns that were left out, each with what it was taken for.
    schema_
        The columns in use, with their kinds and categories.

    Examples
    --------
    >>> import numpy as np
    >>> load = np.random.default_rng(0).uniform(0, 10, 500)
    >>> detector = TableDetector().fit(np.column_stack([load, 20 + 3 * load]))
    >>> detector.predict([[5, 35], [5, 45]]).tolist()
    [1, -1]
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class NegativeSelection(OutlierMixin, Estimator, NegativeSelectionModel):
    """Generate and censor (Forrest et al. 1994): draw detectors, and keep those that miss self.

    On strings, `anomaly_score` is the number of matching detectors; a string with a symbol that
    self lacks scores more than all of them. On vectors, it is how deep the point lies in a
    detector, and negative outside all. `score_samples` is its negative, and `predict` gives -1 for
    an anomaly.

    Parameters
    ----------
    n_detectors
        How many detectors to keep.
    rule
        When a detector matches. For strings of one length: ``"contiguous"`` (`r` adjacent symbols
        agree), ``"hamming"`` (any `r` agree), ``"chunk"`` (the detector is `r` adjacent symbols at
        one position) or ``"pattern"`` (`r` symbols anywhere, as in ``1***1``). For real vectors:
        ``"euclidean"``. ``"auto"`` is the last for numbers and the first for text or booleans.
    r
        By default, the smallest at which one random detector in twenty survives.
    radius
        Of a detector, in the unit cube that holds self with a margin of a tenth on every side. By
        default, that at which half of the random detectors survive.
    self_radius
        How far around each self point no detector may reach. By default, the distance within which
        nine in ten self points have another, but leaving a quarter of the cube free.
    max_attempts
        How many candidates to draw at most, before raising an error; by default 1,000 a detector.
    false_alarm_rate
        None, as published, calls an item foreign when any detector matches. A rate raises the
        threshold as far as held-out self calls for.
    random_state, n_jobs
        The seed, and the threads to score with.

    Attributes
    ----------
    detectors_
        Strings with ``*`` for a wildcard, lists of tokens with None, or centres in the unit cube.
    r_, radii_
        The `r` in use for strings; each detector's radius for vectors.
    threshold_
        An item is an anomaly when its `anomaly_score` is above this.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = self.rule not in ("auto", "euclidean")
        return tags


class VDetector(OutlierMixin, Estimator, VDetectorModel):
    """Real-valued negative selection with variable radii (Ji and Dasgupta 2009).

    Each detector reaches as far as self allows. Detectors are added in rounds until a statistical
    test shows that they cover enough of what is not self. `anomaly_score` is how deep a point lies
    in a detector, and negative outside all; `score_samples` is its negative, and `predict` gives -1
    for an anomaly. A point outside the cube is foreign.

    Parameters
    ----------
    coverage
        The share p of non-self space to cover.
    confidence
        Of the test. Rounds are longer than the paper's where its test could not reach this level.
    max_detectors
        Stop here, with a warning, if the coverage is not reached.
    self_radius
        How far around each self point is self, in the unit cube that holds self with a margin of a
        tenth on every side. By default, the distance within which nine in ten self points have
        another, but leaving a quarter of the cube free.
    boundary_aware
        Let detectors reach the self points themselves, not just their surroundings.
    false_alarm_rate
        None, as published, calls a point foreign when any detector covers it. A rate raises the
        threshold as far as held-out self calls for.
    random_state, n_jobs
        The seed, and the threads to score with.

    Attributes
    ----------
    detectors_, radii_
        Centres in the unit cube, and their radii.
    coverage_
        The share of the last round's candidates that were covered already.
    threshold_
        A point is an anomaly when its `anomaly_score` is above this.
    """


class SequenceDetector(OutlierMixin, Estimator, SequenceModel):
    """Learns normal sequences, and scores others by how foreign they are.

    A sequence is a string of letters or a list of tokens, of any length. It is judged on its order,
    its worst stretch, its composition, its length and its unknown symbols. The scales and weights
    of these views come from the normal data alone. `anomaly_score` is higher for more foreign
    items; `score_samples` is its negative, and `predict` gives -1 for an anomaly.

    Parameters
    ----------
    false_alarm_rate
        The share of new normal items that may be called anomalies. Each distinct normal item counts
        once, so where normal items repeat exactly, the real rate is lower.
    n, r, rule
        Give `n` and `r` for the exact scores of Elberfeld and Textor (2011) instead: the mean, over
        sliding windows of `n` symbols, of log2(1 + matching detectors) for the rule
        ``"contiguous"``, or of the matching detectors for ``"chunk"``.
    random_state
        Decides which normal items are held out together, and which serve as prototypes.
    n_jobs
        Threads to work with; -1 for all cores. Scores do not depend on it.

    Attributes
    ----------
    threshold_
        An item is an anomaly when its `anomaly_score` is above this. `offset_` is its negative.
    alphabet_
        The symbols of the normal data.
    letters_
        Whether the normal items were strings rather than lists of tokens.
    depth_
        The longest stretch that is compared with self.
    weights_
        The weight of each view, by name.

    Examples
    --------
    >>> normal = [["open", *["read"] * count, "close"] for count in range(1, 120)]
    >>> detector = SequenceDetector().fit(normal)
    >>> new = [["open", "read", "close"], ["open", "read", "exec", "close"]]
    >>> detector.predict(new).tolist()
    [1, -1]
    >>> detector.explain(new)[1].stretches[0].start
    2
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
