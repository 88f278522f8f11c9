"""aiNet's memory: cells that spread over the antigens (de Castro and Von Zuben 2001)."""

import numpy as np

from paratope.geometry.affinity import nearest
from paratope.geometry.centres import recentred
from paratope.geometry.metrics import Metric
from paratope.immune.cloning import clones_by_rank, moved_toward
from paratope.immune.suppression import thinned
from paratope.runtime.arrays import Array
from paratope.runtime.progress import report

MAX_NETWORK = 1000

_SELECTED, _MOST_CLONES = 3, 6
_RANDOM_CELLS = 16
#: The network grows on this many rows for each cell, which bounds the time to learn.
_PRESENTED_PER_CELL = 4


def grow_network(
    antigens: Array,
    max_cells: int,
    passes: int,
    suppression: float | None,
    death: float | None,
    generator: "np.random.Generator",
) -> Array:
    """`antigens` are distinct rows in random order. Returns the memory cells as rows."""
    if len(antigens) == 1:
        return antigens
    low, high = antigens.min(axis=0), antigens.max(axis=0)
    sample = antigens[: _PRESENTED_PER_CELL * max_cells]
    # To each antigen's six nearest others.
    gaps = Metric("euclidean").nearest(sample, sample, 7)[0][:, 1:]
    if suppression is None:
        # One fixed radius would erase density. These reach as many antigens wherever they are.
        share = len(sample) / max_cells
        beyond = gaps[:, min(int(share), gaps.shape[1] - 1)]
        radii = np.minimum(0.25 * share * gaps.mean(axis=1), 0.9 * beyond)
    else:
        radii = np.full(len(sample), suppression)
    limits = np.maximum(radii, gaps[:, -1] / 4) if death is None else death
    least_radius = 0.01 * np.median(gaps) + 1e-30  # a mean would follow one stray row
    cells, cell_radii = np.empty((0, antigens.shape[1]), np.float32), np.empty(0)
    for number in range(passes):
        report("growing the network", number / passes)
        newcomers = generator.uniform(low, high, (_RANDOM_CELLS, len(low))).astype(np.float32)
        clones = _best_clones(sample, np.vstack([cells, newcomers]), generator)
        lives = np.linalg.norm(clones - sample, axis=1) <= limits
        if not len(cells):
            lives[0] = True
        cells, cell_radii = np.vstack([cells, clones[lives]]), np.append(cell_radii, radii[lives])
        while len(kept := thinned(cells, cell_radii)) > max_cells:
            radii, cell_radii = (np.maximum(1.1 * r, least_radius) for r in (radii, cell_radii))
        # A cell that is nearest no antigen dies; the others settle among theirs.
        cells, is_stimulated = recentred(
            (sample if number < passes - 1 else antigens).T, cells[kept]
        )
        cell_radii = cell_radii[kept][is_stimulated]
    return cells


def _best_clones(antigens: Array, cells: Array, generator: "np.random.Generator") -> Array:
    """For each antigen, the best clone of its nearest cells. Nearer cells are cloned more, and a
    clone moves toward the antigen by a random share, which grows with its distance."""
    distances, parents = nearest(antigens.T, cells, _SELECTED)
    ranks = np.repeat(np.arange(len(parents)), clones_by_rank(len(parents), _MOST_CLONES))
    gaps = distances[ranks]
    farness = gaps / (np.median(distances[0]) + 1e-30)
    shares = np.minimum(generator.random(gaps.shape) * (0.5 + farness), 1)
    best, items = (gaps * (1 - shares)).argmin(axis=0), np.arange(len(antigens))
    return moved_toward(cells[parents[ranks[best], items]], antigens, shares[best, items])
