"""Clusters of a network: its minimum spanning tree, cut at the inconsistent edges.

The longest edges mostly lead to outliers. Here an edge is inconsistent when cutting it would sever
few of the network's links for the size of the two sides (the normalised cut of Shi and Malik 2000).
"""

from typing import NamedTuple

import numpy as np

from paratope.geometry.centres import group_means
from paratope.geometry.metrics import Metric
from paratope.runtime.arrays import Array

_NEIGHBOURS = 32
#: Links fade at about this neighbour. Short ones keep thin shapes apart, but are cheapest to cut at
#: chance gaps within a cluster; long ones bridge those gaps, and the valleys between clusters too.
#: So long ones depend more on crowding: the second number is its power.
_REACHES = ((5, 1), (14, 2))
#: Cuts of this clarity need no second trial.
_BEYOND_DOUBT = 25.0
#: Beside a pile of equal rows, all other links would otherwise be lost in rounding.
_MOST_CROWDING = 100.0
#: The power of crowding in the tree's lengths. A larger one lets noise break thin rings.
_CROWDING_IN_TREE = 0.1
_LEAST_ANTIGENS = 3
_MOST_CLUSTERS = 100
#: Cuts cheaper than this are all as good as free; and how much dearer the next cut must be.
_FREE, _CLEAR_STEP = 0.002, 1.8


class Network(NamedTuple):
    #: How strongly each two cells are linked, and each cell's number of antigens.
    links: Array
    sizes: Array


class Clusters(NamedTuple):
    #: A cluster for each cell, and how many times dearer than the last cut the next would be.
    labels: Array
    clarity: float


def clustered(
    antigens: Array, cells: Array, count: int | None, n_jobs: int | None
) -> tuple[Array, Array]:
    """Each cell's parent in the tree and its cluster, at the reach that gives the clearest cuts."""
    distances, numbers = Metric("euclidean", n_jobs=n_jobs).nearest(antigens, cells, _NEIGHBOURS)
    squares, trials = distances.astype(np.float64) ** 2, []
    crowding = _crowding(squares, numbers[:, 0], len(cells))
    # Among few cells, long links would tie every cell to all the others.
    for reach, power in _REACHES if len(cells) >= 2 * _NEIGHBOURS else _REACHES[:1]:
        network = _linked(squares, numbers, crowding**power, reach)
        parents = spanning_tree(cells, network.links, crowding)
        trials.append((parents, cut(network, parents, count)))
        if trials[-1][1].clarity > _BEYOND_DOUBT:
            break
    parents, clusters = max(trials, key=lambda trial: trial[1].clarity)
    return parents, clusters.labels


def _crowding(squares: Array, owners: Array, cells: int) -> Array:
    """For each cell, how many times closer than usual the cells around it lie."""
    spacing, sizes = group_means(np.sqrt(squares.mean(axis=1, keepdims=True)), owners, cells)
    ratios = np.median(spacing[sizes > 0]) / (spacing[:, 0].astype(np.float64) + 1e-30)
    return np.where(sizes > 0, ratios, 1).clip(1 / _MOST_CROWDING, _MOST_CROWDING)


def _linked(squares: Array, numbers: Array, crowding: Array, reach: int) -> Network:
    """An antigen links its nearest cell to those that are nearly as near."""
    cells = len(crowding)
    scale = squares[:, min(reach, cells - 1), None] + 1e-60
    weights = np.exp(-2 * (squares[:, 1:] - squares[:, :1]) / scale)
    pairs = numbers[:, :1] * cells + numbers[:, 1:]
    votes = np.bincount(pairs.ravel(), weights.ravel(), cells**2).reshape(cells, -1)
    # Mostly mutual, so that sparse cells do not tie themselves to a dense cluster beside them.
    links = np.sqrt(votes * votes.T) + 0.02 * (votes + votes.T)
    # Every cell has about as many links, so a long, sparse valley would cost more to cut than a
    # short path across a cluster's core. Links therefore count for less where cells are sparse.
    links *= np.minimum(crowding, crowding[:, None])
    return Network(links, np.bincount(numbers[:, 0], minlength=cells))


