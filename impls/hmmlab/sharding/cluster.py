"""Shards that stay on Dask workers. Dask schedules the tasks, and runs again those of a worker that dies."""

import contextlib
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hmmlab.errors import HMMError
from hmmlab.fingerprint import FINGERPRINT
from hmmlab.model.sequences import Sequences
from hmmlab.sharding.parts import Part, ShardError, Task, added
from hmmlab.sharding.scheduler import other_code, require_same_code, watched, worker_threads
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
        self.checked: set[str] = set()

    def map(self, function: Callable[..., T], *per_shard: Sequence[Any]) -> list[T]:
        return self._fetched(lambda: self._submitted(function, *per_shard))

    def sum(self, function: Callable[[Any, Any], T], argument: Any) -> T:
        def submit() -> list[Future]:
            futures = self._submitted(function, [argument] * len(self.names))
            while len(futures) > FAN_IN:
                groups = [futures[first : first + FAN_IN] for first in range(0, len(futures), FAN_IN)]
                futures = self.client.map(hmmlab_join, [added] * len(groups), groups, code=FINGERPRINT, pure=False)
            return futures

        total: T = added(self._fetched(submit))
        return total

    def pooled(self, function: Callable[..., T], per_shard: Sequence[Any], join: Callable[[list[T]], Any]) -> Store:
        def place(_: list[int], worker: str) -> list[Future]:
            return [self.client.submit(hmmlab_join, join, self._submitted(function, per_shard), **_at(worker))]

        return Cluster(self.client, ["a sample of x"], place)

    def spread(self, function: Callable[[Any, Any], T], items: Sequence[Any], threads: bool = True) -> list[T]:
        # One task for each thread: a task for each item would cost the scheduler more than most items cost a worker.
        count = min(len(items), sum(worker_threads(self.client).values()))
        tasks = [Task(_each, 0, self.names[0], (function, items[first::count])) for first in range(count)]

        def submit() -> list[Future]:
            # Left alone, Dask would queue them all at the one worker that has the shard.
            (shard,), homes = self._shards(), dealt([""] * count, worker_threads(self.client))
            return [self.client.submit(hmmlab_task, task, shard, **_at(home)) for home, task in zip(homes, tasks)]

        shares = self._fetched(submit)
        return [shares[n % count][n // count] for n in range(len(items))]

    def _shards(self) -> list[Future]:
        """Place the shards that have no worker yet, have lost theirs, or should move to one that has joined."""
        due, workers = defaultdict(list), worker_threads(self.client)
        if workers.keys() - self.checked:
            require_same_code(self.client)
            self.checked.update(workers)
        for number, home in enumerate(dealt(self.homes, workers)):
            if home != self.homes[number] or self.futures[number].cancelled():
                due[home].append(number)
        for home, numbers in due.items():
            for number, future in zip(numbers, self.place(numbers, home)):
                self.futures[number], self.homes[number] = future, home
        return self.futures

    def _submitted(self, function: Callable[..., Any], *per_shard: Sequence[Any]) -> list[Future]:
        tasks = Task.each(function, self.names, per_shard)
        return list(self.client.map(hmmlab_task, tasks, self._shards(), code=FINGERPRINT, pure=False))

    def _fetched(self, submit: Callable[[], list[Future]], retries: int = RETRIES) -> list[Any]:
        try:
            with watched(self.client):
                return list(self.client.gather(submit()))
        except ShardError as error:
            raise self.locate(*error.args) from None
        except CancelledError as error:  # Dask loads a lost file again, but cancels work on data it cannot remake.
            if self.client.status != "running":
                raise
            if not retries:
                raise HMMError(
                    "the cluster keeps losing the data: see why its workers die, and in place of futures "
                    "that were scattered or cancelled pass the data themselves, or hl.Shards"
                ) from error
        except Exception:
            if self.client.status == "running":
                require_same_code(self.client)  # A worker that joined with other code can fail in any way.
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
    count, middles = sum(worker_threads(client).values()), (data.offsets[:-1] + data.offsets[1:]) / 2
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


def hmmlab_task(task: Task, shard: Any, *, code: str) -> Any:
    with _as_task(code):
        return task.run(shard)


def hmmlab_load(task: Task, source: Any, *, code: str) -> Any:
    """Dask reports, and estimates durations, by a function's name."""
    return hmmlab_task(task, source, code=code)


def hmmlab_join(join: Callable[[list[Any]], T], results: list[Any], *, code: str) -> T:
    with _as_task(code):
        return join(results)


@contextlib.contextmanager
def _as_task(code: str) -> Iterator[None]:
    """`code` is the client's fingerprint. Every task checks it, since a worker may join at any time."""
    if code != FINGERPRINT:
        raise other_code("a worker")
    with one_thread():  # The worker's other threads have tasks of their own.
        yield


def _each(shard: Any, function: Callable[[Any, Any], T], items: Sequence[Any]) -> list[T]:
    return [function(shard, item) for item in items]


def _at(worker: str) -> dict[str, Any]:
    """Keywords that send one of the tasks above to `worker`, or to any other if that one is lost or busy."""
    return {"workers": [worker], "allow_other_workers": True, "pure": False, "code": FINGERPRINT}
