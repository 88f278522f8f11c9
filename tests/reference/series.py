"""Slow and obvious twins of the kernels for time series."""

import numpy as np


def window_distances(values, window, prototypes, noise):
    size, found = len(prototypes), []
    for start in range(0, len(values) - window + 1, max(window // 8, 1)):
        segments = values[start : start + window].astype(float).reshape(size, -1)
        is_known = (~np.isnan(segments)).mean(axis=1) >= 0.75
        if is_known.sum() <= size / 2:
            found.append(np.nan)
            continue
        own, others = np.nanmean(segments[is_known], axis=1), prototypes[is_known].astype(float)
        if noise is not None:
            own = (own - own.mean()) / np.sqrt(own.var() + noise**2)
            floors = 1 - (prototypes.astype(float) ** 2).mean(axis=0)
            others = (others - others.mean(axis=0)) / np.sqrt(others.var(axis=0) + floors)
        found.append(np.sqrt(((others - own[:, None]) ** 2).mean(axis=0).min()))
    return np.array(found)


def window_means(values, window):
    starts = range(0, len(values) - window + 1, max(window // 8, 1))
    parts = [values[start : start + window] for start in starts]
    return np.array([np.nanmean(p) if np.isfinite(p).mean() > 0.5 else np.nan for p in parts])


def step_evidence(departures, window, steps):
    """The mean over the windows that cover each step, and the least over those near it."""
    stride, evidence = max(window // 8, 1), np.log1p(np.maximum(departures, 0)) ** 2
    starts, margin = stride * np.arange(len(departures)), stride if stride > 1 else 0
    broad, sharp = np.zeros((2, steps))
    for step in range(steps):
        covers = (starts <= step) & (step < starts + window) & ~np.isnan(evidence)
        is_near = (starts - margin <= step) & (step < starts + window + margin)
        if covers.any():
            broad[step], sharp[step] = evidence[covers].mean(), np.nanmin(evidence[is_near])
    return broad, sharp


def farthest_first_means(windows, most):
    centres = [0]
    while True:
        distances = ((windows[:, :, None] - windows[:, None, centres]) ** 2).sum(axis=0)
        if len(centres) == most or not distances.min(axis=1).any():
            owners = distances.argmin(axis=1)
            return np.array([windows[:, owners == n].mean(axis=1) for n in range(len(centres))]).T
        centres.append(distances.min(axis=1).argmax())
