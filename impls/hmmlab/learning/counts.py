"""Counts along a known path."""

from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.inference.paths import BLOCK_VALUES
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics
from hmmlab.sharding.parts import added


def chain_counts(path: Ints, data: Sequences, n_states: int) -> tuple[Floats, Floats, Floats]:
    """Starts, moves and ends, weighted by sequence. State K stands for a missing step, and is not counted."""
    size, lasts = n_states + 1, data.offsets[1:] - 1
    pairs = path[:-1] * size + path[1:]
    pairs[lasts[:-1]] = size * size - 1  # No move joins two sequences.
    weights = data.step_weights()
    moves = np.bincount(pairs, None if weights is None else weights[1:], size * size).reshape(size, size)
    start, end = (np.bincount(path[steps], data.weights, size)[:-1] for steps in (data.offsets[:-1], lasts))
    return start.astype(float), moves[:-1, :-1].astype(float), end.astype(float)


def path_statistics(model: HMM, data: Sequences, path: Ints) -> Statistics:
    """What an E-step would return if the posterior were certain of `path`, but for the log-likelihood."""
    emissions, count = model.emissions, model.n_states
    if type(emissions) is Categorical:
        cells = np.bincount(data.values * count + path, data.step_weights(), (emissions.alphabet.size + 1) * count)
        emitted = cells.reshape(-1, count).astype(float)
    else:
        emitted = added(emissions.statistics(data.values[steps], block) for steps, block in _blocks(data, path, count))
    return Statistics(0.0, *chain_counts(path, data, count), emitted)


def _blocks(data: Sequences, path: Ints, n_states: int) -> Iterator[tuple[slice, Floats]]:
    """The (T, K) table that has each step's weight under its state, a block at a time."""
    weights, size = data.step_weights(), max(BLOCK_VALUES // n_states, 256)
    for begin in range(0, len(path), size):
        steps = slice(begin, begin + size)
        block = (path[steps] == np.arange(n_states)[:, None]).T.astype(float)
        yield steps, block if weights is None else block * weights[steps, None]
