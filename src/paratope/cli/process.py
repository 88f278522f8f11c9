"""How both commands talk on standard error, and how they end."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from paratope.runtime.errors import InputError, ParatopeWarning, Transcript, printable, remarks

INTERNAL_FAULT = 3


class _Remarks(Transcript):
    def __init__(self, program: str) -> None:
        super().__init__()
        self._program = program

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        print(f"{self._program}: {printable(record.getMessage())}", file=sys.stderr)


def _requests_to_end() -> list[signal.Signals]:
    """SIGTERM and SIGHUP, unless the caller has had one ignored, as `nohup` does."""
    known = (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP"))
    return [number for number in known if signal.getsignal(number) != signal.SIG_IGN]


@contextmanager
def ending_after(clean_up: Callable[[], None]) -> Iterator[None]:
    """SIGTERM and SIGHUP still end the process. It does not unwind, which might wait for ever."""

    def end(number: int, _: object) -> None:
        clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # the first process of a container outlives that

    usual = {number: signal.signal(number, end) for number in _requests_to_end()}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


@contextmanager
def stopping_gently() -> Iterator[Callable[[], bool]]:
    """Gives a test of whether Ctrl-C, SIGTERM or SIGHUP has come. A second one acts as usual."""
    usual, received = dict[signal.Signals, Any](), []

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    usual |= {
        number: signal.signal(number, note) for number in (signal.SIGINT, *_requests_to_end())
    }
    try:
        yield lambda: bool(received)
    finally:
        restore()


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        remarks.error("error: %s", error)
        sys.exit(2)
    except MemoryError:
        remarks.error("error: the job needs more memory than this machine has")
        sys.exit(2)


@contextmanager
def as_command(program: str) -> Iterator[None]:
    """Print remarks and warnings as single lines, and turn failures into exit statuses."""
    # Kernels bring their own threads; idle BLAS workers would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Libraries make many lasting objects as they load; searching those for cycles is wasted time.
    gc.set_threshold(500_000)
    # A thread that feeds kernels needs the interpreter often but briefly, and would wait 5 ms each.
    sys.setswitchinterval(0.0003)
    handler = _Remarks(program)
    remarks.addHandler(handler)
    remarks.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", ParatopeWarning)
            warnings.showwarning = lambda message, *_, **__: remarks.warning("%s", message)
            with _refusing_bad_input():
                yield
                if sys.stdout:
                    sys.stdout.flush()
    except SystemExit as ending:
        # Typer and Rich answer a closed pipe with status 1, which here means an anomaly.
        if isinstance(ending.__context__, BrokenPipeError):
            os._exit(141)
        raise
    except BrokenPipeError:
        os._exit(141)  # a normal exit would flush to the closed pipe again, and complain
    except KeyboardInterrupt:
        os._exit(130)  # without waiting for threads that are still in a kernel
    except BaseException:  # polars' panics are no `Exception`
        # Python's own status would be 1, which a script takes for a verdict on the data.
        sys.excepthook(*sys.exc_info())
        remarks.error("error: this is a fault of %s or its installation, not of the input", program)
        sys.exit(INTERNAL_FAULT)
    finally:
        remarks.removeHandler(handler)
        atexit.register(gc.freeze)  # spares the collection at exit
