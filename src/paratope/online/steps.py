"""The named choices for each step of the basic algorithm (Engelbrecht 2007, Algorithm 19.1)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from paratope.geometry.metrics import Metric
from paratope.immune.cloning import clones_by_rank, moved_toward
from paratope.online.encounter import Affinity, Encounter
from paratope.runtime.arrays import Array

#: The system has converged once the mean highest affinity changes less than this in a pass.
_STALL = 1e-3
#: The share of the way to an antigen that a fully linked cell moves in the first pass.
_NEIGHBOUR_PULL = 0.05


def affinity_named(name: str, diameter: float) -> Affinity:
    """A table from patterns to cells. Each is 1 for a perfect match, and at least 0."""

    def euclidean(patterns: Array, cells: Array) -> Array:
        # From the first cell, so that single precision loses nothing to a common offset.
        patterns, cells = ((points - cells[:1]) / diameter for points in (patterns, cells))
        return np.maximum(1 - Metric("euclidean").table(patterns, cells).astype(float), 0)

    named = {"euclidean": euclidean, "hamming": hamming, "contiguous": contiguous, "cosine": cosine}
    return named[name]


def hamming(patterns: Array, cells: Array) -> Array:
    length = cells.shape[1]
    return (length - Metric("hamming").table(patterns, cells).astype(float)) / length


def contiguous(patterns: Array, cells: Array) -> Array:
    places = np.arange(1, cells.shape[1] + 1, dtype=np.int32)
    last_mismatch = np.maximum.accumulate((patterns[:, None] != cells) * places, axis=2)
    return (places - last_mismatch).max(axis=2) / len(places)


def cosine(patterns: Array, cells: Array) -> Array:
    """(1 + the cosine) / 2, which for unit vectors follows from their distance."""
    a, b = (
        p / np.maximum(np.linalg.norm(p, axis=1, keepdims=True), 1e-300) for p in (patterns, cells)
    )
    return np.maximum(1 - Metric("euclidean").table(a, b).astype(float) ** 2 / 4, 0)


def _cross_section(e: Encounter) -> Array:
    """These antigens become cells, and the rest are the training set."""
    count = min(e.system.n_cells, max(len(e.antigens) // 2, 1))
    if not e.labels.any():
        chosen = e.generator.choice(len(e.antigens), count, replace=False)
    else:  # classes take turns, as the first cells do; a class that runs short repeats its antigens
        classes = int(e.labels.max()) + 1
        chosen = np.empty(max(count, classes), np.int64)
        for label in range(classes):
            own = e.generator.permutation(np.flatnonzero(e.labels == label))
            half = own[: (len(own) + 1) // 2]
            chosen[label::classes] = np.resize(half, len(chosen[label::classes]))
    cells = e.antigens[chosen]
    if len(np.unique(chosen)) < len(e.antigens):
        e.antigens, e.labels = np.delete(e.antigens, chosen, axis=0), np.delete(e.labels, chosen)
    return cells


def _eligible(e: Encounter) -> Array:
    """Cells learn from their own class. In negative selection, the other classes are their self."""
    is_censored = e.system.adapt == "negative" and e.system.classes_ is not None
    return np.flatnonzero((e.cell_classes == e.label) != is_censored)


def _random_cells(e: Encounter) -> Array:
    return e.random_cells(e.system.n_cells)


def _has_made_all_passes(e: Encounter) -> bool:
    return e.passes >= e.system.max_passes


def _has_converged(e: Encounter) -> bool:
    return e.passes > 1 and not e.turnover and abs(e.history[-1] - e.history[-2]) < _STALL


def _some(e: Encounter, odds: Array) -> Array:
    """Without replacement, by the trick of Efraimidis and Spirakis (2006)."""
    cells = _eligible(e)
    count = e.system.n_exposed or (len(cells) + 1) // 2
    return cells[np.argsort(e.generator.exponential(size=len(cells)) / odds[cells])[:count]]


def _best(e: Encounter) -> Array:
    return e.exposed[np.argsort(-e.affinities, kind="stable")[: e.system.n_selected]]


def _matching(e: Encounter) -> Array:
    return e.exposed[e.affinities >= e.system.threshold_]


def _replace(e: Encounter, indices: Array) -> None:
    if len(indices):
        e.remove(indices)
        e.add(e.random_cells(len(indices)), e.cell_classes[indices])


def _positive(e: Encounter) -> None:
    if e.ends_pass:
        _replace(e, _idle(e))


def _idle(e: Encounter) -> Array:
    return np.setdiff1d(np.flatnonzero(e.stimulation == 0), e.selected)


def _mutants(e: Encounter, parents: Array, affinities: Array) -> Array:
    """The lower the affinity, the larger the mutation."""
    draw, reach = e.generator, np.clip(1 - affinities, 0, 1)[:, None]
    if e.symbols:
        is_changed = draw.random(parents.shape) < np.maximum(reach / 4, 1 / parents.shape[1])
        return np.where(is_changed, e.random_cells(len(parents)), parents)
    return parents + reach / 2 * (e.high - e.low) * draw.standard_normal(parents.shape)


def _clonal(e: Encounter) -> None:
    """Each selected cell yields to the best of its clones; a better cell makes more."""
    if not len(e.selected):
        return
    ranks = np.argsort(-e.affinities, kind="stable")
    owners = np.repeat(ranks, clones_by_rank(len(ranks), e.system.n_clones))
    clones = _mutants(e, e.cells[e.selected[owners]], e.affinities[owners])
    affinities = e.system._affinity(e.antigen[None], clones)[0]
    for clone in np.flatnonzero(affinities > e.affinities[owners]).tolist():
        if affinities[clone] > e.affinities[owner := owners[clone]]:
            e.cells[e.selected[owner]], e.affinities[owner] = clones[clone], affinities[clone]


def _network(e: Encounter) -> None:
    """An antigen that no cell matches founds one. Otherwise the best cell and those linked to it
    move toward the antigen, and of two that match each other the less stimulated is suppressed."""
    if not len(e.selected) or e.affinities.max() < e.system.threshold_:
        e.add(e.antigen)
        return
    best = e.affinities.argmax()
    pulls = _NEIGHBOUR_PULL * e.links[best] + 2 * _NEIGHBOUR_PULL * (e.selected == e.selected[best])
    pulls, cells = pulls / (1 + e.passes) ** 2, e.cells[e.selected]
    if e.symbols:
        is_copied = e.generator.random(cells.shape) < pulls[:, None]
        e.cells[e.selected] = np.where(is_copied, e.antigen, cells)
    else:
        e.cells[e.selected] = moved_toward(cells, e.antigen, pulls)
    is_alike = e.links[best] >= (1 + e.system.threshold_) / 2
    if is_alike.any():
        rivals = e.selected[[best, is_alike.argmax()]]
        e.remove(rivals[e.stimulation[rivals].argmin()])


#: By parameter, the choices of each step but for the two affinities.
STEPS: dict[str, dict[str, Callable[[Encounter], Any]]] = {
    "initialise": {"random": _random_cells, "sample": _cross_section},
    "stop": {"converged": _has_converged, "passes": _has_made_all_passes},
    "expose": {
        "all": _eligible,
        "random": lambda e: _some(e, np.ones(len(e.cells))),
        "stimulated": lambda e: _some(e, 1 + np.maximum(e.stimulation, 0)),
    },
    "select": {
        "best": _best,
        "threshold": _matching,
        "all": lambda e: e.exposed,
    },
    "adapt": {
        "clonal": _clonal,
        "negative": lambda e: _replace(e, e.selected),
        "positive": _positive,
        "network": _network,
    },
    "stimulate": {
        "affinity": lambda e: e.affinities,
        "count": lambda e: np.ones(len(e.selected)),
        "network": lambda e: e.affinities + e.links.sum(axis=1) / max(len(e.links) - 1, 1),
    },
}
AFFINITIES = ("euclidean", "hamming", "contiguous", "cosine")
