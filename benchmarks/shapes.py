"""Generated clusters of several kinds. Each seed draws other sizes, places and proportions."""

import numpy as np


def _centres(draw, count, apart, columns=2):
    """Each lies `apart` from an earlier one, and no nearer to any."""
    centres = np.zeros((1, columns))
    while len(centres) < count:
        step = draw.normal(size=columns)
        centre = draw.choice(centres) + apart * step / np.linalg.norm(step)
        if np.linalg.norm(centres - centre, axis=1).min() > 0.999 * apart:
            centres = np.vstack([centres, centre])
    return centres


def _arc(draw, size, radius, width, turn=1.0):
    angles = draw.uniform(0, 2 * np.pi * turn, size)
    return radius * np.column_stack([np.cos(angles), np.sin(angles)]) + draw.normal(
        0, width, (size, 2)
    )


def _blobs(draw, apart, columns=2):
    size, centres = draw.integers(60, 300), _centres(draw, draw.integers(3, 8), apart, columns)
    return [draw.normal(centre, 1, (size, columns)) for centre in centres]


def touching(draw):
    return _blobs(draw, draw.uniform(3.5, 5))


def touching_in_8_columns(draw):
    return _blobs(draw, draw.uniform(4.5, 6), 8)


def stripes(draw):
    size, length, apart = draw.integers(150, 400), draw.uniform(4, 8), draw.uniform(5, 7)
    parts = [
        draw.normal((0, apart * i), (length, 1), (size, 2)) for i in range(draw.integers(2, 5))
    ]
    return [part @ np.array([[0.7, 0.7], [-0.7, 0.7]]) for part in parts]


def nested(draw):
    size, width = draw.integers(120, 300), draw.uniform(0.1, 0.17)
    rings = [_arc(draw, size * radius, radius, width) for radius in range(1, draw.integers(2, 5))]
    return [draw.normal(0, width, (size, 2)), *rings]


def moons(draw):
    width, size = draw.uniform(0.08, 0.14), draw.integers(150, 700)
    upper, lower = (_arc(draw, n, 1, width, 0.5) for n in (size, size // draw.integers(1, 4)))
    return [upper, (1, 0.5) - lower]


def unequal_density(draw):
    centres = _centres(draw, draw.integers(3, 6), 4.5)
    widths = draw.permutation(np.geomspace(0.15, 1.2, len(centres)))
    size = draw.integers(80, 300)
    return [draw.normal(c, width, (size, 2)) for c, width in zip(centres, widths, strict=True)]


def unequal_size(draw):
    centres = _centres(draw, draw.integers(3, 6), 6)
    sizes = draw.permutation(np.geomspace(40, 1000, len(centres)).astype(int))
    return [draw.normal(c, 1, (size, 2)) for c, size in zip(centres, sizes, strict=True)]


def heavy_tails(draw):
    size, centres = draw.integers(100, 300), _centres(draw, draw.integers(3, 7), 8)
    return [centre + draw.standard_t(2.5, (size, 2)) for centre in centres]


def large_rings(draw):
    return [_arc(draw, 3000 * radius, radius, 0.17) for radius in range(1, draw.integers(3, 5))]


#: Each kind's clusters, and the share of rows that are added as even noise.
KINDS = {
    "touching": (touching, 0),
    "touching, 8 columns": (touching_in_8_columns, 0),
    "stripes": (stripes, 0),
    "nested": (nested, 0),
    "nested, many rows": (large_rings, 0),
    "moons": (moons, 0),
    "unequal density": (unequal_density, 0),
    "unequal size": (unequal_size, 0),
    "heavy tails": (heavy_tails, 0),
    "noisy blobs": (lambda draw: _blobs(draw, 7), 0.25),
    "noisy moons": (moons, 0.2),
    "noisy nested": (nested, 0.15),
}


def generated(kind, seed):
    """The rows, and their clusters; noise has -1."""
    draw, (shape, noise) = np.random.default_rng(seed), KINDS[kind]
    parts = shape(draw)
    rows, labels = np.vstack(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
    low, high, count = rows.min(axis=0), rows.max(axis=0), int(noise * len(rows))
    strays = draw.uniform(low - (high - low) / 5, high + (high - low) / 5, (count, len(low)))
    return np.vstack([rows, strays]), np.append(labels, np.full(count, -1))
