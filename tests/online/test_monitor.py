import copy
import gc
import pickle
import warnings
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
import streams
from hypothesis import given, settings
from hypothesis import strategies as st

from paratope import (
    ImmuneMonitor,
    InputError,
    LogDetector,
    ParatopeWarning,
    SequenceDetector,
    TableDetector,
    VDetector,
    load,
    save,
)
from paratope.online import monitor as internals


def records(world):
    """Rows as dicts, in which only a category tells the moods apart."""
    draw = np.random.default_rng(world)

    def generate(mood, count):
        kinds = draw.choice(["Get", "put"] if mood == "normal" else [mood], count).tolist()
        return [{"kind": kind, "size": draw.normal(), "wait": draw.normal()} for kind in kinds]

    return generate


def words(world):
    draw, letters = (
        np.random.default_rng(world),
        {"normal": "abcd", "drift": "cdefg", "attack": "abxyz"},
    )
    return lambda mood, count: ["".join(w) for w in draw.choice(list(letters[mood]), (count, 12))]


@pytest.fixture(params=[streams.rows, records, streams.sequences, words], scope="module")
def learnt(request):
    normal = request.param(0)("normal", 1000)
    if request.param in (streams.sequences, words):
        return request.param, SequenceDetector().fit(normal)
    return request.param, TableDetector().fit(
        pl.DataFrame(normal) if request.param is records else normal
    )


@pytest.fixture
def world(learnt):
    """A new monitor, and a source of items that goes on after the normal ones."""
    generate = learnt[0](0)
    generate("normal", 1000)
    return ImmuneMonitor(learnt[1]), generate


def joined(*batches):
    return np.concatenate(batches) if isinstance(batches[0], np.ndarray) else sum(batches, [])  # noqa: RUF017


def test_drift_becomes_self_while_the_signal_says_safe(world):
    monitor, items = world
    during = monitor.observe(items("drift", 1000), danger=0)
    assert (during.foreign[:100].mean() > 0.95, during.alarm.any()) == (True, False)
    for mood in ("drift", "normal"):
        assert monitor.observe(items(mood, 1000)).alarm.mean() < 0.05
    assert monitor.observe(items("attack", 500)).alarm.mean() > 0.95


@pytest.mark.filterwarnings("ignore:danger must be from 0 to 1")
@pytest.mark.parametrize("signal", [None, np.nan, -0.5, 7])
def test_without_a_signal_nothing_is_learnt(world, signal):
    monitor, items = world
    drift = items("drift", 1500)
    alarms = [monitor.observe(drift[i : i + 1], [signal]).alarm[0] for i in range(200)]
    assert np.mean(alarms) > 0.95
    assert monitor.observe(drift, [signal] * 1500).alarm[-500:].mean() > 0.95
    assert (monitor.n_lessons_, monitor.cells_) == (0, [])


def test_an_attack_is_never_absorbed_and_is_known_when_it_returns(world):
    monitor, items = world
    first = monitor.observe(items("attack", 3000), danger=1)
    assert first.alarm[-1000:].mean() > 0.95
    assert not first.secondary[:50].any()
    assert monitor.observe(items("normal", 1000), danger=0).alarm.mean() < 0.01
    again = monitor.observe(items("attack", 4000), danger=0)
    assert min(again.secondary[:100].mean(), again.secondary[-1000:].mean()) > 0.9
    alarm = again.alarms()[0]
    assert (alarm.response, bool(alarm.reason)) == ("secondary", True)
    assert alarm.cause.endswith(", which came with danger")
    monitor.observe(items("drift", 1000), danger=0)
    assert monitor.observe(items("drift", 500)).alarm.mean() < 0.05
    assert monitor.observe(items("attack", 500), danger=0).alarm.mean() > 0.9


@pytest.mark.parametrize("every", [1, 5])
def test_what_became_self_alarms_and_is_unlearnt_when_danger_lasts(world, every):
    monitor, items = world
    monitor.observe(items("drift", 1000), danger=0)
    monitor.observe(items("attack", 1000), danger=0)
    assert monitor.observe(items("attack", 200)).alarm.mean() < 0.1
    seen = monitor.observe(items("attack", 2000), np.arange(2000) % every == 0)
    assert seen.alarm[20 * every + 10 :].mean() > 0.98
    assert (seen.score[seen.alarm] > monitor.threshold_).all()
    assert any("now with lasting danger" in alarm.cause for alarm in seen.alarms()[:50])
    monitor.observe(items("normal", 200), danger=0)
    assert monitor.observe(items("drift", 500)).alarm.mean() < 0.1
    assert monitor.observe(items("attack", 500), danger=0).secondary.mean() > 0.9


