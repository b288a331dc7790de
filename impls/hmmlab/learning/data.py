"""The data of a fit: checked with their known states and weights, measured, and sampled."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.errors import HMMError
from hmmlab.inference.paths import state_indices
from hmmlab.model import checks
from hmmlab.model.emissions import floors
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences, as_sequences
from hmmlab.sharding.parts import Batch, Part
from hmmlab.sharding.stores import InMemory, Store


class Survey(NamedTuple):
    """What a fit must know of its data before the first update."""

    sizes: list[int]
    """The steps in each shard."""
    n_observations: float
    """The steps that are not missing, each counted by the weight of its sequence."""
    floor: Any


def prepared(model: HMM, batch: Batch) -> Sequences | None:
    """Checked data without the sequences of weight 0, which may well be impossible; None if none is left."""
    x, lengths, states, weights = batch
    data = as_sequences(model.emissions.encode, x, lengths)
    if states is None and weights is None:
        return data
    known = data.known if states is None else state_indices(model, filled(states, data.lengths), data)
    data = Sequences(data.values, data.offsets, data.listed, sequence_weights(weights, len(data)), known)
    if data.weights is None or data.weights.all():
        return data
    return Part.of(data, np.flatnonzero(data.weights)) if data.weights.any() else None


def sequence_weights(weights: Any, n_sequences: int) -> Floats | None:
    if weights is None:
        return None
    array = checks.non_negative("weights", weights, 1)
    checks.require_shape("weights", array, (n_sequences,), "the number of sequences")
    return array


def filled(states: Any, lengths: Ints) -> Any:
    """`states` with a None that stands for a whole sequence written out step by step."""
    if not isinstance(states, list | tuple) or len(states) != len(lengths) or len(states) == lengths.sum():
        return states
    return [[None] * length if path is None else path for path, length in zip(states, lengths.tolist())]


def survey(store: Store, emissions: Emissions) -> Survey:
    """The same for any way of cutting the data into shards."""
    if type(store) is InMemory and store.shard is not None:
        size, observed = _extent(emissions, store.shard)
        return Survey([size], observed, emissions.floor(store.shard.values))
    extents = [] if type(store) is InMemory else store.map(partial(_extent, emissions))
    if not any(extents):
        raise HMMError("x holds no sequence with a weight above 0")
    sizes, counted = map(list, zip(*[extent or (0, 0.0) for extent in extents]))
    if type(emissions).floor is Emissions.floor:
        return Survey(sizes, sum(counted), None)
    stride = floors.sample_stride(sum(sizes))
    rows = _concatenated(store.map(partial(_every, stride), first_steps(sizes)))
    if stride > 1:
        rows = floors.representative(rows, lambda d: floors.distinct(_concatenated(store.map(partial(_distinct, d)))))
    return Survey(sizes, sum(counted), emissions.floor(rows))


def first_steps(sizes: list[int]) -> list[int]:
    """Where each shard begins among all steps."""
    return list(np.cumsum([0, *sizes[:-1]]).tolist())


def _extent(emissions: Emissions, data: Sequences) -> tuple[int, float]:
    size, missing = len(data.values), emissions.missing(data.values)
    if data.weights is None:
        return size, size - int(np.count_nonzero(missing))
    return size, float(np.add.reduceat(~missing, data.offsets[:-1], dtype=np.intp) @ data.weights)


def _every(stride: int, data: Sequences, first: int) -> Array:
    return data.values[-first % stride :: stride].copy()


def _concatenated(pieces: list[Any]) -> Array:
    return np.concatenate([piece for piece in pieces if piece is not None])


def _distinct(column: int, data: Sequences) -> Floats:
    return floors.distinct(data.values[:, column])
