import io
import json
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.logs import USERS, service_log, words_of

from paratope import InputError, mine_templates
from paratope.data.templates import mining
from paratope.data.templates.hashing import distinct, places_in, table_of
from paratope.data.templates.layout import LineLayout
from paratope.data.templates.lines import LogLines
from paratope.data.templates.merging import Forms
from paratope.runtime import kernels

NO_HEADER = LineLayout(np.empty(0, np.int64), "")
STATEMENTS = [
    "connection from {address} accepted",
    "wrote {number} records to {path} in {number} ms",
    "lease for {host} renewed until Mon Mar {day} 10:{minute}:00 2024",
    "job {uuid} started",
    "job {uuid} stopped",
    "job {uuid} paused",
    "quota of {user} is at {number}% of its limit",
]
DATE, CLOCK = "2024-03-{day}", "10:{minute}:07"
HEADERS = {
    "none": "{message}",
    "log4j": f"{DATE} {CLOCK},123 " + "{level} [pool {number} of {word}] org.x.{word}: {message}",
    "syslog": "Mar {day} 10:{minute}:07 {word} {word}d[{number}]: {message}",
    "bars": "202403{day}-10:{minute}:7:606|Main|30002312|{message}",
    "cloud": f"api.log.1 {DATE} {CLOCK} " + "{number} {level} x.{word} [req-{uuid} - -] {message}",
    "cluster": f"- 1710000000 {DATE} " + "{word} Mar 9 10:00:07 a@{word} cron(pam)[7]: {message}",
    "steps": "build\t{step}\t2024-03-{day}T10:{minute}:07.1234567Z {message}",
    "colours": "\x1b[2m10:{minute}:07\x1b[0m \x1b[1;32m{level}\x1b[0m {message}",
    "logfmt": f"ts={DATE}T{CLOCK}Z " + 'level=info who={word} msg="{message}" note="{word} {word}"',
    "json": '{{"time": "10:{minute}:07", "who": "{word}", "msg": "{message}", "tags": ["{word}"]}}',
    "json with its own key": '{{"at":{number},"who":"{word}","what":"{message}","ok":true}}',
}


def filled(text, draw, **more):
    return text.format(
        address=f"10.0.{draw.randrange(256)}.{draw.randrange(256)}",
        number=draw.randrange(10 ** draw.randint(1, 5)),
        path=draw.choice(
            ["/var/a.db", "C:\\\\data\\\\b", "https://example.org/x?all=true&from=home"]
        ),
        host=draw.choice(["db.example.org", "web-7", "10.1.1.1:8080", "fe80::ab:cdef"]),
        uuid=f"{draw.getrandbits(32):08x}-aaaa-4bbb-8ccc-{draw.getrandbits(48):012x}",
        user=draw.choice(USERS),
        day=draw.randint(10, 28),
        minute=draw.randint(10, 59),
        level=draw.choice(["INFO", "INFO", "DEBUG", "WARN"]),
        word=draw.choice(["north", "south"]),
        step=draw.choice(["Set up job", "Run tests", "Run tests"]),
        **more,
    )


def same_groups(ids, truth):
    return len(set(zip(ids, truth, strict=True))) == len(set(ids)) == len(set(truth))


@pytest.mark.parametrize("header", HEADERS)
def test_statements_are_found_below_any_header(header):
    draw = random.Random(0)
    truth = [draw.randrange(len(STATEMENTS)) for _ in range(400)]
    lines = [filled(HEADERS[header], draw, message=filled(STATEMENTS[t], draw)) for t in truth]
    found = mine_templates(lines)
    assert same_groups(found.ids.tolist(), truth), found.templates
    assert "connection from <*> accepted" in found.templates[found.ids[truth.index(0)]]
    assert not any(word in " ".join(found.templates) for word in ("north", "example", *USERS))


@pytest.mark.parametrize(
    ("usual", "variant"),
    [
        ("synchronized to 10.0.0.{}, stratum 3", "synchronized to LOCAL(0), stratum 10"),
        (
            "fetched /v2/list/{} for a client",
            "fetched /v2/list?all_tenants=True&host=x for a client",
        ),
        ("session opened for worker{} by cron", "session opened for root by cron"),
        (
            "connection from 10.0.0.{} () was closed",
            "connection from 10.0.0.1 (a.example.org) was closed",
        ),
        ("closed after {} bytes (1.5 KB) sent", "closed after 12 bytes sent"),
        ("Receiving objects: {}% ━━━╸ ⠙", "Receiving objects: 100% ━━━━━━━━ ⠹"),
        ("用户{}登录成功", "用户77登录成功"),
    ],
)
def test_a_rare_variant_splits_no_group(usual, variant):
    assert len(mine_templates([*map(usual.format, range(30)), variant]).templates) == 1


@pytest.mark.parametrize(
    "lines",
    [
        ["got android.intent.action.SCREEN_ON", "got android.intent.action.SCREEN_OFF"],
        ["call Store.openFile 7", "call Store.closeFile 8"],
        [
            "VM 1 Started (Lifecycle Event)",
            "VM 2 Paused (Lifecycle Event)",
            "VM 3 Resumed (Lifecycle Event)",
        ],
        ["normal", "warning", "hot"],
        ["task 1 went to IDLE", "task 2 went to BUSY", "task 3 went to DONE"],
        ["backup of disk 1 ok", "backup of disk 1 late", "backup of disk 1 failed"],
        ["limit 3 reached rate=2", "limit 3 reached size=2", "limit 3 reached age=2"],
        [
            f'1.2.3.4 - - [01/Mar/2024:10:00:00 +0000] "{m} /a HTTP/1.1" {s} 9 "-" "Bot {m}"'
            for m, s in [("GET", 200), ("GET", 404), ("GET", 500), ("POST", 200), ("HEAD", 200)]
        ],
    ],
)
def test_different_statements_stay_apart(lines):
    assert mine_templates(lines * 3).counts.tolist() == [3] * len(lines)


