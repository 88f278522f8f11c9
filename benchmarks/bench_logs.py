"""Templates, new lines and sessions in raw logs. Peers' figures come with the data."""

import csv
import gzip
import re
from collections import defaultdict
from statistics import mean

from harness import DATA, isolated, table

LOGS = DATA / "logs"
PEERS = ("drain3", "drain3-masks", "tipping")
LINE_PEERS = ("logreduce", "drain3-new-cluster", "logreduce-and-grep", "grep", "paratope-0.2.0")


def lines_in(path):
    text = gzip.decompress(path.read_bytes()).decode(errors="replace")
    return re.split(r"\r\n|\r|\n", text.removesuffix("\n").removesuffix("\r"))


def sets_in(folder):
    return sorted((LOGS / folder).iterdir())


def baseline(task, prefix, method, metric):
    with (LOGS / "baselines.csv").open() as file:
        rows = [row for row in csv.reader(file) if row[0] == task and row[2:4] == [method, metric]]
    return [float(row[4]) for row in rows if row[1].startswith(prefix)]


def groups_of(ids):
    groups = defaultdict(list)
    for line, group in enumerate(ids):
        groups[group].append(line)
    return set(map(tuple, groups.values()))


def grouping(folder):
    """The share of lines in exactly right groups, and the F1 of such groups."""
    from paratope import mine_templates

    lines = lines_in(folder / "raw.log.gz")
    true = groups_of(lines_in(folder / "labels.txt.gz"))
    found = groups_of(mine_templates(lines).ids.tolist())
    return sum(map(len, true & found)) / len(lines), 2 * len(true & found) / (
        len(true) + len(found)
    )


def novelty(folder):
    import numpy as np
    from sklearn.metrics import average_precision_score, f1_score

    from paratope import LogDetector

    detector, new = (
        LogDetector().fit(lines_in(folder / "normal.log.gz")),
        lines_in(folder / "new.log.gz"),
    )
    scores, found = detector.anomaly_score(new), {"passed": detector.check(new).passed}
    if not (folder / "labels.txt.gz").exists():
        return found
    labels = np.array(lines_in(folder / "labels.txt.gz"))
    scored = np.flatnonzero(labels != "?")
    ranked = scored[np.argsort(-scores[scored], kind="stable")]
    read = ranked[: np.argmax(labels[ranked] == "1") + 1]
    words = {
        tuple(re.findall(r"\b[A-Za-z]+\b", re.sub(r"\x1b\[[\d;]*m", "", new[i]))) for i in read
    }
    truth, scores = labels[scored] == "1", scores[scored]
    return found | {
        "ap": average_precision_score(truth, scores),
        "f1": f1_score(truth, scores > detector.threshold_),
        "first": len(words) == 1,
    }


def template_table():
    folders = sets_in("templates")
    results = list(map(grouping, folders))
    rows = []
    for name, (by_line, by_template) in zip((each.name for each in folders), results, strict=True):
        peers = (
            [baseline("templates", f"raw/{name}", peer, m)[0] for m in ("ga", "fga")]
            for peer in PEERS
        )
        rows.append([name, (by_line, by_template), *peers])
    means = [
        list(map(mean, zip(*column, strict=True))) for column in list(zip(*rows, strict=True))[1:]
    ]
    cells = [
        [name, *(f"{a:.3f}; {b:.3f}" for a, b in pairs)]
        for name, *pairs in (*rows, ["mean", *means])
    ]
    return table(["grouping accuracy; by template", "`mine_templates`", *PEERS], cells)


