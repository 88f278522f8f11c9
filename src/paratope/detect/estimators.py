"""The detectors as scikit-learn estimators."""

from typing import Any

from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from paratope.detect.sequences.model import SequenceModel


class _Estimator(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    def _check_fitted(self) -> None:
        check_is_fitted(self, "threshold_")


class SequenceDetector(_Estimator, SequenceModel):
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
