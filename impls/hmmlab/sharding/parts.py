"""A piece of data before and after it is checked, and errors that say which piece they came from."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Ints
from hmmlab.errors import HMMError, ObservationError
from hmmlab.model.sequences import Sequences


class Batch(NamedTuple):
    """Sequences and what goes with them, as the user gave them."""

    x: Any
    lengths: Any = None
    states: Any = None
    weights: Any = None


@dataclass(slots=True, eq=False)
class Part(Sequences):
    """Some of the user's sequences."""

    numbers: Ints = field(kw_only=True)
    """(N,): their places among all, or in their file."""

    @staticmethod
    def of(data: Sequences, chosen: slice | Ints) -> "Part":
        """A slice shares memory with `data`."""
        numbers = (data.numbers if isinstance(data, Part) else np.arange(len(data)))[chosen].copy()
        if isinstance(chosen, slice):
            part = data.part(*chosen.indices(len(data))[:2])
        else:
            part = stretches(data, data.offsets[chosen], data.offsets[chosen + 1])
        return Part(part.values, part.offsets, False, part.weights, part.known, columns=data.columns, numbers=numbers)

    def __sizeof__(self) -> int:
        """Tells Dask that moving a task is cheaper than moving its data."""
        return self.values.nbytes


def stretches(data: Sequences, begins: Ints, stops: Ints) -> Sequences:
    """A copy of the steps `begins[n]` to `stops[n]`, each of which lie in one sequence, as sequences of their own."""
    offsets = np.concatenate(([0], np.cumsum(stops - begins)))
    steps = np.arange(offsets[-1]) + np.repeat(begins - offsets[:-1], stops - begins)
    weights = None if data.weights is None else data.weights[np.searchsorted(data.offsets, begins, "right") - 1]
    return Sequences(data.values[steps], offsets, False, weights, None if data.known is None else data.known[steps])


def renumbered(error: ObservationError, shard: Any) -> ObservationError:
    if isinstance(shard, Part):
        return type(error)(error.cause, error.step, int(shard.numbers[error.sequence]))
    return error


class ShardError(Exception):
    """Carries (the shard's number, its HMMError) to where the shards' order is known."""


@dataclass(slots=True, eq=False)
class Task:
    """A call of `function(shard, *arguments)` whose errors say where in the data they arose."""

    function: Callable[..., Any]
    number: int
    name: str
    arguments: tuple[Any, ...] = ()

    @staticmethod
    def each(function: Callable[..., Any], names: list[str], per_shard: Iterable[Sequence[Any]]) -> list["Task"]:
        return [Task(function, n, name, tuple(rest)) for n, (name, *rest) in enumerate(zip(names, *per_shard))]

    def run(self, shard: Any) -> Any:
        """An empty shard is None, and so is its result."""
        try:
            return None if shard is None else self.function(shard, *self.arguments)
        except HMMError as error:
            placed = renumbered(error, shard) if isinstance(error, ObservationError) else error
            raise ShardError(self.number, placed) from None
        except Exception as error:
            culprit = self._culprit(shard, type(error)) if isinstance(shard, Part) else None
            error.add_note(f"while working on {'' if culprit is None else f'sequence {culprit} of '}{self.name}")
            raise

    def _culprit(self, part: Part, kind: type[Exception]) -> int | None:
        """The first sequence that raises such an error by itself. Halving finds it in under two passes."""
        while len(part) > 1:
            halves = Part.of(part, slice(len(part) // 2)), Part.of(part, slice(len(part) // 2, None))
            if (failing := next((half for half in halves if self._raises(half, kind)), None)) is None:
                return None
            part = failing
        return int(part.numbers[0])

    def _raises(self, part: Part, kind: type[Exception]) -> bool:
        try:
            self.function(part, *self.arguments)
        except Exception as error:
            return type(error) is kind
        return False


def added(results: Iterable[Any]) -> Any:
    """The sum, in order, of the results of the shards that are not empty."""
    present = (result for result in results if result is not None)
    return functools.reduce(operator.add, present, next(present, None))
