"""A picture of an immune network among its rows."""

from typing import Any

import numpy as np

from paratope.cluster.ainet import AiNetModel
from paratope.report.figures import axes_or_new

_MOST_ROWS = 20_000


def plot_network(model: AiNetModel, X: Any, ax: Any = None) -> Any:
    """Draw the rows `X` by cluster, the cells, and the tree, with its cut edges dotted.

    More than two axes are shown on two principal components. Returns the Matplotlib axes.
    """
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection

    ax = axes_or_new(ax, (8, 7))
    vectors, step = model._vectors, 1 + len(X) // _MOST_ROWS
    rows, cells, labels = vectors(model._frame(X))[::step], model._cells, model.predict(X)[::step]
    if cells.shape[1] > 2:
        axes = np.linalg.svd(cells - cells.mean(axis=0), full_matrices=False)[2][:2].T
        rows, cells, names = rows @ axes, cells @ axes, ["first component", "second component"]
    else:
        rows, cells, names = vectors.in_table_units(rows), model.cells_, [*vectors.axis_names, ""]
    rows, cells = (np.pad(points, ((0, 0), (0, 2 - points.shape[1]))) for points in (rows, cells))
    ax.scatter(
        *rows.T, s=14, color=colormaps["tab20"]((2 * labels + labels // 10) % 20), linewidths=0
    )
    is_cut = np.diff(model.cell_labels_[model.edges_], axis=1)[:, 0] != 0
    for edges, style in ((model.edges_[~is_cut], "-"), (model.edges_[is_cut], ":")):
        ax.add_collection(
            LineCollection(list(cells[edges]), colors="0.25", linewidths=0.5, linestyles=style)
        )
    ax.scatter(*cells.T, s=2, color="black", linewidths=0)
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    ax.set_title(f"{model.n_clusters_} clusters from a network of {len(cells)} cells")
    return ax
