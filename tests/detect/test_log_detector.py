import pickle
import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.logs import USERS, edit_cost, off_beat, peak_and_pause, service_log
from sklearn.exceptions import NotFittedError

from paratope import ImmuneMonitor, InputError, LogDetector, SessionDetector, load, save
from paratope.data.templates.layout import LineLayout
from paratope.data.templates.lines import LogLines
from paratope.data.templates.merging import Forms
from paratope.detect.findings import Groups
from paratope.detect.logs import rhythm
from paratope.detect.logs.known import KnownTemplates

NORMAL, HEALTHY = service_log(0, 2000), service_log(1, 1000, day=2)
TRACEBACK = [
    "Traceback (most recent call last):",
    '  File "/srv/app/main.py", line 40, in handle',
    "    total = prices[code]",
    "KeyError: 'sku'",
]
JAVA = [
    "java.lang.IllegalStateException: pool is closed",
    "\tat org.example.Pool.take(Pool.java:31)",
    "Caused by: java.io.IOException: no route",
    "\t... 4 more",
]


def stamped(message, level="INFO"):
    return f"2024-03-02 11:00:00,000 {level} [worker-1] main: {message}"


@pytest.fixture(scope="module")
def detector():
    return LogDetector().fit(NORMAL)


def flagged(detector, lines):
    return {index: why.reason for index, why in enumerate(detector.explain(lines)) if why.anomalous}


def groups_of(detector, lines, cuts=()):
    scorer, groups, grouper = detector.scorer(), Groups(100), None
    for start, stop in pairwise(sorted({0, *cuts, len(lines)})):
        batch = scorer.score(lines[start:stop])
        grouper = grouper or batch.grouper(is_for_page=True)
        groups.add(grouper.add(batch, range(start + 1, stop + 1)))
    groups.add(grouper.finish())
    return groups.ordered()


def test_another_healthy_run_is_quiet(detector, both_engines):
    assert detector.anomaly_score(HEALTHY[:200]).max() == 0
    assert detector.check(HEALTHY[:200]).passed


def test_alarming_lines_come_before_new_ones_and_alone_fail_the_check(detector):
    calm, grave = stamped("reloaded the settings from disk"), stamped("disk is read-only", "ERROR")
    first, second = detector.explain([calm, grave])
    assert detector.threshold_ < first.score <= 1 < second.score
    assert (first.alarming, second.alarming) == (False, True)
    assert detector.check([*HEALTHY, calm]).passed
    (change,) = detector.check([*HEALTHY, grave, grave]).changes
    assert (change.kind, change.subject, change.new) == ("alarming", "disk is read-only", 2)
    assert "2 times, first at line 1001" in change.description


def test_the_new_words_and_the_nearest_template_are_named(detector):
    (why,) = detector.explain([stamped("rejected the key of zoe from 10.0.0.1")])
    assert (why.new_words, why.nearest) == (["rejected", "zoe"], "accepted the key of <*> from <*>")
    assert detector.predict([stamped("accepted the key of zoe from 10.0.0.1")]).tolist() == [1]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("Tests run: 9, Failures: 0, Errors: 0", "Tests run: 9, Failures: 0, Errors: 2"),
        ("9 passed, 0 failed in 1.2s", "8 passed, 1 failed in 1.2s"),
        ("the process exited with code 0.", "the process exited with code 137."),
        ("10:00:00 INFO flushed the journal", "10:00:00 FATAL flushed the journal"),
        ('{"msg":"done","status":200,"error":null}', '{"msg":"done","status":503,"error":null}'),
        ('{"msg":"done","error":""}', '{"msg":"done","error":"no route"}'),
        ('{"log":"the disk is fine\\n"}', '{"log":"the disk is corrupt\\n"}'),
        ("10:00:00 INFO main: 'sku'", "10:00:00 INFO KeyError: 'sku'"),
        ("10:00:00 box cron: at last", "10:00:00 Killed at last"),
        ("I0301 10:00:00.1 7 a.go:9] synced", "E0301 10:00:00.1 7 a.go:9] synced"),
        ('{"level": 30, "time": 1700000000000}', '{"level": 50, "time": 1700000000000}'),
        ("bash: make: command found", "bash: make: command not found"),
        (
            "main: exited, code=exited, status=0/SUCCESS",
            "main: exited, code=exited, status=1/FAILURE",
        ),
        ("ok 3 - adds", "not ok 3 - adds"),
        ("msg=done result=fine timeout=5", "msg=done result=timeout timeout=5"),
        (
            '::1 - - [01/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1" 200 9',
            '::1 - - [01/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1" 502 9',
        ),
        (
            "one two three four five six seven eight nine ten ok",
            "one two three four five six seven eight nine ten FAILED",
        ),
    ],
)
def test_a_small_change_can_be_alarming(good, bad):
    scores = LogDetector().fit([good] * 3).anomaly_score([good, bad])
    assert scores[0] == 0
    assert scores[1] > 1


