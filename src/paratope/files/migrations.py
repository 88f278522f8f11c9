"""Converts the content of a model file of an earlier format. No other module knows of those."""

from collections.abc import Callable
from typing import Any

from paratope.runtime.state import State

#: A model's kind, its parameters, and the recipe by which its data was read.
Description = dict[str, Any]


def migrated(version: int, description: Description, state: State) -> tuple[Description, State]:
    for step in _STEPS[version - 1 :]:
        description, state = step(description, state)
    return description, state


def _from_version_1(description: Description, state: State) -> tuple[Description, State]:
    return description | {"recipe": None}, state


_STEPS: list[Callable[[Description, State], tuple[Description, State]]] = [_from_version_1]
