"""CSAIM's memory cells, which answer where the best antibody does badly.

The paper breaks off before their training, so this is our reconstruction. Retrieval sees points
only, never a label.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from paratope.classify.base import Samples
from paratope.classify.paratopes import responses, ridge_solution, targets_of, with_threshold_input
from paratope.geometry.centres import group_means
from paratope.geometry.metrics import Metric
from paratope.runtime.arrays import Array
from paratope.runtime.parallel import chunks

#: Cells are trained on a sample of at most this size, to save time.
_TRAINING_ROWS = 30_000
#: How many samples a cell learns from; and how many cells learn from each sample, on average.
_LEAST_ATTRACTED, _MOST_ATTRACTED, _OVERLAP = 30, 600, 5.0
#: A lead under this is doubtful; the targets are 1 and -1.
_DOUBT = 0.5
#: The weight decay; and how far a sample's nearest key keeps other keys from attracting it.
_STIFFNESS, _RIVALRY = 0.2, 0.3
#: A cell answers this many times as far as its farthest sample.
_REACH = 3.0
#: The distance to the key is one input among many, so weight decay must spare it more.
_DISTANCE_GAIN = 6.0


class Memory(NamedTuple):
    """Paratopes are (answerers, paratopes, inputs): those of each cell, and last the antibody's."""

    paratopes: Array
    keys: Array
    #: The response threshold of each key.
    radii: Array
    #: For each cell and paratope, the weight of the distance to the key, which bends its border.
    bends: Array
    is_slab: bool
    #: With the paper's rescaled distance, the corner from which points are measured.
    origin: Array | None

    def distances(self, points: Array, keys: Array) -> Array:
        """A row for each point, and a column for each key."""
        if self.origin is None:
            return Metric("euclidean").table(points, keys)
        points, table = points - self.origin, np.empty((len(points), len(keys)), np.float32)
        for column, key in enumerate(keys - self.origin):
            table[:, column] = _rescaled_distances(points, key)
        return table

    def retrieved(self, points: Array) -> tuple[Array, Array]:
        """The nearest key within its threshold and its distance; -1, the antibody, if none is."""
        cells, gaps = np.full(len(points), -1), np.zeros(len(points), np.float32)
        for part in chunks(len(points), (1 << 20) // len(self.keys)) if len(self.keys) else ():
            table = self.distances(points[part], self.keys)
            table[table > self.radii] = np.inf
            nearest = table.argmin(axis=1)
            gaps[part] = table[np.arange(len(table)), nearest]
            cells[part] = np.where(gaps[part] < np.inf, nearest, -1)
        return cells, gaps

    def margins(self, points: Array) -> Array:
        """For each point and paratope of its answerer: positive where it responds."""
        (cells, gaps), inputs = self.retrieved(points), with_threshold_input(points)
        sums = np.column_stack(
            [(weights[cells] * inputs).sum(axis=1) for weights in self.paratopes.transpose(1, 0, 2)]
        )
        by_cell = cells >= 0
        sums[by_cell] += self.bends[cells[by_cell]] * gaps[by_cell, None]
        return np.where(by_cell[:, None], sums, responses(sums, self.is_slab))


def _rescaled_distances(points: Array, key: Array) -> Array:
    """Section IV-A scales each point so that its smallest entry equals the key's.

    Entries that are 0 in either cannot serve, and a point with no other stays as it is.
    """
    usable = np.where((points != 0) & (key != 0), abs(points), np.inf)
    rows, smallest = np.flatnonzero((usable < np.inf).any(axis=1)), usable.argmin(axis=1)
    factors = np.ones(len(points))
    factors[rows] = key[smallest[rows]] / points[rows, smallest[rows]]
    return np.minimum(np.linalg.norm(points * factors[:, None] - key, axis=1), 1e18)


def growing(memory: Memory, samples: Samples, most: int) -> Iterator[Memory]:
    """The antibody alone, and then ever more cells, up to `most`; each step about doubles them."""
    samples, antibody = samples.take(slice(_TRAINING_ROWS)), memory.paratopes[-1]
    targets, keys = targets_of(samples), memory.keys
    yield memory
    while len(keys) < most:
        leads = _leads(memory.margins(samples.points), samples.labels)
        wanted = min(max(len(keys), 2), most - len(keys))
        # Samples that are answered wrongly or barely; failing those, the least sure.
        doubtful = max(int((leads < _DOUBT).sum()), wanted)
        hard = samples.points[np.sort(np.argsort(leads, kind="stable")[:doubtful])]
        keys = np.vstack([keys, _crowds(hard[: 64 * wanted], wanted)])
        memory = _trained(memory._replace(keys=keys), antibody, samples, targets)
        yield memory


def completed(memory: Memory, samples: Samples, most: float) -> Memory:
    """Add a cell of its own for each sample that is still wrong, as far as `most` allows.

    Its threshold stops short of other classes, so it spoils no other sample. Equal rows of
    different classes cannot all be right.
    """
    parts = chunks(len(samples.points), 1 << 14)
    leads = np.concatenate(
        [_leads(memory.margins(samples.points[p]), samples.labels[p]) for p in parts]
    )
    wrong = samples.take(
        np.flatnonzero(leads <= 0)[: int(min(most - len(memory.keys), len(leads)))]
    )
    radii = np.empty(len(wrong.points), np.float32)
    for part in chunks(len(radii), (1 << 22) // len(samples.points)):
        table = memory.distances(samples.points, wrong.points[part])
        table[samples.labels[:, None] == wrong.labels[part]] = np.inf
        radii[part] = np.minimum(table.min(axis=0) / 2, 1e30)
    wrong, radii = wrong.take(radii > 0), radii[radii > 0]
    paratopes = np.zeros((len(radii), *memory.paratopes.shape[1:]), np.float32)
    paratopes[..., -1] = -targets_of(wrong)
    # These go first, so that each wins a tie with an older key at the same point.
    return memory._replace(
        paratopes=np.concatenate([paratopes, memory.paratopes]),
        keys=np.concatenate([wrong.points, memory.keys]),
        radii=np.concatenate([radii, memory.radii]),
        bends=np.concatenate([np.zeros_like(paratopes[..., 0]), memory.bends]),
    )


def class_scores(margins: Array) -> Array:
    """A column for each class, also where two share one paratope."""
    return np.hstack([-margins, margins]) if margins.shape[1] == 1 else margins


def _leads(margins: Array, labels: Array) -> Array:
    """By how much each sample's own class leads; negative where the answer is wrong."""
    scores, rows = class_scores(margins).copy(), np.arange(len(labels))
    own = scores[rows, labels]
    scores[rows, labels] = -np.inf
    return (own - scores.max(axis=1)) / 2


def _crowds(points: Array, count: int) -> Array:
    """The centres of `count` crowds of these shuffled points."""
    centres = points[:count]
    for _ in range(3):
        means, sizes = group_means(
            points, Metric("euclidean").table(points, centres).argmin(axis=1), len(centres)
        )
        centres = np.where(sizes[:, None] > 0, means, centres)
    return centres


def _trained(memory: Memory, antibody: Array, samples: Samples, targets: Array) -> Memory:
    """Each cell starts as the antibody, and learns from the samples that its key attracts.

    This solves for where the delta rule with weight decay would settle. Nearer samples count more.
    """
    count, keys = len(samples.points), memory.keys
    size = min(int(np.clip(_OVERLAP * count / len(keys), _LEAST_ATTRACTED, _MOST_ATTRACTED)), count)
    pool = samples.points[: max(int(size * len(keys) / _OVERLAP), size)]
    # A slab is no start for a threshold. The distance to the key is one more input.
    start = np.insert(np.zeros_like(antibody) if memory.is_slab else antibody, -1, 0, axis=1)
    squares = np.ascontiguousarray(memory.distances(pool, keys).T) ** 2
    # A key attracts the samples for which it is the nearest key, or nearly so.
    excess = squares - _RIVALRY * squares.min(axis=0)
    cells, radii = [], []
    for part in chunks(len(keys), (1 << 21) // max(len(pool), size * keys.shape[1])):
        near = np.argpartition(excess[part], size - 1, axis=1)[:, :size]
        distances = np.sqrt(np.take_along_axis(squares[part], near, 1))
        radii.append(_REACH * distances.max(axis=1))
        inputs = np.concatenate([pool[near], _DISTANCE_GAIN * distances[..., None]], axis=2)
        gaps = np.take_along_axis(excess[part], near, 1).astype(np.float64)
        gaps -= gaps.min(axis=1, keepdims=True)
        closeness = np.exp(-gaps / (gaps.mean(axis=1, keepdims=True) + 1e-30))
        weights = closeness * samples.weights[near] + 1e-9
        cells.append(_ridge(inputs, targets[near], weights, start))
    trained = np.concatenate(cells).astype(np.float32)
    return memory._replace(
        paratopes=np.concatenate([np.delete(trained, -2, axis=2), antibody[None]]),
        radii=np.concatenate(radii).astype(np.float32),
        bends=_DISTANCE_GAIN * trained[..., -2],
    )


def _ridge(points: Array, targets: Array, weights: Array, start: Array) -> Array:
    """For each of several sets of samples, paratopes near `start` that fit its targets."""
    shares = (weights / weights.sum(axis=1, keepdims=True)).astype(points.dtype)[..., None]
    centre, level, roots = shares.mT @ points, shares.mT @ targets, np.sqrt(shares)
    offsets = points - centre
    offsets *= roots
    spread = np.einsum("ijk,ijk->i", offsets, offsets).astype(np.float64) + 1e-12
    decay = _STIFFNESS * spread[:, None, None] * (shares.mT @ shares)
    slopes = start[:, :-1].T
    slopes = slopes + ridge_solution(offsets, roots * (targets - level) - offsets @ slopes, decay)
    return np.concatenate([slopes, centre @ slopes - level], axis=1).mT
