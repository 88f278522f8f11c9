"""Invented signals, and faults of each kind to plant in them."""

import numpy as np

MINUTES, DAY = 10, 144
FAULTS = ("spike", "level", "shape", "stuck", "quiet", "noise", "season", "disagreement")


def autoregression(generator, steps, correlation):
    """With a standard deviation of 1."""
    shocks = generator.normal(size=steps) * np.sqrt(1 - correlation**2)
    values = np.empty(steps)
    values[0] = generator.normal()
    for step in range(1, steps):
        values[step] = correlation * values[step - 1] + shocks[step]
    return values


def plant(steps, seed, start="2024-01-01"):
    """A frame of a pump that is read every ten minutes.

    `flow` follows the day, `vibration` has a quick cycle, `temperature` wanders, and three
    pressures move together.
    """
    import polars as pl

    generator, at = np.random.default_rng(seed), np.arange(steps)
    load = autoregression(generator, steps, 0.95)

    def noise(spread):
        return generator.normal(0, spread, steps)

    columns = {
        "time": np.datetime64(start, "us") + at * np.timedelta64(MINUTES, "m"),
        "flow": 30 + 5 * np.sin(2 * np.pi * at / DAY) + noise(0.4),
        "vibration": np.sin(2 * np.pi * at / 23.3 + generator.uniform(0, 6)) + noise(0.08),
        "temperature": 60 + autoregression(generator, steps, 0.8),
        "inlet": 2 + 0.2 * load + noise(0.02),
        "outlet": 6 + 0.5 * load + noise(0.05),
        "line": 4 + 0.3 * load + noise(0.03),
    }
    return pl.DataFrame(columns)


def with_fault(frame, kind, seed):
    """The frame with one fault, the channel that has it, and its rows."""
    generator = np.random.default_rng(seed)
    choices = {"shape": ["vibration"], "season": ["flow"], "quiet": ["temperature", "vibration"]}
    choices["disagreement"] = ["inlet", "outlet", "line"]
    channel = str(generator.choice(choices.get(kind, frame.columns[1:])))
    values = frame[channel].to_numpy().copy()
    start = int(generator.integers(200, len(values) - 300))
    rows = slice(start, start + (1 if kind == "spike" else int(generator.integers(50, 100))))
    mean, spread, part = values.mean(), values.std(), values[rows]
    at, sign = np.arange(len(part)), generator.choice([-1, 1])
    if kind == "spike":
        part += sign * 6 * spread
    elif kind == "level":
        part += sign * 4 * spread
    elif kind == "shape":
        part[:] = np.sin(2 * np.pi * at / 11) + generator.normal(0, 0.08, len(at))
    elif kind == "stuck":
        part[:] = part[0]
    elif kind == "quiet":
        part[:] = part[0] + (part - part[0]) / 10
    elif kind == "noise":
        part += generator.normal(0, 4 * np.diff(values).std(), len(at))
    elif kind == "season":  # what is normal half a day later
        part[:] = values[rows.start + DAY // 2 : rows.stop + DAY // 2]
    else:  # an ordinary course, but the opposite of the others'
        part[:] = 2 * mean - part
    return frame.with_columns(**{channel: values}), channel, rows


def stationary(kind, steps, seed):
    generator = np.random.default_rng(seed)
    if kind == "six channels":
        return plant(steps, seed)
    if kind == "seasonal":
        cycle = np.sin(2 * np.pi * np.arange(steps) / 50 + generator.uniform(0, 6))
        return cycle + 0.2 * autoregression(generator, steps, 0.5)
    if kind == "heavy tails":
        return generator.standard_t(3, steps)
    return autoregression(generator, steps, float(kind.removeprefix("AR ")))
