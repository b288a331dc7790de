"""The referee's own density and estimate for each family. None of it calls a built-in family's arithmetic.

All functions take encoded steps. A family of the user's own has no entry, and stands in for itself.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Floats
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.bernoulli import Bernoulli
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.emissions.multinomial import Multinomial
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.emissions.poisson import Poisson
from hmmlab.model.emissions.precomputed import Precomputed
from hmmlab.model.emissions.product import Product
from hmmlab.referee.distributions import discrete, normal, own
from hmmlab.referee.distributions.entry import Distribution

BLOCK = 2**18
"""The numbers in an array of steps by states by features, so that long data need no more memory than their table."""


def log_density(emissions: Emissions, x: Array) -> Floats:
    """(T, K): log P(x[t] | state t = i), with missing values marginalised."""
    return _in_blocks(_entry(emissions, "log_density").log_density, emissions, x)


def cancelled(emissions: Emissions, x: Array) -> Floats:
    """(T, K), finite: how much a sound formula for the log density magnifies a relative error in an input or a term."""
    sizes = _in_blocks(_entry(emissions, "log_density").cancelled, emissions, x)
    return np.nan_to_num(sizes, copy=False)


def estimate(emissions: Emissions, x: Array, weights: Floats) -> Emissions:
    """The M-step under (T, K) weights, where `emissions` supply the expectation of whatever else is hidden.

    A state without data stays as it is. Raises `Collapsed` where a variance has no maximum.
    """
    with np.errstate(all="ignore"):
        return _entry(emissions, "log_density", "statistics", "updated").estimate(emissions, x, weights)


class _Product(Distribution):
    def log_density(self, emissions: Product, x: Array) -> Floats:
        return np.asarray(sum(map(log_density, emissions.parts, emissions.split(x))))

    def cancelled(self, emissions: Product, x: Array) -> Floats:
        return np.asarray(sum(map(cancelled, emissions.parts, emissions.split(x))))

    def estimate(self, emissions: Product, x: Array, weights: Floats) -> Emissions:
        parts = (estimate(part, columns, weights) for part, columns in zip(emissions.parts, emissions.split(x)))
        return emissions.unchecked(parts=tuple(parts))


class _Table(Distribution):
    def log_density(self, emissions: Precomputed, x: Array) -> Floats:
        return np.where(np.isnan(x), 0.0, x)

    def cancelled(self, emissions: Precomputed, x: Array) -> Floats:
        return np.where(np.isfinite(x), abs(x), 0.0)

    def estimate(self, emissions: Precomputed, x: Array, weights: Floats) -> Emissions:
        return emissions


REGISTRY: dict[type[Emissions], Distribution] = {
    Categorical: discrete.Categorical(),
    Poisson: discrete.Poisson(),
    Bernoulli: discrete.Bernoulli(),
    Multinomial: discrete.Multinomial(),
    Gaussian: normal.Normal(),
    MultivariateGaussian: normal.Normal(),
    GaussianMixture: normal.Mixture(),
    Product: _Product(),
    Precomputed: _Table(),
}


def _entry(emissions: Emissions, *methods: str) -> Distribution:
    """A subclass has the entry of its base, unless it has its own version of one of `methods`."""
    for kind in type(emissions).__mro__:
        if kind in REGISTRY:
            return REGISTRY[kind]
        if vars(kind).keys() & methods:
            break
    return own.Own()


def _in_blocks(table_of: Callable[[Any, Array], Floats], emissions: Emissions, x: Array) -> Floats:
    table = np.empty((len(x), emissions.n_states))
    size = max(BLOCK // (emissions.n_states * emissions.n_features), 256)
    with np.errstate(all="ignore"):
        for begin in range(0, len(x), size):
            table[begin : begin + size] = table_of(emissions, x[begin : begin + size])
    return table
