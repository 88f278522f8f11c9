"""Slow and obvious twins of the kernels that read and judge logs; and a log to try them on."""

import random
import re
from functools import cache
from itertools import pairwise

USERS = ["alice", "bruno", "chiara", "dmitri", "esther", "farid"]


def service_log(seed, count, day=1):
    """Every tenth line is a heartbeat."""
    draw, lines = random.Random(seed), []
    for number in range(count):
        user, address = draw.choice(USERS), f"10.{draw.randrange(256)}.7.{draw.randrange(256)}"
        message = draw.choice(
            [
                f"http: served /orders/{number} to {address} in {draw.randint(5, 60)} ms",
                f"auth: accepted the key of {user} from {address}",
                f"cache: evicted {draw.randint(1, 40)} entries from shard-{draw.randrange(8)}",
                f"mail: queued a message for {user}@example.org token={draw.getrandbits(80):x}",
            ]
        )
        message = message if number % 10 else "main: heartbeat is steady"
        time = f"{10 + number // 3600}:{number // 60 % 60:02}:{number % 60:02},000"
        lines.append(f"2024-03-{day:02} {time} INFO [worker-{draw.randrange(4)}] {message}")
    return lines


def words_of(line):
    """For a line with no header, no key and no word of the lexicon."""
    tokens = re.findall(r"[^\s,;()]+", line)
    is_variable = re.compile(r"\d|/|@|\w\.\w").search
    return [token for token in tokens if re.search("[a-z]", token) and not is_variable(token)]


def edit_cost(template, words):
    """A template is words, and ``*`` for an opening, which takes one word or none."""

    @cache
    def cost(i, j):
        if i == len(template):
            return len(words) - j
        is_open = template[i] == "*"
        costs = [cost(i + 1, j) + (not is_open)]
        if j < len(words):
            costs += [cost(i, j + 1) + 1, cost(i + 1, j + 1) + (template[i] not in ("*", words[j]))]
        return min(costs)

    return cost(0, 0)


def peak_and_pause(templates, template, window):
    peak = max(templates[at : at + window].count(template) for at in range(len(templates)))
    times = [-1, *(at for at, each in enumerate(templates) if each == template), len(templates)]
    return peak, max(later - earlier for earlier, later in pairwise(times))


def off_beat(templates, window, limits, patience):
    """For each line: "burst", a template that is overdue, or None. `patience` has regular ones."""
    found, now, last = [], 0, dict.fromkeys(patience, 0)
    for at, template in enumerate(templates):
        if template < 0:
            found.append(None)
            continue
        is_burst = templates[max(at + 1 - window, 0) : at + 1].count(template) >= limits[template]
        now += not is_burst
        if template in patience:
            last[template] = now
        late = [] if is_burst else [t for t in sorted(last) if now - last[t] > patience[t]]
        found.append("burst" if is_burst else late[0] if late else None)
        for each in late[:1]:
            del last[each]
    return found
