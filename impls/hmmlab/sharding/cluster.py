"""Shards that stay on Dask workers. Dask schedules the tasks, and runs again those of a worker that dies."""

import contextlib
import ctypes
import itertools
import logging
import math
import os
import platform
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from hmmlab.errors import HMMError
from hmmlab.model.sequences import Sequences
from hmmlab.sharding.parts import Part, ShardError, Task, added
from hmmlab.sharding.shards import Shards, is_lazy, load_shard
from hmmlab.sharding.stores import Store
from hmmlab.threads import one_thread

T = TypeVar("T")
Future = Any

FAN_IN = 8
"""Results are added on the workers, this many at a time, until the client needs to fetch no more than this."""
RETRIES = 5
"""How often one pass starts again because a worker died with data that the client had sent."""


class Cluster(Store):
    """`place(numbers, address)` puts shards on a worker; `locate(number, error)` turns one's error into the user's."""

    def __init__(
        self,
        client: Any,
        names: list[str],
        place: Callable[[list[int], str], list[Future]],
        locate: Callable[[int, HMMError], HMMError] = lambda _, error: error,
    ) -> None:
        self.client, self.names, self.place, self.locate = client, names, place, locate
        self.homes = [""] * len(names)
        self.futures: list[Future] = [None] * len(names)

    def map(self, function: Callable[..., T], *per_shard: Sequence[Any]) -> list[T]:
        return self._fetched(lambda: self._submitted(function, *per_shard))

    def sum(self, function: Callable[[Any, Any], T], argument: Any) -> T:
        def submit() -> list[Future]:
            futures = self._submitted(function, [argument] * len(self.names))
            while len(futures) > FAN_IN:
                groups = [futures[first : first + FAN_IN] for first in range(0, len(futures), FAN_IN)]
                futures = self.client.map(added, groups, pure=False)
            return futures

        total: T = added(self._fetched(submit))
        return total

    def pooled(self, function: Callable[..., T], per_shard: Sequence[Any], join: Callable[[list[T]], Any]) -> Store:
        def place(_: list[int], worker: str) -> list[Future]:
            return [self.client.submit(join, self._submitted(function, per_shard), **_at(worker))]

        return Cluster(self.client, ["a sample of x"], place)

    def spread(self, function: Callable[[Any, Any], T], items: Sequence[Any], threads: bool = True) -> list[T]:
        # One task for each thread: a task for each item would cost the scheduler more than most items cost a worker.
        count = min(len(items), sum(_workers(self.client).values()))
        tasks = [Task(_each, 0, self.names[0], (function, items[first::count])) for first in range(count)]

        def submit() -> list[Future]:
            # Left alone, Dask would queue them all at the one worker that has the shard.
            (shard,), homes = self._shards(), dealt([""] * count, _workers(self.client))
            return [self.client.submit(hmmlab_task, task, shard, **_at(home)) for home, task in zip(homes, tasks)]

        shares = self._fetched(submit)
        return [shares[n % count][n // count] for n in range(len(items))]

    def _shards(self) -> list[Future]:
        """Place the shards that have no worker yet, have lost theirs, or should move to one that has joined."""
        due = defaultdict(list)
        for number, home in enumerate(dealt(self.homes, _workers(self.client))):
            if home != self.homes[number] or self.futures[number].cancelled():
                due[home].append(number)
        for home, numbers in due.items():
            for number, future in zip(numbers, self.place(numbers, home)):
                self.futures[number], self.homes[number] = future, home
        return self.futures

    def _submitted(self, function: Callable[..., Any], *per_shard: Sequence[Any]) -> list[Future]:
        tasks = Task.each(function, self.names, per_shard)
        return list(self.client.map(hmmlab_task, tasks, self._shards(), pure=False))

    def _fetched(self, submit: Callable[[], list[Future]], retries: int = RETRIES) -> list[Any]:
        try:
            return list(self.client.gather(submit()))
        except ShardError as error:
            raise self.locate(*error.args) from None
        except CancelledError:  # Dask loads a lost file again, but cancels the work on data that it cannot remake.
            if not retries or self.client.status != "running":
                raise
        return self._fetched(submit, retries - 1)


def require_client(client: Any) -> None:
    if not hasattr(client, "scatter"):
        hint = "pass Client(address) or cluster.get_client(); pip install 'hmmlab[dask]' provides them"
        raise HMMError(f"client must be a distributed.Client, not {client!r}: {hint}")
    if client.asynchronous:
        raise HMMError("client is asynchronous, but a blocking distributed.Client is needed")
    if client.status != "running":
        raise HMMError(f"client is {client.status}, but must be connected to a scheduler")


def scattered(client: Any, data: Sequences) -> Cluster:
    """`data` cut between sequences into about equal shards, one for each thread of the cluster."""
    count, middles = sum(_workers(client).values()), (data.offsets[:-1] + data.offsets[1:]) / 2
    cuts = np.unique(np.searchsorted(middles, np.linspace(0, data.offsets[-1], count + 1))).tolist()
    parts = [Part.of(data, slice(*ends)) for ends in itertools.pairwise(cuts)]
    return sent(client, parts)


def sent(client: Any, shards: list[Any]) -> Cluster:
    """Shards that the client holds, and so can send again."""

    def place(numbers: list[int], worker: str) -> list[Future]:
        send = partial(client.scatter, [shards[number] for number in numbers], hash=False)
        try:
            with contextlib.suppress(TimeoutError):  # It is short of memory, or about to leave: any other will do.
                return list(send(workers=[worker], timeout=1))
            return list(send())
        except (OSError, KeyError) as error:  # KeyError is how the scheduler says that the worker has gone.
            raise CancelledError(f"data could not be sent to {worker}") from error

    return Cluster(client, ["x"] * len(shards), place)


def loaded(client: Any, shards: Shards, prepare: Callable[[Any], Any]) -> Cluster:
    """`shards`, each loaded and prepared by the worker that keeps it."""
    load = partial(load_shard, shards.load, prepare)

    def place(numbers: list[int], worker: str) -> list[Future]:
        tasks, sources = [Task(load, n, shards.names[n]) for n in numbers], [shards.sources[n] for n in numbers]
        if is_lazy(sources[0]):
            inputs = client.compute(sources, workers=[worker], allow_other_workers=True)
            return list(client.map(hmmlab_load, tasks, inputs, **_at(worker)))
        return list(client.map(hmmlab_load, tasks, sources, **_at(worker)))

    return Cluster(client, shards.names, place, partial(shards.located, store=partial(loaded, client)))


def dealt(homes: list[str], workers: dict[str, int]) -> list[str]:
    """A worker for each item, in proportion to threads. An item keeps its home if that is there and has room."""
    per_thread, held = math.ceil(len(homes) / sum(workers.values())), Counter[str]()
    homes, homeless = list(homes), []
    for number, home in enumerate(homes):
        if held[home] < per_thread * workers.get(home, 0):
            held[home] += 1
        else:
            homeless.append(number)
    for number in homeless:
        homes[number] = min(workers, key=lambda worker: held[worker] / workers[worker])
        held[homes[number]] += 1
    return homes


def hmmlab_task(task: Task, shard: Any) -> Any:
    _keep_scratch_memory()
    with one_thread():  # The worker's other threads have tasks of their own.
        return task.run(shard)


def hmmlab_load(task: Task, source: Any) -> Any:
    """Dask reports, and estimates durations, by a function's name."""
    return hmmlab_task(task, source)


def _each(shard: Any, function: Callable[[Any, Any], T], items: Sequence[Any]) -> list[T]:
    return [function(shard, item) for item in items]


@cache
def _keep_scratch_memory() -> None:
    """Dask starts workers with glibc set to hand every freed block back, so that each new one is faulted in again.

    That makes an update four times as slow. Unless the user chose the setting, take the limits glibc itself grows to.
    """
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == "65536" and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 2**25)
        mallopt(trim_threshold, 2**26)


def _workers(client: Any) -> dict[str, int]:
    """Each worker's address and number of threads."""
    while not (workers := client.nthreads()):
        logging.getLogger("hmmlab").warning("waiting for a worker to join %s", client.scheduler.address)
        client.submit(int, pure=False).result()  # An adaptive cluster starts none until there is a task.
    return dict(workers)


def _at(worker: str) -> dict[str, Any]:
    """Keywords that send a task to `worker`, or to any other if that one is lost or busy."""
    return {"workers": [worker], "allow_other_workers": True, "pure": False}