def test_an_attack_that_began_without_harm_alarms_once_it_does_harm(world):
    monitor, items = world
    monitor.observe(items("attack", 200), danger=0)
    assert monitor.n_lessons_ == 1
    assert monitor.observe(items("attack", 2000), danger=1).alarm.mean() > 0.98


def test_brief_danger_unlearns_nothing(world):
    monitor, items = world
    monitor.observe(items("drift", 2000), danger=0)
    assert monitor.observe(items("drift", 300), np.arange(300) % 150 < 10).alarm.mean() < 0.05
    assert monitor.observe(items("drift", 100), danger=1).alarm[30:].mean() > 0.95
    monitor.observe(items("drift", 100), danger=0)
    assert monitor.observe(items("drift", 500)).alarm.mean() < 0.05


def test_drift_is_not_blamed_for_the_danger_of_another_attack(world):
    monitor, items = world
    monitor.observe(items("drift", 2000), danger=0)
    mixed = joined(*(part for _ in range(200) for part in (items("attack", 1), items("drift", 9))))
    alarms = monitor.observe(mixed, danger=1).alarm.reshape(-1, 10)
    assert (alarms[:, 0].mean() > 0.9, alarms[20:, 1:].mean() < 0.05) == (True, True)
    monitor.observe(items("normal", 100), danger=0)
    assert monitor.observe(items("drift", 500)).alarm.mean() < 0.05


def test_false_alarms_make_no_memory(world):
    monitor, items = world
    monitor.observe(items("normal", 10_000), danger=1)
    assert "memory" not in [cell.stage for cell in monitor.cells_]
    assert monitor.n_annihilated_ > 0


@pytest.mark.parametrize("when", [0, 30, 100, 149])
def test_one_stray_error_does_not_brand_drift(world, when):
    monitor, items = world
    monitor.observe(items("drift", 1000), np.arange(1000) == when)
    assert monitor.observe(items("drift", 500)).alarm.mean() < 0.05


def test_a_dismissal_does_not_cover_what_is_more_foreign():
    draw = np.random.default_rng(0)
    monitor = ImmuneMonitor(TableDetector()).fit(draw.normal(size=(1000, 3)))
    monitor.dismiss(draw.normal((0, 5, 0), size=(20, 3)))
    assert monitor.observe(draw.normal((0, 10, 0), size=(200, 3)), danger=1).alarm.mean() > 0.95


def test_the_life_cycle(world):
    monitor, items = world
    attack, calm = items("attack", 1), monitor.observe(normal := items("normal", 99)).foreign
    normal = joined(*[normal[calm.argmin() : calm.argmin() + 1]] * 100)

    def stages(batch, danger):
        monitor.observe(batch, danger)
        return [cell.stage for cell in monitor.cells_ if cell.born > 150]

    assert stages(normal, 0) == []
    assert stages(joined(attack, attack, attack), 1) == ["immature"]
    assert stages(normal, 0) == ["mature"]
    assert stages(normal, 1) == []  # danger came and went without it
    assert stages(joined(*[attack] * 9, normal), [1] * 3 + [0] * 106) == ["memory"]


@settings(max_examples=20)
@given(seed=st.integers(0, 999), window=st.integers(0, 9))
def test_alarms_follow_the_rule_of_the_window(learnt, seed, window):
    """Each foreign item is told its slow and obvious fate, as long as memory has not answered."""
    items, draw = learnt[0](0), np.random.default_rng(seed)
    items("normal", 1000)
    batch = joined(
        *(items(mood, 1) for mood in draw.choice(["normal", "attack"], 80, p=[0.9, 0.1]))
    )
    danger = draw.choice([0, 0.49, 0.5, 1, np.nan], 80, p=[0.6, 0.2, 0.02, 0.03, 0.15])
    seen = ImmuneMonitor(learnt[1], window=window).observe(batch, danger)
    static = learnt[1].anomaly_score(pl.DataFrame(batch) if learnt[0] is records else batch)
    assert seen.score.tolist() == static.tolist()
    wanted = {}
    for item in np.flatnonzero(static > learnt[1].threshold_):
        at_once = (danger[max(item - window, 0) : item + 1] >= 0.5).any() or np.isnan(danger[item])
        if at_once or seen.secondary[item] or (danger[item : item + window + 1] >= 0.5).any():
            wanted[item + 1] = not (at_once or seen.secondary[item])
    assert {alarm.item: alarm.late for alarm in seen.alarms()} == wanted


def test_harm_that_shows_late_still_keeps_its_cause_from_self(world):
    monitor, items = world
    for _ in range(8):
        monitor.observe(items("attack", 45), danger=0)
        late = monitor.observe(items("normal", 200), [1] + [0] * 199).alarms()
        assert all(alarm.cause.startswith("unusual, with danger") for alarm in late if alarm.late)
    assert monitor.n_lessons_ == 0
    assert monitor.observe(items("attack", 200), danger=0).alarm.mean() > 0.9


