"""Test functions for optimisers. Each takes points in its last axis, and has a minimum of 0."""

import numpy as np


def rastrigin(z):
    return (z * z + 20 * np.sin(np.pi * z) ** 2).sum(axis=-1)


def ackley(z):
    radius, ripple = np.sqrt((z * z).mean(axis=-1)), np.cos(2 * np.pi * z).mean(axis=-1)
    return -20 * np.expm1(-0.2 * radius) + np.e - np.exp(ripple)


def rosenbrock(z):
    x = z + 1
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + z[..., :-1] ** 2).sum(axis=-1)


HALF_WIDTHS = {rastrigin: 5.12, ackley: 32.768, rosenbrock: 5.0}


def problem(function, dimensions, is_rotated, seed):
    """The function with its minimum moved to a random place, and its bounds."""
    draw, half = np.random.default_rng(1000 + seed), HALF_WIDTHS[function]
    shift = draw.uniform(-0.6 * half, 0.6 * half, dimensions)
    turn = np.linalg.qr(draw.normal(size=(dimensions, dimensions)))[0]
    turn = turn if is_rotated else np.eye(dimensions)
    return lambda x: function((x - shift) @ turn), [(-half, half)] * dimensions


def peaks(points):
    """Minus the 64-peak function of de Castro and Timmis (2002), for the square [-2, 2]^2."""
    return -(points * np.sin(4 * np.pi * points)).sum(axis=-1) - 1
