import io
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

import paratope
from paratope import InputError, load, save
from paratope.files import models

SAMPLES = Path(__file__).parent / "models"
RECORDED = json.loads((SAMPLES / "recorded.json").read_text())
RELEARNT = ["1-table.npz", "1-sequences.npz"]
RESUMED = json.loads((SAMPLES / "resumed.json").read_text())
RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice(list("abcé"), 8)) for _ in range(150)]
POINTS = RNG.normal(size=(150, 3))
MIXED = [[x, None if y > 1 else y, "ab"[int(z > 0)]] for x, y, z in POINTS.tolist()]
BITMAPS = RNG.random((150, 3, 3)) < 0.5
CLASSES = np.arange(150) % 3
CASES = {
    "letters": (paratope.SequenceDetector(random_state=np.random.default_rng(0)), WORDS),
    "tokens": (paratope.SequenceDetector(), [list(map(ord, word)) for word in WORDS]),
    "windows": (paratope.SequenceDetector(n=np.int64(6), r=4, rule="chunk"), WORDS),
    "table": (paratope.TableDetector(), MIXED),
    "strings": (paratope.NegativeSelection(rule="pattern", n_detectors=50), WORDS),
    "balls": (paratope.NegativeSelection(n_detectors=50), POINTS),
    "isis": (paratope.Isis(method="printed", threshold=9, shapespace="convolution"), BITMAPS),
    "hierarchy": (paratope.RaIsis(levels=[{}, {"shapespace": "fourier"}]), BITMAPS),
    "network": (paratope.AiNet(2), MIXED),
    "recognizer": (paratope.ClonalgRecognizer(), BITMAPS),
    "antibody": (paratope.RECSAClassifier(class_weight={1: 2.0}), MIXED),
    "cells": (paratope.CSAIMClassifier(n_cells=np.inf, retrieval="rescaled"), MIXED),
    "airs": (paratope.AIRSClassifier(), MIXED),
    "radii": (paratope.VDetector(coverage=0.8), POINTS),
}


def answers(model, items):
    return getattr(model, "anomaly_score", model.predict)(items).tolist()


