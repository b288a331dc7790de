"""Where shards are kept, and how work reaches them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from hmmlab.errors import ObservationError
from hmmlab.model.frames import Columns
from hmmlab.model.sequences import Sequences, columns_in, unencoded
from hmmlab.sharding.parts import Batch, ShardError, Task, added, renumbered
from hmmlab.sharding.shards import Shards, computed, is_sharded, load_shard, shared_columns
from hmmlab.threads import in_parallel

T = TypeVar("T")

SMALL = 200_000
"""Steps up to which a fit is quicker on one worker than with a round trip to all for every update."""


class Store(ABC):
    """Shards in a fixed order, so that no result depends on where or when each was worked on."""

    @abstractmethod
    def map(self, function: Callable[..., T], *per_shard: Sequence[Any]) -> list[T]:
        """`function(shard, ...)` of each shard and its item of each list; None for an empty shard."""

    @abstractmethod
    def sum(self, function: Callable[[Any, Any], T], argument: Any) -> T:
        """The sum of `function(shard, argument)`."""

    def pooled(self, function: Callable[..., T], per_shard: Sequence[Any], join: Callable[[list[T]], Any]) -> "Store":
        """A store whose one shard is `join` of what `map` would return."""
        return InMemory(join(self.map(function, per_shard)))

    def spread(self, function: Callable[[Any, Any], T], items: Sequence[Any], threads: bool = True) -> list[T]:
        """`function(shard, item)` for each item, side by side, on a store of one shard."""
        (shard,) = self.map(lambda shard: shard)
        work = functools.partial(function, shard)
        return in_parallel(work, items) if threads else list(map(work, items))


class InMemory(Store):
    def __init__(self, shard: Any) -> None:
        self.shard = shard

    def map(self, function: Callable[..., T], *per_shard: Sequence[Any]) -> list[T]:
        return [function(self.shard, *[items[0] for items in per_shard])]

    def sum(self, function: Callable[[Any, Any], T], argument: Any) -> T:
        try:
            return function(self.shard, argument)
        except ObservationError as error:
            raise renumbered(error, self.shard) from None


class Streamed(Store):
    """Loads each shard again on every pass, and holds one at a time."""

    def __init__(self, shards: Shards, prepare: Callable[[Any], Any]) -> None:
        self.shards, self.prepare = shards, prepare

    def map(self, function: Callable[..., T], *per_shard: Sequence[Any]) -> list[T]:
        return list(self._each(function, *per_shard))

    def sum(self, function: Callable[[Any, Any], T], argument: Any) -> T:
        total: T = added(self._each(function, [argument] * len(self.shards)))
        return total

    def _each(self, function: Callable[..., T], *per_shard: Sequence[Any]) -> Iterator[T]:
        try:
            for task, source in zip(Task.each(function, self.shards.names, per_shard), self.shards.sources):
                yield task.run(Task(self._loaded, task.number, task.name).run(source))
        except ShardError as error:
            raise self.shards.located(*error.args, store=Streamed) from None

    def _loaded(self, source: Any) -> Any:
        return load_shard(self.shards.load, self.prepare, computed(source))


def open_store(batch: Batch, prepare: Callable[[Batch], Any], client: Any = None) -> Store:
    """The store for a `Batch`, whose shards are what `prepare` makes of each piece's own `Batch`."""
    shards = Shards.of(batch)
    if client is None:
        return InMemory(prepare(batch)) if shards is None else Streamed(shards, prepare)
    from hmmlab.sharding import cluster

    cluster.require_client(client)
    if shards is not None:
        return cluster.loaded(client, shards, prepare)
    data = prepare(batch)
    return InMemory(None) if data is None else cluster.scattered(client, data)


def stored_columns(store: Store, x: Any) -> Columns | None:
    """The names under which `store` read `x`. All shards must have them in one order."""
    if type(store) is InMemory:
        return None if store.shard is None else _columns(store.shard)
    return shared_columns(x, store.map(_columns), any_order=False)


def side_by_side(
    function: Callable[..., T], x: Any, items: Sequence[Any], client: Any = None, **options: Any
) -> list[T]:
    """`function(x, item, client=client, **options)` for each item; if `x` is small, each whole call on a worker."""
    if client is None or is_sharded(x) or _n_steps(x) > SMALL:
        return [function(x, item, client=client, **options) for item in items]
    from hmmlab.sharding import cluster

    cluster.require_client(client)
    return cluster.sent(client, [x]).spread(functools.partial(function, **options), items)


def _columns(data: Sequences) -> Columns | None:
    return data.columns


def _n_steps(x: Any) -> int:
    return len((x if isinstance(x, Sequences) else unencoded(x, columns=columns_in(x))).values)