@pytest.mark.parametrize(
    "line",
    [
        "finished with no errors",
        "0 failed",
        "running testError",
        'echo "ERROR: stale"',
        "exit 1",
        "cc -Werror --fail x",
        "WARNING: invalid escape",
        "compiling src/error.c",
        "git fetch # timeout=10",
    ],
)
def test_a_word_of_alarm_may_be_calm(line):
    assert LogDetector().fit(["all is well"]).check([line]).passed


@pytest.mark.parametrize("trace", [TRACEBACK, JAVA])
def test_a_stack_trace_is_one_event(detector, trace):
    event = [stamped("request failed", "ERROR"), *trace]
    lines = [*HEALTHY[:20], *event, *HEALTHY[20:30], *event, *HEALTHY[30:40]]
    assert np.flatnonzero(detector.anomaly_score(lines) > 1).tolist() == [
        *range(20, 25),
        *range(35, 40),
    ]
    (group,) = groups_of(detector, lines)
    assert (group.size, group.example.name, group.names) == (2, "21", ["21", "36"])
    assert group.example.reason.endswith("an event of 5 lines")
    assert group.example.notes[0].excerpt[0][0] in (TRACEBACK[-1], JAVA[2])


def test_traces_without_a_header_end_where_the_build_goes_on():
    detector = LogDetector().fit(["Compiling main", "  linking all"])
    lines = [*TRACEBACK, "Compiling main", "  linking all", *JAVA, *JAVA]
    assert (detector.anomaly_score(lines) > 1).tolist() == [True] * 4 + [False] * 2 + [True] * 8
    assert sorted(group.size for group in groups_of(detector, lines)) == [1, 2]


def test_a_chain_of_tracebacks_is_one_event_and_the_next_is_another(detector):
    link = ["", "The above exception was the direct cause of the following exception:", ""]
    lines = [*TRACEBACK, *link, *TRACEBACK[:-1], "OSError: no price", "", *TRACEBACK]
    events = {group.example.name: group.key.ending for group in groups_of(detector, lines)}
    assert events == {"1": "OSError: no price", "13": "KeyError: 'sku'"}


def test_a_line_with_another_header_continues_nothing(detector):
    lines = [stamped("request failed", "ERROR"), "Mar  2 11:00:01 box cron: session opened"]
    assert [why.alarming for why in detector.explain(lines)] == [True, False]


@pytest.mark.parametrize(
    ("good", "bad", "reason"),
    [
        ("served status=200", "served status=503", "now with 'status=503'"),
        ("job exited with code 0", "job exited with code 3", "now with 'exited with code 3'"),
        ("we got the red key from home", "we lost the red key near home", "'lost ... near'"),
    ],
)
def test_a_reason_quotes_what_has_changed(good, bad, reason):
    assert LogDetector().fit([good] * 3).reasons([bad])[0].endswith(reason)


def test_the_prefix_of_kubernetes_changes_no_score(detector, both_engines):
    def wrapped(lines):
        return [f"2024-03-01T10:00:00.{n}Z stdout F {line}" for n, line in enumerate(lines)]

    lines = [*EVENTFUL, "2024-03-02 11:00:00,000 INFO [worker-1] news: the menu has changed", ""]
    expected = detector.anomaly_score(lines)
    assert 0.15 < expected[-2] <= 1
    for each in (detector, LogDetector().fit(wrapped(NORMAL))):
        assert np.array_equal(each.anomaly_score(wrapped(lines)), expected)


