"""What the referee knows of each family."""

from functools import singledispatch

import numpy as np
from scipy.special import gammaln

from hmmlab.arrays import Array, Floats
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.emissions.poisson import Poisson


def log_density(emissions: Emissions, x: Array) -> Floats:
    """(T, K): log P(x[t] | state t = i) of encoded steps."""
    return emissions.log_density(x)


@singledispatch
def cancelled(emissions: Emissions, x: Array) -> Floats:
    """(T, K): the size of the terms that cancel in a sound formula for the log density."""
    return np.zeros((len(x), emissions.n_states))


@cancelled.register
def _(emissions: Gaussian, x: Array) -> Floats:
    shape = emissions.n_states, -1
    return _standardising(x, emissions.means.reshape(shape), emissions.variances.reshape(shape), 1.0)


@cancelled.register
def _(emissions: MultivariateGaussian, x: Array) -> Floats:
    variances = np.diagonal(emissions.covariances, axis1=1, axis2=2)
    deviations = np.sqrt(variances)
    correlations = emissions.covariances / deviations[:, :, None] / deviations[:, None, :]
    return _standardising(x, emissions.means, variances, np.linalg.cond(correlations))


@cancelled.register
def _(emissions: Poisson, x: Array) -> Floats:
    rates, counts = emissions.rates.reshape(emissions.n_states, -1), np.nan_to_num(x)
    logs = abs(np.log(np.where(rates > 0, rates, 1.0)))
    return np.asarray(counts @ logs.T + rates.sum(axis=1) + gammaln(counts + 1).sum(axis=1, keepdims=True))


def _standardising(x: Floats, means: Floats, variances: Floats, condition: Floats | float) -> Floats:
    """How much the log density magnifies a relative error in x or in the mean."""
    sizes = []
    for mean, deviation in zip(means, np.sqrt(variances)):
        terms = (1 + abs(x - mean) / deviation) * (abs(x) + abs(mean)) / deviation + 2 * abs(np.log(deviation)) + 1
        sizes.append(np.nansum(terms, axis=1))
    return np.asarray(np.transpose(sizes) * condition)
