"""raGraph: a hierarchy as a Graphviz graph, or as a picture with the glyphs as nodes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from paratope.cluster.ra import RaIsisModel
from paratope.report.figures import axes_or_new
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, remarks

_MOST_LEAVES = 400
_GLYPH = 0.85  # of the room that a leaf has

HIERARCHY_NOTE = (
    "The items are on the outer ring. A line leads from each to the pattern that stands for its "
    "cluster, and on to ever larger clusters towards the middle."
)


def ra_graph(model: RaIsisModel, names: Sequence[str] | None = None) -> str:
    """The hierarchy in DOT: an edge from each antibody to each pattern that it matches.

    The edge is dashed unless that antibody is the pattern's best. `names` label the items.
    """
    items = len(model.labels_at(1))
    if names is not None and len(names) != items:
        raise InputError(f"there are {counted(len(names), 'name')} for {counted(items, 'item')}")
    lines = ["digraph hierarchy {", "  rankdir=LR;", "  node [shape=box];"]
    shown = range(1, items + 1) if names is None else names
    lines += [f'  n0_{i} [label="{_dot_text(name)}"];' for i, name in enumerate(shown)]
    for level, system in enumerate(model.levels_, 1):
        for antibody, members in enumerate(system.clusters_):
            node = f"n{level}_{antibody}"
            lines.append(f'  {node} [shape=ellipse, label="level {level}\\ncluster {antibody}"];')
            for member in members.tolist():
                style = "" if system.labels_[member] == antibody else " [style=dashed]"
                lines.append(f"  {node} -> n{level - 1}_{member}{style};")
    return "\n".join([*lines, "}\n"])


def _dot_text(name: object) -> str:
    """Graphviz gives a meaning to backslashes, quotes and entities, even inside quotes."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def plot_hierarchy(model: RaIsisModel, patterns: Any, ax: Any = None) -> Any:
    """Draw the fitted `patterns` in a ring, and each level's antibodies further in.

    Colours are the clusters of `labels_`. Past 400 items, it draws the first branches that hold so
    many. Returns the Matplotlib axes.
    """
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection

    ax = axes_or_new(ax, (12, 12))
    # A column for each item: its number, and then its cluster at each level.
    paths = np.array(
        [np.arange(len(model.labels_)), *map(model.labels_at, range(1, model.n_levels_ + 1))]
    )
    if len(patterns) != paths.shape[1]:
        raise InputError(f"the model has {counted(paths.shape[1], 'item')}, not {len(patterns):,}")
    paths = paths[:, np.lexsort(paths)[:_MOST_LEAVES]]
    if paths.shape[1] < len(patterns):
        remarks.info("the picture shows %d of the %s", _MOST_LEAVES, counted(len(patterns), "item"))
    angles = 2 * np.pi * np.arange(paths.shape[1]) / paths.shape[1]
    radii = np.linspace(1, 0, len(paths), endpoint=False) ** 0.75
    # For each level, where each of its nodes is, as a complex number.
    places = [
        {
            node: radius * np.exp(1j * angles[nodes == node].mean())
            for node in set(nodes.tolist()) - {-1}
        }
        for radius, nodes in zip(radii, paths, strict=True)
    ]
    colours = colormaps["tab10"](np.cumsum(np.diff(paths[model.level_], prepend=-2) != 0) % 10)
    segments = {
        (level, low): (
            [places[level][low], places[level + 1][high]],
            colour if level < model.level_ else "0.75",
        )
        for path, colour in zip(paths.T.tolist(), colours, strict=True)
        for level, (low, high) in enumerate(pairwise(path))
        if high >= 0
    }
    ends = [[(end.real, end.imag) for end in line] for line, _ in segments.values()]
    ax.add_collection(LineCollection(ends, colors=[c for _, c in segments.values()], zorder=1))
    half = min(_GLYPH * np.pi / paths.shape[1], 0.06)
    layers = [model.levels_[0]._patterns(patterns), *(system.patterns_ for system in model.levels_)]
    for level, (layer, nodes) in enumerate(zip(layers, places, strict=True)):
        for node, place in nodes.items():
            _draw(ax, layer[node], place, min(half * (1 + 0.4 * level), 0.06))
    ax.set(xlim=(-1.08, 1.08), ylim=(-1.08, 1.08), aspect="equal")
    ax.set_title(
        f"{counted(model.n_levels_, 'level')}; colours are the clusters of level {model.level_}"
    )
    ax.set_axis_off()
    return ax


def _draw(ax: Any, pattern: Array, place: complex, half: float) -> None:
    x, y = place.real, place.imag
    if pattern.ndim == 2:
        ax.imshow(pattern, cmap="gray_r", extent=(x - half, x + half, y - half, y + half), zorder=2)
    else:
        ax.plot(x, y, "k.", markersize=3)