@pytest.fixture
def saved(tmp_path):
    save(paratope.SequenceDetector().fit(WORDS), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change, *, reseal=False):
    with np.load(path) as archive:
        arrays = dict(archive)
    metadata = json.loads(arrays.pop("paratope").tobytes())
    change(metadata, arrays)
    if reseal:
        del metadata["sha256"]
        metadata["sha256"] = models._digest(metadata, arrays)
    with path.open("wb") as file:
        np.savez(file, paratope=np.frombuffer(json.dumps(metadata).encode(), np.uint8), **arrays)


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_model_is_the_saved_one(tmp_path, case):
    model, items = CASES[case]
    save(model.fit(items[:120], CLASSES[:120]), tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert type(loaded) is type(model)
    assert getattr(loaded, "class_weight", None) == getattr(model, "class_weight", None)
    for name in ("threshold_", "labels_"):
        assert np.array_equal(getattr(loaded, name, None), getattr(model, name, None))
    assert answers(loaded, items) == answers(model, items)
    assert len(set(map(str, answers(model, items)))) > 1, "equal answers would prove nothing"
    if hasattr(model, "explain"):
        assert loaded.explain(items) == model.explain(items)
        assert loaded.partial_fit(items[120:]).threshold_ != model.threshold_
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("name", [name for name in RECORDED if name not in RELEARNT])
def test_files_of_every_released_version_give_their_recorded_scores(name):
    model, recorded = load(SAMPLES / name), RECORDED[name]
    assert getattr(model, "threshold_", None) == recorded["threshold"]
    assert answers(model, recorded["items"]) == pytest.approx(recorded["scores"], abs=1e-3)


@pytest.mark.parametrize("name", RELEARNT)
def test_detectors_that_learn_again_on_loading_give_their_recorded_verdicts(name):
    model, recorded = load(SAMPLES / name), RECORDED[name]
    verdicts = [-1 if score > recorded["threshold"] else 1 for score in recorded["scores"]]
    assert set(verdicts) == {-1, 1}
    assert model.predict(recorded["items"]).tolist() == verdicts


def test_a_table_model_of_version_1_is_saved_again_without_its_rows(tmp_path):
    with np.load(SAMPLES / "1-table.npz") as old:
        cells = [cell for cell in old["normal.cells"][0] if cell != cell.round(1)]  # not by chance
    save(load(SAMPLES / "1-table.npz"), tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert all(cell.tobytes() in (SAMPLES / "1-table.npz").read_bytes() for cell in cells)
    assert not any(cell.tobytes() in content for cell in cells)


def test_a_saved_table_model_reads_new_rows_by_its_recipe(run, write):
    new = write("new.csv", ["size;kind", "50,000 kg;a", "50,0 g;a"])
    first, second = run("paratope", "detect", SAMPLES / "2-table.npz", new).rows
    assert float(first["score"]) == pytest.approx(RECORDED["2-table.npz"]["scores"][0], abs=1e-3)
    assert second["anomalous"] == "true"


def going_on(model, items):
    if isinstance(model, paratope.Optimizer):
        return [model.result().fun, *model.ask(1)[0]]
    return getattr(model, "affinities", getattr(model, "anomaly_score", None))(items).ravel()


@pytest.mark.parametrize("name", RESUMED)
def test_saved_searches_and_streams_go_on_as_recorded(name):
    recorded = RESUMED[name]
    assert going_on(load(SAMPLES / name), recorded["items"]) == pytest.approx(
        recorded["answers"], abs=1e-3
    )


@pytest.mark.parametrize(
    ("name", "normal", "drift", "attack"),
    [
        ("1-monitor-rows.npz", [-0.19, "b"], [8.98, "a"], [0.62, "c"]),
        ("1-monitor-words.npz", "acccca", "deecdd", "xyaxyy"),
        ("2-monitor-rows.npz", [50.0, "a"], [110.0, "a"], [5.0, "c"]),
        ("2-monitor-words.npz", "openrwclose", "openswclose", "xyxyxy"),
    ],
)
def test_a_saved_monitor_keeps_its_acquired_self_and_its_memory(name, normal, drift, attack):
    monitor = load(SAMPLES / name)
    assert monitor.detector_.predict([normal, drift, attack]).tolist() == [1, -1, -1]
    seen = monitor.observe([normal, drift, attack], danger=0)
    assert seen.foreign.tolist() == seen.secondary.tolist() == [False, False, True]
    assert seen.alarms()[0].cause.endswith("which came with danger")
    assert monitor.n_lessons_ == 1


def test_damaged_files_name_their_cause(saved, monkeypatch):
    def refuses(message):
        with pytest.raises(InputError, match=message):
            load(saved)
        saved.write_bytes(content)

    content = saved.read_bytes()
    saved.write_bytes(content[:-100])
    refuses("cut short")
    saved.write_bytes(content[:5000] + bytes([content[5000] ^ 1]) + content[5001:])
    refuses("damaged or altered")
    saved.write_text("abc")
    refuses("not a paratope model")
    rewrite(saved, lambda metadata, _: metadata["values"].update(threshold=99))
    refuses("checksum is wrong")
    rewrite(saved, lambda metadata, _: metadata.update(format_version=models.FORMAT_VERSION + 1))
    refuses("newer paratope")
    rewrite(saved, lambda _, arrays: arrays.update(trap=np.array([print], object)))
    refuses("allow_pickle")
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bomb.npy", bytes(10**7))
    monkeypatch.setattr("paratope.files.text.MAX_BYTES", 10**6)
    refuses("unpacks past the limit")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", CASES)
def test_a_resealed_file_is_refused_or_safe_to_score_with(tmp_path, monkeypatch, case):
    """Interpreted kernels raise where compiled ones would read outside an array."""
    (model, items), path, rng = CASES[case], tmp_path / "model", random.Random(0)
    save(model.fit(items[:100], CLASSES[:100]), path)
    content, refused = path.read_bytes(), 0
    monkeypatch.setattr("paratope.runtime.kernels.interpreter_budget", np.inf)

    def spoil(_, arrays):
        name = rng.choice([name for name in sorted(arrays) if arrays[name].size])
        if rng.random() < 0.3:
            arrays[name] = arrays[name][1:]
        else:
            value = np.array(rng.choice([-5, 0, 30_000])).astype(arrays[name].dtype)
            arrays[name].flat[rng.randrange(arrays[name].size)] = value

    for _ in range(25):
        path.write_bytes(content)
        rewrite(path, spoil, reseal=True)
        try:
            assert len(answers(load(path), items[:3])) == 3
        except InputError:
            refused += 1
    assert refused


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    content, model = saved.read_bytes(), load(saved)
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        save(model, saved)
    with pytest.raises(InputError, match="only paratope's models"):
        save(io.StringIO(), saved)
    assert saved.read_bytes() == content
    assert list(saved.parent.iterdir()) == [saved]
