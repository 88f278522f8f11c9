"""Event logs of an invented order process, with odd steps planted in some cases."""

from datetime import datetime, timedelta
from typing import NamedTuple

HOUR = 3600
#: For each activity: the median wait before it, in hours, and the team that does it.
STEPS = {
    "Create order": (0, "sales"),
    "Check credit": (0.5, "credit"),
    "Request documents": (6, "sales"),
    "Approve order": (2, "manager"),
    "Reject order": (1, "manager"),
    "Pick goods": (5, "store"),
    "Ship goods": (8, "store"),
    "Send invoice": (0.2, "billing"),
    "Receive payment": (60, "billing"),
}
TEAMS = {"sales": 8, "credit": 3, "manager": 2, "store": 6, "billing": 3}
FAULTS = ("slow", "quick", "resource", "skipped")


class Process(NamedTuple):
    #: Of the logarithm of a wait; None makes waits exponential.
    spread: float | None = 0.5
    #: Whether work stops at 17:00 and at weekends.
    has_office_hours: bool = False
    #: Whether the store has 200 hands, of whom most help only now and then.
    has_casual_staff: bool = False
    #: The share of waits that take 30 times as long for no fault.
    stalls: float = 0.0
    #: How often an activity is followed by others, and so how many variants there are.
    detours: float = 0.0


class Event(NamedTuple):
    case: str
    activity: str
    time: datetime
    resource: str


def route(rng, process):
    steps = ["Create order", "Check credit"]
    while rng.random() < 0.15:
        steps += ["Request documents", "Check credit"]
    if rng.random() < 0.1:
        return [*steps, "Reject order"]
    last = ["Ship goods", "Send invoice"][:: 1 if rng.random() < 0.7 else -1]
    steps += ["Approve order", "Pick goods", *last, "Receive payment"]
    while rng.random() < process.detours:
        steps.insert(rng.integers(1, len(steps)), "Request documents")
    return steps


def later(time, seconds, process):
    if not process.has_office_hours:
        return time + timedelta(seconds=round(seconds))
    while True:
        opening = time.replace(hour=9, minute=0, second=0)
        time = max(time, opening)
        left = 8 * HOUR - (time - opening).total_seconds() if time.weekday() < 5 else 0
        if seconds < left:
            return time + timedelta(seconds=round(seconds))
        time, seconds = opening + timedelta(days=1), seconds - max(left, 0)


def member(rng, team, process):
    if team == "store" and process.has_casual_staff:
        while (rank := rng.zipf(1.5)) > 200:
            pass
        return f"store {rank}"
    return f"{team} {1 + rng.integers(TEAMS[team])}"


def case(rng, name, process, fault=None):
    """Its events, and the activity that has the fault.

    A slow step takes 30 times its median, a quick one 5 seconds, and an odd resource is someone
    from another team.
    """
    steps, odd = route(rng, process), None
    if fault == "skipped":
        odd, steps = (
            "Check credit",
            [s for s in steps if s not in ("Check credit", "Request documents")],
        )
    place = rng.integers(1, len(steps))
    time = later(datetime(2024, 1, 1), 0, process)
    time = later(
        time, rng.uniform(0, 1000 * HOUR * (1 if process.has_office_hours else 4)), process
    )
    events = []
    for index, activity in enumerate(steps):
        hours, team = STEPS[activity]
        factor = rng.lognormal(0, process.spread) if process.spread else rng.exponential(1.44)
        wait = hours * HOUR * factor * (30 if rng.random() < process.stalls else 1)
        if index == place and fault in ("slow", "quick", "resource"):
            odd, wait = activity, {"slow": 30 * hours * HOUR, "quick": 5}.get(fault, wait)
            if fault == "resource":
                team = rng.choice([other for other in TEAMS if other != team])
        time = later(time, wait, process)
        events.append(Event(name, activity, time, member(rng, team, process)))
    return events, odd


def log(rng, process, faults, first=0):
    """A case for each of `faults`, which may be None: the events, and the odd activities."""
    cases = [case(rng, f"c{n}", process, fault) for n, fault in enumerate(faults, first)]
    events = sorted((event for events, _ in cases for event in events), key=lambda e: e.time)
    return events, [odd for _, odd in cases]


def as_csv(events, header="case_id,activity,timestamp,resource"):
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, e)) for e in events)])
