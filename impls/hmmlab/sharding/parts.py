"""A piece of data before and after it is checked, and errors that say which piece they came from."""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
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

    numbers: Ints | None = None
    """(N,): their places among all, if those are not 0, 1, 2, ..."""

    @staticmethod
    def of(data: Sequences, chosen: slice | Ints) -> "Part":
        """A slice shares memory with `data`."""
        numbers = data.numbers if isinstance(data, Part) else None
        numbers = (np.arange(len(data)) if numbers is None else numbers)[chosen]
        if isinstance(chosen, slice):
            part = data.part(*chosen.indices(len(data))[:2])
        else:
            part = stretches(data, data.offsets[chosen], data.offsets[chosen + 1])
        return Part(part.values, part.offsets, False, part.weights, part.known, numbers)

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
    if isinstance(shard, Part) and shard.numbers is not None:
        return type(error)(error.cause, error.step, int(shard.numbers[error.sequence]))
    return error


class ShardError(Exception):
    """Carries (the shard's number, its HMMError) to where the shards' order is known."""


def guarded(function: Callable[..., Any], shard: Any, number: int, name: str, *arguments: Any) -> Any:
    """`function(shard, *arguments)`, whose errors name the shard. An empty shard is None, and so is its result."""
    try:
        return None if shard is None else function(shard, *arguments)
    except HMMError as error:
        raise ShardError(number, renumbered(error, shard) if isinstance(error, ObservationError) else error) from None
    except Exception as error:
        error.add_note(f"while working on {name}")
        raise


def added(results: Iterable[Any]) -> Any:
    """The sum, in order, of the results of the shards that are not empty."""
    present = (result for result in results if result is not None)
    return functools.reduce(operator.add, present, next(present, None))
