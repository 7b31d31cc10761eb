"""Tasks on a Dask cluster, whose scheduler gives a dead worker's tasks to the others."""

from __future__ import annotations

import logging
import pickle
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from lwcc.compiler.errors import InputError
from lwcc.harness.tools import DASK, require
from lwcc.harness.workers.task import Finished, Task, lost, perform_remotely, portable_digest

CONNECT_SECONDS = 10
_RESUME = "what had finished is stored, so the same command goes on from there"


def run_on_cluster(tasks: Mapping[int, Task], address: str, finished: Finished) -> None:
    require(DASK)
    from distributed import KilledWorker, as_completed

    with _client(address) as client:
        pickled = [pickle.dumps(task) for task in tasks.values()]  # Dask would look inside a dataclass for futures
        futures = client.map(perform_remotely, pickled, digest=portable_digest(), pure=False)
        positions = dict(zip(futures, tasks, strict=True))
        for future in as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except KilledWorker as death:
                outcome = lost(death.allowed_failures + 1)
            except (CancelledError, OSError):
                raise InputError(f"lost the scheduler at {address}", hint=_RESUME) from None
            except Exception as fault:
                hint = "install this version of lwcc on the scheduler and on every worker"
                raise InputError(f"the cluster could not run a task: {fault}", hint=hint) from None
            finished(positions[future], outcome)


@contextmanager
def _client(address: str) -> Iterator[Any]:
    from distributed import Client

    logging.disable()  # Dask logs a traceback for each fault that is reported here
    try:
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            hint = "give the address that `dask scheduler` prints, as in tcp://HOST:8786"
            raise InputError(f"--scheduler: cannot reach a Dask scheduler at {address}: {error}", hint=hint) from None
        with client:
            yield client
    finally:
        logging.disable(logging.NOTSET)