def test_new_lines_are_grouped_by_template(detector):
    lines = [stamped(f"locked the account of {user} for now") for user in USERS]
    (group,) = groups_of(detector, lines)
    assert (group.title, group.size) == ("lines like 'locked the account of <*> for now'", 6)


@pytest.mark.parametrize(
    ("time", "reason"),
    [
        ("590 ms", None),
        ("7000 ms", "7000 ms is far above the normal numbers there, which are at most 60 ms"),
        ("7 s", "7 s is far above the normal numbers there, which are at most 0.06 s"),
    ],
)
def test_a_number_far_outside_its_range(detector, time, reason):
    assert flagged(detector, [stamped(f"served /a to 10.0.0.1 in {time}")]).get(0) == reason


def test_low_numbers_count_and_counters_do_not():
    detector = LogDetector().fit(
        [f"step {n} has {5000 + n * n % 37} free pages" for n in range(60)]
    )
    found = flagged(detector, ["step 9000 has 5001 free pages", "step 3 has 0 free pages"])
    assert found == {1: "0 is far below the normal numbers there, which are at least 5,000"}


def test_a_burst_is_flagged_and_stops_nothing_else():
    rare = stamped("reconnecting to the broker")
    detector = LogDetector().fit([*NORMAL[:700], rare, *NORMAL[700:]])
    found = flagged(detector, [*HEALTHY[:300], *[rare] * 400, *HEALTHY[300:]])
    assert list(found) == list(range(319, 700))
    assert all(reason.startswith("a burst") for reason in found.values())


def test_a_regular_line_that_stops_is_flagged_once(detector):
    lines = [*HEALTHY[:500], *(line for line in HEALTHY[500:] if "heartbeat" not in line)]
    ((index, reason),) = flagged(detector, lines).items()
    assert index == 541
    assert "'heartbeat is steady' has stopped" in reason
    assert "every 10 lines" in reason


def test_an_ignored_line_takes_its_trace_with_it():
    lines = [stamped("flaky mirror failed", "ERROR"), *JAVA, stamped("disk failed", "ERROR")]
    assert list(flagged(LogDetector(ignore=[r"flaky \w+"]).fit(NORMAL), lines)) == [5]
    with pytest.raises(InputError, match=r"'a\(' is not a regular expression: missing \)"):
        LogDetector(ignore=["a("]).fit(NORMAL)


def test_one_log_is_ranked_by_itself():
    lines = NORMAL.copy()
    lines[100:2000:200] = [stamped("lost the lock", "ERROR")] * 10
    lines[505], lines[707] = stamped("disk is read-only", "ERROR"), stamped("reloaded the settings")
    lines[909] = stamped("served /a to 10.0.0.1 in 90000 ms")
    scores = LogDetector().fit_score(lines)
    assert scores.argmax() == 505
    assert set(np.flatnonzero(scores > 0.15)) == {*range(100, 2000, 200), 505, 707, 909}


EVENTFUL = [
    *HEALTHY[:30], stamped("request failed", "ERROR"), *TRACEBACK, "", *HEALTHY[31:39] * 12,
    stamped("served /a to 10.0.0.1 in 7000 ms"), stamped("request failed", "ERROR"), *TRACEBACK,
    stamped("reloaded the settings"), *JAVA,
]  # fmt: skip


@settings(max_examples=25)
@given(st.sets(st.integers(1, len(EVENTFUL) - 1), max_size=30))
def test_where_batches_are_cut_changes_nothing(detector, cuts):
    scorer = detector.scorer()
    batches = [scorer.score(EVENTFUL[a:b]) for a, b in pairwise(sorted({0, *cuts, len(EVENTFUL)}))]
    found = [why for batch in batches for why in batch.explanations(np.arange(len(batch)))]
    assert found == detector.explain(EVENTFUL)

    def summary(groups):
        return [(group.key, group.size, group.rank, group.example.reason) for group in groups]

    assert summary(groups_of(detector, EVENTFUL, cuts)) == summary(groups_of(detector, EVENTFUL))


