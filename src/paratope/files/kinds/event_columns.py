"""Which column of an event log is which, by the names that process-mining tools give them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from paratope.data.encoding import name_words

_ID = "(id|key|name|number|no|nr|identifier)"
_TIME = "(timestamp|datetime|time|ts|date)"
_OWN = "(event|activity|task)?"
#: For each role, patterns for a whole name without its separators, the most telling first.
_NAMES = {
    "case": ["caseconceptname", f"case{_ID}?", f"processinstance{_ID}?"],
    "subject": [
        f"(trace|process|instance|session|order|ticket|incident|request|application|claim|invoice"
        f"|patient|purchaseorder){_ID}?"
    ],
    "activity": [
        "activity(name|en|de|label|type)?",
        "conceptname",
        "(event|task)(name)?",
        "activity(id|code)",
    ],
    "start": [f"{_OWN}(start|started|begin)({_TIME}|at)?(utc)?", f"{_TIME}start"],
    "time": [
        "timetimestamp",
        f"{_OWN}(complete|completed|completion|end|ended|finish|finished)({_TIME}|at)?(utc)?",
        f"{_TIME}(end|complete)",
        f"{_OWN}(timestamp|datetime|dateandtime|ts)(utc|ms)?",
        f"{_OWN}time(utc)?",
        f"{_OWN}date",
        f"(created|occurred|logged|recorded)({_TIME}|at|on)?",
    ],
    "date": [f"{_OWN}date"],
    "position": [f"{_OWN}(sorting|sort|step|position|index|order)"],
    "resource": [
        "orgresource",
        f"resource{_ID}?",
        f"(originator|performer|performedby|executedby|employee|operator|actor|agent){_ID}?",
        f"user{_ID}?",
    ],
    "lifecycle": [f"lifecycle(transition|{_ID})?", "transition"],
}


class EventColumns(NamedTuple):
    """Those beside the case and the activity. None stands for one that the log lacks."""

    #: When an event ended, or simply when it happened; and when it began.
    time: str | None = None
    start: str | None = None
    #: Where `time` has only the time of day.
    date: str | None = None
    #: Numbers that put events in order.
    position: str | None = None
    resource: str | None = None
    lifecycle: str | None = None

    @classmethod
    def among(cls, names: Iterable[str]) -> "EventColumns":
        rest, found = list(names), dict[str, str | None]()
        for role in cls._fields:
            found[role] = _named(role, [name for name in rest if name not in found.values()])
        columns = cls(**found)
        return columns if columns.time else columns._replace(time=columns.start, start=None)


def case_and_activity(names: list[str]) -> list[str]:
    """Empty unless these are the columns of an event log.

    A column of cases says so, whatever else there is. One of orders or tickets is as often that of
    an ordinary table, so all other columns must then be such as event logs have.
    """
    subject, activity = likeliest_pair(names)
    if not (subject and activity):
        return []
    rest = [name for name in names if name not in (subject, activity)]
    columns = EventColumns.among(rest)
    is_plain = set(rest) <= set(columns) or "org:resource" in rest or columns.lifecycle
    return [subject, activity] if columns.time and (is_plain or _named("case", names)) else []


def likeliest_pair(names: list[str]) -> tuple[str | None, str | None]:
    """The columns of the cases and of the activities, if these are known to be of an event log."""
    return _named("case", names) or _named("subject", names), _named("activity", names)


def _named(role: str, names: list[str]) -> str | None:
    keys = {name: "".join(name_words(name)).replace("#", "no") for name in names}
    matches = (n for pattern in _NAMES[role] for n in names if re.fullmatch(pattern, keys[n]))
    return next(matches, None)
