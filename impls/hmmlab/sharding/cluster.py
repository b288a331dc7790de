"""Shards that stay on Dask workers. Dask places the tasks, and runs again those of a worker that dies."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hmmlab.errors import HMMError
from hmmlab.model.sequences import Sequences
from hmmlab.sharding.parts import Part, ShardError, added, guarded
from hmmlab.sharding.shards import Shards, is_lazy, load_shard
from hmmlab.sharding.stores import Store
from hmmlab.threads import one_thread

T = TypeVar("T")
Future = Any

FAN_IN = 8
"""Results are added on the workers, this many at a time, until the client needs to fetch no more than this."""
ATTEMPTS = 4


class Cluster(Store):
    """`place(n)` puts shard n on a worker; `locate` turns a shard's error into the user's."""

    def __init__(
        self, client: Any, names: list[str], place: Callable[[int], Future], locate: Callable[[int, HMMError], HMMError]
    ) -> None:
        self.client, self.names, self.place, self.locate = client, names, place, locate
        self.futures: list[Future] = [None] * len(names)

    def map(self, function: Callable[..., T], *per_shard: Sequence[Any]) -> list[T]:
        return self._fetched(lambda: self._submitted(function, *per_shard))

    def sum(self, function: Callable[[Any, Any], T], argument: Any) -> T:
        def submit() -> list[Future]:
            futures = self._submitted(partial(_with, function, argument))
            while len(futures) > FAN_IN:
                groups = [futures[first : first + FAN_IN] for first in range(0, len(futures), FAN_IN)]
                futures = self.client.map(added, groups, pure=False)
            return futures

        total: T = added(self._fetched(submit))
        return total

    def pooled(self, function: Callable[..., T], per_shard: Sequence[Any], join: Callable[[list[T]], Any]) -> Store:
        def place(_: int) -> Future:
            return self.client.submit(join, self._submitted(function, per_shard), pure=False)

        return Cluster(self.client, ["a sample of x"], place, lambda _, error: error)

    def spread(self, function: Callable[[Any, Any], T], items: Sequence[Any], threads: bool = True) -> list[T]:
        def submit() -> list[Future]:
            tasks = [partial(_with, function, item) for item in items]
            return self.client.map(_work, tasks, self._shards() * len(items), number=0, name=self.names[0], pure=False)

        return self._fetched(submit)

    def _shards(self) -> list[Future]:
        """Dask loads a lost file again by itself, but cancels what it cannot make again: data that we sent."""
        self.futures = [self.place(n) if old is None or old.cancelled() else old for n, old in enumerate(self.futures)]
        return self.futures

    def _submitted(self, function: Callable[..., Any], *per_shard: Sequence[Any]) -> list[Future]:
        task, numbers = partial(_work, function), range(len(self.names))
        return list(self.client.map(task, self._shards(), numbers, self.names, *per_shard, pure=False))

    def _fetched(self, submit: Callable[[], list[Future]]) -> list[Any]:
        for attempt in itertools.count(1):
            try:
                return list(self.client.gather(submit()))
            except ShardError as error:
                raise self.locate(*error.args) from None
            except CancelledError:
                if attempt == ATTEMPTS:
                    raise
        raise AssertionError


def require_client(client: Any) -> None:
    if not hasattr(client, "scatter"):
        raise HMMError(f"client must be a distributed.Client, not {client!r}; pip install 'hmmlab[dask]' provides it")


def scattered(client: Any, data: Sequences) -> Cluster:
    """`data` cut between sequences into about equal shards, one for each thread of the cluster."""
    client.wait_for_workers(1)
    count = sum(client.nthreads().values())
    cuts = np.unique(np.searchsorted(data.offsets, np.linspace(0, data.offsets[-1], count + 1))).tolist()
    parts = [Part.of(data, slice(*ends)) for ends in itertools.pairwise(cuts)]

    def place(number: int) -> Future:
        client.wait_for_workers(1)
        slots = [address for address, threads in sorted(client.nthreads().items()) for _ in range(threads)]
        return client.scatter([parts[number]], workers=[slots[number % len(slots)]], hash=False)[0]

    names = [f"sequences {part.numbers[0]} to {part.numbers[-1]} of x" for part in parts if part.numbers is not None]
    return Cluster(client, names, place, lambda _, error: error)


def loaded(client: Any, shards: Shards, prepare: Callable[[Any], Any]) -> Cluster:
    """`shards`, each loaded and prepared by the worker that keeps it."""

    def place(number: int) -> Future:
        source, task = shards.sources[number], partial(_work, partial(load_shard, shards.load, prepare))
        if is_lazy(source):
            task = partial(task, number=number, name=shards.names[number])
            return client.submit(task, client.compute(source), pure=False)
        return client.submit(partial(task, source, number, shards.names[number]), pure=False)

    return Cluster(client, shards.names, place, partial(shards.located, store=partial(loaded, client)))


def _work(function: Callable[..., Any], shard: Any, number: int, name: str, *arguments: Any) -> Any:
    with one_thread():  # The worker's other threads have tasks of their own.
        return guarded(function, shard, number, name, *arguments)


def _with(function: Callable[[Any, Any], T], argument: Any, shard: Any) -> T:
    return function(shard, argument)
