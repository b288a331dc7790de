"""Each library's fit from scratch, as its own documentation shows it and with its default settings.

Each function takes one series and returns two: one fits it from a seed, and one turns the result into an `hl.HMM`.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import hmmlab as hl

Way = tuple[Callable[[int], Any], Callable[[Any], hl.HMM]]


def _hmmlab(x: np.ndarray, count: int, family: str) -> Way:
    return lambda seed: hl.fit(x, count, family, seed=seed), lambda fit: fit.model


def _hmmlearn(x: np.ndarray, count: int, family: str, **options: Any) -> Way:
    from hmmlearn import hmm

    from hmmlab_adapters import from_hmmlearn

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    kind = hmm.PoissonHMM if family == "poisson" else hmm.GaussianHMM
    return lambda seed: kind(count, random_state=seed, **options).fit(x[:, None]), from_hmmlearn


def _pomegranate(x: np.ndarray, count: int, family: str) -> Way:
    import torch
    from pomegranate.distributions import Normal, Poisson
    from pomegranate.hmm import DenseHMM

    from hmmlab_adapters.pomegranate_models import from_pomegranate

    def convert(peer: Any) -> hl.HMM:
        """Without the end probabilities that its fit always learns."""
        model = from_pomegranate(peer)
        return hl.HMM(model.start, model.transitions / model.transitions.sum(axis=1, keepdims=True), model.emissions)

    kind, data = Poisson if family == "poisson" else Normal, torch.tensor(x, dtype=torch.float32)[None, :, None]
    return lambda seed: DenseHMM([kind() for _ in range(count)], random_state=seed).fit(data), convert


def _dynamax(x: np.ndarray, count: int, family: str) -> Way:
    """Gaussians start from k-means, since its draws from the prior ignore the data's units. Poisson has only those."""
    import jax
    from dynamax.hidden_markov_model import GaussianHMM, PoissonHMM

    from hmmlab_adapters.dynamax_models import from_dynamax

    data = x[:, None].astype(np.float32)
    peer = (PoissonHMM if family == "poisson" else GaussianHMM)(count, 1)
    how = {} if family == "poisson" else {"method": "kmeans", "emissions": data}
    free = peer.initialize(jax.random.PRNGKey(0), **how)[1]

    def start(seed: int) -> Any:
        return peer.initialize(jax.random.PRNGKey(seed), **how)[0]

    begin = start if how else jax.jit(start)  # Drawing from the prior would compile for each seed.
    climb = jax.jit(lambda params: peer.fit_em(params, free, jax.numpy.asarray(data), verbose=False)[0])
    return lambda seed: jax.block_until_ready(climb(begin(seed))), from_dynamax


DEFAULT_FITS: dict[str, Callable[[np.ndarray, int, str], Way]] = {
    "hmmlab": _hmmlab,
    "hmmlearn": _hmmlearn,
    "hmmlearn to convergence": partial(_hmmlearn, n_iter=1000, tol=1e-4),
    "pomegranate": _pomegranate,
    "dynamax": _dynamax,
}
