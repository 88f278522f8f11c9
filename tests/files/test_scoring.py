"""Many files, here and on a Dask cluster of two worker processes."""

import os
import re
import signal
import time
from collections import Counter

import numpy as np
import polars as pl
import pytest
import streams
from distributed import Client, LocalCluster
from joblib import parallel_config
from signals import plant
from sklearn.model_selection import cross_val_score

import paratope
from paratope import InputError, TableDetector, score_files
from paratope.runtime.errors import remarks, warn

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
ROWS = streams.rows(0, 3)
NORMAL = pl.DataFrame(ROWS("normal", 500), schema=list("abc"))
NEW = pl.DataFrame(np.vstack([ROWS("normal", 60_000), ROWS("attack", 30)]), schema=list("abc"))


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def folder(tmp_path):
    NORMAL.write_csv(tmp_path / "normal.csv")
    for number, part in enumerate([*NEW.iter_slices(5003), NEW[:0]]):
        (day := tmp_path / "parts" / f"day={number:02}").mkdir(parents=True)
        part.write_parquet(day / "part.parquet") if number % 2 else part.write_csv(day / "part.csv")
    (tmp_path / "parts" / "_SUCCESS").touch()
    return tmp_path


def test_a_partitioned_data_set_scores_as_its_whole_would(folder, run):
    detector = TableDetector().fit(NORMAL)
    found = score_files(detector, folder / "parts")
    assert found["score"].to_list() == detector.anomaly_score(NEW).tolist()
    assert found["reason"].to_list()[-30:] == detector.reasons(NEW[-30:])
    assert (found["reason"] != "").equals(found["anomalous"], check_names=False)
    rows = run("paratope", "detect", folder / "normal.csv", folder / "parts").rows
    assert [(r["file"], r["item"], float(r["score"])) for r in rows] == found[:, :3].rows()


def test_several_files_on_a_terminal(run, write):
    normal = write("normal.txt", ["ab" * n for n in range(1, 120)])
    files = write("one.txt", ["abab"]), write("two.txt", ["ab", "abxb"])
    shown = run("paratope", "detect", normal, *files, "--format", "table", "--top", 1).out
    assert "1 of 3 items" in shown
    assert run("paratope", "detect", normal, *files, "-").refused("one of several files")
    assert run("paratope", "detect", normal, *files, "-o", files[1]).refused("is an input")


def test_estimators_give_the_same_on_a_cluster(client):
    words = streams.sequences(0)("normal", 30_000)

    def results():
        rows, classes = NEW.to_numpy(), NEW["a"][:900] > 0
        return [
            TableDetector().fit(NORMAL).anomaly_score(NEW),
            paratope.SequenceDetector().fit(words[:500]).anomaly_score(words),
            paratope.CSAIMClassifier().fit(rows[:900], classes).predict_proba(rows),
            paratope.AiNet(2).fit(rows[:900]).predict(rows),
            paratope.minimize(
                np.sum, [(0, 1)] * 3, max_evaluations=30, n_jobs=-1, random_state=0
            ).x,
        ]

    here, before = results(), client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    with parallel_config("dask"):
        np.testing.assert_equal(results(), here)
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before + 30


def test_the_command_works_on_a_cluster_and_workers_errors_are_clear(
    client, folder, run, monkeypatch
):
    monkeypatch.chdir(folder)  # which the workers do not share
    arguments, option = (
        ("paratope", "detect", "normal.csv", "parts"),
        f"--scheduler={client.scheduler.address}",
    )
    assert run(*arguments, option).rows == run(*arguments).rows
    (folder / "parts" / "last.csv").write_text("a,b,c\n1,2,3\n1,inf,3\n")
    assert run(*arguments, option).refused("last.csv, line 3")
    assert run(*arguments, "--scheduler", "nonsense://").refused("no Dask scheduler answers")


def write_logs(folder):
    def lines(count):
        steps = ("opened", "paid for", "shipped")
        return [
            f"10:00:01 INFO {step} order-{n}" for n in range(1000, 1000 + count) for step in steps
        ]

    (folder / "normal").write_text("\n".join(lines(300)))
    for number in range(4):
        broken = [*lines(20), "10:00:02 ERROR lost order-1003", "\tat Shop.ship(Shop.java:4)"]
        (folder / "new" / f"{number}.log").write_text(
            "\n".join(broken if number % 2 else lines(30))
        )


