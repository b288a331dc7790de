"""Problem 1: how likely are the data, and which states produced them?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.backend import Backend, get_backend
from hmmlab.inference.asking import checked, if_possible
from hmmlab.model.hmm import HMM
from hmmlab.sharding.shards import is_sharded


def log_likelihood(
    model: HMM,
    x: Any,
    *,
    lengths: ArrayLike | None = None,
    per_sequence: bool = False,
    backend: str | Backend = "native",
    client: Any = None,
) -> Any:
    """log P(x), summed over sequences, or an array with `per_sequence`. Impossible data score -inf.

    `x` may be `Shards` or a Dask collection. With a Dask `client`, its workers do the scoring.
    """
    if client is not None or (type(x) is not np.ndarray and is_sharded(x)):
        from hmmlab.inference.sharded import sharded_log_likelihood

        return sharded_log_likelihood(model, x, lengths, per_sequence, get_backend(backend), client)
    data = checked(model, x, lengths)
    scores = get_backend(backend).log_likelihoods(model, data)
    return scores if per_sequence else data.total(scores)


def forward(model: HMM, x: Any, *, lengths: ArrayLike | None = None, backend: str | Backend = "native") -> Any:
    """(T, K): log P(x[:t+1], state t = i)."""
    data = checked(model, x, lengths)
    return data.like_input(get_backend(backend).forward(model, data))


def backward(model: HMM, x: Any, *, lengths: ArrayLike | None = None, backend: str | Backend = "native") -> Any:
    """(T, K): log P(x[t+1:] | state t = i). With end probabilities the last row is their log."""
    data = checked(model, x, lengths)
    return data.like_input(get_backend(backend).backward(model, data))


def posteriors(model: HMM, x: Any, *, lengths: ArrayLike | None = None, backend: str | Backend = "native") -> Any:
    """(T, K): P(state t = i | x)."""
    data, engine = checked(model, x, lengths), get_backend(backend)
    return data.like_input(if_possible(engine, engine.posteriors, model, data))


def pairwise_posteriors(
    model: HMM, x: Any, *, lengths: ArrayLike | None = None, backend: str | Backend = "native"
) -> Any:
    """(T - 1, K, K): P(state t = i, state t+1 = j | x). No pair spans two sequences."""
    data, engine = checked(model, x, lengths), get_backend(backend)
    pairs = if_possible(engine, engine.pairwise_posteriors, model, data)
    return np.split(pairs, np.cumsum(data.lengths - 1)[:-1]) if data.listed else pairs