def spanning_tree(cells: Array, links: Array, crowding: Array) -> Array:
    """Each cell's parent; cell 0 is its own. Cells are close when they lead to the same cells.

    Crowded cells are a little closer. Else the tree may join two clusters at their sparse ends
    before it joins either across its core, and then no one cut parts them.
    """
    steps = (links / np.maximum(links.sum(axis=1, keepdims=True), 1e-30)).astype(np.float32)
    steps[steps < 1e-9] = 0
    reach = steps + steps @ steps
    reach /= np.linalg.norm(reach, axis=1, keepdims=True) + 1e-30
    gaps = Metric("euclidean").table(cells, cells)
    bonus = crowding**_CROWDING_IN_TREE
    likeness = reach @ reach.T * np.minimum(bonus, bonus[:, None])
    lengths = np.where(links > 0, 1 - likeness, 2 + gaps / (gaps.max() + 1e-30))
    parents, best = np.zeros(len(cells), np.int64), np.full(len(cells), np.inf)
    is_outside, newest = np.arange(len(cells)) > 0, 0
    for _ in range(len(cells) - 1):  # Prim's method
        is_closer = is_outside & (lengths[newest] < best)
        parents[is_closer], best[is_closer] = newest, lengths[newest, is_closer]
        newest = int(best.argmin())
        is_outside[newest], best[newest] = False, np.inf
    return parents


def cut(network: Network, parents: Array, count: int | None) -> Clusters:
    """A cluster for each cell: `count` of them, or as many as the costs of the cuts suggest."""
    order, ends = _depth_first(parents)
    links, sizes = network.links[np.ix_(order, order)], network.sizes[order]
    volumes = links.sum(axis=1) + 1e-9

    def cheapest(members: Array) -> tuple[float, Array, Array]:
        """The cost and the two sides of the best cut. A subtree is a run of `members`."""
        if len(members) == 1:
            return np.inf, members, members
        low, high = np.arange(1, len(members)), np.searchsorted(members, ends[members[1:]])
        sums = np.pad(links[np.ix_(members, members)].cumsum(axis=0).cumsum(axis=1), (1, 0))
        inside = sums[high, high] - 2 * sums[low, high] + sums[low, low]
        severed = np.maximum(sums[high, -1] - sums[low, -1] - inside, 0) + 1e-3
        volume, size = (np.append(0, each[members].cumsum()) for each in (volumes, sizes))
        below, held = volume[high] - volume[low], size[high] - size[low]
        costs = severed * (1 / np.maximum(below, 1e-9) + 1 / np.maximum(volume[-1] - below, 1e-9))
        costs[np.minimum(held, size[-1] - held) < _LEAST_ANTIGENS] += 1e6  # only as a last resort
        side = slice(low[costs.argmin()], high[costs.argmin()])
        return costs.min(), members[side], np.delete(members, side)

    parts, costs, sides = [cheapest(np.arange(len(order)))], [], []
    while len(parts) < (count or min(len(order) // 4, _MOST_CLUSTERS) + 1):
        cost, side, rest = parts.pop(int(np.argmin([part[0] for part in parts])))
        parts += [cheapest(side), cheapest(rest)]
        costs.append(cost)
        sides.append(side)
    labels, made = np.zeros(len(order), np.int64), len(sides) if count else _clear_cuts(costs)
    for number, side in enumerate(sides[:made], 1):
        labels[order[side]] = number
    levels = np.maximum.accumulate([*costs, min(part[0] for part in parts)]).clip(max=1) + 2 * _FREE
    clarity = levels[made] / levels[made - 1] if made else 0.0
    return Clusters(_smoothed(network.links, labels), float(clarity))


def _clear_cuts(costs: list[float]) -> int:
    """How many cuts come before the largest step up in cost; none if no step stands out."""
    levels = np.minimum(np.maximum.accumulate(costs), 1) + _FREE if costs else np.ones(1)
    steps = np.where(levels[:-1] < 0.25, levels[1:] / levels[:-1], 0)  # dearer cuts part nothing
    clear = int(steps.argmax()) + 1 if steps.max(initial=0) >= _CLEAR_STEP else 0
    return max(clear, int((levels[: len(costs)] < _FREE + 5e-4).sum()))  # these sever no link


def _depth_first(parents: Array) -> tuple[Array, Array]:
    """The cells with each before its descendants, and for each place where its subtree ends."""
    children: list[list[int]] = [[] for _ in parents]
    for cell, parent in enumerate(parents.tolist()[1:], 1):
        children[parent].append(cell)
    order, stack = [], [0]
    while stack:
        order.append(stack.pop())
        stack += children[order[-1]]
    sizes = np.ones(len(parents), np.int64)
    for cell in reversed(order[1:]):
        sizes[parents[cell]] += sizes[cell]
    return np.array(order), np.arange(len(order)) + sizes[order]


def _smoothed(links: Array, labels: Array) -> Array:
    """A cell on a border goes to the cluster that it is linked with most."""
    for _ in range(3):
        marks = np.eye(labels.max() + 1)[labels]
        moved = (links @ marks + 1e-12 * marks).argmax(axis=1)
        if len(set(moved)) < marks.shape[1]:
            break
        labels = moved
    return labels
