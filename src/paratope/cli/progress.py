"""Shows the library's reports of progress, on a terminal only."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from paratope.runtime.progress import reporting_to

_QUIET_SECONDS = 0.3


@contextmanager
def showing_progress() -> Iterator[None]:
    start, stage_shown = time.monotonic(), None
    bar: Any = None

    def show(stage: str, share_done: float) -> None:
        nonlocal bar, stage_shown
        if not sys.stderr.isatty() or time.monotonic() < start + _QUIET_SECONDS:
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            stack.enter_context(bar).add_task(stage, total=1)
        if stage != stage_shown:
            bar.reset(bar.task_ids[0], description=(stage_shown := stage))
        bar.update(bar.task_ids[0], completed=share_done)

    with ExitStack() as stack, reporting_to(show):
        yield
