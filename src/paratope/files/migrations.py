"""Converts the content of a model file of an earlier format. No other module knows of those."""

from collections.abc import Callable
from typing import Any

import numpy as np

from paratope.data.encoding import Schema
from paratope.data.frames import TEXT
from paratope.data.model import state_of
from paratope.data.sequences import Sequences
from paratope.runtime.arrays import Array
from paratope.runtime.state import State, array_in, part_of, prefixed, require, tuple_state

#: A model's kind, its parameters, and the recipe by which its data was read.
Description = dict[str, Any]

_MOST_RELEARNT_ROWS = 200_000


def migrated(version: int, description: Description, state: State) -> tuple[Description, State]:
    for step in _STEPS[version - 1 :]:
        description, state = step(description, state)
    return description, _with_linear_maps(state)


def _with_linear_maps(state: State) -> State:
    """Early table models of version 2 have two bare matrices, which can now be of low rank."""
    for name in [name for name in state if name.endswith(("profile.whitening", "profile.weights"))]:
        from paratope.detect.tables.whitening import LinearMap

        linear = LinearMap.plain(array_in(state, name, np.float32, (None, None)))
        others = {key: value for key, value in state.items() if key != name}
        state = others | prefixed(name, tuple_state(linear))
    return state


def _from_version_1(description: Description, state: State) -> tuple[Description, State]:
    if description["kind"] == "ImmuneMonitor":
        state = _monitor_with_records(state)
        innate = _relearnt(description["parameters"]["detector"], part_of(state, "innate"))
        own = {name: value for name, value in state.items() if not name.startswith("innate.")}
        state = own | prefixed("innate", innate)
    if description["kind"] in ("RECSAClassifier", "CSAIMClassifier"):
        description["parameters"]["start"] = "random"
        state = state | {"history": np.empty((0, state["paratopes"].shape[1]))}
    return description | {"recipe": None}, _relearnt(description, state)


def _relearnt(description: Description, state: State) -> State:
    """The default detectors score in a new way, so they learn again from the items they hold."""
    if description["kind"] == "SequenceDetector":
        return _relearnt_sequences(description["parameters"], state)
    if description["kind"] == "TableDetector":
        return _relearnt_table(description["parameters"], state)
    return state


def _relearnt_table(parameters: dict[str, Any], state: State) -> State:
    """Version 1 held distinct normal rows and their copies, but not their order."""
    from paratope.detect.tables.model import TableModel

    schema = Schema.restored(state["schema"])
    cells = array_in(state, "normal.cells", np.float64, (len(schema.columns), None))
    for column, row in zip(schema.columns, cells, strict=True):
        codes = np.arange(max(len(column.categories), 1))
        require(column.kind != TEXT or np.isin(row, codes).all(), "the categories")
    is_missing = array_in(state, "normal.missing", np.bool_, cells.shape)
    copies = array_in(state, "normal.copies", np.int64, cells.shape[1:], below=2**40)
    require(len(copies) and copies.all(), "the normal rows")
    copies = -(-copies // (1 + copies.sum() // _MOST_RELEARNT_ROWS))
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(copies)), copies))
    matrix = schema.finite(np.where(is_missing, np.nan, cells))[:, rows]
    model = TableModel(**parameters)
    model.learn_encoded(schema, matrix, dict(state["left_out"]))
    return state_of(model) | {"suspects": np.empty(0, np.int64)}  # their places are not known


def _relearnt_sequences(parameters: dict[str, Any], state: State) -> State:
    """Version 1 held each normal sequence once, so none can be told to be rare or suspect."""
    from paratope.detect.sequences.model import SequenceModel, learnt_on_trust

    codes, lengths = state["normal.codes"], np.diff(state["normal.offsets"])
    saved = {"values": codes, "lengths": lengths, "tokens": state["alphabet"]}
    normal, model = Sequences.of_tokens([]).restored(saved), SequenceModel(**parameters)
    model.n, model.r, model.rule = state["windows"] or (None, None, "contiguous")
    return state_of(learnt_on_trust(model, normal, letters=bool(state["letters"])))


def _monitor_with_records(state: State) -> State:
    """Version 1 kept a monitor's facts in columns without names, and saved its acquired detector.
    That is now learnt again from its items, and the cells are placed anew among theirs."""
    cells = _named(
        "stage stimulation met square spread born seen exposed origin dose ceiling",
        state["cells.facts"],
    )
    clock = _named(
        "now exposed top annihilated last recognised excess cleared wait gap "
        "earlier earliest stirred",
        state["cells.clock"][None],
    )
    dangers = np.column_stack([clock.pop(name) for name in ("last", "earlier", "earliest")])
    counts = clock | _named("signals suspicion suspects culprit", np.zeros((1, 4)))
    return (
        prefixed("innate", part_of(state, "innate"))
        | prefixed("cells", cells | {"samples": state["cells.samples"]})
        | prefixed("clock", clock)
        | prefixed("counts", counts | {"dangers": dangers, "explained": np.array([-(1 << 40)])})
        | prefixed("waiting", _named("why score", state["recent.waiting"]))
        | prefixed("archive", _packed_archive(state))
        | dict(zip(("lessons", "given"), state["counts"], strict=True))
        | {
            "centres": None,
            "lesson": state["recent.lesson"],
            "suspects": np.full(64, np.iinfo(np.int64).min),
            "acquired": state["taught"],
            "archived": state["archive.numbers"],
            "bookmark": state["bookmark"],
        }
    )


def _named(names: str, columns: Array) -> State:
    reals = (
        "stimulation",
        "square",
        "spread",
        "ceiling",
        "recognised",
        "excess",
        "suspicion",
        "score",
    )
    return {
        name: column if name in reals else column.astype(np.int64)
        for name, column in zip(names.split(), columns.T, strict=True)
    }


def _packed_archive(state: State) -> State:
    symbols = state["archive.symbols"]
    if "archive.cells" in state:
        values = state["archive.cells"]
        is_text = np.array([kind == "text" for _, _, kind, _ in state["innate.schema"]["columns"]])
        return {"values": values, "is_word": is_text & ~np.isnan(values), "words": symbols}
    values = state["archive.codes"]
    if state["innate.letters"]:
        values = np.array([ord(str(symbol)[0]) for symbol in symbols], np.int32)[values]
    return {"values": values, "lengths": state["archive.lengths"], "tokens": symbols}


_STEPS: list[Callable[[Description, State], tuple[Description, State]]] = [_from_version_1]
