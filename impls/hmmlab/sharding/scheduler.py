"""Looking after a Dask cluster: that it runs the client's code, and that it goes on after losing every worker."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from hmmlab.errors import HMMError
from hmmlab.fingerprint import FINGERPRINT

WATCH_SECONDS = 1.0


def other_code(where: str) -> HMMError:
    return HMMError(
        f"{where} does not run the same hmmlab code as the client, so its results could differ; "
        "install the client's release or commit there, and restart it"
    )


def require_same_code(client: Any) -> None:
    """Refuse a cluster in which the scheduler or a worker has other hmmlab code, or none."""

    def fingerprint() -> str | None:  # A local function travels whole, so any copy of hmmlab can answer.
        try:
            from hmmlab.fingerprint import FINGERPRINT
        except ImportError:
            return None
        return FINGERPRINT

    found = {f"worker {address}": code for address, code in client.run(fingerprint, on_error="ignore").items()}
    found[f"scheduler {client.scheduler.address}"] = client.run_on_scheduler(fingerprint)
    for where, code in found.items():
        if code != FINGERPRINT:
            raise other_code(where) from None


def worker_threads(client: Any) -> dict[str, int]:
    """Each worker's address and number of threads. Waits until there is one."""
    while not (workers := client.nthreads()):
        _say_waiting(client)
        client.submit(int, pure=False).result()  # An adaptive cluster starts none until there is a task.
    return dict(workers)


@contextlib.contextmanager
def watched(client: Any) -> Iterator[None]:
    """While the block waits for results, tasks that have lost their worker are sent to those that join."""

    async def watch() -> None:
        had_workers = True
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with contextlib.suppress(OSError):  # Whoever waits for the results hears of a lost scheduler.
                has_workers = await client.run_on_scheduler(_reschedule)
                if had_workers and not has_workers:
                    _say_waiting(client)
                had_workers = has_workers

    watching = asyncio.run_coroutine_threadsafe(watch(), client.loop.asyncio_loop)
    try:
        yield
    finally:
        watching.cancel()


def _reschedule(dask_scheduler: Any) -> bool:
    """Start the tasks that found no worker and may run on any. Returns whether there is a worker.

    When a worker joins, Dask gives it only those that name its address, and overlooks `allow_other_workers`.
    """
    stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
    dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), "hmmlab-reschedule")
    return bool(dask_scheduler.workers)


def _say_waiting(client: Any) -> None:
    logging.getLogger("hmmlab").warning("waiting for a worker to join %s", client.scheduler.address)