WORDS = st.lists(st.sampled_from(["lorry", "quay", "north", "kiln"]), min_size=1, max_size=6)


@given(
    st.lists(st.tuples(WORDS, st.integers(0, 6)), min_size=1, max_size=6),
    st.lists(WORDS | WORDS.map(lambda w: [*w[:1], "zinc", *w[1:]]), min_size=1, max_size=5),
)
def test_the_distance_is_the_least_of_all_templates(both_engines, templates, lines):
    layout = LineLayout(np.empty(0, np.int64), "")

    def forms_of(sentences):
        read = layout.read(LogLines.of(list(map(" ".join, sentences))), words=True)
        return Forms.of(read.words, read.lines["words"], read.lines["words"])

    forms, opened = forms_of([words for words, _ in templates]), []
    for offset, (words, at) in zip(forms.offsets, templates, strict=False):
        forms.openings[offset + min(at, len(words))] = 1
        opened.append([*words[:at], "*", *words[at:]])
    found = KnownTemplates(layout, [""] * len(templates), forms).nearest(forms_of(lines))
    for words, distance in zip(lines, found.distances, strict=True):
        sharing = [each for each in opened if set(each) & set(words)]
        costs = [edit_cost(each, words) / max(len(words), len(each) - 1) for each in sharing]
        assert distance == pytest.approx(min([1, *costs]))


@settings(max_examples=30)
@given(st.integers(0, 10_000))
def test_the_rhythm_is_that_of_plain_counting(both_engines, seed):
    draw = random.Random(seed)
    normal = [*range(4), *draw.choices(range(4), [10, 10, 10, 0.3], k=draw.randint(30, 120))]
    learnt = rhythm.Rhythm.of(np.array(normal), 4)
    for template in range(4):
        peak, pause = peak_and_pause(normal, template, learnt.window)
        assert (learnt.peaks[template], learnt.pauses[template]) == (
            peak,
            pause * (normal.count(template) >= 20),
        )
    new = [
        t
        for _ in range(4)
        for t in draw.choices(draw.sample(range(-1, 4), 2), k=draw.randrange(150))
    ]
    patience = {t: max(5 * pause, 20) for t, pause in enumerate(learnt.pauses) if pause}
    names = {rhythm.NOTHING: None, rhythm.BURST: "burst"}
    found = [
        names.get(each, each) for each in rhythm.RhythmFollower(learnt).follow(np.array(new, int))
    ]
    assert found == off_beat(new, learnt.window, learnt.limits, patience)


SECRETS = [
    "login ok user=mallory password: hunterone",
    'sent header Authorization: Bearer sesame to "/home/mallory/key"',
    "wrote '/srv/Plans of mallory and me/a.txt' to disk",
    "mailed mallory@example.org from vault.example.org at 192.168.44.55",
    "opened a session for user mallory with qZxWvUtSrQpOnMlK",
    '{"msg": "paid", "name": "Mallory Hunterone", "card": 4111111111111111}',
    "copied C:\\Users\\mallory\\notes to https://example.org/?key=sesame",
]


@pytest.mark.parametrize(
    "model", [LogDetector(), SessionDetector(session=r"worker-\d|mallory", false_alarm_rate=0.3)]
)
def test_a_saved_model_is_the_same_and_holds_no_value(tmp_path, model):
    save(model.fit([*NORMAL, *map(stamped, SECRETS)]), path := tmp_path / "model")
    assert load(path).explain(EVENTFUL) == model.explain(EVENTFUL)
    assert pickle.loads(pickle.dumps(model)).explain(EVENTFUL) == model.explain(EVENTFUL)
    content = path.read_bytes().lower().replace(b"|mallory", b"")
    assert b"heartbeat is steady" in content
    values = ["mallory", "hunterone", "sesame", "example", "192.168", "qzxw", "41111", "orders/"]
    assert not [value for value in (*values, *USERS) if value.encode() in content]


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="no normal lines"):
        LogDetector().fit(["", " "])
    with pytest.raises(NotFittedError):
        LogDetector().anomaly_score(["a"])
    assert LogDetector().fit(["one line"]).anomaly_score([]).tolist() == []
    assert LogDetector().fit_score(["one line"]).tolist() == [1]


