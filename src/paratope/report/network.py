"""A picture of an immune network among its rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from paratope.cluster.ainet import AiNetModel
from paratope.cluster.traits import Trait, traits_of
from paratope.report.figures import axes_or_new
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted, printable

_MOST_ROWS = 20_000
#: There are no more colours, so only the largest clusters are in the legend. The rest are squares.
_MOST_NAMED = 20
_LONGEST_LABEL = 52

NETWORK_NOTE = (
    "Each coloured dot is a row, and similar rows are near each other. The small black dots are "
    "the points that sum up the rows. Lines link them, and are dotted between clusters."
)


def plot_network(model: AiNetModel, X: Any, ax: Any = None) -> Any:
    """Draw the rows `X` by cluster, the cells, and the tree, with its cut edges dotted.

    More than two axes are shown on two principal components. The legend says what sets each
    cluster apart. Returns the Matplotlib axes.
    """
    from matplotlib.collections import LineCollection

    ax = axes_or_new(ax, (8, 7))
    vectors, step = model._vectors, 1 + len(X) // _MOST_ROWS
    matrix, labels = model.schema_.encode(model._frame(X)), model.predict(X)
    named = np.sort(np.argsort(-np.bincount(labels), kind="stable")[:_MOST_NAMED])
    traits = traits_of(model.schema_, matrix, labels, np.intersect1d(named, labels).tolist())
    rows, cells, labels = vectors.of_matrix(matrix[:, ::step]), model._cells, labels[::step]
    if cells.shape[1] > 2:
        axes = np.linalg.svd(cells - cells.mean(axis=0), full_matrices=False)[2][:2].T
        rows, cells, names = (
            rows @ axes,
            cells @ axes,
            ["principal component 1", "principal component 2"],
        )
    else:
        rows, cells, names = vectors.in_table_units(rows), model.cells_, [*vectors.axis_names, ""]
    rows, cells = (np.pad(points, ((0, 0), (0, 2 - points.shape[1]))) for points in (rows, cells))
    for is_drawn, marker in ((is_named := np.isin(labels, named), "o"), (~is_named, "s")):
        if is_drawn.any():
            colours = _colours(labels[is_drawn])
            ax.scatter(*rows[is_drawn].T, s=14, color=colours, marker=marker, linewidths=0)
    _add_legend(ax, traits)
    is_cut = np.diff(model.cell_labels_[model.edges_], axis=1)[:, 0] != 0
    for edges, style in ((model.edges_[~is_cut], "-"), (model.edges_[is_cut], ":")):
        ax.add_collection(
            LineCollection(list(cells[edges]), colors="0.25", linewidths=0.5, linestyles=style)
        )
    ax.scatter(*cells.T, s=2, color="black", linewidths=0)
    ax.set_xlabel(printable(names[0]), parse_math=False)
    ax.set_ylabel(printable(names[1]), parse_math=False)
    ax.set_title(f"{counted(len(X), 'row')} in {counted(model.n_clusters_, 'cluster')}")
    return ax


def _colours(labels: Array) -> Array:
    from matplotlib import colormaps

    return np.asarray(colormaps["tab20"]((2 * labels + labels // 10) % 20))


def _add_legend(ax: Any, traits: Mapping[int, list[Trait]]) -> None:
    from matplotlib.lines import Line2D

    labels = []
    for cluster, own in traits.items():
        claims = [printable(trait.claim) for trait in own]
        while len(claims) > 1 and len(", ".join(claims)) > _LONGEST_LABEL:
            claims.pop()
        labels.append(f"{cluster}: {', '.join(claims)[:_LONGEST_LABEL]}".removesuffix(": "))
    dots = [Line2D([], [], marker="o", ls="", color=c) for c in _colours(np.array(list(traits)))]
    legend = ax.legend(
        dots,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.1),
        ncols=2,
        frameon=False,
        fontsize=9,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
