"""How far a job is. The library only reports; a command may listen and show it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Step = TypeVar("Step")
#: Takes a stage and the share of it that is done; or None, when the terminal is needed for results.
Listener = Callable[[str | None, float], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: str | None, share_done: float = 0.0) -> None:
    if listener := _listener.get():
        listener(stage, share_done)


def tracked(stage: str, steps: Iterable[Step], count: int) -> Iterator[Step]:
    """Reports each step, and silences the reports within, which would start the estimate anew."""
    listener = _listener.get()
    report(stage)
    _listener.set(None)
    try:
        for done, step in enumerate(steps, 1):
            yield step
            if listener:
                listener(stage, done / count)
    finally:
        _listener.set(listener)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
