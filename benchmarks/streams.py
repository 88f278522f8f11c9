"""Streams in three moods, "normal", "drift" and "attack", as rows and as sequences."""

import numpy as np


def rows(world, size=8):
    """Correlated rows. Drift and attack each shift them, in two random directions."""
    draw = np.random.default_rng(world)
    mixing = np.eye(size) + draw.normal(size=(size, size)) / 4
    shifts = 9 * np.linalg.qr(draw.normal(size=(size, 2)))[0].T
    centres = {"normal": 0, "drift": shifts[0], "attack": shifts[1]}
    return lambda mood, count: (draw.normal(size=(count, size)) + centres[mood]) @ mixing


def sequences(world, symbols=20):
    """Markov chains on one alphabet, in which each symbol has three successors."""
    draw, names = np.random.default_rng(world), np.array([f"call{n}" for n in range(symbols)])
    chains = {
        mood: draw.integers(symbols, size=(symbols, 3)) for mood in ("normal", "drift", "attack")
    }

    def generate(mood, count):
        steps = [np.zeros(count, int)]
        for _ in range(29):
            steps.append(chains[mood][steps[-1], draw.integers(3, size=count)])
        lengths = draw.integers(15, 31, count).tolist()
        return [
            item[:n] for item, n in zip(names[np.transpose(steps)].tolist(), lengths, strict=True)
        ]

    return generate
