"""Drawing sequences from a model."""

from dataclasses import dataclass

import numpy as np

from hmmlab.arrays import Array, Ints, Matrix, OutIndices, Vector
from hmmlab.inference.asking import require_model
from hmmlab.jit import kernel
from hmmlab.model.checks import whole_number
from hmmlab.model.hmm import HMM, Chain

Seed = int | np.random.Generator | None


@dataclass(frozen=True, eq=False)
class Sample:
    observations: Array
    """In the form that the model takes as data: labels if it has symbols."""
    states: Ints
    """(T,) state indices."""


def sample(model: HMM, length: int, *, seed: Seed = None) -> Sample:
    """Draw one sequence. With end probabilities it stops by itself, and `length` is a cap."""
    require_model(model)
    rng = generator(seed)
    states = walk(model, whole_number("length", length, 1), rng)
    return Sample(model.emissions.sample(states, rng), states)


def generator(seed: Seed) -> np.random.Generator:
    fixed = seed is None or isinstance(seed, np.random.Generator)
    return np.random.default_rng(seed if fixed else whole_number("seed", seed, 0))


def walk(chain: Chain, length: int, rng: np.random.Generator) -> Ints:
    """Up to `length` states of the chain."""
    count = chain.n_states
    # State K stands for "outside the sequence": row K starts it and column K ends it.
    moves = np.zeros((count + 1, count + 1))
    moves[:count, :count], moves[count, :count] = chain.transitions, chain.start
    moves[:count, count] = 0 if chain.end is None else chain.end
    cumulative = moves.cumsum(axis=1)
    cumulative /= cumulative[:, -1:]
    pieces, state, size = [], count, 256
    while length:  # In growing pieces, so that a generous cap costs nothing.
        piece = np.empty(min(size, length), np.intp)
        taken = _walk(cumulative, state, rng.random(len(piece)), piece)
        pieces.append(piece[:taken])
        if taken < len(piece):
            break
        state, length, size = piece[-1], length - taken, min(4 * size, 2**20)
    return np.concatenate(pieces)


@kernel
def _walk(cumulative: Matrix, state: int, uniforms: Vector, states: OutIndices) -> int:
    outside = len(cumulative) - 1
    for t in range(len(states)):
        low, high = 0, outside
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if uniforms[t] < cumulative[state, middle] else (middle + 1, high)
        if low == outside:
            return t
        states[t] = state = low
    return len(states)
