"""Converts the content of a model file of an earlier format. No other module knows of those."""

from collections.abc import Callable
from typing import Any

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.state import State, part_of, prefixed

#: A model's kind, its parameters, and the recipe by which its data was read.
Description = dict[str, Any]


def migrated(version: int, description: Description, state: State) -> tuple[Description, State]:
    for step in _STEPS[version - 1 :]:
        description, state = step(description, state)
    return description, state


def _from_version_1(description: Description, state: State) -> tuple[Description, State]:
    if description["kind"] == "ImmuneMonitor":
        state = _monitor_with_records(state)
    return description | {"recipe": None}, _with_calibration(description, state)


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


def _with_calibration(description: Description, state: State) -> State:
    """Version 1 learnt every normal item, and did not record the rate that it could keep."""
    parameters = description["parameters"]
    if description["kind"] == "ImmuneMonitor":
        parameters = parameters["detector"]["parameters"]
    elif description["kind"] not in ("SequenceDetector", "TableDetector"):
        return state
    for prefix in ("", "innate."):
        if f"{prefix}threshold" in state:
            scores = state.get(f"{prefix}normal_scores", np.empty(0))
            rate = max(parameters["false_alarm_rate"], 1 / (len(scores) + 1) if len(scores) else 0)
            state = state | {
                f"{prefix}false_alarm_rate": rate,
                f"{prefix}suspects": np.empty(0, np.int64),
                f"{prefix}normal_scores": scores,
            }
    return state


_STEPS: list[Callable[[Description, State], tuple[Description, State]]] = [_from_version_1]
