"""State paths, and the probability of a given one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Floats, Ints
from hmmlab.errors import HMMError, ObservationError
from hmmlab.inference.asking import checked
from hmmlab.model.hmm import HMM, Chain
from hmmlab.model.labels import Alphabet
from hmmlab.model.printing import path_text
from hmmlab.model.sequences import Sequences, as_sequences

BLOCK_VALUES = 2**18


@dataclass(slots=True, eq=False)
class Path:
    """A state for each step."""

    states: Any
    """(T,) state indices, or a list of them for a list of sequences."""
    log_prob: float
    """log P(x, path), summed over sequences; -inf if the model rules the path out."""
    model: Chain

    @property
    def names(self) -> list[Any]:
        """`states` as lists of the states' names."""
        names = np.array(self.model.state_names, dtype=object)
        if isinstance(self.states, list):
            return [names[states].tolist() for states in self.states]
        return list(names[self.states])

    @property
    def possible(self) -> bool:
        return self.log_prob > -np.inf

    def __repr__(self) -> str:
        return f"Path({path_text(self.states, self.model.state_names)}, log_prob={self.log_prob:.10g})"


@dataclass(frozen=True)
class PathScore:
    """Log-probabilities of a given path I and the observations O, summed over sequences."""

    log_prior: float
    """log P(I)"""
    log_emission: float
    """log P(O | I)"""

    @property
    def log_joint(self) -> float:
        """log P(O, I)"""
        return self.log_prior + self.log_emission


def score_path(model: HMM, x: Any, states: Any, *, lengths: ArrayLike | None = None) -> PathScore:
    """P(I), P(O | I) and P(O, I) of `states`: a `Path`, or names or indices laid out like `x`."""
    data = checked(model, x, lengths)
    path = state_indices(model, states, data)
    if path.max() == model.n_states:
        raise HMMError(f"states has no state at position {path.argmax()}; a path needs one at every step")
    return rescore(model, data, path)


def state_indices(chain: Chain, states: Any, data: Sequences) -> Ints:
    """(T,) indices from a `Path`, or names or indices laid out like `data`, with K where a state is missing.

    Integers are indices unless some of the states' names are integers.
    """
    if decoded := isinstance(states, Path):
        states = states.states

    def encode(values: Any) -> Ints:
        if values.size != len(values):
            raise HMMError(f"states has shape {values.shape}, but must hold one state a step")
        values = values.ravel()
        numeric = values.dtype.kind in "iuf" or (values.dtype == object and not any(isinstance(v, str) for v in values))
        by_index = decoded or (numeric and all(isinstance(name, str) for name in chain.states or ()))
        return Alphabet(chain.n_states, None if by_index else chain.states, "state").encode(values)

    try:
        path = as_sequences(encode, states, name="states")
    except ObservationError as error:
        raise HMMError(f"states: sequence {error.sequence}, step {error.step}: {error.cause}") from None
    if len(path.values) != len(data.values):
        raise HMMError(f"states has {len(path.values)} steps, but x has {len(data.values)}")
    if path.listed and not np.array_equal(path.offsets, data.offsets):
        raise HMMError("states and x are cut into sequences of different lengths")
    return path.values


def rescore(model: HMM, data: Sequences, path: Ints) -> PathScore:
    """`score_path` for checked data and indices, weighted by sequence."""
    emitted, size, weights = 0.0, max(BLOCK_VALUES // model.n_states, 1), data.step_weights()
    for begin in range(0, len(path), size):
        steps = slice(begin, begin + size)
        logs = np.take_along_axis(data.log_table(model.emissions, steps), path[steps, None], axis=1)[:, 0]
        emitted += (logs if weights is None else logs * weights[steps]).sum()
    return PathScore(data.total(log_priors(model, path, data.offsets)), float(emitted))


def log_priors(chain: Chain, path: Ints, offsets: Ints) -> Floats:
    """(N,): log P(path) of each sequence."""
    start, transitions, end = chain.logs()
    terms = np.empty(len(path))
    terms[1:] = transitions[path[:-1], path[1:]]
    terms[offsets[:-1]] = start[path[offsets[:-1]]]
    return np.asarray(np.add.reduceat(terms, offsets[:-1]) + end[path[offsets[1:] - 1]])
