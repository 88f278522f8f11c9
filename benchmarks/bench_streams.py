"""`ImmuneMonitor` beside river's half-space trees, a static detector and the bare signal."""

import time
from collections import Counter

from harness import DATA, PROGRAMS, best_time, command, cost, figure, isolated, ratio, table

KINDS = ("rows", "sequences")


def fitted(kind, world=0):
    import streams

    from paratope import SequenceDetector, TableDetector

    items = getattr(streams, kind)(world)
    return (TableDetector if kind == "rows" else SequenceDetector)().fit(
        items("normal", 2000)
    ), items


def situations(kind):
    from paratope import ImmuneMonitor

    shares = []
    for world in range(5):
        detector, items = fitted(kind, world)
        monitor = ImmuneMonitor(detector)
        unsignalled = monitor.observe(items("drift", 3000)).alarm[-1000:]
        monitor.observe(items("drift", 1000), danger=0)
        accepted = monitor.observe(items("drift", 1000)).alarm
        attack = monitor.observe(items("attack", 3000), danger=1).alarm[-1000:]
        monitor.observe(items("normal", 1000), danger=0)
        returned = monitor.observe(items("attack", 100), danger=0).alarm
        misled = ImmuneMonitor(detector)
        misled.observe(items("attack", 200), danger=0)
        unmasked = misled.observe(items("attack", 2000), danger=1).alarm
        situations = (accepted, unsignalled, attack, returned, unmasked)
        shares.append([alarms.mean() for alarms in situations])
    first, *others = zip(*shares, strict=True)
    return [f"{share:.1%}" for share in (max(first), *map(min, others))]


def kdd():
    """The connections, how many are the normal data, the labels of the rest, and the signal."""
    import polars as pl

    from paratope import read_table

    frame, start = read_table(DATA / "tables/signals/kdd99-first44000.csv"), 4000
    is_attack, frame = frame["label"].to_numpy()[start:] == 1, frame.drop("label", "attack_type")
    harms = ("serror_rate", "rerror_rate", "wrong_fragment", "num_failed_logins", "hot")
    danger = (
        frame.select(pl.max_horizontal(pl.col("count") / 100, *harms).clip(0, 1)).to_numpy().ravel()
    )
    return frame, start, is_attack, danger


def connections():
    import numpy as np
    import polars as pl
    from river.anomaly import HalfSpaceTrees

    from paratope import DendriticCells, ImmuneMonitor, TableDetector

    frame, start, is_attack, danger = kdd()
    detector, new = TableDetector().fit(frame[:start]), frame[start:]
    seen = ImmuneMonitor(detector).observe(new, danger[start:])
    with_late = np.isin(np.arange(len(new)) + 1, [alarm.item for alarm in seen.alarms()])

    numbers = np.log1p(frame.select(pl.selectors.numeric()).to_numpy())
    trees, scores = HalfSpaceTrees(seed=0), []
    for row in (numbers / np.maximum(numbers[:start].max(axis=0), 1)).tolist():
        scores.append(trees.score_one(features := dict(enumerate(row))))
        trees.learn_one(features)
    cells = DendriticCells().fit(frame["service"], danger, 1 - danger)
    alarms = {
        "`ImmuneMonitor`, at once": seen.alarm,
        "`ImmuneMonitor`, with late alarms": with_late,
        "the static `TableDetector`": detector.predict(new) < 0,
        "half-space trees": np.array(scores[start:])
        > np.quantile(scores[start // 2 : start], 0.99),
        "`DendriticCells`": cells.k_[start:] > 0,
        "the signal": danger[start:] >= 0.5,
        "its mean over 10 items": np.convolve(danger, np.ones(10) / 10)[start : len(danger)] >= 0.5,
    }
    rows = [
        [name, f"{a.sum():,}", f"{(a & ~is_attack).sum():,}", f"{(~a & is_attack).sum():,}"]
        for name, a in alarms.items()
    ]
    missed = f"missed, of {is_attack.sum():,}"
    return table(["on KDD", "alarms", f"false, of {(~is_attack).sum():,}", missed], rows)


def our_rate(kind, mood, size):
    from paratope import ImmuneMonitor

    detector, items = fitted(kind)
    monitor, stream = ImmuneMonitor(detector), items(mood, 20_000 if size == 1 else 200_000)
    batches = [stream[low : low + size] for low in range(0, len(stream), size)]
    danger = float(mood == "attack")
    return len(stream) / best_time(
        lambda: sum(monitor.observe(b, danger).alarm[0] for b in batches)
    )


def peer_rate(kind, mood):
    import streams
    from river.anomaly import HalfSpaceTrees

    stream, trees = getattr(streams, kind)(0)(mood, 20_000), HalfSpaceTrees(seed=0)
    if kind == "rows":
        scaled = (stream - stream.min(axis=0)) / (stream.max(axis=0) - stream.min(axis=0))
        stream, as_dict = [dict(enumerate(row)) for row in scaled.tolist()], lambda item: item
    else:
        zeros = dict.fromkeys((token for item in stream for token in item), 0.0)

        def as_dict(item):
            return zeros | {token: count / len(item) for token, count in Counter(item).items()}

    def run():
        for features in map(as_dict, stream):
            trees.score_one(features)
            trees.learn_one(features)

    return len(stream) / best_time(run)


def long_run(kind, millions):
    """Moods take turns, so that lessons and memory are at work throughout."""
    from paratope import ImmuneMonitor

    detector, items = fitted(kind)
    monitor, start = ImmuneMonitor(detector), time.perf_counter()
    batches = [
        (items(mood, 10_000), mood == "attack") for mood in ("normal", "drift", "attack", "normal")
    ]
    for turn in range(100 * millions):
        monitor.observe(*batches[turn % 4])
    return time.perf_counter() - start


def write_streams(folder):
    import numpy as np
    import streams

    items = streams.rows(0)
    for name, count in (("normal.csv", 2000), ("live.csv", 1_000_000)):
        rows = np.column_stack([items("normal", count), np.zeros(count)])
        np.savetxt(folder / name, rows, "%.4f", ",", header="a,b,c,d,e,f,g,h,risk", comments="")


def tables(setting):
    titles = (
        "after 1,000 items of drift in safety",
        "drift with no signal",
        "the end of an attack",
        "its return in safety",
        "2,000 items of an attack with danger, after 200 in safety",
    )
    shares = zip(titles, *(isolated(situations, kind).value for kind in KINDS), strict=True)
    speeds = []
    for kind in KINDS:
        for mood in ("normal", "attack"):
            peer = isolated(peer_rate, kind, mood).value
            ours = [isolated(our_rate, kind, mood, size).value for size in (10_000, 1)]
            speeds.append(
                [
                    f"{kind}, {mood}",
                    figure(peer),
                    *(f"{figure(r)} ({ratio(r, peer)})" for r in ours),
                ]
            )
    lengths = [[kind, *(cost(isolated(long_run, kind, n)) for n in (1, 10))] for kind in KINDS]
    isolated(write_streams, setting.scratch)
    watch = [PROGRAMS / "paratope", "watch", setting.scratch / "normal.csv", "--danger", "risk"]
    lengths.append(
        ["`paratope watch` on CSV", cost(command(watch, setting.scratch / "live.csv", 2)), ""]
    )
    return [
        table(["share that alarms", *KINDS], shares),
        isolated(connections).value,
        table(["items a second", "half-space trees", "batches of 10,000", "one at a time"], speeds),
        table(["a long stream", "a million items", "ten million"], lengths),
    ]
