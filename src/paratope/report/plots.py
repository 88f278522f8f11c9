"""Plots of scores and of their quality. Each draws on Matplotlib axes, new ones by default."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from paratope.data.quality import ranking_quality, roc_curve
from paratope.report.figures import axes_or_new
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parameters import number_array

_NORMAL, _NEW, _ALARM = "0.6", "tab:blue", "tab:red"
_MOST_POINTS = 1000
_MOST_CLASSES, _LONGEST_NAME = 40, 24


def plot_scores(detector: Any, scores: Any, labels: Any = None, ax: Any = None) -> Any:
    """Histograms of `scores` and of the `detector`'s held-out normal scores, with its threshold.

    `scores` are those of `anomaly_score`, or of a monitor, and not `score_samples`. With `labels`,
    which are true for an anomaly, the two kinds are drawn apart. Returns the axes.
    """
    from matplotlib.ticker import LogLocator

    scores, threshold, ax = _scores(scores), detector.threshold_, axes_or_new(ax, (8, 3.6))
    groups = [("new items", scores, _NEW)]
    if labels is not None:
        is_anomaly = _labels(labels, scores)
        groups = [
            ("new, normal", scores[~is_anomaly], _NEW),
            ("new, anomalies", scores[is_anomaly], _ALARM),
        ]
    normal = getattr(getattr(detector, "detector_", detector), "normal_scores_", np.empty(0))
    bins = int(np.clip(2 * np.sqrt(len(scores)), 25, 60))
    edges = np.histogram_bin_edges(np.concatenate([scores, normal, [threshold]]), bins)
    for name, values, colour in [("normal data, held out", normal, _NORMAL), *groups]:
        if len(values):
            shares = np.histogram(values, edges)[0] / len(values)
            style = {"fill": True, "alpha": 0.45} if values is normal else {"linewidth": 1.6}
            ax.stairs(shares, edges, label=name, color=colour, **style)
    ax.axvline(
        threshold, color="black", linestyle="--", linewidth=1, label=f"threshold, {threshold:.2f}"
    )
    # Anomalies are few, and would not show beside the bulk on a plain scale.
    ax.set(xlabel="score", ylabel="share of items", yscale="log")
    low, high = ax.get_ylim()
    if high < 200 * low:  # powers of ten alone would label too little
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.yaxis.set_minor_formatter(lambda *_: "")
    ax.legend(frameon=False)
    return ax


def plot_timeline(detector: Any, scores: Any, ax: Any = None) -> Any:
    """`scores`, as for `plot_scores`, in their order and with the threshold.

    Of many, it draws the highest of each run. Returns the axes.
    """
    scores, ax = _scores(scores), axes_or_new(ax, (8, 2.6))
    starts = np.arange(0, len(scores), step := -(-len(scores) // _MOST_POINTS))
    tops = np.maximum.reduceat(scores, starts)
    for is_shown, colour in (
        (tops <= detector.threshold_, _NEW),
        (tops > detector.threshold_, _ALARM),
    ):
        ax.plot(starts[is_shown] + 1, tops[is_shown], ".", color=colour, markersize=4)
    ax.axhline(detector.threshold_, color="black", linestyle="--", linewidth=1)
    ax.set(xlabel="item", ylabel="score" if step == 1 else f"highest of {step:,} scores")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter("{x:,.0f}")
    return ax


def plot_roc(
    scores: Any, labels: Any, ax: Any = None, *, name: str = "", threshold: float | None = None
) -> Any:
    """The ROC curve of `scores` for `labels`, which are true for an anomaly, with a dot at the
    `threshold`. Call it again on the same axes to compare. Returns the axes."""
    scores, ax = _scores(scores), axes_or_new(ax, (4.6, 4.4))
    is_anomaly = _labels(labels, scores)
    area = ranking_quality(scores, is_anomaly).roc_auc
    false, found = roc_curve(scores, is_anomaly)
    kept = np.unique(np.searchsorted(false + found, np.linspace(0, 2, 4 * _MOST_POINTS)))
    if not ax.lines:
        ax.plot([0, 1], [0, 1], ":", color=_NORMAL)
    label = f"{_plain(name)}: AUC {area:.3f}" if name != "" else f"AUC {area:.3f}"
    # A legend leaves out a label that starts with an underscore.
    (curve,) = ax.plot(false[kept], found[kept], label=f"\N{ZERO WIDTH SPACE}{label}")
    if threshold is not None:
        ax.plot(
            *((scores[kind] > threshold).mean() for kind in (~is_anomaly, is_anomaly)),
            "o",
            color=curve.get_color(),
        )
    ax.set(xlabel="false positive rate", ylabel="true positive rate", aspect="equal")
    for text in ax.legend(frameon=False, loc="lower right").get_texts():
        text.set_parse_math(False)
    return ax


def plot_sweep(results: Iterable[Sequence[Any]], ax: Any = None) -> Any:
    """ROC AUC over r, from rows of (rule, n, r, AUC) as `evaluate --sweep` writes. Returns the
    axes."""
    rows, ax = sorted(map(tuple, results)), axes_or_new(ax, (8, 4))
    lengths = sorted({row[1] for row in rows})
    for rule, n in dict.fromkeys(row[:2] for row in rows):
        line = np.array([row[2:] for row in rows if row[:2] == (rule, n)], float)
        style = "o--" if rule == "chunk" else "o-"
        ax.plot(*line.T, style, color=f"C{lengths.index(n)}", markersize=4, label=f"{rule}, n={n}")
    ax.set(xlabel="r", ylabel="ROC AUC", xticks=sorted({row[2] for row in rows}))
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def plot_confusion(counts: Any, classes: Sequence[Any], ax: Any = None) -> Any:
    """A confusion matrix, with a row for each actual class, shaded by its share of the row.

    Of more than 40 classes, it shows the largest. Returns the axes.
    """
    counts, ax = number_array("counts", counts), axes_or_new(ax, (5.4, 4.8))
    if counts.shape != (len(classes),) * 2:
        raise InputError(f"counts has the shape {counts.shape}, for {len(classes)} classes")
    sizes = counts.sum(axis=1)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    counts, names = counts[np.ix_(kept, kept)], [_plain(classes[index]) for index in kept]
    shares = counts / np.maximum(sizes[kept, None], 1)
    ax.pcolormesh(*[np.arange(len(kept))] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    size = min(10, 110 / len(kept))
    for row, column in np.argwhere((counts > 0) | (len(kept) <= 10)):
        colour = "white" if shares[row, column] > 0.6 else "black"
        text = f"{counts[row, column]:,.0f}"
        ax.text(column, row, text, ha="center", va="center", color=colour, size=size)
    slant = {"rotation": 45, "ha": "right"} if len("".join(names)) > 30 else {}
    ax.set_xticks(range(len(kept)), names, parse_math=False, size=max(size, 6), **slant)
    ax.set_yticks(range(len(kept)), names, parse_math=False, size=max(size, 6))
    ax.set(xlabel="predicted", ylabel="actual", aspect="equal", ylim=(len(kept) - 0.5, -0.5))
    return ax


def _plain(name: Any) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in str(name)[:_LONGEST_NAME])


def _scores(scores: Any) -> Array:
    values = number_array("scores", scores)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise InputError("scores must be a list of finite numbers")
    return values


def _labels(labels: Any, scores: Array) -> Array:
    values = number_array("labels", labels)
    if values.shape != scores.shape or not np.isin(values, (0, 1)).all():
        raise InputError("labels must be 1 or True for an anomaly and else 0, one for each score")
    return values == 1
