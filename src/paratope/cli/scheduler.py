"""The option --scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager

from paratope.runtime.errors import InputError

_WAIT_SECONDS = 10


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask; install paratope with its extra [dask]") from None
    from joblib import parallel_config

    try:
        client = Client(address, timeout=_WAIT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from None
    try:
        with client, parallel_config("dask"):
            try:
                client.wait_for_workers(1, timeout=6 * _WAIT_SECONDS)
            except TimeoutError:
                raise InputError(f"{address}: the scheduler has no workers") from None
            yield
    except KilledWorker:
        raise InputError(f"{address}: one part of the job kept killing its workers") from None
