"""Write invented readings of a pump: two normal weeks, and then four days with five faults.

Usage: python examples/write_pump_readings.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

DAY = 288  # readings, five minutes apart


def readings(first_day, days, generator):
    steps = np.arange(days * DAY)
    demand = np.sin(2 * np.pi * (steps / DAY - 0.3))
    wander = np.convolve(generator.normal(0, 0.2, len(steps)), np.hanning(25), "same")
    flow = 30 + 2 * demand + generator.normal(0, 0.15, len(steps))
    return {
        "time": np.datetime64(first_day, "ms") + steps * np.timedelta64(5, "m"),
        "flow": flow,
        "pressure": 4 + 0.3 * wander + generator.normal(0, 0.02, len(steps)),
        "power": 11 + 0.9 * wander + generator.normal(0, 0.06, len(steps)),
        "litres": np.cumsum(5 * flow).round(),
    }


def main(folder):
    generator = np.random.default_rng(0)
    normal, new = readings("2024-05-06", 14, generator), readings("2024-06-03", 4, generator)
    new["flow"][150:158] = 0  # the meter drops out
    new["power"][330] += 5  # a surge
    new["flow"][580:630] = new["flow"][720:770]  # a daytime flow at night
    new["pressure"][800:860] = 8 - new["pressure"][800:860]  # it no longer follows the power
    is_read = ~np.isin(np.arange(4 * DAY), range(1000, 1024))  # two hours without readings
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in (
        ("normal", pl.DataFrame(normal)),
        ("new", pl.DataFrame(new).filter(is_read)),
    ):
        frame.write_csv(folder / f"{name}.csv", datetime_format="%F %T", float_precision=2)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