def test_several_words_may_vary_at_once_and_very_many_forms_are_fitted(monkeypatch):
    draw = random.Random(0)
    texts = [
        "moved the desk of {} to the office in {} today",
        "sent {} a parcel from {} by the night train",
    ]
    truth = [draw.randrange(2) for _ in range(900)]
    lines = [
        texts[t].format(*("".join(draw.choices("klmnpqrt", k=8)) for _ in "ab")) for t in truth
    ]
    whole = mine_templates(lines)
    monkeypatch.setattr(mining, "_FORMS_AT_ONCE", 64)
    monkeypatch.setattr(mining, "_LINES_AT_ONCE", 100)
    staged = mine_templates(lines, n_jobs=2)
    assert sorted(whole.templates) == [text.format("<*>", "<*>") for text in texts]
    assert (staged.templates, staged.ids.tolist()) == (whole.templates, whole.ids.tolist())


def test_the_host_is_left_out_though_many_tags_have_blanks():
    tags = ["cron[7]:", "cron[7]:", "Text Editor[9]:"] * 10
    lines = [f"Mar  1 10:00:00 {host} {tag} woke up" for tag in tags for host in ("box", "pc-7")]
    assert mine_templates(lines).templates == ["woke up"]


def test_every_string_is_one_line():
    lines = service_log(0, 50)
    expected = mine_templates(lines).ids.tolist()
    assert mine_templates(io.StringIO("\n".join(lines))).ids.tolist() == expected
    assert mine_templates(np.array([f"{line}\r\n" for line in lines])).ids.tolist() == expected
    assert len(mine_templates(["a\nb", "", "\ud800", "x" * 3_000_000]).ids) == 4
    assert mine_templates([]).templates == []
    with pytest.raises(InputError, match="not one str"):
        mine_templates("app.log")
    with pytest.raises(InputError, match="must be a string, not 7"):
        mine_templates(["a", 7])


TOKENS = st.sampled_from(
    ["lorry", "quay", "north-west", "x9", "17", "/a/b", "q.rs", "q@r", "--", "quay."]
)


@given(st.lists(st.tuples(TOKENS, st.sampled_from([" ", ", ", "\t", " (", ") "]))))
def test_words_are_those_of_the_plain_rule(pieces):
    lines = LogLines.of([line := "".join(map("".join, pieces))])
    words = NO_HEADER.read(lines, words=True).words[:-1]
    assert [line[start : start + length] for _, start, length, _ in words.tolist()] == words_of(
        line
    )


PIECES = [
    *" \t:=\"'[]{}\\/.|-0é€語\x1b\0",
    "error",
    "exit ",
    "user ",
    "12:00:00",
    "INFO",
    'HTTP/1.1" 500',
    "ms",
    "KeyError",
    "ab",
    "Xy",
]


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=6),
    st.lists(st.integers(0, 6), max_size=3),
)
def test_both_engines_read_alike_and_no_line_depends_on_its_neighbours(monkeypatch, texts, header):
    layout = LineLayout(np.array(header, np.int64), "")

    def read(texts):
        found = layout.read(LogLines.of(texts), words=True, numbers=True)
        return found.lines[["form", "alarm", "joint", "depth"]].tolist(), found.numbers[
            "value"
        ].tolist()

    compiled, alone = read(texts), [read([text]) for text in texts]
    assert compiled == tuple([each for one in alone for each in one[part]] for part in (0, 1))
    with monkeypatch.context() as patch:
        patch.setattr(kernels, "interpreter_budget", math.inf)
        assert read(texts) == compiled
        interpreted = mine_templates(texts).templates
    assert mine_templates(texts).templates == interpreted


@given(st.lists(st.lists(st.sampled_from(["lorry", "quay", "north"]), max_size=5), min_size=1))
def test_the_hash_without_a_word_is_that_of_the_shorter_form(sentences):
    def forms_of(sentences):
        read = NO_HEADER.read(LogLines.of(list(map(" ".join, sentences))), words=True)
        return Forms.of(read.words, read.lines["words"], read.lines["words"])

    forms = forms_of(sentences)
    shorter = [[*each[:at], *each[at + 1 :]] for each in sentences for at in range(len(each))]
    found = forms.hashes_without_each_word()[forms.words["length"] > 0]
    assert found.tolist() == (forms_of(shorter).hashes().tolist() if shorter else [])


@given(st.lists(st.sampled_from([0, 1, -1, 2**13, 2**32, 2**62, -(2**63)])))
def test_hash_tables_are_dictionaries(both_engines, values):
    keys, array = list(dict.fromkeys(values)), np.array(values, np.int64)
    firsts, places = distinct(array)
    assert (firsts.tolist(), places.tolist()) == (
        list(map(values.index, keys)),
        list(map(keys.index, values)),
    )
    assert places_in(table_of(array)[0], np.array([*keys, 7])).tolist() == [*range(len(keys)), -1]


def test_json_escapes_hide_no_message():
    lines = [json.dumps({"msg": f'cannot open "{name}"\n\tat step 3', "n": 1}) for name in USERS]
    (template,) = mine_templates(lines).templates
    assert "cannot open" in template
    assert "step" in template
    assert not any(name in template for name in USERS)


def test_accuracy_on_public_systems(data):
    from bench_logs import grouping

    by_line, by_template = np.mean(
        [grouping(each) for each in (data / "logs/templates").iterdir()], axis=0
    )
    assert by_line >= 0.95
    assert by_template >= 0.92