def write_series(folder):
    plant(1000, 0)["time", "flow"].write_csv(folder / "normal")
    for number in range(4):
        new = plant(400, number + 1, "2024-06-03")["time", "flow"]
        new = new.with_columns(new["flow"].clone().scatter(100 + number, 60.0))
        (new.reverse() if number % 2 else new).write_csv(folder / "new" / f"{number}.csv")


@pytest.mark.parametrize(
    ("write_files", "options"),
    [(write_logs, []), (write_logs, ["--session", "auto"]), (write_series, [])],
)
def test_logs_and_series_give_the_same_on_a_cluster(client, run, tmp_path, write_files, options):
    (new := tmp_path / "new").mkdir()
    write_files(tmp_path)
    run("paratope", "learn", tmp_path / "normal", "-o", model := tmp_path / "m.npz", *options)
    for command, *more in (["detect"], ["detect", "--format", "table"], ["check"]):
        arguments = ("paratope", command, model, new, *more)
        here, there = run(*arguments), run(*arguments, f"--scheduler={client.scheduler.address}")
        assert (there.status, there.out, there.err) == (here.status, here.out, here.err)
        assert there.err.count("sessions by the id") == (4 if options else 0)
    local = score_files(paratope.load(model), new)
    with parallel_config("dask"):
        assert score_files(paratope.load(model), new).equals(local)
    assert local.filter("anomalous")["file"].n_unique() >= 2


def test_what_workers_say_reaches_the_user_once(client, folder, caplog):
    class Wary(TableDetector):
        def _frame(self, X, *, fitting=False):
            if not fitting:
                warn("mind the rows")
                remarks.info("read some rows")
            return super()._frame(X, fitting=fitting)

    detector = Wary().fit(NORMAL)
    caplog.set_level("INFO", "paratope")
    with parallel_config("dask"), pytest.warns(paratope.ParatopeWarning) as caught:
        score_files(detector, folder / "parts")
    assert [str(each.message) for each in caught].count("mind the rows") == 1
    assert caplog.messages.count("read some rows") == 1


def test_each_worker_gets_the_model_once_and_may_die(client, folder):
    class Tracing(TableDetector):
        """Notes where it arrives and works, and kills the worker that gets the seventh batch."""

        def __setstate__(self, state):
            vars(self).update(state)
            self.note("arrived")

        def note(self, event):
            with (folder / "log").open("a") as log:
                log.write(f"{event} {os.getpid()}\n")

        def _frame(self, X, *, fitting=False):
            if fitting:
                return super()._frame(X, fitting=True)
            self.note("worked")
            if X[0, 0] == fatal and not (folder / "killed").exists():
                for _ in range(300):  # until the other worker has had its share too
                    if len(set(re.findall(r"worked \d+", log := (folder / "log").read_text()))) > 1:
                        break
                    time.sleep(0.1)
                (folder / "killed").write_text(log)
                os.kill(os.getpid(), signal.SIGKILL)
            return super()._frame(X)

    fatal = NEW[6 * 5003, 0]
    with parallel_config("dask"):
        found = score_files(Tracing().fit(NORMAL), folder / "parts")
    assert (folder / "killed").exists()
    assert found.equals(score_files(TableDetector().fit(NORMAL), folder / "parts"))
    # Once a worker has died, Dask may send the model again to recover, so this is the log before.
    events = Counter(tuple(line.split()) for line in (folder / "killed").read_text().splitlines())
    workers = {process for event, process in events if event == "worked"}
    assert len(workers) >= 2
    assert str(os.getpid()) not in workers
    assert [events["arrived", process] for process in workers] == [1] * len(workers)


def test_only_the_default_detectors_score_files(folder):
    with pytest.raises(InputError, match="SequenceDetector or a TableDetector"):
        score_files(paratope.VDetector(), folder)


@pytest.mark.parametrize("backend", ["dask", "multiprocessing"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_estimators_work_inside_and_under_other_backends(client, backend):
    rows = NEW.to_numpy()[:5000]
    classes = rows[:, 0] > np.median(rows[:, 0])
    model = paratope.AIRSClassifier().fit(rows[:200], classes[:200])

    def results():
        folds = cross_val_score(model, rows[:200], classes[:200], cv=4, n_jobs=-1)
        return folds, model.predict_proba(rows)

    with parallel_config("sequential"):
        here = results()
    with parallel_config(backend):
        np.testing.assert_equal(results(), here)