def test_a_monitor_learns_a_harmless_line_and_remembers_a_dangerous_one(detector, tmp_path):
    monitor = ImmuneMonitor(detector)
    drift = [stamped(f"warmed the cache of region {n}") for n in range(600)]
    attack = [stamped(f"dumped table {n} to a stranger") for n in range(200)]
    assert monitor.observe(EVENTFUL).score.tolist() == detector.anomaly_score(EVENTFUL).tolist()
    assert monitor.observe(drift[:3]).alarm.all()
    monitor.observe(drift, danger=0)
    assert not monitor.observe(drift[:5]).alarm.any()
    assert monitor.observe(attack, danger=1).alarm[-50:].all()
    save(monitor, tmp_path / "state")
    seen = load(tmp_path / "state").observe([drift[0], attack[0]], danger=0)
    assert seen.alarm.tolist() == [False, True]


def orders(spelling, count, start=0):
    draw = random.Random(start)
    steps = ["received the order", "reserved the stock", "charged the card", "shipped the parcel"]
    timed = [
        (
            number + 2 * step + draw.random(),
            f"10:00:00 INFO {spelling.format(name, text)} on node-{draw.randrange(5)} "
            f"in {draw.randrange(99)} ms",
        )
        for number in range(start, start + count)
        for name in [draw.getrandbits(120) | 10 << 120]
        for step, text in enumerate(steps)
    ]
    return [line for _, line in sorted(timed)]


@pytest.mark.parametrize(
    "spelling",
    ["{1} for order_{0}", "{1} trace_id={0:x}", "[{0:x}] {1}", "shop[{0}]: {1}", "{1} for job {0}"],
)
def test_sessions_are_found_and_explained_in_the_words_of_the_log(spelling):
    detector, new = SessionDetector().fit(orders(spelling, 600)), orders(spelling, 20, 1000)
    del new[next(index for index, line in enumerate(new) if "charged" in line)]
    new[-1] = new[-1].replace("shipped the parcel", "lost it somewhere")
    sessions, found = detector.sessions(new), flagged(detector, new)
    assert [len(each) for each in sessions.values()] == [3] + [4] * 19
    assert list(found) == [0, 19]
    assert "charged the card" in found[0]
    assert "is missing" in found[0]
    assert found[19].startswith("has a line that no normal session has: '")
    assert "lost it somewhere" in found[19]


def test_an_alarming_line_in_a_few_normal_sessions_is_not_tolerated():
    normal = [
        *orders("{1} for order_{0}", 600),
        *(f"10:00:00 ERROR timeout for order_{n}" for n in (11, 12)),
    ]
    (reason,) = flagged(
        SessionDetector().fit(normal), ["10:00:00 ERROR timeout for order_77"]
    ).values()
    assert reason.startswith("has an alarming line that only 2 of 602 normal sessions have")


def test_a_log_without_ids_is_refused():
    with pytest.raises(InputError, match="found no id"):
        SessionDetector().fit(["started", "stopped after 3 s"] * 20)
    with pytest.raises(InputError, match="no line has an id"):
        SessionDetector(session="zzz").fit(NORMAL)


def test_quality_on_public_builds(data):
    from bench_logs import novelty

    builds, quiet, unseen = (
        [novelty(each) for each in (data / "logs" / name).iterdir()]
        for name in ("novelty/build", "quiet", "novelty/unseen")
    )
    assert np.mean([each["ap"] for each in builds]) >= 0.9
    assert sum(each["first"] for each in builds) >= 22
    assert sum(not each["passed"] for each in builds) >= 23
    assert sum(each["passed"] for each in quiet) >= 6
    assert np.mean([each["f1"] for each in unseen]) >= 0.96