def novelty_table():
    build, unseen, alerts = (
        list(map(novelty, sets_in(f"novelty/{name}"))) for name in ("build", "unseen", "alerts")
    )
    quiet = list(map(novelty, sets_in("quiet")))

    def row(title, results, prefix, metric):
        peers = (mean(baseline("novelty", prefix, peer, metric)) for peer in LINE_PEERS)
        return [title, *(f"{x:.3f}" for x in (mean(each[metric] for each in results), *peers))]

    firsts = (baseline("novelty", "build", peer, "first").count(1) for peer in LINE_PEERS)
    blank = [""] * len(LINE_PEERS)
    rows = [
        row(f"{len(build)} failed builds: average precision", build, "build", "ap"),
        [
            "failed builds: a true error is in the first group",
            sum(x["first"] for x in build),
            *firsts,
        ],
        row("failed builds: F1 of all that is flagged", build, "build", "f1"),
        row(f"unseen templates of {len(unseen)} systems: F1", unseen, "unseen", "f1"),
        row("BGL's alerts: average precision", alerts, "alerts", "ap"),
        ["failed builds that `check` fails", sum(not x["passed"] for x in build), *blank],
        [
            f"of {len(quiet)} healthy pairs, those that `check` passes",
            sum(x["passed"] for x in quiet),
            *blank,
        ],
    ]
    return table(["new lines", "`LogDetector`", *LINE_PEERS], rows)


def left_out_table():
    """Each system is measured with the value that is best on all the others."""
    from unittest.mock import patch

    import numpy as np

    def row(title, targets, values, measure, folders):
        results = []
        for value in values:
            patches = [patch(f"paratope.{target}", value) for target in targets]
            for each in patches:
                each.start()
            results.append(list(map(measure, folders)))
            patch.stopall()
        results = np.array(results)
        chosen = (results.sum(axis=1, keepdims=True) - results).argmax(axis=0)
        means = ", ".join(
            f"{v:g}: {m:.3f}" for v, m in zip(values, results.mean(axis=1), strict=True)
        )
        return [title, means, f"{results[chosen, range(len(folders))].mean():.3f}"]

    def accuracy(folder):
        return grouping(folder)[0]

    def f1(folder):
        return novelty(folder)["f1"]

    systems, unseen, merging = (
        sets_in("templates"),
        sets_in("novelty/unseen"),
        "data.templates.merging",
    )
    uses = [f"detect.logs.{module}.NEW" for module in ("profile", "scorer", "model")]
    rows = [
        row(
            "words that make a place variable: accuracy",
            [f"{merging}.FEW_WORDS"],
            (2, 3, 4, 5),
            accuracy,
            systems,
        ),
        row(
            "the same, for a verb: accuracy",
            [f"{merging}.MANY_WORDS"],
            (3, 5, 10, 20),
            accuracy,
            systems,
        ),
        row(
            "lines that share a header: accuracy",
            ["data.templates.header._AGREEMENT"],
            (0.7, 0.8, 0.9, 0.95),
            accuracy,
            systems,
        ),
        row("distance of a new line: F1", uses, (0.05, 0.1, 0.15, 0.2, 0.3), f1, unseen),
    ]
    return table(
        ["constant", "mean over the systems, for each value", "with each system left out"], rows
    )


def session_table():
    import numpy as np
    from sklearn.metrics import average_precision_score, f1_score

    from paratope import SessionDetector

    normal, new, labels = (
        lines_in(LOGS / "sessions/hdfs" / f"{name}.gz")
        for name in ("normal.log", "new.log", "labels.csv")
    )
    is_anomaly, rows = {line[:-2]: line[-1] == "1" for line in labels}, []
    for title, options in (
        ("`SessionDetector`", {}),
        ("with `false_alarm_rate=0.01`", {"false_alarm_rate": 0.01}),
    ):
        results = []
        for seed in range(5):
            detector = SessionDetector(random_state=seed, **options).fit(normal)
            truth, scores = (
                [is_anomaly[name] for name in detector.sessions(new)],
                detector.anomaly_score(new),
            )
            results.append(
                [
                    f1_score(truth, scores > detector.threshold_),
                    average_precision_score(truth, scores),
                ]
            )
        rows.append([title, *(f"{x:.3f}" for x in np.mean(results, axis=0))])
    peer = (baseline("sessions", "", "drain3+counts-nn", metric)[0] for metric in ("f1", "ap"))
    rows.append(["Drain3, and the nearest counts of templates", *(f"{x:.3f}" for x in peer)])
    return table(["HDFS sessions from raw lines, 5 seeds", "F1", "average precision"], rows)


def tables(setting):
    makers = (template_table, novelty_table, session_table, left_out_table)
    return [isolated(make).value for make in makers]
