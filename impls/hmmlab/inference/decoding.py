"""Problem 2: which path produced the data?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.backend import Backend, get_backend
from hmmlab.engines.native.alternatives import best_paths, drawn_paths
from hmmlab.errors import ImpossibleSequenceError
from hmmlab.inference.asking import checked, if_possible, impossible
from hmmlab.inference.paths import Path, rescore
from hmmlab.inference.sampling import Seed, generator
from hmmlab.model.checks import whole_number
from hmmlab.model.hmm import HMM


def viterbi(model: HMM, x: Any, *, lengths: ArrayLike | None = None, backend: str | Backend = "native") -> Path:
    """A most probable path, the same one on every run."""
    data, engine = checked(model, x, lengths), get_backend(backend)
    states, log_prob = if_possible(engine, engine.viterbi, model, data)
    if log_prob is None:
        log_prob = rescore(model, data, states).log_joint
    return Path(data.like_input(states), log_prob, model)


def posterior_decode(
    model: HMM, x: Any, *, lengths: ArrayLike | None = None, backend: str | Backend = "native"
) -> Path:
    """The most probable state at each step on its own. The whole may be impossible: see `.possible`."""
    data, engine = checked(model, x, lengths), get_backend(backend)
    states = if_possible(engine, engine.posteriors, model, data).argmax(axis=1)
    return Path(data.like_input(states), rescore(model, data, states).log_joint, model)


def n_best(model: HMM, x: Any, n: int, *, lengths: ArrayLike | None = None) -> list[Any]:
    """The `n` most probable paths, best first, or all possible ones if they are fewer.

    Several sequences get a list of paths each.
    """
    data, count = checked(model, x, lengths), whole_number("n", n, 1)
    parts = (data.part(sequence, sequence + 1) for sequence in range(len(data)))
    try:
        ranked = [[Path(*found, model) for found in best_paths(model, part, count)] for part in parts]
    except ImpossibleSequenceError:
        raise impossible(model, data) from None
    return ranked if data.listed or lengths is not None else ranked[0]


def sample_paths(model: HMM, x: Any, n: int = 1, *, lengths: ArrayLike | None = None, seed: Seed = None) -> Any:
    """(n, T) state indices: independent draws from P(path | x). A list of sequences gets a list of such arrays."""
    data, count, rng = checked(model, x, lengths), whole_number("n", n, 1), generator(seed)
    if get_backend("native").log_likelihoods(model, data).min() == -np.inf:
        raise impossible(model, data)
    paths = drawn_paths(model, data, count, rng)
    return [paths[:, span] for span in data.spans()] if data.listed else paths
