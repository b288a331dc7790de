"""Random emissions of every family, for the catalogue."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from hmmlab.arrays import Floats
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.bernoulli import Bernoulli
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.emissions.multinomial import Multinomial
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.emissions.poisson import Poisson
from hmmlab.model.emissions.product import Product


@dataclass(frozen=True)
class Family:
    draw: Callable[..., Emissions]
    """(generator, K, gap): neighbouring states are about `gap` standard deviations, or gap^2 / 2 nats, apart."""
    outlier: object = None
    """An observation whose density underflows in every state."""
    real: bool = False
    """Whether `draw` also takes an `offset` and a `unit`."""
    barred: tuple[Emissions, object, object] | None = None
    """Two states, an observation that both emit, and one that only the second does."""
    tabled: bool = False
    """Whether a case holds the table of log densities in place of the observations."""


def _favouring(rng: Generator, count: int, gap: float) -> Floats:
    """Rows of probabilities. There are fewer symbols than states from five states on."""
    size = 4 if count <= 4 else 3
    others = np.arange(size) != np.arange(count)[:, None] % size
    weights = rng.uniform(0.3, 1, (count, size)) * np.exp(-(gap**2) / 2 * others)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _levels(rng: Generator, count: int, gap: float, shape: tuple[int, ...]) -> Floats:
    """(K, *shape), rising by `gap` from state to state."""
    return np.asarray((gap * np.arange(count) + rng.uniform(-0.5, 0.5, (*shape[::-1], count))).T)


def _normal(
    rng: Generator,
    count: int,
    gap: float,
    offset: float = 0.0,
    unit: Floats | float = 1.0,
    *,
    shape: tuple[int, ...],
    form: str = "diagonal",
    tied: bool = False,
) -> Emissions:
    """`shape` is (), (features,) or, for a mixture, (components, features)."""
    means = offset + unit * _levels(rng, count, gap / np.sqrt(shape[-1] if shape else 1), shape)
    if form == "full":
        roots = rng.uniform(-0.6, 0.6, (*means.shape, shape[-1]))
        spreads = roots @ roots.swapaxes(-1, -2) + 0.6 * np.eye(shape[-1])
    else:
        spreads = rng.uniform(0.5, 2, means.shape)
    shared = spreads[..., :1] if form == "spherical" else spreads
    shared = shared.take([0], axis=len(shape) - 1) if tied else shared  # By states, or by a mixture's components.
    squares = np.multiply.outer(unit, unit) if form == "full" else unit**2
    spreads = squares * np.broadcast_to(shared, spreads.shape)
    if len(shape) == 2:
        weights = rng.dirichlet(np.full(shape[0], 5.0), count)
        if form == "full":
            return GaussianMixture(weights, means, covariances=spreads, tied=tied)
        return GaussianMixture(weights, means, spreads, tied=tied, spherical=form == "spherical")
    if form == "full":
        return MultivariateGaussian(means, spreads, tied=tied)
    return Gaussian(means, spreads, tied=tied, spherical=form == "spherical")


def _real(shape: tuple[int, ...], form: str = "diagonal", tied: bool = False) -> Family:
    return Family(partial(_normal, shape=shape, form=form, tied=tied), outlier=120.0, real=True)


def _categorical(rng: Generator, count: int, gap: float) -> Emissions:
    return Categorical(_favouring(rng, count, gap))


def _poisson(rng: Generator, count: int, gap: float, shape: tuple[int, ...] = ()) -> Emissions:
    return Poisson((2 + _levels(rng, count, gap / 2, shape)) ** 2)


def _bernoulli(rng: Generator, count: int, gap: float) -> Emissions:
    odds = rng.uniform(0.5, 2, (count, 3)) * np.exp(gap**2 / 6 * (-1) ** np.add.outer(range(count), range(3)))
    return Bernoulli(odds / (1 + odds))


def _multinomial(rng: Generator, count: int, gap: float) -> Emissions:
    return Multinomial(_favouring(rng, count, gap / np.sqrt(6)), n_trials=6)


def _product(rng: Generator, count: int, gap: float) -> Emissions:
    share = gap / np.sqrt(3)
    return Product([_normal(rng, count, share, shape=()), _categorical(rng, count, share), _poisson(rng, count, share)])


_BARRED = [[0.7, 0.3, 0.0], [0.2, 0.3, 0.5]]
_POISSON = Family(_poisson, outlier=900, barred=(Poisson([0, 2.5]), 0, 3))
FAMILIES = {
    "categorical": Family(_categorical, barred=(Categorical(_BARRED), 0, 2)),
    "gaussian": _real(()),
    "diagonal-gaussian": _real((3,)),
    "spherical-gaussian": _real((3,), "spherical"),
    "tied-gaussian": _real((3,), tied=True),
    "multivariate-gaussian": _real((3,), "full"),
    "tied-multivariate-gaussian": _real((3,), "full", tied=True),
    "gaussian-mixture": _real((2, 3)),
    "spherical-gaussian-mixture": _real((2, 3), "spherical"),
    "multivariate-gaussian-mixture": _real((3, 2), "full"),
    "tied-multivariate-gaussian-mixture": _real((3, 2), "full", tied=True),
    "poisson": _POISSON,
    "multivariate-poisson": Family(
        partial(_poisson, shape=(2,)), outlier=900, barred=(Poisson([[0, 1.5], [2.5, 1]]), [0, 2], [3, 1])
    ),
    "bernoulli": Family(_bernoulli, barred=(Bernoulli([[1, 0, 0.3], [0.6, 0.2, 0.7]]), [1, 0, 1], [0, 0, 1])),
    "multinomial": Family(_multinomial, barred=(Multinomial(_BARRED, n_trials=3), [2, 1, 0], [1, 1, 1])),
    "product": Family(_product, outlier=[120.0, 0, 900]),
    "precomputed": replace(_POISSON, tabled=True),
}
