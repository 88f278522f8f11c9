"""Write the manual's invented orders, server requests, customers and metrics of hosts.

Usage: python examples/write_tables.py examples
"""

import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

#: Each step of an order, and the people who do it.
STEPS = {
    "Receive": ["Ann", "Bo"],
    "Check credit": ["Ann", "Bo"],
    "Approve": ["Cy", "Di"],
    "Ship": ["Ed", "Flo"],
}


def orders(numbers, draw):
    """An event log. Order 1205 skips a step, 1210 waits for days, and 1215 has a wrong approver."""
    events = []
    for number in numbers:
        time = datetime(2025, 3, 3) + timedelta(hours=5 * (number - 1000))
        for step, people in STEPS.items():
            time += timedelta(minutes=round(120 * draw.lognormal(0, 0.3)))
            person = str(draw.choice(people))
            if (number, step) == (1205, "Approve"):
                continue
            if (number, step) == (1210, "Ship"):
                time += timedelta(days=9)
            if (number, step) == (1215, "Approve"):
                person = "Ann"
            events.append((number, step, f"{time:%F %R}", person))
    return pl.DataFrame(events, ["case", "activity", "timestamp", "resource"], orient="row")


def requests(count, draw, milliseconds=40, kilobytes=12, errors=0):
    return pl.DataFrame(
        {
            "milliseconds": draw.normal(milliseconds, 4, count),
            "kilobytes": draw.normal(kilobytes, 1.5, count),
            "errors": errors,
        }
    )


def live_requests(draw):
    """Rows 101-400 are harmlessly slower. An attack at 501-530 returns quietly at 631-640."""
    return pl.concat(
        [
            requests(100, draw),
            requests(300, draw, milliseconds=80),
            requests(100, draw),
            requests(30, draw, kilobytes=90, errors=1),
            requests(100, draw),
            requests(10, draw, kilobytes=90),
        ]
    )


def customers(count, draw):
    """Three kinds of customer. Those who seldom visit are the likeliest to leave."""
    kind = draw.integers(3, size=count)
    visits = draw.normal(np.array([4, 20, 12])[kind], 1.2)
    return pl.DataFrame(
        {
            "customer": [f"C{number}" for number in draw.choice(9000, count, replace=False) + 1000],
            "visits": visits,
            "spend": draw.normal(np.array([30, 40, 110])[kind], 6),
            "left": np.where(visits + draw.normal(0, 3, count) < 8, "yes", "no"),
        }
    )


def metrics(first_day, minutes, draw, *, has_faults=False):
    """Three hosts report each minute. With faults, one is overloaded and another falls silent."""
    rows = []
    for minute in range(minutes):
        for host, usual in {"web-1": 30, "web-2": 35, "db-1": 55}.items():
            cpu = usual + 5 * np.sin(minute / 10) + draw.normal(0, 0.5)
            if has_faults and host == "web-2" and 60 <= minute < 80:
                cpu += 50
            if not (has_faults and host == "db-1" and 150 <= minute < 180):
                rows.append((f"{first_day + timedelta(minutes=minute):%F %R}", host, cpu))
    return pl.DataFrame(rows, ["time", "host", "cpu"], orient="row")


if __name__ == "__main__":
    draw = np.random.default_rng(0)
    people = customers(305, draw)
    for name, table in {
        "orders/normal": orders(range(1000, 1200), draw),
        "orders/new": orders(range(1200, 1220), draw),
        "server/normal": requests(500, draw),
        "server/live": live_requests(draw),
        "customers/known": people.head(300),
        "customers/new": people.tail(5).drop("left"),
        "hosts/normal": metrics(datetime(2025, 3, 3), 720, draw),
        "hosts/new": metrics(datetime(2025, 3, 4), 240, draw, has_faults=True),
    }.items():
        (path := Path(sys.argv[1], f"{name}.csv")).parent.mkdir(parents=True, exist_ok=True)
        table.write_csv(path, float_precision=1)