def test_batches_and_restarts_change_nothing(world, tmp_path, monkeypatch):
    monitor, items = world
    draw, moods = (
        np.random.default_rng(0),
        ["normal", "drift", "attack", "drift", "attack", "normal", "drift"],
    )
    batch = joined(*(items(mood, 400) for mood in moods))
    danger = np.repeat([0.0, 0, 1, 0, 0, 0, 1], 400)
    danger[800:830], danger[draw.integers(2400, size=100)], danger[[150, 2200]] = 0, np.nan, 1
    other, whole = copy.deepcopy(monitor), monitor.observe(batch, danger)
    assert monitor.n_lessons_ > 1
    assert any("lasting danger" in alarm.cause for alarm in whole.alarms())
    for name, value in (("_MOST_ARCHIVED", 100), ("_PART", 13)):
        monkeypatch.setattr(internals, name, value)
    ends, pieces = [0, *np.cumsum(draw.choice([0, 1, 1, 1, 1, 2, 30], 600)), 2800], []
    for turn, (low, high) in enumerate(zip(ends, ends[1:], strict=False)):  # noqa: RUF007
        pieces.append(other.observe(batch[low:high], danger[low:high]))
        if turn % 70 == 69:
            save(other, tmp_path / "state")
            other = pickle.loads(pickle.dumps(load(tmp_path / "state")))
    for field in ("score", "alarm", "foreign", "secondary"):
        assert (np.concatenate([getattr(p, field) for p in pieces]) == getattr(whole, field)).all()
    assert [alarm for piece in pieces for alarm in piece.alarms()] == whole.alarms()
    assert [c.stage for c in other.cells_] == [c.stage for c in monitor.cells_]


def test_items_that_come_one_by_one_get_the_answers_of_one_batch(world, monkeypatch):
    monitor, items = world
    moods = ["normal", "drift", "attack", "normal", "drift"]
    batch, danger = joined(*(items(mood, 400) for mood in moods)), np.repeat([0.0, 0, 1, 0, 1], 400)
    danger[800:830], danger[1300:1320] = 0, np.nan
    other, whole = copy.deepcopy(monitor), monitor.observe(batch, danger)
    monkeypatch.setattr(internals, "_MOST_ARCHIVED", 100)
    pieces = [other.observe(batch[i : i + 1], signal) for i, signal in enumerate(danger.tolist())]
    assert [piece.score.item() for piece in pieces] == whole.score.tolist()
    assert [piece.alarm.item() for piece in pieces] == whole.alarm.tolist()
    assert [alarm for piece in pieces for alarm in piece.alarms()] == whole.alarms()
    assert (other.cells_, other.n_lessons_) == (monitor.cells_, monitor.n_lessons_)


def test_a_single_sequence_of_any_length_and_tokens_is_scored_and_copied():
    detector = SequenceDetector().fit(streams.sequences(0)("normal", 300))
    monitor = ImmuneMonitor(detector)
    for item in ([], ["call0"] * 5000, ["new", 7, ""], [("a", 1), 2.5], ["call0", "call1"]):
        (why,), seen = detector.explain([item]), monitor.observe([item])
        item.clear()
        assert seen.score.item() == why.score
        assert [alarm.reason for alarm in seen.alarms()] == [why.reason] * why.anomalous


def test_a_monitor_of_single_items_frees_its_arrays(learnt):
    monitor, items = ImmuneMonitor(learnt[1]), learnt[0](0)
    monitor.observe(items("attack", 1), danger=1)
    arrays = [weakref.ref(each) for each in (monitor._population.centres, monitor._single.epitope)]
    del monitor
    gc.collect()
    assert [array() for array in arrays] == [None, None]


def test_active_immunity(world):
    monitor, items = world
    attack = items("attack", 60)
    monitor.observe(items("attack", 1000), danger=0)  # absorbed, since the signal said safe
    assert monitor.confirm(attack).observe(attack, danger=0).alarm.mean() > 0.95
    assert (
        monitor.observe(items("attack", 300), danger=0).alarms()[0].cause
        == "like a confirmed alarm"
    )
    assert not monitor.dismiss(attack).observe(attack, danger=1).alarm.any()
    assert monitor.observe(items("drift", 100), danger=1).alarm.mean() > 0.95
    with pytest.warns(ParatopeWarning, match="cannot be confirmed"):
        monitor.confirm(items("normal", 5))


@pytest.mark.parametrize("verdict", ["confirm", "dismiss"])
def test_lines_that_are_taught_are_no_part_of_a_live_log(verdict):
    turn = ["WARN retrying the upload", *["INFO request served"] * 49]
    monitor = ImmuneMonitor(LogDetector()).fit(turn * 100)
    with warnings.catch_warnings(action="ignore"):  # that some cannot be confirmed
        getattr(monitor, verdict)(turn[:1] * 300)  # a burst
    expected = monitor.detector_.anomaly_score(turn * 4)
    assert monitor.observe(turn * 4).score.tolist() == expected.tolist()


