"""The data of a fit: checked with their known states and weights, measured, and sampled."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Array, Floats, Ints, Mask
from hmmlab.errors import HMMError
from hmmlab.inference.asking import checked
from hmmlab.inference.paths import state_indices
from hmmlab.model import checks
from hmmlab.model.emissions import floors
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.hmm import HMM, Chain
from hmmlab.model.sequences import Sequences, is_sequence
from hmmlab.sharding.parts import Batch, Part
from hmmlab.sharding.stores import InMemory, Store


class Survey(NamedTuple):
    """What a fit must know of its data before the first update."""

    sizes: list[int]
    """The steps in each shard."""
    n_observations: float
    """The steps that are not missing, each counted by the weight of its sequence."""
    n_effective: float
    """How many steps of equal weight would tell as much (Kish's effective sample size)."""
    floor: Any

    @property
    def step_weight(self) -> float:
        """What a typical step weighs."""
        return self.n_observations / self.n_effective if self.n_effective else 1.0


def prepared(model: HMM, batch: Batch) -> Sequences | None:
    """Checked data without the sequences of weight 0, which may well be impossible; None if none is left."""
    x, lengths, states, weights = batch
    data = checked(model, x, lengths)
    if states is None and weights is None:
        return data
    known = data.known if states is None else state_indices(model, filled(states, data.lengths), data)
    data = replace(data, weights=sequence_weights(weights, len(data)), known=known)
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
    if not isinstance(states, list | tuple) or len(states) != len(lengths):
        return states
    if len(states) == lengths.sum() and not any(map(is_sequence, states)):
        return states
    return [[None] * length if path is None else path for path, length in zip(states, lengths.tolist())]


def survey(store: Store, emissions: Emissions) -> Survey:
    """The same for any way of cutting the data into shards."""
    if type(store) is InMemory and store.shard is not None:
        return _surveyed([_extent(emissions, store.shard)], emissions.floor(store.shard.values))
    extents = [] if type(store) is InMemory else store.map(partial(_extent, emissions))
    if not any(extents):
        raise HMMError("x holds no sequence with a weight above 0")
    facts = _surveyed([extent or (0, 0.0, 0.0) for extent in extents], None)
    if type(emissions).floor is Emissions.floor:
        return facts
    sizes = facts.sizes
    stride = floors.sample_stride(sum(sizes))
    rows = _concatenated(store.map(partial(_every, stride), first_steps(sizes)))
    if stride > 1:
        rows = floors.representative(rows, lambda d: floors.distinct(_concatenated(store.map(partial(_distinct, d)))))
    return facts._replace(floor=emissions.floor(rows))


def _surveyed(extents: list[tuple[int, float, float]], floor: Any) -> Survey:
    sizes, weights, roots = zip(*extents)
    return Survey(list(sizes), sum(weights), (sum(weights) / (math.hypot(*roots) or 1)) ** 2, floor)


def require_transitions(store: Store, emissions: Emissions, chain: Chain) -> None:
    """Refuse data from which a chain would come back with the transitions that it was given."""
    if chain.n_states > 1 and chain.end is None and not any(store.map(partial(_has_transition, emissions))):
        raise HMMError(
            "no sequence of x has two observed steps, so there is no transition to learn from; a list of lists is "
            "several sequences, and one sequence of rows is np.array(x)"
        )


def _has_transition(emissions: Emissions, data: Sequences) -> bool:
    return bool(_observed_steps(emissions.missing(data.values), data).max() > 1)


def _observed_steps(missing: Mask, data: Sequences) -> Ints:
    """(N,): in each sequence."""
    return np.add.reduceat(~missing, data.offsets[:-1], dtype=np.intp)


def first_steps(sizes: list[int]) -> list[int]:
    """Where each shard begins among all steps."""
    return list(np.cumsum([0, *sizes[:-1]]).tolist())


def _extent(emissions: Emissions, data: Sequences) -> tuple[int, float, float]:
    """The steps, and of the weights of the observed ones their sum and the root of the sum of their squares."""
    size, missing = len(data.values), emissions.missing(data.values)
    if data.weights is None:
        observed = size - int(np.count_nonzero(missing))
        return size, observed, math.sqrt(observed)
    counts = _observed_steps(missing, data)
    return size, float(counts @ data.weights), float(np.hypot.reduce(np.sqrt(counts) * data.weights))


def _every(stride: int, data: Sequences, first: int) -> Array:
    return data.values[-first % stride :: stride].copy()


def _concatenated(pieces: list[Any]) -> Array:
    return np.concatenate([piece for piece in pieces if piece is not None])


def _distinct(column: int, data: Sequences) -> Floats:
    return floors.distinct(data.values[:, column])
