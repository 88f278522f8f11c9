"""Converts the content of a model file of an earlier format. No other module knows of those."""

from collections.abc import Callable
from typing import Any

import numpy as np

from paratope.runtime.state import State

#: A model's kind, its parameters, and the recipe by which its data was read.
Description = dict[str, Any]


def migrated(version: int, description: Description, state: State) -> tuple[Description, State]:
    for step in _STEPS[version - 1 :]:
        description, state = step(description, state)
    return description, state


def _from_version_1(description: Description, state: State) -> tuple[Description, State]:
    return description | {"recipe": None}, _with_calibration(description, state)


def _with_calibration(description: Description, state: State) -> State:
    """Version 1 learnt every normal item, and did not record the rate that it could keep."""
    parameters = description["parameters"]
    if description["kind"] == "ImmuneMonitor":
        parameters = parameters["detector"]["parameters"]
    elif description["kind"] not in ("SequenceDetector", "TableDetector"):
        return state
    for prefix in ("", "innate.", "acquired."):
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