def test_passive_immunity_crosses_to_another_self(world):
    monitor, items = world
    monitor.observe(items("attack", 500), danger=1)
    normal = items("normal", 500)
    other = ImmuneMonitor(monitor.detector).fit(
        pl.DataFrame(normal) if isinstance(normal[0], dict) else normal
    )
    seen = other.import_memory(monitor).observe(items("attack", 500), danger=0)
    assert seen.secondary.mean() > 0.9
    assert seen.alarms()[0].cause == "like an attack that another monitor saw"


def test_the_least_stimulated_memory_goes_first():
    rows = np.random.default_rng(0).normal(size=(500, 4))
    monitor, attacks = ImmuneMonitor(TableDetector(), max_memory=2).fit(rows), 50 * np.eye(4)
    for attack, count in zip(attacks, (300, 100, 200), strict=False):
        monitor.observe(rows[:count] / 9 + attack, danger=1)
    monitor.observe(np.zeros((60, 4)), danger=0)
    assert monitor.observe(attacks, danger=0).alarm.tolist() == [True, False, True, False]


def test_memory_stays_bounded_when_every_item_brings_a_new_symbol(monkeypatch):
    monkeypatch.setattr(internals, "_MOST_ARCHIVED", 500)
    monitor = ImmuneMonitor(SequenceDetector()).fit(streams.sequences(0)("normal", 200))
    for low in range(0, 20_000, 100):
        monitor.observe([["call0", n] for n in range(low, low + 100)])
    held = monitor._archive._kept.followed_by(monitor._archive._batches)
    assert max(len(held), len(monitor._archive._kept.tokens)) < 1000


def test_every_form_of_a_row_is_the_same_row():
    frame = pl.DataFrame(records(0)("normal", 300)).with_columns(
        day=pl.date(2026, 1, 1 + pl.int_range(300) * 7 % 28)
    )
    detector, new = (
        TableDetector(keep=["day"]).fit(frame),
        frame[:3].with_columns(kind=pl.Series(["GET", None, "x"])),
    )
    shouted = [{name.upper(): value for name, value in row.items()} for row in new.to_dicts()]
    for form in (new, pd.DataFrame(new.to_dicts()), new.to_dicts(), shouted, new.rows()):
        seen = ImmuneMonitor(detector).observe(form)
        assert seen.score.tolist() == detector.anomaly_score(new).tolist()
        assert seen.alarms()[-1].reason == detector.reasons(new)[-1]


def test_the_recipe_is_that_of_the_detector(tmp_path):
    detector = TableDetector().fit(np.random.default_rng(0).normal(size=(200, 2)))
    detector.recipe_ = {"kind": "table"}
    save(monitor := ImmuneMonitor(detector), tmp_path / "state")
    for each in (monitor, load(tmp_path / "state"), copy.deepcopy(monitor)):
        assert each.recipe_ == each.detector_.recipe_ == {"kind": "table"}


def test_a_word_among_numbers_that_keeps_coming_in_safety_becomes_self():
    items = records(0)
    monitor = ImmuneMonitor(TableDetector()).fit(pl.DataFrame(items("normal", 500)))
    changed = [row | {"wait": "unknown"} for row in items("normal", 1200)]
    assert monitor.observe(changed[:1000], danger=0).foreign[:100].all()
    assert monitor.observe(changed[1000:]).alarm.mean() < 0.1


def test_bad_input_changes_nothing():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    monitor = ImmuneMonitor(TableDetector()).fit(rows)
    for items, danger, message in [
        (rows[:3], [0, 0], "danger has 2 values for 3 items"),
        (rows[:3], [0], "danger has 1 value for 3 items"),
        (rows[:1], "calm", "danger must be an array of numbers"),
        (np.array([[0, np.inf]]), 0, "infinity"),
        (np.zeros((1, 3)), 0, "3 features"),
        ([{"a": 1}], 0, "cannot be a dict"),
    ]:
        with pytest.raises(InputError, match=message):
            monitor.observe(items, danger)
    assert monitor.n_items_ == 0
    for wrong, message in [
        (lambda: ImmuneMonitor(VDetector()).fit(rows), "not a VDetector"),
        (lambda: ImmuneMonitor(TableDetector()).observe(rows), "call fit first"),
        (lambda: ImmuneMonitor(TableDetector(), window=-1).fit(rows), "window must be"),
        (lambda: ImmuneMonitor(SequenceDetector(n=3, r=2)).fit(words(0)("normal", 200)), "n and r"),
    ]:
        with pytest.raises(InputError, match=message):
            wrong()
