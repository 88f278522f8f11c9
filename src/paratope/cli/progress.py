"""Shows the library's reports of progress, on a terminal only."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from paratope.runtime.errors import printable
from paratope.runtime.progress import reporting_to

_QUIET_SECONDS = 1.0
_FRAME_SECONDS = 0.2


@contextmanager
def showing_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    bar = _Bar()
    try:
        with reporting_to(bar.note):
            yield
    finally:
        bar.note(None, 0)


class _Bar:
    """A thread of its own draws it, so that it moves through a long step too."""

    def __init__(self) -> None:
        self._is_over, now = threading.Event(), time.monotonic()
        #: The stage, when it began and at what share, and when it was last reported at what share.
        self._state = ("working", now, 0.0, now, 0.0)
        self._thread = threading.Thread(target=self._draw, daemon=True)
        self._thread.start()

    def note(self, stage: str | None, share: float) -> None:
        if stage is None:
            self._is_over.set()
            self._thread.join()
            return
        now, (old, began, first, _, last) = time.monotonic(), self._state
        start = (began, first) if stage == old and share >= last else (now, share)
        self._state = (stage, *start, now, share)

    def _draw(self) -> None:
        if self._is_over.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}", markup=False),
        )
        console = Console(stderr=True)
        options = {"auto_refresh": False, "transient": True, "redirect_stdout": False}
        with Progress(*columns, console=console, **options) as bar:  # type: ignore[arg-type]
            bar.add_task("", left="")
            task = bar.tasks[0]
            task.start_time = bar.get_time() - _QUIET_SECONDS
            while not self._is_over.is_set():
                stage, began, first, reported, share = self._state
                task.description, task.fields["left"] = printable(stage)[-50:], ""
                task.total, task.completed = 1 if first < share < 1 else None, share
                if task.total:
                    end = reported + (reported - began) * (1 - share) / (share - first)
                    task.fields["left"] = f"about {max(end - time.monotonic(), 1):,.0f} s left"
                bar.refresh()
                self._is_over.wait(_FRAME_SECONDS)
